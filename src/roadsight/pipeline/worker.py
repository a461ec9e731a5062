"""The decode, infer and render stages of a task. The same code runs on every executor."""

import logging
from dataclasses import dataclass, field
from typing import Any

from roadsight.core.arrays import Pixels, compute_pixel_hash
from roadsight.core.errors import InputError
from roadsight.core.frames import Frame, Source
from roadsight.core.job import InferenceResult
from roadsight.core.registry import get_job, register_job_package
from roadsight.inference.onnx_session import Hardware
from roadsight.io.writing import encode_image
from roadsight.pipeline.decoding import Decoder, compute_source_hash, read_file_signature
from roadsight.pipeline.file_names import build_image_paths, build_mask_path
from roadsight.pipeline.sampling import get_previous_frame
from roadsight.pipeline.tasks import Task, WorkerConfig, compute_cache_key
from roadsight.store.records import PredictionRecord, serialize_record

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class TaskResult:
    record: PredictionRecord
    file_contents: dict[str, bytes] = field(default_factory=dict)


class Worker:
    def __init__(self, config: WorkerConfig, hardware: Hardware) -> None:
        register_job_package(config.job_package)
        self._config, self._job = config, get_job(config.model.card.job)
        self._decoder = Decoder(self._job.read_image, config.continuous)
        self._predictor = self._job.create_predictor(config.model, config.settings, hardware)

    def process_task(self, task: Task) -> TaskResult:
        """An exception becomes the frame's error. Several threads call one instance at once."""
        # The signature is read first, so that a file that changes during the task is hashed again by the next run.
        signature = read_file_signature(task.source)
        content_hash = compute_source_hash(task.source)
        try:
            frame = self._decode_frame(task)
            return self._build_result(task, frame, self._predictor.predict(frame), content_hash, signature)
        except Exception as error:
            logger.debug("%s failed", task.source.name, exc_info=True)
            return TaskResult(PredictionRecord(content_hash, signature, error=_describe_error(task, error)))

    def _decode_frame(self, task: Task) -> Frame:
        before = self._decode_neighbour(task.neighbours[0] or get_previous_frame(task.source))
        metadata, pixels = task.metadata, self._decoder.decode(task.source)
        after = self._decode_neighbour(task.neighbours[1])
        return Frame(pixels, metadata.mm_per_px, metadata.fields, metadata.camera, before, after)

    def _decode_neighbour(self, source: Source | None) -> Pixels | None:
        try:
            return self._decoder.decode(source) if source else None
        except InputError:  # The neighbour gets its own error row.
            return None

    def _build_result(
        self, task: Task, frame: Frame, inference: InferenceResult[Any], content_hash: str | None, signature: str | None
    ) -> TaskResult:
        contents = self._encode_files(task.file_stem, frame, inference) if self._config.writes_files else {}
        hashes = [content_hash, *(compute_source_hash(source) if source else None for source in task.neighbours)]
        cache_key = compute_cache_key(self._config, task, hashes)
        prediction_json = serialize_record(inference.prediction)
        record = PredictionRecord(
            content_hash,
            signature,
            cache_key,
            prediction_json,
            tuple(contents),
            pixel_hash=compute_pixel_hash(frame.pixels),
        )
        return TaskResult(record, contents)

    def _encode_files(self, file_stem: str, frame: Frame, inference: InferenceResult[Any]) -> dict[str, bytes]:
        contents = {}
        if inference.render:
            pixels = frame.pixels
            if self._config.anonymize and self._job.anonymize:
                pixels = self._job.anonymize(pixels, inference.prediction)
            for index, images in enumerate(inference.render(pixels)):
                for path, image in zip(build_image_paths(file_stem, index), images, strict=True):
                    contents[path] = encode_image(image, ".jpg")
        if inference.mask is not None:
            contents[build_mask_path(file_stem)] = encode_image(inference.mask, ".png")
        return contents


def _describe_error(task: Task, error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    return f"{task.source.name}: processing failed with {type(error).__name__}: {' '.join(str(error).split())[:300]}"
