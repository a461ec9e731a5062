"""The executor with a worker in each of several processes, for machines where one interpreter is the limit."""

import signal
from collections.abc import Generator, Iterable
from concurrent.futures import BrokenExecutor
from functools import partial

import cv2

from roadsight.core.concurrency import map_in_order
from roadsight.inference.onnx_session import Hardware
from roadsight.pipeline.executors.remote import IMAGE_BATCH_SIZE, process_remote_batch, split_into_batches
from roadsight.pipeline.tasks import Task, WorkerConfig
from roadsight.pipeline.worker import TaskResult

IDLE_TIMEOUT_S = 30
"""A worker exits after this long without a task, so that a killed run leaves no process behind."""
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1"}
"""Otherwise each process would start a BLAS thread for every core."""


class ProcessExecutor:
    def __init__(self, config: WorkerConfig, hardware: Hardware, process_count: int) -> None:
        self._config, self._hardware, self._process_count = config, hardware, process_count

    def map_tasks(self, tasks: Iterable[Task]) -> Generator[TaskResult, None, None]:
        # Unlike multiprocessing, loky does not import the caller's script, which therefore needs no `__main__` guard.
        from loky import ProcessPoolExecutor

        pool = ProcessPoolExecutor(
            self._process_count, timeout=IDLE_TIMEOUT_S, initializer=_initialize_process, env=ENVIRONMENT
        )
        submit = partial(pool.submit, process_remote_batch, (self._config, self._hardware))
        batches = split_into_batches(tasks, max(IMAGE_BATCH_SIZE, 4 * self._hardware.max_batch_size))
        try:
            for results in map_in_order(submit, batches, 2 * self._process_count):
                yield from results
        except BrokenExecutor:
            raise OSError("A worker process was terminated, possibly for lack of memory") from None
        finally:
            pool.shutdown(kill_workers=True)


def _initialize_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    cv2.setNumThreads(1)
