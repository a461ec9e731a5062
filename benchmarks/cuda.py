"""Times pavement and joints on a GPU and on the same machine's CPU, and compares their results.

python benchmarks/cuda.py needs onnxruntime-gpu.
"""

from time import perf_counter

import numpy as np

import roadsight
from roadsight.jobs.pavement.classes import CLASSES
from workloads import (
    MIXED_PROBABILITIES,
    allocate_path,
    encode_jpeg,
    generate_joint_scans,
    generate_pavement_jpegs,
    write_image_directory,
)


def compare_devices(name, job, directory, columns, **options):
    """Time from files to all outputs, after a warm-up run has loaded the device's libraries. Ray's start-up counts."""
    rates, values = [], []
    for device in ("cpu", "cuda"):
        roadsight.run_job(job, directory / "0.jpg", device=device, **options | {"ray": None})
        start_s = perf_counter()
        survey = roadsight.run_job(job, directory, allocate_path(), device=device, **options)
        rates.append(len(list(directory.iterdir())) / (perf_counter() - start_s))
        values.append([[row[column] for column in columns] for row in survey.rows])
    print(f"| {name} | {rates[0]:.0f} | {rates[1]:.0f} | {abs(np.subtract(*values)).max():.3f} |", flush=True)


def main():
    print("| Benchmark | Images a second: CPU | GPU | Greatest difference |\n|---|---|---|---|")
    frames = write_image_directory(generate_pavement_jpegs(MIXED_PROBABILITIES, 100), 3000)
    compare_devices("Frames of 512 px: probabilities", "pavement", frames, [f"p_{name}" for name in CLASSES])
    jpegs = list(map(encode_jpeg, generate_joint_scans()))
    for name, count, ray in (("Scans of 10,000 x 1,024: gaps in mm", 400, None), ("The same, on Ray", 2400, "local")):
        compare_devices(name, "joints", write_image_directory(jpegs, count), ["gap_mm"], mm_per_px=1, ray=ray)


if __name__ == "__main__":
    main()
