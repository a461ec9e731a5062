"""Detections from a heatmap network or a whole-frame classifier, neither of which predicts boxes itself."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from roadsight.core.arrays import Array, Pixels, sigmoid
from roadsight.inference.bundle import ModelBundle
from roadsight.inference.onnx_session import Hardware, OnnxSession
from roadsight.inference.tiling import iterate_tiles, pad_image
from roadsight.io.images import convert_to_grey, convert_to_rgb, resize_image
from roadsight.jobs.pavement.boxes import classify_crack_box
from roadsight.jobs.pavement.classes import BOX_CLASSES, CLASSES, CRACK, FORWARD_VIEW, NOT_ROAD
from roadsight.jobs.pavement.detection import DetectorOutput, pool_peak_logits
from roadsight.jobs.pavement.network_output import STRIDE_PX
from roadsight.jobs.pavement.parameters import OVERVIEW_DOWNSCALE, PavementParameters

TILING_PX = (1280, 64)
"""The side of a tile, and its margin."""
OVERVIEW_TILING_PX = (320, 32)
"""The overview network pools over its whole input, so a tile is no larger than its training samples."""
MAX_COARSEST_SIDE_PX = 640
"""A frame is halved until its short side is no longer than this."""
OVERVIEW_WEIGHT = 0.6
AREA_PENALTY = 0.5
"""More road has more false peaks, but also more distress: the odds are divided by this power of the relative area."""
MAX_BOX_COUNT = 20
HOT_PROBABILITY, HOT_FRACTION = 0.4, 0.6
"""A box holds the cells that have this probability, or this fraction of the class's peak probability."""
LINK_PROBABILITY = 0.12
"""Hot cells are one distress where cells of this probability connect them."""
CLASS_INDICES = tuple(range(len(CLASSES)))


@dataclass(frozen=True)
class Level:
    """The logits, (channels, rows, columns), of the frame at one scale."""

    weighted_heatmaps: list[tuple[float, Array]]
    class_indices: tuple[int, ...]
    area_penalty: float = 0

    def blend_logits(self, reduce: Callable[[Array], Array]) -> Array:
        return np.sum([weight * reduce(heatmap) for weight, heatmap in self.weighted_heatmaps], 0)


class HeatmapDetector:
    """A grey network runs at full resolution. An optional overview network, in colour and halved, runs before it."""

    def __init__(self, model: ModelBundle, hardware: Hardware) -> None:
        self._parameters = parameters = model.parse_parameters(PavementParameters)
        self._heatmap_session = model.load_session("heat", hardware)
        self._overview_session = model.load_session("overview", hardware) if model.has_file("overview.onnx") else None
        thresholds = [parameters.get_calibration(name).raw_threshold for name in CLASSES]
        limit = parameters.not_road_limit
        self._threshold_logits = np.array([*thresholds, math.log(limit / (1 - limit)), 0])

    def detect(self, pixels: Pixels) -> DetectorOutput:
        grey = convert_to_grey(pixels)
        if side_px := self._parameters.whole_frame_px:
            heatmaps, logits = self._heatmap_session(resize_image(grey, side_px, side_px)[None, None])
            return DetectorOutput(*extract_boxes(heatmaps[0], logits[0], grey.shape), logits[0])
        pyramid = [grey]
        while min(pyramid[-1].shape) > MAX_COARSEST_SIDE_PX:
            pyramid.append(resize_image(pyramid[-1], *np.divide(pyramid[-1].shape, 2)))
        levels = []
        for depth, image in enumerate(pyramid):
            pixels = resize_image(pixels, *np.divide(image.shape, OVERVIEW_DOWNSCALE))
            # At a fine level, a tile is too small to tell a patch or a pothole from a change of surface.
            levels.append(self._compute_level(image, pixels, CLASS_INDICES if depth >= len(pyramid) - 2 else (CRACK,)))
        grid_size = _get_grid_size(grey)
        frame_logits, class_heatmaps = np.full(len(CLASSES), -np.inf), np.full((len(CLASSES), *grid_size), -np.inf)
        for level in levels:
            peaks = level.blend_logits(pool_peak_logits) - level.area_penalty
            heatmaps = level.blend_logits(lambda planes: np.array([resize_image(p, *grid_size) for p in planes]))
            for index in level.class_indices:
                frame_logits[index] = max(frame_logits[index], peaks[index])
                np.maximum(class_heatmaps[index], heatmaps[index], out=class_heatmaps[index])
        means = levels[-1].blend_logits(lambda heatmap: heatmap.mean((1, 2)))
        boxes = extract_boxes(class_heatmaps, frame_logits, grey.shape)
        non_road_probability = float(sigmoid(means[NOT_ROAD]))
        is_not_road = non_road_probability > self._parameters.not_road_limit
        return DetectorOutput(*boxes, frame_logits, non_road_probability, bool(means[FORWARD_VIEW] > 0), is_not_road)

    def _compute_level(self, grey: Pixels, overview_image: Pixels, class_indices: tuple[int, ...]) -> Level:
        reference_px2 = self._parameters.usual_area_px2
        penalty = AREA_PENALTY * math.log(max(1, grey.size / reference_px2)) if reference_px2 else 0
        if not self._overview_session:
            return Level([(1, _compute_heatmap(self._heatmap_session, grey, TILING_PX))], class_indices, penalty)
        overview = _compute_heatmap(self._overview_session, convert_to_rgb(overview_image), OVERVIEW_TILING_PX)
        logits = pool_peak_logits(overview) - penalty
        logits[NOT_ROAD:] = overview[NOT_ROAD:].mean((1, 2))
        margin = abs(logits - self._threshold_logits)[[*class_indices, NOT_ROAD, FORWARD_VIEW]].min()
        if self._parameters.settling_margin is not None and margin > self._parameters.settling_margin:
            return Level([(1, overview)], class_indices, penalty)
        heatmap = _compute_heatmap(self._heatmap_session, grey, TILING_PX)
        return Level([(OVERVIEW_WEIGHT, overview), (1 - OVERVIEW_WEIGHT, heatmap)], class_indices, penalty)


