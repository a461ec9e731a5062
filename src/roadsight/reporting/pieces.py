"""Lists of the report that are split into pieces. reporting/static/report/pieces.js reads them."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from roadsight.io.writing import save_bytes

DIRECTORY_NAME = "report_data"
PIECE_SIZE = 2000
_ENCODER = json.JSONEncoder(separators=(",", ":"))


def delete_pieces(report_directory: Path) -> None:
    """The directory stays if it holds other files."""
    for path in (report_directory / DIRECTORY_NAME).glob("*-[0-9]*.js"):
        path.unlink()
    with suppress(OSError):
        (report_directory / DIRECTORY_NAME).rmdir()


class PieceWriter:
    """The page embeds the first piece. The others are scripts, the only data that a page on a file URL may load."""

    def __init__(self, report_directory: Path, name: str) -> None:
        self._report_directory, self._prefix = report_directory, f"{DIRECTORY_NAME}/{name}"
        self._first_piece: list[str] = []
        self._piece, self._count = self._first_piece, 0

    def add_item(self, item: object) -> None:
        """The item is held as JSON, which takes far less memory than its objects."""
        if len(self._piece) == PIECE_SIZE:
            self._save_piece()
            self._piece = []
        self._piece.append(_ENCODER.encode(item))
        self._count += 1

    def finish_list(self, last_items: Iterable[object] = ()) -> dict[str, Any]:
        """Write the last piece, and return the description of the list for the page."""
        for item in last_items:
            self.add_item(item)
        self._save_piece()
        first_json = f"[{','.join(self._first_piece)}]"
        return {"prefix": self._prefix, "count": self._count, "piece_size": PIECE_SIZE, "first_json": first_json}

    def _save_piece(self) -> None:
        if piece_index := max(self._count - 1, 0) // PIECE_SIZE:
            script = f"document.currentScript.items = [{','.join(self._piece)}];"
            save_bytes(self._report_directory / f"{self._prefix}-{piece_index}.js", script.encode())
