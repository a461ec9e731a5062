import numpy as np
import pytest

import roadsight
from roadsight.jobs.grading.simulation import inspection_records
from roadsight.jobs.grading.simulation.defects import DEFECT_RENDERERS, IMAGE_SHAPE
from scenes import read_rows


@pytest.mark.parametrize("defect_type", DEFECT_RENDERERS)
def test_a_severe_defect_covers_more_than_twice_the_area_of_a_mild_one(defect_type):
    def measure_area_px(severity):
        canvases = np.full((4, *IMAGE_SHAPE, 3), 150, np.float32)
        for seed, canvas in enumerate(canvases):
            DEFECT_RENDERERS[defect_type](np.random.default_rng(seed), canvas, severity)
        return (abs(canvases - 150).max(3) > 35).sum()

    assert measure_area_px(0.9) > 2 * measure_area_px(0.1) > 0


def test_member_and_age_are_informative_of_the_grade_and_office_is_not():
    rng = np.random.default_rng(0)
    records = [inspection_records.generate_record(rng) for _ in range(2000)]

    def compute_mean_grade(field, value):
        return np.mean(["ABCD".index(record.grade) for record in records if record.fields[field] == value])

    assert compute_mean_grade("member", "girder") - compute_mean_grade("member", "parapet") > 0.5
    assert compute_mean_grade("age", "old") - compute_mean_grade("age", "new") > 1
    assert compute_mean_grade("office", "north") == pytest.approx(compute_mean_grade("office", "south"), abs=0.2)


def test_the_splits_share_no_image_and_the_unlabelled_one_has_no_table(monkeypatch, tmp_path):
    monkeypatch.setattr(inspection_records, "SPLIT_SIZES", {"train": 3, "test": 2, "unlabelled": 4})
    table = roadsight.simulate("defects", tmp_path / "data")
    assert [(table.parent / row["image"]).is_file() for row in read_rows(table)] == [True] * 3
    assert sorted(path.name for path in table.parent.glob("*.csv")) == ["test.csv", "train.csv"]
    assert len({path.read_bytes() for path in table.parent.glob("*/*.jpg")}) == 9
