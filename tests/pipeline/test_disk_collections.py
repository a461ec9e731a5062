import pickle
import re
import sqlite3
import tracemalloc
from dataclasses import replace

import pyogrio.raw
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsight import Settings
from roadsight.core.disk_collections import Concatenation, DiskList, ScratchDatabase, encode_text, sort_on_disk
from roadsight.io.discovery import build_natural_sort_key
from roadsight.planning.network import assess_network
from roadsight.reporting import exports
from surveys import create_distress, create_frame, create_survey


@given(st.lists(st.integers()), st.integers(1, 5), st.slices(9))
def test_a_disk_list_reads_like_a_list(items, page_size, selection):
    stored = DiskList(items, page_size)
    assert (list(stored), stored[selection], stored[::-1]) == (items, items[selection], items[::-1])
    assert stored == items == pickle.loads(pickle.dumps(stored))
    with pytest.raises(IndexError):
        stored[len(items)]


@given(st.lists(st.lists(st.integers(), max_size=3)))
def test_a_concatenation_skips_empty_parts(parts):
    joined = Concatenation(parts)
    assert [joined[index] for index in range(len(joined))] == sum(parts, [])


@given(st.lists(st.tuples(st.sampled_from([-1.5, 0, 2]), st.text("aé\udc80\U0001f600", max_size=2), st.integers())))
def test_sorting_on_disk_is_stable_and_orders_text_by_code_point(items):
    ordered = sort_on_disk(items, lambda item: (item[0], encode_text(item[1])))
    assert list(ordered) == sorted(items, key=lambda item: item[:2])


@given(st.lists(st.text("a_/é019", max_size=6)))
def test_the_natural_sort_key_orders_numbers_by_value(names):
    def split_name(name):
        return [(int(digits or -1), text) for digits, text in re.findall(r"(\d+)|(\D+)", name)]

    assert sorted(names, key=build_natural_sort_key) == sorted(names, key=split_name)


def test_a_full_temporary_database_is_an_os_error():
    database = ScratchDatabase("CREATE TABLE items (value)", "PRAGMA max_page_count = 3")
    with pytest.raises(OSError, match="TMPDIR") as caught:
        database.execute("INSERT INTO items VALUES (?)", bytes(100_000))
    assert isinstance(caught.value.__cause__, sqlite3.OperationalError)


def test_a_geopackage_written_in_chunks_has_every_row_and_text_that_starts_late(tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "FEATURES_PER_WRITE", 2)
    rows = [{"size": 1}, {"size": 2}, {"size": 3, "note": "007"}]
    features = [(row, {"type": "Point", "coordinates": [8, 50]}) for row in rows]
    exports.save_geopackage(tmp_path / "a.gpkg", dict.fromkeys("ab", (["size", "note"], features)))
    for layer in "ab":
        sizes, notes = pyogrio.raw.read(tmp_path / "a.gpkg", layer=layer)[3]
        assert (sizes.tolist(), notes.tolist()) == ([1, 2, 3], [None, None, "007"])


@pytest.mark.parametrize("has_chainage", [True, False])
def test_assessment_does_not_hold_the_frames(has_chainage):
    def measure_peak_bytes(frame_count):
        frames = (create_frame(4 * index if has_chainage else None, [distress]) for index in range(frame_count))
        survey = replace(create_survey(()), results=DiskList(frames))
        tracemalloc.start()
        try:
            assert assess_network([survey], Settings()).repair_count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    distress = create_distress(length_m=2)
    measure_peak_bytes(20)  # It fills the caches and imports the job.
    assert (measure_peak_bytes(800) - measure_peak_bytes(400)) / 400 < 600
