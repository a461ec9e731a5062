"""timm backbones, and the blocks that the project's networks share."""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from roadsight.core.errors import InputError

TRANSFORMER_LR_MULTIPLIER = 0.1


def create_backbone(
    name: str, pretrained: bool, weights: Path | None = None, key: str = "backbone_weights", **options: Any
) -> Any:
    """`key` is the recipe's name for `weights`."""
    if not timm.is_model(name):
        raise InputError(f'The backbone "{name}" is not a timm model. Correct the recipe.')
    if pretrained and weights:
        if weights.suffix != ".safetensors" or not weights.is_file():
            raise InputError(f"{weights}: no such .safetensors file. Correct {key} in the recipe.")
        options["pretrained_cfg_overlay"] = {"file": str(weights)}
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except Exception as error:  # The hub's clients raise many unrelated types.
        if not pretrained:
            raise
        raise InputError(
            f"The weights of {name} could not be loaded ({type(error).__name__}). Fetch model.safetensors from "
            f'huggingface.co/timm/{name}, and name it in a recipe file: {key} = "model.safetensors".'
        ) from None


def build_convolution(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: tuple[int, int] = (1, 1)
) -> nn.Sequential:
    padding = (dilation[0] * (kernel - 1) // 2, dilation[1] * (kernel - 1) // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def upsample_2x(features: Tensor) -> Tensor:
    return nn.functional.interpolate(features, scale_factor=2.0, mode="nearest")


def normalize_brightness(pixels: Tensor, mean: Tensor | None = None) -> Tensor:
    """Return each uint8 channel's relative deviation from its mean, for invariance to exposure and white balance.

    For a training crop, `mean` is that of the complete input that inference would receive.
    """
    values = pixels.float()
    mean = values.mean((2, 3), keepdim=True) if mean is None else mean
    return ((values - mean) * (3 / (mean + 10))).clamp(-3, 5)


def normalize_imagenet(images: Tensor) -> Tensor:
    """Standardize uint8 RGB images (batch, 3, rows, columns) by ImageNet's mean and standard deviation."""
    mean, std = torch.tensor([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]], device=images.device)[..., None, None]
    return (images.float() - mean) / std


def create_image_backbone(
    name: str, pretrained: bool, weights: Path | None, image_px: int, blocks: int | None, tuned_blocks: int
) -> Any:
    """Return a backbone without a classifier.

    A transformer is truncated to its first `blocks` blocks, of which only the last `tuned_blocks` are trainable.
    """
    if not name.startswith("vit_"):
        return create_backbone(name, pretrained, weights, num_classes=0)
    backbone = create_backbone(
        name, pretrained, weights, num_classes=0, img_size=image_px, global_pool="avg", fc_norm=False
    )
    backbone.blocks, backbone.norm = backbone.blocks[:blocks], nn.Identity()
    backbone.requires_grad_(False)
    backbone.blocks[max(0, len(backbone.blocks) - tuned_blocks) :].requires_grad_(True)
    return backbone
