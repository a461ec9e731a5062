"""The hyperparameters of grader training."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator
from timm.models import is_model_in_modules

from roadsight.core.errors import InputError
from roadsight.inference.bundle import ModelBundle
from roadsight.training.recipes import DINOV2_SMALL, ENCODER, Recipe

TRANSFORMER_NETWORKS = ("panel", "tokens")
DEFAULT_BLOCKS, DEFAULT_TUNED_BLOCKS = 8, 2


class GradeRecipe(Recipe):
    paper_overrides: ClassVar[dict[str, Any]] = {
        "network": "corabn",
        "backbone": "resnet50.a1_in1k",
        "optimizer": "sgd",
        "learning_rate": 0.01,
        "decay": "steps",
        "weight_decay": 1e-4,
        "epochs": 30,
        "least_samples": 0,
        "int8": False,
    }
    main_score: ClassVar[str] = "macro F1"
    has_custom_classes: ClassVar[bool] = True

    network: Literal["panel", "tokens", "plain", "abn", "corabn"] = "panel"
    """The architecture."""
    backbone: str = DINOV2_SMALL
    image_px: int = Field(224, ge=28)
    """The side of the square input."""
    epochs: int = Field(6, ge=0)
    least_samples: int = Field(400, ge=0)
    blocks: int = Field(DEFAULT_BLOCKS, ge=1)
    """The number of transformer blocks that a `tokens` network retains."""
    tuned_blocks: int = Field(DEFAULT_TUNED_BLOCKS, ge=0)
    """The number of final retained blocks that a `tokens` network trains."""
    encoder_modules: list[Literal["extractor", "attention", "perception"]] = ["extractor", "attention", "perception"]
    """The modules of ABN and CorABN that are initialized from a pretrained encoder."""
    perception_weight: float = Field(1.0, ge=0)
    """The weight of the perception branch's loss in ABN and CorABN."""
    correlation_weight: float = Field(0.2, ge=0)
    """The weight of CorABN's correlation loss."""

    @model_validator(mode="after")
    def check_block_keys(self) -> Self:
        if self.network == "panel" and (self.blocks, self.tuned_blocks) != (DEFAULT_BLOCKS, DEFAULT_TUNED_BLOCKS):
            raise ValueError('blocks and tuned_blocks apply only with network = "tokens"')
        return self

    @property
    def uses_transformer(self) -> bool:
        return self.network in TRANSFORMER_NETWORKS

    def supports_backbone(self, name: str) -> bool:
        if self.network == "plain":
            return not name.startswith("vit_")
        return name.startswith("vit_") if self.uses_transformer else is_model_in_modules(name, ["resnet"])

    def adapt_to(self, initial_model: ModelBundle) -> Self:
        initial_recipe, changes = initial_model.card.recipe, {}
        if initial_model.card.job == ENCODER and not self.supports_backbone(initial_recipe["backbone"]):
            raise InputError(
                f"{initial_model.path} is a {initial_recipe['backbone']} encoder, and the {self.network} network needs "
                f"a backbone like {self.backbone}. Give pretrain and train the same recipe: both fast (the default), "
                "or both paper."
            )
        if self.uses_transformer and initial_recipe.get("network") in TRANSFORMER_NETWORKS:
            changes["network"] = initial_recipe["network"]
        if changes.get("network", self.network) == "tokens":
            changes["blocks"] = min(self.blocks, initial_recipe.get("blocks", self.blocks))
        return self.model_copy(update=changes)


RECIPE_TYPE = GradeRecipe
