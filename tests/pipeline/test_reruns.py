"""A rerun never loses a result or a correction unless it is told to."""

import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import roadsight
from roadsight.core.registry import get_job, list_job_names
from roadsight.io.writing import save_image
from roadsight.jobs.pavement.review import PavementCorrection
from roadsight.pipeline.file_names import assign_file_stems, build_image_paths
from roadsight.pipeline.runner import _delete_orphan_files
from roadsight.store.database import Store, open_store
from scenes import generate_cracked_road, generate_road, read_rows, write_table


@pytest.fixture
def run(frames, tmp_path):
    """A finished run of `frames`, in which a reviewer has added a patch to sound_0.png."""
    roadsight.inspect_pavement(frames, tmp_path / "run")
    add_patch(tmp_path / "run", "sound_0.png")
    return tmp_path / "run"


def add_patch(run, name):
    with open_store(run, "write") as store:
        store.add_correction(store.get_frame(name).frame, PavementCorrection(classes=("patch",)))


def list_reviewed(survey):
    return [row["image"] for row in survey.rows if row.get("reviewed_at") and row["distress"] == "patch"]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file() and path.name != ".lock"}


def assert_refused(cli, run, *arguments, message):
    original_files = read_files(run)
    status, output = cli("pavement", *arguments, "-o", run)
    assert (status, message in output) == (2, True), output
    assert read_files(run) == original_files


def test_offline_images_keep_their_results_overlays_and_exif_position(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (50.0, 30.0, 0.0), 3: "E", 4: (8.0, 0.0, 0.0)}
    (tmp_path / "drive").mkdir()
    Image.fromarray(generate_cracked_road()).save(tmp_path / "drive" / "a.jpg", exif=exif)
    table, run = write_table(tmp_path / "frames.csv", [{"image": "drive/a.jpg"}]), tmp_path / "run"
    roadsight.inspect_pavement(table, run)
    add_patch(run, "drive/a.jpg")
    (tmp_path / "drive").rename(tmp_path / "unplugged")
    for temperature_c in (20, 25):
        (row,) = roadsight.inspect_pavement(table, run, temperature_c=temperature_c).rows
        assert (row["model_distress"], row["latitude"], row["temperature_c"]) == ("crack", 50.5, temperature_c)
        assert (run / row["overlay"]).is_file()
        assert len(read_rows(run / "labels.csv")) == 1


def test_offline_images_that_need_inference_are_refused(cli, frames, run, tmp_path):
    table = write_table(tmp_path / "frames.csv", [{"image": f"frames/{path.name}"} for path in frames.iterdir()])
    roadsight.inspect_pavement(table, run)
    frames.rename(tmp_path / "unplugged")
    assert_refused(cli, run, table, "--masks", message="cannot be read")


def test_a_drive_that_is_unplugged_during_a_rerun_stops_it(frames, run, tmp_path, monkeypatch):
    start_run = Store.start_run

    def unplug_and_start_run(*arguments):
        frames.rename(tmp_path / "unplugged")
        return start_run(*arguments)

    monkeypatch.setattr(Store, "start_run", unplug_and_start_run)
    with pytest.raises(OSError, match="unreadable"):
        roadsight.inspect_pavement(frames, run, masks=True)
    with open_store(run) as store:
        assert all(stored.prediction for stored in store.iterate_frames())


def test_a_subset_is_refused_without_prune(cli, frames, run):
    assert_refused(cli, run, frames / "cracked_0.png", message="--prune")
    assert cli("pavement", frames / "cracked_0.png", "-o", run, "--prune")[0] == 0
    assert [row["image"] for row in read_rows(run / "results.csv")] == ["cracked_0.png"]
    assert [path.name for path in (run / "overlays").iterdir()] == ["cracked_0.png.jpg"]
    assert list_reviewed(roadsight.inspect_pavement(frames, run)) == ["sound_0.png"]


@pytest.mark.parametrize("in_place", [False, True])
def test_another_survey_with_the_same_file_names_is_refused(cli, frames, run, tmp_path, in_place):
    directory = frames if in_place else tmp_path / "other"
    for seed, path in enumerate(list(frames.iterdir()), 10):
        save_image(directory / path.name, generate_road(seed))
    assert_refused(cli, run, directory, message="4 images (the first is cracked_0.png) whose content differs")


