"""The records that the store reads and writes, and their JSON form."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from roadsight.core.frames import FrameMetadata, FrameRecord, Source
from roadsight.core.results import StoredCorrection

RecordT = TypeVar("RecordT")


@dataclass(frozen=True, slots=True)
class StoredFrame:
    frame: FrameRecord
    prediction: Any
    """An instance of the job's `prediction_type`, or None with an `error`."""
    error: str | None
    corrections: tuple[StoredCorrection[Any], ...]
    """Those in force, oldest first."""


@dataclass(frozen=True, slots=True)
class FrameState:
    """What a rerun needs to know of a stored frame."""

    id: int
    name: str
    path: Path | None
    frame_index: int | None
    content_hash: str
    pixel_hash: str | None
    file_signature: str | None
    embedded: FrameMetadata | None
    cache_key: str | None
    files: tuple[str, ...]
    has_prediction: bool
    has_corrections: bool
    has_scale: bool
    """Whether the frame has `mm_per_px` or a camera model."""


@dataclass(frozen=True, slots=True)
class FrameRegistration:
    """A frame of the run that is about to start."""

    source: Source
    metadata: FrameMetadata
    frame_id: int | None = None
    """The id of the stored frame that it continues."""
    is_cached: bool = False
    """Whether the stored prediction remains valid."""
    file_signature: str | None = None
    """The file's current signature, where the stored content hash is known to hold for it."""
    new_content_hash: str | None = None
    """Set where only the file's metadata has changed. The frame's corrections then move to this hash."""


@dataclass(frozen=True, slots=True)
class PredictionRecord:
    """The outcome of inference on one frame: a prediction or an error."""

    content_hash: str | None
    file_signature: str | None = None
    cache_key: str | None = None
    prediction_json: str | None = None
    files: tuple[str, ...] = ()
    error: str | None = None
    pixel_hash: str | None = None


@cache
def _get_adapter(record_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(record_type)


def serialize_record(record: object) -> str:
    """Return a dataclass or a pydantic model as JSON."""
    return _get_adapter(type(record)).dump_json(record).decode()  # type: ignore[arg-type]


def parse_record(record_type: type[RecordT], text: str) -> RecordT:
    record: RecordT = _get_adapter(record_type).validate_json(text)  # type: ignore[arg-type]
    return record


def validate_record(record_type: type[RecordT], values: object) -> RecordT:
    record: RecordT = _get_adapter(record_type).validate_python(values)  # type: ignore[arg-type]
    return record
