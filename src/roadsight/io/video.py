"""Video files: their frame timestamps, and random access to their frames. OpenCV's FFmpeg does the decoding."""

import os
from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from roadsight.core.arrays import Array, Pixels
from roadsight.core.errors import InputError
from roadsight.io.video_containers import read_container_header

VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".avi", ".mkv", ".m4v"})
MIN_SEEK_DISTANCE_S = 5.0
"""A seek restarts at a key frame, so a frame that is less far ahead is reached by decoding."""
SEEK_MARGIN_S = 0.2
TIMESTAMP_TOLERANCE_S = 0.1
MAX_CONSECUTIVE_FAILURES = 2000
MAX_TRIMMED_FRAME_COUNT = 300
"""A clip that is trimmed without encoding retains up to a group of pictures that it does not show."""
REORDERING_DELAY_S = 0.12
"""The last frames of a truncated file may depend on packets that are missing."""

os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # Damage is reported as error rows, not on stderr.


@dataclass(frozen=True, eq=False)
class VideoIndex:
    path: Path
    timestamps_s: Array
    """The presentation time of each decodable frame, from 0."""
    size_px: tuple[int, int]
    """Rows and columns, after the rotation tag is applied."""
    start_time: datetime | None
    damage: str | None
    """The error message for a file of which only a part can be read."""

    @property
    def duration_s(self) -> float:
        """Includes the display time of the last frame."""
        return float(self.timestamps_s[-1] + np.diff(self.timestamps_s[-2:]).sum())


