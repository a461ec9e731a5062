"""The pavement columns of results.csv, and distresses.csv with its COCO export."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from roadsight.core.job import Tables
from roadsight.core.results import Row
from roadsight.inference.bundle import ModelMetadata
from roadsight.io.writing import save_csv
from roadsight.jobs.pavement.classes import CLASSES
from roadsight.jobs.pavement.records import PavementFinding, SizedDistress
from roadsight.reporting.coco import CocoImage, CocoObject, save_coco
from roadsight.store.results import Survey

SIZE_COLUMNS = ("crack_length_m", "crack_width_mm", "severity", "severity_standard")
BOX_COLUMNS = ("left_px", "top_px", "right_px", "bottom_px")
DISTRESS_COLUMNS = (
    *("image", "distress_id", "class", "kind", "length_m", "width_mm", "max_width_mm", "area_m2", "severity"),
    *("severity_standard", "below_resolution", "length_px", "width_px", "max_width_px", "area_px2"),
    *(*BOX_COLUMNS, "status", "confidence", "latitude", "longitude", "chainage_m"),
    *("start_chainage_m", "end_chainage_m", "view_count"),
)


def list_columns(_: ModelMetadata) -> list[str]:
    return ["distress", *(f"p_{name}" for name in CLASSES), *SIZE_COLUMNS, "model_distress"]


def build_row(finding: PavementFinding, has_outlines: bool = False) -> Row:
    row: Row = {
        "distress": ";".join(finding.classes),
        **{f"p_{name}": probability for name, probability in finding.probabilities.items()},
        "size_px": list(finding.size_px),
        "distresses": [_build_distress_row(item, has_outlines) for item in finding.distresses if not item.is_duplicate],
    }
    for name in (*SIZE_COLUMNS, "frame_length_m", "frame_width_m"):
        if (value := getattr(finding, name)) is not None or (name == "crack_length_m" and finding.has_scale):
            row[name] = value
    if finding.model_classes is not None:
        row["model_distress"] = ";".join(finding.model_classes)
    return row


def _build_distress_row(sized: SizedDistress, has_outlines: bool) -> Row:
    distress = sized.distress
    values = {
        "distress_id": distress.id,
        "class": distress.class_name,
        "box_px": list(distress.box_px),
        "outline_px": list(map(list, distress.outline_px)) if has_outlines and distress.outline_px else None,
        **{name: getattr(distress, name) for name in ("kind", "confidence", "length_px", "area_px2")},
        **{name: getattr(sized, name) for name in ("length_m", "width_mm", "max_width_mm", "area_m2", "severity")},
        **{name: getattr(sized, name) for name in ("latitude", "longitude", "chainage_m")},
        **{name: getattr(sized, name) for name in ("start_chainage_m", "end_chainage_m", "view_count")},
        "severity_standard": sized.severity_standard,
        "below_resolution": None if sized.below_resolution is None else int(sized.below_resolution),
    }
    widths = {
        name: None if sized.below_resolution else getattr(distress, name) for name in ("width_px", "max_width_px")
    }
    return {name: value for name, value in (values | widths).items() if value is not None}


def write_files(survey: Survey, directory: Path) -> None:
    rows = (
        distress
        | dict(zip(BOX_COLUMNS, distress["box_px"], strict=True))
        | {key: row[key] for key in ("image", "status")}
        for row in survey.table.rows
        for distress in row.get("distresses", [])
    )
    save_csv(directory / "distresses.csv", DISTRESS_COLUMNS, rows)
    if any(result.finding and result.finding.is_measured for result in survey.results):
        save_coco(directory / "distresses.coco.json", CLASSES, _iterate_coco_images(survey))


def _iterate_coco_images(survey: Survey) -> Iterator[CocoImage]:
    """An unusable frame is omitted, because an image without objects would state that the road is sound."""
    for result in survey.results:
        if (finding := result.finding) and finding.is_usable:
            distresses = (item.distress for item in finding.distresses)
            objects = [
                CocoObject(item.class_name, item.box_px, item.outline_px or (), item.confidence) for item in distresses
            ]
            yield CocoImage(result.frame.name, finding.size_px[1], finding.size_px[0], objects)


TABLES = Tables(
    list_columns,
    build_row,
    optional_columns=frozenset({*SIZE_COLUMNS, "model_distress"}),
    detail_keys=("size_px", "distresses", "frame_length_m", "frame_width_m"),
    file_names=("distresses.csv", "distresses.coco.json"),
    write_files=write_files,
    build_detailed_row=partial(build_row, has_outlines=True),
)
