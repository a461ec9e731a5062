"""Reading and writing survey.sqlite."""

import json
import os
import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError
from pydantic_core import to_json

from roadsight.core.errors import InputError
from roadsight.core.frames import FrameMetadata, FrameRecord
from roadsight.core.job import Job, Run
from roadsight.core.registry import get_job
from roadsight.core.results import Correction, StoredCorrection
from roadsight.core.settings import Settings, map_setting_paths
from roadsight.inference.bundle import parse_model_metadata
from roadsight.store.records import (
    FrameRegistration,
    FrameState,
    PredictionRecord,
    StoredFrame,
    parse_record,
    serialize_record,
    validate_record,
)
from roadsight.store.schema import FILE_NAME, FORMAT_VERSION, METADATA_COLUMNS, STATEMENTS

IO_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_BUSY")
DIRECTORY_CACHE_SIZE = 64
PAGE_SIZE = 256
"""Frames are read in pages, so that a slow reader never blocks a writer."""


class Store:
    """An open store. Methods that do not say that they commit leave that to `commit`."""

    def __init__(self, connection: sqlite3.Connection, directory: Path) -> None:
        self._connection, self._directory = connection, str(directory.resolve())
        connection.row_factory = sqlite3.Row
        # Converting each frame's whole path would take a third of the time of reading or writing its row.
        self._get_relative_directory = lru_cache(DIRECTORY_CACHE_SIZE)(self._make_relative)
        self._get_absolute_directory = lru_cache(DIRECTORY_CACHE_SIZE)(self._make_absolute)

    def commit(self) -> None:
        self._connection.commit()

    def has_run(self) -> bool:
        return self._connection.execute("SELECT 1 FROM run").fetchone() is not None

    def is_finished(self) -> bool:
        return self._connection.execute("SELECT 1 FROM run WHERE is_finished").fetchone() is not None

    def get_run(self) -> Run:
        row = self._connection.execute("SELECT * FROM run").fetchone()
        card = parse_model_metadata(row["model"], FILE_NAME)
        settings = map_setting_paths(Settings.model_validate_json(row["settings"]), self._make_absolute)
        return Run(row["job"], card, settings, row["run_at"], json.loads(row["assets"]))

    def count_frames(self) -> int:
        return int(self._connection.execute("SELECT count(sequence) FROM frames").fetchone()[0])

    def iterate_frames(self, offset: int = 0, limit: int | None = None) -> Iterator[StoredFrame]:
        """Yield up to `limit` frames in run order, from index `offset`."""
        stop = self.count_frames() if limit is None else offset + limit
        for start in range(offset, stop, PAGE_SIZE):
            yield from self._select_frames("sequence >= ? AND sequence < ?", [start, min(start + PAGE_SIZE, stop)])

    def get_frame(self, name: str) -> StoredFrame | None:
        return next(iter(self._select_frames("name = ? AND sequence IS NOT NULL", [name])), None)

    def set_frame_path(self, frame: FrameRecord, path: Path) -> None:
        self._connection.execute("UPDATE frames SET path = ? WHERE id = ?", [self._encode_path(path), frame.id])

    def set_frame_files(self, frame: FrameRecord, files: Sequence[str]) -> None:
        """Commit the frame's list of overlays, previews and masks. The next inference on the frame replaces it."""
        with self._connection:
            self._connection.execute(
                "UPDATE predictions SET files = ? WHERE frame_id = ?", [json.dumps(list(files)), frame.id]
            )

    def add_correction(self, frame: FrameRecord, correction: Correction) -> int:
        """Commit `correction`, and return its id."""
        with self._connection:
            cursor = self._connection.execute(
                "INSERT INTO corrections (frame_id, content_hash, correction, created_at) VALUES (?, ?, ?, ?)",
                [frame.id, frame.content_hash, serialize_record(correction), format_current_time()],
            )
        return cursor.lastrowid or 0

    def undo_correction(self, correction_id: int) -> None:
        """Mark the correction as undone, and commit."""
        with self._connection:
            self._connection.execute(
                "UPDATE corrections SET undone_at = ? WHERE id = ? AND undone_at IS NULL",
                [format_current_time(), correction_id],
            )

    def iterate_frame_states(self) -> Iterator[FrameState]:
        """Yield every frame whose content has been hashed, including pruned frames that have corrections."""
        query = """
            SELECT id, name, path, frame_index, content_hash, pixel_hash, file_signature, embedded_metadata,
                cache_key, files, frame_id IS NOT NULL AND error IS NULL AS has_prediction,
                EXISTS (SELECT 1 FROM corrections WHERE corrections.frame_id = frames.id AND undone_at IS NULL)
                    AS has_corrections,
                mm_per_px IS NOT NULL OR json_extract(other_metadata, '$.camera') IS NOT NULL AS has_scale
            FROM frames LEFT JOIN predictions ON frame_id = id
            WHERE content_hash IS NOT NULL ORDER BY sequence NULLS LAST"""
        for row in self._connection.execute(query):
            yield FrameState(
                id=row["id"],
                name=row["name"],
                path=self._decode_path(row["path"]),
                frame_index=row["frame_index"],
                content_hash=row["content_hash"],
                pixel_hash=row["pixel_hash"],
                file_signature=row["file_signature"],
                embedded=row["embedded_metadata"] and parse_record(FrameMetadata, row["embedded_metadata"]),
                cache_key=row["cache_key"],
                files=tuple(json.loads(row["files"] or "[]")),
                has_prediction=bool(row["has_prediction"]),
                has_corrections=bool(row["has_corrections"]),
                has_scale=bool(row["has_scale"]),
            )

    def iterate_file_names(self) -> Iterator[str]:
        """Yield the overlays, previews and masks of all frames."""
        for (files,) in self._connection.execute("SELECT files FROM predictions"):
            yield from json.loads(files)

    def get_probe(self, key: str) -> str | None:
        row = self._connection.execute("SELECT value FROM probes WHERE key = ?", [key]).fetchone()
        return str(row[0]) if row else None

    def replace_probes(self, entries: Iterable[tuple[str, str]]) -> None:
        self._connection.execute("DELETE FROM probes")
        self._connection.executemany("REPLACE INTO probes VALUES (?, ?)", entries)

    def start_run(self, run: Run, registrations: Iterable[FrameRegistration]) -> Sequence[int]:
        """Replace the run and its frames in one transaction, and return the frame ids.

        Stored frames that are not registered lose their predictions. Their corrections are retained.
        """
        with self._connection:
            self._connection.execute(
                "REPLACE INTO run VALUES (1, ?, ?, ?, ?, ?, FALSE)",
                [
                    run.job,
                    run.card.model_dump_json(),
                    json.dumps(map_setting_paths(run.settings, self._make_relative).model_dump(mode="json")),
                    json.dumps(run.assets),
                    run.run_at,
                ],
            )
            self._connection.execute("UPDATE frames SET sequence = NULL")
            frame_ids = array("q", (self._register_frame(*item) for item in enumerate(registrations)))
            self._connection.execute(
                "DELETE FROM predictions WHERE frame_id IN (SELECT id FROM frames WHERE sequence IS NULL)"
            )
            self._connection.execute(
                "DELETE FROM frames WHERE sequence IS NULL AND id NOT IN (SELECT frame_id FROM corrections)"
            )
        return frame_ids

    def save_prediction(self, frame_id: int, record: PredictionRecord) -> None:
        self._connection.execute(
            "UPDATE frames SET content_hash = coalesce(?, content_hash), pixel_hash = ?, file_signature = ? "
            "WHERE id = ?",
            [record.content_hash, record.pixel_hash, record.file_signature, frame_id],
        )
        self._connection.execute(
            "REPLACE INTO predictions VALUES (?, ?, ?, ?, ?)",
            [frame_id, record.cache_key, json.dumps(record.files), record.error, record.prediction_json],
        )

    def finish_run(self) -> None:
        with self._connection:
            self._connection.execute("UPDATE run SET is_finished = TRUE")

    @cached_property
    def _job(self) -> Job[Any, Any]:
        return get_job(self._connection.execute("SELECT job FROM run").fetchone()[0])

    def _register_frame(self, sequence: int, registration: FrameRegistration) -> int:
        source, metadata = registration.source, registration.metadata.get_known_values()
        if "time" in metadata:
            metadata["time"] = metadata["time"].isoformat()
        values = {
            "sequence": sequence,
            "name": source.name,
            "path": self._encode_path(source.path),
            "frame_index": source.frame_index,
            "file_signature": registration.file_signature,
            "embedded_metadata": to_json(source.embedded.get_known_values()).decode() if source.embedded else None,
            **{name: metadata.pop(name, None) for name in METADATA_COLUMNS},
            "other_metadata": to_json(metadata).decode() if metadata else None,
        }
        cursor = self._connection.execute(
            f"INSERT INTO frames (id, {', '.join(values)}) VALUES (?{', ?' * len(values)}) "
            f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in values)}",
            [registration.frame_id, *values.values()],
        )
        if registration.frame_id is not None and not registration.is_cached:
            # Its files are about to be overwritten, so the old key must not validate them after an interruption.
            self._connection.execute(
                "UPDATE predictions SET cache_key = NULL WHERE frame_id = ?", [registration.frame_id]
            )
        if registration.new_content_hash:
            parameters = {"id": registration.frame_id, "new_hash": registration.new_content_hash}
            self._connection.execute(
                "UPDATE corrections SET content_hash = :new_hash "
                "WHERE frame_id = :id AND content_hash = (SELECT content_hash FROM frames WHERE id = :id)",
                parameters,
            )
            self._connection.execute("UPDATE frames SET content_hash = :new_hash WHERE id = :id", parameters)
        return registration.frame_id or cursor.lastrowid or 0

    def _select_frames(self, condition: str, parameters: list[object]) -> list[StoredFrame]:
        corrections: dict[int, list[StoredCorrection[Any]]] = {}
        query = f"""
            SELECT frame_id, corrections.id, created_at, correction FROM frames JOIN corrections ON frame_id = frames.id
            WHERE {condition} AND corrections.content_hash = frames.content_hash AND undone_at IS NULL
            ORDER BY corrections.id"""
        for frame_id, correction_id, created_at, text in self._connection.execute(query, parameters):
            correction = parse_record(self._job.correction_type, text)
            corrections.setdefault(frame_id, []).append(StoredCorrection(correction_id, created_at, correction))
        query = f"SELECT * FROM frames LEFT JOIN predictions ON frame_id = id WHERE {condition} ORDER BY sequence"
        return [
            StoredFrame(
                self._build_frame_record(row),
                parse_record(self._job.prediction_type, row["prediction"]) if row["prediction"] else None,
                row["error"],
                tuple(corrections.get(row["id"], ())),
            )
            for row in self._connection.execute(query, parameters).fetchall()
        ]

    def _build_frame_record(self, row: sqlite3.Row) -> FrameRecord:
        values = {name: row[name] for name in METADATA_COLUMNS} | json.loads(row["other_metadata"] or "{}")
        values["time"] = row["time"] and datetime.fromisoformat(row["time"])
        return FrameRecord(
            row["id"],
            row["name"],
            self._decode_path(row["path"]),
            row["frame_index"],
            row["content_hash"],
            validate_record(FrameMetadata, values),
            tuple(json.loads(row["files"] or "[]")),
        )

    def _make_relative(self, path: Path | str) -> Path:
        """Paths are stored relative to the run directory, so that the store does not reveal the user's directories."""
        try:
            return Path(os.path.relpath(path, self._directory))
        except ValueError:  # The path is on another Windows drive.
            return Path(path).absolute()

    def _make_absolute(self, path: Path | str) -> Path:
        return Path(os.path.normpath(os.path.join(self._directory, path)))

    def _encode_path(self, path: Path | None) -> bytes | None:
        if path is None:
            return None
        parent, name = os.path.split(path)
        return os.fsencode(f"{self._get_relative_directory(parent or '.').as_posix()}/{name}")

    def _decode_path(self, encoded: bytes | None) -> Path | None:
        if not encoded:
            return None
        parent, name = os.path.split(os.fsdecode(encoded))
        return self._get_absolute_directory(parent) / name


