"""labels.csv and its annotations: the reviewed frames of a run as training data."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from roadsight.core.errors import InputError
from roadsight.core.job import DerivationContext
from roadsight.core.registry import get_job
from roadsight.core.results import Row
from roadsight.io.writing import collect_columns, save_bytes, save_csv, save_image
from roadsight.reporting.presentation import get_presentation, is_usable
from roadsight.reviewing.images import read_publishable_image
from roadsight.reviewing.rules import TrainingAnnotation
from roadsight.store.database import open_store
from roadsight.store.records import StoredFrame
from roadsight.store.results import Survey, derive_frame_results

LABEL_DIRECTORY = "labels"
FILE_PREFIX = "reviewed_"
FILE_COLUMNS = ("image", "annotation", "mask")


def save_labels(survey: Survey) -> None:
    """Write labels.csv for the usable frames whose results have all been checked, or delete it where there is none."""
    directory = survey.folder
    assert directory is not None
    frame_names = dict.fromkeys(survey.table.reviewed_names)
    with open_store(directory) as store:
        stored_frames = filter(None, map(store.get_frame, frame_names))
        rows = [row for stored in stored_frames for row in _build_frame_rows(survey, stored, directory)]
    if rows:
        save_csv(directory / "labels.csv", collect_columns(rows), rows)
    else:
        (directory / "labels.csv").unlink(missing_ok=True)
    referenced = {row.get(column) for row in rows for column in FILE_COLUMNS}
    for path in (directory / LABEL_DIRECTORY).glob(f"{FILE_PREFIX}*"):
        if f"{LABEL_DIRECTORY}/{path.name}" not in referenced:
            path.unlink()


def _build_frame_rows(survey: Survey, stored: StoredFrame, directory: Path) -> Iterator[Row]:
    rules, results = get_job(survey.job).review, derive_frame_results(survey, stored)
    if not all(result.review and is_usable(result) for result in results):
        return
    if not (image := _export_image(survey, stored, directory)):
        return
    context = DerivationContext(stored.frame, survey.card, survey.settings, stored.corrections)
    annotation = rules.build_annotation(results, stored.prediction, context)
    files = _save_annotation(annotation, directory) if annotation else {}
    # The frames of one video are one group, so that training does not split near-duplicates.
    video_name = stored.frame.path.name if stored.frame.path and stored.frame.frame_index is not None else None
    group = stored.frame.metadata.asset_id or video_name
    detections = [result for result in results if get_presentation(survey.job).list_category_names(result)]
    for result in detections or results[:1]:
        yield {"image": image, "group": group, **rules.build_label_row(result), **files}


def _build_file_name(content: object, suffix: str) -> str:
    """Name a file by its content, so that one that exists need not be written again."""
    return f"{LABEL_DIRECTORY}/{FILE_PREFIX}{hashlib.sha256(repr(content).encode()).hexdigest()[:16]}{suffix}"


def _export_image(survey: Survey, stored: StoredFrame, directory: Path) -> str | None:
    """Return the image's path relative to `directory`. A frame of a video, or on another drive, is copied there."""
    frame = stored.frame
    if frame.path and frame.frame_index is None:
        with suppress(ValueError):
            return Path(os.path.relpath(frame.path, directory.resolve())).as_posix()
    name = _build_file_name((frame.content_hash, survey.settings.anonymize), ".jpg")
    if not (directory / name).is_file():
        try:
            pixels = read_publishable_image(survey, stored)
        except InputError:
            return None
        save_image(directory / name, pixels, jpeg_quality=95)
    return name


def _save_annotation(annotation: TrainingAnnotation, directory: Path) -> dict[str, str]:
    files = {"annotation": _build_file_name(annotation, ".json")}
    if not (path := directory / files["annotation"]).is_file():
        shapes = [shape._asdict() for shape in annotation.shapes]
        document = {"imageWidth": annotation.width_px, "imageHeight": annotation.height_px, "shapes": shapes}
        save_bytes(path, json.dumps(document).encode())
    if annotation.mask_outlines:
        files["mask"] = _build_file_name(annotation, ".png")
        if not (path := directory / files["mask"]).is_file():
            mask = np.zeros((annotation.height_px, annotation.width_px), np.uint8)
            for class_id, contours in annotation.mask_outlines:
                cv2.fillPoly(mask, [np.array(contour, np.int32).reshape(-1, 2) for contour in contours], class_id)
            save_image(path, mask)
    return files
