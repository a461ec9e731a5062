"""Training samples for the grading networks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from roadsight.core.arrays import Array
from roadsight.core.concurrency import map_in_threads
from roadsight.inference.onnx_session import OnnxSession
from roadsight.jobs.grading.labels import GradingExample
from roadsight.jobs.grading.parameters import GradeParameters, read_grading_image
from roadsight.training.partition import NEVER_HELD_OUT

FIELD_DROPOUT = 0.1
FLIP_AXES = ((), (3,), (2,), (2, 3))
"""For each view, the axes of (batch, 3, rows, columns) that are flipped."""
MAX_CACHED_VIEW_COUNT = 3200
"""A large data set has enough variety with fewer views of each image."""


class GradingDataset:
    """Holds the images in memory at the network's input size. Calling it generates an augmented sample."""

    def __init__(
        self, examples: Sequence[GradingExample], parameters: GradeParameters, folds: Mapping[str, int]
    ) -> None:
        """`folds` gives the fold of each group that is held out."""
        self.examples, self.parameters = examples, parameters
        self.folds = np.array([folds.get(example.group, NEVER_HELD_OUT) for example in examples])
        self.grades = np.array([example.grade for example in examples])
        paths = [example.image for example in examples]
        self.images = list(map_in_threads(lambda path: parameters.preprocess_image(read_grading_image(path)), paths))

    def __call__(self, rng: Generator, sample_index: int) -> dict[str, Any]:
        index = sample_index % len(self.examples)
        flipped = self.images[index][:, :: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
        image = (flipped * np.float32(rng.uniform(0.85, 1.15))).clip(0, 255).astype(np.uint8)
        return {"image": image, **self.sample_annotations(rng, index)}

    def sample_annotations(self, rng: Generator, index: int) -> dict[str, Any]:
        """Fields are dropped at random, so that the model tolerates blank cells."""
        fields = {name: text for name, text in self.examples[index].fields.items() if rng.random() > FIELD_DROPOUT}
        features = self.parameters.encode_fields(fields)
        return {"tabular_features": features, "grade": self.grades[index], "fold": self.folds[index]}

    def get_inputs(self, index: int) -> list[Array]:
        return [self.images[index][None], self.parameters.encode_fields(self.examples[index].fields)[None]]

    def run_inference(self, session: OnnxSession, indices: range | None = None) -> tuple[Array, Array]:
        """Return logits and embeddings. An ensemble's logits are out-of-fold."""

        def predict_example(index: int) -> tuple[Array, Array]:
            logits, _, embedding, *fold_logits = session(*self.get_inputs(index))
            return fold_logits[0][0, self.folds[index]] if fold_logits else logits[0], embedding[0]

        logits, embeddings = zip(*map_in_threads(predict_example, indices or range(len(self.examples))), strict=True)
        return np.array(logits, float), np.array(embeddings)


class CachedTokenSampler:
    """An ensemble's transformer is frozen, so each flipped view of an image is encoded only once."""

    def __init__(self, dataset: GradingDataset, encoder: OnnxSession) -> None:
        def encode_view(axes: tuple[int, ...]) -> list[Array]:
            images = (np.flip(image[None], axes).copy() for image in dataset.images)
            return list(map_in_threads(lambda image: encoder(image)[0][0].astype(np.float16), images))

        self.dataset = dataset
        self.views = [encode_view(axes) for axes in FLIP_AXES[: max(1, MAX_CACHED_VIEW_COUNT // len(dataset.images))]]

    def __call__(self, rng: Generator, sample_index: int) -> dict[str, Any]:
        tokens = self.views[rng.integers(len(self.views))]
        index = sample_index % len(tokens)
        return {"tokens": tokens[index], **self.dataset.sample_annotations(rng, index)}
