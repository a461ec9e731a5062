"""The contract of every recipe of every job."""

import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

import roadsight
from roadsight.inference.onnx_session import Hardware, OnnxSession
from roadsight.training import export
from roadsight.training.session import TrainingSession
from small_recipes import GRADES, SMALL_RECIPES, build_small_recipe


def compute_seeded_loss(module, batch):
    torch.manual_seed(0)
    return module.train().compute_loss(batch, 0).item()


@pytest.mark.parametrize("name", [name for name in SMALL_RECIPES if not name.startswith("encoder")])
def test_a_recipe_learns_saves_loads_and_exports_what_torch_computes(name, data_sets, tmp_path, monkeypatch):
    job, losses, exported = name.split()[0], {}, []
    fit, onnx_export = TrainingSession.fit, export.torch.onnx.export

    def record_losses(session, module, sampler, example_count, stage="", recipe=None):
        batch = default_collate([sampler(np.random.default_rng(index), index) for index in range(12)])
        initial_loss = compute_seeded_loss(module, batch)
        fit(session, module, sampler, example_count, stage, recipe)
        losses[stage] = (initial_loss, compute_seeded_loss(module, batch))
        module.eval()

    def record_export(module, example, path, **options):
        onnx_export(module, example, path, **options)
        inputs = [torch.rand_like(x) if x.is_floating_point() else torch.randint_like(x, 60, 200) for x in example]
        expected = module(*inputs)
        exported.append(
            (
                OnnxSession(path.read_bytes(), Hardware())(*(x.numpy() for x in inputs)),
                expected if isinstance(expected, tuple) else [expected],
            )
        )

    options = {"grades": GRADES, "fields": ["member", "age"]} if job == "grade" else {}
    with monkeypatch.context() as patch:
        patch.setattr(TrainingSession, "fit", record_losses)
        patch.setattr(export.torch.onnx, "export", record_export)
        model = roadsight.train(job, data_sets[job], tmp_path / "model", recipe=build_small_recipe(name), **options)
    assert losses
    for stage, (before, after) in losses.items():
        assert after < before, stage
    assert exported
    for outputs, expected in exported:
        for output, tensor in zip(outputs, expected, strict=True):
            assert np.allclose(output, tensor.detach(), atol=2e-3, rtol=1e-3)

    reloaded = roadsight.train(
        job, data_sets[job], tmp_path / "again", recipe=build_small_recipe(name), init=model.path, epochs=0, **options
    )
    assert (
        roadsight.evaluate(reloaded.path, data_sets[job]).scores
        == roadsight.evaluate(model.path, data_sets[job]).scores
    )
