import subprocess
import sys
from pathlib import Path

import pytest

import roadsight
from roadsight.pipeline import decoding
from roadsight.pipeline.executors.local import are_processes_faster
from roadsight.pipeline.validation import RunPlan

VIDEO = Path(__file__).parents[1] / "video" / "clips" / "h264_android.mp4"
SCRIPT = """
import sys
import roadsight
from roadsight.pipeline import decoding
from roadsight.pipeline.validation import RunPlan
from roadsight.pipeline.executors import local

local.MIN_CORES_FOR_PROCESSES = local.MEASUREMENT_INTERVAL_S = 0
local.count_usable_cores = lambda: 2
local.are_processes_faster = lambda *_: True
roadsight.inspect_pavement(sys.argv[2:], sys.argv[1], mm_per_px=2)
assert "loky" in sys.modules
"""


def test_a_script_without_a_main_guard_gets_the_same_files_from_processes_as_from_threads(frames, tmp_path):
    (frames / "broken.png").write_text("not an image")
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py", tmp_path / "processes", frames, VIDEO]
    process = subprocess.run(command, capture_output=True)
    assert (process.returncode, process.stderr) == (0, b"")
    roadsight.inspect_pavement([frames, VIDEO], tmp_path / "threads", mm_per_px=2)
    overlay = next((tmp_path / "threads").rglob("overlays/**/cracked_1.png.jpg")).relative_to(tmp_path / "threads")
    for name in ("results.csv", "distresses.csv", overlay):
        assert (tmp_path / "processes" / name).read_bytes() == (tmp_path / "threads" / name).read_bytes()


@pytest.mark.parametrize(
    ("utilization", "remaining_s", "expected"), [(0.3, 60, True), (0.3, 1, False), (0.95, 3600, False)]
)
def test_processes_take_over_only_a_long_run_that_leaves_cores_idle(utilization, remaining_s, expected):
    assert are_processes_faster(utilization, remaining_s) == expected


def test_a_worker_does_not_hash_a_video_that_the_calling_process_has_hashed(monkeypatch):
    iterate_tasks = RunPlan.iterate_tasks

    def list_tasks_and_disable_hashing(plan):
        tasks = list(iterate_tasks(plan))
        monkeypatch.setattr(decoding, "_hash_multi_frame_file", lambda *_: pytest.fail("A worker hashed the video."))
        return tasks

    monkeypatch.setattr(RunPlan, "iterate_tasks", list_tasks_and_disable_hashing)
    first_frame = roadsight.inspect_pavement(VIDEO).results[0].frame
    assert first_frame.content_hash == decoding.compute_content_hash(VIDEO)
