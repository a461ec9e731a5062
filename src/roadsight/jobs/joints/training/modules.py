"""The search and band networks with their losses."""

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, smooth_l1_loss

from roadsight.jobs.joints.band import SEARCH_STRIDE
from roadsight.jobs.joints.classes import JOINT_TYPES
from roadsight.jobs.joints.training.samples import CHANNEL_CLASSES, UNKNOWN_TYPE
from roadsight.jobs.joints.training.unet import GreyUNet
from roadsight.training.losses.regions import compute_dice_loss
from roadsight.training.trainer import Batch, TrainingModule

CHANNEL_WEIGHTS = (1.0, 4.0, 3.0, 1.0)


class BandTrainingModule(TrainingModule):
    def __init__(self) -> None:
        super().__init__()
        search = GreyUNet((16, 24, 48, 64, 80), 1 + len(JOINT_TYPES), SEARCH_STRIDE)
        band = GreyUNet((16, 32, 48, 64, 96), len(CHANNEL_CLASSES), 1, has_row_context=True)
        self.network = nn.ModuleDict({"search": search, "band": band})

    def compute_loss(self, batch: Batch, progress: float) -> Tensor:
        return self._compute_search_loss(batch) + self._compute_band_loss(batch, progress)

    def _compute_search_loss(self, batch: Batch) -> Tensor:
        logits = self.network["search"](batch["search"]).float()
        valid = batch["search_valid"].float()
        targets = batch["search_targets"] * valid
        entropy = binary_cross_entropy_with_logits(logits[:, 0], targets, valid)
        dice = compute_dice_loss(logits[:, :1].sigmoid() * valid[:, None], targets[:, None]).mean()
        types = batch["joint_type"][:, None, None].expand_as(targets).masked_fill(targets == 0, UNKNOWN_TYPE)
        type_loss = cross_entropy(logits[:, 1:], types, reduction="sum") / (types != UNKNOWN_TYPE).sum().clamp(min=1)
        return 2 * entropy + dice + 0.3 * type_loss

    def _compute_band_loss(self, batch: Batch, progress: float) -> Tensor:
        logits = self.network["band"](batch["band"]).float()
        valid = batch["band_valid"][:, None].float()
        targets, probabilities = batch["band_targets"].permute(0, 3, 1, 2) / 255 * valid, logits.sigmoid() * valid
        entropies = binary_cross_entropy_with_logits(logits, targets, valid, reduction="none").mean((0, 2, 3))
        entropy = (entropies * entropies.new_tensor(CHANNEL_WEIGHTS)).sum()
        # The reported value is the open length of a column, so that has a loss term of its own.
        length_loss = smooth_l1_loss(probabilities[:, 1].sum(1), targets[:, 1].sum(1), reduction="none").log1p().mean()
        return (
            entropy + 0.3 * compute_dice_loss(probabilities, targets).mean() + 0.3 * min(1, progress * 4) * length_loss
        )
