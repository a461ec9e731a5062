"""The assets of the report page, and the results that each one rests on."""

from array import array
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.disk_collections import Concatenation, DiskIndex
from roadsight.reporting.pieces import PieceWriter
from roadsight.reporting.presentation import get_presentation, is_usable

if TYPE_CHECKING:
    from roadsight.planning.assets import Asset, Visit
    from roadsight.planning.network import NetworkCondition

MAX_FRAME_ASSET_COUNT = 1000
"""A survey without chainage has an asset for each frame with a finding. The page lists only the most urgent."""
CONDITION_COLORS = {
    "Good": "#1a7f45",
    "Satisfactory": "#8ccf72",
    "Fair": "#f7e07a",
    "Poor": "#f9a95c",
    "Very Poor": "#e8603c",
    "Serious": "#a50026",
    "Failed": "#4a0d1e",
}
NOT_RATED_COLOR = "#9aa5b0"
PRINTED_REPAIR_COUNT = 200


class AssetViews:
    """Writes the pieces of the asset list in one pass."""

    def __init__(self, network: "NetworkCondition", run_names: list[str], report_directory: Path) -> None:
        self._surveys, self._run_names = network.surveys, run_names
        self._results = Concatenation(survey.results for survey in network.surveys)
        self.asset_indices = np.full(len(self._results), -1, np.int32)
        """For each result. One that two assets share links to the more urgent."""
        self.points, self.listed_ids = array("d"), DiskIndex()
        self.listed_repair_count, self.has_lines = 0, False
        self.main_result_indices: set[int] = set()
        """The results that illustrate the first repairs."""
        is_observed, is_current = np.zeros((2, len(self._results)), bool)
        writer, frame_asset_count = PieceWriter(report_directory, "assets"), 0
        for rank, asset in enumerate(network.assets, 1):
            observed_indices = [index for visit in asset.visits for index in visit.results]
            is_observed[observed_indices] = is_current[list(asset.results)] = True
            frame_asset_count += asset.kind == "frame"
            if asset.kind != "frame" or frame_asset_count <= MAX_FRAME_ASSET_COUNT:
                self._register_asset(asset, np.array([*asset.results, *observed_indices], int))
                writer.add_item(self._build_asset_view(asset, rank if asset.points > 0 else None))
        self.is_superseded, self.pieces = is_observed & ~is_current, writer.finish_list()

    def _register_asset(self, asset: "Asset", result_indices: Array) -> None:
        asset_index = self.listed_ids[asset.asset_id] = len(self.points)
        self.asset_indices[result_indices[self.asset_indices[result_indices] < 0]] = asset_index
        self.points.append(asset.points)
        self.listed_repair_count += asset.points > 0
        self.has_lines |= bool(asset.line)
        if asset_index < PRINTED_REPAIR_COUNT:
            self.main_result_indices.update(asset.results[:1])

    def _build_asset_view(self, asset: "Asset", rank: int | None) -> dict[str, Any]:
        trend, rating = None, None
        if asset.trend:
            rate = f"{asset.trend.per_year:+.1f} ± {asset.trend.margin:.1f}"
            trend = " ".join(filter(None, [rate, asset.unit, "a year"]))
        if asset.kind == "section":
            rating = f"PCI {asset.condition_index:g}, {asset.condition}" if asset.condition else "Not rated"
        return {
            "id": asset.asset_id,
            "rank": rank,
            **{name: getattr(asset, name) for name in ("title", "measure", "points", "why", "is_safety_item", "line")},
            "note": asset.note or "",
            "rating": rating,
            "color": CONDITION_COLORS.get(asset.condition or "", NOT_RATED_COLOR),
            "trend": trend,
            "trend_per_year": asset.trend and asset.trend.per_year,
            "findings": asset.results,
            "observations": list(map(self._build_observation_view, asset.visits)),
        }

    def _build_observation_view(self, visit: "Visit") -> dict[str, Any]:
        day, indices = visit.day and visit.day.isoformat(), visit.results
        view: dict[str, Any] = {"day": day, "value": visit.value, "sd": visit.sd, "why": visit.why, "findings": indices}
        if indices and is_usable(result := self._results[indices[0]]):
            run_index = self._results.locate_item(indices[0])[0]
            if profile := get_presentation(self._surveys[run_index].job).get_profile(result.finding):
                temperature_c = result.frame.metadata.temperature_c
                temperature = "" if temperature_c is None else f", {temperature_c:.0f} °C"
                view["profile"] = profile._asdict() | {"label": (day or self._run_names[run_index]) + temperature}
        return view
