"""The work programme for a yearly budget, and the network condition that it leads to."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from roadsight.core.arrays import Array
from roadsight.core.settings.condition import PlanSettings
from roadsight.planning.assets import Asset
from roadsight.planning.assumptions import describe_assumptions
from roadsight.planning.optimization import Options, select_optimal, select_worst_first
from roadsight.planning.treatments import Catalogue


@dataclass(frozen=True)
class WorkItem:
    """A row of work_program.csv. `year` counts from 1."""

    year: int
    asset_id: str
    treatment: str
    quantity: float
    unit: str
    cost: float
    unit_cost: float
    cost_source: str
    """`example` or `settings`."""
    is_safety_item: bool
    kind: str
    title: str


@dataclass(frozen=True)
class BillLine:
    year: int
    treatment: str
    quantity: float
    unit: str
    unit_cost: float
    cost: float
    cost_source: str


@dataclass(frozen=True)
class UnfundedItem:
    """A safety treatment that no year can pay for, or an asset on the repair list that gets no work."""

    asset_id: str
    title: str
    treatment: str | None
    cost: float | None
    is_safety_item: bool
    reason: str


@dataclass(frozen=True)
class WorkProgram:
    budget: float
    years: int
    currency: str
    uses_example_costs: bool
    items: tuple[WorkItem, ...]
    bill: tuple[BillLine, ...]
    spending: tuple[float, ...]
    forecast: dict[str, list[float]]
    """The network's condition index now and at the end of each year, for `optimized`, `worst_first` and `none`.
    The lists are empty where no asset has an index."""
    unfunded: tuple[UnfundedItem, ...]
    assumptions: tuple[str, ...]
    optimality_gap: float
    """The fraction by which the programme's benefit may fall short of the best possible."""


@dataclass(frozen=True)
class _Candidates:
    """Parallel arrays with one element for each pair of an asset and a treatment that its quantities allow."""

    asset_indices: Array
    names: Array
    quantities: Array
    costs: Array
    """In cents."""
    recoveries: Array
    index_losses: Array
    min_indices: Array
    max_indices: Array
    is_safety: Array

    def compute_gains(self, selection: Array | int, condition_indices: Array) -> Array:
        return self.recoveries[selection] * np.minimum(self.index_losses[selection], 100 - condition_indices)

    def is_eligible(self, selection: Array, condition_indices: Array) -> Array:
        return (condition_indices >= self.min_indices[selection]) & (condition_indices <= self.max_indices[selection])


class _Network:
    """The deterioration of the assets. An asset without a condition index has no weight."""

    def __init__(self, assets: Sequence[Asset], catalogue: Catalogue) -> None:
        values = np.tile([0.0, 1, 1, 0], (len(assets), 1))
        for row, asset in zip(values, assets, strict=True):
            if asset.work and asset.work.condition_index is not None:
                model = catalogue.asset_types[asset.work.asset_type]
                row[:] = asset.work.condition_index, model.life_years, model.exponent, model.weight * asset.work.size
        self.condition_indices, self.life_years, self.exponents, self.weights = values.T

    def project_indices(self, asset_indices: Array, gains: Array) -> Array:
        """Return the index (assets, years + 1) now and after each year. `gains` (assets, years) apply at its start."""
        life_years, exponents = self.life_years[asset_indices], self.exponents[asset_indices]
        history = [self.condition_indices[asset_indices]]
        for year_gains in gains.T:
            life_fractions = (1 - (history[-1] + year_gains).clip(0, 100) / 100) ** (1 / exponents) + 1 / life_years
            history.append(100 * (1 - life_fractions.clip(max=1) ** exponents))
        return np.column_stack(history)

    def forecast_mean_index(self, gains: Array) -> list[float]:
        if not self.weights.any():
            return []
        return np.average(self.project_indices(np.arange(len(gains)), gains), 0, self.weights).round(2).tolist()


