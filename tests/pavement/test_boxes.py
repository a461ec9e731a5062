import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsight.jobs.pavement import network_output as layout
from roadsight.jobs.pavement.box_detector import BoxDetector, Candidate, decode_candidates, join_boxes, merge_levels
from roadsight.jobs.pavement.box_metrics import BoxMatches, compute_average_precision, compute_box_scores, match_boxes
from roadsight.jobs.pavement.boxes import compute_iou, convert_mask_to_boxes
from roadsight.jobs.pavement.classes import BOX_CLASSES, CLASS_OF_BOX_CLASS, CLASSES, CRACK, HORIZONTAL_BOX
from roadsight.jobs.pavement.detection import DetectorOutput
from roadsight.jobs.pavement.heatmap_detector import extract_boxes
from roadsight.jobs.pavement.parameters import ClassCalibration, PavementParameters
from roadsight.jobs.pavement.selection import select_boxes

BOXES = st.tuples(st.integers(0, 20), st.integers(0, 20), st.integers(1, 20), st.integers(1, 20))


def encode_boxes(*objects, size=(32, 32)):
    """Return a network output in which each cell inside each (box class, box, logit) predicts that box."""
    output = np.zeros((layout.CHANNEL_COUNT, *size), np.float32)
    output[layout.BOX_LOGITS] = output[layout.PRESENCE_LOGITS] = -10
    for name, (left, top, right, bottom), logit in objects:
        for row, column in np.ndindex(size):
            x, y = column * 16 + 8, row * 16 + 8
            if left < x < right and top < y < bottom:
                output[BOX_CLASSES.index(name), row, column] = logit
                distances = np.array([x - left, y - top, right - x, bottom - y])
                output[layout.BOX_OFFSETS, row, column] = np.log((distances + 8) / 32)
    return output


@given(BOXES, BOXES)
def test_iou_equals_the_count_of_shared_pixels(first, second):
    masks = np.zeros((2, 40, 40), bool)
    for mask, (x, y, width, height) in zip(masks, (first, second), strict=True):
        mask[y : y + height, x : x + width] = True
    corners = [np.array([[x, y, x + width, y + height]]) for x, y, width, height in (first, second)]
    assert compute_iou(*corners)[0, 0] == pytest.approx(masks.all(0).sum() / masks.any(0).sum())


def test_a_true_box_matches_one_prediction_of_its_own_class():
    true = np.array([[0, 0, 0, 10, 10], [3, 20, 20, 30, 30]])
    predicted = np.array([[0, 0, 0, 10, 9], [0, 0, 0, 10, 10], [0, 20, 20, 30, 30], [3, 20, 20, 30, 24]])
    assert match_boxes(predicted, true).tolist() == [True, False, False, False]


def test_box_scores_equal_a_worked_example():
    # Precision is 1, 2/3 and 3/5 at the three matches, and one of four true boxes is missed.
    is_match = np.array([True, False, True, False, True])
    assert compute_average_precision(is_match, 4) == pytest.approx((1 + 2 / 3 + 3 / 5) / 4)
    matches = BoxMatches(np.zeros(5, int), -np.arange(5), is_match, np.arange(5) < 3, np.eye(7, dtype=int)[0] * 4)
    assert compute_box_scores([matches]) == pytest.approx({"box_f1": 2 * 2 / (3 + 4), "box_map50": 17 / 30})


def test_a_mask_gives_one_box_for_the_pieces_of_a_crack_and_one_for_each_pothole():
    mask = np.zeros((300, 300), np.uint8)
    mask[20:100, 50:53] = mask[105:200, 52:55] = 1
    mask[200:230, 200:240] = mask[250:280, 200:240] = 2
    expected = [[0, 50, 20, 55, 200], [3, 200, 200, 240, 230], [3, 200, 250, 240, 280]]
    assert convert_mask_to_boxes(mask).tolist() == expected


def test_the_cells_of_one_object_decode_to_one_box_in_frame_pixels():
    output = encode_boxes(("vertical_crack", (100, 40, 150, 300), 2), ("horizontal_crack", (200, 400, 480, 430), 1))
    first, second = decode_candidates(output, CRACK, scale=0.5)
    assert (first.box_class, second.box_class) == (0, 1)
    np.testing.assert_allclose([first.box, second.box], [[200, 80, 300, 600], [400, 800, 960, 860]], atol=0.01)


@pytest.mark.parametrize("manhole_logit, is_pothole", [(3, False), (0, True)])
def test_a_more_probable_manhole_cover_removes_the_pothole_on_it(manhole_logit, is_pothole):
    output = encode_boxes(("pothole", (100, 100, 160, 160), 1), ("manhole", (100, 100, 160, 160), manhole_logit))
    result = BoxDetector(lambda _: [output[None]]).detect(np.zeros((512, 512), np.uint8))
    assert (result.box_logits[result.box_classes == BOX_CLASSES.index("pothole")].max() > 0) == is_pothole


def test_a_fine_level_adds_only_the_cracks_that_the_coarse_level_lacks():
    coarse = [Candidate(np.array([0, 0, 50, 900]), 0, -1)]
    corners = [(10, 0, 40, 400), (10, 380, 40, 800), (600, 0, 630, 300)]
    merged = merge_levels(coarse, join_boxes([Candidate(np.array(box), 0, 2) for box in corners]))
    assert sorted((item.box.tolist(), item.logit) for item in merged) == [([0, 0, 50, 900], 2), ([600, 0, 630, 300], 2)]


@given(st.integers(0, 1000), st.floats(0.05, 0.95))
def test_a_class_has_boxes_if_and_only_if_its_probability_reaches_the_threshold(seed, threshold):
    rng = np.random.default_rng(seed)
    box_classes = rng.permutation(np.arange(12) % 6)
    output = DetectorOutput(np.zeros((12, 4)), box_classes, -np.sort(rng.normal(0, 2, 12)), rng.normal(0, 2, 4))
    parameters = PavementParameters(box_calibration=dict.fromkeys(CLASSES, ClassCalibration(threshold=0.3)))
    selection = select_boxes(output, parameters, dict.fromkeys(CLASSES, threshold))
    for class_index, name in enumerate(CLASSES):
        is_member = np.take(CLASS_OF_BOX_CLASS, box_classes) == class_index
        assert selection.is_reported[is_member].any() == (selection.probabilities[name] >= threshold)
        assert selection.confidences[is_member].max() <= selection.probabilities[name]


@pytest.mark.parametrize("link_logit, expected_columns", [(-1, [(2, 18)]), (-4, [(2, 6), (14, 18)])])
def test_two_hot_regions_are_one_crack_only_where_a_faint_stretch_links_them(link_logit, expected_columns):
    heatmaps = np.full((4, 20, 20), -6.0)
    heatmaps[0, 10, 2:18], heatmaps[0, 10, 6:14] = 3, link_logit
    boxes, box_classes, _ = extract_boxes(heatmaps, heatmaps.max((1, 2)), (320, 320))
    assert sorted(map(tuple, boxes[box_classes == HORIZONTAL_BOX][:, ::2] / 16)) == expected_columns
