"""Collections in anonymous temporary databases, so that memory does not grow with the number of frames.

SQLite creates a database's file only when its page cache overflows, and unlinks it at once. Nothing but this process
can write to it, so the items are pickled.
"""

import io
import os
import pickle
import sqlite3
import weakref
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate, chain, count, islice
from operator import attrgetter
from threading import RLock
from typing import Any, Generic, TypeVar, overload

ItemT = TypeVar("ItemT")
SortKey = tuple[bytes | float, ...]
PAGE_CACHE_KB = 256
DECODED_PAGE_COUNT = 8


def iterate_chunks(items: Iterable[ItemT], size: int) -> Iterator[list[ItemT]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def encode_text(text: str) -> bytes:
    """Return bytes that sort as `text` does. SQLite would refuse the surrogates of an undecodable file name."""
    return text.encode(errors="surrogatepass")


class ScratchDatabase:
    """A database that is deleted with this object. A full disk raises OSError."""

    def __init__(self, *statements: str) -> None:
        self._connection = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._connection.close)
        for statement in ("PRAGMA journal_mode = OFF", f"PRAGMA cache_size = -{PAGE_CACHE_KB}", "BEGIN", *statements):
            self.execute(statement)

    def execute(self, statement: str, *parameters: object) -> sqlite3.Cursor:
        try:
            return self._connection.execute(statement, parameters)
        except sqlite3.OperationalError as error:
            raise OSError(f"A temporary file cannot be written ({error}). Set TMPDIR to a disk with space") from error


class DiskIndex:
    """A mapping from text to an integer."""

    def __init__(self) -> None:
        self._database = ScratchDatabase("CREATE TABLE entries (key PRIMARY KEY, value) WITHOUT ROWID")

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def __setitem__(self, key: str, value: int) -> None:
        self._database.execute("REPLACE INTO entries VALUES (?, ?)", encode_text(key), value)

    def get(self, key: str) -> int | None:
        row = self._database.execute("SELECT value FROM entries WHERE key = ?", encode_text(key)).fetchone()
        return None if row is None else int(row[0])

    def increment(self, key: str) -> int:
        """Count an occurrence of `key`, and return its count."""
        if self._database.execute("INSERT OR IGNORE INTO entries VALUES (?, 1)", encode_text(key)).rowcount:
            return 1
        self[key] = value = (self.get(key) or 0) + 1
        return value


def sort_on_disk(items: Iterable[ItemT], get_key: Callable[[ItemT], SortKey]) -> Iterator[ItemT]:
    """Yield `items` in the order of their keys, which have one length. The sort is stable."""
    database, columns = None, ""
    for item in items:
        key = get_key(item)
        if database is None:
            columns = ", ".join(f"key_{index}" for index in range(len(key)))
            database = ScratchDatabase(f"CREATE TABLE items (value, {columns})")
        database.execute(f"INSERT INTO items VALUES (?{', ?' * len(key)})", _serialize(item), *key)
    for (value,) in database.execute(f"SELECT value FROM items ORDER BY {columns}, rowid") if database else ():
        yield pickle.loads(value)


