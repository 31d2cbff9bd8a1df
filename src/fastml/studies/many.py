"""One model fitted to many data sets, or to each group of rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._kernels.tiles.codes import sort_by
from .._types import Array
from ..data.block import Block
from ..data.ids import Codes, cross, in_order
from ..errors import InputError
from ..estimators.batches import run_many, solve_all
from ..estimators.plan import lay_out, plan_of
from ..results.batch import Batch


def fit_many(estimator: Callable[..., Any], Y: Any, X: Any = None, **options: Any) -> Batch:
    """Fit one model to many data sets of one size.

    Parameters
    ----------
    estimator
        Any of fastml's but ``mle``.
    Y, X
        Of shapes (B, n) and (B, n, k), or (n, k) for regressors that all problems share.
    **options
        The estimator's. One that refers to rows has the shape (n,) or (B, n).

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 50, 2))
    >>> batch = fm.fit_many(fm.ols, X @ [1, 2] + rng.normal(size=(1000, 50)), X, vcov="HC3")
    >>> batch.params.mean(0).round(1), bool(batch.ok.all())
    (array([1., 2.]), True)
    """
    return run_many(plan_of(estimator, Y, X, options))


def _sorted_groups(ways: Sequence[Codes], names: Sequence[Any]) -> tuple[Array, Array, Array]:
    """The rows in order of their groups, where each group starts, and its key."""
    ways = [in_order(way, str(name)[:40]) for way, name in zip(ways, names, strict=True)]
    if len(ways) == 1:
        codes, keys = ways[0][:2]
    else:
        crossed = cross([way._replace(keys=np.arange(len(way.keys))) for way in ways])
        order = np.lexsort(crossed.keys[::-1])
        codes = np.append(np.argsort(order), -1).astype(np.int32)[crossed.codes]
        labels = (
            way.keys[index[order]].tolist() for way, index in zip(ways, crossed.keys, strict=True)
        )
        keys = np.fromiter(zip(*labels, strict=True), object, len(order))
    rows, bounds = sort_by(codes, len(keys))
    present = np.diff(bounds) > 0
    if not present.any():
        raise InputError("No row has a group.")
    return rows, np.append(bounds[:-1][present], bounds[-1]), keys[present]


def fit_by(
    estimator: Callable[..., Any], y: Any, X: Any = None, *, by: Any, **options: Any
) -> Batch:
    """Fit one model to each group of rows.

    ``by`` is a column name, a list of them, or an array of labels. Groups come in sorted order,
    labelled by ``keys``. Factors have the same levels in every group.

    Examples
    --------
    >>> batch = fm.fit_by(fm.ols, "lwage ~ educ", wages, by="female")
    >>> batch.keys, batch.params[:, 1].round(3)
    (array([0, 1]), array([0.077, 0.077]))
    """
    several = (
        isinstance(by, list | tuple) and by and all(isinstance(b, str) or np.ndim(b) for b in by)
    )
    names = list(by) if several else [by]
    plan = plan_of(estimator, y, X, options)
    if by is None or (not isinstance(by, str) and not len(by)):
        raise InputError("by must name the groups.")
    plan = plan._replace(request=plan.request._replace(by=names))
    design, spec = lay_out(plan)
    assert isinstance(design.source, Block)
    rows, bounds, keys = _sorted_groups(design.groups, names)
    in_place = len(rows) == design.source.length and bool((rows[1:] > rows[:-1]).all())
    block = replace(
        design.source,
        order=None if in_place else rows,
        bounds=bounds,
        problems=len(keys),
        length=np.diff(bounds).max(),
    )
    return solve_all(plan, design, spec, block, keys)
