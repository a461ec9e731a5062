"""A frame in its three states: listed (`Source`), decoded (`Frame`) and stored (`FrameRecord`)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from roadsight.core.arrays import Array, Pixels
from roadsight.core.flags import ReviewFlag
from roadsight.core.settings.capture import CameraSettings

COLLECTION_NAMES = ("fields", "user_columns", "flags")
"""The attributes of `FrameMetadata` that are empty, and not None, where unknown."""


@dataclass(frozen=True, slots=True)
class FrameMetadata:
    """When, where and how a frame was captured. None means unknown."""

    time: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    heading_deg: float | None = None
    route: str | None = None
    direction: str | None = None
    lane: str | None = None
    chainage_m: float | None = None
    segment_id: str | None = None
    """The id of the owner's centre-line segment."""
    asset_id: str | None = None
    temperature_c: float | None = None
    mm_per_px: float | None = None
    camera: CameraSettings | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    """The input table's cells that the model takes as tabular features."""
    user_columns: Mapping[str, str] = field(default_factory=dict)
    """The input table's cells that match no known column. They are copied to the results."""
    flags: tuple[ReviewFlag, ...] = ()

    def get_known_values(self) -> dict[str, Any]:
        """Return the attributes that are set, by name."""
        values = ((name, getattr(self, name)) for name in self.__slots__)  # type: ignore[attr-defined]
        return {name: value for name, value in values if value is not None and (value or name not in COLLECTION_NAMES)}


@dataclass(frozen=True, slots=True)
class Source:
    """One frame of the input, not yet decoded."""

    name: str
    image: Path | Array
    record: dict[str, Any] = field(default_factory=dict)
    """The input table's cells, keyed by `FrameMetadata` attribute. Blank cells are omitted."""
    fields: dict[str, str] = field(default_factory=dict)
    """The input table's cells that the model takes as tabular features."""
    table: Path | None = None
    frame_index: int | None = None
    """The index of the frame within a video or a multi-page TIFF."""
    embedded: FrameMetadata | None = None
    """The metadata in the file itself, such as EXIF. None until it has been read."""
    hashed_file: tuple[str | None, str | None] | None = None
    """The signature and the content hash of a multi-frame file, where the calling process has computed them."""

    @property
    def path(self) -> Path | None:
        return self.image if isinstance(self.image, Path) else None


@dataclass(frozen=True, slots=True)
class Frame:
    """The input of a predictor. Everything in it is part of the cache key."""

    pixels: Pixels
    mm_per_px: float | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    camera: CameraSettings | None = None
    before: Pixels | None = None
    after: Pixels | None = None
    """`before` and `after` are the adjacent files of a continuous strip."""


@dataclass(frozen=True, slots=True)
class FrameRecord:
    """A frame of a survey. Its `id` follows its content when the file is renamed or moved."""

    id: int
    name: str
    path: Path | None = None
    frame_index: int | None = None
    content_hash: str | None = None
    metadata: FrameMetadata = field(default_factory=FrameMetadata)
    files: tuple[str, ...] = ()
    """The overlays, previews and mask written for the frame, relative to the output directory."""

    def get_overlay(self, index: int = 0) -> str | None:
        """Return the path of the overlay that the predictor rendered at `index`, if there is one."""
        overlays = [name for name in self.files if name.startswith("overlays/")]
        return overlays[index] if index < len(overlays) else None
