"""The region of a scan around one joint, deskewed by a shear. A shear preserves lengths along travel."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from roadsight.core.arrays import Array
from roadsight.io.images import resize_image

MIN_WORKING_MM_PER_PX = 1.0
"""A finer scan is downsampled to this scale."""
COLUMN_BLOCK_COUNT = 48
SEARCH_DOWNSCALE = 4
SEARCH_STRIDE = 4
SEARCH_CELL_PX = SEARCH_DOWNSCALE * SEARCH_STRIDE


@dataclass(frozen=True)
class Band:
    top_px: float
    """The scan row of the band's first row, in column 0."""
    slope: float
    row_count: int

    def extract_from(self, scan: Array) -> Array:
        """Return the band's pixels. Rows beyond the scan replicate its first or last row."""
        corner_rows = self.convert_to_scan_rows(np.array([[0], [self.row_count]]), np.array([0, scan.shape[1]]))
        first_row, last_row = np.clip([int(corner_rows.min()) - 1, int(corner_rows.max()) + 1], 0, len(scan) - 1)
        matrix = np.array([[1, 0, 0], [self.slope, 1, self.top_px - first_row]])
        return cv2.warpAffine(
            scan[first_row : last_row + 1],
            matrix,
            (scan.shape[1], self.row_count),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    def resample_columns(self, column_step_px: float) -> "Band":
        """Return this band in a scan whose columns are each `column_step_px` of the present ones wide."""
        return Band(self.top_px + self.slope * (column_step_px - 1) / 2, self.slope * column_step_px, self.row_count)

    def convert_to_scan_rows(self, band_rows: Array | float, columns: Array | float) -> Array:
        return np.asarray(band_rows + self.top_px + self.slope * columns)


def find_sharpest_slope(values: Array, slopes: Array) -> float:
    """Return the one of `slopes` along which the projection of `values` has the highest energy."""
    row_count, width = values.shape
    block_positions = np.arange(COLUMN_BLOCK_COUNT) / COLUMN_BLOCK_COUNT - 0.5
    shifts_px = np.outer(slopes * width, block_positions).astype(np.float32)
    padding_px = int(abs(shifts_px).max()) + 2
    blocks = np.pad(resize_image(values, row_count, COLUMN_BLOCK_COUNT).T, ((0, 0), (padding_px, padding_px)), "edge")
    integer_px, fraction = np.divmod(shifts_px + padding_px, 1)
    shifted = sliding_window_view(blocks, row_count + 1, 1)[np.arange(COLUMN_BLOCK_COUNT), integer_px.astype(int)]
    sums = np.stack([1 - fraction, fraction], 1) @ shifted
    return float(slopes[np.square(sums[:, 0, :-1] + sums[:, 1, 1:]).sum(1).argmax()])
