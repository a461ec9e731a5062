"""`roadsight simulate defects`: five defect types, with record fields that determine part of the grade."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from roadsight.core.concurrency import map_in_threads
from roadsight.io.writing import collect_columns, prepare_output_directory, save_csv, save_image
from roadsight.jobs.grading.labels import DEFECT_TYPE
from roadsight.jobs.grading.simulation.defects import DEFECT_RENDERERS, render_defect

SPLIT_SIZES = {"train": 500, "test": 500, "unlabelled": 3000}
GRADES = "ABCD"
MEMBER_OFFSETS = {"parapet": -0.12, "abutment": -0.04, "deck": 0.04, "girder": 0.12}
"""Added to the severity: the same damage has a worse grade on a load-bearing member. The image does not show it."""
AGE_CLASSES = ("new", "intermediate", "old")
OFFICES = ("north", "east", "south", "west")


class InspectionRecord(NamedTuple):
    severity: float
    grade: str
    fields: dict[str, str]


def generate_record(rng: Generator) -> InspectionRecord:
    """`member` shifts the grade, `age` correlates with the visible severity, and `office` is independent of both."""
    severity, member = rng.random(), str(rng.choice(list(MEMBER_OFFSETS)))
    fields = {
        DEFECT_TYPE: str(rng.choice(list(DEFECT_RENDERERS))),
        "member": member,
        "age": _select_interval(AGE_CLASSES, severity + rng.normal(0, 0.2)),
        "office": str(rng.choice(OFFICES)),
    }
    return InspectionRecord(severity, _select_interval(GRADES, severity + MEMBER_OFFSETS[member]), fields)


def write_defect_data_set(output_directory: Path, seed: int, _: Sequence[Path]) -> Path:
    """Write train.csv, test.csv and the directory `unlabelled`, and return the path of train.csv."""
    prepare_output_directory(output_directory, "simulated data set")

    def write_image(split: str, index: int) -> dict[str, str]:
        rng = np.random.default_rng([seed, list(SPLIT_SIZES).index(split), index])
        record, name = generate_record(rng), f"{split}/{split}_{index:05}.jpg"
        save_image(output_directory / name, render_defect(rng, record.fields[DEFECT_TYPE], record.severity))
        return {"image": name, "grade": record.grade, **record.fields, "group": f"{split}_{seed}_{index}"}

    for split, count in SPLIT_SIZES.items():
        rows = list(map_in_threads(partial(write_image, split), range(count)))
        if split != "unlabelled":
            save_csv(output_directory / f"{split}.csv", collect_columns(rows), rows)
    return output_directory / "train.csv"


def _select_interval(names: Sequence[str], value: float) -> str:
    """Divide the range from 0 to 1 equally among `names`, and return the name of the interval nearest to `value`."""
    return names[int(np.clip(value * len(names), 0, len(names) - 1))]
