"""Recursive file discovery that accounts for every path under a directory."""

import os
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from roadsight.core.disk_collections import DiskList, encode_text, sort_on_disk
from roadsight.core.errors import InputError
from roadsight.io.writing import read_directory_type

SYSTEM_DIRECTORY_NAMES = {
    *("@eadir", "#recycle", "#snapshot", "@sharesnap", "@tmp"),  # Synology
    *("@recycle", "@recently-snapshot", "@__thumb", "@transcode"),  # QNAP
    *("$recycle.bin", "recycler", "system volume information", "~snapshot"),  # Windows, NetApp
    *("__macosx", "network trash folder", "temporary items", "lost+found"),
}
"""Lower-case names of the thumbnail caches, recycle bins and snapshots of file servers and operating systems."""
SYSTEM_FILE_NAMES = {"thumbs.db", "ehthumbs.db", "desktop.ini", ".ds_store", ".roadsight"}
SIMULATED_DIRECTORY_TYPE = "simulated data set"


@dataclass(frozen=True, slots=True)
class SkippedPath:
    path: Path
    reason: str


@dataclass(frozen=True, slots=True)
class DirectoryListing:
    files: Sequence[Path]
    """The files with a requested suffix, in natural order."""
    other_files: Sequence[Path]
    skipped: list[SkippedPath]
    """Hidden paths, system directories and roadsight's own output."""
    unreadable: list[SkippedPath]
    """Directories that cannot be listed, and symbolic links without a target."""


def build_natural_sort_key(text: str) -> bytes:
    """Return a key that sorts scan_2 before scan_10. Text sorts before a number."""
    return b"".join(
        b"\2" + int(digits).to_bytes(8) if digits else b"\1" + encode_text(other) + b"\0"
        for digits, other in re.findall(r"(\d{1,18})|(\D+)", text)
    )


def scan_directory(directory: Path, suffixes: Container[str]) -> DirectoryListing:
    """List `directory` recursively. Symbolic links are followed, and each real directory is visited once."""
    files, other_files = DiskList[Path](), DiskList[Path]()
    listing = DirectoryListing(files, other_files, [], [])
    entries = _walk_directory(directory, listing)
    for text, is_file in sort_on_disk(entries, lambda item: (build_natural_sort_key(item[0]), encode_text(item[0]))):
        path = Path(text)
        (files if is_file and path.suffix.lower() in suffixes else other_files).append(path)
    for omitted in (listing.skipped, listing.unreadable):
        omitted.sort(key=lambda entry: entry.path)
    return listing


def _walk_directory(directory: Path, listing: DirectoryListing) -> Iterator[tuple[str, bool]]:
    """Yield each path that is not a directory, and whether it is a regular file. The rest go to `listing`."""
    visited: set[Path] = set()
    pending, pending_links = [directory], list[Path]()  # Links go last, so that a file keeps its direct path.
    while pending or pending_links:
        current, subdirectories = (pending or pending_links).pop(), []
        if (real_path := current.resolve()) in visited or real_path in directory.resolve().parents:
            listing.skipped.append(SkippedPath(current, "link to a directory that is already covered"))
            continue
        try:
            directory_type = read_directory_type(current)
            if current != directory and directory_type not in ("", SIMULATED_DIRECTORY_TYPE):
                listing.skipped.append(SkippedPath(current, "roadsight output"))
                continue
            visited.add(real_path)
            with os.scandir(current) as entries:
                for entry in entries:
                    name = entry.name.lower()
                    if name in SYSTEM_FILE_NAMES or name.startswith("._"):  # File manager metadata holds no user data.
                        continue
                    if reason := _find_skip_reason(name, directory_type):
                        listing.skipped.append(SkippedPath(Path(entry), reason))
                    elif entry.is_symlink() and not os.path.exists(entry):
                        listing.unreadable.append(SkippedPath(Path(entry), "the target of the link does not exist"))
                    elif entry.is_dir():
                        subdirectories.append(Path(entry))
                    else:
                        yield entry.path, entry.is_file()
        except OSError as error:
            listing.unreadable.append(SkippedPath(current, f"the directory cannot be listed ({error.strerror})"))
        for path in sorted(subdirectories, reverse=True):
            (pending_links if path.is_symlink() else pending).append(path)


def _find_skip_reason(name: str, directory_type: str) -> str | None:
    if name.startswith("."):
        return "hidden"
    if name in SYSTEM_DIRECTORY_NAMES:
        return "thumbnail cache, recycle bin or snapshot"
    return "roadsight output" if directory_type and name == "masks" else None


def find_files(directory: Path, suffixes: Container[str]) -> list[Path]:
    """Return the files of `scan_directory`. An unreadable path raises InputError."""
    listing = scan_directory(directory, suffixes)
    if listing.unreadable:
        entry = listing.unreadable[0]
        raise InputError(f"{entry.path}: {entry.reason}. Make it readable, or move it out of {directory}.")
    return list(listing.files)


def describe_paths(directory: Path, paths: Sequence[Path]) -> str:
    """Return the first few paths, relative to `directory`, and the number of the others."""
    names = [str(path.relative_to(directory) if path.is_relative_to(directory) else path) for path in paths[:5]]
    return ", ".join(names) + (f" and {len(paths) - len(names):,} more" if len(paths) > len(names) else "")
