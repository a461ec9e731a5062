"""Anonymization. Everything but the road surface is blurred, so no face or number plate has to be detected."""

from collections.abc import Sequence

import cv2
import numpy as np

from roadsight.core.arrays import Array, Pixels
from roadsight.io.images import convert_to_grey, convert_to_rgb

Box = tuple[int, int, int, int]
BLURRED_SIDE_PX = 40
"""The background is reduced to this many pixels along its longer side, and smoothed."""
GRID_SIDE = 160
CELL_PX = 4
"""The road is found on a grid with GRID_SIDE cells along its longer side, each of CELL_PX working pixels."""
MAX_CHROMA_DISTANCE = 11
"""From the colour of the road, in the a and b channels of CIELAB."""
BRIGHTNESS_RATIOS = (0.5, 1.38)
MIN_OBSTACLE_CELLS = 3
MIN_TEXT_DENSITY = 0.14
SHADE_WINDOW_PX, SHADE_RATIO, MIN_SHADED_CONTRAST = (121, 41), 0.7, 20
"""Where a window is darker than this ratio to the road, strokes need only this contrast, in grey levels."""
BONNET_FRACTION = 0.15
"""An obstacle in this lowest part of the frame, or with no road below it, is the bonnet and hides nothing above it."""
OBSTACLE_MARGIN_FRACTION = 0.04
"""Of the frame's height, below an obstacle. A bumper and its plate may be in shade, and so be as grey as the road."""
TRAFFIC_BAND_FRACTION = 0.2
"""Of the rows below the scenery."""
MIN_SCENERY_FRACTION = 0.35
"""A frame is a street scene if this fraction of its top third is unlike the road."""


def blur_surroundings(
    pixels: Pixels, is_forward: bool, distress_boxes_px: Sequence[Box] = (), road_mask: Array | None = None
) -> Pixels:
    """Return `pixels` with all but the road blurred. The input is not changed.

    `road_mask` is a boolean grid over the frame, from a model or from the camera's geometry. It only adds blur.
    """
    working = _reduce_image(pixels, GRID_SIDE * CELL_PX)
    boxes = np.reshape(distress_boxes_px, (-1, 4)) / np.tile(pixels.shape[1::-1], 2)
    is_sharp = _find_road_cells(working, is_forward, boxes, road_mask)
    if is_sharp.all():
        return pixels
    size = pixels.shape[1::-1]
    blurred = cv2.resize(cv2.GaussianBlur(_reduce_image(working, BLURRED_SIDE_PX), (0, 0), 0.8), size)
    return cv2.copyTo(pixels, cv2.resize(is_sharp.view(np.uint8), size, interpolation=cv2.INTER_NEAREST), blurred)


def _find_road_cells(pixels: Pixels, is_forward: bool, boxes: Array, road_mask: Array | None) -> Array:
    """In a street scene an obstacle stands on the road, so it also hides every cell above it."""
    cells = cv2.cvtColor(convert_to_rgb(_reduce_image(pixels, GRID_SIDE)), cv2.COLOR_RGB2LAB).astype(np.float32)
    shape = cells.shape[:2]
    road = np.median(cells[_get_road_sample(shape)].reshape(-1, 3), 0)
    ratios = (cells[..., 0] + 20) / (road[0] + 20)
    is_coloured = np.hypot(cells[..., 1] - road[1], cells[..., 2] - road[2]) > MAX_CHROMA_DISTANCE
    is_dark, is_bright = ratios < BRIGHTNESS_RATIOS[0], ratios > BRIGHTNESS_RATIOS[1]
    is_unlike_road = is_coloured | is_dark | is_bright
    is_distress = np.zeros(shape, bool)
    for left, top, right, bottom in (boxes * np.tile(shape[::-1], 2)).astype(int).tolist():
        is_distress[max(top - 1, 0) : bottom + 2, max(left - 1, 0) : right + 2] = True
    is_street = is_forward or is_unlike_road[: shape[0] // 3 + 1].mean() > MIN_SCENERY_FRACTION
    is_uniform = not is_street and not _remove_specks(is_unlike_road).any()
    is_obstacle = np.zeros(shape, bool) if is_uniform else _find_text_cells(convert_to_grey(pixels), shape)
    if is_street:
        is_obstacle |= _remove_specks(is_coloured | is_bright | (is_dark & ~is_distress))
        is_upright = is_obstacle & (np.arange(shape[0]) < shape[0] * (1 - BONNET_FRACTION))[:, None]
        is_upright &= np.logical_or.accumulate(~is_obstacle[::-1])[::-1]
        is_hidden = np.logical_or.accumulate(is_upright[::-1])[::-1]
        margin = round(shape[0] * OBSTACLE_MARGIN_FRACTION)
        is_obstacle |= is_hidden[(np.arange(shape[0]) - margin).clip(0)] | _find_traffic_cells(is_hidden)
    else:
        is_obstacle |= _remove_specks(is_coloured & ~is_distress)
    is_road = ~_dilate_mask(is_obstacle, 5)
    if road_mask is not None:
        is_allowed = cv2.resize(road_mask.view(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST).view(bool)
        is_road &= is_allowed if is_street else is_allowed | is_distress
    if is_street:  # A face or a plate may have the colour of the road, but does not lie in a wide strip of it.
        is_road = cv2.morphologyEx(is_road.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 9))).view(bool)
    return is_road


