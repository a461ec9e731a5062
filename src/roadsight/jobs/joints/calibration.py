"""`roadsight calibrate joints`: correct a model's scale, offset and uncertainty from tape readings alone."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self

import numpy as np
from scipy.optimize import least_squares
from scipy.stats import siegelslopes

from roadsight.core.arrays import Array
from roadsight.core.errors import InputError
from roadsight.core.settings import Settings, load_settings
from roadsight.inference.bundle import ModelBundle
from roadsight.inference.staging import MODEL_SUBDIRECTORY, stage_model_directory
from roadsight.io.datasets import describe_data_sources, read_examples
from roadsight.jobs.joints import JOB_NAME
from roadsight.jobs.joints.findings import TOLERANCE_MM
from roadsight.jobs.joints.joint import GapCalibration, JointParameters
from roadsight.jobs.joints.labels import JointExample, build_joint_examples
from roadsight.jobs.joints.metrics import MIN_SD_FACTOR, compare_scans

MIN_READING_COUNT = 10
MIN_RANGE_MM = 20.0
"""Between the second-narrowest and the second-widest gap, so that no single reading determines the scale."""
SCALE_LIMITS = (0.8, 1.25)
MAX_OFFSET_MM = 15.0
OUTLIER_MEDIAN_MULTIPLE = 8
ERROR_CAP_MM = 5.0
MAX_PER_CELL_ERROR_RATIO = 0.9
"""An offset per cell replaces the single offset only if it reduces the mean capped error below this ratio."""
MAX_FOLD_COUNT = 20
MIN_GROUP_COUNT = 5
NOTE_PREFIX = "Calibration: "


@dataclass(frozen=True)
class _Readings:
    """Parallel arrays, with one element for each joint that has both a tape reading and a measurement."""

    tape_mm: Array
    measured_mm: Array
    raw_uncertainty_mm: Array
    cell_counts: Array
    groups: Array
    images: Array

    def select_rows(self, mask: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[mask] for field in fields(self)))

    def compute_errors_mm(self, calibration: GapCalibration) -> Array:
        errors_mm: Array = calibration.correct_gaps_mm(self.measured_mm, self.cell_counts) - self.tape_mm
        return errors_mm


def calibrate_joints(
    data: str | Path | Iterable[str | Path],
    output: str | Path,
    *,
    init: str | Path = JOB_NAME,
    mm_per_px: float | None = None,
    settings: Settings | str | Path | None = None,
) -> ModelBundle:
    """Write a copy of the model `init` whose gaps and standard deviations are fitted to tape readings.

    `data` is a table with the columns `image` and `gap_mm`. The returned model's `card.validation_scores` hold the
    errors before calibration, and the cross-validated errors after it.
    """
    settings, model = load_settings(settings, mm_per_px=mm_per_px), ModelBundle.open(init, JOB_NAME)
    sources = [data] if isinstance(data, str | Path) else list(data)
    description, parameters = describe_data_sources(sources), model.parse_parameters(JointParameters)
    examples = build_joint_examples(read_examples(sources, settings.columns), settings.classes, settings.mm_per_px)
    readings, notes = _measure_readings(model, examples, settings, description)
    folds = {per_cell: _cross_validate(readings, per_cell) for per_cell in (False, True)}
    mean_errors_mm = {key: abs(errors_mm).clip(max=ERROR_CAP_MM).mean() for key, (errors_mm, _) in folds.items()}
    offset_per_cell = bool(mean_errors_mm[True] < MAX_PER_CELL_ERROR_RATIO * mean_errors_mm[False])
    calibration, sd_factor = _fit_calibration(readings, offset_per_cell)
    errors_before_mm = readings.compute_errors_mm(parameters.calibration)
    before = _compute_scores(errors_before_mm, readings.raw_uncertainty_mm * parameters.sd_factor, readings)
    after = _compute_scores(*folds[offset_per_cell], readings)
    _check_calibration(calibration, after["median error, mm"], description)
    notes.append(
        f"gap = {calibration.scale:.4f} x measured {calibration.offset_mm:+.2f} mm"
        f"{' per cell' * offset_per_cell}, from {len(readings.tape_mm)} tape readings of {readings.tape_mm.min():g} to "
        f"{readings.tape_mm.max():g} mm in {description}."
    )
    for note in notes:
        logging.getLogger(__name__).info("%s%s", NOTE_PREFIX, note)
    scores = {
        f"{name}, {stage}": round(values[name], 4)
        for name in before
        for stage, values in (("before", before), ("after", after))
    }
    parameters = parameters.model_copy(update={"calibration": calibration, "sd_factor": sd_factor})
    return _write_model(model, parameters, scores, notes, Path(output))


def _measure_readings(
    model: ModelBundle, examples: Sequence[JointExample], settings: Settings, description: str
) -> tuple[_Readings, list[str]]:
    """Measure without the model's earlier calibration. Return the usable readings, and a note on any others."""
    raw_parameters = {key: value for key, value in model.card.parameters.items() if key != "calibration"}
    raw_model = replace(model, card=model.card.model_copy(update={"parameters": raw_parameters | {"sd_factor": 1}}))
    examples = [example for example in examples if any(label.gap_mm is not None for label in example.readings)]
    rows, skipped_names = [], []
    for scan in compare_scans(raw_model, examples, settings):
        # A closed gap says nothing about the scale or the offset.
        matches = [match for match in scan.matches if match.label.gap_mm and match.finding.gap_mm]
        if not matches:
            skipped_names.append(scan.example.image.name)
        for match in matches:
            measurement = (match.finding.gap_mm, match.sd_mm, match.finding.cell_count)
            rows.append((match.label.gap_mm, *measurement, scan.example.group, str(scan.example.image)))
    notes = []
    if skipped_names:
        names = ", ".join(skipped_names[:5]) + ", ..." * (len(skipped_names) > 5)
        notes.append(
            f"{len(skipped_names)} of {len(examples)} scans were skipped, since the joint is closed or the model found "
            f"another number of joints ({names})."
        )
    if len(rows) < MIN_READING_COUNT:
        raise InputError(
            f"{description}: calibration needs at least {MIN_READING_COUNT} tape readings (gap_mm) of open joints, and "
            f"{len(rows)} are usable. {' '.join(notes)} Add readings."
        )
    readings = _Readings(*map(np.array, zip(*rows, strict=True)))
    low_mm, high_mm = np.sort(readings.measured_mm)[[1, -2]]
    if high_mm - low_mm < MIN_RANGE_MM:
        raise InputError(
            f"{description}: the range of the gaps is too narrow to separate scale from offset. Without the two "
            f"extremes it is {low_mm:g} to {high_mm:g} mm, and it must span {MIN_RANGE_MM:g} mm. "
            "Add narrower and wider joints."
        )
    return readings, notes


