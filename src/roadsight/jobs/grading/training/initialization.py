"""Initial weights of a grading network, from an earlier grader or a pretrained encoder."""

from collections.abc import Sequence

from roadsight.inference.bundle import ModelBundle
from roadsight.jobs.grading.parameters import GradeParameters
from roadsight.jobs.grading.training.modules import GradingTrainingModule
from roadsight.jobs.grading.training.networks import (
    CLASS_DEPENDENT_MODULES,
    FIELD_DEPENDENT_MODULES,
    AttentionBranchNetwork,
)
from roadsight.training.recipes import ENCODER
from roadsight.training.weights import load_initial_weights, load_matching_weights, read_weights


def initialize_grader(
    module: GradingTrainingModule, initial_model: ModelBundle, grades: Sequence[str], parameters: GradeParameters
) -> None:
    """Layers that depend on the grades or on the fields are not loaded if those have changed."""
    network, recipe, card = module.network, module.recipe, initial_model.card
    if card.job == ENCODER and isinstance(network, AttentionBranchNetwork):
        _initialize_branches(network, initial_model, recipe.encoder_modules)
        return
    excluded: list[str] = []
    if card.job != ENCODER:
        excluded += CLASS_DEPENDENT_MODULES if card.classes != list(grades) else ()
        excluded += (
            FIELD_DEPENDENT_MODULES
            if initial_model.parse_parameters(GradeParameters).fields != parameters.fields
            else ()
        )
        if recipe.network == "tokens":
            excluded += [f"backbone.blocks.{index}" for index in range(recipe.blocks, card.recipe["blocks"])]
    load_initial_weights(initial_model, network, lambda name: any(f".{path}." in f".{name}" for path in excluded))


def _initialize_branches(network: AttentionBranchNetwork, encoder: ModelBundle, module_names: Sequence[str]) -> None:
    """The extractor takes the ResNet's first stages, and each branch takes a copy of its last stage."""
    weights = read_weights(encoder)
    last_stage = {key.removeprefix("layer4."): tensor for key, tensor in weights.items() if key.startswith("layer4.")}
    first_stages = {key: tensor for key, tensor in weights.items() if not key.startswith("layer4.")}
    for name in module_names:
        load_matching_weights(encoder, first_stages if name == "extractor" else last_stage, network.get_submodule(name))
