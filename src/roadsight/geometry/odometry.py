"""The motion of a camera between two overlapping frames, from the texture of the road.

A degree of pitch changes an area 5 m ahead by about 20 %, and GPS cannot align two frames to a decimetre. Both are
observable in the images, because only the true pitches make the two top-down views differ by a rigid motion.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from roadsight.core.arrays import Array, Pixels
from roadsight.geometry.camera import GroundWindow, PinholeCamera, transform_points, warp_image
from roadsight.io.images import convert_to_grey, resize_image

WORKING_FOCAL_LENGTH_PX = 600
SEARCH_MM_PER_PX, TRACKING_MM_PER_PX = 40, 20
TEMPLATE_LENGTH_M = 2.0
MIN_ADVANCE_M, MAX_ADVANCE_M = 0.4, 6.0
"""The bonnet and reflections in the windscreen match at an advance of zero."""
MAX_LATERAL_SHIFT_M = 0.4
PITCH_DIFFERENCES_DEG = np.arange(-4, 4.1, 0.5)
PITCH_PRIOR_DEG = 2.0
MAX_PITCH_ERROR_DEG = 0.4
MATCH_ERROR_M = 0.015
MIN_INLIER_COUNT = 20
MIN_INLIER_FRACTION = 0.3
STATIONARY_CORRELATION = 0.8


@dataclass(frozen=True, slots=True)
class CameraMotion:
    advance_m: float
    """The distance travelled since the previous frame."""
    lateral_shift_m: float = 0
    """To the right, of the road in the measured window."""
    pitch_deg: float | None = None
    """The pitch of the current frame, where the match determines it."""


def estimate_motion(
    previous: Pixels, current: Pixels, camera: PinholeCamera, window: GroundWindow
) -> CameraMotion | None:
    """Return None where the frames do not match."""
    if previous.shape != current.shape:
        return None
    reduction = max(1, round(camera.focal_length_px / WORKING_FOCAL_LENGTH_PX))
    previous, current = (
        resize_image(convert_to_grey(pixels), *np.divide(camera.size_px, reduction)) for pixels in (previous, current)
    )
    camera = replace(
        camera, size_px=(current.shape[0], current.shape[1]), focal_length_px=camera.focal_length_px / reduction
    )
    images = (previous, current)
    views = [_remove_background(camera.rectify_image(image, window, TRACKING_MM_PER_PX)) for image in images]
    if cv2.matchTemplate(views[0], views[1], cv2.TM_CCOEFF_NORMED)[0, 0] > STATIONARY_CORRELATION and views[0].any():
        return CameraMotion(0)
    # The parameters are the two pitch offsets in degrees, the lateral shift, the advance and the turn in radians.
    parameters = _search_motion(previous, current, camera, window)
    for _ in range(2):
        previous_px, current_px = _track_points(previous, current, camera, window, parameters)
        if len(current_px) < MIN_INLIER_COUNT:
            return None
        parameters, inlier_fraction, pitch_error_deg = _fit_motion(previous_px, current_px, camera, parameters)
        if inlier_fraction < MIN_INLIER_FRACTION or inlier_fraction * len(current_px) < MIN_INLIER_COUNT:
            return None
    _, pitch_offset_deg, lateral_shift_m, advance_m, turn_rad = parameters.tolist()
    if advance_m < MIN_ADVANCE_M or abs(pitch_offset_deg) > 3 * PITCH_PRIOR_DEG:
        return None
    pitch_deg = round(camera.pitch_deg + pitch_offset_deg, 3) if pitch_error_deg < MAX_PITCH_ERROR_DEG else None
    lateral_shift_m += turn_rad * (window.near_m + TEMPLATE_LENGTH_M / 2)
    return CameraMotion(round(advance_m, 3), round(lateral_shift_m, 3), pitch_deg)


def _remove_background(view: Pixels) -> Array:
    """Subtract the mean along travel, which removes shading and lane lines. Those match at every advance."""
    smoothed = cv2.blur(view.astype(np.float32), (1, 3))
    detail: Array = smoothed - cv2.blur(smoothed, (1, 13))
    return detail


def _tilt_camera(camera: PinholeCamera, offset_deg: float) -> PinholeCamera:
    return replace(camera, pitch_deg=camera.pitch_deg + offset_deg)


def _search_motion(previous: Pixels, current: Pixels, camera: PinholeCamera, window: GroundWindow) -> Array:
    """Correlate the nearest road of the current frame with the previous frame, for each pitch difference."""
    step_m = SEARCH_MM_PER_PX / 1000
    margin_m = min(MAX_LATERAL_SHIFT_M, window.width_m / 4)
    template_window = GroundWindow(window.near_m, window.near_m + TEMPLATE_LENGTH_M, window.width_m - 2 * margin_m)
    template = _remove_background(camera.rectify_image(current, template_window, SEARCH_MM_PER_PX))
    search_window = GroundWindow(window.near_m + MIN_ADVANCE_M, template_window.far_m + MAX_ADVANCE_M, window.width_m)
    smoothed = cv2.blur(previous, (5, 1))
    size = (round(search_window.width_m / step_m), round(search_window.length_m / step_m))
    candidates = []
    for offset_deg in PITCH_DIFFERENCES_DEG:
        to_image = _tilt_camera(camera, offset_deg).ground_to_image
        view = warp_image(smoothed, to_image @ search_window.compute_raster_transform(SEARCH_MM_PER_PX), size)
        scores = cv2.matchTemplate(_remove_background(view), template, cv2.TM_CCOEFF_NORMED)
        _, score, _, (column, row) = cv2.minMaxLoc(scores)
        candidates.append((score, offset_deg, column * step_m - margin_m, MAX_ADVANCE_M - row * step_m))
    _, offset_deg, lateral_shift_m, advance_m = max(candidates)
    return np.array([offset_deg, 0, lateral_shift_m, advance_m, 0])


def _compute_homographies(camera: PinholeCamera, parameters: Array) -> tuple[Array, Array]:
    """Return the matrices from the current frame's ground coordinates to the previous and to the current image."""
    previous_offset_deg, current_offset_deg, lateral_shift_m, advance_m, turn_rad = parameters
    sine, cosine = math.sin(turn_rad), math.cos(turn_rad)
    motion = [[cosine, sine, lateral_shift_m], [-sine, cosine, advance_m], [0, 0, 1]]
    return (
        _tilt_camera(camera, previous_offset_deg).ground_to_image @ motion,
        _tilt_camera(camera, current_offset_deg).ground_to_image,
    )


