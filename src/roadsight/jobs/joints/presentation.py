"""How the pages present joint findings."""

from collections import Counter

from roadsight.core.results import Result
from roadsight.jobs.joints.records import NO_JOINT, JointFinding
from roadsight.reporting.presentation import (
    BoxAnnotation,
    Category,
    Presentation,
    Profile,
    Tile,
    create_count_tile,
    format_identifier,
)

CATEGORIES = (Category("joint", "Joint", "#009e73", 70),)


def describe_finding(finding: JointFinding) -> str:
    if finding.joint_type == NO_JOINT:
        return "No joint" if finding.position_px is None else "Rejected joint"
    gap = "not measured" if finding.gap_mm is None else f"{finding.gap_mm:.1f} mm" if finding.gap_mm else "closed"
    return f"{format_identifier(finding.joint_type)} joint, {gap}"


def get_alert(finding: JointFinding) -> str | None:
    return finding.verdict.replace("_", " ") if finding.verdict and finding.verdict != "ok" else None


def get_profile(finding: JointFinding) -> Profile | None:
    return Profile("Gap across the lane, as measured", "Gap, mm", finding.profile_mm) if finding.profile_mm else None


def build_annotation(finding: JointFinding) -> BoxAnnotation | None:
    """The overlay prints the model's gap, so a joint whose gap was corrected is shown without it."""
    return None if finding.gap_mm == finding.model_gap_mm else BoxAnnotation(1, 1, ())


def get_tile_key(result: Result[JointFinding]) -> tuple[object, str | None] | None:
    """Return the identity of the joint, and its verdict. A joint without an id equals no other."""
    if not (finding := result.finding) or finding.joint_type == NO_JOINT:
        return None
    return (result.frame.metadata.asset_id, finding.joint_id) if finding.joint_id else object(), finding.verdict


def build_tiles(counts: Counter[tuple[object, str | None] | None]) -> list[Tile]:
    """Count each joint once, however many scans show it. A joint without a verdict is not counted as sound."""
    readings = list(filter(None, counts))
    joints, judged = {joint for joint, _ in readings}, {joint for joint, verdict in readings if verdict}
    if not judged:
        return [create_count_tile(len(joints), "joint measured", "joints measured")]
    alert_count = len({joint for joint, verdict in readings if verdict and verdict != "ok"})
    tiles = [Tile(f"{alert_count:,} of {len(judged):,}", "joints too tight or too open")]
    if unjudged_count := len(joints) - len(judged):
        tiles.append(create_count_tile(unjudged_count, "joint without a verdict", "joints without a verdict"))
    return tiles


PRESENTATION = Presentation(
    describe_finding,
    lambda _: CATEGORIES,
    lambda finding: () if finding.joint_type == NO_JOINT else ("joint",),
    build_tiles,
    get_alert,
    get_profile,
    build_annotation,
    get_tile_key,
)
