"""What every fit offers: its table, tests of restrictions and the delta method."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from .._types import Flags, Floats
from ..analysis.coefficient_plots import plot_coefficients
from ..analysis.contrasts import WorkingCovariance, reported_covariance
from ..analysis.delta import value_and_gradient
from ..analysis.distributions import Test, critical_value, ratio, two_sided_pvalue, wald_test
from ..analysis.estimate import Estimate, tested
from ..analysis.hypotheses import hypothesis
from ..analysis.names import find_name
from ..analysis.record import (
    Record,
    Spec,
    coefficient_degrees,
    dropped_names,
    t_degrees,
    working_covariance,
)
from ..analysis.rendering import Table, number
from ..analysis.terms import all_terms, equations, extra_names
from ..covariance.base import label_of
from ..errors import InputError
from ..habits import Explained
from .revision import revised
from .saving import save
from .summary import (
    Facts,
    about_rows,
    count_events,
    dropped_rows,
    natural_scales,
    response_mean,
    some,
)
from .table_protocol import TableProtocol

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


def frozen(values: Any) -> Any:
    values.flags.writeable = False
    return values


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Explained, TableProtocol):
    """A fitted model: a frozen value that holds no rows.

    Arrays have an entry per name in ``names``, with NaN for a column that was dropped.
    ``fit["educ"]`` gives that row of the table, and ``print(fit)`` all of it.
    """

    _record: Record
    _spec: Spec

    @property
    def title(self) -> str:
        """The model's name, such as "Probit"."""
        return self._spec.title or self._spec.family.title

    @property
    def response(self) -> str:
        """The response's name."""
        return self._spec.layout.response

    @property
    def absorbed(self) -> tuple[str, ...]:
        """The names of the absorbed factors."""
        return tuple(self._spec.layout.absorbed)

    @property
    def terms(self) -> dict[str, tuple[str, ...]]:
        """For each term of the formula, the names of its parameters."""
        return all_terms(self._spec)

    @property
    def equations(self) -> dict[str, tuple[str, ...]]:
        """The parameters of each equation that has a name, such as "select" or "inflate"."""
        return equations(self._spec)

    @property
    def extras(self) -> tuple[str, ...]:
        """The parameters that are not coefficients, such as ``log_scale``."""
        return extra_names(self._spec)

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
        return two_sided_pvalue(self.tvalues, self._own_df)

    @property
    def vcov(self) -> Floats:
        """The estimates' covariance matrix."""
        jacobian = self._jacobian
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            matrix = jacobian @ self._covariance.matrix @ jacobian.T
        return reported_covariance(matrix, self.se)

    @property
    def vcov_type(self) -> str:
        """The label of the covariance that everything derived from this fit uses."""
        return label_of(self._spec.kind_for(self._pseudo), self._record.covariance)

    @property
    def nobs(self) -> int:
        """The rows used, each counted as often as its frequency says."""
        return int(self._record.tally["nobs"][0])

    @property
    def n_dropped(self) -> int:
        """The rows left out for missing values."""
        return int(self._record.tally["dropped"][0])

    @property
    def dropped_rows(self) -> dict[str, int]:
        """How many rows were left out, by cause."""
        return dropped_rows(self._record)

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

    def statistics(self) -> dict[str, Any]:
        """What describes the fit as a whole, under the keys of ``table``'s ``model_stats``.

        Examples
        --------
        >>> round(fm.ols("lwage ~ educ", wages).statistics()["mean"], 3)
        1.623
        """
        shared = {
            "model": self.title,
            "N": self.nobs or None,
            "n_clusters": self.n_clusters or None,
            "events": count_events(self._record, self._spec),
            "mean": response_mean(self._record, self._spec),
            "se_type": self.vcov_type,
        }
        return {k: value for k, value in (shared | self._statistics()).items() if value is not None}

    def conf_int(self, *, level: float = 0.95) -> Floats:
        """Confidence intervals, with a row of lower and upper limit per parameter."""
        margin = critical_value(level, self._own_df) * self.se
        return np.stack([self.params - margin, self.params + margin], 1)

    def coefficients(self, *, level: float = 0.95) -> Estimate[Floats]:
        """The table of estimates, errors, tests and intervals."""
        return tested(self.params, self.se, self._own_df, level, self.names)

    @overload
    def __getitem__(self, name: str) -> Estimate[float]: ...
    @overload
    def __getitem__(self, name: list[str]) -> Estimate[Floats]: ...
    def __getitem__(self, name: str | list[str]) -> Estimate:
        return self.coefficients()[name]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and find_name(name, self.names) is not None

    def to_frame(self, *, level: float = 0.95) -> DataFrame:
        """The table as a pandas frame, indexed by name."""
        return self.coefficients(level=level).to_frame()

    def wald(
        self,
        restrictions: Any = None,
        values: Any = None,
        *,
        term: str | Sequence[str] | None = None,
        before: object = None,
    ) -> Test:
        """Test linear restrictions: by F where the fit has t statistics, and else chi-squared.

        Parameters
        ----------
        restrictions, values
            Text such as "a = b = 0, c = -1"; or a list of names, which are to be zero or to have
            these values; or R and q in R params = q.
        term
            A term of the formula, or a list of terms, all of whose parameters are to be zero. A
            variable that is not itself a term stands for every term that uses it.
        before
            With ``term``, test only the factor's levels that come before this one, as for the
            periods that lead up to an event.

        Examples
        --------
        >>> fit = fm.ols("lwage ~ educ + exper + tenure + C(numdep)", wages)
        >>> fit.wald("exper = tenure, educ = 0.1").df
        (2, 516)
        >>> fit.wald(term="numdep").df
        (6, 516)
        """
        gaps, gradients, involved = self._restrict(restrictions, values, term, before)
        statistic = self._covariance.wald(gaps, gradients)
        if np.isnan(statistic):
            raise InputError(
                f"The {self.vcov_type} covariance of these {len(gaps)} restrictions is singular or "
                "undefined, as when they outnumber the clusters or involve a parameter whose "
                "standard error is NaN. Test fewer at once."
            )
        df = np.broadcast_to(self._own_df, involved.shape)[involved].min()
        return wald_test("Wald test", statistic, len(gaps), float(df))

    def with_vcov(self, vcov: Any, *data: Any, **rows: Any) -> Self:
        """The same fit with another covariance, and with no new search.

        Parameters
        ----------
        vcov
            Any covariance that the estimator takes.
        *data, **rows
            The fitted frame, or y and X, with the row options that were given as arrays.

        Examples
        --------
        >>> fit = fm.logit("inlf ~ educ", mroz)
        >>> fit.with_vcov(fm.Cluster("age"), mroz).vcov_type
        'cluster (age)'
        """
        if "data" in rows and not data:
            data = (rows.pop("data"),)
        return revised(self, vcov, data, rows)

    def delta(self, function: Callable[[Any], Any], *, level: float = 0.95) -> Estimate:
        """A smooth function of the parameters, which it may index by position or by name.

        Examples
        --------
        >>> fit = fm.ols("lwage ~ exper + expersq", wages)
        >>> peak = fit.delta(lambda b: -b["exper"] / (2 * b["expersq"]))
        >>> round(peak.estimate, 1), round(peak.se, 1)
        (24.1, 0.9)
        """
        covariance = self._covariance
        value, gradient = value_and_gradient(
            function, self.names, self.params, self._jacobian, covariance
        )
        return tested(value, covariance.standard_errors(gradient), self._df, level)

    def summary(self, *, level: float = 0.95) -> str:
        """The text that ``print`` shows."""
        return self._table(level).text()

    def plot(
        self,
        ax: Axes | None = None,
        *,
        level: float = 0.95,
        names: str | Sequence[str] | None = None,
        term: str | Sequence[str] | None = None,
    ) -> Axes:
        """Draw the coefficients with their intervals, and return the matplotlib Axes.

        By default it shows all but intercepts and extra parameters. A ``term`` that is one
        factor's dummies is drawn as an event study: its levels along x, with the base at zero.
        """
        table = self.coefficients(level=level)
        return plot_coefficients(table, self._spec, names, term, self.vcov_type, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to a file that ``fastml.load`` reads, in this release and every later one.

        The file holds no rows and no code. One that exists is replaced whole, or not at all.
        """
        save(type(self), self._record, self._spec, path)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self._table(0.95).html()

    @property
    def _df(self) -> float:
        return float(t_degrees(self._record, self._spec)[0])

    @property
    def _own_df(self) -> Any:
        """Each parameter's degrees of freedom where they differ, and else one number."""
        degrees = coefficient_degrees(self._record, self._spec)[0]
        return degrees if len(degrees) > 1 else float(degrees[0])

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
                f"{what} assumes a true likelihood, which sampling weights, shares, non-integer "
                "counts and quasi-likelihoods rule out. Use a Wald test."
            )
        return self._parameters

    def _restrict(
        self, restrictions: Any, values: Any, term: Any = None, before: Any = None
    ) -> tuple[Floats, Floats, Flags]:
        """R params - q, its derivatives in the working parameters, and the parameters in it."""
        estimated = ~np.isnan(self.params)
        matrix, wanted = hypothesis(self._spec, estimated, restrictions, values, term, before)
        return (
            matrix @ np.nan_to_num(self.params) - wanted,
            matrix @ self._jacobian,
            np.array(matrix.any(0)),
        )

    def _statistics(self) -> dict[str, Any]:
        """Measures of fit, under maketables' keys."""
        if self._pseudo:
            return {"ll": self.loglik}
        return {"ll": self.loglik, "aic": self.aic, "bic": self.bic}

    def _facts(self) -> Facts:
        """The model's own lines of the summary."""
        if self._pseudo:
            return [("Pseudo-log-likelihood", f"{self.loglik:,.3f}")]
        bic = f", BIC {self.bic:,.1f}" if self.nobs else ""
        return [("Log-likelihood", f"{self.loglik:,.3f} (AIC {self.aic:,.1f}{bic})")]

    def _table(self, level: float) -> Table:
        rows, groups = self.coefficients(level=level), " and ".join(map(number, self.n_clusters))
        facts = [
            *about_rows(self._record, self._spec),
            ("Covariance", self.vcov_type + (f", {groups} clusters" if groups else "")),
            *natural_scales({name: rows[name] for name in self.extras}),
            *self._facts(),
        ]
        missing = np.array(self.names, object)[np.isnan(self.params)]
        collinear = set(self.collinear)
        causes = {
            "Dropped as collinear": self.collinear,
            "No finite estimate": [name for name in missing if name not in collinear],
        }
        notes = [f"{cause}: {some(names)}" for cause, names in causes.items() if names]
        title = (
            self.title if self.response in ("", "<lambda>") else f"{self.title}: {self.response}"
        )
        return rows.table()._replace(title=title, facts=facts, notes=notes)
