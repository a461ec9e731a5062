"""Fits an exported pavement model's probabilities, thresholds and limits on the validation examples."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from roadsight.core.arrays import Array, sigmoid
from roadsight.core.concurrency import map_in_threads
from roadsight.inference.bundle import ModelBundle
from roadsight.inference.onnx_session import Hardware
from roadsight.io.images import read_image
from roadsight.jobs.pavement.box_metrics import BoxMatches, compute_box_scores, match_example_boxes
from roadsight.jobs.pavement.classes import CLASS_OF_BOX_CLASS, CLASSES
from roadsight.jobs.pavement.detection import DetectorOutput
from roadsight.jobs.pavement.labels import PavementExample
from roadsight.jobs.pavement.metrics import compute_class_scores
from roadsight.jobs.pavement.parameters import CLOSE_CALL_ODDS, ClassCalibration, PavementParameters
from roadsight.jobs.pavement.routing_detector import load_detector
from roadsight.jobs.pavement.selection import get_parameters_for, select_boxes

Pairs = Sequence[tuple[DetectorOutput, PavementExample]]
REVIEW_FRACTION = 0.12
"""Of the validation frames get a low margin: about as many as an engineer can review."""
NOT_ROAD_LIMITS = (0.05, 0.95)
MIN_THRESHOLD = 0.2
MIN_POSITIVE_COUNT = 10
"""With fewer positive examples, the threshold is 0.5."""


def calibrate_model(
    model: ModelBundle, examples: Sequence[PavementExample], are_heatmaps_trained: bool, is_detector_trained: bool
) -> tuple[PavementParameters, dict[str, float]]:
    """Return the parameters and the scores. Each trained network is calibrated on the examples that are sent to it."""
    parameters, outputs = model.parse_parameters(PavementParameters), run_detector(model, examples)
    pairs = list(zip(outputs, examples, strict=True))
    road_pairs, street_pairs = ([pair for pair in pairs if pair[0].has_network_boxes == flag] for flag in (False, True))
    if are_heatmaps_trained and road_pairs:
        non_road = np.percentile([output.non_road_probability for output, _ in road_pairs], 99)
        limit = round(float(np.clip(non_road, *NOT_ROAD_LIMITS)), 4)
        parameters = _calibrate_frames(parameters, road_pairs).model_copy(update={"not_road_limit": limit})
    if is_detector_trained and street_pairs and parameters.street:
        street = _calibrate_boxes(_calibrate_frames(parameters.street, street_pairs), street_pairs)
        parameters = parameters.model_copy(update={"street": street})
    return parameters, _score_outputs(parameters, outputs, examples)


def run_detector(model: ModelBundle, examples: Sequence[PavementExample]) -> list[DetectorOutput]:
    detector = load_detector(model, Hardware())
    return list(map_in_threads(lambda example: detector.detect(read_image(example.image)), examples))


def fit_calibration(is_positive: Array, logits: Array, true_count: int) -> ClassCalibration | None:
    """Platt scaling, regularized towards the identity, and the threshold with the best expected F1.

    `true_count` includes the positives that have no logit, such as boxes that were never proposed.
    """
    if min(is_positive.sum(), (~is_positive).sum()) < 2:
        return None

    def compute_cost(line: Array) -> float:
        scaled = logits * line[0] + line[1]
        penalty = 2 * (line[0] - 1) ** 2 + 0.3 * line[1] ** 2
        return float((np.logaddexp(0, scaled) - is_positive * scaled).sum() + penalty)

    slope, offset = minimize(compute_cost, [1, 0], bounds=[(0.2, 5), (None, None)]).x
    # For calibrated probabilities the best threshold is half the best F1 (Lipton et al. 2014).
    is_reported = sigmoid(logits * slope + offset) >= np.linspace(MIN_THRESHOLD, 0.5, 7)[:, None]
    best_f1 = (2 * (is_reported & is_positive).sum(1) / (is_reported.sum(1) + true_count)).max()
    threshold = max(best_f1 / 2, MIN_THRESHOLD) if is_positive.sum() >= MIN_POSITIVE_COUNT else 0.5
    return ClassCalibration(slope=round(slope, 4), offset=round(offset, 4), threshold=round(threshold, 2))


def _calibrate_frames(previous: PavementParameters, pairs: Pairs) -> PavementParameters:
    """A class with too few examples retains its `previous` calibration."""
    labels = np.array([example.labels for _, example in pairs])
    logits = np.array([output.frame_logits for output, _ in pairs])
    calibration = {}
    for name, column, class_logits in zip(CLASSES, labels.T, logits.T, strict=True):
        is_labelled = ~np.isnan(column)
        fitted = fit_calibration(column[is_labelled] == 1, class_logits[is_labelled], int((column == 1).sum()))
        calibration[name] = fitted or previous.get_calibration(name)
    margins = abs(logits - [item.raw_threshold for item in calibration.values()])
    nearest_odds = np.exp((margins * [item.slope for item in calibration.values()]).min(1))
    close_call_odds = round(float(np.clip(np.quantile(nearest_odds, REVIEW_FRACTION), *CLOSE_CALL_ODDS)), 2)
    return previous.model_copy(update={"calibration": calibration, "close_call_odds": close_call_odds})


def _calibrate_boxes(previous: PavementParameters, pairs: Pairs) -> PavementParameters:
    images = [
        match_example_boxes(example, output, output.box_logits, np.ones(len(output.boxes), bool))
        for output, example in pairs
    ]
    matches, calibration = BoxMatches.concatenate(images), dict(previous.box_calibration)
    for class_index, name in enumerate(CLASSES):
        is_member = np.equal(CLASS_OF_BOX_CLASS, class_index)
        rows, true_count = is_member[matches.box_classes], int(matches.true_counts[is_member].sum())
        fitted = fit_calibration(matches.is_match[rows], matches.confidences[rows], true_count)
        if fitted and matches.is_match[rows].sum() >= MIN_POSITIVE_COUNT:
            calibration[name] = fitted
        calibration.setdefault(name, ClassCalibration(threshold=MIN_THRESHOLD))
    return previous.model_copy(update={"box_calibration": calibration})


def _score_outputs(
    parameters: PavementParameters, outputs: Sequence[DetectorOutput], examples: Sequence[PavementExample]
) -> dict[str, float]:
    thresholds = {name: parameters.get_calibration(name).threshold for name in CLASSES}
    selections = [select_boxes(output, get_parameters_for(output, parameters), thresholds) for output in outputs]
    probabilities = np.array([[item.probabilities.get(name, 0) for name in CLASSES] for item in selections])
    predicted = probabilities >= list(thresholds.values())
    matches = [
        match_example_boxes(example, output, selection.confidences, selection.is_reported)
        for example, output, selection in zip(examples, outputs, selections, strict=True)
    ]
    scores = compute_class_scores(np.array([example.labels for example in examples]), probabilities, predicted)
    return scores | compute_box_scores(matches)
