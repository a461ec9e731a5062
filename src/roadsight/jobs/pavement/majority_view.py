"""A camera has one view, so the frames that show its perspective decide for those that show only road."""

from collections import Counter
from dataclasses import replace

from roadsight.core.flags import define_flag
from roadsight.core.settings import Settings
from roadsight.jobs.pavement.records import PavementFinding, PavementResult
from roadsight.jobs.pavement.sizes import convert_to_metric

CAMERA_FACES_FORWARD = define_flag(
    "camera_faces_forward",
    'most frames of this size are forward views, so this one has no sizes: if it is top-down, set view = "top_down"',
)
MIN_FORWARD_FRAME_COUNT = 3


def apply_majority_view(results: list[PavementResult], settings: Settings) -> list[PavementResult]:
    """Remove the sizes of a top-down frame where most frames with its pixel size and scale are forward views."""
    cameras = [_get_camera_key(result) for result in results]
    counts = Counter(
        (camera, result.finding.view) for camera, result in zip(cameras, results, strict=True) if result.finding
    )
    return [
        _remove_sizes(result, settings)
        if camera and counts[camera, "forward"] >= max(MIN_FORWARD_FRAME_COUNT, counts[camera, "top_down"] + 1)
        else result
        for camera, result in zip(cameras, results, strict=True)
    ]


def _get_camera_key(result: PavementResult) -> tuple[tuple[int, int], float] | None:
    """Return None for a frame whose view does not decide on its sizes."""
    finding, mm_per_px = result.finding, result.frame.metadata.mm_per_px
    return (finding.size_px, mm_per_px) if finding and finding.is_usable and not finding.ground and mm_per_px else None


def _remove_sizes(result: PavementResult, settings: Settings) -> PavementResult:
    finding = result.finding
    if not finding or finding.view == "forward":
        return result
    distresses, rejected_distresses = (
        tuple(convert_to_metric(item.distress, None, settings.severity) for item in items)
        for items in (finding.distresses, finding.rejected_distresses)
    )
    unsized = PavementFinding(
        classes=finding.classes,
        model_classes=finding.model_classes,
        probabilities=finding.probabilities,
        distresses=distresses,
        view="forward",
        size_px=finding.size_px,
        is_usable=finding.is_usable,
        is_measured=finding.is_measured,
        rejected_distresses=rejected_distresses,
    )
    return replace(result, finding=unsized, flags=(*result.flags, CAMERA_FACES_FORWARD()))
