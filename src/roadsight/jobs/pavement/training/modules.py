"""Training modules of the heatmap networks and of the whole-frame classifiers."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, max_pool2d, pad

from roadsight.core.errors import InputError
from roadsight.jobs.pavement.classes import CLASSES, CRACK
from roadsight.jobs.pavement.network_output import PEAK_CELL_COUNT, STRIDE_PX
from roadsight.jobs.pavement.training.heatmap_networks import HeatmapNetwork, OutlineNetwork
from roadsight.jobs.pavement.training.recipe import PavementRecipe
from roadsight.jobs.pavement.training.sparse import Classifier, compute_sparse_l1
from roadsight.training.losses.regions import (
    PRESENT,
    compute_masked_label_loss,
    compute_pixel_loss,
    compute_projection_loss,
)
from roadsight.training.networks.backbones import create_backbone
from roadsight.training.trainer import Batch, TrainingModule

OUTLINE_WEIGHTS = (2.0, 0.4, 0.6, 0.4)


class HeatmapTrainingModule(TrainingModule):
    def __init__(self, recipe: PavementRecipe, pretrained: bool) -> None:
        super().__init__()
        stages: dict[str, Any] = {"features_only": True, "out_indices": (-3, -2, -1)}
        backbone = create_backbone(recipe.backbone, pretrained, recipe.backbone_weights, in_chans=1, **stages)
        heatmap = HeatmapNetwork(backbone, recipe.sparse_threshold if recipe.sparse_module else None)
        self.network, self.l1_weight = nn.ModuleDict({"heat": heatmap, "outline": OutlineNetwork()}), recipe.l1_weight
        self.frozen_modules: list[nn.Module] = []
        if recipe.has_overview:
            backbone = create_backbone(
                recipe.overview_backbone, pretrained, recipe.overview_weights, "overview_weights", **stages
            )
            self.network["overview"] = HeatmapNetwork(backbone)
            if recipe.pretrained:
                self.frozen_modules = [module.requires_grad_(False) for module in _list_first_stages(backbone)]
        self.outline_share = recipe.outline_share

    def get_lr_multiplier(self, parameter_name: str) -> float:
        return 0.5 if "backbone" in parameter_name else 1.0

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.frozen_modules:
            module.eval()
        return self

    def compute_loss(self, batch: Any, progress: float) -> Tensor:
        losses = []
        for name, crops in batch.items():
            network = self.network["heat" if name == "close" else name]
            heatmap, features = network(crops["pixels"].contiguous(memory_format=torch.channels_last))
            cell_states = max_pool2d(crops["states"].permute(0, 3, 1, 2).float(), STRIDE_PX)
            losses.append(_compute_heatmap_loss(heatmap.float(), cell_states, crops))
            if name == "close":
                losses.append(self._compute_outline_loss(crops, cell_states, features))
        return torch.stack(losses).sum() + self.l1_weight * compute_sparse_l1(self.network)

    def _compute_outline_loss(self, crops: Batch, cell_states: Tensor, features: Tensor) -> Tensor:
        """Outlines are expensive, so only a fraction of the batch trains them, with priority for crack masks."""
        priorities = (cell_states[:, CRACK].amax((1, 2)) == PRESENT) * 0.4 + torch.rand(
            len(features), device=features.device
        )
        selected = priorities.topk(max(2, round(len(features) * self.outline_share))).indices
        outline = self.network["outline"](crops["pixels"][selected], features[selected]).float()
        states = crops["states"][selected].permute(0, 3, 1, 2).contiguous()
        by_class = compute_pixel_loss(outline, states) + 0.3 * compute_projection_loss(outline, states)
        return (by_class * by_class.new_tensor(OUTLINE_WEIGHTS)).mean()


class ClassifierTrainingModule(TrainingModule):
    """With at most one class per image, the loss is the paper's cross-entropy, with a logit of 0 for sound road."""

    def __init__(self, recipe: PavementRecipe, pretrained: bool, is_single_label: bool) -> None:
        super().__init__()
        if recipe.network == "sparse" and not recipe.backbone.startswith("hrnet"):
            raise InputError(f'The sparse module needs an HRNet, not "{recipe.backbone}". Correct the recipe.')
        backbone = create_backbone(recipe.backbone, pretrained, recipe.backbone_weights, in_chans=1, num_classes=0)
        threshold = recipe.sparse_threshold if recipe.network == "sparse" else None
        self.network = Classifier(backbone, len(CLASSES), threshold, is_single_label)
        self.l1_weight = recipe.l1_weight

    def compute_loss(self, batch: Batch, progress: float) -> Tensor:
        logits, labels = self.network(batch["pixels"])[0].float().mean((2, 3)), batch["labels"]
        if self.network.is_single_label:
            loss = cross_entropy(pad(logits, (1, 0)), torch.cat([1 - labels.sum(1, keepdim=True), labels], 1))
        else:
            loss = compute_masked_label_loss(logits, labels)
        return loss + self.l1_weight * compute_sparse_l1(self.network)


def _list_first_stages(backbone: Any) -> list[nn.Module]:
    """Return the layers up to stride 8. They take half of the training time, and need no fine-tuning."""
    last = backbone.feature_info.module_name()[0].split(".")[:2]
    layers = list(backbone.named_modules())
    end = max((index for index, (name, _) in enumerate(layers) if name.split(".")[: len(last)] == last), default=0)
    return [
        module for _, module in layers[: end + 1] if not list(module.children()) or isinstance(module, nn.BatchNorm2d)
    ]


def _pool_peak_logits(heatmap: Tensor) -> Tensor:
    return heatmap[:, : len(CLASSES)].flatten(2).topk(PEAK_CELL_COUNT).values.mean(2)


def _compute_heatmap_loss(heatmap: Tensor, cell_states: Tensor, batch: Batch) -> Tensor:
    distress, image_logits = heatmap[:, : len(CLASSES)], heatmap[:, len(CLASSES) :].mean((2, 3))
    cells = (
        0.4 * compute_pixel_loss(distress, cell_states) + 0.5 * compute_projection_loss(distress, cell_states)
    ).mean()
    return (
        cells
        + 1.5 * compute_masked_label_loss(_pool_peak_logits(heatmap), batch["labels"])
        + 0.4 * compute_masked_label_loss(image_logits, batch["image_labels"])
    )
