"""What a data set states about each pavement class: frame labels, boxes and outlines."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from roadsight.core.arrays import Array
from roadsight.io.annotations import Shape, read_ignored_pixels, read_mask
from roadsight.io.column_names import normalize_column_name
from roadsight.io.datasets import Example, check_class_names, collect_tables, read_number_column
from roadsight.jobs.pavement.boxes import classify_crack_box, convert_mask_to_boxes
from roadsight.jobs.pavement.classes import BOX_CLASSES, CLASSES, LABEL_CLASSES

EITHER_REPAIR = "repair"
"""A sealed crack or a patch."""
CRACK_KIND_CODES = {
    **dict.fromkeys(("d00", "d01", "longitudinal", "longitudinal_crack"), "vertical_crack"),
    **dict.fromkeys(("d10", "d11", "transverse", "transverse_crack"), "horizontal_crack"),
    **dict.fromkeys(("d20", "alligator", "alligator_crack", "block_crack"), "alligator_crack"),
}
DEFAULT_CODES = {
    **{code: name for name in LABEL_CLASSES for code in (name, name + "s", name + "es", name.replace("_", ""))},
    **dict.fromkeys((*CRACK_KIND_CODES, "cracked"), "crack"),
    # RDD's D43 and D44 are worn road markings.
    **dict.fromkeys(("sound", "normal", "background", "ignore", "d43", "d44"), "ignore"),
    **dict.fromkeys(("d50", "manhole_cover"), "manhole"),
    "d40": "pothole",
    "repair": EITHER_REPAIR,
}


@dataclass(frozen=True)
class PavementExample:
    image: Path
    group: str
    labels: Array
    """For each of CLASSES: 1 present, 0 absent, NaN unknown."""
    manhole_label: float
    shapes: list[Shape]
    shape_boxes: Array
    """A row of box class, left, top, right and bottom for each shape of a known class."""
    has_crack_kinds: bool
    """Whether the annotations give each crack's kind. Otherwise its box class comes from the shape of its box."""
    mask: Path | None
    source_mask: Path | None
    """The mask file, also where its label map has been converted to `shapes`."""
    road_mask: Path | None
    """A grey image of any size that spans the frame, white on road surface."""
    forward_view: bool | None
    split: str
    """`train` keeps the example out of validation."""
    weight: float
    data_set: str

    def read_boxes(self) -> Array:
        """Return the annotated boxes or, where there are none, the boxes of the mask's regions."""
        if not self.source_mask or any(shape.kind == "box" for shape in self.shapes):
            return self.shape_boxes
        label_mask = self.read_label_mask(read_ignored_pixels(self.source_mask, self.image).shape)
        return self.shape_boxes if label_mask is None else convert_mask_to_boxes(label_mask)

    def read_ignored_pixels(self) -> Array | None:
        return read_ignored_pixels(self.source_mask, self.image) if self.source_mask else None

    @property
    def has_outlines(self) -> bool:
        return bool(self.mask) or any(shape.kind != "box" and shape.name in CLASSES for shape in self.shapes)

    def read_label_mask(self, size: tuple[int, ...]) -> Array | None:
        """Return the mask with the polygons and lines drawn into it, or None if the example has no outline."""
        if not self.has_outlines:
            return None
        label_mask = read_mask(self.mask, self.image).copy() if self.mask else np.zeros(size[:2], np.uint8)
        for shape in self.shapes:
            if shape.kind != "box" and shape.name in CLASSES:
                shape.paint(label_mask, CLASSES.index(shape.name) + 1)
        return label_mask


def build_pavement_examples(examples: Sequence[Example], classes: Mapping[str, str]) -> list[PavementExample]:
    """`classes` maps the data set's own codes to ours, or to `ignore`."""
    aliases = {normalize_column_name(code): normalize_column_name(name) for code, name in classes.items()}

    def resolve_code(name: str) -> str:
        return aliases.get(code := normalize_column_name(name), code)

    used = [shape.name for example in examples for shape in example.shapes or []]
    used += [tag for example in examples for tag in _get_tags(example)]
    check_class_names(Counter(name for name in used if resolve_code(name) not in DEFAULT_CODES), LABEL_CLASSES)
    road_masks = {id(table): table.resolve_paths("road_mask") for table in collect_tables(examples)}
    pavement_examples = []
    for example, weight in zip(examples, read_number_column(examples, "weight", 0), strict=True):
        coded = [replace(shape, name=resolve_code(shape.name)) for shape in example.shapes or []]
        shapes = [replace(shape, name=DEFAULT_CODES[shape.name]) for shape in coded]
        tags = {DEFAULT_CODES[resolve_code(tag)] for tag in _get_tags(example)}
        boxes = [_convert_to_box(shape) for shape in coded if DEFAULT_CODES[shape.name] in LABEL_CLASSES]
        has_manhole, view = any(shape.name == "manhole" for shape in shapes), example.get_cell("view").lower()
        pavement_examples.append(
            PavementExample(
                image=example.image,
                group=example.group,
                labels=_read_labels(example, shapes, tags),
                manhole_label=1.0 if has_manhole else example.parse_boolean("manhole"),
                shapes=[shape for shape in shapes if shape.name != "ignore"],
                shape_boxes=np.array(boxes, np.float32).reshape(-1, 5),
                has_crack_kinds=any(shape.name in CRACK_KIND_CODES for shape in coded),
                mask=example.mask,
                source_mask=example.source_mask,
                road_mask=road_masks[id(example.table)][example.index] if example.get_cell("road_mask") else None,
                forward_view=view == "forward" if view else None,
                split=example.get_cell("split").lower() or example.split,
                weight=1.0 if weight is None else weight,
                data_set=example.get_cell("data_set") or example.data_set,
            )
        )
    if all(np.isnan(example.labels).all() for example in pavement_examples):
        raise examples[0].build_error(
            f"no labels. Add a 0/1 column for any of {', '.join(CLASSES)}, or boxes or masks."
        )
    return pavement_examples


def _get_tags(example: Example) -> set[str]:
    return {*example.tags, example.image_class or ""} - {""}


def _convert_to_box(shape: Shape) -> list[float]:
    box = np.concatenate([shape.points_px.min(0), shape.points_px.max(0)]).clip(0)
    name = CRACK_KIND_CODES.get(shape.name, DEFAULT_CODES[shape.name])
    return [classify_crack_box(box) if name == "crack" else BOX_CLASSES.index(name), *box]


def _read_labels(example: Example, shapes: list[Shape], tags: set[str]) -> Array:
    names = {shape.name for shape in shapes} | tags
    if example.mask:
        present = np.flatnonzero(np.bincount(read_mask(example.mask, example.image).ravel())[1:])
        if present.size and present.max() >= len(CLASSES):
            raise example.build_error(f"{example.mask.name} holds the code {present.max() + 1}. Masks hold 0 to 4.")
        names |= {CLASSES[index] for index in present}
    if example.table and any(name in example.table for name in CLASSES):
        return np.array([example.parse_boolean(name) for name in CLASSES], np.float32)
    if example.shapes is None and not example.mask and not tags:
        return np.full(len(CLASSES), np.nan, np.float32)
    ambiguous = ("sealed_crack", "patch") if EITHER_REPAIR in names else ()
    return np.array([1 if name in names else np.nan if name in ambiguous else 0 for name in CLASSES], np.float32)
