"""The pixels of each detected distress. Nothing is outlined unless it is connected to a detection."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from roadsight.core.arrays import Array, Pixels
from roadsight.io.images import resize_image
from roadsight.jobs.pavement.area_edges import snap_to_edges
from roadsight.jobs.pavement.box_detector import compute_working_scale
from roadsight.jobs.pavement.classes import CLASSES, CRACK, PATCH, POTHOLE, SEALED_CRACK
from roadsight.jobs.pavement.crack_tracing import bridge_gaps
from roadsight.jobs.pavement.records import Distress
from roadsight.jobs.pavement.segmenter import Segmenter

LOW_LOGIT, HIGH_LOGIT = (math.log(probability / (1 - probability)) for probability in (0.35, 0.7))
"""Hysteresis thresholds: a faint stretch is retained where it joins a confident one."""
MIN_AREA_PX2 = 25
LINE_CLASSES = (CRACK, SEALED_CRACK)
"""The detector decides which of the two a line is. Close up, they look alike to the outline network."""
CONTEXT_PX = 64
BOX_MARGIN_PX = 8
WIDE_CRACK_PX = 9
"""The working scale adds the cracks that are this wide in it, which are too wide for the network at full size."""
MIN_SEALANT_WIDTH_PX = 5
SEALANT_MARGIN_PX = 4
"""An open crack takes no pixel this near to sealant, or the fringe of one line would be measured as a second."""
AREA_SIDE_PX = 160
"""A larger pothole or patch is reduced to this, so that it fits the outline network's receptive field."""
MIN_FILL_FRACTION = 0.45
"""An area that fills less of its box than this was not outlined completely."""
Window = tuple[slice, slice]


@dataclass(frozen=True)
class Region:
    """A binary mask, and the rows and columns of the frame that it covers."""

    mask: Array
    window: Window


def outline_distresses(segmenter: Segmenter, grey: Pixels, distresses: Sequence[Distress]) -> list[Region]:
    """Return a region for each distress. An earlier distress takes a pixel that two of one class share."""
    boxes = np.array([distress.box_px for distress in distresses], float)
    class_indices = np.array([CLASSES.index(distress.class_name) for distress in distresses])
    is_mesh = np.array([distress.kind == "alligator" for distress in distresses])
    regions: dict[int, Region] = {}
    for class_group in ((SEALED_CRACK, CRACK), (POTHOLE,), (PATCH,)):
        is_taken = np.zeros(grey.shape, bool)
        for class_index in class_group:
            indices = np.flatnonzero(class_indices == class_index)
            if class_index not in LINE_CLASSES:
                for index in indices.tolist():
                    region = _outline_area(segmenter, grey, boxes[index], class_index)
                    regions[index] = _take_pixels(region.mask, region.window, is_taken)
            elif indices.size:
                for window, members in _group_boxes(boxes[indices], grey.shape):
                    logits, group = _compute_line_logits(segmenter, grey, window, class_index), indices[members]
                    corner = np.tile([window[1].start, window[0].start], 2)
                    masks = _outline_lines(logits, boxes[group] - corner, is_mesh[group], is_taken[window])
                    regions |= {i: _take_pixels(mask, window, is_taken) for i, mask in zip(group, masks, strict=True)}
                if class_index == SEALED_CRACK:
                    is_taken = _expand_sealant(is_taken)
    return [regions[index] for index in range(len(distresses))]


def get_window(box: Array | Sequence[float], margin_px: float, shape: tuple[int, ...]) -> Window:
    left, top, right, bottom = box
    return (
        slice(max(0, min(int(top - margin_px), shape[0] - 1)), min(math.ceil(bottom + margin_px), shape[0])),
        slice(max(0, min(int(left - margin_px), shape[1] - 1)), min(math.ceil(right + margin_px), shape[1])),
    )


def _take_pixels(mask: Array, window: Window, is_taken: Array) -> Region:
    mask = mask.view(bool) & ~is_taken[window]
    is_taken[window] |= mask
    return Region(mask.view(np.uint8), window)


def _expand_sealant(is_sealed: Array) -> Array:
    """Add a margin to the outlined sealant. Omit the one-pixel paths across its gaps, which may be open cracks."""
    sealant = _remove_thin_lines(is_sealed.view(np.uint8), 3)
    return cv2.dilate(sealant, np.ones((2 * SEALANT_MARGIN_PX + 1,) * 2)).view(bool)


