"""The settings of a run. They are stored with it, and docs/settings.md is generated from their docstrings."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError

from roadsight.core.errors import InputError
from roadsight.core.settings.capture import CaptureSettings
from roadsight.core.settings.condition import ConditionSettings, Ranking, SeverityBands, Thermal
from roadsight.core.settings.location import LocationSettings
from roadsight.io.documents import Model, StrictModel, read_toml, validate_model

__all__ = [
    "InferenceSettings",
    "Ranking",
    "Settings",
    "SeverityBands",
    "Thermal",
    "iterate_setting_paths",
    "load_settings",
    "map_setting_paths",
    "override_settings",
]


class Settings(ConditionSettings, LocationSettings, CaptureSettings):
    """The keys of a settings file. An unknown key or an invalid value raises `InputError`."""

    masks: bool = False
    """Whether a mask is written for every frame."""
    thresholds: dict[str, Annotated[float, Field(gt=0, lt=1)]] = {}
    """A probability threshold for any class, in place of the model's."""
    title: str = "Inspection report"
    """The title of the report."""
    map_tiles: str | None = Field(None, pattern=r"^https?://")
    """A tile URL with `{z}/{x}/{y}`. The report then fetches tiles when it is opened; credit their source as its terms
    require."""
    columns: dict[str, str] = {}
    """Column aliases for every table and layer, as `asset_id = "Bridge No"`."""
    classes: dict[str, str] = {}
    """Class aliases for `train` and `evaluate`, as `their_code = "crack"` or `"ignore"`."""

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError.from_validation("Settings", error) from None

    # Without this marker pydantic routes `model_validate` through `__init__`, and errors lose their file name.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]


class InferenceSettings(StrictModel):
    """The base class of the settings that a predictor receives.

    A predictor has access to no other setting, so the values of these fields form its cache key. Each field has the
    name of a field of `Settings`.
    """

    @classmethod
    def select_from(cls, settings: Settings) -> Self:
        return validate_model(cls, {name: getattr(settings, name) for name in cls.model_fields}, "Settings")


def load_settings(source: Settings | str | Path | None = None, **overrides: object) -> Settings:
    """Load settings from a TOML file, and apply the `overrides` that are set. Paths are relative to the file."""
    if isinstance(source, str | Path):
        file = Path(source)
        source = map_setting_paths(
            validate_model(Settings, read_toml(file), file.name),
            lambda path: file.parent / str(path).replace("\\", "/"),
        )
    set_overrides = {key: value for key, value in overrides.items() if value is not None and value is not False}
    return validate_model(Settings, (source.model_dump() if source else {}) | set_overrides, "The call")


def override_settings(base: Settings, source: Settings | str | Path) -> Settings:
    """Return `base` with the keys that `source` gives, at any depth. The other keys of a table retain their values."""
    overrides = load_settings(source).model_dump()
    given_keys = source.model_dump(exclude_unset=True) if isinstance(source, Settings) else read_toml(Path(source))
    return validate_model(Settings, _merge_tables(base.model_dump(), overrides, given_keys), "The settings")


def _merge_tables(base: dict[str, Any], overrides: dict[str, Any], given_keys: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merge_tables(base[key], overrides[key], nested_keys)
        if isinstance(nested_keys, dict) and isinstance(base.get(key), dict)
        else overrides[key]
        for key, nested_keys in given_keys.items()
    }


def map_setting_paths(settings: Model, convert: Callable[[Path], Path]) -> Model:
    """Return `settings` with `convert` applied to each path, at any depth."""
    updates: dict[str, object] = {}
    for name, value in settings:
        if isinstance(value, Path):
            updates[name] = convert(value)
        elif isinstance(value, StrictModel):
            updates[name] = map_setting_paths(value, convert)
    return settings.model_copy(update=updates)


def iterate_setting_paths(settings: StrictModel) -> Iterator[Path]:
    """Yield the input files that `settings` names, at any depth."""
    for _, value in settings:
        if isinstance(value, Path):
            yield value
        elif isinstance(value, StrictModel):
            yield from iterate_setting_paths(value)
