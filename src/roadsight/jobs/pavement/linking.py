"""The cross-frame pass: each defect is counted once and gets its own position, and each frame its share of road."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, islice, pairwise

import numpy as np

from roadsight.core.disk_collections import iterate_chunks
from roadsight.core.frames import FrameMetadata
from roadsight.core.job import Run
from roadsight.core.settings import Settings
from roadsight.geometry import geodesy
from roadsight.jobs.pavement.findings import add_crack_totals
from roadsight.jobs.pavement.majority_view import apply_majority_view
from roadsight.jobs.pavement.records import PavementFinding, PavementResult, SizedDistress
from roadsight.jobs.pavement.tracking import DefectTracker, Observation, compute_match_cost
from roadsight.jobs.pavement.travel import flag_travel_mismatch

REGISTERED_TOLERANCE_M = 0.3
UNREGISTERED_TOLERANCE_M = 1.5
"""A degree of pitch moves the far end of the measured stretch by about half of this."""
STEP_ERROR_FRACTION = 0.35
"""Of the distance between two frames, where it comes from their positions."""
EDGE_MARGIN_M = 0.08
MAX_FORWARD_STEP_M = 30
LOOKAHEAD_FRAME_COUNT = 300


@dataclass
class _PosedFrame:
    """A result with its position along a sequence of frames. `view_m` is None for one without measured ground."""

    result: PavementResult
    sequence_number: int
    view_m: tuple[float, float] | None = None
    """The measured interval, in metres ahead of the frame's position."""
    position_m: float = 0
    lateral_m: float = 0
    tolerance_m: float = REGISTERED_TOLERANCE_M
    observations: list[Observation] = field(default_factory=list)
    next_frame: "_PosedFrame | None" = None

    def get_extent_m(self) -> tuple[float, float]:
        """Return the measured interval along the sequence."""
        assert self.view_m is not None
        return self.position_m + self.view_m[0], self.position_m + self.view_m[1]

    @property
    def metadata(self) -> FrameMetadata:
        return self.result.frame.metadata

    @property
    def is_forward(self) -> bool:
        return bool(self.result.finding and self.result.finding.ground)


def link_results(results: Iterable[PavementResult], run: Run) -> Iterator[PavementResult]:
    """Yield the results in order. Memory holds only the lookahead, and the frames of unfinished defects."""
    batches = (
        flag_travel_mismatch(apply_majority_view(batch, run.settings))
        for batch in iterate_chunks(results, LOOKAHEAD_FRAME_COUNT)
    )
    posed_frames = _pose_frames(chain.from_iterable(batches), run.settings)
    for _, frames in groupby(posed_frames, lambda frame: frame.sequence_number):
        head = list(islice(frames, LOOKAHEAD_FRAME_COUNT))
        measured = [frame for frame in head if frame.view_m]
        if len(measured) > 1 or (measured and measured[0].is_forward):
            yield from _link_sequence(chain(head, frames), measured, run.settings)  # noqa: B031
        else:
            yield from (frame.result for frame in chain(head, frames))  # noqa: B031


def _pose_frames(results: Iterable[PavementResult], settings: Settings) -> Iterator[_PosedFrame]:
    """Number the sequences of consecutive frames, and accumulate the distance along each."""
    previous: _PosedFrame | None = None
    sequence_number, is_adjacent, chainage_step_m = 0, False, 0.0
    for result in results:
        frame = _PosedFrame(result, sequence_number, _get_view_m(result.finding))
        if frame.view_m:
            last_step_m, chainage_step_m = chainage_step_m, _get_chainage_step_m(previous, frame) or 0
            # Top-down frames that turn back are a second pass, which may show the road the other way up.
            has_reversed = not frame.is_forward and last_step_m * chainage_step_m < 0
            if has_reversed or not (previous and _follow_frame(previous, frame, is_adjacent, settings)):
                frame.sequence_number = sequence_number = sequence_number + 1
                chainage_step_m = 0
            previous = frame
        is_adjacent = frame.view_m is not None
        yield frame


def _get_view_m(finding: PavementFinding | None) -> tuple[float, float] | None:
    if not finding or not finding.frame_length_m:
        return None
    if finding.ground:
        return finding.ground.window.near_m, finding.ground.window.far_m
    return -finding.frame_length_m / 2, finding.frame_length_m / 2


