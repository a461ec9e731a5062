"""The data that the report page shows. reporting/static/report/data.js reads it."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from roadsight.core.results import Result
from roadsight.core.settings import Settings
from roadsight.reporting import pieces
from roadsight.reporting.asset_views import CONDITION_COLORS, NOT_RATED_COLOR, AssetViews
from roadsight.reporting.pages import save_page
from roadsight.reporting.presentation import Category, Tile, create_count_tile, get_presentation, is_usable
from roadsight.reporting.report_tables import TableBuilder
from roadsight.reporting.run_summaries import describe_column, list_run_names, summarize_run
from roadsight.store.results import Survey

if TYPE_CHECKING:
    from roadsight.planning.network import NetworkCondition
    from roadsight.planning.program import WorkProgram

URGENT_FINDING_COUNT = 200
"""The page embeds this many of the most urgent findings, and shows them while it loads the others."""


class FindingView(NamedTuple):
    run_index: int
    image: str
    headline: str
    categories: list[int]
    """Indices into the report's categories, highest priority first."""
    status: str
    is_reviewed: int
    alert: str | None
    overlay: str | None
    """The path below overlays/ and previews/."""
    latitude: float | None
    longitude: float | None
    route: str | None
    """With the direction and the lane, since each has its own strip chart."""
    chainage_m: float | None
    day: str | None
    bridge_id: str | None
    asset_index: int | None
    is_current: int
    keywords: str | None
    asset_points: float
    """-1 without an asset."""
    annotation: dict[str, Any] | None
    defects: list[tuple[int, float | None]] | None
    """The category index and the chainage of each mark of the strip chart. None for one mark a category."""

    def get_urgency(self) -> tuple[int, float, float]:
        """Return the key that reporting/static/report/filters.js sorts by, highest first."""
        return self.is_current, self.asset_points, -self.categories[0] if self.categories else -math.inf


def save_report(
    path: Path,
    network: "NetworkCondition",
    settings: Settings,
    program: "WorkProgram | None" = None,
    image_prefixes: Sequence[str] | None = None,
) -> None:
    """Write the report page. `image_prefixes` gives, for each survey, the directory of its overlays and previews."""
    path.unlink(missing_ok=True)  # It must not outlive its pieces.
    pieces.delete_pieces(path.parent)
    save_page(path, "report.html", **_ViewBuilder(network, settings, path.parent).build_view(program, image_prefixes))


