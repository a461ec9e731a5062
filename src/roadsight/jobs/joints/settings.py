"""The settings that change a joint prediction or its overlay."""

from roadsight.core.settings import InferenceSettings
from roadsight.core.settings.capture import Travel

MAX_AMBIGUOUS_ASPECT_RATIO = 1.5


class JointSettings(InferenceSettings):
    mm_per_px_across: float | None
    travel: Travel
    continuous: bool


def is_travel_ambiguous(travel: Travel, shape: tuple[int, ...]) -> bool:
    """Return whether `travel` leaves the axis to an image's long side, and `shape` is too near to square for that."""
    return travel in ("auto", "long_side") and max(shape) < MAX_AMBIGUOUS_ASPECT_RATIO * min(shape)