def _compute_heatmap(onnx_session: OnnxSession, image: Pixels, tiling_px: tuple[int, int]) -> Array:
    planes = np.atleast_3d(pad_image(image)).transpose(2, 0, 1)
    heatmap = np.empty((FORWARD_VIEW + 1, *_get_grid_size(planes[0])), np.float32)
    for rows, columns in iterate_tiles(planes.shape[1:], *tiling_px):
        logits = onnx_session(np.ascontiguousarray(planes[None, :, rows.input_slice, columns.input_slice]))[0]
        valid = logits[0, :, rows.get_valid_slice_in_tile(STRIDE_PX), columns.get_valid_slice_in_tile(STRIDE_PX)]
        heatmap[:, rows.get_valid_slice(STRIDE_PX), columns.get_valid_slice(STRIDE_PX)] = valid
    row_count, column_count = _get_grid_size(image)
    return heatmap[:, :row_count, :column_count]


def _get_grid_size(image: Pixels) -> tuple[int, ...]:
    return tuple(-(-side // STRIDE_PX) for side in image.shape[:2])


def extract_boxes(heatmaps: Array, frame_logits: Array, shape: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """Return the boxes, box classes and logits of each class's hottest regions. The hottest has the frame's logit."""
    rows = []
    for class_index, (name, frame_logit) in enumerate(zip(CLASSES, frame_logits, strict=True)):
        logits = heatmaps[class_index]
        probabilities = sigmoid(logits)
        is_hot = (probabilities >= min(HOT_PROBABILITY, HOT_FRACTION * probabilities.max())).astype(np.uint8)
        is_linked = np.maximum(cv2.dilate(is_hot, np.ones((3, 3))), probabilities >= LINK_PROBABILITY)
        regions = cv2.connectedComponents(is_linked)[1] * is_hot
        strengths = np.bincount(regions.ravel(), (probabilities * is_hot).ravel())[1:]
        cell_px = np.tile(np.divide(shape[1::-1], logits.shape[::-1]), 2)
        for index in np.argsort(-strengths)[:MAX_BOX_COUNT]:
            region = regions == index + 1
            if strengths[index] >= min(1, strengths.max()):
                left, top, width, height = cv2.boundingRect(region.view(np.uint8))
                box = cell_px * (left, top, left + width, top + height)
                box_class = classify_crack_box(box) if class_index == CRACK else BOX_CLASSES.index(name)
                rows.append([*box, box_class, frame_logit + logits[region].max() - logits.max()])
    table = np.array(sorted(rows, key=lambda row: -row[5]))
    return table[:, :4], table[:, 4].astype(int), table[:, 5]
