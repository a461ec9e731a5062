import json
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pytest
from runs import create_joint_run, create_pavement_run, get_rows

import roadsight
from roadsight.core.flags import FREE_TEXT
from roadsight.core.frames import FrameRecord
from roadsight.core.results import Result
from roadsight.io.annotations import read_mask
from roadsight.io.datasets import read_examples
from roadsight.io.writing import save_image
from roadsight.jobs.joints.classes import GAP, STEEL
from roadsight.jobs.joints.labels import build_joint_examples
from roadsight.jobs.pavement.editing import clip_drawing
from roadsight.jobs.pavement.labels import build_pavement_examples
from roadsight.reviewing.images import relocate_images
from roadsight.reviewing.queue import build_queue
from roadsight.reviewing.service import ReviewService
from scenes import generate_joint_scan, generate_road, read_rows

POTHOLE = {
    "class_name": "pothole",
    "drawing": {"is_line": False, "points_px": [[200, 100], [260, 100], [260, 160], [200, 160]]},
}


def correct_frame(run_directory, name, **correction):
    service = ReviewService(run_directory)
    service.add_correction(name, correction)
    service.publish_outputs()


def list_regions(run_directory):
    """Return the cracked frame's regions from left to right, as the page would confirm them."""
    regions = ReviewService(run_directory).get_frame_view("cracked.png")["results"][0]["content"]["regions"]
    regions.sort(key=lambda region: region["box_px"])
    return [{key: region[key] for key in ("id", "class_name", "kind")} for region in regions if region["is_included"]]


def confirm_joint(run_directory, index=0, name="scan.png", **values):
    row = get_rows(run_directory, name)[index]
    correct_frame(run_directory, name, **{"class_name": row["joint_type"], "position_px": row["position_px"], **values})


def test_confirmed_cracks_keep_their_sizes_at_a_higher_threshold_and_lapse_with_the_image(tmp_path):
    run = create_pavement_run(tmp_path)
    length_m = get_rows(run)[0]["crack_length_m"]
    correct_frame(run, "cracked.png", regions=list_regions(run))
    create_pavement_run(tmp_path, settings=roadsight.Settings(thresholds={"crack": 0.99999}), mm_per_px=8)
    assert get_rows(run)[0]["crack_length_m"] == pytest.approx(2 * length_m, abs=0.005)
    save_image(tmp_path / "input" / "cracked.png", generate_road(9))
    assert roadsight.inspect_pavement(tmp_path / "input" / "frames.csv", run, mm_per_px=4).rows[0]["distress"] == ""


def test_a_crack_confirmed_without_a_scale_is_measured_by_a_rerun_with_one(tmp_path):
    expected_m = get_rows(create_pavement_run(tmp_path / "reference"))[0]["crack_length_m"]
    run = create_pavement_run(tmp_path, mm_per_px=None)
    correct_frame(run, "cracked.png", regions=list_regions(run))
    assert get_rows(create_pavement_run(tmp_path))[0]["crack_length_m"] == expected_m


def test_edits_reach_the_tables_and_the_training_data(tmp_path):
    run = create_pavement_run(tmp_path)
    points_before = float(read_rows(run / "repair_list.csv")[0]["points"])
    correct_frame(run, "cracked.png", regions=[list_regions(run)[0], POTHOLE])
    correct_frame(run, "sound_1.png", is_usable=False)
    assert [row["class"] for row in read_rows(run / "distresses.csv")] == ["crack", "pothole"]
    assert float(read_rows(run / "repair_list.csv")[0]["points"]) > points_before
    assert not Path(read_rows(run / "labels.csv")[0]["image"]).is_absolute()
    (example,) = build_pavement_examples(read_examples([run]), {})
    assert (example.labels.tolist(), [shape.name for shape in example.shapes]) == ([1, 1, 0, 0], ["crack", "pothole"])
    mask = read_mask(example.mask, example.image)
    assert ((mask == 2).sum(), mask[:, 290:].any(), (mask == 1).any()) == (pytest.approx(3600, rel=0.05), False, True)


def test_a_distress_added_to_a_sound_frame_gets_an_image(tmp_path):
    run = create_pavement_run(tmp_path)
    assert "overlay" not in get_rows(run, "sound_1.png")[0]
    correct_frame(run, "sound_1.png", regions=[POTHOLE])
    create_pavement_run(tmp_path)
    assert (run / get_rows(run, "sound_1.png")[0]["overlay"].replace("overlays/", "previews/")).is_file()


def test_a_rejected_frame_has_no_image_in_the_report(tmp_path):
    run = create_pavement_run(tmp_path)
    assert "cracked.png.jpg" in (run / "report.html").read_text("utf-8")
    correct_frame(run, "cracked.png", regions=[])
    assert "cracked.png.jpg" not in (run / "report.html").read_text("utf-8")


def test_only_a_tape_reading_keeps_its_millimetres_at_another_scale(tmp_path):
    scan = generate_joint_scan([(500, [96]), (1300, [40])], rows=1800)
    run = create_joint_run(tmp_path, scan, mm_per_px=1.25)
    confirm_joint(run, 0)
    confirm_joint(run, 1, tape_mm=44)
    assert get_rows(run)[0]["gap_mm"] == pytest.approx(120, abs=1.5)
    create_joint_run(tmp_path, scan, mm_per_px=1)
    assert [row["gap_mm"] for row in get_rows(run)] == [pytest.approx(96, abs=1.2), 44]


