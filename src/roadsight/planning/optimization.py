"""The choice of at most one option per asset under a budget per year: a multiple-choice, multiple knapsack problem."""

from dataclasses import dataclass

import numpy as np

from roadsight.core.arrays import Array

CORE_ASSET_COUNT = 100
"""A problem with more assets is reduced to this many undecided ones before the integer solve."""
MAX_EXACT_OPTION_COUNT = 200
RELATIVE_GAP = 1e-3
NODE_LIMIT = 500
"""Bounds the solve time. Unlike a time limit, it gives the same programme on every machine."""


@dataclass(frozen=True)
class Options:
    """Parallel arrays with one element per combination of asset, treatment and year."""

    asset_indices: Array
    year_indices: Array
    costs: Array
    """Whole numbers of cents, so that budgets are compared exactly."""
    benefits: Array

    def select_rows(self, indices: Array) -> "Options":
        return Options(
            self.asset_indices[indices], self.year_indices[indices], self.costs[indices], self.benefits[indices]
        )

    def sum_costs_by_year(self, year_count: int) -> Array:
        return np.bincount(self.year_indices, self.costs, year_count)


@dataclass(frozen=True)
class Selection:
    option_indices: Array
    benefit: float
    upper_bound: float
    """No selection within the budgets has a greater benefit."""


def select_optimal(options: Options, budgets: Array) -> Selection:
    """Maximise the total benefit. A small problem is solved exactly.

    For a large one, the linear relaxation prices each year's budget. An asset whose best choice at those prices is
    clear keeps that choice, and the MILP decides the others.
    """
    candidates = np.flatnonzero((options.costs <= budgets[options.year_indices]) & (options.benefits > 0))
    if not candidates.size:
        return Selection(candidates, 0, 0)
    feasible = options.select_rows(candidates)
    if np.unique(feasible.asset_indices).size <= CORE_ASSET_COUNT:
        relative_gap = 0 if candidates.size <= MAX_EXACT_OPTION_COUNT else RELATIVE_GAP
        selected, upper_bound = _solve_integer_problem(feasible, budgets, relative_gap)
    else:
        fixed, core, upper_bound = _reduce_to_core(feasible, budgets)
        remaining_budgets = budgets - feasible.select_rows(fixed).sum_costs_by_year(len(budgets))
        # The tolerance applies to the whole programme, of whose benefit the core may be a small part.
        core_fraction = 1 - feasible.benefits[fixed].sum() / upper_bound
        relative_gap = RELATIVE_GAP / max(core_fraction, 0.05)
        core_selected, _ = _solve_integer_problem(feasible.select_rows(core), remaining_budgets.clip(0), relative_gap)
        selected = np.r_[fixed, core[core_selected]]
    selected = _enforce_budgets(feasible, selected, budgets)
    benefit = float(feasible.benefits[selected].sum())
    return Selection(np.sort(candidates[selected]), benefit, max(benefit, upper_bound))


def select_worst_first(options: Options, budgets: Array, condition_indices: Array) -> Array:
    """Each year, give the assets in the worst condition their most effective affordable option.

    `condition_indices` holds the condition of each option's asset in that option's year.
    """
    remaining_budgets = budgets.tolist()
    selected: dict[int, int] = {}
    order = np.lexsort((-options.benefits, options.asset_indices, condition_indices, options.year_indices))
    ordered = options.select_rows(order)
    columns = (order, ordered.asset_indices, ordered.year_indices, ordered.costs)
    for option_index, asset_index, year_index, cost in zip(*(column.tolist() for column in columns), strict=True):
        if asset_index not in selected and cost <= remaining_budgets[year_index]:
            remaining_budgets[year_index] -= cost
            selected[asset_index] = option_index
    return np.array(sorted(selected.values()), int)


def _build_constraints(options: Options, budgets: Array) -> tuple[object, Array]:
    """Return A and b of A x <= b: a row per year, scaled by its budget, then a row per asset."""
    from scipy.sparse import csr_array

    asset_rows = np.unique(options.asset_indices, return_inverse=True)[1]
    columns, scales = np.arange(len(asset_rows)), budgets.clip(1) / 1e4
    matrix = csr_array(
        (
            np.r_[options.costs / scales[options.year_indices], np.ones(len(columns))],
            (np.r_[options.year_indices, len(budgets) + asset_rows], np.r_[columns, columns]),
        )
    )
    return matrix, np.r_[budgets / scales, np.ones(asset_rows.max() + 1)]


def _solve_integer_problem(options: Options, budgets: Array, relative_gap: float) -> tuple[Array, float]:
    from scipy.optimize import Bounds, LinearConstraint, milp

    matrix, limits = _build_constraints(options, budgets)
    scale = options.benefits.max() / 1e3
    result = milp(
        -options.benefits / scale,
        integrality=1,
        bounds=Bounds(0, 1),
        constraints=LinearConstraint(matrix, ub=limits),
        options={"mip_rel_gap": relative_gap, "node_limit": NODE_LIMIT},
    )
    return np.flatnonzero(result.x > 0.5), -result.mip_dual_bound * scale


def _reduce_to_core(options: Options, budgets: Array) -> tuple[Array, Array, float]:
    """Return the indices of the fixed options, those of the undecided assets' options, and the relaxation's bound."""
    from scipy.optimize import linprog

    matrix, limits = _build_constraints(options, budgets)
    scale = options.benefits.mean()
    result = linprog(-options.benefits / scale, A_ub=matrix, b_ub=limits, method="highs-ipm")
    asset_rows = np.unique(options.asset_indices, return_inverse=True)[1]
    is_selected = result.x > 1 - 1e-9
    # An asset's margin is the smallest loss, at the budget prices, of any change to its choice.
    margins = np.full(asset_rows.max() + 1, np.inf)
    changes = np.where(is_selected, -result.ineqlin.marginals[len(budgets) + asset_rows], result.lower.marginals)
    np.minimum.at(margins, asset_rows, changes)
    margins[asset_rows[~is_selected & (result.x > 1e-9)]] = -np.inf
    is_core = np.isin(asset_rows, np.argsort(margins, kind="stable")[:CORE_ASSET_COUNT])
    return np.flatnonzero(is_selected & ~is_core), np.flatnonzero(is_core), -result.fun * scale


def _enforce_budgets(options: Options, selected: Array, budgets: Array) -> Array:
    """Drop the least beneficial option of a year that exceeds its budget within the solver's tolerance."""
    while (is_exceeded := options.select_rows(selected).sum_costs_by_year(len(budgets)) > budgets).any():
        droppable = is_exceeded[options.year_indices[selected]]
        selected = np.delete(selected, np.where(droppable, options.benefits[selected], np.inf).argmin())
    return selected