def _fit_calibration(readings: _Readings, offset_per_cell: bool) -> tuple[GapCalibration, float]:
    """Return the correction and the sd factor. The fit is robust, so a mistyped or mismeasured gap has no weight."""
    offset_counts = readings.cell_counts if offset_per_cell else 1
    initial = siegelslopes(readings.tape_mm / offset_counts, readings.measured_mm / offset_counts)
    scale, offset_mm = least_squares(
        lambda line: line[0] * readings.measured_mm + line[1] * offset_counts - readings.tape_mm,
        np.nan_to_num([initial.slope, initial.intercept]),
        loss="cauchy",
        f_scale=TOLERANCE_MM / 2,
    ).x.tolist()
    calibration = GapCalibration(scale=round(scale, 5), offset_mm=round(offset_mm, 3), offset_per_cell=offset_per_cell)
    return calibration, _fit_sd_factor(readings.compute_errors_mm(calibration) / readings.raw_uncertainty_mm)


def _fit_sd_factor(normalized_errors: Array) -> float:
    """Return the factor for which 2 sd is the conformal 95 % bound of the errors, without outliers."""
    # Fitting two parameters shrinks the residuals, which the square root compensates.
    ratios = abs(normalized_errors) / math.sqrt(1 - 2 / len(normalized_errors))
    ratios = ratios[ratios <= max(2 * MIN_SD_FACTOR, OUTLIER_MEDIAN_MULTIPLE * np.median(ratios))]
    bound = float(np.quantile(ratios, min(1, 0.95 * (len(ratios) + 1) / len(ratios))))
    return round(max(MIN_SD_FACTOR, bound / 2), 3)


