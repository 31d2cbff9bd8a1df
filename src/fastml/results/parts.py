"""The pieces that a batch is kept in: stacked records, and results that were made one by one.

Both kinds answer the same questions, each with a row for every problem and NaN for a failed one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._kernels.linalg.wald import wald_statistics
from .._types import Array, Floats
from ..analysis.contrasts import SINGULAR, nan_without_variance, reported_covariance
from ..analysis.record import Record, Spec, coefficient_degrees
from ..errors import ConvergenceError, FastmlError, IdentificationError, InputError, SeparationError
from ..solvers.batched import OK, map_arrays, member
from .failures import LABELS, failure
from .findings import findings_of, stack
from .linear import LinearFit, gaussian_loglik, overall_wald, r_squared

_LABELS = np.array([*LABELS.values(), "collinear"], object)
# The first that applies names the failure of a fit that raised it.
_CAUSES = {
    SeparationError: "separated",
    ConvergenceError: "not converged",
    IdentificationError: "not identified",
    np.linalg.LinAlgError: "singular",
    FastmlError: "invalid input",
}


class Failure(NamedTuple):
    """A problem that has no fit."""

    error: Exception
    label: str
    nobs: int = 0


def failure_of(error: Exception) -> Failure:
    label = next(label for kind, label in _CAUSES.items() if isinstance(error, kind))
    return Failure(error.with_traceback(None), label)  # a traceback would hold on to the data


class Wald(NamedTuple):
    """Wald statistics in their chi-squared form, with the degrees of freedom for an F test."""

    statistic: Floats
    df: Floats


def _take(values: Array, chosen: Array) -> Array:
    """Some problems of an array, which stays one matrix if they all share it."""
    if values.strides[0]:
        return values[chosen]
    return np.broadcast_to(values[:1], (len(chosen), *values.shape[1:]))


def _distinct(matrices: Floats) -> Floats:
    return np.ascontiguousarray(matrices if matrices.strides[0] else matrices[:1])


def _with_values(factors: Sequence[Any], values: Floats) -> list[Any]:
    pieces = np.split(values.copy(), np.cumsum([len(each.values) for each in factors])[:-1])
    return [each._replace(values=own[:, None]) for each, own in zip(factors, pieces, strict=True)]


@dataclass(frozen=True)
class Stacked:
    """Problems that were solved together.

    Where they share their regressors, the record's matrices are views of one, and each problem's
    covariance is that matrix times its ``dispersion``. Where they absorb the same factors, the
    record describes those, and ``effects`` has each problem's values for all their levels.
    """

    record: Record
    spec: Spec
    result: Callable[[Record, Spec], Any]
    dispersion: Floats | None = None
    effects: Floats | None = None

    def __len__(self) -> int:
        return len(self.record.status)

    @property
    def params(self) -> Floats:
        return self.record.params

    @property
    def se(self) -> Floats:
        return self.record.se

    @property
    def df(self) -> Floats:
        return coefficient_degrees(self.record, self.spec)

    @property
    def ok(self) -> Array:
        return self.record.status == OK

    @property
    def status(self) -> Array:
        dropped = self.ok & ~self.record.kept.all(1)
        return _LABELS[np.where(dropped, -1, self.record.status)]

    @property
    def nobs(self) -> Array:
        return self.record.tally["nobs"].astype(np.int64)

    @property
    def loglik(self) -> Floats:
        search = self.record.search
        values = search.loglik if search else gaussian_loglik(self.record)
        return np.where(self.ok & (not self.spec.endog), values, np.nan)

    @property
    def r2(self) -> Floats:
        self._require_linear("R squared")
        return np.where(self.ok, r_squared(self.record), np.nan)

    @property
    def overall(self) -> Floats:
        """The Wald statistic for all slopes, and how many they are."""
        self._require_linear("an overall F test")
        return overall_wald(self.whole_record())

    @property
    def vcov(self) -> Floats:
        jacobian = _distinct(self.record.jacobian)
        with np.errstate(all="ignore"):
            matrix = self._scaled(jacobian @ _distinct(self.record.covariance.matrix) @ jacobian.mT)
        return reported_covariance(matrix, self.se)

    def wald(self, matrix: Floats, values: Floats) -> Wald:
        record, found = self.record, self.record.covariance
        involved = matrix.any(0)
        gaps = record.params[:, involved] @ matrix[:, involved].T - values
        indices = self.spec.parameters.indices
        common = indices[0].parameters.stop if indices else 0
        jacobian, covariance = _distinct(record.jacobian), _distinct(found.matrix)
        statistic = wald_statistics(
            np.ascontiguousarray(matrix),
            np.ascontiguousarray(gaps),
            jacobian,
            covariance,
            common,
            SINGULAR,
        )
        if self.dispersion is not None:
            statistic /= self.dispersion
        if found.n_clusters is not None:
            statistic[len(matrix) >= found.n_clusters.min(1)] = np.nan
        if found.undefined is not None or found.rounding is not None:
            statistic += nan_without_variance(matrix @ jacobian, found).sum(1)
        df = self.df
        return Wald(statistic, df[:, involved].min(1) if df.shape[1] > 1 else df[:, 0])

    def member(self, problem: int) -> Any:
        """One problem's result, or its Failure."""
        record = self.record if len(self) == 1 else member(self.record, problem)
        if record.status[0]:
            nobs = int(record.tally["nobs"][0])
            return Failure(failure(record, self.spec), _LABELS[record.status[0]], nobs)
        if self.dispersion is not None:
            record = self.take(np.array([problem])).whole_record()
            record = member(record, 0)
        if self.effects is not None:
            record = record._replace(effects=_with_values(record.effects, self.effects[problem]))
        return self.result(record, self.spec)

    def take(self, chosen: Array) -> Stacked:
        if len(self) == len(chosen) == 1:
            return self
        record = map_arrays(lambda values: _take(values, chosen), self.record)
        dispersion = None if self.dispersion is None else self.dispersion[chosen]
        effects = None if self.effects is None else self.effects[chosen]
        return replace(self, record=record, dispersion=dispersion, effects=effects)

    def whole_record(self) -> Record:
        """The record with each problem's own covariance."""
        found = self.record.covariance
        return self.record._replace(covariance=found._replace(matrix=self._scaled(found.matrix)))

    def _scaled(self, matrices: Floats) -> Floats:
        return matrices if self.dispersion is None else matrices * self.dispersion[:, None, None]

    def _require_linear(self, what: str) -> None:
        if not (isinstance(self.result, type) and issubclass(self.result, LinearFit)):
            raise InputError(f"Only linear fits have {what}.")


