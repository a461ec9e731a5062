import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import roadsight
from roadsight.core.settings import Settings
from roadsight.jobs.pavement.distresses import measure_distress
from roadsight.jobs.pavement.outlining import Region, outline_distresses
from roadsight.jobs.pavement.records import Distress
from roadsight.jobs.pavement.sizes import classify_severity, convert_to_metric
from scenes import compute_path_length_px, draw_crack, generate_crack_path, generate_cracked_road, generate_road


def generate_crack(width_px, start=(150, 30), end=(230, 350), size=(384, 384)):
    pixels, path = generate_road(1, size), generate_crack_path(1, start, end)
    return pixels, (draw_crack(pixels, path, width_px) > 0.5).astype(np.uint8), compute_path_length_px(path)


def measure_mask(pixels, mask, class_name="crack", kind="along", stretch=(1, 1)):
    left, top, width, height = cv2.boundingRect(mask)
    distress = Distress(1, class_name, (left, top, left + width, top + height), 0.9, kind)
    return measure_distress(distress, pixels, Region(mask, np.s_[0:, 0:]), np.array(stretch))


class FixedSegmenter:
    """Dark pixels are distress of every class."""

    def compute_logits(self, grey, class_indices):
        return np.stack([np.where(grey < 60, 5, -5).astype(np.float32)] * len(class_indices))


def outline_and_measure(pixels, *distresses):
    regions = outline_distresses(FixedSegmenter(), pixels, distresses)
    return [measure_distress(d, pixels, region, np.ones(2)) for d, region in zip(distresses, regions, strict=True)]


@pytest.mark.parametrize("width_px", [2.5, 5, 9, 14])
def test_width_comes_from_the_image_even_when_the_outline_is_too_wide(width_px):
    pixels, mask, length_px = generate_crack(width_px)
    crack = measure_mask(pixels, cv2.dilate(mask, np.ones((5, 5))))
    assert crack.width_px == pytest.approx(width_px, abs=0.5)
    assert crack.length_px == pytest.approx(length_px, rel=0.06)


@pytest.mark.parametrize("travel, expected", [("vertical", "along"), ("horizontal", "across")])
def test_kind_follows_the_direction_of_travel(travel, expected):
    (row,) = roadsight.inspect_pavement(generate_crack(3)[0], settings=Settings(travel=travel)).rows
    assert [distress["kind"] for distress in row["distresses"]] == [expected]


