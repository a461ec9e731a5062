"""CSV files and workbooks as people save them. Every table that roadsight reads comes through here."""

import csv
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from roadsight.core.disk_collections import DiskList, iterate_chunks
from roadsight.core.errors import InputError
from roadsight.io import header_units, times
from roadsight.io.column_names import ALIASES, map_column_names
from roadsight.io.workbooks import read_workbook_sheets

SHEET_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
SUFFIXES = SHEET_SUFFIXES | {".csv", ".tsv", ".txt"}
DELIMITERS = ",;\t|"
MAX_HEADER_ROW = 100
COLUMN_PAGE_SIZE = 1024
MISSING_VALUES = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "–", "—"}
_TOTAL_LABEL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totale|totaal|totalt|gesamt|summe|razem|итого|合計|合计|小計)"
    r"( \w+)?\W*(\d+ ?\w*\W*)?",
    re.I,
)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_STATISTIC_LABEL = re.compile(r"(sum|average|mean|count|min|max):?", re.I)
_INVISIBLE_CHARACTERS = {0xA0: " ", 0x202F: " "} | dict.fromkeys((0x200B, 0x200E, 0x200F, 0x202A, 0x202C, 0xFEFF))
_ASCII_DIGITS = str.maketrans("０１２３４５６７８９．，－−–", "0123456789.,---")

Rows = Iterable[Sequence[str]]
Requirement = Callable[[Collection[str]], list[str]]
"""Returns the required columns that a header lacks."""


