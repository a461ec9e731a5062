"""GIS vector layers, read through GDAL and converted to WGS 84."""

import math
import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.errors import InputError
from roadsight.io.column_names import map_column_names, normalize_column_name
from roadsight.io.documents import read_json
from roadsight.io.projections import convert_to_degrees, parse_crs
from roadsight.io.tables import Table
from roadsight.io.workbooks import format_cell

SUFFIXES = {".geojson", ".json", ".gpkg", ".shp", ".fgb", ".zip"}
SHAPEFILE_NAME_LENGTH = 10
_LINKED_CRS = re.compile(rb'"crs"\s*:\s*\{[^}]{0,1000}"(href|url)"\s*:', re.IGNORECASE)
"""GDAL would download it."""


@dataclass(frozen=True)
class Layer:
    table: Table
    geometries: Array
    """Shapely geometries in longitude and latitude, or None for a feature without one."""
    measures: Array | None = None
    """The M value of each vertex, in the order of `shapely.get_coordinates`; NaN where there is none."""


def read_layer(
    path: Path,
    columns: Mapping[str, str],
    crs: str | None,
    expected_columns: Collection[str] = (),
    is_linear: bool = False,
) -> Layer:
    """Read the first layer of those with the most `expected_columns`. `crs` applies if the file states none.

    With `is_linear`, a layer of lines is preferred and its M values are read.
    """
    import pyogrio
    import shapely

    if not path.exists():
        raise InputError(f"{path}: no such file.")
    if path.suffix.lower() in (".geojson", ".json") and _LINKED_CRS.search(path.read_bytes()):
        raise InputError(f'{path.name}: its crs is a link, which is not followed. Remove it, and set crs = "EPSG:...".')
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "Measured .M. geometry types|.*too many members|.*unregistered extension .geoarrow"
            )
            dataset, info = _select_layer(path, columns, expected_columns, is_linear)
            options = {"DATE_AS_STRING": "YES"} if info["driver"] == "GeoJSON" else {}
            _, feature_ids, wkb, values = pyogrio.raw.read(
                dataset, layer=info["layer_name"], force_2d=True, return_fids=True, datetime_as_string=True, **options
            )
            geometries = shapely.from_wkb(wkb, on_invalid="ignore")
            if is_linear:
                geometries = _restore_measures(geometries, dataset, info["layer_name"])
    except (RuntimeError, ValueError, OSError, BadZipFile) as error:
        raise InputError(f"{path.name}: the file cannot be read ({str(error).split(';')[0]}).") from None
    fields = dict(zip(info["fields"], values, strict=True))
    if info["fid_column"]:
        fields.setdefault(info["fid_column"], feature_ids)
    features = _read_geojson_features(path, geometries) if info["driver"] == "GeoJSON" else []
    if features and "id" not in map(str.lower, fields) and all("id" in feature for feature in features):
        fields["id"] = feature_ids  # GDAL takes an integer `id` member as the feature id.
    full_names = _restore_field_names(list(fields), columns, expected_columns)
    names = map_column_names(full_names, columns)
    cells = {name: _format_values(column) for name, column in zip(names, fields.values(), strict=True) if name}
    headers = dict(zip(names, full_names, strict=True))
    coordinates = shapely.get_coordinates(geometries, include_m=True)
    xy, measures = coordinates[:, :2], coordinates[:, 2]
    if is_linear and features:  # GDAL drops the fourth number of a GeoJSON position.
        positions = [p for f in features for p in _flatten_positions((f.get("geometry") or {}).get("coordinates", []))]
        if len(positions) == len(xy):
            measures = np.array([p[3] if p[3:] and isinstance(p[3], int | float) else np.nan for p in positions], float)
    degrees = convert_to_degrees(xy, _select_crs(info["crs"], crs, xy, path), path)
    return Layer(
        Table(path, cells, list(range(1, len(geometries) + 1)), headers, has_typed_numbers=True),
        shapely.set_coordinates(shapely.force_2d(geometries), degrees),
        measures if is_linear else None,
    )


