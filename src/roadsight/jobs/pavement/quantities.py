"""The additive amounts that one frame contributes to its section.

An amount is named by a column of sections.csv, by one of the constants here, or by a PCI (type, severity) pair.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from roadsight.core.settings import Ranking, SeverityBands
from roadsight.core.settings.capture import is_travel_vertical
from roadsight.core.settings.condition import ASTM_WIDTH_LIMITS_MM
from roadsight.jobs.pavement.lanes import FrameObservation
from roadsight.jobs.pavement.records import SizedDistress
from roadsight.jobs.pavement.sizes import BELOW_RESOLUTION
from roadsight.planning.coverage import Extent
from roadsight.planning.deduct_curves import SEVERITIES

DAMAGE, FRAME_COUNT, UNMEASURED_M, SEALABLE_M = "damage", "frame_count", "unmeasured_m", "sealable_crack_m"
WHEEL_PATH_CRACKED_M, WHEEL_PATH_SURVEYED_M = "wheel_path_cracked_m", "wheel_path_surveyed_m"
UNKNOWN_SEVERITY = "unknown_severity"
"""That of a crack which a reviewer drew."""
LINEAR_CRACKING = "longitudinal_transverse_cracking"
ASSESSED_TYPES = ("alligator_cracking", LINEAR_CRACKING, "patching", "potholes")
"""The distress types of ASTM D6433 that images show."""
UNMEASURED_DAMAGE = {"pothole": 100, "crack": 40, "patch": 10}
"""The damage of an unmeasured section in which every frame shows the class."""
ASSUMED_AREAS_M2 = {"pothole": 0.1, "patch": 1.0}
"""For a finding that has no size in a measured frame. A crack is assumed to cross the frame."""
MAX_MESH_DENSITY_M_PER_M2 = 20
"""Cells of 10 cm. Any further length in an alligator distress is linear cracking."""
POTHOLE_DIAMETER_LIMITS_M = (0.2, 0.45)
LARGE_POTHOLE_AREA_M2 = 0.5
WHEEL_PATHS_M = ((-1.375, -0.375), (0.375, 1.375))
"""Offsets from the middle of the lane. Each path is 1 m (39 in) wide."""
MIN_WHEEL_PATH_FRAME_WIDTH_M = 2.0


@dataclass(frozen=True, slots=True)
class FrameAmounts:
    observation: FrameObservation
    footprint: Extent
    findings: tuple[Extent, ...]

    @property
    def limits_m(self) -> tuple[float, float]:
        starts_m, ends_m = zip(*(extent.limits_m for extent in (self.footprint, *self.findings)), strict=True)
        return min(starts_m), max(ends_m)


def compute_frame_amounts(observation: FrameObservation, weights: Ranking, unmeasured_length_m: float) -> FrameAmounts:
    """`unmeasured_length_m` is the length of road that a frame without sizes is taken to show."""
    finding, centre_m = observation.finding, observation.result.frame.metadata.chainage_m or 0
    if not finding.is_usable:
        return FrameAmounts(observation, Extent(centre_m, centre_m, {}), ())
    if not (finding.frame_length_m and finding.frame_width_m):
        start_m, end_m = centre_m - unmeasured_length_m / 2, centre_m + unmeasured_length_m / 2
        footprint = Extent(start_m, end_m, {FRAME_COUNT: 1, UNMEASURED_M: unmeasured_length_m})
        findings = [Extent(start_m, end_m, {f"{name}_frames": 1}) for name in finding.classes]
        return FrameAmounts(observation, footprint, tuple(map(_locate_pothole, findings)))

    length_m, width_m = finding.frame_length_m, finding.frame_width_m
    start_m, end_m = _get_limits_m(
        finding.surveyed_start_m, finding.surveyed_end_m, (centre_m - length_m / 2, centre_m + length_m / 2)
    )
    amounts = {FRAME_COUNT: 1, "seen_m": length_m, "surveyed_area_m2": length_m * width_m}
    if width_m >= MIN_WHEEL_PATH_FRAME_WIDTH_M:
        amounts[WHEEL_PATH_SURVEYED_M] = length_m
    bands = observation.survey.settings.severity
    distresses = [item for item in finding.distresses if not item.is_duplicate]
    findings = [
        Extent(
            *_get_limits_m(item.start_chainage_m, item.end_chainage_m, (start_m, end_m)),
            _compute_distress_amounts(item, width_m, bands, weights),
        )
        for item in distresses
    ]
    if WHEEL_PATH_SURVEYED_M in amounts:
        findings += _iterate_wheel_path_cracking(observation, distresses, start_m, end_m)
    findings += [
        Extent(start_m, end_m, _compute_unsized_amounts(name, width_m, weights))
        for name in finding.classes
        if all(item.distress.class_name != name for item in finding.distresses)
    ]
    return FrameAmounts(observation, Extent(start_m, end_m, amounts), tuple(map(_locate_pothole, findings)))


def _locate_pothole(extent: Extent) -> Extent:
    """A pothole lies at one chainage, so that two sections never share it."""
    centre_m = (extent.start_m + extent.end_m) / 2
    is_pothole = "potholes" in extent.amounts or "pothole_frames" in extent.amounts
    return Extent(centre_m, centre_m, extent.amounts) if is_pothole else extent


def _get_limits_m(start_m: float | None, end_m: float | None, default: tuple[float, float]) -> tuple[float, float]:
    return default if start_m is None or end_m is None else (start_m, end_m)


def _iterate_wheel_path_cracking(
    observation: FrameObservation, distresses: Sequence[SizedDistress], start_m: float, end_m: float
) -> Iterator[Extent]:
    """Yield the stretches of each wheel path that have longitudinal or alligator cracking, without overlaps."""
    extents_m = [
        extent_m
        for item in distresses
        if item.distress.class_name == "crack" and item.distress.kind in ("along", "alligator")
        if (extent_m := _get_ground_extent_m(observation, item, start_m, end_m))
    ]
    for path_left_m, path_right_m in WHEEL_PATHS_M:
        covered_until_m = -math.inf
        for first_m, last_m, left_m, right_m in sorted(extents_m):
            if left_m < path_right_m and right_m > path_left_m and last_m > covered_until_m:
                first_m, covered_until_m = max(first_m, covered_until_m), last_m
                yield Extent(first_m, last_m, {WHEEL_PATH_CRACKED_M: last_m - first_m})


def _get_ground_extent_m(
    observation: FrameObservation, item: SizedDistress, start_m: float, end_m: float
) -> tuple[float, float, float, float] | None:
    """Return a distress's first and last chainage, and its left and right offset from the middle of the frame."""
    if item.left_offset_m is not None and item.right_offset_m is not None:
        first_m, last_m = _get_limits_m(item.start_chainage_m, item.end_chainage_m, (start_m, end_m))
        return first_m, last_m, item.left_offset_m, item.right_offset_m
    finding = observation.finding
    if finding.view != "top_down":
        return None
    left, top, right, bottom = np.divide(item.distress.box_px, finding.size_px[::-1] * 2).tolist()
    if not is_travel_vertical(observation.survey.settings.travel, finding.size_px, "vertical"):
        left, top, right, bottom = top, left, bottom, right
    length_m, width_m = end_m - start_m, finding.frame_width_m or 0
    return start_m + top * length_m, start_m + bottom * length_m, (left - 0.5) * width_m, (right - 0.5) * width_m


