"""The tables of a report and of a work programme, by file name."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from datetime import date
from typing import TYPE_CHECKING, Any

from roadsight.core.disk_collections import Concatenation, DiskList
from roadsight.core.results import Row
from roadsight.planning.assets import Unassessed
from roadsight.planning.changes import Change
from roadsight.planning.network import NetworkCondition
from roadsight.planning.rules import Sheet
from roadsight.reporting.run_summaries import list_run_names

if TYPE_CHECKING:
    from roadsight.planning.program import WorkProgram

NETWORK_SHEET_NAMES = ("repair_list", "results", "changes", "not_assessed")
PROGRAM_SHEET_NAMES = ("work_program", "bill_of_quantities", "forecast", "unfunded", "assumptions")
REPAIR_COLUMNS = (
    *("rank", "points", "kind", "title", "why", "status", "time", "asset_id", "route", "chainage_m", "latitude"),
    *("longitude", "image", "overlay", "plan_asset_id", "pci", "condition", "is_safety_item"),
)


def build_network_sheets(network: NetworkCondition, image_prefixes: Sequence[str]) -> dict[str, Sheet]:
    """`image_prefixes` holds the directory of each survey's overlays, relative to the output directory."""
    optional = {
        "changes": _build_record_sheet(Change, network.changes),
        "not_assessed": _build_record_sheet(Unassessed, network.unassessed),
    }
    return {
        "repair_list": _build_repair_sheet(network, image_prefixes),
        "results": _build_result_sheet(network),
        **network.sheets,
        **{name: sheet for name, sheet in optional.items() if sheet.rows},
    }


def build_program_sheets(program: "WorkProgram") -> dict[str, Sheet]:
    from roadsight.planning.program import BillLine, UnfundedItem, WorkItem

    spending = [None, *program.spending]
    forecast_rows = [
        {"year": year, "spending": spending[year]}
        | {name: indices[year] for name, indices in program.forecast.items() if indices}
        for year in range(program.years + 1)
    ]
    sheets = [
        _build_record_sheet(WorkItem, program.items),
        _build_record_sheet(BillLine, program.bill),
        Sheet(["year", "spending", *program.forecast], forecast_rows),
        _build_record_sheet(UnfundedItem, program.unfunded),
        Sheet(["assumption"], [{"assumption": sentence} for sentence in program.assumptions]),
    ]
    return dict(zip(PROGRAM_SHEET_NAMES, sheets, strict=True))


def _build_record_sheet(record_type: type[Any], records: Iterable[object]) -> Sheet:
    columns = [field.name for field in fields(record_type)]
    rows = ({name: _convert_cell(getattr(record, name)) for name in columns} for record in records)
    return Sheet(columns, DiskList(rows))


def _convert_cell(value: object) -> object:
    if isinstance(value, tuple):
        return "; ".join(value)
    return value.isoformat() if isinstance(value, date) else int(value) if isinstance(value, bool) else value


def _build_repair_sheet(network: NetworkCondition, image_prefixes: Sequence[str]) -> Sheet:
    """Each asset takes its location and image from the most significant of its results."""
    result_rows, rows = Concatenation(survey.table.rows for survey in network.surveys), DiskList[Row]()
    for rank, asset in enumerate(network.iterate_repairs(), 1):
        row, prefix = result_rows[asset.results[0]], image_prefixes[result_rows.locate_item(asset.results[0])[0]]
        rows.append(
            {name: row.get(name) for name in REPAIR_COLUMNS}
            | {name: getattr(asset, name) for name in ("points", "kind", "title", "why", "condition")}
            | {"rank": rank, "overlay": row.get("overlay") and prefix + row["overlay"], "plan_asset_id": asset.asset_id}
            | {"pci": asset.condition_index, "is_safety_item": int(asset.is_safety_item)}
        )
    return Sheet(REPAIR_COLUMNS, rows)


def _build_result_sheet(network: NetworkCondition) -> Sheet:
    surveys = network.surveys
    if len(surveys) == 1:
        return Sheet(surveys[0].columns, surveys[0].table.rows)
    columns = dict.fromkeys(["run", "job", *(column for survey in surveys for column in survey.columns)])
    named_surveys = zip(list_run_names(surveys), surveys, strict=True)
    rows = (row | {"run": name, "job": survey.job} for name, survey in named_surveys for row in survey.table.rows)
    return Sheet(list(columns), DiskList(rows))
