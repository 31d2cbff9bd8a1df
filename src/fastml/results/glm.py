"""The results of models for binary outcomes, choices, counts and amounts."""

from dataclasses import dataclass
from math import tanh
from typing import Any, get_args

from .._types import Floats
from ..analysis import goodness
from ..analysis.distributions import Test
from ..analysis.estimate import Estimate, exponentiated, tested
from ..analysis.goodness import GoodnessOfFit, ResidualKind, glm_of
from ..analysis.index import INDEX_ROLES
from ..data.block import Block
from ..errors import InputError
from ..families.deviance import Baseline
from ..families.means import Mean, identity
from ..habits import check_choice, explained
from .likelihood import LikelihoodFit
from .summary import OVERALL, some


@dataclass(frozen=True, eq=False, repr=False)
class OutcomeFit(LikelihoodFit):
    """A likelihood whose outcomes have a known mean and variance."""

    @property
    def overall_test(self) -> Test | None:
        """The test that every slope is 0, or None if there are none or too few clusters.

        It is the likelihood ratio where the covariance is classical and the null model's
        log-likelihood is at hand, and Wald's test otherwise.
        """
        return goodness.overall_test(self._record, self._spec, self._baseline.null_loglik)

    def residuals(self, *data: Any, kind: ResidualKind = "response", **rows: Any) -> Floats:
        """Each row's residual, or NaN if it is incomplete.

        Parameters
        ----------
        kind
            "response" is the outcome less its mean. "pearson" divides that by the model's standard
            deviation, and "deviance" is the signed root of the row's deviance. Those two include
            the root of the weights. An outcome with several levels has a column for each level's
            indicator, except that its deviance residual is one unsigned number.

        Examples
        --------
        >>> fit = fm.logit("inlf ~ educ", mroz)
        >>> round(float((fit.residuals(mroz, kind="deviance") ** 2).sum() / fit.deviance), 9)
        1.0
        """
        check_choice("kind", kind, get_args(ResidualKind))
        self._check_rows("residuals", rows, ("kind",))
        block, index = self._outcomes(data, rows, ["weights"] * (kind != "response"))
        return goodness.residuals_of(self._spec, kind, index, goodness.row_options(block)).T

    def _outcomes(self, data: Any, rows: dict[str, Any], needs: list[str]) -> tuple[Block, Floats]:
        block, index = self._index(data, rows, [*INDEX_ROLES, "trials", "selected", *needs], True)
        return block, index.value

    def _residuals(self, data: Any, rows: dict[str, Any], needs: Any = ()) -> tuple[Block, Floats]:
        block, index = self._outcomes(data, rows, list(needs))
        options = goodness.row_options(block)
        return block, goodness.residuals_of(self._spec, "response", index, options)

    @property
    def _baseline(self) -> Baseline:
        return goodness.summed_baseline(self._record, self._spec)

    def _facts(self) -> list[tuple[str, str]]:
        test = self.overall_test
        return super()._facts() + ([(OVERALL, f"{test.outcome()} ({test.name})")] if test else [])


