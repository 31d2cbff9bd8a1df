"""The results of least squares and of two-stage least squares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats
from ..analysis.contrasts import Covariance, joint_wald, undefined
from ..analysis.distributions import Test, check_level, chi2_test, wald_test
from ..analysis.rendering import number
from ..data.block import Block, column
from ..errors import InputError
from ..solvers.factor import LOG_WEIGHT, MASS, NOBS
from ..solvers.space import CONSTANT, RESIDUAL, SPREAD, TOTAL
from .effects import labels_of
from .index import along
from .regression import RegressionFit
from .solution import Contrast, Solution

OVERALL = "All slopes are zero"


def log_ml_variance(solution: Solution) -> Floats:
    """log(RSS / n), which exists even where the variance would overflow."""
    scale, tally = solution.space.basis[:, 0], solution.tally
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled = solution.space.measures[:, RESIDUAL] * tally[:, MASS] / tally[:, NOBS]
        return np.log(scaled) - np.log(scale[:, 0]) - 2 * np.log(scale[:, -1])


def gaussian_loglik(solution: Solution) -> Floats:
    tally = solution.tally
    return (
        tally[:, LOG_WEIGHT] - tally[:, NOBS] * (np.log(2 * np.pi) + 1 + log_ml_variance(solution))
    ) / 2


def overall_wald(solution: Solution) -> Floats:
    """Per problem, the Wald statistic for all slopes being zero, and how many they are."""
    space, slopes = solution.space, solution.space.used.copy()
    slopes[:, 0] = False
    count, statistic = slopes.sum(1), joint_wald(solution.theta, solution.covariance, slopes)
    if solution.groups is not None:
        statistic[count >= solution.groups.min(1)] = np.nan
    if solution.pinned is not None:
        statistic += (undefined(slopes[:, None] * np.eye(slopes.shape[1]), solution.pinned)).sum(1)
    statistic[(space.measures[:, RESIDUAL] == 0) & (count > 0)] = np.inf
    statistic[(space.measures[:, SPREAD] == 0) | (solution.status != 0)] = np.nan
    return np.stack([statistic, count], 1)


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(RegressionFit):
    """The result of ``ols`` or ``normal``."""

    @property
    def df_resid(self) -> int:
        """The observations less the rank, absorbed effects included."""
        return int(self._solution.df[0])

    @property
    def rss(self) -> float:
        """The weighted residual sum of squares."""
        solution = self._solution
        weights, response = map(float, solution.space.basis[0, 0, [0, -1]])
        return (
            float(solution.space.measures[0, RESIDUAL] * solution.tally[0, MASS])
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
        return float(gaussian_loglik(self._solution)[0])

    @property
    def r2(self) -> float:
        """R squared: centred if the columns span a constant, and with any absorbed effects."""
        total = self._solution.total
        return self._explained(None if total is None else total[0])

    @property
    def r2_adj(self) -> float:
        """R squared, adjusted for the degrees of freedom."""
        constant = self._solution.space.measures[0, CONSTANT]
        return float(1 - (1 - self.r2) * (self.nobs - constant) / self.df_resid)

    @property
    def r2_within(self) -> float:
        """R squared of what the absorbed effects leave. Without any, it is ``r2``."""
        return self._explained(None)

    @property
    def f_test(self) -> Test:
        """The test that all slopes are zero, under the fit's covariance. NaN if undefined."""
        statistic, count = overall_wald(self._solution)[0]
        return wald_test(OVERALL, statistic, count, self._df)

    @property
    def effects(self) -> dict[str, dict[Any, float]]:
        """The absorbed effects by factor and level, as dummies would give them.

        The first factor carries the constant. Each other has its first level at zero, in every
        connected component.
        """
        pairs = zip(self._spec.layout.absorbed, self._solution.effects, strict=True)
        return {
            name: dict(zip(labels_of(e.keys), e.values.tolist(), strict=True)) for name, e in pairs
        }

    def leverage(self, data: Any = None, **rows: Any) -> Floats:
        """The diagonal of the hat matrix, for a frame or X."""
        return self._leverage(self._spec.layout.bind([data], rows, ["weights"], False)[0])

    def cooks_distance(self, *data: Any, **rows: Any) -> Floats:
        """How far the estimates move without each row, for a frame or y and X."""
        block, residuals = self._residuals(data, rows, ["weights"])
        leverage = self._leverage(block)
        free = np.where(leverage > 1 - 1e-12, np.nan, 1 - leverage)
        squares = column(block, "weights", 1.0) * (residuals / np.sqrt(self.sigma2) / free) ** 2
        return squares * leverage / (self.nobs - self.df_resid)

    def _leverage(self, block: Block) -> Floats:
        if self._spec.layout.absorbed or self._spec.endog:
            raise InputError("There is no leverage with absorbed effects or instruments.")
        space, weights = self._solution.space, column(block, "weights", 1.0)
        squares = along(self, block, [], [np.eye(space.theta.shape[1])])[0]
        share = weights * space.basis[0, 0, 0] / self._solution.tally[0, MASS]
        return np.where(weights == 0, 0, squares * share)

    def _explained(self, total: float | None) -> float:
        measures = self._solution.space.measures[0]
        if not measures[SPREAD] and not (total and total > 1e-20):
            return np.nan
        return float(1 - measures[RESIDUAL] / (total or measures[TOTAL]))

    @property
    def _parameters(self) -> int:
        return self.nobs - self.df_resid + 1

    def _needs(self, kind: str, interval: str | None) -> list[str]:
        return ["weights"] if interval == "prediction" else []

    def _with_noise(self, se: Floats, block: Block) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.hypot(se, np.sqrt(self.sigma2 / column(block, "weights", 1.0)))

    def _statistics(self) -> dict[str, float]:
        within = {"r2_within": self.r2_within} if self._spec.layout.absorbed else {}
        overall = self.f_test
        own = {
            "r2": self.r2,
            "adj_r2": self.r2_adj,
            "df_resid": self.df_resid,
            "rmse": self.sigma2_mle**0.5,
        }
        return (
            super()._statistics()
            | own
            | within
            | {"fvalue": overall.statistic, "f_pvalue": overall.pvalue}
        )

    def _facts(self) -> list[tuple[str, str]]:
        pairs = zip(self._spec.layout.absorbed, self._solution.effects, strict=True)
        absorbed = ", ".join(f"{name} ({len(effect.values):,} levels)" for name, effect in pairs)
        within = f", within {self.r2_within:.4f}" if absorbed else ""
        facts = [("Absorbed", absorbed)] if absorbed else []
        facts += [
            ("Residual SD", f"{number(self.sigma2**0.5)} on {self.df_resid:,} degrees of freedom")
        ]
        if self._solution.space.used[0, 1:].any() or absorbed:
            facts += [
                ("R-squared", f"{self.r2:.4f} (adjusted {self.r2_adj:.4f}{within})"),
                _fact(self.f_test),
            ]
        return [*facts, *self._closing_facts()]

    def _closing_facts(self) -> Sequence[tuple[str, str]]:
        return super()._facts()


