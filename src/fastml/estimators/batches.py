"""Many small fits: the passes of a single fit, with one summary per problem."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np

from .._types import Array, Flags
from ..analysis.record import Record, Spec
from ..data.block import Block
from ..data.ids import Grouping, encode_array
from ..data.layout import Design
from ..data.progress import progress_bar
from ..data.threads import map_merge
from ..errors import ConvergenceError, IdentificationError, InputError, SeparationError
from ..results.batch import Batch
from ..results.parts import Part, Singles, Stacked, failure_of
from .plan import Plan, lay_out
from .shared import Shared, is_plain_least_squares, is_shared, is_typical
from .small import Small, is_small
from .within import Within, is_within

Shortcut = Shared | Small | Within

# Values in a chunk of problems: enough to hide the Python work, few enough to stay in cache.
CHUNK_VALUES = 2**19
_FEWEST_SHARING = 64  # problems in a chunk, to repay the work on regressors that they share
_MOST_COPIED = 4 * CHUNK_VALUES  # of scattered rows; more are read where they lie
_FEWEST_SHOWN = 10  # chunks, for a progress bar to be worth its making
_ONE_PASS = 3  # times as many where rows are read once, and so need not stay in the cache
_MOST_TRIED = 4  # problems, in search of a typical one
_MOST_PATCHED = 1 / 32  # of a chunk: to solve more one by one costs as much as to solve them all
_WIDE = 16  # parameters, from which a failed problem's matrices outweigh its error


def _chunks(block: Block, shortcut: Shortcut | None) -> list[int]:
    """Where the chunks of problems start and end."""
    width = block.rows.width
    if block.bounds is None:
        size = CHUNK_VALUES // (
            block.length * (1 if type(shortcut) is Shared else width) + width**2
        )
        size = max(size, _FEWEST_SHARING if block.shares_regressors else 1)
        size *= _ONE_PASS if isinstance(shortcut, Shared | Small) else 1
        return [*range(0, block.problems, size), block.problems]
    work = (block.bounds + width * np.arange(len(block.bounds))) * width // CHUNK_VALUES
    return [0, *(np.flatnonzero(np.diff(work[:-1])) + 1).tolist(), block.problems]


def _with_labels(design: Design, block: Block, pick: Callable[[Array], Array]) -> Design:
    labels = {name: each._replace(codes=pick(each.codes)) for name, each in design.labels.items()}
    return design._replace(source=block, labels=labels)


def _select(design: Design, block: Block, first: int, last: int) -> Design:
    def pick(codes: Array) -> Array:
        return codes[first:last] if codes.ndim == 2 else codes

    return _with_labels(design, block.select(first, last), pick)


def _with_own_rows(record: Record, rows: Array) -> Record:
    """The record with the caller's row numbers in its faults."""

    def renumbered(fault: Any) -> Any:
        if fault is not None:
            fault = fault.copy()
            fault["rows"] = rows.take(fault["rows"], mode="clip")
        return fault

    found = record.covariance._replace(undefined_rows=renumbered(record.covariance.undefined_rows))
    return record._replace(fault=renumbered(record.fault), covariance=found)


def _solve_together(plan: Plan[Any], design: Design, spec: Spec) -> Record:
    """Scattered rows are copied if they are few, so that only one pass waits for memory."""
    block: Any = design.source
    if block.order is None or np.ptp(block.bounds) * block.rows.width > _MOST_COPIED:
        return plan.model.solve(design, spec, plan)
    block, rows = block.gathered()
    record = plan.model.solve(_with_labels(design, block, lambda codes: codes[rows]), spec, plan)
    return _with_own_rows(record, rows)


def _only_present(grouping: Grouping, codes: Array) -> Grouping:
    """One problem's labels, so that its work does not grow with the levels of all the others."""
    own = encode_array(np.maximum(codes, 0))
    keys = tuple(each[own.keys] for each in grouping.keys) if grouping.size else grouping.keys
    return Grouping(np.where(codes < 0, np.int32(-1), own.codes), keys, declared=grouping.declared)


def _alone(design: Design, block: Block, problem: int) -> tuple[Design, Array | None]:
    """One problem as the design of a single fit, and its rows' numbers if it is a group."""
    rows = None
    if block.bounds is not None:
        rows = np.arange(*block.bounds[problem : problem + 2])
        rows = rows if block.order is None else block.order[rows]

    def pick(values: Array) -> Array:
        return values[rows] if rows is not None else values[problem] if values.ndim == 2 else values

    def own(grouping: Grouping) -> Grouping:
        shared = rows is None and grouping.codes.ndim == 1
        return grouping if shared else _only_present(grouping, pick(grouping.codes))

    absorbed = list(map(own, design.absorbed))
    alone = replace(block, clusters=())
    if rows is not None:
        alone, problem = replace(alone, order=rows, bounds=np.array([0, len(rows)]), problems=1), 0
    alone = replace(
        alone.alone(problem),
        clusters=list(map(own, block.clusters)),
    )
    slopes = tuple(tuple(map(pick, columns)) for columns in design.slopes)
    single = _with_labels(design, alone, pick)._replace(absorbed=absorbed, slopes=slopes)
    return single, rows


