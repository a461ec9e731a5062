"""The hyperparameters of pavement training."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from roadsight.inference.bundle import ModelBundle
from roadsight.io.documents import validate_model
from roadsight.training.recipes import ENCODER, Recipe


class PavementRecipe(Recipe):
    paper_overrides: ClassVar[dict[str, Any]] = {
        "network": "sparse",
        "backbone": "hrnet_w18.ms_aug_in1k",
        "image_px": 512,
        "l1_weight": 1,
        "optimizer": "adam",
        "learning_rate": 3e-4,
        "weight_decay": 0,
        "batch_size": 8,
        "int8": False,
    }
    main_score: ClassVar[str] = "mean F1"

    network: Literal["detector", "dense", "plain", "sparse"] = "dense"
    """`dense` predicts heatmaps and outlines. `detector` trains only the detection network of a `dense` initial model,
    and adds one if it has none. The others classify whole frames."""
    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    overview_backbone: str = "mobilenetv3_large_100.ra_in1k"
    """The backbone of the low-resolution network of a `dense` model. Empty for a model without one."""
    overview_weights: Path | None = None
    """A local safetensors file for `overview_backbone`."""
    frozen: Literal["close", "overview"] | None = None
    """What retains its initial weights: `close` is the outline side, `overview` the detection or overview network."""
    image_px: int = Field(320, ge=64, multiple_of=32)
    """The side of a training crop."""
    teacher: str | None = None
    """A timm vision transformer that is trained first, and then distilled into the detection network."""
    teacher_weights: Path | None = None
    """A local safetensors file for `teacher`."""
    gentle: bool | None = None
    """Whether augmentation is light. By default it is when a pavement model is fine-tuned."""
    simulated_share: float = Field(0.1, ge=0, le=1)
    """The fraction of simulated crops."""
    outline_share: float = Field(0.3, gt=0, le=1)
    """The fraction of a batch that trains the segmentation network."""
    settling_margin: float | None = Field(None, gt=0)
    """Where each overview logit is this far from its threshold, inference skips the full-resolution network."""
    sparse_module: bool = False
    """Whether a dense model has the paper's sparse module on its finest features."""
    l1_weight: float = Field(0, ge=0)
    """The weight of the sparse module's L1 term."""
    sparse_threshold: float = Field(0.1, ge=0)
    """The sparse module zeroes activations up to this value."""

    @property
    def is_classifier(self) -> bool:
        return self.network in ("plain", "sparse")

    @property
    def has_overview(self) -> bool:
        return not self.is_classifier and bool(self.overview_backbone)

    @model_validator(mode="after")
    def check_networks(self) -> Self:
        if self.network == "dense" and self.frozen == "close" and not self.overview_backbone:
            raise ValueError('with no overview_backbone, frozen = "close" leaves no network to train')
        if self.teacher and self.network != "detector":
            raise ValueError(f'a teacher needs network = "detector", not "{self.network}"')
        return self

    def adapt_to(self, initial_model: ModelBundle) -> Self:
        if initial_model.card.job == ENCODER:
            return self
        initial_recipe = initial_model.card.recipe
        has_overview = self.overview_backbone and initial_model.has_file("overview.onnx")
        changes = {
            "overview_backbone": initial_recipe["overview_backbone"] if has_overview else "",
            "gentle": self.gentle is not False,
            "sparse_module": initial_recipe.get("sparse_module", False),
        }
        return validate_model(type(self), self.model_dump() | changes, initial_model.path)


RECIPE_TYPE = PavementRecipe
