"""How the report and the review page present a job's findings."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from roadsight.core.registry import get_job, has_job_module, import_job_module
from roadsight.core.results import Result
from roadsight.inference.bundle import ModelMetadata


class Category(NamedTuple):
    """A class of finding that the report filters and colours by."""

    name: str
    label: str
    color: str
    priority: float
    """Where findings overlap on the map, the highest is drawn."""


class Tile(NamedTuple):
    """A headline figure of the report."""

    value: str
    label: str


class Profile(NamedTuple):
    """Values at evenly spaced positions across an image."""

    title: str
    measure: str
    values: Sequence[float]


class BoxAnnotation(NamedTuple):
    width_px: int
    height_px: int
    boxes: Sequence[tuple[str, Sequence[float]]]
    """Each is a colour with left, top, right and bottom."""


@dataclass(frozen=True)
class Presentation:
    """A job's `presentation` module exports one as `PRESENTATION`. The functions take usable findings."""

    describe_finding: Callable[[Any], str]
    list_categories: Callable[[ModelMetadata], Sequence[Category]]
    get_category_names: Callable[[Any], Sequence[str]]
    """Returns none where nothing was found."""
    build_tiles: Callable[[Counter[Any]], Sequence[Tile]] = lambda _: ()
    """Takes the count of each `get_tile_key` over the current usable results of all the job's runs."""
    get_alert: Callable[[Any], str | None] = lambda _: None
    """Returns a verdict that calls for action."""
    get_profile: Callable[[Any], Profile | None] = lambda _: None
    build_annotation: Callable[[Any], BoxAnnotation | None] = lambda _: None
    """Returns what to draw over the preview of a reviewed finding, in place of the model's overlay."""
    get_tile_key: Callable[[Result[Any]], Hashable] = lambda _: None
    list_defects: Callable[[Any], Sequence[tuple[str, float | None]]] | None = None
    """Returns the category name and the chainage, if known, of each defect that the finding reports. By default the
    strip chart shows one defect of each category, at the frame's chainage."""

    def describe_result(self, result: Result[Any]) -> str:
        if result.finding is None:
            return "Not read"
        if not is_usable(result):
            return "Unusable image" if result.review else "Not assessed"
        return self.describe_finding(result.finding)

    def list_category_names(self, result: Result[Any]) -> Sequence[str]:
        return self.get_category_names(result.finding) if is_usable(result) else ()


def is_usable(result: Result[Any]) -> bool:
    return result.finding is not None and getattr(result.finding, "is_usable", True)


def format_identifier(name: str) -> str:
    text = name.replace("_", " ")
    return text[:1].upper() + text[1:]


def format_color(rgb: Sequence[int]) -> str:
    return f"#{bytes(rgb).hex()}"


def create_count_tile(count: int, singular: str, plural: str) -> Tile:
    return Tile(f"{count:,}", singular if count == 1 else plural)


@cache
def get_presentation(job_name: str) -> Presentation:
    """Return the job's presentation. A job that has none is shown by the first of its table columns."""
    if has_job_module(job_name, "presentation"):
        presentation: Presentation = import_job_module(job_name, "presentation").PRESENTATION
        return presentation

    def describe_finding(finding: object) -> str:
        column, value = next(iter(get_job(job_name).tables.build_row(finding).items()))
        return f"{format_identifier(column)}: {value}"

    category = Category(job_name, format_identifier(job_name), "#0072b2", 0)
    return Presentation(describe_finding, lambda _: [category], lambda _: [job_name])
