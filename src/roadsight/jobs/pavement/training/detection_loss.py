"""Losses of the detection network, for data in which each image labels only some of the classes."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as compute_cross_entropy
from torch.nn.functional import cosine_similarity, one_hot, softplus

from roadsight.jobs.pavement.classes import CLASS_OF_BOX_CLASS, CLASSES, LABEL_CLASSES, MANHOLE, POTHOLE
from roadsight.jobs.pavement.network_output import (
    BOX_LOGITS,
    BOX_OFFSETS,
    BOX_SCALE_PX,
    BOX_SHIFT_PX,
    MAX_BOX_OFFSET,
    OBLIQUE_LOGIT,
    PEAK_CELL_COUNT,
    PRESENCE_LOGITS,
    ROAD_LOGIT,
    STRIDE_PX,
)
from roadsight.training.losses.regions import compute_masked_label_loss

MAX_POSITIVE_CELL_COUNT = 10
BOX_WEIGHT = 3


def compute_label_loss(output: Tensor, batch: Mapping[str, Tensor]) -> Tensor:
    """`batch` is a collated output of DetectionSampler. A class has no loss on cells where it is not labelled."""
    centres, cells = compute_cell_centres(output), output.float().flatten(2)
    box_classes, boxes = batch["boxes"][..., 0].long(), batch["boxes"][..., 1:]
    class_of_box_class = torch.tensor(CLASS_OF_BOX_CLASS, device=output.device)
    half_sides = ((boxes[..., 2:] - boxes[..., :2]) / 2).clamp(min=STRIDE_PX / 2 + 1)
    distances = (centres - (boxes[..., None, :2] + boxes[..., None, 2:]) / 2).abs() - half_sides[:, :, None]
    distances = distances.amax(-1).masked_fill((box_classes < 0)[..., None], torch.inf)  # (batch, boxes, cells)

    logits, predicted = cells[:, BOX_LOGITS], decode_boxes(cells, centres)
    targets, target_boxes = assign_targets(logits, predicted, box_classes, boxes, distances < 0)
    negative_weights = batch["negative_weights"].flatten(2)
    # A cell that predicts another class's box is known to be neither a pothole nor a manhole cover.
    is_exclusive = ((class_of_box_class == POTHOLE) | (class_of_box_class == MANHOLE))[:, None]
    is_labelled = (targets > 0) | ((targets.amax(1, keepdim=True) > 0) & is_exclusive)
    weights = torch.where(is_labelled, 1, negative_weights[:, class_of_box_class])
    normalizer = targets.sum().clamp(min=len(output))
    class_loss = compute_cross_entropy(logits, targets, weights, reduction="sum") / normalizer
    box_loss = ((1 - compute_iou(predicted, target_boxes, generalized=True)) * targets.sum(1)).sum() / normalizer

    presence = cells[:, PRESENCE_LOGITS]
    memberships = one_hot(class_of_box_class[box_classes.clamp(min=0)], len(LABEL_CLASSES))[..., : len(CLASSES)].float()
    is_background = (memberships.mT @ (distances < STRIDE_PX).float()) == 0
    background_loss = (softplus(presence) * is_background * negative_weights[:, : len(CLASSES)]).mean()
    is_inside = (distances < 0).float()
    foreground_losses = ((memberships @ softplus(-presence)) * is_inside).sum(-1) / is_inside.sum(-1).clamp(min=1)
    frame_loss = compute_masked_label_loss(pool_presence_logits(cells), batch["labels"])
    presence_loss = 2 * frame_loss + 15 * background_loss + 0.3 * foreground_losses.sum() / len(output)

    road_loss = compute_masked_label_loss(cells[:, ROAD_LOGIT], batch["road"].flatten(1))
    view_loss = compute_masked_label_loss(cells[:, OBLIQUE_LOGIT], batch["oblique"].flatten(1))
    return class_loss + BOX_WEIGHT * box_loss + presence_loss + road_loss + 0.5 * view_loss


def compute_distillation_loss(output: Tensor, teacher_output: Tensor, weights: Tensor | None = None) -> Tensor:
    """Match the teacher's outputs. `weights`, (batch, LABEL_CLASSES, rows, columns), limits that to some cells."""
    centres = compute_cell_centres(output)
    cells, teacher_cells = output.float().flatten(2), teacher_output.detach().float().flatten(2)
    targets = teacher_cells.sigmoid()
    weights = torch.ones_like(cells[:, : len(LABEL_CLASSES)]) if weights is None else weights.flatten(2)
    box_class_weights, presence_weights = weights[:, list(CLASS_OF_BOX_CLASS)], weights[:, : len(CLASSES)]
    losses = compute_cross_entropy(cells, targets, reduction="none")
    class_loss = (losses[:, BOX_LOGITS] * box_class_weights).sum() / targets[:, BOX_LOGITS].sum().clamp(min=len(output))
    box_weights = (targets[:, BOX_LOGITS] * box_class_weights).amax(1)
    box_weights = box_weights * (box_weights > 0.02)
    iou = compute_iou(decode_boxes(cells, centres), decode_boxes(teacher_cells, centres), generalized=True)
    box_loss = ((1 - iou) * box_weights).sum() / box_weights.sum().clamp(min=len(output))
    frame_targets = pool_presence_logits(teacher_cells).sigmoid()
    frame_loss = compute_cross_entropy(pool_presence_logits(cells), frame_targets, presence_weights.mean(2))
    presence_loss = 2 * frame_loss + 15 * (losses[:, PRESENCE_LOGITS] * presence_weights).mean()
    return class_loss + BOX_WEIGHT * box_loss + presence_loss + losses[:, ROAD_LOGIT:].mean()


