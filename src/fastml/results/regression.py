"""What fits with regressors offer on rows: predictions, residuals and marginal effects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats
from ..analysis.distributions import critical_value
from ..analysis.effects import add_effects, constant_of
from ..analysis.estimate import Estimate
from ..analysis.index import INDEX_ROLES, Indices, indices_of
from ..data.block import Block, column
from ..errors import InputError
from ..families.means import Smooth, identity
from ..habits import check_choice
from .fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class RegressionFit(Fit):
    """A fit whose methods take rows the way it was given them: a frame, or X, or y and X.

    Row options that were column names are found in the frame. Those that were arrays, such as
    ``offset`` or ``weights``, must be passed again where the method needs them.
    """

    _expected = "mean"  # the kind of prediction that is the response's expectation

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
        needs = [*INDEX_ROLES, *self._needs(kind, interval)]
        block, index = self._index(
            [] if data is None else [data], rows, needs, False, bool(interval)
        )
        mean = self._mean(kind, block)
        if interval is None:
            return mean(index.value, 0).value
        value, slopes, _ = mean(index.value, 1)
        with np.errstate(invalid="ignore", divide="ignore"):
            # The interval is made on the scale of the index, so it respects the mean's range.
            se = index.se(1.0, *(np.where(each == 0, 0, each / slopes[0]) for each in slopes[1:]))
        se = self._with_noise(se, block) if interval == "prediction" else se
        margin = np.zeros_like(index.value)
        margin[0] = critical_value(level, self._df) * se
        lower, upper = (mean(index.value + side * margin, 0).value for side in (-1, 1))
        return Estimate(value, se * np.abs(slopes[0]), lower, upper, level)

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
        from ..analysis.margins import average_effects

        return average_effects(self, data, variables, kind, level, rows)

    def plot_residuals(self, *data: Any, kind: str = "fitted", ax: Any = None, **rows: Any) -> Any:
        """Draw residuals against the "fitted" values, their "scale", or a normal "qq" plot."""
        from ..analysis.plots import plot_residuals

        block, residuals = self._residuals(data, rows, ["weights"])
        fitted = column(block, "response") - residuals
        return plot_residuals(fitted, residuals * np.sqrt(column(block, "weights", 1.0)), kind, ax)

    def _needs(self, kind: str, interval: str | None) -> list[str]:
        """The row options, beside the offset, that such a prediction depends on."""
        if interval == "prediction":
            raise InputError("Only linear fits have prediction intervals; use 'confidence'.")
        return []

    def _with_noise(self, se: Floats, block: Block) -> Floats:
        raise NotImplementedError

    def _mean(self, kind: str, block: Block) -> Callable[[Floats, int], Smooth]:
        """A function of the indices and of the order of derivatives, for the block's rows."""
        means = {**self._spec.family.means, "index": identity}
        check_choice("kind", kind, means)
        rows = {
            role: column(block, role) for role in self._needs(kind, None) if role in block.fields
        }
        return lambda index, order: means[kind](index, rows, order)

    def _index(
        self,
        data: Sequence[Any],
        rows: dict[str, Any],
        needs: Sequence[str],
        response: bool,
        variance: bool = False,
    ) -> tuple[Block, Indices]:
        block, absorbed = self._spec.layout.bind(data, rows, needs, response)
        if variance and self._record.effects:
            raise InputError("With absorbed effects there are no intervals for predictions.")
        index = indices_of(self._record, self._spec, block, variance)
        if absorbed or self._record.effects:
            add_effects(index.value[0], self._record.effects, absorbed, self._spec.layout.absorbed)
            index.value[:] -= constant_of(self._record)
        return block, index

    def _residuals(
        self, data: Sequence[Any], rows: dict[str, Any], needs: Sequence[str] = ()
    ) -> tuple[Block, Floats]:
        needs = [*INDEX_ROLES, *self._needs(self._expected, None), *needs]
        block, index = self._index(data, rows, needs, True)
        expected = self._mean(self._expected, block)(index.value, 0).value
        return block, column(block, "response") - expected
