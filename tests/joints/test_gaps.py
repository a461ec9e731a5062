import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_sample_image

import roadsight
from roadsight.io.writing import save_image
from roadsight.jobs.joints.cascade import compute_window_offsets, detect_joints_by_cascade
from roadsight.jobs.joints.classes import DEBRIS, GAP, JOINT_TYPES
from roadsight.jobs.joints.joint import JointParameters
from roadsight.jobs.joints.simulation.geometry import generate_joint_shape
from roadsight.jobs.joints.simulation.scans import compute_column_offsets_mm, render_scan
from roadsight.reviewing.service import ReviewService
from scenes import generate_cracked_road, generate_joint_scan, read_rows, write_table


def measure_rows(pixels, mm_per_px=1, **options):
    return roadsight.measure_joints(pixels, mm_per_px=mm_per_px, **options).rows


@pytest.mark.parametrize("gap_mm, skew_deg", [(3.4, 0), (40.5, 0), (25.2, 30), (95, -40)])
def test_a_gap_is_measured_along_travel_with_its_position_and_skew(gap_mm, skew_deg):
    (row,) = measure_rows(generate_joint_scan([(700, [gap_mm])], skew_deg=skew_deg))
    assert row["gap_mm"] == pytest.approx(gap_mm, abs=1)
    assert (row["position_px"], row["skew_deg"]) == (pytest.approx(700, abs=3), pytest.approx(skew_deg, abs=1))


def test_a_rail_joint_gives_each_cell_and_their_sum():
    (row,) = measure_rows(generate_joint_scan([(700, [20, 35, 28])]))
    assert (row["joint_type"], row["cells"], row["gap_mm"]) == ("rail", 3, pytest.approx(83, abs=2))
    assert [float(cell) for cell in row["cell_gaps_mm"].split(";")] == pytest.approx([20, 35, 28], abs=1)


@pytest.mark.parametrize("gaps_mm", [[30, 5], [5, 30], [40, 40, 2], [2, 40, 40]])
def test_a_narrow_outer_cell_is_measured_on_either_side(gaps_mm):
    (row,) = measure_rows(generate_joint_scan([(700, gaps_mm)]))
    assert [float(cell) for cell in row["cell_gaps_mm"].split(";")] == pytest.approx(gaps_mm, abs=1)


def test_a_closed_outer_cell_is_not_dropped_with_the_status_ok():
    (row,) = measure_rows(generate_joint_scan([(700, [40, 0])]))
    assert row["cells"] == 2 or row["status"] == "review"


def test_a_photo_of_a_flower_is_not_a_joint_with_the_status_ok():
    (row,) = measure_rows(load_sample_image("flower.jpg").copy())
    assert row["joint_type"] == "none" or row["status"] == "review"


def test_a_closed_joint_is_a_joint_with_a_gap_of_0():
    (row,) = measure_rows(generate_joint_scan([(700, [0])]))
    assert (row["joint_type"] != "none", row["gap_mm"], row["verdict"]) == (True, 0, "too_tight")


def test_a_closed_joint_has_only_an_upper_bound_on_its_gap_at_15_c(tmp_path):
    save_image(tmp_path / "scan.png", generate_joint_scan([(700, [0])]))
    scans = write_table(tmp_path / "scans.csv", [{"image": "scan.png", "asset_id": "B"}])
    deck = {"capacity_mm": 100, "expansion_length_m": 100, "material": "concrete"}  # Moves 1 mm a degree.
    inventory = write_table(tmp_path / "bridges.csv", [{"asset_id": "B", "latitude": 50, "longitude": 8} | deck])
    (row,) = measure_rows(scans, inventory=inventory, temperature_c=35)
    assert (row["gap_15c_mm"], row["closes_at_c"]) == (None, None)
    assert "at most 20.0 mm" in row["reason"]


def test_scans_with_no_joint_and_with_two():
    rows = measure_rows(
        [
            np.vstack([generate_cracked_road(seed).T for seed in range(4)]),
            generate_joint_scan([(500, [30]), (2000, [60])], rows=2600),
        ]
    )
    assert rows[0]["joint_type"] == "none"
    assert [row["gap_mm"] for row in rows[1:]] == pytest.approx([30, 60], abs=1)


@pytest.mark.parametrize("mm_per_px", [0.5, 2.5])
def test_other_scales_and_travel_along_the_rows_give_the_same_gap(mm_per_px):
    pixels = cv2.resize(generate_joint_scan(), None, fx=1 / mm_per_px, fy=1 / mm_per_px, interpolation=cv2.INTER_AREA)
    (row,) = measure_rows(pixels.T, mm_per_px)
    assert (row["gap_mm"], row["position_px"] * mm_per_px) == (pytest.approx(40, abs=1.5), pytest.approx(700, abs=5))


@pytest.mark.parametrize("centre_px", [1300, 1399, 1400, 1430])
def test_a_joint_that_straddles_two_files_is_counted_once(centre_px):
    strip = generate_joint_scan([(centre_px, [40])], rows=2800, skew_deg=15)
    rows = measure_rows([strip[:1400], strip[1400:]], continuous=True)
    assert len(rows) == 2
    assert [row["gap_mm"] for row in rows if row["joint_type"] != "none"] == [pytest.approx(40, abs=1)]


def test_a_joint_cut_off_by_the_end_of_the_scan_goes_to_review():
    (row,) = measure_rows(generate_joint_scan([(1350, [40])], skew_deg=20))
    assert (row["status"], row["gap_mm"]) == ("review", pytest.approx(40, abs=2))
    assert "cut off" in row["reason"]


