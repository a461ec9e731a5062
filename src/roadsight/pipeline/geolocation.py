"""Each frame's time, position, heading, chainage and temperature. None of these needs the pixels.

The frames pass through in chunks. The steps that compare frames use one compact array for the whole run.
"""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta, tzinfo
from itertools import product, tee
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.disk_collections import DiskList, iterate_chunks
from roadsight.core.errors import InputError
from roadsight.core.frames import Source
from roadsight.core.settings import Settings
from roadsight.geometry import flags, geodesy
from roadsight.geometry.chainage import MAX_OFFSET_M, CentreLines
from roadsight.geometry.frame_values import MetadataValues, add_flag, collect_headings_deg, collect_positions
from roadsight.geometry.routes import get_bearing_deg, normalize_direction, normalize_route
from roadsight.geometry.trajectory import MAX_FIX_GAP_S
from roadsight.io.times import SECONDS_PER_DAY, parse_time_zone
from roadsight.io.tracks import read_track
from roadsight.io.weather import read_weather
from roadsight.pipeline import timing

MAX_WEATHER_GAP_S = 6 * 3600
HEADING_SPAN_S = 3
HEADING_BASELINE_M = (15, 300)
"""Two positions give a heading if their distance is too long for GPS noise, and too short for a bend."""
MAX_HEADING_GAP_S = 1800
"""Frames further apart in time than this belong to different drives."""
MAX_FIX_INTERVAL_S = 2
MAX_SPEED_M_PER_S = 70
ROUNDING_DIGITS = {"latitude": 7, "longitude": 7, "chainage_m": 2}
SPELLING_KEYS = {"route": normalize_route, "direction": normalize_direction, "lane": normalize_route}
FIX_DTYPE = np.dtype(
    [
        ("stated_s", float),  # Unix time; NaN where unknown.
        ("time_s", float),  # With the offset that separates frames that have the same stated time.
        ("position", float, 2),
        ("heading_deg", float),
        ("resolution_s", np.int32),
        ("camera_code", np.int32),  # Frames from another directory or lane may have been shot at the same instant.
        ("has_embedded_fix", bool),
        ("shares_time", bool),
    ]
)


class _Frame(NamedTuple):
    values: MetadataValues
    table_keys: tuple[str, ...]
    """The values that the source's record states."""


class _Series(NamedTuple):
    """A track or a weather file, in order of time."""

    times_s: Array
    values: Array


def locate_frames(sources: Sequence[Source], settings: Settings) -> Iterator[MetadataValues]:
    """Resolve the metadata of each source. A table's cell wins over the track, and the track over EXIF."""
    frames, fixes, naive_flags = _read_stated_values(sources, settings)
    _separate_repeated_fixes(fixes)
    if settings.track:
        frames = _apply_track(frames, fixes, _read_track_series(settings.track, naive_flags, settings))
    _add_headings(fixes)
    lines = settings.centre_line and CentreLines.read(settings.centre_line, settings.columns, settings.crs)
    weather = settings.weather and _read_weather_series(settings.weather, naive_flags, settings)
    spellings: dict[tuple[str, str], str] = {}
    for chunk, chunk_fixes in _iterate_chunks(frames, fixes):
        chunk_values = [frame.values for frame in chunk]
        if lines:
            _add_chainages(chunk_values, lines)
        if weather:
            _add_temperatures(chunk_values, chunk_fixes, weather, settings)
        for values in chunk_values:
            for key, normalize in SPELLING_KEYS.items():
                if key in values:  # All spellings of one name become the first that occurs.
                    values[key] = spellings.setdefault((key, normalize(values[key])), values[key])
            if settings.temperature_c is not None:
                values.setdefault("temperature_c", settings.temperature_c)
            values |= {key: round(values[key], digits) for key, digits in ROUNDING_DIGITS.items() if key in values}
            if "latitude" in values and "flags" in values:
                values["flags"] = [
                    flag for flag in values["flags"] if flag.code != flags.INVALID_EMBEDDED_POSITION.code
                ]
            yield values


