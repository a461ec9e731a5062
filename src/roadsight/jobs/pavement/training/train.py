"""Pavement training: fit and export the recipe's networks, then calibrate them on the validation groups."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.errors import InputError
from roadsight.evaluation.metrics import compute_nan_mean
from roadsight.inference.bundle import ModelBundle
from roadsight.io.datasets import Example
from roadsight.jobs.pavement.classes import CLASSES
from roadsight.jobs.pavement.labels import PavementExample, build_pavement_examples
from roadsight.jobs.pavement.parameters import PavementParameters
from roadsight.jobs.pavement.training.calibration import calibrate_model, run_detector
from roadsight.jobs.pavement.training.fitting import Session, fit_classifier, fit_dense_networks
from roadsight.jobs.pavement.training.scene_fitting import fit_scene_classifier
from roadsight.training.export import quantize_if_beneficial
from roadsight.training.partition import FOLDS_FILE, split_examples

MIN_RELIABLE_EXAMPLE_COUNT = 20
REFERENCE_AREA_PX2 = 1_000_000


def train(session: Session, data: Sequence[Example]) -> None:
    recipe, initial_model = session.recipe, session.initial_model
    previous = PavementParameters(untrained=list(CLASSES))
    if initial_model and initial_model.card.job == session.job:
        previous = initial_model.parse_parameters(PavementParameters)
    elif recipe.network == "detector":
        raise InputError('network = "detector" needs a pavement model to start from. Give one as init.')
    training, validation = _split_examples(session, build_pavement_examples(data, session.settings.classes))

    road_examples, street_examples = ([], training) if recipe.network == "detector" else (training, [])
    if initial_model and previous.street and not recipe.is_classifier:
        training, is_street = _infer_views(initial_model, training)
        if recipe.network == "dense":
            road_examples, street_examples = (list(compress(training, mask)) for mask in (~is_street, is_street))
    parameters = _update_parameters(session, previous, road_examples, street_examples)

    if recipe.is_classifier:
        exports = fit_classifier(session, training, validation)
    else:
        exports = fit_dense_networks(session, road_examples, street_examples)
    if parameters.street:
        fit_scene_classifier(session, training)

    def calibrate_exports() -> tuple[PavementParameters, dict[str, float]]:
        model = session.write_metadata(CLASSES, parameters)
        return calibrate_model(model, validation, bool(road_examples), bool(street_examples))

    def compute_ranking_score() -> float:
        """An F1 would vary with the few frames that lie near a threshold."""
        scores = calibrate_exports()[1]
        return compute_nan_mean([scores["mean AUC"], scores["box_map50"] if street_examples else np.nan])

    for file_name, generate_input in exports.items() if recipe.int8 else ():
        inputs: list[list[Array]] = [[generate_input(np.random.default_rng(seed), seed)] for seed in range(64)]
        path = session.model_directory / file_name
        session.add_note(quantize_if_beneficial(path, inputs, compute_ranking_score))
    session.write_metadata(CLASSES, *calibrate_exports())


def _update_parameters(
    session: Session,
    previous: PavementParameters,
    road_examples: Sequence[PavementExample],
    street_examples: Sequence[PavementExample],
) -> PavementParameters:
    """Return the parameters before calibration. Those of a network without examples do not change."""
    recipe, parameters = session.recipe, previous
    if road_examples:
        changes = {
            "whole_frame_px": recipe.image_px if recipe.is_classifier else None,
            "usual_area_px2": REFERENCE_AREA_PX2,
            "settling_margin": recipe.settling_margin or previous.settling_margin,
            "untrained": _find_untrained_classes(
                session, previous, road_examples, " outside street scenes" * bool(previous.street)
            ),
        }
        parameters = parameters.model_copy(update=changes)
    if street_examples:
        street = previous.street or PavementParameters(untrained=list(CLASSES))
        forward_examples = [example for example in street_examples if example.forward_view is not False]
        untrained = _find_untrained_classes(session, street, forward_examples, " in street scenes")
        parameters = parameters.model_copy(update={"street": street.model_copy(update={"untrained": untrained})})
    return parameters


def _infer_views(model: ModelBundle, examples: Sequence[PavementExample]) -> tuple[list[PavementExample], Array]:
    """Return the examples with `model`'s view wherever they state none, and whether each is a street scene."""
    pairs = list(zip(examples, run_detector(model, examples), strict=True))
    is_street = np.array([output.has_network_boxes and item.forward_view is not False for item, output in pairs])
    return [
        replace(item, forward_view=output.is_oblique) if item.forward_view is None else item for item, output in pairs
    ], is_street


def _find_untrained_classes(
    session: Session, previous: PavementParameters, examples: Sequence[PavementExample], scope: str
) -> list[str]:
    """Also note each class with few examples. `scope` names the examples in that note."""
    counts = {name: sum(item.labels[index] == 1 for item in examples) for index, name in enumerate(CLASSES)}
    untrained = [name for name in previous.untrained if not counts[name]]
    for name, count in counts.items():
        if count < MIN_RELIABLE_EXAMPLE_COUNT:
            amount = f"{count or 'no'} training example{'s' * int(count != 1)}{scope}"
            outcome = "is never reported" if name in untrained else "may be unreliable"
            session.add_note(f"{name} has {amount}, so it {outcome}{' there' * bool(scope)}.")
    return untrained


def _split_examples(
    session: Session, examples: Sequence[PavementExample]
) -> tuple[list[PavementExample], list[PavementExample]]:
    """The data's own validation split is used, unless the initial model has recorded the split of its images."""
    groups = {example.group for example in examples}
    training_groups = {example.group for example in examples if example.split == "train"}
    validation_groups = {example.group for example in examples if example.split == "validation"} - training_groups
    if set() < validation_groups < groups and not (
        session.initial_model and session.initial_model.has_file(FOLDS_FILE)
    ):
        training = [example for example in examples if example.group not in validation_groups]
        validation = [example for example in examples if example.group in validation_groups]
        session.add_note(f"Trained on {len(training)} images, and validated on the data's own {len(validation)}.")
        return training, validation
    strata = np.array([[*(example.labels == 1), (example.labels == 0).all()] for example in examples])
    return split_examples(session, examples, strata, [example.group not in training_groups for example in examples])
