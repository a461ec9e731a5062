"""The commands that train and evaluate models."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import roadsight
from roadsight.cli import options
from roadsight.cli.display import print_table
from roadsight.core.registry import list_job_names

app = typer.Typer()
Job = Annotated[str, Argument(metavar="|".join(list_job_names()))]


@app.command()
def train(
    job: Job,
    data: options.Data,
    output: options.Output,
    recipe: options.Recipe = "fast",
    init: Annotated[str | None, Option(help="A model to fine-tune, or a pretrained encoder.")] = None,
    epochs: options.Epochs = None,
    seed: options.Seed = 0,
    grades: Annotated[str, Option(metavar="A,B,C,D", help="The scale, mildest first.")] = "",
    fields: Annotated[str, Option(metavar="NAME,...", help="Table columns that the grader takes as features.")] = "",
    mm_per_px: options.Scale = None,
    settings: options.SettingsFile = None,
    device: options.Device = "auto",
) -> None:
    """Train a model on your own data. The same command resumes a training that was stopped."""
    grade_names, field_names = (text.split(",") if text else [] for text in (grades, fields))
    model = roadsight.train(
        job, data, output, recipe=recipe, init=init, epochs=epochs, seed=seed, grades=grade_names,
        fields=field_names, mm_per_px=mm_per_px, settings=settings, device=device,
    )  # fmt: skip
    print_table([("On validation", ""), *model.card.validation_scores.items()])
    typer.echo(output)


@app.command()
def pretrain(
    images: options.Inputs,
    output: options.Output,
    method: Annotated[Literal["simclr", "byol", "supcon"] | None, Option(help="By default, simclr.")] = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="The pseudo-label of supcon.")] = None,
    recipe: options.Recipe = "fast",
    epochs: options.Epochs = None,
    seed: options.Seed = 0,
    settings: options.SettingsFile = None,
    device: options.Device = "auto",
) -> None:
    """Train an encoder on unlabelled images, as an --init for train with the same --recipe."""
    roadsight.pretrain(
        images, output, method=method, label=label, recipe=recipe, epochs=epochs, seed=seed,
        settings=settings, device=device,
    )  # fmt: skip
    typer.echo(output)


@app.command()
def evaluate(
    model: Annotated[str, Argument(help="A model directory, or pavement or joints for the bundled models.")],
    data: options.Data,
    output: Annotated[Path | None, Option("-o", "--output", help="A directory for the page and scores.json.")] = None,
    mm_per_px: options.Scale = None,
    settings: options.SettingsFile = None,
) -> None:
    """Score a model against labels or tape readings."""
    from roadsight.evaluation.evaluate import build_score_table

    evaluation = roadsight.evaluate(model, data, output, mm_per_px=mm_per_px, settings=settings)
    print_table(build_score_table(evaluation))
    if "Confusion" in evaluation.tables:
        print_table(evaluation.tables["Confusion"])
    typer.echo("\n".join([*evaluation.notes, str(evaluation.page or "")]).strip())


@app.command()
def compare(
    study: Annotated[Path, Argument(metavar="STUDY.toml")], output: options.Output, device: options.Device = "auto"
) -> None:
    """Train recipes with several seeds, and test them against a baseline."""
    evaluation = roadsight.compare(study, output, device=device)
    print_table(evaluation.tables["Summary"])
    typer.echo("\n".join([*evaluation.notes, str(evaluation.page)]))
    raise typer.Exit(1 if evaluation.notes else 0)


@app.command()
def simulate(
    job: Annotated[str, Argument(metavar="|".join([*list_job_names(), "defects", "drive"]))],
    output: options.Output,
    count: Annotated[int, Option(min=1, help="The number of images.")] = 100,
    seed: options.Seed = 0,
    backgrounds: Annotated[Path | None, Option(help="Real road images to draw on.")] = None,
    length_m: Annotated[float, Option(min=1, max=5000, help="The length of a drive.")] = 100,
    speed_kmh: Annotated[float, Option(min=5, max=150, help="The speed of a drive.")] = 50,
) -> None:
    """Write simulated images with exact labels, as DATA for train and evaluate, or a drive as a video."""
    if job != "drive":
        typer.echo(roadsight.simulate(job, output, count=count, seed=seed, backgrounds=backgrounds))
        return
    from roadsight.io.images import find_images

    background_paths = find_images(backgrounds) if backgrounds else []
    if backgrounds and not background_paths:
        raise roadsight.InputError(f"{backgrounds}: no images there. Give --backgrounds a directory of road images.")
    drive = roadsight.Drive(length_m, speed_kmh, seed, backgrounds=tuple(background_paths))
    typer.echo(roadsight.simulate_drive(output, drive))
