"""Expansion joints as assets."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from roadsight.core.settings import Settings
from roadsight.jobs.joints.identity import KnownJoint, assign_joint_ids
from roadsight.jobs.joints.records import NO_JOINT, JointFinding
from roadsight.jobs.joints.thermal import Deck, compute_movement_margins_mm
from roadsight.planning.assets import (
    Asset,
    Observation,
    Unassessed,
    Visit,
    group_unusable_observations,
    iterate_observations,
    select_current_visit,
    split_into_visits,
)
from roadsight.planning.changes import Z_95, Change
from roadsight.planning.rules import ConditionRules, JobCondition
from roadsight.planning.treatments import AssetType, Catalogue, Treatment, WorkBasis
from roadsight.planning.trends import Trend, fit_trend
from roadsight.store.results import Survey

JointObservation = Observation[JointFinding]
DECK_TEMPERATURE_SD_C = 2
DEFAULT_GAP_SD_MM = 0.5
CONDITION_INDICES = {"closed": 0, "closes_in_range": 20, "too_tight": 40, "too_open": 40, "near_limit": 65, "ok": 90}
"""The condition index that the work programme assumes for each state."""
SAFETY_STATES = ("closed", "closes_in_range")
CATALOGUE = Catalogue(
    {"joint": AssetType({"joints": "each"}, tuple(CONDITION_INDICES), life_years=40, exponent=1, weight=1000)},
    {
        "joint_gap_restoration": Treatment("joint", "joints", 8000, 0.9, verdicts=SAFETY_STATES, safety=True),
        "joint_resetting": Treatment("joint", "joints", 6000, 0.9, verdicts=("too_tight", "too_open", "near_limit")),
    },
)


class _Assessment(NamedTuple):
    points: float
    urgency: float
    """Among tight joints, the lower the closing temperature, the higher. Among open ones, the percentage open."""
    state: str | None
    """A key of CONDITION_INDICES, or None without a verdict."""
    why: str


def link_surveys(surveys: Sequence[Survey], settings: Settings) -> list[Survey]:
    """Give each joint one identity over all the surveys, numbering them in order of time."""
    linked = list(surveys)
    register: dict[str, list[KnownJoint]] = {}
    start_times_s = [min((item.timestamp_s or 0 for item in iterate_observations([s])), default=0) for s in surveys]
    for index in sorted(range(len(surveys)), key=start_times_s.__getitem__):
        results = assign_joint_ids(surveys[index].results, surveys[index].assets, settings.position_error_m, register)
        linked[index] = replace(surveys[index], results=results)
    return linked


def assess(surveys: Sequence[Survey], settings: Settings) -> JobCondition:
    observations: list[JointObservation] = [
        item
        for item in iterate_observations(surveys)
        if item.finding.joint_type != NO_JOINT or not item.finding.is_usable
    ]
    groups: dict[tuple[str, str, int], list[JointObservation]] = defaultdict(list)
    for index, item in enumerate(observations):
        finding, frame = item.finding, item.result.frame
        if finding.joint_type == NO_JOINT:
            continue
        bridge_id = frame.metadata.asset_id or ""
        if not (joint_id := finding.joint_id):
            asset_id = "/".join(filter(None, [bridge_id, f"{frame.name}:{finding.position_px or 0:.0f}"]))
            groups[asset_id, f"Joint in {frame.name} at {finding.position_px or 0:.0f} px", index].append(item)
        elif not bridge_id or re.match(rf"{re.escape(bridge_id)}(?!\d)", joint_id):  # 10 does not name bridge 1.
            groups[joint_id, f"Joint {joint_id}", 0].append(item)
        else:
            groups[f"{bridge_id}/{joint_id}", f"Joint {joint_id} of {bridge_id}", 0].append(item)
    assets = [_build_asset(asset_id, title, group, settings) for (asset_id, title, _), group in groups.items()]
    weights = settings.ranking
    return JobCondition(
        assets,
        Unassessed.group_by_reason("joint", ((asset.note, asset.title) for asset in assets if asset.note))
        + group_unusable_observations("scan", observations),
        [
            f"A closed joint has {weights.closed_joint:g} points, a tight one {weights.tight_joint:g} and an open one "
            f"{weights.open_joint:g}; of tight joints, the one that closes at the lowest temperature comes first. A "
            f"trend towards its limit adds {weights.worsening:g} points, or three times that for a sound joint that "
            f"reaches the limit within {weights.horizon_years:g} years."
        ],
    )


def _build_asset(asset_id: str, title: str, observations: Sequence[JointObservation], settings: Settings) -> Asset:
    groups = split_into_visits(observations)
    visits, assessments = [], []
    for group in groups:
        group.sort(key=lambda item: (_assess_reading(item, settings)[:2], bool(item.finding.verdict)), reverse=True)
        assessments.append(assessment := _assess_reading(group[0], settings))
        # Gaps are comparable only when brought to 15 C, and only where the reading is not in doubt.
        checked = [item.finding for item in group if item.finding.thermal and item.result.status == "ok"]
        gap_mm = median(round(item.thermal.gap_15c_mm, 1) for item in checked if item.thermal) if checked else None
        sd_mm = _compute_gap_sd_mm(checked[0]) if checked else None
        results = [item.reference for item in group]
        visits.append(Visit(group[0].day, results, assessment.points, assessment.why, gap_mm, sd_mm))

    def is_conclusive(index: int) -> bool:
        return any(item.finding.verdict and item.result.status == "ok" for item in groups[index])

    index, current = select_current_visit(visits, is_conclusive)
    assessment, observation = assessments[index], groups[index][0]
    trend = fit_trend([(visit.day, visit.value, visit.sd) for visit in visits])
    extra_points, forecast = _assess_trend(observation, trend, settings)
    note = ""
    if not assessments[-1].state:
        flags = [flag.describe() for flag in groups[-1][0].result.flags if flag.describe().startswith("no verdict")]
        note = flags[0] if flags else "no verdict: the thermal check needs an inventory and a temperature"
    elif index < len(visits) - 1 or not (is_conclusive(index) or current.points or extra_points):
        note = "its latest reading needs review"
    state = "near_limit" if assessment.state == "ok" and extra_points else assessment.state
    return Asset(
        asset_id=asset_id,
        kind="joint",
        title=title,
        measure="Gap at 15 °C, mm",
        unit="mm",
        visits=visits,
        results=current.results,
        points=round(current.points + extra_points, 1),
        why=f"{current.why} {forecast}".strip(),
        urgency=assessment.urgency,
        trend=trend,
        changes=list(_iterate_changes(visits, observation.finding)),
        note=note,
        is_safety_item=state in SAFETY_STATES,
        work=WorkBasis("joint", CONDITION_INDICES[state] if state else None, {"joints": 1}, verdict=state),
    )


def _get_deck(finding: JointFinding) -> Deck:
    """Return the deck of a joint that has a thermal check."""
    assert finding.inventory and finding.inventory.expansion_length_m is not None and finding.inventory.material
    return Deck(finding.inventory.expansion_length_m, finding.inventory.material)


def _assess_reading(observation: JointObservation, settings: Settings) -> _Assessment:
    finding, weights = observation.finding, settings.ranking
    if finding.gap_mm == 0:
        # Of two closed joints, that which was already closed at the lower temperature is the worse.
        temperature_c = observation.result.frame.metadata.temperature_c
        urgency = 1000 - (15 if temperature_c is None else temperature_c)
        return _Assessment(weights.closed_joint, urgency, "closed", "Closed: the deck has no room left to expand.")
    if not (check := finding.thermal):
        gap = "The gap was not measured" if finding.gap_mm is None else f"Gap {finding.gap_mm:.1f} mm"
        return _Assessment(0, -(finding.gap_mm or 0), None, f"{gap}, with no thermal check.")
    summary = f"{check.gap_15c_mm:.1f} mm at 15 °C"
    summary += f", {check.capacity_pct:.0f} % of capacity" if check.capacity_pct is not None else ""
    if check.verdict == "too_tight":
        hottest_c = _get_deck(finding).get_design_range_c(observation.survey.settings.thermal)[1]
        state = "closes_in_range" if check.closes_at_c <= hottest_c else "too_tight"
        why = f"Too tight: {summary}. It closes at {check.closes_at_c:.0f} °C."
        return _Assessment(weights.tight_joint, -check.closes_at_c, state, why)
    if check.verdict == "too_open":
        cause = "" if check.presetting == "too_open" else " It exceeds its capacity in the cold of the design range."
        return _Assessment(weights.open_joint, check.capacity_pct or 0, "too_open", f"Too open: {summary}.{cause}")
    why = f"{'Within limits' if check.verdict else 'No verdict'}: {summary}."
    return _Assessment(0, -check.gap_15c_mm, check.verdict, why)


def _compute_gap_sd_mm(finding: JointFinding) -> float:
    """Combine the reading's own error with that of taking the air's temperature for the deck's."""
    thermal_sd_mm = DECK_TEMPERATURE_SD_C * _get_deck(finding).movement_mm_per_c
    return round(math.hypot(finding.gap_sd_mm or DEFAULT_GAP_SD_MM, thermal_sd_mm), 2)


