import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO

import roadsight
from roadsight.reporting.coco import CocoImage, CocoObject, save_coco
from scenes import generate_road

pytestmark = pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")


def export_mask(path, mask):
    """Return the annotation that pycocotools reads, and its mask."""
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    left, top, width, height = cv2.boundingRect(mask)
    item = CocoObject("crack", (left, top, left + width, top + height), [line.ravel().tolist() for line in contours])
    save_coco(path, ["crack"], [CocoImage("a.png", *mask.shape[::-1], [item])])
    coco = COCO(path)
    return coco.anns[1], coco.annToMask(coco.anns[1])


def test_the_cells_of_an_alligator_mesh_stay_empty(tmp_path):
    mask = np.zeros((300, 400), np.uint8)
    mask[50:251:40, 100:301] = mask[50:251, 100:301:40] = 1
    annotation, decoded = export_mask(tmp_path / "a.json", mask)
    assert np.array_equal(decoded, mask)
    assert (annotation["area"], annotation["bbox"]) == (2 * 6 * 201 - 36, [100, 50, 201, 201])


def test_a_one_pixel_crack_without_holes_is_an_exact_polygon(tmp_path):
    mask = cv2.line(np.zeros((60, 80), np.uint8), (5, 7), (70, 31), 1)
    annotation, decoded = export_mask(tmp_path / "a.json", mask)
    assert isinstance(annotation["segmentation"], list)
    assert np.array_equal(decoded, mask)


@pytest.mark.parametrize("density", [0.05, 0.2, 0.5, 0.9, 1])
def test_random_masks_read_back_exactly(tmp_path, density):
    random = np.random.default_rng(0)
    for _ in range(10):
        mask = (random.random((17, 23)) < density).astype(np.uint8)
        assert np.array_equal(export_mask(tmp_path / "a.json", mask)[1], mask)


def test_bare_boxes_scores_and_empty_images_are_kept(tmp_path):
    images = [
        CocoImage('Łódź "1".png', 80, 60, []),
        CocoImage("b.png", 80, 60, [CocoObject("pothole", (10, 20, 40, 30), score=0.75)]),
    ]
    save_coco(tmp_path / "a.json", ["crack", "pothole"], iter(images))
    coco = COCO(tmp_path / "a.json")
    assert [entry["file_name"] for entry in coco.imgs.values()] == ['Łódź "1".png', "b.png"]
    keys = ("image_id", "category_id", "bbox", "area", "score")
    assert [coco.anns[1][key] for key in keys] == [2, 2, [10, 20, 30, 10], 300, 0.75]


def test_an_unusable_frame_is_not_exported_as_sound_road(tmp_path):
    roadsight.inspect_pavement([generate_road(), generate_road() // 25], tmp_path / "run", masks=True)
    assert len(COCO(tmp_path / "run" / "distresses.coco.json").imgs) == 1
