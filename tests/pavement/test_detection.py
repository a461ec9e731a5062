from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

import roadsight
from roadsight.inference.tiling import compute_spans
from roadsight.io.images import read_image
from roadsight.jobs.pavement.detection import DetectorOutput
from roadsight.jobs.pavement.routing_detector import RoutingDetector
from roadsight.jobs.pavement.scene_classifier import Scene
from scenes import draw_crack, generate_crack_path, generate_cracked_road, generate_road, read_rows


def test_a_directory_gives_a_table_overlays_and_a_report(cli, frames, tmp_path):
    status, output = cli("pavement", frames, "-o", tmp_path / "run")
    rows = read_rows(tmp_path / "run" / "results.csv")
    assert status == 0
    assert [(row["image"], row["distress"]) for row in rows] == [
        ("cracked_0.png", "crack"), ("cracked_1.png", "crack"), ("sound_0.png", ""), ("sound_1.png", ""),
    ]  # fmt: skip
    assert list(rows[0]) == [
        "image",
        "status",
        "reason",
        "distress",
        "p_crack",
        "p_pothole",
        "p_sealed_crack",
        "p_patch",
    ]
    assert sorted(path.name for path in (tmp_path / "run" / "overlays").iterdir()) == [
        "cracked_0.png.jpg",
        "cracked_1.png.jpg",
    ]
    assert output.strip().endswith("report.html")


def test_arrays_give_what_files_give_in_grey_or_colour(frames):
    pixels = generate_cracked_road(0)
    rows = roadsight.inspect_pavement([frames / "cracked_0.png", pixels, np.dstack([pixels] * 3)]).rows
    assert len(rows) == 3
    assert len({row["p_crack"] for row in rows}) == 1


def test_measuring_changes_no_probability_and_no_confidence():
    plain, measured = (roadsight.inspect_pavement(generate_cracked_road(0), mm_per_px=s).rows[0] for s in (None, 1))
    assert measured["crack_length_m"] > 0
    assert measured["p_crack"] == plain["p_crack"]
    assert [item["confidence"] for item in measured["distresses"]] == [plain["distresses"][0]["confidence"]]


def test_a_run_without_a_scale_lists_each_distress_with_a_box_around_it(cli, frames, tmp_path):
    cli("pavement", frames, "-o", tmp_path / "run")
    distresses = read_rows(tmp_path / "run" / "distresses.csv")
    assert [(row["image"], row["class"]) for row in distresses] == [
        ("cracked_0.png", "crack"),
        ("cracked_1.png", "crack"),
    ]
    left, top, right, bottom = (int(distresses[0][f"{edge}_px"]) for edge in ("left", "top", "right", "bottom"))
    is_crack = generate_cracked_road(0) < 60
    assert is_crack[top:bottom, left:right].sum() > 0.9 * is_crack.sum()
    assert (right - left) * (bottom - top) < 0.6 * is_crack.size


def route_frame(scene, is_oblique, road_fraction, is_heatmap_oblique=False):
    heatmap_output = DetectorOutput(np.zeros((0, 4)), np.zeros(0), np.zeros(0), np.zeros(4), 0, is_heatmap_oblique)
    box_output = replace(heatmap_output, is_oblique=is_oblique, road_fraction=road_fraction, has_network_boxes=True)
    detectors = [SimpleNamespace(detect=lambda _, output=output: output) for output in (box_output, heatmap_output)]
    return RoutingDetector(SimpleNamespace(classify=lambda _: scene), *detectors, "auto").detect(generate_road())


@pytest.mark.parametrize(
    "forward_margin, is_oblique, road_fraction, expected",
    [
        (-0.2, True, 0.5, (False, False)),
        (0.05, False, 0.5, (False, False)),
        (0.05, True, 0.0, (False, False)),
        (0.05, True, 1.0, (False, True)),
        (0.05, True, 0.5, (True, True)),
        (0.3, False, 1.0, (False, True)),
        (0.3, False, 0.5, (True, True)),
    ],
)
def test_only_a_street_scene_takes_the_boxes_of_the_detection_network(
    forward_margin, is_oblique, road_fraction, expected
):
    output = route_frame(Scene(0.9, forward_margin), is_oblique, road_fraction)
    assert (output.has_network_boxes, output.is_oblique) == expected


@pytest.mark.parametrize("forward_margin, expected", [(-0.05, False), (0.05, True)])
def test_the_heatmap_networks_make_a_view_forward_only_where_the_scene_allows_it(forward_margin, expected):
    assert route_frame(Scene(0.9, forward_margin), False, 1.0, is_heatmap_oblique=True).is_oblique == expected


@pytest.mark.parametrize("forward_margin", [-0.2, 0.3])
def test_an_image_unlike_the_training_images_is_no_road_in_either_view(forward_margin):
    assert route_frame(Scene(0.3, forward_margin), True, 0.5).is_not_road
    assert not route_frame(Scene(0.9, forward_margin), True, 0.5).is_not_road


@pytest.mark.parametrize("size", [(5000, 600), (2100, 2900)])
def test_a_hairline_crack_at_the_far_end_of_a_large_frame_is_found(size):
    pixels = generate_road(3, size)
    assert roadsight.inspect_pavement(pixels).rows[0]["distress"] == ""
    draw_crack(pixels, generate_crack_path(0, (size[1] - 420, size[0] - 90), (size[1] - 20, size[0] - 50)), 2)
    assert roadsight.inspect_pavement(pixels).rows[0]["distress"] == "crack"


@pytest.mark.parametrize(
    "pixels",
    [
        np.full((400, 400), 128, np.uint8),
        generate_road() // 25,
        generate_road()[:8, :8],
        data.chelsea(),
        data.astronaut(),
        data.coffee(),
    ],
)
def test_an_image_that_is_no_road_goes_to_review(pixels):
    assert roadsight.inspect_pavement(pixels).rows[0]["status"] == "review"


def test_every_frame_gets_a_full_size_mask(cli, frames, tmp_path):
    cli("pavement", frames, "-o", tmp_path / "run", "--masks")
    cracked, sound = (read_image(tmp_path / "run" / "masks" / f"{name}_0.png.png") for name in ("cracked", "sound"))
    assert cracked.shape == sound.shape == (384, 384)
    assert not sound.any()
    is_crack = generate_cracked_road(0) < 60
    assert (cracked == 1)[is_crack].mean() > 0.8
    assert np.count_nonzero(cracked) < 4 * is_crack.sum()
    (distress,) = [row for row in read_rows(tmp_path / "run" / "distresses.csv") if row["image"] == "cracked_0.png"]
    assert float(distress["length_px"]) > 300
    assert distress["length_m"] == distress["width_mm"] == distress["severity"] == ""


def test_a_forward_view_gets_review_and_no_sizes(shared_data):
    image = shared_data / "dnit" / read_rows(shared_data / "dnit" / "train.csv")[0]["image"]
    (row,) = roadsight.inspect_pavement(image, mm_per_px=2).rows
    assert (row["status"], row.get("crack_length_m")) == ("review", None)
    assert "forward view" in row["reason"]


@given(st.integers(1, 900), st.sampled_from([256, 1280]))
def test_tiles_keep_every_pixel_exactly_once(steps, tile_px):
    kept = np.zeros(steps * 32, int)
    for span in compute_spans(len(kept), tile_px, 64):
        kept[span.input_slice][span.get_valid_slice_in_tile()] += 1
    assert (kept == 1).all()
