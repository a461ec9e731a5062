"""The road around a simulated joint: its surface, its wear, and transverse features that are not joints."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from roadsight.core.arrays import Array
from roadsight.simulation import distractors, distress, shapes
from roadsight.simulation.textures import (
    Size,
    blend_in_place,
    clip_to_unit,
    generate_asphalt,
    generate_concrete,
    generate_fractal_noise,
    generate_noise,
    generate_noise_1d,
    generate_road_surface,
    sample_log_uniform,
)

FEATURE_ROW_COUNT = 1024


def render_road(rng: Generator, size: Size, mm_per_px: float, feature_count: int, backgrounds: Sequence[Path]) -> Array:
    canvas = generate_road_surface(rng, size, backgrounds)
    if rng.random() < 0.35:  # Worn or finely graded asphalt is as smooth as steel.
        blend_in_place(canvas, float(canvas.mean()), np.array(rng.uniform(0.4, 0.9), np.float32))
        canvas *= 1 + generate_noise(rng, size, rng.uniform(1, 3)) * sample_log_uniform(rng, 0.01, 0.15)
    for _ in range(feature_count):
        top = int(rng.integers(max(1, size[0] - 900)))
        if rng.random() < 0.35:
            _draw_wear(rng, canvas[top : top + FEATURE_ROW_COUNT])
        else:
            _draw_transverse_feature(rng, canvas[top : top + FEATURE_ROW_COUNT], mm_per_px)
    return canvas


def _draw_wear(rng: Generator, canvas: Array) -> None:
    """Draw cracks, sealant or blotches. Dust and glare make each of them brighter than the road at times."""
    size, original = canvas.shape, canvas.copy()
    match rng.choice(["crack", "alligator", "sealant", "blotches"]):
        case "crack":
            distress.draw_crack(rng, canvas, paths=distress.generate_crack_paths(rng, size, rng.normal(0, 0.3)))
        case "alligator":
            paths = [path for _ in range(3) for path in distress.generate_alligator_paths(rng, size)]
            distress.draw_crack(rng, canvas, sample_log_uniform(rng, 1.5, 9), paths)
        case "sealant":
            distress.draw_sealed_crack(rng, canvas, distress.generate_crack_paths(rng, size, rng.normal(0, 0.3), 60))
        case "blotches":
            envelope = generate_noise(rng, size, sample_log_uniform(rng, 60, 400), sample_log_uniform(rng, 200, 2000))
            blotches = generate_fractal_noise(rng, size, sample_log_uniform(rng, 6, 60)) + envelope * 1.5
            canvas *= 1 - clip_to_unit((blotches - rng.uniform(0.5, 2)) * 2) * rng.uniform(0.2, 0.7)
    if rng.random() < 0.4:
        canvas[:] = original + abs(original - canvas) * rng.uniform(0.6, 2)


def _draw_transverse_feature(rng: Generator, canvas: Array, mm_per_px: float) -> None:
    """Draw a transverse feature that is not a joint."""
    angle_rad = rng.normal(0, 0.04 if rng.random() < 0.6 else 0.4)
    size = canvas.shape
    centre, extent_px = shapes.sample_point(rng, size), shapes.compute_direction(angle_rad) * size[1] * 1.3
    path = shapes.generate_fractal_path(
        rng, centre - extent_px, centre + extent_px, sample_log_uniform(rng, 0.004, 0.15), 5
    )
    match rng.choice(["crack", "tar", "slab", "grooving", "shadow", "stop_line", "cover", "drain", "patch", "trench"]):
        case "crack":
            distress.draw_crack(rng, canvas, paths=[path] if rng.random() < 0.6 else None)
        case "tar":
            width_px = rng.uniform(12, 110) / mm_per_px
            half_width_px = (1 + generate_noise_1d(rng, size[1], 40) * rng.uniform(0.02, 0.15)) * width_px / 2
            tar = np.clip(half_width_px - shapes.compute_distance_map_px(size, [path]), 0, 1)
            blend_in_place(canvas, canvas * rng.uniform(0, 0.3) + rng.uniform(8, 50), tar)
        case "slab":
            cut = distractors.generate_stripe_mask(rng, canvas, max(1, rng.uniform(2, 18) / mm_per_px), angle_rad)
            if rng.random() < 0.5:
                canvas *= 1 + (np.maximum.accumulate(cut, 0) > 0.3) * np.float32(rng.uniform(-0.25, 0.3))
            canvas *= 1 - cut * rng.uniform(0.35, 0.9)
        case "grooving":
            y, x = np.indices(size, np.float32)
            phase = (y - x * np.float32(np.tan(angle_rad))) * (mm_per_px / rng.uniform(12, 60)) % 1
            zone = distractors.generate_stripe_mask(rng, canvas, rng.uniform(200, 2500), angle_rad)
            canvas *= 1 - (phase < rng.uniform(0.12, 0.35)) * zone * rng.uniform(0.2, 0.7)
        case "shadow":
            for _ in range(rng.integers(1, 4)):
                distractors.draw_shadow(rng, canvas, angle_rad)
        case "stop_line":
            for _ in range(rng.integers(1, 3)):
                distractors.draw_lane_marking(rng, canvas, angle_rad, rng.uniform(80, 600) / mm_per_px)
        case "cover":
            distractors.draw_cover_plate(rng, canvas, min(rng.uniform(150, 420) / mm_per_px, size[1] * 0.5))
        case "drain":  # A channel with a slotted grate.
            body = distractors.generate_stripe_mask(rng, canvas, rng.uniform(100, 300) / mm_per_px, angle_rad)
            slots = np.arange(size[1]) * mm_per_px / rng.uniform(20, 50) % 1 < rng.uniform(0.3, 0.6)
            inner = cv2.erode(body, np.ones((max(3, round(rng.uniform(25, 60) / mm_per_px)), 1)))
            blend_in_place(
                canvas,
                generate_concrete(rng, size) * rng.uniform(0.4, 1) * (1 - inner * slots * np.float32(0.85)),
                body,
            )
        case "patch":
            distress.draw_patch(rng, canvas)
        case "trench":
            band = distractors.generate_stripe_mask(rng, canvas, rng.uniform(150, 900) / mm_per_px, angle_rad)
            seam = cv2.dilate(band, np.ones((int(rng.integers(1, 30)), 1)))
            canvas *= 1 - seam * rng.uniform(0, 0.7)
            blend_in_place(
                canvas,
                (generate_asphalt if rng.random() < 0.7 else generate_concrete)(rng, size) * rng.uniform(0.5, 1),
                band,
            )