def test_a_call_without_ray_installed_changes_nothing(cli, frames, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert_refused(cli, run, frames, "--ray", "local", message="[ray] extra")


def test_a_correction_follows_a_renamed_and_moved_file(frames, run):
    (frames / "north").mkdir()
    (frames / "sound_0.png").rename(frames / "north" / "renamed.png")
    assert list_reviewed(roadsight.inspect_pavement(frames, run)) == ["north/renamed.png"]


def test_a_correction_survives_a_second_input_with_the_same_file_name(frames, run, tmp_path):
    save_image(tmp_path / "more" / "sound_0.png", generate_road(9))
    assert list_reviewed(roadsight.inspect_pavement([tmp_path / "more", frames], run)) == ["frames/sound_0.png"]


def test_files_with_identical_bytes_are_separate_frames(frames, run):
    shutil.copy(frames / "sound_0.png", frames / "a_copy.png")
    survey = roadsight.inspect_pavement(frames, run)
    assert (len(survey.rows), list_reviewed(survey)) == (5, ["sound_0.png"])


def test_a_correction_lapses_while_its_image_is_edited(frames, run, caplog):
    original = (frames / "sound_0.png").read_bytes()
    save_image(frames / "sound_0.png", generate_road(9))
    assert list_reviewed(roadsight.inspect_pavement(frames, run)) == []
    assert "corrections of 1 image (sound_0.png) no longer apply" in caplog.text
    (frames / "sound_0.png").write_bytes(original)
    assert list_reviewed(roadsight.inspect_pavement(frames, run)) == ["sound_0.png"]


@pytest.mark.parametrize("changes", [{"masks": True}, {"thresholds": {"crack": 0.9}}, {"travel": "horizontal"}])
def test_an_inference_setting_invalidates_the_cache(frames, run, predicted_shapes, changes):
    roadsight.inspect_pavement(frames, run, settings=roadsight.Settings(**changes))
    assert len(predicted_shapes) == 4


@pytest.mark.parametrize("job_name", list_job_names())
def test_every_inference_setting_is_a_public_setting(job_name):
    assert get_job(job_name).settings_type.model_fields.keys() <= roadsight.Settings.model_fields.keys()


def test_names_that_differ_only_in_an_escaped_character_get_separate_overlays(tmp_path):
    images = {"10:00.png": generate_cracked_road(0), "10_00.png": generate_cracked_road(1)}
    rows = roadsight.inspect_pavement(images, tmp_path).rows
    assert [row["overlay"] for row in rows] == ["overlays/10_00.png~2.jpg", "overlays/10_00.png.jpg"]
    assert len({(tmp_path / row["overlay"]).read_bytes() for row in rows}) == 2


@given(st.lists(st.from_regex(r"[aA](:|_|\.2|~2){0,2}", fullmatch=True), unique=True))
def test_no_two_frames_share_an_overlay_path(names):
    paths = [build_image_paths(stem, index)[1].casefold() for stem in assign_file_stems(names) for index in range(3)]
    assert len(set(paths)) == len(paths)


def test_the_store_holds_no_absolute_path_and_moves_with_its_images(frames, tmp_path):
    weather = write_table(tmp_path / "weather.csv", [{"time": "2026-07-01 09:00", "temperature_c": 10}])
    roadsight.inspect_pavement(frames, tmp_path / "run", settings=roadsight.Settings(weather=weather))
    assert bytes(tmp_path) not in (tmp_path / "run" / "survey.sqlite").read_bytes()
    (tmp_path / "moved").mkdir()
    for name in ("frames", "run", "weather.csv"):
        (tmp_path / name).rename(tmp_path / "moved" / name)
    survey = roadsight.open_survey(tmp_path / "moved" / "run")
    assert survey.settings.weather.is_file()
    assert all(result.frame.path.is_file() for result in survey.results)


def test_a_missing_file_of_another_survey_does_not_inherit_the_result_of_its_namesake(cli, frames, run, tmp_path):
    table = write_table(tmp_path / "other" / "frames.csv", [{"image": path.name} for path in frames.iterdir()])
    assert_refused(cli, run, table, message="--prune")


def test_a_file_that_became_empty_keeps_its_result_until_it_is_pruned(frames, run, caplog):
    (frames / "sound_0.png").write_bytes(b"")
    assert list_reviewed(roadsight.inspect_pavement(frames, run)) == ["sound_0.png"]
    assert "kept for 1 image (sound_0.png)" in caplog.text
    assert roadsight.inspect_pavement(frames, run, masks=True, prune=True).statuses["error"] == 1


def test_a_rerun_that_omits_the_masks_flag_keeps_the_masks_until_prune(frames, tmp_path, predicted_shapes):
    image, run = frames / "cracked_0.png", tmp_path / "run"
    expected_rows = roadsight.inspect_pavement(image, run, masks=True).rows
    assert roadsight.inspect_pavement(image, run).rows == expected_rows
    assert (len(predicted_shapes), len(list(run.glob("masks/*.png")))) == (1, 1)
    roadsight.inspect_pavement(image, run, prune=True)
    assert not list(run.glob("masks/*.png"))


def test_a_rerun_that_omits_the_scale_is_refused_without_prune(cli, frames, tmp_path):
    image, run = frames / "cracked_0.png", tmp_path / "run"
    assert cli("pavement", image, "-o", run, "--mm-per-px", 2)[0] == 0
    assert_refused(cli, run, image, message="a scale or a camera model")
    assert cli("pavement", image, "-o", run, "--prune")[0] == 0
    assert {row["length_px"] for row in read_rows(run / "distresses.csv")} == {""}


def test_a_rerun_without_the_table_that_gave_the_scale_is_refused(cli, frames, tmp_path):
    table = write_table(frames / "frames.csv", [{"image": "cracked_0.png", "mm_per_px": 2}])
    roadsight.inspect_pavement(table, tmp_path / "run")
    assert_refused(cli, tmp_path / "run", frames / "cracked_0.png", message="a scale")


def test_geotagging_every_image_keeps_the_corrections_and_adds_the_positions(frames, run):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (50.0, 30.0, 0.0), 3: "E", 4: (8.0, 0.0, 0.0)}
    for path in frames.iterdir():
        Image.open(path).copy().save(path, exif=exif)
    survey = roadsight.inspect_pavement(frames, run)
    assert (list_reviewed(survey), {row["latitude"] for row in survey.rows}) == (["sound_0.png"], {50.5})