def _get_chainage_step_m(previous: _PosedFrame | None, frame: _PosedFrame) -> float | None:
    if not previous or previous.metadata.chainage_m is None or frame.metadata.chainage_m is None:
        return None
    return (
        frame.metadata.chainage_m - previous.metadata.chainage_m
        if previous.metadata.route == frame.metadata.route
        else None
    )


def _follow_frame(previous: _PosedFrame, frame: _PosedFrame, is_adjacent: bool, settings: Settings) -> bool:
    """Position `frame` after `previous`. Return False where it does not continue the same sequence."""
    before, after, finding = previous.metadata, frame.metadata, frame.result.finding
    assert finding is not None and frame.view_m is not None
    if previous.is_forward != frame.is_forward or (before.lane, before.direction) != (after.lane, after.direction):
        return False
    step_m = _get_chainage_step_m(previous, frame)
    if step_m is None and before.latitude is not None and after.latitude is not None:
        step_m = float(
            geodesy.compute_distance_m(*(np.array([end.latitude, end.longitude]) for end in (before, after)))
        )
    step_m = step_m and abs(step_m)
    frame.lateral_m = previous.lateral_m
    if not finding.ground:
        if not step_m or step_m > 0.98 * (frame.view_m[1] - frame.view_m[0]) or before.route != after.route:
            return False
        frame.tolerance_m += STEP_ERROR_FRACTION * step_m
    elif is_adjacent and (motion := finding.ground.motion) and _is_plausible(motion.advance_m, step_m, frame, settings):
        step_m, frame.lateral_m = motion.advance_m, previous.lateral_m + motion.lateral_shift_m
        previous_motion = (
            previous.result.finding and previous.result.finding.ground and previous.result.finding.ground.motion
        )
        if step_m and (motion.pitch_deg is None or not previous_motion or previous_motion.pitch_deg is None):
            frame.tolerance_m = UNREGISTERED_TOLERANCE_M
    elif step_m is None or step_m > MAX_FORWARD_STEP_M:
        return False
    else:
        frame.tolerance_m = UNREGISTERED_TOLERANCE_M
    frame.position_m = previous.position_m + step_m
    return True


def _is_plausible(advance_m: float, step_m: float | None, frame: _PosedFrame, settings: Settings) -> bool:
    """A periodic texture can match at a wrong advance. A video's positions are smoothed, and a photo's are not."""
    if step_m is None or advance_m == 0:
        return True
    is_video_frame = frame.result.frame.frame_index is not None
    return abs(advance_m - step_m) <= (
        max(1, STEP_ERROR_FRACTION * step_m) if is_video_frame else 2 * settings.position_error_m
    )


def _link_sequence(
    frames: Iterable[_PosedFrame], head: Sequence[_PosedFrame], settings: Settings
) -> Iterator[PavementResult]:
    """`head` holds the first frames with measured ground, from which the orientation of the sequence is inferred."""
    chainage_sign = _infer_chainage_sign(head)
    is_inverted = not head[0].is_forward and _score_matches(head, True) > _score_matches(head, False)
    tracker, pending, last_measured = DefectTracker(), deque[_PosedFrame](), None
    for frame_index, frame in enumerate(frames):
        pending.append(frame)
        if frame.view_m:
            frame.observations = _build_observations(frame, frame_index, is_inverted)
            if frame.is_forward and last_measured and frame.position_m > last_measured.position_m:
                tracker.cross_check(frame.observations, frame.get_extent_m(), last_measured.get_extent_m())
            tracker.add_frame(frame.observations, frame.position_m + frame.view_m[0] - frame.tolerance_m)
            if last_measured:
                last_measured.next_frame = frame
            last_measured = frame
        while pending and pending[0] is not last_measured and all(item.is_final for item in pending[0].observations):
            yield _complete_result(pending.popleft(), chainage_sign, settings)
    tracker.close_tracks()
    yield from (_complete_result(frame, chainage_sign, settings) for frame in pending)


def _infer_chainage_sign(frames: Sequence[_PosedFrame]) -> int:
    """Return 1 where chainage increases with travel, and -1 where it decreases."""
    if frames[0].is_forward and frames[0].metadata.direction in ("increasing", "decreasing"):
        return 1 if frames[0].metadata.direction == "increasing" else -1
    return -1 if sum(_get_chainage_step_m(*pair) or 0 for pair in pairwise(frames)) < 0 else 1


