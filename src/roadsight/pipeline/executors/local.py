"""The executor for one machine. It starts on threads, and moves to processes when those would finish sooner."""

from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from time import perf_counter, process_time

from roadsight.core.concurrency import count_usable_cores, map_in_threads
from roadsight.inference.onnx_session import Device, Hardware, uses_gpu
from roadsight.pipeline.tasks import Task, WorkerConfig
from roadsight.pipeline.worker import TaskResult, Worker

MIN_CORES_FOR_PROCESSES = 4
"""With fewer cores, threads rarely wait for the GIL."""
MEASUREMENT_INTERVAL_S = 0.5
MIN_SAVING_S = 2.0
"""Twice the time that the processes take to start and to load the model."""
MAX_UTILIZATION = 0.85
"""Threads that use a greater fraction of the cores leave too little for processes to gain."""
GPU_BATCH_SIZE = 8
MAX_GPU_PROCESS_COUNT = 4
"""Each process holds its own CUDA context and its own copy of the model in GPU memory."""


class LocalExecutor:
    def __init__(self, config: WorkerConfig, task_count: int, device: Device) -> None:
        self._config, self._task_count, self._core_count = config, task_count, count_usable_cores()
        if uses_gpu(device):
            self._hardware = Hardware(device, max_batch_size=GPU_BATCH_SIZE)
            self._thread_count = max(self._core_count, GPU_BATCH_SIZE)
            self._process_count = min(self._core_count, MAX_GPU_PROCESS_COUNT)
            self._worker = Worker(config, self._hardware)
        else:
            self._hardware = Hardware()
            self._thread_count = max(1, min(self._core_count, task_count))
            self._process_count = self._core_count
            self._worker = Worker(config, Hardware(threads=self._core_count // self._thread_count))

    def map_tasks(self, tasks: Iterable[Task]) -> Generator[TaskResult, None, None]:
        tasks = iter(tasks)
        yield from map_in_threads(self._worker.process_task, self._take_thread_tasks(tasks), self._thread_count)
        if next_task := next(tasks, None):
            from roadsight.pipeline.executors.processes import ProcessExecutor

            executor = ProcessExecutor(self._config, self._hardware, self._process_count)
            yield from executor.map_tasks(chain([next_task], tasks))

    def _take_thread_tasks(self, tasks: Iterator[Task]) -> Iterator[Task]:
        """Yield from `tasks` until the threads' rate and CPU time show that processes would be faster."""
        start_s, start_cpu_s = perf_counter(), process_time()
        for taken_count, task in enumerate(tasks, 1):
            yield task
            elapsed_s = perf_counter() - start_s
            if self._core_count >= MIN_CORES_FOR_PROCESSES and elapsed_s > MEASUREMENT_INTERVAL_S:
                utilization = (process_time() - start_cpu_s) / (elapsed_s * self._core_count)
                remaining_s = elapsed_s / taken_count * (self._task_count - taken_count)
                if are_processes_faster(utilization, remaining_s):
                    return


def are_processes_faster(utilization: float, remaining_s: float) -> bool:
    """`utilization` is the fraction of the cores that the threads use, and `remaining_s` the time they would need."""
    return utilization < MAX_UTILIZATION and remaining_s * (1 - utilization) > MIN_SAVING_S
