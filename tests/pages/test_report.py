import re
import shutil
from collections import Counter
from dataclasses import asdict

import pytest
from browsers import Chromium
from runs import create_pavement_run

import roadsight
from roadsight.evaluation.result import Chart
from roadsight.io.writing import save_image
from roadsight.jobs.pavement.overlay import COLOURS
from roadsight.reporting import pieces
from roadsight.reporting.pages import save_page
from roadsight.reviewing.service import ReviewService
from scenes import generate_cracked_road, read_rows, write_table

MAP_PIXEL_COUNT = """(() => {
    const canvas = document.querySelector("#map canvas");
    const image = canvas.width && canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return image && new Uint32Array(image.data.buffer).filter(Boolean).length;
})()"""


@pytest.fixture(scope="module")
def results(demo_report):
    return read_rows(demo_report.parent / "results.csv")


@pytest.fixture(scope="module")
def current_results(results):
    """The demo takes the same images each year. A black one leaves the previous year's in force."""
    usable = [row for row in sorted(results, key=lambda row: row["time"]) if "black" not in row["reason"]]
    return list({row["image"]: row for row in usable}.values())


@pytest.fixture(scope="module")
def two_route_report(tmp_path_factory):
    """Two runs with the same directory name. Each has two parallel routes, and one unreadable file."""
    directory, text = tmp_path_factory.mktemp("routes"), "</script><b id=injected>x</b>"
    save_image(directory / "cracked.png", generate_cracked_road())
    for year in (2025, 2026):
        rows = [
            {
                "image": f"{route_index}_{index}.png",
                "route": route,
                "chainage_m": 10 + 4 * index,
                "element": "kerb side",
            }
            | {
                "latitude": 50 + 4e-5 * index,
                "longitude": 8 + 1e-3 * route_index,
                "time": f"{year}-05-01T10:00:0{index}",
            }
            for route_index, route in enumerate(["A7", text])
            for index in range(2)
        ]
        for row in rows:
            shutil.copy(directory / "cracked.png", directory / row["image"])
        table = write_table(directory / "frames.csv", [*rows, *[{"image": "absent.png"}] * (year == 2026)])
        settings = roadsight.Settings(thresholds={"crack": 0.4})
        roadsight.inspect_pavement(table, directory / str(year) / "pavement", mm_per_px=4, settings=settings)
    roadsight.report([directory / year / "pavement" for year in ("2025", "2026")], directory / "report")
    return directory / "report" / "report.html"


@pytest.fixture(scope="module")
def split_report(demo_report, tmp_path_factory):
    """A moved report of the demo's runs, in pieces of 12 items."""
    directory = tmp_path_factory.mktemp("split")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_SIZE", 12)
        roadsight.report(sorted((demo_report.parents[1] / "runs").iterdir()), directory / "original")
    return (directory / "original").rename(directory / "moved") / "report.html"


def expand_list(browser, selector):
    while browser.get_texts(f"{selector} .more"):
        browser.click(f"{selector} .more")


def get_match_count(browser):
    return int(browser.get_text("#count").split()[0].replace(",", ""))


def count_distress(rows, class_name):
    return sum(class_name in row["distress"].split(";") for row in rows)


