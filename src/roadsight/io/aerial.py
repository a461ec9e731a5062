"""The scale of a drone image, from the height and the focal length in its metadata."""

import math
import re

from PIL import ExifTags

from roadsight.io.image_headers import MetadataBlocks

FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
MAX_TILT_DEG = 5
"""From the nadir. An image that is tilted further has no uniform scale."""
MIN_HEIGHT_M = 1


def compute_aerial_scale(blocks: MetadataBlocks) -> float | None:
    """Return mm_per_px for a nadir image with an XMP height above ground and a 35 mm equivalent focal length."""
    height_m = _find_number(blocks.xmp_packet, b"AboveGroundAltitude|RelativeAltitude")
    if height_m is None or height_m < MIN_HEIGHT_M or not all(isinstance(side, int) for side in blocks.size_px):
        return None
    short_side_px, long_side_px = sorted(blocks.size_px)
    pitch_deg = _find_number(blocks.xmp_packet, b"GimbalPitchDegree|CameraPitchDegree")
    focal_length_mm = blocks.exif_tags.get(ExifTags.Base.FocalLengthIn35mmFilm)
    if (pitch_deg is not None and abs(pitch_deg + 90) > MAX_TILT_DEG) or not isinstance(focal_length_mm, int | float):
        return None
    if long_side_px > 1.6 * short_side_px:  # A 16:9 image is a crop of a 4:3 sensor, at its full width.
        short_side_px = long_side_px * 3 // 4
    focal_length_px = focal_length_mm * math.hypot(short_side_px, long_side_px) / FULL_FRAME_DIAGONAL_MM
    return round(1000 * height_m / focal_length_px, 3) if focal_length_px > 0 else None


def _find_number(xmp: bytes, names: bytes) -> float | None:
    """XMP holds a property as an attribute or as an element."""
    match = re.search(rb":(?:%b)(?:=[\"']|>)\s*([+-]?\d+(?:\.\d+)?)[\"'<]" % names, xmp)
    return float(match[1]) if match else None
