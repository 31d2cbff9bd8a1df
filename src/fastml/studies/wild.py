"""The wild bootstrap with the null imposed.

With delta the estimate less its value under the null, the restricted residuals are the fit's plus
delta times one combination of the columns. A draw's t statistic is therefore
(n0 + n1 delta) / sqrt(d0 + 2 d1 delta + d2 delta^2), and five numbers serve for every null.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from .._types import Floats
from ..analysis.contrasts import why_undefined
from ..analysis.distributions import check_level, ratio
from ..analysis.fitted import fitted_point
from ..analysis.hypotheses import hypothesis
from ..analysis.record import working_covariance
from ..covariance.clusters import Cluster
from ..covariance.kinds import NAMED
from ..data.block import Block, Source
from ..data.ids import Grouping
from ..errors import CovarianceWarning, InputError, warn
from ..estimators.factors import Singletons
from ..estimators.linear import ols, reduce, solve_reduced
from ..estimators.options import Options
from ..estimators.pipeline import finish
from ..estimators.plan import lay_out, plan_of
from ..habits import check_choice, explained
from ..results.fit import Fit
from ..results.wild import WildBootstrap
from .executors import streams_of
from .limits import MOST_DRAWS, within
from .wild_sums import Parts, parts_of

_WEIGHTS = {
    "rademacher": np.array([-1.0, 1.0]),
    "webb": np.sqrt([0.5, 1, 1.5] * 2) * np.repeat([-1, 1], 3),
}
MOST_WEIGHTS = 10**10  # draws times clusters, which take some minutes
_WEIGHTS_AT_ONCE = 2**15
# Equal weights give back the sample's own statistic. Rounding must not break that tie.
_TIE = 1e-7
_FARTHEST = 1e6  # standard errors, beyond which an interval is open
_BISECTIONS = 36
_FEWEST_AT_ONCE = 16  # draws, however many groups there are
_COUNTER_BITS = 64  # no more groups than this can have all their draws numbered


def _terms(signs: Floats, parts: Parts) -> Floats:
    """n0, n1, d0, d1 and d2 for each row of weights."""
    numerators = [signs @ own for own in parts.own]
    scores = [
        signs * own - (signs @ right) @ parts.left.T
        for own, right in zip(parts.own, parts.right, strict=True)
    ]
    products = [np.einsum("ij,ij->i", scores[a], scores[b]) for a, b in ((0, 0), (0, 1), (1, 1))]
    return np.array([*numerators, *products])


class _Draws(NamedTuple):
    """``spread`` is the sample's standard error without its factor, in the units of delta."""

    terms: Floats
    spread: float
    enumerated: bool

    def pvalue(self, delta: float) -> float:
        """Ties count against rejection. Among random draws, so does the sample itself."""
        n0, n1, d0, d1, d2 = self.terms
        limit = (delta / self.spread) ** 2 * (1 - _TIE)
        reached = (n0 + n1 * delta) ** 2 >= limit * (d0 + delta * (2 * d1 + delta * d2))
        sample = not self.enumerated
        return (np.count_nonzero(reached) + sample) / (len(n0) + sample)

    def reach(self, side: int, size: float) -> float:
        """How far the null can move to one side before the test rejects it."""
        inside, outside = 0.0, self.spread
        while self.pvalue(side * outside) > size:
            inside, outside = outside, 2 * outside
            if outside > _FARTHEST * self.spread:
                return np.inf
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            accepted = self.pvalue(side * middle) > size
            inside, outside = (middle, outside) if accepted else (inside, middle)
        return inside


