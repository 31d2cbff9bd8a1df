"""The result of least squares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats
from ..analysis.contrasts import joint_wald, nan_if_in_range
from ..analysis.distributions import Test, check_level, wald_test
from ..analysis.index import along
from ..analysis.record import Record
from ..analysis.rendering import number
from ..data.block import Block, column
from ..errors import InputError
from .regression import RegressionFit
from .summary import OVERALL, Facts, fact

_ROUNDING = 1e-20  # a mean square of the scaled response that is rounding error alone
_LEVERAGE_ONE = 1 - 1e-12  # to within the rounding of a sum of squares


def log_ml_variance(record: Record) -> Floats:
    """log(RSS / n), which exists even where the variance would overflow."""
    basis, tally = record.basis, record.tally
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled = record.measures["residual"] * tally["mass"] / tally["nobs"]
        return np.log(scaled) - np.log(basis.weight_scale) - 2 * np.log(basis.response_scale)


def gaussian_loglik(record: Record) -> Floats:
    tally = record.tally
    return (
        tally["log_weight"] - tally["nobs"] * (np.log(2 * np.pi) + 1 + log_ml_variance(record))
    ) / 2


def r_squared(record: Record, within: bool = False) -> Floats:
    """Per problem. It is NaN for a constant response, and where the fit failed."""
    measures = record.measures
    total, varies = measures["total"], measures["spread"] != 0
    if record.total is not None and not within:
        total = np.where(record.total != 0, record.total, total)
        varies = varies | (record.total > _ROUNDING)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(varies & (record.status == 0), 1 - measures["residual"] / total, np.nan)


def overall_wald(record: Record) -> Floats:
    """Per problem, the Wald statistic for all slopes being zero, and how many they are."""
    assert record.columns is not None
    covariance, slopes = record.covariance, record.columns.used.copy()
    slopes[:, 0] = False
    count, statistic = slopes.sum(1), joint_wald(record.theta, covariance.matrix, slopes)
    if covariance.n_clusters is not None:
        statistic[count >= covariance.n_clusters.min(1)] = np.nan
    if covariance.undefined is not None:
        statistic += (
            nan_if_in_range(slopes[:, None] * np.eye(slopes.shape[1]), covariance.undefined)
        ).sum(1)
    statistic[(record.measures["residual"] == 0) & (count > 0)] = np.inf
    statistic[(record.measures["spread"] == 0) | (record.status != 0)] = np.nan
    return np.stack([statistic, count], 1)


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(RegressionFit):
    """The result of ``ols`` or ``normal``."""

    @property
    def df_resid(self) -> int:
        """The observations less the rank, absorbed effects included."""
        return int(self._record.df_resid[0])

    @property
    def rss(self) -> float:
        """The weighted residual sum of squares."""
        record = self._record
        weights, response = (
            float(record.basis.weight_scale[0]),
            float(record.basis.response_scale[0]),
        )
        return (
            float(record.measures["residual"][0] * record.tally["mass"][0])
            / weights
            / response
            / response
        )

    @property
    def sigma2(self) -> float:
        """The unbiased variance of the errors, RSS / df_resid."""
        return self.rss / self.df_resid

    @property
    def sigma2_mle(self) -> float:
        """The maximum-likelihood variance, RSS / n."""
        return self.rss / self.nobs

    def sigma2_interval(self, *, level: float = 0.95) -> Floats:
        """The chi-squared interval for the variance, which assumes normal errors."""
        from scipy.special import chdtri

        check_level(level)
        return np.divide(self.rss, chdtri(self.df_resid, [(1 - level) / 2, (1 + level) / 2]))

    @property
    def loglik(self) -> float:
        """The Gaussian log-likelihood."""
        return float(gaussian_loglik(self._record)[0])

    @property
    def r2(self) -> float:
        """R squared: centred if the columns span a constant, and with any absorbed effects."""
        return float(r_squared(self._record)[0])

    @property
    def r2_adj(self) -> float:
        """R squared, adjusted for the degrees of freedom."""
        constant = self._record.measures["has_constant"][0]
        return float(1 - (1 - self.r2) * (self.nobs - constant) / self.df_resid)

    @property
    def r2_within(self) -> float:
        """R squared of what the absorbed effects leave. Without any, it is ``r2``."""
        return float(r_squared(self._record, within=True)[0])

    @property
    def f_test(self) -> Test:
        """The test that all slopes are zero, under the fit's covariance. NaN if undefined."""
        statistic, count = overall_wald(self._record)[0]
        return wald_test(OVERALL, statistic, count, self._df)

    def leverage(self, data: Any = None, **rows: Any) -> Floats:
        """The diagonal of the hat matrix, for a frame or X."""
        return self._leverage(self._spec.layout.bind([data], rows, ["weights"], False)[0])

    def cooks_distance(self, *data: Any, **rows: Any) -> Floats:
        """How far the estimates move without each row, for a frame or y and X."""
        block, residuals = self._residuals(data, rows, ["weights"])
        leverage = self._leverage(block)
        free = np.where(leverage > _LEVERAGE_ONE, np.nan, 1 - leverage)
        squares = column(block, "weights", 1.0) * (residuals / np.sqrt(self.sigma2) / free) ** 2
        return squares * leverage / (self.nobs - self.df_resid)

    def _leverage(self, block: Block) -> Floats:
        if self._spec.layout.absorbed or self._spec.endog:
            raise InputError("There is no leverage with absorbed effects or instruments.")
        record, weights = self._record, column(block, "weights", 1.0)
        squares = along(record, self._spec, block, [], [np.eye(record.theta.shape[1])])[0]
        share = weights * record.basis.weight_scale[0] / record.tally["mass"][0]
        return np.where(weights == 0, 0, squares * share)

    @property
    def _rmse(self) -> float:
        """The root of the weighted mean square, in the response's units whatever the weights'."""
        record = self._record
        return float(np.sqrt(record.measures["residual"][0]) / record.basis.response_scale[0])

    @property
    def _parameters(self) -> int:
        return self.nobs - self.df_resid + 1

    def _needs(self, kind: str, interval: str | None) -> list[str]:
        return ["weights"] if interval == "prediction" else []

    def _with_noise(self, se: Floats, block: Block) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.hypot(se, np.sqrt(self.sigma2 / column(block, "weights", 1.0)))

    def _statistics(self) -> dict[str, Any]:
        within = {"r2_within": self.r2_within} if self._spec.layout.absorbed else {}
        overall = self.f_test
        own = {
            "r2": self.r2,
            "adj_r2": self.r2_adj,
            "df_resid": self.df_resid,
            "rmse": self._rmse,
        }
        return (
            super()._statistics()
            | own
            | within
            | {"fvalue": overall.statistic, "f_pvalue": overall.pvalue}
        )

    def _facts(self) -> Facts:
        sd = self._rmse * np.sqrt(self.nobs / self.df_resid)
        facts = [("Residual SD", f"{number(sd)} on {self.df_resid:,} degrees of freedom")]
        measures = self._record.measures[0]
        has_slopes = measures["rank"] > measures["has_constant"]
        if has_slopes or self.absorbed:
            within = f", within {self.r2_within:.4f}" if self.absorbed else ""
            facts.append(("R-squared", f"{self.r2:.4f} (adjusted {self.r2_adj:.4f}{within})"))
        if has_slopes:
            facts.append(fact(self.f_test))
        return [*facts, *self._closing_facts()]

    def _closing_facts(self) -> Sequence[tuple[str, str]]:
        return super()._facts()