@dataclass(frozen=True)
class Table:
    path: Path
    cells: dict[str, list[str]]
    """By column name, in file order. A column with a blank or repeated header is named `#` and its index."""
    row_numbers: list[int]
    headers: Mapping[str, str] = field(default_factory=dict)
    """The file's header for each column name, with its unit or zone if another row states one."""
    repeated_columns: Collection[str] = ()
    has_typed_numbers: bool = False
    """Whether the file stores numbers, which were formatted with a decimal point."""

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def build_error(self, index: int, message: str) -> InputError:
        return InputError(f"{self.path.name}, row {self.row_numbers[index]}: {message}")

    def select_rows(self, indices: Sequence[int]) -> "Table":
        cells = {name: [texts[index] for index in indices] for name, texts in self.cells.items()}
        return replace(self, cells=cells, row_numbers=[self.row_numbers[index] for index in indices])

    def get_texts(self, column: str) -> list[str]:
        if column in self.repeated_columns:
            raise InputError(f"{self.path.name}: two columns are named {column}. Rename or remove one.")
        return self.cells.get(column) or [""] * len(self)

    def resolve_paths(self, column: str) -> list[Path]:
        return list(map(self.resolve_path, self.get_texts(column)))

    def resolve_path(self, text: str) -> Path:
        return self.path.parent / text.replace("\\", "/")

    def parse_numbers(self, column: str, low: float = -math.inf, high: float = math.inf) -> list[float | None]:
        """Return the values in the unit of the column name, converted if the header states another."""
        target_unit = column.rpartition("_")[2]
        unit = header_units.parse_unit(self.headers.get(column, ""), target_unit) or target_unit
        values = [
            None if text.lower() in MISSING_VALUES else self._parse_quantity(index, column, text, unit, target_unit)
            for index, text in enumerate(self.get_texts(column))
        ]
        for index, value in enumerate(values):
            if value is not None and not low <= value <= high:
                raise self.build_error(index, f"{column} {value:g} is outside {low:g} to {high:g}. Correct the cell.")
        return values

    def parse_times(self, column: str) -> list[datetime | None]:
        """Return the times. `time` may be split into `date` and `time`, or `year`, `month`, `day`, `hour` and so on."""
        values = times.parse_times(self._collect_time_texts(column), self.build_error)
        if zone := header_units.parse_header_zone(self.headers.get(column) or self.headers.get("date", "")):
            return [time and time.replace(tzinfo=time.tzinfo or zone) for time in values]
        return values

    def get_time_resolutions_s(self, column: str) -> list[int | None]:
        """Return the unit of the last part that each time states, such as 60 for one without seconds."""
        texts = self._collect_time_texts(column)
        # A workbook stores seconds even where none were entered.
        if self.path.suffix.lower() in SHEET_SUFFIXES and not any(re.search(r"\d:\d\d:(?!00$)", t) for t in texts):
            texts = [re.sub(r"(?<=\d:\d\d):00$", "", text) for text in texts]
        return [times.get_time_resolution_s(text) if text else None for text in texts]

    def _collect_time_texts(self, column: str) -> list[str]:
        def get_texts(name: str) -> list[str]:
            return ["" if text.lower() in MISSING_VALUES else text for text in self.get_texts(name)]

        if column != "time" or not ("date" in self or _has_date_parts(self.cells)):
            return get_texts(column)
        if "date" in self:
            dates = get_texts("date")
        else:
            parts = zip(*map(get_texts, ("year", "month", "day")), strict=True)
            dates = [f"{year:0>4}-{month:0>2}-{day:0>2}" if year else "" for year, month, day in parts]
        if "time" in self:
            clocks = get_texts("time")
        elif "hour" in self:
            names = [name for name in ("hour", "minute", "second") if name in self]
            rows = zip(*map(get_texts, names), strict=True)
            clocks = [":".join(part if len(row) == 1 else part.zfill(2) for part in row) * all(row) for row in rows]
        else:  # A date alone is the time only if it includes the time of day.
            has_clock = any(date and times.get_time_resolution_s(date) < times.SECONDS_PER_DAY for date in dates)
            return dates if has_clock else [""] * len(self)
        try:
            dates = times.expand_six_digit_dates(dates)
            return list(map(times.join_date_and_clock, dates, times.expand_compact_clocks(clocks)))
        except ValueError as error:
            raise self.build_error(0, str(error)) from None

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The decimal marks that some cell uses unambiguously."""
        unambiguous = re.compile(r"-?(?:0([.,])\d+|\d{4,}([.,])\d+|\d+([.,])(?:\d{1,2}|\d{4,}))")
        matches = (unambiguous.fullmatch(text) for texts in self.cells.values() for text in texts[:1000])
        marks = {match[match.lastindex or 0] for match in matches if match}
        return marks | {"."} if self.has_typed_numbers else marks

    def _parse_quantity(self, index: int, column: str, text: str, unit: str, target_unit: str) -> float:
        """A cell's own unit wins over `unit`, which is the header's."""
        if not text[-1].isdigit() and (match := re.fullmatch(r"(.*\d)\s*([°º]?\s*[^\W\d]+|℃|℉)", text)):
            if cell_unit := header_units.parse_unit(match[2], target_unit):
                text, unit = match[1], cell_unit
            elif match[2] == target_unit:
                text = match[1]
        # A station is kilometres + metres, as 12+340, or hundreds of feet + feet, as 123+40.
        if "+" in text[1:] and target_unit == "m":
            is_feet = unit in ("ft", "feet")
            if match := re.fullmatch(rf"(-?\d+)\+(\d{{{2 if is_feet else 3}}}([.,]\d+)?)", text):
                text, unit = match[1] + match[2].replace(",", "."), "ft" if is_feet else "m"
        return header_units.convert_unit(self._parse_number(index, column, text), unit, target_unit)

    def _parse_number(self, index: int, column: str, text: str) -> float:
        numeral = text if text.isascii() else text.translate(_ASCII_DIGITS)
        if "," in numeral or not numeral[-1].isdigit() or not numeral.isascii() or " " in numeral or "'" in numeral:
            numeral = re.sub(r"(?<=\d)[\s'’](?=\d{3})|^'|\s*°$", "", numeral)
            if "," in numeral and "." in numeral:
                numeral = numeral.replace("." if numeral.rfind(",") > numeral.rfind(".") else ",", "")
            elif re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+", numeral) and self._decimal_marks != {","}:
                if self._decimal_marks != {"."} and numeral.count(",") == 1:
                    raise self.build_error(
                        index, f'{column} "{text}" may have a decimal or a thousands comma. Use a point.'
                    )
                numeral = numeral.replace(",", "")
        elif (
            numeral[-4:-3] == "."
            and re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", numeral)
            and self._decimal_marks == {","}
        ):
            raise self.build_error(
                index, f'{column} "{text}" has a point, in a table with decimal commas. Use one mark.'
            )
        with suppress(ValueError):
            if "_" not in numeral and math.isfinite(value := float(numeral.replace(",", "."))):
                return value
        raise self.build_error(index, f'{column} "{text}" is not a number. Correct the cell.')


def read_table(
    path: Path, required: Collection[str] | Requirement, names: Mapping[str, str] | None = None, on_disk: bool = False
) -> Table:
    """Read the first table whose header has the `required` columns. `names` maps column names to the file's headers.

    With `on_disk`, each column is a `DiskList`, which is immutable and slow to read at random.
    """
    if path.suffix.lower() in SHEET_SUFFIXES:
        return find_table(path, read_workbook_sheets(path), required, names or {}, on_disk)
    return parse_table(path, read_text(path), required, names or {}, on_disk)


def parse_table(
    path: Path, text: str, required: Collection[str] | Requirement, names: Mapping[str, str], on_disk: bool = False
) -> Table:
    """Parse delimited text. Its delimiter is the one that splits the header into the required columns."""
    text = text.rstrip("\0\x1a")  # Loggers pad a preallocated file.
    if not text or text.isspace():
        raise InputError(f"{path.name}: the file is empty.")

    def count_header_cells(delimiter: str) -> int:
        with suppress(InputError):
            rows = list(islice(_split_rows(path, text[:1_000_000], delimiter, is_strict=False), MAX_HEADER_ROW))
            for index, row in enumerate(rows):
                if not _list_missing_columns(required, _map_header(row, rows[index + 1 : index + 2], names)[0]):
                    return 10_000 + len(row)
        return min(text.count(delimiter, 0, 9_999), 9_999)

    return find_table(
        path, [_split_rows(path, text, max(DELIMITERS, key=count_header_cells))], required, names, on_disk
    )


def find_table(
    path: Path,
    sheets: Iterable[Rows],
    required: Collection[str] | Requirement,
    names: Mapping[str, str],
    on_disk: bool = False,
) -> Table:
    """Return the table below the first row of `sheets` that has the `required` columns."""
    closest: list[str] = []
    for sheet in sheets:
        rows = enumerate(sheet, 1)
        head = [row for _, row in islice(rows, MAX_HEADER_ROW)]
        for index, row in enumerate(head):
            columns, headers = _map_header(row, head[index + 1 : index + 2], names)
            if not _list_missing_columns(required, columns):
                if "time" in headers and (zone := header_units.find_preamble_zone(head[:index])):
                    headers["time"] += f" ({zone})"
                start = index + 1 + header_units.count_unit_rows(head[index + 1 : index + 2])
                return _build_table(
                    path, row, columns, headers, chain(enumerate(head[start:], start + 1), rows), on_disk
                )
            closest = min(
                closest, columns, key=lambda keys: (len(_list_missing_columns(required, keys)), -sum(map(bool, keys)))
            )
    scope = " on a visible sheet" if path.suffix.lower() in SHEET_SUFFIXES else ""
    raise InputError(
        f"{path.name}: no column named {', '.join(_list_missing_columns(required, closest))}{scope} "
        f"(found: {', '.join(filter(None, closest))[:200] or 'nothing'}). "
        "Rename it, or map it under [columns] in the settings."
    )


def read_text(path: Path) -> str:
    """Decode a text file whose format does not define an encoding."""
    from chardet import EncodingEra, detect

    try:
        content = path.read_bytes()
        result = detect(content, encoding_era=EncodingEra.MODERN_WEB, max_bytes=len(content) + 1, prefer_superset=True)
        return content.decode(result["encoding"] or "utf-8")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path}: the file is not text, or is damaged. Save it again as UTF-8.") from None


def _map_header(
    row: Sequence[str], next_rows: Sequence[Sequence[str]], names: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Return the column names, and the header of each. A units row below `row` is part of the header."""
    columns, headers = map_column_names(row, names), list(row)
    if header_units.count_unit_rows(next_rows):
        units = chain(next_rows[0], repeat(""))
        headers = [f"{header} ({unit})" if unit else header for header, unit in zip(row, units, strict=False)]
        pairs = zip(columns, map_column_names(headers, {}), strict=True)
        columns = [alias if alias in ALIASES and alias not in columns else name for name, alias in pairs]
    return columns, dict(zip(columns, headers, strict=True))


