"""Everything that derives from one or more stores, written to a directory."""

import math
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from roadsight.core.errors import InputError
from roadsight.core.registry import get_job, list_job_names
from roadsight.core.settings import Settings, iterate_setting_paths, load_settings, override_settings
from roadsight.io.writing import (
    MARKER,
    check_output_directory,
    delete_directory,
    iterate_files,
    lock_directory,
    prepare_output_directory,
    save_csv,
)
from roadsight.planning.assets import Asset
from roadsight.planning.network import NetworkCondition, assess_network, collect_catalogue
from roadsight.reporting import exports
from roadsight.reporting.sheets import (
    NETWORK_SHEET_NAMES,
    PROGRAM_SHEET_NAMES,
    build_network_sheets,
    build_program_sheets,
)
from roadsight.reporting.view_model import save_report
from roadsight.reviewing.labels import save_labels
from roadsight.store.results import Survey, open_survey

if TYPE_CHECKING:
    from roadsight.planning.program import WorkProgram

Runs = str | Path | Iterable[str | Path]
SettingsSource = Settings | str | Path | None
MAX_YEAR_COUNT = 30
MAX_BUDGET = 1e13


def list_derived_files(job_name: str) -> list[str]:
    """Return the names of the files that `publish_run` may write."""
    return [*_list_report_files([job_name]), "labels.csv", *get_job(job_name).tables.file_names]


def publish_run(survey: Survey) -> None:
    directory = survey.folder
    assert directory is not None
    if write_files := get_job(survey.job).tables.write_files:
        write_files(survey, directory)
    save_labels(survey)
    # The workbook and the GeoPackage are slow to write, and of use only for a survey that is on the network.
    is_on_network = not {"latitude", "chainage_m", "asset_id"}.isdisjoint(survey.columns)
    _write_report(directory, assess_network([survey], survey.settings), survey.settings, None, [""], is_on_network)


def report(runs: Runs, output: str | Path, *, settings: SettingsSource = None) -> Sequence[Asset]:
    """Join several runs into one map, repair list and table of changes. Return the assets, most urgent first.

    Without `settings`, the ranking rule and the section length are those of the last run.
    """
    return publish_network(runs, output, settings=settings).assets


def publish_network(runs: Runs, output: str | Path, *, settings: SettingsSource = None) -> NetworkCondition:
    """Write the files of `report`, and return the network's condition with what could not be judged."""
    surveys = _open_surveys(runs)
    selected = load_settings(settings or surveys[-1].settings)
    network = _assess_with_validation(surveys, selected, is_user_supplied=settings is not None)
    _write_joined_report(Path(output), network, selected, None)
    return network


def plan_work(
    runs: Runs, output: str | Path, *, budget: float, years: int = 5, settings: SettingsSource = None
) -> "WorkProgram":
    """Write the best work programme for a yearly `budget`, with the report of `runs`, and return it.

    The keys that `settings` gives replace those of the last run.
    """
    from roadsight.planning.program import build_program

    if not (math.isfinite(budget) and 0 <= budget <= MAX_BUDGET):
        raise InputError(f"The budget {budget:g} is outside 0 to {MAX_BUDGET:g}. Give the amount for one year.")
    if years not in range(1, MAX_YEAR_COUNT + 1):
        raise InputError(f"The number of years, {years}, is not a whole number from 1 to {MAX_YEAR_COUNT}.")
    surveys = _open_surveys(runs)
    selected = surveys[-1].settings if settings is None else override_settings(surveys[-1].settings, settings)
    check_output_directory(Path(output), "report")
    network = _assess_with_validation(surveys, selected, is_user_supplied=settings is not None)
    assets = list(network.assets)  # The optimizer reads them at random.
    program = build_program(assets, collect_catalogue(), selected.plan, budget, int(years), network.summary)
    _write_joined_report(Path(output), network, selected, program)
    return program


