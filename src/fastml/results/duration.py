"""The result of a parametric duration model: its curves, moments and ratios."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from .._types import Floats
from ..analysis import survival_plots
from ..analysis.curves import from_log, ratios
from ..analysis.estimate import Estimate
from ..analysis.parametric_curves import ParametricCurves
from ..analysis.points import Points
from ..analysis.rendering import number
from ..analysis.spells import ResidualKind
from ..errors import InputError
from ..families.means import Mean, RowOptions, Smooth
from ..habits import check_choice
from .likelihood import LikelihoodFit
from .spells import SpellFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INCOMPLETE = frozenset({"event", "upper", "censor_at", "observed_at", "entry"})
# With no free scale, the hazard has its limit at 0 long before doubles run out.
_NEARLY_ZERO = 1e-100


@dataclass(frozen=True, eq=False, repr=False)
class DurationFit(SpellFit):
    """The result of ``duration`` or ``exponential``.

    ``at`` gives the regressors: a frame or X, one row of X, or a dictionary of one row's values.
    A model with none needs none. Results have an axis for several rows, then one for several
    times. With a frailty, curves and moments are those of the population that has these
    regressors, and not of one member of it.
    """

    def hazard(
        self, t: Any, at: Any = None, *, paired: bool = False, level: float = 0.95, **rows: Any
    ) -> Estimate:
        """The rate at which spells end at ``t``, among those that have lasted until then.

        The arguments are those of ``survival``.
        """
        points, lifetime = self._points(t, at, rows, None, paired), self._curves.lifetime
        if np.isinf(points.time).any() or (lifetime.free_scale and (points.time == 0).any()):
            raise InputError("The hazard needs finite, positive times; at 0 it is 0 or infinite.")
        times = np.where(points.time == 0, _NEARLY_ZERO, points.time)
        return self._from_log(points, level, "Hazard", lambda x: lifetime.log_hazard(times, x, 1))

    def quantile(self, p: Any, at: Any = None, *, level: float = 0.95, **rows: Any) -> Estimate:
        """The time by which a share ``p`` of the spells has ended."""
        points, lifetime = self._shares(p, at, rows), self._curves.lifetime
        return self._from_log(
            points, level, "Quantile", lambda index: lifetime.log_quantile(points.time, index, 1)
        )

    def mean(self, at: Any = None, *, level: float = 0.95, **rows: Any) -> Estimate:
        """The mean duration. It is infinite if the tail is too heavy, as docs/durations.md says."""
        lifetime = self._curves.lifetime
        return self._from_log(
            self._rows(at, rows), level, "Mean", lambda index: lifetime.log_moment(1, index, 1)
        )

    def variance(self, at: Any = None, *, level: float = 0.95, **rows: Any) -> Estimate:
        """The variance of the duration. It is infinite if the tail is too heavy."""

        def log_variance(index: Floats) -> Smooth:
            mean, square = (self._curves.lifetime.log_moment(power, index, 1) for power in (1, 2))
            with np.errstate(invalid="ignore"):
                share = np.where(square.value < np.inf, -np.expm1(2 * mean.value - square.value), 1)
            slopes = (square.first - 2 * (1 - share) * mean.first) / share
            return Smooth(square.value + np.log(share), slopes)

        return self._from_log(self._rows(at, rows), level, "Variance", log_variance)

    def time_ratios(self, *, level: float = 0.95) -> Estimate:
        """exp(coefficient): the factor by which a unit of each regressor stretches the time.

        For a regressor that is in ``scale=`` too, that holds for exp(index) and no other quantile.
        """
        names, which = self._slopes()
        return ratios(self.params[which], self.se[which], names, level, "Time ratio")

    def hazard_ratios(self, *, level: float = 0.95) -> Estimate:
        """exp(-coefficient / scale), which exists for the exponential and the Weibull.

        With a frailty, it compares two spells that have the same frailty.
        """
        if self._spec.family.law != "extreme":
            raise InputError(
                "Only exponential and Weibull hazards are proportional; use time_ratios."
            )
        scales = [j for j, name in enumerate(self.names) if name.partition(":")[0] == "log_scale"]
        if any(index.columns for index in self._spec.layout.further):
            raise InputError(
                "With scale=, the hazards differ in shape, so their ratio changes with time. "
                "Compare hazard(t, at) at some rows."
            )
        names, which = self._slopes()
        shape = np.exp(-self.params[scales].sum())
        logs = -shape * self.params[which]
        gradients = -shape * self._jacobian[which] - np.outer(logs, self._jacobian[scales].sum(0))
        se = self._covariance.standard_errors(np.nan_to_num(gradients))
        se = np.where(np.isfinite(self.se[which]), se, np.nan)
        return ratios(logs, se, names, level, "Hazard ratio")

    def residuals(
        self, *data: Any, kind: ResidualKind | Literal["response"] | None = None, **rows: Any
    ) -> Floats:
        """The rows' residuals, with NaN for incomplete rows.

        Parameters
        ----------
        kind
            "cox_snell" is the cumulative hazard from the row's entry to its time. If the model is
            right, these are a censored sample of standard exponential variables. "martingale" is
            the event, 1 or 0, less that. "deviance" is the latter made more nearly symmetric.
            "response" is the time less its mean, and exists only if the fit has no option for
            censoring or entry. It is then the default, and otherwise "martingale" is.

        Examples
        --------
        >>> fit = fm.duration("durat ~ priors", recid, event="returned")
        >>> round(float(fit.residuals(recid, kind="cox_snell").sum()), 6)
        552.0
        """
        kind = kind or ("response" if self._is_complete else "martingale")
        check_choice("kind", kind, (*get_args(ResidualKind), "response"))
        if kind != "response":
            return super().residuals(*data, kind=kind, **rows)
        if not self._is_complete:
            raise InputError(
                "Censored or truncated times have no response residuals. Use kind='martingale', "
                "'deviance' or 'cox_snell'."
            )
        return LikelihoodFit.residuals(self, *data, **rows)

    def plot_residuals(  # type: ignore[override]
        self,
        *data: Any,
        kind: Literal["fitted", "cox_snell", "scale", "qq"] = "fitted",
        ax: Axes | None = None,
        **rows: Any,
    ) -> Axes:
        """Draw residuals against the "fitted" index, or check the "cox_snell" ones.

        If the model is right, the cumulative hazard of those lies along the diagonal. "fitted"
        shows deviance residuals, unless there are response residuals. Those also have the kinds
        "scale" and "qq".
        """
        if self._is_complete and kind != "cox_snell":
            return LikelihoodFit.plot_residuals(self, *data, kind=kind, ax=ax, **rows)
        return super().plot_residuals(*data, kind=kind, ax=ax, **rows)  # type: ignore[arg-type]

    def plot_hazard(
        self,
        *data: Any,
        at: Any = None,
        ax: Axes | None = None,
        level: float = 0.95,
        times: Any = None,
        **rows: Any,
    ) -> Axes:
        """As ``plot_survival``, for the hazard, over the Kaplan-Meier curve's rates."""
        request = survival_plots.Request(data, at, times, level, rows, ax)
        return survival_plots.plot_hazard(self._curves, self.hazard, request)

    def _means(self, kind: str) -> Mean:
        predicted = super()._means(kind)

        def mean(index: Floats, rows: RowOptions, order: int) -> Smooth:
            found = predicted(index, rows, order)
            # Only marginal effects ask for second derivatives.
            if kind == "mean" and order > 1 and np.isinf(found.value).any():
                raise InputError(
                    "The fitted tail is so heavy that the mean duration is infinite, so nothing "
                    "has an effect on it. Use kind='median'."
                )
            return found

        return mean

    def _facts(self) -> list[tuple[str, str]]:
        if self._spec.family.law != "extreme" or "log_scale" not in self._spec.parameters.extra:
            return super()._facts()
        log = self["log_scale"]
        shape, lower, upper = (
            number(np.exp(-each)) for each in (log.estimate, log.upper, log.lower)
        )
        return [
            ("Shape (1/sigma)", f"{shape} (95% interval {lower} to {upper})"),
            *super()._facts(),
        ]

    @property
    def _curves(self) -> ParametricCurves:
        return ParametricCurves(self._record, self._spec)

    @property
    def _is_complete(self) -> bool:
        return _INCOMPLETE.isdisjoint(self._spec.layout.roles)

    def _rows(self, at: Any, rows: dict[str, Any]) -> Points:
        points = self._points(0, at, rows)
        return points._replace(labels={k: v for k, v in points.labels.items() if k == "row"})

    def _from_log(self, points: Points, level: float, quantity: str, log: Any) -> Estimate:
        """``log`` gives the quantity's log and its slopes, from the indices."""
        index = self._curves.indices(points)
        value, slopes, _ = log(index.value)
        return from_log(value, index.se(*slopes), points, level, quantity)
