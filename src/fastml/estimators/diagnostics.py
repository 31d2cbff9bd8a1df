"""Tests of a linear fit's assumptions, each by an auxiliary regression or a sum over residuals."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import add
from typing import Any, NamedTuple

import numpy as np

from .._kernels.passes.rowwise import expand, row_scores
from .._kernels.passes.windows import window_squares
from .._kernels.tiles.scaling import Basis
from .._types import Array, Floats
from ..analysis.distributions import Test, chi2_test, two_sided_pvalue, wald_test
from ..analysis.record import Columns
from ..data.block import Block, Term, check_width, column
from ..data.chunks import Stream
from ..data.readers import Sequential
from ..errors import InputError
from ..results.linear import LinearFit
from ..results.regression import RegressionFit
from ..solvers.coordinates import Point
from ..solvers.first_pass import FirstPass, first_pass
from ..solvers.space import span
from .linear import KERNEL
from .options import whole_number

# Up to this condition number, products of the columns are accurate without whitening them first.
_WELL_CONDITIONED = 300
# The residuals of the fitted rows have the fit's own mean square, to well within this share.
_SAME_SQUARES = 1e-4
_MOST_POWER = 10  # of RESET
_PIECE = 2**16  # rows whose products White's test builds at a time
_TINY = 1e-300  # the least variance of Durbin-Watson's statistic, which rounding may make negative


class _Rows(NamedTuple):
    """A fit's rows. ``residuals`` are times the root of the weight and scaled to about one."""

    block: Block
    live: Array
    residuals: Floats
    fitted: Floats
    root: Floats
    counts: Floats

    def spread(self, values: Floats) -> Floats:
        """Values of the live rows among NaN for the others."""
        if len(self.live) == self.block.length:
            return values
        out = np.full(self.block.length, np.nan)
        out[self.live] = values
        return out

    def regress(
        self, response: Floats, more: Sequence[Floats] = (), weighted: bool = False
    ) -> FirstPass:
        roles = ("freq", "weights") if weighted else ("freq",)
        fields = {role: self.block.fields[role] for role in roles if role in self.block.fields}
        terms: list[Term] = [*self.block.terms, *([self.spread(values)] for values in more)]
        return first_pass(
            Block(
                terms, fields | {"response": self.spread(response)}, self.block.length, drop=True
            ),
            KERNEL,
        )

    def pieces(self, basis: Basis) -> Iterator[tuple[slice, Floats]]:
        """The live rows' shifted regressors, a few at a time, with a row per column."""
        order = self.live if len(self.live) < self.block.length else None
        rows = Block(self.block.terms, {}, len(self.live), order=order).rows
        for first in range(0, len(self.live), _PIECE):
            last = min(first + _PIECE, len(self.live))
            yield slice(first, last), expand(rows, first, last, basis)


def _rows(
    fit: LinearFit, data: Sequence[Any], given: dict[str, Any], name: str, ordered: bool = False
) -> _Rows:
    if not isinstance(fit, LinearFit) or fit._spec.endog or fit._spec.layout.absorbed:
        raise InputError(f"{name} is for an ols fit without absorbed effects.")
    if ordered and "freq" in fit._spec.layout.roles:
        raise InputError(f"{name} cannot take freq: repeated rows have no place in time.")
    block, residuals = fit._residuals(data, given, ["weights", "freq"])
    live = np.flatnonzero(~np.isnan(residuals))
    kept = live if len(live) < block.length else slice(None)  # which copies nothing
    counts = np.broadcast_to(column(block, "freq", 1.0), block.length)[kept]
    with np.errstate(invalid="ignore"):  # a row that is dropped may have any weight
        root = np.broadcast_to(np.sqrt(column(block, "weights", 1.0)), block.length)[kept]
    if not fit.sigma2 > 0:
        raise InputError(f"{name} needs residuals, and the fit is exact.")
    scaled = residuals[kept] * root / np.sqrt(fit.sigma2_mle)
    squares = np.einsum("i,i,i", scaled, scaled, counts)
    if counts.sum() != fit.nobs or abs(squares / fit.nobs - 1) > _SAME_SQUARES:
        raise InputError(f"{name} needs the {fit.nobs:,} rows that were fitted, and these differ.")
    fitted = column(block, "response") - residuals - column(block, "offset", 0.0)
    return _Rows(block, live, scaled, fitted[kept], root, counts)


def _columns(fit: RegressionFit) -> Columns:
    assert fit._record.columns is not None
    return fit._record.columns


def _variance_test(name: str, factor: FirstPass, nobs: int) -> Test:
    measures = span(factor, True).measures[0]
    if not 1 < measures["rank"] < nobs:
        raise InputError(f"{name} needs a regressor, and more rows than auxiliary columns.")
    return chi2_test(
        name, nobs * (1 - measures["residual"] / measures["total"]), measures["rank"] - 1
    )


