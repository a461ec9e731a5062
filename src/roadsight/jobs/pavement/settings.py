"""The settings that change a pavement prediction or its overlay."""

from pydantic import ValidationInfo, field_validator

from roadsight.core.settings import InferenceSettings
from roadsight.core.settings.capture import CameraSettings, Travel, ViewSetting
from roadsight.jobs.pavement.classes import CLASSES


class PavementSettings(InferenceSettings):
    mm_per_px: float | None
    mm_per_px_across: float | None
    travel: Travel
    view: ViewSetting
    camera: CameraSettings | None
    lane_width_m: float | None
    masks: bool
    thresholds: dict[str, float]

    @field_validator("lane_width_m")
    @classmethod
    def _drop_unused_lane_width(cls, lane_width_m: float | None, info: ValidationInfo) -> float | None:
        """Only a camera model uses it in inference, so without one it stays out of the cache key."""
        return lane_width_m if info.data.get("camera") else None

    @field_validator("thresholds")
    @classmethod
    def _validate_class_names(cls, thresholds: dict[str, float]) -> dict[str, float]:
        if unknown := thresholds.keys() - set(CLASSES):
            raise ValueError(f'"{min(unknown)}" is not one of {", ".join(CLASSES)}')
        return thresholds
