"""The interface between a job package and the generic code."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from roadsight.core.arrays import Array, Pixels
from roadsight.core.frames import Frame, FrameRecord
from roadsight.core.results import Correction, CorrectionT, FindingT, Result, Row, StoredCorrection
from roadsight.core.settings import InferenceSettings, Settings
from roadsight.io.documents import StrictModel
from roadsight.io.images import read_image

if TYPE_CHECKING:
    from roadsight.inference.bundle import ModelBundle, ModelMetadata
    from roadsight.inference.onnx_session import Hardware
    from roadsight.planning.rules import ConditionRules
    from roadsight.reviewing.rules import ReviewRules
    from roadsight.store.results import Survey

PredictionT = TypeVar("PredictionT")
Renderer = Callable[[Pixels], Sequence[tuple[Pixels, Pixels]]]
"""Takes the frame's pixels, anonymized where that applies. Returns a preview and an overlay for each finding."""


@dataclass(frozen=True, slots=True)
class InferenceResult(Generic[PredictionT]):
    prediction: PredictionT
    """In pixels. This is the part that is stored."""
    render: Renderer | None = None
    """None where the frame gets no overlay."""
    mask: Array | None = None


class Predictor(ABC, Generic[PredictionT]):
    """A loaded model. Several threads call one instance at once."""

    @abstractmethod
    def predict(self, frame: Frame) -> InferenceResult[PredictionT]: ...


@dataclass(frozen=True)
class Run:
    """The inputs of a run that apply to all its frames."""

    job: str
    """The name of the job."""
    card: "ModelMetadata"
    """The content of the model's model.json."""
    settings: Settings
    """The settings of the run."""
    run_at: str
    """The start of the run, as ISO 8601 in UTC."""
    assets: Mapping[str, list[dict[str, Any]]]
    """The inventory rows of each asset_id that the run matched."""


@dataclass(frozen=True, slots=True)
class DerivationContext(Generic[CorrectionT]):
    """Everything besides the prediction that a frame's results depend on."""

    frame: FrameRecord
    card: "ModelMetadata"
    settings: Settings
    corrections: Sequence[StoredCorrection[CorrectionT]] = ()
    """Oldest first."""


@dataclass(frozen=True)
class Tables(Generic[FindingT]):
    """A job's part of the output tables."""

    list_columns: Callable[["ModelMetadata"], Sequence[str]]
    """The job's columns of results.csv, in order."""
    build_row: Callable[[FindingT], Row]
    optional_columns: frozenset[str] = frozenset()
    """The columns that are written only where some row has the key."""
    detail_keys: tuple[str, ...] = ()
    """The keys that `build_row` may return besides the columns."""
    file_names: tuple[str, ...] = ()
    """The files that `write_files` may write."""
    write_files: Callable[["Survey", Path], None] | None = None
    build_detailed_row: Callable[[FindingT], Row] | None = None
    """Replaces `build_row` in `Survey.rows` where a run has no output directory to hold bulky detail."""


@dataclass(frozen=True, kw_only=True)
class Job(Generic[PredictionT, FindingT]):
    """What a job package exports as `JOB` from its `job` module."""

    settings_type: type[InferenceSettings]
    prediction_type: type[PredictionT]
    correction_type: type[Correction]
    create_predictor: Callable[["ModelBundle", Any, "Hardware"], Predictor[PredictionT]]
    """Takes an instance of `settings_type`."""
    derive_results: Callable[[PredictionT, DerivationContext[Any]], Sequence[Result[FindingT]]]
    """Returns one or more results for a frame."""
    tables: Tables[FindingT]
    condition: "ConditionRules"
    review: "ReviewRules"
    parameters_type: type[StrictModel] | None = None
    """The type of `parameters` in the job's model.json."""
    method_version: int = 1
    """Increment it when the same model and settings give another prediction or overlay for a frame."""
    read_image: Callable[..., Pixels] = read_image
    """Takes a path, and `page_index` as a keyword."""
    needs_scale: bool = False
    anonymize: Callable[[Pixels, PredictionT], Pixels] | None = None
    """Returns a copy of the pixels that may be published. It is called where `anonymize` is set."""
    link_results: Callable[[Iterable[Result[FindingT]], Run], Iterable[Result[FindingT]]] | None = None
    """The cross-frame pass. It takes all the results in frame order, errors included."""
