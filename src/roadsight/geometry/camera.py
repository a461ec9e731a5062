"""A pinhole camera over a flat road.

Ground points are (x, y) in metres: x to the right of the lane's centre line, and y ahead of the camera. Image points
are (column, row) in pixels from the top left corner of the image, so the first pixel's centre is (0.5, 0.5).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from roadsight.core.arrays import Array, Pixels
from roadsight.core.errors import InputError
from roadsight.core.settings.capture import CameraSettings

DEFAULT_LANE_WIDTH_M = 3.6
MAX_MM_PER_PX = 50
"""The road is measured only where a pixel covers at most this length of it along travel."""
MIN_WINDOW_LENGTH_M = 1.0
MAX_WINDOW_LENGTH_M = 5.0
PREFERRED_WINDOW_LENGTH_M = 2.5
"""The window is narrower than the lane where the full width is in view over less than this length."""
MAX_DISTANCE_M = 60


@dataclass(frozen=True, slots=True)
class GroundWindow:
    """A rectangle of road that is centred on the lane."""

    near_m: float
    far_m: float
    width_m: float

    @property
    def length_m(self) -> float:
        return self.far_m - self.near_m

    def get_corners(self) -> Array:
        half_m = self.width_m / 2
        return np.array([(-half_m, self.near_m), (half_m, self.near_m), (half_m, self.far_m), (-half_m, self.far_m)])

    def compute_raster_transform(self, mm_per_px: float) -> Array:
        """Return the matrix from the points of a top-down raster of the window, far edge at the top, to the ground."""
        step_m = mm_per_px / 1000
        return np.array([[step_m, 0, -self.width_m / 2], [0, -step_m, self.far_m], [0, 0, 1]])


@dataclass(frozen=True)
class PinholeCamera:
    size_px: tuple[int, int]
    """Rows and columns."""
    focal_length_px: float
    height_m: float
    pitch_deg: float
    yaw_deg: float = 0
    offset_m: float = 0

    @classmethod
    def from_settings(cls, settings: CameraSettings, shape: tuple[int, ...]) -> Self:
        """Without `pitch_deg` and `horizon_row_px`, the camera is level."""
        focal_length_px = shape[1] / 2 / math.tan(math.radians(settings.horizontal_fov_deg) / 2)
        pitch_deg = settings.pitch_deg or 0
        if settings.horizon_row_px is not None:
            pitch_deg = math.degrees(math.atan((shape[0] / 2 - settings.horizon_row_px) / focal_length_px))
        return cls(
            (shape[0], shape[1]), focal_length_px, settings.height_m, pitch_deg, settings.yaw_deg, settings.offset_m
        )

    @cached_property
    def ground_to_image(self) -> Array:
        """The homography. The third coordinate of its product is the depth in metres."""
        pitch_rad, yaw_rad = math.radians(self.pitch_deg), math.radians(self.yaw_deg)
        sin_pitch, cos_pitch = math.sin(pitch_rad), math.cos(pitch_rad)
        sin_yaw, cos_yaw = math.sin(yaw_rad), math.cos(yaw_rad)
        focal_px, (row_count, column_count) = self.focal_length_px, self.size_px
        intrinsics = np.array([[focal_px, 0, column_count / 2], [0, focal_px, row_count / 2], [0, 0, 1]])
        tilt = [[1, 0, 0], [0, -sin_pitch, self.height_m * cos_pitch], [0, cos_pitch, self.height_m * sin_pitch]]
        pan = [[cos_yaw, -sin_yaw, -self.offset_m * cos_yaw], [sin_yaw, cos_yaw, -self.offset_m * sin_yaw], [0, 0, 1]]
        return intrinsics @ tilt @ pan

    @property
    def horizon_row_px(self) -> float:
        return self.size_px[0] / 2 - self.focal_length_px * math.tan(math.radians(self.pitch_deg))

    def project_to_image(self, points_m: Array) -> Array:
        """A point behind the camera gives NaN."""
        return transform_points(self.ground_to_image, points_m)

    def project_to_ground(self, points_px: Array) -> Array:
        """A point at or above the horizon gives NaN."""
        return transform_points(np.linalg.inv(self.ground_to_image), points_px)

    def compute_resolution_mm(self, distances_m: Array | float) -> Array:
        """Return the length of road along travel that one pixel covers, at each distance ahead."""
        depths_m = self.ground_to_image[2, 1] * np.asarray(distances_m) + self.ground_to_image[2, 2]
        return 1000 * depths_m**2 / (self.focal_length_px * self.height_m)

    def find_window(self, lane_width_m: float | None, min_distance_m: float | None = None) -> GroundWindow:
        """Return the nearest stretch of the lane that is in view at a sufficient resolution, or raise InputError."""
        distances_m = np.arange(-MAX_DISTANCE_M * 20, MAX_DISTANCE_M * 20) / 20
        is_usable = self.compute_resolution_mm(distances_m) <= MAX_MM_PER_PX
        distances_m = distances_m[is_usable & (distances_m >= (min_distance_m or -MAX_DISTANCE_M))]
        visible_m = distances_m[:0]
        for width_m in np.linspace(1, 0.2, 17) * (lane_width_m or DEFAULT_LANE_WIDTH_M):
            edges_m = np.stack(np.broadcast_arrays([[-width_m / 2], [width_m / 2]], distances_m), -1)
            edges_px = self.project_to_image(edges_m)
            candidate_m = distances_m[((edges_px >= 0) & (edges_px <= self.size_px[::-1])).all((0, 2))]
            if len(candidate_m) > 1.05 * len(visible_m):
                visible_m, visible_width_m = candidate_m, width_m
            if len(visible_m) and np.ptp(visible_m) >= PREFERRED_WINDOW_LENGTH_M:
                break
        if not len(visible_m) or np.ptp(visible_m) < MIN_WINDOW_LENGTH_M:
            raise InputError(self._describe_missing_window(min_distance_m))
        near_m = float(visible_m[0])
        far_m = min(float(visible_m[-1]), near_m + MAX_WINDOW_LENGTH_M)
        return GroundWindow(near_m, round(far_m, 2), round(float(visible_width_m), 3))

    def rectify_image(self, pixels: Pixels, window: GroundWindow, mm_per_px: float) -> Pixels:
        """Return the top-down raster of `window`."""
        corners_px = self.project_to_image(window.get_corners())
        top_row = int(np.clip(np.nan_to_num(corners_px[:, 1]).min() - 2, 0, len(pixels) - 1))
        source = self._filter_aliasing(pixels[top_row:], top_row, mm_per_px)
        to_source = np.array([[1, 0, 0], [0, 1, -top_row], [0, 0, 1]]) @ self.ground_to_image
        size = (round(window.width_m * 1000 / mm_per_px), round(window.length_m * 1000 / mm_per_px))
        return warp_image(source, to_source @ window.compute_raster_transform(mm_per_px), size)

    def _filter_aliasing(self, pixels: Pixels, top_row: int, mm_per_px: float) -> Pixels:
        """Average the rows that are finer than `mm_per_px`, where point sampling would skip a thin crack."""
        rows_px = np.arange(len(pixels)) + top_row + 0.5
        inverse_depths = np.linalg.inv(self.ground_to_image)[2, 1:] @ [rows_px, np.ones(len(rows_px))]
        across = mm_per_px / 1000 * self.focal_length_px * inverse_depths.clip(0)
        kernel_sizes = (np.c_[across, across * self.height_m * inverse_depths] // 2 * 2 + 1).astype(int)
        starts = [0, *np.flatnonzero(np.diff(kernel_sizes, axis=0).any(1)) + 1]
        if kernel_sizes.max() == 1:
            return pixels
        filtered = np.empty_like(pixels)
        for start, stop in zip(starts, [*starts[1:], len(pixels)], strict=True):
            cv2.blur(pixels[start:stop], kernel_sizes[start].tolist(), filtered[start:stop])
        return filtered

    def _describe_missing_window(self, min_distance_m: float | None) -> str:
        row_count, column_count = self.size_px
        nearest_m = self.project_to_ground(np.array([column_count / 2, row_count]))[1]
        start = (
            f"the bonnet hides the road up to {min_distance_m:g}"
            if min_distance_m
            else f"the image starts {nearest_m:.1f}"
        )
        cause = (
            "the whole image is above the horizon"
            if np.isnan(nearest_m)
            else f"{start} m ahead, and less than {MIN_WINDOW_LENGTH_M:g} m of the lane is "
            f"in view at {MAX_MM_PER_PX} mm a pixel or finer"
        )
        return (
            f"The camera does not see the road: with height_m = {self.height_m:g} and pitch_deg = {self.pitch_deg:.1f} "
            f"in {column_count} x {row_count} px, {cause}. Check the [camera] settings: pitch_deg is positive downward."
        )


def warp_image(pixels: Pixels, raster_to_image: Array, size: tuple[int, int]) -> Pixels:
    """Return a raster of `size` (width, height). OpenCV puts the first pixel's centre at (0, 0), hence the shifts."""
    half_pixel = np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])
    homography = (np.eye(3) - half_pixel) @ raster_to_image @ (np.eye(3) + half_pixel)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(pixels, homography, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def transform_points(homography: Array, points: Array) -> Array:
    """Apply `homography` to (..., 2) points. A point whose homogeneous scale is not positive gives NaN."""
    projected = np.asarray(points, float) @ homography[:, :2].T + homography[:, 2]
    return projected[..., :2] / np.where(projected[..., 2:] > 1e-9, projected[..., 2:], np.nan)