def _has_date_parts(columns: Collection[str]) -> bool:
    return all(name in columns for name in ("year", "month", "day"))


def _list_missing_columns(required: Collection[str] | Requirement, columns: Collection[str]) -> list[str]:
    if callable(required):
        return required(columns)
    has_date = "date" in columns or _has_date_parts(columns)
    return [name for name in required if name not in columns and not (name == "time" and has_date)]


def _split_rows(path: Path, text: str, delimiter: str, is_strict: bool = True) -> Iterator[list[str]]:
    end_marker = "\uffff"
    lines = chain((match[0] for match in _LINE.finditer(text)), [end_marker])
    row_number = 0
    try:
        for row_number, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1):
            if row and row[-1].endswith(end_marker):
                if is_strict and row != [end_marker]:
                    raise InputError(f"{path.name}, row {row_number}: a quotation mark is not closed.")
                return
            yield row
    except csv.Error as error:
        raise InputError(f"{path.name}, row {row_number + 1}: the table cannot be read ({error}).") from None


def _build_table(
    path: Path,
    header: Sequence[str],
    columns: list[str],
    headers: Mapping[str, str],
    rows: Iterable[tuple[int, Sequence[str]]],
    on_disk: bool,
) -> Table:
    def create_column() -> Any:
        return DiskList(page_size=COLUMN_PAGE_SIZE) if on_disk else []

    row_numbers, column_texts = create_column(), [create_column() for _ in columns]
    for chunk in iterate_chunks(_iterate_body_rows(path, header, rows), COLUMN_PAGE_SIZE):
        row_numbers.extend(row_number for row_number, _ in chunk)
        for index, texts in enumerate(column_texts):
            texts.extend(row[index] if index < len(row) else "" for _, row in chunk)
    cells: dict[str, list[str]] = {}
    repeated_columns = set()
    for index, (name, texts) in enumerate(zip(columns, column_texts, strict=True)):
        if name in cells and cells[name] != texts:
            repeated_columns.add(name)
        if name and name not in cells:
            cells[name] = texts
        elif any(texts):
            cells[f"#{index}"] = texts
    return Table(path, cells, row_numbers, headers, repeated_columns)


