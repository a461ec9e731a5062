"""The report's preformatted tables: ratings, changes, the work programme and unread files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roadsight.core.disk_collections import DiskIndex, sort_on_disk
from roadsight.reporting.pieces import PieceWriter
from roadsight.reporting.presentation import format_identifier
from roadsight.reporting.run_summaries import RunSummary

if TYPE_CHECKING:
    from roadsight.planning.network import NetworkCondition
    from roadsight.planning.program import WorkProgram

Table = dict[str, Any]
Cell = str | tuple[str, str]
"""Text, or the text and the asset id of a link."""
NUMERIC = "#"
"""A header with this prefix is that of a right-aligned column."""
FORECAST_LABELS = {"optimized": "This programme", "worst_first": "Worst first", "none": "No budget"}


def _format_figure(value: float | None) -> str:
    """The value keeps the decimals that it has in the CSV file, and has at least one."""
    return "–" if value is None else f"{round(float(value), 6):,}"


def _build_table(header: Sequence[str], rows: Iterable[Sequence[Cell]], source: str) -> Table:
    return {
        "header": [label.removeprefix(NUMERIC) for label in header],
        "numeric_columns": [index for index, label in enumerate(header) if label.startswith(NUMERIC)],
        "rows": rows,
        "source": source,
    }


class TableBuilder:
    def __init__(self, report_directory: Path, listed_asset_ids: DiskIndex) -> None:
        self._report_directory, self._listed_asset_ids = report_directory, listed_asset_ids

    def build_tables(
        self, network: "NetworkCondition", program: "WorkProgram | None", runs: Sequence[RunSummary]
    ) -> dict[str, Table]:
        """Return the tables by element id. Those of the programme may be empty, and the others are then omitted."""
        errors = ((run.name, image, reason) for run in runs for image, reason in run.errors)
        tables = {
            "rating-table": self._build_rating_table(network),
            "change-table": self._build_change_table(network),
            "error-table": _build_table(["Run", "File", "Reason"], errors, "results.csv"),
        }
        if program:
            tables["unfunded-table"] = self._build_unfunded_table(program)
        program_tables = self._build_program_tables(program) if program else {}
        tables |= program_tables
        for name, table in tables.items():
            table["rows"] = PieceWriter(self._report_directory, name).finish_list(table["rows"])
        return {name: table for name, table in tables.items() if table["rows"]["count"] or name in program_tables}

    @staticmethod
    def build_forecast(program: "WorkProgram") -> dict[str, Sequence[float]]:
        return {label: program.forecast[name] for name, label in FORECAST_LABELS.items() if name in program.forecast}

    def _link_asset(self, item: Any) -> Cell:
        return (item.title, item.asset_id) if item.asset_id in self._listed_asset_ids else item.title

    def _build_rating_table(self, network: "NetworkCondition") -> Table:
        ratings = (
            (item.condition_index, self._link_asset(item), item.condition or "Not rated", item.note)
            for item in network.assets
            if item.kind == "section"
        )
        rows = (
            (link, _format_figure(pci), condition, note)
            for pci, link, condition, note in sort_on_disk(ratings, lambda item: (item[0] is None, item[0] or 0))
        )
        return _build_table(["Section", "#PCI", "Condition", "Note"], rows, "sections.csv")

    def _build_change_table(self, network: "NetworkCondition") -> Table:
        header = ["Asset", "Measure", "Surveys", "#Earlier", "#Later", "#Change", "#Repeatability", "Verdict"]
        rows = (
            (
                self._link_asset(change),
                change.measure,
                f"{change.earlier_day or 'undated'} to {change.later_day or 'undated'}",
                *map(
                    _format_figure, (change.earlier_value, change.later_value, change.difference, change.repeatability)
                ),
                ". ".join(filter(None, [format_identifier(change.verdict), change.note])),
            )
            for change in network.changes
        )
        return _build_table(header, rows, "changes.csv")

    def _build_unfunded_table(self, program: "WorkProgram") -> Table:
        rows = (
            (self._link_asset(item), _describe_treatment(item), _format_cost(item.cost), item.reason)
            for item in program.unfunded
        )
        return _build_table(["Asset", "Treatment", _label_money("Cost", program), "Reason"], rows, "unfunded.csv")

    def _build_program_tables(self, program: "WorkProgram") -> dict[str, Table]:
        cost_header = ["#Quantity", "Unit", _label_money("Unit cost", program), _label_money("Cost", program)]

        def format_costs(item: Any) -> list[str]:
            return [_format_figure(item.quantity), item.unit, _format_cost(item.unit_cost), _format_cost(item.cost)]

        spending = (
            (str(year), _format_cost(amount), _format_cost(program.budget))
            for year, amount in enumerate(program.spending, 1)
        )
        work = (
            (str(item.year), self._link_asset(item), _describe_treatment(item), *format_costs(item))
            for item in program.items
        )
        bill = ((str(line.year), format_identifier(line.treatment), *format_costs(line)) for line in program.bill)
        spending_header = ["Year", _label_money("Spending", program), _label_money("Budget", program)]
        return {
            "spending-table": _build_table(spending_header, spending, "report.html"),
            "work-table": _build_table(["Year", "Asset", "Treatment", *cost_header], work, "work_program.csv"),
            "bill-table": _build_table(["Year", "Treatment", *cost_header], bill, "bill_of_quantities.csv"),
        }


def _format_cost(amount: float | None) -> str:
    return "–" if amount is None else f"{amount:,.2f}"


def _label_money(label: str, program: "WorkProgram") -> str:
    return NUMERIC + ", ".join(filter(None, [label, program.currency]))


def _describe_treatment(item: Any) -> str:
    return format_identifier(item.treatment or "none") + (" (safety)" if item.is_safety_item else "")
