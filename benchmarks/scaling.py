"""Times one run on a given number of cores, with threads or with processes. speed.py calls it. It needs Linux."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter, process_time
from typing import NamedTuple

WARM_UP_COUNT = 17
"""The first image and the first batch of each of two processes, which include start-up, are not timed."""


class RunTimes(NamedTuple):
    """Seconds for each image."""

    inference_s: float
    """The wall time while images are processed."""
    main_cpu_s: float
    """The main process's CPU time in that period. With processes, it only stores results."""
    sequential_s: float
    """The wall time before the first task and after the last: validation, derivation and reports."""

    @property
    def total_s(self):
        return self.inference_s + self.sequential_s


def measure_run_times(job, directory, executor, core_count):
    command = [sys.executable, __file__, job, directory, executor, str(core_count)]
    return RunTimes(*json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def estimate_max_rate(times, core_count):
    """Return Amdahl's bound in images a second, from `times` of one worker process on one core."""
    return 1 / (times.sequential_s + max(times.main_cpu_s, times.inference_s / core_count))


def main(job, directory, executor, core_count):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(core_count)])  # OpenCV reads it once, at import.
    import roadsight
    from roadsight.pipeline.executors import local

    local.MIN_CORES_FOR_PROCESSES = local.MEASUREMENT_INTERVAL_S = 0
    local.are_processes_faster = lambda *_: executor == "processes"
    map_tasks, start_times_s, clocks_s = local.LocalExecutor.map_tasks, [], []
    local.LocalExecutor.map_tasks = lambda *arguments: start_times_s.append(perf_counter()) or map_tasks(*arguments)

    def time_run(inputs):
        """Return the run's sequential time."""
        clocks_s.clear()
        with tempfile.TemporaryDirectory() as output_directory:
            start_s = perf_counter()
            roadsight.run_job(
                job,
                inputs,
                output_directory,
                mm_per_px=1 if job == "joints" else None,
                progress=lambda *_: clocks_s.append((perf_counter(), process_time())),
            )
            return start_times_s[-1] - start_s + perf_counter() - clocks_s[-1][0]

    # The first run imports modules, and the second gives the part of the sequential time that no image adds to.
    fixed_s = [time_run(Path(directory) / "0.jpg") for _ in range(2)][1]
    sequential_s = max(0, time_run(directory) - fixed_s) / (len(clocks_s) - 1)
    timed_count = len(clocks_s) - WARM_UP_COUNT
    times_s = [
        (end - start) / timed_count for start, end in zip(clocks_s[WARM_UP_COUNT - 1], clocks_s[-1], strict=True)
    ]
    print(json.dumps([*times_s, sequential_s]))


if __name__ == "__main__":
    main(*sys.argv[1:])
