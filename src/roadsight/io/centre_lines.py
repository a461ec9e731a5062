"""The owner's centre-line segments, with their identifiers and chainages."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.errors import InputError
from roadsight.geometry.geodesy import compute_distance_m, convert_to_geocentric_m
from roadsight.geometry.routes import normalize_direction, normalize_route
from roadsight.io.layers import read_layer
from roadsight.io.tables import Table

ID_COLUMNS = ("segment_id", "section_id", "link_id", "id")
EXPECTED_COLUMNS = ("segment_id", "section_id", "route", "direction", "start_m", "end_m", "route_id", "begin_point")
MEASURE_COLUMNS = (("begin_point", "end_point"), ("from_measure", "to_measure"), ("bmp", "emp"))
"""Pairs of columns that state no unit. The first is HPMS's."""
MEASURE_UNITS_M = (1, 1000, 1609.344, 0.3048)
"""M values may be in metres, kilometres, miles or feet."""
MEASURE_SCALE_TOLERANCE = 1.25
JOIN_TOLERANCE_M = 1


@dataclass(frozen=True, eq=False)
class Segment:
    """One unbroken line, with its vertices in order of increasing chainage."""

    segment_id: str
    route: str
    positions: Array
    """(vertices, 2) of latitude and longitude."""
    chainages_m: Array
    direction: str = ""
    """The carriageway's direction of travel, or empty for both."""
    attributes: Mapping[str, str] = field(default_factory=dict)
    """The feature's fields, by normalized column name."""

    @property
    def start_m(self) -> float:
        return float(self.chainages_m[0])

    @property
    def end_m(self) -> float:
        return float(self.chainages_m[-1])

    def interpolate_positions(self, chainages_m: Array) -> Array:
        """Return (n, 2) of latitude and longitude. A chainage beyond an end gives that end."""
        latitudes = np.interp(chainages_m, self.chainages_m, self.positions[:, 0])
        longitudes = np.interp(chainages_m, self.chainages_m, np.unwrap(self.positions[:, 1], period=360))
        return np.column_stack([latitudes, np.where(abs(longitudes) > 180, (longitudes + 180) % 360 - 180, longitudes)])

    def extract_positions(self, start_m: float, end_m: float) -> Array:
        """Return the vertices from `start_m` to `end_m`, with both ends interpolated."""
        first, last = self.interpolate_positions(np.array([start_m, end_m]))
        return np.vstack([first, self.positions[(self.chainages_m > start_m) & (self.chainages_m < end_m)], last])


def read_segments(path: Path, columns: Mapping[str, str], crs: str | None) -> tuple[list[Segment], bool]:
    """Return the segments, and whether the file names their routes."""
    layer = read_layer(path, columns, crs, EXPECTED_COLUMNS, is_linear=True)
    table = layer.table
    features = _split_features(table, layer.geometries, layer.measures)
    if not features:
        raise InputError(f"{path.name}: the layer has no lines.")
    unit_m = _detect_measure_unit_m([_measure_span(part) for parts in features.values() for part in parts])
    segment_ids = table.get_texts(next((name for name in ID_COLUMNS if name in table), ID_COLUMNS[0]))
    routes, directions = table.get_texts("route" if "route" in table else "route_id"), table.get_texts("direction")
    starts_m, ends_m = _read_limits_m(table, features)
    spellings: dict[str, str] = {}
    segments: list[Segment] = []
    unreferenced: dict[tuple[str, str], list[Segment]] = defaultdict(list)
    for index, parts in features.items():
        route = spellings.setdefault(normalize_route(routes[index]), routes[index] or path.stem)
        attributes = {name: cells[index] for name, cells in table.cells.items()}
        try:
            lines, is_referenced = _assign_chainages(parts, unit_m, starts_m[index], ends_m[index])
        except ValueError as error:
            raise table.build_error(index, str(error)) from None
        (segments if is_referenced else unreferenced[route, normalize_direction(directions[index])]).extend(
            Segment(segment_ids[index] or str(index + 1), route, *line, directions[index], attributes) for line in lines
        )
    referenced_starts_m: dict[tuple[str, str], float] = {}
    for segment in segments:
        key = segment.route, normalize_direction(segment.direction)
        referenced_starts_m[key] = min(segment.start_m, referenced_starts_m.get(key, np.inf))
    for key, group in unreferenced.items():
        chain = _chain_segments(group)
        if chain and chain[-1].end_m <= referenced_starts_m.get(key, np.inf) * 1.01:
            segments += chain
        elif key[0] == path.stem and any(segment_ids):
            segments += [replace(segment, route=segment.segment_id) for segment in group]
        else:
            raise InputError(
                f'{path.name}: the lines of route "{key[0]}" do not form one unbroken line, so their chainage is '
                "not defined. Give one line for each route, or M values or a start_m for each of a route's lines."
            )
    return segments, any(routes)


