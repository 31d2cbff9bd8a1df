"""What fits with regressors offer on rows: predictions, residuals and marginal effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats
from ..analysis.distributions import critical_value
from ..analysis.estimate import Estimate
from ..data.block import Block, column
from ..errors import InputError
from ..families.records import Mean, identity_mean
from .effects import add_effects, constant_of
from .fit import Fit
from .index import Index, index_of


@dataclass(frozen=True, eq=False, repr=False)
class RegressionFit(Fit):
    """A fit whose methods take rows the way it was given them: a frame, or X, or y and X.

    Row options that were column names are found in the frame. Those that were arrays, such as
    ``offset`` or ``weights``, must be passed again where the method needs them.
    """

    def predict(
        self,
        data: Any = None,
        *,
        kind: str = "mean",
        interval: str | None = None,
        level: float = 0.95,
        **rows: Any,
    ) -> Any:
        """Predictions, with NaN for incomplete rows.

        Parameters
        ----------
        kind
            "mean" of the outcome, or the linear "index". A tobit's mean is the latent one, and
            "observed" gives the mean after censoring.
        interval
            None gives an array. "confidence" gives an Estimate with an interval for the mean;
            for a linear fit, "prediction" gives one for a new outcome.

        Examples
        --------
        >>> fit = fm.ols("lwage ~ educ", wages)
        >>> fit.predict({"educ": [12, 16]}).round(2)
        array([1.58, 1.91])
        >>> fit.predict({"educ": [12, 16]}, interval="prediction").upper.round(2)
        array([2.52, 2.85])
        """
        if interval not in (None, "confidence", "prediction"):
            raise InputError(f"interval must be 'confidence' or 'prediction', not {interval!r}.")
        needs = ["offset", *self._needs(kind, interval)]
        block, index = self._index(
            [] if data is None else [data], rows, needs, False, bool(interval)
        )
        mean = self._mean(kind, block)
        value, slope, extra_slope = mean(index.value, self._extra)
        if interval is None:
            return value
        with np.errstate(invalid="ignore", divide="ignore"):
            # The interval is made on the scale of the index, so it respects the mean's range.
            shift = np.where(extra_slope == 0, 0, extra_slope / slope) if np.any(extra_slope) else 0
            se = index.se(1.0, shift)
        se = self._with_noise(se, block) if interval == "prediction" else se
        margin = critical_value(level, self._df) * se
        lower, upper = (mean(index.value + side * margin, self._extra)[0] for side in (-1, 1))
        return Estimate(value, se * np.abs(slope), lower, upper, level)

    def residuals(self, *data: Any, **rows: Any) -> Floats:
        """The response minus its predicted mean, with NaN for incomplete rows."""
        return self._residuals(data, rows)[1]

    def margins(
        self,
        data: Any,
        *,
        variables: Sequence[str] | None = None,
        kind: str = "mean",
        level: float = 0.95,
        **rows: Any,
    ) -> Estimate:
        """Average marginal effects on the prediction, over the rows given and with their weights.

        For a formula there is one per variable, through all its transforms and interactions, and
        one per level of a factor, as the change from the base level. For arrays there is one per
        column that is not constant.

        Examples
        --------
        >>> fit = fm.logit("female ~ educ + exper + I(exper**2)", wages)
        >>> fit.margins(wages).names
        ('educ', 'exper')
        """
        from .margins import average_effects

        return average_effects(self, data, variables, kind, level, rows)

    def plot_residuals(self, *data: Any, kind: str = "fitted", ax: Any = None, **rows: Any) -> Any:
        """Draw residuals against the "fitted" values, their "scale", or a normal "qq" plot."""
        from ..analysis.plots import plot_residuals

        block, residuals = self._residuals(data, rows, ["weights"])
        fitted = column(block, "response") - residuals
        return plot_residuals(fitted, residuals * np.sqrt(column(block, "weights", 1.0)), kind, ax)

    @property
    def _extra(self) -> float:
        return float(self.params[-1]) if self._spec.family.extra else 0.0

    def _needs(self, kind: str, interval: str | None) -> list[str]:
        """The row options, beside the offset, that such a prediction depends on."""
        if interval == "prediction":
            raise InputError("Only linear fits have prediction intervals; use 'confidence'.")
        return []

    def _with_noise(self, se: Floats, block: Block) -> Floats:
        raise NotImplementedError

    def _mean(self, kind: str, block: Block) -> Mean:
        if kind not in ("mean", "index"):
            raise InputError(f"kind must be 'mean' or 'index' for this fit, not {kind!r}.")
        return self._spec.family.mean if kind == "mean" else identity_mean

    def _index(
        self,
        data: Sequence[Any],
        rows: dict[str, Any],
        needs: Sequence[str],
        response: bool,
        variance: bool = False,
    ) -> tuple[Block, Index]:
        block, absorbed = self._spec.layout.bind(data, rows, needs, response)
        if variance and self._solution.effects:
            raise InputError("With absorbed effects there are no intervals for predictions.")
        index = index_of(self, block, variance)
        if absorbed or self._solution.effects:
            add_effects(index.value, self._solution.effects, absorbed, self._spec.layout.absorbed)
            index.value[:] -= constant_of(self._solution.space, self._solution.theta)
        return block, index

    def _residuals(
        self, data: Sequence[Any], rows: dict[str, Any], needs: Sequence[str] = ()
    ) -> tuple[Block, Floats]:
        block, index = self._index(data, rows, ["offset", *needs], True)
        return block, column(block, "response") - self._spec.family.mean(index.value, self._extra)[
            0
        ]
