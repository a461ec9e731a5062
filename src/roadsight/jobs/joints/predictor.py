"""The steps that all joint predictors share: orientation, resampling, calibration and unit conversion."""

import math
from abc import abstractmethod

import cv2
import numpy as np

from roadsight.core.arrays import Pixels
from roadsight.core.drawing import create_preview
from roadsight.core.frames import Frame
from roadsight.core.job import InferenceResult, Predictor
from roadsight.core.quality import find_quality_issue
from roadsight.core.settings.capture import is_travel_vertical
from roadsight.inference.bundle import ModelBundle
from roadsight.inference.onnx_session import Hardware
from roadsight.io.images import convert_to_grey, resize_image
from roadsight.jobs.joints.band import MIN_WORKING_MM_PER_PX
from roadsight.jobs.joints.flags import POSSIBLE_JOINT
from roadsight.jobs.joints.joint import Joint, JointParameters
from roadsight.jobs.joints.overlay import compute_overlay_rows, render_overlay
from roadsight.jobs.joints.records import SAME_JOINT_MM, DetectedJoint, JointPrediction
from roadsight.jobs.joints.settings import JointSettings, is_travel_ambiguous

NEIGHBOUR_MM = 1500
"""The length of each adjacent file that is joined to a scan of a continuous strip."""
PROFILE_POINT_COUNT = 33


class JointPredictor(Predictor[JointPrediction]):
    def __init__(self, model: ModelBundle, settings: JointSettings, hardware: Hardware) -> None:
        self._settings, self.parameters = settings, model.parse_parameters(JointParameters)

    @abstractmethod
    def detect_joints(self, scan: Pixels) -> tuple[list[Joint], bool]:
        """Return the joints, and whether a candidate was rejected. `scan` has square pixels and vertical travel."""

    def predict(self, frame: Frame) -> InferenceResult[JointPrediction]:
        assert frame.mm_per_px is not None
        grey = convert_to_grey(frame.pixels)
        # The last file of a strip may be shorter than it is wide.
        largest = max((pixels for pixels in (grey, frame.before, frame.after) if pixels is not None), key=np.size)
        is_vertical = is_travel_vertical(self._settings.travel, largest.shape)
        inference = self._predict_on_axis(frame, grey, frame.mm_per_px, is_vertical)
        is_axis_ambiguous = is_travel_ambiguous(self._settings.travel, grey.shape)
        if is_axis_ambiguous and not inference.prediction.joints and not self._settings.continuous:
            transposed = self._predict_on_axis(frame, grey, frame.mm_per_px, not is_vertical)
            if any(not joint.flags for joint in transposed.prediction.joints):
                return transposed
        return inference

    def _predict_on_axis(
        self, frame: Frame, grey: Pixels, mm_per_px: float, is_vertical: bool
    ) -> InferenceResult[JointPrediction]:
        def orient_image(pixels: Pixels) -> Pixels:
            return pixels if is_vertical else cv2.transpose(pixels)

        oriented, margin_px = orient_image(grey), round(NEIGHBOUR_MM / mm_per_px)
        before, after = (
            oriented[:0]
            if neighbour is None or orient_image(neighbour).shape[1] != oriented.shape[1]
            else orient_image(convert_to_grey(neighbour))[rows]
            for neighbour, rows in ((frame.before, slice(-margin_px, None)), (frame.after, slice(margin_px)))
        )
        strip = np.vstack([before, oriented, after]) if len(before) or len(after) else oriented
        working_mm = max(mm_per_px, MIN_WORKING_MM_PER_PX)
        across_mm = self._settings.mm_per_px_across or mm_per_px
        scan = resize_image(strip, len(strip) * mm_per_px / working_mm, strip.shape[1] * across_mm / working_mm)
        to_file_px = len(strip) / len(scan)
        all_joints, has_rejected_candidate = ([], False) if min(scan.shape) < 32 else self.detect_joints(scan)
        quality_flag = find_quality_issue(oriented) or find_quality_issue(scan)
        quality_flag = quality_flag or (POSSIBLE_JOINT() if has_rejected_candidate else None)
        # Both files report a joint near their boundary, or both might omit it. The cross-frame pass keeps one.
        tolerance_px = SAME_JOINT_MM / 2 / mm_per_px
        min_px = len(before) - tolerance_px if len(before) else -math.inf
        max_px = len(before) + len(oriented) + tolerance_px if len(after) else math.inf
        joints = [joint for joint in all_joints if min_px <= joint.position_px * to_file_px < max_px]
        records = tuple(self._build_record(joint, scan, to_file_px, len(before), mm_per_px) for joint in joints)
        prediction = JointPrediction(quality_flag, len(oriented), records, is_vertical, oriented.shape[1])
        if quality_flag and not joints:
            return InferenceResult(prediction, lambda _: [create_preview(oriented)[:2]])
        labels = [f"{record.gap_px * mm_per_px:.1f} mm (sd {record.gap_sd_px * mm_per_px:.1f})" for record in records]
        return InferenceResult(
            prediction,
            lambda _: [
                render_overlay(scan, joint, working_mm, label) for joint, label in zip(joints, labels, strict=True)
            ],
        )

    def _build_record(
        self, joint: Joint, scan: Pixels, to_file_px: float, first_row: int, mm_per_px: float
    ) -> DetectedJoint:
        """Apply the calibration, and convert to the pixels of the input file, which starts at `first_row`."""
        columns = [joint.narrowest_column, *np.linspace(0, scan.shape[1] - 1, PROFILE_POINT_COUNT, dtype=int)]
        gaps_mm = joint.profile_px[columns].clip(0).astype(float) * to_file_px * mm_per_px
        gaps_px = self.parameters.calibration.correct_gaps_mm(gaps_mm, len(joint.cell_gaps_px)) / mm_per_px
        cell_weights = np.array(joint.cell_gaps_px) + 1e-6
        rows = compute_overlay_rows(joint, scan.shape)
        start_px, end_px = (round(row * to_file_px - first_row, 1) for row in (rows.start, rows.stop))
        return DetectedJoint(
            joint_type=joint.joint_type,
            position_px=round(float(joint.position_px) * to_file_px - first_row, 1),
            skew_deg=round(math.degrees(math.atan(joint.slope)), 1),
            gap_px=round(float(gaps_px[0]), 3),
            gap_sd_px=round(float(joint.raw_uncertainty_px) * self.parameters.sd_factor * to_file_px, 3),
            cell_gaps_px=tuple(np.round(cell_weights / cell_weights.sum() * gaps_px[0], 2).tolist()),
            profile_px=tuple(np.round(gaps_px[1:], 2).tolist()),
            overlay_span_px=(start_px, end_px),
            flags=tuple(joint.flags),
        )
