"""A pavement prediction and its corrections as a result in metres."""

from dataclasses import replace

from roadsight.core.job import DerivationContext
from roadsight.core.results import Result
from roadsight.core.settings import SeverityBands
from roadsight.jobs.pavement import flags
from roadsight.jobs.pavement.projection import add_top_down_extent, size_ground_distress
from roadsight.jobs.pavement.records import Distress, PavementFinding, PavementPrediction, SizedDistress
from roadsight.jobs.pavement.review import PavementCorrection, apply_corrections
from roadsight.jobs.pavement.sizes import compute_crack_totals, convert_to_metric
from roadsight.jobs.pavement.thresholds import compute_class_margins
from roadsight.reviewing.flags import MARKED_UNUSABLE

Context = DerivationContext[PavementCorrection]


def derive_results(prediction: PavementPrediction, context: Context) -> list[Result[PavementFinding]]:
    margins = compute_class_margins(prediction.probabilities, context.card, context.settings.thresholds)
    model_classes = tuple(name for name, margin in margins.items() if margin >= 0)
    corrected = apply_corrections(prediction, model_classes, [stored.correction for stored in context.corrections])
    review = context.corrections[-1].to_review() if context.corrections else None
    reported = {(item.class_name, item.box_px) for item in corrected.distresses}
    rejected = [
        item
        for item in prediction.distresses
        if corrected.is_usable and item.class_name in model_classes and (item.class_name, item.box_px) not in reported
    ]
    finding = PavementFinding(
        classes=corrected.classes,
        model_classes=model_classes if review else None,
        probabilities=prediction.probabilities,
        distresses=tuple(_size_distress(item, prediction, context) for item in corrected.distresses),
        view=prediction.view,
        size_px=prediction.size_px,
        is_usable=corrected.is_usable,
        is_measured=prediction.is_measured,
        ground=prediction.ground,
        rejected_distresses=tuple(_size_distress(item, prediction, context) for item in rejected),
    )
    if prediction.is_measured and (extent_m := _compute_extent_m(prediction, context)):
        finding = add_crack_totals(replace(finding, has_scale=True), context.settings.severity)
        if finding.is_usable:
            finding = replace(finding, frame_length_m=extent_m[0], frame_width_m=extent_m[1])

    review_flags = [
        flags.LOW_CLASS_MARGIN(class_name=name.replace("_", " ")) for name, margin in margins.items() if abs(margin) < 1
    ]
    if prediction.quality_flag:
        review_flags = [prediction.quality_flag]
    if finding.has_scale and finding.is_usable and finding.crack_length_m is None:
        review_flags.append(flags.CRACK_TOO_FAINT())
    if review:
        review_flags = [] if corrected.is_usable else [MARKED_UNUSABLE()]
    if context.frame.metadata.mm_per_px and prediction.view == "forward" and not prediction.ground:
        review_flags.append(flags.FORWARD_VIEW_UNSIZED())
    certainty = 0 if prediction.quality_flag else min(map(abs, margins.values()), default=0)
    overlay = None if review and not corrected.classes else context.frame.get_overlay()
    return [Result(context.frame, finding, tuple(review_flags), certainty, overlay, review)]


def add_crack_totals(finding: PavementFinding, bands: SeverityBands) -> PavementFinding:
    """Total the cracks that the frame reports. The length is unknown where it shows a crack that has none."""
    totals = compute_crack_totals([item for item in finding.distresses if not item.is_duplicate], bands)
    has_length = any(item.length_m for item in finding.distresses if item.distress.class_name == "crack")
    return replace(
        finding,
        crack_length_m=totals.length_m
        if finding.is_usable and (has_length or "crack" not in finding.classes)
        else None,
        crack_width_mm=totals.mean_width_mm,
        severity=totals.worst_severity,
        severity_standard=totals.worst_severity and bands.standard,
    )


def _get_uniform_scale(prediction: PavementPrediction, context: Context) -> tuple[float, float] | None:
    """Return the millimetres per pixel of a top-down frame, along and across travel."""
    mm_per_px = context.frame.metadata.mm_per_px
    if not mm_per_px or prediction.view != "top_down":
        return None
    return mm_per_px, context.settings.mm_per_px_across or mm_per_px


def _size_distress(distress: Distress, prediction: PavementPrediction, context: Context) -> SizedDistress:
    bands = context.settings.severity
    if prediction.ground:
        return size_ground_distress(distress, prediction, prediction.ground, bands)
    if scale := _get_uniform_scale(prediction, context):
        # The frame's position stands until overlapping frames show which edge of the image is ahead.
        metadata = context.frame.metadata
        sized = add_top_down_extent(convert_to_metric(distress, scale[0], bands), prediction, *scale)
        return replace(sized, latitude=metadata.latitude, longitude=metadata.longitude, chainage_m=metadata.chainage_m)
    return convert_to_metric(distress, None, bands)


def _compute_extent_m(prediction: PavementPrediction, context: Context) -> tuple[float, float] | None:
    """Return the length and the width of the measured road."""
    if prediction.ground:
        return prediction.ground.window.length_m, prediction.ground.window.width_m
    if scale := _get_uniform_scale(prediction, context):
        along_px, across_px = prediction.size_px if prediction.travels_vertically else prediction.size_px[::-1]
        return along_px * scale[0] / 1000, across_px * scale[1] / 1000
    return None
