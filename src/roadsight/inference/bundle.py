"""A model directory: model.json, ONNX graphs and safetensors weights. Nothing in it is executed."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roadsight.core.errors import InputError
from roadsight.io.documents import Model, StrictModel, validate_model
from roadsight.migrations.model_v1 import migrate_model_metadata

if TYPE_CHECKING:
    from roadsight.inference.onnx_session import Hardware, OnnxSession

FORMAT_VERSION = 2
METADATA_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
BUNDLED_DIRECTORY = Path(__file__).parent / "bundled"


class ModelMetadata(StrictModel):
    """The content of model.json."""

    format_version: int = FORMAT_VERSION
    """The version of this format. A model of a newer version is refused."""
    job: str
    """The job that the model serves, or `encoder` for a pretrained encoder."""
    classes: list[str]
    """The class names, in the order of the network's outputs."""
    parameters: dict[str, Any]
    """Preprocessing, calibration and thresholds. The job defines the keys."""
    recipe: dict[str, Any]
    """The recipe that the model was trained with."""
    training_data: str
    """A description of the training data."""
    licence: str
    """The licence of the weights."""
    notes: list[str] = []
    """Remarks from training."""
    validation_scores: dict[str, float] = {}
    """The scores on the validation split."""
    sha256: dict[str, str] = {}
    """The checksum of each other file in the directory. It is verified when the file is read."""

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]


def parse_model_metadata(text: str | bytes, source: object) -> ModelMetadata:
    """Parse the content of a model.json of any supported version. `source` names it in errors."""
    try:
        values = json.loads(text)
        if values["format_version"] > FORMAT_VERSION:
            raise InputError(f"{source} was written by a newer roadsight. Upgrade roadsight to use the model.")
        if values["format_version"] == 1:
            values = migrate_model_metadata(values)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{source} is damaged. Copy the model again, or retrain it.") from None
    return validate_model(ModelMetadata, values, source)


def list_bundled_models() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED_DIRECTORY.glob(f"*/{METADATA_FILE}"))


@dataclass(frozen=True)
class ModelBundle:
    path: Path
    card: ModelMetadata

    @classmethod
    def open(cls, model: str | Path, job: str | None = None) -> "ModelBundle":
        """Open a model directory, or the bundled model of that name. With `job`, refuse a model of another job."""
        path = Path(model)
        if not (path / METADATA_FILE).is_file():
            if str(model) not in list_bundled_models():
                raise InputError(f"{model}: no {METADATA_FILE} there. Give a model directory made by training.")
            path = BUNDLED_DIRECTORY / model
        card = parse_model_metadata((path / METADATA_FILE).read_bytes(), path / METADATA_FILE)
        if job and card.job != job:
            raise InputError(f"{path} is a model for {card.job}. Give one for {job}.")
        return cls(path, card)

    def parse_parameters(self, parameters_type: type[Model]) -> Model:
        return validate_model(parameters_type, self.card.parameters, self.path / METADATA_FILE)

    def has_file(self, name: str) -> bool:
        return name in self.card.sha256

    def read_file(self, name: str) -> bytes:
        path = self.path / name
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != self.card.sha256.get(name):
            raise InputError(f"{path} is missing or damaged. Copy the model again, or retrain it.")
        return content

    def load_session(self, name: str, hardware: "Hardware") -> "OnnxSession":
        from roadsight.inference.onnx_session import OnnxSession

        return OnnxSession(self.read_file(f"{name}.onnx"), hardware)

    @classmethod
    def write_metadata(cls, path: Path, card: ModelMetadata) -> "ModelBundle":
        """Write model.json, with a checksum of each other file in `path`."""
        files = [
            file for file in sorted(path.iterdir()) if file.name != METADATA_FILE and not file.name.startswith(".")
        ]
        card = card.model_copy(
            update={"sha256": {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}}
        )
        (path / METADATA_FILE).write_text(card.model_dump_json(indent=1) + "\n", "utf-8")
        return cls(path, card)