def test_a_scan_is_a_label_once_all_its_joints_are_checked_and_its_edges_give_the_mask(tmp_path):
    run = create_joint_run(tmp_path, generate_joint_scan([(500, [40]), (1300, [20])], rows=1800))
    confirm_joint(run, 0, edges_px=[[480, 480], [520, 520]], gap_px=40)
    assert not (run / "labels.csv").exists()
    confirm_joint(run, 1, edges_px=[[1290, 1290], [1310, 1310]], gap_px=20)
    assert [float(row["gap_mm"]) for row in read_rows(run / "labels.csv")] == [40, 20]
    shapes = json.loads((run / read_rows(run / "labels.csv")[0]["annotation"]).read_text())["shapes"]
    assert [shape["label"] for shape in shapes[1::2]] == ["gap"] * 2
    (example,) = build_joint_examples(read_examples([run]), {}, None)
    column = example.read_label_mask((1800, 640))[:, 320]
    assert ((column == GAP).sum(), column[460], column[900]) == (pytest.approx(60, abs=2), STEEL, 0)


def test_adding_a_joint_on_an_existing_one_is_refused(tmp_path):
    run = create_joint_run(tmp_path)
    with pytest.raises(roadsight.InputError, match="already listed"):
        correct_frame(run, "scan.png", class_name="finger", position_px=750, tape_mm=5, is_new=True)


def test_a_rejected_joint_on_a_cut_does_not_return_from_the_next_file(tmp_path):
    for name, part in zip(("1.png", "2.png"), np.split(generate_joint_scan([(1380, [40])], rows=2800), 2), strict=True):
        save_image(tmp_path / "input" / name, part)
    run = roadsight.measure_joints(tmp_path / "input", tmp_path / "run", mm_per_px=1, continuous=True).folder
    assert [row["joint_type"] for row in get_rows(run)] == ["mono_cell", "none"]
    confirm_joint(run, name="1.png", class_name=None)
    assert [row["joint_type"] for row in get_rows(run)] == ["none", "none"]


def test_a_drawing_is_clipped_to_the_measured_stretch_and_refused_outside_it():
    boundary_px = np.array([(0, 100), (200, 100), (200, 200), (0, 200)])
    assert clip_drawing([(50, 0), (50, 150)], True, boundary_px) == [(50, 100), (50, 150)]
    with pytest.raises(roadsight.InputError, match="outside the measured stretch"):
        clip_drawing([(10, 10), (60, 10), (60, 60)], False, boundary_px)


def test_every_fourth_frame_of_the_queue_is_random():
    results = [
        Result(FrameRecord(index, str(index)), "finding", (FREE_TEXT(text="doubt"),) * (index < 100), index / 100)
        for index in range(1000)
    ]
    order = [int(entry.name) for entry in build_queue(results)]
    assert (sorted(order), order[:3]) == (list(range(1000)), [0, 1, 2])
    assert 18 <= sum(index >= 100 for index in order[:100]) <= 25


def test_moved_images_get_a_message_and_can_be_relocated(tmp_path):
    run = create_pavement_run(tmp_path)
    (tmp_path / "input").rename(tmp_path / "moved")
    with pytest.raises(roadsight.InputError, match="--images"):
        ReviewService(run).encode_frame_image("sound_1.png")
    relocate_images(run, tmp_path / "moved")
    assert ReviewService(run).encode_frame_image("sound_1.png")[1] == (384, 384)


def test_the_server_requires_its_token_host_and_origin_and_serves_no_other_file(start_review, tmp_path):
    url, client = start_review(create_pavement_run(tmp_path)), httpx.Client(trust_env=False)
    assert url.startswith("http://127.0.0.1:")
    assert (client.get(url).status_code, client.get(url[:-1]).status_code) == (200, 403)
    for header in ({"Host": "other.test"}, {"Origin": "http://other.test"}):
        assert client.get(url, headers=header).status_code == 403
    overlay_url = url.replace("/?", "/overlay?name=cracked.png&") + "&path="
    assert client.get(overlay_url + "overlays/cracked.png.jpg").status_code == 200
    for path in ("survey.sqlite", "../input/frames.csv"):
        assert client.get(overlay_url + path).status_code == 400
    assert client.get(url.replace("/?", "/image?name=survey.sqlite&")).status_code == 400


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="the platform has no SIGHUP")
def test_closing_the_terminal_publishes_the_last_correction(tmp_path):
    run = create_pavement_run(tmp_path)
    command = [sys.executable, "-u", "-m", "roadsight", "review", run, "--no-browser"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    ) as server:
        try:
            url = server.stdout.readline().strip().replace("/?", "/corrections?")
            body = {"name": "sound_1.png", "correction": {"regions": [POTHOLE]}}
            httpx.post(url, json=body, trust_env=False, timeout=30).raise_for_status()
        finally:
            server.send_signal(signal.SIGHUP)
    assert read_rows(run / "results.csv")[1]["distress"] == "pothole"
