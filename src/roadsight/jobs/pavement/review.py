"""Corrections of pavement frames. A correction holds all of a frame's distresses, so it outlives the prediction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from pydantic import Field

from roadsight.core.arrays import Array
from roadsight.core.errors import InputError
from roadsight.core.job import DerivationContext
from roadsight.core.results import Correction, Result, Row
from roadsight.inference.bundle import ModelMetadata
from roadsight.io.documents import StrictModel, validate_model
from roadsight.jobs.pavement.classes import CLASSES
from roadsight.jobs.pavement.editing import (
    LINE_CLASSES,
    FrameGeometry,
    clip_drawing,
    draw_distress,
    reclassify_distress,
)
from roadsight.jobs.pavement.presentation import list_categories
from roadsight.jobs.pavement.records import CrackKind, Distress, PavementFinding, PavementPrediction, SizedDistress
from roadsight.jobs.pavement.thresholds import compute_class_margins
from roadsight.reviewing.rules import EditorView, LabelShape, MaskOutline, ReviewRules, TrainingAnnotation

CRACK_KINDS = {"crack": ["along", "across", "alligator"], "sealed_crack": ["along", "across"]}


class PavementCorrection(Correction):
    classes: tuple[str, ...] = ()
    """The classes that the frame shows."""
    distresses: tuple[Distress, ...] | None = None
    """None for a correction of the classes alone, which takes the model's distresses of those classes."""
    removed: tuple[Distress, ...] | None = None
    """The model's boxes that were left out. Set only for an unmeasured frame, to correct a later measured run."""
    travels_vertically: bool | None = None
    """The axis to which the kinds of `distresses` refer."""
    is_usable: bool = True


class Drawing(StrictModel):
    is_line: bool
    points_px: list[tuple[float, float]] = Field(min_length=2, max_length=100_000)


class RegionEdit(StrictModel):
    id: str | None = None
    """The key of the distress that was shown. None for an added one, and for a class without a location."""
    class_name: Literal["crack", "pothole", "sealed_crack", "patch"]
    kind: CrackKind | None = None
    drawing: Drawing | None = None


class CorrectionRequest(StrictModel):
    regions: list[RegionEdit] | None = None
    """All that the frame shows."""
    is_usable: bool = True
    note: str = Field("", max_length=500)


class CorrectedFrame(NamedTuple):
    classes: tuple[str, ...]
    distresses: tuple[Distress, ...]
    """Those that are reported, in pixels."""
    is_usable: bool


def apply_corrections(
    prediction: PavementPrediction, model_classes: tuple[str, ...], corrections: Sequence[PavementCorrection]
) -> CorrectedFrame:
    correction = corrections[-1] if corrections else None
    if correction and not correction.is_usable:
        return CorrectedFrame((), (), is_usable=False)
    classes = correction.classes if correction else model_classes
    if correction and correction.distresses is not None:
        distresses = tuple(_update_distresses(correction, prediction))
        if len({distress.id for distress in distresses}) < len(distresses):
            distresses = tuple(replace(distress, id=index) for index, distress in enumerate(distresses, 1))
    else:
        distresses = tuple(distress for distress in prediction.distresses if distress.class_name in classes)
    return CorrectedFrame(classes, distresses, is_usable=bool(correction) or prediction.quality_flag is None)


def _update_distresses(correction: PavementCorrection, prediction: PavementPrediction) -> Iterator[Distress]:
    """Yield the stored distresses. A box that was confirmed in an unmeasured run takes the outlines now found in it."""
    geometry = FrameGeometry(prediction.size_px, prediction.travels_vertically)
    candidates = [distress for distress in prediction.distresses if distress.outline_px]
    swapped_kinds: dict[CrackKind | None, CrackKind] = {"along": "across", "across": "along"}
    for stored in correction.distresses or ():
        matches = [] if stored.outline_px else [item for item in candidates if _is_part_of(item, stored)]
        if matches:
            candidates = [item for item in candidates if item not in matches]
            yield from (reclassify_distress(item, stored.class_name, None, geometry) for item in matches)
        elif correction.travels_vertically in (None, prediction.travels_vertically):
            yield stored
        else:
            yield replace(stored, kind=swapped_kinds.get(stored.kind, stored.kind))
    if correction.removed is not None:
        # Outlines find distresses that had no box, which the reviewer therefore could not confirm.
        decided = (*correction.removed, *(correction.distresses or ()))
        for item in candidates:
            if item.class_name in correction.classes and not any(_is_part_of(item, other) for other in decided):
                yield item


