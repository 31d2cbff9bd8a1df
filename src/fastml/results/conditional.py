"""The result of a conditional logit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Literal, overload

import numpy as np

from .._types import Floats
from ..analysis import margins
from ..analysis.curves import on_logit_scale, ratios
from ..analysis.estimate import Estimate
from ..analysis.goodness import overall_test
from ..analysis.index import indices_of
from ..analysis.matched import MatchedSets, matched_sets, own_effects, working_columns
from ..analysis.points import numbers_by_row
from ..analysis.record import Record, Spec
from ..data.block import Block, column
from ..data.layout import Bound
from ..errors import InputError
from ..families.means import probability
from ..habits import check_choice
from .likelihood import LikelihoodFit
from .regression import Unseen
from .summary import OVERALL

# What the record's sums hold: the informative strata, and the most ones that any of them has.
STRATA = np.dtype([("count", float), ("most_successes", float)])
_OPTIONS = ("offset", "strata", "freq")


def overall_facts(record: Record, spec: Spec) -> list[tuple[str, str]]:
    """The summary's line for Wald's test of all the coefficients, if there is such a test."""
    test = overall_test(record, spec, None)
    return [(OVERALL, test.outcome())] if test else []


@dataclass(frozen=True, eq=False, repr=False)
class ConditionalFit(LikelihoodFit):
    """The result of ``clogit``. ``nobs`` counts the rows of the strata that have both outcomes."""

    @property
    def n_strata(self) -> int:
        """The strata that have both outcomes, which are those that the fit used."""
        return int(self._strata["count"])

    def odds_ratios(self, *, level: float = 0.95) -> Estimate:
        """exp(coefficient): the factor by which a unit of each regressor multiplies the odds."""
        return ratios(self.params, self.se, self.names, level, "Odds ratio")

    @overload  # type: ignore[override]
    def predict(self, data: Any = None, *, interval: None = None, **options: Any) -> Floats: ...
    @overload
    def predict(
        self, data: Any = None, *, interval: Literal["confidence"], **options: Any
    ) -> Estimate[Floats]: ...
    def predict(
        self,
        data: Any = None,
        *,
        kind: Literal["mean", "index"] = "mean",
        successes: Any = None,
        interval: Literal["confidence"] | None = None,
        level: float = 0.95,
        unseen: Unseen = "raise",
        **rows: Any,
    ) -> Any:
        """Each row's probability of a 1, given the number of them among its stratum's rows here.

        Parameters
        ----------
        kind
            "mean" is that probability. "index" is the linear index less its mean over the fitted
            rows, without the stratum's effect, which is not estimated.
        successes
            That number for every stratum, or the outcomes to count, as an array or a column name.
            By default it is 1 if every fitted stratum had one, as in a choice. Otherwise the
            outcomes are read from the data.
        interval
            "confidence" gives an Estimate, with an interval that is made on the scale of the logit.

        Examples
        --------
        >>> chosen = [1, 0, 1, 0, 1, 0, 0, 1]
        >>> fit = fm.clogit(chosen, [1, 0] * 4, strata=[1, 1, 2, 2, 3, 3, 4, 4])
        >>> fit.predict([1, 0, 0], strata=["new"] * 3).round(6)
        array([0.6, 0.2, 0.2])
        """
        check_choice("kind", kind, ("mean", "index"))
        if kind == "index":
            return super().predict(
                data, kind=kind, interval=interval, level=level, unseen=unseen, **rows
            )
        bound, sets = self._sets(data, successes, rows, unseen)
        chance = sets.probabilities()
        if interval is None:
            return chance
        check_choice("interval", interval, ("confidence",))
        working = working_columns(self._record, self._spec, bound.block)
        gradients = np.column_stack([sets.slopes(each) for each in working])
        gradients[:, 0] = 0
        se = self._covariance.standard_errors(np.nan_to_num(gradients))
        return on_logit_scale(chance, np.where(np.isnan(chance), np.nan, se), level)

    def margins(  # type: ignore[override]
        self,
        data: Any = None,
        *,
        variables: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        kind: Literal["mean", "index"] = "mean",
        successes: Any = None,
        level: float = 0.95,
        **rows: Any,
    ) -> Estimate[Floats]:
        """Average effects on a row's probability of a change in that row alone.

        The other rows of its stratum and their total stay as they are, with ``at`` too. Rows whose
        outcome that total decides are left out. ``successes`` is as in ``predict``, and the other
        arguments are as for any fit.
        """
        check_choice("kind", kind, ("mean", "index"))
        if kind == "index" or data is None:
            return super().margins(
                data, variables=variables, at=at, by=by, kind="index", level=level, **rows
            )
        weighing = {"weights": rows.pop("weights")} if "weights" in rows else {}
        bound, sets = self._sets(data, successes, rows)
        own = {name: value for name, value in rows.items() if name != "strata"} | weighing
        wanted = self._spec.layout.wanted(own, ["offset", "weights", "freq"], only_fitted=True)
        request = margins.Request(
            partial(probability, "logistic"),
            (),
            wanted,
            variables=variables,
            at=at,
            by=by,
            level=level,
        )
        return own_effects(self._record, self._spec, data, request, bound.block, sets)

    def residuals(
        self, *data: Any, kind: Literal["response", "pearson"] = "response", **rows: Any
    ) -> Floats:
        """The outcome less its probability given the stratum's total, or the "pearson" residual,
        which is that over its standard deviation. NaN for incomplete rows."""
        check_choice("kind", kind, ("response", "pearson"))
        block, residuals = self._residuals(data, rows)
        if kind == "response":
            return residuals
        chance = column(block, "response") - residuals
        with np.errstate(invalid="ignore", divide="ignore"):
            pearson = residuals / np.sqrt(chance * (1 - chance))
        return np.where(residuals == 0, 0, pearson)

    def _residuals(
        self, data: Sequence[Any], rows: dict[str, Any], needs: Sequence[str] = ()
    ) -> tuple[Block, Floats]:
        bound = self._spec.layout.rows(data, rows, [*_OPTIONS, *needs], True)
        outcomes = column(bound.block, "response")
        return bound.block, outcomes - self._matched(bound, outcomes).probabilities()

    def _facts(self) -> list[tuple[str, str]]:
        name = self._spec.layout.labels["strata"]
        strata = f"{self.n_strata:,}" + (f" ({name})" if name else "")
        return [("Strata", strata), *super()._facts(), *overall_facts(self._record, self._spec)]

    @property
    def _strata(self) -> Any:
        return np.ascontiguousarray(self._search.sums[0]).view(STRATA)[0]

    def _matched(self, bound: Bound, successes: Floats | int) -> MatchedSets:
        [index] = indices_of(self._record, self._spec, bound.block).value
        return matched_sets(
            bound.labels["strata"].codes, index, successes, column(bound.block, "freq")
        )

    def _sets(
        self, data: Any, successes: Any, rows: dict[str, Any], unseen: Unseen = "raise"
    ) -> tuple[Bound, MatchedSets]:
        layout = self._spec.layout
        counted = successes is None and self._strata["most_successes"] > 1
        given = [] if data is None else [data]
        bound = layout.rows(given, rows, _OPTIONS, False, unseen=unseen)
        if counted:
            try:
                bound = layout.rows(given, rows, _OPTIONS, True, unseen=unseen)
            except InputError:
                raise InputError(
                    "Some fitted strata had several ones, and these rows come without their "
                    "outcomes. Pass successes= as the number in each stratum, or as the outcomes."
                ) from None
            successes = column(bound.block, "response")
        elif isinstance(successes, str) or np.ndim(successes):
            successes = numbers_by_row(successes, "successes", data, bound.block.length)
        elif successes is not None and not (isinstance(successes, Integral) and int(successes) > 0):
            raise InputError(
                f"successes must be a whole number or the outcomes, not {successes!r}."
            )
        return bound, self._matched(bound, 1 if successes is None else successes)
