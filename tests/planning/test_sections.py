import json
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadsight import Settings
from roadsight.core.results import Review
from roadsight.jobs.pavement.sizes import compute_crack_totals
from roadsight.jobs.pavement.travel import flag_travel_mismatch
from roadsight.planning.manual_survey import rate_pci
from scenes import write_table
from surveys import assess_runs, create_distress, create_drive, create_frame, create_time, list_section_rows

CRACK = [create_distress(length_m=4)]
FULL_SECTION_M = range(2, 100, 4)


def list_limits(rows):
    return [(row["start_m"], row["end_m"]) for row in rows]


def test_overlapping_frames_and_a_second_pass_count_once():
    chainages_m = range(12, 49, 2)
    (row,) = list_section_rows(create_drive(chainages_m, CRACK) + create_drive(chainages_m, CRACK))
    assert (row["seen_m"], row["crack_m"], row["crack_low_m"], row["surveyed_area_m2"]) == pytest.approx(
        (40, 40, 40, 140)
    )


def test_a_frame_on_a_boundary_is_shared_by_its_sections():
    rows = list_section_rows([create_frame(50), create_frame(99, CRACK), create_frame(150)])
    assert [row["crack_m"] for row in rows] == [3, 1]


def test_a_deduplicated_distress_counts_once_over_its_own_chainages():
    crack = replace(create_distress(length_m=40), start_chainage_m=90, end_chainage_m=130)
    frames = create_drive(range(2, 200, 4), [replace(crack, is_duplicate=True)])
    frames[24] = create_frame(98, [crack])
    assert [row["crack_m"] for row in list_section_rows(frames)] == [10, 30]


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(1, 5), st.booleans()), min_size=1, max_size=30))
def test_every_metre_takes_its_latest_observation(frames):
    """Frames of one day that overlap are averaged."""
    views = {}
    for centre_m, day, is_cracked in frames:
        for metre in range(centre_m - 2, centre_m + 2):
            views.setdefault(metre, {}).setdefault(day, []).append(is_cracked)
    results = [
        create_frame(centre_m, CRACK * is_cracked, time=create_time(day=day), direction="north")
        for centre_m, day, is_cracked in frames
    ]
    rows = [row for row in list_section_rows(results) if row["latest"]]
    assert sum(row["seen_m"] for row in rows) == pytest.approx(len(views), abs=0.05)
    expected_m = sum(np.mean(days[max(days)]) for days in views.values())
    assert sum(row["crack_m"] for row in rows) == pytest.approx(expected_m, abs=0.01)


def test_a_drive_that_overlaps_by_half_a_metre_replaces_only_that_half_metre():
    first_day = create_drive(FULL_SECTION_M, CRACK, create_time(day=1))
    network = assess_runs(first_day + create_drive(np.arange(101.5, 198, 4), (), create_time(day=2)))
    assert [asset.title for asset in network.iterate_repairs()] == ["A1, 0 to 100 m"]
    assert [(row["date"], row["crack_m"]) for row in network.sheets["sections"].rows] == [
        ("2026-06-01", 99.5),
        ("2026-06-02", 0),
    ]


def test_an_image_in_two_runs_counts_as_it_was_reviewed():
    original, corrected = (create_frame(10, CRACK * count, time=create_time()) for count in (0, 2))
    frame = replace(original.frame, content_hash="0a")
    reviewed_run = [replace(corrected, frame=frame, review=Review(1, "2026-06-02"))]
    assert list_section_rows(reviewed_run, [replace(original, frame=frame)])[0]["crack_m"] == 8


def test_a_drive_across_midnight_is_one_survey():
    (row,) = list_section_rows(create_drive(FULL_SECTION_M, CRACK, datetime(2026, 6, 1, 23, 59, 50, tzinfo=UTC)))
    assert row["crack_m"] == 100


