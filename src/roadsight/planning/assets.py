"""Assets with their histories, and what could not be assessed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Generic

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.disk_collections import Concatenation, DiskIndex
from roadsight.core.results import FindingT, Result
from roadsight.planning.changes import Change
from roadsight.planning.treatments import WorkBasis
from roadsight.planning.trends import Trend

if TYPE_CHECKING:
    from roadsight.store.results import Survey

VISIT_GAP_S = 12 * 3600
"""Observations of one asset that are further apart in time belong to different visits."""
SURVEY_DURATION_S = 30 * 86400
"""Visits within this time of each other may be parts of one survey, and the asset is taken to be unchanged."""
MAX_EXAMPLE_COUNT = 5


@dataclass(frozen=True, slots=True)
class Observation(Generic[FindingT]):
    """A result that has a finding, with the run that it belongs to."""

    result: Result[FindingT]
    finding: FindingT
    survey: "Survey"
    run_index: int
    timestamp_s: float | None
    reference: int
    """The index of the result among those of all the job's surveys."""

    @property
    def day(self) -> date | None:
        time = self.result.frame.metadata.time
        return time.date() if time else None


@dataclass(frozen=True)
class Visit:
    """The state of an asset after one survey of it."""

    day: date | None
    results: Sequence[int]
    """The `reference` of each observation, the most significant first."""
    points: float
    why: str
    value: float | None
    """The asset's measure. None where this visit did not measure it."""
    sd: float | None = None


@dataclass(frozen=True, kw_only=True)
class Asset:
    asset_id: str
    kind: str
    title: str
    measure: str
    """The name and unit of each visit's value."""
    unit: str = ""
    visits: Sequence[Visit]
    """Oldest first."""
    results: Sequence[int]
    """The references on which the current condition rests, the most significant first. `assess_network` converts
    these and those of the visits to row indices of the report's results.csv."""
    points: float
    why: str
    urgency: float = 0
    """Orders assets with equal points, highest first."""
    trend: Trend | None = None
    changes: Sequence[Change] = ()
    condition_index: float | None = None
    """From 0 to 100. None means not rated."""
    condition: str | None = None
    note: str = ""
    line: Sequence[Sequence[float]] | None = None
    """Longitude and latitude of each vertex."""
    is_safety_item: bool = False
    work: WorkBasis | None = None


@dataclass(frozen=True)
class Unassessed:
    """Items of one kind that could not be judged for one reason."""

    kind: str
    reason: str
    count: int
    examples: tuple[str, ...]

    @staticmethod
    def group_by_reason(kind: str, reasons_and_names: Iterable[tuple[str, str]]) -> "list[Unassessed]":
        counter = UnassessedCounter(kind)
        for reason, name in reasons_and_names:
            counter.add_item(reason, name)
        return counter.list_groups()


class UnassessedCounter:
    """Counts items by reason, and retains only the first names."""

    def __init__(self, kind: str) -> None:
        self._kind, self._counts = kind, Counter[str]()
        self._examples: dict[str, list[str]] = defaultdict(list)

    def add_item(self, reason: str, name: str) -> None:
        self._counts[reason] += 1
        if self._counts[reason] <= MAX_EXAMPLE_COUNT:
            self._examples[reason].append(name)

    def list_groups(self) -> list[Unassessed]:
        return [Unassessed(self._kind, key, count, tuple(self._examples[key])) for key, count in self._counts.items()]


def iterate_observations(surveys: Sequence["Survey"]) -> Iterator[Observation[Any]]:
    """Yield the results that have a finding. A capture that is in several runs counts once: reviewed, else last."""
    if len(surveys) == 1:
        yield from _iterate_all_observations(surveys)
        return
    preferences = DiskIndex()
    for item in _iterate_all_observations(surveys):
        if item.result.frame.content_hash:
            key, preference = _build_capture_key(item), item.run_index + len(surveys) * bool(item.result.review)
            preferences[key] = max(preference, preferences.get(key) or 0)
    for item in _iterate_all_observations(surveys):
        preferred = preferences.get(_build_capture_key(item))
        if preferred is None or preferred % len(surveys) == item.run_index:
            yield item