def _is_part_of(part: Distress, whole: Distress) -> bool:
    left, top, right, bottom = whole.box_px
    x, y = (part.box_px[0] + part.box_px[2]) / 2, (part.box_px[1] + part.box_px[3]) / 2
    has_same_shape = (part.class_name in LINE_CLASSES) == (whole.class_name in LINE_CLASSES)
    return has_same_shape and left <= x <= right and top <= y <= bottom


def _build_key(distress: Distress) -> str:
    return f"{distress.class_name}:{distress.id}:{','.join(map(str, distress.box_px))}"


def _correct_frame(prediction: PavementPrediction, context: DerivationContext[PavementCorrection]) -> CorrectedFrame:
    margins = compute_class_margins(prediction.probabilities, context.card, context.settings.thresholds)
    model_classes = tuple(name for name, margin in margins.items() if margin >= 0)
    return apply_corrections(prediction, model_classes, [stored.correction for stored in context.corrections])


def parse_correction(
    values: Mapping[str, Any], prediction: PavementPrediction, context: DerivationContext[PavementCorrection]
) -> PavementCorrection:
    request = validate_model(CorrectionRequest, values, "The correction")
    if not request.is_usable:
        return PavementCorrection(is_usable=False, note=request.note)
    if request.regions is None:
        raise InputError("The correction needs regions, or is_usable = false.")
    mm_per_px, across_mm_per_px = context.frame.metadata.mm_per_px, context.settings.mm_per_px_across
    across_ratio = across_mm_per_px / mm_per_px if mm_per_px and across_mm_per_px else 1
    geometry = FrameGeometry(prediction.size_px, prediction.travels_vertically, across_ratio)
    shown = {_build_key(item): item for item in prediction.distresses + _correct_frame(prediction, context).distresses}
    next_id = max((distress.id for distress in shown.values()), default=0) + 1
    distresses = []
    for index, region in enumerate(request.regions):
        if region.id is not None and region.id not in shown:
            raise InputError("This frame was corrected elsewhere since it was shown. Reload the page.")
        if region.id is not None:
            distress = reclassify_distress(shown[region.id], region.class_name, region.kind, geometry)
        elif region.drawing:
            distress = Distress(next_id + index, region.class_name, (0, 0, 0, 0), None)
        else:
            continue
        if drawing := region.drawing:
            # The class may have been changed after drawing, so the shape is measured as drawn and then converted.
            drawn_class = region.class_name
            if drawing.is_line != (drawn_class in LINE_CLASSES) and region.kind != "alligator":
                drawn_class = "crack" if drawing.is_line else "patch"
            points_px = drawing.points_px
            if (boundary_px := _compute_boundary_px(prediction)) is not None:
                points_px = clip_drawing(points_px, drawing.is_line, boundary_px)
            drawn = draw_distress(replace(distress, class_name=drawn_class), points_px, drawing.is_line, geometry)
            distress = reclassify_distress(drawn, region.class_name, region.kind, geometry)
        distresses.append(distress)
    class_names = {region.class_name for region in request.regions}
    retained_boxes = {distress.box_px for distress in distresses}
    removed = tuple(distress for distress in prediction.distresses if distress.box_px not in retained_boxes)
    return PavementCorrection(
        removed=None if prediction.is_measured else removed,
        classes=tuple(name for name in CLASSES if name in class_names),
        distresses=tuple(distresses),
        travels_vertically=prediction.travels_vertically,
        note=request.note,
    )