class DiskList(Sequence[ItemT]):
    """An append-only list. Each read may return a copy of the item, so items must not be mutated.

    Items are stored in pages, which are decoded whole. Reading in order is therefore much faster than at random.
    """

    def __init__(self, items: Iterable[ItemT] = (), page_size: int = 16) -> None:
        self._page_size, self._page_count = page_size, 0
        self._tail: list[ItemT] = []
        self._store = _PageStore.get_shared()
        self._id = self._store.allocate_list_id(self)
        self.extend(items)

    def append(self, item: ItemT) -> None:
        self._tail.append(item)
        if len(self._tail) == self._page_size:
            self._store.save_page(self._id, self._page_count, self._tail)
            self._tail, self._page_count = [], self._page_count + 1

    def extend(self, items: Iterable[ItemT]) -> None:
        for item in items:
            self.append(item)

    def __len__(self) -> int:
        return self._page_count * self._page_size + len(self._tail)

    def __iter__(self) -> Iterator[ItemT]:
        for page_index in range(self._page_count):
            yield from self._store.load_page(self._id, page_index)
        yield from self._tail

    @overload
    def __getitem__(self, index: int) -> ItemT: ...

    @overload
    def __getitem__(self, index: slice) -> list[ItemT]: ...

    def __getitem__(self, index: int | slice) -> ItemT | list[ItemT]:
        if isinstance(index, slice):
            return [self[item_index] for item_index in range(len(self))[index]]
        page_index, offset = divmod(range(len(self))[index], self._page_size)
        page = self._tail if page_index == self._page_count else self._store.get_cached_page(self._id, page_index)
        return page[offset]

    def __eq__(self, other: object) -> bool:
        is_comparable = isinstance(other, DiskList | list | tuple) and len(self) == len(other)
        return is_comparable and all(first == second for first, second in zip(self, other, strict=True))  # type: ignore[call-overload]

    def __repr__(self) -> str:
        return f"<DiskList of {len(self):,} items>"

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class Concatenation(Generic[ItemT]):
    """Several sequences under one range of indices, without a copy."""

    def __init__(self, parts: Iterable[Sequence[ItemT]]) -> None:
        self._parts = list(parts)
        self.offsets = list(accumulate(map(len, self._parts), initial=0))

    def __len__(self) -> int:
        return self.offsets[-1]

    def __iter__(self) -> Iterator[ItemT]:
        return chain.from_iterable(self._parts)

    def __getitem__(self, index: int) -> ItemT:
        part_index, item_index = self.locate_item(index)
        return self._parts[part_index][item_index]

    def locate_item(self, index: int) -> tuple[int, int]:
        """Return the index of the part, and the index within it."""
        part_index = bisect_right(self.offsets, index) - 1
        return part_index, index - self.offsets[part_index]


class _PageStore:
    """The pages of all lists share a database, so that a report of many runs needs one file and one cache."""

    _by_process_id: "weakref.WeakValueDictionary[int, _PageStore]" = weakref.WeakValueDictionary()
    """A forked process must not write to the file of its parent."""

    def __init__(self) -> None:
        self._database = ScratchDatabase(
            "CREATE TABLE pages (list_id, page_index, items, UNIQUE (list_id, page_index))"
        )
        self._lock, self._list_ids = RLock(), count()
        self._released_ids: list[int] = []
        self.get_cached_page = lru_cache(DECODED_PAGE_COUNT)(self.load_page)

    @classmethod
    def get_shared(cls) -> "_PageStore":
        store = cls._by_process_id[os.getpid()] = cls._by_process_id.get(os.getpid()) or cls()
        return store

    def allocate_list_id(self, owner: object) -> int:
        """The pages of lists that were garbage-collected are deleted here, since a finalizer may run at any time."""
        with self._lock:
            while self._released_ids:
                self._database.execute("DELETE FROM pages WHERE list_id = ?", self._released_ids.pop())
            list_id = next(self._list_ids)
        weakref.finalize(owner, self._released_ids.append, list_id)
        return list_id

    def save_page(self, list_id: int, page_index: int, items: list[Any]) -> None:
        with self._lock:
            self._database.execute("INSERT INTO pages VALUES (?, ?, ?)", list_id, page_index, _serialize(items))

    def load_page(self, list_id: int, page_index: int) -> list[Any]:
        query = "SELECT items FROM pages WHERE list_id = ? AND page_index = ?"
        with self._lock:
            ((content,),) = self._database.execute(query, list_id, page_index)
        items: list[Any] = pickle.loads(content)
        return items


@cache
def _get_argument_reader(item_type: type) -> Callable[[object], tuple[Any, ...]] | None:
    """Return a reader of the constructor arguments, for a dataclass with slots."""
    names = getattr(item_type, "__match_args__", ())
    has_slots = hasattr(item_type, "__dataclass_fields__") and "__slots__" in vars(item_type)
    return attrgetter(*names) if has_slots and len(names) == len(item_type.__dataclass_fields__) > 1 else None  # type: ignore[attr-defined]


class _Pickler(pickle.Pickler):
    def reducer_override(self, item: object) -> Any:
        """The default state methods of a frozen dataclass with slots are three times slower than its constructor."""
        read_arguments = _get_argument_reader(type(item))  # type: ignore[arg-type]
        return (type(item), read_arguments(item)) if read_arguments else NotImplemented


def _serialize(item: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(item)
    return buffer.getvalue()
