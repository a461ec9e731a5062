"""Distances and directions on the WGS 84 ellipsoid. A position is (..., 2) of latitude and longitude."""

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from roadsight.core.arrays import Array

if TYPE_CHECKING:
    from pyproj import Geod, Transformer

OPPOSED_COSINE = -0.2
"""Headings more than about 100 degrees apart are opposed."""


def convert_to_geocentric_m(positions: Array) -> Array:
    """Return (..., 3) of earth-centred coordinates, in which short distances are Euclidean."""
    if not np.size(positions):
        return np.empty((*np.shape(positions)[:-1], 3))
    latitudes, longitudes = np.reshape(positions, (-1, 2)).T
    x, y, z = _convert_arguments(longitudes, latitudes, np.zeros(len(latitudes)))
    points_m = _get_geocentric_transformer().transform(x, y, z)
    return np.column_stack(points_m).reshape(*np.shape(positions)[:-1], 3)


def compute_distance_m(start: Array, end: Array) -> Array:
    return _solve_inverse(start, end)[1]


def compute_heading_deg(start: Array, end: Array) -> Array:
    """Return the azimuth at `start`, clockwise from north."""
    return _solve_inverse(start, end)[0] % 360


def offset_positions(positions: Array, headings_deg: Array | float, distances_m: Array | float) -> Array:
    """Return the positions that lie `distances_m` from `positions` along `headings_deg`."""
    arrays = np.broadcast_arrays(positions[..., 1], positions[..., 0], headings_deg, distances_m)
    longitudes, latitudes, _ = _get_ellipsoid().fwd(*_convert_arguments(*arrays))
    return np.column_stack([latitudes, longitudes]).reshape(*arrays[0].shape, 2)


def are_headings_opposed(first_deg: Array | float, second_deg: Array | float) -> Array:
    """Return whether two headings point in opposite directions. A NaN heading opposes none."""
    return np.asarray(np.cos(np.radians(np.subtract(first_deg, second_deg))) < OPPOSED_COSINE)


def compute_heading_vectors(positions: Array, headings_deg: Array) -> Array:
    """Return the geocentric unit vector along each heading, or zero where the heading is NaN."""
    steps_m = convert_to_geocentric_m(offset_positions(positions, headings_deg, 1)) - convert_to_geocentric_m(positions)
    return np.where(np.isfinite(steps_m), steps_m, 0)


def _solve_inverse(start: Array, end: Array) -> tuple[Array, Array]:
    arrays = np.broadcast_arrays(start[..., 1], start[..., 0], end[..., 1], end[..., 0])
    if not arrays[0].size:
        return np.empty(arrays[0].shape), np.empty(arrays[0].shape)
    azimuths_deg, _, distances_m = _get_ellipsoid().inv(*_convert_arguments(*arrays))
    return np.reshape(azimuths_deg, arrays[0].shape), np.reshape(distances_m, arrays[0].shape)


def _convert_arguments(*arrays: Array) -> list[Any]:
    """Flatten arrays for pyproj, which needs a scalar in place of an array of one element."""
    return [array.item() if array.size == 1 else array.astype(float).ravel() for array in arrays]


@cache
def _get_ellipsoid() -> "Geod":
    from pyproj import Geod

    return Geod(ellps="WGS84")


@cache
def _get_geocentric_transformer() -> "Transformer":
    from pyproj import Transformer

    return Transformer.from_pipeline("+proj=cart +ellps=WGS84")