def test_a_copied_report_shows_the_figures_of_its_tables(browser, demo_report, results, current_results, tmp_path):
    copy = shutil.copytree(demo_report.parent, tmp_path / "copy")
    browser.open((copy / "report.html").as_uri())
    browser.wait_until("document.images.length > 20 && [...document.images].every(image => image.naturalWidth)")
    repairs = read_rows(copy / "repair_list.csv")
    expand_list(browser, "#repairs")
    assert [(rank, float(points)) for rank, *_, points in browser.get_table("#repairs")] == [
        (row["rank"], float(row["points"])) for row in repairs
    ]
    joints = [row for row in current_results if row["verdict"]]
    tiles = browser.get_texts("#tiles div")
    assert f"{len(repairs)}on the repair list" in tiles
    assert f"{sum(bool(row['distress']) for row in current_results)}frames with distress" in tiles
    assert f"{sum(row['verdict'] != 'ok' for row in joints)} of {len(joints)}joints too tight or too open" in tiles
    frame_counts = Counter(run for run, _ in {(row["run"], row["image"]) for row in results})
    assert {cells[0]: int(cells[2]) for cells in browser.get_table("#runs")} == frame_counts
    current_frames = {(row["run"], row["image"]) for row in current_results}
    class_counts = Counter(
        row["class"]
        for path in demo_report.parents[1].glob("runs/*/distresses.csv")
        for row in read_rows(path)
        if (path.parent.name, row["image"]) in current_frames
    )
    labels = {f"{name.capitalize()} ({class_counts[name]})" for name in ("pothole", "crack")}
    assert labels <= set(browser.get_texts("#strip span"))


def test_ratings_changes_and_the_programme_equal_their_tables(browser, demo_report):
    def parse_cell(text):
        try:
            return float(text.replace(",", ""))
        except ValueError:
            return "" if text == "–" else text

    def assert_table_equals(selector, indices, rows, columns):
        expand_list(browser, selector)
        shown = [[parse_cell(cells[index]) for index in indices] for cells in browser.get_table(selector)]
        assert shown == [[parse_cell(row[column]) for column in columns] for row in rows] != []

    def read_table(name):
        return read_rows(demo_report.parent / f"{name}.csv")

    browser.open(demo_report.as_uri())
    changes = read_table("changes")
    assert f"10 of {len(changes)} shown. changes.csv" in browser.get_text("#change-table .truncation")
    sections = sorted(
        (row for row in read_table("sections") if row["latest"] == "1"), key=lambda row: float(row["pci"])
    )
    assert_table_equals("#rating-table", [1, 2], sections, ["pci", "condition"])
    change_columns = ["title", "earlier_value", "later_value", "difference", "repeatability"]
    assert_table_equals("#change-table", [0, 3, 4, 5, 6], changes, change_columns)
    assert_table_equals("#work-table", [0, 1, 3, 6], read_table("work_program"), ["year", "title", "quantity", "cost"])
    assert_table_equals("#bill-table", [0, 2, 5], read_table("bill_of_quantities"), ["year", "quantity", "cost"])
    assert_table_equals("#spending-table", [0, 1], read_table("forecast")[1:], ["year", "spending"])
    plotted = browser.evaluate("Chart.getChart(document.querySelector('#forecast canvas')).data.datasets[0].data")
    assert [point["y"] for point in plotted] == pytest.approx(
        [float(row["optimized"]) for row in read_table("forecast")], abs=0.01
    )
    assert [text.split()[0] for text in browser.get_texts("#unassessed li")] == [
        row["count"] for row in read_table("not_assessed")
    ]
    browser.click("#rating-table a")
    browser.wait_until("document.querySelector('#detail .rating')")
    assert sections[0]["condition"] in browser.get_text("#detail .rating")
    expand_list(browser, "#detail")
    assert len(browser.get_texts("#detail .card")) == 3 * int(sections[0]["frames"])


def test_filters_reach_the_gallery_the_map_and_the_strip_chart(browser, demo_report, results, current_results):
    browser.open(demo_report.as_uri())
    browser.select_option("#category", "Pothole")
    pothole_count = count_distress(current_results, "pothole")
    assert (get_match_count(browser), browser.get_text("#map-count")) == (
        pothole_count,
        f"Findings in view: {pothole_count}.",
    )
    assert len(browser.get_texts(".strip > span")) == 3
    browser.select_option("#run", "All surveys")
    assert get_match_count(browser) == count_distress(results, "pothole")
    browser.select_option("#category", "Every image")
    browser.select_option("#status", "For review")
    assert get_match_count(browser) == sum(row["status"] == "review" for row in results)
    browser.select_option("#status", "Any status")
    browser.select_option("#run", results[0]["run"])
    assert get_match_count(browser) == sum(row["run"] == results[0]["run"] for row in results)
    browser.select_option("#run", "All surveys")
    browser.click("#search")
    browser.press(*"mill cr")
    assert get_match_count(browser) == sum(row["asset_id"] == "B-01" for row in results) > 0
    browser.click("#show-overlays")
    assert all("/previews/" in url for url in browser.evaluate_all("#gallery img", "element.src"))
    browser.click("#show-markers")
    assert browser.get_text("#map-count") == "Findings in view: 0."


