"""Input tables: a row an image, with its time, position and other metadata."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from roadsight.core.disk_collections import DiskIndex, DiskList
from roadsight.core.frames import Source
from roadsight.io.coordinates import read_chainages_m, read_positions
from roadsight.io.tables import COLUMN_PAGE_SIZE, Table, read_table

TEXT_COLUMNS = ("route", "direction", "lane", "asset_id")
NUMBER_COLUMNS = {"mm_per_px": (0.001, 1000), "temperature_c": (-70, 70)}
"""The minimum and maximum valid value of each."""


def read_frame_table(path: Path, columns: Mapping[str, str], field_names: Sequence[str]) -> Iterator[Source]:
    """Yield a source for each image. Columns that roadsight does not use are kept as `user_columns`.

    An image may have several rows, such as one a joint. The distinct cells of their user columns are joined.
    """
    table = read_table(path, ["image"], columns, on_disk=True)
    later_rows, first_indices = _find_repeated_images(table)
    values = {name: DiskList(cells, COLUMN_PAGE_SIZE) for name, cells in _parse_columns(table)}
    fields = {name: table.get_texts(name) for name in field_names}
    used_columns = {"image", *values, *fields}
    user_columns = {key: cells for key, cells in table.cells.items() if key not in used_columns and key[:1] != "#"}
    groups: list[Mapping[str, Sequence[Any]]] = [values, fields, user_columns]
    rows = zip(table.get_texts("image"), *(_iterate_rows(group, len(table)) for group in groups), strict=True)
    for index, (name, value_row, field_row, user_row) in enumerate(rows):
        if later_rows and first_indices.get(name) != index:
            continue
        user_rows = [user_row]
        for later_index in later_rows.get(index, ()):
            *others, other_user_row = ({key: cells[later_index] for key, cells in group.items()} for group in groups)
            if others != [value_row, field_row]:
                raise table.build_error(
                    later_index, f'"{name}" is listed before, with other values. Keep one row for it.'
                )
            user_rows.append(other_user_row)
        record = {key: value for key, value in value_row.items() if value not in (None, "")}
        texts = {key: "; ".join(dict.fromkeys(row[key] for row in user_rows if row[key])) for key in user_columns}
        if any(texts.values()):
            record["user_columns"] = {key: text for key, text in texts.items() if text}
        yield Source(name, _remove_parent_references(table.resolve_path(name)), record, field_row, path)


def _remove_parent_references(path: Path) -> Path:
    """The store holds paths without `..`, and a rerun compares them as text. A `..` may follow a symbolic link."""
    return Path(os.path.realpath(path.parent), path.name) if ".." in path.parts else path


def _find_repeated_images(table: Table) -> tuple[dict[int, list[int]], DiskIndex]:
    """Return the later rows of each image that has several by its first row, and the first row by image name."""
    later_rows, first_indices = defaultdict(list), DiskIndex()
    for index, name in enumerate(table.get_texts("image")):
        if not name:
            raise table.build_error(index, "the image cell is blank. Fill it in, or delete the row.")
        if (first_index := first_indices.get(name)) is None:
            first_indices[name] = index
        else:
            later_rows[first_index].append(index)
    return later_rows, first_indices


def _parse_columns(table: Table) -> Iterator[tuple[str, Sequence[Any]]]:
    """Yield one column at a time. Its format, such as the order of day and month, is inferred from all its cells."""
    yield from zip(("latitude", "longitude"), read_positions(table), strict=True)
    yield "time", table.parse_times("time")
    yield "time_resolution_s", table.get_time_resolutions_s("time")
    yield "chainage_m", read_chainages_m(table)
    yield from ((name, table.get_texts(name)) for name in TEXT_COLUMNS)
    yield from ((name, table.parse_numbers(name, *limits)) for name, limits in NUMBER_COLUMNS.items())


def _iterate_rows(columns: Mapping[str, Iterable[Any]], row_count: int) -> Iterator[dict[str, Any]]:
    for _, *cells in zip(range(row_count), *columns.values(), strict=True):
        yield dict(zip(columns, cells, strict=True))
