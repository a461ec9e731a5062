"""The frames of a run: images, directories, tables and arrays, each under a stable name."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, reduce
from pathlib import Path
from typing import TypeAlias

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.disk_collections import DiskIndex, DiskList
from roadsight.core.errors import InputError
from roadsight.core.frames import Source
from roadsight.io import images, tables
from roadsight.io.discovery import describe_paths, scan_directory
from roadsight.io.frame_tables import read_frame_table

Inputs: TypeAlias = "str | Path | Array | Iterable[str | Path | Array] | Mapping[str, Array]"

logger = logging.getLogger(__name__)


def list_sources(
    inputs: Inputs, columns: Mapping[str, str], fields: Sequence[str] = (), video_suffixes: Collection[str] = ()
) -> list[Source]:
    """Return the sources of `iterate_sources` in memory."""
    return list(iterate_sources(inputs, columns, fields, video_suffixes, images.list_pages))


def iterate_sources(
    inputs: Inputs,
    columns: Mapping[str, str],
    fields: Sequence[str],
    video_suffixes: Collection[str],
    list_pages: Callable[[Path], Sequence[int]],
) -> Iterator[Source]:
    """Yield a source for each image and TIFF page. Directories are also searched for `video_suffixes`.

    The first page keeps the file's name. Later pages are named `scan.tif#2` and so on.
    """
    sources = collect_sources(_iterate_input_sources(inputs, columns, fields, video_suffixes))
    if not sources:
        raise InputError("No images were given. Give an image, a directory, or a table with an image column.")
    for source in _disambiguate_names(sources):
        if not source.name.strip("./\\ "):
            raise InputError("An image has an empty name. Give each array a name.")
        for page_number, page_index in enumerate(list_pages(source.path) if source.path else [0], 1):
            name = f"{source.name}#{page_number}" if page_number > 1 else source.name
            yield replace(source, name=name, frame_index=page_index) if page_index else source


def collect_sources(sources: Iterable[Source]) -> Sequence[Source]:
    """Return `sources` on disk. If any is an array, they stay in memory, so that no pixels are copied."""
    collected, iterator = DiskList[Source](), iter(sources)
    for source in iterator:
        if source.path is None:
            return [*collected, source, *iterator]
        collected.append(source)
    return collected


def _iterate_input_sources(
    inputs: Inputs, columns: Mapping[str, str], fields: Sequence[str], video_suffixes: Collection[str]
) -> Iterator[Source]:
    if isinstance(inputs, Mapping):
        yield from (Source(str(name), array) for name, array in inputs.items())
        return
    for index, item in enumerate([inputs] if isinstance(inputs, str | Path | np.ndarray) else inputs):
        if isinstance(item, np.ndarray):
            yield Source(f"array_{index}", item)
        else:
            yield from _iterate_path_sources(Path(item), columns, fields, video_suffixes)


def _iterate_path_sources(
    path: Path, columns: Mapping[str, str], fields: Sequence[str], video_suffixes: Collection[str]
) -> Iterable[Source]:
    if not path.exists():
        raise InputError(f"{path}: no such file or directory.")
    path = Path(os.path.abspath(path))
    if path.is_dir():
        files, depth = _iterate_directory(path, video_suffixes), len(path.parts)
        return (Source(_escape_name("/".join(file.parts[depth:])), file) for file in files)
    if path.suffix.lower() in tables.SUFFIXES:
        return read_frame_table(path, columns, fields)
    return [Source(_escape_name(path.name), path)]


def _iterate_directory(directory: Path, video_suffixes: Collection[str]) -> Iterator[Path]:
    """Log what is skipped. Unsupported images and unreadable paths are yielded, so that each gets an error row."""
    listing = scan_directory(directory, {*images.SUFFIXES, *images.UNSUPPORTED_SUFFIXES, *video_suffixes})
    if not listing.files:
        if listing.unreadable:
            raise InputError(f"{listing.unreadable[0].path}: {listing.unreadable[0].reason}.")
        contents = describe_paths(directory, [*listing.other_files, *(entry.path for entry in listing.skipped)])
        raise InputError(
            f"{directory}: no images there{f', only {contents}' if contents else ''}. "
            "roadsight reads JPEG, PNG, TIFF, BMP, WebP, HEIC, AVIF and JPEG 2000."
        )
    skipped_paths: dict[str, DiskList[Path]] = defaultdict(DiskList)
    for entry in listing.skipped:
        skipped_paths[entry.reason].append(entry.path)
    # The GPS track or subtitles of a video are read with it.
    has_video = _create_stem_test(listing.files, video_suffixes)
    skipped_paths["not an image"].extend(path for path in listing.other_files if not has_video(path))
    # A camera saves raw files and Live Photo clips under the name of an image.
    has_image, companion_suffixes = (
        _create_stem_test(listing.files, images.SUFFIXES),
        {*images.UNSUPPORTED_SUFFIXES, ".mov"},
    )
    for path in listing.files:
        if path.suffix.lower() in companion_suffixes and has_image(path):
            skipped_paths["raw file or live video of an image that is read"].append(path)
        else:
            yield path
    yield from (entry.path for entry in listing.unreadable)
    for reason, paths in skipped_paths.items():
        if paths:
            logger.warning(f"{directory}: skipped {describe_paths(directory, paths)} ({reason}).")


def _create_stem_test(files: Iterable[Path], suffixes: Collection[str]) -> Callable[[Path], bool]:
    """Return a test of whether one of `files` differs from a path only in having one of `suffixes`."""

    def build_key(path: Path) -> str:
        return os.path.normcase(path.with_suffix(""))

    @cache
    def index_stems() -> DiskIndex:
        stems = DiskIndex()
        for path in files:
            if path.suffix.lower() in suffixes:
                stems.increment(build_key(path))
        return stems

    return lambda path: build_key(path) in index_stems()


def _escape_name(name: str) -> str:
    """Write the bytes of a file name that are not valid UTF-8 as backslash escapes."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def _disambiguate_names(sources: Sequence[Source]) -> Iterator[Source]:
    """Prefix files of the same name with their directories."""
    sources, name_counts = _drop_repeated_files(sources), DiskIndex()
    if max(name_counts.increment(source.name) for source in sources) == 1:
        yield from sources
        return

    def is_clashing(source: Source) -> bool:
        return name_counts.get(source.name) != 1

    clashing_paths = (str(source.path) for source in sources if source.path and is_clashing(source))
    try:
        root = reduce(lambda first, second: os.path.commonpath([first, second]), clashing_paths)
    except ValueError:  # The files are on several Windows drives.
        root = ""
    for source in sources:
        if source.path and is_clashing(source):
            source = replace(
                source, name=_escape_name((source.path.relative_to(root) if root else source.path).as_posix())
            )
        yield source


def _drop_repeated_files(sources: Sequence[Source]) -> Sequence[Source]:
    """A file that is given twice has the position of its first source, and the values of its last."""

    def build_key(source: Source) -> str:
        return os.path.normcase(source.path) if source.path else f"\0{source.name}"

    counts, last_indices = DiskIndex(), DiskIndex()
    if max(counts.increment(build_key(source)) for source in sources) == 1:
        return sources
    for index, source in enumerate(sources):
        last_indices[build_key(source)] = index
    yielded_counts = DiskIndex()
    keys = (key for key in map(build_key, sources) if yielded_counts.increment(key) == 1)
    return collect_sources(sources[last_indices.get(key) or 0] for key in keys)
