"""Frame times on one clock, and the interpolation of time series at those times."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo

import numpy as np

from roadsight.core.arrays import Array

ZONE_OFFSET_STEP_S = 900
"""Every time zone's offset is a multiple of this."""
MAX_NEIGHBOUR_GAP_S = 3600
CAMERA_KEY_STRIDE_S = 2**40
"""It exceeds the range of `datetime`, so that a camera and a time form one integer."""
CHUNK_SIZE = 2000


def select_finer_time(table_time: datetime, resolution_s: float, embedded_time: datetime | None) -> datetime | None:
    """Return `embedded_time` in the table's zone, if `table_time` is that time truncated or rounded."""
    if not embedded_time or table_time.microsecond:
        return None
    if table_time.tzinfo and embedded_time.tzinfo:
        difference_s = (embedded_time - table_time).total_seconds()
    else:
        difference_s = (embedded_time.replace(tzinfo=None) - table_time.replace(tzinfo=None)).total_seconds()
        if table_time.tzinfo and resolution_s <= 60 and abs(difference_s) < 15 * 3600:  # The camera's zone is unknown.
            difference_s -= ZONE_OFFSET_STEP_S * round(difference_s / ZONE_OFFSET_STEP_S)
    # Times are rounded to the second or the minute, but a date is never rounded up.
    if not (-resolution_s / 2 if resolution_s <= 60 else 0) <= difference_s < resolution_s:
        return None
    return table_time + timedelta(seconds=difference_s)


def localize_times(times: Iterable[datetime | None], zone: tzinfo | None) -> list[datetime | None]:
    return list(iterate_localized_times(times, zone))


def iterate_localized_times(times: Iterable[datetime | None], zone: tzinfo | None) -> Iterator[datetime | None]:
    """Give each time without a zone the fixed UTC offset that `zone` has then.

    In the hour that repeats when daylight saving ends, the offset is inferred from the order of `times`.
    """
    if zone is None:
        yield from times
        return
    previous, pending = None, list[datetime | None]()
    for time in times:
        if time and not time.tzinfo and not _is_repeated_time(time, zone):
            yield from _localize_repeated_hour(previous, pending, time, zone) if pending else ()
            yield _fix_offset(time, zone, fold=0)
            previous, pending = time, []
        elif pending or (time and not time.tzinfo):
            pending.append(time)
        else:
            yield time
    yield from _localize_repeated_hour(previous, pending, None, zone) if pending else ()


def convert_to_timestamp_s(time: datetime | None) -> float:
    """Return Unix time; NaN for None. Times without a zone share one clock, so they are taken as UTC."""
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else np.nan


def convert_to_seconds(times: Iterable[datetime | None]) -> Array:
    return np.fromiter(map(convert_to_timestamp_s, times), float)


def compute_spread_s(times_s: Array, resolutions_s: Array, camera_codes: Array) -> Array:
    """Return offsets that space one camera's frames with equal times evenly over the time's resolution."""
    offsets_s, indices = np.zeros(len(times_s)), np.flatnonzero(times_s % 1 == 0)
    keys = camera_codes[indices] * np.int64(CAMERA_KEY_STRIDE_S) + times_s[indices].astype(np.int64)
    indices = indices[np.argsort(keys, kind="stable")]
    keys.sort()
    for start in range(0, len(keys), CHUNK_SIZE):
        chunk_keys, ranks = keys[start : start + CHUNK_SIZE], np.arange(start, min(start + CHUNK_SIZE, len(keys)))
        first_ranks = np.searchsorted(keys, chunk_keys)
        steps_s = resolutions_s[indices[first_ranks]].astype(np.int64)
        before, count, after = (
            np.searchsorted(keys, shifted, "right") - np.searchsorted(keys, shifted)
            for shifted in (chunk_keys - steps_s, chunk_keys, chunk_keys + steps_s)
        )
        # The first and last interval of a sequence are partly filled, at the rate of the adjacent interval.
        slot_counts = np.where((before > 0) & (after > 0), count, np.max([before, count, after], axis=0))
        first_slots = np.where(before > 0, 0, slot_counts - count)
        offsets_s[indices[ranks]] = (first_slots + ranks - first_ranks) * steps_s / slot_counts
    return offsets_s


def interpolate_series(query_s: Array, times_s: Array, values: Array, max_gap_s: float) -> Array:
    """Interpolate linearly. The result is NaN outside the series, and in a gap longer than `max_gap_s`."""
    before = (np.searchsorted(times_s, query_s, "right") - 1).clip(0)
    after = np.searchsorted(times_s, query_s, "left").clip(0, len(times_s) - 1)
    is_covered = (query_s >= times_s[0]) & (query_s <= times_s[-1]) & (times_s[after] - times_s[before] <= max_gap_s)
    return np.where(is_covered, np.interp(query_s, times_s, values), np.nan)


def _fix_offset(time: datetime, zone: tzinfo, fold: int) -> datetime:
    return time.replace(tzinfo=timezone(zone.utcoffset(time.replace(fold=fold)) or timedelta()))


def _localize_repeated_hour(
    previous: datetime | None, times: list[datetime | None], following: datetime | None, zone: tzinfo
) -> list[datetime | None]:
    naive = [(index, time) for index, time in enumerate(times) if time and not time.tzinfo]
    change_rank, localized = _find_clock_change(previous, [time for _, time in naive], following), list(times)
    for rank, (index, time) in enumerate(naive):
        localized[index] = _fix_offset(time, zone, int(rank >= change_rank))
    return localized


def _is_repeated_time(time: datetime, zone: tzinfo) -> bool:
    return (zone.utcoffset(time) or timedelta()) > (zone.utcoffset(time.replace(fold=1)) or timedelta())


def _find_clock_change(previous: datetime | None, times: list[datetime], following: datetime | None) -> int:
    """Return the index of the first of `times` that follows the clock change, or their count if none does."""
    steps_s = np.diff(convert_to_seconds([previous, *times, following]))
    has_previous, has_following = abs(steps_s[[0, -1]]) <= MAX_NEIGHBOUR_GAP_S
    steps_s[~(abs(steps_s) <= MAX_NEIGHBOUR_GAP_S)] = np.inf
    if (has_previous and has_following) or steps_s.min() < -60:
        return int(steps_s.argmin())
    return 0 if has_following else len(times)
