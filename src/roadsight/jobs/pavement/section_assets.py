"""One road section as an asset, and as rows of sections.csv."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from roadsight.core.results import Row
from roadsight.core.settings import Settings
from roadsight.jobs.pavement import comparison, rating
from roadsight.jobs.pavement.comparison import Reading, Repeatability
from roadsight.jobs.pavement.damage import (
    Totals,
    compute_damage,
    compute_points,
    describe_totals,
    list_severity_columns,
)
from roadsight.jobs.pavement.lanes import FrameObservation, Lane
from roadsight.jobs.pavement.layout import SectionSpan
from roadsight.jobs.pavement.quantities import ASSESSED_TYPES, DAMAGE, UNMEASURED_DAMAGE, UNMEASURED_M, FrameAmounts
from roadsight.jobs.pavement.sections import SectionHistory, Snapshot, build_history
from roadsight.planning.assets import Asset, Visit, describe_inconclusive_visit, split_into_visits
from roadsight.planning.changes import Change
from roadsight.planning.deduct_curves import DISTRESS_CURVES
from roadsight.planning.distress_table import SURFACE_COLUMNS, is_concrete_surface
from roadsight.planning.pci import classify_condition

MEASURE, UNIT = "Damage per 100 m", "damage per 100 m"
QUANTITY_COLUMNS = (
    "crack_m",
    "alligator_m2",
    "sealed_crack_m",
    "patch_m2",
    "potholes",
    "pothole_m2",
    "unsized_findings",
)
RATING_CAVEATS = {
    "crack_below_resolution_m": "Cracks too fine to size are rated as low severity.",
    "unsized_findings": "Findings without a size are rated at an assumed size.",
    UNMEASURED_M: "Frames without sizes are left out of the PCI.",
}
ALL_TYPES = ";".join(DISTRESS_CURVES)


@dataclass(frozen=True)
class Section:
    section_id: str
    lane: Lane
    span: SectionSpan
    frames: Sequence[FrameAmounts]
    required_length_m: float
    """The measured length that a rating needs."""
    line_parts: Sequence[Sequence[Sequence[float]]]
    joined_densities: rating.Densities
    joined_types: Collection[str]
    """The types that the table of other distresses covers, if it lists this section."""

    @property
    def is_concrete(self) -> bool:
        attributes = self.span.segment.attributes if self.span.segment else {}
        return any(is_concrete_surface(attributes.get(name, "")) for name in SURFACE_COLUMNS)

    @property
    def title(self) -> str:
        segment = f"segment {self.span.segment.segment_id}" if self.span.segment else ""
        limits = f"{self.span.start_m:,.0f} to {self.span.end_m:,.0f} m"
        lane = self.lane.name and f"lane {self.lane.name}"
        return ", ".join(filter(None, [self.lane.route or "Road", segment, limits, self.lane.direction, lane]))


@dataclass(frozen=True)
class SectionAssessment:
    """A section before its changes are assessed, which needs the repeatability of the whole network."""

    asset: Asset
    rows: Sequence[Row]
    """One for each survey, oldest first."""
    unrated_reason: str | None
    line_parts: Sequence[Sequence[Sequence[float]]]
    repeated_readings: Sequence[tuple[Reading, Reading]] = ()
    survey_pairs: Sequence[tuple[Reading, Reading] | Change] = ()
    trend_readings: Sequence[Reading] = ()

    def assess_changes(self, repeatability: Repeatability, settings: Settings) -> Asset:
        asset, trend = self.asset, repeatability.fit_trend(self.trend_readings)
        changes = [pair if isinstance(pair, Change) else repeatability.compare(*pair) for pair in self.survey_pairs]
        for index, (earlier, later) in enumerate(pairwise(row.get("pci") for row in self.rows)):
            if None not in (earlier, later) and changes[index].verdict != "not_comparable":
                note = f"{changes[index].note} The section's PCI went from {earlier:g} to {later:g}."
                changes[index] = replace(changes[index], note=note)
        if trend and trend.is_significant and trend.per_year > 0:
            why = f"{asset.why} Worsening by {trend.format_rate()} {UNIT} a year."
            asset = replace(asset, points=asset.points + settings.ranking.worsening, why=why)
        return replace(asset, trend=trend, changes=changes, points=round(asset.points, 1))


def assess_section(section: Section, settings: Settings) -> SectionAssessment:
    usable = [frame for frame in section.frames if frame.observation.finding.is_usable]
    history = build_history(section.span, usable) if usable else None
    if history is None or not history.snapshots:
        return _assess_unobserved_section(section, settings)
    visits, rows = zip(*(_assess_snapshot(section, history, item, settings) for item in history.snapshots), strict=True)
    latest, row = history.snapshots[-1], rows[-1]
    totals, note, rated_area_m2 = latest.profile.sum_amounts(history.pieces), row["note"], None
    if row["pci"] is not None:
        width_m = settings.lane_width_m or totals["surveyed_area_m2"] / totals["seen_m"]
        rated_area_m2 = section.span.length_m * width_m
        added_types = ", ".join(sorted(set(section.joined_types) - set(ASSESSED_TYPES))).replace("_", " ")
        note = f"{note} Rated on the types that images show{added_types and f', and on {added_types}'}.".strip()
    samples = [] if section.is_concrete else history.sum_sample_units(latest)
    work = rating.build_work_basis(totals, samples, section.joined_densities, rated_area_m2)
    asset = replace(
        _build_asset(section, visits, f"{visits[-1].why} {_describe_later_failure(section)}".strip()),
        condition_index=row["pci"],
        condition=row["condition"],
        note=note,
        work=work,
        is_safety_item=work.quantities["potholes"] > 0,
    )
    return SectionAssessment(
        asset,
        rows,
        _find_unrated_reason(section, totals),
        section.line_parts,
        list(comparison.iterate_repeated_readings(history)),
        list(comparison.iterate_survey_pairs(history)),
        comparison.list_trend_readings(history),
    )


def _assess_snapshot(
    section: Section, history: SectionHistory, snapshot: Snapshot, settings: Settings
) -> tuple[Visit, Row]:
    is_latest = snapshot is history.snapshots[-1]
    joined_densities, joined_types = (section.joined_densities, section.joined_types) if is_latest else ({}, ())
    totals, frames, day = (
        snapshot.profile.sum_amounts(history.pieces),
        history.list_frames(snapshot),
        history.get_day(snapshot),
    )
    damage, why = compute_damage(totals), describe_totals(totals)
    if joined_damage := 100 - rating.rate_densities(joined_densities):
        names = ", ".join(dict.fromkeys(name.replace("_", " ") for name, _ in joined_densities))
        why = f"The table of other distresses has {names}. In the images: {why}"
    points = compute_points(damage + joined_damage, settings.ranking)
    visit = Visit(day, _sort_references(frames), points, why, None if totals[UNMEASURED_M] else round(damage, 1))

    row = _build_identity_row(section) | _build_quantity_row(section, totals)
    row |= {
        "date": day and day.isoformat(),
        "latest": int(is_latest),
        "frames": len(frames),
        "damage": round(damage, 1),
    }
    if reason := _find_unrated_reason(section, totals):
        return visit, row | {"pci": None, "condition": None, "note": f"No PCI: {reason}.", "not_assessed": ALL_TYPES}
    pci = round(rating.rate_samples(history.sum_sample_units(snapshot), joined_densities) or 0, 1)
    return visit, row | {
        "pci": pci,
        "condition": classify_condition(pci),
        "hpms_cracking_pct": rating.compute_hpms_cracking_pct(totals, settings.lane_width_m),
        "note": " ".join(sentence for name, sentence in RATING_CAVEATS.items() if totals[name] > 1e-6),
        "not_assessed": ";".join(name for name in DISTRESS_CURVES if name not in (*ASSESSED_TYPES, *joined_types)),
    }


def _find_unrated_reason(section: Section, totals: Totals) -> str | None:
    if section.is_concrete:
        return "the surface is concrete"
    if not totals["seen_m"]:
        return "no frame has sizes"
    return "too little of the section was measured" if totals["seen_m"] < section.required_length_m - 1e-6 else None


def assess_single_frame(frame: FrameAmounts, settings: Settings) -> Asset:
    """Return a frame without chainage as an asset of its own."""
    totals: dict[Any, float] = defaultdict(float)
    for extent in (frame.footprint, *frame.findings):
        for name, amount in extent.amounts.items():
            totals[name] += amount
    damage, observation = compute_damage(totals), frame.observation
    points, why = round(compute_points(damage, settings.ranking), 1), describe_totals(totals)
    work = rating.build_work_basis(totals, [totals], {}, None)
    return Asset(
        asset_id=observation.result.frame.name,
        kind="frame",
        title=observation.result.frame.name,
        measure=MEASURE,
        unit=UNIT,
        visits=[Visit(observation.day, [observation.reference], points, why, round(damage, 1))],
        results=[observation.reference],
        points=points,
        why=why,
        urgency=damage,
        is_safety_item=work.quantities["potholes"] > 0,
        work=work,
    )


def _sort_references(frames: Sequence[FrameAmounts]) -> list[int]:
    """Return the frames' references, the most damaged first."""

    def get_sort_key(frame: FrameAmounts) -> tuple[bool, float, int]:
        classes = frame.observation.finding.classes
        damage = sum(extent.amounts.get(DAMAGE, 0) for extent in frame.findings)
        return "pothole" in classes, damage, sum(UNMEASURED_DAMAGE.get(name, 1) for name in classes)

    return [frame.observation.reference for frame in sorted(frames, key=get_sort_key, reverse=True)]


