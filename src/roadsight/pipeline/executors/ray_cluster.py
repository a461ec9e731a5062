"""The executor for a Ray cluster. Every node needs the images and the model at the same paths."""

import logging
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from roadsight.core.concurrency import count_usable_cores, map_in_order
from roadsight.core.errors import InputError
from roadsight.inference.onnx_session import Device, Hardware
from roadsight.pipeline.executors.remote import process_remote_batch, split_into_batches
from roadsight.pipeline.tasks import Task, WorkerConfig
from roadsight.pipeline.worker import TaskResult, Worker

MAX_RETRIES = 5
PROCESSES_PER_GPU = 4


class RayExecutor:
    """Ray repeats a batch whose process or node died. Only the calling process writes."""

    def __init__(self, ray: Any, config: WorkerConfig, device: Device) -> None:
        if device == "cuda" and not ray.cluster_resources().get("GPU"):
            raise InputError('The device is "cuda", but the Ray cluster has no GPU. Use the device "cpu".')
        self._arguments = ray.put((config, Hardware(device)))
        self._max_pending = 2 * int(ray.cluster_resources().get("CPU", 1))
        self._remote = ray.remote(process_remote_batch).options(
            max_retries=MAX_RETRIES, num_gpus=(device == "cuda") / PROCESSES_PER_GPU
        )

    def map_tasks(self, tasks: Iterable[Task]) -> Generator[TaskResult, None, None]:
        for results in map_in_order(
            lambda batch: self._remote.remote(self._arguments, batch).future(),
            split_into_batches(tasks),
            self._max_pending,
        ):
            yield from results


@contextmanager
def open_ray_executor(address: str, config: WorkerConfig, device: Device) -> Iterator[RayExecutor]:
    Worker(config, Hardware())  # A damaged model is refused here, before the run writes anything.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError:
        raise InputError("Ray is not installed. Install roadsight with the [ray] extra.") from None
    if ray.is_initialized():
        raise InputError("This process is already connected to Ray. Call ray.shutdown() before the run.")
    with ExitStack() as stack:
        options = stack.enter_context(_restrict_to_loopback()) if address == "local" else {}
        stack.callback(ray.shutdown)
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        except ray.exceptions.AuthenticationError:
            raise InputError(
                f"The Ray cluster at {address} needs a matching token. Run `ray get-auth-token` on its head node, and "
                "save the output as ~/.ray/auth_token. For a cluster without tokens, set RAY_AUTH_MODE=disabled."
            ) from None
        except (ConnectionError, ValueError) as error:
            raise InputError(
                f'No Ray cluster answers at {address} ({error}). Check the address, or give "local".'
            ) from None
        yield RayExecutor(ray, config, device)


@contextmanager
def _restrict_to_loopback() -> Iterator[dict[str, Any]]:
    """Yield the `ray.init` options for a node that listens on loopback only and makes no outside request.

    Ray has no public option for either. `patch` raises AttributeError if a later Ray renames a target, so that the
    node is then not started.
    """
    with (
        # In multi-node mode, Ray replaces 127.0.0.1 with the LAN address and binds to all interfaces. The constant
        # applies to this process, and the variable to the processes that Ray starts.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        # The API server queries cloud metadata services even without a dashboard or usage statistics.
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield {
            "include_dashboard": False,
            "num_cpus": count_usable_cores(),
            "resources": {"TPU": 0},  # Ray reads the type of a detected TPU from a metadata service.
        }
