"""Executors run tasks on threads, on processes or on a Ray cluster."""

from collections.abc import Generator, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from roadsight.inference.onnx_session import Device
from roadsight.pipeline.executors.local import LocalExecutor
from roadsight.pipeline.tasks import Task, WorkerConfig
from roadsight.pipeline.worker import TaskResult


class Executor(Protocol):
    def map_tasks(self, tasks: Iterable[Task]) -> Generator[TaskResult, None, None]:
        """Yield the results in the order of `tasks`, with a bounded number of tasks in flight."""


def open_executor(
    config: WorkerConfig, task_count: int, device: Device, ray_address: str | None
) -> AbstractContextManager[Executor]:
    """Entering the context raises InputError where the model, the device or the cluster is unusable."""
    if ray_address:
        from roadsight.pipeline.executors.ray_cluster import open_ray_executor

        return open_ray_executor(ray_address, config, device)
    return nullcontext(LocalExecutor(config, task_count, device))
