"""The results of the bootstraps."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from .._types import Floats
from ..analysis.distributions import check_level, ratio
from ..analysis.estimate import Estimate
from ..analysis.rendering import Table
from ..errors import InputError
from ..habits import check_choice, explained
from .fit import Fit

if TYPE_CHECKING:
    from pandas import DataFrame

Method = Literal["percentile", "studentized", "studentised"]


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap[F = Fit]:
    """The result of ``bootstrap``.

    Attributes
    ----------
    fit
        The estimator's result on the original data, whose estimates are ``params``, by ``names``.
    draws, draws_se
        The estimates and standard errors of the draws that succeeded, with NaN for a parameter
        that a draw does not identify. Such a parameter has no bootstrap error or interval.
    failures
        How many other draws there were, by reason.

    Examples
    --------
    >>> boot = fm.bootstrap(fm.ols, "lwage ~ educ", wages, draws=199, seed=1)
    >>> boot.draws.shape, round(boot["educ"].se, 2)
    ((199, 2), 0.01)
    """

    fit: F
    draws: Floats
    draws_se: Floats
    failures: dict[str, int]
    names: tuple[str, ...]
    params: Floats
    _fit_se: Floats

    @property
    def se(self) -> Floats:
        """The standard deviation of the draws."""
        return self.draws.std(0, ddof=1)

    @property
    def vcov(self) -> Floats:
        """The covariance of the draws."""
        return np.atleast_2d(np.cov(self.draws.T))

    @explained
    def conf_int(self, *, level: float = 0.95, method: Method = "percentile") -> Floats:
        """The "percentile" intervals, or the "studentized" ones under the fit's covariance."""
        check_level(level)
        tails = [(1 - level) / 2, (1 + level) / 2]
        if method == "percentile":
            return np.quantile(self.draws, tails, 0, method="weibull").T
        check_choice("method", method, get_args(Method))
        if np.isnan(self._fit_se).all():
            raise InputError("Studentized intervals need an estimator that gives standard errors.")
        statistics = ratio(self.draws - self.params, self.draws_se)
        return (
            self.params - self._fit_se * np.quantile(statistics, tails[::-1], 0, method="weibull")
        ).T

    @explained
    def coefficients(self, *, level: float = 0.95, method: Method = "percentile") -> Estimate:
        """The table of estimates, bootstrap errors and intervals."""
        lower, upper = self.conf_int(level=level, method=method).T
        return Estimate(self.params, self.se, lower, upper, level, names=self.names)

    def __getitem__(self, name: str) -> Estimate[Any]:
        return self.coefficients()[name]

    @explained
    def to_frame(self, *, level: float = 0.95, method: Method = "percentile") -> DataFrame:
        """The table as a pandas frame."""
        return self.coefficients(level=level, method=method).to_frame()

    def _table(self) -> Table:
        facts = [("Draws", f"{len(self.draws):,}, with percentile intervals")]
        facts += [("Left out", f"{count:,} {reason}") for reason, count in self.failures.items()]
        return self.coefficients().table()._replace(title="Bootstrap", facts=facts)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()