def _signs(weights: Floats, groups: int, draws: int, generator: Any) -> Iterator[Floats]:
    """Random rows of weights, or all possible ones if there is no ``generator``."""
    size = max(_WEIGHTS_AT_ONCE // groups, _FEWEST_AT_ONCE)
    for first in range(0, draws, size):
        numbers = np.arange(first, min(first + size, draws))
        if generator is None:
            yield weights[numbers[:, None] // len(weights) ** np.arange(groups) % len(weights)]
        else:
            yield weights[generator.integers(len(weights), size=(len(numbers), groups))]


def _row_by_row(source: Source) -> Block:
    """The rows, each as its own cluster."""
    if not isinstance(source, Block) or "freq" in source.fields:
        raise InputError(
            "Without clusters, the wild bootstrap draws a weight for each row. It needs the rows "
            "in memory, and cannot take freq."
        )
    numbers = np.arange(source.length, dtype=np.int32)
    return replace(source, clusters=[Grouping(numbers, (numbers,))])


def _covariance(cluster: Any, options: Any) -> Any:
    if "vcov" in options:
        raise InputError("The covariance here is the clustered one, or HC1; give just cluster=.")
    if cluster is None:
        return NAMED["HC1"]
    kind = cluster if isinstance(cluster, Cluster) else Cluster(cluster)
    if len(kind.ids) > 1 or kind.method != "CR1":
        raise InputError("The wild bootstrap draws along one grouping, and uses the CR1 errors.")
    return kind


def _left_side(row: Floats, names: tuple[str, ...]) -> str:
    terms = [
        f"{'-' if value < 0 else '+'} {f'{abs(value):g} * ' * (abs(value) != 1)}{name}"
        for value, name in zip(row.tolist(), names, strict=True)
        if value
    ]
    return " ".join(terms).removeprefix("+ ")


@explained
def wild_bootstrap(
    y: Any,
    X: Any = None,
    *,
    test: str,
    cluster: Any = None,
    draws: int = 9999,
    distribution: Literal["rademacher", "webb"] = "rademacher",
    level: float = 0.95,
    seed: Any = None,
    absorb: Any = None,
    singletons: Singletons = "drop",
    **options: Unpack[Options],
) -> WildBootstrap:
    """A wild bootstrap test and interval for one restriction on a linear model.

    Parameters
    ----------
    y, X, absorb, singletons, **options
        As for ``ols``.
    test
        A parameter's name, for a test of zero, or one restriction such as "a = b".
    cluster
        A column name, or a label for each row. Without it, each row draws its own weight.
    draws
        At most a million, and 10^10 over the number of clusters. If the weights can fall in no
        more ways than this, each is used once.
    distribution
        Of the weights: "rademacher", or "webb", which suits fewer than a dozen clusters.

    Examples
    --------
    >>> wild = fm.wild_bootstrap("lwage ~ educ + female", wages, test="female", cluster="numdep")
    >>> wild.draws, wild.enumerated
    (128, True)
    """
    draws = within(draws, "draws", 1, MOST_DRAWS)
    check_level(level)
    check_choice("distribution", distribution, _WEIGHTS)
    generator = streams_of(seed)(0)
    if isinstance(y, Fit):
        raise InputError("A fit holds no rows, so pass the formula and the data, as for ols.")
    if not isinstance(test, str):
        raise InputError("test is a parameter's name or one restriction, such as 'a = b'.")
    given = {"absorb": absorb, "singletons": singletons, "vcov": _covariance(cluster, options)}
    plan = plan_of(ols, y, X, {**options, **given})
    design, spec = lay_out(plan)
    assert spec.kind is not None
    if cluster is None:
        design = design._replace(source=_row_by_row(design.source))
    reduced = reduce(design, plan.options)
    record = solve_reduced(design, spec, reduced)
    # Only the tested quantity's error matters here, so the others' raise no warning.
    fit = finish(plan.model, record._replace(se=record.params), spec)
    rows, null = hypothesis(spec, ~np.isnan(fit.params), test, None, None, None)
    if len(rows) != 1:
        raise InputError("The wild bootstrap tests one restriction at a time.")
    groups = fit.n_clusters[0] if fit.n_clusters else fit.nobs
    weights = _WEIGHTS[distribution]
    enumerated = groups < _COUNTER_BITS and len(weights) ** groups <= draws
    draws = len(weights) ** groups if enumerated else draws
    if draws * groups > MOST_WEIGHTS:
        raise InputError(
            f"{draws:,} draws for {groups:,} {spec.kind.unit_name}s are too many: the limit is "
            f"{MOST_WEIGHTS:,} weights in all. With so many, the usual test is as good."
        )

    value, gradient = float(rows[0] @ np.nan_to_num(fit.params)), rows @ record.jacobian[0]
    se, gap = float(working_covariance(record, spec).standard_errors(gradient)[0]), value - null[0]
    name, pvalue, lower, upper = _left_side(rows[0], fit.names), np.nan, np.nan, np.nan
    if np.isnan(se):
        cause = why_undefined(gradient, record.covariance, spec.kind)
        warn(f"{cause}, so the error of {name} and its test are NaN.", CovarianceWarning)
    elif se > 0:
        unit = np.abs(gradient).max()
        unit *= np.linalg.norm(gradient / unit)
        projection = reduced.absorption.projection if reduced.absorption else None
        point, mass = fitted_point(record, spec), record.tally["mass"][0]
        parts = parts_of(reduced.source, point, gradient[0] / unit, mass, projection)
        signs = _signs(weights, groups, draws, None if enumerated else generator)
        terms = np.hstack([_terms(each, parts) for each in signs])
        drawn = _Draws(terms, float(np.linalg.norm(parts.own[0])), enumerated)
        pvalue = drawn.pvalue(gap / unit)
        lower, upper = (value - side * unit * drawn.reach(side, 1 - level) for side in (1, -1))
    return WildBootstrap(
        estimate=value,
        se=se,
        statistic=float(ratio(gap, se)),
        pvalue=float(pvalue),
        lower=float(lower),
        upper=float(upper),
        level=level,
        draws=draws,
        enumerated=enumerated,
        n_clusters=None if cluster is None else groups,
        name=name,
        null=float(null[0]),
        distribution=distribution,
    )
