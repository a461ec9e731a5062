"""Grader training: fit, export, then calibrate the exported model on held-out groups."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from roadsight.core.arrays import Array, softmax
from roadsight.core.errors import InputError
from roadsight.inference.onnx_session import Hardware, OnnxSession
from roadsight.io.column_names import normalize_column_name
from roadsight.io.datasets import Example
from roadsight.io.images import resize_image
from roadsight.io.writing import encode_image
from roadsight.jobs.grading.labels import DEFECT_TYPE, GradingExample, build_grading_examples
from roadsight.jobs.grading.metrics import compute_grade_scores
from roadsight.jobs.grading.parameters import FieldEncoder, GradeParameters
from roadsight.jobs.grading.references import REFERENCES_FILE, THUMBNAIL_PX, References
from roadsight.jobs.grading.training.calibration import calibrate_parameters
from roadsight.jobs.grading.training.initialization import initialize_grader
from roadsight.jobs.grading.training.modules import GradingTrainingModule
from roadsight.jobs.grading.training.networks import FOLD_COUNT, EnsembleGrader
from roadsight.jobs.grading.training.recipe import GradeRecipe
from roadsight.jobs.grading.training.samples import CachedTokenSampler, GradingDataset
from roadsight.training.export import export_onnx, quantize_if_beneficial, quantize_onnx
from roadsight.training.partition import assign_folds, split_examples
from roadsight.training.session import TrainingSession
from roadsight.training.trainer import SampleFunction
from roadsight.training.weights import save_weights

MIN_RELIABLE_EXAMPLE_COUNT = 10
MAX_SUBSAMPLE_SIZE = 200
Session = TrainingSession[GradeRecipe]


def train(session: Session, data: Sequence[Example]) -> None:
    recipe, (grades, fields) = session.recipe, _resolve_grades_and_fields(session, data)
    training, validation, folds = _split_examples(session, build_grading_examples(data, grades, fields), len(grades))
    encoders = {name: FieldEncoder.fit([example.fields[name] for example in training]) for name in fields}
    parameters = GradeParameters(image_px=recipe.image_px, fields=encoders, gives_median=recipe.uses_transformer)
    training_set = GradingDataset(training, parameters, folds)
    validation_set = training_set if validation == training else GradingDataset(validation, parameters, folds)

    onnx_session = _export_network(session, _fit_network(session, training_set, grades), validation_set)
    logits, embeddings = validation_set.run_inference(onnx_session)
    training_embeddings = embeddings if validation_set is training_set else training_set.run_inference(onnx_session)[1]
    references = _build_references(training_set, grades, training_embeddings)
    (session.model_directory / REFERENCES_FILE).write_bytes(references.to_bytes())

    distances = [
        references.compute_distances(embeddings[index])[training_set.folds != validation_set.folds[index]].min()
        for index in _subsample_indices(validation_set)
    ]
    parameters = calibrate_parameters(parameters, logits, validation_set.grades, np.array(distances))
    scores = compute_grade_scores(validation_set.grades, softmax(logits / parameters.temperature), parameters)
    session.write_metadata(grades, parameters, scores)


def _resolve_grades_and_fields(session: Session, data: Sequence[Example]) -> tuple[list[str], list[str]]:
    """An initial grader supplies whichever of the two the caller omits."""
    model = session.initial_model
    initial_card = model.card if model and model.card.job == session.job else None
    grades = [grade.strip() for grade in session.class_names] or (initial_card.classes if initial_card else [])
    if len(grades) < 2 or len(set(grades)) < len(grades) or not all(grade and ";" not in grade for grade in grades):
        raise InputError("Give the scale as grades (--grades A,B,C,D): two or more distinct names, mildest first.")
    columns = {name for example in data if example.table for name in example.table.cells}
    fields = [normalize_column_name(name) for name in session.field_names]
    if unknown_fields := [name for name in fields if name not in columns - {"grade"}]:
        raise InputError(f'The field "{unknown_fields[0]}" is not a column of the data. Correct fields (--fields).')
    inherited_fields = list(initial_card.parameters["fields"]) if initial_card and not fields else []
    return grades, list(dict.fromkeys([*fields, *inherited_fields, *{DEFECT_TYPE} & columns]))


def _split_examples(
    session: Session, examples: list[GradingExample], grade_count: int
) -> tuple[list[GradingExample], list[GradingExample], dict[str, int]]:
    """Return the training examples, the validation examples, and the fold of each validation group."""
    strata = np.eye(grade_count)[[example.grade for example in examples]]
    if session.recipe.network == "panel":
        folds = assign_folds(session, examples, strata, FOLD_COUNT)
        return examples, [example for example in examples if example.group in folds], folds
    training, validation = split_examples(session, examples, strata)
    return training, validation, {example.group: 0 for example in validation}


def _fit_network(session: Session, dataset: GradingDataset, grades: list[str]) -> torch.nn.Module:
    class_counts = np.bincount(dataset.grades, minlength=len(grades))
    for grade, count in zip(grades, class_counts.tolist(), strict=True):
        if count < MIN_RELIABLE_EXAMPLE_COUNT:
            images = f"{count or 'no'} training image{'s' * (count != 1)}"
            session.add_note(f"Grade {grade} has {images}, so it will rarely be predicted.")
    feature_count = len(dataset.parameters.encode_fields({}))
    module = GradingTrainingModule(
        session.recipe, session.needs_pretrained_backbone, feature_count, torch.tensor(class_counts).float()
    )
    if session.initial_model:
        initialize_grader(module, session.initial_model, grades, dataset.parameters)
    sampler: SampleFunction = dataset
    if isinstance(module.network, EnsembleGrader) and session.recipe.epochs:
        sampler = CachedTokenSampler(dataset, _export_encoder(session, module.network, dataset))
    session.fit(module, sampler, len(dataset.examples))
    save_weights(module.network, session.model_directory)
    return module.network


def _export_encoder(session: Session, network: EnsembleGrader, dataset: GradingDataset) -> OnnxSession:
    """Export the transformer at its inference precision, so that the heads are trained on quantized tokens."""
    path = session.work_directory / "encoder.onnx"
    export_onnx(network.encoder, [torch.from_numpy(dataset.get_inputs(0)[0])], path)
    if session.recipe.int8:
        quantize_onnx(path, [])
    return OnnxSession(path.read_bytes(), Hardware())


def _export_network(session: Session, network: torch.nn.Module, validation_set: GradingDataset) -> OnnxSession:
    path, indices = session.model_directory / "grade.onnx", _subsample_indices(validation_set)
    export_onnx(network, [torch.from_numpy(array) for array in validation_set.get_inputs(0)], path)

    def compute_score() -> float:
        """Return 1 minus the Brier score. Unlike F1, it is continuous, and so stable on few images."""
        probabilities = softmax(validation_set.run_inference(OnnxSession(path.read_bytes(), Hardware()), indices)[0])
        targets = np.eye(probabilities.shape[1])[validation_set.grades[indices]]
        return 1 - float(((probabilities - targets) ** 2).sum(1).mean())

    if session.recipe.int8:
        inputs = [validation_set.get_inputs(index) for index in range(min(32, len(validation_set.examples)))]
        session.add_note(quantize_if_beneficial(path, inputs, compute_score))
    return OnnxSession(path.read_bytes(), Hardware())


def _build_references(dataset: GradingDataset, grades: Sequence[str], embeddings: Array) -> References:
    thumbnails = (resize_image(image.transpose(1, 2, 0), THUMBNAIL_PX, THUMBNAIL_PX) for image in dataset.images)
    return References.build(
        [example.image.name for example in dataset.examples],
        [grades[example.grade] for example in dataset.examples],
        embeddings,
        [encode_image(thumbnail, ".jpg", 75) for thumbnail in thumbnails],
    )


def _subsample_indices(dataset: GradingDataset) -> range:
    return range(0, len(dataset.examples), math.ceil(len(dataset.examples) / MAX_SUBSAMPLE_SIZE))
