"""Line-scan strips with expansion joints of known gap. Rows run along travel."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from roadsight.core.arrays import Array, Pixels
from roadsight.jobs.joints.classes import JOINT_TYPES
from roadsight.jobs.joints.simulation.geometry import JointShape, generate_joint_shape
from roadsight.jobs.joints.simulation.rendering import HEADER_EXTENT_MM, JointRenderer
from roadsight.jobs.joints.simulation.road import render_road
from roadsight.simulation import distractors
from roadsight.simulation.camera import apply_camera_effects, apply_line_scan_effects
from roadsight.simulation.textures import generate_noise_1d, sample_log_uniform


@dataclass(frozen=True)
class Scan:
    pixels: Pixels
    mask: Array
    mm_per_px: float
    joints: list[tuple[float, JointShape]]
    """Each joint's position in px along travel, and its shape."""


def compute_column_offsets_mm(columns: int, mm_per_px: float) -> Array:
    return (np.arange(columns, dtype=np.float32) - (columns - 1) / 2) * np.float32(mm_per_px)


def generate_scan(rng: Generator, backgrounds: Sequence[Path] = ()) -> Scan:
    """Return a short strip with zero, one or two joints."""
    mm_per_px = round(float(rng.choice([1, sample_log_uniform(rng, 0.5, 3)], p=[0.35, 0.65])), 2)
    columns = int(rng.choice([512, 768, 1024], p=[0.45, 0.3, 0.25]))
    joints: list[tuple[float, JointShape]] = []
    offset_px = 0.0
    for _ in range(rng.choice(3, p=[0.22, 0.73, 0.05])):
        joint_type = str(rng.choice(JOINT_TYPES, p=[0.26, 0.3, 0.26, 0.18]))
        shape = generate_joint_shape(rng, compute_column_offsets_mm(columns, mm_per_px), joint_type)
        half_length_px = shape.half_length_mm / mm_per_px + abs(np.tan(np.radians(shape.skew_deg))) * columns / 2
        offset_px += half_length_px + rng.uniform(40, 500) + (600 / mm_per_px if joints else 0)
        joints.append((offset_px, shape))
        offset_px += half_length_px
    rows = max(1056, round(offset_px + rng.uniform(40, 500)))
    return render_scan(rng, (rows, columns), mm_per_px, joints, backgrounds)


def render_scan(
    rng: Generator,
    size: tuple[int, int],
    mm_per_px: float,
    joints: list[tuple[float, JointShape]],
    backgrounds: Sequence[Path] = (),
) -> Scan:
    canvas = render_road(rng, size, mm_per_px, int(rng.poisson(1.2 if joints else 3)), backgrounds)
    mask: Array = np.zeros(size, np.uint8)
    for position_px, shape in joints:
        centre_px = position_px + np.tan(np.radians(shape.skew_deg)) * compute_column_offsets_mm(size[1], 1)
        half_length_px = (shape.half_length_mm + HEADER_EXTENT_MM) / mm_per_px
        rows = slice(max(0, int(centre_px.min() - half_length_px)), min(size[0], int(centre_px.max() + half_length_px)))
        along_mm = ((np.arange(size[0])[rows, None] + 0.5 - centre_px) * mm_per_px).astype(np.float32)
        renderer = JointRenderer(rng, shape, along_mm, mm_per_px, varies_lighting=True)
        joint_mask = renderer.draw_joint(canvas[rows], backgrounds)
        np.maximum(mask[rows], joint_mask, out=mask[rows])
    if rng.random() < 0.2:  # Lane paint crosses the steel, but not the gap.
        painted = canvas.copy()
        distractors.draw_lane_marking(rng, painted, np.pi / 2 + rng.normal(0, 0.01), rng.uniform(80, 200) / mm_per_px)
        np.copyto(canvas, painted, where=mask <= 1)
    for draw_function in (distractors.draw_stain, distractors.draw_shadow, distractors.draw_tyre_marks):
        if rng.random() < 0.17:
            draw_function(rng, canvas)
    if rng.random() < 0.4:  # The vehicle sways from line to line.
        sway_px = generate_noise_1d(rng, size[0], sample_log_uniform(rng, 2, 80)) * rng.uniform(0.1, 0.9)
        y, x = np.indices(size, np.float32)
        x += sway_px[:, None]
        canvas = cv2.remap(canvas, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        mask = cv2.remap(mask, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
    return Scan(apply_camera_effects(rng, apply_line_scan_effects(rng, canvas)), mask, mm_per_px, joints)
