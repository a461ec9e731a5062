"""The joint paper's networks, samples and losses: a window classifier, then two U-Nets in sequence."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from roadsight.core.arrays import Array, Pixels
from roadsight.core.settings import Settings
from roadsight.io.images import resize_image
from roadsight.jobs.joints.cascade import WINDOW_LENGTH_PX
from roadsight.jobs.joints.classes import STEEL
from roadsight.jobs.joints.labels import JointExample
from roadsight.jobs.joints.training.recipe import JointsRecipe
from roadsight.jobs.joints.training.samples import (
    GAP_CLASSES,
    IGNORED,
    ScanCache,
    compute_working_zoom,
    encode_class_channels,
    jitter_exposure,
    read_scan,
)
from roadsight.jobs.joints.training.unet import UNet
from roadsight.training.losses.regions import compute_dice_loss
from roadsight.training.networks.backbones import create_backbone, normalize_brightness
from roadsight.training.trainer import Batch, TrainingModule

PLAIN_UNET_WIDTHS = (16, 24, 32, 48, 64)
CROP_CENTRE_PROBABILITIES = (0.65, 0.1, 0.25)
"""Of a crop centred on the gap, on the steel, and on the road near the joint."""


class WindowClassifier(nn.Module):
    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, grey: Tensor) -> Tensor:
        logits: Tensor = self.backbone(normalize_brightness(grey))
        return logits


class GapSegmenter(nn.Module):
    """The first U-Net segments the steel. The second segments the gap from that mask and the masked image."""

    def __init__(self, recipe: JointsRecipe, pretrained: bool) -> None:
        super().__init__()
        self.steel = _create_unet(recipe, 1, pretrained) if recipe.unets == 2 else None
        self.gap = _create_unet(recipe, recipe.unets, pretrained)

    def forward(self, grey: Tensor, window_mean: Tensor | None = None) -> Tensor:
        """Return logits (batch, unets, rows, columns): the gap, then the steel."""
        image = normalize_brightness(grey, window_mean)
        if self.steel is None:
            gap_logits: Tensor = self.gap(image)
            return gap_logits
        steel_logits = self.steel(image)
        steel_mask = steel_logits.detach().sigmoid()
        return torch.cat([self.gap(torch.cat([steel_mask, image * steel_mask], 1)), steel_logits], 1)


def _create_unet(recipe: JointsRecipe, in_channels: int, pretrained: bool) -> nn.Module:
    if recipe.unet_encoder == "plain":
        return UNet(PLAIN_UNET_WIDTHS, 1, 1, in_channels)
    from segmentation_models_pytorch import Unet

    widths = [max(8, recipe.unet_channels >> level) for level in range(5)]
    unet: Any = Unet(
        f"tu-{recipe.unet_encoder}", encoder_weights=None, in_channels=in_channels, decoder_channels=widths
    )
    if pretrained:
        options: dict[str, Any] = {"in_chans": in_channels, "features_only": True}
        encoder = create_backbone(recipe.unet_encoder, True, recipe.unet_weights, "unet_weights", **options)
        unet.encoder.model.load_state_dict(encoder.state_dict())
    return cast(nn.Module, unet)


class CascadeTrainingModule(TrainingModule):
    """A batch of windows trains the classifier, and a batch of patches trains the U-Nets."""

    window_counts: Tensor
    """The numbers of training windows without and with a joint."""

    def __init__(self, recipe: JointsRecipe, pretrained: bool) -> None:
        super().__init__()
        backbone = create_backbone(recipe.backbone, pretrained, recipe.backbone_weights, in_chans=1, num_classes=1)
        nn.init.zeros_(backbone.get_classifier().weight)  # timm's initialization gives huge logits for one output.
        segmenter = GapSegmenter(recipe, pretrained and recipe.unet_pretrained)
        self.network = nn.ModuleDict({"classify": WindowClassifier(backbone), "segment": segmenter})
        self.l2_weight, self.dice_weight = recipe.l2_weight, recipe.dice_weight
        self.register_buffer("window_counts", torch.ones(2))

    def compute_loss(self, batch: Batch, progress: float) -> Tensor:
        if "window" in batch:
            logits, has_joint = self.network["classify"](batch["window"]).float()[:, 0], batch["has_joint"].float()
            self.window_counts += torch.stack([1 - has_joint, has_joint]).sum(1)
            return compute_window_loss(logits, has_joint, self.window_counts) + self._compute_l2_term("classify")
        logits, valid = self.network["segment"](batch["patch"], batch["window_mean"]).float(), batch["valid"]
        masks = batch["masks"][:, : logits.shape[1]]
        loss = compute_patch_loss(logits, masks, valid) + self._compute_l2_term("segment")
        dice_loss = compute_dice_loss(logits[:, :1].sigmoid() * valid, masks[:, :1] * valid).mean()
        # The sum over pixels is scaled to a mean, so that the gradient's norm is not always clipped.
        return loss / logits[0, 0].numel() + self.dice_weight * dice_loss

    def _compute_l2_term(self, network_name: str) -> Tensor:
        squares = [weight.square().sum() for weight in self.network[network_name].parameters() if weight.ndim > 1]
        return self.l2_weight * torch.stack(squares).sum()


def compute_window_loss(logits: Tensor, has_joint: Tensor, window_counts: Tensor) -> Tensor:
    """Equation 2, averaged over windows. The positive weight is the class ratio, which is 9 in the paper's data."""
    return binary_cross_entropy_with_logits(logits, has_joint, pos_weight=window_counts[0] / window_counts[1])