def _cross_validate(readings: _Readings, offset_per_cell: bool) -> tuple[Array, Array]:
    """Return each reading's out-of-fold error and standard deviation. Folds are groups, or scans if groups are few."""
    folds = np.unique(readings.groups, return_inverse=True)[1] % MAX_FOLD_COUNT
    if folds.max() + 1 < MIN_GROUP_COUNT or np.bincount(folds).max() > len(folds) / 2:
        folds = np.unique(readings.images, return_inverse=True)[1] % MAX_FOLD_COUNT
    if len(folds) - np.bincount(folds).max() < MIN_READING_COUNT / 2:
        folds = np.arange(len(folds)) % MAX_FOLD_COUNT
    errors_mm, sds_mm = np.zeros((2, len(folds)))
    for fold in np.unique(folds):
        calibration, sd_factor = _fit_calibration(readings.select_rows(folds != fold), offset_per_cell)
        held_out = readings.select_rows(folds == fold)
        errors_mm[folds == fold] = held_out.compute_errors_mm(calibration)
        sds_mm[folds == fold] = held_out.raw_uncertainty_mm * sd_factor
    return errors_mm, sds_mm


def _compute_scores(errors_mm: Array, sds_mm: Array, readings: _Readings) -> dict[str, float]:
    return {
        "median error, mm": float(np.median(abs(errors_mm))),
        "median bias, mm": float(np.median(errors_mm)),
        "joints within tolerance": float(np.mean(abs(errors_mm) <= TOLERANCE_MM * np.sqrt(readings.cell_counts))),
        "errors within 2 sd": float(np.mean(abs(errors_mm) <= 2 * sds_mm)),
    }


def _check_calibration(calibration: GapCalibration, median_error_mm: float, description: str) -> None:
    if median_error_mm > 2 * TOLERANCE_MM:
        raise InputError(
            f"{description}: no scale and offset explain the readings (the median error remains {median_error_mm:.1f} "
            "mm). Check that each gap_mm belongs to its image, and is the narrowest total gap along travel."
        )
    if not SCALE_LIMITS[0] <= calibration.scale <= SCALE_LIMITS[1] or abs(calibration.offset_mm) > MAX_OFFSET_MM:
        raise InputError(
            f"{description}: the readings need a scale of {calibration.scale:.2f} and an offset of "
            f"{calibration.offset_mm:.1f} mm, beyond the limits of {SCALE_LIMITS[0]} to {SCALE_LIMITS[1]} and "
            f"{MAX_OFFSET_MM:g} mm. Check mm_per_px, and that gap_mm is in millimetres."
        )


def _write_model(
    model: ModelBundle, parameters: JointParameters, scores: dict[str, float], notes: list[str], output: Path
) -> ModelBundle:
    retained_notes = [note for note in model.card.notes if not note.startswith(NOTE_PREFIX)]
    changes = {
        "parameters": parameters.model_dump(mode="json"),
        "validation_scores": scores,
        "notes": retained_notes + [NOTE_PREFIX + note for note in notes],
    }
    with stage_model_directory(output) as work_directory:
        for name in model.card.sha256:
            (work_directory / MODEL_SUBDIRECTORY / Path(name).name).write_bytes(model.read_file(name))
        ModelBundle.write_metadata(work_directory / MODEL_SUBDIRECTORY, model.card.model_copy(update=changes))
    return ModelBundle.open(output)
