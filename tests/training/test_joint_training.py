import cv2
import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

import roadsight
from roadsight.inference.bundle import ModelBundle
from roadsight.inference.onnx_session import Hardware
from roadsight.io.datasets import read_examples
from roadsight.io.writing import save_image
from roadsight.jobs.joints.classes import GAP
from roadsight.jobs.joints.labels import build_joint_examples
from roadsight.jobs.joints.training.cascade import CascadeSampler
from roadsight.jobs.joints.training.modules import BandTrainingModule
from roadsight.jobs.joints.training.samples import BandSampler, read_scan
from roadsight.training.recipes import resolve_recipe
from roadsight.training.weights import load_initial_weights
from scenes import generate_joint_scan, read_rows, write_table
from small_recipes import build_small_recipe


def write_example(directory, pixels, mask):
    save_image(directory / "scan.png", pixels)
    save_image(directory / "mask.png", mask)
    table = write_table(directory / "labels.csv", [{"image": "scan.png", "mask": "mask.png", "gap_mm": 40}])
    return build_joint_examples(read_examples([table]), {}, 1)[0]


def test_training_scans_follow_travel_and_the_scale_across(tmp_path):
    mask = np.zeros((300, 900), np.uint8)
    mask[130:170] = GAP
    example = write_example(tmp_path, generate_joint_scan([(150, [40])], rows=300, columns=900), mask)
    grey, label_mask = read_scan(example, roadsight.Settings(travel="vertical", mm_per_px_across=0.5))
    assert grey.shape == label_mask.shape == (300, 450)
    assert set((label_mask == GAP).sum(0)) == {40}


def test_an_almost_square_training_scan_is_oriented_by_its_joint(tmp_path):
    mask = np.zeros((500, 600), np.uint8)
    mask[230:270] = GAP
    example = write_example(tmp_path, generate_joint_scan([(250, [40])], rows=500, columns=600), mask)
    assert set((read_scan(example, roadsight.Settings())[1] == GAP).sum(0)) == {40}


def test_ignored_pixels_give_no_gradient(tmp_path):
    mask = np.full((1400, 640), 255, np.uint8)
    mask[0, 0] = GAP
    sampler = BandSampler([write_example(tmp_path, generate_joint_scan(), mask)], roadsight.Settings())
    module = BandTrainingModule()
    batch = default_collate([sampler(np.random.default_rng(index), index) for index in range(2)])
    module.compute_loss(batch, 1).backward()
    assert not module.network["band"].head.bias.grad.any()


def test_a_cascade_crop_is_normalized_by_the_mean_of_its_window(tmp_path):
    scan, label_mask = np.full((1000, 640), 200, np.uint8), np.zeros((1000, 640), np.uint8)
    scan[450:550], label_mask[450:550] = 0, GAP
    recipe = resolve_recipe("joints", "paper", crop_px=64)
    sampler = CascadeSampler([write_example(tmp_path, scan, label_mask)], recipe, roadsight.Settings())
    samples = [sampler.generate_patch_sample(np.random.default_rng(seed), 0) for seed in range(4)]
    ratios = [sample["window_mean"].item() / sample["patch"].max() for sample in samples]
    assert ratios == pytest.approx([0.9] * 4, abs=0.02)


def test_migrated_weights_compute_what_the_bundled_onnx_network_computes():
    model, network = ModelBundle.open("joints"), BandTrainingModule().eval().network
    load_initial_weights(model, network)
    pixels = cv2.resize(generate_joint_scan()[500:900], (128, 256))[None, None]
    with torch.no_grad():
        probabilities = network["band"](torch.from_numpy(pixels)).sigmoid()
    assert np.allclose(probabilities, model.load_session("band", Hardware())(pixels)[0], atol=0.02)


def test_scans_without_an_outline_are_excluded_unless_none_has_one(data_sets, tmp_path):
    directory = data_sets["joints"].parent
    rows = [row | {"image": tmp_path / f"{index}.jpg"} for index, row in enumerate(read_rows(data_sets["joints"]))]
    for row, source in zip(rows, read_rows(data_sets["joints"]), strict=True):
        row["image"].write_bytes((directory / source["image"]).read_bytes())
        row["mask"] = directory / source["mask"]
    next(row for row in rows if row["joint_type"] != "none")["mask"] = ""
    recipe = build_small_recipe("joints fast", network="classical")
    model = roadsight.train("joints", write_table(tmp_path / "mixed.csv", rows), tmp_path / "model", recipe=recipe)
    assert any("no outline were excluded (1 of" in note for note in model.card.notes)
    table = write_table(tmp_path / "tape.csv", [row | {"mask": ""} for row in rows])
    with pytest.raises(roadsight.InputError, match="calibrate joints"):
        roadsight.train("joints", table, tmp_path / "other", recipe=recipe)
