"""A conditional logit's probabilities, given how many rows of each stratum have the outcome."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from .._kernels.passes.conditional import conditional_probabilities
from .._types import Array, Floats
from ..data.block import Block, column
from ..errors import InputError
from ..solvers.conditional import Strata, check_states, group_rows
from .estimate import Estimate, tested
from .index import along
from .margins import Request, average_effects
from .record import Record, Spec, working_covariance

# A central difference with this step in the indices is good to about 1e-10.
_STEP = 1e-5
# Probabilities this near to 0 or 1 have no effects to speak of, and still have a finite logit.
_CERTAIN = 1e-15


def working_columns(record: Record, spec: Spec, block: Block) -> Floats:
    """The gradient of the rows' index in each working parameter."""
    assert record.columns is not None
    return along(record, spec, block, list(record.columns.whitener[0].T))


class MatchedSets(NamedTuple):
    """The complete rows by stratum, and all rows' indices."""

    strata: Strata
    indices: Floats

    def probabilities(self, change: Floats | float = 0.0) -> Floats:
        """With the indices moved by ``change``. NaN for incomplete rows."""
        rows, sizes, successes = self.strata
        found = np.full(len(self.indices), np.nan)
        if len(rows):
            found[rows] = conditional_probabilities((self.indices + change)[rows], sizes, successes)
        return found

    def slopes(self, direction: Floats) -> Floats:
        """The probabilities' derivatives as the indices move along a direction."""
        direction = np.nan_to_num(direction)
        step = _STEP / (np.abs(direction).max(initial=0) or 1)
        above, below = (self.probabilities(side * step * direction) for side in (1, -1))
        return (above - below) / (2 * step)


def matched_sets(
    codes: Array, index: Floats, successes: Floats | int, freq: Floats | None
) -> MatchedSets:
    """``successes`` is the number in every stratum, or the rows' outcomes.

    ``freq`` repeats rows.
    """
    complete = (codes >= 0) & ~np.isnan(index + successes)
    if np.ndim(successes) and (wrong := complete & ~np.isin(successes, (0, 1))).any():
        raise InputError(f"The outcomes must be 0 or 1, and row {wrong.argmax()} has another.")
    outcomes = np.asarray(successes) == 1 if np.ndim(successes) else np.zeros(len(index), bool)
    strata = group_rows(np.where(complete, codes, -1), outcomes, freq, informative=False)
    if not np.ndim(successes):
        if (strata.sizes < successes).any():
            raise InputError(f"A stratum has fewer than {successes} complete rows to choose from.")
        strata = strata._replace(successes=np.full(len(strata.sizes), successes, np.int64))
        check_states(strata.successes, strata.sizes - strata.successes)
    return MatchedSets(strata, index)


def own_effects(
    record: Record, spec: Spec, data: Any, request: Request, block: Block, sets: MatchedSets
) -> Estimate[Floats]:
    """The marginal effects of each row's regressors on its own probability.

    Its logit is the row's index plus a term that depends on the other rows alone, so these are the
    effects of a logit with that offset. The offset moves with the parameters, and so the gradient
    is taken by differences.
    """
    rows, sizes, successes = sets.strata
    decided = rows[np.repeat((successes == 0) | (successes == sizes), sizes)]
    theta, working = record.theta[0], working_columns(record, spec, block)

    def effects(move: Floats) -> Estimate[Floats]:
        change = move @ working
        chance = np.clip(sets.probabilities(change), _CERTAIN, 1 - _CERTAIN)
        offset = (
            np.log(chance / (1 - chance)) - sets.indices - change + column(block, "offset", 0.0)
        )
        offset[decided] = np.nan
        wanted = request.wanted._replace(roles={**request.wanted.roles, "offset": offset})
        moved = record._replace(theta=(theta + move)[None])
        return average_effects(moved, spec, data, request._replace(wanted=wanted))

    found = effects(0 * theta)
    gradient = np.zeros((len(found.estimate), len(theta)))
    assert record.columns is not None
    with warnings.catch_warnings(action="ignore"):  # they have been given once
        for j in np.flatnonzero(record.columns.used[0]):
            move = _STEP * (np.arange(len(theta)) == j)
            gradient[:, j] = (effects(move).estimate - effects(-move).estimate) / (2 * _STEP)
    se = working_covariance(record, spec).standard_errors(np.nan_to_num(gradient))
    return tested(
        found.estimate, se + 0 * found.estimate, np.inf, request.level, found.names,
        labels=found.labels, quantity=found.quantity,
    )  # fmt: skip