def breusch_pagan(fit: LinearFit, *data: Any, **rows: Any) -> Test:
    """Koenker's test of a variance that depends on the regressors.

    Like the other diagnostics, it takes the fitted rows: a frame, or y and X.

    Examples
    --------
    >>> fm.breusch_pagan(fm.ols("wage ~ educ + exper", wages), wages).pvalue < 0.001
    True
    """
    found = _rows(fit, data, rows, "Breusch-Pagan")
    return _variance_test("Breusch-Pagan", found.regress(found.residuals**2), fit.nobs)


def white(fit: LinearFit, *data: Any, **rows: Any) -> Test:
    """White's test of a variance that depends on the regressors, their squares and products.

    Examples
    --------
    >>> fm.white(fm.ols("wage ~ educ + female", wages), wages).df
    4
    """
    found, space = _rows(fit, data, rows, "White's test"), _columns(fit)
    own = np.flatnonzero(space.used[0, 1:])
    check_width(
        len(own) * (len(own) + 3) // 2,
        "White's test has a column for each pair; use breusch_pagan.",
    )

    def bind(piece: tuple[slice, Floats]) -> Block:
        x = piece[1][own].T
        terms: list[Term] = [[x], *([x[:, j:], x[:, j]] for j in range(len(own)))]
        fields = {"response": found.residuals[piece[0]] ** 2, "freq": found.counts[piece[0]]}
        return Block(terms if len(own) else [], fields, len(x))

    chunks = Sequential(lambda: found.pieces(space.basis), False, verified=True)
    return _variance_test("White", first_pass(Stream(chunks, bind), KERNEL), fit.nobs)


def _added(fit: LinearFit, found: _Rows, more: Sequence[Floats]) -> tuple[float, int]:
    """The share of the residuals that more columns explain, and how many of them count."""
    check_width(found.block.rows.width - 2 + len(more))
    factor = found.regress(found.residuals / found.root, more, True)
    space = span(factor, fit._spec.layout.intercept)
    new = slice(-len(more), None)
    explained, count = (space.theta[0, new] ** 2).sum(), int(space.used[0, new].sum())
    if not 0 < count < fit.df_resid:
        raise InputError("The test's columns add nothing to the model, or leave it no residuals.")
    return explained / (explained + space.measures["residual"][0]), count


def breusch_godfrey(fit: LinearFit, *data: Any, lags: int = 1, **rows: Any) -> Test:
    """The test of serial correlation up to ``lags``, over the complete rows in their order.

    Examples
    --------
    >>> fm.breusch_godfrey(fm.ols("lwage ~ educ", wages), wages, lags=4).df
    4
    """
    found = _rows(fit, data, rows, "Breusch-Godfrey", True)
    check_width(whole_number(lags, "lags"))
    padded, n = np.append(np.zeros(lags), found.residuals), len(found.live)
    weighted = "weights" in found.block.fields
    lagged = [padded[first : first + n] for first in range(lags)]
    share, count = _added(fit, found, [x / found.root for x in lagged] if weighted else lagged)
    return chi2_test("Breusch-Godfrey", fit.nobs * share, count)


def reset(fit: LinearFit, *data: Any, power: int = 3, **rows: Any) -> Test:
    """Ramsey's classical F test of the fitted values' powers from 2 to ``power``.

    Examples
    --------
    >>> fm.reset(fm.ols("wage ~ educ + exper", wages), wages).df
    (2, 521)
    """
    found = _rows(fit, data, rows, "RESET")
    if whole_number(power, "power", 2) > _MOST_POWER:
        raise InputError(f"power must be {_MOST_POWER} or less.")
    constant = fit._record.measures["has_constant"][0]
    x = found.fitted - constant * found.fitted.mean()
    x /= np.abs(x).max() or 1
    share, count = _added(fit, found, list(accumulate([x] * power, np.multiply))[1:])
    return wald_test(
        "RESET", share / (1 - share) * (fit.df_resid - count), count, fit.df_resid - count
    )


def jarque_bera(fit: LinearFit, *data: Any, **rows: Any) -> Test:
    """The test of the residuals' skewness and kurtosis against the normal law's.

    Examples
    --------
    >>> fm.jarque_bera(fm.ols("wage ~ educ", wages), wages).pvalue < 0.001
    True
    """
    found = _rows(fit, data, rows, "Jarque-Bera")
    gaps = found.residuals - np.average(found.residuals, weights=found.counts)
    squares = gaps * gaps
    second, third, fourth = (
        np.average(squares * other, weights=found.counts) for other in (1, gaps, squares)
    )
    skewness, kurtosis = third / second**1.5, fourth / second**2
    return chi2_test("Jarque-Bera", fit.nobs * (skewness**2 + (kurtosis - 3) ** 2 / 4) / 6, 2)


