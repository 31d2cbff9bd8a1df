"""One model fitted to many data sets, or to each group of rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._kernels.tiles.codes import sort_by
from .._types import Array
from ..data.block import Block
from ..data.ids import Codes, cross, in_order, plain_keys
from ..data.matrices import numbered, read_matrix
from ..data.values import (
    as_array,
    check_indexes,
    is_frame,
    length_of,
    numbers,
    several_ids,
    take_rows,
    with_nan,
)
from ..errors import InputError
from ..estimators.batches import run_many, solve_all
from ..estimators.plan import lay_out, plan_of, planner_of
from ..habits import explained
from ..results.batch import Batch
from .functions import require_function, run_each
from .resampling import Call, count_rows, ids_of, with_rows, within_options


def _by_problem(given: Any, rows: int | None) -> tuple[Any, Array | None]:
    """Values with a leading axis of problems, and the problems' names if a frame gives them."""
    if not (is_frame(given) or isinstance(given, dict)):
        return given, None
    from ..data.frames import as_frame

    frame = as_frame(given)
    names = np.array(list(frame.columns.values()), object)
    values = np.array([frame.numbers(name).dense() for name in frame.columns])
    fits = rows == frame.length, rows == len(names)
    # If the shapes allow both readings, columns that are named by text are the problems.
    if fits[0] if fits[0] != fits[1] else all(isinstance(each, str) for each in names):
        return values, names
    index: Any = getattr(given, "index", None)
    unnamed = index is None or type(index).__name__ == "RangeIndex"
    return values.T, None if unnamed else index.to_numpy(object)


def _dense(X: Any, rows: int) -> tuple[Array, Sequence[str]]:
    """A matrix that the problems share, with NaN where it is missing, and its columns' names."""
    if X is None:
        return np.empty((rows, 0)), ()
    if is_frame(X):
        from ..data.frames import Frame

        frame = Frame(X)
        return np.array([frame.numbers(name).dense() for name in frame.columns]).T, list(
            frame.columns
        )
    matrix, (values, absent) = read_matrix(X, "X"), numbers(X, "X")
    values = with_nan(values, absent)
    return values.reshape(matrix.length, -1), matrix.names or numbered("x", matrix.width)


def _with_varying(
    estimator: Any, Y: Any, X: Any, varying: Array, options: dict[str, Any]
) -> Batch[Any]:
    """The plan is laid out for the first problem's column, whose place the stack then takes."""
    problems, rows = varying.shape
    shared, names = _dense(X, rows)
    if len(shared) != rows:
        raise InputError(f"varying has {rows:,} rows for each problem, and X has {len(shared):,}.")
    if np.ndim(Y) == 1:
        y = _dense(Y, rows)[0][:, 0]
        Y = np.broadcast_to(y, (problems, len(y)))
    if len(Y) != problems:
        raise InputError(f"Y has {len(Y):,} problems, and varying has {problems:,}.")
    options.setdefault("names", [*names, "varying"])
    if planner_of(estimator) is None:
        return _each_problem(estimator, Call(Y, shared, options), varying)
    plan = plan_of(estimator, Y, np.column_stack([shared, np.zeros(rows)]), options)
    plan = plan._replace(request=plan.request._replace(batch=True))
    design, spec = lay_out(plan)
    block = design.source
    assert isinstance(block, Block)
    terms = [*[(shared,)] * bool(names), (varying[:, :, None],), *block.terms[1:]]
    return solve_all(plan, design, spec, replace(block, terms=terms))


def _each_problem(estimator: Any, call: Call, varying: Array | None = None) -> Batch[Any]:
    """A user's function, run whole on each problem."""
    Y = np.asanyarray(call.y)
    if Y.ndim != 2 or not len(Y):
        raise InputError(f"Y has shape {Y.shape}, and it must be (problems, rows).")
    if np.ndim(call.X) == 3 and np.shape(call.X)[:2] != Y.shape:
        raise InputError(f"X has shape {np.shape(call.X)}, and Y has {Y.shape}.")

    def own(problem: int) -> Call:
        def pick(given: Any) -> Any:
            stacked = not is_frame(given) and getattr(given, "shape", ())[:2] == Y.shape
            return given[problem] if stacked else given

        X = call.X[problem] if np.ndim(call.X) == 3 else call.X
        X = X if varying is None else np.column_stack([X, varying[problem]])
        options = Call(None, None, call.options).changed(
            lambda v: within_options(v, pick, Y.shape[1])
        )
        return Call(Y[problem], X, options.options)

    return run_each(estimator, own, len(Y))


