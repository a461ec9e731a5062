"""The validate stage: it decides what a run will do, or refuses the call. It writes nothing."""

import logging
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, count, repeat
from pathlib import Path
from typing import Any, NamedTuple

from roadsight.core.disk_collections import DiskList
from roadsight.core.errors import InputError
from roadsight.core.frames import FrameMetadata, Source
from roadsight.core.job import Job, Run
from roadsight.core.registry import get_job
from roadsight.core.settings import Settings, iterate_setting_paths
from roadsight.io.image_metadata import find_xmp_sidecar
from roadsight.io.sources import collect_sources
from roadsight.pipeline.decoding import Decoder, attach_file_hash, read_embedded_metadata
from roadsight.pipeline.file_names import assign_file_stems
from roadsight.pipeline.metadata import resolve_frame_metadata
from roadsight.pipeline.reconciliation import (
    FrameMatch,
    check_no_measurement_is_lost,
    check_no_result_is_lost,
    check_offline_frames,
    compare_changed_pixels,
    match_frames,
    warn_of_lapsed_corrections,
)
from roadsight.pipeline.tasks import Task, WorkerConfig, compute_cache_key
from roadsight.store.database import format_current_time, has_store, open_store
from roadsight.store.records import FrameRegistration, FrameState
from roadsight.store.results import COMMON_ROW_KEYS

logger = logging.getLogger(__name__)


class PlannedFrame(NamedTuple):
    metadata: FrameMetadata
    file_stem: str
    frame_id: int | None
    file_signature: str | None
    new_content_hash: str | None


@dataclass(frozen=True)
class RunPlan:
    """Each sequence has an element for each frame."""

    run: Run
    sources: Sequence[Source]
    is_continuous: bool
    frames: DiskList[PlannedFrame] = field(default_factory=DiskList)
    needs_inference: bytearray = field(default_factory=bytearray)
    has_result: bytearray = field(default_factory=bytearray)
    """Whether the frame has a stored prediction, and its file was readable during validation."""

    def iterate_registrations(self) -> Iterator[FrameRegistration]:
        for source, frame, is_stale in zip(self.sources, self.frames, self.needs_inference, strict=True):
            yield FrameRegistration(
                source, frame.metadata, frame.frame_id, not is_stale, frame.file_signature, frame.new_content_hash
            )

    def iterate_tasks(self) -> Iterator[Task]:
        for index in compress(count(), self.needs_inference):
            yield self.build_task(index, attach_file_hash(self.sources[index]), self.frames[index])

    def build_task(self, index: int, source: Source, frame: PlannedFrame) -> Task:
        before, after = (None if other is None else self.sources[other] for other in self.list_neighbours(index))
        return Task(source, frame.metadata, frame.file_stem, (before, after))

    def list_neighbours(self, index: int) -> list[int | None]:
        return [
            other if self.is_continuous and 0 <= other < len(self.sources) else None for other in (index - 1, index + 1)
        ]


def retain_masks_setting(settings: Settings, directory: Path | None, prune: bool) -> Settings:
    """A rerun that omits `masks` keeps it, since it would delete the stored masks and outlines."""
    if prune or settings.masks or not directory or not has_store(directory):
        return settings
    with open_store(directory) as store:
        if not (store.has_run() and store.get_run().settings.masks):
            return settings
    logger.warning("%s has masks, so --masks stays in force. Give --prune to delete them.", directory)
    return settings.model_copy(update={"masks": True})


def plan_run(
    sources: Sequence[Source], config: WorkerConfig, settings: Settings, directory: Path | None, prune: bool
) -> RunPlan:
    """Compare `sources` with the store in `directory`. With `prune`, stored results may be deleted."""
    card, job = config.model.card, get_job(config.model.card.job)
    job.condition.validate_settings(settings)
    states, previous_settings = _read_stored_states(directory)
    matches = _match_sources(sources, states, job)
    if directory and states and not prune:
        check_no_result_is_lost(directory, sources, matches, states)
    sources = collect_sources(map(_add_embedded_metadata, sources, matches))
    frame_metadata, assets = resolve_frame_metadata(sources, settings)
    plan = RunPlan(Run(card.job, card, settings, format_current_time(), assets), sources, config.continuous)
    reserved_keys = {*COMMON_ROW_KEYS, *job.tables.list_columns(card), *job.tables.detail_keys}
    file_stems = assign_file_stems(DiskList((source.name for source in sources), page_size=256))
    changes = _RerunChanges()
    frames = zip(sources, frame_metadata, file_stems, matches, strict=True)
    for index, (source, metadata, file_stem, match) in enumerate(frames):
        if job.needs_scale and metadata.mm_per_px is None:
            raise InputError(f"{source.name} has no scale. Give --mm-per-px, or an mm_per_px column in a table.")
        frame = PlannedFrame(
            _rename_user_columns(metadata, reserved_keys),
            file_stem,
            match.state.id if match.state else None,
            match.file_signature if match.is_unchanged else None,
            match.content_hash if match.has_same_pixels else None,
        )
        is_cached = False
        if directory and match.state:
            neighbours = (
                None if other is None else matches[other].content_hash for other in plan.list_neighbours(index)
            )
            cache_key = compute_cache_key(
                config, plan.build_task(index, source, frame), [match.content_hash, *neighbours]
            )
            has_files = match.is_offline or all(
                os.path.isfile(os.path.join(directory, name)) for name in match.state.files
            )
            is_cached = match.state.cache_key == cache_key and has_files
            changes.add_frame(source.name, metadata, match, is_cached)
        plan.frames.append(frame)
        plan.needs_inference.append(not is_cached)
        plan.has_result.append(bool(match.state and match.state.has_prediction and not match.is_offline))
    changes.check_rerun(directory, job.settings_type.model_fields, previous_settings or settings, settings, prune)
    return plan


