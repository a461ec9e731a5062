"""The samples of `roadsight simulate grade`: close-ups of concrete, graded by crack width."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from roadsight.jobs.grading.simulation.inspection_records import write_defect_data_set
from roadsight.simulation import distress
from roadsight.simulation.camera import apply_camera_effects
from roadsight.simulation.datasets import SimulatedSample
from roadsight.simulation.textures import generate_concrete

IMAGE_SHAPE = (224, 224)
GRADE_WIDTHS_PX = {"A": None, "B": (1.2, 2.2), "C": (3.5, 6), "D": (9, 16)}
SCENARIOS = {"defects": write_defect_data_set}


def generate_sample(rng: Generator, _: Sequence[Path]) -> SimulatedSample:
    grade = str(rng.choice(list(GRADE_WIDTHS_PX)))
    canvas, mask = generate_concrete(rng, IMAGE_SHAPE), np.zeros(IMAGE_SHAPE, np.uint8)
    if width_range_px := GRADE_WIDTHS_PX[grade]:
        width_px, paths = rng.uniform(*width_range_px), distress.generate_crack_paths(rng, IMAGE_SHAPE)
        mask[distress.draw_crack(rng, canvas, width_px, paths)] = 1
    pixels = apply_camera_effects(rng, canvas)
    return SimulatedSample(pixels, mask, [{"grade": grade, "member": str(rng.choice(["deck", "pier", "girder"]))}])
