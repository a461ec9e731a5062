"""Runs the detection network on a frame of any size, and merges the boxes of its scales."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from roadsight.core.arrays import Array, Pixels, sigmoid
from roadsight.inference.onnx_session import OnnxSession
from roadsight.inference.tiling import SIZE_MULTIPLE_PX, iterate_tiles
from roadsight.io.images import convert_to_rgb, resize_image
from roadsight.jobs.pavement import network_output as layout
from roadsight.jobs.pavement.boxes import compute_areas, compute_intersections
from roadsight.jobs.pavement.classes import CLASS_OF_BOX_CLASS, CLASSES, CRACK, MANHOLE, PATCH, POTHOLE
from roadsight.jobs.pavement.detection import DetectorOutput, pool_peak_logits

WORKING_SIDE_PX = 512
"""A frame is reduced to the area of a square with this side, which is the size of the training samples."""
MIN_WORKING_SIDE_PX = 384
MAX_SINGLE_LEVEL_REDUCTION = 1.7
"""A frame that is reduced by more than this is also searched for thin cracks at finer levels, up to full size."""
MAX_LEVEL_RATIO = 3
TILE_PX, TILE_MARGIN_PX = 1024, 64
MIN_LOGIT = -3.2
MAX_CANDIDATE_COUNT = 300
"""For each class and level."""
SUPPRESSION_IOU = 0.35
SUPPRESSION_COVERAGE = 0.7
VOTING_IOU = 0.55
LONG_BOX_PX = 400
"""The network splits a longer distress into several boxes, so those are joined."""
MIN_OBLIQUE_LOGIT = 1.5
"""Midway between the top-down and the oblique validation frames."""
AREA_PENALTY = 0.3
"""More road has more false peaks: a fine level's logits fall by this times the log of its relative area."""
CLASS_INDICES = np.array(CLASS_OF_BOX_CLASS)


@dataclass(frozen=True)
class Candidate:
    box: Array
    box_class: int
    logit: float


def compute_working_scale(shape: tuple[int, ...]) -> float:
    return min(1, max(WORKING_SIDE_PX / math.sqrt(shape[0] * shape[1]), MIN_WORKING_SIDE_PX / min(shape[:2])))