def test_the_dialog_shows_its_row_and_its_controls_work(browser, demo_report, results):
    browser.open(demo_report.as_uri())
    browser.click("#gallery .card")
    properties = dict(browser.evaluate_all("dialog tr", "[...element.cells].map(cell => cell.textContent)"))
    row = next(row for row in results if (row["run"], row["image"]) == (properties["Run"], properties["Image"]))
    assert [float(properties[label].split()[0]) for label in ("Gap", "Gap at 15 °C")] == [
        float(row[column]) for column in ("gap_mm", "gap_15c_mm")
    ]
    browser.click("dialog input")
    assert "/previews/" in browser.evaluate_all("dialog img", "element.src")[0]
    browser.evaluate("history.back()")
    browser.wait_until("!document.querySelector('dialog').open")
    browser.click("#strip rect")
    browser.click("dialog button", "Close")
    browser.wait_until("!document.querySelector('dialog').open && !history.state")
    browser.click("#repairs .figure")
    browser.click("dialog a")
    browser.wait_until("document.querySelector('#detail h2') && !document.querySelector('dialog').open")
    assert (len(browser.get_texts("#detail canvas")), len(browser.get_table("#detail"))) == (2, 3)
    browser.click("#detail a", "Bridge")
    browser.wait_until("document.querySelectorAll('#detail article').length === 2")


def test_the_map_keeps_its_markers_apart_and_survives_a_resize_while_hidden(browser, demo_report):
    browser.open(demo_report.as_uri())
    centers = browser.evaluate_all("#map .rank", "(({ x, y }) => [x, y])(element.getBoundingClientRect())")
    assert min(abs(complex(*a) - complex(*b)) for index, a in enumerate(centers) for b in centers[:index]) >= 20
    pothole_color = browser.evaluate_all("#legend .swatch", "getComputedStyle(element).backgroundColor")[0]
    assert pothole_color == "rgb({}, {}, {})".format(*COLOURS["pothole"])
    surveyed = browser.get_texts(".strip > span")[-2]
    browser.click("#map .rank", "1")
    browser.wait_until("document.querySelector('#detail h2')?.textContent.includes('Rank 1 ')")
    browser.set_viewport(1200, 700)
    browser.click("#detail a", "Repair list")
    browser.wait_until(f"!document.getElementById('overview').hidden && {MAP_PIXEL_COUNT} > 1000")
    assert browser.get_texts(".strip > span")[-2].startswith("Results")
    browser.click(".leaflet-control-zoom-in")
    browser.wait_until(f"!document.getElementById('strip').textContent.includes('{surveyed}')")
    browser.set_viewport(375, 700)
    browser.wait_until("document.documentElement.scrollWidth <= 375")  # The map resizes after the window does.


def test_a_report_in_pieces_shows_all_its_rows(browser, split_report, results, current_results):
    changes = read_rows(split_report.parent / "changes.csv")
    browser.open(split_report.as_uri())
    browser.wait_until("document.getElementById('loading').hidden")
    browser.select_option("#category", "Pothole")
    assert browser.get_text("#map-count") == f"Findings in view: {count_distress(current_results, 'pothole')}."
    browser.select_option("#category", "Every image")
    browser.select_option("#run", "All surveys")
    assert get_match_count(browser) == len(results) > 100
    browser.click("#change-table .more")
    browser.wait_until(f"document.querySelectorAll('#change-table tbody tr').length === {len(changes)}")
    browser.select_option("#run", results[-1]["run"])
    browser.click("#gallery .card")
    browser.wait_until("document.querySelector('dialog').open")
    properties = dict(browser.evaluate_all("dialog tr", "[...element.cells].map(cell => cell.textContent)"))
    assert browser.evaluate_all("dialog img", "element.src")[0].endswith(f"{properties['Image']}.jpg")
    assert properties["Time"].startswith(results[-1]["time"][:10])


