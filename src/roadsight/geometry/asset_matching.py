"""Matching of frames to the bridges of an inventory."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.disk_collections import iterate_chunks
from roadsight.core.errors import InputError
from roadsight.core.settings import Settings
from roadsight.geometry.candidates import select_group_minima
from roadsight.geometry.flags import AMBIGUOUS_ASSET
from roadsight.geometry.frame_values import MetadataValues, add_flag, collect_headings_deg, collect_positions
from roadsight.geometry.geodesy import are_headings_opposed, convert_to_geocentric_m
from roadsight.geometry.routes import get_bearing_deg, normalize_direction, normalize_route
from roadsight.io.inventory import Inventory

Assets = dict[str, list[dict[str, Any]]]
"""The inventory's rows for each asset_id."""
CHUNK_SIZE = 2000
TWO_WAY_DIRECTIONS = ("both", "twoway", "2way", "bothdirections", "bidirectional")


def match_assets(
    frames: Iterable[MetadataValues],
    inventory: Inventory,
    settings: Settings,
    on_chunk: Callable[[Sequence[MetadataValues]], None] = lambda _: None,
) -> Assets:
    """Set the `asset_id` of each frame that is near a bridge, and return the assets that have a frame.

    `on_chunk` receives the frames in order, as they are completed.
    """
    asset_ids, expansions = inventory.columns["asset_id"], _map_structure_numbers(inventory)
    matcher, matched_ids = _Matcher(inventory, settings), set[str | None]()
    has_match = has_swapped_match = False
    for chunk in iterate_chunks(frames, CHUNK_SIZE):
        for frame in chunk:
            if frame.get("asset_id") in expansions:
                frame["asset_id"] = expansions[frame["asset_id"]]
        if pending := [frame for frame in chunk if "asset_id" not in frame and "latitude" in frame]:
            positions = collect_positions(pending)
            for frame, nearest, second in zip(pending, *matcher.find_nearest(pending, positions), strict=True):
                if nearest >= 0:
                    frame["asset_id"], has_match = asset_ids[nearest], True
                if second >= 0:
                    add_flag(frame, AMBIGUOUS_ASSET(asset_id=asset_ids[nearest], other_asset_id=asset_ids[second]))
            if not has_match:
                has_swapped_match |= max(matcher.find_nearest(pending, positions[:, ::-1])[0]) >= 0
        matched_ids.update(frame.get("asset_id") for frame in chunk)
        on_chunk(chunk)
    if has_swapped_match and not has_match:
        raise InputError(
            "No frame is near a bridge, but some would be with latitude and longitude swapped. "
            "Swap the two columns, in the inventory or in the frames' positions."
        )
    assets: Assets = {}
    for index, asset_id in enumerate(asset_ids):
        if asset_id in matched_ids:
            latitude, longitude = inventory.positions[index].tolist()
            position = {} if np.isnan(latitude) else {"latitude": latitude, "longitude": longitude}
            assets.setdefault(asset_id, []).append(inventory.get_row(index) | position)
    return assets


def _map_structure_numbers(inventory: Inventory) -> dict[str, str]:
    """Return the asset_id of each NBI structure number that only one state has."""
    counts, asset_ids = Counter(inventory.structure_numbers), inventory.columns["asset_id"]
    listed_ids = set(asset_ids) if counts else set()
    pairs = zip(inventory.structure_numbers, asset_ids, strict=False)
    return {
        number: asset_id for number, asset_id in pairs if number and counts[number] == 1 and number not in listed_ids
    }


class _NameColumn:
    """An inventory column of routes or directions, as integer codes. 0 is a name that excludes nothing."""

    def __init__(self, names: Sequence[str], normalize: Callable[[str], str], wildcards: Iterable[str] = ()) -> None:
        self._normalize = normalize
        self._codes = dict.fromkeys(("", *wildcards), 0)
        self.row_codes = np.array([self._codes.setdefault(normalize(name), len(self._codes)) for name in names])

    def encode_names(self, names: Iterable[str]) -> Array:
        """A name that the inventory never uses is from another naming scheme, so it gives 0."""
        return np.array([self._codes.get(self._normalize(name), 0) for name in names])

    def find_conflicts(self, codes: Array, rows: Array) -> Array:
        return (codes > 0) & (self.row_codes[rows] > 0) & (self.row_codes[rows] != codes)