@dataclass(frozen=True)
class Singles:
    """Whatever a function returned for each problem, or its Failure. ``names`` are the batch's."""

    results: Sequence[Any]
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.results)

    @cached_property
    def _found(self) -> Any:
        each = ({} if type(r) is Failure else findings_of(r, None, False) for r in self.results)
        return stack(list(each))

    def _columns(self, field: str) -> Floats:
        table = np.full((len(self), len(self.names)), np.nan)
        for j, name in enumerate(self.names):
            if name in self._found and (values := getattr(self._found[name], field)) is not None:
                table[:, j] = values
        return table

    def each(self, ask: Callable[[Any], Any], what: str, shape: tuple[int, ...] = ()) -> Floats:
        """What each result answers."""
        out = np.full((len(self), *shape), np.nan)
        for problem in np.flatnonzero(self.ok).tolist():
            try:
                out[problem] = ask(self.results[problem])
            except AttributeError:
                kind = type(self.results[problem]).__name__
                raise InputError(f"The estimator gave a {kind}, which has no {what}.") from None
        return out

    @property
    def params(self) -> Floats:
        return self._columns("estimate")

    @property
    def se(self) -> Floats:
        return self._columns("se")

    @property
    def df(self) -> Floats:
        return np.where(np.isnan(found := self._columns("df")), np.inf, found)

    @property
    def ok(self) -> Array:
        return np.array([type(result) is not Failure for result in self.results])

    @property
    def status(self) -> Array:
        def label(result: Any) -> str:
            if type(result) is Failure:
                return result.label
            return "collinear" if getattr(result, "collinear", None) else "ok"

        return np.array(list(map(label, self.results)), object)

    @property
    def nobs(self) -> Array:
        return np.array([getattr(result, "nobs", 0) for result in self.results], np.int64)

    @property
    def loglik(self) -> Floats:
        return self.each(lambda fit: fit.loglik, "log-likelihood")

    @property
    def r2(self) -> Floats:
        return self.each(lambda fit: fit.r2, "R squared")

    @property
    def overall(self) -> Floats:
        found = self.each(lambda fit: overall_wald(fit._record)[0], "overall F test", (2,))
        found[~self.ok, 1] = 0
        return found

    def _places(self, fit: Any) -> list[int]:
        place = {name: j for j, name in enumerate(self.names)}
        return [place[name] for name in fit.names]

    @property
    def vcov(self) -> Floats:
        def placed(fit: Any) -> Floats:
            matrix = np.full((len(self.names),) * 2, np.nan)
            matrix[np.ix_(self._places(fit), self._places(fit))] = fit.vcov
            return matrix

        return self.each(placed, "covariance", (len(self.names),) * 2)

    def wald(self, matrix: Floats, values: Floats) -> Wald:
        def tested(fit: Any) -> tuple[float, float]:
            places = self._places(fit)
            if np.delete(matrix, places, 1).any():
                return np.nan, np.nan
            return wald_of(fit, matrix[:, places], values)

        return Wald(*self.each(tested, "Wald test", (2,)).T)

    def member(self, problem: int) -> Any:
        return self.results[problem]

    def take(self, chosen: Array) -> Singles:
        return Singles([self.results[problem] for problem in chosen], self.names)


Part = Stacked | Singles


def wald_of(fit: Any, matrix: Floats, values: Floats) -> tuple[float, float]:
    """One fit's statistic and degrees of freedom as in ``Wald``, or NaN if it has no such test."""
    try:
        test = fit.wald(matrix, values)
    except InputError:
        return np.nan, np.nan
    if isinstance(test.df, tuple):
        return test.statistic * len(matrix), test.df[1]
    return test.statistic, np.inf