def compute_patch_loss(logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
    """Equation 5: summed over the `valid` pixels of a patch, and averaged over patches."""
    return binary_cross_entropy_with_logits(logits, masks, valid, reduction="sum") / len(logits)


class CascadeSampler:
    """Generates windows for the classifier, and a crop of the mask-sized window for the U-Nets."""

    def __init__(self, examples: Sequence[JointExample], recipe: JointsRecipe, settings: Settings) -> None:
        self.examples, self.window_px, self.mask_px = examples, recipe.window_px, recipe.mask_px
        self.crop_px = min(recipe.crop_px or recipe.mask_px, recipe.mask_px)
        self._scans = ScanCache(partial(_read_scan_at_mask_scale, settings=settings, mask_px=recipe.mask_px))

    def generate_window_sample(self, rng: Generator, sample_index: int) -> dict[str, Any]:
        grey, masks = self._scans.read_scan(self.examples[sample_index % len(self.examples)])
        row_areas = (masks[:, ::4, 0] | masks[:, ::4, 1]).sum(1)
        window_areas = np.convolve(row_areas, np.ones(self.mask_px), "valid")
        top = rng.integers(len(window_areas))
        window = resize_image(grey[top : top + self.mask_px], self.window_px, self.window_px)
        return {
            "window": jitter_exposure(rng, window)[None, :: rng.choice([-1, 1]), :: rng.choice([-1, 1])].copy(),
            "has_joint": window_areas[top] > 0.3 * window_areas.max(),
        }

    def generate_patch_sample(self, rng: Generator, sample_index: int) -> dict[str, Any]:
        grey, masks = self._scans.read_scan(self.examples[sample_index % len(self.examples)])
        rows, columns = self._sample_crop(rng, masks)
        flip = np.s_[..., :: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
        targets = np.ascontiguousarray(masks[rows, columns].transpose(2, 0, 1)[flip]) / np.float32(255)
        top = np.clip(rows.start - (self.mask_px - self.crop_px) // 2, 0, len(grey) - self.mask_px)
        window = jitter_exposure(rng, grey[top : top + self.mask_px])
        return {
            "patch": window[None, rows.start - top : rows.stop - top, columns][flip].copy(),
            "window_mean": np.full((1, 1, 1), cv2.mean(window)[0], np.float32),
            "masks": targets[:2],
            "valid": 1 - targets[2:],
        }

    def _sample_crop(self, rng: Generator, masks: Array) -> tuple[slice, slice]:
        """Return a square around a pixel of the gap, of the steel, or of the road near the joint."""
        channel, scatter_px = ((0, 0), (1, 0), (1, self.mask_px / 4))[rng.choice(3, p=CROP_CENTRE_PROBABILITIES)]
        points, shape = np.argwhere(masks[:, ::8, channel]) * (1, 8), masks.shape[:2]
        centre = points[rng.integers(len(points))] if len(points) else rng.integers(shape)
        centre += rng.normal(0, (scatter_px, 0)).astype(int)
        corner = centre - self.crop_px // 4 - rng.integers(self.crop_px // 2, size=2)
        top, left = np.clip(corner, 0, np.subtract(shape, self.crop_px))
        return slice(top, top + self.crop_px), slice(left, left + self.crop_px)


def _read_scan_at_mask_scale(example: JointExample, settings: Settings, mask_px: int) -> tuple[Pixels, Array]:
    """Return the scan, resized so that a window is `mask_px` square, and its gap, steel and ignored fractions.

    The fractions are (rows, columns, 3), from 0 to 255.
    """
    grey, label_mask = read_scan(example, settings)
    row_count = mask_px * max(1, len(grey) * compute_working_zoom(example) / WINDOW_LENGTH_PX)
    masks = encode_class_channels(label_mask, (GAP_CLASSES, (STEEL,), (IGNORED,)))
    return resize_image(grey, row_count, mask_px), resize_image(masks, row_count, mask_px)