def test_a_later_clean_survey_clears_the_section_whatever_the_order_of_the_runs():
    network = assess_runs(
        create_drive(FULL_SECTION_M, (), create_time()), create_drive(FULL_SECTION_M, CRACK, create_time(2025))
    )
    assert (network.summary, network.changes[0].verdict) == ("Nothing that was seen needs repair.", "better")


def test_a_black_frame_in_a_later_survey_does_not_clear_the_section():
    earlier = create_drive(FULL_SECTION_M, CRACK, create_time(2025))
    (asset,) = (network := assess_runs(earlier, [create_frame(14, is_usable=False, time=create_time())])).assets
    assert asset.points == assess_runs(earlier).assets[0].points == 37.5
    assert "2026-06-01 could not be judged" in asset.why and "black" in network.summary


def test_a_section_of_unusable_frames_has_no_rating_and_no_quantities():
    network = assess_runs(create_drive(FULL_SECTION_M, is_usable=False))
    (row,) = network.sheets["sections"].rows
    assert (row.get("pci"), row.get("crack_m"), row["seen_m"]) == (None, None, 0)
    assert "Nothing" not in network.summary and "25 frames" in network.summary


def test_potholes_without_sizes_are_on_the_repair_list_beside_measured_frames():
    potholes = create_drive(range(50, 82, 4), classes=("pothole", "crack"), has_scale=False)
    network = assess_runs(create_drive(range(2, 48, 4)) + potholes)
    assert network.assets[0].why == (
        "No distress in the 48 m seen. Pothole in 8 of 20 frames, crack in 8 of 20 frames; not measured."
    )
    assert "crack_frames" not in network.sheets["sections"].columns
    assert "8 frames (distress without sizes" in network.summary


@pytest.mark.parametrize("class_name", ["crack", "patch", "pothole"])
def test_a_finding_that_a_reviewer_added_scores_in_a_measured_run(class_name):
    network = assess_runs([*create_drive(range(2, 40, 4)), create_frame(42, classes=(class_name,))])
    (row,) = network.sheets["sections"].rows
    assert network.repair_count == row["unsized_findings"] == 1
    assert row["crack_m"] == row["patch_m2"] == 0 and row["pci"] < 100


DISTRESSES = st.one_of(
    st.builds(create_distress, st.just("crack"), st.floats(0.05, 30), st.floats(1, 90)),
    st.builds(
        create_distress,
        st.just("crack"),
        st.floats(0.5, 30),
        st.floats(1, 90),
        st.floats(0.02, 5),
        st.just("alligator"),
    ),
    st.builds(create_distress, st.sampled_from(["pothole", "patch"]), area_m2=st.floats(0.01, 3)),
    st.builds(create_distress, st.just("sealed_crack"), st.floats(0.1, 10)),
)


@given(st.lists(DISTRESSES, max_size=12), DISTRESSES, st.integers(0, 9))
def test_adding_a_distress_never_improves_the_points_or_the_pci(distresses, added, index):
    earlier = create_drive(range(2, 40, 4), CRACK, create_time(2025))

    def assess_frames(extra):
        frames = [
            create_frame(2 + 4 * i, distresses[i::10] + extra * (i == index), time=create_time()) for i in range(10)
        ]
        return assess_runs(earlier, frames).assets[0]

    before, after = assess_frames([]), assess_frames([added])
    assert after.points >= before.points and after.condition_index <= before.condition_index


@given(st.floats(0.5, 10), st.floats(1, 90), st.floats(0.01, 2))
def test_a_mesh_attached_to_a_crack_never_lowers_its_points(length_m, width_mm, area_m2):
    plain = create_distress(length_m=length_m, width_mm=width_mm)
    meshed = create_distress("crack", length_m + 0.2, width_mm, area_m2, "alligator")
    assert (
        assess_runs([create_frame(10, [meshed])]).assets[0].points
        >= assess_runs([create_frame(10, [plain])]).assets[0].points
    )


