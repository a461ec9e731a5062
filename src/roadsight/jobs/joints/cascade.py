"""The joint paper's method: classify windows, then segment the gap."""

import numpy as np

from roadsight.core.arrays import Array, Pixels, find_index_runs
from roadsight.inference.bundle import ModelBundle
from roadsight.inference.onnx_session import Hardware, OnnxSession
from roadsight.io.images import resize_image
from roadsight.jobs.joints.band import Band
from roadsight.jobs.joints.column_counting import compute_smoothed_counts, measure_gap_mask
from roadsight.jobs.joints.joint import Joint, JointParameters
from roadsight.jobs.joints.predictor import JointPredictor
from roadsight.jobs.joints.settings import JointSettings

WINDOW_LENGTH_PX = 1000
WINDOW_STRIDE_PX = 500
MIN_MARGIN_FRACTION = 0.1
MIN_JOINT_SCORE, GAP_COVERAGE_WEIGHT = 0.7, 0.5
"""The score is the window's probability plus the weighted fraction of columns in which the U-Net finds a gap."""


class CascadePredictor(JointPredictor):
    def __init__(self, model: ModelBundle, settings: JointSettings, hardware: Hardware) -> None:
        super().__init__(model, settings, hardware)
        self._classifier, self._segmenter = (
            model.load_session("classify", hardware),
            model.load_session("segment", hardware),
        )

    def detect_joints(self, scan: Pixels) -> tuple[list[Joint], bool]:
        return detect_joints_by_cascade(self._classifier, self._segmenter, scan, self.parameters), False


def compute_window_offsets(row_count: int) -> list[int]:
    """Return the first row of each window: 19 for 10,000 rows. The last window ends with the scan."""
    last_offset = max(0, row_count - WINDOW_LENGTH_PX)
    return [*range(0, last_offset, WINDOW_STRIDE_PX), last_offset]


def detect_joints_by_cascade(
    classifier: OnnxSession, segmenter: OnnxSession, scan: Pixels, parameters: JointParameters
) -> list[Joint]:
    offsets, window_px, mask_px = compute_window_offsets(len(scan)), parameters.window_px, parameters.mask_px
    windows = [scan[offset : offset + WINDOW_LENGTH_PX] for offset in offsets]
    inputs = (resize_image(window, window_px, window_px)[None, None] for window in windows)
    probabilities = np.concatenate([classifier(pixels)[0][0] for pixels in inputs])
    joints = []
    # Overlapping windows contain the same joint, so one window is segmented for each run.
    for run in find_index_runs(probabilities > MIN_JOINT_SCORE - GAP_COVERAGE_WEIGHT):
        centre_row = np.average(np.take(offsets, run), weights=probabilities[run]) + WINDOW_LENGTH_PX / 2
        band, gap_probabilities = _segment_window(segmenter, scan, centre_row, mask_px)
        # A window that cuts the joint has columns without a gap, so it is centred on the gap and segmented again.
        gap_rows = np.nonzero(gap_probabilities > 0.5)[0]
        if len(gap_rows) and min(gap_rows[0], mask_px - 1 - gap_rows[-1]) < MIN_MARGIN_FRACTION * mask_px:
            centre_row = band.top_px + gap_rows.mean() * band.row_count / mask_px
            band, gap_probabilities = _segment_window(segmenter, scan, centre_row, mask_px)
        gap_coverage = (gap_probabilities > 0.5).any(0).mean()
        if probabilities[run].max() + GAP_COVERAGE_WEIGHT * gap_coverage < MIN_JOINT_SCORE:
            continue
        counts = compute_smoothed_counts(gap_probabilities, round(mask_px * parameters.border_fraction))
        joints.append(measure_gap_mask(gap_probabilities > 0.5, band, scan.shape[1], counts))
    return joints


def _segment_window(segmenter: OnnxSession, scan: Pixels, centre_row: float, mask_px: int) -> tuple[Band, Array]:
    """Return the window of `scan` that is nearest to `centre_row`, and its gap probabilities."""
    top = int(np.clip(centre_row - WINDOW_LENGTH_PX / 2, 0, max(0, len(scan) - WINDOW_LENGTH_PX)))
    window = scan[top : top + WINDOW_LENGTH_PX]
    (probabilities,) = segmenter(resize_image(window, mask_px, mask_px)[None, None])
    return Band(top, 0, len(window)), probabilities[0, 0]
