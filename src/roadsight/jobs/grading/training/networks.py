"""Grading networks.

Each takes uint8 images (batch, 3, side, side) and tabular features (batch, values). It returns logits (batch, grades),
an attention map (batch, rows, columns) and an embedding (batch, values).
"""

import copy
import math
from itertools import pairwise
from typing import Any, cast

import torch
from torch import Tensor, nn

from roadsight.training.networks.backbones import build_convolution, normalize_imagenet

Outputs = tuple[Tensor, Tensor, Tensor]
HIDDEN_SIZE = 128
FOLD_COUNT = 5
RETAINED_PATCH_FRACTION = 0.3
CORRELATION_SIZE = 8
CLASS_DEPENDENT_MODULES = ("classifier", "class_maps", "attention_classifier", "attention_head")
FIELD_DEPENDENT_MODULES = ("tabular_encoder",)


class TokenHead(nn.Module):
    """Combines attention, mean and max pooling of patch tokens, since a defect may be local or cover the surface."""

    def __init__(self, token_size: int, feature_count: int, grade_count: int) -> None:
        super().__init__()
        self.projection = nn.Sequential(nn.BatchNorm1d(token_size), nn.Linear(token_size, HIDDEN_SIZE), nn.GELU())
        self.patch_scorer = nn.Linear(HIDDEN_SIZE, 1)
        self.tabular_encoder = nn.Linear(feature_count, 3 * HIDDEN_SIZE, bias=False)
        nn.init.zeros_(self.tabular_encoder.weight)
        self.classifier = nn.Sequential(nn.Dropout(0.2), nn.Linear(3 * HIDDEN_SIZE, grade_count))

    def classify_tokens(self, tokens: Tensor, tabular_features: Tensor) -> Outputs:
        """Map tokens (batch, patches, size) to logits, attention weights (batch, patches) and pooled features."""
        patches = self.projection(tokens.flatten(0, 1)).unflatten(0, tokens.shape[:2])
        weights = self.patch_scorer(patches).softmax(1)
        pooled = torch.cat([(weights * patches).sum(1), patches.mean(1), patches.amax(1)], 1)
        return self.classifier(pooled + self.tabular_encoder(tabular_features)), weights[..., 0], pooled


class TokenGrader(TokenHead):
    """The `tokens` network: one head on a partly fine-tuned transformer."""

    def __init__(self, backbone: Any, feature_count: int, grade_count: int) -> None:
        super().__init__(backbone.num_features, feature_count, grade_count)
        self.backbone = backbone

    def forward(self, images: Tensor, tabular_features: Tensor) -> Outputs:
        tokens = self.backbone.forward_features(normalize_imagenet(images))[:, self.backbone.num_prefix_tokens :]
        logits, weights, pooled = self.classify_tokens(tokens, tabular_features)
        attention = weights.reshape(-1, *self.backbone.patch_embed.grid_size)
        return logits, attention, _build_embedding(tokens.mean(1), pooled)


class PrunedTokenEncoder(nn.Module):
    """A transformer whose second half processes only the patches farthest from the image's mean token."""

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the tokens (batch, 2 depths, retained patches, size), their patch indices, and the mean token."""
        vit, prefix_count = self.backbone, self.backbone.num_prefix_tokens
        half, third = len(vit.blocks) // 2, len(vit.blocks) // 3
        tokens = vit.blocks[:half](vit.norm_pre(vit._pos_embed(vit.patch_embed(normalize_imagenet(images)))))
        normalized = nn.functional.layer_norm(tokens[:, prefix_count:], (vit.num_features,))
        mean_token = normalized.mean(1, keepdim=True)
        retained_count = math.ceil(vit.patch_embed.num_patches * RETAINED_PATCH_FRACTION)
        indices = (normalized - mean_token).square().sum(2).topk(retained_count).indices
        retained = tokens[:, prefix_count:].gather(1, indices[..., None].expand(-1, -1, vit.num_features))
        intermediate = vit.blocks[half:-third](torch.cat([tokens[:, :prefix_count], retained], 1))
        tokens_by_depth = torch.stack([intermediate, vit.blocks[-third:](intermediate)], 1)
        return tokens_by_depth[:, :, prefix_count:], indices, mean_token[:, 0]


class EnsembleGrader(nn.Module):
    """The `panel` network: one model for each cross-validation fold, on a shared frozen transformer.

    A fold model has a head at each of two depths, since some scales depend on texture and others on semantics.
    """

    def __init__(self, backbone: Any, feature_count: int, grade_count: int) -> None:
        super().__init__()
        self.encoder = PrunedTokenEncoder(backbone)
        heads = (TokenHead(backbone.num_features, feature_count, grade_count) for _ in range(2 * FOLD_COUNT))
        self.heads = nn.ModuleList(heads)
        self.depth_logits = nn.Parameter(torch.zeros(2, 1))

    def classify_tokens(self, tokens: Tensor, tabular_features: Tensor) -> list[Tensor]:
        """Return the three outputs of every head, each as (batch, folds, 2 depths, values)."""
        tokens_by_depth = tokens.unbind(1)
        outputs = [
            cast(TokenHead, head).classify_tokens(tokens_by_depth[index % 2], tabular_features)
            for index, head in enumerate(self.heads)
        ]
        return [torch.unflatten(torch.stack(tensors, 1), 1, (FOLD_COUNT, 2)) for tensors in zip(*outputs, strict=True)]

    def mix_depths(self, values: Tensor) -> Tensor:
        return (values * self.depth_logits.softmax(0)).sum(-2)

    def forward(self, images: Tensor, tabular_features: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The fourth output is the logits of each fold model, (batch, folds, grades)."""
        tokens, indices, mean_token = self.encoder(images)
        logits, weights, pooled = self.classify_tokens(tokens, tabular_features)
        grid, fold_logits = self.encoder.backbone.patch_embed, self.mix_depths(logits)
        attention = mean_token.new_zeros(len(images), grid.num_patches)
        attention = attention.scatter(1, indices, self.mix_depths(weights).mean(1)).reshape(-1, *grid.grid_size)
        return fold_logits.mean(1), attention, _build_embedding(mean_token, pooled[:, 0, 0]), fold_logits


