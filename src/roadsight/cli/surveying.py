"""The commands of a survey."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import roadsight
from roadsight.cli import options

app = typer.Typer()


@app.command()
def demo(output: options.Output = Path("roadsight-demo")) -> None:
    """Survey a small simulated network and a simulated drive, and write their reports."""
    from roadsight.demonstration import DRIVE_RUN_NAME

    typer.echo("Simulating and surveying a dashcam video, and three years of a small network. Their reports will be:")
    report_path = roadsight.demo(output)
    typer.echo(f"{output / DRIVE_RUN_NAME / 'report.html'}\n{report_path}")


@app.command()
def report(
    runs: Annotated[list[Path], Argument(metavar="DIR...")],
    output: options.Output,
    settings: options.SettingsFile = None,
) -> None:
    """Join several runs into one map, with trends and a repair list."""
    from roadsight.reporting.publish import publish_network

    typer.echo(publish_network(runs, output, settings=settings).summary)
    typer.echo(output / "report.html")


@app.command()
def review(
    run: Annotated[Path, Argument(metavar="DIR")],
    images: Annotated[Path | None, Option(help="The directory that the images were moved to.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1. By default it is any free port.")] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Confirm or correct findings in the browser."""

    def announce_address(address: str) -> None:
        typer.echo(f"{address}\nCorrections are saved as you go. Ctrl-C ends the review.")
        if browser:
            typer.launch(address)

    roadsight.review(run, images=images, port=port, ready=announce_address)
