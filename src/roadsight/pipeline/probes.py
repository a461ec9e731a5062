"""What listing the frames reads from the input files: TIFF pages, video indices and camera estimates.

The store retains these, so that a rerun does not open a file that has not changed.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from roadsight import __version__
from roadsight.core.disk_collections import DiskList
from roadsight.store.database import Store, has_store, open_store
from roadsight.store.records import parse_record, serialize_record

ValueT = TypeVar("ValueT")


def read_path_signature(path: Path | None) -> str | None:
    """Return the size and timestamps of the file. None without a path, or for an inaccessible file."""
    try:
        status = path and path.stat()
    except (OSError, ValueError):
        return None
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}" if status else None


class ProbeCache:
    def __init__(self, store: Store | None = None) -> None:
        self._store = store
        self.entries = DiskList[tuple[str, str]]()
        """The key and the JSON of each value that was requested, for `Store.replace_probes`."""

    def get_value(
        self, value_type: type[ValueT], paths: Sequence[Path | None], arguments: object, compute: Callable[[], ValueT]
    ) -> ValueT:
        """Return `compute()`, which must depend only on the files at `paths` and on the repr of `arguments`."""
        signatures = list(map(read_path_signature, paths))
        if None in signatures:
            return compute()
        key = hashlib.sha256(ascii((__version__, value_type, paths, signatures, arguments)).encode()).hexdigest()[:32]
        text = self._store and self._store.get_probe(key)
        value = parse_record(value_type, text) if text else compute()
        self.entries.append((key, text or serialize_record(value)))
        return value


@contextmanager
def open_probe_cache(directory: Path | None) -> Iterator[ProbeCache]:
    if directory and has_store(directory):
        with open_store(directory) as store:
            yield ProbeCache(store)
    else:
        yield ProbeCache()