def build_program(
    assets: Sequence[Asset], catalogue: Catalogue, settings: PlanSettings, budget: float, years: int, scope: str = ""
) -> WorkProgram:
    """Fund the safety treatments in the order of `assets`, then maximise the network's mean condition.

    `scope` says what the surveys did and did not judge, and is listed with the assumptions.
    """
    catalogue = catalogue.apply_settings(settings)
    network, candidates = _Network(assets, catalogue), _list_candidates(assets, catalogue, budget, years)
    budgets = np.full(years, float(math.floor(round(budget * 100, 4))))
    no_gains = np.zeros((len(assets), years))
    safety_years, safety_gains, budgets = _schedule_safety_work(candidates, network, budgets)
    options, candidate_indices, start_indices = _list_options(candidates, network, safety_gains)
    selection = select_optimal(options, budgets)

    def forecast_options(selected: Array) -> list[float]:
        gains = safety_gains.copy()
        gains[options.asset_indices[selected], options.year_indices[selected]] += candidates.compute_gains(
            candidate_indices[selected], start_indices[selected]
        )
        return network.forecast_mean_index(gains)

    selected = selection.option_indices
    year_indices = safety_years | dict(zip(candidate_indices[selected], options.year_indices[selected], strict=True))
    owner_priced = {name for name, rule in settings.treatments.items() if rule.unit_cost is not None}
    items = _list_work_items(assets, catalogue, candidates, year_indices, owner_priced)
    return WorkProgram(
        budget,
        years,
        settings.currency,
        uses_example_costs=not owner_priced.issuperset(candidates.names),
        items=tuple(items),
        bill=_build_bill(items),
        spending=tuple(round(sum(item.cost for item in items if item.year == year), 2) for year in range(1, years + 1)),
        forecast={
            "optimized": forecast_options(selected),
            "worst_first": forecast_options(select_worst_first(options, budgets, start_indices)),
            "none": network.forecast_mean_index(no_gains),
        },
        unfunded=_list_unfunded(assets, candidates, year_indices, candidate_indices, budget),
        assumptions=(
            *filter(None, [scope]),
            *describe_assumptions(assets, catalogue, owner_priced, settings.currency),
        ),
        optimality_gap=1 - selection.benefit / selection.upper_bound if selection.upper_bound else 0,
    )


def _list_candidates(assets: Sequence[Asset], catalogue: Catalogue, budget: float, years: int) -> _Candidates:
    rows = []
    for asset_index, work in enumerate(asset.work for asset in assets):
        for name, rule in catalogue.treatments.items():
            if (
                work
                and work.asset_type == rule.asset_type
                and (quantity := round(work.quantities.get(rule.quantity, 0), 2))
                and (not rule.verdicts or work.verdict in rule.verdicts)
                and (rule.safety or work.condition_index is not None)
            ):
                loss = work.index_losses.get(rule.quantity, 100)
                limits = (0, 100) if work.condition_index is None else (rule.min_index, rule.max_index)
                for lot in _divide_into_lots(quantity, rule.unit_cost, budget, years) if rule.safety else [quantity]:
                    cost, recovery = round(lot * rule.unit_cost * 100), rule.recovery * lot / quantity
                    rows.append((asset_index, name, lot, cost, recovery, loss, *limits, rule.safety))
    columns = np.array(rows, object).reshape(-1, len(fields(_Candidates))).T
    types = (int, object, float, float, float, float, float, float, bool)
    return _Candidates(*(column.astype(dtype) for column, dtype in zip(columns, types, strict=True)))


