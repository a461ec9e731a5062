"""Inference on a frame with a camera model: the lane is rectified to a top-down raster, and measured there."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from roadsight.core.arrays import Array, Pixels
from roadsight.core.errors import InputError
from roadsight.core.frames import Frame
from roadsight.core.job import InferenceResult, Predictor, Renderer
from roadsight.core.quality import find_quality_issue
from roadsight.core.settings.capture import CameraSettings
from roadsight.geometry.camera import PinholeCamera, transform_points
from roadsight.geometry.ground_grid import draw_window
from roadsight.geometry.odometry import estimate_motion
from roadsight.inference.bundle import ModelBundle
from roadsight.inference.onnx_session import Hardware
from roadsight.io.images import convert_to_grey
from roadsight.jobs.pavement.overlay import render_overlay
from roadsight.jobs.pavement.predictor import PavementPredictor
from roadsight.jobs.pavement.raster import RASTER_MM_PER_PX, restore_grain, suppress_duplicate_lines, verify_lines
from roadsight.jobs.pavement.records import Distress, GroundView, PavementPrediction, RoadMask
from roadsight.jobs.pavement.settings import PavementSettings

ROAD_MASK_CELL_PX = 16


class GroundPredictor(Predictor[PavementPrediction]):
    """Passes a frame without a camera model to `PavementPredictor` unchanged."""

    def __init__(self, model: ModelBundle, settings: PavementSettings, hardware: Hardware) -> None:
        self._lane_width_m = settings.lane_width_m
        if settings.camera:  # Travel is vertical in the raster, and its pixels are square.
            settings = settings.model_copy(update={"mm_per_px_across": None, "travel": "vertical", "view": "auto"})
        self._predictor = PavementPredictor(model, settings, hardware)

    def predict(self, frame: Frame) -> InferenceResult[PavementPrediction]:
        if frame.camera is None:
            return self._predictor.predict(frame)
        ground = self._build_ground_view(frame, frame.camera)
        raster = restore_grain(ground.camera.rectify_image(frame.pixels, ground.window, ground.mm_per_px))
        detected = suppress_duplicate_lines(self._predictor.detect(raster).prediction)
        outlined, raster_mask = self._predictor.measure(raster, detected)
        measured = verify_lines(outlined, ground)
        to_image = ground.camera.ground_to_image @ ground.window.compute_raster_transform(ground.mm_per_px)
        size_px = ground.camera.size_px
        to_grid = np.diag([1 / ROAD_MASK_CELL_PX] * 2 + [1]) @ to_image
        grid = _warp_mask(np.ones(raster.shape[:2], np.uint8), to_grid, np.divide(size_px, ROAD_MASK_CELL_PX))
        prediction = replace(
            measured,
            quality_flag=find_quality_issue(convert_to_grey(frame.pixels[::4, ::4])) or measured.quality_flag,
            view="forward",
            size_px=size_px,
            distresses=tuple(_project_distress(item, to_image, size_px) for item in measured.distresses),
            road_mask=RoadMask.from_array(grid),
            ground=ground,
        )
        render: Renderer = partial(_render_ground_overlay, prediction, ground)
        mask = None if raster_mask is None else _warp_mask(raster_mask, to_image, size_px)
        return InferenceResult(prediction, render if prediction.distresses or prediction.quality_flag else None, mask)

    def _build_ground_view(self, frame: Frame, settings: CameraSettings) -> GroundView:
        camera = PinholeCamera.from_settings(settings, frame.pixels.shape)
        window = camera.find_window(self._lane_width_m, settings.min_distance_m)
        motion = None if frame.before is None else estimate_motion(frame.before, frame.pixels, camera, window)
        if motion and motion.pitch_deg is not None:
            with suppress(InputError):
                pitched = replace(camera, pitch_deg=motion.pitch_deg)
                camera, window = pitched, pitched.find_window(self._lane_width_m, settings.min_distance_m)
        return GroundView(camera, window, RASTER_MM_PER_PX, motion)


def _project_distress(distress: Distress, homography: Array, size_px: tuple[int, int]) -> Distress:
    """Map the box and the outline to the frame. The sizes stay in pixels of the raster."""
    left, top, right, bottom = distress.box_px
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    contours = [transform_points(homography, np.reshape(line, (-1, 2)) + 0.5) for line in distress.outline_px or ()]
    points = np.vstack(contours) if contours else transform_points(homography, corners)
    left, top, right, bottom = np.r_[points.min(0), points.max(0) + 1].clip(0, size_px[::-1] * 2).astype(int).tolist()
    outline_px = tuple(tuple(contour.astype(int).ravel().tolist()) for contour in contours)
    return replace(distress, box_px=(left, top, right, bottom), outline_px=outline_px or None)


def _warp_mask(mask: Array, homography: Array, shape: Sequence[float] | Array) -> Array:
    return cv2.warpPerspective(mask, homography, (round(shape[1]), round(shape[0])), flags=cv2.INTER_NEAREST)


def _render_ground_overlay(
    prediction: PavementPrediction, ground: GroundView, pixels: Pixels
) -> list[tuple[Pixels, Pixels]]:
    # A caption has no width, because the resolution at the crack's distance decides whether it has one.
    distresses = tuple(replace(item, width_px=None) for item in prediction.distresses)
    images = render_overlay(replace(prediction, distresses=distresses), ground.mm_per_px, None, pixels)
    draw_window(images[0][1], ground.camera, ground.window)
    return images