class _RerunChanges:
    """The names of the frames whose stored results a rerun affects."""

    def __init__(self) -> None:
        self._stale, self._unscaled, self._lapsed = DiskList[str](), DiskList[str](), DiskList[str]()
        self._offline_cached, self._offline_stale = DiskList[str](), DiskList[str]()

    def add_frame(self, name: str, metadata: FrameMetadata, match: FrameMatch, is_cached: bool) -> None:
        if not match.state or not match.state.has_prediction:
            return
        if not is_cached:
            self._stale.append(name)
        if match.is_offline:
            (self._offline_cached if is_cached else self._offline_stale).append(name)
        if match.state.has_scale and not (metadata.mm_per_px or metadata.camera):
            self._unscaled.append(name)
        if match.is_edited and match.state.has_corrections:
            self._lapsed.append(match.state.name)

    def check_rerun(
        self, directory: Path | None, setting_names: Collection[str], previous: Settings, current: Settings, prune: bool
    ) -> None:
        """Raise InputError where a result would be lost without `prune`. `setting_names` are those of inference."""
        omitted_names = [
            name
            for name in setting_names
            if getattr(previous, name) != getattr(current, name) == Settings.model_fields[name].default
        ]
        if not prune:
            lost_inputs = {"a scale or a camera model": self._unscaled} if "mm_per_px" in setting_names else {}
            if "mm_per_px_across" in omitted_names:
                lost_inputs["mm_per_px_across"] = self._stale
            check_no_measurement_is_lost(directory, lost_inputs)
        check_offline_frames(self._offline_cached, () if prune else self._offline_stale)
        warn_of_lapsed_corrections(self._lapsed)
        if omitted_names and self._stale:
            names = ", ".join(omitted_names)
            logger.warning("This call omits settings of the previous run (%s), so inference is repeated.", names)


def _read_stored_states(directory: Path | None) -> tuple[Sequence[FrameState], Settings | None]:
    if not directory or not has_store(directory):
        return (), None
    with open_store(directory) as store:
        return DiskList(store.iterate_frame_states()), store.get_run().settings if store.has_run() else None


def _match_sources(sources: Sequence[Source], states: Sequence[FrameState], job: Job[Any, Any]) -> Sequence[FrameMatch]:
    if not states:
        return DiskList(repeat(FrameMatch(), len(sources)), page_size=1024)
    return compare_changed_pixels(sources, match_frames(sources, states), Decoder(job.read_image, continuous=False))


def _add_embedded_metadata(source: Source, match: FrameMatch) -> Source:
    """Take the embedded metadata from the store where the content is unchanged, and otherwise from the file."""
    if source.embedded:
        return source
    stored = match.state.embedded if match.state and match.is_unchanged and match.state.has_prediction else None
    if stored and source.path and not match.is_offline and find_xmp_sidecar(source.path):
        stored = None  # The content hash does not cover the sidecar.
    return replace(source, embedded=stored or read_embedded_metadata(source))


def _rename_user_columns(metadata: FrameMetadata, reserved_keys: set[str]) -> FrameMetadata:
    """Prefix a user's column that has the name of a result, such as the true `gap_mm`, with `input_`."""
    if reserved_keys.isdisjoint(metadata.user_columns):
        return metadata
    cells = metadata.user_columns.items()
    return replace(
        metadata, user_columns={f"input_{key}" if key in reserved_keys else key: text for key, text in cells}
    )


def check_inputs_are_not_outputs(
    directory: Path, output_names: Sequence[str], sources: Sequence[Source], settings: Settings
) -> None:
    """Raise InputError where the run would overwrite or delete one of its input files."""
    resolved = directory.resolve()
    input_directories, input_files = set(), set[Path | None](iterate_setting_paths(settings))
    for source in sources:
        input_directories.add(source.path and os.path.dirname(source.path))
        input_files.add(source.table)
    if any(Path(path).resolve().is_relative_to(resolved) for path in input_directories if path is not None):
        raise InputError(f"{directory} holds the input images. Give another output directory.")
    output_paths = {resolved / name for name in output_names}
    for path in input_files:
        if path and path.resolve() in output_paths:
            raise InputError(f"{path} is an input, and this run would rewrite it. Give a copy under another name.")
