"""The operations of the review page on one run."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2

from roadsight.core.drawing import create_preview
from roadsight.core.errors import InputError
from roadsight.core.frames import FrameRecord
from roadsight.core.job import DerivationContext
from roadsight.core.registry import get_job
from roadsight.core.results import Result, StoredCorrection
from roadsight.io.images import resize_image
from roadsight.io.writing import encode_image, save_image
from roadsight.pipeline.file_names import assign_file_stems, build_image_paths
from roadsight.reporting.presentation import get_presentation, is_usable
from roadsight.reporting.publish import publish_run
from roadsight.reviewing.images import read_frame_image, read_publishable_image
from roadsight.reviewing.queue import build_queue
from roadsight.store.database import Store, open_store
from roadsight.store.records import StoredFrame
from roadsight.store.results import Survey, derive_frame_results, derive_results, open_survey

MAX_IMAGE_SIDE_PX = 32_000
MAX_IMAGE_AREA_PX = 100_000_000
"""Browsers do not decode larger images, so those are reduced."""
JPEG_QUALITY = 92


class ReviewService:
    def __init__(self, directory: Path) -> None:
        self.directory, self.survey = directory, open_survey(directory)
        self.revision = self._survey_revision = 0
        """Counts the corrections and undos."""
        self._rules, self._presentation = get_job(self.survey.job).review, get_presentation(self.survey.job)
        frame_names = dict.fromkeys(result.frame.name for result in self.survey.results)
        self._frame_indices = {name: index for index, name in enumerate(frame_names)}

    def get_queue(self) -> dict[str, Any]:
        frames = [
            {"name": entry.name, "is_checked": entry.is_checked, "is_doubtful": entry.is_doubtful}
            for entry in build_queue(self._refresh_survey().results)
        ]
        return {"editor": self._rules.editor, "classes": self._rules.list_classes(self.survey.card), "frames": frames}

    def get_frame_view(self, name: str) -> dict[str, Any]:
        with open_store(self.directory) as store:
            stored = _get_stored_frame(store, name)
            results = self._derive_results(store, stored)
        context, result_views = self._build_context(stored), []
        for result in results:
            editor_view = self._rules.build_editor_view(result, stored.prediction, context)
            result_views.append(
                {
                    "headline": self._presentation.describe_result(result),
                    "alert": self._presentation.get_alert(result.finding),
                    "status": result.status,
                    "is_usable": is_usable(result),
                    "reason": result.reason,
                    "overlay": result.overlay,
                    "note": result.review.note if result.review else "",
                    "correction_id": result.review and result.review.correction_id,
                    "content": editor_view.content,
                    "properties": editor_view.properties,
                }
            )
        return {
            "name": name,
            "mm_per_px": stored.frame.metadata.mm_per_px,
            "properties": _list_frame_properties(stored.frame),
            "results": result_views,
        }

    def add_correction(self, name: str, values: object) -> int:
        """Validate and store the correction that the page sent for the frame `name`. Return its id."""
        if not isinstance(values, dict):
            raise InputError("The correction is not a JSON object.")
        with open_store(self.directory, "write") as store:
            stored = _get_stored_frame(store, name)
            correction = self._rules.parse_correction(values, stored.prediction, self._build_context(stored))
            correction_id = store.add_correction(stored.frame, correction)
            if stored.frame.get_overlay() is None:
                self._add_preview(store, _get_stored_frame(store, name))
        self.revision += 1
        return correction_id

    def preview_correction(self, name: str, values: dict[str, Any]) -> Mapping[str, Any]:
        """Return the editor content that the frame's first result would have with the correction. Nothing is stored."""
        with open_store(self.directory) as store:
            stored = _get_stored_frame(store, name)
        correction = self._rules.parse_correction(values, stored.prediction, self._build_context(stored))
        stored = replace(stored, corrections=(*stored.corrections, StoredCorrection(0, "", correction)))
        result = derive_frame_results(self.survey, stored)[0]
        return self._rules.build_editor_view(result, stored.prediction, self._build_context(stored)).content

    def undo_correction(self, correction_id: int) -> None:
        with open_store(self.directory, "write") as store:
            store.undo_correction(correction_id)
        self.revision += 1

    def encode_frame_image(self, name: str) -> tuple[bytes, tuple[int, int]]:
        """Return the frame as a JPEG in the editor's orientation, with its unreduced width and height."""
        with open_store(self.directory) as store:
            stored = _get_stored_frame(store, name)
        pixels = read_frame_image(stored.frame)
        if self._rules.is_transposed(stored.prediction, self._build_context(stored), pixels.shape):
            pixels = cv2.transpose(pixels)
        height, width = pixels.shape[:2]
        if (scale := min(MAX_IMAGE_SIDE_PX / max(height, width), (MAX_IMAGE_AREA_PX / height / width) ** 0.5)) < 1:
            pixels = resize_image(pixels, height * scale, width * scale)
        return encode_image(pixels, ".jpg", JPEG_QUALITY), (width, height)

    def read_overlay(self, name: str, relative_path: str) -> bytes:
        """Only a file that the store lists for the frame, and that lies inside the run, is read."""
        with open_store(self.directory) as store:
            frame = _get_stored_frame(store, name).frame
        path = (self.directory / relative_path).resolve() if relative_path in frame.files else None
        if path is None or not path.is_relative_to(self.directory.resolve()):
            raise InputError(f"{relative_path} is not an overlay of {name}.")
        return path.read_bytes()

    def publish_outputs(self) -> None:
        publish_run(self._refresh_survey())

    def _add_preview(self, store: Store, stored: StoredFrame) -> None:
        """Write the image of a frame in which the model found nothing, where the report can draw a finding on it."""
        results = derive_frame_results(self.survey, stored)
        annotations = (self._presentation.build_annotation(item.finding) for item in results if is_usable(item))
        if not any(annotation and annotation.boxes for annotation in annotations):
            return
        with suppress(InputError):  # The correction holds without an image.
            preview = create_preview(read_publishable_image(self.survey, stored))[0]
            file_stem = list(assign_file_stems(list(self._frame_indices)))[self._frame_indices[stored.frame.name]]
            paths = build_image_paths(file_stem, 0)
            for path in paths:
                save_image(self.directory / path, preview)
            store.set_frame_files(stored.frame, [*stored.frame.files, *paths])

    def _refresh_survey(self) -> Survey:
        if (revision := self.revision) > self._survey_revision:
            self.survey, self._survey_revision = open_survey(self.directory), revision
        return self.survey

    def _build_context(self, stored: StoredFrame) -> DerivationContext[Any]:
        return DerivationContext(stored.frame, self.survey.card, self.survey.settings, stored.corrections)

    def _derive_results(self, store: Store, stored: StoredFrame) -> list[Result[Any]]:
        if not self._rules.shows_linked_results:
            return derive_frame_results(self.survey, stored)
        neighbours = store.iterate_frames(max(self._frame_indices[stored.frame.name] - 1, 0), 3)
        return [result for result in derive_results(self.survey, neighbours) if result.frame.id == stored.frame.id]


def _get_stored_frame(store: Store, name: str) -> StoredFrame:
    stored = store.get_frame(name)
    if stored is None or stored.prediction is None:
        raise InputError(f"{name} is not a frame of this run.")
    return stored


def _list_frame_properties(frame: FrameRecord) -> list[tuple[str, str]]:
    metadata = frame.metadata
    chainage = None if metadata.chainage_m is None else f"{metadata.chainage_m:,.0f} m"
    road_parts = [metadata.route, chainage, metadata.direction, metadata.lane and f"lane {metadata.lane}"]
    values = {
        "Chainage" if chainage else "Road": ", ".join(filter(None, road_parts)),
        "Asset": metadata.asset_id,
        "Time": metadata.time and f"{metadata.time:%Y-%m-%d %H:%M:%S}",
    }
    return [(label, value) for label, value in values.items() if value]
