"""The Newey-West covariance, from consecutive blocks of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._kernels.passes.sandwich import serial
from .._types import Floats
from ..data.block import Block, block_edges
from ..errors import InputError
from ..solvers.coordinates import Point
from .base import Equations, Meat, Method, Sandwich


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


@dataclass(frozen=True)
class HAC(Sandwich):
    """Newey-West errors, with Bartlett weights over ``lags`` lags of the rows as they are given.

    Examples
    --------
    >>> fm.ols("lwage ~ educ", wages, vcov=fm.HAC(lags=4)).vcov_type
    'HAC (4 lags)'
    """

    lags: int
    orders_rows = True

    def __post_init__(self) -> None:
        if not isinstance(self.lags, Integral) or isinstance(self.lags, bool) or self.lags < 0:
            raise InputError(f"lags must be a whole number, 0 or more, not {self.lags!r}.")

    @property
    def label(self) -> str:  # type: ignore[override]
        return f"HAC ({self.lags} lags)"

    def check(self, estimator: str, method: Method, roles: Mapping[str, Any]) -> None:
        if "freq" in roles:
            raise InputError(
                "HAC cannot take freq: repeated rows have no place in time. Repeat them."
            )

    def meats(self, models: Sequence[Equations]) -> Sequence[Meat]:
        rows = models[0].tally["seen"].max()
        if self.lags and self.lags >= rows:
            raise InputError(f"HAC has {self.lags:,} lags and only {rows:,.0f} rows.")
        return super().meats(models)

    def summarize(self, block: Block, point: Point, model: Equations) -> Serial:
        return serial_of(block, point, self.lags, False)

    def merge(self, first: Serial, second: Serial) -> Serial:
        return merge_serial(self.lags, first, second)

    def meat_of(self, summary: Serial, point: Point) -> Meat:
        return Meat(summary.meat)

    def meat_in_memory(self, block: Block, point: Point, model: Equations) -> Meat:
        return Meat(serial_of(block, point, self.lags, True).meat)
