import numpy as np
import pytest
import torch
from scipy.stats import spearmanr
from skimage import data
from torch.utils.data import default_collate

import roadsight
from roadsight.inference.bundle import ModelBundle
from roadsight.inference.onnx_session import Hardware
from roadsight.io.datasets import read_examples
from roadsight.io.writing import save_image
from roadsight.jobs.pavement import network_output as layout
from roadsight.jobs.pavement.box_detector import decode_candidates
from roadsight.jobs.pavement.box_image import BoxImage
from roadsight.jobs.pavement.boxes import compute_iou
from roadsight.jobs.pavement.classes import CRACK
from roadsight.jobs.pavement.labels import build_pavement_examples
from roadsight.jobs.pavement.routing_detector import MIN_SIMILARITY
from roadsight.jobs.pavement.scene_classifier import SceneClassifier
from roadsight.jobs.pavement.simulation.frames import generate_pavement_frame
from roadsight.jobs.pavement.training.calibration import fit_calibration
from roadsight.jobs.pavement.training.detection_loss import compute_label_loss
from roadsight.jobs.pavement.training.detection_samples import DetectionSampler
from roadsight.training.recipes import make_recipe
from roadsight.training.weights import read_weights
from scenes import generate_cracked_road, generate_road, write_table

NAN = float("nan")
SMALL_RECIPE = {"image_px": 64, "batch_size": 4, "int8": False, "simulated_share": 0}


def generate_samples(labels, is_oblique, count, is_light=False):
    """Samples of a grey image with one black vertical bar, which is labelled as a vertical crack."""
    pixels = np.full((256, 256), 128, np.uint8)
    pixels[60:220, 110:126] = 0
    image = BoxImage(pixels, np.array([[0, 110, 60, 126, 220]], np.float32), np.array(labels, np.float32), is_oblique)
    sampler = DetectionSampler(lambda _: image, 256, is_light)
    return [sampler(np.random.default_rng(seed), seed) for seed in range(count)]


def write_voc(path, *boxes):
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = [f"<object><name>{name}</name><bndbox>{edges.format(*box)}</bndbox></object>" for name, *box in boxes]
    path.write_text(f"<annotation>{''.join(objects)}</annotation>")


@pytest.mark.parametrize("is_oblique", [False, True])
def test_augmented_boxes_stay_on_their_object_and_keep_their_orientation(is_oblique):
    fills, orientations = [], []
    for sample in generate_samples([1, 0, 0, 0, 0], is_oblique, 150):
        for box_class, left, top, right, bottom in sample["boxes"][sample["boxes"][:, 0] >= 0].round().astype(int):
            fills.append((abs(sample["pixels"][top:bottom, left:right] - 128.0) > 60).mean())
            if max(right - left, bottom - top) > 100:
                orientations.append(box_class == (right - left > bottom - top))
    assert len(fills) > 100
    assert np.median(fills) > 0.85
    assert min(fills) > 0.1  # A perspective warp slants the bar within its box.
    assert np.mean(orientations) > 0.95


def test_the_loss_is_least_where_the_decoded_box_is_the_true_one():
    samples = generate_samples([1, 0, 0, 0, 0], False, 10, is_light=True)
    sample = next(sample for sample in samples if (sample["boxes"][:, 0] >= 0).sum() == 1)
    output = torch.zeros(1, layout.CHANNEL_COUNT, 16, 16, requires_grad=True)
    optimizer = torch.optim.Adam([output], 0.1)
    for _ in range(120):
        optimizer.zero_grad()
        compute_label_loss(output, default_collate([sample])).backward()
        optimizer.step()
    best = decode_candidates(output[0].detach().numpy(), CRACK, scale=1)[0]
    assert best.box_class == sample["boxes"][0, 0]
    assert compute_iou(best.box[None], sample["boxes"][:1, 1:])[0, 0] > 0.8


def test_a_class_that_the_data_does_not_label_is_hardly_penalized():
    gradients = []
    for patch_label in (0, NAN):
        batch = default_collate(generate_samples([1, 0, 0, patch_label, 0], False, 4, is_light=True))
        output = torch.zeros(4, layout.CHANNEL_COUNT, 16, 16, requires_grad=True)
        compute_label_loss(output, batch).backward()
        gradients.append(output.grad[:, 5, 4:12, 4:12].median())
    assert 0 < gradients[1] < 0.05 * gradients[0]


def test_calibration_recovers_the_line_that_generated_the_labels():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 5000)
    is_positive = rng.random(5000) < 1 / (1 + np.exp(-(0.5 * logits - 1)))
    calibration = fit_calibration(is_positive, logits, is_positive.sum())
    assert (calibration.slope, calibration.offset) == pytest.approx((0.5, -1), abs=0.08)


