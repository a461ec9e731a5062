"""The peers that roadsight's speed is compared with. Their weights are random, which does not affect their speed."""

import cv2
import numpy as np
import timm
import torch
from onnxruntime import quantization

from roadsight.core.concurrency import count_usable_cores
from roadsight.inference.onnx_session import Hardware, OnnxSession
from roadsight.io.images import read_image
from roadsight.jobs.grading.training.networks import AttentionBranchNetwork
from roadsight.jobs.joints.cascade import detect_joints_by_cascade
from roadsight.jobs.joints.joint import JointParameters
from roadsight.jobs.joints.training.cascade import CascadeTrainingModule
from roadsight.training.export import export_onnx
from roadsight.training.recipes import make_recipe
from workloads import allocate_path
from yolo_peer import YoloPeer

YOLO_SIDE_PX = 640
YOLO_CANDIDATE_COUNT = 50
"""Random weights give arbitrary scores, so the threshold is set to pass this many boxes of one frame to NMS."""


def export_module(module, example):
    export_onnx(module, example, path := allocate_path().with_suffix(".onnx"))
    return path


def open_session(path):
    return OnnxSession(path.read_bytes(), Hardware(threads=count_usable_cores()))


def wrap_torch_module(module):
    """Give `module` the call signature of an OnnxSession."""
    module = module.eval().to(memory_format=torch.channels_last)
    return torch.inference_mode()(lambda *arrays: [np.asarray(module(*map(torch.tensor, arrays))[0])[None]])


def create_resnet18_peers():
    """Return a float and an int8 call on one 512 px frame in memory, with no decoding and no output."""
    frame = torch.rand(1, 3, 512, 512)
    float_path = export_module(timm.create_model("resnet18"), [frame])
    float_session, int8_path = open_session(float_path), float_path.with_suffix(".int8.onnx")

    class CalibrationReader(quantization.CalibrationDataReader):
        feeds = iter([{"input_0": frame.numpy()}])

        def get_next(self):
            return next(self.feeds, None)

    quantization.quant_pre_process(float_path, float_path, skip_symbolic_shape=True)
    quantization.quantize_static(
        float_path, int8_path, CalibrationReader(), activation_type=quantization.QuantType.QUInt8
    )
    int8_session = open_session(int8_path)
    return lambda: float_session(frame.numpy()), lambda: int8_session(frame.numpy())


def read_letterboxed_image(path):
    """Return the network's input, and the scale from the image to it."""
    pixels = cv2.imread(str(path))
    scale = YOLO_SIDE_PX / max(pixels.shape[:2])
    resized = cv2.resize(pixels, None, fx=scale, fy=scale)
    padding = [YOLO_SIDE_PX - side for side in resized.shape[:2]]
    padded = cv2.copyMakeBorder(resized, 0, padding[0], 0, padding[1], cv2.BORDER_CONSTANT, value=(114,) * 3)
    return cv2.dnn.blobFromImage(padded, 1 / 255, swapRB=True), scale


def create_yolo_peer(example_path):
    """Return a function from an image path to its boxes: decoding, the float network at 640 px, and NMS."""
    example, network = read_letterboxed_image(example_path)[0], YoloPeer(class_count=4)
    with torch.no_grad():  # Without batch statistics, activations would decay to slow subnormal numbers.
        network.train()(torch.from_numpy(example))
    session = open_session(export_module(network, [torch.from_numpy(example)]))
    threshold = float(np.sort(session(example)[1].max(1))[-YOLO_CANDIDATE_COUNT])

    def detect_boxes(path):
        image, scale = read_letterboxed_image(path)
        boxes, scores = session(image)
        confidences = scores.max(1)
        rows = np.flatnonzero(confidences > threshold)
        class_ids = scores[rows].argmax(1).astype(np.int32)
        selected = cv2.dnn.NMSBoxesBatched(boxes[rows].astype(float), confidences[rows], class_ids, threshold, 0.7)
        return boxes[rows[list(selected)]] / scale

    return detect_boxes


def create_cascade_peers(scan_path):
    """Return a PyTorch and an ONNX Runtime call from file to gap, for a scan with one joint."""
    recipe = make_recipe("joints", {"network": "cascade", "backbone": "efficientnet_b0.ra_in1k"}, "the peer")
    networks = CascadeTrainingModule(recipe, pretrained=False).network
    torch.nn.init.constant_(networks["classify"].backbone.classifier.bias, 9)  # All windows form one detection.
    sessions = [
        open_session(export_module(network, [torch.zeros(1, 1, side_px, side_px, dtype=torch.uint8)]))
        for network, side_px in zip(networks.values(), (224, 512), strict=True)
    ]
    modules = [wrap_torch_module(network) for network in networks.values()]
    return [
        lambda pair=pair: detect_joints_by_cascade(*pair, read_image(scan_path, grey=True), JointParameters())
        for pair in (modules, sessions)
    ]


def create_corabn_peers():
    """Return a PyTorch and an ONNX Runtime call on one 224 px image in memory."""
    network = AttentionBranchNetwork(timm.create_model("resnet50", num_classes=0), 3, 4)
    inputs = [torch.zeros(1, 3, 224, 224, dtype=torch.uint8), torch.zeros(1, 3)]
    session = open_session(export_module(network, inputs))
    arrays = [tensor.numpy() for tensor in inputs]
    return [lambda runner=runner: runner(*arrays) for runner in (wrap_torch_module(network), session)]


def create_resnet50_training_step(batch_size):
    network = timm.create_model("resnet50", num_classes=4).to(memory_format=torch.channels_last)
    optimizer, images = torch.optim.AdamW(network.parameters()), torch.rand(batch_size, 3, 224, 224)
    return lambda: (network(images).square().mean().backward(), optimizer.step())