def test_a_mesh_is_alligator_cracking_with_an_area():
    pixels, mask = generate_road(), np.zeros((384, 384), np.uint8)
    for offset in range(100, 301, 50):
        mask[offset - 1 : offset + 2, 100:301] = mask[100:301, offset - 1 : offset + 2] = 1
    crack = measure_mask(pixels // (1 + mask), mask)
    assert (crack.kind, crack.area_px2) == ("alligator", pytest.approx(200 * 200, rel=0.08))


def test_a_pixel_twice_as_wide_across_doubles_lengths_across_and_areas():
    pixels, mask = generate_road(), np.zeros((384, 384), np.uint8)
    mask[50:54, 100:300] = 1
    crack = measure_mask(pixels // (1 + mask), mask, kind="across", stretch=(1, 2))
    assert (crack.length_px, crack.width_px) == (pytest.approx(400, rel=0.03), pytest.approx(4, abs=0.4))
    assert measure_mask(pixels, mask, "pothole", None, (1, 2)).area_px2 == 2 * 4 * 200


def test_the_pieces_of_a_dashed_crack_are_joined_and_lines_outside_its_box_are_left_out():
    pixels = np.full((400, 400), 150, np.uint8)
    pixels[50:350, 100:103] = pixels[50:350, 140:143] = 20
    for top in range(80, 320, 60):
        pixels[top : top + 30] = 150
    (crack,) = outline_and_measure(pixels, Distress(1, "crack", (90, 45, 112, 355), 0.9, "along"))
    assert crack.length_px == pytest.approx(300, rel=0.04)
    assert (len(crack.outline_px), crack.box_px) == (1, (90, 45, 112, 355))


def test_overlapping_boxes_count_a_crack_once():
    pixels = np.full((400, 400), 150, np.uint8)
    pixels[50:350, 100:103] = 20
    upper, lower = (Distress(1, "crack", (90, top, 112, top + 200), 0.9, "along") for top in (50, 150))
    assert sum(crack.length_px for crack in outline_and_measure(pixels, upper, lower)) == pytest.approx(300, rel=0.04)


def test_a_line_detected_as_sealed_is_measured_as_sealed():
    pixels = np.full((400, 400), 150, np.uint8)
    pixels[100:116, 40:360] = 20
    (sealed,) = outline_and_measure(pixels, Distress(1, "sealed_crack", (35, 92, 365, 124), 0.98, "across"))
    assert (sealed.length_px, sealed.width_px) == (pytest.approx(320, rel=0.07), None)


def test_a_patch_that_is_outlined_only_in_part_has_the_area_of_its_box():
    pixels = np.full((600, 600), 150, np.uint8)
    pixels[100:200, 100:200] = 20
    (patch,) = outline_and_measure(pixels, Distress(1, "patch", (100, 100, 500, 400), 0.9))
    assert patch.area_px2 == 400 * 300


def test_a_crack_across_tile_borders_is_one_crack_of_its_full_length():
    pixels, _, length_px = generate_crack(5, (200, 600), (300, 2100), (2700, 512))
    (row,) = roadsight.inspect_pavement(pixels, mm_per_px=2).rows
    assert len(row["distresses"]) == 1
    assert row["crack_length_m"] == pytest.approx(length_px * 0.002, rel=0.1)
    assert (row["crack_width_mm"], row["severity"]) == (pytest.approx(10, abs=1.5), "moderate")
    assert row["severity_standard"] == "FHWA LTPP"


@pytest.mark.parametrize(
    "standard, width_mm, band",
    [
        ("ltpp", 6, "low"),
        ("ltpp", 6.1, "moderate"),
        ("ltpp", 20, "high"),
        ("astm", 9, "low"),
        ("astm", 20, "medium"),
        ("astm", 76, "high"),
    ],
)
def test_severity_follows_the_named_standard(standard, width_mm, band):
    assert classify_severity(width_mm, Settings(severity=standard).severity) == band


@pytest.mark.parametrize("mm_per_px, band", [(8, "below_resolution"), (1, "low")])
def test_a_crack_too_thin_for_the_camera_gets_no_width(mm_per_px, band):
    crack = Distress(1, "crack", (0, 0, 5, 100), 0.9, length_px=100, width_px=1.6)
    sized = convert_to_metric(crack, mm_per_px, Settings().severity)
    assert (sized.below_resolution, sized.width_mm, sized.severity) == (True, None, band)


def test_the_coco_export_outlines_each_crack_in_its_own_frame(frames, tmp_path):
    survey = roadsight.inspect_pavement(frames, tmp_path / "run", mm_per_px=2)
    coco = json.loads((tmp_path / "run" / "distresses.coco.json").read_text())
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    assert [names[each["image_id"]] for each in coco["annotations"]] == ["cracked_0.png", "cracked_1.png"]
    lines = [np.reshape(line, (-1, 2)).astype(np.int32) for line in coco["annotations"][0]["segmentation"]]
    is_outlined = cv2.fillPoly(np.zeros((384, 384), np.uint8), lines, 1) > 0
    is_crack = generate_cracked_road(0) < 60
    assert is_outlined[is_crack].mean() > 0.8
    assert is_outlined.sum() < 4 * is_crack.sum()
    assert "outline_px" not in survey.rows[0]["distresses"][0]


@pytest.mark.parametrize("sealant_width_px, expected_crack_row_count", [(12, 0), (0, 200)])
def test_a_line_in_a_sealed_and_an_open_box_is_open_only_where_no_sealant_is_outlined(
    sealant_width_px, expected_crack_row_count
):
    logits = np.full((2, 200, 200), -9, np.float32)
    logits[0, :, 98:102] = 9
    logits[1, :, 100 - sealant_width_px // 2 : 100 + sealant_width_px // 2] = 9
    segmenter = SimpleNamespace(compute_logits=lambda *_: logits)
    boxes = [Distress(1, name, (60, 0, 140, 200), 0.9, "along") for name in ("crack", "sealed_crack")]
    crack, _ = outline_distresses(segmenter, np.zeros((200, 200), np.uint8), boxes)
    assert crack.mask.any(1).sum() == expected_crack_row_count
