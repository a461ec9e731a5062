"""Joint data sets: masks or outlines to train on, and readings to score against."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.errors import InputError
from roadsight.io.annotations import Shape, read_ignored_pixels, read_mask
from roadsight.io.column_names import normalize_column_name
from roadsight.io.datasets import FALSE_VALUES, Example, check_class_names, read_number_column
from roadsight.io.tables import MISSING_VALUES
from roadsight.jobs.joints.classes import DEBRIS, GAP, JOINT_TYPES, SEAM, STEEL

PAINT_ORDER = {"steel": STEEL, **dict.fromkeys(JOINT_TYPES, STEEL), "seam": SEAM, "gap": GAP, "debris": DEBRIS}
IGNORED_NAMES = ("ignore", "background")
COLUMN_MINIMUMS = {"mm_per_px": 0.01, "gap_mm": 0, "position_px": 0, "cells": 0}


@dataclass(frozen=True)
class JointLabel:
    """The ground truth of one joint. None is unknown."""

    gap_mm: float | None
    joint_type: str | None
    position_px: float | None
    cells: int


@dataclass(frozen=True)
class JointExample:
    image: Path
    group: str
    mm_per_px: float
    readings: list[JointLabel]
    shapes: list[Shape] | None
    mask: Path | None
    clean: bool
    """Whether the gap is free of debris."""
    source_mask: Path | None = None

    def read_label_mask(self, size: tuple[int, ...]) -> Array:
        """Return the label mask, with the shapes drawn into it in `PAINT_ORDER`."""
        label_mask = read_mask(self.mask, self.image) if self.mask else np.zeros(size[:2], np.uint8)
        if label_mask.max() > (max_code := max(PAINT_ORDER.values())):
            raise InputError(f"{self.mask}: the mask holds the code {label_mask.max()}. Use 0 to {max_code}, or 255.")
        for name, code in PAINT_ORDER.items():
            for shape in self.shapes or []:
                if shape.name == name:
                    shape.paint(label_mask, code)
        return label_mask

    def read_ignored_pixels(self) -> Array | None:
        """Return where the mask marks the class as unknown, or None without a mask. `codes` has 0 there."""
        return read_ignored_pixels(self.source_mask, self.image) if self.source_mask else None


def build_joint_examples(
    examples: Sequence[Example], classes: Mapping[str, str], mm_per_px: float | None
) -> list[JointExample]:
    """Return one example a scan, from one table row a joint. `classes` maps the data set's class names to ours."""
    class_names = {name: name for name in (*PAINT_ORDER, *IGNORED_NAMES)}
    class_names |= {normalize_column_name(alias): name for alias, name in classes.items()}
    used_names = (shape.name for example in examples for shape in example.shapes or [])
    unknown_names = (name for name in used_names if normalize_column_name(name) not in class_names)
    check_class_names(Counter(unknown_names), list(PAINT_ORDER))
    numbers = {column: read_number_column(examples, column, low) for column, low in COLUMN_MINIMUMS.items()}
    scans: dict[Path, JointExample] = {}
    for index, example in enumerate(examples):
        row = {column: values[index] for column, values in numbers.items()}
        if not (scale := row["mm_per_px"] or mm_per_px):
            raise example.build_error(
                "the scale is not known. Add an mm_per_px column, or set mm_per_px (--mm-per-px)."
            )
        shapes = example.shapes and [
            replace(shape, name=name)
            for shape in example.shapes
            if (name := class_names[normalize_column_name(shape.name)]) not in IGNORED_NAMES
        ]
        is_clean = example.get_cell("debris").lower() in FALSE_VALUES | MISSING_VALUES
        scan = scans.setdefault(
            example.image,
            JointExample(example.image, example.group, scale, [], shapes, example.mask, is_clean, example.source_mask),
        )
        drawn_names = [shape.name for shape in shapes or []]
        drawn_names += [class_names.get(normalize_column_name(tag), "") for tag in example.tags]
        drawn_type = next((name for name in drawn_names if name in JOINT_TYPES), None)
        joint_type = normalize_column_name(example.get_cell("joint_type")) or drawn_type
        if joint_type not in (*JOINT_TYPES, "none", None):
            raise example.build_error(f'joint_type "{joint_type}" is not one of {", ".join(JOINT_TYPES)}, none.')
        is_empty_annotation = shapes == [] and not example.mask and not joint_type and row["gap_mm"] is None
        if joint_type != "none" and not is_empty_annotation:
            scan.readings.append(JointLabel(row["gap_mm"], joint_type, row["position_px"], int(row["cells"] or 1)))
    return list(scans.values())
