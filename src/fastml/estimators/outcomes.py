"""Several outcomes in one formula, and the work that their fits can share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._kernels.tiles.dummies import Effects
from ..analysis.record import Record, Spec
from ..data.block import Block, Source, column, complete_rows
from ..data.layout import Design
from ..data.values import check_indexes, is_frame, is_stream, library_of
from ..families.family import LEAST_SQUARES
from ..solvers.auxiliary import rearranged
from ..solvers.effects.absorption import Absorption
from ..solvers.first_pass import FirstPass, first_pass_in
from .plan import Plan, lay_out


def outcome_count(plan: Plan[Any]) -> int:
    if not plan.model.takes_regressors:
        return 1
    from ..formula.parsing import outcomes  # array fits load no formula library

    return max(len(outcomes(plan.y)), 1)


def _with_one_frame(plan: Plan[Any]) -> Plan[Any]:
    """The plan with its data as a frame that remembers the labels it has read."""
    from ..data.frames import as_frame

    data, request = plan.X, plan.request
    if not is_frame(data) or is_stream(data) or library_of(data) == "dask":
        return plan
    ids = {f"the ids in position {i}": each for i, each in enumerate(request.clusters)}
    check_indexes({"the frame": data, **request.roles, **request.labels, **ids})
    return plan._replace(X=as_frame(data))


def _missing(block: Block) -> Any:
    return np.isnan(column(block, "response")) | block.fields.get("absent", False)


def _same_rows(designs: Sequence[Design]) -> bool:
    blocks = [design.source for design in designs if isinstance(design.source, Block)]
    if len(blocks) < len(designs) or "offset" in blocks[0].fields:
        return False
    missing = _missing(blocks[0])
    alike = all(design.layout.columns == designs[0].layout.columns for design in designs)
    return alike and all(np.array_equal(_missing(block), missing) for block in blocks[1:])


def solve_outcomes(plan: Plan[Any], count: int) -> list[tuple[Record, Spec]]:
    plan, solved = _with_one_frame(plan), None
    plans = [plan._replace(request=plan.request._replace(response=j)) for j in range(count)]
    designs, specs = zip(*map(lay_out, plans), strict=True)
    if plan.model.solve_together and _same_rows(designs):
        solved = plan.model.solve_together(designs, specs, plan)
    solved = solved or list(map(plan.model.solve, designs, specs, plans, strict=True))
    return list(zip(solved, specs, strict=True))


def _block(design: Design) -> Block:
    assert isinstance(design.source, Block)
    return design.source


def side_by_side(designs: Sequence[Design]) -> Design:
    """The last design, with the other responses as further columns before its own."""
    last = _block(designs[-1])
    others = [[_block(design).fields["response"]] for design in designs[:-1]]
    return designs[-1]._replace(source=replace(last, terms=[*last.terms, *others]))


def one_outcome(
    design: Design, place: int, joint: Source, first: FirstPass, absorption: Absorption | None
) -> tuple[Block, FirstPass, Absorption | None]:
    """The rows, the summary and the effects of one outcome, from those of all side by side."""
    assert isinstance(joint, Block)
    own, size = _block(design), 1 + len(design.layout.columns)
    places = [*range(size), size + place]
    fields = joint.fields | {"response": own.fields["response"]}
    summary = rearranged(first, places)
    # The response's own digest and sum take a pass over it alone.
    used = {} if first.tally["live"] == first.tally["seen"] else {"absent": ~complete_rows(joint)}
    alone = Block([], fields | used, joint.length, drop=True, threads=joint.threads)
    counted = first_pass_in(summary.basis.leading(0), LEAST_SQUARES.kernel, alone)
    tally = summary.tally.copy()
    tally["response"] = counted.tally["response"]
    summary = summary._replace(tally=tally, digest=counted.digest)
    if absorption is None:
        return replace(joint, terms=own.terms, fields=fields), summary, None
    absorption = absorption.of_columns(places, summary)
    effects = Effects(absorption.graph.dummies, absorption.table)
    block = replace(joint, terms=own.terms, fields=fields, effects=effects)
    return block, summary, absorption._replace(block=block)
