"""Augmented crops for the heatmap and outline networks, with the label state of each pixel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from roadsight.core.arrays import Array, Pixels
from roadsight.io.images import convert_to_grey, read_image, resize_image
from roadsight.jobs.pavement.classes import CLASSES, CRACK, PATCH, POTHOLE, SEALED_CRACK
from roadsight.jobs.pavement.labels import PavementExample
from roadsight.jobs.pavement.parameters import OVERVIEW_DOWNSCALE
from roadsight.jobs.pavement.simulation.frames import add_distress
from roadsight.jobs.pavement.simulation.non_road import generate_non_road_image
from roadsight.jobs.pavement.simulation.worn_road import draw_surface_wear
from roadsight.jobs.pavement.training.pixel_states import compute_pixel_states
from roadsight.jobs.pavement.training.recipe import PavementRecipe
from roadsight.jobs.pavement.training.sampling import compute_sampling_probabilities
from roadsight.simulation.camera import apply_camera_effects, apply_line_scan_effects
from roadsight.simulation.distractors import draw_random_distractor, draw_shadow
from roadsight.simulation.textures import (
    blend_in_place,
    blur_image,
    generate_noise,
    generate_road_surface,
    sample_log_uniform,
)
from roadsight.training.losses.regions import PRESENT, SOMEWHERE

OVERVIEW_CROP_PX = 224
GREY_PROBABILITY = 0.3
"""Of the overview's crops. Many survey cameras see no colour."""


@dataclass
class Crop:
    canvas: Array
    states: Array
    """(rows, columns, classes)."""
    labels: Array
    forward_view: float = 0
    not_road: float = 0
    tint: Array | None = None
    """Red, green and blue as fractions of the canvas's grey."""


