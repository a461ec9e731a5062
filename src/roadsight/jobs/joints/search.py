"""Joint candidates, from a low-resolution segmentation of the complete scan."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from roadsight.core.arrays import Array, Pixels, find_index_runs, sigmoid
from roadsight.inference.onnx_session import OnnxSession
from roadsight.inference.tiling import SIZE_MULTIPLE_PX, compute_spans, pad_image
from roadsight.io.images import resize_image
from roadsight.jobs.joints.band import SEARCH_CELL_PX, SEARCH_DOWNSCALE, SEARCH_STRIDE, Band, find_sharpest_slope
from roadsight.jobs.joints.classes import JOINT_TYPES

COARSE_SLOPES = np.linspace(-1.2, 1.2, 121)
SLOPE_CORRECTIONS = np.linspace(-0.3, 0.3, 81)
MIN_COVERAGE = 0.3
"""A joint spans the lane. A region with less coverage is a manhole cover, a grate or noise."""
CONTEXT_PX = 40
MAX_SLOPE_POINT_COUNT = 4096


@dataclass(frozen=True)
class Candidate:
    band: Band
    joint_type: str
    coverage: float
    """The mean, over columns, of the maximum joint probability."""


def find_candidates(session: OnnxSession, scan: Pixels) -> list[Candidate]:
    """Return the candidates in order along travel."""
    height, width = (max(1, side // SEARCH_DOWNSCALE) for side in scan.shape)
    coarse_scan = resize_image(scan[: height * SEARCH_DOWNSCALE, : width * SEARCH_DOWNSCALE], height, width)
    logits = _compute_logits(session, coarse_scan)
    probabilities = sigmoid(logits[0])
    _, labels, statistics, _ = cv2.connectedComponentsWithStats((probabilities > 0.3).view(np.uint8))
    unassigned, grid_width = labels > 0, probabilities.shape[1]
    candidates = []
    for label in np.argsort(-statistics[1:, cv2.CC_STAT_AREA]) + 1:
        top, component_height = statistics[label, cv2.CC_STAT_TOP], statistics[label, cv2.CC_STAT_HEIGHT]
        rows = slice(max(0, top - grid_width), top + component_height + grid_width)
        while (seed_mask := unassigned[rows] & (labels[rows] == label)).sum() >= grid_width / 8:
            slope = _estimate_slope(seed_mask)
            low, high = _find_band_extent(seed_mask, unassigned[rows], slope)
            slope += _estimate_slope_correction(coarse_scan, rows.start + low, high - low, slope)
            low, high = _find_band_extent(seed_mask, unassigned[rows], slope)
            y, x = np.indices(seed_mask.shape, sparse=True)
            band_mask = (y - slope * x >= low - 1) & (y - slope * x <= high + 1)
            band_probabilities = probabilities[rows] * (band_mask & unassigned[rows])
            unassigned[rows] &= ~(band_mask if (band_mask & seed_mask).any() else seed_mask)
            # Columns in which the centre line is outside the scan do not count towards the coverage.
            centre_rows = rows.start + (low + high) / 2 + slope * x[0]
            is_visible = (centre_rows > -1) & (centre_rows < len(probabilities))
            coverage = float(band_probabilities.max(0)[is_visible].mean()) if is_visible.mean() > 0.25 else 0
            if coverage >= MIN_COVERAGE:
                joint_type = JOINT_TYPES[int((logits[1:, rows] * band_probabilities).sum((1, 2)).argmax())]
                candidates.append(Candidate(_create_band(rows.start + low, high - low, slope), joint_type, coverage))
    return sorted(candidates, key=lambda candidate: candidate.band.top_px)


def _compute_logits(session: OnnxSession, coarse_scan: Pixels) -> Array:
    """Return (1 + joint types, rows, columns) at `SEARCH_STRIDE`."""
    padded = pad_image(coarse_scan)
    logits = np.empty((1 + len(JOINT_TYPES), *(side // SEARCH_STRIDE for side in padded.shape)), np.float32)
    for rows, columns in product(compute_spans(len(padded), 2560, 128), compute_spans(padded.shape[1], 768, 64)):
        (tile,) = session(np.ascontiguousarray(padded[None, None, rows.input_slice, columns.input_slice]))
        logits[:, rows.get_valid_slice(SEARCH_STRIDE), columns.get_valid_slice(SEARCH_STRIDE)] = tile[
            0, :, rows.get_valid_slice_in_tile(SEARCH_STRIDE), columns.get_valid_slice_in_tile(SEARCH_STRIDE)
        ]
    grid_height, grid_width = (-(-side // SEARCH_STRIDE) for side in coarse_scan.shape)
    return logits[:, :grid_height, :grid_width]


def _create_band(top_cells: float, height_cells: float, slope: float) -> Band:
    top_px = (top_cells + 0.5 - slope / 2) * SEARCH_CELL_PX - CONTEXT_PX
    height_px = -(-(height_cells * SEARCH_CELL_PX + 2 * CONTEXT_PX) // SIZE_MULTIPLE_PX) * SIZE_MULTIPLE_PX
    return Band(float(top_px), slope, int(height_px))


def _shear_rows(y: Array, x: Array, slope: Array | float, offset: int) -> Array:
    """Return integer rows. Halves round up, since rounding to even would favour a slope of 0.5."""
    return (y - slope * x + offset + 0.5).astype(int)


def _estimate_slope(mask: Array) -> float:
    y, x = np.nonzero(mask)
    if len(y) > MAX_SLOPE_POINT_COUNT:
        y, x = np.random.default_rng(0).choice(np.c_[y, x], MAX_SLOPE_POINT_COUNT).T
    rows = _shear_rows(y, x, COARSE_SLOPES[:, None], 2 * mask.shape[1])
    bin_count, slope_count = rows.max() + 1, len(COARSE_SLOPES)
    counts = np.bincount(
        (rows + bin_count * np.arange(slope_count)[:, None]).ravel(), minlength=bin_count * slope_count
    )
    energies = np.square(counts).reshape(slope_count, bin_count).sum(1)
    return float(COARSE_SLOPES[energies == energies.max()].mean())


def _estimate_slope_correction(coarse_scan: Pixels, top_cells: float, height_cells: float, slope: float) -> float:
    """The mask of a wide joint constrains its slope poorly, so refine the slope on the steel's straight edges."""
    band = Band((top_cells - 2) * SEARCH_STRIDE, slope, round(height_cells + 5) * SEARCH_STRIDE)
    gradients = np.diff(band.extract_from(coarse_scan).astype(np.float32), axis=0)
    gradients[[0, -1]] = 0
    corrections = SLOPE_CORRECTIONS * min(1, 3 * height_cells * SEARCH_STRIDE / gradients.shape[1])
    return find_sharpest_slope(np.tanh(gradients / (2 * gradients.std() + 1)), corrections)


def _find_band_extent(seed_mask: Array, mask: Array, slope: float) -> tuple[float, float]:
    """Return the first and last row, in column 0, of the straight band of `mask` that contains most of `seed_mask`."""
    y, x = np.nonzero(seed_mask)
    offset = 2 * seed_mask.shape[1]
    peak = int(np.bincount(_shear_rows(y, x, slope, offset)).argmax())
    y, x = np.nonzero(mask)
    profile = np.bincount(_shear_rows(y, x, slope, offset))
    # The wide gaps of a rail joint may split its band by one or two rows.
    run = next(run for run in find_index_runs(profile >= 0.2 * profile[peak], 4) if run[0] <= peak <= run[-1])
    return float(run[0] - offset - 0.5), float(run[-1] - offset + 0.5)
