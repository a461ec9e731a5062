"""Dynamic batching. A predictor handles one frame, and the calls of concurrent threads share one launch on a GPU."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock
from typing import NamedTuple

import numpy as np

from roadsight.core.arrays import Array

Network = Callable[[Sequence[Array]], list[Array]]
"""The first axis of each input and of each output is the batch."""


class _Request(NamedTuple):
    inputs: Sequence[Array]
    future: Future[list[Array]]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [array.shape for array in self.inputs]


class CallBatcher:
    """Merges the calls of equal shape that arrive while the network is busy. No call waits for a batch to fill."""

    def __init__(self, max_batch_size: int) -> None:
        self._max_batch_size = max_batch_size
        self._pending: list[_Request] = []
        self._lock = Lock()
        self._runner = ThreadPoolExecutor(1)

    def run_batched(self, network: Network, inputs: Sequence[Array]) -> list[Array]:
        """Return `network(inputs)`. Every call must pass the same `network`."""
        request = _Request(inputs, Future())
        with self._lock:
            self._pending.append(request)
        self._runner.submit(self._run_next_batch, network)
        return request.future.result()

    def _run_next_batch(self, network: Network) -> None:
        if not (batch := self._take_batch()):
            return
        try:
            inputs = [np.concatenate(arrays) for arrays in zip(*(request.inputs for request in batch), strict=True)]
            outputs = [np.split(output, len(batch)) for output in network(inputs)]
        except Exception as error:
            for request in batch:
                request.future.set_exception(error)
        else:
            for index, request in enumerate(batch):
                request.future.set_result([parts[index] for parts in outputs])

    def _take_batch(self) -> list[_Request]:
        """Remove the oldest request, and those of the same shapes."""
        batch: list[_Request] = []
        with self._lock:
            requests, self._pending = self._pending, []
            for request in requests:
                is_selected = len(batch) < self._max_batch_size and request.shapes == requests[0].shapes
                (batch if is_selected else self._pending).append(request)
        return batch
