"""Change and trend of a section, on the ground that the surveys have in common."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Self

from roadsight.core.arrays import Array
from roadsight.jobs.pavement.damage import MIN_SCALED_LENGTH_M, compute_damage
from roadsight.jobs.pavement.sections import SectionHistory
from roadsight.planning.assets import SURVEY_DURATION_S
from roadsight.planning.changes import Z_95, Change
from roadsight.planning.coverage import Profile
from roadsight.planning.trends import Trend, fit_trend

DEFAULT_DISPERSION = 1.0
"""Twice the figure of benchmarks/repeatability.py for the bundled model, since that omits sun, wetness and season."""
MIN_PAIR_COUNT = 10
MIN_NOISE_DAMAGE = 2.0
"""The noise is never taken to be less than that of this damage, because a sound road has false detections."""


@dataclass(frozen=True)
class Reading:
    """The damage per 100 m over `length_m` of road."""

    day: date | None
    damage: float
    length_m: float

    @classmethod
    def from_profile(cls, day: date | None, profile: Profile, pieces: Array) -> Self:
        return cls(day, compute_damage(profile.sum_amounts(pieces)), profile.sum_length_m(pieces))

    @property
    def unit_variance(self) -> float:
        """Detection errors are independent, so the variance rises with the damage and falls with the length."""
        return max(self.damage, MIN_NOISE_DAMAGE) * 100 / max(self.length_m, MIN_SCALED_LENGTH_M)


@dataclass(frozen=True)
class Repeatability:
    dispersion: float
    """The variance of a reading divided by its `unit_variance`."""
    source: str

    @classmethod
    def estimate(cls, repeated: Sequence[tuple[Reading, Reading]]) -> Self:
        """Use the survey's own repeated passes where there are enough, else the benchmark's figure."""
        if len(repeated) < MIN_PAIR_COUNT:
            return cls(DEFAULT_DISPERSION, "twice the variance of simulated repeat passes over real images")
        # Copies of the same images would give 0, which makes every difference significant.
        dispersion = max(measure_dispersion(repeated), DEFAULT_DISPERSION / 4)
        return cls(dispersion, f"{len(repeated):,} repeated passes in these surveys")

    def compute_sd(self, reading: Reading) -> float:
        return math.sqrt(self.dispersion * reading.unit_variance)

    def compare(self, earlier: Reading, later: Reading) -> Change:
        limit = Z_95 * math.hypot(self.compute_sd(earlier), self.compute_sd(later))
        note = f"On the {later.length_m:,.0f} m that both surveys measured."
        return Change.from_values(
            (earlier.day, later.day), (earlier.damage, later.damage), limit, self.source, note=note
        )

    def fit_trend(self, readings: Sequence[Reading]) -> Trend | None:
        # With the scatter in the margin, a sudden rise in damage would make the trend less significant.
        return fit_trend([(item.day, item.damage, self.compute_sd(item)) for item in readings], use_scatter=False)


def measure_dispersion(repeated: Sequence[tuple[Reading, Reading]]) -> float:
    ratios = [(b.damage - a.damage) ** 2 / (a.unit_variance + b.unit_variance) for a, b in repeated]
    return sum(ratios) / len(ratios)


def iterate_repeated_readings(history: SectionHistory) -> Iterator[tuple[Reading, Reading]]:
    """Yield pairs of passes over the same distressed ground that are too close in time for it to have changed."""
    for earlier, later in pairwise(history.passes):
        if later.get_seconds_after(earlier) <= SURVEY_DURATION_S and not later.find_incompatibility(earlier):
            common = history.pieces & earlier.is_measured & later.is_measured
            first, second = (Reading.from_profile(None, item.profile, common) for item in (earlier, later))
            if first.length_m >= MIN_SCALED_LENGTH_M and first.damage + second.damage > 0:
                yield first, second


def iterate_survey_pairs(history: SectionHistory) -> Iterator[tuple[Reading, Reading] | Change]:
    """Yield the readings of each pair of consecutive surveys, or a Change that says why there are none."""
    for pair in pairwise(history.snapshots):
        earlier, later = map(history.select_measured_pieces, pair)
        days, sum_length_m = [history.get_day(snapshot) for snapshot in pair], pair[0].profile.sum_length_m
        reason = history.get_main_pass(pair[0]).find_incompatibility(history.get_main_pass(pair[1]))
        if not reason and 2 * sum_length_m(earlier & later) < max(2, min(sum_length_m(earlier), sum_length_m(later))):
            reason = "the surveys have too little ground in common"
        if reason:
            yield Change(earlier_day=days[0], later_day=days[1], note=f"{reason.capitalize()}.")
        else:
            common = earlier & later
            yield (
                Reading.from_profile(days[0], pair[0].profile, common),
                Reading.from_profile(days[1], pair[1].profile, common),
            )


def list_trend_readings(history: SectionHistory) -> list[Reading]:
    """Return the surveys that are comparable with the latest, on common ground of at least half the section's."""
    if len(history.snapshots) < 2:
        return []
    latest = history.snapshots[-1]
    required_m = latest.profile.sum_length_m(history.pieces & latest.profile.is_observed) / 2
    common, comparable = history.select_measured_pieces(latest), [latest]
    for snapshot in reversed(history.snapshots[:-1]):
        narrowed = common & history.select_measured_pieces(snapshot)
        is_compatible = not history.get_main_pass(snapshot).find_incompatibility(history.get_main_pass(latest))
        if is_compatible and latest.profile.sum_length_m(narrowed) >= required_m:
            common, comparable = narrowed, [snapshot, *comparable]
    return [Reading.from_profile(history.get_day(snapshot), snapshot.profile, common) for snapshot in comparable]
