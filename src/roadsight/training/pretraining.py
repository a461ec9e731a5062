"""`roadsight pretrain`: contrastive pretraining of an encoder on unlabelled images."""

import copy
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from lightly.models.modules import BYOLPredictionHead, SimCLRProjectionHead
from lightly.models.utils import update_momentum
from numpy.random import Generator
from torch import Tensor, nn

from roadsight.core.arrays import Array
from roadsight.core.concurrency import map_in_threads
from roadsight.core.errors import InputError
from roadsight.core.settings import Settings, load_settings
from roadsight.inference.bundle import ModelBundle
from roadsight.inference.onnx_session import Device
from roadsight.inference.staging import stage_model_directory
from roadsight.io.column_names import normalize_column_name
from roadsight.io.documents import StrictModel
from roadsight.io.images import convert_to_grey, convert_to_rgb, read_image, resize_image
from roadsight.io.sources import list_sources
from roadsight.training.fingerprints import compute_cache_key, compute_file_hash
from roadsight.training.losses.contrastive import compute_byol_loss, compute_simclr_loss, compute_supcon_loss
from roadsight.training.networks.backbones import TRANSFORMER_LR_MULTIPLIER, create_image_backbone, normalize_imagenet
from roadsight.training.recipes import ENCODER, EncoderRecipe, Recipe, resolve_recipe
from roadsight.training.session import TrainingSession
from roadsight.training.trainer import Batch, TrainingModule
from roadsight.training.weights import save_weights

HEAD_HIDDEN_SIZE = 512
INITIAL_MOMENTUM = 0.99
MIN_DECODED_SIDE_PX = 720


class EncoderParameters(StrictModel):
    image_px: int


def pretrain(
    images: str | Path | Iterable[str | Path],
    output: str | Path,
    *,
    method: str | None = None,
    label: str | None = None,
    recipe: str | Path | Recipe = "fast",
    epochs: int | None = None,
    seed: int = 0,
    settings: Settings | str | Path | None = None,
    device: Device = "auto",
) -> ModelBundle:
    """Pretrain an encoder, as an `init` for `train`. `label` is the table column of `supcon`'s pseudo-labels."""
    recipe = cast(EncoderRecipe, resolve_recipe(ENCODER, recipe, epochs=epochs, method=method))
    if (recipe.method == "supcon") != bool(label):
        raise InputError("The supcon method needs a label column, and no other method takes one. Give both or neither.")
    paths, label_texts = list_pretraining_images(images, label, load_settings(settings))
    # An image with a blank label is a class of its own.
    labels = np.unique([text or f"\0{index}" for index, text in enumerate(label_texts)], return_inverse=True)[1]
    recipe = recipe.model_copy(update={"batch_size": min(recipe.batch_size, len(paths))})
    with stage_model_directory(Path(output)) as work_directory:
        description, fingerprint = f"{len(paths)} unlabelled images", compute_images_fingerprint(paths, label_texts)
        session = TrainingSession(ENCODER, recipe, work_directory, description, fingerprint, seed=seed, device=device)
        module = EncoderTrainingModule(recipe)
        session.fit(module, ViewPairSampler(paths, labels, recipe.image_px), len(paths))
        save_weights(module.backbone, session.model_directory)
        session.write_metadata([], EncoderParameters(image_px=recipe.image_px))
    return ModelBundle.open(output)


def list_pretraining_images(
    images: str | Path | Iterable[str | Path], label: str | None, settings: Settings
) -> tuple[list[Path], list[str]]:
    """Return the image paths, and the cell of each in the column `label`."""
    column = normalize_column_name(label or "")
    sources = list_sources(images, settings.columns, [column] if label else [])
    paths = [cast(Path, source.image) for source in sources]
    label_texts = [source.fields.get(column, "") for source in sources]
    if label and not any(label_texts):
        raise InputError(f'No image has a value in the label column "{label}". Give a table with that column.')
    if len(paths) < 2:
        raise InputError("Pretraining needs two or more images.")
    if missing_path := next((path for path in paths if not path.is_file()), None):
        raise InputError(f"{missing_path} does not exist.")
    return paths, label_texts