def _compute_distress_amounts(
    item: SizedDistress, frame_width_m: float, bands: SeverityBands, weights: Ranking
) -> dict[Any, float]:
    class_name, length_m, area_m2 = item.distress.class_name, item.length_m or 0, item.area_m2 or 0
    if class_name in ASSUMED_AREAS_M2 and area_m2:
        return _compute_area_amounts(class_name, area_m2, weights)
    if class_name == "sealed_crack" and length_m:
        return {"sealed_crack_m": length_m, (LINEAR_CRACKING, "low"): length_m}
    is_alligator = item.distress.kind == "alligator" and area_m2 > 0
    if class_name != "crack" or not (length_m or is_alligator):
        return _compute_unsized_amounts(class_name, frame_width_m, weights)

    width_mm = 0 if item.severity == BELOW_RESOLUTION else item.width_mm or 0
    linear_damage = weights.crack_per_m * length_m * (1 + bisect_left(bands.limits_mm, width_mm))
    linear_key = LINEAR_CRACKING, SEVERITIES[bisect_left(ASTM_WIDTH_LIMITS_MM, width_mm)]
    if not is_alligator:
        lengths_m = dict.fromkeys(
            ("crack_m", f"crack_{item.severity or UNKNOWN_SEVERITY}_m", SEALABLE_M, linear_key), length_m
        )
        return lengths_m | {DAMAGE: linear_damage}
    severity = SEVERITIES[min(bands.names.index(item.severity), 2) if item.severity in bands.names else 0]
    return {
        "crack_m": length_m,
        "alligator_m2": area_m2,
        ("alligator_cracking", severity): area_m2,
        linear_key: max(0, length_m - MAX_MESH_DENSITY_M_PER_M2 * area_m2),
        # A mesh never scores less than its cracks would as linear cracking.
        DAMAGE: max(linear_damage, weights.alligator_per_m2 * area_m2),
    }


def _compute_area_amounts(class_name: str, area_m2: float, weights: Ranking) -> dict[Any, float]:
    if class_name == "patch":
        return {"patch_m2": area_m2, ("patching", "low"): area_m2, DAMAGE: weights.patch_per_m2 * area_m2}
    # An image shows no depth, so the standard's severity is that of its middle depth class, 25 to 50 mm.
    severity = SEVERITIES[bisect_left(POTHOLE_DIAMETER_LIMITS_M, 2 * math.sqrt(area_m2 / math.pi))]
    equivalent_count = max(1, area_m2 / LARGE_POTHOLE_AREA_M2)
    return {"potholes": 1, "pothole_m2": area_m2, ("potholes", severity): equivalent_count, DAMAGE: weights.pothole}


def _compute_unsized_amounts(class_name: str, frame_width_m: float, weights: Ranking) -> dict[Any, float]:
    """Score a finding at an assumed size, which stays out of the measured columns."""
    amounts: dict[Any, float] = {(LINEAR_CRACKING, "low"): frame_width_m}
    if class_name in ASSUMED_AREAS_M2:
        amounts = _compute_area_amounts(class_name, ASSUMED_AREAS_M2[class_name], weights)
        del amounts[f"{class_name}_m2"]
    elif class_name == "crack":
        amounts |= {SEALABLE_M: frame_width_m, DAMAGE: weights.crack_per_m * frame_width_m}
    return amounts | {"unsized_findings": 1}
