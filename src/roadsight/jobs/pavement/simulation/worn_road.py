"""A worn road under a survey vehicle's lamps: glints, streaks, shadows, light cracks and faded sealant."""

import cv2
import numpy as np
from numpy.random import Generator

from roadsight.core.arrays import Array
from roadsight.simulation import distress, shapes
from roadsight.simulation.textures import (
    blend_in_place,
    blur_image,
    clip_to_unit,
    generate_fractal_noise,
    generate_noise,
    sample_log_uniform,
)


def draw_surface_wear(rng: Generator, canvas: Array) -> None:
    if rng.random() < 0.35:
        _draw_glints(rng, canvas)
    if rng.random() < 0.25:
        _draw_streaks(rng, canvas)
    if rng.random() < 0.15:
        _draw_vehicle_shadow(rng, canvas)


def _draw_vehicle_shadow(rng: Generator, canvas: Array) -> None:
    """A deep shadow with straight edges, which reaches in from a side of the frame."""
    size_px = np.array(canvas.shape[::-1])
    centre = rng.permutation([rng.random(), float(rng.integers(2))]) * size_px
    parts = [
        shapes.build_rectangle(centre + rng.normal(0, 15, 2), length_px, width_px, rng.normal(0, 0.4))
        for length_px, width_px in rng.uniform(0.15, 0.6, (rng.integers(1, 4), 2)) * size_px
    ]
    alpha = np.max([shapes.rasterize_polygons(canvas.shape, [part]) for part in parts], 0)
    canvas *= 1 - blur_image(alpha, rng.uniform(0.5, 2)) * rng.uniform(0.5, 0.85)


def _draw_glints(rng: Generator, canvas: Array) -> None:
    """Aggregate that reflects a survey vehicle's lamps."""
    density = generate_noise(rng, canvas.shape, 200) * 0.4 - rng.uniform(0.8, 2.2)
    glints = clip_to_unit(generate_noise(rng, canvas.shape, rng.uniform(0.8, 2.5)) + density)
    canvas += glints * rng.uniform(30, 160)


def _draw_streaks(rng: Generator, canvas: Array) -> None:
    """Water or rubber left by tyres, along the direction of travel."""
    streaks = generate_noise(rng, canvas.shape, rng.uniform(150, 600), rng.uniform(7, 25))
    streaks += generate_fractal_noise(rng, canvas.shape, 14) * 0.3 - rng.uniform(0.4, 1.4)
    if rng.random() < 0.4:  # The tread interrupts a streak.
        streaks += generate_noise(rng, canvas.shape, rng.uniform(2, 6), rng.uniform(8, 30)) * 0.35
    canvas *= 1 - clip_to_unit(streaks) * rng.uniform(0.15, 0.45)


def draw_crack(rng: Generator, canvas: Array, is_alligator: bool = False) -> Array:
    original = canvas.copy()
    if is_alligator:
        mask = distress.draw_crack(
            rng, canvas, sample_log_uniform(rng, 1, 5), distress.generate_alligator_paths(rng, canvas.shape)
        )
    elif rng.random() < 0.5:
        mask = distress.draw_uniform_crack(rng, canvas)
    else:
        width_px = sample_log_uniform(rng, *((0.8, 5) if rng.random() < 0.85 else (4, 30)))
        paths = distress.generate_crack_paths(rng, canvas.shape, finest_px=max(3, width_px / 2))
        mask = distress.draw_crack(rng, canvas, width_px, paths)
    if rng.random() < 0.15:  # A crack that is filled with dust or salt is lighter than the road.
        speckle = np.exp(generate_noise(rng, canvas.shape, 3) * 0.5)
        canvas[:] = original + (original - canvas) * speckle * rng.uniform(0.7, 1.8)
    return mask


def draw_sealed_crack(rng: Generator, canvas: Array) -> Array:
    local_mean = cv2.blur(canvas, (41, 41))
    mask = distress.draw_sealed_crack(rng, canvas)
    if rng.random() < 0.4:  # Worn sealant differs from the road mainly by its smoothness.
        tone = rng.choice([rng.uniform(0.7, 0.9), rng.uniform(1.08, 1.35)])
        blend_in_place(canvas, local_mean * tone, blur_image(mask.astype(np.float32), 1))
    if rng.random() < 0.3:  # A squeegee leaves ridges along the band.
        depth_px = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)
        canvas *= 1 + np.sin(depth_px * rng.uniform(0.3, 0.8)) * rng.uniform(-0.2, 0.2)
    return mask