class _ViewBuilder:
    def __init__(self, network: "NetworkCondition", settings: Settings, directory: Path) -> None:
        self.network, self.settings, self.surveys, self.directory = network, settings, network.surveys, directory
        self.run_names, self.categories = list_run_names(self.surveys), _list_categories(self.surveys)
        self.category_indices = {key: index for index, key in enumerate(self.categories)}
        self.assets = AssetViews(network, self.run_names, directory)
        self.tile_counts = {survey.job: Counter[Any]() for survey in self.surveys}
        self.current_statuses = Counter[str]()
        self.routes, self.bridge_ids = dict[str, None](), dict[str, None]()
        self.bounds = [math.inf, math.inf, -math.inf, -math.inf]
        """South, west, north and east."""

    def build_view(self, program: "WorkProgram | None", image_prefixes: Sequence[str] | None) -> dict[str, Any]:
        summaries = [summarize_run(survey, name) for survey, name in zip(self.surveys, self.run_names, strict=True)]
        tables = TableBuilder(self.directory, self.assets.listed_ids)
        legend = {**CONDITION_COLORS, "Not rated": NOT_RATED_COLOR}
        table_rows = (list(map(row.get, survey.columns)) for survey in self.surveys for row in survey.table.rows)
        findings, urgent_findings = self._write_findings()
        superseded_count = int(self.assets.is_superseded.sum())
        data = {
            "runs": list(map(_build_run_view, self.surveys, self.run_names, image_prefixes or [""] * len(summaries))),
            "categories": [{"label": item.label, "color": item.color} for item in self.categories.values()],
            "conditions": [{"label": label, "color": color} for label, color in legend.items()],
            "findings": findings,
            "urgent_findings": urgent_findings,
            "table_rows": pieces.PieceWriter(self.directory, "rows").finish_list(table_rows),
            "assets": self.assets.pieces,
            "bridges": _list_bridges(self.surveys, self.bridge_ids),
            "routes": list(self.routes),
            "bounds": [self.bounds[:2], self.bounds[2:]] if math.isfinite(self.bounds[0]) else [],
            "has_lines": self.assets.has_lines,
            "superseded_count": superseded_count,
            "repair_count": self.network.repair_count,
            "listed_repair_count": self.assets.listed_repair_count,
            "tables": tables.build_tables(self.network, program, summaries),
            "forecast": program and tables.build_forecast(program),
            "map_tiles": self.settings.map_tiles,
        }
        return {
            "data": data,
            "title": self.settings.title,
            "subtitle": _describe_extent(self.surveys),
            "tiles": self._build_tiles(),
            "superseded_count": superseded_count,
            "summary": self.network.summary,
            "unassessed": list(map(_build_unassessed_view, self.network.unassessed)),
            "program": program,
            "method": self.network.method,
            "runs": summaries,
        }

    def _write_findings(self) -> tuple[dict[str, Any], dict[int, FindingView]]:
        """Write the pieces of the findings. Also return, by index, the further ones that the first screen needs."""
        writer, embedded = pieces.PieceWriter(self.directory, "findings"), {}
        most_urgent: list[tuple[tuple[int, float, float], int, FindingView]] = []
        results = ((run_index, result) for run_index, survey in enumerate(self.surveys) for result in survey.results)
        for index, (run_index, result) in enumerate(results):
            writer.add_item(view := self._build_finding_view(index, run_index, result))
            self._update_totals(view, result)
            if index in self.assets.main_result_indices:
                embedded[index] = view
            if view.categories or view.status != "ok":
                push = heapq.heappush if len(most_urgent) < URGENT_FINDING_COUNT else heapq.heappushpop
                push(most_urgent, (view.get_urgency(), -index, view))
        embedded |= {-negated_index: view for _, negated_index, view in most_urgent}
        return writer.finish_list(), {index: view for index, view in embedded.items() if index >= pieces.PIECE_SIZE}

    def _build_finding_view(self, index: int, run_index: int, result: Result[Any]) -> FindingView:
        job, metadata = self.surveys[run_index].job, result.frame.metadata
        presentation, asset_index = get_presentation(job), self.assets.asset_indices.item(index)
        category_names = presentation.list_category_names(result)
        route_parts = [metadata.route, metadata.direction, metadata.lane and f"lane {metadata.lane}"]
        is_rejected = result.review is not None and not category_names
        is_corrected = result.review and result.overlay and is_usable(result)
        annotation = presentation.build_annotation(result.finding) if is_corrected else None
        defects = None
        if category_names and presentation.list_defects and metadata.chainage_m is not None:
            pairs = presentation.list_defects(result.finding)
            defects = [(self.category_indices[job, name], chainage_m) for name, chainage_m in pairs]
        return FindingView(
            run_index=run_index,
            image=result.frame.name,
            headline=presentation.describe_result(result),
            categories=sorted(self.category_indices[job, name] for name in category_names),
            status=result.status,
            is_reviewed=int(result.review is not None),
            alert=presentation.get_alert(result.finding) if is_usable(result) else None,
            overlay=result.overlay.partition("overlays/")[2] if result.overlay and not is_rejected else None,
            latitude=metadata.latitude and round(metadata.latitude, 7),
            longitude=metadata.longitude and round(metadata.longitude, 7),
            route=" ".join(filter(None, route_parts)) or None,
            chainage_m=metadata.chainage_m,
            day=metadata.time.date().isoformat() if metadata.time else None,
            bridge_id=metadata.asset_id,
            asset_index=asset_index if asset_index >= 0 else None,
            is_current=int(not self.assets.is_superseded[index]),
            keywords=" ".join([*metadata.user_columns.values(), *metadata.fields.values()]) or None,
            asset_points=self.assets.points[asset_index] if asset_index >= 0 else -1,
            annotation=annotation._asdict() if annotation else None,
            defects=defects,
        )

    def _update_totals(self, view: FindingView, result: Result[Any]) -> None:
        if view.is_current:  # Repeated surveys must not add up.
            self.current_statuses[view.status] += 1
            if is_usable(result):
                job = self.surveys[view.run_index].job
                self.tile_counts[job][get_presentation(job).get_tile_key(result)] += 1
        if view.chainage_m is not None:
            self.routes[view.route or ""] = None
        if view.bridge_id:
            self.bridge_ids[view.bridge_id] = None
        if view.latitude is not None and view.longitude is not None:
            position = view.latitude, view.longitude
            self.bounds = [*map(min, self.bounds[:2], position), *map(max, self.bounds[2:], position)]

    def _build_tiles(self) -> list[Tile]:
        tiles = [Tile(f"{self.network.repair_count:,}", "on the repair list")]
        for job, counts in self.tile_counts.items():
            tiles += get_presentation(job).build_tiles(counts) if counts else ()
        tiles.append(create_count_tile(self.current_statuses["review"], "result for review", "results for review"))
        if error_count := self.current_statuses["error"]:
            tiles.append(create_count_tile(error_count, "file not read", "files not read"))
        return tiles


