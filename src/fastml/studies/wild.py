"""The wild cluster bootstrap with the null imposed, from sums by cluster.

With delta the estimate less its value under the null, the restricted residuals are the fit's plus
delta times one combination of the columns. A draw's t statistic is therefore
(n0 + n1 delta) / sqrt(d0 + 2 d1 delta + d2 delta^2), and five numbers serve for every null.
"""

from functools import partial
from typing import Any, Unpack

import numpy as np

from .._kernels.families.family import LeastSquares
from .._types import Floats
from ..analysis.distributions import check_level
from ..analysis.restrictions import parse_restrictions
from ..covariance.clusters import Cluster, Sums, merge_sums, sums_of, table_whitener
from ..data.block import Block
from ..errors import InputError, suggestion
from ..estimators.linear import ols, reduce, solve_reduced
from ..estimators.options import Options, whole_number
from ..estimators.pipeline import finish
from ..estimators.plan import lay_out, plan_of
from ..results.bootstrap import WildBootstrap
from ..solvers.coordinates import Point

_WEIGHTS = {
    "rademacher": np.array([-1.0, 1.0]),
    "webb": np.sqrt([0.5, 1, 1.5] * 2) * np.repeat([-1, 1], 3),
}


def _visit(points: list[Point], block: Block) -> list[Sums]:
    return [sums_of(block, point, block.clusters[0]) for point in points]


def _merge(first: list[Sums], second: list[Sums]) -> list[Sums]:
    return list(map(merge_sums, first, second))


def _terms(signs: Floats, scores: Floats, shifts: Floats, axis: Floats) -> Floats:
    """n0, n1, d0, d1 and d2 for each row of weights."""
    numerators, residuals = [], []
    for sums in (scores, shifts):
        moved = signs @ sums
        numerators.append(moved @ axis)
        residuals.append(signs * (sums @ axis) - moved @ shifts.T)
    pairs = (0, 0), (0, 1), (1, 1)
    return np.array(
        [*numerators, *(np.einsum("ij,ij->i", residuals[a], residuals[b]) for a, b in pairs)]
    )


def _pvalue(terms: Floats, spread: float, delta: float) -> float:
    n0, n1, d0, d1, d2 = terms
    # Equal weights give back the sample's own statistic, and rounding must not count that tie.
    limit = (delta / spread) ** 2 * (1 + 1e-9)
    return np.count_nonzero(
        (n0 + n1 * delta) ** 2 > limit * (d0 + delta * (2 * d1 + delta * d2))
    ) / len(n0)


def _reach(terms: Floats, spread: float, side: int, size: float) -> float:
    """How far the null can move to one side before the test rejects it."""
    inside, outside = 0.0, spread
    while _pvalue(terms, spread, side * outside) > size:
        inside, outside = outside, 2 * outside
        if outside > 1e6 * spread:
            return np.inf
    for _ in range(36):
        middle = (inside + outside) / 2
        inside, outside = (
            (middle, outside) if _pvalue(terms, spread, side * middle) > size else (inside, middle)
        )
    return inside


def wild_bootstrap(
    y: Any,
    X: Any = None,
    *,
    test: str,
    cluster: Any,
    draws: int = 9999,
    distribution: str = "rademacher",
    level: float = 0.95,
    seed: Any = None,
    absorb: Any = None,
    **options: Unpack[Options],
) -> WildBootstrap:
    """A wild cluster bootstrap test and interval for one restriction on a linear model.

    Parameters
    ----------
    y, X, absorb, **options
        As for ``ols``. Absorbed effects must be nested in the clusters.
    test
        A parameter's name, for a test of zero, or one restriction such as "a = b".
    cluster
        A column name, or a label for each row.
    draws
        If the weights can fall in no more ways than this, each is used once.
    distribution
        Of the weights: "rademacher", or "webb", which suits fewer than a dozen clusters.

    Examples
    --------
    >>> wild = fm.wild_bootstrap("lwage ~ educ + female", wages, test="female", cluster="numdep")
    >>> wild.draws, wild.enumerated
    (128, True)
    """
    draws = whole_number(draws, "draws")
    check_level(level)
    if distribution not in _WEIGHTS:
        raise InputError(
            f"There is no distribution {distribution!r}. {suggestion(distribution, _WEIGHTS)}"
        )
    if "vcov" in options:
        raise InputError("The covariance here is the clustered one; give just cluster=.")
    plan = plan_of(ols, y, X, {**options, "absorb": absorb, "vcov": Cluster(cluster)})
    design, spec = lay_out(plan)
    assert plan.kind is not None
    reduced, spec = reduce(design, plan.kind), spec._replace(kind=None)
    fit = finish(plan.model, solve_reduced(design, spec, reduced), spec)
    if reduced.clustered:
        raise InputError("Absorbed effects must be nested in the clusters; use C() for the others.")
    named = test in fit.names
    row, null = (
        ([np.array(fit.names) == test], [0]) if named else parse_restrictions(test, fit.names)
    )
    gap, gradient = fit._restrict(row, null)
    if len(gap) != 1:
        raise InputError("The wild bootstrap tests one restriction at a time.")
    record, unit = fit._record, np.abs(gradient).max()
    unit *= np.linalg.norm(gradient / unit)
    axis, active = gradient[0] / unit, np.ones(1, bool)
    columns = record.columns
    assert columns is not None
    points = [
        Point(
            LeastSquares(response),
            spec.parameters.table,
            columns.basis,
            columns.whitener,
            columns.ill_conditioned,
            theta,
            active,
        )
        for response, theta in ((True, record.theta), (False, -axis[None]))
    ]
    whitener = table_whitener(points[0]) / record.tally["mass"][0]
    scores, shifts = (
        s.table[:, : len(axis)] @ whitener
        for s in reduced.source.reduce(partial(_visit, points), _merge)
    )
    groups, weights, generator = len(scores), _WEIGHTS[distribution], np.random.default_rng(seed)
    if groups < 2:
        raise InputError("The wild bootstrap needs at least two clusters, and there is one.")
    enumerated = groups < 64 and len(weights) ** groups <= draws
    draws = len(weights) ** groups if enumerated else draws
    parts, size = [], max(2**15 // groups, 16)
    for first in range(0, draws, size):
        numbers = np.arange(first, min(first + size, draws))
        if enumerated:
            picks = numbers[:, None] // len(weights) ** np.arange(groups) % len(weights)
        else:
            picks = generator.integers(len(weights), size=(len(numbers), groups))
        parts.append(_terms(weights[picks], scores, shifts, axis))
    terms, spread = np.hstack(parts), float(np.linalg.norm(scores @ axis))
    correction = groups / (groups - 1) * (fit.nobs - 1) / (fit.nobs - record.measures["rank"][0])
    se = float(unit * spread * np.sqrt(correction))
    value = float(gap[0] + null[0])
    lower, upper = (
        float(value - side * unit * _reach(terms, spread, side, 1 - level)) for side in (1, -1)
    )
    pvalue = _pvalue(terms, spread, gap[0] / unit)
    return WildBootstrap(
        value, se, float(gap[0] / se), pvalue, lower, upper, level, draws, enumerated, groups
    )
