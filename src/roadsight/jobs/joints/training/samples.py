"""Training samples for the search and band networks."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import get_worker_info

from roadsight.core.arrays import Array, Pixels
from roadsight.core.settings import Settings
from roadsight.core.settings.capture import is_travel_vertical
from roadsight.io.images import read_image, resize_image
from roadsight.jobs.joints.band import MIN_WORKING_MM_PER_PX, SEARCH_DOWNSCALE, SEARCH_STRIDE, Band
from roadsight.jobs.joints.classes import DEBRIS, GAP, JOINT_TYPES, SEAM, STEEL
from roadsight.jobs.joints.labels import JointExample
from roadsight.jobs.joints.settings import is_travel_ambiguous
from roadsight.simulation.textures import generate_noise, sample_log_uniform

SEARCH_CROP_SHAPE = (256, 128)
BAND_CROP_SHAPE = (384, 128)
MAX_CACHE_BYTES = 1_500_000_000
UNKNOWN_TYPE = -100
IGNORED = 255
"""The value, in a label mask, of pixels that are excluded from the loss."""
GAP_CLASSES = (GAP, DEBRIS)
CHANNEL_CLASSES = ((STEEL,), GAP_CLASSES, (GAP, SEAM, DEBRIS), (DEBRIS,))
"""The mask classes of each output channel of the band network: steel, gap, cell and debris."""


def read_scan(example: JointExample, settings: Settings) -> tuple[Pixels, Array]:
    """Return the scan and its label mask as inference sees them: with vertical travel and square pixels."""
    grey = read_image(example.image, grey=True)
    label_mask = example.read_label_mask(grey.shape)
    if (is_ignored := example.read_ignored_pixels()) is not None:
        label_mask = np.where(is_ignored, np.uint8(IGNORED), label_mask)
    is_vertical = is_travel_vertical(settings.travel, grey.shape)
    if example.readings and is_travel_ambiguous(settings.travel, grey.shape):
        # Inference tries both axes of such a scan. A joint spans the axis across travel.
        column_coverage, row_coverage = (select_joint_pixels(label_mask).any(axis).mean() for axis in (0, 1))
        is_vertical = is_vertical if column_coverage == row_coverage else bool(column_coverage > row_coverage)
    if not is_vertical:
        grey, label_mask = cv2.transpose(grey), cv2.transpose(label_mask)
    if settings.mm_per_px_across:
        grey = resize_image(grey, len(grey), grey.shape[1] * settings.mm_per_px_across / example.mm_per_px)
        label_mask = resize_label_mask(label_mask, grey.shape)
    return grey, label_mask


def resize_label_mask(label_mask: Array, shape: tuple[int, ...]) -> Array:
    return cv2.resize(label_mask, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def encode_class_channels(label_mask: Array, channel_classes: Sequence[Sequence[int]]) -> Array:
    """Return (rows, columns, channels), with 255 where a pixel has one of the channel's classes."""
    tables = (np.isin(np.arange(256), classes) * np.uint8(255) for classes in channel_classes)
    return cv2.merge([cv2.LUT(label_mask, table) for table in tables])


def select_joint_pixels(label_mask: Array) -> Array:
    is_joint: Array = (label_mask > 0) & (label_mask != IGNORED)
    return is_joint


def compute_working_zoom(example: JointExample) -> float:
    return min(1, example.mm_per_px / MIN_WORKING_MM_PER_PX)


class ScanCache:
    """Decoding takes as long as training, so scans are cached up to `MAX_CACHE_BYTES` over all workers."""

    def __init__(self, load_scan: Callable[[JointExample], tuple[Pixels, Array]]) -> None:
        self._load_scan, self._free_bytes = load_scan, MAX_CACHE_BYTES
        self._scans: dict[Path, tuple[Pixels, Array]] = {}

    def read_scan(self, example: JointExample) -> tuple[Pixels, Array]:
        if (scan := self._scans.get(example.image)) is None:
            scan = self._load_scan(example)
            worker_count = worker.num_workers if (worker := get_worker_info()) else 1
            if (size_bytes := (scan[0].nbytes + scan[1].nbytes) * worker_count) < self._free_bytes:
                self._scans[example.image], self._free_bytes = scan, self._free_bytes - size_bytes
        return scan


