import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import roadsight
from roadsight.core.errors import InputError
from roadsight.core.frames import FrameMetadata, Source
from roadsight.core.settings import Settings
from roadsight.geometry import geodesy
from roadsight.io.frame_tables import read_frame_table
from roadsight.pipeline.geolocation import locate_frames
from scenes import generate_road, write_table

EARTH = pyproj.Geod(ellps="WGS84")


def locate_frame(settings, **record):
    return next(locate_frames([Source("a", generate_road(), record)], settings))


@pytest.fixture
def track(tmp_path):
    fixes = [("10:00:00", 50.000, 0), ("10:00:20", 50.004, 440), ("10:01:20", 50.016, 1760)]
    rows = [
        {"time": f"2026-07-01T{time}Z", "latitude": lat, "longitude": 8, "chainage_m": chainage_m}
        for time, lat, chainage_m in fixes
    ]
    return write_table(tmp_path / "track.csv", rows)


def test_a_frame_a_quarter_of_the_way_between_fixes(track):
    result = locate_frame(Settings(track=track), time=datetime(2026, 7, 1, 10, 0, 5, tzinfo=UTC))
    assert (result["latitude"], result["chainage_m"]) == (50.001, 110)


def test_zone_and_clock_offset_are_applied(track):
    settings = Settings(track=track, time_zone="Europe/Berlin", clock_offset_s=-60)
    assert locate_frame(settings, time=datetime(2026, 7, 1, 12, 1, 10))["latitude"] == 50.002


def test_a_time_without_a_zone_asks_for_it(track):
    with pytest.raises(InputError, match="time_zone"):
        locate_frame(Settings(track=track), time=datetime(2026, 7, 1, 10, 0, 5))


@pytest.mark.parametrize("minute, second", [(0, 40), (5, 0)])
def test_a_frame_in_a_long_gap_or_past_the_end_has_no_position(track, minute, second):
    result = locate_frame(Settings(track=track), time=datetime(2026, 7, 1, 10, minute, second, tzinfo=UTC))
    assert "latitude" not in result
    assert [flag.code for flag in result["flags"]] == ["outside_track"]


