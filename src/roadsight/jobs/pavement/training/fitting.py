"""Fits the networks of a pavement recipe, and writes their weights and ONNX files."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from roadsight.core.arrays import Array
from roadsight.io.images import read_image, resize_image
from roadsight.jobs.pavement.labels import PavementExample
from roadsight.jobs.pavement.training.detection_images import ImageChooser
from roadsight.jobs.pavement.training.detection_modules import DetectorTrainingModule, TeacherTrainingModule
from roadsight.jobs.pavement.training.detection_network import DetectionNetwork, TeacherNetwork
from roadsight.jobs.pavement.training.detection_samples import DetectionSampler
from roadsight.jobs.pavement.training.heatmap_samples import HeatmapSampler
from roadsight.jobs.pavement.training.modules import ClassifierTrainingModule, HeatmapTrainingModule
from roadsight.jobs.pavement.training.recipe import PavementRecipe
from roadsight.jobs.pavement.training.sampling import WholeFrameSampler
from roadsight.jobs.pavement.training.sparse import Classifier, SparseModule
from roadsight.training.export import export_onnx
from roadsight.training.networks.backbones import create_backbone
from roadsight.training.session import TrainingSession
from roadsight.training.weights import load_initial_weights, save_weights

Session = TrainingSession[PavementRecipe]
Exports = dict[str, Callable[[Generator, int], Array]]
"""For each ONNX file that may be quantized, a function that generates one input."""
TEACHER_EPOCH_FRACTION = 0.08
TEACHER_LEARNING_RATE = 3e-3


def fit_classifier(
    session: Session, training: Sequence[PavementExample], validation: Sequence[PavementExample]
) -> Exports:
    recipe = session.recipe
    is_single_label = all(example.labels.sum() <= 1 for example in training)
    module = ClassifierTrainingModule(recipe, session.needs_pretrained_backbone, is_single_label)
    sampler = WholeFrameSampler(training, recipe.image_px)
    if session.initial_model:
        load_initial_weights(session.initial_model, module.network)
    session.fit(module, sampler, len(training))
    save_weights(module.network, session.model_directory)
    export_onnx(module.network, [_create_input(1, recipe.image_px)], session.model_directory / "heat.onnx")
    if module.network.sparse is not None:
        session.add_note(_describe_sparsity(module.network, module.network.sparse, validation, recipe.image_px))
    return {"heat.onnx": _select_pixels(sampler)}


def fit_dense_networks(
    session: Session, road_examples: Sequence[PavementExample], street_examples: Sequence[PavementExample]
) -> Exports:
    """Fit the heatmap and outline networks to `road_examples`, and the detection network to `street_examples`.

    A network without examples retains the weights and the ONNX file of the initial model.
    """
    recipe, initial_model = session.recipe, session.initial_model
    module = HeatmapTrainingModule(recipe, session.needs_pretrained_backbone)
    networks, detector = nn.ModuleDict(dict(module.network)), DetectionNetwork()
    has_initial_detector = initial_model is not None and initial_model.has_file("detector.onnx")
    if has_initial_detector:
        networks["detector"] = detector
    if initial_model:
        excluded_prefixes = () if recipe.has_overview else ("overview.",)
        load_initial_weights(initial_model, networks, lambda name: name.startswith(excluded_prefixes))

    exports: Exports = {}
    if road_examples:
        sampler = HeatmapSampler(road_examples, recipe)
        session.fit(module, sampler, len(road_examples), "heatmap")
        exports["heat.onnx"] = _select_pixels(sampler.samplers["close"])
        if recipe.has_overview:
            exports["overview.onnx"] = _select_pixels(sampler.samplers["overview"])
    if street_examples:
        networks["detector"] = detector
        exports |= _fit_detector(session, detector, street_examples, has_initial_detector)

    save_weights(networks.eval(), session.model_directory)
    grey, colour = _create_input(1, recipe.image_px), _create_input(3, recipe.image_px)
    inputs = {"heat": [grey], "outline": [grey, networks["heat"](grey)[1].detach()]}
    for name, network in networks.items():
        path = session.model_directory / f"{name}.onnx"
        if initial_model and not (street_examples if name == "detector" else road_examples):
            path.write_bytes(initial_model.read_file(path.name))
        else:
            export_onnx(network, inputs.get(name, [colour]), path, any_size=True)
    return exports


def _fit_detector(
    session: Session, network: DetectionNetwork, examples: Sequence[PavementExample], is_trained: bool
) -> Exports:
    recipe = session.recipe
    chooser = ImageChooser(examples, recipe.image_px, recipe.simulated_share)
    sampler = DetectionSampler(chooser, recipe.image_px, is_light=bool(recipe.gentle))
    teacher: DetectionNetwork | TeacherNetwork | None = copy.deepcopy(network) if is_trained and recipe.gentle else None
    if recipe.teacher and recipe.epochs:
        options: dict[str, Any] = {"num_classes": 0, "dynamic_img_size": True}
        teacher = TeacherNetwork(
            create_backbone(recipe.teacher, recipe.pretrained, recipe.teacher_weights, "teacher_weights", **options)
        )
        epochs = max(1, round(recipe.epochs * TEACHER_EPOCH_FRACTION))
        changes = {"epochs": epochs, "optimizer": "adamw", "learning_rate": TEACHER_LEARNING_RATE}
        teacher_recipe = recipe.model_copy(update=changes)
        session.fit(TeacherTrainingModule(teacher), sampler, len(examples), "teacher", teacher_recipe)
    if recipe.frozen != "overview":
        session.fit(DetectorTrainingModule(network, teacher), sampler, len(examples), "detector")
    return {"detector.onnx": lambda rng, index: _convert_to_batch(sampler(rng, index)["pixels"])}


def _create_input(channel_count: int, side_px: int) -> torch.Tensor:
    return torch.zeros(1, channel_count, side_px, side_px, dtype=torch.uint8)


def _select_pixels(sampler: Callable[[Generator, int], dict[str, Any]]) -> Callable[[Generator, int], Array]:
    return lambda rng, index: sampler(rng, index)["pixels"][None]


def _convert_to_batch(rgb: Array) -> Array:
    return np.ascontiguousarray(rgb.transpose(2, 0, 1)[None])


@torch.no_grad()
def _describe_sparsity(
    network: Classifier, module: SparseModule, examples: Sequence[PavementExample], side_px: int
) -> str:
    zero_fractions: list[float] = []
    hook = module.dilated[0].register_forward_pre_hook(
        lambda _, inputs: zero_fractions.append(float((inputs[0] == 0).float().mean()))
    )
    for example in examples[:16]:
        network(torch.tensor(resize_image(read_image(example.image, grey=True), side_px, side_px))[None, None])
    hook.remove()
    weights = module.get_dilated_weights().abs()
    return (
        f"Sparse module: {(weights < 1e-3).float().mean():.1%} of the dilated weights are under 0.001 "
        f"(mean size {weights.mean():.1e}); the threshold zeroes {np.mean(zero_fractions):.1%} of its activations."
    )
