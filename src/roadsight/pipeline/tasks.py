"""The unit of work, and its cache key."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from roadsight.core.frames import FrameMetadata, Source
from roadsight.core.registry import get_job
from roadsight.core.settings import InferenceSettings, Settings
from roadsight.inference.bundle import ModelBundle
from roadsight.pipeline.decoding import HASH_LENGTH
from roadsight.pipeline.sampling import get_previous_frame


@dataclass(frozen=True)
class WorkerConfig:
    """Everything besides the frame that a worker's output depends on. It is sent to each process."""

    job_package: str
    model: ModelBundle
    settings: InferenceSettings
    continuous: bool
    anonymize: bool
    writes_files: bool

    @classmethod
    def create(cls, job_package: str, model: ModelBundle, settings: Settings, writes_files: bool) -> "WorkerConfig":
        job = get_job(model.card.job)
        return cls(
            job_package,
            ModelBundle(model.path.resolve(), model.card),
            job.settings_type.select_from(settings),
            settings.continuous and "continuous" in job.settings_type.model_fields,
            settings.anonymize and job.anonymize is not None,
            writes_files,
        )

    @cached_property
    def fingerprint(self) -> str:
        card = self.model.card
        parts = [get_job(card.job).method_version, card.classes, card.parameters, card.sha256, self.anonymize]
        return _hash_json([*parts, self.settings.model_dump(mode="json")])


@dataclass(frozen=True, slots=True)
class Task:
    """One frame to decode, infer and render."""

    source: Source
    metadata: FrameMetadata
    file_stem: str
    """The path of its overlay, preview and mask within their directories, without a suffix."""
    neighbours: tuple[Source | None, Source | None] = (None, None)


def compute_cache_key(config: WorkerConfig, task: Task, content_hashes: Sequence[str | None]) -> str:
    """Hash all the inputs of a task. `content_hashes` are those of its source and its two neighbours."""
    metadata = task.metadata
    camera = metadata.camera and metadata.camera.model_dump(mode="json")
    parts = [config.fingerprint, content_hashes, task.file_stem, metadata.mm_per_px, metadata.fields, camera]
    if previous := get_previous_frame(task.source):
        parts.append(previous.name)
    return _hash_json(parts)


def _hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:HASH_LENGTH]
