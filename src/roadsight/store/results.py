"""A survey's results, derived from the stored predictions, corrections and settings."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import roadsight.geometry.flags  # noqa: F401 (registers the codes that frame metadata holds)
from roadsight.core.disk_collections import DiskList
from roadsight.core.errors import InputError
from roadsight.core.frames import FrameMetadata
from roadsight.core.job import DerivationContext, Job, Run
from roadsight.core.registry import get_job
from roadsight.core.results import Result, Row
from roadsight.store.database import Store, open_store
from roadsight.store.records import StoredFrame

LOCATION_COLUMNS = ("time", "latitude", "longitude", "route", "direction", "lane", "chainage_m", "asset_id")
REVIEW_COLUMNS = ("reviewed_at", "note")
COMMON_ROW_KEYS = (
    *("image", "status", "reason", "path", "overlay", "correction", "run", "job", *REVIEW_COLUMNS),
    *(attribute.name for attribute in fields(FrameMetadata)),
)
"""The keys that a row of any job may have."""


@dataclass
class ResultTable:
    """The rows of results.csv on disk, with the totals of one pass over them."""

    rows: DiskList[Row] = field(default_factory=DiskList)
    columns: list[str] = field(default_factory=list)
    errors: DiskList[tuple[str, str]] = field(default_factory=DiskList)
    """The image name and the reason."""
    statuses: Counter[str] = field(default_factory=Counter)
    frame_count: int = 0
    located_frame_count: int = 0
    reviewed_names: DiskList[str] = field(default_factory=DiskList)
    """The image name of each result that has a correction."""
    days: set[date] = field(default_factory=set)


@dataclass(frozen=True)
class Survey(Run):
    """The results of one run."""

    folder: Path | None
    """The output directory, or None where nothing was written."""
    results: Sequence[Result[Any]] = field(repr=False)
    """The typed results, one for each row. They are read from a temporary file, fastest in order."""

    @cached_property
    def rows(self) -> list[Row]:
        """The results as in results.csv, all in memory. An unknown value is absent or None.

        Outlines are omitted where there is an output directory.
        """
        job = get_job(self.job)
        return [build_result_row(job, result, has_detail=self.folder is None) for result in self.results]

    @property
    def columns(self) -> list[str]:
        """The columns of results.csv."""
        return self.table.columns

    @property
    def statuses(self) -> Counter[str]:
        """The number of results with each status."""
        return self.table.statuses

    @cached_property
    def table(self) -> ResultTable:
        """The rows on disk and their totals, from which the output files are written."""
        return _tabulate_results(self)


def open_survey(folder: str | Path) -> Survey:
    """Return the results of the finished run in `folder`, with all corrections applied."""
    with open_store(Path(folder)) as store:
        return read_survey(store, Path(folder))


def read_survey(store: Store, directory: Path | None) -> Survey:
    if not store.is_finished():
        raise InputError(f"{directory}: the run did not finish. Repeat the same call to resume it.")
    run = store.get_run()
    results = DiskList(derive_results(run, store.iterate_frames()))
    return Survey(run.job, run.card, run.settings, run.run_at, run.assets, directory, results)


def _tabulate_results(survey: Survey) -> ResultTable:
    job, table, previous_frame_id = get_job(survey.job), ResultTable(), None
    row_keys: set[str] = set()
    user_columns: dict[str, str] = {}
    for result in survey.results:
        frame, row = result.frame, build_result_row(job, result)
        table.rows.append(row)
        table.statuses[row["status"]] += 1
        row_keys.update(row)
        user_columns |= frame.metadata.user_columns
        if result.error is not None:
            table.errors.append((frame.name, result.error))
        if result.review:
            table.reviewed_names.append(frame.name)
        if frame.metadata.time:
            table.days.add(frame.metadata.time.date())
        if frame.id != previous_frame_id:  # The results of a frame are consecutive.
            previous_frame_id = frame.id
            table.frame_count += 1
            table.located_frame_count += frame.metadata.latitude is not None
    names = ["image", "status", "reason", *job.tables.list_columns(survey.card), *LOCATION_COLUMNS, *REVIEW_COLUMNS]
    absent = {*job.tables.optional_columns, *LOCATION_COLUMNS, *REVIEW_COLUMNS} - row_keys
    table.columns = list(dict.fromkeys([*(name for name in names if name not in absent), *user_columns]))
    return table


def derive_results(run: Run, stored_frames: Iterable[StoredFrame]) -> Iterator[Result[Any]]:
    """Yield the results of all of a run's frames, after the job's cross-frame pass."""
    job = get_job(run.job)
    results = (result for stored in stored_frames for result in derive_frame_results(run, stored))
    return iter(job.link_results(results, run)) if job.link_results else results


def derive_frame_results(run: Run, stored: StoredFrame) -> list[Result[Any]]:
    """Return the results of one frame, without the cross-frame pass."""
    if stored.prediction is None:
        return [Result(stored.frame, None, error=stored.error or "the frame has not been processed")]
    context = DerivationContext(stored.frame, run.card, run.settings, stored.corrections)
    results = list(get_job(run.job).derive_results(stored.prediction, context))
    flags = tuple(flag for flag in stored.frame.metadata.flags if not (flag.needs_review and stored.corrections))
    return [replace(result, flags=result.flags + flags) for result in results] if flags else results


def build_result_row(job: Job[Any, Any], result: Result[Any], has_detail: bool = False) -> Row:
    """Return the row of results.csv, with further keys for the report and the review page."""
    frame = result.frame
    row: Row = {
        "image": frame.name,
        "status": result.status,
        "reason": result.reason,
        "path": frame.path and str(frame.path),
        **frame.metadata.get_known_values(),
    }
    for name in ("flags", "camera", "user_columns"):
        row.pop(name, None)
    row |= frame.metadata.user_columns
    if frame.metadata.time:
        row["time"] = frame.metadata.time.isoformat()
    if result.finding is not None:
        row |= ((has_detail and job.tables.build_detailed_row) or job.tables.build_row)(result.finding)
    if result.overlay:
        row["overlay"] = result.overlay
    if review := result.review:
        row |= {"reviewed_at": review.reviewed_at, "note": review.note, "correction": review.correction_id}
    return row