def _find_traffic_cells(is_hidden: Array) -> Array:
    """Mark the band below the scenery in which traffic appears. A vehicle there may have the colour of the road."""
    row_count, column_count = is_hidden.shape
    scenery_row_count = np.median(is_hidden[:, column_count // 4 : column_count * 3 // 4 + 1].sum(0))
    band_row_count = scenery_row_count and scenery_row_count + TRAFFIC_BAND_FRACTION * (row_count - scenery_row_count)
    return (np.arange(row_count) < band_row_count)[:, None]


def _get_road_sample(shape: tuple[int, ...]) -> tuple[slice, slice]:
    """Return the part of a frame that is most likely to be road."""
    return slice(shape[0] * 6 // 10, shape[0] * 85 // 100 + 1), slice(shape[1] // 4, shape[1] * 3 // 4 + 1)


def _find_text_cells(grey: Pixels, shape: tuple[int, ...]) -> Array:
    """Mark dense, high-contrast vertical strokes, which a number plate has and a crack or a lane line does not."""
    smoothed = cv2.blur(grey, (1, 3))
    kernel = np.ones((1, 9), np.uint8)
    brightest, darkest = cv2.dilate(smoothed, kernel), cv2.erode(smoothed, kernel)
    depth = cv2.subtract(cv2.erode(brightest, kernel), smoothed)
    height = cv2.subtract(smoothed, cv2.dilate(darkest, kernel))
    grain = int(np.percentile(depth[_get_road_sample(grey.shape)][::4, ::4], 75))
    # The road's grain says nothing about a vehicle, on whose dark body a plate in shade has little contrast.
    is_shaded = cv2.blur(grey, SHADE_WINDOW_PX) < SHADE_RATIO * np.median(grey[_get_road_sample(grey.shape)][::4, ::4])
    min_contrast = np.where(is_shaded, np.uint8(MIN_SHADED_CONTRAST), np.uint8(min(40 + 2 * grain, 255)))
    limit = np.maximum(brightest // 3, min_contrast)
    densities = [cv2.blur((strokes > limit).astype(np.float32), (15, 5)) for strokes in (depth, height)]
    is_text = (np.minimum(*densities) > MIN_TEXT_DENSITY).view(np.uint8)
    return _dilate_mask(cv2.resize(is_text * 255, shape[::-1], interpolation=cv2.INTER_AREA) > 0, 5)


def _remove_specks(mask: Array) -> Array:
    kernel = np.ones((MIN_OBSTACLE_CELLS, MIN_OBSTACLE_CELLS))
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, kernel).view(bool)


def _dilate_mask(mask: Array, side: int) -> Array:
    return cv2.dilate(mask.view(np.uint8), np.ones((side, side))).view(bool)


def _reduce_image(pixels: Pixels, max_side_px: int) -> Pixels:
    scale = min(1, max_side_px / max(pixels.shape[:2]))
    size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
