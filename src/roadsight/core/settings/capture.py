"""Settings that describe the camera and how frames were captured."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from roadsight.io.documents import StrictModel

Positive = Annotated[float, Field(gt=0)]
Travel = Literal["auto", "long_side", "vertical", "horizontal"]
ViewSetting = Literal["auto", "top_down", "forward"]


def is_travel_vertical(travel: Travel, shape: tuple[int, ...], default: Travel = "long_side") -> bool:
    """Return whether travel runs along the first axis of an image of `shape`. `default` stands in for "auto"."""
    travel = default if travel == "auto" else travel
    return travel == "vertical" or (travel == "long_side" and shape[0] >= shape[1])


class CameraSettings(StrictModel):
    """A pinhole camera that looks along the direction of travel."""

    height_m: Positive
    """The height of the lens above the road."""
    pitch_deg: float | None = Field(None, ge=-45, le=90)
    """The angle of the optical axis below the horizontal. By default it is estimated from the vanishing point."""
    horizontal_fov_deg: float = Field(gt=0, lt=180)
    """The horizontal field of view of the upright image."""
    horizon_row_px: float | None = None
    """The image row of the horizon on a level road, in place of `pitch_deg`."""
    yaw_deg: float = Field(0, ge=-45, le=45)
    """The angle of the optical axis to the right of the direction of travel."""
    offset_m: float = Field(0, ge=-10, le=10)
    """The distance of the lens to the right of the lane's centre."""
    min_distance_m: Positive | None = None
    """The distance ahead at which measurement starts. Set it where the bonnet hides the nearest road."""

    @model_validator(mode="after")
    def _validate_single_pitch(self) -> Self:
        if self.pitch_deg is not None and self.horizon_row_px is not None:
            raise ValueError("pitch_deg and horizon_row_px both set the pitch. Give only one")
        return self


class CaptureSettings(StrictModel):
    mm_per_px: Positive | None = None
    """The size of a pixel along travel, for frames whose table gives none."""
    mm_per_px_across: Positive | None = None
    """The size of a pixel across travel. By default it equals the size along travel."""
    travel: Travel = "auto"
    """The direction of travel in the image. `"auto"` is vertical in pavement frames, and the long side of a scan."""
    view: ViewSetting = "auto"
    """The view of all pavement frames. `"auto"` recognizes it. A `camera` takes precedence."""
    continuous: bool = False
    """Whether consecutive files form one strip."""
    camera: CameraSettings | None = None
    """The camera model of forward views."""
    video_start_time: datetime | None = None
    """The time of a video's first frame, in place of the time in the file."""
    frame_spacing_m: Positive | None = None
    """The distance travelled between the frames taken from a video. By default consecutive frames overlap."""
    lane_width_m: float | None = Field(None, ge=0.5, le=15)
    """The width of the surveyed lane. A forward camera measures 3.6 m by default."""
    anonymize: bool = True
    """Whether the images that are written are blurred outside the road surface, to hide faces and number plates."""