@pytest.mark.parametrize("fragment", ["#asset/R12-040", "#bridge/B-01"])
def test_a_link_into_a_report_in_pieces_shows_the_same_images(browser, demo_report, split_report, fragment):
    def list_cards(path):
        browser.open(path.as_uri() + fragment)
        return sorted(browser.get_texts("#detail .card"))

    assert list_cards(split_report) == list_cards(demo_report) != []


def test_a_report_without_its_pieces_says_so(browser, split_report, tmp_path):
    browser.open(shutil.copy(split_report, tmp_path / "report.html").as_uri())
    browser.wait_until("!document.getElementById('load-error').hidden")
    assert "Copy the whole directory" in browser.get_text("#load-error") and browser.is_visible("#loading")


def test_a_printout_has_every_route_and_no_filter(browser, two_route_report):
    browser.open(two_route_report.as_uri())
    browser.select_option("#status", "Not read")
    browser.select_option("#route", "A7")
    assert len(browser.get_texts("#gallery .card")) == 1
    browser.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert (len(browser.get_texts("#gallery .card")), len(browser.get_texts("#printed-strips .strip"))) == (5, 2)
    browser.evaluate("dispatchEvent(new Event('afterprint'))")
    assert len(browser.get_texts("#gallery .card")) == 1
    if isinstance(browser, Chromium):
        assert browser.page.pdf().count(b"/Type /Page\n") > 1


def test_runs_settings_and_user_text_are_shown_as_plain_text(browser, two_route_report):
    browser.open(two_route_report.as_uri())
    runs = browser.get_table("#runs")
    assert [cells[0] for cells in runs] == ["2025/pavement", "2026/pavement"]
    assert "thresholds.crack = 0.4" in runs[0][-1]
    assert {"1file not read", "4frames with distress"} <= set(browser.get_texts("#tiles div"))
    browser.click("#gallery .card", "</script>")
    assert re.search("Element ?kerb side", browser.get_text("dialog"))
    assert browser.get_texts("#injected") == []


def test_a_corrected_frame_shows_the_reviewers_boxes_and_not_the_models_overlay(browser, tmp_path):
    service = ReviewService(create_pavement_run(tmp_path))
    region = service.get_frame_view("cracked.png")["results"][0]["content"]["regions"][0]
    service.add_correction("cracked.png", {"regions": [{"id": region["id"], "class_name": "crack"}]})
    service.publish_outputs()
    browser.open((service.directory / "report.html").as_uri())
    assert "/previews/" in browser.evaluate_all("#gallery img", "element.src")[0]
    assert browser.evaluate_all("#gallery rect", "element.x.baseVal.value") == [region["box_px"][0]]


def test_the_scores_page_draws_its_charts(browser, tmp_path):
    chart = Chart("Precision", "Recall", "Precision", {"sealed_crack": [(0, 1), (1, 0.5)]}, diagonal=True)
    values = {"title": "Scores", "subtitle": "", "notes": [], "tables": {}, "mistakes": [], "charts": [asdict(chart)]}
    save_page(tmp_path / "scores.html", "scores.html", **values)
    browser.navigate((tmp_path / "scores.html").as_uri())
    browser.wait_until("Object.keys(Chart.instances).length")
    assert browser.evaluate("Object.values(Chart.instances)[0].data.datasets[0].data[1]") == {"x": 1, "y": 0.5}
