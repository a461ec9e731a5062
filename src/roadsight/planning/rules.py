"""The interface between a job's `condition` module and the generic planning code."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from roadsight.core.results import Row
from roadsight.core.settings import Settings
from roadsight.planning.assets import Asset, Unassessed
from roadsight.planning.treatments import Catalogue

if TYPE_CHECKING:
    from roadsight.store.results import Survey


@dataclass(frozen=True)
class Sheet:
    """An output table."""

    columns: Sequence[str]
    rows: Sequence[Row]
    lines: Sequence[tuple[Row, Sequence[Sequence[Sequence[float]]]]] = ()
    """The features of the table's line layer: a row, and the longitude and latitude of each part's vertices."""


@dataclass(frozen=True)
class JobCondition:
    assets: Iterable[Asset]
    """They are read once."""
    unassessed: Sequence[Unassessed] = ()
    method: Sequence[str] = ()
    """Sentences that state how the assets were scored."""
    sheets: Mapping[str, Sheet] = field(default_factory=dict)


@dataclass(frozen=True)
class ConditionRules:
    assess: Callable[[Sequence["Survey"], Settings], JobCondition]
    """Takes the job's own surveys."""
    catalogue: Catalogue = Catalogue({}, {})
    """The job's default treatments and deterioration curves."""
    sheet_names: tuple[str, ...] = ()
    """The keys that `JobCondition.sheets` may have."""
    validate_settings: Callable[[Settings], None] = lambda _: None
    """Raises InputError, before a run starts, for an input file of `assess` that is invalid."""
    link_surveys: Callable[[Sequence["Survey"], Settings], Sequence["Survey"]] | None = None
    """Returns the surveys, in the same order, with one identity for each asset over all of them."""
