"""What fits with regressors offer on rows: predictions, residuals and marginal effects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np

from .._types import Floats
from ..analysis import margins
from ..analysis.effects import effects_by_level, with_effects
from ..analysis.estimate import Estimate
from ..analysis.index import INDEX_ROLES, Indices, indices_of
from ..analysis.predictions import with_interval
from ..analysis.scoring import Scorer
from ..data.block import Block, column
from ..errors import InputError
from ..families.means import Mean, Smooth, identity
from ..habits import check_choice, unknown_option
from .fit import Fit

Unseen = Literal["raise", "nan"]


@dataclass(frozen=True, eq=False, repr=False)
class RegressionFit(Fit):
    """A fit whose methods take rows the way it was given them: a frame, or X, or y and X.

    Row options that were column names are found in the frame. Those that were arrays, such as
    ``offset`` or ``weights``, must be passed again where the method needs them.
    """

    _expected = "mean"  # the kind of prediction that is the response's expectation

    @property
    def effects(self) -> dict[str, dict[Any, float]]:
        """The absorbed effects by factor and level, as dummies would give them.

        The first factor carries the constant. Each other has its first level at zero, in every
        connected component. ``state[year]`` gives two entries: "state" and "state[year]".
        """
        return effects_by_level(self._record, self._spec)

    @overload
    def predict(
        self,
        data: Any = None,
        *,
        kind: str = "mean",
        interval: None = None,
        level: float = 0.95,
        unseen: Unseen = "raise",
        **rows: Any,
    ) -> Floats: ...

    @overload
    def predict(
        self,
        data: Any = None,
        *,
        kind: str = "mean",
        interval: Literal["confidence", "prediction"],
        level: float = 0.95,
        unseen: Unseen = "raise",
        **rows: Any,
    ) -> Estimate[Floats]: ...

    def predict(
        self,
        data: Any = None,
        *,
        kind: str = "mean",
        interval: Literal["confidence", "prediction"] | None = None,
        level: float = 0.95,
        unseen: Unseen = "raise",
        **rows: Any,
    ) -> Floats | Estimate[Floats]:
        """Predictions, with NaN for incomplete rows.

        A model of several outcomes gives a column of probabilities for each.

        Parameters
        ----------
        data
            X, or for a formula a frame, a dictionary of columns, one record or a list of records.
        kind
            "mean" of the outcome, or the linear "index". A tobit's mean is the latent one, and
            "observed" gives the mean after censoring. Some models have other kinds too.
        interval
            None gives an array. "confidence" gives an Estimate with an interval for the mean;
            for a linear fit, "prediction" gives one for a new outcome.
        unseen
            For a level that the fit has not seen, or a value outside a spline's bounds: "raise"
            an error, or give "nan" in that row.

        Examples
        --------
        >>> fit = fm.ols("lwage ~ educ", wages)
        >>> fit.predict({"educ": [12, 16]}).round(2)
        array([1.58, 1.91])
        >>> fit.predict({"educ": [12, 16]}, interval="prediction").upper.round(2)
        array([2.52, 2.85])
        """
        if interval is not None:
            check_choice("interval", interval, ("confidence", "prediction"))
        if unseen != "raise":
            check_choice("unseen", unseen, ("raise", "nan"))
        if rows:
            self._check_rows("predict", rows, ("data", "kind", "interval", "level", "unseen"))
        options = self._needs(kind, interval)
        if not (rows or interval or options) and type(data) is not np.ndarray:
            one = self._scorer.indices(data)
            if one is not None:
                return self._means(kind)(one, {}, 0).value.T
        needs = [*INDEX_ROLES, *options]
        given = [] if data is None else [data]
        block, index = self._index(given, rows, needs, False, bool(interval), unseen)
        mean = self._mean(kind, block)
        if interval is None:
            return mean(index.value, 0).value.T
        noise = (lambda se: self._with_noise(se, block)) if interval == "prediction" else None
        outcomes, is_chance = self._spec.layout.levels, kind in self._spec.family.chances
        return with_interval(index, mean, level, self._df, outcomes, is_chance, noise)

    def residuals(self, *data: Any, **rows: Any) -> Floats:
        """The response minus its predicted mean, with NaN in rows that a fit would leave out."""
        self._check_rows("residuals", rows, ())
        return self._residuals(data, rows)[1]

    def margins(
        self,
        data: Any = None,
        *,
        variables: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        kind: str = "mean",
        level: float = 0.95,
        **rows: Any,
    ) -> Estimate[Floats]:
        """Average marginal effects on the prediction, over the rows given and with their weights.

        For a formula there is one per variable, through all its transforms and interactions, and
        one per level of a factor, as the change from the base level. For arrays there is one per
        column that is not constant. Rows that the fit left out are left out here too.

        Parameters
        ----------
        variables
            The variables whose effects are wanted; by default all.
        at
            Values to set in every row, as in ``{"age": 35}``. With several values, as in
            ``{"age": [30, 40]}``, there are effects for each, and for each combination.
        by
            A column, a list of columns, or an array of labels. Averages are within their groups.
        kind
            The prediction, as in ``predict``.

        Returns
        -------
        Estimate
            Its ``labels`` have the values of ``at``, the groups and the outcomes. An effect that
            the fit does not identify is NaN.

        Examples
        --------
        >>> fit = fm.logit("female ~ educ + exper + I(exper**2)", wages)
        >>> fit.margins(wages).names
        ('educ', 'exper')
        >>> fit.margins(wages, variables="exper", at={"exper": [5, 30]}).labels["exper"]
        array([ 5, 30])
        """
        self._check_rows("margins", rows, ("data", "variables", "at", "by", "kind", "level"))
        if data is None:
            raise InputError("A fit does not keep its data. Pass the rows to average over.")
        options = self._needs(kind, None)
        needs = [*INDEX_ROLES, "weights", "freq", *options]
        wanted = self._spec.layout.wanted(rows, needs, only_fitted=True)
        request = margins.Request(
            self._means(kind), options, wanted, variables=variables, at=at, by=by, level=level
        )
        return margins.average_effects(self._record, self._spec, data, request)

    def plot_residuals(self, *data: Any, kind: str = "fitted", ax: Any = None, **rows: Any) -> Any:
        """Draw residuals against the "fitted" values, their "scale", or a normal "qq" plot."""
        from ..analysis.plots import plot_residuals

        block, residuals = self._residuals(data, rows, ["weights"])
        fitted = column(block, "response") - residuals
        return plot_residuals(fitted, residuals * np.sqrt(column(block, "weights", 1.0)), kind, ax)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self._record, self._spec)

    def _needs(self, kind: str, interval: str | None) -> list[str]:
        """The row options, beside the offset, that such a prediction depends on."""
        if interval == "prediction":
            raise InputError("Only linear fits have prediction intervals; use 'confidence'.")
        return []

    def _with_noise(self, se: Floats, block: Block) -> Floats:
        raise NotImplementedError

    def _check_rows(self, method: str, rows: Mapping[str, Any], own: Sequence[str]) -> None:
        """A keyword that is no row option at all is more likely a slip than a row option."""
        layout = self._spec.layout
        known = [*layout.roles, *layout.labels, *(index.name for index in layout.further)]
        for key in rows.keys() - {*known, *INDEX_ROLES, "weights", "freq", "absorb"}:
            raise unknown_option(method, key, [*own, *known])

    def _means(self, kind: str) -> Mean:
        means = {"index": identity, **self._spec.family.means}
        if not isinstance(kind, str) or kind not in means:
            check_choice("kind", kind, sorted(means))
        return means[kind]

    def _mean(self, kind: str, block: Block) -> Callable[[Floats, int], Smooth]:
        """A function of the indices and of the order of derivatives, for the block's rows."""
        mean, needs = self._means(kind), self._needs(kind, None)
        rows = {role: column(block, role) for role in needs if role in block.fields}
        return lambda index, order: mean(index, rows, order)

    def _index(
        self,
        data: Sequence[Any],
        rows: dict[str, Any],
        needs: Sequence[str],
        response: bool,
        variance: bool = False,
        unseen: Unseen = "raise",
    ) -> tuple[Block, Indices]:
        record, spec = self._record, self._spec
        bound = spec.layout.rows(data, rows, needs, response, unseen=unseen)
        if variance and record.effects:
            raise InputError("With absorbed effects there are no intervals for predictions.")
        index = indices_of(record, spec, bound.block, variance)
        if bound.absorbed or record.effects:
            index.value[0] = with_effects(index.value[0], record, spec, bound, unseen)
        return bound.block, index

    def _residuals(
        self, data: Sequence[Any], rows: dict[str, Any], needs: Sequence[str] = ()
    ) -> tuple[Block, Floats]:
        needs = [*INDEX_ROLES, *self._needs(self._expected, None), *needs]
        block, index = self._index(data, rows, needs, True)
        expected = self._mean(self._expected, block)(index.value, 0).value
        return block, column(block, "response") - expected