def _fact(test: Test) -> tuple[str, str]:
    return test.name, repr(test).removeprefix(f"{test.name}: ")


@dataclass(frozen=True, eq=False, repr=False)
class IVFit(LinearFit):
    """The result of ``iv``. Its tests use the fit's covariance."""

    @property
    def loglik(self) -> float:
        """NaN: two-stage least squares has no likelihood."""
        return np.nan

    @property
    def first_stage(self) -> dict[str, Test]:
        """For each endogenous column, the F test of the excluded instruments."""
        pairs = zip(self._spec.endog, self._solution.contrasts[2:], strict=True)
        return {name: self._test(f"First stage of {name}", contrast) for name, contrast in pairs}

    @property
    def wu_hausman(self) -> Test:
        """The test that the endogenous columns are exogenous after all."""
        return self._test("Wu-Hausman", self._solution.contrasts[1])

    @property
    def overid(self) -> Test:
        """Sargan's test of the extra instruments, or Hansen's J under a robust covariance.

        NaN on no degrees of freedom if there are none.
        """
        name = "Sargan" if self.vcov_type == "classical" else "Hansen's J"
        return chi2_test(name, *self._statistic(self._solution.contrasts[0]))

    def _statistic(self, contrast: Contrast) -> tuple[float, int]:
        values, vectors = np.linalg.eigh(contrast.tested[0])
        axes = vectors[:, values > 0.5].T
        covariance = Covariance(contrast.covariance[0], len(values), None, self._covariance.rank)
        return covariance.wald(axes @ contrast.target[0], axes) if len(axes) else np.nan, len(axes)

    def _test(self, name: str, contrast: Contrast) -> Test:
        return wald_test(
            name,
            *self._statistic(contrast),
            self._df if self.n_clusters and self._spec.use_t else contrast.df[0],
        )

    def _closing_facts(self) -> Sequence[tuple[str, str]]:
        tests = [*self.first_stage.values(), self.wu_hausman, self.overid]
        return [_fact(test) for test in tests if test.df != 0]
