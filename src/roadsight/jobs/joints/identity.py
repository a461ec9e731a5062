"""Which joint of its bridge each finding is, within a survey and from one survey to the next."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, count
from math import comb

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.disk_collections import DiskList
from roadsight.core.flags import ReviewFlag
from roadsight.core.frames import FrameMetadata
from roadsight.core.results import Result, Row
from roadsight.geometry import geodesy
from roadsight.geometry.routes import get_bearing_deg, normalize_direction
from roadsight.jobs.joints.flags import AMBIGUOUS_JOINT, JOINT_NOT_LISTED
from roadsight.jobs.joints.records import NO_JOINT, JointFinding

PASS_GAP_S = 60
MAX_ALIGNMENT_COUNT = 5000
UNPAIRED_COST, MIN_COST_MARGIN = 72, 4
"""Costs are squared distances, in position errors."""


@dataclass
class KnownJoint:
    joint_id: str
    point_m: Array
    direction: str = ""
    forward: Array | None = None
    """The direction of travel over it. None for a joint of the inventory, which belongs to both directions."""
    observation_count: int = 0

    def matches_direction(self, direction: str, travel_vector: Array) -> bool:
        """Compare the direction names where both have one, else the travel vectors."""
        if direction and self.direction:
            return self.direction == direction
        return self.forward is None or bool(self.forward @ travel_vector >= 0)

    def add_observation(self, point_m: Array) -> None:
        """Update the position, which is the mean of the observations."""
        self.observation_count += 1
        self.point_m = self.point_m + (point_m - self.point_m) / self.observation_count


@dataclass(frozen=True, slots=True)
class _Observation:
    index: int
    metadata: FrameMetadata
    offset_m: float
    """From the centre of the scan, along travel."""


def assign_joint_ids(
    results: Sequence[Result[JointFinding]],
    assets: Mapping[str, list[Row]],
    error_m: float,
    register: dict[str, list[KnownJoint]] | None = None,
) -> Sequence[Result[JointFinding]]:
    """Return `results` with `joint_id`: the inventory's where it lists joints, else one added to `register`."""
    register, identified = {} if register is None else register, dict[int, Result[JointFinding]]()
    for crossing in _group_crossings(results):
        asset_id = crossing[0].metadata.asset_id or ""
        listed = [entry for entry in assets.get(asset_id, []) if "joint_id" in entry]
        matches: list[tuple[str | None, ReviewFlag | None]]
        if any(item.metadata.latitude is None for item in crossing) or any("latitude" not in entry for entry in listed):
            # Without positions, only the sole listed joint of a bridge can be identified.
            matches = [(listed[0]["joint_id"] if len(listed) == 1 else None, None)] * len(crossing)
        else:
            matches = list(_identify_crossing(crossing, listed, register.setdefault(asset_id, []), error_m))
        for observation, (joint_id, flag) in zip(crossing, matches, strict=True):
            result = results[observation.index]
            assert result.finding is not None
            new_flags = (flag,) if flag and flag not in result.flags and not result.review else ()
            finding = replace(result.finding, joint_id=joint_id)
            identified[observation.index] = replace(result, finding=finding, flags=result.flags + new_flags)
    return DiskList(identified.get(index, result) for index, result in enumerate(results))


def _identify_crossing(
    crossing: list[_Observation], listed: list[Row], registered: list[KnownJoint], error_m: float
) -> Iterator[tuple[str | None, ReviewFlag | None]]:
    first = crossing[0].metadata
    positions = np.array([(item.metadata.latitude, item.metadata.longitude) for item in crossing], float)
    headings_deg = np.array([item.metadata.heading_deg for item in crossing], float)
    forward_vectors = geodesy.compute_heading_vectors(positions, headings_deg)
    offsets_m = np.array([item.offset_m for item in crossing])
    points_m, travel_vector = (
        geodesy.convert_to_geocentric_m(positions) + forward_vectors * offsets_m[:, None],
        forward_vectors.sum(0),
    )
    direction = normalize_direction(first.direction or "")
    if listed:
        registered = [
            KnownJoint(
                entry["joint_id"],
                geodesy.convert_to_geocentric_m(np.array([entry["latitude"], entry["longitude"]], float)),
                normalize_direction(entry.get("direction", "")),
            )
            for entry in listed
        ]
        options = [joint for joint in registered if joint.direction in ("", direction)]
        options = options or _filter_by_heading(registered, listed, headings_deg[0])
    else:
        options = [joint for joint in registered if joint.matches_direction(direction, travel_vector)]
    for point_m, (joint, is_certain) in zip(
        points_m, _align_positions(points_m, travel_vector, options, error_m, bool(listed)), strict=True
    ):
        if joint is None and not listed:
            used_ids = {other.joint_id for other in registered}
            joint_id = next(name for number in count(1) if (name := f"{first.asset_id}-J{number}") not in used_ids)
            registered.append(joint := KnownJoint(joint_id, point_m, direction, travel_vector))
        if joint and not listed:
            joint.add_observation(point_m)
        yield (joint.joint_id, None if is_certain else AMBIGUOUS_JOINT()) if joint else (None, JOINT_NOT_LISTED())


