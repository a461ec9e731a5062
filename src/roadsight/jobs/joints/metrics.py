"""Scores of a joint model against tape readings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.concurrency import map_in_threads
from roadsight.core.errors import InputError
from roadsight.core.settings import Settings
from roadsight.evaluation import metrics
from roadsight.evaluation.result import Chart, EvaluationResult, FilePredictor, Misprediction
from roadsight.inference.bundle import ModelBundle
from roadsight.io.datasets import Example
from roadsight.jobs.joints.findings import TOLERANCE_MM
from roadsight.jobs.joints.labels import JointExample, JointLabel, build_joint_examples
from roadsight.jobs.joints.records import NO_JOINT, JointFinding

MIN_SD_FACTOR = 0.5
NORMAL_85_PERCENT_LIMIT = 1.44
"""85 % of normal errors lie within this many standard deviations."""


@dataclass(frozen=True)
class MatchedJoint:
    label: JointLabel
    finding: JointFinding

    @property
    def error_mm(self) -> float:
        assert self.finding.gap_mm is not None and self.label.gap_mm is not None
        return self.finding.gap_mm - self.label.gap_mm

    @property
    def sd_mm(self) -> float:
        return self.finding.gap_sd_mm or 0

    @property
    def is_within_tolerance(self) -> bool:
        return abs(self.error_mm) <= TOLERANCE_MM * math.sqrt(self.label.cells)


@dataclass(frozen=True)
class ComparedScan:
    example: JointExample
    findings: list[JointFinding]
    needs_review: bool

    @property
    def matches(self) -> list[MatchedJoint]:
        """Labels are paired with findings in order along travel. Nothing is paired if their counts differ."""
        labels = sorted(self.example.readings, key=lambda label: label.position_px or 0)
        return list(map(MatchedJoint, labels, self.findings)) if len(labels) == len(self.findings) else []

    @property
    def is_correct(self) -> bool:
        has_correct_count = len(self.findings) == len(self.example.readings)
        return has_correct_count and all(match.is_within_tolerance for match in self.matches)


def compare_scans(model: ModelBundle, examples: Sequence[JointExample], settings: Settings) -> list[ComparedScan]:
    predictor = FilePredictor(model, settings)

    def compare_scan(example: JointExample) -> ComparedScan:
        results = predictor.predict(example.image, example.mm_per_px).results
        findings = [result.finding for result in results if result.finding and result.finding.joint_type != NO_JOINT]
        return ComparedScan(example, findings, any(result.status == "review" for result in results))

    return list(map_in_threads(compare_scan, examples))


def compute_gap_scores(scans: Sequence[ComparedScan]) -> dict[str, float]:
    matches = [match for scan in scans for match in scan.matches]
    errors_mm = np.array([match.error_mm for match in matches] or [np.nan])
    label_count, mean = sum(len(scan.example.readings) for scan in scans), metrics.compute_nan_mean
    typed_matches = [match for match in matches if match.label.joint_type]
    return {
        "scans right": mean([scan.is_correct for scan in scans]),
        "scans wrong while ok": mean([not scan.is_correct and not scan.needs_review for scan in scans]),
        "clean scans for review": mean([scan.needs_review for scan in scans if scan.example.clean]),
        "joints within tolerance": metrics.compute_ratio(
            sum(match.is_within_tolerance for match in matches), label_count
        ),
        "median error, mm": float(np.median(abs(errors_mm))),
        "bias, mm": float(errors_mm.mean()),
        "spread, mm": float(errors_mm.std()),
        "errors within 2 sd": mean([abs(match.error_mm) <= 2 * match.sd_mm for match in matches]),
        "types right": mean([match.finding.joint_type == match.label.joint_type for match in typed_matches]),
    }


def fit_sd_factor(errors_mm: Array, raw_uncertainties_mm: Array) -> float:
    """Return the factor from raw uncertainty to standard deviation. Up to 15 % of the errors may be outliers."""
    ratio = float(np.percentile(abs(errors_mm) / raw_uncertainties_mm, 85))
    return round(max(MIN_SD_FACTOR, ratio / NORMAL_85_PERCENT_LIMIT), 3)


def evaluate_model(model: ModelBundle, data: Sequence[Example], settings: Settings) -> EvaluationResult:
    examples = build_joint_examples(data, settings.classes, settings.mm_per_px)
    for example in examples:
        if any(label.gap_mm is None for label in example.readings):
            raise InputError(f"{example.image.name} has no gap_mm. Give its tape reading, or joint_type none.")
    scans = compare_scans(model, examples, settings)
    gap_series: dict[str, list[tuple[float, float]]] = {}
    error_series: dict[str, list[tuple[float, float]]] = {}
    for match in (match for scan in scans for match in scan.matches):
        joint_type, tape_mm = match.label.joint_type or match.finding.joint_type, match.label.gap_mm or 0
        gap_series.setdefault(joint_type, []).append((tape_mm, match.finding.gap_mm or 0))
        error_series.setdefault(joint_type, []).append((tape_mm, match.error_mm))
    incorrect_scans = sorted(
        (scan for scan in scans if not scan.is_correct),
        key=lambda scan: -max((abs(match.error_mm) for match in scan.matches), default=math.inf),
    )
    return EvaluationResult(
        scores=compute_gap_scores(scans),
        intervals=metrics.bootstrap_intervals(
            lambda indices: compute_gap_scores([scans[index] for index in indices]),
            [example.group for example in examples],
        ),
        charts=[
            Chart("Measured against tape", "Tape, mm", "Measured, mm", gap_series, lines=False, diagonal=True),
            Chart("Error", "Tape, mm", "Measured minus tape, mm", error_series, lines=False),
        ],
        mispredictions=[
            Misprediction(scan.example.image, _format_caption(scan), scan.example.mm_per_px) for scan in incorrect_scans
        ],
        notes=["A scan is right if it has the true joint count, and each gap is within 2 mm × √(cell count)."],
    )


def _format_caption(scan: ComparedScan) -> str:
    tape = ", ".join(f"{label.gap_mm:.1f} mm" for label in scan.example.readings) or "no joint"
    measured = ", ".join(f"{finding.gap_mm:.1f} mm" for finding in scan.findings) or "no joint"
    return f"Tape: {tape}. Measured: {measured}, with status {'review' if scan.needs_review else 'ok'}."
