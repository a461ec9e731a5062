"""Geometrically augmented mosaics for the detection network, with what is known of each output cell."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from roadsight.core.arrays import Array
from roadsight.jobs.pavement.box_image import BoxImage
from roadsight.jobs.pavement.boxes import compute_areas
from roadsight.jobs.pavement.classes import ALLIGATOR_BOX, CLASS_OF_BOX_CLASS, CLASSES, LABEL_CLASSES, POTHOLE
from roadsight.jobs.pavement.network_output import PADDING_VALUE, STRIDE_PX

MAX_BOX_COUNT = 24
MIN_VISIBLE_FRACTION = 0.12
UNLABELLED_WEIGHTS = np.array([0, 0.03, 0.03, 0.03, 0.01], np.float32)
"""The weight of the background loss of a class that an image does not label. Most such cells are background."""
BOX_OUTLINE = (np.array([[x, y] for x in (-1, 0, 1) for y in (-1, 0, 1)]) * np.tile([[0.8], [1]], (5, 1))[:9] + 1) / 2
"""Points of a unit box, with its corners cut off so that a warp does not inflate it."""


@dataclass(frozen=True)
class View:
    """A warp from an image to a tile of a mosaic."""

    matrix: Array
    oblique_label: float
    is_transposed: bool = False
    is_reflected: bool = False
    """Whether the tile is filled with the image's reflection, not with a constant."""


