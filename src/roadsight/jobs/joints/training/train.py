"""Joint training: fit, export, then calibrate the standard deviation on the validation scans."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from roadsight.core.arrays import find_index_runs
from roadsight.core.errors import InputError
from roadsight.core.settings import Settings
from roadsight.io.datasets import Example
from roadsight.jobs.joints.classes import JOINT_TYPES
from roadsight.jobs.joints.joint import GapCalibration, JointParameters
from roadsight.jobs.joints.labels import JointExample, JointLabel, build_joint_examples
from roadsight.jobs.joints.metrics import ComparedScan, compare_scans, compute_gap_scores, fit_sd_factor
from roadsight.jobs.joints.training.cascade import CascadeSampler, CascadeTrainingModule
from roadsight.jobs.joints.training.modules import BandTrainingModule
from roadsight.jobs.joints.training.recipe import JointsRecipe
from roadsight.jobs.joints.training.samples import GAP_CLASSES, BandSampler, read_scan, select_joint_pixels
from roadsight.training.export import export_onnx, quantize_if_beneficial
from roadsight.training.partition import split_examples
from roadsight.training.session import TrainingSession
from roadsight.training.weights import load_initial_weights, save_weights

MAX_VALIDATION_SCAN_COUNT = 400
MIN_CALIBRATION_JOINT_COUNT = 20
BORDER_FRACTION = 0.02
SCATTER_WEIGHT = 0.3
"""The gap is fitted to many windows of columns, so its error is much smaller than their scatter."""


def train(session: TrainingSession[JointsRecipe], data: Sequence[Example]) -> None:
    recipe, settings = session.recipe, session.settings
    examples = _select_outlined_examples(session, build_joint_examples(data, settings.classes, settings.mm_per_px))
    joint_types = [[label.joint_type or "" for label in example.readings] for example in examples]
    training, validation = split_examples(session, examples, np.array([np.isin(JOINT_TYPES, t) for t in joint_types]))
    validation = [_fill_missing_gaps(example, settings) for example in validation[:MAX_VALIDATION_SCAN_COUNT]]
    parameters = JointParameters(
        method=recipe.network,
        scatter_weight=SCATTER_WEIGHT,
        window_px=recipe.window_px,
        mask_px=recipe.mask_px,
        border_fraction=BORDER_FRACTION,
    )

    def validate_model(parameters: JointParameters) -> list[ComparedScan]:
        return compare_scans(session.write_metadata(JOINT_TYPES, parameters), validation, settings)

    if recipe.network != "classical":
        _fit_networks(session, training)
        # The band network stays in float, since it measures fractions of a pixel.
        if recipe.int8 and recipe.network == "bands":
            sampler, indices = BandSampler(training, settings), range(min(64, len(training)))
            inputs = [[sampler(np.random.default_rng(index), index)["search"][None]] for index in indices]
            note = quantize_if_beneficial(
                session.model_directory / "search.onnx",
                inputs,
                lambda: compute_gap_scores(validate_model(parameters))[recipe.main_score],
            )
            session.add_note(note)
    parameters = parameters.model_copy(update={"sd_factor": _fit_uncertainty(session, validate_model(parameters))})
    session.write_metadata(JOINT_TYPES, parameters, compute_gap_scores(validate_model(parameters)))


def _select_outlined_examples(
    session: TrainingSession[JointsRecipe], examples: Sequence[JointExample]
) -> list[JointExample]:
    """Drop the scans that have a joint but neither a mask nor shapes."""
    selected = [example for example in examples if not example.readings or example.mask or example.shapes]
    if skipped_count := len(examples) - len(selected):
        if not any(example.readings for example in selected):
            raise InputError(
                "No joint has an outline. Training needs masks or LabelMe files. "
                "For tape readings alone, use `roadsight calibrate joints`."
            )
        session.add_note(f"Scans whose joint has no outline were excluded ({skipped_count} of {len(examples)}).")
    return selected


def _fit_networks(session: TrainingSession[JointsRecipe], examples: Sequence[JointExample]) -> None:
    """Train, save and export the recipe's networks."""
    recipe = session.recipe
    is_cascade = recipe.network == "cascade"
    module = CascadeTrainingModule(recipe, session.needs_pretrained_backbone) if is_cascade else BandTrainingModule()
    if session.initial_model:
        load_initial_weights(session.initial_model, module.network)
    if is_cascade:
        sampler = CascadeSampler(examples, recipe, session.settings)
        window_recipe, patch_recipe = recipe.split_cascade_stages()
        session.fit(module, sampler.generate_window_sample, len(examples), "classify", window_recipe)
        session.fit(module, sampler.generate_patch_sample, len(examples), "segment", patch_recipe)
    else:
        session.fit(module, BandSampler(examples, session.settings), len(examples))
    save_weights(module.network, session.model_directory)
    for name, network in module.network.items():
        side_px = recipe.window_px if name == "classify" else recipe.mask_px
        export_onnx(
            network if name == "search" else nn.Sequential(network, nn.Sigmoid()),
            [torch.zeros(1, 1, side_px, side_px, dtype=torch.uint8)],
            session.model_directory / f"{name}.onnx",
            any_size=recipe.network == "bands",
        )


def _fit_uncertainty(session: TrainingSession[JointsRecipe], scans: Sequence[ComparedScan]) -> float:
    """Return `sd_factor`, given validation scans that were measured with a factor of 1."""
    initial_model = session.initial_model
    is_fine_tuned = initial_model and initial_model.card.job == session.job
    initial = initial_model.parse_parameters(JointParameters) if initial_model and is_fine_tuned else JointParameters()
    if initial.calibration != GapCalibration():
        session.add_note("The initial model's tape calibration does not apply to new weights. Calibrate again.")
    matches = [match for scan in scans if not scan.needs_review for match in scan.matches]
    if len(matches) < MIN_CALIBRATION_JOINT_COUNT:
        session.add_note(
            f"Fewer than {MIN_CALIBRATION_JOINT_COUNT} validation joints had the status ok, "
            "so the standard deviation was not recalibrated."
        )
        return initial.sd_factor
    return fit_sd_factor(np.array([match.error_mm for match in matches]), np.array([match.sd_mm for match in matches]))


def _fill_missing_gaps(example: JointExample, settings: Settings) -> JointExample:
    """Where a tape reading is missing, use the narrowest gap of the label mask."""
    if all(label.gap_mm is not None for label in example.readings):
        return example
    label_mask = read_scan(example, settings)[1]
    is_joint, labels = select_joint_pixels(label_mask), []
    for rows in find_index_runs(is_joint.any(1), 100):
        open_px = np.isin(label_mask[rows], GAP_CLASSES).sum(0)[is_joint[rows].any(0)]
        gap_mm = float(np.percentile(open_px, 2)) * example.mm_per_px
        labels.append(JointLabel(gap_mm, example.readings[0].joint_type, float(rows.mean()), example.readings[0].cells))
    return replace(example, readings=labels)