def has_store(directory: Path) -> bool:
    return (directory / FILE_NAME).is_file()


@contextmanager
def open_store(directory: Path | None, mode: Literal["read", "write", "create"] = "read") -> Iterator[Store]:
    """Open the store of a run directory. With `directory=None`, create one in memory.

    A version 1 store is migrated in place by "write" and "create". "read" migrates a temporary copy.
    """
    if mode != "create" and not (directory and has_store(directory)):
        raise InputError(f"{directory}: no {FILE_NAME} there. Give the output directory of a run.")
    path = directory / FILE_NAME if directory else ":memory:"
    try:
        with ExitStack() as stack:
            connection = stack.enter_context(closing(sqlite3.connect(path, timeout=30)))
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer roadsight. Upgrade roadsight to open it.")
            if version < FORMAT_VERSION:
                if mode == "read":
                    original, connection = connection, stack.enter_context(closing(sqlite3.connect("")))
                    original.backup(connection)
                _upgrade_schema(connection, version)
            if mode == "read":
                connection.execute("PRAGMA query_only = TRUE")
            yield Store(connection, directory or Path())
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", "").startswith(IO_ERRORS):
            raise OSError(f"{path} cannot be written: {error}") from None
        raise InputError(
            f"{path} is damaged ({error}). Restore it from a copy, or run again into a new directory."
        ) from None
    except ValidationError as error:
        raise InputError.from_validation(f"{path} holds an invalid {error.title} record", error) from None


def _upgrade_schema(connection: sqlite3.Connection, version: int) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if version == 1:
            from roadsight.migrations.store_v1 import migrate_store

            migrate_store(connection)
        else:
            for statement in STATEMENTS:
                connection.execute(statement)


def format_current_time() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
