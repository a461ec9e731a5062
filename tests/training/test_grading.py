import shutil

import numpy as np
import pytest
import torch

import roadsight
from roadsight.evaluation.splits import assign_group_folds
from roadsight.inference.bundle import ModelBundle
from roadsight.jobs.grading.decision import choose_grade, make_unimodal
from roadsight.jobs.grading.parameters import GradeParameters
from roadsight.jobs.grading.training.calibration import compute_conformal_threshold
from roadsight.training.weights import read_weights
from scenes import generate_road, read_rows, write_table
from small_recipes import GRADES, build_small_recipe


@pytest.fixture(scope="module")
def grader(data_sets, tmp_path_factory):
    """Its scale has a grade without examples."""
    grades, output = ["sound", "slight", "fair", "bad"], tmp_path_factory.mktemp("grader")
    return roadsight.train(
        "grade",
        data_sets["grade"],
        output,
        recipe=build_small_recipe("grade fast", int8=True),
        grades=grades,
        fields=["member", "age"],
    ).path


def test_grades_retain_the_users_order_even_if_one_has_no_examples(cli, grader, data_sets, tmp_path):
    assert cli("grade", data_sets["grade"], "-o", tmp_path / "run", "--model", grader)[0] == 0
    rows, labels = read_rows(tmp_path / "run" / "results.csv"), read_rows(data_sets["grade"])
    assert list(rows[0])[3:9] == ["grade", "p_sound", "p_slight", "p_fair", "p_bad", "plausible"]
    assert np.mean([row["grade"] == label["grade"] for row, label in zip(rows, labels, strict=True)]) > 0.85
    assert all(row["grade"] in row["plausible"].split(";") for row in rows)
    assert len(list((tmp_path / "run" / "overlays" / "images").iterdir())) == len(rows)


def test_blank_and_unseen_field_values_give_the_same_prediction(grader, data_sets, tmp_path):
    for name in "ab":
        shutil.copy(data_sets["grade"].parent / "images" / "2.png", tmp_path / f"{name}.png")
    table = write_table(tmp_path / "t.csv", [{"image": "a.png"}, {"image": "b.png", "member": "new", "age": "old"}])
    blank, unseen = roadsight.grade_defects(table, model=grader).rows
    assert (blank["grade"], blank["p_bad"]) == ("bad", unseen["p_bad"])


def test_an_out_of_distribution_image_gets_the_status_review(grader):
    image = np.dstack(
        [generate_road(size=(64, 64)) * 2, np.zeros((64, 64), np.uint8), np.tile(np.uint8([0, 255]), (64, 32))]
    )
    assert "unlike" in roadsight.grade_defects(image, model=grader).rows[0]["reason"]


def test_evaluation_lists_duplicates_of_training_images(grader, data_sets):
    duplicates = roadsight.evaluate(grader, data_sets["grade"]).tables["Near-duplicates of training photos"][1:]
    assert len(duplicates) >= 36
    assert sum(evaluated == trained for evaluated, trained in duplicates) == 36


@pytest.mark.parametrize(
    "cells, cause",
    [({"grade": "E"}, 'row 3: grade "E" is not one of sound, fair, bad'), ({"image": "gone.png"}, "row 3.*gone.png")],
)
def test_a_bad_row_is_refused_before_training(data_sets, tmp_path, cells, cause):
    rows = [row | {"image": data_sets["grade"].parent / row["image"]} for row in read_rows(data_sets["grade"])]
    table = write_table(tmp_path / "t.csv", [rows[0], rows[1] | cells, *rows[2:]])
    with pytest.raises(roadsight.InputError, match=cause):
        roadsight.train("grade", table, tmp_path / "model", grades=GRADES)


def test_the_order_of_grades_is_never_guessed(cli, data_sets, tmp_path):
    status, output = cli("train", "grade", data_sets["grade"], "-o", tmp_path / "model")
    assert (status, "--grades" in output) == (2, True)


def test_conformal_sets_cover_nine_in_ten():
    rng = np.random.default_rng(0)
    assert np.mean([rng.random() >= compute_conformal_threshold(rng.random(39)) for _ in range(4000)]) == pytest.approx(
        0.9, abs=0.015
    )


