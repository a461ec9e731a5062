"""Top-down frames with a box around each simulated distress, for training the detection network."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from roadsight.core.arrays import Array
from roadsight.jobs.pavement.box_image import BoxImage
from roadsight.jobs.pavement.boxes import classify_crack_box
from roadsight.jobs.pavement.classes import ALLIGATOR_BOX, BOX_CLASSES, CLASS_OF_BOX_CLASS, LABEL_CLASSES
from roadsight.jobs.pavement.simulation import worn_road
from roadsight.jobs.pavement.simulation.non_road import generate_non_road_image
from roadsight.simulation import distractors, distress
from roadsight.simulation.camera import apply_camera_effects, apply_line_scan_effects
from roadsight.simulation.textures import (
    Size,
    generate_noise,
    generate_road_surface,
)

BOX_MARGIN_PX = 5
MIN_BOX_SIDE_PX = 12


def generate_box_frame(rng: Generator, size: Size, backgrounds: Sequence[Path] = ()) -> BoxImage:
    canvas = generate_road_surface(rng, size, backgrounds)
    worn_road.draw_surface_wear(rng, canvas)
    for _ in range(rng.poisson(0.9)):
        draw_functions = (
            distractors.draw_shadow,
            distractors.draw_lane_marking,
            distractors.draw_stain,
            distractors.draw_tyre_marks,
        )
        (*draw_functions, distractors.draw_shadow, distractors.draw_litter)[rng.integers(6)](rng, canvas)
    layers: list[tuple[str, float, Callable[[Generator, Array], Array]]] = [
        ("patch", 0.14, distress.draw_patch),
        ("sealed_crack", 0.27, worn_road.draw_sealed_crack),
        ("alligator_crack", 0.1, partial(worn_road.draw_crack, is_alligator=True)),
        ("vertical_crack", 0.45, worn_road.draw_crack),
        ("vertical_crack", 0.1, worn_road.draw_crack),
        ("pothole", 0.14, distress.draw_pothole),
        ("manhole", 0.14, _draw_manhole),
    ]
    boxes, labels = [], np.zeros(len(LABEL_CLASSES), np.float32)
    for name, probability, draw in layers:
        if rng.random() < probability:
            left, top, width, height = cv2.boundingRect(draw(rng, canvas).astype(np.uint8))
            if max(width, height) >= MIN_BOX_SIDE_PX:
                box = np.array([left, top, left + width, top + height]) + np.repeat([-1, 1], 2) * BOX_MARGIN_PX
                box_class = BOX_CLASSES.index(name)
                boxes.append([classify_crack_box(box) if box_class < ALLIGATOR_BOX else box_class, *box])
                labels[CLASS_OF_BOX_CLASS[box_class]] = 1
    canvas = apply_line_scan_effects(rng, canvas) if rng.random() < 0.3 else canvas
    pixels = apply_camera_effects(rng, canvas) if rng.random() < 0.7 else canvas.clip(0, 255).astype(np.uint8)
    return BoxImage(pixels, np.array(boxes, np.float32).reshape(-1, 5), labels, False, np.ones((1, 1), np.float32))


def generate_non_road_frame(rng: Generator, size: Size) -> BoxImage:
    grey = generate_non_road_image(rng, size)
    tints = [np.exp(generate_noise(rng, size, 120) * rng.uniform(0, 0.15) + rng.normal(0, 0.15)) for _ in range(3)]
    pixels = (grey[..., None] * np.dstack(tints)).clip(0, 255).astype(np.uint8)
    labels = np.zeros(len(LABEL_CLASSES), np.float32)
    return BoxImage(pixels, np.zeros((0, 5), np.float32), labels, None, np.zeros((1, 1), np.float32))


def _draw_manhole(rng: Generator, canvas: Array) -> Array:
    original = canvas.copy()
    distractors.draw_cover_plate(rng, canvas)
    mask: Array = canvas != original
    return mask
