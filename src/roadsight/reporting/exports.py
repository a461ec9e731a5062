"""Tables as GIS layers and as a workbook."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.disk_collections import iterate_chunks
from roadsight.core.results import Row
from roadsight.io.writing import write_atomically
from roadsight.planning.rules import Sheet

MAX_EXCEL_ROW_COUNT = 1_048_575
MAX_COLUMN_WIDTH = 70
WIDTH_SAMPLE_ROW_COUNT = 200
FEATURES_PER_WRITE = 2000
Feature = tuple[Row, dict[str, Any]]
"""A row and its GeoJSON geometry."""


@dataclass(frozen=True)
class PointFeatures:
    """The rows of `sheet` that have a position."""

    sheet: Sheet

    def __iter__(self) -> Iterator[Feature]:
        for row in self.sheet.rows:
            if row.get("latitude") is not None:
                yield row, {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]}


@dataclass(frozen=True)
class LineFeatures:
    """All the features have one type, which is MultiLineString only if some line has several parts."""

    sheet: Sheet

    def __iter__(self) -> Iterator[Feature]:
        if any(len(parts) > 1 for _, parts in self.sheet.lines):
            return ((row, {"type": "MultiLineString", "coordinates": parts}) for row, parts in self.sheet.lines)
        return ((row, {"type": "LineString", "coordinates": parts[0]}) for row, parts in self.sheet.lines)


def save_geojson(path: Path, columns: Sequence[str], features: Iterable[Feature]) -> None:
    """Write nothing where there are no features."""
    texts = (
        json.dumps({"type": "Feature", "geometry": geometry, "properties": {name: row.get(name) for name in columns}})
        for row, geometry in features
    )
    if first := next(texts, None):
        with write_atomically(path) as temporary_path, temporary_path.open("w", encoding="ascii") as file:
            file.write('{"type": "FeatureCollection", "features": [' + first)
            file.writelines(f", {text}" for text in texts)
            file.write("]}")


def save_geopackage(path: Path, layers: Mapping[str, tuple[Sequence[str], Iterable[Feature]]]) -> None:
    """Write the layers, given as columns and features, that have any features. Each is iterated several times."""
    layers = {name: layer for name, layer in layers.items() if any(layer[1])}
    if not layers:
        return
    import pyogrio.errors

    try:
        with write_atomically(path) as temporary_path:
            for name, (columns, features) in layers.items():
                _write_layer(temporary_path, name, columns, features)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise OSError(None, f"the file could not be written ({error})", str(path)) from None


def _write_layer(path: Path, name: str, columns: Sequence[str], features: Iterable[Feature]) -> None:
    import pyogrio.raw
    import shapely

    text_columns = {column for row, _ in features for column, cell in row.items() if isinstance(cell, str)}
    for chunk_index, chunk in enumerate(iterate_chunks(features, FEATURES_PER_WRITE)):
        pyogrio.raw.write(
            path,
            shapely.to_wkb(shapely.from_geojson([json.dumps(geometry) for _, geometry in chunk])),
            [_build_field([row.get(column) for row, _ in chunk], column in text_columns) for column in columns],
            _make_field_names_unique(columns),
            layer=name,
            driver="GPKG",
            geometry_type=chunk[0][1]["type"],
            crs="EPSG:4326",
            append=chunk_index > 0,
            dataset_options={"VERSION": "1.2"},
        )


def _make_field_names_unique(columns: Sequence[str]) -> list[str]:
    """GeoPackage field names ignore case, and two are reserved. A user's column that clashes gets a suffix."""
    used_names, names = {"fid", "geom"}, []
    for name in columns:
        while name.lower() in used_names:
            name += "_"
        used_names.add(name.lower())
        names.append(name)
    return names


def _build_field(cells: Sequence[object], is_text: bool) -> Array:
    return (
        np.array([None if cell is None else str(cell) for cell in cells], object) if is_text else np.array(cells, float)
    )


def save_workbook(path: Path, sheets: Mapping[str, Sheet]) -> None:
    """Text is stored as text, so ids keep their zeros and nothing becomes a formula."""
    import xlsxwriter

    options = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True, "use_zip64": True}
    try:
        with write_atomically(path) as temporary_path, xlsxwriter.Workbook(temporary_path, options) as workbook:
            header_format = workbook.add_format({"bold": True, "bottom": 1})
            for name, sheet in sheets.items():
                rows = iter(sheet.rows)
                for part, start in enumerate(range(0, max(len(sheet.rows), 1), MAX_EXCEL_ROW_COUNT), 1):
                    worksheet = workbook.add_worksheet(f"{name} {part}" if start else name)
                    _write_worksheet(worksheet, sheet.columns, islice(rows, MAX_EXCEL_ROW_COUNT), header_format)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(None, f"the file could not be written ({error})", str(path)) from None


def _write_worksheet(worksheet: Any, columns: Sequence[str], rows: Iterator[Row], header_format: object) -> None:
    sample, row_index = list(islice(rows, WIDTH_SAMPLE_ROW_COUNT)), 0
    for index, column in enumerate(columns):
        width = max([len(column), *(len(str(row.get(column) or "")) for row in sample)])
        worksheet.set_column(index, index, min(MAX_COLUMN_WIDTH, width + 3))
        worksheet.write_string(0, index, column, header_format)
    for row_index, row in enumerate(chain(sample, rows), 1):
        for index, value in enumerate(map(row.get, columns)):
            if value not in (None, ""):  # `write` would read text in braces as an array formula.
                (worksheet.write_string if isinstance(value, str) else worksheet.write_number)(row_index, index, value)
    worksheet.freeze_panes(1, 0)
    worksheet.autofilter(0, 0, row_index, len(columns) - 1)
