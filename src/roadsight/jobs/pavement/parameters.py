"""The parameters in a pavement model's model.json."""

import math

from roadsight.io.documents import StrictModel

OVERVIEW_DOWNSCALE = 2
CLOSE_CALL_ODDS = (1.3, 1.8)
"""The narrowest and the widest band of low margins, as odds ratios to the threshold."""


class ClassCalibration(StrictModel):
    """probability = sigmoid(slope * logit + offset)."""

    slope: float = 1
    offset: float = 0
    threshold: float = 0.5

    @property
    def raw_threshold(self) -> float:
        """The uncalibrated logit whose probability is the threshold."""
        return (math.log(self.threshold / (1 - self.threshold)) - self.offset) / self.slope


class PavementParameters(StrictModel):
    whole_frame_px: int | None = None
    """Set for a whole-frame classifier, which resizes each frame to a square with this side."""
    calibration: dict[str, ClassCalibration] = {}
    """Of the probability that a frame shows each class."""
    box_calibration: dict[str, ClassCalibration] = {}
    """Of the probability that a box of each class matches a labelled box at an IoU of 0.5."""
    usual_area_px2: int | None = None
    """In an image larger than this, a heatmap's peak counts for less."""
    close_call_odds: float = CLOSE_CALL_ODDS[1]
    """A class whose odds lie within this factor of its threshold's has a low margin."""
    not_road_limit: float = 0.5
    """A frame whose probability of showing no road exceeds this goes to review."""
    settling_margin: float | None = None
    """If each logit of the overview network is this far from its threshold, the full-resolution one is skipped."""
    untrained: list[str] = []
    """Classes without a training example. They get no probability."""
    street: "PavementParameters | None" = None
    """The calibration of the detection network. Only a model that has one sends street scenes to it."""

    def get_calibration(self, class_name: str) -> ClassCalibration:
        return self.calibration.get(class_name) or ClassCalibration()

    def get_box_calibration(self, class_name: str) -> ClassCalibration:
        """A heatmap model's boxes have the calibration of its frames."""
        return self.box_calibration.get(class_name) or self.get_calibration(class_name)
