"""Pavement inference: a frame in, a `PavementPrediction` out."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import cv2
import numpy as np

from roadsight.core.arrays import Array, Pixels
from roadsight.core.frames import Frame
from roadsight.core.job import InferenceResult, Predictor
from roadsight.core.quality import find_quality_issue
from roadsight.core.settings.capture import is_travel_vertical
from roadsight.inference.bundle import ModelBundle
from roadsight.inference.onnx_session import Hardware
from roadsight.io.images import convert_to_grey
from roadsight.jobs.pavement import flags
from roadsight.jobs.pavement.detection import DetectorOutput
from roadsight.jobs.pavement.distresses import build_distresses, draw_label_mask, measure_distress
from roadsight.jobs.pavement.outlining import outline_distresses
from roadsight.jobs.pavement.overlay import render_overlay
from roadsight.jobs.pavement.parameters import PavementParameters
from roadsight.jobs.pavement.records import PavementPrediction, View
from roadsight.jobs.pavement.routing_detector import load_detector
from roadsight.jobs.pavement.segmenter import Segmenter
from roadsight.jobs.pavement.selection import Selection, get_parameters_for, select_boxes
from roadsight.jobs.pavement.settings import PavementSettings
from roadsight.jobs.pavement.thresholds import get_thresholds, lower_threshold

MAX_ROAD_SATURATION = 0.3
"""At least a quarter of a road frame is less saturated than this."""


@dataclass(frozen=True)
class PavementInference(InferenceResult[PavementPrediction]):
    """Holds every candidate box too, which the evaluation ranks."""

    output: DetectorOutput = field(kw_only=True)
    selection: Selection = field(kw_only=True)


class PavementPredictor(Predictor[PavementPrediction]):
    def __init__(self, model: ModelBundle, settings: PavementSettings, hardware: Hardware) -> None:
        self._settings, self._parameters = settings, model.parse_parameters(PavementParameters)
        self._thresholds = get_thresholds(model.card, settings.thresholds)
        # The distresses of a class that a reviewer may confirm are stored too, whatever the user's threshold.
        self._stored_thresholds = {
            name: lower_threshold(min(threshold, self._thresholds[name]), self._parameters.close_call_odds)
            for name, threshold in get_thresholds(model.card, {}).items()
        }
        self._detector = load_detector(model, hardware, settings.view, is_rectified=settings.camera is not None)
        self._load_segmenter = partial(Segmenter, model, hardware)
        if settings.masks or settings.mm_per_px:
            _ = self._segmenter  # A model without one is refused before the run starts.

    @cached_property
    def _segmenter(self) -> Segmenter:
        return self._load_segmenter()

    def predict(self, frame: Frame) -> PavementInference:
        settings, inference = self._settings, self.detect(frame.pixels)
        prediction, mask = inference.prediction, None
        if settings.masks or frame.mm_per_px:
            across_ratio = (settings.mm_per_px_across or frame.mm_per_px) / frame.mm_per_px if frame.mm_per_px else 1
            prediction, mask = self.measure(frame.pixels, prediction, across_ratio)
        mm_per_px = frame.mm_per_px if prediction.view == "top_down" else None
        horizontal_mm_per_px = mm_per_px and (
            (prediction.travels_vertically and settings.mm_per_px_across) or mm_per_px
        )
        render = partial(render_overlay, prediction, mm_per_px, horizontal_mm_per_px)
        needs_overlay = prediction.distresses or prediction.quality_flag
        return replace(inference, prediction=prediction, render=render if needs_overlay else None, mask=mask)

    def detect(self, pixels: Pixels) -> PavementInference:
        """Return the frame's probabilities and its distresses, with boxes but without outlines."""
        output = self._detector.detect(pixels)
        parameters = get_parameters_for(output, self._parameters)
        is_not_road = output.is_not_road or _is_saturated(pixels)
        selection = select_boxes(output, parameters, self._thresholds)
        is_stored = select_boxes(output, parameters, self._stored_thresholds).is_reported
        is_vertical = is_travel_vertical(self._settings.travel, pixels.shape[:2], default="vertical")
        recognized_view: View = "forward" if output.is_oblique else "top_down"
        prediction = PavementPrediction(
            selection.probabilities,
            find_quality_issue(convert_to_grey(pixels)) or (flags.NOT_ROAD() if is_not_road else None),
            recognized_view if self._settings.view == "auto" else self._settings.view,
            (pixels.shape[0], pixels.shape[1]),
            is_vertical,
            tuple(build_distresses(output, selection.confidences, is_stored, is_vertical)),
            is_measured=False,
        )
        return PavementInference(prediction, output=output, selection=selection)

    def measure(
        self, pixels: Pixels, prediction: PavementPrediction, across_ratio: float = 1
    ) -> tuple[PavementPrediction, Array | None]:
        """Outline and measure the distresses of `prediction`. With `masks`, also return the reported classes' mask.

        `across_ratio` is a pixel's size across travel divided by its size along travel.
        """
        grey, measured = convert_to_grey(pixels), {}
        stretch = np.array([1, across_ratio] if prediction.travels_vertically else [across_ratio, 1])
        reported = {name for name, value in prediction.probabilities.items() if value >= self._thresholds[name]}
        for is_reported in (False, True):  # An unreported class takes no pixel from a reported one.
            distresses = [item for item in prediction.distresses if (item.class_name in reported) == is_reported]
            regions = outline_distresses(self._segmenter, grey, distresses)
            for distress, region in zip(distresses, regions, strict=True):
                measured[distress.id] = measure_distress(distress, grey, region, stretch)
        mask = draw_label_mask(grey.shape, distresses, regions) if self._settings.masks else None
        ordered = tuple(measured[distress.id] for distress in prediction.distresses)
        return replace(prediction, distresses=ordered, is_measured=True), mask


def _is_saturated(pixels: Pixels) -> bool:
    if pixels.ndim == 2:
        return False
    sample = cv2.resize(pixels, (24, 24), interpolation=cv2.INTER_NEAREST)
    return bool((cv2.cvtColor(sample, cv2.COLOR_RGB2HSV)[..., 1] < 255 * MAX_ROAD_SATURATION).mean() < 0.25)
