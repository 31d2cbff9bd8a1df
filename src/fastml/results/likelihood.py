"""The results of maximum likelihood."""

from dataclasses import dataclass
from typing import NamedTuple

from ..analysis.record import Search
from .fit import Fit
from .regression import RegressionFit


class Iteration(NamedTuple):
    """A point of the search. The decrement is twice the gain that its step promises."""

    loglik: float
    decrement: float
    step: float


@dataclass(frozen=True, eq=False, repr=False)
class MaximumLikelihood(Fit):
    """What every likelihood's result has."""

    @property
    def _search(self) -> Search:
        assert self._record.search is not None
        return self._record.search

    @property
    def loglik(self) -> float:
        """The log-likelihood at its maximum, with all its constants."""
        return float(self._search.loglik[0])

    @property
    def iterations(self) -> int:
        """The Newton steps taken on all the rows."""
        return int(self._search.iterations[0])

    @property
    def trace(self) -> tuple[Iteration, ...]:
        """The start, and the point after each step."""
        return tuple(map(Iteration._make, self._search.trace[0, : self.iterations + 1].tolist()))

    def _facts(self) -> list[tuple[str, str]]:
        return [*super()._facts(), ("Iterations", str(self.iterations))]


@dataclass(frozen=True, eq=False, repr=False)
class CustomFit(MaximumLikelihood):
    """The result of ``mle``."""


@dataclass(frozen=True, eq=False, repr=False)
class NewtonFit(CustomFit):
    """The result of ``newton``. ``nobs`` is 0, and ``bic`` NaN, unless the derivatives said it."""

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return super().bic if self.nobs else float("nan")


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodFit(MaximumLikelihood, RegressionFit):
    """The result of a likelihood with regressors."""
