"""Frames grouped by route, direction and lane. A frame is a row of a compact array here, and not a record."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.frames import FrameMetadata
from roadsight.geometry.routes import normalize_direction, normalize_route
from roadsight.jobs.pavement.records import PavementFinding
from roadsight.planning.assets import Observation, split_by_time

PASS_GAP_S = 60
"""Frames that are further apart in time belong to different passes."""
MIN_ORDERED_FRACTION = 0.8
"""A direction is inferred only where this fraction of the steps in chainage lie in monotonic legs."""
FRAME_DTYPE = np.dtype(
    [
        *((name, np.int32) for name in ("reference", "run_index", "location_code")),
        *((name, float) for name in ("timestamp_s", "chainage_m")),
        ("limits_m", float, 2),
    ]
)
FrameObservation = Observation[PavementFinding]
LaneKey = tuple[str, str, str]
KeyT = TypeVar("KeyT")


class Location(NamedTuple):
    """The names in a frame's metadata, in their own spelling."""

    route: str
    direction: str
    lane: str
    segment_id: str | None

    @classmethod
    def from_metadata(cls, metadata: FrameMetadata) -> "Location":
        return cls(metadata.route or "", metadata.direction or "", metadata.lane or "", metadata.segment_id)


@dataclass(frozen=True)
class Lane:
    """The names have the spelling of the lane's first frame."""

    route: str
    direction: str
    name: str


class FrameIndex:
    """The frames that have a chainage, each as a row of `FRAME_DTYPE`."""

    def __init__(self, capacity: int) -> None:
        self._rows, self._count = np.empty(capacity, FRAME_DTYPE), 0
        self._location_codes: dict[Location, int] = {}

    @property
    def rows(self) -> Array:
        return self._rows[: self._count]

    def add_frame(self, item: FrameObservation, limits_m: tuple[float, float] | None) -> None:
        """`limits_m` is None for a usable frame without sizes. It is stored as NaN, as is an unknown time."""
        metadata = item.result.frame.metadata
        code = self._location_codes.setdefault(Location.from_metadata(metadata), len(self._location_codes))
        row = item.reference, item.run_index, code, item.timestamp_s, metadata.chainage_m, limits_m
        self._rows[self._count] = row
        self._count += 1

    def group_into_lanes(self, position_error_m: float) -> list[tuple[Lane, Array]]:
        """Return each lane with its row indices. Frames without a direction are divided if driven both ways."""
        locations = list(self._location_codes)
        keys = [(normalize_route(a), normalize_direction(b), normalize_route(c)) for a, b, c, _ in locations]
        groups: dict[LaneKey, list[Array]] = defaultdict(list)
        for key, indices in self._group_rows(np.arange(self._count, dtype=np.int32), keys):
            groups[key].append(indices)
        for (route, direction, lane), (indices, *_) in list(groups.items()):
            signs = np.zeros(0) if direction else _infer_travel_signs(self.rows, indices, position_error_m)
            if -1 in signs and 1 in signs:
                del groups[route, direction, lane]
                for sign in np.unique(signs).tolist():
                    groups[route, ("", "increasing", "decreasing")[sign], lane].append(indices[signs == sign])
        lanes = []
        for key, parts in sorted(groups.items()):
            first = locations[self.rows["location_code"][parts[0][0]]]
            lanes.append((Lane(first.route, first.direction or key[1], first.lane), np.concatenate(parts)))
        return lanes

    def group_by_segment(self, indices: Array) -> Iterator[tuple[str | None, Array]]:
        return self._group_rows(indices, [location.segment_id for location in self._location_codes])

    def _group_rows(self, indices: Array, keys: list[KeyT]) -> Iterator[tuple[KeyT, Array]]:
        """Group `indices` by the key of their location, in order of first occurrence."""
        codes_by_key = {key: code for code, key in enumerate(keys)}
        codes = np.array([codes_by_key[key] for key in keys], np.int32)[self.rows["location_code"][indices]]
        order = np.argsort(codes, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(order) else []
        for group in sorted(groups, key=lambda group: group[0]):
            yield keys[codes[group[0]]], indices[group]


def _infer_travel_signs(rows: Array, indices: Array, position_error_m: float) -> Array:
    """Return 1 for each frame driven with increasing chainage, -1 with decreasing, and 0 where that is unknown."""
    timestamps_s, signs = rows["timestamp_s"][indices], np.zeros(len(indices), np.int8)
    for group in split_by_time(timestamps_s, rows["run_index"][indices], PASS_GAP_S):
        steps_m = np.diff(rows["chainage_m"][indices[group]])
        moving = np.flatnonzero(steps_m)
        if len(moving) < 2:
            continue
        steps_m = steps_m[moving]
        run_starts = np.r_[0, np.flatnonzero(np.diff(steps_m > 0)) + 1]
        step_counts, distances_m = np.diff(run_starts, append=len(moving)), np.add.reduceat(steps_m, run_starts)
        # A short reversal within a pass is GPS error.
        is_leg = (step_counts > 1) & (abs(distances_m) >= (position_error_m if len(run_starts) > 1 else 0))
        # Without distinct times, the frames may be listed in any order.
        has_order = timestamps_s[group[-1]] > timestamps_s[group[0]]
        if has_order or step_counts[is_leg].sum() >= MIN_ORDERED_FRACTION * (len(moving) - 1):
            firsts, lasts = moving[run_starts[is_leg]], moving[(run_starts + step_counts - 1)[is_leg]]
            limits = pairwise([0, *np.maximum(firsts[1:], lasts[:-1] + 2), len(group)])
            for distance_m, (start, stop) in zip(distances_m[is_leg], limits, strict=False):
                signs[group[start:stop]] = np.sign(distance_m)
    return signs