def _assess_trend(observation: JointObservation, trend: Trend | None, settings: Settings) -> tuple[float, str]:
    """Return the further points and the sentence for a significant trend."""
    if trend is None or not trend.is_significant:
        return 0, ""
    finding, weights, is_narrowing = observation.finding, settings.ranking, trend.per_year < 0
    rate = f"{'Narrowing' if is_narrowing else 'Widening'} by {trend.format_rate()} mm a year"
    if finding.verdict == ("too_tight" if is_narrowing else "too_open"):
        return weights.worsening, f"{rate}."
    if finding.verdict == "ok" and finding.thermal and finding.inventory and finding.inventory.capacity_mm:
        limits = observation.survey.settings.thermal
        to_close_mm, to_open_mm = compute_movement_margins_mm(
            finding.thermal.gap_15c_mm, _get_deck(finding), finding.inventory.capacity_mm, limits
        )
        years = (to_close_mm if is_narrowing else to_open_mm) / abs(trend.per_year)
        if years <= weights.horizon_years:
            return 3 * weights.worsening, f"{rate}: at its limit in about {max(years, 0):.1f} years."
    return 0, f"{rate}."


def _iterate_changes(visits: Sequence[Visit], finding: JointFinding) -> Iterator[Change]:
    """A change is for the worse if it takes the gap further from the middle of the joint's capacity."""
    capacity_mm = finding.inventory and finding.inventory.capacity_mm
    source = f"each gap's standard deviation, and {DECK_TEMPERATURE_SD_C} °C of deck temperature"
    for previous, later in pairwise(visits):
        if previous.value is None or later.value is None:
            note = "A survey has no thermal check, or its reading needs review."
            yield Change(earlier_day=previous.day, later_day=later.day, note=note)
            continue
        yield Change.from_values(
            (previous.day, later.day),
            (previous.value, later.value),
            Z_95 * math.hypot(previous.sd or 0, later.sd or 0),
            source,
            is_increase_worse=bool(capacity_mm and previous.value + later.value > capacity_mm),
        )


CONDITION = ConditionRules(assess, CATALOGUE, link_surveys=link_surveys)
