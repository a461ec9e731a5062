"""The cross-frame pass of the joints job: one count across files, an identity, and the thermal verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from roadsight.core.disk_collections import DiskList
from roadsight.core.flags import ReviewFlag
from roadsight.core.frames import FrameMetadata
from roadsight.core.job import Run
from roadsight.core.results import Result
from roadsight.geometry.routes import normalize_direction
from roadsight.jobs.joints import flags, thermal
from roadsight.jobs.joints.identity import assign_joint_ids
from roadsight.jobs.joints.records import NO_JOINT, SAME_JOINT_MM, InventoryMatch, JointFinding


def link_results(results: Iterable[Result[JointFinding]], run: Run) -> Iterable[Result[JointFinding]]:
    linked: Sequence[Result[JointFinding]] = DiskList(results)
    if run.settings.continuous:
        linked = _drop_boundary_duplicates(linked)
    linked = assign_joint_ids(linked, run.assets, run.settings.position_error_m)
    return (_add_thermal_check(result, run) for result in linked) if run.settings.inventory else linked


def _drop_boundary_duplicates(results: Sequence[Result[JointFinding]]) -> Sequence[Result[JointFinding]]:
    """A joint on the boundary between two files stays with the latest correction, else with its centre."""
    dropped = set()
    for index, (result, following) in enumerate(pairwise(results)):
        first, second = result.finding, following.finding
        if result.frame.id == following.frame.id or first is None or second is None:
            continue
        if first.position_px is not None and second.position_px is not None:
            beyond_px = first.position_px - first.scan_length_px
            if abs(second.position_px - beyond_px) * (result.frame.metadata.mm_per_px or 0) < SAME_JOINT_MM:
                first_id, second_id = (item.review.correction_id if item.review else 0 for item in (result, following))
                keeps_second = second_id > first_id if first_id != second_id else beyond_px + second.position_px >= 0
                dropped.add(index if keeps_second else index + 1)
    retained_frame_ids = {
        results[other].frame.id  # The results of a frame are consecutive.
        for index in dropped
        for other in (index - 1, index + 1)
        if 0 <= other < len(results) and other not in dropped
    }
    return DiskList(
        Result(result.frame, JointFinding(NO_JOINT, result.finding.scan_length_px), _get_notes(result.frame.metadata))
        if index in dropped and result.finding
        else result
        for index, result in enumerate(results)
        if index not in dropped or result.frame.id not in retained_frame_ids
    )


def _get_notes(metadata: FrameMetadata) -> tuple[ReviewFlag, ...]:
    return tuple(flag for flag in metadata.flags if not flag.needs_review)


def _add_thermal_check(result: Result[JointFinding], run: Run) -> Result[JointFinding]:
    if result.finding is None:
        return result
    finding, flag = replace(result.finding, inventory=InventoryMatch()), None
    if finding.joint_type != NO_JOINT:
        finding, flag = _check_joint(finding, result.frame.metadata, run)
    return replace(result, finding=finding, flags=result.flags + ((flag,) if flag else ()))


def _check_joint(finding: JointFinding, metadata: FrameMetadata, run: Run) -> tuple[JointFinding, ReviewFlag | None]:
    """Return the finding with its thermal check, and the note that explains a missing verdict."""
    if metadata.asset_id is None:
        radius_m = run.settings.match_radius_m
        return finding, flags.NO_POSITION() if metadata.latitude is None else flags.NO_ASSET_NEARBY(radius_m=radius_m)
    if not (entries := run.assets.get(metadata.asset_id)):
        return finding, flags.ASSET_NOT_LISTED(asset_id=metadata.asset_id)
    candidates = [entry for entry in entries if entry.get("joint_id") == finding.joint_id]
    candidates = [
        entry
        for entry in candidates
        if normalize_direction(entry.get("direction", "")) == normalize_direction(metadata.direction or "")
    ] or candidates
    candidates = candidates or [entry for entry in entries if "joint_id" not in entry] or entries
    # Where the joint's own row is unknown, only the values that all the candidates share are used.
    shared = {key: value for key, value in candidates[0].items() if all(each.get(key) == value for each in candidates)}
    match = InventoryMatch(
        entries[0].get("name"), shared.get("capacity_mm"), shared.get("expansion_length_m"), shared.get("material")
    )
    finding = replace(finding, inventory=match)
    if (
        finding.gap_mm is not None
        and metadata.temperature_c is not None
        and match.expansion_length_m is not None
        and match.material in thermal.EXPANSION_PER_C
    ):
        reading = thermal.GapReading(finding.gap_mm, metadata.temperature_c, finding.cell_gaps_mm)
        deck = thermal.Deck(match.expansion_length_m, match.material)
        check = thermal.check_thermal_movement(reading, deck, match.capacity_mm, run.settings.thermal)
        if finding.gap_mm == 0:
            # The joint may have closed at any lower temperature, so the check gives only a bound.
            return finding, flags.GAP_AT_15C_BOUNDED(max_gap_mm=max(0.0, check.gap_15c_mm))
        finding = replace(finding, thermal=check)
    is_missing = {
        "temperature": metadata.temperature_c is None,
        "expansion length (expansion_length_m)": match.expansion_length_m is None,
        "material (steel or concrete)": match.material not in thermal.EXPANSION_PER_C,
        "capacity (capacity_mm)": match.capacity_mm is None,
    }
    names = ", ".join(name for name, missing in is_missing.items() if missing)
    has_verdict = finding.thermal and finding.thermal.verdict
    return finding, flags.THERMAL_INPUTS_MISSING(names=names) if names and not has_verdict else None
