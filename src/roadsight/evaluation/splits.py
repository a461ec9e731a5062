"""Validation splits that never divide a group."""

from collections.abc import Sequence

import numpy as np

from roadsight.core.arrays import Array

CANDIDATE_COUNT = 300


def split_validation_groups(groups: Sequence[str], strata: Array, fraction: float, seed: int = 0) -> Array:
    """Return the validation mask: of many random sets of groups, the one nearest to `fraction` of each stratum.

    `strata` is (rows, strata) of 0 and 1. With a single group, nothing is held out.
    """
    _, group_indices = np.unique(groups, return_inverse=True)
    count = int(group_indices.max()) + 1
    if count < 2:
        return np.zeros(len(groups), bool)
    totals = np.zeros((count, strata.shape[1] + 1))
    np.add.at(totals, group_indices, np.c_[strata, np.ones(len(groups))])
    totals = totals[:, totals.any(0)] / totals.sum(0)[totals.any(0)]
    rng = np.random.default_rng(seed)
    candidates = [rng.permutation(count)[: max(1, round(count * fraction))] for _ in range(CANDIDATE_COUNT)]
    return np.isin(
        group_indices, min(candidates, key=lambda candidate: float(((totals[candidate].sum(0) - fraction) ** 2).sum()))
    )


def assign_group_folds(groups: Sequence[str], strata: Array, count: int) -> Array:
    """Return each row's fold index. With fewer groups than `count`, some folds are empty."""
    folds, names = np.zeros(len(groups), int), np.array(groups)
    for fold in range(count - 1, 0, -1):
        unassigned = np.flatnonzero(folds == 0)
        is_selected = split_validation_groups(names[unassigned].tolist(), strata[unassigned], 1 / (fold + 1))
        folds[unassigned[is_selected]] = fold
    return folds
