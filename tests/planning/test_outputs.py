import json
from collections import Counter

import pyogrio.errors
import pyogrio.raw
import pytest
from python_calamine import CalamineWorkbook

import roadsight
from roadsight.io.writing import save_image
from roadsight.reporting.exports import save_geopackage
from scenes import draw_crack, generate_crack_path, generate_road, read_rows, write_table


def test_the_demos_repair_list_leads_with_the_joint_that_was_drawn_closing(demo_report):
    repairs = read_rows(demo_report.parent / "repair_list.csv")
    assert repairs[0]["title"] == "Joint B-01-E"
    assert "Narrowing by" in repairs[0]["why"]
    assert all((demo_report.parent / row["overlay"]).is_file() for row in repairs if row["kind"] == "joint")
    assert next(row for row in repairs if row["kind"] == "section")["plan_asset_id"] == "R12-040"


def test_the_demos_sections_are_rated_lines_on_its_segments(demo_report):
    rows = [row for row in read_rows(demo_report.parent / "sections.csv") if row["latest"] == "1"]
    assert len(rows) == 6 and all(float(row["seen_pct"]) > 99 and row["condition"] for row in rows)
    features = json.loads((demo_report.parent / "sections.geojson").read_text())["features"]
    assert [item["properties"]["pci"] for item in features] == [float(row["pci"]) for row in rows]
    metadata, _, _, values = pyogrio.raw.read(demo_report.parent / "sections.gpkg", columns=["section_id"])
    assert (metadata["geometry_type"], values[0].tolist()) == ("LineString", [row["section_id"] for row in rows])


def test_the_demo_reports_change_only_where_it_was_drawn(demo_report):
    changes = read_rows(demo_report.parent / "changes.csv")
    verdicts = {name: {row["verdict"] for row in changes if row["asset_id"] == name} for name in ("R12-020", "R12-040")}
    assert verdicts["R12-020"] == {"no_significant_change"} and "worse" in verdicts["R12-040"]
    sheet_names = CalamineWorkbook.from_path(demo_report.parent / "results.xlsx").sheet_names
    assert {"changes", "sections", "work_program", "bill_of_quantities", "not_assessed"} <= set(sheet_names)


def test_the_plan_command_keeps_to_its_budget_and_uses_the_owners_costs(demo_report, cli, tmp_path):
    runs = sorted((demo_report.parents[1] / "runs").glob("2026-*"))
    (settings := tmp_path / "costs.toml").write_text("[plan.treatments.joint_gap_restoration]\nunit_cost = 900\n")
    status, output = cli("plan", *runs, "-o", tmp_path / "plan", "--budget", 1200, "--years", 2, "--settings", settings)
    rows, spending = read_rows(tmp_path / "plan" / "work_program.csv"), Counter()
    for row in rows:
        spending[row["year"]] += float(row["cost"])
    assert (status, set(spending)) == (0, {"1", "2"}) and max(spending.values()) <= 1200 and "examples" in output
    assert list(rows[0].values())[:6] == ["1", "B-01-E", "joint_gap_restoration", "1.0", "each", "900.0"]


@pytest.mark.parametrize("arguments", [("--budget", -1), ("--budget", "nan"), ("--budget", 5, "--years", 0)])
def test_a_wrong_plan_call_writes_nothing(cli, tmp_path, arguments):
    status, output = cli("plan", tmp_path, "-o", tmp_path / "plan", *arguments)
    assert status == 2 and arguments[-2][2:] in output and not (tmp_path / "plan").exists()


def test_the_pci_command_writes_its_table(cli, tmp_path):
    row = {"section_id": "S", "sample_area_m2": 200, "distress_type": "rutting", "severity": "low", "quantity": 4}
    assert cli("pci", write_table(tmp_path / "survey.csv", [row]), "-o", tmp_path / "rating")[0] == 0
    assert float(read_rows(tmp_path / "rating" / "pci.csv")[0]["pci"]) == pytest.approx(100 - 13, abs=1)


def test_travel_runs_down_a_landscape_frame(tmp_path):
    pixels = generate_road(size=(256, 512))
    draw_crack(pixels, generate_crack_path(0, (20, 120), (490, 130)), 3)
    save_image(tmp_path / "a.png", pixels)
    table = write_table(tmp_path / "frames.csv", [{"image": "a.png", "chainage_m": 10}])
    (row,) = roadsight.inspect_pavement(table, tmp_path / "run", mm_per_px=4).rows
    assert {item["kind"] for item in row["distresses"]} == {"across"}
    assert float(read_rows(tmp_path / "run" / "sections.csv")[0]["seen_m"]) == pytest.approx(1.02)


def test_exports_keep_ids_as_text_and_make_no_formula(frames, tmp_path):
    record = {"asset_id": "0012", "route": "=1+1", "lane": "{=A1}", "latitude": 50.5, "longitude": -8.25}
    table = write_table(frames / "t.csv", [{"image": "cracked_0.png", **record, "FID": "x"}])
    roadsight.inspect_pavement(table, run := tmp_path / "run")
    row = read_rows(run / "results.csv")[0]
    assert (row["asset_id"], row["route"], row["longitude"]) == ("0012", "'=1+1", "-8.25")
    workbook = CalamineWorkbook.from_path(run / "results.xlsx")
    header, cells = workbook.get_sheet_by_name("results", load_merged_cells=False).to_python()
    assert record.items() <= dict(zip(header, cells, strict=True)).items()
    assert json.loads((run / "results.geojson").read_text())["features"][0]["geometry"]["coordinates"] == [-8.25, 50.5]
    metadata, _, _, values = pyogrio.raw.read(run / "results.gpkg", layer="results", columns=["asset_id"])
    assert (metadata["crs"], values[0].tolist()) == ("EPSG:4326", ["0012"])


def test_a_geopackage_that_cannot_be_written_is_an_os_error(tmp_path, monkeypatch):
    def raise_disk_full(*_, **__):
        raise pyogrio.errors.FeatureError("database or disk is full")

    monkeypatch.setattr(pyogrio.raw, "write", raise_disk_full)
    with pytest.raises(OSError, match="disk is full"):
        save_geopackage(tmp_path / "a.gpkg", {"a": ([], [({}, {"type": "Point", "coordinates": [0, 0]})])})
