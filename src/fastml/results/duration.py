"""The result of a duration model: its curves, moments and ratios."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._kernels.families.laws import log_curve
from .._types import Floats
from ..analysis.distributions import critical_value, unwrap
from ..analysis.estimate import Estimate, exponentiated, tested
from ..analysis.index import Indices, indices_of
from ..data.block import Block
from ..data.values import is_frame
from ..errors import InputError
from ..families.censored import log_moment
from .likelihood import LikelihoodFit
from .survival_plots import plot_curves


@dataclass(frozen=True, eq=False, repr=False)
class DurationFit(LikelihoodFit):
    """The result of ``duration`` or ``exponential``.

    ``at`` gives the regressors: a frame or X, one row of X, or a dictionary of one row's values.
    A model with none needs none. Results have an axis for several rows, then one for several
    times. Intervals are made on a scale on which the quantity is unbounded.
    """

    def survival(self, t: Any, at: Any = None, *, level: float = 0.95, **rows: Any) -> Estimate:
        """The probability that a spell outlasts ``t``.

        Examples
        --------
        >>> fit = fm.duration("durat ~ priors", recid, event="returned")
        >>> fit.survival([12, 60], {"priors": 2}).estimate.round(2)
        array([0.88, 0.65])
        """
        z, index = self._standardize(t, at, rows)
        se = np.where(np.isinf(z), 0, index.se(1 / self._sigma, np.nan_to_num(z)))
        margin = critical_value(level, np.inf) * se
        value, slope, _ = self._tail(z)
        lower, upper = (np.exp(self._tail(z + side * margin)[0]) for side in (1, -1))
        error = np.where(np.exp(value) == 0, 0, np.exp(value) * np.nan_to_num(-slope) * se)
        return Estimate(unwrap(np.exp(value)), unwrap(error), unwrap(lower), unwrap(upper), level)

    def hazard(self, t: Any, at: Any = None, *, level: float = 0.95, **rows: Any) -> Estimate:
        """The rate at which spells end at ``t``, among those that have lasted until then."""
        if np.any(np.equal(t, 0)) and self._spec.parameters.extra:
            raise InputError("The hazard needs positive times; at 0 it is 0 or infinite.")
        t = t if self._spec.parameters.extra else np.where(np.equal(t, 0), 1, t)
        z, index = self._standardize(t, at, rows)
        _, slope, curve = self._tail(z)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_hazard, bend = np.log(-slope / self._sigma / t), curve / slope
        return self._from_log(log_hazard, index.se(bend / self._sigma, 1 + bend * z), level)

    def quantile(self, p: Any, at: Any = None, *, level: float = 0.95, **rows: Any) -> Estimate:
        """The time by which a share ``p`` of the spells has ended."""
        from scipy.special import logit, ndtri

        p = np.asarray(p, float)
        if not ((p > 0) & (p < 1)).all():
            raise InputError("p must lie strictly between 0 and 1.")
        laws = {"normal": ndtri(p), "logistic": logit(p), "extreme": np.log(-np.log1p(-p))}
        index, shift = self._at(at, rows, p.ndim), self._sigma * laws[self._law]
        return self._from_log(index.value[0] + shift, index.se(1.0, shift), level)

    def mean(self, at: Any = None, *, level: float = 0.95, **rows: Any) -> Estimate:
        """The mean duration. A log-logistic one is infinite if its scale is 1 or more."""
        index, (shift, slope, _) = self._at(at, rows), log_moment(self._law, 1, self._extra)
        return self._from_log(index.value[0] + shift, index.se(1.0, slope), level)

    def variance(self, at: Any = None, *, level: float = 0.95, **rows: Any) -> Estimate:
        """The variance of the duration. A log-logistic one is infinite from a scale of 1/2."""
        index = self._at(at, rows)
        (first, first_slope, _), (second, second_slope, _) = (
            log_moment(self._law, r, self._extra) for r in (1, 2)
        )
        share = -np.expm1(2 * first - second) if second < np.inf else 1.0
        slope = (second_slope - 2 * (1 - share) * first_slope) / share
        return self._from_log(
            2 * index.value[0] + second + np.log(share), index.se(2.0, slope), level
        )

    def time_ratios(self, *, level: float = 0.95) -> Estimate:
        """exp(coefficient): the factor by which a unit of each regressor stretches the time."""
        return self._ratios(1.0, 0.0, level)

    def hazard_ratios(self, *, level: float = 0.95) -> Estimate:
        """exp(-coefficient / scale), which exists for the exponential and the Weibull."""
        if self._law != "extreme":
            raise InputError(
                "Only exponential and Weibull hazards are proportional; use time_ratios."
            )
        return self._ratios(-1 / self._sigma, 1 / self._sigma, level)

    def plot_survival(
        self,
        *data: Any,
        at: Any = None,
        ax: Any = None,
        level: float = 0.95,
        times: Any = None,
        **rows: Any,
    ) -> Any:
        """Draw survival curves with bands, over the Kaplan-Meier curve of the data if it is given.

        There is a curve for each row of ``at``. Without it, the curve is the average of the
        data's rows, which is what the Kaplan-Meier curve estimates. Returns the matplotlib Axes.
        """
        return plot_curves(self, "survival", data, at, times, level, rows, ax)

    def plot_hazard(
        self,
        *data: Any,
        at: Any = None,
        ax: Any = None,
        level: float = 0.95,
        times: Any = None,
        **rows: Any,
    ) -> Any:
        """As ``plot_survival``, for the hazard, over the Kaplan-Meier curve's rates."""
        return plot_curves(self, "hazard", data, at, times, level, rows, ax)

    @property
    def _law(self) -> str:
        return str(self._spec.family.law)

    @property
    def _extra(self) -> float:
        return float(self.params[-1]) if self._spec.parameters.extra else 0.0

    @property
    def _sigma(self) -> float:
        return float(np.exp(self._extra))

    def _tail(self, z: Any) -> Floats:
        return log_curve(self._law, "upper", z)

    def _at(self, at: Any, rows: dict[str, Any], axes: int = 0) -> Indices:
        """The index, with an axis for the rows unless there is just one, and ``axes`` more."""
        layout = self._spec.layout
        if at is None and layout.columns:
            raise InputError("The model has regressors, so pass their values as at=.")
        if at is None and "offset" not in layout.roles:
            index, one = indices_of(self._record, self._spec, Block([], {}, 1), True), True
        else:
            index = self._index([] if at is None else [at], rows, ["offset"], False, True)[1]
            flat = (
                not any(map(np.ndim, at.values()))
                if isinstance(at, dict)
                else not is_frame(at) and np.ndim(at) < 2
            )
            one = flat and len(index.value[0]) == 1
        shape = (*(() if one else (-1,)), *[1] * axes)
        covariance = [
            [np.reshape(c, shape) if np.ndim(c) else c for c in row] for row in index.covariance
        ]
        return Indices(index.value.reshape(len(index.value), *shape), covariance)

    def _standardize(self, t: Any, at: Any, rows: dict[str, Any]) -> tuple[Floats, Indices]:
        t = np.asarray(t, float)
        if (t < 0).any():
            raise InputError("Times must not be negative.")
        index = self._at(at, rows, t.ndim)
        with np.errstate(divide="ignore"):
            return (np.log(t) - index.value[0]) / self._sigma, index

    def _from_log(self, log: Any, se: Any, level: float) -> Estimate:
        found = tested(log, np.broadcast_to(se, np.shape(log)), np.inf, level)
        return exponentiated(replace(found, tvalue=None, pvalue=None))

    def _ratios(self, factor: float, extra_factor: float, level: float) -> Estimate:
        names = [name for name in self._spec.layout.columns if name in self.names]
        if not names:
            raise InputError("The model has no regressors, so it has no ratios.")
        which = [self.names.index(name) for name in names]
        params, gradients = self.params[which], factor * self._jacobian[which]
        gradients[:, -1] += extra_factor * params * bool(self._spec.parameters.extra)
        se = self._covariance.standard_errors(gradients)
        return exponentiated(tested(factor * params, se, np.inf, level, names))

    def _residuals(
        self, data: Sequence[Any], rows: dict[str, Any], needs: Sequence[str] = ()
    ) -> tuple[Block, Floats]:
        if self._spec.layout.roles.keys() & {"event", "upper", "censor_at", "observed_at", "entry"}:
            raise InputError("Censored or truncated times have no residuals; see plot_survival.")
        return super()._residuals(data, rows, needs)
