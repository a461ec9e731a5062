"""Bridge and joint inventories: tables, GIS layers and the US National Bridge Inventory."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.errors import InputError
from roadsight.geometry import geodesy
from roadsight.io import layers, nbi, projections, tables
from roadsight.io.column_names import normalize_column_name
from roadsight.io.coordinates import read_positions
from roadsight.io.tables import Table

ID_COLUMNS = ("asset_id", "bridge_id", "structure_id", "id")
TEXT_COLUMNS = ("joint_id", "route", "direction", "name")
NUMBER_COLUMNS = {"capacity_mm": (0.001, 1e5), "expansion_length_m": (0.001, 1e5), "structure_length_m": (0, 1e6)}
POSITION_COLUMNS = ({"latitude", "longitude"}, {"x", "y"}, {"easting", "northing"}, {"lat_016", "long_017"}, {"wkt"})
CONCRETE_NAMES = {"concrete", "reinforced_concrete", "prestressed_concrete", "rc", "psc"}


@dataclass(frozen=True)
class Inventory:
    """A row for each bridge or each joint."""

    positions: Array
    """(rows, 2) of latitude and longitude; NaN where there is none."""
    columns: dict[str, list[Any]]
    structure_numbers: list[str] = field(default_factory=list)
    """Each NBI row's number without its state code."""
    extents_m: Array | float = 0
    """The distance from each position to the far end of its line or polygon."""

    def get_row(self, index: int) -> dict[str, Any]:
        return {name: values[index] for name, values in self.columns.items() if values[index] not in (None, "")}


def read_inventory(path: Path, columns: Mapping[str, str], crs: str | None = None) -> Inventory:
    """`crs` applies to a table's x and y, and to a layer that states no coordinate system."""
    if not path.is_file():
        raise InputError(f"{path}: no such inventory file.")
    table, positions, extents_m = _read_rows(path, columns, crs)
    if not len(table):
        raise InputError(f"{path.name}: the inventory has no rows.")
    positions[~positions.any(1)] = np.nan
    id_column = next((name for name in ID_COLUMNS if name in table), None)
    if id_column is None:
        raise InputError(
            f"{path.name}: no column named asset_id (found: {', '.join(table.cells)[:200]}). "
            "Rename it, or map it under [columns] in the settings."
        )
    if path.suffix.lower() in (".shp", ".zip"):  # ArcGIS writes a null number to a Shapefile as 0.
        for name in table.cells.keys() & {"capacity_mm", "expansion_length_m"}:
            table.cells[name] = ["" if text == "0" else text for text in table.cells[name]]
    values: dict[str, list[Any]] = {"asset_id": table.get_texts(id_column)}
    values |= {name: table.get_texts(name) for name in TEXT_COLUMNS}
    values |= {name: table.parse_numbers(name, *limits) for name, limits in NUMBER_COLUMNS.items()}
    materials = {text: normalize_column_name(text) for text in set(table.get_texts("material"))}
    values["material"] = [
        "concrete" if materials[t] in CONCRETE_NAMES else materials[t] for t in table.get_texts("material")
    ]
    _check_keys(table, values)
    return Inventory(positions, values, table.cells.get("structure_number", []), extents_m)


def _read_rows(path: Path, columns: Mapping[str, str], crs: str | None) -> tuple[Table, Array, Array | float]:
    suffix = path.suffix.lower()
    if suffix == ".json" and b'"BID01"' in (content := path.read_bytes()) and b'"geometry"' not in content:
        table = nbi.read_snbi(path)
        return table, np.array(read_positions(table), float).T, 0
    if suffix in layers.SUFFIXES:
        return _read_layer_rows(path, columns, crs)
    if suffix in tables.SHEET_SUFFIXES:
        table = tables.read_table(path, _list_missing_columns, columns)
    elif nbi.is_delimited_nbi(text := tables.read_text(path)):
        table = nbi.parse_delimited_nbi(path, text, columns)
    else:
        table = tables.parse_table(path, text, _list_missing_columns, columns)
    table = nbi.convert_nbi_table(table)
    return table, _read_table_positions(table, crs), 0


def _read_layer_rows(path: Path, columns: Mapping[str, str], crs: str | None) -> tuple[Table, Array, Array]:
    import shapely

    expected_columns = (*ID_COLUMNS[:3], nbi.NUMBER_COLUMN, "joint_id", "material", *NUMBER_COLUMNS)
    layer = layers.read_layer(path, columns, crs, expected_columns)
    table = nbi.convert_nbi_table(layer.table)
    geometries = layer.geometries[np.array(table.row_numbers, int) - 1]
    positions, extents_m = _get_centroids(geometries)[:, ::-1], np.zeros(len(geometries))
    vertices, indices = shapely.get_coordinates(geometries, return_index=True)
    np.maximum.at(extents_m, indices, geodesy.compute_distance_m(positions[indices], vertices[:, ::-1]))
    if len(missing := np.flatnonzero(np.isnan(positions[:, 0]))):
        positions[missing] = np.array(read_positions(table.select_rows(missing.tolist())), float).T
    return table, positions, extents_m


def _list_missing_columns(header: Collection[str]) -> list[str]:
    if any(names <= set(header) for names in POSITION_COLUMNS):
        return []
    return [name for name in ("latitude", "longitude") if name not in header]


def _read_table_positions(table: Table, crs: str | None) -> Array:
    has_degrees, has_xy, has_eastings, has_nbi, has_wkt = (names <= table.cells.keys() for names in POSITION_COLUMNS)
    if has_degrees and not (crs and has_xy):
        xy = np.array(read_positions(table), float).T[:, ::-1]
        # A projected `crs` is meant for another file. A geographic one gives these columns' datum.
        crs = crs if crs and projections.parse_crs(crs, table.path).is_geographic else None
    elif has_nbi:
        return nbi.read_nbi_positions(table)
    elif has_xy or has_eastings:
        names = ("easting", "northing") if has_eastings else ("x", "y")
        xy = np.array([table.parse_numbers(name) for name in names], float).T
        xy[np.isnan(xy).any(1) | ~xy.any(1)] = np.nan
        if crs and not has_eastings:
            xy = projections.order_axes(xy, crs, table.path)
    elif has_wkt:
        import shapely

        geometries = shapely.from_wkt(np.array(table.get_texts("wkt"), object), on_invalid="ignore")
        for index, (text, geometry) in enumerate(zip(table.get_texts("wkt"), geometries, strict=True)):
            if text and geometry is None:
                raise table.build_error(index, f'"{text[:60]}" is not valid WKT. Correct the cell.')
        xy = _get_centroids(geometries)
    else:
        raise InputError(f"{table.path.name}: no columns named latitude and longitude, or LAT_016 and LONG_017.")
    return projections.convert_to_degrees(xy, crs, table.path)[:, ::-1]


def _get_centroids(geometries: Array) -> Array:
    import shapely

    return shapely.bounds(shapely.centroid(geometries))[:, :2]


def _check_keys(table: Table, values: Mapping[str, list[Any]]) -> None:
    first_indices: dict[tuple[str, ...], int] = {}
    keys = zip(values["asset_id"], values["joint_id"], values["direction"], values["route"], strict=True)
    for index, key in enumerate(keys):
        if not key[0]:
            raise table.build_error(index, "asset_id is blank. Fill it in, or delete the row.")
        if first_indices.setdefault(key, index) != index:
            name = " ".join(filter(None, key[:2]))
            raise table.build_error(index, f'"{name}" is listed twice. Give each row its own asset_id or joint_id.')
