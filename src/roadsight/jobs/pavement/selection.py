"""Calibrates a detector's output, and selects the boxes to report so that they agree with the frame's classes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from roadsight.core.arrays import Array, sigmoid
from roadsight.jobs.pavement.classes import CLASS_OF_BOX_CLASS, CLASSES
from roadsight.jobs.pavement.detection import DetectorOutput
from roadsight.jobs.pavement.parameters import PavementParameters


@dataclass(frozen=True)
class Selection:
    probabilities: dict[str, float]
    """For each trained class."""
    confidences: Array
    """For each box of the detector's output."""
    is_reported: Array


def get_parameters_for(output: DetectorOutput, parameters: PavementParameters) -> PavementParameters:
    """Return the parameters of the network that produced `output`."""
    return (output.has_network_boxes and parameters.street) or parameters


def select_boxes(output: DetectorOutput, parameters: PavementParameters, thresholds: Mapping[str, float]) -> Selection:
    """A class has boxes if and only if its probability reaches its threshold. No box is more probable than that."""
    probabilities, confidences = {}, np.zeros(len(output.boxes))
    is_reported = np.zeros(len(output.boxes), bool)
    class_indices = np.take(CLASS_OF_BOX_CLASS, output.box_classes)
    for class_index, name in enumerate(CLASSES):
        if name in parameters.untrained:
            continue
        frame, box = parameters.get_calibration(name), parameters.get_box_calibration(name)
        probabilities[name] = round(float(sigmoid(output.frame_logits[class_index] * frame.slope + frame.offset)), 4)
        indices = np.flatnonzero(class_indices == class_index)
        confidences[indices] = sigmoid(output.box_logits[indices] * box.slope + box.offset).clip(0, probabilities[name])
        if probabilities[name] >= thresholds.get(name, frame.threshold):
            is_reported[indices] = output.box_logits[indices] >= box.raw_threshold
            is_reported[indices[0]] = True
    return Selection(probabilities, confidences, is_reported)
