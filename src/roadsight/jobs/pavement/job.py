"""The pavement job: distresses in road frames."""

from roadsight.core.arrays import Pixels
from roadsight.core.job import Job
from roadsight.geometry.privacy import blur_surroundings
from roadsight.jobs.pavement.condition import CONDITION
from roadsight.jobs.pavement.findings import derive_results
from roadsight.jobs.pavement.ground_predictor import GroundPredictor
from roadsight.jobs.pavement.linking import link_results
from roadsight.jobs.pavement.parameters import PavementParameters
from roadsight.jobs.pavement.records import PavementPrediction
from roadsight.jobs.pavement.review import REVIEW, PavementCorrection
from roadsight.jobs.pavement.settings import PavementSettings
from roadsight.jobs.pavement.tables import TABLES


def anonymize_frame(pixels: Pixels, prediction: PavementPrediction) -> Pixels:
    boxes_px = [distress.box_px for distress in prediction.distresses]
    road_mask = prediction.road_mask.to_array() if prediction.road_mask else None
    return blur_surroundings(pixels, prediction.view == "forward", boxes_px, road_mask)


JOB = Job(
    settings_type=PavementSettings,
    parameters_type=PavementParameters,
    prediction_type=PavementPrediction,
    correction_type=PavementCorrection,
    method_version=2,
    create_predictor=GroundPredictor,
    anonymize=anonymize_frame,
    link_results=link_results,
    derive_results=derive_results,
    tables=TABLES,
    condition=CONDITION,
    review=REVIEW,
)
