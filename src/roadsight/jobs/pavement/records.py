"""The pavement job's records: the prediction in pixels, and the finding in metres."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.flags import ReviewFlag
from roadsight.core.results import Result
from roadsight.geometry.camera import GroundWindow, PinholeCamera
from roadsight.geometry.odometry import CameraMotion

CrackKind = Literal["along", "across", "alligator"]
View = Literal["forward", "top_down"]


@dataclass(frozen=True, slots=True)
class Distress:
    """One distress in one frame. Sizes are in pixels along travel, and None where they were not measured."""

    id: int
    """Unique within the frame's prediction, from 1."""
    class_name: str
    box_px: tuple[int, int, int, int]
    """Left, top, right and bottom."""
    confidence: float | None
    """None for a distress that a reviewer added."""
    kind: CrackKind | None = None
    outline_px: tuple[tuple[int, ...], ...] | None = None
    """The outer contours and the holes, each as x0, y0, x1, y1 and so on. They are filled by the even-odd rule."""
    mask_pixel_count: int | None = None
    length_px: float | None = None
    width_px: float | None = None
    max_width_px: float | None = None
    area_px2: int | float | None = None


@dataclass(frozen=True, slots=True)
class RoadMask:
    """A coarse grid over the whole frame, true where a cell shows road surface."""

    shape: tuple[int, int]
    packed_hex: str

    @classmethod
    def from_array(cls, grid: Array) -> Self:
        return cls((grid.shape[0], grid.shape[1]), np.packbits(grid.astype(bool)).tobytes().hex())

    def to_array(self) -> Array:
        bits = np.unpackbits(np.frombuffer(bytes.fromhex(self.packed_hex), np.uint8))
        return bits[: self.shape[0] * self.shape[1]].reshape(self.shape).astype(bool)


@dataclass(frozen=True, slots=True)
class GroundView:
    """The geometry of a frame with a camera model. Its distresses were measured in a top-down raster of `window`."""

    camera: PinholeCamera
    """With the frame's own pitch, where `motion` has one."""
    window: GroundWindow
    mm_per_px: float
    """The scale of the raster, and so of the distresses' sizes. Their boxes and outlines are in the frame."""
    motion: CameraMotion | None


@dataclass(frozen=True, slots=True)
class PavementPrediction:
    probabilities: Mapping[str, float]
    """For each class that the model was trained on."""
    quality_flag: ReviewFlag | None
    """Set where the frame is unusable: black, blank or no road."""
    view: View
    size_px: tuple[int, int]
    """Rows and columns."""
    travels_vertically: bool
    distresses: tuple[Distress, ...]
    """Includes those of classes just below their threshold, which a reviewer may confirm."""
    is_measured: bool
    """Whether outlines and sizes were computed."""
    road_mask: RoadMask | None = None
    ground: GroundView | None = None


@dataclass(frozen=True, slots=True)
class SizedDistress:
    """A reported distress with its metric sizes and its position. None means unknown."""

    distress: Distress
    length_m: float | None = None
    width_mm: float | None = None
    max_width_mm: float | None = None
    area_m2: float | None = None
    severity: str | None = None
    below_resolution: bool | None = None
    """Whether a measured crack is too thin to have a width."""
    severity_standard: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    chainage_m: float | None = None
    start_chainage_m: float | None = None
    end_chainage_m: float | None = None
    left_offset_m: float | None = None
    right_offset_m: float | None = None
    """The lateral extent, from the camera's track."""
    mm_per_px: float | None = None
    is_duplicate: bool = False
    """True for a further view of a distress that another frame reports."""
    view_count: int | None = None
    ahead_m: tuple[float, float] | None = None
    """The extent along travel, from the camera or from the centre of a top-down frame."""


@dataclass(frozen=True, slots=True)
class PavementFinding:
    classes: tuple[str, ...]
    model_classes: tuple[str, ...] | None
    """The model's classes, where a correction applies."""
    probabilities: Mapping[str, float]
    distresses: tuple[SizedDistress, ...]
    view: View
    size_px: tuple[int, int]
    is_usable: bool
    """False where the frame has a quality flag that no reviewer has overridden."""
    is_measured: bool
    has_scale: bool = False
    crack_length_m: float | None = None
    crack_width_mm: float | None = None
    """The mean, weighted by length."""
    severity: str | None = None
    """That of the worst crack."""
    severity_standard: str | None = None
    frame_length_m: float | None = None
    frame_width_m: float | None = None
    """The extent of the measured road, along and across travel. None for an unusable or unsized frame."""
    surveyed_start_m: float | None = None
    surveyed_end_m: float | None = None
    """The chainages of the ground that this frame accounts for, where that is not centred on its own chainage."""
    ground: GroundView | None = None
    rejected_distresses: tuple[SizedDistress, ...] = ()
    """The model's distresses that a reviewer removed. Their other views are not reported either."""


PavementResult = Result[PavementFinding]