def create_observation_reader(surveys: Sequence["Survey"]) -> Callable[[int], Observation[Any]]:
    """Return a function that reads the observation with a given `reference` again."""
    results = Concatenation(survey.results for survey in surveys)
    return lambda reference: _build_observation(
        results[reference], surveys, results.locate_item(reference)[0], reference
    )


def _iterate_all_observations(surveys: Sequence["Survey"]) -> Iterator[Observation[Any]]:
    results = ((run_index, result) for run_index, survey in enumerate(surveys) for result in survey.results)
    for reference, (run_index, result) in enumerate(results):
        if result.finding is not None:
            yield _build_observation(result, surveys, run_index, reference)


def _build_observation(
    result: Result[Any], surveys: Sequence["Survey"], run_index: int, reference: int
) -> Observation[Any]:
    time = result.frame.metadata.time
    timestamp_s = time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else None
    return Observation(result, result.finding, surveys[run_index], run_index, timestamp_s, reference)


def _build_capture_key(item: Observation[Any]) -> str:
    frame, metadata = item.result.frame, item.result.frame.metadata
    location = metadata.route, metadata.direction, metadata.lane, metadata.chainage_m, metadata.asset_id
    return repr((frame.content_hash, frame.frame_index, item.timestamp_s, location))


def split_by_time(timestamps_s: Array, run_indices: Array, max_gap_s: float) -> Iterator[Array]:
    """Yield groups of indices, oldest first, splitting at gaps of more than `max_gap_s`.

    Items whose timestamp is NaN come last, as one group for each run.
    """
    is_undated = np.isnan(timestamps_s)
    order, dated_count = np.argsort(timestamps_s, kind="stable"), len(timestamps_s) - is_undated.sum()
    if dated_count:
        gaps = np.flatnonzero(np.diff(timestamps_s[order[:dated_count]]) > max_gap_s) + 1
        yield from (order[start:stop] for start, stop in pairwise([0, *gaps, dated_count]))
    if is_undated.any():
        yield from (np.flatnonzero(is_undated & (run_indices == index)) for index in np.unique(run_indices[is_undated]))


def group_by_time(observations: Sequence[Observation[Any]], max_gap_s: float) -> list[list[int]]:
    """Return the groups of `split_by_time` for `observations`."""
    timestamps_s = np.array([item.timestamp_s for item in observations], float)
    run_indices = np.array([item.run_index for item in observations])
    return [group.tolist() for group in split_by_time(timestamps_s, run_indices, max_gap_s)]


def split_into_visits(observations: Sequence[Observation[FindingT]]) -> list[list[Observation[FindingT]]]:
    return [[observations[index] for index in group] for group in group_by_time(observations, VISIT_GAP_S)]


def select_current_visit(visits: Sequence[Visit], is_conclusive: Callable[[int], bool]) -> tuple[int, Visit]:
    """Return the visit that states the current condition, and its index.

    An inconclusive visit can raise an asset's points, but never lowers them.
    """
    current_index = 0
    for index, visit in enumerate(visits):
        rise = visit.points - visits[current_index].points
        if is_conclusive(index) or rise > 0 or (rise == 0 and not is_conclusive(current_index)):
            current_index = index
    current, latest = visits[current_index], visits[-1]
    if current is not latest:
        current = replace(current, why=f"{current.why} {describe_inconclusive_visit(latest.day)}")
    return current_index, current


def describe_inconclusive_visit(day: date | None) -> str:
    return f"A later visit{f' on {day}' if day else ''} could not be judged."


def group_unusable_observations(kind: str, observations: Iterable[Observation[Any]]) -> list[Unassessed]:
    results = (item.result for item in observations if not item.finding.is_usable)
    return Unassessed.group_by_reason(kind, ((describe_unusable_result(item), item.frame.name) for item in results))


def describe_unusable_result(result: Result[Any]) -> str:
    reasons = (flag.describe() for flag in result.flags if flag.needs_review)
    return "a reviewer marked it unusable" if result.review else next(reasons, "it is unusable")