def _read_stated_values(sources: Sequence[Source], settings: Settings) -> tuple[Sequence[_Frame], Array, set[bool]]:
    """Return the frames, their `FIX_DTYPE` rows, and whether their times lack a zone."""
    frames, fixes, naive_flags = DiskList[_Frame](), np.empty(len(sources), FIX_DTYPE), set()
    camera_codes: dict[tuple[str, str], int] = {}
    merged, lookahead = tee((source, _merge_values(source, settings)) for source in sources)
    times = timing.iterate_localized_times((values.get("time") for _, values in lookahead), _get_time_zone(settings))
    for index, (time, (source, values)) in enumerate(zip(times, merged, strict=True)):
        if time:
            values["time"] = time + timedelta(seconds=settings.clock_offset_s)
            naive_flags.add(time.tzinfo is None)
        camera = os.path.dirname(source.path or ""), normalize_route(values.get("lane", ""))
        fixes[index] = (
            timing.convert_to_timestamp_s(time),
            np.nan,
            (values.get("latitude"), values.get("longitude")),
            values.get("heading_deg"),
            values.pop("time_resolution_s", 1),
            camera_codes.setdefault(camera, len(camera_codes)),
            time is not None and "latitude" in values and "latitude" not in source.record,
            False,
        )
        frames.append(_Frame(values, tuple(source.record)))
    spread_s = timing.compute_spread_s(fixes["stated_s"], fixes["resolution_s"], fixes["camera_code"])
    fixes["stated_s"] += settings.clock_offset_s
    fixes["time_s"] = fixes["stated_s"] + spread_s
    is_coarse = fixes["resolution_s"] > 1
    fixes["shares_time"][is_coarse] = np.isin(fixes["stated_s"][is_coarse], fixes["stated_s"][spread_s > 0])
    return frames, fixes, naive_flags


def _merge_values(source: Source, settings: Settings) -> MetadataValues:
    values: MetadataValues = {key: value for key in (*SPELLING_KEYS, "camera") if (value := getattr(settings, key))}
    values |= source.embedded.get_known_values() if source.embedded else {}
    if settings.mm_per_px:  # The setting wins over the scale from a drone's height tags.
        values["mm_per_px"] = settings.mm_per_px
    values |= source.record
    if source.embedded and source.embedded.time and "time" in source.record:
        time = timing.select_finer_time(values["time"], values.get("time_resolution_s", 1), source.embedded.time)
        values |= {"time": time, "time_resolution_s": 1} if time else {}
    return values | {"fields": source.fields}


def _iterate_chunks(frames: Iterable[_Frame], fixes: Array) -> Iterator[tuple[list[_Frame], Array]]:
    """Yield the frames with the positions and headings of `fixes`, and a view of their rows."""
    for chunk_index, chunk in enumerate(iterate_chunks(frames, timing.CHUNK_SIZE)):
        chunk_fixes = fixes[chunk_index * timing.CHUNK_SIZE :][: len(chunk)]
        for frame, row in zip(chunk, np.c_[chunk_fixes["position"], chunk_fixes["heading_deg"]].tolist(), strict=True):
            pairs = zip(("latitude", "longitude", "heading_deg"), row, strict=True)
            frame.values.update((key, value) for key, value in pairs if not math.isnan(value))
        yield chunk, chunk_fixes


def _get_time_zone(settings: Settings) -> tzinfo | None:
    return parse_time_zone(settings.time_zone) if settings.time_zone else None


def _read_track_series(path: Path, naive_flags: set[bool], settings: Settings) -> _Series:
    track = _build_series(read_track(path, settings.columns), path, naive_flags, settings)
    track.values[:, 1] = np.unwrap(track.values[:, 1], period=360)
    return track


def _read_weather_series(path: Path, naive_flags: set[bool], settings: Settings) -> _Series:
    return _build_series(read_weather(path, settings.columns), path, naive_flags, settings)


def _build_series(rows: Sequence[tuple[Any, ...]], path: Path, naive_flags: set[bool], settings: Settings) -> _Series:
    """Each of `rows` is a time and its values. `naive_flags` tells whether the frames' times lack a zone."""
    localized = timing.localize_times((row[0] for row in rows), _get_time_zone(settings))
    series_is_naive = {time.tzinfo is None for time in localized if time}
    if len(series_is_naive | naive_flags) > 1:
        raise InputError(
            f"The times of {path.name if True in series_is_naive else 'the frames'} have no time zone, so the frames "
            f'cannot be matched with {path.name}. Set it in the settings, as time_zone = "Europe/Oslo".'
        )
    times_s, order = np.unique(timing.convert_to_seconds(localized), return_index=True)
    return _Series(times_s, np.array([row[1:] for row in rows], float)[order])


