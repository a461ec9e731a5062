"""Groups the views of each defect across overlapping frames, and measures the defect once.

Positions are in metres along the drive. Nothing here depends on pixels or on the map.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from roadsight.jobs.pavement.records import SizedDistress

MAX_LATERAL_GAP_M = 0.25
KIND_MISMATCH_COST_M = 1.0
MIN_UNCONFIRMED_CONFIDENCE = 0.9
"""A view is reported against another frame that shows nothing there only if it is this confident."""


@dataclass(eq=False)
class Observation:
    """One view of a defect. The tracker replaces `sized` with the defect's total, or marks it as a duplicate."""

    sized: SizedDistress
    frame_index: int
    start_m: float
    end_m: float
    left_m: float
    right_m: float
    view_m: tuple[float, float]
    """The interval of the drive that the frame covers."""
    tolerance_m: float
    """The error of the frame's position along the drive, relative to the frame before."""
    is_clipped: bool
    """Whether it touches an end of `view_m`."""
    is_reviewed: bool = False
    is_rejected: bool = False
    """A reviewer removed it. It suppresses the other views of the same ground."""
    track: list["Observation"] = field(default_factory=list)
    is_cross_checked: bool = False
    """Another frame covers all of its ground, at a resolution that would show it."""
    is_final: bool = False

    @property
    def class_name(self) -> str:
        return self.sized.distress.class_name

    @property
    def quantity_type(self) -> tuple[str, bool]:
        """Only the sizes of one type can be summed. Alligator cracking is an area, and other cracks are lines."""
        return self.class_name, self.sized.distress.kind == "alligator"


class DefectTracker:
    def __init__(self) -> None:
        self._active: list[Observation] = []

    def add_frame(self, observations: Sequence[Observation], min_position_m: float) -> None:
        """Match a frame's observations. No later observation starts before `min_position_m`."""
        self.close_tracks(min_position_m)
        pairs = sorted(
            (
                (cost, new, old)
                for new in observations
                for old in self._active
                if (cost := compute_match_cost(new, old)) is not None
            ),
            key=lambda pair: pair[0],
        )
        for observation in observations:
            observation.track = [observation]
        for _, new, old in pairs:
            is_one_to_one = len(new.track) == 1 and all(other.track is not old.track for other in observations)
            if new.track is not old.track and (is_one_to_one or _is_fragment(new, old)):
                merged = new.track
                old.track.extend(merged)
                for observation in merged:
                    observation.track = old.track
        self._active += observations

    def cross_check(
        self, observations: Sequence[Observation], view_m: tuple[float, float], previous_view_m: tuple[float, float]
    ) -> None:
        """Mark the observations in the overlap of two forward frames. Call it before adding the second frame.

        The nearer frame checks every class. The more distant one checks only areas, because it can miss a crack.
        """
        for item in observations:
            item.is_cross_checked = not item.sized.distress.kind and item.end_m + item.tolerance_m <= previous_view_m[1]
        for item in self._active:
            item.is_cross_checked |= view_m[0] + item.tolerance_m <= item.start_m and item.end_m <= view_m[1]

    def close_tracks(self, min_position_m: float = float("inf")) -> None:
        """Finalize the tracks that end before `min_position_m`."""
        active = [item for item in self._active if item.end_m >= min_position_m]
        for observation in self._active:
            if not observation.is_final and all(item.track is not observation.track for item in active):
                _finalize_track(observation.track)
        self._active = active


def compute_match_cost(new: Observation, old: Observation) -> float | None:
    """Compare two views over the ground that both frames cover. None where they cannot be one defect."""
    along_gap_m = max(new.start_m, old.start_m) - min(new.end_m, old.end_m)
    lateral_gap_m = max(new.left_m, old.left_m) - min(new.right_m, old.right_m)
    class_names = {new.class_name, old.class_name}
    # At a distance, an open crack is blurred and looks sealed.
    is_compatible = len(class_names) == 1 or class_names == {"crack", "sealed_crack"}
    if not is_compatible or along_gap_m > new.tolerance_m or lateral_gap_m > MAX_LATERAL_GAP_M:
        return None
    near_m, far_m = new.view_m[0], old.view_m[1]
    along_cost_m = abs(max(new.start_m, near_m) - max(old.start_m, near_m))
    along_cost_m += abs(min(new.end_m, far_m) - min(old.end_m, far_m))
    lateral_cost_m = abs(new.left_m - old.left_m) + abs(new.right_m - old.right_m)
    has_other_kind = new.sized.distress.kind != old.sized.distress.kind or len(class_names) > 1
    return along_cost_m + 2 * lateral_cost_m + KIND_MISMATCH_COST_M * has_other_kind