def _score_matches(frames: Sequence[_PosedFrame], is_inverted: bool) -> float:
    """Score how well consecutive top-down frames agree. Nothing else tells which of their edges is ahead."""
    observations = [_build_observations(frame, 0, is_inverted) for frame in frames]
    costs = (compute_match_cost(new, old) for olds, news in pairwise(observations) for new in news for old in olds)
    return sum(1 / (cost + 0.1) for cost in costs if cost is not None)


def _build_observations(frame: _PosedFrame, frame_index: int, is_inverted: bool) -> list[Observation]:
    finding, observations = frame.result.finding, []
    assert finding is not None and frame.view_m is not None
    view_near_m, view_far_m = frame.view_m
    for index, sized in enumerate([*finding.distresses, *finding.rejected_distresses]):
        if sized.ahead_m is None or sized.left_offset_m is None or sized.right_offset_m is None:
            continue
        near_m, far_m = (-sized.ahead_m[1], -sized.ahead_m[0]) if is_inverted else sized.ahead_m
        observations.append(
            Observation(
                replace(sized, ahead_m=(near_m, far_m)),
                frame_index,
                frame.position_m + near_m,
                frame.position_m + far_m,
                frame.lateral_m + sized.left_offset_m,
                frame.lateral_m + sized.right_offset_m,
                frame.get_extent_m(),
                frame.tolerance_m,
                is_clipped=min(near_m - view_near_m, view_far_m - far_m) < EDGE_MARGIN_M,
                is_reviewed=frame.result.review is not None,
                is_rejected=index >= len(finding.distresses),
            )
        )
    return observations


def _complete_result(frame: _PosedFrame, chainage_sign: int, settings: Settings) -> PavementResult:
    finding, metadata = frame.result.finding, frame.metadata
    if finding is None or frame.view_m is None:
        return frame.result
    tracked = (item.sized for item in frame.observations)
    distresses = tuple(
        _locate_distress(next(tracked), metadata, chainage_sign) if item.ahead_m else item
        for item in finding.distresses
    )
    near_m, far_m = frame.view_m
    if (following := frame.next_frame) and following.view_m:  # The next frame takes over where its view starts.
        chainage_step_m = _get_chainage_step_m(frame, following)
        step_m = following.position_m - frame.position_m if chainage_step_m is None else chainage_step_m * chainage_sign
        far_m = min(far_m, max(near_m + 0.001, step_m + following.view_m[0]))
    finding = replace(finding, distresses=distresses, frame_length_m=round(far_m - near_m, 3))
    if metadata.chainage_m is not None:
        start_m, end_m = sorted(round(metadata.chainage_m + chainage_sign * edge_m, 3) for edge_m in (near_m, far_m))
        finding = replace(finding, surveyed_start_m=start_m, surveyed_end_m=end_m)
    return replace(frame.result, finding=add_crack_totals(finding, settings.severity))


def _locate_distress(sized: SizedDistress, metadata: FrameMetadata, chainage_sign: int) -> SizedDistress:
    assert sized.ahead_m is not None and sized.left_offset_m is not None and sized.right_offset_m is not None
    ahead_m, right_m = sum(sized.ahead_m) / 2, (sized.left_offset_m + sized.right_offset_m) / 2
    if metadata.chainage_m is not None:
        start_m, end_m = sorted(round(metadata.chainage_m + chainage_sign * edge_m, 2) for edge_m in sized.ahead_m)
        sized = replace(
            sized, start_chainage_m=start_m, end_chainage_m=end_m, chainage_m=round((start_m + end_m) / 2, 2)
        )
    if metadata.latitude is not None and metadata.heading_deg is not None:
        right_m -= metadata.camera.offset_m if metadata.camera else 0
        bearing_deg = metadata.heading_deg + math.degrees(math.atan2(right_m, ahead_m))
        origin = np.array([metadata.latitude, metadata.longitude])
        latitude, longitude = (
            geodesy.offset_positions(origin, bearing_deg, math.hypot(ahead_m, right_m)).round(7).tolist()
        )
        sized = replace(sized, latitude=latitude, longitude=longitude)
    return sized
