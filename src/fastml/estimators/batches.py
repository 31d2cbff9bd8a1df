"""Many small fits: the passes of a single fit, with one summary per problem."""

from dataclasses import replace
from operator import add
from typing import Any

import numpy as np

from .._types import Array
from ..analysis.record import Record, Spec
from ..data.block import Block
from ..data.layout import Design
from ..data.progress import progress_bar
from ..data.threads import map_merge
from ..errors import InputError
from ..results.batch import Batch
from .plan import Plan, lay_out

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


def _solve_chunk(plan: Plan[Any], design: Design, spec: Spec, block: Block) -> Record:
    """Scattered rows are copied if they are few, so that only one pass waits for memory."""
    bounds: Any = block.bounds
    if block.order is None or (bounds[-1] - bounds[0]) * block.rows.width > 4 * CHUNK_VALUES:
        return plan.model.solve(design._replace(source=block), spec, plan)
    block, rows = block.gathered()
    record = plan.model.solve(design._replace(source=block), spec, plan)
    for fault in record.fault, record.covariance.undefined_rows:
        if fault is not None:
            fault["rows"] = rows[fault["rows"]]
    return record


def solve_all(
    plan: Plan[Any], design: Design, spec: Spec, block: Block, keys: Array | None = None
) -> Batch:
    if design.absorbed:
        raise InputError("Absorbed effects are for single fits, not fit_many or fit_by.")
    edges, threads = _chunks(block), block.threads
    block = replace(block, threads=1 if len(edges) > 2 else threads, progress=False)
    start: Any = plan.options.get("start")
    if np.ndim(start) == 2 and len(start) != block.problems:
        raise InputError(f"start needs one row, or one for each of the {block.problems} problems.")
    with progress_bar(
        plan.request.progress if len(edges) > 9 else False, block.problems, "fits"
    ) as advance:

        def solve(chunk: int) -> list[Record]:
            first, last = edges[chunk : chunk + 2]
            own = plan
            if np.ndim(start) == 2:
                own = plan._replace(options={**plan.options, "start": start[first:last]})
            record = _solve_chunk(own, design, spec, block.select(first, last))
            advance(last - first)
            return [record]

        return Batch(map_merge(solve, len(edges) - 1, add, threads), spec, plan.model.result, keys)


def run_many(plan: Plan[Any]) -> Batch:
    plan = plan._replace(request=plan.request._replace(batch=True))
    design, spec = lay_out(plan)
    assert isinstance(design.source, Block)
    return solve_all(plan, design, spec, design.source)
