"""The Newey-West meat of consecutive blocks of rows."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._kernels.passes.sandwich import serial
from .._types import Floats
from ..data.block import Block, block_edges
from ..solvers.space import Point


class Serial(NamedTuple):
    """A block's meat, and its first and last scores, as many as there are lags."""

    meat: Floats
    head: Floats
    tail: Floats


def merge_serial(lags: int, first: Serial, second: Serial) -> Serial:
    meat = first.meat + second.meat
    if lags:
        # Each window of lags + 1 rows across the border holds p rows of the one and the rest of
        # the other; two rows l apart share lags + 1 - l windows, which is Bartlett's weight.
        p = np.arange(lags)
        before = first.tail[:, ::-1].cumsum(1)[:, np.minimum(p, first.tail.shape[1] - 1)]
        after = second.head.cumsum(1)[:, np.minimum(p[::-1], second.head.shape[1] - 1)]
        across = np.einsum("bpi,bpj->bij", before, after) / (lags + 1)
        meat += across + across.mT
    head = np.concatenate([first.head, second.head], 1)[:, :lags]
    tail = np.concatenate([first.tail, second.tail], 1)
    return Serial(meat, head, tail[:, max(tail.shape[1] - lags, 0) :])


def _kernel(*args: object) -> Serial:
    meat, borders = serial(*args)  # type: ignore[arg-type]
    return Serial(meat, borders[:, 0], borders[:, 1])


def serial_of(block: Block, point: Point, lags: int, whole: bool) -> Serial:
    """``whole`` says that no other block adjoins this one."""
    edges = block_edges(block.length, block.rows.width, 64 * lags)
    ends = len(edges) > 2 or not whole
    return block.run_on(edges, _kernel, partial(merge_serial, lags), point, lags, ends)