def _group_crossings(results: Sequence[Result[JointFinding]]) -> Iterator[list[_Observation]]:
    """Yield the joints of each drive over each bridge, in the order of travel."""
    by_asset: dict[tuple[str | None, ...], list[_Observation]] = {}
    for index, result in enumerate(results):
        metadata, finding = result.frame.metadata, result.finding
        if metadata.asset_id and finding and finding.joint_type != NO_JOINT:
            offset_m = ((finding.position_px or 0) - finding.scan_length_px / 2) * (metadata.mm_per_px or 0) / 1000
            key = (metadata.asset_id, normalize_direction(metadata.direction or ""), metadata.lane)
            by_asset.setdefault(key, []).append(_Observation(index, metadata, offset_m))
    for observations in by_asset.values():
        if all(item.metadata.time for item in observations):
            observations.sort(key=_get_timestamp)
        crossing = observations[:1]
        for observation in observations[1:]:
            headings_deg = np.array([item.metadata.heading_deg for item in (crossing[-1], observation)], float)
            has_turned = np.cos(np.radians(headings_deg[1] - headings_deg[0])) < 0
            if has_turned or abs(_get_timestamp(observation) - _get_timestamp(crossing[-1])) > PASS_GAP_S:
                yield crossing
                crossing = []
            crossing.append(observation)
        yield crossing


def _get_timestamp(observation: _Observation) -> float:
    return observation.metadata.time.timestamp() if observation.metadata.time else np.nan


def _filter_by_heading(registered: list[KnownJoint], listed: list[Row], heading_deg: float) -> list[KnownJoint]:
    """Return the joints whose direction is not opposed to `heading_deg`, for a survey whose direction matches none."""
    bearings_deg = np.array([get_bearing_deg(entry.get("direction", "")) for entry in listed], float)
    is_opposed = geodesy.are_headings_opposed(bearings_deg, heading_deg)
    return [joint for joint, opposed in zip(registered, is_opposed, strict=True) if not opposed]


def _align_positions(
    points_m: Array, travel_vector: Array, options: list[KnownJoint], error_m: float, listed: bool
) -> list[tuple[KnownJoint | None, bool]]:
    """Return each point's joint, and whether every pairing of nearly the same cost agrees.

    The order in which joints are crossed is exact, while their positions are noisy. So only pairings that keep
    that order are considered, wherever the direction of travel is known.
    """
    from scipy.optimize import linear_sum_assignment

    if not options:
        return [(None, True)] * len(points_m)
    options = sorted(options, key=lambda joint: float(joint.point_m @ travel_vector))
    point_count, option_count = len(points_m), len(options)
    costs = (np.linalg.norm(points_m[:, None] - np.array([joint.point_m for joint in options]), axis=-1) / error_m) ** 2
    # A position in the inventory may be that of the whole bridge, so no distance rules out a listed joint.
    unpaired_cost = np.inf if listed else UNPAIRED_COST
    pairings = [tuple(zip(*linear_sum_assignment(costs.clip(max=1e6 if listed else unpaired_cost)), strict=True))]
    if (
        travel_vector.any()
        and comb(max(point_count, option_count), min(point_count, option_count)) <= MAX_ALIGNMENT_COUNT
    ):
        subsets = combinations(range(max(point_count, option_count)), min(point_count, option_count))
        pairings = [
            tuple(pair[::-1] if point_count > option_count else pair for pair in enumerate(subset))
            for subset in subsets
        ]
    totals = np.array([sum(min(costs[pair], unpaired_cost) for pair in pairing) for pairing in pairings])
    best = {index: joint for index, joint in pairings[totals.argmin()] if costs[index, joint] < unpaired_cost}
    alternatives = [dict(pairings[n]) for n in np.flatnonzero(totals < totals.min() + MIN_COST_MARGIN)]
    is_unordered = not travel_vector.any() and option_count > 1

    def is_certain(index: int) -> bool:
        has_low_margin = is_unordered and np.ptp(np.sort(costs[index])[:2]) < MIN_COST_MARGIN
        return not has_low_margin and all(alternative.get(index) == best[index] for alternative in alternatives)

    return [
        (options[best[index]], is_certain(index)) if index in best else (None, True) for index in range(point_count)
    ]
