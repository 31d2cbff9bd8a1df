"""The results of the bootstraps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from .._types import Floats
from ..analysis.contrasts import WorkingCovariance
from ..analysis.delta import require_function, value_at
from ..analysis.distributions import Test, check_level, ratio, unwrap, wald_test
from ..analysis.estimate import Estimate
from ..analysis.hypotheses import linear_restrictions
from ..analysis.rendering import Table
from ..errors import InputError, listing
from ..habits import Explained, check_choice
from .fit import Fit

if TYPE_CHECKING:
    from pandas import DataFrame

Method = Literal["percentile", "studentized", "studentised"]


def _limits(draws: Floats, level: float) -> Floats:
    """The lower and upper quantiles, at the ranks (B + 1)p."""
    check_level(level)
    return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], 0, method="weibull")


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap[F = Fit](Explained):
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
    n_clusters
        How many clusters each draw has, or None if it is of rows.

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
    n_clusters: int | None
    _fit_se: Floats

    @property
    def se(self) -> Floats:
        """The standard deviation of the draws."""
        return self.draws.std(0, ddof=1)

    @property
    def vcov(self) -> Floats:
        """The covariance of the draws."""
        return np.atleast_2d(np.cov(self.draws.T))

    def conf_int(self, *, level: float = 0.95, method: Method = "percentile") -> Floats:
        """The "percentile" intervals, or the "studentized" ones under the fit's covariance."""
        if method == "percentile":
            return _limits(self.draws, level).T
        check_choice("method", method, get_args(Method))
        if np.isnan(self._fit_se).all():
            raise InputError("Studentized intervals need an estimator that gives standard errors.")
        statistics = ratio(self.draws - self.params, self.draws_se)
        return (self.params - self._fit_se * _limits(statistics, level)[::-1]).T

    def coefficients(self, *, level: float = 0.95, method: Method = "percentile") -> Estimate:
        """The table of estimates, bootstrap errors and intervals."""
        lower, upper = self.conf_int(level=level, method=method).T
        return Estimate(self.params, self.se, lower, upper, level, names=self.names)

    def __getitem__(self, name: str) -> Estimate:
        return self.coefficients()[name]

    def wald(self, restrictions: Any, values: Any = None) -> Test:
        """The chi-squared test of linear restrictions, under the covariance of the draws.

        They are written as for a fit's ``wald``.
        """
        matrix, wanted = linear_restrictions(restrictions, values, self.names)
        involved = matrix.any(0)
        if lost := np.array(self.names, object)[involved & np.isnan(self.se)].tolist():
            raise InputError(f"The restrictions involve {listing(lost)}, with no bootstrap error.")
        matrix = matrix[:, involved]
        covariance = WorkingCovariance(self.vcov[np.ix_(involved, involved)], common=0)
        statistic = covariance.wald(matrix @ self.params[involved] - wanted, matrix)
        if np.isnan(statistic):
            raise InputError("The draws' covariance of these restrictions is singular.")
        return wald_test("Bootstrap Wald test", statistic, len(matrix), np.inf)

    def delta(self, function: Callable[[Any], Any], *, level: float = 0.95) -> Estimate:
        """A function of the parameters, with the error and percentile interval of its draws.

        Examples
        --------
        >>> boot = fm.bootstrap(fm.ols, "lwage ~ exper + expersq", wages, draws=199, seed=1)
        >>> round(boot.delta(lambda b: -b["exper"] / (2 * b["expersq"])).estimate, 1)
        24.1
        """
        require_function(function)
        with np.errstate(all="ignore"):
            found = np.array(
                [value_at(function, b, self.names) for b in (self.params, *self.draws)]
            )
        if not np.isfinite(found).all():
            raise InputError(
                "The function is not finite at the estimates, or in some of the draws."
            )
        value, draws = found[0], found[1:]
        parts = value, draws.std(0, ddof=1), *_limits(draws, level)
        estimate, se, lower, upper = map(unwrap, parts)
        return Estimate(estimate, se, lower, upper, level)

    def to_frame(self, *, level: float = 0.95, method: Method = "percentile") -> DataFrame:
        """The table as a pandas frame."""
        return self.coefficients(level=level, method=method).to_frame()

    def _table(self) -> Table:
        facts = [("Draws", f"{len(self.draws):,}, with percentile intervals")]
        facts += [("Resampled", f"{self.n_clusters:,} clusters" if self.n_clusters else "rows")]
        facts += [("Left out", f"{count:,} {reason}") for reason, count in self.failures.items()]
        return self.coefficients().table()._replace(title="Bootstrap", facts=facts)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()
