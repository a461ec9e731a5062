import errno
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

import roadsight
from network_namespace import loopback_only
from roadsight.inference.bundle import BUNDLED_DIRECTORY
from roadsight.io.writing import lock_directory, save_image
from roadsight.jobs.pavement.predictor import PavementPredictor
from scenes import generate_cracked_road, generate_road, read_rows, write_table


def test_an_unreadable_image_gets_an_error_row_and_the_others_are_processed(cli, frames, tmp_path):
    (frames / "broken.jpg").write_text("not an image")
    status, _ = cli("pavement", frames, "-o", tmp_path / "run")
    rows = read_rows(tmp_path / "run" / "results.csv")
    assert (status, len(rows), rows[0]["status"]) == (1, 5, "error")
    assert "not an image" in rows[0]["reason"]


@pytest.mark.parametrize(
    "extra",
    [
        ["--mm-per-px", "-1"],
        ["--mm-per-px", "nan"],
        ["--colour"],
        ["--model", "nowhere"],
        ["--track", "none.gpx"],
        ["--device", "tpu"],
    ],
)
def test_an_invalid_call_gets_one_line_and_writes_nothing(cli, frames, tmp_path, extra):
    status, output = cli("pavement", frames, "-o", tmp_path / "run", *extra)
    assert (status, output.count("\n"), (tmp_path / "run").exists()) == (2, 1, False)


