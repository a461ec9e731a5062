"""A rerun that changes only settings which inference does not use opens no image or video."""

import builtins
import io
import json
import shutil
from pathlib import Path

import pytest
import tifffile

import roadsight
from roadsight import Settings
from roadsight.io import video
from roadsight.io.writing import save_image
from roadsight.jobs.pavement.settings import PavementSettings
from scenes import generate_road, write_table

CAMERA = {"height_m": 3, "pitch_deg": 90, "horizontal_fov_deg": 45}
CLIP = Path(__file__).parents[1] / "video" / "clips" / "h264_android.mp4"
VIDEO_SAMPLING_KEYS = ("track", "frame_spacing_m", "video_start_time", "clock_offset_s")


@pytest.fixture
def changes(tmp_path):
    """A value other than the default for each setting that is not an input of inference."""
    line = {"type": "LineString", "coordinates": [[8, 50], [8, 50.01]]}
    (tmp_path / "line.geojson").write_text(json.dumps({"type": "Feature", "properties": {}, "geometry": line}))
    fixes = [{"time": f"2026-05-04T10:00:0{index}Z", "latitude": 50 + index / 1e4, "longitude": 8} for index in (0, 9)]
    distress = {"section_id": "S", "sample_area_m2": 200, "distress_type": "rutting", "severity": "low", "quantity": 4}
    return {
        "track": write_table(tmp_path / "track.csv", fixes),
        "weather": write_table(tmp_path / "weather.csv", [{"time": fixes[0]["time"], "temperature_c": 10}]),
        "inventory": write_table(tmp_path / "bridges.csv", [{"asset_id": "B", "latitude": 50, "longitude": 8}]),
        "other_distresses": write_table(tmp_path / "rutting.csv", [distress]),
        "centre_line": tmp_path / "line.geojson",
        "route": "A7",
        "direction": "north",
        "lane": "1",
        "crs": "EPSG:4326",
        "time_zone": "UTC",
        "clock_offset_s": 1,
        "match_radius_m": 50,
        "position_error_m": 3,
        "temperature_c": 20,
        "video_start_time": fixes[0]["time"],
        "frame_spacing_m": 7,
        "lane_width_m": 3,
        "continuous": True,
        "title": "Survey",
        "map_tiles": "http://127.0.0.1/{z}/{x}/{y}",
        "columns": {"route": "Road"},
        "classes": {"D00": "crack"},
        "section_length_m": 50,
        "split_segments": True,
        "min_coverage_pct": 10,
        "severity": "astm",
        "ranking": {"pothole": 1},
        "thermal": {"tight_pct": 5},
        "plan": {"currency": "EUR"},
    }


def list_opened_inputs(monkeypatch, directory, call):
    opened = []

    def record_calls(function):
        return lambda path, *arguments, **options: opened.append(str(path)) or function(path, *arguments, **options)

    video._read_video_index.cache_clear()
    with monkeypatch.context() as patch:
        for module, name in ((io, "open"), (builtins, "open"), (video, "_open_capture")):
            patch.setattr(module, name, record_calls(getattr(module, name)))
        assert call().statuses["error"] == 0
    return {Path(path).name for path in opened if Path(path).parent == directory and Path(path).is_file()}


def test_every_setting_is_an_input_of_inference_or_is_tested_here(changes):
    assert {*changes, *PavementSettings.model_fields, "anonymize"} == Settings.model_fields.keys()


@pytest.mark.parametrize("camera", [None, CAMERA])
@pytest.mark.parametrize("name", ["road.png", "pages.tif", "drive.mp4"])
def test_a_rerun_opens_no_input(tmp_path, monkeypatch, changes, name, camera):
    (directory := tmp_path / "inputs").mkdir()
    if name == "drive.mp4":
        shutil.copy(CLIP, directory / name)
        changes = {key: value for key, value in changes.items() if key not in VIDEO_SAMPLING_KEYS}
    elif name == "pages.tif":
        for seed in range(2):
            tifffile.imwrite(directory / name, generate_road(seed), append=True)
    else:
        save_image(directory / name, generate_road())
    if camera:
        del changes["lane_width_m"]

    def run_survey(**values):
        return roadsight.inspect_pavement(directory, tmp_path / "run", settings=Settings(camera=camera, **values))

    assert list_opened_inputs(monkeypatch, directory, run_survey) == {name}
    assert list_opened_inputs(monkeypatch, directory, lambda: run_survey(**changes)) == set()
