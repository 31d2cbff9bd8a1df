"""A start for a large likelihood, from a fit to a spread-out part of its rows."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._kernels.families.family import Family as Kernel
from .._kernels.passes.rowwise import expand
from .._kernels.tiles.rows import FIELD_NAMES
from .._types import Floats
from ..data.block import TILE, Block, Source, plain_basis
from ..data.chunks import Stream
from .factor import LIVE, Factor, factor_block, factorize, merge_factors

_THINNING = 16
_MOST_VALUES = 2**21  # of a stream's sample


class Sample(NamedTuple):
    """Every ``step``-th row of a stream: the regressors, then the fields ``names``."""

    values: Floats
    step: int
    names: tuple[str, ...]


def _thin(sample: Sample, step: int) -> Sample:
    return sample._replace(values=sample.values[:, :: step // sample.step], step=step)


def _take(block: Block, most: int) -> Sample:
    names = tuple(name for name in FIELD_NAMES if name in block.fields)
    step = _THINNING
    while block.length * (block.rows.width + len(names)) > step * most:
        step *= 2
    order = np.arange(0, block.length, step)

    def read(terms: object) -> Floats:
        rows = Block(terms, {}, len(order), order=order, drop=True).rows  # type: ignore[arg-type]
        return expand(rows, 0, len(order), plain_basis(rows.width))

    fields = [read([[block.fields[name]]]) for name in names]
    return Sample(np.vstack([read(block.terms), *fields]), step, names)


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


def _visit(kernel: Kernel, most: int, block: Block) -> tuple[Factor, Sample]:
    return factor_block(kernel, block), _take(block, most)


def _merge(first: tuple[Factor, Sample], second: tuple[Factor, Sample]) -> tuple[Factor, Sample]:
    return merge_factors(first[0], second[0]), _join(first[1], second[1])


def _enough(rows: float, width: int) -> bool:
    return rows >= _THINNING * max(8 * TILE, 40 * width)


def factor_and_sample(source: Source, kernel: Kernel) -> tuple[Factor, Block | None]:
    """The first pass, and a sample if the problem is large enough to gain by one."""
    if type(source) is Block:
        large = source.problems == 1 and _enough(source.length, source.rows.width)
        return factorize(source, kernel), replace(source, skip=_THINNING - 1) if large else None
    assert isinstance(source, Stream)
    visit = partial(_visit, kernel, max(_MOST_VALUES // source.pieces, 1))
    factor, (values, _, names) = source.reduce(visit, _merge)
    if not _enough(factor.tally[0, LIVE], factor.basis.shape[2]):
        return factor, None
    k = len(values) - len(names)
    terms = [[values[:k].T]] if k else []
    return factor, Block(
        terms, dict(zip(names, values[k:], strict=True)), values.shape[1], drop=True
    )
