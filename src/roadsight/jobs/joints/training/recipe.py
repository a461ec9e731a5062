"""The hyperparameters of joint training."""

import math
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from roadsight.training.recipes import Optimizer, Recipe


class JointsRecipe(Recipe):
    paper_overrides: ClassVar[dict[str, Any]] = {
        "network": "cascade",
        "backbone": "mobilenetv4_conv_small.e2400_r224_in1k",
        "window_px": 128,
        "unet_encoder": "plain",
        "crop_px": 128,
        "l2_weight": 1e-4,
        "dice_weight": 1,
        "learning_rate": 4e-3,
        "weight_decay": 0,
        "epochs": 50,
        "int8": False,
        "least_samples": 1200,
    }
    """The paper's method at a size that a CPU can train. docs/papers.md lists the published values."""
    main_score: ClassVar[str] = "scans right"

    network: Literal["bands", "cascade", "classical"] = "bands"
    """The method. The keys from `unet_encoder` on apply only to `cascade`."""
    optimizer: Optimizer = "muon"
    learning_rate: float = Field(3e-3, gt=0)
    batch_size: int = Field(12, ge=2)
    least_samples: int = Field(400, ge=0)
    validation_share: float = Field(0.1, gt=0, lt=1)
    unet_encoder: str = "efficientnet_b0"
    """The timm encoder of the U-Nets, or `plain` for a small U-Net of standard convolutions."""
    unet_pretrained: bool = False
    """Whether `unet_encoder` starts from its published weights."""
    unet_weights: Path | None = None
    """A local safetensors file for `unet_encoder`."""
    unet_channels: int = Field(256, ge=8)
    """The channel count of the first decoder level of a timm encoder. Each later level has half as many."""
    unets: Literal[1, 2] = 2
    """The number of U-Nets."""
    window_px: int = Field(224, ge=32, multiple_of=32)
    """The input side of the window classifier."""
    window_optimizer: Optimizer = "adam"
    """The optimizer of the window classifier."""
    window_learning_rate: float = Field(5e-4, gt=0)
    """The peak learning rate of the window classifier."""
    window_epoch_fraction: float = Field(0.2, gt=0)
    """The window classifier's number of epochs, relative to `epochs`."""
    mask_px: int = Field(512, ge=64, multiple_of=32)
    """The input and output side of the U-Nets."""
    crop_px: int | None = Field(None, ge=64, multiple_of=32)
    """The side of the U-Nets' training crops. By default they train on the complete mask."""
    l2_weight: float = Field(0, ge=0)
    """The weight of the L2 term."""
    dice_weight: float = Field(0, ge=0)
    """The weight of a Dice loss on the gap mask, which the paper does not have."""

    def split_cascade_stages(self) -> tuple[Self, Self]:
        """Return the recipes of the window classifier and of the U-Nets, which share `time_limit_min`."""
        shared = {"time_limit_min": self.time_limit_min and self.time_limit_min / 2}
        window_values = {
            "optimizer": self.window_optimizer,
            "learning_rate": self.window_learning_rate,
            "epochs": math.ceil(self.epochs * self.window_epoch_fraction),
        }
        return self.model_copy(update=shared | window_values), self.model_copy(update=shared)


RECIPE_TYPE = JointsRecipe