def test_every_rdd_code_is_known_and_crack_codes_give_the_kind(tmp_path):
    save_image(tmp_path / "frame.png", generate_road())
    write_voc(
        tmp_path / "frame.xml", *((code, 10, 10, 90, 30) for code in ["D01", "D11", "D20", "D40", "D43", "D44", "D50"])
    )
    (example,) = build_pavement_examples(read_examples([tmp_path]), {})
    assert example.read_boxes()[:, 0].tolist() == [0, 1, 2, 3, 6]
    assert (example.labels.tolist(), example.manhole_label) == ([1, 1, 0, 0], 1)


def test_evaluate_scores_the_boxes_of_each_data_set_apart(tmp_path):
    pixels = generate_cracked_road(0)
    (distress,) = roadsight.inspect_pavement(pixels).rows[0]["distresses"]
    for name, box in (("matching", distress["box_px"]), ("displaced", (0, 0, 20, 20))):
        save_image(tmp_path / name / "frame.png", pixels)
        write_voc(tmp_path / name / "frame.xml", ("crack", *box))
        write_table(tmp_path / name / "test.csv", [{"image": "frame.png", "crack": 1}])
    scores = roadsight.evaluate("pavement", [tmp_path / name / "test.csv" for name in ("matching", "displaced")]).scores
    assert (scores["matching/test.csv: box_f1"], scores["displaced/test.csv: box_f1"]) == (1, 0)
    assert scores["box_f1"] == 0.5


def write_crack_labels(directory, **cells):
    for seed in range(12):
        save_image(directory / f"{seed}.png", (generate_road, generate_cracked_road)[seed % 2](seed))
    return write_table(directory / "labels.csv", [{"image": f"{n}.png", "crack": n % 2} | cells for n in range(12)])


def list_changed_files(model):
    bundled = ModelBundle.open("pavement").card.sha256
    return {name for name in bundled if name.endswith(".onnx") and model.card.sha256[name] != bundled[name]}


def test_fine_tuning_on_cracks_alone_retains_the_ranking_of_potholes_and_the_detection_network(tmp_path):
    table = write_crack_labels(tmp_path)
    frames = [
        generate_pavement_frame(np.random.default_rng(seed), (), (0, seed % 2, 0, 0), (256, 256))[0]
        for seed in range(16)
    ]
    probabilities = []
    for epochs in (0, 2):
        recipe = make_recipe("pavement", SMALL_RECIPE | {"epochs": epochs}, "test")
        model = roadsight.train("pavement", table, tmp_path / f"model{epochs}", recipe=recipe, init="pavement")
        probabilities.append([row["p_pothole"] for row in roadsight.inspect_pavement(frames, model=model.path).rows])
    assert probabilities[0] != probabilities[1]
    assert spearmanr(*probabilities).statistic > 0.7
    assert list_changed_files(model) == {"heat.onnx", "outline.onnx", "overview.onnx"}
    assert model.card.licence == "CC BY-SA 4.0"
    assert "labels.csv" in model.card.training_data and "Arya et al." in model.card.training_data
    assert model.card.parameters["street"] == ModelBundle.open("pavement").card.parameters["street"]


@pytest.mark.parametrize("teacher", [None, "vit_tiny_patch16_224"])
def test_a_detector_recipe_trains_the_detection_network_alone(teacher, tmp_path):
    values = {"network": "detector", "epochs": 1, "teacher": teacher, "pretrained": False}
    recipe = make_recipe("pavement", SMALL_RECIPE | values, "test")
    table = write_crack_labels(tmp_path)
    with pytest.raises(roadsight.InputError, match="needs a pavement model"):
        roadsight.train("pavement", table, tmp_path / "model", recipe=recipe)
    model = roadsight.train("pavement", table, tmp_path / "model", recipe=recipe, init="pavement")
    bundled = ModelBundle.open("pavement")
    assert list_changed_files(model) == {"detector.onnx"}
    initial_weights, weights = read_weights(bundled), read_weights(model)
    changed = {name.split(".")[0] for name in weights if not weights[name].equal(initial_weights[name])}
    assert changed == {"detector"}
    assert model.card.parameters["calibration"] == bundled.card.parameters["calibration"]


def test_fine_tuning_makes_an_unfamiliar_surface_familiar(tmp_path):
    for seed in range(12):
        save_image(tmp_path / f"{seed}.png", np.roll(data.coins(), 9 * seed, 1))
    table = write_table(
        tmp_path / "labels.csv", [{"image": f"{n}.png", "crack": 0, "view": "top_down"} for n in range(12)]
    )
    recipe = make_recipe("pavement", SMALL_RECIPE | {"epochs": 0}, "test")
    model = roadsight.train("pavement", table, tmp_path / "model", recipe=recipe, init="pavement")
    before, after = (
        SceneClassifier(item, Hardware()).classify(data.coins()) for item in (ModelBundle.open("pavement"), model)
    )
    assert before.similarity < MIN_SIMILARITY < after.similarity
