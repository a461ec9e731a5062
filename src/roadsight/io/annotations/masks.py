"""Mask images: class codes, black and white, or the colours and values of a label map."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.errors import InputError
from roadsight.io.annotations.label_maps import BACKGROUND_NAMES, Colour, LabelMap, find_label_map, normalize_name
from roadsight.io.annotations.matching import MASK_SUFFIXES, SidecarFinder
from roadsight.io.annotations.records import infer_upright, warn_of_assumed_orientation
from roadsight.io.annotations.shapes import Shape, convert_bitmap_to_shapes
from roadsight.io.images import SUFFIXES, apply_orientation, open_image, read_image_geometry, read_orientation
from roadsight.io.writing import read_directory_type

IGNORE_VALUE = 255
VOC_IGNORE_COLOUR = (224, 224, 192)
MAX_CODE = 32
"""A greater value is a grey level, not a class code."""
MAX_DISCRETE_LEVELS = 8
"""A mask with more grey levels is a black-and-white mask that was resampled or compressed."""
IGNORE_NAMES = {"ignore", "void"}
REGION_GAP_PX = 9
"""Pixels of one class that lie this close form one shape."""


@dataclass(frozen=True)
class _Raster:
    values: Array
    """Grey levels, palette indices, or indices into `colours` for an RGB mask."""
    colours: dict[int, Colour]
    """The colour of each value that occurs."""
    is_rgb: bool = False


def read_mask(path: Path, image: Path) -> Array:
    """Return the upright class codes. White reads as 1 in a black-and-white mask, and ignored pixels as 0."""
    codes = _read_codes(path, image)
    return np.where(codes == IGNORE_VALUE, np.uint8(0), codes)


def read_ignored_pixels(path: Path, image: Path) -> Array:
    """Return a boolean array, true where the mask marks the class as unknown."""
    if label_map := get_label_map(path.parent):
        raster = _read_aligned_raster(path, image)
        names = _name_values(path, raster, label_map)
        return np.isin(raster.values, [value for value in names if normalize_name(names[value]) in IGNORE_NAMES])
    return _read_codes(path, image) == IGNORE_VALUE


def read_mask_shapes(path: Path, image: Path, label_map: LabelMap) -> list[Shape]:
    """Return a polygon for each region, so that the label map's class names are mapped like any others."""
    raster, shapes = _read_aligned_raster(path, image), []
    for value, name in _name_values(path, raster, label_map).items():
        if normalize_name(name) in BACKGROUND_NAMES | IGNORE_NAMES:
            continue
        bitmap = (raster.values == value).view(np.uint8)
        dilated = cv2.dilate(bitmap, np.ones((REGION_GAP_PX, REGION_GAP_PX)))
        _, regions, statistics, _ = cv2.connectedComponentsWithStats(dilated)
        for index, (left, top, width, height, _) in enumerate(statistics[1:], 1):
            window = np.s_[top : top + height, left : left + width]
            shapes += convert_bitmap_to_shapes(name, (regions[window] == index) & bitmap[window], (left, top))
    return shapes


get_label_map = cache(find_label_map)


def clear_mask_caches() -> None:
    """Clear the cached properties of each mask directory, since its files may have changed."""
    for function in (get_label_map, _uses_ignore_value, _are_masks_upright):
        function.cache_clear()


def _read_codes(path: Path, image: Path) -> Array:
    raster = _read_aligned_raster(path, image)
    levels = raster.colours.keys() - {0}
    if not raster.is_rgb and max(levels - {IGNORE_VALUE}, default=0) <= MAX_CODE:
        if not _is_black_and_white(path, raster):
            return raster.values.astype(np.uint8)
    elif (
        raster.is_rgb
        or (len(levels) <= MAX_DISCRETE_LEVELS and max(levels) - min(levels) > MAX_CODE)
        or max(levels) < 128
    ):
        listing = ", ".join(str(raster.colours[level] if raster.is_rgb else level) for level in sorted(levels)[:5])
        raise InputError(
            f"{path}: the mask holds {listing}, and no label map names its colours. Put a labelmap.txt beside the "
            "mask directory, with a line such as crack:255,0,0 for each class."
        )
    return (raster.values > 127).view(np.uint8)


def _is_black_and_white(path: Path, raster: _Raster) -> bool:
    return (
        raster.colours.keys() - {0} == {IGNORE_VALUE}
        and raster.colours[IGNORE_VALUE] != VOC_IGNORE_COLOUR
        and not _uses_ignore_value(path.parent)
    )


@cache
def _uses_ignore_value(directory: Path) -> bool:
    """Return whether any mask holds 255 beside class codes. If so, 255 means "ignore" in all, and never white."""
    for path in sorted(directory.glob("[!.]*")):
        if path.suffix.lower() in MASK_SUFFIXES[:4] and not (raster := _read_raster(path)[0]).is_rgb:
            codes = raster.colours.keys() - {IGNORE_VALUE}
            if IGNORE_VALUE in raster.colours and 0 < max(codes, default=0) <= MAX_CODE:
                return True
    return False


