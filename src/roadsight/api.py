"""The jobs as Python functions. Each takes paths or arrays, and writes nothing without `output`."""

from pathlib import Path
from typing import TypedDict, Unpack, get_args

from roadsight.core.drawing import preload_colour_tables
from roadsight.core.errors import InputError
from roadsight.core.settings import Settings, load_settings
from roadsight.inference.bundle import ModelBundle
from roadsight.inference.onnx_session import Device
from roadsight.io.sources import Inputs
from roadsight.pipeline.runner import Progress, run_pipeline
from roadsight.store.results import Survey


class RunOptions(TypedDict, total=False):
    """The keyword arguments of `run_job` that every job's function passes on."""

    track: str | Path | None
    inventory: str | Path | None
    temperature_c: float | None
    settings: Settings | str | Path | None
    device: Device
    ray: str | None
    progress: Progress | None
    prune: bool


def run_job(
    job: str,
    inputs: Inputs,
    output: str | Path | None = None,
    *,
    model: str | Path | None = None,
    mm_per_px: float | None = None,
    masks: bool = False,
    continuous: bool = False,
    track: str | Path | None = None,
    inventory: str | Path | None = None,
    temperature_c: float | None = None,
    settings: Settings | str | Path | None = None,
    device: Device = "auto",
    ray: str | None = None,
    progress: Progress | None = None,
    prune: bool = False,
) -> Survey:
    """Run any registered job. `model` defaults to the job's bundled model.

    `progress(done, total)` is called after each frame. With `prune`, a rerun deletes the stored results of images
    that are no longer in `inputs`, and the sizes or masks whose option is omitted.
    """
    bundle = ModelBundle.open(job if model is None else model, job)
    if device not in get_args(Device):
        raise InputError(f'The device "{device}" is not one of {", ".join(get_args(Device))}.')
    settings = load_settings(
        settings, mm_per_px=mm_per_px, masks=masks, continuous=continuous, track=track, inventory=inventory,
        temperature_c=temperature_c,
    )  # fmt: skip
    directory = None if output is None else Path(output)
    if directory and settings.anonymize:
        preload_colour_tables()
    return run_pipeline(
        bundle, inputs, directory, settings, device=device, ray_address=ray, progress=progress, prune=prune
    )


def inspect_pavement(
    inputs: Inputs,
    output: str | Path | None = None,
    *,
    model: str | Path = "pavement",
    mm_per_px: float | None = None,
    masks: bool = False,
    **options: Unpack[RunOptions],
) -> Survey:
    """Detect cracks, potholes, sealed cracks and patches. With a scale, also measure them."""
    return run_job("pavement", inputs, output, model=model, mm_per_px=mm_per_px, masks=masks, **options)


def measure_joints(
    inputs: Inputs,
    output: str | Path | None = None,
    *,
    mm_per_px: float | None = None,
    model: str | Path = "joints",
    continuous: bool = False,
    **options: Unpack[RunOptions],
) -> Survey:
    """Detect expansion joints in line-scan strips, and measure their gaps."""
    return run_job("joints", inputs, output, model=model, mm_per_px=mm_per_px, continuous=continuous, **options)


def grade_defects(
    inputs: Inputs, output: str | Path | None = None, *, model: str | Path, **options: Unpack[RunOptions]
) -> Survey:
    """Grade images of defects on the scale that `model` was trained on."""
    return run_job("grade", inputs, output, model=model, **options)
