"""Expands each video into the frames that are surveyed. They are selected by distance travelled."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.errors import InputError
from roadsight.core.frames import FrameMetadata, Source
from roadsight.core.settings import Settings
from roadsight.core.settings.capture import CameraSettings
from roadsight.geometry import geodesy
from roadsight.geometry.camera import PinholeCamera
from roadsight.geometry.flags import OUTSIDE_TRACK, SAMPLED_BY_TIME
from roadsight.geometry.routes import normalize_route
from roadsight.geometry.trajectory import MAX_FIX_GAP_S
from roadsight.io.video import VideoIndex, is_video, load_video_index
from roadsight.pipeline.camera_setup import resolve_video_camera
from roadsight.pipeline.probes import ProbeCache
from roadsight.pipeline.video_timeline import TrackLoader, VideoTrack, resolve_start_times

UNCALIBRATED_SPACING_M = 5.0
WINDOW_OVERLAP_M = 1.7
"""It holds a whole pothole, after a frame interval at highway speed is taken off."""
TOP_DOWN_SPACING_FRACTION = 0.7
"""Of the length of a frame."""
CALIBRATED_INTERVAL_S, UNCALIBRATED_INTERVAL_S = 0.15, 0.5
"""The sampling intervals without a track. With a camera model, frames must overlap to be matched."""
MAX_PREVIOUS_FRAME_COUNT = 8


@dataclass(frozen=True, slots=True)
class SequenceSource(Source):
    """A frame of a video, or of a series of images from a calibrated camera."""

    previous: Source | None = None
    """The frame against which the camera's motion is estimated."""
    previous_frame_indices: tuple[int, ...] = ()
    """The frames sampled just before this one, which other threads may have yet to request."""
    error: str | None = None
    """Set where the source stands for a video, or a part of one, that cannot be surveyed."""


@dataclass
class _Odometer:
    """The distance driven, which continues from one file of a drive to the next."""

    route: str
    distance_m: float = 0
    end_time: datetime | None = None
    speed_m_per_s: float = 0


class _StoredVideoIndex(NamedTuple):
    timestamps_s: list[float]
    size_px: tuple[int, int]
    start_time: datetime | None
    damage: str | None


def expand_videos(sources: Sequence[Source], settings: Settings, probes: ProbeCache) -> Iterator[Source]:
    """Replace each video by its frames. Raise InputError where the settings or the track suit none of the videos."""
    indices: dict[str, VideoIndex] = {}
    failures: dict[str, str] = {}
    for source in sources:
        if source.path and is_video(source.path):
            try:
                indices[source.name] = _get_video_index(source.path, probes)
            except InputError as error:
                failures[source.name] = str(error)
    start_times = dict(zip(indices, resolve_start_times(list(indices.values()), settings), strict=True))
    default_routes = _assign_default_routes(indices)
    track_loader, errors, odometer = TrackLoader(settings), [], None
    for source in sources:
        if (video := indices.get(source.name)) is None:
            yield (
                _build_error_source(source, source.name, 0, failures[source.name])
                if source.name in failures
                else source
            )
            continue
        try:
            track, start_time = track_loader.load_track(video, source.record.get("time", start_times[source.name]))
            camera = settings.camera and _get_video_camera(video, settings.camera, settings.lane_width_m, probes)
        except InputError as error:
            errors.append(error)
            yield _build_error_source(source, source.name, 0, str(error))
            continue
        odometer = _continue_odometer(odometer, start_time) or _Odometer(default_routes[source.name])
        yield from _sample_video(source, video, start_time, track, camera, odometer, settings)
    if errors and len(errors) == len(indices):
        raise errors[0]


def _get_video_index(path: Path, probes: ProbeCache) -> VideoIndex:
    def read_index() -> _StoredVideoIndex:
        video = load_video_index(path)
        return _StoredVideoIndex(video.timestamps_s.tolist(), video.size_px, video.start_time, video.damage)

    stored = probes.get_value(_StoredVideoIndex, [path], None, read_index)
    return VideoIndex(path, np.array(stored.timestamps_s), stored.size_px, stored.start_time, stored.damage)


def _get_video_camera(
    video: VideoIndex, camera: CameraSettings, lane_width_m: float | None, probes: ProbeCache
) -> CameraSettings:
    resolve_camera = partial(resolve_video_camera, video, camera, lane_width_m)
    return probes.get_value(CameraSettings, [video.path], (camera, lane_width_m), resolve_camera)


def link_previous_frames(sources: Iterable[Source]) -> Iterator[Source]:
    """Give each frame that has a camera model the frame before it."""
    previous = None
    for source in sources:
        if previous and "camera" in source.record and "camera" in previous.record:
            values = {attribute.name: getattr(source, attribute.name) for attribute in fields(source)}
            yield replace(SequenceSource(**values), previous=previous)
        else:
            yield source
        previous = source


def get_previous_frame(source: Source) -> Source | None:
    return source.previous if isinstance(source, SequenceSource) else None


def _assign_default_routes(videos: dict[str, VideoIndex]) -> dict[str, str]:
    """Return each video's file stem by source name, or that name where stems repeat, as a camera's counter does."""
    stems = {name: video.path.stem for name, video in videos.items()}
    stem_counts = Counter(map(normalize_route, stems.values()))
    return {name: stem if stem_counts[normalize_route(stem)] == 1 else name for name, stem in stems.items()}


