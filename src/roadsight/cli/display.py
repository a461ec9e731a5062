"""Progress, summaries and tables on the terminal."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from roadsight import Survey

MAX_ERRORS_SHOWN = 5
LOG_INTERVAL_S = 10


@contextmanager
def show_progress() -> Iterator[Callable[[int, int], None]]:
    """Yield a progress callback. It draws a bar on a terminal, and otherwise logs a line at intervals."""
    if not sys.stderr.isatty():
        previous: tuple[float, int] | None = None

        def log_progress(completed_count: int, total_count: int) -> None:
            """The rate is that since the previous line, so that start-up does not distort it."""
            nonlocal previous
            now = perf_counter()
            if previous is None:
                previous = (now, completed_count)
            elif now - previous[0] > LOG_INTERVAL_S:
                remaining_s = (now - previous[0]) / (completed_count - previous[1]) * (total_count - completed_count)
                typer.echo(f"{completed_count:,} of {total_count:,}, about {remaining_s:.0f} s left", err=True)
                previous = (now, completed_count)

        yield log_progress
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    with Progress(
        BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left", console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda completed_count, total_count: bar.update(task, completed=completed_count, total=total_count)


def print_summary_and_exit(survey: "Survey") -> None:
    """The exit status is 1 where some row is an error."""
    errors = survey.table.errors
    for _, reason in errors[:MAX_ERRORS_SHOWN]:
        typer.echo(reason, err=True)
    image_count, statuses = survey.table.frame_count, survey.statuses
    counts = f"{statuses['ok']:,} ok, {statuses['review']:,} for review, {len(errors):,} not read"
    typer.echo(f"{image_count:,} image{'s' * (image_count != 1)}: {counts}.")
    typer.echo(f"{survey.folder and survey.folder / 'report.html'}")
    raise typer.Exit(1 if errors else 0)


def print_table(rows: Sequence[Sequence[object]]) -> None:
    from roadsight.reporting.pages import format_number

    cells = [[str(format_number(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        typer.echo("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))
