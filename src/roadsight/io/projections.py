"""Conversion from a coordinate reference system (CRS) to WGS 84."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.errors import InputError

if TYPE_CHECKING:
    from pyproj import CRS

AREA_MARGIN_DEG = 1
"""Owners use a CRS slightly beyond its official area of use."""


def parse_crs(crs: str, source: Path) -> "CRS":
    import pyproj

    try:
        return pyproj.CRS(crs)
    except pyproj.exceptions.CRSError:
        raise InputError(
            f'{source.name}: the coordinate system "{crs[:60]}" is not known. Set it as crs = "EPSG:27700".'
        ) from None


def convert_to_degrees(xy: Array, crs: str | None, source: Path) -> Array:
    """Convert (n, 2) of easting and northing to longitude and latitude. Without `crs`, only validate them."""
    degrees = _transform_coordinates(xy, crs, source) if crs else xy
    if (abs(degrees) > 180).any():
        if crs and parse_crs(crs, source).is_projected:
            raise InputError(f"{source.name}: the coordinates are outside the range of {parse_crs(crs, source).name}.")
        raise InputError(
            f"{source.name}: the coordinates are projected, but the file names no coordinate system for them. "
            'Set it in the settings, as crs = "EPSG:27700".'
        )
    if (abs(degrees[:, 1]) > 90).any():
        raise InputError(f"{source.name}: a latitude is over 90, so latitude and longitude look swapped.")
    return degrees


def order_axes(xy: Array, crs: str, source: Path) -> Array:
    """Return columns named x and y as easting and northing.

    x is the axis that the CRS calls X, which is north in EPSG:6677 and EPSG:2180. A GIS writes the easting as x
    in every CRS, so that order is used where it alone puts most points within the area of use.
    """
    system = parse_crs(crs, source)
    if not any(axis.abbrev.upper() == "X" and axis.direction in ("north", "south") for axis in system.axis_info):
        return xy
    # PROJ keeps the official order for axes that point south and west.
    is_x_first = system.axis_info[0].direction == "south"
    official = xy if is_x_first else xy[:, ::-1]
    is_valid = ~np.isnan(xy).any(1)
    if area := system.area_of_use:
        minimum, maximum = np.reshape(area.bounds, (2, 2)) + [[-AREA_MARGIN_DEG], [AREA_MARGIN_DEG]]
        official_count, gis_count = (
            ((degrees >= minimum) & (degrees <= maximum)).all(1).sum()
            for degrees in (_transform_coordinates(order[is_valid], crs, source) for order in (official, xy))
        )
        if official_count < is_valid.sum() / 2 < gis_count:
            return xy
    return official


def _transform_coordinates(xy: Array, crs: str, source: Path) -> Array:
    import pyproj

    pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
    try:
        transformer = pyproj.Transformer.from_crs(parse_crs(crs, source), 4326, always_xy=True)
    except pyproj.exceptions.ProjError:
        raise InputError(f'{source.name}: the coordinate system "{crs[:60]}" cannot be converted to WGS 84.') from None
    degrees = np.column_stack(transformer.transform(xy[:, 0].tolist(), xy[:, 1].tolist()))
    return np.where(np.isnan(xy), np.nan, degrees)
