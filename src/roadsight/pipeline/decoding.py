"""The decode stage. All access to the bytes of a source goes through this module."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock

from roadsight.core.arrays import Array, Pixels
from roadsight.core.errors import InputError
from roadsight.core.frames import FrameMetadata, Source
from roadsight.core.settings import Settings
from roadsight.io import images
from roadsight.io.image_metadata import read_frame_metadata
from roadsight.io.images import convert_to_uint8
from roadsight.io.sources import Inputs, collect_sources, iterate_sources
from roadsight.io.video import VIDEO_SUFFIXES, is_video
from roadsight.pipeline.camera_setup import assign_image_camera
from roadsight.pipeline.probes import ProbeCache, read_path_signature
from roadsight.pipeline.sampling import SequenceSource, expand_videos, link_previous_frames
from roadsight.pipeline.video_decoding import VideoDecoder

HASH_LENGTH = 24
STRIP_CACHE_SIZE = 6
_hash_lock = Lock()


def list_frames(
    inputs: Inputs, settings: Settings, field_names: Sequence[str], probes: ProbeCache | None = None
) -> Sequence[Source]:
    """Return a source for each frame of `inputs`, in run order."""
    probes = probes or ProbeCache()
    list_pages = partial(_list_pages, probes)
    sources = collect_sources(iterate_sources(inputs, settings.columns, field_names, VIDEO_SUFFIXES, list_pages))
    if settings.camera:
        sources = collect_sources(assign_image_camera(sources, settings.camera, settings.lane_width_m, probes))
    elif not any(is_video(source.path) for source in sources):
        return sources
    return collect_sources(link_previous_frames(expand_videos(sources, settings, probes)))


def _list_pages(probes: ProbeCache, path: Path) -> list[int]:
    is_tiff = path.suffix.lower() in images.TIFF_SUFFIXES
    return probes.get_value(list[int], [path], None, partial(images.list_pages, path)) if is_tiff else [0]


def read_file_signature(source: Source) -> str | None:
    return read_path_signature(source.path)


def compute_source_hash(source: Source) -> str | None:
    """Return the hash that identifies the frame. None where its file cannot be read."""
    if source.path is None or source.frame_index is None:
        return compute_content_hash(source.image)
    signature = read_file_signature(source)
    if source.hashed_file and source.hashed_file[0] == signature:
        file_hash = source.hashed_file[1]
    else:
        with _hash_lock:  # Otherwise each thread would hash the same video.
            file_hash = _hash_multi_frame_file(source.path, signature)
    return f"{file_hash}:{source.frame_index}" if file_hash and source.frame_index else file_hash


def attach_file_hash(source: Source) -> Source:
    """Give a frame of a multi-frame file that file's hash, so that no worker process computes it again."""
    if source.path is None or source.frame_index is None:
        return source
    signature = read_file_signature(source)
    return replace(source, hashed_file=(signature, _hash_multi_frame_file(source.path, signature)))


@lru_cache(16)
def _hash_multi_frame_file(path: Path, _signature: str | None) -> str | None:
    """Hash a file once for all its frames. The signature is part of the cache key."""
    return compute_content_hash(path)


def compute_content_hash(image: Path | Array) -> str | None:
    if not isinstance(image, Path):
        return hashlib.sha256(repr((image.shape, image.dtype)).encode() + image.tobytes()).hexdigest()[:HASH_LENGTH]
    try:
        with image.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:HASH_LENGTH]
    except (OSError, ValueError):  # Decoding reports the cause.
        return None


def read_embedded_metadata(source: Source) -> FrameMetadata:
    return read_frame_metadata(source.path) if source.path else FrameMetadata()


class Decoder:
    """Decodes sources for one worker. Several threads call one instance at once."""

    def __init__(self, read_image: Callable[..., Pixels], continuous: bool) -> None:
        # A file of a continuous strip is decoded for three consecutive frames.
        self._read_image = lru_cache(STRIP_CACHE_SIZE)(read_image) if continuous else read_image
        self._video_decoder = VideoDecoder()

    def decode(self, source: Source) -> Pixels:
        """Raise InputError where the source is not a readable image."""
        if isinstance(source, SequenceSource) and source.error:
            raise InputError(source.error)
        if source.path and is_video(source.path):
            previous_indices = source.previous_frame_indices if isinstance(source, SequenceSource) else ()
            return self._video_decoder.decode(source.path, source.frame_index or 0, previous_indices)
        if isinstance(source.image, Path):
            return self._read_image(source.image, page_index=source.frame_index or 0)
        return convert_to_uint8(source.image)
