"""Whole-frame classifiers: the pavement paper's HRNet with the sparse feature module, and its plain baselines."""

from typing import Any

import torch
from torch import Tensor, nn

from roadsight.training.networks.backbones import normalize_brightness

DILATIONS = (1, 2, 4, 8)


class SparseModule(nn.Module):
    """A 1 x 1 convolution, max pooling with a threshold, and then parallel dilated convolutions."""

    def __init__(self, channels: int, threshold: float) -> None:
        super().__init__()
        self.threshold = threshold
        self.projection = nn.Conv2d(channels, channels, 1)
        self.dilated = nn.ModuleList(
            nn.Conv2d(channels, channels, 3, padding=d, dilation=d, bias=False) for d in DILATIONS
        )
        self.fusion = nn.Conv2d(channels * len(DILATIONS), channels, 1)

    def select_points(self, features: Tensor) -> Tensor:
        pooled = nn.functional.max_pool2d(self.projection(features), 3, 1, 1)
        return pooled * (pooled > self.threshold)

    def forward(self, features: Tensor) -> Tensor:
        points = self.select_points(features)
        fused: Tensor = self.fusion(torch.cat([branch(points).relu() for branch in self.dilated], 1))
        return features + fused

    def get_dilated_weights(self) -> Tensor:
        return torch.cat([weight.flatten() for weight in self.dilated.parameters()])


def compute_sparse_l1(network: nn.Module) -> Tensor | int:
    """Return the L1 norm of the dilated weights (equation 2), or 0 for a network without the module."""
    return sum(
        module.get_dilated_weights().abs().sum() for module in network.modules() if isinstance(module, SparseModule)
    )


def compute_log_odds(logits: Tensor) -> Tensor:
    """Convert softmax logits (batch, classes), with an implicit logit of 0 for sound road, to one-vs-rest log-odds."""
    all_logits = nn.functional.pad(logits, (0, 1))
    is_same_class = torch.eye(logits.shape[1], all_logits.shape[1], device=logits.device) > 0
    return logits - all_logits[:, None].masked_fill(is_same_class, -torch.inf).logsumexp(2)


class Classifier(nn.Module):
    """Any timm backbone, averaged over the frame. Its heatmap is the class activation map."""

    def __init__(
        self, backbone: Any, class_count: int, sparse_threshold: float | None = None, is_single_label: bool = False
    ) -> None:
        super().__init__()
        self.backbone, self.is_single_label = backbone, is_single_label
        self.head = nn.Conv2d(backbone.num_features, class_count, 1)
        self.sparse = None
        if sparse_threshold is not None:
            # On the finest branch, at the input of the last stage.
            self.sparse = SparseModule(backbone.stage4_cfg["num_channels"][0], sparse_threshold)
            backbone.stage4[0].branches[0].register_forward_pre_hook(self._apply_sparse_module)

    def _apply_sparse_module(self, _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        assert self.sparse is not None
        return self.sparse.forward(inputs[0])

    def forward(self, grey: Tensor) -> tuple[Tensor, Tensor]:
        """Map uint8 (batch, 1, rows, columns) to the heatmap and the log-odds of each class, (batch, classes)."""
        heatmap = self.head(self.backbone.forward_features(normalize_brightness(grey)))
        logits = heatmap.mean((2, 3))
        return heatmap, compute_log_odds(logits) if self.is_single_label else logits
