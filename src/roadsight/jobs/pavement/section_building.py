"""The sections of a network, built one at a time, so that memory holds the frames of only one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.disk_collections import DiskIndex
from roadsight.core.settings import Settings
from roadsight.geometry.chainage import CentreLines
from roadsight.io.centre_lines import JOIN_TOLERANCE_M, Segment
from roadsight.jobs.pavement.lanes import FrameIndex, FrameObservation, Lane
from roadsight.jobs.pavement.layout import SectionSpan, lay_out_sections
from roadsight.jobs.pavement.quantities import FrameAmounts, compute_frame_amounts
from roadsight.jobs.pavement.section_assets import Section

DEFAULT_UNMEASURED_LENGTH_M, MAX_UNMEASURED_LENGTH_M = 2.0, 10.0
LINE_STEP_M = 10


@dataclass(frozen=True)
class _SectionLayout:
    """A section before its frames are read."""

    section_id: str
    lane: Lane
    span: SectionSpan
    segments: Sequence[Segment]
    references: list[int]
    required_length_m: float
    unmeasured_lengths_m: dict[int, float]


def iterate_sections(
    index: FrameIndex,
    read_observation: Callable[[int], FrameObservation],
    lines: CentreLines | None,
    settings: Settings,
) -> Iterator[Section]:
    """The id of a segment that has several sections gets the direction and the lane, and then a number."""
    lanes = index.group_into_lanes(settings.position_error_m)
    id_counts = Counter(item.section_id for item in _lay_out_lanes(index, lanes, lines, settings)) if lines else {}
    occurrences = DiskIndex()
    for layout in _lay_out_lanes(index, lanes, lines, settings):
        section_id, lane, span = layout.section_id, layout.lane, layout.span
        if span.segment and id_counts[section_id] > 1:
            section_id = "/".join(filter(None, [section_id, lane.direction, lane.name]))
        if (count := occurrences.increment(section_id)) > 1:
            section_id += f" ({count})"
        frames = [
            compute_frame_amounts(item, settings.ranking, layout.unmeasured_lengths_m[item.run_index])
            for item in map(read_observation, layout.references)
        ]
        line_parts = _extract_line_parts(span, layout.segments) or _trace_line_parts(span, frames)
        yield Section(section_id, lane, span, frames, layout.required_length_m, line_parts, {}, ())


def _lay_out_lanes(
    index: FrameIndex, lanes: Sequence[tuple[Lane, Array]], lines: CentreLines | None, settings: Settings
) -> Iterator[_SectionLayout]:
    for lane, indices in lanes:
        segments = lines.get_segments(lane.route, lane.direction) if lines else []
        if all(later.start_m > earlier.end_m - JOIN_TOLERANCE_M for earlier, later in pairwise(segments)):
            yield from _lay_out_lane(lane, index.rows, indices, segments, settings)
            continue
        # The M values restart on each segment, so a chainage has a meaning only together with the frame's segment.
        for segment_id, group in index.group_by_segment(indices):
            group_segments = [segment for segment in segments if segment.segment_id == segment_id]
            yield from _lay_out_lane(lane, index.rows, group, group_segments, settings)


def _lay_out_lane(
    lane: Lane, rows: Array, indices: Array, segments: Sequence[Segment], settings: Settings
) -> Iterator[_SectionLayout]:
    lengths_m, limits_m = _complete_limits_m(rows, indices)
    spans = lay_out_sections(limits_m, segments, settings)
    del limits_m  # The generator lives while the lane's sections are assessed.
    for span in spans:
        required_length_m = span.length_m * settings.min_coverage_pct / 100
        # Without a centre line, the road is taken to end where the survey does, unless that is a mere sample.
        if (
            span is spans[-1]
            and not span.has_known_end
            and span.surveyed_m[1] - spans[0].surveyed_m[0] >= required_length_m
        ):
            span.end_m = min(span.end_m, max(span.start_m + 1, round(span.surveyed_m[1], 1)))
        if segment := span.segment:
            is_complete = span.length_m > segment.end_m - segment.start_m - JOIN_TOLERANCE_M
            section_id = segment.segment_id if is_complete else f"{segment.segment_id}:{span.start_m:.0f}"
        else:
            section_id = "/".join(
                filter(None, [f"{lane.route or 'road'}:{span.start_m:.0f}", lane.direction, lane.name])
            )
        references = rows["reference"][indices[span.frame_indices]].tolist()
        yield _SectionLayout(section_id, lane, span, segments, references, required_length_m, lengths_m)


def _complete_limits_m(rows: Array, indices: Array) -> tuple[dict[int, float], Array]:
    """A frame without sizes stands for the road up to its neighbours.

    Return that length by run index, and the limits (frames, 2) of all the frames at `indices`.
    """
    run_indices, limits_m, lengths_m = rows["run_index"][indices], rows["limits_m"][indices], {}
    for run_index in np.unique(run_indices).tolist():
        is_in_run = run_indices == run_index
        steps_m = np.diff(np.sort(rows["chainage_m"][indices[is_in_run]]))
        spacing_m = float(np.median(steps_m[steps_m > 0])) if steps_m.any() else DEFAULT_UNMEASURED_LENGTH_M
        lengths_m[run_index] = length_m = min(max(spacing_m, 0.5), MAX_UNMEASURED_LENGTH_M)
        is_unmeasured = is_in_run & np.isnan(limits_m[:, 0])
        for column, offset_m in enumerate((-length_m / 2, length_m / 2)):
            limits_m[is_unmeasured, column] = rows["chainage_m"][indices[is_unmeasured]] + offset_m
    return lengths_m, limits_m


def convert_to_line(positions: Array) -> list[list[float]]:
    return positions[:, ::-1].round(7).tolist()


def _extract_line_parts(span: SectionSpan, segments: Sequence[Segment]) -> list[list[list[float]]]:
    return [
        convert_to_line(segment.extract_positions(span.start_m, span.end_m))
        for segment in ([span.segment] if span.segment else segments)
        if max(span.start_m, segment.start_m) < min(span.end_m, segment.end_m)
    ]


def _trace_line_parts(span: SectionSpan, frames: Sequence[FrameAmounts]) -> list[list[list[float]]]:
    """Return a line through the positions of the run that has the most located frames in the section."""
    runs: dict[int, dict[float | None, tuple[float, float]]] = defaultdict(dict)
    for frame in frames:
        metadata = frame.observation.result.frame.metadata
        if metadata.latitude is not None and metadata.longitude is not None:
            runs[frame.observation.run_index][metadata.chainage_m] = metadata.latitude, metadata.longitude
    points = sorted(max(runs.values(), key=len, default={}).items())
    if len(points) < 2:
        return []
    chainages_m, positions = np.array([point[0] for point in points]), np.array([point[1] for point in points])
    # The end positions are extrapolated by up to one step, so that the lines of adjacent sections meet.
    limits_m = np.clip([span.start_m, span.end_m], chainages_m[0] - LINE_STEP_M, chainages_m[-1] + LINE_STEP_M)
    slope = (positions[-1] - positions[0]) / (chainages_m[-1] - chainages_m[0])
    steps_m = np.linspace(limits_m[0], limits_m[1], 2 + int(np.ptp(limits_m) // LINE_STEP_M))
    line = Segment("", "", positions, chainages_m).interpolate_positions(steps_m)
    return [convert_to_line(line + np.outer(steps_m - steps_m.clip(chainages_m[0], chainages_m[-1]), slope))]