def _separate_repeated_fixes(fixes: Array) -> None:
    """A camera's receiver updates once a second. Move the later frames of each fix on at the vehicle's velocity."""
    times_s, positions, cameras = fixes["time_s"], fixes["position"], fixes["camera_code"]
    order = np.flatnonzero(fixes["has_embedded_fix"])
    order = order[np.lexsort((times_s[order], cameras[order]))]
    is_new_fix = np.any([np.diff(column[order], prepend=np.nan) != 0 for column in (*positions.T, cameras)], axis=0)
    starts = np.r_[np.flatnonzero(is_new_fix), len(order)]
    for run_index in np.flatnonzero(np.diff(starts) > 1):
        first, repeats = order[starts[run_index]], order[starts[run_index] + 1 : starts[run_index + 1]]
        if times_s[repeats[-1]] - times_s[first] > 1:
            continue
        for other in (order[starts[index]] for index in (run_index + 1, run_index - 1) if 0 <= index < len(starts) - 1):
            interval_s = times_s[other] - times_s[first]
            if cameras[other] != cameras[first] or not 0 < abs(interval_s) <= MAX_FIX_INTERVAL_S:
                continue
            interval_s = np.copysign(max(abs(interval_s), 1), interval_s)  # A sequence may start within a fix.
            velocity_m_per_s = geodesy.compute_distance_m(positions[first], positions[other]) / interval_s
            if abs(velocity_m_per_s) <= MAX_SPEED_M_PER_S:
                heading_deg = geodesy.compute_heading_deg(positions[first], positions[other])
                distances_m = velocity_m_per_s * (times_s[repeats] - times_s[first])
                positions[repeats] = geodesy.offset_positions(positions[first], heading_deg, distances_m)
                break


def _apply_track(frames: Iterable[_Frame], fixes: Array, track: _Series) -> Sequence[_Frame]:
    """Return the frames with the track's values, and write their positions and headings to `fixes`."""
    located = DiskList[_Frame]()
    for chunk, chunk_fixes in _iterate_chunks(frames, fixes):
        samples = _sample_track(track, np.where(chunk_fixes["resolution_s"] <= 60, chunk_fixes["time_s"], np.nan))
        timings = chunk_fixes[["resolution_s", "shares_time"]].tolist()
        for frame, sample, (resolution_s, shares_time) in zip(chunk, samples.tolist(), timings, strict=True):
            _add_track_sample(frame, sample, resolution_s, shares_time)
        chunk_values = [frame.values for frame in chunk]
        chunk_fixes["position"], chunk_fixes["heading_deg"] = (
            collect_positions(chunk_values),
            collect_headings_deg(chunk_values),
        )
        located.extend(chunk)
    return located


def _sample_track(track: _Series, times_s: Array) -> Array:
    """Return (frames, 4) of latitude, longitude, chainage and heading; NaN where unknown."""

    def interpolate(query_s: Array) -> Array:
        return np.column_stack(
            [timing.interpolate_series(query_s, track.times_s, v, MAX_FIX_GAP_S) for v in track.values.T]
        )

    samples = interpolate(times_s)
    behind, ahead = (interpolate(times_s + shift_s)[:, :2] for shift_s in (-HEADING_SPAN_S, HEADING_SPAN_S))
    behind, ahead = (np.where(np.isnan(end), samples[:, :2], end) for end in (behind, ahead))
    has_heading = geodesy.compute_distance_m(behind, ahead) >= HEADING_BASELINE_M[0]
    samples[:, 1] = (samples[:, 1] + 180) % 360 - 180
    return np.column_stack([samples, np.where(has_heading, geodesy.compute_heading_deg(behind, ahead), np.nan)])


def _add_track_sample(frame: _Frame, sample: Sequence[float], resolution_s: int, shares_time: bool) -> None:
    values = frame.values
    if not math.isnan(sample[0]):
        for key, value in zip(("latitude", "longitude", "chainage_m", "heading_deg"), sample, strict=True):
            if key not in frame.table_keys and not math.isnan(value):
                values[key] = value
        if resolution_s > 1 and "latitude" not in frame.table_keys:
            add_flag(values, flags.SHARED_MINUTE() if shares_time else flags.TIME_WITHOUT_SECONDS())
    elif "latitude" in values:
        return
    elif "time" not in values:
        add_flag(values, flags.NO_TIME())
    else:
        add_flag(values, flags.OUTSIDE_TRACK(max_gap_s=MAX_FIX_GAP_S) if resolution_s <= 60 else flags.NO_TIME_OF_DAY())


