import numpy as np
import pytest
import torch
from torch import nn

import roadsight
from roadsight.inference.bundle import ModelBundle
from roadsight.jobs.grading.training.modules import GradingTrainingModule
from roadsight.jobs.joints.training.modules import BandTrainingModule
from roadsight.migrations.model_v1 import migrate_weight_name
from roadsight.training.export import export_onnx, quantize_if_beneficial
from roadsight.training.weights import load_initial_weights
from small_recipes import build_small_recipe

RELEASED_HEAD_MODULES = ["describe", "attend", "record", "grade"]
RELEASED_GRADER_MODULES = {
    "grade fast": ["read.backbone", "trust", *(f"heads.9.{name}" for name in RELEASED_HEAD_MODULES)],
    "grade tokens": ["backbone", *RELEASED_HEAD_MODULES],
    "grade plain": ["backbone", "grade"],
    "grade paper": [
        "extractor",
        "grade_maps",
        "grade_by_attention",
        "grade_attention_map",
        "grade",
        "visual",
        "record",
    ],
}


@pytest.mark.parametrize("recipe_name", RELEASED_GRADER_MODULES)
def test_tensor_names_of_released_graders_migrate_to_distinct_current_modules(recipe_name):
    names = GradingTrainingModule(build_small_recipe(recipe_name), False, 1, torch.ones(3)).network.state_dict()
    old_prefixes = [name if name == "trust" else f"{name}." for name in RELEASED_GRADER_MODULES[recipe_name]]
    prefixes = {migrate_weight_name("grade", prefix) for prefix in old_prefixes}
    assert len(prefixes) == len(old_prefixes)
    assert all(any(name.startswith(prefix) for name in names) for prefix in prefixes)
    assert all(migrate_weight_name("grade", name) == name for name in names)


def test_one_renamed_layer_is_an_error():
    network = BandTrainingModule().network
    network["band"].output = network["band"].head
    del network["band"].head
    with pytest.raises(roadsight.InputError, match="lacks band.output.bias"):
        load_initial_weights(ModelBundle.open("joints"), network)


@pytest.mark.parametrize(
    "activation, scores, precision",
    [(nn.ReLU, [0.9, 0.895], "int8"), (nn.ReLU, [0.9, 0.88], "float"), (nn.SiLU, [], "float")],
)
def test_quantization_depends_only_on_the_operators_and_the_score(tmp_path, activation, scores, precision):
    network = nn.Sequential(*(layer for _ in range(4) for layer in (nn.Conv2d(4, 4, 3), activation())))
    export_onnx(network, [inputs := torch.rand(1, 4, 16, 16)], path := tmp_path / "network.onnx")
    float_content = path.read_bytes()
    note = quantize_if_beneficial(path, [[np.asarray(inputs)]], iter(scores).__next__)
    assert note.startswith(f"network.onnx is {precision}")
    assert (path.read_bytes() == float_content) == (precision == "float")