class _Matcher:
    def __init__(self, inventory: Inventory, settings: Settings) -> None:
        from scipy.spatial import KDTree

        columns = inventory.columns
        self._position_error_m = settings.position_error_m
        self._assets = _NameColumn(columns["asset_id"], str).row_codes
        self._routes = _NameColumn(columns["route"], normalize_route)
        self._directions = _NameColumn(columns["direction"], normalize_direction, TWO_WAY_DIRECTIONS)
        self._bearings_deg = np.array([get_bearing_deg(text) for text in columns["direction"]], float)
        # A bridge's point represents its whole length, and may lie at either end.
        lengths_m = np.array(columns["structure_length_m"], float)
        self._radii_m = settings.match_radius_m + np.fmax(lengths_m, inventory.extents_m)
        # Rows of similar radius share a tree, so that one long bridge does not widen every search.
        levels = np.where(np.isnan(inventory.positions).any(1), np.nan, np.ceil(np.log2(self._radii_m)))
        groups = [np.flatnonzero(levels == level) for level in np.unique(levels[~np.isnan(levels)])]
        self._trees = [(rows, KDTree(convert_to_geocentric_m(inventory.positions[rows]))) for rows in groups]

    def find_nearest(self, frames: Sequence[MetadataValues], positions: Array) -> tuple[list[int], list[int]]:
        """Return each frame's inventory row, and a row of another bridge that is equally near; -1 for none."""
        indices, rows, distances_m = self._find_candidates(positions)
        routes = self._routes.encode_names(frame.get("route", "") for frame in frames)[indices]
        directions = self._directions.encode_names(frame.get("direction", "") for frame in frames)[indices]
        bearings_deg = np.array([get_bearing_deg(frame.get("direction", "")) for frame in frames], float)
        bearings_deg = np.where(np.isnan(bearings_deg), collect_headings_deg(frames), bearings_deg)[indices]
        is_excluded = self._routes.find_conflicts(routes, rows) | self._directions.find_conflicts(directions, rows)
        is_excluded |= (directions == 0) & are_headings_opposed(bearings_deg, self._bearings_deg[rows])
        indices, rows, distances_m = indices[~is_excluded], rows[~is_excluded], distances_m[~is_excluded]
        nearest_rows, second_rows = np.full((2, len(frames)), -1)
        nearest_m = np.full(len(frames), np.inf)
        best = select_group_minima(indices, distances_m)
        nearest_rows[indices[best]], nearest_m[indices[best]] = rows[best], distances_m[best]
        is_other_asset = self._assets[rows] != self._assets[nearest_rows[indices]]
        tied = np.flatnonzero(is_other_asset & (distances_m < nearest_m[indices] + self._position_error_m))
        second = tied[select_group_minima(indices[tied], distances_m[tied])]
        second_rows[indices[second]] = rows[second]
        return nearest_rows.tolist(), second_rows.tolist()

    def _find_candidates(self, positions: Array) -> tuple[Array, Array, Array]:
        """Return the position index, the inventory row and the distance in m of every pair within the row's radius."""
        from scipy.spatial import KDTree

        valid = np.flatnonzero(abs(positions[:, 0]) <= 90)
        position_tree = KDTree(convert_to_geocentric_m(positions[valid]))
        parts = [(valid[:0], valid[:0], np.empty(0))]
        for rows, tree in self._trees:
            pairs = position_tree.sparse_distance_matrix(tree, self._radii_m[rows].max(), output_type="ndarray")
            pairs = pairs[pairs["v"] <= self._radii_m[rows[pairs["j"]]]]
            parts.append((valid[pairs["i"]], rows[pairs["j"]], pairs["v"]))
        indices, rows, distances_m = map(np.concatenate, zip(*parts, strict=True))
        return indices, rows, distances_m