class BandSampler:
    """Generates a downsampled crop for the search network, and a deskewed crop for the band network."""

    def __init__(self, examples: Sequence[JointExample], settings: Settings) -> None:
        self.examples, self._scans = examples, ScanCache(partial(read_scan, settings=settings))
        self.joint_examples = [example for example in examples if example.readings]

    def __call__(self, rng: Generator, sample_index: int) -> dict[str, Any]:
        example = self.examples[sample_index % len(self.examples)]
        grey, label_mask = self._scans.read_scan(example)
        zoom = compute_working_zoom(example) / SEARCH_DOWNSCALE * sample_log_uniform(rng, 0.8, 1.25)
        coarse = resize_image(grey, grey.shape[0] * zoom, grey.shape[1] * zoom * sample_log_uniform(rng, 0.85, 1.2))
        crop, crop_mask = _crop_for_search(rng, coarse, resize_label_mask(label_mask, coarse.shape))
        cells = crop_mask.reshape(-1, SEARCH_STRIDE, SEARCH_CROP_SHAPE[1] // SEARCH_STRIDE, SEARCH_STRIDE)
        joint_types = {label.joint_type for label in example.readings}
        joint_type = joint_types.pop() if len(joint_types) == 1 else None
        return self._generate_band_sample(rng, example, grey, label_mask) | {
            "search": jitter_exposure(rng, _jitter_illumination(rng, crop, 1))[None],
            "search_targets": select_joint_pixels(cells).any((1, 3)),
            "search_valid": (cells != IGNORED).all((1, 3)),
            "joint_type": JOINT_TYPES.index(joint_type) if joint_type else UNKNOWN_TYPE,
        }

    def _generate_band_sample(
        self, rng: Generator, example: JointExample, grey: Pixels, label_mask: Array
    ) -> dict[str, Any]:
        """The band network only receives candidates, so most scans without a joint are replaced."""
        if not example.readings and self.joint_examples and rng.random() < 0.85:
            example = self.joint_examples[rng.integers(len(self.joint_examples))]
            grey, label_mask = self._scans.read_scan(example)
        has_teeth = any(label.joint_type == "finger" for label in example.readings)
        column_downscale = int(rng.choice([1, 1, 1, 2] if has_teeth else [1, 2, 2, 3]))
        crop, targets, ignored = _crop_band(rng, grey, label_mask, compute_working_zoom(example), column_downscale)
        crop = jitter_exposure(rng, _jitter_illumination(rng, crop, SEARCH_DOWNSCALE))
        return {"band": crop[None], "band_targets": targets, "band_valid": ignored == 0}


def _crop_for_search(rng: Generator, grey: Pixels, label_mask: Array) -> tuple[Pixels, Array]:
    height, width = SEARCH_CROP_SHAPE
    layers = np.dstack([grey, label_mask])[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
    padding = np.maximum(np.subtract(SEARCH_CROP_SHAPE, grey.shape), 0)
    leading_padding = rng.integers(padding + 1)
    layers = np.pad(layers, [*zip(leading_padding, padding - leading_padding, strict=True), (0, 0)], "symmetric")
    top, left = rng.integers(np.subtract(layers.shape[:2], SEARCH_CROP_SHAPE) + 1)
    joint_rows = np.nonzero(select_joint_pixels(layers[..., 1]))[0]
    if len(layers) > 2 * height and len(joint_rows) and rng.random() < 0.7:
        top = int(np.clip(rng.choice(joint_rows) - rng.integers(height), 0, len(layers) - height))
    crop = layers[top : top + height, left : left + width]
    return np.ascontiguousarray(crop[..., 0]), np.ascontiguousarray(crop[..., 1])


def _crop_band(rng: Generator, grey: Pixels, label_mask: Array, zoom: float, column_downscale: int) -> list[Array]:
    """Return the pixels, the targets (rows, columns, channels) and the ignored pixels, each from 0 to 255."""
    zoom *= 1 if rng.random() < 0.6 else sample_log_uniform(rng, 0.8, 1.2)
    height = round(BAND_CROP_SHAPE[0] / zoom)
    width = min(round(BAND_CROP_SHAPE[1] * column_downscale / zoom), grey.shape[1])
    left = int(rng.integers(grey.shape[1] - width + 1))
    centre_row, slope = rng.uniform(0, len(grey)), rng.normal(0, 0.2)
    joint_points = np.argwhere(select_joint_pixels(label_mask[::4, left : left + width : 4])) * 4
    if len(joint_points) > 20:
        anchor = joint_points[rng.integers(len(joint_points))]
        nearby = joint_points[abs(joint_points[:, 0] - anchor[0]) < 700]
        slope = float(np.clip(np.polyfit(nearby[:, 1], nearby[:, 0], 1)[0] + rng.normal(0, 0.012), -1.1, 1.1))
        centre_row = anchor[0] - slope * anchor[1] + rng.normal(0, height / 6)
    top_px = centre_row - height / 2
    first_row = int(np.clip(top_px - width * 1.2, 0, len(grey) - 1))
    window = np.s_[first_row : first_row + height + 3 * width, left : left + width]
    band = Band(top_px - first_row, slope, height)
    targets = encode_class_channels(label_mask[window], CHANNEL_CLASSES)
    ignored = (label_mask[window] == IGNORED) * np.uint8(255)
    flip = np.s_[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
    layers = (grey[window], targets, ignored)
    return [resize_image(band.extract_from(layer), *BAND_CROP_SHAPE)[flip].copy() for layer in layers]


def _jitter_illumination(rng: Generator, grey: Pixels, zoom: float) -> Pixels:
    """Multiply by smooth bands along and across travel, as wheel paths, lamps and soft shadows do.

    `zoom` is the resolution of `grey` relative to that of the search network.
    """
    log_gain = np.zeros(grey.shape, np.float32)
    for along_px, across_px, max_std in ((1000, (1.5, 12), 0.12), (300, (15, 120), 0.3), (None, (150, 1000), 0.25)):
        if rng.random() < 0.35:
            grain_px = (along_px or sample_log_uniform(rng, 10, 100)) * zoom, sample_log_uniform(rng, *across_px) * zoom
            log_gain += generate_noise(rng, grey.shape, *grain_px) * rng.uniform(0, max_std)
    return cv2.convertScaleAbs(grey * np.exp(log_gain - log_gain.mean()))


def jitter_exposure(rng: Generator, grey: Pixels) -> Pixels:
    levels = (np.arange(256) / 255) ** sample_log_uniform(rng, 0.75, 1.3) * rng.uniform(200, 290) + rng.uniform(-5, 12)
    return cv2.LUT(grey, levels.clip(0, 255).astype(np.uint8))
