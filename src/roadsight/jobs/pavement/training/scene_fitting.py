"""Exports the frozen scene network, and clusters the features of the training images into prototypes."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from roadsight.core.arrays import Array, Pixels
from roadsight.core.concurrency import map_in_threads
from roadsight.inference.onnx_session import Hardware, OnnxSession
from roadsight.io.images import convert_to_grey, read_image, resize_image
from roadsight.jobs.pavement.labels import PavementExample
from roadsight.jobs.pavement.scene_classifier import (
    PROTOTYPES_FILE,
    VIEWS,
    compute_scene_features,
    create_thumbnail,
    read_prototypes,
)
from roadsight.jobs.pavement.simulation.frames import generate_pavement_frame, generate_plain_frame
from roadsight.jobs.pavement.training.detection_network import normalize_pixels
from roadsight.jobs.pavement.training.recipe import PavementRecipe
from roadsight.training.export import export_onnx, quantize_onnx
from roadsight.training.networks.backbones import create_backbone
from roadsight.training.session import TrainingSession

SCENE_FILE = "scene.onnx"
SAMPLES_PER_EXAMPLE, MAX_SAMPLE_COUNT = 4, 2400
SAMPLES_PER_PROTOTYPE = 16
CALIBRATION_SAMPLE_COUNT = 256
MOSAIC_PROBABILITY = 0.15
"""A mosaic of a top-down image stands for a frame that covers more road, such as an orthophoto."""


class SceneNetwork(nn.Module):
    """Pooled features, each divided by its regularized standard deviation over `thumbnails`."""

    def __init__(self, backbone: nn.Module, thumbnails: Tensor) -> None:
        super().__init__()
        self.backbone = backbone.eval().requires_grad_(False)
        deviations = backbone(normalize_pixels(thumbnails)).std(0, correction=0)
        # As the last convolution this stays in float, so that the large one before it becomes int8.
        self.scaling = nn.Conv2d(len(deviations), len(deviations), 1, groups=len(deviations), bias=False)
        self.scaling.weight = nn.Parameter(1 / (deviations + 0.3 * deviations.mean()).clamp(1e-6).view(-1, 1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return self.scaling(self.backbone(normalize_pixels(images))[..., None, None]).flatten(1)


def fit_scene_classifier(session: TrainingSession[PavementRecipe], examples: Sequence[PavementExample]) -> None:
    """Add prototypes of `examples` to those of the initial model. An example without a view counts as top-down."""
    recipe, initial_model, path = session.recipe, session.initial_model, session.model_directory / SCENE_FILE
    prototypes: dict[str, Array] = {}
    if initial_model and initial_model.has_file(SCENE_FILE):
        path.write_bytes(initial_model.read_file(SCENE_FILE))
        prototypes = read_prototypes(initial_model)
    else:
        _export_scene_network(recipe, examples, path)
    onnx_session = OnnxSession(path.read_bytes(), Hardware())
    simulated_fraction = 0 if prototypes else 2 * recipe.simulated_share
    for view in VIEWS:
        members = [example for example in examples if bool(example.forward_view) == (view == "forward")]
        features = _sample_features(onnx_session, members, simulated_fraction * (view == "top_down"))
        previous = prototypes.get(view, np.empty((0, features.shape[1])))
        prototypes[view] = np.vstack([previous, _cluster_features(features)]).astype(np.int8)
    np.savez_compressed(session.model_directory / PROTOTYPES_FILE, allow_pickle=False, **prototypes)


def _export_scene_network(recipe: PavementRecipe, examples: Sequence[PavementExample], path: Path) -> None:
    rng = np.random.default_rng(0)
    samples = examples[:: len(examples) // CALIBRATION_SAMPLE_COUNT + 1]
    thumbnails = [create_thumbnail(_augment_image(rng, example)) for example in samples]
    backbone = create_backbone(recipe.backbone, recipe.pretrained, recipe.backbone_weights, num_classes=0)
    batch = torch.from_numpy(np.concatenate(thumbnails))
    export_onnx(SceneNetwork(backbone, batch), [batch[:1]], path)
    if recipe.int8:
        quantize_onnx(path, [[thumbnail] for thumbnail in thumbnails[::4]])


def _sample_features(
    onnx_session: OnnxSession, examples: Sequence[PavementExample], simulated_fraction: float
) -> Array:
    """Return the features of augmented views of `examples`, with shape (samples, features)."""
    weights = np.sqrt([example.weight for example in examples])

    def compute_sample(seed: int) -> Array:
        rng = np.random.default_rng(seed)
        if not examples or rng.random() < simulated_fraction:
            pixels = generate_plain_frame(rng) if rng.random() < 0.5 else generate_pavement_frame(rng)[0]
        else:
            pixels = _augment_image(rng, examples[rng.choice(len(examples), p=weights / weights.sum())])
        return compute_scene_features(onnx_session, pixels)

    sample_count = min(SAMPLES_PER_EXAMPLE * len(examples), MAX_SAMPLE_COUNT)
    return np.array(list(map_in_threads(compute_sample, range(max(sample_count, 1)))))[:sample_count]


def _augment_image(rng: Generator, example: PavementExample) -> Pixels:
    """Crop and expose the image as another camera might. Some crops of a forward view show only the near road."""
    pixels = read_image(example.image)
    if not example.forward_view and rng.random() < MOSAIC_PROBABILITY:
        tile = resize_image(pixels, *rng.uniform(25, 160) * rng.uniform(0.7, 1, 2))
        border = int(rng.choice([cv2.BORDER_REFLECT, cv2.BORDER_WRAP]))
        pixels = cv2.copyMakeBorder(tile, 0, 400 - len(tile), 0, 400 - tile.shape[1], border)
    if not example.forward_view:
        side = rng.uniform(0.35, 1)
        start = rng.uniform(0, 1 - side, 2)
        stop = start + side
    elif rng.random() < 0.6:
        start, stop = rng.uniform(0, (0.35, 0.15)), rng.uniform(0.8, 1, 2)
    else:
        start, stop = rng.uniform((0.5, 0), (0.7, 0.3)), rng.uniform((0.9, 0.7), 1)
    (top, left), (bottom, right) = (start * pixels.shape[:2]).astype(int), np.ceil(stop * pixels.shape[:2]).astype(int)
    crop = pixels[top:bottom, left:right][:, :: rng.choice([-1, 1])]
    crop = np.ascontiguousarray(crop if example.forward_view else np.rot90(crop, int(rng.integers(4))))
    crop = convert_to_grey(crop) if rng.random() < 0.35 else crop
    contrast, gain = np.exp(rng.uniform((-0.3, -0.5), (0.5, 0.2)))
    return np.asarray(cv2.addWeighted(crop, contrast * gain, crop, 0, crop.mean() * (1 - contrast) * gain))


def _cluster_features(features: Array) -> Array:
    if not len(features):
        return features
    cv2.setRNGSeed(0)
    cluster_count, criteria = len(features) // SAMPLES_PER_PROTOTYPE + 1, (cv2.TERM_CRITERIA_MAX_ITER, 15, 0)
    centres = cv2.kmeans(features, cluster_count, np.empty(0), criteria, 1, cv2.KMEANS_PP_CENTERS)[2]
    return np.asarray(127 * centres / abs(centres).max(1, keepdims=True).clip(1e-6)).round()
