"""The Pavement Condition Index procedure of ASTM D6433 for asphalt roads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from roadsight.planning.deduct_curves import compute_corrected_deduct, compute_deduct_value

DistressKey = tuple[str, str]
"""A distress type and a severity."""
CONDITION_BANDS = (
    (85, "Good"),
    (70, "Satisfactory"),
    (55, "Fair"),
    (40, "Poor"),
    (25, "Very Poor"),
    (10, "Serious"),
)
"""Each band holds the whole-number ratings above its limit. The remainder is Failed."""
SMALL_DEDUCT = 2.0
DEDUCT_CAPS = np.arange(SMALL_DEDUCT, 100.5, 0.5).tolist()


@dataclass(frozen=True)
class SampleUnit:
    """An inspected area, with quantities in m, m2 or occurrences."""

    area_m2: float
    quantities: Mapping[DistressKey, float]
    is_additional: bool = False
    """True for an atypical unit, which represents only its own area."""

    def compute_deduct_values(self) -> dict[DistressKey, float]:
        return {key: compute_deduct_value(*key, quantity / self.area_m2) for key, quantity in self.quantities.items()}


@dataclass(frozen=True)
class SurveyedSection:
    samples: tuple[SampleUnit, ...]
    area_m2: float | None

    def compute_mean_pci(self) -> float:
        return self._compute_mean([compute_pci(sample.compute_deduct_values().values()) for sample in self.samples])

    def compute_densities(self) -> dict[DistressKey, float]:
        """Return the section's mean quantities per m2."""
        keys = dict.fromkeys(key for sample in self.samples for key in sample.quantities)
        return {
            key: self._compute_mean([sample.quantities.get(key, 0) / sample.area_m2 for sample in self.samples])
            for key in keys
        }

    def _compute_mean(self, sample_values: Sequence[float]) -> float:
        """Weight by area. The random units represent all of `area_m2` outside the additional units."""
        areas_m2 = np.array([sample.area_m2 for sample in self.samples], float)
        is_random = np.array([not sample.is_additional for sample in self.samples])
        if self.area_m2 and is_random.any():
            areas_m2[is_random] *= (self.area_m2 - areas_m2[~is_random].sum()) / areas_m2[is_random].sum()
        return float(np.average(sample_values, weights=areas_m2))


def classify_condition(pci: float) -> str:
    return next((name for limit, name in CONDITION_BANDS if pci >= limit + 0.5), "Failed")


def compute_allowed_deduct_count(highest_deduct: float) -> float:
    """Return the standard's `m`, including its fractional part."""
    return min(10, 1 + 9 / 98 * (100 - highest_deduct))


def compute_pci(deduct_values: Iterable[float]) -> float:
    """Return the PCI of one sample unit, exactly as the standard prescribes."""
    deducts = sorted(deduct_values, reverse=True)
    if sum(deduct > SMALL_DEDUCT for deduct in deducts) <= 1:
        return max(0.0, 100.0 - sum(deducts))
    return 100 - _compute_max_corrected_deduct(deducts, compute_allowed_deduct_count(deducts[0]))


def compute_monotonic_pci(deduct_values: Iterable[float]) -> float:
    """Return the lowest PCI of these deducts or smaller ones, so that more distress never rates higher.

    In the standard, a larger highest deduct lowers the allowed deduct count, which can raise the PCI of a badly
    damaged unit. The result equals `compute_pci` wherever the allowed count discards no deduct.
    """
    deducts = sorted(filter(None, deduct_values), reverse=True)
    if not deducts or len(deducts) <= compute_allowed_deduct_count(deducts[0] + 0.5):
        return compute_pci(deducts)
    return 100 - max(
        _compute_max_corrected_deduct([min(deduct, cap) for deduct in deducts], compute_allowed_deduct_count(cap))
        for cap in DEDUCT_CAPS
        if cap < max(deducts[0], SMALL_DEDUCT) + 0.5
    )


def _compute_max_corrected_deduct(descending_deducts: Sequence[float], allowed_count: float) -> float:
    """Keep the `allowed_count` largest deducts, then reduce the smallest to 2 in turn and take the worst result."""
    deducts = [
        deduct * min(1, allowed_count - index)
        for index, deduct in enumerate(descending_deducts)
        if index < allowed_count
    ]
    large_count = max(1, sum(deduct > SMALL_DEDUCT for deduct in deducts))
    return max(
        compute_corrected_deduct(sum(deducts[:q]) + sum(min(deduct, SMALL_DEDUCT) for deduct in deducts[q:]), q)
        for q in range(1, large_count + 1)
    )