def _describe_extent(surveys: Sequence[Survey]) -> str:
    days = sorted({day for survey in surveys for day in survey.table.days})
    period = f"Surveyed {' to '.join(map(str, dict.fromkeys([days[0], days[-1]])))} · " if days else ""
    images = create_count_tile(sum(survey.table.frame_count for survey in surveys), "image", "images")
    return f"{period}{' '.join(images)} in {' '.join(create_count_tile(len(surveys), 'run', 'runs'))}"


def _list_categories(surveys: Sequence[Survey]) -> dict[tuple[str, str], Category]:
    """Return the categories of the report's jobs by job and name, highest priority first."""
    categories = {
        (survey.job, category.name): category
        for survey in surveys
        for category in get_presentation(survey.job).list_categories(survey.card)
    }
    return dict(sorted(categories.items(), key=lambda item: -item[1].priority))


def _list_bridges(surveys: Sequence[Survey], asset_ids: Iterable[str]) -> list[dict[str, str]]:
    """Return the assets that frames name, with what the inventory says of each."""
    entries = {asset_id: rows for survey in surveys for asset_id, rows in survey.assets.items()}
    bridges = []
    for asset_id in asset_ids:
        rows = entries.get(asset_id) or [{}]
        shared = {key: value for key, value in rows[0].items() if all(row.get(key) == value for row in rows)}
        description = [
            shared.get("capacity_mm") and f"capacity {shared['capacity_mm']:g} mm",
            shared.get("expansion_length_m") and f"expansion length {shared['expansion_length_m']:g} m",
            shared.get("material"),
        ]
        name = rows[0].get("name") or asset_id
        bridges.append({"id": asset_id, "name": name, "description": ", ".join(filter(None, description))})
    return bridges


def _build_run_view(survey: Survey, name: str, image_prefix: str) -> dict[str, Any]:
    columns = [describe_column(column, survey.card.classes) for column in survey.columns]
    return {"name": name, "image_prefix": image_prefix, "columns": columns}


def _build_unassessed_view(item: Any) -> dict[str, str]:
    omitted_count = item.count - len(item.examples)
    examples = "; ".join(item.examples) + (f"; and {omitted_count:,} more" if omitted_count > 0 else "")
    text = f"{item.count:,} {item.kind}{'' if item.count == 1 else 's'}: {item.reason.rstrip('.')}."
    return {"text": text, "examples": f"({examples})" if item.examples else ""}
