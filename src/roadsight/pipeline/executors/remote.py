"""The batches that are sent to a worker process or a Ray node, and the function that runs there."""

from collections.abc import Iterable, Iterator
from itertools import islice

from roadsight.core.concurrency import map_in_threads
from roadsight.inference.onnx_session import Hardware
from roadsight.io.video import is_video
from roadsight.pipeline.tasks import Task, WorkerConfig
from roadsight.pipeline.worker import TaskResult, Worker

IMAGE_BATCH_SIZE = 8
VIDEO_BATCH_SIZE = 32
"""Each batch of video frames begins with a seek, which decodes from the previous key frame."""
_workers: dict[str, Worker] = {}


def split_into_batches(tasks: Iterable[Task], image_batch_size: int = IMAGE_BATCH_SIZE) -> Iterator[list[Task]]:
    iterator = iter(tasks)
    for first_task in iterator:
        batch_size = VIDEO_BATCH_SIZE if is_video(first_task.source.path) else image_batch_size
        yield [first_task, *islice(iterator, batch_size - 1)]


def process_remote_batch(arguments: tuple[WorkerConfig, Hardware], batch: list[Task]) -> list[TaskResult]:
    """The process keeps its worker, and thus its loaded model, for as long as `arguments` stay the same."""
    key = repr(arguments)
    if key not in _workers:
        _workers.clear()
        _workers[key] = Worker(*arguments)
    return list(map_in_threads(_workers[key].process_task, batch, arguments[1].max_batch_size))
