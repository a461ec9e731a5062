"""Five types of concrete defect. Each `draw_` function alters an RGB canvas in place, given a severity from 0 to 1."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from roadsight.core.arrays import Array, Pixels
from roadsight.simulation import distress, shapes
from roadsight.simulation.textures import (
    blend_in_place,
    blur_image,
    clip_to_unit,
    generate_concrete,
    generate_fractal_noise,
    generate_noise,
)

IMAGE_SHAPE = (128, 128)
RUST_RGB = np.array([135, 72, 38], np.float32)


def draw_crack(rng: Generator, canvas: Array, severity: float) -> None:
    """Severity sets the width."""
    shading = np.full(IMAGE_SHAPE, 128, np.float32)
    distress.draw_crack(rng, shading, 1 + 8 * severity**2, distress.generate_crack_paths(rng, IMAGE_SHAPE))
    canvas *= (shading[..., None] / 128) ** 2


def draw_efflorescence(rng: Generator, canvas: Array, severity: float) -> None:
    """Severity sets the width of the white deposit along a crack, and the length of its vertical streaks."""
    path = shapes.generate_fractal_path(rng, *shapes.sample_segment(rng, IMAGE_SHAPE), 0.1)
    distance_px = shapes.compute_distance_map_px(IMAGE_SHAPE, [path])
    half_width_px = (1.5 + 14 * severity**1.5) * np.exp(0.3 * generate_noise(rng, IMAGE_SHAPE, 40, 4))
    blend_in_place(canvas, rng.uniform(225, 250), clip_to_unit(2 - 2 * distance_px / half_width_px)[..., None])


def draw_scaling(rng: Generator, canvas: Array, severity: float) -> None:
    """Severity sets the fraction of the surface on which aggregate is exposed."""
    alpha = clip_to_unit(4 * (generate_fractal_noise(rng, IMAGE_SHAPE, 30) - 1.3 + 2 * severity))
    canvas *= 1 + (alpha * (0.16 * generate_noise(rng, IMAGE_SHAPE, 3.5) - 0.15))[..., None]


def draw_spalling(rng: Generator, canvas: Array, severity: float) -> None:
    """Severity sets the radius and the depth of the cavity."""
    outline = shapes.generate_blob(rng, shapes.sample_point(rng, IMAGE_SHAPE, 0.3), 8 + 42 * severity, 0.15)
    alpha = shapes.rasterize_polygons(IMAGE_SHAPE, [outline])
    shadow = 1 - blur_image(np.roll(alpha, round(2 + 5 * severity), 0), 1.5)
    canvas *= 1 - (alpha * (0.2 + 0.45 * shadow + 0.08 * generate_noise(rng, IMAGE_SHAPE, 5)))[..., None]


def draw_rebar_corrosion(rng: Generator, canvas: Array, severity: float) -> None:
    """Severity sets the exposed length of the bar and the width of its rust stain."""
    centre = shapes.sample_point(rng, IMAGE_SHAPE, 0.3)
    half_length_px = shapes.compute_direction(rng.integers(2) * np.pi / 2 + rng.normal(0, 0.1)) * (6 + 55 * severity)
    bar = np.array([centre - half_length_px, centre + half_length_px])
    distance_px = shapes.compute_distance_map_px(IMAGE_SHAPE, [bar])
    stain_width_px = (5 + 16 * severity) * np.exp(0.3 * generate_noise(rng, IMAGE_SHAPE, 12))
    blend_in_place(canvas, RUST_RGB * 1.3, 0.8 * clip_to_unit(1 - distance_px / stain_width_px)[..., None])
    blend_in_place(canvas, RUST_RGB * rng.uniform(0.4, 0.8), clip_to_unit(3 - distance_px)[..., None])


DEFECT_RENDERERS: dict[str, Callable[[Generator, Array, float], None]] = {
    "crack": draw_crack,
    "efflorescence": draw_efflorescence,
    "rebar corrosion": draw_rebar_corrosion,
    "scaling": draw_scaling,
    "spalling": draw_spalling,
}


def render_defect(rng: Generator, defect_type: str, severity: float) -> Pixels:
    """Return an RGB image of the defect on tinted concrete, under uneven illumination."""
    canvas = (generate_concrete(rng, IMAGE_SHAPE)[..., None] * rng.uniform(0.97, 1.03, 3)).astype(np.float32)
    DEFECT_RENDERERS[defect_type](rng, canvas, severity)
    canvas *= np.exp(0.1 * generate_noise(rng, IMAGE_SHAPE, 90))[..., None]
    pixels: Pixels = canvas.clip(0, 255).astype(np.uint8)
    return pixels