def _iterate_body_rows(
    path: Path, header: Sequence[str], rows: Iterable[tuple[int, Sequence[str]]]
) -> Iterator[tuple[int, list[str]]]:
    """Skip blank rows, comments, repeated headers, totals, and statistics at the end of the table."""
    header_cells, pending = [_clean_cell(cell) for cell in header], []
    for row_number, raw_row in rows:
        row = [_clean_cell(cell) for cell in raw_row]
        label = next(filter(None, row), "")
        is_comment = label.startswith("#") and (label[1:2] == " " or (len(header) > 1 and len(row) == 1))
        if not label or is_comment or row == header_cells or _is_summary_row(row, label, _TOTAL_LABEL):
            continue
        if any(row[len(header) :]):
            raise InputError(f"{path.name}, row {row_number}: more cells than the header has. Quote cells with commas.")
        pending.append((row_number, row))
        if not _is_summary_row(row, label, _STATISTIC_LABEL):
            yield from pending
            pending.clear()


def _is_summary_row(row: Sequence[str], label: str, pattern: re.Pattern[str]) -> bool:
    """Return whether the first filled cell matches `pattern`, and no other cell holds a name."""
    return bool(pattern.fullmatch(label)) and all(
        cell == label or cell.lower() in MISSING_VALUES or re.fullmatch(r"[\d\W]*(\d ?[^\W\d]+\d?)?", cell)
        for cell in row
    )


def _clean_cell(cell: str) -> str:
    """Remove padding, invisible characters, and the escapes that make a spreadsheet keep a cell as text."""
    text = (cell if cell.isascii() else cell.translate(_INVISIBLE_CHARACTERS)).strip().rstrip("\0")
    if text[:1] in ("=", "'") and (match := re.fullmatch(r"""="([^"]*)"|'([=+@\d-].*)(?<!')""", text)):
        return match[1] or match[2] or ""
    return text
