"""ONNX Runtime sessions."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from roadsight.core.arrays import Array
from roadsight.core.errors import InputError
from roadsight.inference.batching import CallBatcher

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, at import.
import onnxruntime

Device = Literal["auto", "cpu", "cuda"]
CUDA = "CUDAExecutionProvider"
CUDA_OPTIONS = {
    "use_tf32": 0,  # The short mantissa of TF32 can change an int8 model's probabilities by 0.2.
    "cudnn_conv_algo_search": "HEURISTIC",  # A full search is repeated for each new input size.
}


@dataclass(frozen=True)
class Hardware:
    device: Device = "cpu"
    threads: int = 1
    """The number of threads within one call of a session."""
    max_batch_size: int = 1
    """The number of concurrent calls that a session may merge into one, if its graph has a dynamic batch axis."""


def uses_gpu(device: Device) -> bool:
    return device == "cuda" or (device == "auto" and CUDA in onnxruntime.get_available_providers())


class OnnxSession:
    """An ONNX Runtime session, which several threads may call at once."""

    def __init__(self, content: bytes, hardware: Hardware) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = hardware.threads
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # A pattern is cached for each input size, without a limit.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        cuda = hardware.device != "cpu" and CUDA in onnxruntime.get_available_providers()
        if cuda:
            onnxruntime.preload_dlls()  # Finds the CUDA libraries that pip installed.
        providers = [(CUDA, CUDA_OPTIONS)] * cuda + ["CPUExecutionProvider"]
        self._session = onnxruntime.InferenceSession(content, options, providers=providers)
        self._session.disable_fallback()
        if hardware.device == "cuda" and CUDA not in self._session.get_providers():
            raise InputError('ONNX Runtime finds no GPU. Install onnxruntime-gpu, or use the device "cpu".')
        inputs = self._session.get_inputs()
        self._input_names = [item.name for item in inputs]
        can_batch = hardware.max_batch_size > 1 and all(isinstance(item.shape[0], str) for item in inputs)
        self._batcher = CallBatcher(hardware.max_batch_size) if can_batch else None

    def __call__(self, *arrays: Array) -> list[Array]:
        return self._batcher.run_batched(self._run_network, arrays) if self._batcher else self._run_network(arrays)

    def _run_network(self, arrays: Sequence[Array]) -> list[Array]:
        outputs: list[Array] = self._session.run(None, dict(zip(self._input_names, arrays, strict=False)))
        return outputs