@pytest.mark.parametrize(("length_m", "width_mm", "expected"), [(2, 30, "low"), (8, 5, "moderate"), (8, 30, "high")])
def test_alligator_cracking_is_graded_by_its_pattern(length_m, width_mm, expected):
    mesh = create_distress("crack", length_m, width_mm, 1, "alligator")
    assert (mesh.severity, mesh.severity_standard) == (expected, "roadsight pattern rule")


def test_a_6_cm_fragment_does_not_set_the_severity_of_a_frame():
    fragment, bands = create_distress(length_m=0.06, width_mm=25), Settings().severity
    assert compute_crack_totals([*CRACK, fragment], bands).worst_severity == "low"
    assert compute_crack_totals([*CRACK, create_distress(length_m=1, width_mm=25)], bands).worst_severity == "high"


@pytest.mark.parametrize(
    ("width_mm", "expected"),
    [(12, "below_resolution"), (18, "below_resolution"), (22, "below_resolution"), (40, "high")],
)
def test_at_8_mm_per_px_only_a_wide_crack_has_a_severity(width_mm, expected):
    crack = create_distress(length_m=2, width_mm=width_mm, mm_per_px=8)
    assert crack.severity == expected
    assert list_section_rows([create_frame(10, [crack])])[0]["crack_m"] == 2


def test_spellings_of_a_route_and_direction_are_one_section():
    names = [("A 7", "North"), ("a7", "north"), ("A7", "NB"), ("A7", "northbound")]
    runs = [[create_frame(10 + 4 * i, route=route, direction=direction)] for i, (route, direction) in enumerate(names)]
    assert [(row["route"], row["direction"], row["seen_m"]) for row in list_section_rows(*runs)] == [
        ("A 7", "North", 16)
    ]


@pytest.mark.parametrize("time", [create_time(), None])
def test_two_carriageways_without_a_direction_are_not_averaged(time):
    frames = create_drive(FULL_SECTION_M, CRACK, time) + create_drive(
        FULL_SECTION_M[::-1], (), time and create_time(hour=11)
    )
    assert {row["direction"]: row["crack_m"] for row in list_section_rows(frames)} == {
        "increasing": 100,
        "decreasing": 0,
    }


def test_frames_listed_in_any_order_are_one_carriageway():
    (row,) = list_section_rows(create_drive(np.random.default_rng(0).permutation(FULL_SECTION_M).tolist(), CRACK))
    assert (row["direction"], row["crack_m"]) == (None, 100)


def test_an_overhang_makes_no_section_and_the_last_section_ends_with_the_road():
    rows = list_section_rows(create_drive([1.98, *range(6, 243, 4), 243], CRACK))
    assert list_limits(rows) == [(0, 100), (100, 200), (200, 245)]
    assert sum(row["crack_m"] for row in rows) == pytest.approx(245, abs=0.01)
    assert list_limits(list_section_rows(create_drive(range(0, 101, 4)))) == [(0, 100)]


def test_a_section_rates_as_a_manual_survey_of_the_same_quantities(tmp_path):
    frames = create_drive(
        FULL_SECTION_M, [create_distress(length_m=2, width_mm=12), create_distress("patch", area_m2=1)]
    )
    common = {"section_id": "A", "sample_area_m2": 350}
    table = write_table(
        tmp_path / "manual.csv",
        [
            common | {"distress_type": "transverse cracking", "severity": "medium", "quantity": 50},
            common | {"distress_type": "patching", "severity": "low", "quantity": 25},
        ],
    )
    (row,) = list_section_rows(frames)
    assert (row["pci"], row["condition"]) == (rate_pci(table)[0].pci, "Satisfactory")
    assert "rutting" in row["not_assessed"] and "potholes" not in row["not_assessed"]


@pytest.mark.parametrize(("frame_count", "expected"), [(7, None), (8, 100)])
def test_a_rating_needs_30_percent_coverage(frame_count, expected):
    assert list_section_rows(create_drive(FULL_SECTION_M[:frame_count]))[0]["pci"] == expected


