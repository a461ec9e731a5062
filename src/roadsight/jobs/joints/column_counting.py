"""The joint paper's gap measurement: the minimum count of gap pixels in any column."""

import cv2
import numpy as np

from roadsight.core.arrays import Array
from roadsight.jobs.joints.band import Band
from roadsight.jobs.joints.joint import Joint
from roadsight.jobs.joints.profiles import smooth_profile

RAW_UNCERTAINTY_PX = 2.0
MIN_OPEN_FRACTION = 0.1
"""A joint with a gap in a smaller fraction of its columns is closed."""


def compute_smoothed_counts(gap_probabilities: Array, border_px: int) -> Array:
    """Return the gap pixel count of each column without holes, since a single hole would set the minimum."""
    counts, columns = (gap_probabilities > 0.5).sum(0), np.arange(gap_probabilities.shape[1])
    is_usable = (counts > 0) & (columns >= border_px) & (columns < len(columns) - border_px)
    if is_usable.mean() < MIN_OPEN_FRACTION:
        return np.zeros(len(counts))
    blur_px = (gap_probabilities * (1 - gap_probabilities)).sum(0)
    return smooth_profile(counts, blur_px, is_usable, is_toothed=True)[0]


def measure_gap_mask(gap_mask: Array, band: Band, width: int, smoothed_counts: Array | None = None) -> Joint:
    """`gap_mask` is a binary map of the band at any resolution, and `width` is that of the scan."""
    gap_map = cv2.resize(
        gap_mask.astype(np.float32), (width, int(band.row_count)), interpolation=cv2.INTER_NEAREST_EXACT
    )
    counts, mask_columns = gap_mask.sum(0), np.arange(width) * gap_mask.shape[1] // width
    smoothed_counts = counts if smoothed_counts is None else smoothed_counts
    profile_px = smoothed_counts[mask_columns] * band.row_count / len(gap_mask)
    # Of the narrowest columns, the cells are read in one whose own count is nearest to the smoothed count.
    narrowest_column = int(np.lexsort((abs(counts - smoothed_counts)[mask_columns], profile_px))[0])
    edge_rows = np.flatnonzero(np.diff(gap_map[:, narrowest_column], prepend=0, append=0))
    cell_gaps_px = (edge_rows[1::2] - edge_rows[::2]).astype(float).tolist() or [0.0]
    y, x = np.nonzero(gap_map[:, ::4])
    slope, intercept = np.polyfit(x * 4, y, 1) if len(set(x)) > 1 else (0, band.row_count / 2)
    return Joint(
        joint_type="rail" if len(cell_gaps_px) > 1 else "other",
        band=band,
        gap_map=gap_map,
        position_px=float(band.top_px + intercept + slope * width / 2),
        slope=float(slope),
        profile_px=profile_px,
        narrowest_column=narrowest_column,
        cell_gaps_px=cell_gaps_px,
        raw_uncertainty_px=RAW_UNCERTAINTY_PX,
    )