def _open_surveys(runs: Runs) -> list[Survey]:
    directories = {Path(run).resolve(): Path(run) for run in ([runs] if isinstance(runs, str | Path) else runs)}
    if not directories:
        raise InputError("No runs were given. Give the output directory of at least one run.")
    return [open_survey(directory) for directory in directories.values()]


def _assess_with_validation(surveys: Sequence[Survey], settings: Settings, is_user_supplied: bool) -> NetworkCondition:
    """A file named by a stored run may have moved, which is reported. One named in this call must exist."""
    for job_name in {survey.job for survey in surveys} if is_user_supplied else ():
        get_job(job_name).condition.validate_settings(settings)
    return assess_network(surveys, settings)


def _list_report_files(job_names: Iterable[str]) -> list[str]:
    layer_names = ["results", *(name for job_name in job_names for name in get_job(job_name).condition.sheet_names)]
    names = [f"{name}.{suffix}" for name in layer_names for suffix in ("csv", "geojson", "gpkg")]
    return list(
        dict.fromkeys([*names, *(f"{name}.csv" for name in NETWORK_SHEET_NAMES), "results.xlsx", "report.html"])
    )


def _write_joined_report(
    directory: Path, network: NetworkCondition, settings: Settings, program: "WorkProgram | None"
) -> None:
    image_directory = directory / "runs"
    if nested := next((Path(item).parent for item in iterate_files(image_directory) if item.name == MARKER), None):
        raise InputError(f"A report rewrites {image_directory}, and would lose {nested}. Move that directory first.")
    file_names = [*_list_report_files(list_job_names()), *(f"{name}.csv" for name in PROGRAM_SHEET_NAMES)]
    for path in iterate_setting_paths(settings):
        if path.name in file_names and path.resolve().parent == directory.resolve():
            raise InputError(f"{path} is an input, and this report would rewrite it. Give a copy under another name.")
    prepare_output_directory(directory, "report")
    with lock_directory(directory, directory):
        for name in file_names:
            (directory / name).unlink(missing_ok=True)
        delete_directory(image_directory)
        prefixes = [f"runs/{number}/" for number in range(1, len(network.surveys) + 1)]
        for survey, prefix in zip(network.surveys, prefixes, strict=True):
            _copy_images(survey, directory / prefix)
        _write_report(directory, network, settings, program, prefixes, is_on_network=True)


def _copy_images(survey: Survey, target: Path) -> None:
    """A report is sent on without its runs, so it holds its own copy of the overlays and previews that it shows."""
    assert survey.folder is not None
    for overlay in filter(None, (row.get("overlay") for row in survey.table.rows)):
        for name in (overlay, overlay.replace("overlays/", "previews/", 1)):
            if (survey.folder / name).is_file():
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(survey.folder / name, target / name)


def _write_report(
    directory: Path,
    network: NetworkCondition,
    settings: Settings,
    program: "WorkProgram | None",
    image_prefixes: Sequence[str],
    is_on_network: bool,
) -> None:
    sheets = (build_program_sheets(program) if program else {}) | build_network_sheets(network, image_prefixes)
    for name in NETWORK_SHEET_NAMES:
        if name not in sheets:
            (directory / f"{name}.csv").unlink(missing_ok=True)
    for name, sheet in sheets.items():
        save_csv(directory / f"{name}.csv", sheet.columns, sheet.rows)
    if is_on_network:
        points = {name: (sheet.columns, exports.PointFeatures(sheet)) for name, sheet in sheets.items()}
        exports.save_geojson(directory / "results.geojson", *points["results"])
        exports.save_geopackage(directory / "results.gpkg", points)
        for name, sheet in network.sheets.items():
            lines = sheet.columns, exports.LineFeatures(sheet)
            exports.save_geojson(directory / f"{name}.geojson", *lines)
            exports.save_geopackage(directory / f"{name}.gpkg", {name: lines})
        exports.save_workbook(directory / "results.xlsx", sheets)
    save_report(directory / "report.html", network, settings, program, image_prefixes)
