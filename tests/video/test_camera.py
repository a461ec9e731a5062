import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from roadsight import Settings
from roadsight.core.registry import get_job
from roadsight.geometry import geodesy
from roadsight.geometry.camera import PinholeCamera
from roadsight.geometry.odometry import estimate_motion
from roadsight.geometry.privacy import blur_surroundings
from roadsight.geometry.trajectory import Trajectory
from roadsight.geometry.vanishing_point import estimate_orientation
from roadsight.jobs.grading.flags import OUT_OF_DISTRIBUTION
from roadsight.jobs.grading.records import GradePrediction
from roadsight.jobs.pavement.simulation.drive import CAMERA, Drive, DriveRenderer
from roadsight.pipeline.decoding import list_frames
from scenes import generate_cracked_road

MODEL = PinholeCamera.from_settings(CAMERA, (540, 960))


@pytest.fixture(scope="module")
def renderer():
    return DriveRenderer(Drive(length_m=5))


def test_the_optical_axis_meets_the_road_at_height_over_tangent_of_pitch():
    assert MODEL.project_to_ground(np.array([480, 270])) == pytest.approx([0, 1.4 / math.tan(math.radians(10))])
    assert np.isnan(MODEL.project_to_ground(np.array([480, 100]))).all()


@given(st.floats(5, 90), st.floats(-10, 10), st.floats(-0.5, 0.5))
def test_the_window_is_in_view_and_projects_back_to_itself(pitch_deg, yaw_deg, offset_m):
    camera = replace(MODEL, height_m=2.5, pitch_deg=pitch_deg, yaw_deg=yaw_deg, offset_m=offset_m)
    corners_m = camera.find_window(3.5).get_corners()
    corners_px = camera.project_to_image(corners_m)
    assert (corners_px > -1).all() and (corners_px < (961, 541)).all()
    assert camera.project_to_ground(corners_px) == pytest.approx(corners_m)


def test_a_square_metre_keeps_its_area_in_the_raster():
    frame, square_m = np.zeros((540, 960), np.uint8), np.array([(0, 3), (1, 3), (1, 4), (0, 4)])
    cv2.fillPoly(frame, [np.round(MODEL.project_to_image(square_m) - 0.5).astype(np.int32)], 255)
    assert (MODEL.rectify_image(frame, MODEL.find_window(3.6), 10) > 127).sum() == pytest.approx(10_000, rel=0.04)


def test_the_vanishing_point_gives_the_pitch(renderer):
    estimate = estimate_orientation(MODEL, [renderer.render_frame(0, replace(MODEL, pitch_deg=6))])
    assert (estimate.pitch_deg, estimate.yaw_deg) == pytest.approx((6, 0), abs=0.3)
    assert estimate_orientation(MODEL, [generate_cracked_road()]) is None


def test_two_frames_give_the_advance_and_the_pitch(renderer):
    poses = ((0, 11), (2, 8.5), (14, 10))
    first, second, unrelated = (renderer.render_frame(m, replace(MODEL, pitch_deg=pitch)) for m, pitch in poses)
    window = MODEL.find_window(3.6)
    motion = estimate_motion(first, second, MODEL, window)
    assert (motion.advance_m, motion.pitch_deg) == pytest.approx((2, 8.5), abs=0.2)
    assert estimate_motion(first, first, MODEL, window).advance_m == 0
    assert estimate_motion(first, unrelated, MODEL, window) is None


def test_measurement_starts_beyond_the_bonnet(renderer):
    frames = [renderer.render_frame(index / 2, MODEL) for index in range(8)]
    assert list_frames(frames, Settings(camera=CAMERA), ())[0].record["camera"].min_distance_m is None
    for frame in frames:
        frame[round(MODEL.project_to_image(np.array([0, 3]))[1]) :] = 40
    assert 3 <= list_frames(frames, Settings(camera=CAMERA), ())[0].record["camera"].min_distance_m <= 3.2


def test_gps_noise_during_a_two_minute_stop_adds_no_distance():
    drive = Drive(length_m=400, speed_kmh=30, stop_s=120)
    times_s = np.arange(drive.duration_s)
    along_m, across_m = np.random.default_rng(0).normal(0, 3, (2, len(times_s)))
    positions = geodesy.offset_positions(np.array([50, 179.998]), 90, drive.compute_chainages_m(times_s) + along_m)
    distances_m = Trajectory.from_fixes(times_s, geodesy.offset_positions(positions, 0, across_m)).get_distances_m(
        times_s
    )
    assert distances_m[140] - distances_m[32] < 3
    assert distances_m[-1] - distances_m[0] == pytest.approx(drive.compute_chainages_m(times_s)[-1], rel=0.05)


@pytest.mark.parametrize("body_colour", [(150, 30, 35), (120, 120, 120)])
def test_a_near_number_plate_is_blurred_and_the_road_is_not(renderer, body_colour):
    frame = renderer.render_frame(0, MODEL)
    cv2.rectangle(frame, (380, 180), (580, 380), body_colour, -1)
    cv2.rectangle(frame, (430, 320), (530, 350), (240, 240, 240), -1)
    cv2.putText(frame, "AB 1234", (436, 343), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 0), 2)
    original = frame.copy()
    blurred = blur_surroundings(frame, is_forward=False)
    assert abs(np.diff(blurred[322:348, 432:528].astype(int), axis=1)).max() < 10
    assert (blurred[430:, 300:660] == original[430:, 300:660]).all() and (frame == original).all()


def test_a_top_down_frame_stays_sharp():
    assert (blur_surroundings(generate_cracked_road(), is_forward=False) == generate_cracked_road()).all()


def test_a_graded_photo_is_blurred_only_where_it_is_unlike_the_training_images():
    anonymize, portrait = get_job("grade").anonymize, data.astronaut()
    assert np.array_equal(anonymize(portrait, GradePrediction((1.0,), None, ())), portrait)
    blurred = anonymize(portrait, GradePrediction((1.0,), OUT_OF_DISTRIBUTION(), ()))
    original_detail, detail = (cv2.Laplacian(image[70:170, 180:270], cv2.CV_32F).std() for image in (portrait, blurred))
    assert detail < 0.15 * original_detail


def test_a_dim_plate_on_a_dark_vehicle_is_blurred_over_coarse_asphalt():
    pixels = np.random.default_rng(0).normal(140, 25, (480, 640)).clip(0, 255).astype(np.uint8)
    pixels[:70, 200:440], pixels[20:50, 280:360] = 20, 90
    pixels[25:45, 284:356][:, np.arange(72) % 8 < 4] = 40
    blurred = blur_surroundings(pixels, is_forward=False)
    assert abs(np.diff(blurred[25:45, 284:356].astype(int))).max() < 10
    assert np.array_equal(blurred[200:], pixels[200:])
