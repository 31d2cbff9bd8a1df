"""What every fit offers: its table, tests of restrictions and the delta method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats
from ..analysis.contrasts import WorkingCovariance
from ..analysis.distributions import Test, critical_value, ratio, two_sided_pvalue, wald_test
from ..analysis.estimate import Estimate, position_of, tested
from ..analysis.record import Record, Spec, dropped_names, t_degrees, working_covariance
from ..analysis.rendering import Table, number
from ..analysis.restrictions import parse_restrictions
from ..errors import InputError, listing
from ..solvers.differences import gradient_along


def frozen(values: Any) -> Any:
    values.flags.writeable = False
    return values


class _Named(np.ndarray):
    """Parameters that a function may index by name as well as by position."""

    names: tuple[str, ...]

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[position_of(key, self.names) if isinstance(key, str) else key]


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model: a frozen value that holds no rows.

    Arrays have an entry per name in ``names``, with NaN for a column that was dropped.
    ``fit["educ"]`` gives that row of the table, and ``print(fit)`` all of it.
    """

    _record: Record
    _spec: Spec

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters' names."""
        return self._spec.names

    @property
    def params(self) -> Floats:
        """The estimates."""
        return frozen(self._record.params[0])

    @property
    def se(self) -> Floats:
        """Their standard errors."""
        return frozen(self._record.se[0])

    @property
    def tvalues(self) -> Floats:
        """The estimates over their standard errors."""
        return ratio(self.params, self.se)

    @property
    def pvalues(self) -> Floats:
        """Two-sided p-values for each parameter being zero."""
        return two_sided_pvalue(self.tvalues, self._df)

    @property
    def vcov(self) -> Floats:
        """The estimates' covariance matrix."""
        jacobian = self._jacobian
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            matrix = jacobian @ self._covariance.matrix @ jacobian.T
        undefined = np.isnan(self.se)
        return np.where(
            undefined | undefined[:, None], np.nan, np.tril(matrix) + np.tril(matrix, -1).T
        )

    @property
    def vcov_type(self) -> str:
        """The label of the covariance that everything derived from this fit uses."""
        return self._spec.kind_for(self._pseudo).label

    @property
    def nobs(self) -> int:
        """The rows used, each counted as often as its frequency says."""
        return int(self._record.tally["nobs"][0])

    @property
    def n_dropped(self) -> int:
        """The rows left out for missing values."""
        return int(self._record.tally["dropped"][0])

    @property
    def n_clusters(self) -> tuple[int, ...]:
        """The number of clusters along each grouping."""
        groups = self._record.covariance.n_clusters
        return () if groups is None else tuple(map(int, groups[0]))

    @property
    def collinear(self) -> tuple[str, ...]:
        """The columns that were dropped."""
        return dropped_names(self._record, self._spec)

    @property
    def loglik(self) -> float:
        """The log-likelihood at the estimates, with all its constants."""
        raise NotImplementedError

    @property
    def aic(self) -> float:
        """Akaike's criterion. The count of parameters includes a variance, as in R."""
        return 2 * self._counted("AIC") - 2 * self.loglik

    @property
    def bic(self) -> float:
        """The Bayesian information criterion."""
        return float(np.log(self.nobs)) * self._counted("BIC") - 2 * self.loglik

    def conf_int(self, *, level: float = 0.95) -> Floats:
        """Confidence intervals, with a row of lower and upper limit per parameter."""
        margin = critical_value(level, self._df) * self.se
        return np.stack([self.params - margin, self.params + margin], 1)

    def coefficients(self, *, level: float = 0.95) -> Estimate:
        """The table of estimates, errors, tests and intervals."""
        return tested(self.params, self.se, self._df, level, self.names)

    def __getitem__(self, name: str) -> Estimate:
        return self.coefficients()[name]

    def to_frame(self, *, level: float = 0.95) -> Any:
        """The table as a pandas frame, indexed by name."""
        return self.coefficients(level=level).to_frame()

    def wald(self, restrictions: Any, values: Any = None) -> Test:
        """Test linear restrictions, given as text or as R and q in R params = q.

        The test is an F test where the fit has t statistics, and chi-squared otherwise.

        Examples
        --------
        >>> fit = fm.ols("lwage ~ educ + exper + tenure", wages)
        >>> fit.wald("exper = tenure, educ = 0.1").df
        (2, 522)
        """
        gaps, gradients = self._restrict(restrictions, values)
        statistic = self._covariance.wald(gaps, gradients)
        if np.isnan(statistic):
            raise InputError(
                f"The {self.vcov_type} covariance of these {len(gaps)} restrictions is singular or "
                "undefined, as when they outnumber the clusters. Test fewer at once."
            )
        return wald_test("Wald test", statistic, len(gaps), self._df)

    def delta(self, function: Callable[[Any], Any], *, level: float = 0.95) -> Estimate:
        """A smooth function of the parameters, which it may index by position or by name.

        Examples
        --------
        >>> fit = fm.ols("lwage ~ exper + expersq", wages)
        >>> peak = fit.delta(lambda b: -b["exper"] / (2 * b["expersq"]))
        >>> round(peak.estimate, 1), round(peak.se, 1)
        (24.1, 0.9)
        """

        def call(params: Floats) -> Floats:
            named = params.view(_Named)
            named.names = self.names
            return np.asarray(function(named), float)

        value = call(self.params.copy())
        if not np.isfinite(value).all():
            raise InputError("The function is not finite at the estimates; a dropped one is NaN.")
        spread = np.sqrt(np.abs(np.diag(self._covariance.matrix)))
        gradient = np.zeros((*value.shape, len(spread)))
        # Along the working parameters, whose errors do not cancel as the user's may.
        axes = np.flatnonzero(self._jacobian.any(0) & (spread > 0))
        steps = (self._jacobian * spread).T[axes]
        gradient[..., axes] = gradient_along(call, self.params, steps) / spread[axes]
        return tested(value, self._covariance.standard_errors(gradient), self._df, level)

    def summary(self, *, level: float = 0.95) -> str:
        """The text that ``print`` shows."""
        return self._table(level).text()

    def plot(self, ax: Any = None, *, level: float = 0.95, names: Any = None) -> Any:
        """Draw the coefficients with their intervals, and return the matplotlib Axes.

        By default it shows all but the intercept and the extra parameter.
        """
        from ..analysis.plots import plot_coefficients

        hidden = ("Intercept", *self._spec.parameters.extra)
        names = names or [name for name in self.names if name not in hidden] or self.names
        return plot_coefficients(self.coefficients(level=level), names, self.vcov_type, ax)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self._table(0.95).html()

    @property
    def _df(self) -> float:
        return float(t_degrees(self._record, self._spec)[0])

    @property
    def _pseudo(self) -> bool:
        search = self._record.search
        return search is not None and bool(search.pseudo[0])

    @property
    def _jacobian(self) -> Floats:
        """The parameters' derivatives in the working parameters."""
        return self._record.jacobian[0]

    @property
    def _covariance(self) -> WorkingCovariance:
        return working_covariance(self._record, self._spec)

    @property
    def _parameters(self) -> int:
        return self.nobs - int(self._record.df_resid[0])

    def _counted(self, what: str) -> int:
        """The number of parameters, for what assumes a true likelihood."""
        if self._pseudo:
            raise InputError(
                f"{what} assumes a true likelihood, which sampling weights and non-integer "
                "Poisson outcomes rule out. Use a Wald test."
            )
        return self._parameters

    def _restrict(self, restrictions: Any, values: Any) -> tuple[Floats, Floats]:
        """R params - q, and its derivatives in the working parameters."""
        if isinstance(restrictions, str):
            if values is not None:
                raise InputError("Text gives its own right-hand sides, as in 'a = 1'.")
            restrictions, values = parse_restrictions(restrictions, self.names)
        matrix = np.atleast_2d(np.asarray(restrictions, float))
        wanted = np.asarray(0 if values is None else values, float).ravel()
        if (
            matrix.shape[1:] != (len(self.names),)
            or not len(matrix)
            or len(wanted) not in (1, len(matrix))
        ):
            raise InputError(f"R needs {len(self.names)} columns, and q an entry for each row.")
        if not (np.isfinite(matrix).all() and np.isfinite(wanted).all()):
            raise InputError("R and q must be finite.")
        dropped = np.array(self.names, object)[np.isnan(self.params) & matrix.any(0)].tolist()
        if dropped:
            raise InputError(f"The restrictions involve {listing(dropped)}, dropped from the fit.")
        return matrix @ np.nan_to_num(self.params) - wanted, matrix @ self._jacobian

    def _statistics(self) -> dict[str, float]:
        """Measures of fit, under maketables' keys."""
        if self._pseudo:
            return {"ll": self.loglik}
        return {"ll": self.loglik, "aic": self.aic, "bic": self.bic}

    def _facts(self) -> list[tuple[str, str]]:
        if self._pseudo:
            return [("Pseudo-log-likelihood", f"{self.loglik:,.3f}")]
        return [
            ("Log-likelihood", f"{self.loglik:,.3f} (AIC {self.aic:,.1f}, BIC {self.bic:,.1f})")
        ]

    def _table(self, level: float) -> Table:
        spec, groups = self._spec, " and ".join(map(number, self.n_clusters))
        dropped = f" ({self.n_dropped:,} dropped as incomplete)" if self.n_dropped else ""
        weights = [role for role in ("weights", "freq") if role in spec.layout.roles]
        facts = [
            ("Observations", f"{self.nobs:,}{dropped}" + "".join(f", with {w}" for w in weights)),
            ("Covariance", self.vcov_type + (f", {groups} clusters" if groups else "")),
            *self._facts(),
        ]
        notes = [f"Dropped as collinear: {', '.join(self.collinear)}"] if self.collinear else []
        notes += [
            f"Dropped {count[0]:,.0f} {cause} rows"
            for cause, count in (self._record.left_out or {}).items()
            if count[0]
        ]
        table = self.coefficients(level=level).table("t" if spec.use_t else "z")
        title = f"{spec.title or spec.family.title}: {spec.layout.response}"
        return table._replace(title=title, facts=facts, notes=notes)

    # maketables' plug-in protocol.

    @property
    def __maketables_coef_table__(self) -> Any:
        names = {"estimate": "b", "tvalue": "t", "pvalue": "p", "lower": "ci95l", "upper": "ci95u"}
        return (
            self.to_frame()
            .rename(columns=names)
            .drop(index=np.array(self.names)[np.isnan(self.params)])
        )

    def __maketables_stat__(self, key: str) -> Any:
        shared = {
            "N": self.nobs,
            "se_type": self.vcov_type,
            "n_clusters": min(self.n_clusters, default=None),
        }
        return (shared | self._statistics()).get(key)

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        return ["N", "r2" if "r2" in self._statistics() else "ll", "se_type"]

    @property
    def __maketables_depvar__(self) -> str:
        return self._spec.layout.response

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return "+".join(self._spec.layout.absorbed) or None

    @property
    def __maketables_vcov_info__(self) -> dict[str, str]:
        return {"vcov_type": self.vcov_type}
