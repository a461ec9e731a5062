"""The parts of the job. A larger job has a module for each."""

from dataclasses import dataclass

import cv2
import numpy as np
from pydantic import Field

from roadsight.core.flags import define_flag
from roadsight.core.job import InferenceResult, Job, Predictor, Tables
from roadsight.core.results import Correction, Result
from roadsight.core.settings import InferenceSettings
from roadsight.io.documents import validate_model
from roadsight.planning.assets import Asset, Visit, iterate_observations
from roadsight.planning.rules import ConditionRules, JobCondition
from roadsight.reviewing.rules import ReviewRules

MANY_OBJECTS = define_flag("many_objects", "{object_count} objects may be a road marking")


@dataclass(frozen=True)
class LitterPrediction:
    object_count: int


@dataclass(frozen=True)
class LitterFinding:
    object_count: int


class LitterCorrection(Correction):
    object_count: int = Field(ge=0)


class LitterPredictor(Predictor):
    def __init__(self, model, settings, hardware):
        self.min_grey_level = model.card.parameters["min_grey_level"]

    def predict(self, frame):
        mask = (frame.pixels >= self.min_grey_level).astype(np.uint8)
        prediction = LitterPrediction(cv2.connectedComponents(mask)[0] - 1)
        return InferenceResult(prediction, render=lambda pixels: [(pixels, mask * 255)])


def derive_results(prediction, context):
    overlay = context.frame.get_overlay()
    if context.corrections:
        latest = context.corrections[-1]
        finding = LitterFinding(latest.correction.object_count)
        return [Result(context.frame, finding, overlay=overlay, review=latest.to_review())]
    flags = (MANY_OBJECTS(object_count=prediction.object_count),) if prediction.object_count > 2 else ()
    return [Result(context.frame, LitterFinding(prediction.object_count), flags, overlay=overlay)]


def build_row(finding):
    return {"object_count": finding.object_count}


def build_asset(observation):
    name, count = observation.result.frame.name, observation.finding.object_count
    visit = Visit(observation.day, [observation.reference], 10 * count, f"{count} objects.", count)
    return Asset(
        asset_id=name,
        kind="litter",
        title=f"Litter in {name}",
        measure="Objects",
        visits=[visit],
        results=visit.results,
        points=visit.points,
        why=visit.why,
    )


JOB = Job(
    settings_type=InferenceSettings,
    prediction_type=LitterPrediction,
    correction_type=LitterCorrection,
    create_predictor=LitterPredictor,
    derive_results=derive_results,
    tables=Tables(lambda card: ["object_count"], build_row),
    condition=ConditionRules(lambda surveys, _: JobCondition([*map(build_asset, iterate_observations(surveys))])),
    review=ReviewRules(
        parse_correction=lambda values, *_: validate_model(LitterCorrection, values, "The correction"),
        build_label_row=lambda result: build_row(result.finding),
    ),
)
