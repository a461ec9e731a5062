"""Road frames with distress of known shape."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from roadsight.core.arrays import Array, Pixels
from roadsight.jobs.pavement.classes import CRACK, PATCH, POTHOLE, SEALED_CRACK
from roadsight.jobs.pavement.simulation import worn_road
from roadsight.simulation import distress
from roadsight.simulation.camera import apply_camera_effects
from roadsight.simulation.distractors import draw_random_distractor
from roadsight.simulation.textures import Size, generate_noise, generate_road_surface, sample_log_uniform

DRAW_FUNCTIONS = {
    PATCH: distress.draw_patch,
    SEALED_CRACK: distress.draw_sealed_crack,
    CRACK: distress.draw_crack,
    POTHOLE: distress.draw_pothole,
}
"""In the order in which they lie on the road."""
WORN_DRAW_FUNCTIONS = DRAW_FUNCTIONS | {SEALED_CRACK: worn_road.draw_sealed_crack, CRACK: worn_road.draw_crack}


def add_distress(rng: Generator, canvas: Array, probabilities: Sequence[float], is_worn: bool = False) -> Array:
    """Draw each class with its probability, and return the mask."""
    mask = np.zeros(canvas.shape, np.uint8)
    for index, draw in (WORN_DRAW_FUNCTIONS if is_worn else DRAW_FUNCTIONS).items():
        if rng.random() < probabilities[index]:
            mask[draw(rng, canvas)] = index + 1  # type: ignore[operator]
    return mask


def generate_pavement_frame(
    rng: Generator,
    backgrounds: Sequence[Path] = (),
    probabilities: Sequence[float] = (0.4, 0.18, 0.18, 0.18),
    size: Size = (512, 512),
) -> tuple[Pixels, Array]:
    """Return a frame and its mask."""
    canvas = generate_road_surface(rng, size, backgrounds)
    for _ in range(rng.poisson(0.8)):
        draw_random_distractor(rng, canvas)
    mask = add_distress(rng, canvas, probabilities)
    return apply_camera_effects(rng, canvas), mask


def generate_plain_frame(rng: Generator, size: Size = (384, 384)) -> Pixels:
    """Return an even surface with a few clean lines and areas, such as fresh concrete or a test chart."""
    canvas = rng.uniform(60, 190) + generate_noise(rng, size, rng.uniform(1, 3)) * rng.uniform(3, 25)
    for _ in range(rng.poisson(1.2)):
        points = np.cumsum(rng.normal(0, rng.uniform(20, 150), (rng.integers(2, 9), 2)), 0) + rng.uniform(0, size)
        alpha = np.zeros(size, np.float32)
        if rng.random() < 0.8:
            cv2.polylines(alpha, [points.astype(np.int32)], False, 1, int(sample_log_uniform(rng, 1, 30)))
        else:
            cv2.fillPoly(alpha, [cv2.convexHull(points.astype(np.int32))], 1)
        canvas *= 1 - alpha * rng.uniform(0.3, 0.85)
    pixels: Pixels = canvas.clip(0, 255).astype(np.uint8)
    return pixels
