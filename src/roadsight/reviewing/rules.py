"""What the review service needs from a job. Each job's `review` module exports it as `REVIEW`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from roadsight.core.job import DerivationContext
from roadsight.core.results import Correction, Result, Row
from roadsight.inference.bundle import ModelMetadata


class LabelShape(NamedTuple):
    """A LabelMe shape, in the pixels of the input file."""

    label: str
    shape_type: Literal["rectangle", "polygon", "linestrip"]
    points: Sequence[Sequence[float]]


class MaskOutline(NamedTuple):
    class_id: int
    contours: Sequence[Sequence[int]]
    """Each is x0, y0, x1, y1 and so on. They are filled by the even-odd rule."""


class TrainingAnnotation(NamedTuple):
    """The geometry of a reviewed frame, for training."""

    width_px: int
    height_px: int
    shapes: Sequence[LabelShape]
    mask_outlines: Sequence[MaskOutline] = ()


@dataclass(frozen=True)
class EditorView:
    """What the page's editor needs of one result."""

    content: Mapping[str, Any] = field(default_factory=dict)
    """Its keys depend on the editor, whose module under reporting/static/review reads them."""
    properties: Sequence[tuple[str, str]] = ()
    """Labels and values to list beside the image."""


def _list_model_classes(card: ModelMetadata) -> list[Row]:
    return [{"name": name, "label": name} for name in card.classes]


@dataclass(frozen=True)
class ReviewRules:
    parse_correction: Callable[[Mapping[str, Any], Any, DerivationContext[Any]], Correction]
    """Takes the page's JSON and the frame's prediction. Raises InputError for an invalid correction."""
    build_label_row: Callable[[Result[Any]], Row]
    """Returns the job's columns of labels.csv for a reviewed result."""
    editor: Literal["choice", "regions", "gaps"] = "choice"
    list_classes: Callable[[ModelMetadata], Sequence[Row]] = _list_model_classes
    """Returns the classes that the editor offers, each with a `name` and a `label`."""
    build_editor_view: Callable[[Result[Any], Any, DerivationContext[Any]], EditorView] = lambda *_: EditorView()
    """Takes a result and its frame's prediction."""
    build_annotation: Callable[[Sequence[Result[Any]], Any, DerivationContext[Any]], TrainingAnnotation | None] = (
        lambda *_: None
    )
    """Takes all the results of a reviewed frame and its prediction."""
    is_transposed: Callable[[Any, DerivationContext[Any], tuple[int, ...]], bool] = lambda *_: False
    """Takes the prediction and the image's shape, and tells whether the editor works on the transposed image."""
    shows_linked_results: bool = False
    """Whether the page shows a frame's results after the job's cross-frame pass over it and its neighbours."""