def _divide_into_lots(quantity: float, unit_cost: float, budget: float, years: int) -> list[float]:
    """Divide work that exceeds one year's budget into whole units that each year can pay for, and a remainder."""
    if quantity * unit_cost <= budget or unit_cost > budget:
        return [quantity]
    lot = budget // unit_cost
    lot_count = min(years, int(quantity // lot))
    remainder = round(quantity - lot * lot_count, 2)
    return [lot] * lot_count + ([remainder] if remainder else [])


def _schedule_safety_work(
    candidates: _Candidates, network: _Network, budgets: Array
) -> tuple[dict[int, int | None], Array, Array]:
    """Give each safety treatment the first year that can pay for it.

    Returns the year index (None if unfunded) by candidate index, the gains (assets, years) and the remaining budgets.
    """
    budgets, gains = budgets.copy(), np.zeros((len(network.weights), len(budgets)))
    untreated = network.project_indices(np.arange(len(gains)), gains)
    is_due = candidates.is_eligible(np.arange(len(candidates.names)), untreated[candidates.asset_indices, 0])
    year_indices: dict[int, int | None] = {}
    for index in np.flatnonzero(candidates.is_safety & is_due).tolist():
        year_index = year_indices[index] = next(iter(np.flatnonzero(budgets >= candidates.costs[index]).tolist()), None)
        if year_index is not None:
            budgets[year_index] -= candidates.costs[index]
            cell = candidates.asset_indices[index], year_index
            gains[cell] += candidates.compute_gains(index, untreated[cell])
    return year_indices, gains, budgets


def _list_options(candidates: _Candidates, network: _Network, safety_gains: Array) -> tuple[Options, Array, Array]:
    """Return the options, each one's candidate index, and its asset's condition index at the start of its year."""
    baseline = network.project_indices(np.arange(len(safety_gains)), safety_gains)
    start_indices = (baseline[:, :-1] + safety_gains).clip(max=100)[candidates.asset_indices]
    is_eligible = candidates.is_eligible(np.arange(len(start_indices))[:, None], start_indices)
    indices, year_indices = np.nonzero(is_eligible & ~candidates.is_safety[:, None])
    asset_indices, start_indices = candidates.asset_indices[indices], start_indices[indices, year_indices]
    gains = safety_gains[asset_indices]
    gains[np.arange(len(gains)), year_indices] += candidates.compute_gains(indices, start_indices)
    benefits = network.weights[asset_indices] * (
        network.project_indices(asset_indices, gains) - baseline[asset_indices]
    ).sum(1)
    useful = np.flatnonzero(benefits > 1e-6)
    options = Options(asset_indices, year_indices, candidates.costs[indices], benefits).select_rows(useful)
    return options, indices[useful], start_indices[useful]


def _list_work_items(
    assets: Sequence[Asset],
    catalogue: Catalogue,
    candidates: _Candidates,
    year_indices: dict[int, int | None],
    owner_priced: set[str],
) -> list[WorkItem]:
    """Return the candidates that have a year index, in order of year."""
    items = []
    for index, year_index in year_indices.items():
        if year_index is None:
            continue
        asset, name = assets[candidates.asset_indices[index]], str(candidates.names[index])
        treatment = catalogue.treatments[name]
        items.append(
            WorkItem(
                year=int(year_index) + 1,
                asset_id=asset.asset_id,
                treatment=name,
                quantity=float(candidates.quantities[index]),
                unit=catalogue.get_unit(name),
                cost=float(candidates.costs[index]) / 100,
                unit_cost=treatment.unit_cost,
                cost_source="settings" if name in owner_priced else "example",
                is_safety_item=treatment.safety,
                kind=asset.kind,
                title=asset.title,
            )
        )
    return sorted(items, key=lambda item: item.year)


def _build_bill(items: Sequence[WorkItem]) -> tuple[BillLine, ...]:
    groups: dict[tuple[int, str], list[WorkItem]] = defaultdict(list)
    for item in items:
        groups[item.year, item.treatment].append(item)
    return tuple(
        BillLine(
            year,
            treatment,
            round(sum(item.quantity for item in group), 2),
            group[0].unit,
            group[0].unit_cost,
            round(sum(item.cost for item in group), 2),
            group[0].cost_source,
        )
        for (year, treatment), group in sorted(groups.items())
    )


def _list_unfunded(
    assets: Sequence[Asset],
    candidates: _Candidates,
    year_indices: dict[int, int | None],
    option_candidates: Array,
    budget: float,
) -> tuple[UnfundedItem, ...]:
    def build_item(index: int) -> UnfundedItem:
        asset, cost = assets[candidates.asset_indices[index]], float(candidates.costs[index]) / 100
        is_safety = bool(candidates.is_safety[index])
        competitor = "more urgent safety work" if is_safety else "safety work and work with more benefit for its cost"
        reason = "It costs more than one year's budget." if cost > budget else f"The budget goes to {competitor}."
        return UnfundedItem(asset.asset_id, asset.title, str(candidates.names[index]), cost, is_safety, reason)

    unfunded = [build_item(index) for index, year_index in year_indices.items() if year_index is None]
    scheduled_assets = {candidates.asset_indices[index] for index in year_indices}
    by_falling_cost = sorted(set(option_candidates.tolist()), key=lambda index: -candidates.costs[index])
    cheapest = {candidates.asset_indices[index]: index for index in by_falling_cost}
    for asset_index, asset in enumerate(assets):
        if asset.points <= 0 or asset_index in scheduled_assets:
            continue
        if asset_index in cheapest:
            unfunded.append(build_item(cheapest[asset_index]))
        else:
            is_judged = asset.work and asset.work.condition_index is not None
            unjudged_reason = f"It has no condition index to plan by. {asset.note or asset.why}"
            reason = "No treatment rule applies to it." if is_judged else unjudged_reason
            unfunded.append(UnfundedItem(asset.asset_id, asset.title, None, None, asset.is_safety_item, reason))
    return tuple(unfunded)
