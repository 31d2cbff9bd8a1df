"""The results of maximum likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._types import Floats
from ..analysis.contrasts import Covariance
from ..data.block import Block, column
from ..families.records import Mean, Smooth
from .fit import Fit
from .regression import RegressionFit
from .solution import Climb


class Iteration(NamedTuple):
    """A point of the search. The decrement is twice the gain that its step promises."""

    loglik: float
    decrement: float
    step: float


@dataclass(frozen=True, eq=False, repr=False)
class MaximumLikelihood(Fit):
    """What every likelihood's result has."""

    @property
    def _climb(self) -> Climb:
        assert self._solution.climb is not None
        return self._solution.climb

    @property
    def loglik(self) -> float:
        """The log-likelihood at its maximum, with all its constants."""
        return float(self._climb.loglik[0])

    @property
    def iterations(self) -> int:
        """The Newton steps taken on all the rows."""
        return int(self._climb.iterations[0])

    @property
    def trace(self) -> tuple[Iteration, ...]:
        """The start, and the point after each step."""
        return tuple(Iteration(*row) for row in self._climb.trace[0].tolist() if row[0] == row[0])

    def _facts(self) -> list[tuple[str, str]]:
        return [*super()._facts(), ("Iterations", str(self.iterations))]


@dataclass(frozen=True, eq=False, repr=False)
class CustomFit(MaximumLikelihood):
    """The result of ``mle``."""

    @property
    def _covariance(self) -> Covariance:
        return super()._covariance._replace(common=0)


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodFit(MaximumLikelihood, RegressionFit):
    """The result of a likelihood with regressors."""


def _censored_mean(left: Any, right: Any, index: Floats, extra: float) -> Smooth:
    """E min(max(index + sigma e, left), right) for a standard normal e."""
    from scipy.special import ndtr

    sigma = np.exp(extra)
    low, high = (left - index) / sigma, (right - index) / sigma
    below, above = ndtr(low), ndtr(-high)
    inside = np.where(low > 0, ndtr(-low) - above, ndtr(high) - below)
    bend = sigma * (np.exp(-(low**2) / 2) - np.exp(-(high**2) / 2)) / np.sqrt(2 * np.pi)
    limits = np.nan_to_num(left, neginf=0) * below + np.nan_to_num(right, posinf=0) * above
    return limits + index * inside + bend, inside, bend


@dataclass(frozen=True, eq=False, repr=False)
class TobitFit(LikelihoodFit):
    """The result of ``tobit``. Residuals are from the mean after censoring."""

    def _needs(self, kind: str, interval: str | None) -> list[str]:
        return super()._needs(kind, interval) + ["left", "right"] * (kind == "observed")

    def _mean(self, kind: str, block: Block) -> Mean:
        if kind != "observed":
            return super()._mean(kind, block)
        return partial(
            _censored_mean, column(block, "left", -np.inf), column(block, "right", np.inf)
        )

    def _residuals(
        self, data: Sequence[Any], rows: dict[str, Any], needs: Sequence[str] = ()
    ) -> tuple[Block, Floats]:
        block, index = self._index(data, rows, ["offset", "left", "right", *needs], True)
        mean = self._mean("observed", block)(index.value, self._extra)[0]
        return block, column(block, "response") - mean