def _split_features(table: Table, geometries: Array, measures: Array | None) -> dict[int, list[Array]]:
    """Return each feature's parts as (vertices, 4) of latitude, longitude, M value and distance along in m."""
    import shapely

    parts, feature_indices = shapely.get_parts(geometries, return_index=True)
    for index in feature_indices[shapely.get_type_id(parts) != shapely.GeometryType.LINESTRING]:
        raise table.build_error(int(index), f"a centre line must be a line, not a {geometries[index].geom_type}.")
    positions = shapely.get_coordinates(parts)[:, ::-1]
    measures = np.full(len(positions), np.nan) if measures is None else measures
    along_m = np.r_[0, compute_distance_m(positions[:-1], positions[1:]).cumsum()][: len(positions)]
    vertices = np.column_stack([positions, np.where(abs(measures) < 1e38, measures, np.nan), along_m])
    features: dict[int, list[Array]] = defaultdict(list)
    boundaries = shapely.get_num_coordinates(parts).cumsum()
    for index, part in zip(feature_indices.tolist(), np.split(vertices, boundaries)[:-1], strict=True):
        if len(part) and part[-1, 3] > part[0, 3]:
            features[index].append(part - (0, 0, 0, part[0, 3]))
    return features


def _measure_span(part: Array) -> tuple[float, float]:
    """Return the range of the part's M values, and the length in m over which they are given."""
    measured = part[~np.isnan(part[:, 2])]
    return (float(np.ptp(measured[:, 2])), float(np.ptp(measured[:, 3]))) if len(measured) else (0, 0)


def _read_limits_m(table: Table, features: dict[int, list[Array]]) -> tuple[list[float | None], list[float | None]]:
    """Return the chainages that the columns give for each feature's first and last vertex."""
    names = next((pair for pair in MEASURE_COLUMNS if set(pair) <= table.cells.keys()), None)
    if "start_m" in table or names is None:
        return table.parse_numbers("start_m"), table.parse_numbers("end_m")
    starts, ends = map(table.parse_numbers, names)
    spans = np.nan_to_num(abs(np.array(ends, float) - np.array(starts, float)))
    unit_m = _detect_measure_unit_m([(spans[i], sum(part[-1, 3] for part in parts)) for i, parts in features.items()])
    if np.isnan(unit_m):
        raise InputError(f"{table.path.name}: {names[0]} and {names[1]} are not distances in m, km, miles or feet.")
    return [value and value * unit_m for value in starts], [value and value * unit_m for value in ends]


def _detect_measure_unit_m(spans_and_lengths_m: list[tuple[float, float]]) -> float:
    """No GIS format stores the unit of M, so it is taken from the lengths of the lines. NaN if none fits."""
    scales = [length_m / span for span, length_m in spans_and_lengths_m if span and length_m]
    if not scales:
        return 1
    scale = float(np.median(scales))
    for unit_m in MEASURE_UNITS_M:
        if 1 / MEASURE_SCALE_TOLERANCE < scale / unit_m < MEASURE_SCALE_TOLERANCE:
            return unit_m
    return np.nan


