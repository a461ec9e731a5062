"""Linear referencing: the chainage of a position on the owner's centre lines."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from roadsight.core.arrays import Array
from roadsight.geometry import geodesy
from roadsight.geometry.candidates import select_group_minima
from roadsight.geometry.routes import get_bearing_deg, normalize_direction, normalize_route
from roadsight.io.centre_lines import Segment, read_segments

if TYPE_CHECKING:
    import pyproj
    import shapely

MAX_OFFSET_M = 50
"""A position farther than this from every line has no chainage."""
CROSSING_PENALTY_M = 25
"""Added to the offset from a line at right angles to the heading, so that GPS error does not select it."""
CHUNK_SIZE = 10_000
EARTH_DIAMETER_M = 12_742_000


class LineLocations(NamedTuple):
    """One element for each position."""

    segments: list[Segment | None]
    chainages_m: Array
    """NaN where the segment is None."""
    headings_deg: Array
    """The heading of increasing chainage."""


class _Edges(NamedTuple):
    """The straight lines between consecutive vertices, in a conformal projection centred on the network."""

    projection: "pyproj.Proj"
    tree: "shapely.STRtree"
    segment_indices: Array
    positions: Array
    """(edges, 2, 2): the start and end position."""
    chainages_m: Array
    """(edges, 2)."""
    headings_deg: Array


class CentreLines:
    """A road network. Route and direction arguments may be in any spelling that `geometry.routes` accepts."""

    def __init__(self, segments: Sequence[Segment], has_route_names: bool = True) -> None:
        self.segments = sorted(segments, key=lambda segment: (normalize_route(segment.route), segment.start_m))
        self.has_route_names = has_route_names
        self._routes: dict[str, list[Segment]] = defaultdict(list)
        for segment in self.segments:
            self._routes[normalize_route(segment.route)].append(segment)

    @classmethod
    def read(cls, path: Path, columns: Mapping[str, str], crs: str | None) -> Self:
        return cls(*read_segments(path, columns, crs))

    @property
    def route_count(self) -> int:
        return len(self._routes)

    def get_segments(self, route: str | None, direction: str | None = None) -> list[Segment]:
        """Return the route's segments by increasing chainage, less those of another carriageway than `direction`.

        A file with a single route that it does not name matches every `route`.
        """
        is_implied = self.route_count == 1 and not (route and self.has_route_names)
        segments = self.segments if is_implied else self._routes.get(normalize_route(route or ""), [])
        key = normalize_direction(direction or "")
        if key and any(normalize_direction(segment.direction) == key for segment in segments):
            return [segment for segment in segments if normalize_direction(segment.direction) in (key, "")]
        return segments

    def locate_positions(
        self, positions: Array, routes: Sequence[str | None], headings_deg: Array | None = None
    ) -> LineLocations:
        """Project each position on the nearest line. A position with a route is matched to that route only."""
        headings_deg = np.full(len(positions), np.nan) if headings_deg is None else headings_deg
        codes = {key: code for code, key in enumerate(self._routes)}
        # -1 matches every route, and -2 none.
        unknown_code = -2 if self.has_route_names else -1
        route_codes = np.array([codes.get(normalize_route(route), unknown_code) if route else -1 for route in routes])
        segment_codes = np.array([codes[normalize_route(segment.route)] for segment in self.segments])
        segment_bearings_deg = np.array([get_bearing_deg(segment.direction) for segment in self.segments], float)
        edge_indices, fractions = np.full(len(positions), -1), np.full(len(positions), np.nan)
        edges = self._edges
        for start in range(0, len(positions), CHUNK_SIZE):
            rows, candidates, offsets_m, along = self._find_candidates(positions[start : start + CHUNK_SIZE])
            rows += start
            segment_indices = edges.segment_indices[candidates]
            crossing = np.nan_to_num(np.sin(np.radians(headings_deg[rows] - edges.headings_deg[candidates])) ** 2)
            opposed = geodesy.are_headings_opposed(headings_deg[rows], segment_bearings_deg[segment_indices])
            is_allowed = (route_codes[rows] == -1) | (route_codes[rows] == segment_codes[segment_indices])
            # The nearest edge of each segment is found first, so that the heading cannot move a chainage in a bend.
            nearest = select_group_minima(rows * len(self.segments) + segment_indices, offsets_m)
            nearest = nearest[is_allowed[nearest]]
            costs_m = offsets_m + CROSSING_PENALTY_M * (opposed + crossing * (route_codes[rows] == -1))
            best = nearest[select_group_minima(rows[nearest], costs_m[nearest])]
            edge_indices[rows[best]], fractions[rows[best]] = candidates[best], along[best]
        starts_m, ends_m = edges.chainages_m[edge_indices].T
        is_located = edge_indices >= 0
        return LineLocations(
            [self.segments[edges.segment_indices[index]] if index >= 0 else None for index in edge_indices.tolist()],
            starts_m + fractions * (ends_m - starts_m),
            np.where(is_located, edges.headings_deg[edge_indices], np.nan),
        )

    def _find_candidates(self, positions: Array) -> tuple[Array, Array, Array, Array]:
        """Return the position index, edge index, offset in m and fraction along the edge, for each pair in range."""
        import shapely

        edges = self._edges
        points = shapely.points(*edges.projection(positions[:, 1].tolist(), positions[:, 0].tolist()))
        # The stereographic scale factor grows with the distance from the projection's centre.
        scales = 1.01 + (shapely.get_coordinates(points) ** 2).sum(1) / EARTH_DIAMETER_M**2
        rows, candidates = edges.tree.query(points, "dwithin", MAX_OFFSET_M * scales)
        fractions = shapely.line_locate_point(edges.tree.geometries[candidates], points[rows], normalized=True)
        starts, ends = edges.positions[candidates].transpose(1, 0, 2)
        feet = starts + fractions[:, None] * ((ends - starts + 180) % 360 - 180)
        offsets_m = geodesy.compute_distance_m(positions[rows], feet)
        in_range = offsets_m <= MAX_OFFSET_M
        return rows[in_range], candidates[in_range], offsets_m[in_range], fractions[in_range]

    @cached_property
    def _edges(self) -> _Edges:
        import pyproj
        import shapely

        vertices = [_densify_segment(segment) for segment in self.segments]
        positions, chainages_m = (np.concatenate(arrays) for arrays in zip(*vertices, strict=True))
        owners = np.repeat(np.arange(len(vertices)), [len(chainages) for _, chainages in vertices])
        starts = np.flatnonzero((owners[:-1] == owners[1:]) & np.diff(positions, axis=0).any(1))
        pairs = np.column_stack([starts, starts + 1])
        latitude, longitude = positions[len(positions) // 2]
        projection = pyproj.Proj(proj="sterea", lat_0=latitude, lon_0=longitude, ellps="WGS84")
        projected_m = np.column_stack(projection(positions[:, 1], positions[:, 0]))
        tree = shapely.STRtree(shapely.linestrings(projected_m[pairs]))
        headings_deg = geodesy.compute_heading_deg(positions[starts], positions[starts + 1])
        return _Edges(projection, tree, owners[starts], positions[pairs], chainages_m[pairs], headings_deg)


def _densify_segment(segment: Segment, max_step_deg: float = 0.005) -> tuple[Array, Array]:
    """Subdivide long edges, which are straight in degrees but curved in the projection."""
    vertices = np.column_stack([segment.positions, segment.chainages_m])
    vertices[:, 1] = np.unwrap(vertices[:, 1], period=360)
    step_counts = np.ceil(abs(np.diff(vertices[:, :2], axis=0)).max(1) / max_step_deg).clip(1)
    if step_counts.max() > 1:
        knots = np.r_[0, step_counts.cumsum()]
        vertices = np.column_stack([np.interp(np.arange(knots[-1] + 1), knots, column) for column in vertices.T])
    return vertices[:, :2], vertices[:, 2]