def test_a_rerun_reads_an_xmp_sidecar_that_was_added_or_changed(frames, tmp_path):
    image, run = frames / "sound_0.png", tmp_path / "run"
    roadsight.inspect_pavement(image, run)
    for latitude in (50.5, 51.5):
        description = f'<r:Description GPSLatitude="{latitude}" GPSLongitude="8"/>'
        image.with_suffix(".xmp").write_text(f'<r:RDF xmlns:r="rdf">{description}</r:RDF>')
        assert roadsight.inspect_pavement(image, run).rows[0].get("latitude") == latitude


def test_an_image_that_a_table_lists_through_its_parent_directory_may_be_edited(frames, tmp_path):
    table = write_table(tmp_path / "tables" / "frames.csv", [{"image": "../frames/sound_0.png"}])
    roadsight.inspect_pavement(table, tmp_path / "run")
    save_image(frames / "sound_0.png", generate_cracked_road())
    assert roadsight.inspect_pavement(table, tmp_path / "run").rows[0]["distress"] == "crack"


def test_an_overlay_whose_directory_differs_only_in_case_is_no_orphan(tmp_path):
    # On Windows and macOS, a file written to overlays/north is listed under an existing overlays/North.
    for name in ("a.jpg", "orphan.jpg"):
        save_image(tmp_path / "overlays" / "North" / name, generate_road(0))
    _delete_orphan_files(tmp_path, ["overlays/north/a.jpg"])
    assert [path.name for path in tmp_path.rglob("*.jpg")] == ["a.jpg"]
