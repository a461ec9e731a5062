"""Compares a frame's thumbnail with prototypes of the training images, in the features of a frozen ImageNet network."""

import io
from dataclasses import dataclass

import cv2
import numpy as np

from roadsight.core.arrays import Array, Pixels
from roadsight.inference.bundle import ModelBundle
from roadsight.inference.onnx_session import Hardware, OnnxSession
from roadsight.io.images import convert_to_rgb, resize_image

PROTOTYPES_FILE = "scene_prototypes.npz"
"""Holds an int8 array, (prototypes, features), for each of VIEWS. Only the direction of a row matters."""
VIEWS = ("top_down", "forward")
THUMBNAIL_SIDE_PX = 160


@dataclass(frozen=True)
class Scene:
    similarity: float
    """The cosine similarity to the nearest prototype."""
    forward_margin: float
    """The similarity to the nearest forward view, less that to the nearest top-down view."""


class SceneClassifier:
    def __init__(self, model: ModelBundle, hardware: Hardware) -> None:
        self._onnx_session = model.load_session("scene", hardware)
        self._prototypes = {view: _normalize_rows(rows) for view, rows in read_prototypes(model).items()}

    def classify(self, pixels: Pixels) -> Scene:
        features = compute_scene_features(self._onnx_session, pixels)
        # einsum starts no BLAS threads, which would compete with the workers.
        top_down, forward = (np.einsum("pf,f->p", self._prototypes[view], features).max(initial=0) for view in VIEWS)
        return Scene(float(max(top_down, forward)), float(forward - top_down))


def read_prototypes(model: ModelBundle) -> dict[str, Array]:
    arrays = np.load(io.BytesIO(model.read_file(PROTOTYPES_FILE)))
    return {view: arrays[view] for view in VIEWS}


def _normalize_rows(vectors: Array) -> Array:
    vectors = vectors.astype(np.float32)
    unit_vectors: Array = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6)
    return unit_vectors


def compute_scene_features(onnx_session: OnnxSession, pixels: Pixels) -> Array:
    """Return a unit vector."""
    return _normalize_rows(onnx_session(create_thumbnail(pixels))[0][0])


def create_thumbnail(pixels: Pixels) -> Array:
    """Return the network's input, with shape (1, 3, THUMBNAIL_SIDE_PX, THUMBNAIL_SIDE_PX)."""
    # Averaging is fast only at an integer ratio, so the frame is first interpolated to twice the size.
    doubled = cv2.resize(pixels, (2 * THUMBNAIL_SIDE_PX,) * 2, interpolation=cv2.INTER_LINEAR)
    rgb = convert_to_rgb(resize_image(doubled, THUMBNAIL_SIDE_PX, THUMBNAIL_SIDE_PX))
    return np.ascontiguousarray(rgb.transpose(2, 0, 1)[None])