def compute_images_fingerprint(paths: Sequence[Path], label_texts: Sequence[str]) -> str:
    return compute_cache_key(list(map_in_threads(compute_file_hash, paths)), label_texts)


class EncoderTrainingModule(TrainingModule):
    def __init__(self, recipe: EncoderRecipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.backbone = create_image_backbone(
            recipe.backbone,
            recipe.pretrained,
            recipe.backbone_weights,
            recipe.image_px,
            recipe.blocks,
            recipe.tuned_blocks,
        )
        feature_size = getattr(self.backbone, "head_hidden_size", self.backbone.num_features)
        projection_head = SimCLRProjectionHead(feature_size, HEAD_HIDDEN_SIZE, recipe.projection_size)
        self.online_network = nn.Sequential(self.backbone, projection_head)
        if recipe.method == "byol":
            self.prediction_head = BYOLPredictionHead(recipe.projection_size, HEAD_HIDDEN_SIZE, recipe.projection_size)
            self.target_network = copy.deepcopy(self.online_network).requires_grad_(False)

    def get_lr_multiplier(self, parameter_name: str) -> float:
        is_transformer = self.recipe.backbone.startswith("vit_") and "backbone" in parameter_name
        return TRANSFORMER_LR_MULTIPLIER if is_transformer else 1.0

    def compute_loss(self, batch: Batch, progress: float) -> Tensor:
        views = normalize_imagenet(torch.cat([batch["first_view"], batch["second_view"]]))
        projections = self.online_network(views)
        if self.recipe.method == "byol":
            momentum = 1 - (1 - INITIAL_MOMENTUM) * (1 + math.cos(math.pi * progress)) / 2
            update_momentum(self.online_network, self.target_network, momentum)
            targets = self.target_network(views).float().roll(len(views) // 2, 0)
            return compute_byol_loss(self.prediction_head(projections).float(), targets)
        first, second = projections.float().chunk(2)
        if self.recipe.method == "supcon":
            return compute_supcon_loss(first, second, batch["label"], self.recipe.temperature)
        return compute_simclr_loss(first, second, self.recipe.temperature)


class ViewPairSampler:
    """Generates two views of an image, with random cropping, colour jitter and Gaussian noise."""

    def __init__(self, paths: Sequence[Path], labels: Array, image_px: int) -> None:
        self.paths, self.labels, self.image_px = paths, labels, image_px

    def __call__(self, rng: Generator, sample_index: int) -> dict[str, Any]:
        index = sample_index % len(self.paths)
        pixels = read_image(self.paths[index], min_side_px=MIN_DECODED_SIDE_PX)
        first_view, second_view = self._augment_image(rng, pixels), self._augment_image(rng, pixels)
        return {"first_view": first_view, "second_view": second_view, "label": self.labels[index]}

    def _augment_image(self, rng: Generator, pixels: Array) -> Array:
        """Return uint8 (3, side, side)."""
        crop_fractions = (rng.uniform(0.55, 0.95) * rng.uniform(0.85, 1.15, 2)).clip(max=1)
        height, width = np.ceil(np.multiply(pixels.shape[:2], crop_fractions)).astype(int)
        top, left = rng.integers(np.subtract(pixels.shape[:2], (height, width)) + 1)
        crop = pixels[top : top + height, left : left + width]
        crop = resize_image(convert_to_grey(crop) if rng.random() < 0.2 else crop, self.image_px, self.image_px)
        view = convert_to_rgb(crop).transpose(2, 0, 1)[..., :: rng.choice([-1, 1])].astype(np.float32, order="C")
        view = (view - view.mean()) * rng.uniform(0.6, 1.4) + view.mean()
        view = view * rng.uniform(0.7, 1.3) * rng.uniform(0.9, 1.1, (3, 1, 1))
        noisy_view: Array = (view + rng.normal(0, rng.uniform(0, 8), view.shape[1:])).clip(0, 255).astype(np.uint8)
        return noisy_view
