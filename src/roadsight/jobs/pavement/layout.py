"""The division of a lane into sections: the owner's segments where there are any, else a fixed length."""

import math
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.settings import Settings
from roadsight.io.centre_lines import ID_COLUMNS, Segment

MAX_UNDIVIDED_SEGMENT_M = 2000
MAX_OVERHANG_FRACTION = 0.05
"""Frames that reach this fraction of `section_length_m` past a boundary, and no further, start no new section."""
TOLERANCE_M = 1e-3
CHUNK_SIZE = 4096


@dataclass(slots=True)
class SectionSpan:
    start_m: float
    end_m: float
    segment: Segment | None
    """The centre-line segment that contains the section, if the owner identifies it."""
    has_known_end: bool
    """False where the road may end before `end_m`."""
    surveyed_m: tuple[float, float] = (math.inf, -math.inf)
    """The limits of the ground that is counted in the section. They include an overhang past its ends."""
    frame_indices: "array[int]" = field(default_factory=lambda: array("i"))
    has_frame_centre: bool = False

    @property
    def length_m(self) -> float:
        return self.end_m - self.start_m

    def include_ground(self, start_m: float, end_m: float) -> None:
        self.surveyed_m = min(self.surveyed_m[0], start_m), max(self.surveyed_m[1], end_m)


def has_owner_id(segment: Segment) -> bool:
    return any(segment.attributes.get(name) for name in ID_COLUMNS)


def lay_out_sections(limits_m: Array, segments: Sequence[Segment], settings: Settings) -> list[SectionSpan]:
    """Return the sections that the frames cover, by chainage. `limits_m` (frames, 2) is each frame's extent."""
    identified = list(filter(has_owner_id, segments))
    line_ends_m = [min(s.start_m for s in segments), max(s.end_m for s in segments)] if segments else []
    boundaries_m = _compute_boundaries_m(limits_m, identified, line_ends_m, settings)
    segment_starts_m = [segment.start_m for segment in identified]
    spans: dict[int, SectionSpan] = {}
    for frame_index, ((start_m, end_m), (first, last, centre)) in enumerate(_iterate_cells(limits_m, boundaries_m)):
        for cell in range(first, last + 1):
            cell_start_m, cell_end_m = boundaries_m[cell : cell + 2].tolist()
            if end_m <= cell_start_m:
                continue
            if cell not in spans:
                centre_m = (cell_start_m + cell_end_m) / 2
                index = bisect_left(segment_starts_m, centre_m) - 1
                segment = identified[index] if index >= 0 and identified[index].end_m > centre_m else None
                is_on_line = bool(segments) and line_ends_m[0] < centre_m < line_ends_m[1]
                spans[cell] = SectionSpan(cell_start_m, cell_end_m, segment, is_on_line)
            spans[cell].include_ground(max(start_m, cell_start_m), min(end_m, cell_end_m))
            spans[cell].frame_indices.append(frame_index)
            spans[cell].has_frame_centre |= cell == centre
    _merge_overhangs(spans, settings.section_length_m)
    return [span for _, span in sorted(spans.items())]


def _iterate_cells(limits_m: Array, boundaries_m: Array) -> Iterator[tuple[list[float], list[int]]]:
    """Yield each frame's limits, with the cells that hold its start, its end and its centre."""
    for chunk_m in _split_rows(limits_m):
        cells = np.searchsorted(boundaries_m, np.column_stack([chunk_m, chunk_m.mean(1)]), "right") - 1
        yield from zip(chunk_m.tolist(), cells.tolist(), strict=True)


def _split_rows(values: Array) -> Iterator[Array]:
    return (values[start : start + CHUNK_SIZE] for start in range(0, len(values), CHUNK_SIZE))


def _compute_boundaries_m(
    limits_m: Array, segments: Sequence[Segment], line_ends_m: Sequence[float], settings: Settings
) -> Array:
    length_m = settings.section_length_m
    cells = {
        cell
        for chunk_m in _split_rows(limits_m)
        for first, last in np.unique(chunk_m // length_m, axis=0).astype(int).tolist()
        for cell in range(first, last + 2)
    }
    grid_m = np.array(sorted(cells), float) * length_m
    is_retained = np.ones(len(grid_m), bool)
    boundaries_m = list(line_ends_m)
    for segment in segments:
        is_retained[slice(*np.searchsorted(grid_m, [segment.start_m, segment.end_m]))] = False
        boundaries_m += [segment.start_m, segment.end_m]
        if settings.split_segments or segment.end_m - segment.start_m > MAX_UNDIVIDED_SEGMENT_M:
            boundaries_m += np.arange(segment.start_m, segment.end_m - length_m / 4, length_m).tolist()
    sorted_m = np.unique([*grid_m[is_retained], *boundaries_m, limits_m.max() + 2 * length_m])
    return sorted_m[np.r_[True, np.diff(sorted_m) > TOLERANCE_M]]


def _merge_overhangs(spans: dict[int, SectionSpan], section_length_m: float) -> None:
    """Count the ground of a section that frames only reach into with the section that they come from."""
    sources: dict[int, list[int]] = defaultdict(list)
    for cell, span in spans.items():
        limit_m = span.length_m / 2
        if span.has_frame_centre:
            limit_m = MAX_OVERHANG_FRACTION * min(section_length_m, span.length_m)
        for neighbour, overhang_m in (
            (cell - 1, span.surveyed_m[1] - span.start_m),
            (cell + 1, span.end_m - span.surveyed_m[0]),
        ):
            if (
                overhang_m <= limit_m
                and neighbour in spans
                and set(span.frame_indices) & set(spans[neighbour].frame_indices)
            ):
                sources[cell].append(neighbour)
    for cell in sorted(sources, key=lambda cell: (spans[cell].has_frame_centre, cell)):
        if (target := spans.get(sources[cell][0])) is not None:
            overhang = spans.pop(cell)
            target.include_ground(*overhang.surveyed_m)
            target.frame_indices = array("i", sorted({*target.frame_indices, *overhang.frame_indices}))
