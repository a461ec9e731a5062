"""A measured joint, and the parameters in a joint model's metadata."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.flags import ReviewFlag
from roadsight.io.documents import StrictModel
from roadsight.io.images import resize_image
from roadsight.jobs.joints.band import Band

MAX_CLOSED_GAP_MM = 0.5


class GapCalibration(StrictModel):
    """A linear correction of measured gaps, fitted to tape readings."""

    scale: float = 1
    offset_mm: float = 0
    offset_per_cell: bool = False
    """Whether `offset_mm` applies to each cell of a joint, or once to their total."""

    def correct_gaps_mm(self, gaps_mm: Array | float, cell_counts: Array | int) -> Array:
        """A gap that was measured as closed is returned unchanged."""
        offsets_mm = self.offset_mm * (cell_counts if self.offset_per_cell else 1)
        return np.where(gaps_mm < MAX_CLOSED_GAP_MM, gaps_mm, np.maximum(gaps_mm * self.scale + offsets_mm, 0))


class JointParameters(StrictModel):
    method: Literal["bands", "cascade", "classical"] = "bands"
    sd_factor: float = 1
    """Converts a joint's raw uncertainty to a standard deviation."""
    scatter_weight: float = 1
    """The weight of the gap profile's residual scatter in the raw uncertainty."""
    window_px: int = 224
    mask_px: int = 512
    border_fraction: float = 0
    """The fraction of the cascade's columns that is ignored on each side, where the U-Nets lack context."""
    calibration: GapCalibration = GapCalibration()


@dataclass
class Joint:
    """Lengths are in the pixels of the working scan, in which travel is vertical."""

    joint_type: str
    band: Band
    gap_map: Array
    """The open fraction of each pixel of the band."""
    position_px: float
    slope: float
    profile_px: Array
    """The total open length in each column."""
    narrowest_column: int
    cell_gaps_px: list[float]
    raw_uncertainty_px: float
    flags: list[ReviewFlag] = field(default_factory=list)

    @property
    def gap_px(self) -> float:
        return max(0, float(self.profile_px[self.narrowest_column]))

    def resample_to_width(self, width: int) -> "Joint":
        """Return this joint with `width` columns in place of its present ones."""
        column_step_px = len(self.profile_px) / width
        profile_px = self.profile_px[((np.arange(width) + 0.5) * column_step_px).astype(int)]
        return replace(
            self,
            band=self.band.resample_columns(column_step_px),
            gap_map=resize_image(self.gap_map, len(self.gap_map), width),
            slope=self.slope * column_step_px,
            profile_px=profile_px,
            narrowest_column=int(profile_px.argmin()),
        )
