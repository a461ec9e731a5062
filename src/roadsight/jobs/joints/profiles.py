"""Robust smoothing of the per-column gap.

Steel is stiff, so the true profile is smooth, and the minimum of many noisy columns would underestimate it.
The profile is therefore fitted to the mode of each window of columns.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from roadsight.core.arrays import Array

STRAIGHT_WINDOW_PX, TOOTHED_WINDOW_PX = 64, 128
MAX_DISJOINT_WINDOW_COUNT = 16
"""Wider profiles get wider windows, since the line fit takes memory cubic in their number."""
BANDWIDTH_PX = 1.5


def smooth_profile(open_px: Array, blur_px: Array, is_usable: Array, is_toothed: bool) -> tuple[Array, float]:
    """Return the smoothed open length of every column, and the RMS residual of the windows.

    The mode search starts at a low quantile for teeth, to skip their side clearance. For a straight cell it starts at a
    high one, to skip debris that was segmented as steel.
    """
    window_px, initial_quantile = (TOOTHED_WINDOW_PX, 0.3) if is_toothed else (STRAIGHT_WINDOW_PX, 0.6)
    columns = np.flatnonzero(is_usable)
    window_size = min(max(window_px, len(columns) // MAX_DISJOINT_WINDOW_COUNT), len(columns))
    offsets = np.linspace(0, len(columns) - window_size, 1 + 4 * len(columns) // window_size, dtype=int)
    windows = sliding_window_view(columns, window_size)[offsets]
    centres, values = windows.mean(1), open_px[windows]
    # Sharp columns weigh most. A hole in the segmentation has no edge and so no blur, which must not count as sharp.
    weights = 1 / (np.where(values < 1, np.median(blur_px[columns]), blur_px[windows]) + 0.3) ** 2
    trend = np.zeros(2)
    for _ in range(2):
        modes = _find_modes(values - np.polyval(trend, windows), weights, initial_quantile) + np.polyval(trend, centres)
        trend = _fit_consensus_line(centres, modes)
    residuals = modes - np.polyval(trend, centres)
    smoothed_residuals = np.median(sliding_window_view(np.pad(residuals.clip(-2, 2), 4, "reflect"), 9), axis=1)
    all_columns = np.arange(len(open_px))
    profile_px = np.polyval(trend, all_columns) + np.interp(all_columns, centres, smoothed_residuals)
    return profile_px.clip(0), float(np.sqrt(np.mean(np.minimum(residuals**2, 25))))


def _fit_consensus_line(x: Array, y: Array) -> Array:
    """Return the slope and intercept, by exhaustive RANSAC with Gaussian inlier weights."""
    first, second = np.nonzero(np.subtract.outer(x, x) > np.ptp(x) / 4)
    if not len(first):
        return np.array([0, np.median(y)])
    slopes = (y[first] - y[second]) / (x[first] - x[second])
    residuals = y - y[first, None] - slopes[:, None] * (x - x[first, None])
    inlier_weights = np.exp(-((residuals / BANDWIDTH_PX) ** 2) / 2)
    return np.polyfit(x, y, 1, w=inlier_weights[inlier_weights.sum(1).argmax()])


def _find_modes(values: Array, weights: Array, initial_quantile: float) -> Array:
    """Return the weighted mode of each row, by mean shift from a quantile."""
    order = values.argsort(1)
    values, weights = np.take_along_axis(values, order, 1), np.take_along_axis(weights, order, 1)
    quantiles = weights.cumsum(1) / weights.sum(1, keepdims=True)
    modes = np.take_along_axis(values, (quantiles < initial_quantile).sum(1, keepdims=True), 1)
    for _ in range(6):
        kernel_weights = weights * np.exp(-(((values - modes) / BANDWIDTH_PX) ** 2) / 2)
        modes = (kernel_weights * values).sum(1, keepdims=True) / kernel_weights.sum(1, keepdims=True)
    return modes[:, 0]