def _continue_odometer(odometer: _Odometer | None, start_time: datetime | None) -> _Odometer | None:
    """Return None where a video that starts at `start_time` does not follow the previous one."""
    if odometer and odometer.end_time and start_time:
        gap_s = start_time.timestamp() - odometer.end_time.timestamp()
        if abs(gap_s) <= MAX_FIX_GAP_S:
            return replace(odometer, distance_m=odometer.distance_m + gap_s * odometer.speed_m_per_s)
    return None


def _sample_video(
    source: Source,
    video: VideoIndex,
    start_time: datetime | None,
    track: VideoTrack | None,
    camera: CameraSettings | None,
    odometer: _Odometer,
    settings: Settings,
) -> Iterator[Source]:
    """Yield the sampled frames, and advance `odometer` to the end of the video."""
    times_s = video.timestamps_s
    values = _locate_frames(times_s, track)
    distances_m = values[:, 0] + odometer.distance_m
    has_position = ~np.isnan(distances_m)
    is_sampled = np.zeros(len(times_s), bool)
    is_sampled[has_position] = _select_steps(distances_m[has_position], _get_spacing_m(video, camera, settings))
    interval_s = CALIBRATED_INTERVAL_S if camera else UNCALIBRATED_INTERVAL_S
    is_sampled[~has_position] = _select_steps(times_s[~has_position], interval_s)
    odometer.end_time = None
    if start_time and has_position[-2:].all() and len(times_s) > 1:
        odometer.speed_m_per_s = float(np.diff(distances_m[-2:])[0] / np.diff(times_s[-2:])[0])
        odometer.distance_m = distances_m[-1] + odometer.speed_m_per_s * (video.duration_s - times_s[-1])
        odometer.end_time = start_time + timedelta(seconds=video.duration_s)

    table_values = {key: value for key, value in source.record.items() if key not in ("time", "chainage_m")}
    frame_indices = np.flatnonzero(is_sampled).tolist()
    for sample_index, frame_index in enumerate(frame_indices):
        record: dict[str, Any] = table_values | ({"camera": camera} if camera else {})
        embedded = FrameMetadata(start_time and start_time + timedelta(seconds=round(times_s[frame_index], 3)))
        if track and has_position[frame_index]:
            record |= zip(("latitude", "longitude", "heading_deg"), values[frame_index, 1:].tolist(), strict=True)
            if not settings.centre_line and not track.has_chainages:
                record["chainage_m"] = float(distances_m[frame_index]) + source.record.get("chainage_m", 0)
                record.setdefault("route", settings.route or odometer.route)
        elif not track:
            embedded = replace(embedded, flags=(SAMPLED_BY_TIME(interval_s=interval_s),))
        elif not settings.track:  # Geolocation flags the frames that `settings.track` does not cover.
            embedded = replace(embedded, flags=(OUTSIDE_TRACK(max_gap_s=MAX_FIX_GAP_S),))
        yield SequenceSource(
            f"{source.name}@{frame_index:06}", video.path, record, source.fields, source.table, frame_index, embedded,
            previous_frame_indices=tuple(frame_indices[max(0, sample_index - MAX_PREVIOUS_FRAME_COUNT) : sample_index]),
        )  # fmt: skip
    if video.damage:
        yield _build_error_source(source, f"{source.name}@{len(times_s):06}", len(times_s), video.damage)


def _locate_frames(times_s: Array, track: VideoTrack | None) -> Array:
    """Return the distance from the first located frame, the latitude, the longitude and the heading, or NaN."""
    values = np.full((len(times_s), 4), np.nan)
    last_values = None
    for trajectory in track.trajectories if track else ():
        distances_m = trajectory.get_distances_m(times_s)
        if (is_covered := ~np.isnan(distances_m)).any():
            covered_s, distances_m = times_s[is_covered], distances_m[is_covered]
            positions = trajectory.get_positions(covered_s)
            distances_m -= distances_m[0]
            if last_values is not None:  # A gap in the track, such as a tunnel, counts as a straight line.
                distances_m += last_values[0] + geodesy.compute_distance_m(last_values[1:3], positions[0])
            values[is_covered] = np.c_[distances_m, positions, trajectory.get_headings_deg(covered_s)]
            last_values = values[is_covered][-1]
    return values


def _select_steps(values: Array, step: float) -> Array:
    """Mark the first of the ascending `values`, and the first at or after each multiple of `step`."""
    return np.diff(np.floor(values / step + 1e-6), prepend=-np.inf) > 0


def _get_spacing_m(video: VideoIndex, camera: CameraSettings | None, settings: Settings) -> float:
    if settings.frame_spacing_m:
        return settings.frame_spacing_m
    if camera:
        model = PinholeCamera.from_settings(camera, video.size_px)
        length_m = model.find_window(settings.lane_width_m, camera.min_distance_m).length_m
        return max(length_m - WINDOW_OVERLAP_M, length_m / 2)
    if settings.mm_per_px:
        length_px = video.size_px[1 if settings.travel == "horizontal" else 0]
        return TOP_DOWN_SPACING_FRACTION * length_px * settings.mm_per_px / 1000
    return UNCALIBRATED_SPACING_M


def _build_error_source(source: Source, name: str, frame_index: int, message: str) -> Source:
    return SequenceSource(
        name, source.image, table=source.table, frame_index=frame_index, embedded=FrameMetadata(), error=message
    )