def _build_embedding(surface_features: Tensor, defect_features: Tensor) -> Tensor:
    return torch.cat([nn.functional.normalize(features, dim=1) for features in (surface_features, defect_features)], 1)


class PlainGrader(nn.Module):
    """Any convolutional timm network. Its attention map is the mean magnitude of its last features."""

    def __init__(self, backbone: Any, grade_count: int) -> None:
        super().__init__()
        self.backbone, self.classifier = backbone, nn.Linear(backbone.num_features, grade_count)

    def forward(self, images: Tensor, _: Tensor) -> Outputs:
        features = self.backbone.forward_features(normalize_imagenet(images))
        pooled = features.mean((2, 3))
        return self.classifier(pooled), features.abs().mean(1), pooled


class AttentionBranchNetwork(nn.Module):
    """ABN on a ResNet. CorABN adds the correlation of its visual and tabular features to the loss."""

    def __init__(self, resnet: Any, feature_count: int, grade_count: int) -> None:
        super().__init__()
        channel_count = resnet.num_features
        self.extractor = nn.Sequential()
        for name in ("conv1", "bn1", "act1", "maxpool", "layer1", "layer2", "layer3"):
            self.extractor.add_module(name, getattr(resnet, name))
        self.perception, self.attention = resnet.layer4, copy.deepcopy(resnet.layer4)
        for module in self.attention.modules():  # The attention map has the extractor's resolution.
            if isinstance(module, nn.Conv2d):
                module.stride = (1, 1)
            elif isinstance(module, nn.AvgPool2d):
                module.kernel_size = module.stride = 1
        self.class_maps = nn.Sequential(nn.BatchNorm2d(channel_count), build_convolution(channel_count, grade_count, 1))
        self.attention_classifier = nn.Conv2d(grade_count, grade_count, 1)
        self.attention_head = nn.Sequential(
            nn.Conv2d(grade_count, 1, 3, padding=1, bias=False), nn.BatchNorm2d(1), nn.Sigmoid()
        )
        self.classifier = nn.Linear(channel_count, grade_count)
        self.visual_projection = nn.Linear(channel_count, CORRELATION_SIZE)
        layer_sizes = pairwise((feature_count, 64, 32, 16, CORRELATION_SIZE))
        self.tabular_encoder = nn.Sequential(
            *(layer for sizes in layer_sizes for layer in (nn.Linear(*sizes), nn.Sigmoid()))
        )

    def run_branches(self, images: Tensor) -> tuple[Outputs, Tensor, Tensor]:
        """Return the network's outputs, the attention branch's logits, and its visual features."""
        features = self.extractor(normalize_imagenet(images))
        attention_features = self.attention(features)
        class_maps = self.class_maps(attention_features)
        attention = self.attention_head(class_maps)
        pooled = self.perception((1 + attention) * features).mean((2, 3))
        return (
            (self.classifier(pooled), attention[:, 0], pooled),
            self.attention_classifier(class_maps).mean((2, 3)),
            self.visual_projection(attention_features.mean((2, 3))),
        )

    def forward(self, images: Tensor, _: Tensor) -> Outputs:
        return self.run_branches(images)[0]
