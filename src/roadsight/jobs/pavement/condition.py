"""The pavement job's assets: road sections, and frames that have no chainage."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from roadsight.core.disk_collections import DiskList
from roadsight.core.results import Row
from roadsight.core.settings import Settings
from roadsight.geometry.chainage import CentreLines
from roadsight.geometry.routes import normalize_route
from roadsight.io.centre_lines import Segment
from roadsight.jobs.pavement import rating
from roadsight.jobs.pavement.comparison import Reading, Repeatability
from roadsight.jobs.pavement.damage import HALF_POINTS_DAMAGE, list_severity_columns
from roadsight.jobs.pavement.lanes import FrameIndex, FrameObservation
from roadsight.jobs.pavement.layout import has_owner_id
from roadsight.jobs.pavement.quantities import ASSESSED_TYPES, compute_frame_amounts
from roadsight.jobs.pavement.section_assets import (
    ALL_TYPES,
    QUANTITY_COLUMNS,
    Section,
    SectionAssessment,
    assess_section,
    assess_single_frame,
)
from roadsight.jobs.pavement.section_building import DEFAULT_UNMEASURED_LENGTH_M, convert_to_line, iterate_sections
from roadsight.jobs.pavement.travel import TRAVEL_MISMATCH
from roadsight.planning.assets import (
    Asset,
    Unassessed,
    UnassessedCounter,
    create_observation_reader,
    describe_unusable_result,
    iterate_observations,
)
from roadsight.planning.deduct_curves import DISTRESS_CURVES
from roadsight.planning.distress_table import read_distress_table
from roadsight.planning.rules import ConditionRules, JobCondition, Sheet
from roadsight.store.results import Survey

SECTION_COLUMNS = (
    *("section_id", "segment_id", "route", "direction", "lane", "date", "latest", "start_m", "end_m", "pci"),
    *("condition", "frames", "seen_m", "seen_pct", "surveyed_area_m2", "damage", "hpms_cracking_pct"),
    *QUANTITY_COLUMNS,
)
UNSURVEYED_NOTE = "Not surveyed."


def assess(surveys: Sequence[Survey], settings: Settings) -> JobCondition:
    index, frame_assets, frame_problems = _index_frames(surveys, settings)
    lines, unassessed = _read_centre_lines(surveys, settings) if len(index.rows) else (None, [])
    sections = iterate_sections(index, create_observation_reader(surveys), lines, settings)
    assessments, repeated_readings = DiskList[SectionAssessment](), DiskList[tuple[Reading, Reading]]()
    unrated, routes, segment_ids, row_keys = UnassessedCounter("section"), dict[str, None](), set[str](), set[str]()
    for section in _join_other_distresses(sections, settings, unassessed):
        assessments.append(assessment := assess_section(section, settings))
        repeated_readings.extend(assessment.repeated_readings)
        row_keys.update(*assessment.rows)
        routes[section.lane.route] = None
        if section.span.segment:
            segment_ids.add(section.span.segment.segment_id)
        if assessment.unrated_reason:
            unrated.add_item(f"no PCI, as {assessment.unrated_reason}", assessment.asset.title)

    missed_segments = _list_unsurveyed_segments(lines, routes, segment_ids) if lines else []
    missed_ids = dict.fromkeys(segment.segment_id for segment in missed_segments)
    unassessed += frame_problems + unrated.list_groups()
    unassessed += Unassessed.group_by_reason("segment", (("no frame lies on it", name) for name in missed_ids))
    sheet = _build_section_sheet(assessments, list_severity_columns(row_keys), missed_segments)
    repeatability = Repeatability.estimate(repeated_readings)
    assets = chain((item.assess_changes(repeatability, settings) for item in assessments), frame_assets)
    return JobCondition(assets, unassessed, _describe_method(settings), {"sections": sheet} if sheet.rows else {})


def _index_frames(
    surveys: Sequence[Survey], settings: Settings
) -> tuple[FrameIndex, Sequence[Asset], list[Unassessed]]:
    """Return the frames that have a chainage, the assets of those that have none, and the frames not judged."""
    index = FrameIndex(sum(len(survey.results) for survey in surveys))
    assets, problems = DiskList[Asset](), UnassessedCounter("frame")
    for item in iterate_observations(surveys):
        finding = item.finding
        for reason in _iterate_frame_problems(item):
            problems.add_item(reason, item.result.frame.name)
        if item.result.frame.metadata.chainage_m is not None:
            is_unmeasured = finding.is_usable and not (finding.frame_length_m and finding.frame_width_m)
            index.add_frame(item, None if is_unmeasured else compute_frame_amounts(item, settings.ranking, 0).limits_m)
        elif finding.classes and finding.is_usable:
            amounts = compute_frame_amounts(item, settings.ranking, DEFAULT_UNMEASURED_LENGTH_M)
            assets.append(assess_single_frame(amounts, settings))
    return index, assets, problems.list_groups()


def _build_section_sheet(
    assessments: Iterable[SectionAssessment], severity_columns: Sequence[str], missed_segments: Iterable[Segment]
) -> Sheet:
    rows, features = DiskList[Row](), DiskList[tuple[Row, Any]]()
    for item in assessments:
        section_rows = [dict.fromkeys(severity_columns, 0.0) | row if row["seen_m"] else row for row in item.rows]
        rows.extend(section_rows)
        if item.line_parts:
            features.append((section_rows[-1], item.line_parts))
    for segment in missed_segments:
        rows.append(row := _build_unsurveyed_row(segment))
        features.append((row, [convert_to_line(segment.positions)]))
    return Sheet([*SECTION_COLUMNS, *severity_columns, "note", "not_assessed"], rows, features)


def _list_unsurveyed_segments(
    lines: CentreLines, routes: Iterable[str], surveyed_ids: Collection[str]
) -> list[Segment]:
    """Return the owner's segments that have no section, on the routes that were surveyed."""
    segments = dict.fromkeys(segment for route in routes for segment in lines.get_segments(route))
    return [segment for segment in segments if has_owner_id(segment) and segment.segment_id not in surveyed_ids]


