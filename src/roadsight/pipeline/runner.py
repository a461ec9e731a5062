"""One run of any job: validate, then decode and infer in batches, then derive the results and write them."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from time import monotonic

from roadsight.core.disk_collections import DiskIndex
from roadsight.core.registry import get_job_package
from roadsight.core.settings import Settings
from roadsight.inference.bundle import ModelBundle
from roadsight.inference.onnx_session import Device
from roadsight.io.sources import Inputs
from roadsight.io.writing import (
    check_output_directory,
    iterate_files,
    lock_directory,
    prepare_output_directory,
    read_directory_type,
    save_bytes,
)
from roadsight.pipeline.decoding import list_frames
from roadsight.pipeline.executors import Executor, open_executor
from roadsight.pipeline.file_names import IMAGE_DIRECTORIES
from roadsight.pipeline.probes import open_probe_cache
from roadsight.pipeline.tasks import WorkerConfig
from roadsight.pipeline.validation import RunPlan, check_inputs_are_not_outputs, plan_run, retain_masks_setting
from roadsight.reporting.publish import list_derived_files, publish_run
from roadsight.store.database import Store, open_store
from roadsight.store.results import Survey, read_survey

Progress = Callable[[int, int], None]
"""Called with the number of frames done and the total number."""
COMMIT_INTERVAL_S = 1.0


def run_pipeline(
    model: ModelBundle,
    inputs: Inputs,
    directory: Path | None,
    settings: Settings,
    *,
    device: Device = "auto",
    ray_address: str | None = None,
    progress: Progress | None = None,
    prune: bool = False,
) -> Survey:
    """Run `model` on `inputs`. Every check that can refuse the call comes before the first write."""
    job_name = model.card.job
    directory_type = f"{job_name} run"
    settings = retain_masks_setting(settings, directory, prune)
    config = WorkerConfig.create(get_job_package(job_name), model, settings, writes_files=directory is not None)
    with open_probe_cache(directory) as probes:
        sources = list_frames(inputs, settings, list(model.card.parameters.get("fields", ())), probes)
    with ExitStack() as stack:
        is_rerun = False
        if directory:
            check_inputs_are_not_outputs(directory, list_derived_files(job_name), sources, settings)
            check_output_directory(directory, directory_type)
            if is_rerun := bool(read_directory_type(directory)):
                stack.enter_context(lock_directory(directory, directory))
        plan = plan_run(sources, config, settings, directory, prune)
        executor = stack.enter_context(open_executor(config, sum(plan.needs_inference), device, ray_address))

        if directory and not is_rerun:
            prepare_output_directory(directory, directory_type)
            stack.enter_context(lock_directory(directory, directory))
        store = stack.enter_context(open_store(directory, "create"))
        frame_ids = store.start_run(plan.run, plan.iterate_registrations())
        store.replace_probes(probes.entries)
        if directory:  # An interrupted run must not leave tables that disagree with its store.
            for name in list_derived_files(job_name):
                (directory / name).unlink(missing_ok=True)
        _execute_tasks(plan, frame_ids, executor, store, directory, progress)
        if directory:
            _delete_orphan_files(directory, store.iterate_file_names())
        store.finish_run()
        survey = read_survey(store, directory)
        if directory:
            publish_run(survey)
    return survey


def _execute_tasks(
    plan: RunPlan,
    frame_ids: Sequence[int],
    executor: Executor,
    store: Store,
    directory: Path | None,
    progress: Progress | None,
) -> None:
    """Write each frame's files, and then its prediction, so that a stored prediction never lacks its files."""
    committed_at = monotonic()
    with closing(executor.map_tasks(plan.iterate_tasks())) as results:
        try:
            for index, frame_id in enumerate(frame_ids):
                if plan.needs_inference[index]:
                    result = next(results)
                    if result.record.content_hash is None and plan.has_result[index]:
                        raise OSError(f"{plan.sources[index].path} became unreadable during the run")
                    if directory:
                        for name, content in result.file_contents.items():
                            save_bytes(directory / name, content)
                    store.save_prediction(frame_id, result.record)
                if monotonic() - committed_at > COMMIT_INTERVAL_S:
                    store.commit()
                    committed_at = monotonic()
                if progress:
                    progress(index + 1, len(frame_ids))
        finally:
            store.commit()


def _delete_orphan_files(directory: Path, referenced_names: Iterable[str]) -> None:
    """Delete the overlays, previews and masks that no frame refers to. The file system may ignore case."""
    referenced_paths = DiskIndex()
    for name in referenced_names:
        referenced_paths.increment(os.path.join(directory, *name.split("/")).casefold())
    for name in IMAGE_DIRECTORIES:
        for entry in iterate_files(os.path.join(directory, name)):
            if (
                entry.name.endswith((".jpg", ".png"))
                and entry.path.casefold() not in referenced_paths
                and entry.is_file()
            ):
                os.unlink(entry)
