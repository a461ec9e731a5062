"""Settings that turn findings into severities, verdicts and priorities."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from roadsight.core.settings.capture import Positive
from roadsight.io.documents import StrictModel

Weight = Annotated[float, Field(ge=0)]
Percentage = Annotated[float, Field(ge=0, le=100)]


class SeverityBands(StrictModel):
    """Crack severity by mean width. A width on a limit takes the milder band."""

    standard: str
    """The name of the standard."""
    names: list[str]
    """The bands, mildest first."""
    limits_mm: list[Positive]
    """The upper limit of each band but the last."""

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        if len(self.names) != len(self.limits_mm) + 1 or self.limits_mm != sorted(self.limits_mm):
            raise ValueError("give rising limits_mm, and one more name than limits, mildest first")
        return self


ASTM_WIDTH_LIMITS_MM = (10, 75)
STANDARDS = {
    "ltpp": {"standard": "FHWA LTPP", "names": ["low", "moderate", "high"], "limits_mm": [6, 19]},
    "astm": {"standard": "ASTM D6433", "names": ["low", "medium", "high"], "limits_mm": list(ASTM_WIDTH_LIMITS_MM)},
}


class Thermal(StrictModel):
    concrete_range_c: tuple[float, float] = (-5, 35)
    """The design temperature range of a concrete deck. Set that of your own design code."""
    steel_range_c: tuple[float, float] = (-10, 50)
    """The design temperature range of a steel deck."""
    tight_pct: float = 10
    """The pre-setting is too tight at this percentage of capacity or less."""
    open_pct: float = 90
    """The pre-setting is too open at this percentage of capacity or more."""


class Ranking(StrictModel):
    """The weights of the priority points that order the repair list."""

    closed_joint: Weight = 100
    """The points of a closed joint."""
    tight_joint: Weight = 80
    """The points of a joint that is too tight."""
    open_joint: Weight = 65
    """The points of a joint that is too open."""
    worst_grade: Weight = 90
    """The points of a defect of the worst grade."""
    worst_section: Weight = 75
    """The points that a section approaches as its damage grows."""
    worsening: Weight = 10
    """The further points of an asset that is significantly worsening."""
    crack_per_m: Weight = 0.5
    """The damage of a metre of crack, for each step of severity."""
    alligator_per_m2: Weight = 3
    """The damage of a square metre of alligator cracking."""
    pothole: Weight = 15
    """The damage of a pothole."""
    patch_per_m2: Weight = 0.3
    """The damage of a square metre of patching."""
    horizon_years: Positive = 5
    """A sound joint gets points if its trend reaches a limit within this time."""


class TreatmentSettings(StrictModel):
    """A treatment rule. A key that is omitted keeps the value of the built-in rule of the same name."""

    asset_type: str | None = None
    """The type of asset that it treats."""
    quantity: str | None = None
    """The quantity that it is priced by."""
    unit_cost: Annotated[float, Field(ge=0, le=1e12)] | None = None
    """The cost of one unit of the quantity."""
    recovery: Annotated[float, Field(ge=0, le=1)] | None = None
    """The fraction that it recovers of the index points lost to what it treats."""
    min_index: Percentage | None = None
    """The lowest condition index at which it applies."""
    max_index: Percentage | None = None
    """The highest condition index at which it applies."""
    verdicts: tuple[str, ...] | None = None
    """The verdicts at which it applies. An empty list means all."""
    safety: bool | None = None
    """Whether it is funded before all other work."""
    enabled: bool | None = None
    """Whether it may be chosen."""


class DeteriorationSettings(StrictModel):
    """The curve index = 100 (1 - (age / life_years) ^ exponent). A key that is omitted keeps its built-in value."""

    life_years: Annotated[float, Field(ge=1, le=1000)] | None = None
    """The age at which the index reaches 0."""
    exponent: Annotated[float, Field(ge=0.1, le=10)] | None = None
    """1 gives a constant loss, and more than 1 an accelerating loss."""
    weight: Annotated[float, Field(gt=0, le=1e9)] | None = None
    """The weight in the network's condition of one asset, or of one square metre of road."""


class PlanSettings(StrictModel):
    currency: str = "USD"
    """The label of the budget and the costs. Nothing is converted."""
    treatments: dict[str, TreatmentSettings] = {}
    """Changed or additional treatment rules, by name."""
    deterioration: dict[str, DeteriorationSettings] = {}
    """Changed deterioration curves, by asset type."""


class ConditionSettings(StrictModel):
    severity: SeverityBands = Field("ltpp", validate_default=True)  # type: ignore[assignment]
    """Crack severity by mean width: `"ltpp"` (FHWA LTPP, 6 and 19 mm), `"astm"` (ASTM D6433, 10 and 75 mm), or a table
    of `standard`, `names` and `limits_mm`. A width on a limit takes the milder band."""
    section_length_m: float = Field(100, ge=1)
    """The length of a road section, where the centre line has no segment ids."""
    split_segments: bool = False
    """Whether the centre line's segments are divided at `section_length_m`. Those over 2 km always are."""
    min_coverage_pct: float = Field(30, gt=0, le=100)
    """The percentage of a section's length that must be measured for a PCI."""
    other_distresses: Path | None = None
    """A table of distresses that images do not show, such as rutting, in the format of `roadsight pci`."""
    thermal: Thermal = Field(default_factory=Thermal)
    """The limits of the thermal check of joints."""
    ranking: Ranking = Field(default_factory=Ranking)
    """The weights of the repair list."""
    plan: PlanSettings = Field(default_factory=PlanSettings)
    """The treatments, costs and deterioration of `roadsight plan`."""

    @field_validator("severity", mode="before")
    @classmethod
    def _resolve_standard(cls, value: object) -> object:
        if isinstance(value, str) and value not in STANDARDS:
            raise ValueError("give ltpp, astm, or a table of standard, names and limits_mm")
        return STANDARDS[value] if isinstance(value, str) else value
