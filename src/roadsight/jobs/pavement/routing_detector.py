"""Sends street scenes to the detection network, and all other frames to the heatmap networks."""

from dataclasses import replace

from roadsight.core.arrays import Pixels
from roadsight.core.settings.capture import ViewSetting
from roadsight.inference.bundle import ModelBundle
from roadsight.inference.onnx_session import Hardware
from roadsight.jobs.pavement.box_detector import BoxDetector
from roadsight.jobs.pavement.detection import Detector, DetectorOutput
from roadsight.jobs.pavement.heatmap_detector import HeatmapDetector
from roadsight.jobs.pavement.parameters import PavementParameters
from roadsight.jobs.pavement.scene_classifier import SceneClassifier

MIN_SIMILARITY = 0.52
"""About 1 % of the validation frames of cameras that the model never saw are less similar to the training images."""
FORWARD_MARGINS = (0.03, 0.1)
"""A frame whose margin lies between these is a forward view only if the detection or the heatmap networks agree."""
STREET_ROAD_FRACTIONS = (0.15, 0.9)
"""A street scene is a forward view with this much road. The heatmap networks were trained on road alone."""


class RoutingDetector:
    def __init__(
        self, scene_classifier: SceneClassifier, box_detector: Detector, heatmap_detector: Detector, view: ViewSetting
    ) -> None:
        self._scene_classifier, self._view = scene_classifier, view
        self._box_detector, self._heatmap_detector = box_detector, heatmap_detector

    def detect(self, pixels: Pixels) -> DetectorOutput:
        scene = self._scene_classifier.classify(pixels)
        is_unfamiliar = scene.similarity < MIN_SIMILARITY
        may_be_oblique, is_oblique = (
            scene.forward_margin > margin if self._view == "auto" else self._view == "forward"
            for margin in FORWARD_MARGINS
        )
        if may_be_oblique:
            output = self._box_detector.detect(pixels)
            has_road = output.road_fraction > STREET_ROAD_FRACTIONS[0]
            is_oblique |= output.is_oblique and has_road
            if is_oblique and output.road_fraction < STREET_ROAD_FRACTIONS[1]:
                return replace(output, is_oblique=True, is_not_road=is_unfamiliar or not has_road)
        output = self._heatmap_detector.detect(pixels)
        is_oblique |= output.is_oblique and may_be_oblique
        return replace(output, is_oblique=is_oblique, is_not_road=output.is_not_road or is_unfamiliar)


def load_detector(
    model: ModelBundle, hardware: Hardware, view: ViewSetting = "auto", is_rectified: bool = False
) -> Detector:
    """A rectified image is a top-down view of the lane, so it needs no routing."""
    heatmap_detector = HeatmapDetector(model, hardware)
    if is_rectified or not model.parse_parameters(PavementParameters).street:
        return heatmap_detector
    box_detector = BoxDetector(model.load_session("detector", hardware))
    return RoutingDetector(SceneClassifier(model, hardware), box_detector, heatmap_detector, view)
