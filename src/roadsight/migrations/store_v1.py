"""survey.sqlite, from version 1 to version 2."""

import json
import os
import sqlite3

from roadsight.migrations.corrections_v1 import CORRECTION_MIGRATIONS
from roadsight.migrations.flags_v1 import migrate_flag
from roadsight.migrations.predictions_v1 import PREDICTION_MIGRATIONS
from roadsight.store.schema import METADATA_COLUMNS, STATEMENTS


def migrate_store(connection: sqlite3.Connection) -> None:
    """Rewrite the tables within the caller's transaction. Predictions get no cache key, so a rerun repeats them."""
    connection.execute("ALTER TABLE frames RENAME TO frames_v1")
    connection.execute("ALTER TABLE corrections RENAME TO corrections_v1")
    for statement in STATEMENTS:
        connection.execute(statement)
    if run := {name: json.loads(value) for name, value in connection.execute("SELECT name, value FROM facts")}:
        documents = [json.dumps(run[name]) for name in ("model", "settings", "assets")]
        connection.execute(
            "INSERT INTO run VALUES (1, ?, ?, ?, ?, ?, ?)", [run["job"], *documents, run["run_at"], run["finished"]]
        )
        _migrate_frames(connection, run["job"])
        _migrate_corrections(connection, run["job"])
    for table in ("facts", "frames_v1", "corrections_v1"):
        connection.execute(f"DROP TABLE {table}")


def _migrate_frames(connection: sqlite3.Connection, job_name: str) -> None:
    rows = connection.execute(
        "SELECT image, number, path, place, content, seen, files, error FROM frames_v1 ORDER BY number"
    )
    for name, sequence, path_json, metadata_json, content_hash, prediction_json, files, error in rows:
        path, metadata = json.loads(path_json), json.loads(metadata_json)
        flags = [migrate_flag(sentence) for sentence in metadata.get("doubts", [])]
        flags += [migrate_flag(sentence, "free_text_note") for sentence in metadata.get("notes", [])]
        values = {
            "sequence": sequence,
            "name": name,
            "path": path and os.fsencode(path),
            "content_hash": content_hash,
            **{column: metadata.get(column) for column in METADATA_COLUMNS},
            "other_metadata": json.dumps({"fields": metadata.get("fields", {}), "flags": flags}),
        }
        frame_id = connection.execute(
            f"INSERT INTO frames ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})", list(values.values())
        ).lastrowid
        prediction = json.loads(prediction_json or "null")
        if prediction or error:
            migrated = prediction and json.dumps(PREDICTION_MIGRATIONS[job_name](prediction))
            connection.execute("INSERT INTO predictions VALUES (?, NULL, ?, ?, ?)", [frame_id, files, error, migrated])


def _migrate_corrections(connection: sqlite3.Connection, job_name: str) -> None:
    """A correction whose frame had left the run gets a pruned frame, so that it applies if the file returns."""
    connection.execute(
        "INSERT INTO frames (name, content_hash) SELECT image, content FROM corrections_v1 "
        "WHERE image NOT IN (SELECT name FROM frames) GROUP BY image"
    )
    query = """
        SELECT old.id, frames.id, old.content, change, made_at, undone_at, seen, mm_per_px
        FROM corrections_v1 AS old JOIN frames ON name = old.image LEFT JOIN frames_v1 USING (image)"""
    for correction_id, frame_id, content_hash, change, *times, prediction_json, mm_per_px in connection.execute(query):
        prediction = json.loads(prediction_json or "null")
        correction = CORRECTION_MIGRATIONS[job_name](json.loads(change), prediction, mm_per_px)
        connection.execute(
            "INSERT INTO corrections VALUES (?, ?, ?, ?, ?, ?)",
            [correction_id, frame_id, content_hash, json.dumps(correction), *times],
        )