def _build_unsurveyed_row(segment: Segment) -> Row:
    return {
        **dict.fromkeys(("section_id", "segment_id"), segment.segment_id),
        **dict.fromkeys(("frames", "seen_m", "seen_pct", "surveyed_area_m2"), 0),
        "route": segment.route,
        "direction": segment.direction or None,
        "start_m": round(segment.start_m, 2),
        "end_m": round(segment.end_m, 2),
        "latest": 1,
        "note": UNSURVEYED_NOTE,
        "not_assessed": ALL_TYPES,
    }


def _read_centre_lines(surveys: Sequence[Survey], settings: Settings) -> tuple[CentreLines | None, list[Unassessed]]:
    """Read the centre line of `settings`, else that of the last run which has one. Its file may have moved since."""
    source = next((item for item in (settings, *(s.settings for s in reversed(surveys))) if item.centre_line), None)
    if source is None or source.centre_line is None:
        return None, []
    if not source.centre_line.exists():
        reason = "the file is missing, so sections have a fixed length"
        return None, [Unassessed("centre line", reason, 1, (source.centre_line.name,))]
    return CentreLines.read(source.centre_line, source.columns, source.crs), []


def _join_other_distresses(
    sections: Iterable[Section], settings: Settings, unassessed: list[Unassessed]
) -> Iterator[Section]:
    """Match the table's ids to section ids, else to segment ids. Those that match nothing go to `unassessed`."""
    path = settings.other_distresses
    if path and not path.exists():
        unassessed.append(Unassessed("table of other distresses", "the file is missing", 1, (path.name,)))
    if not path or not path.exists():
        yield from sections
        return
    table = read_distress_table(path, settings.columns)
    table_ids = {normalize_route(section_id): section_id for section_id in table}
    types = {name for entry in table.values() for sample in entry.samples for name, _ in sample.quantities}
    matched_ids = set()
    for section in sections:
        candidates = [section.section_id, *([section.span.segment.segment_id] if section.span.segment else [])]
        if table_id := next(filter(None, (table_ids.get(normalize_route(name)) for name in candidates)), None):
            matched_ids.add(table_id)
            section = replace(section, joined_densities=table[table_id].compute_densities(), joined_types=types)
        yield section
    reason = f"it is in {path.name}, but matches no surveyed section"
    unassessed += Unassessed.group_by_reason(
        "section_id", ((reason, name) for name in table if name not in matched_ids)
    )


def _iterate_frame_problems(item: FrameObservation) -> Iterator[str]:
    if not item.finding.is_usable:
        yield describe_unusable_result(item.result)
    elif item.finding.classes and not item.finding.frame_length_m:
        is_forward = item.finding.view == "forward"
        cause = "a forward view needs a camera model" if is_forward else "there is no scale or camera model"
        yield f"distress without sizes, because {cause}"
    yield from (flag.describe() for flag in item.result.flags if flag.code == TRAVEL_MISMATCH.code)


def _describe_method(settings: Settings) -> list[str]:
    weights = settings.ranking
    other_types = ", ".join(name.replace("_", " ") for name in DISTRESS_CURVES if name not in ASSESSED_TYPES)
    return [
        "Each piece of road takes its latest usable observation.",
        f"A section has {weights.worst_section:g} × d / (d + {HALF_POINTS_DAMAGE}) points, and {weights.worsening:g} "
        f"more if it is worsening. The damage d per 100 m counts {weights.pothole:g} a pothole, "
        f"{weights.alligator_per_m2:g} a m² of alligator cracking, {weights.patch_per_m2:g} a m² of patching, and "
        f"{weights.crack_per_m:g} a metre of crack times its severity step. This rule is not a standard.",
        "The PCI follows ASTM D6433 for the types that images show: alligator cracking, longitudinal and transverse "
        "cracking, patching and potholes. A section is rated if at least "
        f"{settings.min_coverage_pct:g} % of its length was measured.",
        f"These types are not assessed unless a table supplies them, and could only lower the PCI: {other_types}.",
    ]


def validate_settings(settings: Settings) -> None:
    if settings.other_distresses:
        read_distress_table(settings.other_distresses, settings.columns)


CONDITION = ConditionRules(assess, rating.CATALOGUE, sheet_names=("sections",), validate_settings=validate_settings)
