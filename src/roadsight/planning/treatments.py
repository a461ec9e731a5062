"""Treatment rules and deterioration curves: each job's defaults, with the owner's settings applied."""

from collections.abc import Collection, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace

from roadsight.core.errors import InputError
from roadsight.core.settings.condition import PlanSettings


@dataclass(frozen=True, slots=True)
class WorkBasis:
    """What the treatment rules know of an asset."""

    asset_type: str
    condition_index: float | None
    """From 0 to 100, of the part that was judged. With None, only safety treatments apply."""
    quantities: Mapping[str, float]
    size: float = 1
    """The asset's weight in the network's condition is its size times the `weight` of its type."""
    verdict: str | None = None
    index_losses: Mapping[str, float] = field(default_factory=dict)
    """The index points lost to the distress behind a quantity. Any other quantity stands for the whole loss."""


@dataclass(frozen=True)
class Treatment:
    """A rule. The fields are those of `TreatmentSettings`."""

    asset_type: str
    quantity: str
    unit_cost: float
    recovery: float
    min_index: float = 0
    max_index: float = 100
    verdicts: tuple[str, ...] = ()
    safety: bool = False
    enabled: bool = True


@dataclass(frozen=True)
class AssetType:
    """The quantities of a type of asset, and its deterioration: index = 100 (1 - (age / life_years) ^ exponent)."""

    units: Mapping[str, str]
    """The unit of each quantity that a treatment may be priced by."""
    verdicts: tuple[str, ...]
    life_years: float
    exponent: float
    weight: float
    size_unit: str = ""
    """The unit of `WorkBasis.size`. Empty where every asset has the size 1."""


@dataclass(frozen=True)
class Catalogue:
    asset_types: Mapping[str, AssetType]
    treatments: Mapping[str, Treatment]

    def get_unit(self, treatment_name: str) -> str:
        treatment = self.treatments[treatment_name]
        return self.asset_types[treatment.asset_type].units[treatment.quantity]

    def apply_settings(self, settings: PlanSettings) -> "Catalogue":
        """Return the enabled treatments and the asset types, with the keys that `settings` gives replaced."""
        asset_types, treatments = dict(self.asset_types), dict(self.treatments)
        for name, overrides in settings.deterioration.items():
            _check_choice(f"plan.deterioration.{name}", name, asset_types)
            asset_types[name] = replace(asset_types[name], **overrides.model_dump(exclude_none=True))
        for name, rule in settings.treatments.items():
            key, values = f"plan.treatments.{name}", rule.model_dump(exclude_none=True)
            missing = [item.name for item in fields(Treatment) if item.default is MISSING and item.name not in values]
            if name not in treatments and missing:
                raise InputError(
                    f"Settings, key {key}: a new treatment needs {', '.join(missing)}. "
                    f"The existing treatments are {', '.join(self.treatments)}."
                )
            treatment = replace(treatments[name], **values) if name in treatments else Treatment(**values)
            _check_choice(f"{key}.asset_type", treatment.asset_type, asset_types)
            _check_choice(f"{key}.quantity", treatment.quantity, asset_types[treatment.asset_type].units)
            for verdict in treatment.verdicts:
                _check_choice(f"{key}.verdicts", verdict, asset_types[treatment.asset_type].verdicts)
            if treatment.min_index > treatment.max_index:
                raise InputError(
                    f"Settings, key {key}: min_index {treatment.min_index:g} exceeds max_index {treatment.max_index:g}."
                )
            treatments[name] = treatment
        return Catalogue(asset_types, {name: treatment for name, treatment in treatments.items() if treatment.enabled})


def _check_choice(key: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f'Settings, key {key}: "{value}" is not one of {", ".join(choices) or "the valid values"}.')
