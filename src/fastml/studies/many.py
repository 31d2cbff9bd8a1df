"""Many small fits: the passes of a single fit, with one summary per problem."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import add
from typing import Any

import numpy as np

from .._kernels.tiles.codes import sort_by
from .._types import Array
from ..data.block import Block
from ..data.ids import Codes, cross, in_order
from ..data.layout import Design
from ..data.progress import progress_bar
from ..data.threads import map_merge
from ..errors import InputError
from ..estimators.pipeline import Job, job_of, plan
from ..results.batch import Batch
from ..results.solution import Solution, Spec

# Values in a chunk of problems: enough to hide the Python work, few enough to stay in cache.
CHUNK_VALUES = 2**19


def _chunks(block: Block) -> list[int]:
    width = block.rows.width
    if block.bounds is None:
        size = max(
            CHUNK_VALUES // ((block.length + width) * width), 64 * block.shares_regressors, 1
        )
        return [*range(0, block.problems, size), block.problems]
    work = (block.bounds + width * np.arange(len(block.bounds))) * width // CHUNK_VALUES
    return [0, *(np.flatnonzero(np.diff(work[:-1])) + 1).tolist(), block.problems]


def _solve_chunk(job: Job, design: Design, spec: Spec, block: Block) -> Solution:
    """Scattered rows are copied if they are few, so that only one pass waits for memory."""
    bounds: Any = block.bounds
    if block.order is None or (bounds[-1] - bounds[0]) * block.rows.width > 4 * CHUNK_VALUES:
        return job.model.solve(design._replace(source=block), spec, job)
    block, rows = block.gathered()
    solution = job.model.solve(design._replace(source=block), spec, job)
    for fault in solution.fault, solution.pinned_rows:
        if fault is not None:
            fault[:, 3:] = rows[fault[:, 3:]]
    return solution


def _solve_all(
    job: Job, design: Design, spec: Spec, block: Block, keys: Array | None = None
) -> Batch:
    if design.absorbed:
        raise InputError("Absorbed effects are for single fits, not fit_many or fit_by.")
    edges, threads = _chunks(block), block.threads
    block = replace(block, threads=1 if len(edges) > 2 else threads, progress=False)
    start: Any = job.options.get("start")
    if np.ndim(start) == 2 and len(start) != block.problems:
        raise InputError(f"start needs one row, or one for each of the {block.problems} problems.")
    with progress_bar(
        job.request.progress if len(edges) > 9 else False, block.problems, "fits"
    ) as advance:

        def solve(chunk: int) -> list[Solution]:
            first, last = edges[chunk : chunk + 2]
            own = job
            if np.ndim(start) == 2:
                own = job._replace(options={**job.options, "start": start[first:last]})
            solution = _solve_chunk(own, design, spec, block.select(first, last))
            advance(last - first)
            return [solution]

        return Batch(map_merge(solve, len(edges) - 1, add, threads), spec, job.model.result, keys)


def run_many(job: Job) -> Batch:
    job = job._replace(request=job.request._replace(batch=True))
    design, spec = plan(job)
    assert isinstance(design.source, Block)
    return _solve_all(job, design, spec, design.source)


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
    return run_many(job_of(estimator, Y, X, options))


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
    job = job_of(estimator, y, X, options)
    if by is None or (not isinstance(by, str) and not len(by)):
        raise InputError("by must name the groups.")
    job = job._replace(request=job.request._replace(by=names))
    design, spec = plan(job)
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
    return _solve_all(job, design, spec, block, keys)
