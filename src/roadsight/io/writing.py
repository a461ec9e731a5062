"""Atomic writes, and output directories that never overwrite a user's files."""

import csv
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2

from roadsight.core.arrays import Pixels
from roadsight.core.errors import InputError

MARKER = ".roadsight"
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
SIGNED_NUMBER = re.compile(r"[+-][0-9]*([.,][0-9]+)?")
IGNORED_FILE_NAMES = {".DS_Store", "Thumbs.db", "desktop.ini"}


def read_directory_type(directory: Path) -> str:
    """Return the type in the marker file of `directory`, or "" for a directory that roadsight did not create."""
    marker = directory / MARKER
    return marker.read_text("utf-8") if marker.is_file() else ""


def check_output_directory(directory: Path, directory_type: str) -> None:
    """Raise InputError unless `directory` is new, empty or of `directory_type`. Nothing is written."""
    if directory.is_file():
        raise InputError(f"{directory} is a file. Give a directory as the output.")
    existing_type = read_directory_type(directory)
    if existing_type == directory_type:
        return
    names = {entry.name for entry in directory.iterdir()} if directory.is_dir() else set()
    if existing_type or names - IGNORED_FILE_NAMES - {MARKER}:
        content = f"a {existing_type}" if existing_type else "other files"
        raise InputError(f"{directory} already holds {content}. Give another output directory.")


def prepare_output_directory(directory: Path, directory_type: str) -> None:
    """Check `directory`, create it, and mark it as being of `directory_type`."""
    check_output_directory(directory, directory_type)
    if read_directory_type(directory) != directory_type:
        directory.mkdir(parents=True, exist_ok=True)
        (directory / MARKER).write_text(directory_type, "utf-8")


@contextmanager
def lock_directory(directory: Path, name: object) -> Iterator[None]:
    """Hold the write lock of `directory`. The operating system releases it if the process is killed."""
    from filelock import FileLock, Timeout

    lock = FileLock(directory / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another roadsight is writing to {name}. Wait for it, or give another output directory."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block raises no exception."""
    if not os.path.isdir(parent := os.path.dirname(path)):
        os.makedirs(parent or ".", exist_ok=True)
    temporary_path = path.with_name(f".part.{path.name}")
    try:
        temporary_path.unlink(missing_ok=True)  # A killed process may have left one.
        yield temporary_path
        os.replace(temporary_path, path)
    except BaseException:
        temporary_path.unlink(missing_ok=True)
        raise


def iterate_files(directory: Path | str) -> Iterator[os.DirEntry[str]]:
    """Yield the entries below `directory` that are not directories. Unlike `os.walk`, it holds no listing."""
    if os.path.isdir(directory):
        with os.scandir(directory) as entries:
            for entry in entries:
                yield from iterate_files(entry.path) if entry.is_dir(follow_symlinks=False) else [entry]


def delete_directory(directory: Path) -> None:
    """Delete `directory` if it exists. `shutil.rmtree` alone would hold the listing of each directory."""
    if not directory.is_symlink():
        for entry in iterate_files(directory):
            os.unlink(entry.path)
        shutil.rmtree(directory, ignore_errors=True)


def save_bytes(path: Path, content: bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def encode_image(pixels: Pixels, suffix: str, jpeg_quality: int = 85) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return cv2.imencode(suffix, bgr, [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality] if suffix == ".jpg" else [])[1].tobytes()


def save_image(path: Path, pixels: Pixels, jpeg_quality: int = 85) -> None:
    save_bytes(path, encode_image(pixels, path.suffix, jpeg_quality))


def escape_formula(value: object) -> object:
    """Prefix text that a spreadsheet would run as a formula with an apostrophe. A number or a lone sign is none."""
    if isinstance(value, str) and value.startswith(FORMULA_PREFIXES) and not SIGNED_NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def collect_columns(rows: Iterable[Mapping[str, object]]) -> list[str]:
    """Every key, in the order in which it first occurs."""
    return list(dict.fromkeys(key for row in rows for key in row))


def save_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write UTF-8. A file that is not pure ASCII gets a byte order mark, without which Excel misreads it."""
    with (
        write_atomically(path) as temporary_path,
        tempfile.TemporaryFile("w+", newline="", encoding="utf-8", dir=path.parent) as content,
    ):
        writer = csv.writer(content)
        writer.writerow(escape_formula(column) for column in columns)
        writer.writerows([escape_formula(row.get(column)) for column in columns] for row in rows)
        content.seek(0)
        encoding = "utf-8" if all(line.isascii() for line in content) else "utf-8-sig"
        content.seek(0)
        with temporary_path.open("w", newline="", encoding=encoding) as file:
            shutil.copyfileobj(content, file)