@explained
def fit_many[F](
    estimator: Callable[..., F], Y: Any, X: Any = None, *, varying: Any = None, **options: Any
) -> Batch[F]:
    """Fit one model to many data sets of one size.

    Parameters
    ----------
    estimator
        One of fastml's, which fits them all at once. Any other function is called on each.
    Y
        Of shape (B, n), or a frame with a column for each response, whose names become ``keys``.
    X
        Of shape (B, n, k), or (n, k) for regressors that all problems share.
    varying
        One more regressor, which comes last and differs by problem, given as ``Y`` is. ``Y`` may
        then be a single response.
    **options
        The estimator's. One that refers to rows has the shape (n,) or (B, n).

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 50, 2))
    >>> batch = fm.fit_many(fm.ols, X @ [1, 2] + rng.normal(size=(1000, 50)), X, vcov="HC3")
    >>> batch.params.mean(0).round(1), bool(batch.ok.all())
    (array([1., 2.]), True)
    >>> fm.fit_many(fm.ols, wages[["wage", "lwage"]], wages["educ"])["lwage"].names
    ('educ',)
    """
    require_function(estimator, "The estimator")
    if isinstance(Y, str):
        raise InputError("fit_many takes arrays. For one fit per group of a frame, use fit_by.")
    Y, X = (
        as_array(a, name) if isinstance(a, list | tuple) else a for a, name in ((Y, "Y"), (X, "X"))
    )
    shape = np.shape(X)
    rows = shape[len(shape) == 3] if shape else None
    if varying is not None and np.ndim(Y) == 1:
        rows = length_of(Y)
    check_indexes({"X": X, "Y": Y, "varying": varying, **options} if rows == length_of(Y) else {})
    Y, keys = _by_problem(Y, rows)
    if varying is not None:
        varying, names = _by_problem(varying, rows)
        values, absent = numbers(varying, "varying")
        if np.ndim(values) != 2 or len(shape) == 3:
            raise InputError(
                "varying must be of shape (problems, rows), beside an X that is shared."
            )
        values = values if absent is None else np.where(absent, np.nan, values)
        batch, keys = (
            _with_varying(estimator, Y, X, values, options),
            keys if names is None else names,
        )
    elif planner_of(estimator) is None:
        batch = _each_problem(estimator, Call(Y, X, options))
    else:
        batch = run_many(plan_of(estimator, Y, X, options))
    return replace(batch, keys=keys)


def _sorted_groups(ways: Sequence[Codes], names: Sequence[Any]) -> tuple[Array, Array, Array]:
    """The rows in order of their groups, where each group starts, and its key."""
    ways = [in_order(way, name or "by") for way, name in zip(ways, names, strict=True)]
    if len(ways) == 1:
        codes, keys = ways[0][:2]
    else:
        crossed = cross([way._replace(keys=np.arange(len(way.keys))) for way in ways])
        order = np.lexsort(crossed.keys[::-1])
        codes = np.append(np.argsort(order), -1).astype(np.int32)[crossed.codes]
        labels = (plain_keys(way.keys[i[order]]) for way, i in zip(ways, crossed.keys, strict=True))
        keys = np.fromiter(zip(*labels, strict=True), object, len(order))
    rows, bounds = sort_by(codes, len(keys))
    present = np.diff(bounds) > 0
    if not present.any():
        raise InputError("No row has a group.")
    return rows, np.append(bounds[:-1][present], bounds[-1]), keys[present]


@explained
def fit_by[F](
    estimator: Callable[..., F], y: Any, X: Any = None, *, by: Any, **options: Any
) -> Batch[F]:
    """Fit one model to each group of rows.

    Parameters
    ----------
    estimator
        One of fastml's, for which factors have the same levels in every group. Any other function
        is called on each group's rows.
    by
        A column name, an array of labels, or a list of either. Groups come in sorted order,
        labelled by ``keys``.

    Examples
    --------
    >>> batch = fm.fit_by(fm.ols, "lwage ~ educ", wages, by="female")
    >>> batch.keys, batch.params[:, 1].round(3)
    (array([0, 1]), array([0.077, 0.077]))
    """
    require_function(estimator, "The estimator")
    if not isinstance(by, str) and not length_of(by):
        raise InputError("by must name the groups.")
    given = several_ids(by)
    names = tuple(each if isinstance(each, str) else None for each in given)
    if planner_of(estimator) is None:
        call = Call(y, X, options)
        length = count_rows(call, "fit_by")
        rows, bounds, keys = _sorted_groups(
            [ids_of(each, call, length, "by") for each in given], names
        )

        def own(group: int) -> Call:
            chosen = rows[bounds[group] : bounds[group + 1]]
            return with_rows(call, length, lambda values: take_rows(values, chosen))

        return replace(run_each(estimator, own, len(keys)), keys=keys, _by=names)
    plan = plan_of(estimator, y, X, options)
    plan = plan._replace(request=plan.request._replace(by=given))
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
    return replace(solve_all(plan, design, spec, block), keys=keys, _by=names)