def _assess_unobserved_section(section: Section, settings: Settings) -> SectionAssessment:
    observations = split_into_visits([frame.observation for frame in section.frames])[-1]
    day, why = observations[0].day, "Not judged: no frame is usable."
    points = compute_points(100 - rating.rate_densities(section.joined_densities), settings.ranking)
    asset = _build_asset(section, [Visit(day, [item.reference for item in observations], points, why, None)], why)
    row = _build_identity_row(section) | {"date": day and day.isoformat(), "latest": 1, "frames": 0, "note": why}
    row |= _build_quantity_row(section, defaultdict(float)) | {"not_assessed": ALL_TYPES}
    return SectionAssessment(replace(asset, note=why), [row], "no frame is usable", section.line_parts)


def _build_asset(section: Section, visits: Sequence[Visit], why: str) -> Asset:
    return Asset(
        asset_id=section.section_id,
        kind="section",
        title=section.title,
        measure=MEASURE,
        unit=UNIT,
        visits=visits,
        results=visits[-1].results,
        points=visits[-1].points,
        why=why,
        urgency=visits[-1].points,
        line=[vertex for part in section.line_parts for vertex in part] or None,
    )


def _build_identity_row(section: Section) -> Row:
    lane, span = section.lane, section.span
    return {
        "section_id": section.section_id,
        "segment_id": span.segment and span.segment.segment_id,
        "route": lane.route or None,
        "direction": lane.direction or None,
        "lane": lane.name or None,
        "start_m": round(span.start_m, 2),
        "end_m": round(span.end_m, 2),
    }


def _build_quantity_row(section: Section, totals: Totals) -> Row:
    """The quantities of a section without measured frames are blank, because they are unknown."""
    row: Row = {
        "seen_m": round(totals["seen_m"], 2),
        "seen_pct": round(min(100, 100 * totals["seen_m"] / section.span.length_m), 1),
        "surveyed_area_m2": round(totals["surveyed_area_m2"], 2),
    }
    if totals["seen_m"]:
        row |= {name: round(totals[name], 3) for name in (*QUANTITY_COLUMNS, *list_severity_columns(totals))}
    return row


def _describe_later_failure(section: Section) -> str:
    """Return a sentence if the last visit to the section gave no usable frame."""
    observations: list[FrameObservation] = split_into_visits([frame.observation for frame in section.frames])[-1]
    return (
        "" if any(item.finding.is_usable for item in observations) else describe_inconclusive_visit(observations[0].day)
    )