def test_a_table_of_rutting_lowers_the_pci_and_lists_the_section(tmp_path):
    rutting = {"sample_area_m2": 350, "distress_type": "rutting", "severity": "high", "quantity": 35}
    table = write_table(tmp_path / "ruts.csv", [{"section_id": name} | rutting for name in ("A1:0", "B9:0")])
    network = assess_runs(create_drive(range(2, 200, 4)), other_distresses=table)
    rutted, sound = network.sheets["sections"].rows
    assert (rutted["pci"], sound["pci"]) == (39.2, 100)
    assert "rutting" not in rutted["not_assessed"] and "rutting" in sound["not_assessed"]
    assert "rutting" in network.assets[0].why and network.unassessed[0].examples == ("B9:0",)


def test_an_additional_sample_of_other_distresses_represents_only_its_own_area(tmp_path):
    """35 m2 of rutting in a section of 350 m2, as in the test above."""
    common = {"section_id": "A1:0", "section_area_m2": 350, "sample_area_m2": 50}
    rutting = {"distress_type": "rutting", "severity": "high", "quantity": 35}
    rows = [
        common | {"sample_id": 1, "sample_type": "additional"} | rutting,
        common | {"sample_id": 2, "sample_type": "random"} | dict.fromkeys(rutting, ""),
    ]
    (row,) = list_section_rows(create_drive(FULL_SECTION_M), other_distresses=write_table(tmp_path / "ruts.csv", rows))
    assert row["pci"] == 39.2


@pytest.mark.parametrize(("left_px", "kind", "expected"), [(400, "along", 25), (870, "along", 0), (400, "across", 0)])
def test_hpms_cracking_counts_each_cracked_wheel_path_once(left_px, kind, expected):
    cracks = [create_distress(length_m=4, kind=kind, box_px=(left_px, 0, left_px + 10, 2000))] * 2
    assert list_section_rows(create_drive(FULL_SECTION_M, cracks), lane_width_m=4)[0]["hpms_cracking_pct"] == expected