def _add_headings(fixes: Array) -> None:
    """Take each missing heading from the frames before and after, in order of time if every frame has one."""
    times_s, positions, headings_deg = fixes["time_s"], fixes["position"], fixes["heading_deg"]
    indices = np.flatnonzero(~np.isnan(positions[:, 0]))
    if not np.isnan(times_s[indices]).any():
        indices = indices[np.argsort(times_s[indices], kind="stable")]
    spans = [pair for span in (1, 3, 9, 27) for pair in ((span, span), (0, span), (span, 0))]
    for start, (back_count, forward_count) in product(range(0, len(indices), timing.CHUNK_SIZE), spans):
        pending = start + np.flatnonzero(np.isnan(headings_deg[indices[start : start + timing.CHUNK_SIZE]]))
        behind = indices[(pending - back_count).clip(0)]
        ahead = indices[(pending + forward_count).clip(0, len(indices) - 1)]
        baselines_m = geodesy.compute_distance_m(positions[behind], positions[ahead])
        is_valid = (baselines_m >= HEADING_BASELINE_M[0]) & (baselines_m <= HEADING_BASELINE_M[1])
        is_valid &= ~(abs(times_s[ahead] - times_s[behind]) > MAX_HEADING_GAP_S)
        headings_deg[indices[pending[is_valid]]] = geodesy.compute_heading_deg(
            positions[behind[is_valid]], positions[ahead[is_valid]]
        )


def _add_chainages(frames: list[MetadataValues], lines: CentreLines) -> None:
    spellings = {normalize_route(segment.route): segment.route for segment in lines.segments}
    for frame in frames:
        if "route" in frame:
            frame["route"] = spellings.get(normalize_route(frame["route"]), frame["route"])
    located = [frame for frame in frames if "latitude" in frame]
    headings_deg = collect_headings_deg(located)
    locations = lines.locate_positions(collect_positions(located), [f.get("route") for f in located], headings_deg)
    alignments = np.nan_to_num(np.cos(np.radians(headings_deg - locations.headings_deg))).tolist()
    for frame, segment, chainage_m, alignment in zip(
        located, locations.segments, locations.chainages_m.tolist(), alignments, strict=True
    ):
        if segment is None:
            if "chainage_m" not in frame:
                is_unknown = lines.has_route_names and "route" in frame and not lines.get_segments(frame["route"])
                off_line = flags.OFF_CENTRE_LINE(max_offset_m=MAX_OFFSET_M)
                add_flag(frame, flags.UNKNOWN_ROUTE(route=frame["route"]) if is_unknown else off_line)
            continue
        # Where each segment is its own route, a chainage is valid only with that route's name.
        if "route" not in frame or (lines.route_count > 1 and "chainage_m" not in frame):
            frame["route"] = segment.route
        frame.setdefault("chainage_m", chainage_m)
        if segment.start_m <= frame["chainage_m"] <= segment.end_m:
            frame["segment_id"] = segment.segment_id
        if get_bearing_deg(segment.direction) is not None:
            frame.setdefault("direction", segment.direction)
        elif alignment:
            frame.setdefault("direction", "increasing" if alignment > 0 else "decreasing")


def _add_temperatures(frames: list[MetadataValues], fixes: Array, weather: _Series, settings: Settings) -> None:
    times_s = np.where(fixes["resolution_s"] < SECONDS_PER_DAY, fixes["stated_s"], np.nan)
    temperatures_c = timing.interpolate_series(times_s, weather.times_s, weather.values[:, 0], MAX_WEATHER_GAP_S)
    for frame, temperature_c in zip(frames, temperatures_c.tolist(), strict=True):
        if not np.isnan(temperature_c):
            frame.setdefault("temperature_c", round(temperature_c, 2))
        elif "temperature_c" not in frame and settings.temperature_c is not None:
            add_flag(frame, flags.OUTSIDE_WEATHER())