def _assign_chainages(
    parts: list[Array], unit_m: float, start_m: float | None, end_m: float | None
) -> tuple[list[tuple[Array, Array]], bool]:
    """Return a feature's lines as positions and chainages, and whether the file states those chainages."""
    if all(all(_measure_span(part)) for part in parts):
        if not np.isnan(unit_m):
            lines = [_calibrate_part(part, unit_m) for part in parts]
            limits_m = min(line[1][0] for line in lines), max(line[1][-1] for line in lines)
            if start_m is None or min(abs(start_m - limit_m) for limit_m in limits_m) <= JOIN_TOLERANCE_M:
                return lines, True
        elif start_m is None:
            raise ValueError("the M values are not distances in m, km, miles or feet. Correct them, or give start_m.")
    chain = _chain_segments([Segment("", "", part[:, :2], part[:, 3]) for part in parts])
    if not chain:
        raise ValueError("a centre line must be one unbroken line. Join its parts, or give each its own start_m.")
    positions = np.vstack([segment.positions for segment in chain])
    along_m = np.concatenate([segment.chainages_m for segment in chain])
    if start_m is None or end_m is None or start_m == end_m:
        return [(positions, (start_m or 0) + along_m)], start_m is not None
    order = 1 if end_m > start_m else -1
    return [(positions[::order], np.interp(along_m, (0, along_m[-1]), (start_m, end_m))[::order])], True


def _calibrate_part(part: Array, unit_m: float) -> tuple[Array, Array]:
    """Interpolate the missing M values by distance, and order the vertices by increasing chainage."""
    along_m, (measures, measured_along_m) = part[:, 3], part[~np.isnan(part[:, 2]), 2:].T
    order = 1 if measures[-1] > measures[0] else -1
    beyond_m = along_m - along_m.clip(measured_along_m[0], measured_along_m[-1])
    interpolated_m = np.interp(along_m, measured_along_m, measures * unit_m) + order * beyond_m
    chainages_m = np.where(np.isnan(part[:, 2]), interpolated_m, part[:, 2] * unit_m)[::order]
    monotonic_m = np.maximum.accumulate(chainages_m)
    if (monotonic_m - chainages_m).max() > JOIN_TOLERANCE_M:
        raise ValueError("the M values both rise and fall along the line. Split the line where they reverse.")
    return part[::order, :2], monotonic_m


def _chain_segments(segments: list[Segment]) -> list[Segment] | None:
    """Join segments end to end in the direction of the first, with chainage from 0. None if they branch or break."""
    if len(segments) == 1:
        return segments
    from scipy.spatial import KDTree

    # Endpoint 2i is the start of segment i, and 2i + 1 is its end.
    endpoints_m = convert_to_geocentric_m(np.vstack([segment.positions[[0, -1]] for segment in segments]))
    neighbours: dict[int, int] = {}
    pairs = KDTree(endpoints_m).query_pairs(JOIN_TOLERANCE_M, output_type="ndarray")
    gaps_m = np.linalg.norm(endpoints_m[pairs[:, 0]] - endpoints_m[pairs[:, 1]], axis=1)
    for first, second in pairs[gaps_m.argsort(kind="stable")].tolist():
        if first // 2 != second // 2 and first not in neighbours and second not in neighbours:
            neighbours |= {first: second, second: first}
    entry = 0
    while entry in neighbours:
        entry = neighbours[entry] ^ 1
        if entry == 0:  # A closed ring starts at its first segment.
            break
    chain: list[Segment] = []
    while entry >= 0 and len(chain) < len(segments):
        segment, start_m = segments[entry // 2], chain[-1].end_m if chain else 0
        if chain and entry == 0 and chain[0].positions is segment.positions:
            break
        if entry % 2:
            segment = replace(
                segment, positions=segment.positions[::-1], chainages_m=segment.end_m - segment.chainages_m[::-1]
            )
        chain.append(replace(segment, chainages_m=start_m + segment.chainages_m))
        entry = neighbours.get(entry ^ 1, -1)
    return chain if len(chain) == len(segments) else None
