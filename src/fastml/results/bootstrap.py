"""The results of the bootstraps."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats
from ..analysis.distributions import check_level, ratio
from ..analysis.estimate import Estimate
from ..analysis.rendering import Table
from ..errors import InputError
from .fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """The result of ``bootstrap``: the original ``fit``, and the estimates and standard errors of
    the draws that succeeded. ``failures`` counts the others by reason."""

    fit: Fit
    draws: Floats
    draws_se: Floats
    failures: dict[str, int]

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters' names."""
        return self.fit.names

    @property
    def params(self) -> Floats:
        """The original estimates."""
        return self.fit.params

    @property
    def se(self) -> Floats:
        """The standard deviation of the draws."""
        return self.draws.std(0, ddof=1)

    @property
    def vcov(self) -> Floats:
        """The covariance of the draws."""
        return np.atleast_2d(np.cov(self.draws.T))

    def conf_int(self, *, level: float = 0.95, method: str = "percentile") -> Floats:
        """The "percentile" intervals, or the "studentized" ones under the fit's covariance."""
        check_level(level)
        tails = [(1 - level) / 2, (1 + level) / 2]
        if method == "percentile":
            return np.quantile(self.draws, tails, 0, method="weibull").T
        if method not in ("studentized", "studentised"):
            raise InputError(f"method must be 'percentile' or 'studentized', not {method!r}.")
        statistics = ratio(self.draws - self.params, self.draws_se)
        return (
            self.params - self.fit.se * np.quantile(statistics, tails[::-1], 0, method="weibull")
        ).T

    def coefficients(self, *, level: float = 0.95, method: str = "percentile") -> Estimate:
        """The table of estimates, bootstrap errors and intervals."""
        lower, upper = self.conf_int(level=level, method=method).T
        return Estimate(self.params, self.se, lower, upper, level, names=self.names)

    def to_frame(self, *, level: float = 0.95, method: str = "percentile") -> Any:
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


@dataclass(frozen=True)
class WildBootstrap:
    """The result of ``wild_bootstrap``, for the left side of the restriction.

    ``se`` and the t ``statistic`` are the usual clustered ones. ``lower`` and ``upper`` bound the
    values that the test does not reject. ``enumerated`` says that the draws were all there are.
    """

    estimate: float
    se: float
    statistic: float
    pvalue: float
    lower: float
    upper: float
    level: float
    draws: int
    enumerated: bool
    n_clusters: int