@dataclass(frozen=True, eq=False, repr=False)
class GlmFit(OutcomeFit):
    """The result of a model for a binary outcome, a count or an amount.

    Examples
    --------
    >>> fit = fm.logit("inlf ~ educ + kidslt6", mroz)
    >>> round(fit.null_deviance, 1), fit.overall_test.df
    (1029.7, 2)
    """

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood's distance from the saturated model's, with no dispersion."""
        return self._kept("deviance", self._baseline.deviance)

    @property
    def null_deviance(self) -> float:
        """The deviance of the model with no slopes, and the same offset."""
        return self._kept("null_deviance", self._baseline.null_deviance)

    @property
    def null_loglik(self) -> float:
        """The log-likelihood of that model."""
        return self._kept("null_loglik", self._baseline.null_loglik)

    @property
    def pseudo_r2(self) -> float:
        """McFadden's 1 - loglik / null_loglik; for amounts, 1 - deviance / null_deviance."""
        return self._kept("pseudo_r2", self._pseudo_r2)

    def goodness_of_fit(self, *data: Any, **rows: Any) -> GoodnessOfFit:
        """The deviances, pseudo-R², Pearson's chi-squared and the overall test, from fitted rows.

        This serves the models whose figures do not follow from the sums that a fit keeps.

        Examples
        --------
        >>> fit = fm.negbin("numdep ~ educ", wages)
        >>> fit.goodness_of_fit(wages).overall_test.df
        1
        """
        self._check_rows("goodness_of_fit", rows, ())
        block, index = self._outcomes(data, rows, ["weights", "freq"])
        return goodness.goodness_on(self._record, self._spec, block, index)

    @explained
    def odds_ratios(self, *, level: float = 0.95) -> Estimate:
        """exp of the slopes of a logit, an ordered or multinomial logit, or an inflation.

        Examples
        --------
        >>> round(fm.logit("inlf ~ educ + kidslt6", mroz).odds_ratios()["educ"].estimate, 2)
        1.23
        """
        return self._ratios("odds", glm_of(self._spec).odds, level)

    @explained
    def rate_ratios(self, *, level: float = 0.95) -> Estimate:
        """exp of the slopes of a model whose mean, or for ``cloglog`` hazard, is exp(index).

        Examples
        --------
        >>> fm.poisson("numdep ~ educ + married", wages).rate_ratios().names
        ('educ', 'married')
        """
        return self._ratios("rate", glm_of(self._spec).rates, level)

    def _ratios(self, what: str, indices: tuple[int, ...], level: float) -> Estimate:
        family, parameters = glm_of(self._spec), self._spec.parameters
        if not indices:
            other = "odds_ratios" if family.odds else "rate_ratios" if family.rates else "margins"
            raise InputError(
                f"The slopes of this model ({family.title}) are not log {what} ratios. Use {other}."
            )
        columns = self._spec.layout.columns
        names = [
            f"{placed.index.name}:{columns[j - 1]}" if placed.index.name else columns[j - 1]
            for placed in (parameters.indices[number] for number in indices)
            for j in placed.columns
        ]
        if not names:
            raise InputError(f"The model has no slopes, and so no {what} ratios.")
        position = {name: j for j, name in enumerate(self.names)}
        at = [position[name] for name in names]
        quantity = f"{what.title()} ratio"
        return exponentiated(
            tested(self.params[at], self.se[at], self._df, level, names, quantity=quantity)
        )

    @property
    def _pseudo_r2(self) -> float | None:
        return goodness.pseudo_r2(glm_of(self._spec), self.loglik, self._baseline)

    def _kept(self, name: str, value: float | None) -> float:
        family = glm_of(self._spec)
        if value is not None:
            return value
        if name.endswith("deviance") and not family.unit_deviance:
            raise InputError(f"This model ({family.title}) has no saturated form, and no deviance.")
        raise InputError(
            f"For this model {name} takes the rows, which a fit does not keep. Use "
            f"fit.goodness_of_fit(data).{name}."
        )

    def _statistics(self) -> dict[str, float]:
        found = {"deviance": self._baseline.deviance, "pseudo_r2": self._pseudo_r2}
        return super()._statistics() | {k: v for k, v in found.items() if v is not None}

    def _facts(self) -> list[tuple[str, str]]:
        (deviance, null, _), r2, facts = self._baseline, self._pseudo_r2, super()._facts()
        own = []
        if deviance is not None:
            own.append(("Deviance", f"{deviance:,.6g}" + (f" (null {null:,.6g})" if null else "")))
        if r2 is not None and (self._spec.layout.columns or self.absorbed):
            own.append(("Pseudo-R-squared", f"{r2:.4f}"))
        return [facts[0], *own, *facts[1:]]


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceFit(GlmFit):
    """The result of ``mlogit``, ``ologit`` or ``oprobit``. Predictions have a column per level.

    Examples
    --------
    >>> fm.ologit("kidslt6 ~ age", mroz).predict({"age": [30, 50]}).shape
    (2, 4)
    """

    @property
    def levels(self) -> tuple[Any, ...]:
        """The response's levels, in the order of the predictions' columns."""
        return self._spec.layout.levels

    def _needs(self, kind: str, interval: str | None) -> list[str]:
        if kind == "index" and interval:
            raise InputError("This model has intervals for its chances, and none for kind='index'.")
        return super()._needs(kind, interval)

    def _means(self, kind: str) -> Mean:
        mean = super()._means(kind)
        if kind != "index" or not self._spec.family.report:
            return mean
        # An ordered model's search measures its index from the first cut.
        first_cut = self.params[self.names.index("cut1")]
        return lambda index, rows, order: identity(index + first_cut, rows, order)

    def _residuals(self, data: Any, rows: dict[str, Any], needs: Any = ()) -> tuple[Block, Floats]:
        raise InputError("An outcome with several levels has no one residual to plot.")

    def _facts(self) -> list[tuple[str, str]]:
        counts = zip(self.levels, self._search.sums[0], strict=True)
        bases = [str(level) for level in self.levels if str(level) not in self.equations]
        return [
            ("Levels", some(f"{level} ({n:,.6g})" for level, n in counts)),
            *([("Base level", bases[0])] if len(bases) == 1 else []),
            *super()._facts(),
        ]


@dataclass(frozen=True, eq=False, repr=False)
class HeckmanFit(OutcomeFit):
    """The result of ``heckman``. Residuals are from the mean given selection.

    Examples
    --------
    >>> fit = fm.heckman("lwage ~ educ", mroz, select="inlf ~ educ + age + kidslt6")
    >>> bool(-1 < fit.rho.lower < fit.rho.estimate < fit.rho.upper < 1)
    True
    """

    @property
    def rho(self) -> Estimate:
        """The correlation of the two errors, with a 95% interval and the test that it is 0."""
        own = self["atanh_rho"]
        rho, lower, upper = (tanh(float(each)) for each in (own.estimate, own.lower, own.upper))
        return Estimate(
            rho,
            (1 - rho**2) * own.se,
            lower,
            upper,
            level=own.level,
            tvalue=own.tvalue,
            pvalue=own.pvalue,
        )

    @property
    def sigma(self) -> Estimate:
        """The standard deviation of the outcome's error, with a 95% interval."""
        own = exponentiated(self["log_scale"])
        return Estimate(own.estimate, own.se, own.lower, own.upper, own.level)

    def _facts(self) -> list[tuple[str, str]]:
        selected, rows = self._search.sums[0]
        weighted = "weights" in self._spec.layout.roles
        share = f"{selected / rows:.1%} by weight" if weighted else f"{selected:,.0f}"
        rho = self.rho
        correlation = f"{rho.estimate:.4f} (95% interval {rho.lower:.4f} to {rho.upper:.4f})"
        return [("Rho", correlation), ("Selected", share), *super()._facts()]
