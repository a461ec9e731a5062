"""The grading job: the severity of a defect, on the owner's scale."""

from roadsight.core.arrays import Pixels
from roadsight.core.job import Job
from roadsight.geometry.privacy import blur_surroundings
from roadsight.jobs.grading.condition import CONDITION
from roadsight.jobs.grading.findings import derive_results
from roadsight.jobs.grading.parameters import GradeParameters, read_grading_image
from roadsight.jobs.grading.predictor import GradePredictor
from roadsight.jobs.grading.records import GradePrediction
from roadsight.jobs.grading.review import REVIEW, GradeCorrection
from roadsight.jobs.grading.settings import GradeSettings
from roadsight.jobs.grading.tables import TABLES


def anonymize_image(pixels: Pixels, prediction: GradePrediction) -> Pixels:
    """A close-up like the training images is evidence throughout. Any other image may show people or vehicles."""
    return blur_surroundings(pixels, is_forward=True) if prediction.quality_flag else pixels


JOB = Job(
    settings_type=GradeSettings,
    parameters_type=GradeParameters,
    prediction_type=GradePrediction,
    correction_type=GradeCorrection,
    read_image=read_grading_image,
    create_predictor=GradePredictor,
    anonymize=anonymize_image,
    derive_results=derive_results,
    tables=TABLES,
    condition=CONDITION,
    review=REVIEW,
)