def _group_boxes(boxes: Array, shape: tuple[int, ...]) -> list[tuple[Window, Array]]:
    """Return windows in which to run the network, each with the indices of the boxes that it holds."""
    cell_px = CONTEXT_PX // 4
    grid = np.zeros((-(-shape[0] // cell_px), -(-shape[1] // cell_px)), np.uint8)
    windows = [get_window(box / cell_px, CONTEXT_PX / cell_px, grid.shape) for box in boxes]
    for window in windows:
        grid[window] = 1
    count, groups, statistics, _ = cv2.connectedComponentsWithStats(grid)
    group_of_box = np.array([groups[window][0, 0] for window in windows])
    extents = np.c_[statistics[:, :2], statistics[:, :2] + statistics[:, 2:4]] * cell_px
    return [(get_window(extents[group], 0, shape), np.flatnonzero(group_of_box == group)) for group in range(1, count)]


def _compute_line_logits(segmenter: Segmenter, grey: Pixels, window: Window, class_index: int) -> Array:
    crop, scale = grey[window], compute_working_scale(grey.shape)
    if class_index == CRACK and scale > 0.6:
        return segmenter.compute_logits(crop, LINE_CLASSES).max(0)
    crack, sealed = segmenter.compute_logits(resize_image(crop, *np.multiply(crop.shape, scale)), LINE_CLASSES)
    if class_index == SEALED_CRACK:
        return resize_image(np.maximum(sealed, _remove_thin_lines(crack, MIN_SEALANT_WIDTH_PX)), *crop.shape)
    wide = resize_image(_remove_thin_lines(np.maximum(crack, sealed), WIDE_CRACK_PX), *crop.shape)
    return np.maximum(segmenter.compute_logits(crop, LINE_CLASSES).max(0), wide)


def _remove_thin_lines(logits: Array, min_width_px: int) -> Array:
    return cv2.morphologyEx(logits, cv2.MORPH_OPEN, np.ones((min_width_px, min_width_px)))


def _outline_lines(logits: Array, boxes: Array, mesh_flags: Array, is_taken: Array) -> Iterator[Array]:
    """Each box takes the line pixels inside it. Their connected continuations go to the first box that they touch."""
    is_line = logits > LOW_LOGIT
    count, components = cv2.connectedComponents(is_line.view(np.uint8))
    members: Array = components[is_line]
    is_confident = np.bincount(members, logits[is_line] > HIGH_LOGIT, count) > 0
    is_retained = is_confident & (np.bincount(members, minlength=count) >= MIN_AREA_PX2)
    windows = [get_window(box, BOX_MARGIN_PX, logits.shape) for box in boxes]
    is_boxed = np.zeros(logits.shape, bool)
    for window in windows:
        is_boxed[window] = True
    for window, is_mesh in zip(windows, mesh_flags, strict=True):
        is_touched = is_retained & (np.bincount(components[window][is_line[window]], minlength=count) > 0)
        mask = np.zeros(logits.shape, bool)
        mask[is_line] = is_touched[members]
        inside = mask[window].copy()
        mask &= ~is_boxed
        mask[window] = inside if is_mesh else bridge_gaps(logits[window], inside, is_taken[window])
        yield mask


def _outline_area(segmenter: Segmenter, grey: Pixels, box: Array, class_index: int) -> Region:
    """Where the network outlines too little of the box, a patch is its box and a pothole is the inscribed ellipse."""
    sides_px = box[2:] - box[:2]
    scale = min(1, AREA_SIDE_PX / max(1, math.sqrt(sides_px.prod())))
    context, window = get_window(box, CONTEXT_PX / scale, grey.shape), get_window(box, 0, grey.shape)
    crop = grey[context]
    logits = segmenter.compute_logits(resize_image(crop, *np.multiply(crop.shape, scale)), (class_index,))[0]
    inner = tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(window, context, strict=True))
    mask = (resize_image(logits, *crop.shape)[inner] > LOW_LOGIT).view(np.uint8)
    cv2.drawContours(mask, cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], -1, 1, -1)
    if mask.mean() < MIN_FILL_FRACTION:
        mask[:] = class_index == PATCH
        row_count, column_count = mask.shape
        cv2.ellipse(mask, ((column_count / 2, row_count / 2), (column_count, row_count), 0), 1, -1)
    return Region(snap_to_edges(grey, mask, window), window)
