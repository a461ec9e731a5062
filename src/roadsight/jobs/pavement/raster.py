"""Adapts the rectified raster of a forward view to networks that were trained on sharp top-down images."""

import math
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from roadsight.core.arrays import Array, Pixels
from roadsight.io.images import convert_to_grey, convert_to_rgb
from roadsight.jobs.pavement.boxes import compute_areas, compute_intersections
from roadsight.jobs.pavement.measurement import measure_line
from roadsight.jobs.pavement.records import Distress, GroundView, PavementPrediction

RASTER_MM_PER_PX = 7.2
MIN_GRAIN = 0.05
"""The standard deviation of the fine texture, relative to brightness. Video compression and distance remove it."""
MAX_INFERRED_WIDTH_PX = 1.5
"""A narrower outline is the least-cost path through a box in which the outline network found no line."""
MIN_INFERRED_LENGTH_M = 1.0
SMOOTHING_PX = 9
MIN_SEALANT_WIDTH_MM = 20
MIN_DUPLICATE_COVERAGE = 0.6
"""Of the smaller box."""


def restore_grain(raster: Pixels) -> Pixels:
    """Add a fixed grain up to MIN_GRAIN. The networks take a surface without any for a shadow, or for no road."""
    sample = convert_to_grey(raster[len(raster) // 2 :, raster.shape[1] // 3 : -raster.shape[1] // 3])
    grain = 1.6 * cv2.absdiff(sample, cv2.blur(sample, (3, 3))).mean() / max(sample.mean(), 1)
    if grain >= MIN_GRAIN:
        return raster
    amplitude = math.sqrt(MIN_GRAIN**2 - grain**2)
    gains = cv2.convertScaleAbs(_generate_grain(raster.shape[:2]), alpha=128 * amplitude, beta=128)
    return cv2.multiply(raster, convert_to_rgb(gains) if raster.ndim == 3 else gains, scale=1 / 128)


def verify_lines(prediction: PavementPrediction, ground: GroundView) -> PavementPrediction:
    """Drop the lines that the pixels do not support, and correct the class and the length of the others."""
    probabilities, distresses = dict(prediction.probabilities), []
    for distress in filter(_is_supported, prediction.distresses):
        distress = _smooth_length(distress)
        if "crack" in probabilities and _is_blurred_open_crack(distress, ground):
            distress = replace(distress, class_name="crack")
            probabilities["crack"] = max(probabilities["crack"], distress.confidence or 0)
        distresses.append(distress)
    return _replace_distresses(replace(prediction, probabilities=probabilities), distresses)


def suppress_duplicate_lines(prediction: PavementPrediction) -> PavementPrediction:
    """Blur makes one line look both open and sealed. Of two such detections, retain the more confident."""
    lines = [item for item in prediction.distresses if item.kind in ("along", "across")]
    boxes = np.reshape([item.box_px for item in lines], (-1, 4))
    areas = compute_areas(boxes)
    is_same_line = compute_intersections(boxes, boxes) > MIN_DUPLICATE_COVERAGE * np.minimum.outer(areas, areas)
    duplicate_ids = {
        first.id
        for first, second in ((lines[row], lines[column]) for row, column in np.argwhere(is_same_line))
        if first.class_name != second.class_name and (first.confidence or 0) < (second.confidence or 0)
    }
    return _replace_distresses(prediction, [item for item in prediction.distresses if item.id not in duplicate_ids])


def _replace_distresses(prediction: PavementPrediction, distresses: list[Distress]) -> PavementPrediction:
    """A class that loses all its distresses gets a probability of 0."""
    dropped = {item.class_name for item in prediction.distresses} - {item.class_name for item in distresses}
    probabilities = {**prediction.probabilities, **dict.fromkeys(dropped, 0.0)}
    return replace(prediction, distresses=tuple(distresses), probabilities=probabilities)


def _is_blurred_open_crack(distress: Distress, ground: GroundView) -> bool:
    """Distance smears a transverse crack over about two image rows, and it then looks like a band of sealant."""
    if (distress.class_name, distress.kind) != ("sealed_crack", "across") or not distress.length_px:
        return False
    distance_m = ground.window.far_m - (distress.box_px[1] + distress.box_px[3]) / 2 * RASTER_MM_PER_PX / 1000
    width_mm = RASTER_MM_PER_PX * (distress.mask_pixel_count or 0) / distress.length_px
    return bool(width_mm - 2 * ground.camera.compute_resolution_mm(distance_m) < MIN_SEALANT_WIDTH_MM)


def _is_supported(distress: Distress) -> bool:
    """An inferred line must be long, and darker than the road on both sides, which gives it a width."""
    if distress.kind not in ("along", "across"):
        return True
    if not distress.length_px:
        return False
    if (distress.mask_pixel_count or 0) > MAX_INFERRED_WIDTH_PX * distress.length_px:
        return True
    return distress.width_px is not None and distress.length_px * RASTER_MM_PER_PX / 1000 >= MIN_INFERRED_LENGTH_M


def _smooth_length(distress: Distress) -> Distress:
    """The outline of a blurred line is ragged, and each spur would add to its length."""
    if distress.kind not in ("along", "across") or not distress.length_px or not distress.outline_px:
        return distress
    left, top, right, bottom = distress.box_px
    margin = 2 * SMOOTHING_PX
    mask: Array = np.zeros((bottom - top + 2 * margin, right - left + 2 * margin), np.uint8)
    contours = [np.reshape(line, (-1, 2)).astype(np.int32) for line in distress.outline_px]
    cv2.fillPoly(mask, contours, 1, offset=(margin - left, margin - top))
    mask = cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (SMOOTHING_PX, SMOOTHING_PX)))
    length_px = measure_line(mask, mask, np.ones(2), is_open=False).length_px
    return replace(distress, length_px=min(distress.length_px, length_px or math.inf))


@lru_cache(4)
def _generate_grain(shape: tuple[int, ...]) -> Array:
    noise = cv2.GaussianBlur(np.random.default_rng(0).standard_normal(shape, np.float32), (0, 0), 0.6)
    return noise / noise.std()
