"""How the report names and describes its runs, their settings and their columns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from roadsight.inference.bundle import ModelMetadata
from roadsight.reporting.presentation import format_identifier
from roadsight.store.results import Survey

UNITS = {"mm": "mm", "m": "m", "m2": "m²", "px": "px", "deg": "°", "c": "°C", "pct": "%"}


@dataclass(frozen=True)
class RunSummary:
    name: str
    card: ModelMetadata
    frame_count: int
    located_count: int
    review_count: int
    checked_count: int
    errors: Sequence[tuple[str, str]]
    """The image name and the reason."""
    settings: Sequence[str]
    """Those that differ from their defaults."""


def list_run_names(surveys: Sequence[Survey]) -> list[str]:
    """Name each run by the shortest end of its path that no other run has, such as `2025/pavement`."""
    paths = [survey.folder.resolve().parts[1:] if survey.folder else (survey.job,) for survey in surveys]

    def find_name(path: tuple[str, ...]) -> str:
        for depth in range(1, len(path)):
            if Counter(other[-depth:] for other in paths)[path[-depth:]] == 1:
                return "/".join(path[-depth:])
        return "/".join(path)

    return list(map(find_name, paths))


def summarize_run(survey: Survey, name: str) -> RunSummary:
    settings = list(_format_settings(survey.settings.model_dump(exclude_defaults=True, exclude={"severity", "title"})))
    if "severity" in survey.columns:
        bands = survey.settings.severity
        limits = " and ".join(f"{limit_mm:g}" for limit_mm in bands.limits_mm)
        settings.append(f"severity = {bands.standard} ({', '.join(bands.names)}, with limits at {limits} mm)")
    return RunSummary(
        name,
        survey.card,
        frame_count=survey.table.frame_count,
        located_count=survey.table.located_frame_count,
        review_count=survey.statuses["review"],
        checked_count=len(survey.table.reviewed_names),
        errors=survey.table.errors,
        settings=settings,
    )


def _format_settings(values: dict[str, object], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _format_settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key} = {_format_value(value)}"


def _format_value(value: object) -> str:
    """A path is reduced to its file name, since the report is sent to clients."""
    if isinstance(value, list | tuple):
        return ", ".join(map(_format_value, value))
    if isinstance(value, dict):
        return f"({', '.join(_format_settings(value))})"
    if isinstance(value, bool):
        return str(value).lower()
    return value.name if isinstance(value, Path) else f"{value:.10g}" if isinstance(value, float) else str(value)


def describe_column(column: str, class_names: Sequence[str]) -> tuple[str, str]:
    """Return the label and the unit of a column of results.csv."""
    if column in (f"p_{name}" for name in class_names):
        return f"Probability, {column[2:].replace('_', ' ')}", ""
    stem, _, suffix = column.rpartition("_")
    name, unit = (stem, UNITS[suffix]) if stem and suffix in UNITS and not stem.endswith("_per") else (column, "")
    return format_identifier(name.replace("15c", "at 15 °C")), unit