def compute_feature_loss(projected: Tensor, teacher_features: Tensor) -> Tensor:
    """Cosine distance to the teacher's features, less their mean over the batch."""
    features = teacher_features.detach().float()
    return 1 - cosine_similarity(projected.float(), features - features.mean((0, 2, 3), keepdim=True)).mean()


@torch.no_grad()
def assign_targets(
    logits: Tensor, predicted: Tensor, box_classes: Tensor, boxes: Tensor, is_inside: Tensor
) -> tuple[Tensor, Tensor]:
    """Task-aligned assignment (Feng et al. 2021). Return the soft class targets and each cell's target box."""
    class_indices = box_classes.clamp(min=0)[..., None].expand_as(is_inside)
    iou = compute_iou(predicted[:, None], boxes[:, :, None])
    alignment = (logits.sigmoid().gather(1, class_indices).sqrt() * iou**6 + 1e-30) * is_inside
    is_positive = is_inside & (alignment >= alignment.topk(MAX_POSITIVE_CELL_COUNT).values[..., -1:])
    box_indices = torch.where(is_positive, iou, -1).argmax(1, keepdim=True)
    is_positive = is_positive & (box_indices == torch.arange(boxes.shape[1], device=boxes.device)[:, None])
    alignment = alignment * is_positive
    quality = alignment / (alignment.amax(-1, keepdim=True) + 1e-30) * (iou * is_positive).amax(-1, keepdim=True)
    targets = torch.zeros_like(logits).scatter(1, class_indices.gather(1, box_indices), quality.gather(1, box_indices))
    return targets, boxes.gather(1, box_indices[:, 0, :, None].expand(-1, -1, 4))


def compute_cell_centres(output: Tensor) -> Tensor:
    """Return x and y in pixels, with shape (cells, 2)."""
    rows, columns = torch.meshgrid(*(torch.arange(n, device=output.device) for n in output.shape[2:]), indexing="ij")
    return (torch.stack([columns, rows], -1).flatten(0, 1) + 0.5) * STRIDE_PX


def decode_boxes(cells: Tensor, centres: Tensor) -> Tensor:
    """`cells` is (batch, channels, cells). Return (batch, cells, 4)."""
    distances = cells[:, BOX_OFFSETS].mT.clamp(max=MAX_BOX_OFFSET).exp() * BOX_SCALE_PX - BOX_SHIFT_PX
    return torch.cat([centres - distances[..., :2], centres + distances[..., 2:]], -1)


def pool_presence_logits(cells: Tensor) -> Tensor:
    return cells[:, PRESENCE_LOGITS].topk(PEAK_CELL_COUNT).values.mean(-1)


def compute_iou(first: Tensor, second: Tensor, generalized: bool = False) -> Tensor:
    intersection = _compute_areas(first[..., :2].maximum(second[..., :2]), first[..., 2:].minimum(second[..., 2:]))
    union = sum((_compute_areas(box[..., :2], box[..., 2:]) for box in (first, second)), 1e-4 - intersection)
    if not generalized:
        return intersection / union
    hull = _compute_areas(first[..., :2].minimum(second[..., :2]), first[..., 2:].maximum(second[..., 2:])) + 1e-4
    return intersection / union - (hull - union) / hull


def _compute_areas(low: Tensor, high: Tensor) -> Tensor:
    sides = (high - low).clamp(min=0)
    return sides[..., 0] * sides[..., 1]