def _solve_alone(plan: Plan[Any], design: Design, spec: Spec, block: Block, problem: int) -> Record:
    single, rows = _alone(design, block, problem)
    record = plan.model.solve(single, spec, plan)
    return record if rows is None else _with_own_rows(record, rows)


def _runs(marks: Flags) -> list[Array]:
    """The positions in each stretch of equal marks."""
    return np.split(np.arange(len(marks)), np.flatnonzero(np.diff(marks)) + 1)


def _compact(part: Stacked) -> list[Part]:
    """A wide model's failed problems keep their errors, and none of their matrices."""
    if len(part.spec.names) < _WIDE or part.ok.all():
        return [part]
    return [
        part.take(run) if part.ok[run[0]] else Singles(list(map(part.member, run)), part.spec.names)
        for run in _runs(part.ok)
    ]


def _with_start(plan: Plan[Any], where: slice) -> Plan[Any]:
    start: Any = plan.options.get("start")
    if isinstance(start, Mapping) or np.ndim(start) != 2:
        return plan
    return plan._replace(options={**plan.options, "start": start[where]})


def _solve_chunk(plan: Plan[Any], design: Design, spec: Spec, first: int, last: int) -> list[Part]:
    block, result = design.source, plan.model.result
    assert isinstance(block, Block)
    if not design.absorbed:
        own = _with_start(plan, slice(first, last))
        record = _solve_together(own, _select(design, block, first, last), spec)
        return _compact(Stacked(record, spec, result))
    parts: list[Part] = []
    for problem in range(first, last):
        own = _with_start(plan, slice(problem, problem + 1))
        try:
            parts += _compact(
                Stacked(_solve_alone(own, design, spec, block, problem), spec, result)
            )
        except (ConvergenceError, IdentificationError, SeparationError) as error:
            parts.append(Singles([failure_of(error)], spec.names))
    return parts


def _shortcut(plan: Plan[Any], design: Design, spec: Spec, block: Block) -> Shortcut | None:
    """A quicker way to plain least squares, which one typical problem sets up."""
    if design.labels or not is_plain_least_squares(spec, block):
        return None
    method: Any
    if design.absorbed:
        method = Within if is_within(design, spec, block) else None
    else:
        method = Shared if is_shared(spec, block) else Small if is_small(spec, block) else None
    if method is None:
        return None
    for problem in range(_MOST_TRIED):
        single = _alone(design, block, problem)[0]
        if is_typical(template := plan.model.solve(single, spec, plan)):
            return method.of(template, single, spec, plan)
    return None


def _solve_quickly(
    shortcut: Shortcut, plan: Plan[Any], design: Design, spec: Spec, first: int, last: int
) -> list[Part]:
    """The shortcut's fits, with the general method's where it cannot vouch for them."""
    assert isinstance(design.source, Block)
    part, sound = shortcut.solve(design.source.select(first, last))
    if sound.all():
        return [part]
    if not design.absorbed and np.count_nonzero(~sound) > _MOST_PATCHED * len(sound):
        size = -(-(last - first) // _ONE_PASS)
        edges = pairwise([*range(first, last, size), last])
        return [part for ends in edges for part in _solve_chunk(plan, design, spec, *ends)]
    parts: list[Part] = []
    for run in _runs(sound):
        ends = first + run[0], first + run[-1] + 1
        parts += [part.take(run)] if sound[run[0]] else _solve_chunk(plan, design, spec, *ends)
    return parts


def solve_all(plan: Plan[Any], design: Design, spec: Spec, block: Block) -> Batch[Any]:
    """``block`` has the design's rows, divided into problems."""
    start: Any = plan.options.get("start")
    if not isinstance(start, Mapping) and np.ndim(start) == 2 and len(start) != block.problems:
        raise InputError(f"start needs one row, or one for each of the {block.problems} problems.")
    shortcut, threads = _shortcut(plan, design, spec, block), block.threads
    edges = _chunks(block, shortcut)
    design = design._replace(
        source=replace(block, threads=1 if len(edges) > 2 else threads, progress=False)
    )
    show = plan.request.progress if len(edges) >= _FEWEST_SHOWN else False
    with progress_bar(show, block.problems, "fits") as advance:

        def solve(chunk: int) -> list[Part]:
            first, last = edges[chunk : chunk + 2]
            method = _solve_chunk if shortcut is None else partial(_solve_quickly, shortcut)
            parts = method(plan, design, spec, first, last)
            advance(last - first)
            return parts

        parts = map_merge(solve, len(edges) - 1, add, threads)
    return Batch(parts, spec.names, spec.title or spec.family.title)


def run_many(plan: Plan[Any]) -> Batch[Any]:
    plan = plan._replace(request=plan.request._replace(batch=True))
    design, spec = lay_out(plan)
    assert isinstance(design.source, Block)
    return solve_all(plan, design, spec, design.source)
