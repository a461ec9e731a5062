"""The inputs that the speed benchmarks share, in a temporary directory that is deleted on exit."""

import atexit
import shutil
import tempfile
from functools import cache
from itertools import count, cycle
from pathlib import Path

import numpy as np

from roadsight.io.images import find_images
from roadsight.io.writing import encode_image, save_bytes
from roadsight.jobs.joints.simulation.geometry import generate_joint_shape
from roadsight.jobs.joints.simulation.scans import compute_column_offsets_mm, render_scan
from roadsight.jobs.pavement.simulation.frames import generate_pavement_frame

WORK_DIRECTORY = Path(tempfile.mkdtemp())
SEED = 77
MIXED_PROBABILITIES, CRACKED_PROBABILITIES = (0.4, 0.15, 0.15, 0.15), (1, 0, 0, 0)
"""The probability that a simulated frame has each pavement class."""

_path_indices = count()
atexit.register(shutil.rmtree, WORK_DIRECTORY)


def allocate_path():
    return WORK_DIRECTORY / f"path_{next(_path_indices)}"


def write_image_directory(jpegs, file_count):
    """Repeat `jpegs` to `file_count` files. A comment segment makes each file's content hash unique."""
    directory = allocate_path()
    for index, jpeg in zip(range(file_count), cycle(jpegs)):
        save_bytes(directory / f"{index}.jpg", jpeg[:2] + b"\xff\xfe\0\x0a" + b"%08d" % index + jpeg[2:])
    return directory


def encode_jpeg(pixels):
    return encode_image(pixels, ".jpg", 90)


def read_jpegs(directory, max_count):
    """Return up to `max_count` of the JPEG files under `directory`, evenly spaced."""
    paths = [path for path in find_images(directory) if path.suffix.lower() in (".jpg", ".jpeg")]
    if not paths:
        raise SystemExit(f"{directory} holds no JPEG files.")
    return [path.read_bytes() for path in paths[:: max(1, len(paths) // max_count)][:max_count]]


def generate_pavement_jpegs(probabilities, frame_count, size_px=(512, 512)):
    generators = (np.random.default_rng([SEED, index]) for index in range(frame_count))
    frames = (generate_pavement_frame(generator, (), probabilities, size_px)[0] for generator in generators)
    return [encode_jpeg(np.dstack([frame] * 3)) for frame in frames]


@cache
def generate_joint_scans():
    """Return a scan of 10,000 x 1,024 px for each joint type."""
    scans = []
    for index, joint_type in enumerate(("mono_cell", "finger", "rail", "other")):
        generator = np.random.default_rng([SEED, index])
        shape = generate_joint_shape(generator, compute_column_offsets_mm(1024, 1), joint_type)
        scans.append(render_scan(generator, (10_000, 1024), 1, [(4000, shape)]).pixels)
    return scans
