"""The peak memory of a pavement run and of `report`, for surveys of several sizes.

python benchmarks/memory.py [FRAME_COUNT...] [--directory] [--no-scale] [--keep PATH]. It needs Linux.

Each command runs through the CLI in a process of its own, on one core. The network and the overlay renderer run on
the first TEMPLATE_COUNT frames, so the model and its buffers count. Every later frame gets a copy of one of those
predictions, with stub overlays. Its file is listed and its header is read, but it is not hashed or decoded. Everything
else is the product's code: the input table, validation, the store, derivation, sections and all the output files.
The frames are 4 m apart on a single route, which is the worst case. With --directory they have no table, hence no
chainage, and each frame with distress is an asset.
"""

import argparse
import csv
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

TEMPLATE_COUNT = 20
CLASS_PROBABILITIES = (0.2, 0.05, 0.05, 0.05)
MM_PER_PX = 8
LINKS_PER_FILE = 50_000
"""File systems limit the number of hard links."""


def write_inputs(directory, frame_count):
    import numpy as np

    from roadsight.io.writing import save_image
    from roadsight.jobs.pavement.simulation.frames import generate_pavement_frame

    rng, start_time = np.random.default_rng(77), datetime(2026, 6, 1, 6)
    paths = (directory / "images" / f"frame_{index}.jpg" for index in range(frame_count))
    (directory / "images").mkdir(parents=True)
    with (directory / "frames.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "time", "latitude", "longitude", "route", "chainage_m"])
        for index, path in enumerate(paths):
            if index < TEMPLATE_COUNT:
                save_image(link_target := path, generate_pavement_frame(rng, (), CLASS_PROBABILITIES)[0])
            elif index % LINKS_PER_FILE:
                path.hardlink_to(link_target)
            else:
                path.write_bytes(link_target.read_bytes())
                link_target = path
            shot_at = (start_time + timedelta(seconds=index / 5)).isoformat(timespec="seconds")
            writer.writerow([f"images/{path.name}", shot_at, f"{45 + index * 3.6e-5:.6f}", 8, "A1", 4 * index + 2])


def replace_inference():
    from roadsight.pipeline.worker import TaskResult, Worker

    templates, process_task = [], Worker.process_task

    def copy_template(worker, task):
        index = int(re.findall(r"\d+", task.source.name)[-1])
        if index < TEMPLATE_COUNT:
            templates.append(process_task(worker, task))
            return templates[-1]
        record = templates[index % TEMPLATE_COUNT].record
        files = tuple(f"{name.partition('/')[0]}/{task.file_stem}.jpg" for name in record.files)
        return TaskResult(replace(record, content_hash=f"{index:024}", files=files), dict.fromkeys(files, b""))

    Worker.process_task = copy_template


def run_child(arguments):
    """Run a command, and print its peak resident memory in MB and its CPU time in seconds."""
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    from roadsight.cli.main import run_cli

    if arguments[0] == "pavement":
        replace_inference()
    status = run_cli(arguments)
    # Unlike ru_maxrss, VmHWM does not inherit the peak of the parent process.
    peak_kb = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    print(peak_kb / 1024, time.process_time())
    return status


def measure_command(*arguments):
    command = [sys.executable, __file__, "--child", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode:
        raise SystemExit(process.stderr)
    return [float(value) for value in process.stdout.splitlines()[-1].split()]


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("frame_counts", type=int, nargs="*", default=[4000, 20_000])
    parser.add_argument("--directory", action="store_true", help="give the image directory, and not the table")
    parser.add_argument("--no-scale", action="store_true", help="skip outlines and sizes, which halves the time")
    parser.add_argument("--keep", type=Path, help="a new directory in which the inputs and outputs are retained")
    options, first_peaks_mb = parser.parse_args(), {}
    print("| Command | Frames | Peak MB | Against the first size | CPU s |\n|---|---|---|---|---|")
    for frame_count in options.frame_counts:
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = Path(options.keep or temporary_directory) / str(frame_count)
            write_inputs(directory, frame_count)
            inputs = directory / ("images" if options.directory else "frames.csv")
            commands = {
                "pavement": [
                    inputs,
                    "-o",
                    directory / "run",
                    *([] if options.no_scale else ["--mm-per-px", MM_PER_PX]),
                ],
                "report": [directory / "run", "-o", directory / "report"],
            }
            for name, arguments in commands.items():
                peak_mb, cpu_s = measure_command(name, *arguments)
                growth = peak_mb / first_peaks_mb.setdefault(name, peak_mb) - 1
                print(f"| {name} | {frame_count:,} | {peak_mb:.0f} | {growth:+.1%} | {cpu_s:.1f} |", flush=True)


if __name__ == "__main__":
    sys.exit(run_child(sys.argv[2:]) if sys.argv[1:2] == ["--child"] else run_benchmark())
