import pytest

import roadsight
from roadsight import Settings
from roadsight.jobs.pavement.scene_classifier import Scene, SceneClassifier
from scenes import generate_cracked_road


def generate_frames(view, count, column_count=384):
    """The first pixel tells the patched scene classifier the view."""
    pixels = generate_cracked_road(0)[:, :column_count].copy()
    pixels[0, 0] = 255 * (view == "forward")
    return [pixels] * count


@pytest.fixture(autouse=True)
def patch_scene_classifier(monkeypatch):
    monkeypatch.setattr(SceneClassifier, "classify", lambda _, pixels: Scene(0.9, 0.3 if pixels[0, 0] else -0.3))


def inspect_frames(frames, view="auto"):
    return roadsight.inspect_pavement(frames, mm_per_px=2, settings=Settings(view=view)).rows


def test_a_frame_has_no_sizes_where_most_frames_of_its_camera_are_forward_views():
    row = inspect_frames(generate_frames("forward", 3) + generate_frames("top_down", 1))[-1]
    assert (row["status"], row["distress"], row.get("crack_length_m")) == ("review", "crack", None)
    assert "forward views" in row["reason"]
    assert [item.get("length_m") for item in row["distresses"]] == [None]


@pytest.mark.parametrize("forward_count, top_down_count, column_count", [(2, 1, 384), (3, 3, 384), (3, 1, 352)])
def test_a_frame_keeps_its_sizes_without_a_majority_of_its_own_camera(forward_count, top_down_count, column_count):
    frames = generate_frames("forward", forward_count) + generate_frames("top_down", top_down_count, column_count)
    assert inspect_frames(frames)[-1]["crack_length_m"] > 0


def test_the_view_setting_overrides_recognition():
    (expected,) = inspect_frames(generate_frames("top_down", 1))
    rows = inspect_frames(generate_frames("forward", 3), view="top_down")
    assert [row["crack_length_m"] for row in rows] == [expected["crack_length_m"]] * 3
    (row,) = inspect_frames(generate_frames("top_down", 1), view="forward")
    assert (row["status"], row.get("crack_length_m")) == ("review", None)