def _is_fragment(new: Observation, old: Observation) -> bool:
    """One frame may show in several pieces what another shows whole."""
    overlaps_along = min(new.end_m, old.end_m) > max(new.start_m, old.start_m)
    overlaps_across = min(new.right_m, old.right_m) > max(new.left_m, old.left_m)
    has_same_kind = new.sized.distress.kind == old.sized.distress.kind
    return new.class_name != "pothole" and overlaps_along and overlaps_across and has_same_kind


def _finalize_track(track: list[Observation]) -> None:
    weights = dict(_weigh_views(track))
    totals: list[tuple[Observation, SizedDistress]] = []
    is_refuted = all(
        item.is_cross_checked
        and not item.is_reviewed
        and (item.sized.distress.confidence or 0) < MIN_UNCONFIRMED_CONFIDENCE
        for item in track
    )
    for quantity_type in () if is_refuted else sorted({item.quantity_type for item in weights}):
        parts = {
            item: weight
            for item, weight in weights.items()
            if weight > 0 and not item.is_rejected and item.quantity_type == quantity_type
        }
        if parts and (max(parts.values()) > 0.5 or not (totals or any(item.is_rejected for item in track))):
            best = max(parts, key=lambda item: (parts[item] * _get_size(item.sized), _rank_view(item)))
            totals.append((best, _sum_parts(best, parts)))
    view_count = len({item.frame_index for item in track})
    for observation in track:
        observation.sized, observation.is_final = replace(observation.sized, is_duplicate=True), True
    for best, total in totals:
        best.sized = replace(total, view_count=view_count)


def _weigh_views(track: list[Observation]) -> Iterator[tuple[Observation, float]]:
    """Yield the fraction of each view that counts.

    The best frame that shows the whole defect counts alone. For a longer defect, each stretch of it is taken from
    the last frame that shows it, which is the nearest.
    """
    ordered = sorted(track, key=lambda item: (item.is_reviewed, item.frame_index), reverse=True)
    frames = [list(items) for _, items in groupby(ordered, lambda item: item.frame_index)]
    min_length_m = _get_length_m(track) - 1.5 * max(item.tolerance_m for item in track)
    complete = [
        items
        for items in frames
        if track[0].class_name == "pothole"
        or (not any(item.is_clipped for item in items) and _get_length_m(items) >= min_length_m)
    ]
    if complete:
        yield from ((item, 1.0) for item in max(complete, key=lambda items: max(map(_rank_view, items))))
        return
    covered: list[tuple[float, float]] = []
    for items in frames:
        for item in items:
            overlap_m = sum(max(0, min(end_m, item.end_m) - max(start_m, item.start_m)) for start_m, end_m in covered)
            yield item, round(1 - overlap_m / max(item.end_m - item.start_m, 1e-6), 6)
        covered = _merge_intervals([*covered, *((item.start_m, item.end_m) for item in items)])


def _merge_intervals(intervals: list[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for start_m, end_m in sorted(intervals):
        if merged and start_m <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end_m, merged[-1][1]))
        else:
            merged.append((start_m, end_m))
    return merged


def _rank_view(item: Observation) -> tuple[bool, bool, float, float]:
    return item.is_reviewed, not item.is_clipped, -(item.sized.mm_per_px or 0), item.sized.distress.confidence or 0


def _get_length_m(items: Sequence[Observation]) -> float:
    return max(item.end_m for item in items) - min(item.start_m for item in items)


def _get_size(sized: SizedDistress) -> float:
    return sized.area_m2 or sized.length_m or 0


def _sum_parts(best: Observation, parts: dict[Observation, float]) -> SizedDistress:
    """Return `best` with the weighted sizes and the extent of all `parts`. Width and severity are those of `best`."""
    assert best.sized.ahead_m is not None
    lengths_m = [item.sized.length_m * weight for item, weight in parts.items() if item.sized.length_m]
    areas_m2 = [item.sized.area_m2 * weight for item, weight in parts.items() if item.sized.area_m2]
    origin_m = best.start_m - best.sized.ahead_m[0]
    return replace(
        best.sized,
        length_m=round(sum(lengths_m), 3) if lengths_m else None,
        area_m2=round(sum(areas_m2), 4) if areas_m2 else None,
        ahead_m=(min(item.start_m for item in parts) - origin_m, max(item.end_m for item in parts) - origin_m),
    )
