"""A check of a forward camera's settings before a survey."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from roadsight.core.errors import InputError
from roadsight.core.settings import Settings, load_settings
from roadsight.core.settings.capture import CameraSettings
from roadsight.geometry.camera import GroundWindow, PinholeCamera
from roadsight.geometry.ground_grid import GRID_LENGTH_M, render_ground_grid
from roadsight.geometry.privacy import blur_surroundings
from roadsight.io.documents import validate_model
from roadsight.io.images import read_image
from roadsight.io.sources import list_sources
from roadsight.io.video import VIDEO_SUFFIXES, is_video, load_video_index
from roadsight.io.writing import save_image
from roadsight.pipeline.camera_setup import resolve_image_camera, resolve_video_camera
from roadsight.pipeline.decoding import Decoder


@dataclass(frozen=True, slots=True)
class CameraCheck:
    camera: CameraSettings
    """With the estimated values filled in."""
    window: GroundWindow
    """The stretch of lane that a survey measures in each frame."""


def check_camera(
    source: str | Path,
    output: str | Path,
    *,
    height_m: float | None = None,
    horizontal_fov_deg: float | None = None,
    pitch_deg: float | None = None,
    horizon_row_px: float | None = None,
    settings: Settings | str | Path | None = None,
) -> CameraCheck:
    """Write a frame of `source` with the ground grid to `output`. The arguments override `[camera]` in `settings`."""
    settings, output = load_settings(settings), Path(output)
    values = settings.camera.model_dump(exclude_defaults=True) if settings.camera else {}
    if pitch_deg is not None or horizon_row_px is not None:
        values |= {"pitch_deg": pitch_deg, "horizon_row_px": horizon_row_px}
    values |= {k: v for k, v in (("height_m", height_m), ("horizontal_fov_deg", horizontal_fov_deg)) if v is not None}
    if not {"height_m", "horizontal_fov_deg"} <= values.keys():
        raise InputError("The check needs the camera's height and its horizontal field of view. Give both.")
    camera = validate_model(CameraSettings, values, "The camera")
    sources = list_sources(source, settings.columns, (), VIDEO_SUFFIXES)
    if output.suffix.lower() not in (".jpg", ".png"):
        raise InputError(f"{output}: the output must be a .jpg or .png file.")
    if output.resolve() in {item.path.resolve() for item in sources if item.path}:
        raise InputError(f"{output} is an input. Give another output file.")

    decoder = Decoder(read_image, continuous=False)
    if sources[0].path and is_video(sources[0].path):
        video = load_video_index(sources[0].path)
        camera = resolve_video_camera(video, camera, settings.lane_width_m)
        pixels = decoder.decode(replace(sources[0], frame_index=len(video.timestamps_s) // 2))
    else:
        pixels = decoder.decode(sources[len(sources) // 2])
        camera = resolve_image_camera(sources, camera, settings.lane_width_m)
    model = PinholeCamera.from_settings(camera, pixels.shape)
    window = model.find_window(settings.lane_width_m, camera.min_distance_m)
    if settings.anonymize:
        grid_top_row = model.project_to_image(np.array([0, GRID_LENGTH_M]))[1]
        pixels = blur_surroundings(pixels, True, road_mask=np.arange(len(pixels))[:, None] > grid_top_row)
    save_image(output, render_ground_grid(pixels, model, window))
    return CameraCheck(camera, window)