def test_cuda_never_falls_back_silently(cli, frames, tmp_path, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    assert cli("pavement", frames, "-o", tmp_path / "run", "--device", "cuda")[0] == 2


def test_a_misspelt_setting_is_named(cli, frames, tmp_path):
    (tmp_path / "s.toml").write_text("[thermal]\ntight_percent = 5")
    assert (
        "thermal.tight_percent" in cli("pavement", frames, "-o", tmp_path / "run", "--settings", tmp_path / "s.toml")[1]
    )


def test_a_directory_with_other_files_is_refused_and_unchanged(cli, frames, tmp_path):
    user_table = write_table(tmp_path / "user_table" / "results.csv", [{"a": 1}])
    assert cli("pavement", frames, "-o", user_table.parent)[0] == 2
    assert (list(user_table.parent.iterdir()), read_rows(user_table)) == ([user_table], [{"a": "1"}])
    cli("pavement", frames / "sound_0.png", "-o", tmp_path / "run")
    assert cli("pavement", frames / "sound_1.png", "-o", tmp_path / "run")[0] == 2


def test_a_run_never_rewrites_a_table_that_it_was_given(cli, frames, tmp_path):
    table = write_table(tmp_path / "frames.csv", [{"image": str(path)} for path in frames.iterdir()])
    results = roadsight.inspect_pavement(table, tmp_path / "run").folder / "results.csv"
    edited = results.read_bytes() + b"\r\n"
    results.write_bytes(edited)
    status, message = cli("pavement", results, "-o", tmp_path / "run")
    assert (status, results.read_bytes()) == (2, edited)
    assert "would rewrite it" in message


def test_an_output_directory_inside_the_input_is_not_read(frames):
    for name in ("run", "run", "another"):
        assert len(roadsight.inspect_pavement(frames, frames / name, masks=True).rows) == 4


def test_names_in_a_table_cannot_lead_out_of_the_output_directory(frames, tmp_path):
    table = write_table(
        frames / "a" / "b" / "t.csv", [{"image": "../../cracked_0.png"}, {"image": frames / "cracked_1.png"}]
    )
    before = set(tmp_path.rglob("*"))
    roadsight.inspect_pavement(table, tmp_path / "run", masks=True)
    assert all(path.is_relative_to(tmp_path / "run") for path in set(tmp_path.rglob("*")) - before)


def test_only_a_changed_image_or_setting_is_inferred_again(frames, tmp_path, predicted_shapes):
    run = tmp_path / "run"
    roadsight.inspect_pavement(frames, run)
    save_image(frames / "cracked_0.png", generate_road(7))
    assert roadsight.inspect_pavement(frames, run).rows[0]["distress"] == ""
    assert (len(predicted_shapes), (run / "overlays" / "cracked_0.png.jpg").exists()) == (5, False)
    roadsight.inspect_pavement(frames, run, masks=True)
    assert len(predicted_shapes) == 9


def test_a_changed_model_invalidates_the_cache(frames, tmp_path):
    roadsight.inspect_pavement(frames, tmp_path / "run")
    card = json.loads((shutil.copytree(BUNDLED_DIRECTORY / "pavement", tmp_path / "model") / "model.json").read_text())
    card["parameters"]["calibration"]["crack"]["offset"] = -50
    (tmp_path / "model" / "model.json").write_text(json.dumps(card))
    assert roadsight.inspect_pavement(frames, tmp_path / "run", model=tmp_path / "model").rows[0]["p_crack"] == 0


@pytest.mark.parametrize(
    "name, content, cause",
    [("*.onnx", "x", "damaged"), ("model.json", "{", "damaged"), ("model.json", '{"format_version": 99}', "newer")],
)
def test_a_damaged_or_newer_model_gets_a_clear_message(cli, frames, tmp_path, name, content, cause):
    for path in shutil.copytree(BUNDLED_DIRECTORY / "pavement", tmp_path / "model").glob(name):
        path.write_text(content)
    status, output = cli("pavement", frames, "-o", tmp_path / "run", "--model", tmp_path / "model")
    assert (status, cause in output) == (2, True)


def test_a_newer_or_damaged_store_gets_a_clear_message(cli, frames, tmp_path):
    cli("pavement", frames, "-o", run := tmp_path / "run")
    with closing(sqlite3.connect(run / "survey.sqlite")) as store:
        store.execute("PRAGMA user_version = 99")
    assert "newer roadsight" in cli("report", run, "-o", tmp_path / "report")[1]
    (run / "survey.sqlite").write_text("x" * 5000)
    assert "is damaged" in cli("pavement", frames, "-o", run)[1]


def test_a_second_run_is_refused_while_the_first_holds_the_lock(cli, frames, tmp_path):
    cli("pavement", frames, "-o", run := tmp_path / "run")
    with lock_directory(run, run):
        assert "Another roadsight" in cli("pavement", frames, "-o", run)[1]


def test_after_a_full_disk_the_same_command_finishes(cli, frames, tmp_path, monkeypatch):
    def write_to_full_disk(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.write_bytes", write_to_full_disk)
        assert cli("pavement", frames, "-o", run := tmp_path / "run")[0] == 1
    assert not [*run.rglob("*.jpg"), *run.glob("*.csv")]
    assert "did not finish" in cli("report", run, "-o", tmp_path / "report")[1]
    assert cli("pavement", frames, "-o", run)[0] == 0


def test_a_killed_run_resumes_to_the_rows_of_an_uninterrupted_run(tmp_path, predicted_shapes):
    pixels, run = generate_cracked_road(), tmp_path / "run"
    for index in range(400):
        save_image(tmp_path / "in" / f"{index}.jpg", pixels + index % 50)
    process = subprocess.Popen([sys.executable, "-m", "roadsight", "pavement", tmp_path / "in", "-o", run])
    while process.poll() is None and not (run / "overlays" / "300.jpg.jpg").exists():
        time.sleep(0.01)
    process.kill()
    assert process.wait() != 0
    roadsight.inspect_pavement(tmp_path / "in", run)
    assert len(predicted_shapes) < 400
    roadsight.inspect_pavement(tmp_path / "in", tmp_path / "uninterrupted")
    assert (run / "results.csv").read_bytes() == (tmp_path / "uninterrupted" / "results.csv").read_bytes()


@loopback_only
def test_a_run_sends_no_packet_and_attempts_no_connection(frames, tmp_path):
    """The kernel's counters also see native code, such as ONNX Runtime, GDAL and PROJ."""

    def count_packets():
        names, values = (line.split() for line in Path("/proc/self/net/snmp").read_text().splitlines()[:2])
        return sum(int(values[names.index(name)]) for name in ("OutRequests", "OutNoRoutes"))

    rows = [{"image": path.name, "latitude": 50, "longitude": 8} for path in frames.iterdir()]
    initial_count = count_packets()
    roadsight.inspect_pavement(write_table(frames / "frames.csv", rows), tmp_path / "run", mm_per_px=1)
    assert (tmp_path / "run" / "results.gpkg").is_file()
    assert count_packets() == initial_count
    with socket.socket() as probe:  # Shows that the counters respond.
        probe.bind(("127.0.0.1", 0))
        probe.connect_ex(probe.getsockname())
    assert count_packets() > initial_count


def test_running_imports_no_torch(frames):
    code = (
        "import roadsight, sys; roadsight.inspect_pavement(sys.argv[1], masks=True); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, frames]).returncode == 0


def test_a_report_never_deletes_a_run_inside_its_directory(cli, frames, tmp_path):
    report, nested_run = tmp_path / "report", tmp_path / "report" / "runs" / "spring"
    cli("pavement", frames, "-o", tmp_path / "run")
    assert [cli("report", tmp_path / "run", "-o", report)[0] for _ in range(2)] == [0, 0]
    cli("pavement", frames, "-o", nested_run)
    status, message = cli("report", nested_run, "-o", report)
    assert (status, "would lose" in message, (nested_run / "results.csv").is_file()) == (2, True, True)


def test_an_exception_in_one_frame_becomes_its_error_row(cli, frames, tmp_path, monkeypatch):
    save_image(frames / "odd.png", generate_road(size=(100, 120)))
    predict = PavementPredictor.predict
    monkeypatch.setattr(
        PavementPredictor, "predict", lambda self, frame: 1 / 0 if len(frame.pixels) == 100 else predict(self, frame)
    )
    assert cli("pavement", frames, "-o", tmp_path / "run")[0] == 1
    (row,) = (row for row in read_rows(tmp_path / "run" / "results.csv") if row["status"] == "error")
    assert row["reason"] == "odd.png: processing failed with ZeroDivisionError: division by zero"


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: roadsight.Settings(mm_per_px=-1), "key mm_per_px"),
        (lambda: roadsight.inspect_pavement({"": generate_road()}), "name"),
        (lambda: roadsight.inspect_pavement(generate_road(), device="tpu"), "tpu"),
        (
            lambda: roadsight.inspect_pavement(generate_road(), settings=roadsight.Settings(thresholds={"rut": 0.5})),
            "rut",
        ),
    ],
)
def test_an_invalid_api_call_raises_input_error(call, message):
    with pytest.raises(roadsight.InputError, match=message):
        call()


def test_a_star_import_works_without_torch_and_training_names_the_extra():
    code = """
import sys

class TorchBlocker:
    def find_spec(self, name, *_):
        if name in ("torch", "lightning", "timm"):
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, TorchBlocker())
from roadsight import *
train("pavement", "data", "model")
"""
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert process.stderr.splitlines()[-1].endswith("Install roadsight with the [train] extra.")


def test_a_path_that_the_output_encoding_lacks_is_printed_with_escapes(frames, tmp_path):
    command = [sys.executable, "-m", "roadsight", "pavement", frames / "sound_0.png", "-o", tmp_path / "Łódź"]
    process = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (process.returncode, process.stderr) == (0, b"")
    assert "\\u0141ód\\u017a" in process.stdout.decode("cp1252")
