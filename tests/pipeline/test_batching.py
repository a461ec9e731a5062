from concurrent.futures import ThreadPoolExecutor
from time import sleep

import numpy as np
import pytest
import torch

from roadsight.inference.batching import CallBatcher
from roadsight.inference.onnx_session import Hardware, OnnxSession
from roadsight.training.export import export_onnx


def test_concurrent_calls_of_equal_shape_share_a_batch_and_each_gets_its_own_output():
    batcher, batch_sizes = CallBatcher(max_batch_size=4), []
    arrays = [np.full((1, 2 + index % 2), index) for index in range(16)]

    def double_slowly(inputs):
        batch_sizes.append(len(inputs[0]))
        sleep(0.1)
        return [2 * inputs[0]]

    with ThreadPoolExecutor(len(arrays)) as pool:
        outputs = list(pool.map(lambda array: batcher.run_batched(double_slowly, [array]), arrays))
    assert [output.tolist() for (output,) in outputs] == [(2 * array).tolist() for array in arrays]
    assert (max(batch_sizes), sum(batch_sizes)) == (4, 16)


def test_an_exception_in_the_network_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        CallBatcher(max_batch_size=4).run_batched(lambda _: 1 / 0, [np.zeros((1, 2))])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("any_size", [False, True])
def test_a_batching_session_gives_the_outputs_of_torch(tmp_path, any_size):
    network, images = torch.nn.Conv2d(1, 2, 3).requires_grad_(False), torch.rand(24, 1, 1, 64, 64)
    export_onnx(network, [images[0]], tmp_path / "network.onnx", any_size)
    session = OnnxSession((tmp_path / "network.onnx").read_bytes(), Hardware(max_batch_size=8))
    with ThreadPoolExecutor(8) as pool:
        outputs = [output for (output,) in pool.map(session, images.numpy())]
    np.testing.assert_allclose(np.concatenate(outputs), network(images[:, 0]), atol=1e-5)