class BoxDetector:
    def __init__(self, onnx_session: OnnxSession) -> None:
        self._onnx_session = onnx_session

    def detect(self, pixels: Pixels) -> DetectorOutput:
        scale = compute_working_scale(pixels.shape)
        output = self._run_network(pixels, scale)
        road_map = sigmoid(output[layout.ROAD_LOGIT])
        presence = pool_peak_logits(output[layout.PRESENCE_LOGITS])
        candidates = [decode_candidates(output, index, scale) for index in range(MANHOLE + 1)]
        if max(output.shape[1:]) * layout.STRIDE_PX > 1.5 * WORKING_SIDE_PX:
            candidates = [join_boxes(group, LONG_BOX_PX / scale) for group in candidates]
        for class_index in (POTHOLE, PATCH):
            candidates[class_index] = _discount_manholes(candidates[class_index], candidates[MANHOLE])

        level_count = math.ceil(math.log(1 / scale, MAX_LEVEL_RATIO)) if scale < 1 / MAX_SINGLE_LEVEL_REDUCTION else 0
        for level in range(1, level_count + 1):
            fine_scale = scale ** (1 - level / level_count)
            fine = self._run_network(pixels, fine_scale, road_map)
            penalty = AREA_PENALTY * math.log(fine[0].size / output[0].size)
            fine[layout.BOX_LOGITS] -= penalty
            presence[CRACK] = max(presence[CRACK], pool_peak_logits(fine[layout.PRESENCE_LOGITS])[CRACK] - 2 * penalty)
            candidates[CRACK] = merge_levels(candidates[CRACK], join_boxes(decode_candidates(fine, CRACK, fine_scale)))

        peak_logits = [max(candidate.logit for candidate in group) for group in candidates[: len(CLASSES)]]
        ordered = sorted((item for group in candidates[: len(CLASSES)] for item in group), key=lambda item: -item.logit)
        return DetectorOutput(
            boxes=np.array([item.box for item in ordered]).clip(0, np.tile(pixels.shape[1::-1], 2)),
            box_classes=np.array([item.box_class for item in ordered]),
            box_logits=np.array([item.logit for item in ordered]),
            frame_logits=(presence + peak_logits) / 2,
            is_oblique=bool(np.average(output[layout.OBLIQUE_LOGIT], weights=road_map + 1e-6) > MIN_OBLIQUE_LOGIT),
            road_fraction=float(road_map.mean()),
            has_network_boxes=True,
        )

    def _run_network(self, pixels: Pixels, scale: float, road_map: Array | None = None) -> Array:
        """Return the output for the cells that hold a part of the frame. Tiles off the `road_map` are skipped."""
        image = convert_to_rgb(resize_image(pixels, *np.multiply(pixels.shape[:2], scale)))
        stride, (row_count, column_count) = layout.STRIDE_PX, image.shape[:2]
        padding = (0, -row_count % SIZE_MULTIPLE_PX, 0, -column_count % SIZE_MULTIPLE_PX)
        if any(padding):
            image = cv2.copyMakeBorder(image, *padding, cv2.BORDER_CONSTANT, value=(layout.PADDING_VALUE,) * 3)
        output = np.full((layout.CHANNEL_COUNT, len(image) // stride, image.shape[1] // stride), -20, np.float32)
        road = None if road_map is None else resize_image(road_map, *output.shape[1:])
        for rows, columns in iterate_tiles(image.shape, TILE_PX, TILE_MARGIN_PX):
            cells = rows.get_valid_slice(stride), columns.get_valid_slice(stride)
            if road is None or road[cells].max() > 0.5:
                (tile,) = self._onnx_session(
                    np.ascontiguousarray(image[None, rows.input_slice, columns.input_slice].transpose(0, 3, 1, 2))
                )
                output[:, *cells] = tile[
                    0, :, rows.get_valid_slice_in_tile(stride), columns.get_valid_slice_in_tile(stride)
                ]
        return output[:, : -(-row_count // stride), : -(-column_count // stride)]


def decode_candidates(output: Array, class_index: int, scale: float) -> list[Candidate]:
    """Return one class's boxes after non-maximum suppression, in pixels of the frame. There is at least one."""
    box_classes = np.flatnonzero(class_index == CLASS_INDICES)
    class_logits = output[box_classes].reshape(len(box_classes), -1)
    logits = class_logits.max(0)
    cells = np.flatnonzero(logits >= min(MIN_LOGIT, logits.max()))
    cells = cells[np.argsort(-logits[cells], kind="stable")[: MAX_CANDIDATE_COUNT * -(-len(logits) // 4096)]]
    rows, columns = np.divmod(cells, output.shape[2])
    offsets = output[layout.BOX_OFFSETS, rows, columns].T.clip(max=layout.MAX_BOX_OFFSET)
    distances = np.exp(offsets) * layout.BOX_SCALE_PX - layout.BOX_SHIFT_PX
    boxes = (np.c_[columns, rows, columns, rows] + 0.5) * layout.STRIDE_PX + distances * (-1, -1, 1, 1)
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 2)
    logits, types = logits[cells], box_classes[class_logits[:, cells].argmax(0)]
    areas, is_active, candidates = compute_areas(boxes), np.ones(len(boxes), bool), []
    while is_active.any():
        index = int(is_active.argmax())
        intersections = compute_intersections(boxes[[index]], boxes)[0]
        iou = intersections / (areas + areas[index] - intersections)
        votes = sigmoid(logits).clip(1e-9) * (iou > VOTING_IOU) * is_active
        candidates.append(Candidate(votes @ boxes / votes.sum() / scale, int(types[index]), float(logits[index])))
        is_nested = (intersections > SUPPRESSION_COVERAGE * np.minimum(areas, areas[index])) & (types == types[index])
        is_active &= (iou < SUPPRESSION_IOU) & ~is_nested
    return candidates


def join_boxes(candidates: list[Candidate], min_length_px: float = 0) -> list[Candidate]:
    """Join overlapping boxes of one class and similar logit, where the result is longer than `min_length_px`."""
    joined: list[Candidate] = []
    for candidate in candidates:
        while matches := [item for item in joined if _can_join(item, candidate, min_length_px)]:
            joined = [item for item in joined if item is not matches[0]]
            box = _enclose_boxes(candidate.box, matches[0].box)
            candidate = Candidate(box, candidate.box_class, max(candidate.logit, matches[0].logit))
        joined.append(candidate)
    return sorted(joined, key=lambda item: -item.logit)


def merge_levels(coarse: list[Candidate], fine: list[Candidate]) -> list[Candidate]:
    """A fine box that lies in a coarse one raises its logit. Any other is a crack that only the fine level shows."""
    merged = list(coarse)
    coarse_boxes = np.array([item.box for item in coarse])
    for candidate in fine:
        intersections = compute_intersections(candidate.box[None], coarse_boxes)[0]
        coverage = intersections / np.minimum(compute_areas(coarse_boxes), compute_areas(candidate.box))
        if (coverage > 0.5).any():
            index = int((coverage > 0.5).argmax())
            if candidate.logit > (match := merged[index]).logit:
                merged[index] = Candidate(_enclose_boxes(match.box, candidate.box), match.box_class, candidate.logit)
        else:
            merged.append(candidate)
    return sorted(merged, key=lambda item: -item.logit)


def _can_join(first: Candidate, second: Candidate, min_length_px: float) -> bool:
    if first.box_class != second.box_class or min(first.logit, second.logit) < -1.5:
        return False
    overlaps = (np.minimum(first.box[2:], second.box[2:]) > np.maximum(first.box[:2], second.box[:2])).all()
    return bool(overlaps and np.ptp(_enclose_boxes(first.box, second.box).reshape(2, 2), axis=0).max() > min_length_px)


def _enclose_boxes(first: Array, second: Array) -> Array:
    return np.concatenate([np.minimum(first[:2], second[:2]), np.maximum(first[2:], second[2:])])


def _discount_manholes(candidates: list[Candidate], manholes: list[Candidate]) -> list[Candidate]:
    """Give the lowest logit to each box that a more probable manhole cover explains."""

    def is_manhole(item: Candidate) -> bool:
        boxes = np.array([manhole.box for manhole in manholes if manhole.logit > item.logit]).reshape(-1, 4)
        return bool((compute_intersections(item.box[None], boxes) > 0.5 * compute_areas(item.box)).any())

    return [
        Candidate(item.box, item.box_class, min(item.logit, 2 * MIN_LOGIT)) if is_manhole(item) else item
        for item in candidates
    ]
