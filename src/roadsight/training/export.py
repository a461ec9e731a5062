"""ONNX export and int8 quantization."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from roadsight.core.arrays import Array

MAX_INT8_SCORE_LOSS = 0.01
MAX_GATES_PER_CONVOLUTION = 0.1
GATE_OPERATORS = ("Sigmoid", "HardSigmoid", "HardSwish")
"""The operators of squeeze-and-excite, SiLU and hard-swish. They stay in float, so each adds two conversions."""
QUANTIZED_OPERATORS = ("Conv", "Add", "Relu", "Resize")


def export_onnx(module: nn.Module, example: Sequence[Tensor], path: Path, any_size: bool = False) -> None:
    """`any_size` makes the batch size, height and width of each input dynamic."""
    names = [f"input_{index}" for index in range(len(example))]
    axes = {name: {0: "batch", 2: f"{name}_rows", 3: f"{name}_columns"} for name in names} if any_size else None
    with warnings.catch_warnings():
        # timm asserts on tensor shapes, and the tracer warns about each assertion.
        warnings.simplefilter("ignore", torch.jit.TracerWarning)  # type: ignore[attr-defined]
        warnings.filterwarnings("ignore", category=UserWarning, module="torch.onnx")
        torch.onnx.export(
            module.eval(), tuple(example), path, input_names=names, dynamic_axes=axes, dynamo=False, opset_version=17
        )


def quantize_onnx(path: Path, samples: Sequence[Sequence[Array]]) -> None:
    """Quantize the file in place. Weights use 7 bits, so that sums cannot saturate on processors without VNNI.

    `samples` calibrate the activations of a convolutional network. A transformer is quantized dynamically.
    """
    from onnxruntime import quantization

    class CalibrationReader(quantization.CalibrationDataReader):  # type: ignore[misc]
        feeds = iter([{f"input_{index}": array for index, array in enumerate(sample)} for sample in samples])

        def get_next(self) -> dict[str, Array] | None:
            return next(self.feeds, None)

    with TemporaryDirectory() as directory, _suppress_root_log_warnings():
        prepared_path = Path(directory) / "prepared.onnx"
        quantization.quant_pre_process(str(path), str(prepared_path), skip_symbolic_shape=True)
        options: dict[str, Any] = {"per_channel": True, "reduce_range": True}
        nodes = onnx.load(prepared_path).graph.node
        if any(node.op_type == "LayerNormalization" for node in nodes):
            quantization.quantize_dynamic(prepared_path, path, op_types_to_quantize=["MatMul"], **options)
            return
        # The first and last convolutions stay in float, to preserve low input contrast and small logit differences.
        convolution_indices = [index for index, node in enumerate(nodes) if node.op_type == "Conv"]
        inner_nodes = nodes[convolution_indices[0] + 1 : convolution_indices[-1]]
        quantization.quantize_static(
            prepared_path,
            path,
            CalibrationReader(),
            nodes_to_quantize=[node.name for node in inner_nodes if node.op_type in QUANTIZED_OPERATORS],
            activation_type=quantization.QuantType.QUInt8,
            **options,
        )


def quantize_if_beneficial(path: Path, samples: Sequence[Sequence[Array]], compute_score: Callable[[], float]) -> str:
    """Quantize the file unless its operators or its validation score rule that out. Return a note on the decision.

    The decision uses no timing, so the load of the host cannot change the model.
    """
    operators = [node.op_type for node in onnx.load(path).graph.node]
    gate_count = sum(operator in GATE_OPERATORS for operator in operators)
    if "LayerNormalization" not in operators and gate_count > MAX_GATES_PER_CONVOLUTION * operators.count("Conv"):
        return f"{path.name} is float: int8 does not accelerate a network with gated activations."
    float_content, float_score = path.read_bytes(), compute_score()
    quantize_onnx(path, samples)
    score_change = compute_score() - float_score
    if not (is_accepted := score_change >= -MAX_INT8_SCORE_LOSS):
        path.write_bytes(float_content)
    precision = "int8" if is_accepted else "float"
    return f"{path.name} is {precision}: int8 changed the validation score by {score_change:+.3f}."


@contextmanager
def _suppress_root_log_warnings() -> Iterator[None]:
    """ONNX Runtime's quantizer logs advice to the root logger."""
    root_logger = logging.getLogger()
    level = root_logger.level
    root_logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        root_logger.setLevel(level)
