"""Graded defects as assets: the worst image of each bridge and defect type."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from roadsight.core.settings import Ranking, Settings
from roadsight.jobs.grading.records import GradeFinding
from roadsight.planning.assets import (
    SURVEY_DURATION_S,
    Asset,
    Observation,
    Visit,
    describe_unusable_result,
    group_unusable_observations,
    iterate_observations,
    select_current_visit,
    split_into_visits,
)
from roadsight.planning.changes import Change
from roadsight.planning.rules import ConditionRules, JobCondition
from roadsight.planning.treatments import AssetType, Catalogue, Treatment, WorkBasis
from roadsight.planning.trends import fit_trend
from roadsight.store.results import Survey

GradeObservation = Observation[GradeFinding]
GRADE_SD = 0.5
"""The uncertainty of a grade, in steps."""
CATALOGUE = Catalogue(
    {
        "defect": AssetType(
            {"defects": "each"}, ("worst_grade", "defective", "mildest_grade"), 60, exponent=1, weight=300
        )
    },
    {
        "urgent_defect_repair": Treatment("defect", "defects", 6000, 0.9, verdicts=("worst_grade",), safety=True),
        "defect_repair": Treatment("defect", "defects", 2500, 0.9, verdicts=("defective",)),
    },
)


def assess(surveys: Sequence[Survey], settings: Settings) -> JobCondition:
    observations: list[GradeObservation] = list(iterate_observations(surveys))
    groups: dict[tuple[str | int, str, tuple[str, ...]], list[GradeObservation]] = defaultdict(list)
    for item in observations:
        metadata = item.result.frame.metadata
        # Cameras reuse file names, so an image without an asset_id is an asset of its own.
        identity = metadata.asset_id or item.reference
        groups[identity, metadata.fields.get("defect_type", ""), tuple(item.survey.card.classes)].append(item)
    return JobCondition(
        [
            _build_asset(defect_type, grades, group, settings.ranking)
            for (_, defect_type, grades), group in groups.items()
        ],
        group_unusable_observations("image", observations),
        [
            f"A graded defect has {settings.ranking.worst_grade:g} × (step / last step)² points for its worst image, "
            f"and {settings.ranking.worsening:g} more if it is worsening."
        ],
    )


def _split_into_inspections(observations: Sequence[GradeObservation]) -> list[list[GradeObservation]]:
    """Merge the visits of one run that are undated or within `SURVEY_DURATION_S`: they may show different defects."""
    inspections: list[list[GradeObservation]] = []
    latest_by_run: dict[int, list[GradeObservation]] = {}
    for visit in split_into_visits(observations):
        run_index, timestamp_s = visit[0].run_index, visit[0].timestamp_s
        latest = latest_by_run.get(run_index)
        if latest and (timestamp_s is None or timestamp_s - (latest[0].timestamp_s or 0) <= SURVEY_DURATION_S):
            latest += visit
        else:
            inspections.append(visit)
            latest_by_run[run_index] = visit
    return inspections


def _build_asset(
    defect_type: str, grades: Sequence[str], observations: Sequence[GradeObservation], weights: Ranking
) -> Asset:
    frame, groups = observations[0].result.frame, _split_into_inspections(observations)
    name = frame.metadata.asset_id or frame.name
    for group in groups:
        group.sort(key=lambda item: (item.finding.is_usable, grades.index(item.finding.grade)), reverse=True)
    visits = [_build_visit(group, grades, weights) for group in groups]

    def is_conclusive(index: int) -> bool:
        return all(item.finding.is_usable and item.result.status == "ok" for item in groups[index])

    _, current = select_current_visit(visits, is_conclusive)
    points, why = current.points, current.why
    trend = fit_trend([(visit.day, visit.value, visit.sd) for visit in visits])
    if trend and trend.is_significant and trend.per_year > 0:
        points, why = points + weights.worsening, f"{why} Worsening by {trend.format_rate()} steps a year."
    last_step, work = len(grades) - 1, None
    if (step := current.value) is not None:
        # On a scale of two grades, the worse says only that there is a defect.
        verdict = "mildest_grade" if step == 0 else "worst_grade" if step == last_step > 1 else "defective"
        work = WorkBasis("defect", 100 * (1 - step / last_step), {"defects": 1}, verdict=verdict)
    return Asset(
        asset_id="/".join(filter(None, [name, defect_type])),
        kind="defect",
        title=f"{defect_type or 'Defect'} at {name}",
        measure=f"Worst grade, from {grades[0]} = 0 to {grades[-1]} = {last_step}",
        unit="steps",
        visits=visits,
        results=current.results,
        points=round(points, 1),
        why=why,
        trend=trend,
        changes=[_compare_grades(previous[0], later[0], grades) for previous, later in pairwise(groups)],
        is_safety_item=bool(work and work.verdict == "worst_grade"),
        work=work,
    )


def _build_visit(group: Sequence[GradeObservation], grades: Sequence[str], weights: Ranking) -> Visit:
    finding, results = group[0].finding, [item.reference for item in group]
    if not finding.is_usable:
        return Visit(group[0].day, results, 0, f"Not judged: {describe_unusable_result(group[0].result)}.", None)
    step = grades.index(finding.grade)
    others = [grade for grade in finding.plausible_grades if grade != finding.grade]
    caveat = f"; {' or '.join(others)} cannot be ruled out" if others else ""
    why = f"Grade {finding.grade} on the scale {grades[0]} to {grades[-1]}{caveat}."
    return Visit(group[0].day, results, weights.worst_grade * (step / (len(grades) - 1)) ** 2, why, step, GRADE_SD)


def _compare_grades(previous: GradeObservation, later: GradeObservation, grades: Sequence[str]) -> Change:
    """A change is real if the ranges of plausible grades do not overlap."""
    if not (previous.finding.is_usable and later.finding.is_usable):
        return Change(earlier_day=previous.day, later_day=later.day, note="A survey has no usable image.")
    steps = grades.index(previous.finding.grade), grades.index(later.finding.grade)
    milder, worse = sorted((previous.finding, later.finding), key=lambda finding: grades.index(finding.grade))
    upward = max(map(grades.index, (milder.grade, *milder.plausible_grades))) - min(steps)
    downward = max(steps) - min(map(grades.index, (worse.grade, *worse.plausible_grades)))
    return Change.from_values((previous.day, later.day), steps, upward + downward, "the calibrated plausible grades")


CONDITION = ConditionRules(assess, CATALOGUE)
