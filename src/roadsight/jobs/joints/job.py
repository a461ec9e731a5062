"""The joints job: the gaps of bridge expansion joints in line-scan strips."""

from functools import partial

from roadsight.core.job import Job
from roadsight.io.images import read_image
from roadsight.jobs.joints.condition import CONDITION
from roadsight.jobs.joints.findings import derive_results
from roadsight.jobs.joints.joint import JointParameters
from roadsight.jobs.joints.linking import link_results
from roadsight.jobs.joints.methods import create_predictor
from roadsight.jobs.joints.records import JointPrediction
from roadsight.jobs.joints.review import REVIEW, JointCorrection
from roadsight.jobs.joints.settings import JointSettings
from roadsight.jobs.joints.tables import TABLES

JOB = Job(
    settings_type=JointSettings,
    parameters_type=JointParameters,
    prediction_type=JointPrediction,
    correction_type=JointCorrection,
    read_image=partial(read_image, grey=True),
    method_version=3,
    needs_scale=True,
    create_predictor=create_predictor,
    derive_results=derive_results,
    link_results=link_results,
    tables=TABLES,
    condition=CONDITION,
    review=REVIEW,
)