class DetectionSampler:
    """Cuts square samples from the images that `choose_image` returns. `is_light` keeps the camera's geometry."""

    def __init__(self, choose_image: Callable[[Generator], BoxImage], size_px: int, is_light: bool = False) -> None:
        self.choose_image, self.size_px, self.is_light = choose_image, size_px, is_light

    def __call__(self, rng: Generator, _: int) -> dict[str, Array]:
        cell_count = self.size_px // STRIDE_PX
        sample: dict[str, Array] = {
            "pixels": np.empty((self.size_px, self.size_px, 3), np.uint8),
            "negative_weights": np.empty((len(LABEL_CLASSES), cell_count, cell_count), np.float32),
            "road": np.empty((cell_count, cell_count), np.float32),
            "oblique": np.empty((cell_count, cell_count), np.float32),
            "boxes": np.full((MAX_BOX_COUNT, 5), -1, np.float32),
            "strength": np.array(0.25 if self.is_light or rng.random() < 0.35 else 1, np.float32),
        }
        tiles = [self._draw_tile(rng, sample, *window) for window in self._choose_windows(rng, cell_count)]
        boxes = np.vstack([boxes for boxes, _ in tiles])[:MAX_BOX_COUNT]
        sample["boxes"][: len(boxes)] = boxes
        labels = np.array([labels for _, labels in tiles])
        sample["labels"] = np.where((labels == 1).any(0), np.float32(1), labels.max(0))[: len(CLASSES)]
        if not self.is_light and rng.random() < 0.1:
            encoded = cv2.imencode(".jpg", sample["pixels"], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])[1]
            sample["pixels"] = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
        return sample

    def _choose_windows(self, rng: Generator, cell_count: int) -> list[tuple[slice, slice]]:
        """Return the rows and columns of each tile, in cells. Stacked tiles leave out most of the sky."""
        cut, layout = round(cell_count * rng.uniform(0.35, 0.65)), rng.random()
        complete, halves = slice(0, cell_count), (slice(0, cut), slice(cut, cell_count))
        if layout < (0.7 if self.is_light else 0.4):
            return [(complete, complete)]
        return [(half, complete) if layout < 0.9 else (complete, half) for half in halves]

    def _draw_tile(self, rng: Generator, sample: dict[str, Array], rows: slice, columns: slice) -> tuple[Array, Array]:
        """Fill one window of `sample`. Return the tile's boxes, and its labels."""
        image = self.choose_image(rng)
        grid_size = np.array([columns.stop - columns.start, rows.stop - rows.start])
        size, corner = grid_size * STRIDE_PX, np.array([columns.start, rows.start]) * STRIDE_PX
        box_classes = np.take(CLASS_OF_BOX_CLASS, image.boxes[:, 0].astype(int))
        is_unlocated = (image.labels == 1) & ~np.isin(np.arange(len(LABEL_CLASSES)), box_classes)
        view = _fit_image(rng, image, size) if is_unlocated.any() else _choose_view(rng, image, size, self.is_light)

        border = cv2.BORDER_REFLECT if view.is_reflected else cv2.BORDER_CONSTANT
        fill = (PADDING_VALUE if rng.random() < 0.6 else int(rng.integers(256)),) * 3
        if view.matrix[2, :2].any():
            pixels = cv2.warpPerspective(image.pixels, view.matrix, size, borderMode=border, borderValue=fill)
        else:
            pixels = cv2.warpAffine(image.pixels, view.matrix[:2], size, borderMode=border, borderValue=fill)
        if not self.is_light and image.is_oblique is False and image.labels[POTHOLE] == 0 and rng.random() < 0.05:
            pixels = cv2.bitwise_not(pixels)  # Dust makes cracks lighter than the road, and sealant can glare.
        window = slice(corner[1], corner[1] + size[1]), slice(corner[0], corner[0] + size[0])
        sample["pixels"][window] = pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)

        centres = (np.dstack(np.meshgrid(*map(np.arange, grid_size))) + 0.5) * STRIDE_PX
        positions = cv2.perspectiveTransform(centres, np.linalg.inv(view.matrix)) / image.pixels.shape[1::-1]
        is_outside = ((positions < 0) | (positions > 1)).any(2)
        road: Array = np.full(is_outside.shape, np.nan, np.float32)
        if image.road_map is not None:
            road_positions = (positions * image.road_map.shape[::-1] - 0.5).astype(np.float32)
            road = cv2.remap(image.road_map, road_positions, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)  # type: ignore[call-overload]
        weights = np.where(np.isnan(image.labels), UNLABELLED_WEIGHTS, ~is_unlocated)[:, None, None]
        weights = np.where(road < 0.02, np.maximum(weights, 0.5), weights)
        if view.is_reflected:
            weights = weights * ~(is_outside & (image.labels == 1)[:, None, None])
        else:
            weights, road = np.where(is_outside, 1, weights), np.where(is_outside, np.nan, road)
        sample["negative_weights"][:, rows, columns] = weights
        sample["road"][rows, columns] = road
        sample["oblique"][rows, columns] = np.where(is_outside | (road < 0.3), np.nan, view.oblique_label)

        boxes, visible_fractions = _warp_boxes(image.boxes, view, size)
        is_visible = (visible_fractions > MIN_VISIBLE_FRACTION) & ((boxes[:, 3:] - boxes[:, 1:3]).min(1) > 3)
        labels = np.where(is_unlocated, 1, image.labels * 0).astype(np.float32)
        labels[box_classes[(visible_fractions > 0) | view.is_reflected]] = np.nan
        labels[box_classes[is_visible & (visible_fractions > 0.3)]] = 1
        return boxes[is_visible] + [0, *corner, *corner], labels


def _fit_image(rng: Generator, image: BoxImage, size: Array) -> View:
    """Keep the complete image in view, since a crop could lose a distress that has no box."""
    image_size = np.array(image.pixels.shape[1::-1])
    scales = min((size / image_size).min(), 1.3) * rng.uniform(0.85, 1) * np.array([rng.choice([-1, 1]), 1])
    matrix = _build_matrix(np.diag(scales), image_size / 2, size)
    return View(matrix, np.nan if image.is_oblique is None else float(image.is_oblique), is_reflected=True)