def _select_layer(
    path: Path, columns: Mapping[str, str], expected_columns: Collection[str], is_linear: bool
) -> tuple[str, dict[str, Any]]:
    import pyogrio

    name = str(path.resolve())
    # pyogrio splits a path at "!", unless it is already in one of GDAL's virtual file systems.
    datasets = [f"/vsisubfile/0,{name}" if "!" in name else name]
    if path.suffix.lower() == ".zip":
        with ZipFile(path) as archive:
            members = [PurePosixPath(member) for member in archive.namelist()]
        datasets = [
            f"/vsizip/{{{name}}}/{member}"
            for member in members
            if member.suffix.lower() in SUFFIXES - {".zip", ".json"} and not member.name.startswith(".")
        ] or datasets
    layers = [
        (dataset, pyogrio.read_info(dataset, layer=layer_name))
        for dataset in datasets
        for layer_name, geometry_type in pyogrio.list_layers(dataset)
        if geometry_type
    ]
    if not layers:
        raise InputError(f"{path.name}: no layer has geometry.")

    def rank_layer(layer: tuple[str, dict[str, Any]]) -> tuple[bool, int]:
        names = map_column_names(_restore_field_names(list(layer[1]["fields"]), columns, expected_columns), columns)
        return is_linear and "LineString" in layer[1]["geometry_type"], len(set(names) & set(expected_columns))

    return max(layers, key=rank_layer)


def _read_geojson_features(path: Path, geometries: Array) -> list[Any]:
    """Return the features of a FeatureCollection, and refuse one that GDAL skipped without an error."""
    try:
        features = list(read_json(path)["features"])
    except (InputError, LookupError, TypeError):  # GDAL also reads a single feature, and a zip archive.
        return []
    for index, feature in enumerate(features):
        if not isinstance(feature, dict) or (len(features) > len(geometries) and feature.get("type") != "Feature"):
            raise InputError(f'{path.name}, feature {index + 1}: its type is not "Feature".')
    for index, (feature, geometry) in enumerate(zip(features, geometries, strict=False)):
        if geometry is None and isinstance(feature.get("geometry"), dict) and feature["geometry"].get("coordinates"):
            raise InputError(f"{path.name}, feature {index + 1}: the geometry is not valid GeoJSON.")
    return features


def _flatten_positions(coordinates: Any) -> list[list[Any]]:
    if not isinstance(coordinates, list) or not coordinates:
        return []
    if not isinstance(coordinates[0], list):
        return [coordinates]
    return [position for part in coordinates for position in _flatten_positions(part)]


def _restore_field_names(fields: list[str], columns: Mapping[str, str], expected_columns: Collection[str]) -> list[str]:
    """Restore the expected names that a Shapefile truncated."""
    full_names = {normalize_column_name(name) for name in fields}
    truncated = {
        name[:SHAPEFILE_NAME_LENGTH].lower(): name
        for name in (*expected_columns, *columns.values())
        if normalize_column_name(name) not in full_names
    }
    return [truncated.get(name.lower(), name) for name in fields]


def _select_crs(file_crs: str | None, default_crs: str | None, xy: Array, path: Path) -> str | None:
    if not file_crs:
        return default_crs
    system = parse_crs(file_crs, path)
    is_undefined = system.is_engineering or system.name.lower().startswith("undefined")
    # GDAL reports WGS 84 for a GeoJSON file that states no CRS, even if its coordinates are projected.
    is_implausible = system.is_geographic and bool((abs(xy) > 360).any())
    return default_crs if is_undefined or is_implausible else file_crs


def _restore_measures(geometries: Array, dataset: str, layer_name: str) -> Array:
    """Replace the geometries that have M values. pyogrio keeps those only in its Arrow interface."""
    import nanoarrow
    import pyogrio
    import shapely

    with pyogrio.raw.open_arrow(dataset, layer=layer_name, columns=[]) as (_, stream):
        batch = nanoarrow.ArrayStream(stream).read_all()
        wkb = batch.child(batch.n_children - 1).to_pylist()
    for index, encoded in enumerate(wkb):
        # ISO WKB adds 2000 to the type code for M, and 3000 for ZM. Codes over 7 are curves.
        dimensions, type_code = divmod(int.from_bytes(encoded[1:5], "little"), 1000) if encoded else (0, 0)
        if dimensions in (2, 3):
            if type_code > 7:
                raise ValueError(f"feature {index + 1} is a curve with M values: convert it to straight segments")
            geometries[index] = shapely.from_wkb(encoded, on_invalid="ignore")
    return geometries


def _format_values(column: Array) -> list[str]:
    values = (column.astype(str).astype(float) if column.dtype == np.float32 else column).tolist()
    return [
        "" if value is None or (isinstance(value, float) and math.isnan(value)) else format_cell(value).strip()
        for value in values
    ]