def write_centre_line(path, segments, **attributes):
    features = [
        {
            "type": "Feature",
            "properties": {"segment_id": name, "route": "A1", "start_m": start_m, "end_m": end_m, **attributes},
            "geometry": {
                "type": "LineString",
                "coordinates": [[10, 50 + index / 100], [10, 50 + index / 100 + (end_m - start_m) / 111_229]],
            },
        }
        for index, (name, start_m, end_m) in enumerate(segments)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def test_sections_are_the_segments_of_the_centre_line(tmp_path):
    path = write_centre_line(tmp_path / "line.geojson", [("007", 1000, 1130), ("008", 1130, 1245)])
    frames = create_drive(range(1001, 1246, 4), CRACK)
    sheet = assess_runs(frames, centre_line=path).sheets["sections"]
    assert [(row["section_id"], row["start_m"], row["end_m"]) for row in sheet.rows] == [
        ("007", 1000, 1130),
        ("008", 1130, 1245),
    ]
    assert sheet.lines[0][1] == [[[10, 50], [10, pytest.approx(50 + 130 / 111_229)]]]
    split_rows = list_section_rows(frames, centre_line=path, split_segments=True)
    assert [row["section_id"] for row in split_rows] == ["007:1000", "007:1100", "008"]


@pytest.mark.parametrize(("surface", "expected"), [("Asphalt concrete", 100), ("Concrete", None)])
def test_a_concrete_segment_has_no_pci(tmp_path, surface, expected):
    path = write_centre_line(tmp_path / "line.geojson", [("a", 0, 100)], surface=surface)
    assert list_section_rows(create_drive(FULL_SECTION_M), centre_line=path)[0]["pci"] == expected


def test_a_segment_that_the_survey_missed_is_listed_without_a_rating(tmp_path):
    path = write_centre_line(tmp_path / "line.geojson", [("a", 0, 100), ("b", 100, 180)])
    network = assess_runs(create_drive(FULL_SECTION_M), centre_line=path)
    assert [(row["section_id"], row.get("pci")) for row, _ in network.sheets["sections"].lines] == [
        ("a", 100),
        ("b", None),
    ]
    assert [(item.kind, item.examples) for item in network.unassessed] == [("segment", ("b",))]


def test_segments_whose_m_values_restart_are_separate_sections(tmp_path):
    path = write_centre_line(tmp_path / "line.geojson", [("a", 0, 100), ("b", 0, 100)])
    frames = create_drive(FULL_SECTION_M, CRACK, segment_id="a") + create_drive(FULL_SECTION_M, segment_id="b")
    assert {row["section_id"]: row["crack_m"] for row in list_section_rows(frames, centre_line=path)} == {
        "a": 100,
        "b": 0,
    }


@pytest.mark.parametrize(("crack_m", "expected"), [(4.4, "no_significant_change"), (20, "worse"), (0.2, "better")])
def test_a_change_is_real_only_above_the_repeatability(crack_m, expected):
    later = create_drive(FULL_SECTION_M, [create_distress(length_m=crack_m)], create_time())
    network = assess_runs(create_drive(FULL_SECTION_M, CRACK, create_time(2025)), later)
    (change,) = network.changes
    assert (change.earlier_value, change.later_value, change.verdict) == (50, pytest.approx(12.5 * crack_m), expected)
    assert ("Worsening" in network.assets[0].why) == (expected == "worse")


@pytest.mark.parametrize("options", [{"has_scale": False, "classes": ("crack",)}, {"mm_per_px": 8}])
def test_surveys_that_measure_differently_make_no_trend(options):
    runs = [create_drive(FULL_SECTION_M, (), create_time(year), **options) for year in (2024, 2025)]
    network = assess_runs(*runs, create_drive(FULL_SECTION_M, CRACK, create_time()))
    assert (network.assets[0].trend, network.changes[-1].verdict) == (None, "not_comparable")


def test_a_partial_resurvey_is_compared_on_common_ground():
    earlier = create_drive(range(2, 52, 4), (), create_time(2025)) + create_drive(
        range(54, 100, 4), CRACK, create_time(2025)
    )
    (change,) = assess_runs(earlier, create_drive(range(54, 100, 4), CRACK, create_time())).changes
    assert (change.difference, change.verdict) == (0, "no_significant_change")


def test_repeated_passes_give_the_surveys_own_repeatability():
    """Passes that read 50 and 150 give a variance of 5,000 at a mean damage of 100."""
    chainages_m = range(2, 1000, 4)
    network = assess_runs(
        create_drive(chainages_m, CRACK, create_time(day=1)), create_drive(chainages_m, CRACK * 3, create_time(day=3))
    )
    change = network.changes[0]
    assert (change.repeatability, change.verdict) == (pytest.approx(1.96 * 100), "no_significant_change")
    assert change.repeatability_source.startswith("10 repeated passes")


@pytest.mark.parametrize(("spacing_m", "expected"), [(4, 0), (10, 0), (2, 5)])
def test_frames_spaced_by_their_width_get_a_note_on_the_direction_of_travel(spacing_m, expected):
    frames = [
        replace(item, finding=replace(item.finding, frame_width_m=2)) for item in create_drive(np.arange(5) * spacing_m)
    ]
    assert sum("set travel" in result.reason for result in flag_travel_mismatch(frames)) == expected


def test_an_unsized_pothole_on_a_section_boundary_is_priced_once():
    sound = create_drive([*range(51, 99, 4), *range(103, 151, 4)], has_scale=False)
    network = assess_runs([*sound, create_frame(99, classes=("pothole",), has_scale=False)])
    assert sorted(asset.work.quantities["potholes"] for asset in network.assets) == [0, 1]