def _squared(values: Floats) -> float:
    return float(np.einsum("i,i", values, values))


def _differences(fit: LinearFit, found: _Rows) -> tuple[Floats, float]:
    """U'D'DU and |D'DU|^2, for the fit's orthonormal columns U and first differences D.

    Both follow from the products of rows that are one and two apart, and from the rows at the ends.
    """
    columns, block, n = _columns(fit), found.block, len(found.live)
    used, one = columns.used[0], np.ones(1, bool)
    # A residual of one makes each row's score its working columns times its weight.
    root = found.spread(found.root) if "weights" in block.fields else np.ones(())
    fields = {"response": np.ones(()), "weights": np.asarray(root / _squared(found.root) ** 0.5)}
    order = found.live if n < block.length else None
    live = Block(block.terms, fields, n, order=order)
    live.rows.finite = True
    basis = columns.basis.with_plain_response()
    basis.weight_scale[:] = 1
    ill_conditioned = columns.main.measures["condition"] > _WELL_CONDITIONED
    table, theta = fit._spec.parameters.table, np.zeros((1, len(used)))
    point = Point(
        family=KERNEL,
        indices=table,
        basis=basis,
        whitener=columns.whitener,
        ill_conditioned=ill_conditioned,
        theta=theta,
        active=one,
    )
    pairs, triples = (live.run(window_squares, add, point, window) for window in (2, 3))
    identity = np.diag(used.astype(float))
    one_apart = pairs - 2 * identity
    two_apart = triples - 3 * identity - 2 * one_apart
    steps = 2 * identity - one_apart
    bends = np.trace(6 * identity - 4 * one_apart + two_apart)
    head, tail = (row_scores(live.rows, first, first + 2, point) for first in (0, n - 2))
    for outer, inner in head, tail[::-1]:  # the sums above took in zeros beyond the ends
        steps -= np.outer(outer, outer)
        bends += _squared(outer - inner) - _squared(outer) - _squared(2 * outer - inner)
    return steps, bends


def durbin_watson(fit: LinearFit, *data: Any, **rows: Any) -> Test:
    """The Durbin-Watson statistic over the complete rows in their order.

    The two-sided p-value is from the normal law with the statistic's exact mean and variance.

    Examples
    --------
    >>> round(fm.durbin_watson(fm.ols("lwage ~ educ", wages), wages).statistic, 2)
    1.8
    """
    found, n, df = _rows(fit, data, rows, "Durbin-Watson", True), fit.nobs, fit.df_resid
    steps, bends = _differences(fit, found)
    trace = 2 * (n - 1) - np.trace(steps)
    square = 2 * (3 * n - 4) - 2 * bends + (steps**2).sum()
    spread = np.sqrt(max(2 * (square - trace**2 / df) / (df * (df + 2)), _TINY))
    statistic = _squared(np.diff(found.residuals)) / _squared(found.residuals)
    return Test(
        "Durbin-Watson",
        statistic,
        None,
        float(two_sided_pvalue((statistic - trace / df) / spread, np.inf)),
    )


def vif(fit: RegressionFit) -> dict[str, float]:
    """Each column's variance inflation factor, 1 / (1 - R^2) of its regression on the others.

    R^2 is centred if the model has a constant. A column that was dropped, or that with others
    makes up the constant, has an infinite factor; a constant column has none.

    Examples
    --------
    >>> {name: round(v, 1) for name, v in fm.vif(fm.ols("lwage ~ exper + expersq", wages)).items()}
    {'exper': 13.1, 'expersq': 13.1}
    """
    if not isinstance(fit, RegressionFit) or fit._spec.endog:
        raise InputError("vif takes a fit, with regressors and without instruments.")
    space = _columns(fit)
    if space.sampled:
        raise InputError(
            "A large likelihood keeps no exact sums of squares of its columns. Take vif of an ols "
            "fit to the same regressors."
        )
    used = np.flatnonzero(space.used[0, 1 : 1 + fit._spec.layout.main_width]) + 1
    inverse = space.whitener[0][np.ix_(used, used)]
    factors = np.full(space.used.shape[1], np.inf)
    factors[used] = (inverse**2).sum(1) * (np.linalg.inv(inverse) ** 2).sum(0)
    makers = np.flatnonzero(space.main.relation[0, 1:]) + 1
    factors[makers] = np.inf
    constant = space.main.measures["replaced"][0] if len(makers) == 1 else 0
    return {
        name: float(factors[j])
        for j, name in enumerate(fit._spec.layout.columns[: fit._spec.layout.main_width], 1)
        if j != constant
    }