def _choose_view(rng: Generator, image: BoxImage, size: Array, is_light: bool) -> View:
    image_size, is_top_down = np.array(image.pixels.shape[1::-1]), image.is_oblique is False
    oblique_label = np.nan if image.is_oblique is None else float(image.is_oblique)
    log_zoom = rng.uniform(-0.15, 0.15) if is_light or rng.random() < 0.4 else rng.uniform(-0.45, 0.65)
    scales = np.exp(log_zoom + rng.normal(0, 0.02 if is_light else 0.07, 2)) * [rng.choice([-1, 1]), 1]
    is_transposed, tilt, variant = is_top_down and rng.random() < 0.5, 0.0, 1 if is_light else rng.random()
    angle = 0 if is_light or rng.random() < 0.7 else rng.normal(0, 0.05)
    focus = rng.random(2)
    if image.is_oblique:
        focus[1] = 1 - 0.45 * focus[1] ** 2
    if is_top_down and variant < 0.25:  # The same road from a camera on a vehicle.
        tilt, oblique_label = rng.uniform(0.4, 1.3) / size[1], 1.0
        scales *= (1.15, rng.uniform(0.45, 1))
    elif image.is_oblique and variant < 0.07:  # The near road, stretched to resemble a top-down view.
        scales, oblique_label = scales * (1.4, rng.uniform(2.2, 3.8)), np.nan
    elif image.is_oblique and variant < 0.14 and image.road_map is not None:  # Scenery: real images of no road.
        scales, angle = scales * rng.uniform(1.3, 3.5), rng.integers(4) * np.pi / 2 * (len(image.boxes) == 0)
        focus[1], oblique_label = rng.uniform(0.15, 0.5), np.nan
    if is_top_down:
        scales[1] *= rng.choice([-1, 1])
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = (rotation @ np.diag(scales))[:, ::-1] if is_transposed else rotation @ np.diag(scales)
    spare_px = image_size - abs(np.linalg.inv(linear)) @ size
    centre = image_size / 2 + (focus - 0.5) * spare_px + rng.uniform(-12, 12, 2)
    if not image.is_oblique and len(image.boxes) and rng.random() < 0.5:
        box = image.boxes[rng.integers(len(image.boxes))]
        limit = np.maximum(spare_px / 2, 0) + 12
        centre = ((box[1:3] + box[3:]) / 2 + rng.normal(0, 40, 2)).clip(image_size / 2 - limit, image_size / 2 + limit)
    is_reflected = bool(tilt) or (not image.is_oblique and not len(image.boxes) and rng.random() < 0.7)
    return View(_build_matrix(linear, centre, size, tilt), oblique_label, is_transposed, is_reflected)


def _build_matrix(linear: Array, centre: Array, size: Array, tilt_per_px: float = 0) -> Array:
    """Map `centre` to the middle of a tile of `size`. With a tilt, the scale grows towards the tile's bottom."""
    matrix = np.eye(3)
    matrix[:2] = np.c_[linear, -linear @ centre]
    matrix[2] -= tilt_per_px * matrix[1]
    matrix[:2] += np.outer(size / 2, matrix[2])
    return matrix


def _warp_boxes(boxes: Array, view: View, size: Array) -> tuple[Array, Array]:
    """Return the boxes clipped to the tile, and the fraction of each one's area that is visible."""
    points = boxes[:, None, 1:3] + BOX_OUTLINE * (boxes[:, None, 3:] - boxes[:, None, 1:3])
    projected = points @ view.matrix[:, :2].T + view.matrix[:, 2]
    points = projected[..., :2] / projected[..., 2:].clip(0.2)
    warped = np.c_[points.min(1), points.max(1)]
    clipped = warped.clip(0, np.tile(size, 2))
    box_classes = boxes[:, 0]
    if view.is_transposed:
        box_classes = np.where(box_classes < ALLIGATOR_BOX, 1 - box_classes, box_classes)
    fractions = compute_areas(clipped) / compute_areas(warped).clip(1e-6)
    # Most of a box can lie behind the camera, where its area is arbitrary.
    fractions = np.maximum(fractions, np.minimum(compute_areas(clipped) / 128**2 / 2, 1))
    return np.c_[box_classes, clipped], fractions