def _compute_boundary_px(prediction: PavementPrediction) -> Array | None:
    """Return the corners of the measured stretch of road, for a frame with a camera model."""
    ground = prediction.ground
    return ground.camera.project_to_image(ground.window.get_corners()) if ground else None


def list_classes(card: ModelMetadata) -> list[Row]:
    return [
        {
            **category._asdict(),
            "is_line": category.name in LINE_CLASSES,
            "kinds": CRACK_KINDS.get(category.name, []),
            "area_kinds": ["alligator"],
        }
        for category in list_categories(card)
    ]


def build_editor_view(
    result: Result[PavementFinding], prediction: PavementPrediction, context: DerivationContext[PavementCorrection]
) -> EditorView:
    """List the reported distresses, then the model's others, which the reviewer may include."""
    assert result.finding is not None
    corrected = _correct_frame(prediction, context)
    margins = compute_class_margins(prediction.probabilities, context.card, context.settings.thresholds)
    doubtful_classes = {name for name, margin in margins.items() if abs(margin) < 1 and not result.review}
    sizes = {_build_key(item.distress): item for item in result.finding.distresses}
    included_boxes = {distress.box_px for distress in corrected.distresses}
    excluded = [distress for distress in prediction.distresses if distress.box_px not in included_boxes]
    regions: list[Row] = [
        {
            "id": _build_key(distress),
            **{name: getattr(distress, name) for name in ("class_name", "kind", "box_px")},
            "outline_px": distress.outline_px or (),
            "description": _describe_sizes(sizes.get(_build_key(distress), SizedDistress(distress))),
            "is_included": index < len(corrected.distresses),
            "is_doubtful": distress.class_name in doubtful_classes,
        }
        for index, distress in enumerate([*corrected.distresses, *excluded])
    ]
    located_classes = {distress.class_name for distress in corrected.distresses}
    regions += [
        {"id": None, "class_name": name, "kind": None, "description": "not located", "is_included": True}
        for name in corrected.classes
        if name not in located_classes
    ]
    boundary_px = _compute_boundary_px(prediction)
    content = {"regions": regions, "probabilities": dict(prediction.probabilities)}
    return EditorView(content | {"boundary_px": None if boundary_px is None else boundary_px.tolist()})


def _describe_sizes(sized: SizedDistress) -> str:
    figures = [
        sized.distress.kind,
        sized.length_m and f"{sized.length_m:.2f} m",
        sized.width_mm and f"{sized.width_mm:.1f} mm wide",
        sized.area_m2 and f"{sized.area_m2:.3f} m²",
    ]
    return ", ".join(str(figure) for figure in figures if figure)


def build_label_row(result: Result[PavementFinding]) -> Row:
    assert result.finding is not None
    return {name: int(name in result.finding.classes) for name in CLASSES} | {"view": result.finding.view}


def build_annotation(
    _: Sequence[Result[PavementFinding]], prediction: PavementPrediction, context: DerivationContext[PavementCorrection]
) -> TrainingAnnotation | None:
    """Return boxes, with a mask where every distress has an outline. A partial one would teach a distress as road."""
    classes, distresses, _usable = _correct_frame(prediction, context)
    located_classes = {item.class_name for item in distresses}
    if context.corrections[-1].correction.distresses is None or located_classes != set(classes):
        return None
    boxes = [LabelShape(item.class_name, "rectangle", [item.box_px[:2], item.box_px[2:]]) for item in distresses]
    outlines = [MaskOutline(CLASSES.index(item.class_name) + 1, item.outline_px or ()) for item in distresses]
    has_all_outlines = all(outline.contours for outline in outlines)
    return TrainingAnnotation(*prediction.size_px[::-1], boxes, outlines if has_all_outlines else ())


REVIEW = ReviewRules(parse_correction, build_label_row, "regions", list_classes, build_editor_view, build_annotation)
