"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Inputs = Annotated[
    list[Path], Argument(metavar="INPUT...", help="Images, videos, directories, or tables with an image column.")
]
Data = Annotated[
    list[Path], Argument(metavar="DATA...", help="Label tables, or VOC, YOLO, COCO, LabelMe or class directories.")
]
Output = Annotated[Path, Option("-o", "--output", help="The directory to write to.")]
Model = Annotated[str, Option("--model", help="A model directory.")]
Scale = Annotated[float | None, Option("--mm-per-px", help="The size of a pixel along travel.")]
Track = Annotated[Path | None, Option(help="A GPX, NMEA, DJI subtitle or table track, matched by time.")]
Inventory = Annotated[Path | None, Option(help="The bridges or joints: a table, a GIS file or an NBI file.")]
Temperature = Annotated[float | None, Option(help="The deck's temperature in C.")]
SettingsFile = Annotated[Path | None, Option("--settings", help="A TOML file of further settings.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where the networks run.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS|local", help="Run on a Ray cluster.")]
Recipe = Annotated[str, Option(metavar="fast|paper|FILE.toml", help="A built-in recipe, or a recipe file.")]
Epochs = Annotated[int | None, Option(min=0, help="Overrides the recipe's number of epochs.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The random seed.")]
Prune = Annotated[
    bool,
    Option(
        "--prune",
        help="Delete the stored results of images that left the input, and sizes or masks whose option is omitted.",
    ),
]