class FullResolutionSampler:
    """Grey crops near full resolution, with strong augmentation so that the network generalizes across cameras."""

    is_colour = False
    downscale = 1
    paste_probability, simulation_probabilities = 0.2, (0.12, 0.4)
    """The probability of simulated distress on a crop that has real distress, and on one that has none."""
    class_probabilities = (0.6, 0.06, 0.3, 0.06)
    simulated_class_probabilities = (0.75, 0.08, 0.2, 0.1)
    """On a simulated surface, where `class_probabilities` applies to a real one."""
    tilt_probability = 0.2
    is_worn = False
    """Whether the simulation includes the effects of `worn_road`."""

    def __init__(self, examples: Sequence[PavementExample], size_px: int, simulated_share: float) -> None:
        self.examples, self.size, self.simulated_share = examples, (size_px, size_px), simulated_share
        self.sampling_probabilities = compute_sampling_probabilities(examples)
        self.backgrounds = [example.image for example in examples if (example.labels == 0).all()]

    def __call__(self, rng: Generator, _: int) -> dict[str, Any]:
        variant = rng.random()
        if variant < 0.04:
            crop = self._create_empty_crop(generate_non_road_image(rng, self.size), np.nan, not_road=1)
        elif variant < 0.04 + self.simulated_share:
            crop = self._create_empty_crop(generate_road_surface(rng, self.size, self.backgrounds), 0)
            self._draw_distresses(rng, crop, self.simulated_class_probabilities)
        else:
            crop = self._cut_real_crop(rng)
            if rng.random() < self.paste_probability:
                _paste_distresses(crop, self._cut_real_crop(rng))
            if self.simulated_share and rng.random() < self.simulation_probabilities[not (crop.labels == 1).any()]:
                self._draw_distresses(rng, crop, self.class_probabilities)
            elif rng.random() < 0.15:
                draw_shadow(rng, crop.canvas)
        if self.is_worn and self.simulated_share and not crop.not_road and rng.random() < 0.7:
            draw_surface_wear(rng, crop.canvas)
        return {
            "pixels": self._apply_camera_effects(rng, crop),
            "states": crop.states,
            "labels": crop.labels,
            "image_labels": np.array([crop.not_road, crop.forward_view], np.float32),
        }

    def _apply_camera_effects(self, rng: Generator, crop: Crop) -> Pixels:
        """(channels, rows, columns)."""
        pixels = apply_camera_effects(
            rng, apply_line_scan_effects(rng, crop.canvas) if rng.random() < 0.1 else crop.canvas
        )
        return _recompress_jpeg(rng, pixels)[None]

    def _sample_zoom(self, rng: Generator) -> float:
        return sample_log_uniform(rng, 0.55, 1.5) if rng.random() < 0.75 else sample_log_uniform(rng, 1.3, 3)

    def _create_empty_crop(self, canvas: Array, forward_view: float, not_road: float = 0) -> Crop:
        states = np.zeros((*self.size, len(CLASSES)), np.uint8)
        return Crop(canvas.astype(np.float32), states, np.zeros(len(CLASSES), np.float32), forward_view, not_road)

    def _draw_distresses(self, rng: Generator, crop: Crop, probabilities: Sequence[float]) -> None:
        if not (crop.labels == 1).any():  # A distractor could hide a real distress.
            for _ in range(rng.poisson(0.7)):
                draw_random_distractor(rng, crop.canvas)
        if self.downscale > 1 and rng.random() < 0.6:  # Drawn at full size, a hairline ends thinner than a pixel.
            large = resize_image(crop.canvas, *np.multiply(self.size, self.downscale))
            original, mask = large.copy(), add_distress(rng, large, probabilities, self.is_worn)
            crop.canvas += resize_image(large - original, *self.size)
            mask = _downscale_codes(mask, self.downscale, self.size)
        else:
            mask = add_distress(rng, crop.canvas, probabilities, self.is_worn)
        for index in range(len(CLASSES)):
            if (is_drawn := mask == index + 1).any():
                crop.states[..., index][is_drawn] = PRESENT
                crop.labels[index] = 1

    def _cut_real_crop(self, rng: Generator) -> Crop:
        example = self.examples[rng.choice(len(self.examples), p=self.sampling_probabilities)]
        pixels = read_image(example.image, grey=not self.is_colour)
        states = compute_pixel_states(example, convert_to_grey(pixels))
        if self.downscale > 1:
            pixels = resize_image(pixels, *np.divide(pixels.shape[:2], self.downscale))
            states = _downscale_codes(states, self.downscale, pixels.shape)
        is_annotated = [states[::4, ::4, index] >= SOMEWHERE for index in range(len(CLASSES))]
        located = [index for index, region in enumerate(is_annotated) if region.any()]
        unlocated = [index for index in np.flatnonzero(example.labels == 1) if index not in located]
        centre = (np.array(pixels.shape[1::-1]) - 1) / 2
        if unlocated:  # The crop must hold the whole image, or it might lose the distress.
            zoom = self.size[0] / max(pixels.shape)
            zoom = rng.uniform(min(zoom, 0.9), zoom)
        else:
            zoom = self._sample_zoom(rng)
            margin = np.maximum(centre - self.size[0] / 2 / zoom, 16)
            target = centre + rng.uniform(-1, 1, 2) * margin
            if located and rng.random() < 0.75:
                points = np.argwhere(is_annotated[rng.choice(located)])
                target = points[rng.integers(len(points))][::-1] * 4 + rng.uniform(-0.3, 0.3, 2) * self.size[0] / zoom
            centre = target.clip(centre - margin, centre + margin)
        if zoom < 0.5:
            pixels = blur_image(pixels, 0.4 / zoom)
        is_tilted = not example.forward_view and not unlocated and rng.random() < self.tilt_probability
        matrix, forward_view = _sample_view(
            rng, example.forward_view, centre, zoom, self.size[0], bool(unlocated), is_tilted
        )
        pixels = cv2.warpPerspective(pixels, matrix, self.size, borderMode=cv2.BORDER_REFLECT)
        states = cv2.warpPerspective(states, matrix, self.size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
        labels = example.labels.copy()
        for index in located:
            class_states = states[::4, ::4, index]
            visible_fraction = (
                (class_states >= SOMEWHERE).sum() / zoom**2 / min(is_annotated[index].sum(), 900 / self.downscale**2)
            )
            labels[index] = 1 if visible_fraction > 0.4 else np.nan if class_states.any() else 0
        canvas = convert_to_grey(pixels).astype(np.float32)
        tint = pixels.transpose(2, 0, 1) / np.maximum(canvas, 1) if pixels.ndim == 3 else None
        return Crop(canvas, states, labels, forward_view, tint=tint)


class LightAugmentationSampler(FullResolutionSampler):
    """Crops with little augmentation, for fine-tuning on one camera."""

    paste_probability = tilt_probability = 0

    def _apply_camera_effects(self, rng: Generator, crop: Crop) -> Pixels:
        return (crop.canvas * rng.uniform(0.8, 1.2)).clip(0, 255).astype(np.uint8)[None]

    def _sample_zoom(self, rng: Generator) -> float:
        return sample_log_uniform(rng, 0.85, 1.2)


class OverviewSampler(FullResolutionSampler):
    """Colour crops at half size, with moderate augmentation, which preserves the differences between classes."""

    is_colour = True
    downscale = OVERVIEW_DOWNSCALE
    paste_probability, simulation_probabilities = 0.1, (0.05, 0.5)
    class_probabilities = (0.7, 0.06, 0.15, 0.04)
    simulated_class_probabilities = (0.35, 0.06, 0.3, 0.08)
    tilt_probability = 0.12
    is_worn = True

    def _apply_camera_effects(self, rng: Generator, crop: Crop) -> Pixels:
        if rng.random() < 0.35:
            grey = apply_camera_effects(
                rng, apply_line_scan_effects(rng, crop.canvas) if rng.random() < 0.15 else crop.canvas
            )
        else:
            mean = float(crop.canvas.mean())
            grey = ((crop.canvas - mean) * sample_log_uniform(rng, 0.75, 1.35) + mean) * sample_log_uniform(
                rng, 0.75, 1.2
            )
        if crop.not_road:
            crop.tint = np.exp([generate_noise(rng, self.size, 80) * rng.uniform(0, 0.2) for _ in range(3)])
        if crop.tint is None or rng.random() < GREY_PROBABILITY:
            return np.stack([grey.clip(0, 255).astype(np.uint8)] * 3)
        pixels: Pixels = (
            (grey * (1 + (crop.tint - 1) * sample_log_uniform(rng, 0.6, 1.5))).clip(0, 255).astype(np.uint8)
        )
        return pixels

    def _sample_zoom(self, rng: Generator) -> float:
        return sample_log_uniform(rng, 0.8, 1.25) if rng.random() < 0.7 else sample_log_uniform(rng, 0.6, 2.2)


class HeatmapSampler:
    """Returns a crop for each heatmap network that is trained."""

    def __init__(self, examples: Sequence[PavementExample], recipe: PavementRecipe) -> None:
        close_type = LightAugmentationSampler if recipe.gentle else FullResolutionSampler
        self.samplers = {
            "close": close_type(examples, recipe.image_px, recipe.simulated_share),
            "overview": OverviewSampler(examples, min(recipe.image_px, OVERVIEW_CROP_PX), recipe.simulated_share),
        }
        self.names = [name for name in self.samplers if name != recipe.frozen] if recipe.has_overview else ["close"]

    def __call__(self, rng: Generator, index: int) -> dict[str, Any]:
        return {name: self.samplers[name](rng, index) for name in self.names}


def _downscale_codes(codes: Array, downscale: int, size: tuple[int, ...]) -> Array:
    """The greatest code wins, so that no thin line falls between two rows."""
    return cv2.resize(
        cv2.dilate(codes, np.ones((downscale, downscale))), size[1::-1], interpolation=cv2.INTER_NEAREST_EXACT
    )


def _sample_view(
    rng: Generator,
    is_forward: bool | None,
    centre: Array,
    zoom: float,
    size_px: int,
    is_complete: bool,
    is_tilted: bool,
) -> tuple[Array, float]:
    """Return the matrix from image to crop, and the forward-view label, which is NaN where it is ambiguous."""
    is_upright = bool(is_forward) and rng.random() < 0.65
    angle: float = 0 if is_upright else rng.integers(4) * np.pi / 2
    angle += 0 if is_complete else rng.normal(0, 0.05 if is_upright or rng.random() < 0.7 else 0.5)
    stretch = 1 if is_complete else np.exp(rng.normal(0, 0.12))
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = linear @ np.diag([rng.choice([-1, 1]) * zoom * stretch, zoom / stretch])
    matrix = np.eye(3)
    matrix[:2] = np.c_[linear, -linear @ centre]
    if is_tilted:  # A top-down image, as a camera on a vehicle would see it.
        matrix = np.array([[1, 0, 0], [0, rng.uniform(0.55, 1), 0], [0, -rng.uniform(0.3, 0.9) / size_px, 1]]) @ matrix
    matrix = np.array([[1, 0, size_px / 2], [0, 1, size_px / 2], [0, 0, 1]]) @ matrix
    is_ambiguous = is_tilted or is_forward is None or (is_forward and not (is_upright and zoom < 1.2))
    return matrix, np.nan if is_ambiguous else float(bool(is_forward))


def _paste_distresses(crop: Crop, donor: Crop) -> None:
    """Paste the donor's distress onto another road, so that no class is tied to one camera."""
    is_annotated = (donor.states[..., [POTHOLE, SEALED_CRACK, CRACK]][::4, ::4] >= SOMEWHERE).any(2)
    if (
        not 0 < is_annotated.mean() < 0.3
        or donor.labels[PATCH] == 1
        or ((crop.labels == 1) & (crop.states.max((0, 1)) < SOMEWHERE)).any()
    ):
        return
    alpha = blur_image(cv2.dilate(np.asarray(is_annotated, np.float32), np.ones((13, 13))), 3)
    alpha = resize_image(alpha, *crop.canvas.shape)
    lighting = blur_image(crop.canvas, 70) / (blur_image(donor.canvas, 70) + 1)
    blend_in_place(crop.canvas, donor.canvas * lighting, alpha)
    if crop.tint is not None and donor.tint is not None:
        blend_in_place(crop.tint, donor.tint, alpha)
    np.copyto(crop.states, donor.states, where=alpha[..., None] > 0.5)
    for index in range(len(CLASSES)):
        class_states = crop.states[::2, ::2, index]
        is_visible = (class_states >= SOMEWHERE).sum() > 40 and 1 in (crop.labels[index], donor.labels[index])
        crop.labels[index] = 1 if is_visible else np.nan if class_states.any() else 0
    crop.forward_view = np.nan


def _recompress_jpeg(rng: Generator, pixels: Pixels) -> Pixels:
    if rng.random() < 0.6:
        return pixels
    encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
