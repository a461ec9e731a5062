"""The exact shape of a simulated joint: every edge as an offset along travel, in mm, for each column."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from roadsight.core.arrays import Array
from roadsight.simulation.textures import generate_noise_1d, sample_log_uniform


@dataclass(frozen=True)
class JointShape:
    joint_type: str
    skew_deg: float
    cells_mm: list[tuple[Array, Array]]
    """The near and far edge of each gap, from the joint's centre line."""
    outer_mm: tuple[Array, Array]
    """The near and far end of the steel."""

    @property
    def gap_mm(self) -> float:
        """The minimum total open length in any column."""
        return float(np.sum([far - near for near, far in self.cells_mm], 0).min())

    @property
    def half_length_mm(self) -> float:
        return float(np.abs(self.outer_mm).max())


def generate_joint_shape(
    rng: Generator, across_mm: Array, joint_type: str, gap_mm: float | None = None, skew_deg: float | None = None
) -> JointShape:
    """`across_mm` is each column's distance from the centre of the scan; `gap_mm` is that of one cell."""
    if skew_deg is None:
        skew_deg = float(rng.choice([0, rng.normal(0, 6), rng.uniform(-45, 45)], p=[0.25, 0.3, 0.45]))
    skew_factor = 1 / np.cos(np.radians(skew_deg))
    if gap_mm is None:
        max_gap_mm = {"rail": 85, "other": 70}.get(joint_type, 120)
        choices = [0, rng.uniform(0.3, 5), rng.uniform(4, 25), rng.uniform(10, max_gap_mm)]
        gap_mm = float(rng.choice(choices, p=[0.06, 0.16, 0.2, 0.58]))
    if joint_type == "finger":
        near, far = _generate_teeth(rng, across_mm)
        opening = _generate_gap_profile(rng, across_mm, gap_mm)
        cells = [(near - opening / 2, far + opening / 2)]
        edge_mm = rng.uniform(35, 220)
    else:
        cell_count = int(rng.choice(range(2, 9), p=np.array([4, 4, 4, 3, 2, 1, 1]) / 19)) if joint_type == "rail" else 1
        beam_mm = rng.uniform(22, 95) * skew_factor
        gap_log_std = rng.uniform(0, 0.25)
        openings = [
            _generate_gap_profile(rng, across_mm, gap_mm * (np.exp(rng.normal(0, gap_log_std)) if index else 1))
            for index in range(cell_count)
        ]
        if cell_count > 1 and rng.random() < 0.2:  # One cell, usually an outer one, is narrow or closed.
            narrow_gap_mm = sample_log_uniform(rng, 1, 12) if rng.random() < 0.7 else 0
            narrow_index = rng.choice([0, -1, int(rng.integers(cell_count))])
            openings[narrow_index] = _generate_gap_profile(rng, across_mm, narrow_gap_mm) * (narrow_gap_mm > 0)
        edge_offset_mm = -(np.sum(openings, 0) + beam_mm * (cell_count - 1)) / 2
        cells = []
        for opening in openings:
            cells.append((edge_offset_mm, edge_offset_mm + opening))
            edge_offset_mm = edge_offset_mm + opening + beam_mm
        edge_mm = (
            sample_log_uniform(rng, 10, 240) if joint_type == "other" else sample_log_uniform(rng, 14, 120)
        ) * skew_factor
    near, far = cells[0][0], cells[-1][1]
    if joint_type == "finger":
        near, far = np.full_like(near, near.min()), np.full_like(far, far.max())
    asymmetry = rng.uniform(0.75, 1.3) if rng.random() < 0.3 else 1
    return JointShape(joint_type, skew_deg, cells, (near - edge_mm, far + edge_mm * asymmetry))


def _generate_gap_profile(rng: Generator, across_mm: Array, gap_mm: float) -> Array:
    """Return a tapering, undulating gap whose minimum is `gap_mm`."""
    variation_mm = across_mm / 1000 * rng.normal(0, 0.06 * gap_mm + 0.4 * rng.random())
    variation_mm += generate_noise_1d(rng, len(across_mm), rng.uniform(100, 600)) * rng.uniform(
        0, 0.015 * gap_mm + 0.25
    )
    opening: Array = (variation_mm - variation_mm.min() + gap_mm).astype(np.float32)
    return opening


def _generate_teeth(rng: Generator, across_mm: Array) -> tuple[Array, Array]:
    """Return the edges of two closed plates: saw, wave, trapezoid or comb teeth, with side clearance."""
    pitch_mm = sample_log_uniform(rng, 35, 240)
    length_mm = float(np.clip(pitch_mm * sample_log_uniform(rng, 0.35, 3.5), 25, 330))
    tooth_form, steepness, phase = rng.integers(4), sample_log_uniform(rng, 1.15, 4), rng.random()

    def compute_edge_mm(x_mm: Array) -> Array:
        saw = 4 * abs((x_mm / pitch_mm + phase) % 1 - 0.5) - 1
        wave = [saw, np.sin(saw * np.pi / 2), np.clip(saw * steepness, -1, 1), np.clip(saw * 60, -1, 1)][tooth_form]
        edge: Array = (wave * length_mm / 2).astype(np.float32)
        return edge

    clearance_mm = pitch_mm * rng.uniform(0.01, 0.07) if tooth_form >= 2 and rng.random() < 0.5 else 0
    sides = [compute_edge_mm(across_mm + shift) for shift in (-clearance_mm, 0, clearance_mm)]
    near, far = np.min(sides, 0), np.max(sides, 0)
    if tooth_form < 2 and rng.random() < 0.3:  # Blunt tips.
        blunt_mm = length_mm / 2 * rng.uniform(0.6, 0.95)
        near, far = np.minimum(near, blunt_mm), np.maximum(far, -blunt_mm)
    return near, far
