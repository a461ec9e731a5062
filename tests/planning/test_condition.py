from dataclasses import replace
from datetime import date

import pytest
from scipy import stats

from roadsight import Settings
from roadsight.jobs.grading.flags import LOW_GRADE_MARGIN
from roadsight.jobs.joints.flags import GAP_FOULED
from roadsight.planning.network import assess_network
from roadsight.planning.trends import fit_trend
from surveys import assess_runs, create_grade, create_joint, create_result, create_survey, create_time


def assess_joints(*results):
    return assess_runs(results, job="joints")


def test_a_trend_agrees_with_scipys_regression():
    days, gaps_mm = [date(year, 5, 1) for year in range(2020, 2025)], [50, 47.5, 46, 42, 41]
    line, trend = stats.linregress(range(5), gaps_mm), fit_trend(list(zip(days, gaps_mm, [0.01] * 5, strict=True)))
    assert (trend.per_year, trend.margin) == pytest.approx((line.slope, line.stderr * 1.96), rel=0.01)


def test_two_surveys_in_one_week_make_no_trend():
    assert fit_trend([(date(2026, 5, 1), 50, 1), (date(2026, 5, 4), 49, 1)]) is None


def test_of_tight_joints_the_one_that_closes_first_ranks_first():
    network = assess_joints(create_joint("J1", 6.8, length_m=10), create_joint("J2", 6), create_joint("J3", 0))
    assert [(asset.asset_id, asset.points, asset.is_safety_item) for asset in network.iterate_repairs()] == [
        ("J3", 100, True),
        ("J2", 80, True),
        ("J1", 80, False),
    ]
    assert "closes at 30 °C" in network.assets[1].why and "closes at 83 °C" in network.assets[2].why


@pytest.mark.parametrize("options", [{"is_checked": False}, {"flags": [GAP_FOULED()]}])
def test_a_later_visit_that_cannot_be_judged_does_not_clear_a_joint(options):
    network = assess_joints(create_joint("J1", 6, create_time(2025)), create_joint("J1", 40, create_time(), **options))
    assert network.assets[0].points == 80 and "could not be judged" in network.assets[0].why
    assert (network.changes[0].verdict, network.unassessed[0].examples) == ("not_comparable", ("Joint J1",))


def test_a_later_sound_reading_clears_a_joint():
    network = assess_joints(create_joint("J1", 0, create_time(2025)), create_joint("J1", 40, create_time()))
    assert network.summary == "Nothing that was seen needs repair."


@pytest.mark.parametrize(("gap_mm", "expected"), [(29, "no_significant_change"), (25, "worse"), (35, "better")])
def test_the_change_of_a_gap_is_real_only_above_its_uncertainty(gap_mm, expected):
    (change,) = assess_joints(
        create_joint("J1", 30, create_time(2025)), create_joint("J1", gap_mm, create_time())
    ).changes
    assert (change.repeatability, change.verdict) == (
        pytest.approx(1.96 * (2 * (0.3**2 + 0.8**2)) ** 0.5, abs=0.05),
        expected,
    )


def test_unchecked_joints_and_unread_files_are_never_called_sound():
    unread = replace(create_result(None), error="not an image")
    assert assess_joints(create_joint("J1", 1.9, is_checked=False), unread).summary == (
        "The repair list is incomplete. Not judged: 1 image (the file could not be read); "
        "1 joint (no verdict: the thermal check needs an inventory and a temperature)."
    )


def test_an_unusable_image_neither_clears_nor_condemns_a_defect():
    for unusable_grade in "AD":
        runs = [create_grade("C", create_time(2025))], [create_grade(unusable_grade, create_time(), is_usable=False)]
        assert assess_runs(*runs, job="grade").assets[0].points == 40


@pytest.mark.parametrize(("plausible_grades", "expected"), [("BC", "no_significant_change"), ("CD", "worse")])
def test_a_grade_has_changed_only_if_the_plausible_grades_do_not_overlap(plausible_grades, expected):
    results = [create_grade("B", create_time(2025), "AB"), create_grade("C", create_time(), plausible_grades)]
    assert assess_runs(results, job="grade").changes[0].verdict == expected


def replace_frame(result, name=None, **metadata):
    frame = replace(result.frame, name=name or result.frame.name, metadata=replace(result.frame.metadata, **metadata))
    return replace(result, frame=frame)


@pytest.mark.parametrize("time", [create_time(day=2), None])
def test_a_defect_takes_the_worst_image_of_an_inspection_of_two_days_or_with_an_undated_image(time):
    network = assess_runs([create_grade("D", create_time()), create_grade("A", time)], job="grade")
    assert (network.assets[0].points, network.assets[0].is_safety_item, len(network.changes)) == (90, True, 0)


def test_a_later_run_clears_a_defect():
    runs = [create_grade("D", create_time())], [create_grade("A", create_time(day=2))]
    assert assess_runs(*runs, job="grade").repair_count == 0


def test_a_grade_that_awaits_review_does_not_clear_a_defect():
    later = replace(create_grade("A", create_time(), "ABCD"), flags=(LOW_GRADE_MARGIN(grade="A", other_grade="D"),))
    assert assess_runs([create_grade("D", create_time(2025))], [later], job="grade").assets[0].points == 90


def test_images_of_one_name_without_an_asset_id_are_separate_defects():
    results = create_grade("D", create_time(2025)), create_grade("A", create_time())
    network = assess_runs(*([replace_frame(item, "IMG_0001.jpg", asset_id=None)] for item in results), job="grade")
    assert [asset.points for asset in network.assets] == [90, 0]


def test_numbered_joints_of_numbered_bridges_are_separate_assets():
    tight = replace_frame(create_joint("10", 6, create_time(2025)), asset_id="1")
    sound = replace_frame(create_joint("10", 40, create_time()), asset_id="10")
    assert [(asset.asset_id, asset.points) for asset in assess_joints(tight, sound).assets] == [("1/10", 80), ("10", 0)]


def test_a_joint_whose_only_reading_awaits_review_is_not_called_sound():
    assert assess_joints(create_joint("J1", 40, flags=[GAP_FOULED()])).summary == (
        "The repair list is incomplete. Not judged: 1 joint (its latest reading needs review)."
    )


def test_a_joint_is_forecast_against_the_thermal_limits_of_its_run():
    """A gap of 40 mm that narrows by 5 mm a year reaches 40 % of its 80 mm capacity in 1.6 years."""
    results = [create_joint("J1", 45, create_time(2025)), create_joint("J1", 40, create_time())]
    survey = create_survey(results, "joints", Settings(thermal={"tight_pct": 40}))
    assert "at its limit in about 1.6 years" in assess_network([survey], Settings()).assets[0].why
