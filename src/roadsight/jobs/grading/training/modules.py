"""The grading networks with their losses."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from roadsight.core.errors import InputError
from roadsight.jobs.grading.training.losses import compute_correlation_loss, compute_ordinal_loss
from roadsight.jobs.grading.training.networks import (
    FOLD_COUNT,
    AttentionBranchNetwork,
    EnsembleGrader,
    PlainGrader,
    TokenGrader,
)
from roadsight.jobs.grading.training.recipe import GradeRecipe
from roadsight.training.networks.backbones import TRANSFORMER_LR_MULTIPLIER, create_image_backbone
from roadsight.training.trainer import Batch, TrainingModule

DEPTH_LOGITS_LR_MULTIPLIER = 30.0


class GradingTrainingModule(TrainingModule):
    class_weights: Tensor

    def __init__(self, recipe: GradeRecipe, pretrained: bool, feature_count: int, class_counts: Tensor) -> None:
        """`class_counts` holds the number of training images of each grade."""
        super().__init__()
        if not recipe.supports_backbone(recipe.backbone):
            raise InputError(
                f'The {recipe.network} network cannot be built on "{recipe.backbone}". Correct the recipe.'
            )
        blocks = (None, 0) if recipe.network == "panel" else (recipe.blocks, recipe.tuned_blocks)
        backbone = create_image_backbone(recipe.backbone, pretrained, recipe.backbone_weights, recipe.image_px, *blocks)
        self.recipe = recipe
        self.network: nn.Module
        if recipe.network == "plain":
            self.network = PlainGrader(backbone, len(class_counts))
        else:
            network_type = {"panel": EnsembleGrader, "tokens": TokenGrader}.get(recipe.network, AttentionBranchNetwork)
            self.network = network_type(backbone, feature_count, len(class_counts))
        weights = class_counts.clamp(min=1) ** -0.5  # Rare grades are often the severe ones.
        self.register_buffer("class_weights", weights * class_counts.sum() / (weights * class_counts).sum())

    def get_lr_multiplier(self, parameter_name: str) -> float:
        if parameter_name.endswith("depth_logits"):
            return DEPTH_LOGITS_LR_MULTIPLIER
        return TRANSFORMER_LR_MULTIPLIER if self.recipe.network == "tokens" and "backbone" in parameter_name else 1.0

    def compute_loss(self, batch: Batch, progress: float) -> Tensor:
        if isinstance(self.network, EnsembleGrader):
            return self._compute_ensemble_loss(self.network, batch)
        if isinstance(self.network, AttentionBranchNetwork):
            return self._compute_abn_loss(self.network, batch)
        logits = self.network(batch["image"], batch["tabular_features"])[0].float()
        if self.recipe.network == "tokens":
            return compute_ordinal_loss(logits, batch["grade"], self.class_weights)
        return cross_entropy(logits, batch["grade"])

    def _compute_abn_loss(self, network: AttentionBranchNetwork, batch: Batch) -> Tensor:
        grades, recipe = batch["grade"], self.recipe
        (logits, _, _), attention_logits, visual_features = network.run_branches(batch["image"])
        loss = cross_entropy(attention_logits, grades) + recipe.perception_weight * cross_entropy(logits, grades)
        if recipe.network == "abn":
            return loss
        correlation_loss = compute_correlation_loss(visual_features, network.tabular_encoder(batch["tabular_features"]))
        return loss + recipe.correlation_weight * correlation_loss

    def _compute_ensemble_loss(self, network: EnsembleGrader, batch: Batch) -> Tensor:
        """Each fold model trains on the other folds. The depth weights train on out-of-fold predictions."""
        grades = batch["grade"]
        logits = network.classify_tokens(batch["tokens"].float(), batch["tabular_features"])[0].float()
        is_held_out = batch["fold"][:, None] == torch.arange(FOLD_COUNT, device=grades.device)
        head_labels = grades.repeat_interleave(2 * (~is_held_out).sum(1))
        loss = compute_ordinal_loss(logits[~is_held_out].flatten(0, 1), head_labels, self.class_weights)
        if not is_held_out.any():
            return loss
        mixed_logits = network.mix_depths(logits[is_held_out].detach())
        return loss + compute_ordinal_loss(mixed_logits, grades[is_held_out.any(1)], self.class_weights)
