"""A start for a large likelihood, from a fit to a spread-out part of its rows."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._kernels.families.family import Family as Kernel
from .._kernels.passes.rowwise import expand
from .._kernels.tiles.rows import gather
from .._kernels.tiles.scaling import plain_basis
from .._types import Floats
from ..data.block import TILE, Block, Source
from .first_pass import FirstPass, first_pass, first_pass_of_block, merge_first_passes

THINNING = 16
# A smaller sample says too little to save a pass.
_LEAST_ROWS = 8 * TILE
_ROWS_PER_COLUMN = 40
_MOST_VALUES = 2**21  # of a stream's sample


class Sample(NamedTuple):
    """Every ``step``-th row of a stream: the regressors, then the fields ``names``."""

    values: Floats
    step: int
    names: tuple[str, ...]


def _thin(sample: Sample, step: int) -> Sample:
    return sample._replace(values=sample.values[:, :: step // sample.step], step=step)


def _take(block: Block, most: int) -> Sample:
    names = tuple(sorted(block.fields, key=lambda name: name == "absent"))
    step = THINNING
    while block.length * (block.rows.width + len(names)) > step * most:
        step *= 2
    order = np.arange(0, block.length, step)
    rows = Block(block.terms, {}, len(order), order=order, drop=True).rows
    regressors = expand(rows, 0, len(order), plain_basis(rows.width))
    fields = [gather(block.fields[name], order) for name in names]
    return Sample(np.vstack([regressors, *fields]), step, names)


def _join(first: Sample, second: Sample) -> Sample:
    if first.names != second.names:  # only some chunks have a mask, which is the last field
        first, second = (
            each if "absent" in each.names else _with_mask(each) for each in (first, second)
        )
    step = max(first.step, second.step)
    values = np.hstack([_thin(first, step).values, _thin(second, step).values])
    joined = Sample(values, step, first.names)
    return _thin(joined, 2 * step) if values.size > _MOST_VALUES else joined


def _with_mask(sample: Sample) -> Sample:
    return Sample(np.pad(sample.values, ((0, 1), (0, 0))), sample.step, (*sample.names, "absent"))


def _visit(kernel: Kernel, most: int, block: Block) -> tuple[FirstPass, Sample]:
    return first_pass_of_block(kernel, block), _take(block, most)


def _merge(
    first: tuple[FirstPass, Sample], second: tuple[FirstPass, Sample]
) -> tuple[FirstPass, Sample]:
    return merge_first_passes(first[0], second[0]), _join(first[1], second[1])


def _enough(rows: float, width: int) -> bool:
    return rows >= THINNING * max(_LEAST_ROWS, _ROWS_PER_COLUMN * width)


def sample_of(block: Block) -> Block | None:
    """A spread-out part of one problem's rows, if they are enough to gain by one."""
    large = block.problems == 1 and _enough(block.length, block.rows.width)
    return replace(block, skip=THINNING - 1) if large else None


def first_pass_and_sample(source: Source, kernel: Kernel) -> tuple[FirstPass, Block | None]:
    if type(source) is Block:
        return first_pass(source, kernel), sample_of(source)
    visit = partial(_visit, kernel, max(_MOST_VALUES // getattr(source, "pieces", 1), 1))
    first, (values, _, names) = source.reduce(visit, _merge)
    if not _enough(first.tally["live"][0], first.triangle.shape[1]):
        return first, None
    k = len(values) - len(names)
    terms = [[values[:k].T]] if k else []
    return first, Block(
        terms, dict(zip(names, values[k:], strict=True)), values.shape[1], drop=True
    )
