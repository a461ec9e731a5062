"""The PCI of a surveyed section, and the quantities that its treatments are priced by."""

import math
from collections.abc import Collection, Mapping, Sequence

from roadsight.jobs.pavement.damage import Totals
from roadsight.jobs.pavement.quantities import (
    LINEAR_CRACKING,
    SEALABLE_M,
    WHEEL_PATH_CRACKED_M,
    WHEEL_PATH_SURVEYED_M,
    WHEEL_PATHS_M,
)
from roadsight.planning.deduct_curves import compute_deduct_value
from roadsight.planning.pci import DistressKey, compute_monotonic_pci
from roadsight.planning.treatments import AssetType, Catalogue, Treatment, WorkBasis

Densities = Mapping[DistressKey, float]
"""Quantities per m2."""
DEFAULT_LANE_WIDTH_M = 3.66
TREATED_TYPES = {"potholes": "potholes", "crack_m": LINEAR_CRACKING, "alligator_m2": "alligator_cracking"}
"""The distress type that work priced by each quantity removes."""
CATALOGUE = Catalogue(
    {
        "pavement": AssetType(
            {"area_m2": "m2", "crack_m": "m", "alligator_m2": "m2", "potholes": "each"},
            verdicts=(),
            life_years=30,
            exponent=2,
            weight=1,
            size_unit="m²",
        )
    },
    {
        "pothole_patching": Treatment("pavement", "potholes", unit_cost=150, recovery=0.8, safety=True),
        "crack_sealing": Treatment("pavement", "crack_m", unit_cost=4, recovery=0.3, min_index=25),
        "deep_patching": Treatment("pavement", "alligator_m2", unit_cost=70, recovery=0.6),
        "surface_treatment": Treatment("pavement", "area_m2", unit_cost=7, recovery=0.5, min_index=55, max_index=85),
        "mill_and_overlay": Treatment("pavement", "area_m2", unit_cost=30, recovery=0.95, min_index=25, max_index=70),
        "reconstruction": Treatment("pavement", "area_m2", unit_cost=110, recovery=1, max_index=40),
    },
)


def rate_densities(densities: Densities, excluded_types: Collection[str] = ()) -> float:
    return compute_monotonic_pci(
        compute_deduct_value(*key, density) for key, density in densities.items() if key[0] not in excluded_types
    )


def rate_samples(samples: Sequence[Totals], joined: Densities, excluded_types: Collection[str] = ()) -> float | None:
    """Return the area-weighted PCI of the measured sample units, or None if there is none.

    Where the `joined` table has a distress that the images show too, the larger density counts.
    """
    weighted_sum = total_area_m2 = 0.0
    for totals in samples:
        if area_m2 := totals["surveyed_area_m2"]:
            densities = {key: amount / area_m2 for key, amount in totals.items() if isinstance(key, tuple) and amount}
            densities |= {key: max(density, densities.get(key, 0)) for key, density in joined.items()}
            weighted_sum += area_m2 * rate_densities(densities, excluded_types)
            total_area_m2 += area_m2
    return weighted_sum / total_area_m2 if total_area_m2 else None


def compute_hpms_cracking_pct(totals: Totals, lane_width_m: float | None) -> int | None:
    """Return the cracked wheel-path area as a whole percentage of the lane's, or None if the paths were not in view."""
    if not (surveyed_m := totals[WHEEL_PATH_SURVEYED_M]):
        return None
    path_width_m = WHEEL_PATHS_M[0][1] - WHEEL_PATHS_M[0][0]
    cracked_m = min(totals[WHEEL_PATH_CRACKED_M], len(WHEEL_PATHS_M) * surveyed_m)
    return round(100 * cracked_m * path_width_m / (surveyed_m * (lane_width_m or DEFAULT_LANE_WIDTH_M)))


def build_work_basis(
    totals: Totals, samples: Sequence[Totals], joined: Densities, rated_area_m2: float | None
) -> WorkBasis:
    """`rated_area_m2` is the area of a section that has a rating. Any other gets local repairs only."""
    quantities = {
        "area_m2": rated_area_m2 or 0,
        "crack_m": totals[SEALABLE_M],
        "alligator_m2": totals["alligator_m2"],
        "potholes": math.ceil(round(totals["potholes"] + totals["pothole_frames"], 2)),
    }
    if (pci := rate_samples(samples, joined)) is None:
        return WorkBasis("pavement", None, quantities)
    losses = {
        name: (rate_samples(samples, joined, [distress_type]) or 0) - pci
        for name, distress_type in TREATED_TYPES.items()
        if quantities[name]
    }
    return WorkBasis("pavement", pci, quantities, rated_area_m2 or totals["surveyed_area_m2"], index_losses=losses)