def test_a_black_scan_gets_the_status_review():
    assert measure_rows(np.zeros((1400, 640), np.uint8))[0]["status"] == "review"


def test_a_scan_that_a_reviewer_marks_unusable_has_a_blank_joint_type(tmp_path):
    save_image(tmp_path / "scan.png", generate_joint_scan())
    roadsight.measure_joints(tmp_path / "scan.png", tmp_path / "run", mm_per_px=1)
    service = ReviewService(tmp_path / "run")
    service.add_correction("scan.png", {"is_usable": False})
    service.publish_outputs()
    (row,) = read_rows(tmp_path / "run" / "results.csv")
    assert (row["joint_type"], row["gap_mm"], row["model_joint_type"]) == ("", "", "mono_cell")


def test_a_scan_20000_px_wide_is_measured_in_under_150_mb():
    pixels = np.tile(generate_joint_scan([(250, [40])], rows=512, columns=500), (1, 40))
    tracemalloc.start()
    (row,) = measure_rows(pixels, settings=roadsight.Settings(travel="vertical"))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert row["gap_mm"] == pytest.approx(40, abs=1)
    assert peak_bytes < 150e6


def test_a_scale_is_never_assumed(cli, tmp_path):
    save_image(tmp_path / "scans" / "a.png", generate_joint_scan())
    status, output = cli("joints", tmp_path / "scans", "-o", tmp_path / "run")
    assert (status, "--mm-per-px" in output, (tmp_path / "run").exists()) == (2, True, False)


def test_evaluation_gives_the_bias_against_tape_readings(tmp_path):
    for gap_mm in (20, 50):
        save_image(tmp_path / f"{gap_mm}.png", generate_joint_scan([(700, [gap_mm])]))
    tape = write_table(tmp_path / "tape.csv", [{"image": "20.png", "gap_mm": 20}, {"image": "50.png", "gap_mm": 60}])
    result = roadsight.evaluate("joints", tape, tmp_path / "out", mm_per_px=1)
    assert (result.scores["scans right"], result.scores["bias, mm"]) == (0.5, pytest.approx(-5, abs=0.7))
    assert [error.image.name for error in result.mispredictions] == ["50.png"]


def test_the_paper_takes_19_windows_from_10000_rows():
    assert compute_window_offsets(10_000) == list(range(0, 9001, 500))


@settings(max_examples=16)
@given(st.integers(0, 10**6), st.sampled_from(JOINT_TYPES))
def test_simulated_ground_truth_agrees_with_its_mask(seed, joint_type):
    rng = np.random.default_rng(seed)
    shape = generate_joint_shape(rng, compute_column_offsets_mm(256, 1), joint_type, skew_deg=0)
    mask = render_scan(rng, (2000, 256), 1, [(1000, shape)]).mask
    open_px = np.isin(mask, (GAP, DEBRIS)).sum(0)
    assert open_px.mean() == pytest.approx(
        np.sum([far - near for near, far in shape.cells_mm], 0).mean(), abs=len(shape.cells_mm) + 1.5
    )


@pytest.mark.parametrize("columns", [512, 640])
def test_a_rail_joint_wider_than_the_scan_keeps_its_skew(columns):
    (row,) = measure_rows(generate_joint_scan([(900, [60] * 7)], rows=1800, columns=columns))
    assert (row["cells"], row["skew_deg"]) == (7, pytest.approx(0, abs=1))


def run_cascade(window_probability, gap_map):
    return detect_joints_by_cascade(
        lambda _: [np.full((1, 1), window_probability)],
        lambda _: [gap_map[None, None]],
        np.zeros((1000, 500), np.uint8),
        JointParameters(mask_px=100),
    )


@pytest.mark.parametrize("hole", [np.s_[50:54, :3], np.s_[50:54, 40:75], np.s_[50:52, 60:70]])
def test_a_hole_in_the_cascades_mask_does_not_set_the_gap(hole):
    gap_map = np.zeros((100, 100))
    gap_map[50:54] = 1
    gap_map[hole] = 0
    (joint,) = run_cascade(1, gap_map)
    assert (joint.gap_px, joint.cell_gaps_px) == (pytest.approx(40, abs=2), [40])


@pytest.mark.parametrize(
    "window_probability, has_gap, expected_gaps_px",
    [(0.1, True, []), (0.3, True, [40]), (0.6, False, []), (0.9, False, [0])],
)
def test_the_cascades_gap_mask_decides_on_an_uncertain_window(window_probability, has_gap, expected_gaps_px):
    gap_map = np.zeros((100, 100))
    gap_map[50:54] = has_gap
    assert [joint.gap_px for joint in run_cascade(window_probability, gap_map)] == pytest.approx(expected_gaps_px)


def test_the_cascade_centres_its_window_on_a_skewed_joint():
    rows, columns = np.indices((2500, 1000))
    scan = np.where(abs(rows - 1020 - 0.5 * (columns - 500)) < 20, 0, 255).astype(np.uint8)
    probabilities = iter([0.9, 0.4, 0, 0])  # The only positive window ends at row 1000, and so cuts the joint.
    (joint,) = detect_joints_by_cascade(
        lambda _: [np.full((1, 1), next(probabilities))], lambda pixels: [pixels < 128], scan, JointParameters()
    )
    assert joint.gap_px == pytest.approx(40, abs=3)
