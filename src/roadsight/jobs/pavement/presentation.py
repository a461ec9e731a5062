"""How the pages present pavement findings."""

from collections import Counter

from roadsight.core.results import Result
from roadsight.inference.bundle import ModelMetadata
from roadsight.jobs.pavement.overlay import COLOURS
from roadsight.jobs.pavement.records import PavementFinding
from roadsight.reporting.presentation import (
    BoxAnnotation,
    Category,
    Presentation,
    Tile,
    create_count_tile,
    format_color,
    format_identifier,
)

PRIORITIES = {"pothole": 80, "crack": 50, "patch": 20, "sealed_crack": 10}


def describe_finding(finding: PavementFinding) -> str:
    crack = f"crack, {finding.crack_length_m:.1f} m" if finding.crack_length_m else "crack"
    return format_identifier(
        " + ".join(crack if name == "crack" else name for name in finding.classes) or "no distress"
    )


def list_categories(_: ModelMetadata) -> list[Category]:
    """The colours are those of the overlays."""
    return [
        Category(name, format_identifier(name), format_color(rgb), PRIORITIES[name]) for name, rgb in COLOURS.items()
    ]


def has_distress(result: Result[PavementFinding]) -> bool:
    return bool(result.finding and result.finding.classes)


def build_tiles(counts: Counter[bool]) -> list[Tile]:
    return [create_count_tile(counts[True], "frame with distress", "frames with distress")]


def list_defects(finding: PavementFinding) -> list[tuple[str, float | None]]:
    """A further view of a defect is omitted. A class that has no box counts once."""
    boxed_names = {item.distress.class_name for item in finding.distresses}
    reported = [(item.distress.class_name, item.chainage_m) for item in finding.distresses if not item.is_duplicate]
    return [*reported, *((name, None) for name in finding.classes if name not in boxed_names)]


def build_annotation(finding: PavementFinding) -> BoxAnnotation:
    boxes = [(format_color(COLOURS[item.distress.class_name]), item.distress.box_px) for item in finding.distresses]
    return BoxAnnotation(finding.size_px[1], finding.size_px[0], boxes)


PRESENTATION = Presentation(
    describe_finding,
    list_categories,
    lambda finding: finding.classes,
    build_tiles,
    build_annotation=build_annotation,
    get_tile_key=has_distress,
    list_defects=list_defects,
)
