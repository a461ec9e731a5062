"""Steel, headers, seals and debris rendered on a joint's exact shape."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from roadsight.core.arrays import Array
from roadsight.jobs.joints.classes import DEBRIS, GAP, SEAM, STEEL
from roadsight.jobs.joints.simulation.geometry import JointShape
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

HEADER_EXTENT_MM = 380


class JointRenderer:
    """Renders one joint. `along_mm` is each pixel's distance along travel from the centre line.

    `varies_lighting` allows dark or glaring steel, and a seal that is brighter than the steel.
    """

    def __init__(
        self, rng: Generator, shape: JointShape, along_mm: Array, mm_per_px: float, varies_lighting: bool = False
    ) -> None:
        self.varies_lighting = varies_lighting
        self.rng, self.shape, self.along_mm, self.mm_per_px = rng, shape, along_mm, mm_per_px
        self.size: Size = along_mm.shape

    def draw_joint(self, canvas: Array, backgrounds: Sequence[Path]) -> Array:
        """Draw on `canvas` in place, and return the label mask."""
        rng, shape = self.rng, self.shape
        is_concrete = shape.joint_type == "other" and rng.random() < 0.3
        is_specular = self.varies_lighting and not is_concrete and rng.random() < 0.35
        if is_concrete or is_specular or rng.random() < (0.55 if self.varies_lighting else 0.65):
            self._draw_header(canvas)
        body = self._compute_alpha_between(*shape.outer_mm)
        steel = (
            generate_concrete(rng, self.size) * rng.uniform(0.5, 1.1)
            if is_concrete
            else self._generate_steel(backgrounds)
        )
        if is_specular:
            steel = self._apply_specular_lighting(steel)
        if not is_concrete and rng.random() < {"finger": 0.75, "other": 0.7}.get(shape.joint_type, 0.3):
            self._draw_bolts(steel)
        if rng.random() < 0.45:  # A dirty or sealed line where the steel meets the road.
            line_mm = sample_log_uniform(rng, 1, 14)
            outline = self._compute_alpha_between(shape.outer_mm[0] - line_mm, shape.outer_mm[1] + line_mm)
            canvas *= 1 - outline * rng.uniform(0.2, 0.8) * clip_to_unit(
                self._generate_noise(60) * rng.uniform(0, 0.5) + 0.9
            )
        gap = clip_to_unit(sum(self._compute_alpha_between(near, far) for near, far in shape.cells_mm))  # type: ignore[arg-type]
        self._shade_edges(steel, gap)
        blend_in_place(canvas, steel, body)
        mask = (body > 0.5).astype(np.uint8) * STEEL
        for near, far in shape.cells_mm:
            centre_mm = (near + far) / 2
            seam = self._compute_alpha_between(centre_mm - self.mm_per_px * 1.01, centre_mm + self.mm_per_px * 1.01)
            mask[seam > 0.5] = SEAM
            canvas *= 1 - seam * (far - near < self.mm_per_px) * np.float32(rng.uniform(0.08, 0.3))
        blend_in_place(
            canvas, self._generate_seal(float(np.median(steel[::8, ::8]) if is_specular else steel.mean()), gap), gap
        )
        mask[gap > 0.5] = GAP
        if rng.random() < 0.5:
            mask[(self._draw_debris(canvas, gap, backgrounds) > 0.5) & (mask == GAP)] = DEBRIS
        if rng.random() < 0.3:  # Dust or asphalt smeared over the steel.
            smear = clip_to_unit(
                generate_fractal_noise(rng, self.size, 70 / self.mm_per_px) - rng.uniform(0.2, 1.2)
            ) * rng.uniform(0.3, 0.9)
            blend_in_place(canvas, generate_asphalt(rng, self.size), smear * body * (1 - gap))
        return mask

    def _compute_alpha_between(self, near_mm: Array, far_mm: Array) -> Array:
        """Return the exact fraction of each pixel that lies between two edges."""
        along_px = self.along_mm / self.mm_per_px
        alpha: Array = clip_to_unit(
            np.minimum(along_px + 0.5, far_mm / self.mm_per_px) - np.maximum(along_px - 0.5, near_mm / self.mm_per_px)
        )
        return alpha

    def _generate_noise(self, grain_mm: float, across_mm: float | None = None) -> Array:
        return generate_noise(self.rng, self.size, grain_mm / self.mm_per_px, (across_mm or grain_mm) / self.mm_per_px)

    def _draw_header(self, canvas: Array) -> None:
        rng, (near, far) = self.rng, self.shape.outer_mm
        width_mm = rng.uniform(40, HEADER_EXTENT_MM - 20)
        edge_noise_mm = [generate_noise_1d(rng, len(near), rng.uniform(4, 60)) * rng.uniform(0, 3) for _ in range(2)]
        near, far = near - width_mm + edge_noise_mm[0], far + width_mm + edge_noise_mm[1]
        if rng.random() < 0.5:
            line_mm = sample_log_uniform(rng, 1.5, 18)
            canvas *= 1 - self._compute_alpha_between(near - line_mm, far + line_mm) * rng.uniform(0.2, 0.8)
        blend_in_place(
            canvas,
            generate_concrete(rng, self.size) * rng.choice([1, 1, 0.75, 0.45]),
            self._compute_alpha_between(near, far),
        )

    def _generate_steel(self, backgrounds: Sequence[Path]) -> Array:
        rng = self.rng
        texture = self._generate_noise(1.5) * rng.uniform(0, 0.06) + self._generate_noise(
            rng.uniform(15, 200)
        ) * rng.uniform(0, 0.14)
        if rng.random() < 0.6:  # Rolled, or scored by tyres.
            grain_mm = (sample_log_uniform(rng, 20, 300), sample_log_uniform(rng, 1, 8))
            texture += self._generate_noise(*(grain_mm if rng.random() < 0.6 else grain_mm[::-1])) * rng.uniform(
                0.02, 0.12
            )
        for _ in range(rng.integers(3)):  # Rust, scale and pitting.
            blotches = generate_fractal_noise(rng, self.size, sample_log_uniform(rng, 4, 90) / self.mm_per_px)
            texture += clip_to_unit((blotches - rng.uniform(0, 1.5)) * sample_log_uniform(rng, 0.7, 5)) * rng.uniform(
                -0.45, 0.2
            )
        if rng.random() < 0.3:
            surface = generate_road_surface(rng, self.size, backgrounds)
            texture += (surface / surface.mean() - 1) * rng.uniform(0.2, 0.8)
        if rng.random() < (0.5 if self.shape.joint_type == "other" else 0.12):  # Tread: chequers or ribs.
            pitch_mm = rng.uniform(2, 9)
            across = np.arange(self.size[1], dtype=np.float32) * self.mm_per_px
            tread = np.sin(self.along_mm / pitch_mm) * (np.sin(across / pitch_mm) if rng.random() < 0.6 else 1)
            texture += clip_to_unit(tread * 4 - 2) * rng.uniform(-0.35, 0.3)
        for _ in range(rng.poisson(3)):  # Scratches.
            start = rng.uniform(0, 1, 2) * self.size[::-1]
            ends = np.array([start, start + rng.normal(0, 90, 2)], np.int32)
            cv2.polylines(texture, [ends], False, rng.uniform(-0.4, 0.4), int(rng.integers(1, 3)))
        steel: Array = np.maximum(texture + 1, 0.25) * rng.uniform(55, 225)
        return steel

    def _apply_specular_lighting(self, steel: Array) -> Array:
        """Polished steel is smooth and darker than its header, except in the columns that reflect the lamp."""
        rng, width = self.rng, self.size[1]
        texture = 1 + (steel / steel.mean() - 1) * rng.uniform(0.2, 1)
        offsets = (np.arange(width, dtype=np.float32) - rng.uniform(-0.2, 1.2) * width) / rng.uniform(80, 500)
        glare = np.exp(-(offsets**2)) * (rng.uniform(60, 330) if rng.random() < 0.7 else 0)
        lit_steel: Array = texture * (rng.uniform(35, 100) + glare)
        return lit_steel

    def _draw_bolts(self, steel: Array) -> None:
        rng, shape = self.rng, self.shape
        edge_mm = float((shape.cells_mm[0][0] - shape.outer_mm[0]).min())
        radius_mm, pitch_mm = min(rng.uniform(6, 26), edge_mm * 0.33), rng.uniform(70, 300)
        across_mm = (np.arange(self.size[1], dtype=np.float32) * self.mm_per_px + rng.uniform(0, 300)) % pitch_mm
        inset_mm = edge_mm * rng.uniform(0.38, 0.6)
        rows_mm = (shape.outer_mm[0] + inset_mm, shape.outer_mm[1] - inset_mm)
        along_mm = np.minimum(abs(self.along_mm - rows_mm[0]), abs(self.along_mm - rows_mm[1]))
        distance_mm = np.sqrt(along_mm**2 + (across_mm - pitch_mm / 2) ** 2)
        brightness = float(steel.mean())
        blend_in_place(steel, brightness * rng.uniform(0.1, 0.8), clip_to_unit(radius_mm - distance_mm))
        blend_in_place(
            steel, brightness * rng.uniform(0.2, 1.3), clip_to_unit(radius_mm * rng.uniform(0, 0.85) - distance_mm)
        )

    def _shade_edges(self, steel: Array, gap: Array) -> None:
        """Brighten polished edges or darken rounded ones, on the steel's side of the true edge."""
        if self.rng.random() < 0.6:
            for side in (-1, 1):
                radius_px = max(1, round(self.rng.uniform(1, 5) / self.mm_per_px))
                edge_alpha = np.roll(cv2.blur(gap, (1, 2 * radius_px + 1)), side, 0)
                steel *= 1 + clip_to_unit(edge_alpha * 2) * self.rng.uniform(-0.25, 0.45)

    def _generate_seal(self, steel_brightness: float, gap: Array) -> Array:
        """Return the texture of the gap: a void, or a rubber seal with folds and dust."""
        rng = self.rng
        brightness = min(sample_log_uniform(rng, 6, 85), steel_brightness * 0.6)
        is_dusty = self.varies_lighting and rng.random() < (0.4 if steel_brightness < 110 else 0.1)
        texture = (
            1
            + self._generate_noise(2) * rng.uniform(0, 0.2)
            + self._generate_noise(rng.uniform(10, 80)) * rng.uniform(0, 0.25)
        )
        if is_dusty:  # The seal can be brighter than the steel, but it is recessed, so its edges are in shadow.
            brightness = min(steel_brightness * sample_log_uniform(rng, 0.5, 2), 190)
            interior = clip_to_unit(cv2.blur(gap, (3, 2 * int(rng.integers(1, 6)) + 1)) * 2 - 1) ** 2
            texture *= 1 - (1 - interior) * rng.uniform(0.5, 0.9)
            texture *= 1 + self._generate_noise(rng.uniform(2, 7)) * rng.uniform(0.03, 0.25)
        if rng.random() < 0.6:
            folds, shade, shade_mm = rng.integers(1, 5), rng.uniform(0, 0.6), rng.uniform(2, 15)
            contrast = rng.uniform(-0.45, 0.45)
            for near, far in self.shape.cells_mm:
                relative_position = clip_to_unit((self.along_mm - near) / np.maximum(far - near, 1))
                texture *= 1 + np.sin(relative_position * np.float32(np.pi * folds)) ** 2 * contrast
                texture *= 1 - shade * self._compute_alpha_between(near, near + shade_mm)
        seal: Array = texture * brightness
        return seal

    def _draw_debris(self, canvas: Array, gap: Array, backgrounds: Sequence[Path]) -> Array:
        """Draw grit and stones in the gap, some overlapping the steel. Return their alpha mask."""
        rng = self.rng
        deposits = self._generate_noise(
            sample_log_uniform(rng, 25, 400), sample_log_uniform(rng, 25, 300)
        ) + self._generate_noise(9) * rng.uniform(0, 0.5)
        alpha = clip_to_unit((deposits - rng.uniform(-1.1, 1.5)) * sample_log_uniform(rng, 1, 8)) * gap
        shading = clip_to_unit(cv2.blur(gap, (3, 7)) * 2 - 1) * (depth := rng.uniform(0, 0.7)) + 1 - depth
        blend_in_place(
            canvas, generate_road_surface(rng, self.size, backgrounds) * rng.uniform(0.4, 1.05) * shading, alpha
        )
        stones = np.zeros(self.size, np.uint8)
        rows, columns = np.nonzero(gap[::2, ::2] > 0.5)
        max_radius_px = rng.uniform(3, 16) / self.mm_per_px
        for index in rng.integers(len(rows), size=int(sample_log_uniform(rng, 2, 250))) if len(rows) else []:
            axes = [max(1, round(max_radius_px * rng.uniform(0.2, 1))) for _ in range(2)]
            centre = (int(columns[index]) * 2, int(rows[index]) * 2)
            cv2.ellipse(stones, centre, axes, rng.uniform(0, 180), 0, 360, int(rng.integers(45, 210)), -1)
        overlaps_steel = rng.random() < 0.25 and gap.sum() > 12 * self.size[1]
        stone_alpha = (stones > 0).astype(np.float32) * (1 if overlaps_steel else gap)
        blend_in_place(canvas, stones * (1 + self._generate_noise(3) * 0.12), stone_alpha)
        debris_alpha: Array = np.maximum(alpha, stone_alpha)
        return debris_alpha