def _name_values(path: Path, raster: _Raster, label_map: LabelMap) -> dict[int, str]:
    by_colour = {(0, 0, 0): "background", VOC_IGNORE_COLOUR: "ignore"} | label_map.names_by_colour
    by_index = {0: "background", IGNORE_VALUE: "ignore"} | label_map.names_by_index
    if label_map.names_by_colour and set(raster.colours.values()) <= by_colour.keys():
        return {value: by_colour[colour] for value, colour in raster.colours.items()}
    if IGNORE_VALUE not in label_map.names_by_index and _is_black_and_white(path, raster):
        by_index[IGNORE_VALUE] = by_index.get(1, "white")
    if not raster.is_rgb and raster.colours.keys() <= by_index.keys():
        return {value: by_index[value] for value in raster.colours}
    by_colour.setdefault((IGNORE_VALUE,) * 3, "ignore")
    if unknown := [colour for colour in raster.colours.values() if colour not in by_colour]:
        raise InputError(
            f"{path}: {label_map.path.name} does not name the colour {unknown[-1]}. "
            "Add it, or export the mask again without smoothing or JPEG compression."
        )
    return {value: by_colour[colour] for value, colour in raster.colours.items()}


def _read_aligned_raster(path: Path, image: Path) -> _Raster:
    (raster, has_orientation), geometry = _read_raster(path), read_image_geometry(image)
    height, width = raster.values.shape
    if (width, height) not in (geometry.size_px, geometry.stored_size_px):
        raise InputError(
            f"{path}: the mask is {width} x {height} px, but {image.name} is "
            f"{geometry.size_px[0]} x {geometry.size_px[1]}. Export it at the image's size."
        )
    is_upright = infer_upright((width, height), geometry)
    if is_upright is None:
        is_upright = has_orientation or geometry.orientation == 1 or _are_masks_upright(path.parent, image.parent)
    values = raster.values if is_upright else apply_orientation(raster.values, geometry.orientation)
    return _Raster(values, raster.colours, raster.is_rgb)


@cache
def _are_masks_upright(mask_directory: Path, image_directory: Path) -> bool:
    """Decide by a mask whose size shows it. Without one, annotation tools and roadsight write upright masks."""
    finder = SidecarFinder()
    for image in sorted(image_directory.glob("[!.]*")):
        if image.suffix.lower() in SUFFIXES and (mask := finder.find_mask(image)):
            is_upright = infer_upright(read_image_geometry(mask).size_px, read_image_geometry(image))
            if is_upright is not None:
                return is_upright
    if get_label_map(mask_directory) or any(map(read_directory_type, mask_directory.absolute().parents)):
        return True
    warn_of_assumed_orientation(mask_directory)
    return False


def _read_raster(path: Path) -> tuple[_Raster, bool]:
    """Return the mask with its own EXIF orientation applied, and whether it has one."""
    with open_image(path) as file:
        orientation = read_orientation(file)
        palette = np.resize(file.getpalette() or 0, (256, 3)) if file.mode == "P" else None
        is_single_band = file.mode in ("P", "L", "I", "F") or file.mode.startswith("I;16")
        values = apply_orientation(np.asarray(file if is_single_band else file.convert("RGBA")), orientation)
    if values.ndim == 3:
        rgb, alpha = values[..., :3], values[..., 3]
        values = alpha if not rgb.any() and not alpha.all() else np.where(alpha[..., None] > 0, rgb, np.uint8(0))
    if values.ndim == 3 and np.ptp(values, axis=-1).max() > (MAX_CODE if file.format == "JPEG" else 0):
        packed, indices = np.unique(values @ np.array([1 << 16, 1 << 8, 1]), return_inverse=True)
        colours = {index: tuple(int(colour).to_bytes(3)) for index, colour in enumerate(packed)}
        return _Raster(indices.reshape(values.shape[:2]), colours, is_rgb=True), orientation != 1
    values = values[..., 0] if values.ndim == 3 else values
    if values.dtype != np.uint8:  # 65535 and -1 are the 255 of wider types.
        values = np.where((values >= 0) & (values < IGNORE_VALUE), values, IGNORE_VALUE).round().astype(np.uint8)
    levels = np.flatnonzero(cv2.calcHist([values], [0], None, [256], [0, 256])).tolist()
    if palette is not None and _is_grey_palette(palette[levels], levels):
        values, levels, palette = palette[:, 0].astype(np.uint8)[values], palette[levels, 0].tolist(), None
    colours = {level: (level,) * 3 if palette is None else tuple(palette[level].tolist()) for level in levels}
    return _Raster(values, colours), orientation != 1


def _is_grey_palette(colours: Array, indices: list[int]) -> bool:
    """Return whether the palette only compresses a grey mask, as PNG optimisers do: its indices are arbitrary."""
    levels = set(colours[:, 0].tolist())
    if (colours != colours[:, :1]).any() or len(levels) < len(indices):
        return False
    return max(indices) <= 1 if levels <= {0, IGNORE_VALUE} else max(levels - {IGNORE_VALUE}) <= MAX_CODE