def test_the_prediction_set_is_contiguous():
    probabilities = np.array([0.5, 0.05, 0.4, 0.05])
    assert choose_grade(probabilities, GradeParameters(image_px=64, conformal_threshold=0.2)) == (0, range(3))
    assert make_unimodal(probabilities).tolist() == [0.5, 0.4, 0.4, 0.05]


def test_the_median_grade_lies_between_two_likely_ones():
    parameters = GradeParameters(image_px=64, conformal_threshold=0.4, gives_median=True)
    assert choose_grade(np.array([0.42, 0.2, 0.03, 0.35]), parameters) == (1, range(2))


def test_fine_tuning_retains_the_initial_models_network_and_depth(data_sets, tmp_path):
    first = roadsight.train(
        "grade", data_sets["grade"], tmp_path / "a", recipe=build_small_recipe("grade tokens", epochs=0), grades=GRADES
    )
    second = roadsight.train(
        "grade", data_sets["grade"], tmp_path / "b", recipe=build_small_recipe("grade fast", epochs=0), init=first.path
    )
    assert (second.card.recipe["network"], second.card.recipe["blocks"]) == ("tokens", 2)


def test_an_ensemble_is_validated_on_out_of_fold_predictions(data_sets, tmp_path):
    """Random labels can be memorized, but not predicted out of fold."""
    labels = np.random.default_rng(0).permutation(GRADES * 12)
    rows = zip(read_rows(data_sets["grade"]), labels, strict=True)
    table = write_table(
        tmp_path / "t.csv",
        [row | {"image": data_sets["grade"].parent / row["image"], "grade": grade} for row, grade in rows],
    )
    recipe = build_small_recipe("grade fast", epochs=1, least_samples=2400, learning_rate=0.004)
    model = roadsight.train("grade", table, tmp_path / "model", recipe=recipe, grades=GRADES)
    graded = roadsight.grade_defects(table, model=model.path).rows
    assert np.mean([max(GRADES, key=lambda grade: row[f"p_{grade}"]) for row in graded] == labels) > 0.8
    assert model.card.validation_scores["macro F1"] < 0.5


def test_two_groups_get_two_different_folds_of_five():
    folds = assign_group_folds(list("aabb"), np.ones((4, 1)), 5)
    assert folds[0] == folds[1] != folds[2] == folds[3]
    assert set(folds) <= set(range(5))


def test_folds_do_not_split_groups_and_stratify_a_rare_grade():
    groups, rare = np.arange(100) // 5, np.arange(100) % 20 == 0
    folds = assign_group_folds(groups.astype(str).tolist(), rare[:, None], 5)
    assert len(set(zip(groups, folds, strict=True))) == 20
    assert (np.bincount(folds).tolist(), sorted(folds[rare])) == ([20] * 5, [0, 1, 2, 3, 4])


def test_fine_tuning_accepts_other_grades_fields_and_input_size(grader, data_sets, tmp_path):
    recipe = build_small_recipe("grade fast", epochs=0, image_px=96)
    model = roadsight.train(
        "grade", data_sets["grade"], tmp_path / "model", recipe=recipe, init=grader, grades=GRADES, fields=["member"]
    )
    weights, initial_weights = read_weights(model), read_weights(ModelBundle.open(grader))
    assert torch.equal(weights["heads.0.projection.1.weight"], initial_weights["heads.0.projection.1.weight"])
    assert weights["heads.0.classifier.1.bias"].shape == (3,)
    # The class token's position embedding is loaded, and those of the 6 x 6 patches are resampled.
    embeddings, initial_embeddings = (
        tensors["encoder.backbone.pos_embed"][0] for tensors in (weights, initial_weights)
    )
    assert len(embeddings) == 37
    assert torch.equal(embeddings[0], initial_embeddings[0])


def test_block_keys_without_the_tokens_network_are_refused():
    with pytest.raises(roadsight.InputError, match='network = "tokens"'):
        build_small_recipe("grade fast", blocks=4)
