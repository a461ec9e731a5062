"""Completes and checks the camera model before a run. The pitch and the bonnet are found in a sample of frames."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from roadsight.core.arrays import Array, Pixels
from roadsight.core.errors import InputError
from roadsight.core.frames import Source
from roadsight.core.settings.capture import CameraSettings
from roadsight.geometry import bonnet
from roadsight.geometry.camera import PinholeCamera
from roadsight.geometry.vanishing_point import estimate_orientation
from roadsight.io.images import convert_to_uint8, read_image
from roadsight.io.sources import collect_sources
from roadsight.io.video import VideoIndex, VideoReader, is_video
from roadsight.pipeline.probes import ProbeCache

SAMPLE_COUNT = 15
BURST_OFFSETS_S = np.arange(10) * 0.15
BURST_STARTS = (0, 0.25, 0.5, 0.75)
"""As fractions of a video's duration. The first burst in which the camera moves is searched for a bonnet."""


def resolve_video_camera(video: VideoIndex, camera: CameraSettings, lane_width_m: float | None) -> CameraSettings:
    """Raise InputError where the camera has no pitch, or does not see the road."""
    bursts = [
        np.unique(np.searchsorted(video.timestamps_s[:-1], start * video.duration_s + BURST_OFFSETS_S))
        for start in BURST_STARTS
    ]
    with closing(VideoReader(video.path, video.timestamps_s)) as reader:
        sample = _iterate_images(reader.read_frame, _select_sample(len(video.timestamps_s)))
        camera = _add_orientation(camera, video.size_px, sample)
        samples = (_iterate_images(reader.read_frame, burst) for burst in bursts)
        return _add_min_distance(camera, video.size_px, lane_width_m, samples)


def resolve_image_camera(
    sources: Sequence[Source], camera: CameraSettings, lane_width_m: float | None
) -> CameraSettings:
    """Raise InputError where the camera has no pitch, or does not see the road."""

    def read_source(index: int) -> Pixels:
        image = sources[index].image
        return read_image(image) if isinstance(image, Path) else convert_to_uint8(image)

    indices = _select_sample(len(sources))
    if (first := next(_iterate_images(read_source, indices), None)) is None:  # Each image gets its own error row.
        return camera
    shape = first.shape[:2]

    def iterate_sample() -> Iterator[Pixels]:
        return (pixels for pixels in _iterate_images(read_source, indices) if pixels.shape[:2] == shape)

    camera = _add_orientation(camera, shape, iterate_sample())
    return _add_min_distance(camera, shape, lane_width_m, [iterate_sample()])


def assign_image_camera(
    sources: Sequence[Source], camera: CameraSettings, lane_width_m: float | None, probes: ProbeCache
) -> Iterator[Source]:
    """Give the camera model to each source that is no video."""
    if images := collect_sources(source for source in sources if not is_video(source.path)):
        sample_paths = [images[index].path for index in _select_sample(len(images)).tolist()]
        resolve_camera = partial(resolve_image_camera, images, camera, lane_width_m)
        camera = probes.get_value(CameraSettings, sample_paths, (camera, lane_width_m), resolve_camera)
    for source in sources:
        yield source if is_video(source.path) else replace(source, record=source.record | {"camera": camera})


def _add_orientation(camera: CameraSettings, shape: tuple[int, ...], images: Iterable[Pixels]) -> CameraSettings:
    if camera.pitch_deg is not None or camera.horizon_row_px is not None:
        return camera
    if (estimate := estimate_orientation(PinholeCamera.from_settings(camera, shape), images)) is None:
        raise InputError(
            "The camera's pitch cannot be estimated, because the frames show no consistent vanishing point. "
            "Set pitch_deg or horizon_row_px in [camera]."
        )
    yaw_deg = camera.yaw_deg or float(np.clip(estimate.yaw_deg, -45, 45))
    return camera.model_copy(update={"pitch_deg": max(estimate.pitch_deg, -45), "yaw_deg": yaw_deg})


def _add_min_distance(
    camera: CameraSettings, shape: tuple[int, ...], lane_width_m: float | None, samples: Iterable[Iterable[Pixels]]
) -> CameraSettings:
    model = PinholeCamera.from_settings(camera, shape)
    window = model.find_window(lane_width_m, camera.min_distance_m)
    for images in () if camera.min_distance_m else samples:
        frames = [bonnet.reduce_frame(pixels) for pixels in images]
        if len(frames) >= bonnet.MIN_IMAGE_COUNT and bonnet.is_camera_moving(frames, model, window):
            distance_m = bonnet.find_bonnet_distance_m(frames, model, window)
            model.find_window(lane_width_m, distance_m)
            return camera.model_copy(update={"min_distance_m": distance_m})
    return camera


def _iterate_images(read: Callable[[int], Pixels], indices: Array) -> Iterator[Pixels]:
    for index in indices.tolist():
        with suppress(InputError):
            yield read(index)


def _select_sample(count: int) -> Array:
    return np.unique(np.linspace(0, count - 1, SAMPLE_COUNT).astype(int))
