"""The result of a Cox model."""

from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy as np

from .._types import Floats
from ..analysis.cox_curves import CoxCurves
from ..analysis.curves import labelled, on_log_scale, ratios, survival_from
from ..analysis.estimate import Estimate
from ..analysis.points import Points
from ..data.block import Block
from ..data.layout import Bound
from .conditional import overall_facts
from .spells import SpellFit


@dataclass(frozen=True, eq=False, repr=False)
class CoxFit(SpellFit):
    """The result of ``cox``. Its ``loglik`` is the log partial likelihood.

    The curves are steps at the event times. For them, ``at`` gives the regressors, and the stratum
    and the offset if the fit has those.
    """

    @property
    def bic(self) -> float:
        """The Bayesian information criterion. It counts the events and not the rows, as in R."""
        events = self._record.tally["exact"][0]
        return float(np.log(events)) * self._counted("BIC") - 2 * self.loglik

    @overload  # type: ignore[override]
    def predict(self, data: Any = None, *, interval: None = None, **options: Any) -> Floats: ...
    @overload
    def predict(
        self, data: Any = None, *, interval: Literal["confidence"], **options: Any
    ) -> Estimate[Floats]: ...
    def predict(
        self, data: Any = None, *, kind: Literal["risk", "index"] = "risk", **options: Any
    ) -> Any:
        """The "risk", which is the hazard over that of a row with the fitted rows' mean regressors
        and no offset, or its log, the "index". The other arguments are as for any fit."""
        return super().predict(data, kind=kind, **options)

    def margins(  # type: ignore[override]
        self, data: Any = None, *, kind: Literal["risk", "index"] = "index", **options: Any
    ) -> Estimate:
        """Average marginal effects on the log hazard, or on the "risk" that ``predict`` gives.

        The other arguments are as for any fit.
        """
        return super().margins(data, kind=kind, **options)

    def hazard_ratios(self, *, level: float = 0.95) -> Estimate:
        """exp(coefficient): the factor by which a unit of each regressor multiplies the hazard."""
        names, which = self._slopes()
        return ratios(self.params[which], self.se[which], names, level, "Hazard ratio")

    def baseline_survival(self, *, level: float = 0.95) -> Estimate:
        """The survival of a row whose regressors and offset are all 0, at each event time.

        It is labelled by time, and by stratum if there are strata. Where 0 is far from the data,
        as for a year of birth, ``survival`` at realistic values says more.

        Examples
        --------
        >>> fit = fm.cox("durat ~ priors", recid, event="returned")
        >>> round(fit.baseline_survival().select(time=12).estimate, 2)
        0.88
        """
        curves, columns = self._curves, self._record.columns
        assert columns is not None
        stratum, time, *_, keys = curves.baseline
        zero = np.r_[1, -columns.basis.shift[0, 1:-1]] @ columns.whitener[0]
        index = np.full(len(time), zero @ self._record.theta[0])
        log, se = curves.log_hazard(stratum, np.zeros(len(time)), time, index, zero)
        labels = {"stratum": keys[stratum], "time": time} if len(keys) else {"time": time}
        points = Points(Bound(Block([], {}, 1), []), stratum, time, np.zeros(()), labels)
        with np.errstate(over="ignore"):
            return survival_from(on_log_scale(np.exp(log), se, level), points, level)

    def quantile(self, p: Any, at: Any = None, *, level: float = 0.95, **rows: Any) -> Estimate:
        """The first event time by which a share ``p`` of the spells has ended.

        The interval is where the survival's limits reach 1 - p, and there is no standard error. A
        time that the curve does not reach within the data is NaN.

        Examples
        --------
        >>> fit = fm.cox("durat ~ priors", recid, event="returned")
        >>> fit.quantile(0.1, {"priors": 0}).estimate
        11.0
        """
        points = self._shares(p, at, rows)
        value, lower, upper = self._curves.quantiles(points, level)
        return labelled((value, np.nan, lower, upper), points, level, "Quantile")

    def _facts(self) -> list[tuple[str, str]]:
        labels, count = self._spec.layout.labels, len(self._curves.baseline.keys)
        name = f" ({labels['strata']})" if labels.get("strata") else ""
        strata = [("Strata", f"{count:,}{name}")] if count else []
        return strata + super()._facts() + overall_facts(self._record, self._spec)

    @property
    def _curves(self) -> CoxCurves:
        return CoxCurves(self._record, self._spec)
