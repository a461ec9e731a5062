"""The state of one training run. The output directory is replaced only by a complete model."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import lightning
from pydantic import BaseModel

from roadsight.core.settings import Settings
from roadsight.inference.bundle import ModelBundle, ModelMetadata
from roadsight.inference.onnx_session import Device
from roadsight.inference.staging import MODEL_SUBDIRECTORY
from roadsight.training.fingerprints import compute_cache_key
from roadsight.training.recipes import ENCODER, Recipe
from roadsight.training.trainer import SampleFunction, TrainingModule, fit_module

FINE_TUNING_LR_MULTIPLIER = 0.3
RecipeT = TypeVar("RecipeT", bound=Recipe)

logger = logging.getLogger(__name__)


@dataclass
class TrainingSession(Generic[RecipeT]):
    job: str
    recipe: RecipeT
    work_directory: Path
    """Holds checkpoints and intermediate files. It survives a failure, and is deleted on success."""
    data_description: str
    data_fingerprint: str
    initial_model: ModelBundle | None = None
    seed: int = 0
    device: Device = "auto"
    settings: Settings = field(default_factory=Settings)
    class_names: Sequence[str] = ()
    """The user's classes, where `Recipe.has_custom_classes` is set."""
    field_names: Sequence[str] = ()
    """The table columns that the model may take as tabular features."""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        lightning.seed_everything(self.seed, verbose=False)

    @property
    def model_directory(self) -> Path:
        """Every file written here becomes part of the model."""
        return self.work_directory / MODEL_SUBDIRECTORY

    @property
    def needs_pretrained_backbone(self) -> bool:
        return self.recipe.pretrained and (self.initial_model is None or self.initial_model.card.job == ENCODER)

    def add_note(self, text: str) -> None:
        """Log `text`, and record it in the model's metadata."""
        logger.info(text)
        self.notes.append(text)

    def fit(
        self,
        module: TrainingModule,
        generate_sample: SampleFunction,
        example_count: int,
        stage: str = "",
        recipe: Recipe | None = None,
    ) -> None:
        """Train `module`, resuming a checkpoint of the same recipe, seed, initial model, settings and data.

        A job that fits several modules names each by `stage`, and may give each a `recipe` of its own.
        """
        recipe, initial_card = recipe or self.recipe, self.initial_model.card if self.initial_model else None
        data = (self.data_fingerprint, self.settings, list(self.class_names), list(self.field_names))
        key = compute_cache_key(stage, recipe, self.seed, initial_card and initial_card.fingerprint, data)
        checkpoint = self.work_directory / f"{key}.ckpt"
        if stage:
            logger.info("Training stage: %s.", stage)
        if checkpoint.is_file():
            logger.info("Resuming from the last checkpoint.")
        if initial_card and initial_card.job == self.job:
            recipe = recipe.model_copy(update={"learning_rate": recipe.learning_rate * FINE_TUNING_LR_MULTIPLIER})
        fit_module(module, generate_sample, example_count, recipe, checkpoint, self.seed, self.device)

    def write_metadata(
        self, classes: Sequence[str], parameters: BaseModel, scores: dict[str, float] | None = None
    ) -> ModelBundle:
        """Write model.json, and return the staged model. Call it again after a file or a parameter changes."""
        local_path_keys = [key for key, _ in self.recipe if key.endswith("_weights")]
        recipe = self.recipe.model_dump(mode="json", exclude={*local_path_keys, "training_data", "licence"})
        training_data, licence = self.recipe.training_data or self.data_description, self.recipe.licence
        if self.initial_model:  # The initial weights remain part of the model, and so do their terms and credits.
            initial_card = self.initial_model.card
            licence = initial_card.licence if licence == Recipe.model_fields["licence"].default else licence
            if not self.recipe.training_data:
                training_data += f". Initial model: {initial_card.training_data}"
        metadata = ModelMetadata(
            job=self.job,
            classes=list(classes),
            parameters=parameters.model_dump(mode="json"),
            recipe=recipe | {"seed": self.seed},
            training_data=training_data,
            licence=licence,
            notes=self.notes,
            validation_scores={
                name: round(value, 4) for name, value in (scores or {}).items() if not math.isnan(value)
            },
        )
        return ModelBundle.write_metadata(self.model_directory, metadata)
