"""Average marginal effects, and their gradients for the delta method."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._types import Floats
from ..data.block import Block, row_weights
from ..data.ids import Codes
from ..data.matrices import Columns
from ..errors import InputError, suggestion
from .estimate import Estimate, tested
from .index import INDEX_ROLES, indices_of, summed_gradient

# An effect's name, its value and its gradient in the working parameters.
Row = tuple[str, float, Floats]


class _Averager:
    """Weighted averages over one set of rows, as they are or with a variable changed."""

    def __init__(
        self, fit: Any, data: Any, kind: str, rows: dict[str, Any], response: bool
    ) -> None:
        self.fit, self.data, self.rows, self.kind = fit, data, rows, kind
        self.needs = [*INDEX_ROLES, "weights", "freq", *fit._needs(kind, None)]
        self.block, self.index = self.evaluate(response)
        self.live = ~np.isnan(self.index[0])
        if not self.live.any():
            raise InputError("No complete rows are left to average over.")
        weights = np.where(self.live, row_weights(self.block), 0)
        self.weights = weights / weights.sum()
        self.mean = fit._mean(kind, self.block)

    def evaluate(self, response: bool = False) -> tuple[Block, Floats]:
        """Effects cancel from every margin of a linear model, so they are left out."""
        block = self.fit._spec.layout.bind([self.data], self.rows, self.needs, response)[0]
        return block, indices_of(self.fit._record, self.fit._spec, block).value

    def average(self, values: Any) -> float:
        return float(np.multiply(self.weights, values).sum(where=self.live))

    def gradient(self, block: Block, slopes: Floats) -> Floats:
        """Of an average whose rows have these derivatives in the indices."""
        values = np.where(self.live, self.weights * slopes, 0)[:, None]
        return summed_gradient(self.fit._record, self.fit._spec, block, values)[0]

    def level(self) -> tuple[float, Floats]:
        block, index = self.evaluate()
        value, slopes, _ = self.mean(index, 1)
        return self.average(value), self.gradient(block, slopes)

    @cached_property
    def curvature(self) -> tuple[Floats, Floats]:
        """The mean's slope in the first index, and that slope's own derivatives."""
        _, slopes, bends = self.mean(self.index, 2)
        return slopes[0], bends[0]

    @cached_property
    def mean_slope(self) -> tuple[float, Floats]:
        slope, bends = self.curvature
        return self.average(slope), self.gradient(self.block, bends)

    def linear(self, name: str) -> Row:
        """For a variable that is one column and no more."""
        j = self.fit.names.index(name)
        slope, gradient = self.mean_slope
        return (
            name,
            slope * self.fit.params[j],
            self.fit.params[j] * gradient + slope * self.fit._jacobian[j],
        )

    def smooth(self, name: str) -> Row:
        x = self.data.numbers(name).dense()
        low, high, step = x[self.live].min(), x[self.live].max(), 1e-5 * x[self.live].std()
        # Steps stay within the data's range, where splines and logarithms are defined.
        step = np.minimum(step, 1e-5 * x) if low > 0 else step
        sides = []
        for moved in (np.minimum(x + step, high), np.maximum(x - step, low)):
            self.data.overrides[name] = np.where(self.live, moved, np.nan)
            sides.append((self.data.overrides[name], *self.evaluate()))
        del self.data.overrides[name]
        (up, upper, above), (down, lower, below) = sides
        slope, bends = self.curvature
        share = np.zeros_like(bends)
        with np.errstate(invalid="ignore", divide="ignore"):
            rate, share[0] = (above[0] - below[0]) / (up - down), slope / (up - down)
            gradient = self.gradient(self.block, bends * rate)
            gradient += self.gradient(upper, share) - self.gradient(lower, share)
        return name, self.average(slope * rate), gradient

    def discrete(self, name: str, levels: Sequence[Any]) -> Iterator[Row]:
        averages = []
        for level in levels:
            codes = np.where(self.live, 0, -1).astype(np.int32)
            self.data.overrides[name] = Codes(codes, np.array([level], object))
            averages.append(self.level())
        del self.data.overrides[name]
        for level, (value, gradient) in zip(levels[1:], averages[1:], strict=True):
            label = name if isinstance(level, bool) else f"{name}[T.{level}]"
            yield label, value - averages[0][0], gradient - averages[0][1]


def _formula_rows(averager: _Averager, name: str) -> Iterator[Row]:
    recipe: Any = averager.fit._spec.layout.recipe
    frame, expressions = averager.data, recipe.structure.expressions
    terms = [
        t for t in recipe.structure.terms if any(name in expressions[e].columns.values() for e in t)
    ]
    using = [
        expressions[e] for term in terms for e in term if name in expressions[e].columns.values()
    ]
    factors = [e for e in using if e.text in recipe.factors and (e.direct or e.code is None)]
    if factors:
        yield from averager.discrete(name, recipe.factors[factors[0].text].levels)
    elif frame.kind(name) != "number":
        yield from averager.discrete(name, sorted(frame.labels(name).keys))
    elif terms == [(name,)] and not frame.is_boolean(name):
        yield averager.linear(name)
    elif frame.is_boolean(name):
        yield from averager.discrete(name, [False, True])
    elif any(e.text in recipe.factors or e.jumps for e in using):
        raise InputError(
            f"{name!r} enters through a step or a lag, so it has no derivative. Name the others "
            "in variables=, or make the step a column of the frame."
        )
    else:
        yield averager.smooth(name)


def average_effects(
    fit: Any,
    data: Any,
    variables: Sequence[str] | None,
    kind: str,
    level: float,
    rows: dict[str, Any],
) -> Estimate:
    layout, space = fit._spec.layout, fit._record.columns.main
    recipe: Any = layout.recipe
    formula = not isinstance(recipe, Columns)
    if formula:
        from ..data.frames import as_frame

        data, expressions = as_frame(data), recipe.structure.expressions
        known = list(
            {
                c: 0
                for t in recipe.structure.terms
                for e in t
                for c in expressions[e].columns.values()
            }
        )
        # With the response at hand, the average is over the rows that a fit would use.
        response = set(expressions[layout.response].columns.values()) <= data.columns.keys()
    else:
        constant = (
            int(space.measures["replaced"][0]) if np.count_nonzero(space.relation) == 1 else 0
        )
        own = layout.columns[: len(layout.columns) - layout.instruments]
        known, response = [name for j, name in enumerate(own, 1) if j != constant], False
    chosen = [variables] if isinstance(variables, str) else variables or known
    for name in set(chosen) - set(known):
        raise InputError(f"The model has no variable {name!r}. {suggestion(name, known)}")
    if not chosen:
        raise InputError("The model has no regressors, so it has no marginal effects.")
    averager = _Averager(fit, data, kind, rows, response)
    found = [
        row
        for name in chosen
        for row in (_formula_rows(averager, name) if formula else [averager.linear(name)])
    ]
    names, values, gradients = zip(*found, strict=True)
    se = fit._covariance.standard_errors(np.array(gradients))
    return tested(np.array(values), se, fit._df, level, names)
