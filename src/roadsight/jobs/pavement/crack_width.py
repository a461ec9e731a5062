"""A crack's width, read from the image's own profile across it. The outline says only where to look."""

import cv2
import numpy as np

from roadsight.core.arrays import Array, Pixels

SAMPLE_PX = 0.5
MIN_CONTRAST = 0.04
MAX_PROFILE_COUNT = 400


def measure_widths_px(grey: Pixels, points: Array, tangents: Array, outline_width_px: float) -> Array:
    """Full widths at half depth along a centre line, leaving out the places that show no clear dip."""
    step = -(-len(points) // MAX_PROFILE_COUNT)
    points, tangents = points[::step], tangents[::step]
    normals = tangents[:, ::-1] * (1, -1)
    radius_px = 1.2 * outline_width_px + 6
    centre = round(radius_px / max(SAMPLE_PX, radius_px / 60))
    offsets_px, sample_px = np.linspace(-radius_px, radius_px, 2 * centre + 1, retstep=True)
    across = points[:, None] + normals[:, None] * offsets_px[:, None]
    # Three neighbouring profiles average out the surface's grain.
    maps = [(across + tangents[:, None] * shift_px).astype(np.float32) for shift_px in (-1, 0, 1)]
    profiles = np.mean([cv2.remap(grey, xy, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE) for xy in maps], 0)  # type: ignore[call-overload]

    surface = np.median(profiles[:, abs(offsets_px) > 0.7 * radius_px], axis=1)
    core = np.flatnonzero(abs(offsets_px) <= max(1.5, outline_width_px * 0.35))
    deepest = core[profiles[:, core].argmin(1)]
    each = np.arange(len(profiles))
    floor = profiles[each, deepest]
    if outline_width_px > 7:  # A wide crack has a floor, whose darkest speck is not its level.
        floor = np.median(profiles[:, core], axis=1)
    above = profiles - ((surface + floor) / 2)[:, None]
    places = np.arange(len(offsets_px))
    left = np.where((above > 0) & (places < deepest[:, None]), places, -1).max(1)
    right = np.where((above > 0) & (places > deepest[:, None]), places, len(places)).min(1)
    clear = (left >= 0) & (right < len(places)) & (surface - floor > MIN_CONTRAST * surface)
    each, left, right = each[clear], left[clear], right[clear]
    left_edge = left + above[each, left] / (above[each, left] - above[each, left + 1])
    right_edge = right - above[each, right] / (above[each, right] - above[each, right - 1])
    widths: Array = (right_edge - left_edge) * sample_px
    return widths if clear.mean() >= 0.3 else widths[:0]
