"""What a pavement detector returns for one frame, before calibration and thresholds."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from roadsight.core.arrays import Array, Pixels
from roadsight.jobs.pavement.network_output import PEAK_CELL_COUNT


@dataclass(frozen=True)
class DetectorOutput:
    boxes: Array
    """Left, top, right and bottom in pixels, with shape (count, 4), in order of decreasing logit."""
    box_classes: Array
    """Indices into BOX_CLASSES."""
    box_logits: Array
    frame_logits: Array
    """The evidence for each of CLASSES in the complete frame. Each class has at least one box."""
    non_road_probability: float = 0
    is_oblique: bool = False
    is_not_road: bool = False
    road_fraction: float = 1
    has_network_boxes: bool = False
    """Whether the boxes come from the detection network, not from heatmaps."""


class Detector(Protocol):
    def detect(self, pixels: Pixels) -> DetectorOutput: ...


def pool_peak_logits(logits: Array) -> Array:
    """Return the mean of the highest cells of each channel of `logits`, which is (channels, rows, columns)."""
    cells = logits.reshape(len(logits), -1)
    count = min(PEAK_CELL_COUNT, cells.shape[1])
    return np.partition(cells, -count)[:, -count:].mean(1)