def _track_points(
    previous: Pixels, current: Pixels, camera: PinholeCamera, window: GroundWindow, parameters: Array
) -> tuple[Array, Array]:
    """Return matching image points, found by optical flow between the views that `parameters` aligns."""
    overlap = replace(window, far_m=window.near_m + max(TEMPLATE_LENGTH_M, window.length_m + 1 - parameters[3]))
    to_ground = overlap.compute_raster_transform(TRACKING_MM_PER_PX)
    size = (round(overlap.width_m * 1000 / TRACKING_MM_PER_PX), round(overlap.length_m * 1000 / TRACKING_MM_PER_PX))
    homographies = [homography @ to_ground for homography in _compute_homographies(camera, parameters)]
    details = [
        _remove_background(cv2.blur(warp_image(image, homography, size), (3, 1)))
        for image, homography in zip((previous, current), homographies, strict=True)
    ]
    previous_view, current_view = (
        (128 + 100 * np.tanh(detail / (3 * cv2.blur(abs(detail), (25, 25)) + 0.3))).astype(np.uint8)
        for detail in details
    )
    points = np.mgrid[10 : size[0] - 8 : 14, 10 : size[1] - 8 : 11].reshape(2, -1).T.astype(np.float32)
    if len(points) < MIN_INLIER_COUNT:
        return points, points
    tracked, is_tracked, _ = cv2.calcOpticalFlowPyrLK(
        current_view, previous_view, points, points.copy(), winSize=(21, 21), maxLevel=1, criteria=(3, 8, 0.05)
    )
    is_valid = is_tracked.ravel() > 0
    return (
        transform_points(homographies[0], tracked[is_valid] + 0.5),
        transform_points(homographies[1], points[is_valid] + 0.5),
    )


def _fit_motion(
    previous_px: Array, current_px: Array, camera: PinholeCamera, parameters: Array
) -> tuple[Array, float, float]:
    """Return the robust least-squares parameters, the inlier fraction and the standard error of the current pitch."""

    def compute_residuals(values: Array) -> Array:
        to_previous, to_current = map(np.linalg.inv, _compute_homographies(camera, values))
        errors_m = transform_points(to_previous, previous_px) - transform_points(to_current, current_px)
        return np.nan_to_num(errors_m / MATCH_ERROR_M, nan=1e3)

    precision = np.diag([PITCH_PRIOR_DEG**-2, PITCH_PRIOR_DEG**-2, 1e-3, 1e-3, 1])
    residuals = compute_residuals(parameters)  # The problem is almost linear, so one Jacobian serves every iteration.
    jacobian = np.stack([compute_residuals(parameters + step) - residuals for step in np.eye(5) * 1e-4], -1) / 1e-4
    for scale in (4, 2, 1, 1, 1):
        residuals = compute_residuals(parameters)
        weights = 1 / (1 + (residuals**2).sum(1) / scale**2) ** 2
        weighted = (jacobian * weights[:, None, None]).reshape(-1, 5).T
        hessian = weighted @ jacobian.reshape(-1, 5) + precision
        parameters = parameters - np.linalg.solve(hessian, weighted @ residuals.ravel() + precision @ parameters)
    inlier_fraction = float((np.hypot(*compute_residuals(parameters).T) < 1).mean())
    return parameters, inlier_fraction, math.sqrt(abs(np.linalg.inv(hessian)[1, 1]))