def test_exif_gives_time_and_position(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {1: "S", 2: (33.0, 30.0, 0.0), 3: "W", 4: (70.0, 15.0, 36.0)}
    exif[ExifTags.IFD.Exif] = {0x9003: "2026:07:01 10:00:05", 0x9011: "-04:00"}
    Image.fromarray(generate_road()).save(tmp_path / "a.jpg", exif=exif)
    (row,) = roadsight.inspect_pavement(tmp_path / "a.jpg").rows
    assert (row["time"], row["latitude"], row["longitude"]) == ("2026-07-01T10:00:05-04:00", -33.5, -70.26)


def test_temperature_comes_from_the_table_then_the_weather_then_the_flag(tmp_path):
    rows = [{"time": "2026-07-01 09:00", "temperature_c": 10}, {"time": "2026-07-01 11:00", "temperature_c": 18}]
    settings, time = (
        Settings(weather=write_table(tmp_path / "w.csv", rows), temperature_c=0),
        datetime(2026, 7, 1, 9, 30),
    )
    records = [{"time": time, "temperature_c": 30}, {"time": time}, {}]
    assert [locate_frame(settings, **record)["temperature_c"] for record in records] == [30, 12, 0]


def test_chainage_runs_round_a_corner_of_the_centre_line(tmp_path):
    corner = EARTH.fwd(8, 50, 0, 1000)[:2]
    line = {"type": "LineString", "coordinates": [(8, 50), corner, EARTH.fwd(*corner, 90, 800)[:2]]}
    (path := tmp_path / "line.geojson").write_text(
        json.dumps({"type": "Feature", "geometry": line, "properties": {"route": "A7", "start_m": 5000}})
    )
    positions = [EARTH.fwd(*EARTH.fwd(*corner, 90, along_m)[:2], 0, 4) for along_m in (300, 250)]
    sources = [
        Source(str(n), generate_road(), {"longitude": lon, "latitude": lat})
        for n, (lon, lat, _) in enumerate(positions)
    ]
    result = list(locate_frames(sources, Settings(centre_line=path)))
    assert [frame["chainage_m"] for frame in result] == pytest.approx([6300, 6250], abs=0.1)
    assert (result[0]["route"], result[0]["direction"]) == ("A7", "decreasing")


@given(st.floats(-80, 80), st.floats(-180, 180), st.floats(1, 359), st.floats(1, 3000))
def test_distance_and_heading_agree_with_the_geodesic(latitude, longitude, heading_deg, distance_m):
    start, end = (
        np.array([latitude, longitude]),
        np.array(EARTH.fwd(longitude, latitude, heading_deg, distance_m)[1::-1]),
    )
    assert geodesy.compute_distance_m(start, end) == pytest.approx(distance_m, abs=0.01)
    assert geodesy.compute_heading_deg(start, end) == pytest.approx(heading_deg, abs=0.01)


def build_sources(*metadata, directory="a"):
    return [Source(str(n), Path(directory, f"{n}.jpg"), embedded=FrameMetadata(**m)) for n, m in enumerate(metadata)]


def get_chainages_m(sources, **settings):
    return [frame.get("chainage_m") for frame in locate_frames(sources, Settings(**settings))]


@pytest.mark.parametrize("offsets", [("+02:00", "+01:00"), ("", "")])
def test_headings_and_times_run_on_across_the_end_of_daylight_saving(offsets):
    clocks = [f"02:59:58{offsets[0]}", f"02:59:59{offsets[0]}", f"02:00:00{offsets[1]}", f"02:00:01{offsets[1]}"]
    sources = build_sources(
        *(
            {"time": datetime.fromisoformat(f"2026-10-25T{clock}"), "latitude": 50 + n * 2e-4, "longitude": 8}
            for n, clock in enumerate(clocks)
        )
    )
    frames = list(locate_frames(sources, Settings(time_zone="Europe/Oslo")))
    assert [frame["heading_deg"] for frame in frames] == pytest.approx([0] * 4)
    assert frames[3]["time"] - frames[0]["time"] == timedelta(seconds=3)


def test_the_repeated_hour_of_a_local_weather_table_keeps_both_readings(tmp_path):
    rows = [{"time": f"2026-10-25 0{hour}:00", "temperature_c": n} for n, hour in enumerate((1, 2, 2, 3))]
    settings = Settings(weather=write_table(tmp_path / "w.csv", rows), time_zone="Europe/Oslo")
    assert locate_frame(settings, time=datetime(2026, 10, 25, 1, tzinfo=UTC))["temperature_c"] == 2


def test_frames_within_one_second_are_spaced_along_the_track(track):
    times = [{"time": datetime(2026, 7, 1, 10, 0, second, tzinfo=UTC)} for second in (4, 5, 5, 5, 5, 6, 6)]
    expected_m = [22 * time_s for time_s in (4.75, 5, 5.25, 5.5, 5.75, 6, 6.25)]
    two_cameras = build_sources(*times) + build_sources(*times, directory="b")
    assert get_chainages_m(two_cameras, track=track) == pytest.approx(expected_m * 2)


@pytest.mark.parametrize("step_deg, expected_steps", [(2e-4, [0, 0.5, 1, 1.5]), (0, [0, 0, 0, 0])])
def test_frames_that_share_one_exif_fix_advance_with_the_vehicle(step_deg, expected_steps):
    fixes = [
        {"time": datetime(2026, 7, 1, 10, 0, s), "latitude": 50 + s * step_deg, "longitude": 8} for s in (0, 0, 1, 1)
    ]
    latitudes = [frame["latitude"] for frame in locate_frames(build_sources(*fixes), Settings())]
    assert latitudes == pytest.approx([50 + steps * step_deg for steps in expected_steps], abs=1e-7)


@pytest.mark.parametrize(
    "cell, exif_clock, expected_s",
    [
        ("2026-07-01 12:00", "12:00:15", 15),
        ("2026-07-01", "12:00:15", 15),
        ("2026-07-01T10:00Z", "12:00:15", 15),
        ("2026-07-01 12:00:15", "12:00:15.5", 15.5),
        ("2026-07-01 12:00:00", "12:00:15", 0),
        ("2026-07-01 12:00", "12:07:15", 0),
    ],
)
def test_exif_refines_a_table_time_that_it_agrees_with(tmp_path, track, cell, exif_clock, expected_s):
    [source] = read_frame_table(write_table(tmp_path / "f.csv", [{"image": "a.jpg", "time": cell}]), {}, ())
    source = replace(source, embedded=FrameMetadata(time=datetime.fromisoformat(f"2026-07-01T{exif_clock}")))
    assert get_chainages_m([source], track=track, time_zone="Europe/Oslo") == [22 * expected_s]


def test_routes_and_directions_take_one_spelling():
    records = [{"route": "A 7", "direction": "North"}, {"route": "a7", "direction": "NB"}, {"direction": "SB"}]
    frames = list(locate_frames([Source("a", Path("a"), record) for record in records], Settings(route="A-7")))
    assert [(frame["route"], frame["direction"]) for frame in frames] == [("A 7", "North")] * 2 + [("A 7", "SB")]


def test_a_frame_takes_chainage_from_its_own_route_only(tmp_path):
    line = {"type": "LineString", "coordinates": [(8, 50), (8, 50.01)]}
    feature = {"type": "Feature", "geometry": line, "properties": {"route": "A7", "segment_id": "s1"}}
    (path := tmp_path / "line.geojson").write_text(json.dumps(feature))
    on_route, crossing = (
        locate_frame(Settings(centre_line=path), latitude=50, longitude=8, route=route) for route in ("a 7", "B2")
    )
    assert (on_route["route"], on_route["segment_id"], on_route["chainage_m"]) == ("A7", "s1", 0)
    assert "chainage_m" not in crossing
    assert crossing["flags"][0].describe() == "no chainage: the centre lines have no route B2"
    assert "chainage_m" not in locate_frame(Settings(centre_line=path))
