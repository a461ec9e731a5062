"""How soon a report of a million frames is usable, and how soon the review page shows the next image.

python benchmarks/pages.py [REPORT.html]. It needs the [test] extra and Chromium.

Without a report, the product writes that of one route, in which every frame has a finding. The route's findings and
assets are then repeated side by side, because deriving a million results would take several minutes.
"""

import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import sync_playwright

import roadsight
from roadsight.planning.network import assess_network
from roadsight.reporting.pieces import PIECE_SIZE, PieceWriter
from roadsight.reporting.view_model import FindingView, save_report

FRAME_COUNT = 1_000_000
IS_READY = "document.body?.dataset.state === 'ready'"
TIME_CLICK_MS = """async (id) => {
    const start = performance.now();
    document.getElementById(id).click();
    do await new Promise(requestAnimationFrame); while (document.body.dataset.state !== "ready");
    return performance.now() - start;
}"""
TIME_SEARCH_MS = """() => {
    const [start, input] = [performance.now(), document.getElementById("search")];
    input.value = "R7";
    input.dispatchEvent(new Event("input"));
    return performance.now() - start;
}"""


def write_route_report(survey, directory):
    """Repeat the findings of a small run along one route, which fills the first piece."""
    templates, results = [result for result in survey.results if result.overlay], []
    for index in range(PIECE_SIZE):
        template = templates[index % len(templates)]
        location = {"latitude": 50, "longitude": 8 + index * 5.6e-5, "chainage_m": 4.0 * index}
        metadata = replace(template.frame.metadata, route="R0", **location)
        results.append(
            replace(template, frame=replace(template.frame, id=index, name=f"{index}.jpg", metadata=metadata))
        )
    shutil.copytree(survey.folder, directory)
    network = assess_network([replace(survey, folder=directory, results=tuple(results))], survey.settings)
    save_report(directory / "report.html", network, survey.settings)
    return directory / "report.html"


def repeat_route(path):
    """Extend the report to FRAME_COUNT frames. The rows of the dialog stay those of the first route."""
    html = path.read_text("utf-8")
    text = re.search(r'<script id="data" type="application/json">(.*?)</script>', html)[1]
    data, routes = json.loads(text), range(FRAME_COUNT // PIECE_SIZE)
    findings = [FindingView(*item) for item in json.loads(data["findings"]["first_json"])]
    assets = json.loads(data["assets"]["first_json"])

    def move_finding(item, route):
        asset_index = item.asset_index + route * len(assets)
        return item._replace(route=f"R{route}", latitude=50 + route / 1000, asset_index=asset_index)

    def move_asset(asset, route):
        indices = [index + route * PIECE_SIZE for index in asset["findings"]]
        line = [[longitude, 50 + route / 1000] for longitude, _ in asset["line"]]
        observations = [asset["observations"][0] | {"findings": indices}]
        return asset | {"id": f"{route}/{asset['id']}", "findings": indices, "line": line, "observations": observations}

    for name, items, move in (("findings", findings, move_finding), ("assets", assets, move_asset)):
        data[name] = PieceWriter(path.parent, name).finish_list(move(item, route) for route in routes for item in items)
    data["routes"], data["bounds"][1][0] = [f"R{route}" for route in routes], 50 + len(routes) / 1000
    path.write_text(html.replace(text, json.dumps(data)), "utf-8")
    return path


def measure_report(page, path):
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    start = time.perf_counter()
    page.goto(path.absolute().as_uri(), wait_until="commit")
    for state, condition in (("usable", IS_READY), ("fully loaded", "document.getElementById('loading').hidden")):
        page.wait_for_function(condition, timeout=300_000)
        metrics = {item["name"]: item["value"] for item in session.send("Performance.getMetrics")["metrics"]}
        print(f"Report {state} in {time.perf_counter() - start:.2f} s; main thread {metrics['TaskDuration']:.2f} CPU s")
    print(f"{page.text_content('#count')}; page {path.stat().st_size / 1e6:.1f} MB;", end=" ")
    print(f"heap {metrics['JSHeapUsedSize'] / 1e6:.0f} MB; search {page.evaluate(TIME_SEARCH_MS):.0f} ms")


def measure_review(page, run_directory):
    command = [sys.executable, "-u", "-m", "roadsight", "review", run_directory, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().strip())
            page.wait_for_function(IS_READY)
            for button in ("next", "confirm"):
                times_ms = [time.sleep(0.5) or page.evaluate(TIME_CLICK_MS, button) for _ in range(9)]
                print(f"Review, next image after {button}: median {statistics.median(times_ms):.0f} ms")
        finally:
            server.terminate()


with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
    )
    browser_page = browser.new_page(viewport={"width": 1366, "height": 800})
    if len(sys.argv) > 1:
        measure_report(browser_page, Path(sys.argv[1]))
        sys.exit()
    work_directory = Path(name)
    roadsight.simulate("pavement", work_directory / "frames", count=30)
    run = roadsight.inspect_pavement(work_directory / "frames" / "truth.csv", work_directory / "run", mm_per_px=4)
    measure_report(browser_page, repeat_route(write_route_report(run, work_directory / "large")))
    measure_review(browser_page, run.folder)