def is_video(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in VIDEO_SUFFIXES


def load_video_index(path: Path) -> VideoIndex:
    """Return the index, which is cached while the file is unchanged. Raise InputError where no frame is readable."""
    try:
        status = path.stat()
        return _read_video_index(path, (status.st_size, status.st_mtime_ns))
    except OSError as error:
        raise InputError(f"{path.name}: the video cannot be read ({error.strerror}).") from None


@lru_cache(4)
def _read_video_index(path: Path, _signature: tuple[int, int]) -> VideoIndex:
    """Read the timestamps of the packets, which needs no decoding."""
    header = read_container_header(path)
    if header is None:  # FFmpeg would also accept a playlist, and open the files or URLs in it.
        raise InputError(f"{path.name}: the file is empty, or is not an MP4, QuickTime, Matroska or AVI video.")
    packet_times_s, damaged_packet_count, declared_count = _scan_packets(path)
    timestamps_s = np.unique(packet_times_s)
    timestamps_s -= timestamps_s[:1]
    reader = VideoReader(path, timestamps_s)
    try:
        row_count, column_count = reader.read_frame(0).shape[:2]
        # A cut or truncated file has more packets than frames.
        timestamps_s = timestamps_s[: reader.find_last_frame_index() + 1]
    except (InputError, IndexError):
        cause = "is truncated, and its index is missing" if header.is_truncated else "has no decodable video stream"
        raise InputError(f"{path.name}: the file {cause}, so no frame can be read.") from None
    finally:
        reader.close()
    if header.is_truncated:
        timestamps_s = timestamps_s[timestamps_s <= max(0, timestamps_s[-1] - REORDERING_DELAY_S)]
    damage, missing_count = None, declared_count - len(timestamps_s)
    if header.is_truncated:
        damage = f"{path.name}: the file is truncated. Only its first {timestamps_s[-1]:.1f} s can be read."
    elif damaged_packet_count or (header.has_frame_count and missing_count > MAX_TRIMMED_FRAME_COUNT):
        count = max(damaged_packet_count, missing_count)
        damage = f"{path.name}: the file is damaged, and {count} of its frames cannot be read."
    start_time = header.creation_time
    if start_time and header.is_end_time:
        start_time -= timedelta(seconds=max(packet_times_s))
    return VideoIndex(path, timestamps_s, (row_count, column_count), start_time, damage)


def _scan_packets(path: Path) -> tuple[list[float], int, int]:
    """Return the time of each readable packet, the number of unreadable ones between them, and the declared number."""
    packets = _open_capture(path, cv2.CAP_PROP_FORMAT, -1)
    declared_count = int(packets.get(cv2.CAP_PROP_FRAME_COUNT))
    times_s: list[float] = []
    damaged_count = failure_count = 0
    while failure_count <= min(max(declared_count - len(times_s), 0), MAX_CONSECUTIVE_FAILURES):
        if packets.grab():
            times_s.append(packets.get(cv2.CAP_PROP_POS_MSEC) / 1000)
            damaged_count, failure_count = damaged_count + failure_count, 0
        else:
            failure_count += 1
    packets.release()
    return times_s, damaged_count, declared_count


class VideoReader:
    """Decodes frames by index, fastest in increasing order. It is not thread-safe.

    OpenCV's frame numbers assume a constant frame rate, so each decoded frame is identified by its timestamp.
    """

    def __init__(self, path: Path, timestamps_s: Array) -> None:
        self._path, self._timestamps_s = path, timestamps_s
        self._capture = cv2.VideoCapture()
        self._frame_index = -1
        self._first_timestamp_s = 0.0
        self._rewind()

    def read_frame(self, frame_index: int) -> Pixels:
        """Return the upright RGB frame."""
        return self.read_frames(frame_index, ())[frame_index]

    def read_frames(self, frame_index: int, previous_indices: Container[int]) -> dict[int, Pixels]:
        """Return the frame at `frame_index`, and those of `previous_indices` that are decoded on the way to it."""
        target_s, frames = self._timestamps_s[frame_index], {}
        if not 0 <= target_s - self._timestamps_s[max(self._frame_index, 0)] <= MIN_SEEK_DISTANCE_S:
            self._seek(frame_index)
        while self._frame_index < frame_index:
            if self._frame_index in previous_indices:
                frames[self._frame_index] = self._retrieve()
            if not self._grab():
                self._rewind()
                break
        if self._frame_index < frame_index or self._timestamps_s[self._frame_index] > target_s + TIMESTAMP_TOLERANCE_S:
            raise InputError(f"{self._path.name}: the frame at {target_s:.2f} s is damaged and cannot be decoded.")
        return frames | {frame_index: self._retrieve()}

    def find_last_frame_index(self) -> int:
        self._seek(len(self._timestamps_s) - 1)
        while self._grab():
            pass
        return self._frame_index

    def close(self) -> None:
        self._capture.release()

    def _rewind(self) -> None:
        self._capture.release()
        self._capture = _open_capture(self._path)
        self._frame_index = 0 if self._capture.grab() else -1
        # An AVI file has no presentation times: its timestamps lag by the decoder's reordering delay.
        self._first_timestamp_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000

    def _seek(self, frame_index: int) -> None:
        """Move to a frame at or before `frame_index`. With a variable frame rate, OpenCV may overshoot."""
        margin_s = SEEK_MARGIN_S
        while (position_s := self._timestamps_s[frame_index] - margin_s) > 0:
            self._capture.set(cv2.CAP_PROP_POS_MSEC, position_s * 1000)
            if self._capture.grab() and 0 < (index := self._look_up_frame_index()) <= frame_index:
                self._frame_index = index
                return
            margin_s *= 3
        self._rewind()

    def _grab(self) -> bool:
        """Decode the next frame. A damaged packet fails once, and the end of the file fails repeatedly."""
        if not any(self._capture.grab() for _ in range(MAX_CONSECUTIVE_FAILURES)):
            return False
        self._frame_index = min(max(self._look_up_frame_index(), self._frame_index + 1), len(self._timestamps_s) - 1)
        return True

    def _look_up_frame_index(self) -> int:
        timestamp_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 - self._first_timestamp_s
        return int(np.searchsorted(self._timestamps_s, timestamp_s - 0.002))

    def _retrieve(self) -> Pixels:
        is_retrieved, pixels = self._capture.retrieve()
        if not is_retrieved:
            raise InputError(f"{self._path.name}: frame {self._frame_index} is damaged and cannot be decoded.")
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, pixels)


def _open_capture(path: Path, *parameters: int) -> cv2.VideoCapture:
    # FFmpeg reads a relative name with a colon as a protocol.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG, list(parameters))
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    return capture
