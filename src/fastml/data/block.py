"""A block of rows in memory, and what every source of rows offers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import add, and_
from typing import Any, Protocol

import numpy as np

from .._kernels.passes.rowwise import project
from .._kernels.tiles.dummies import Effects
from .._kernels.tiles.records import merge_faults
from .._kernels.tiles.rows import Rows, gather
from .._kernels.tiles.scaling import plain_basis
from .._types import Array, Flags, Floats
from ..errors import InputError
from .ids import Grouping
from .progress import progress_bar
from .sparse import SparseMatrix
from .threads import map_merge
from .values import joined

MAX_COLUMNS = 5000
TILE = 256

# A block has at least this many values, to pay for its call, and this many rows for each column,
# to pay for its k by k steps. To finish within a second it has at most this many rows and
# products, unless those steps take longer themselves.
_LEAST_VALUES, _ROWS_PER_COLUMN = 2**18, 16
_MOST_ROWS, _MOST_PRODUCTS = 2**21, 2**34
_LEAST_COMPACT_ROWS = 2**14  # which pay for a call, if they are mostly zeros
_TILES_READ = 16  # about as many, or more, in each block of a pass that skips tiles
# There are up to about this many blocks for the threads to share.
_BLOCKS = 32
# The cycles that a block's k by k steps take for each k^2 and each k^3, and the least work on rows
# that makes a further block worth them.
_SQUARE_CYCLES, _CUBE_CYCLES, _WORK_PER_STEPS = 15, 0.08, 4

# An array, the pieces of one column, a factor's codes and its coding, or a sparse matrix: see Rows.
Operand = Array | list[Array] | tuple[Array, Array] | SparseMatrix
Term = Sequence[Operand]


def check_width(columns: int, advice: str = "") -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The model has {columns:,} columns and the limit is {MAX_COLUMNS:,}. {advice}".strip()
        )


def block_edges(length: int, width: int, least: int = 0) -> list[int]:
    """Where blocks start and end. They depend on the data alone, never on the thread count.

    A block is long enough to pay for its merge and short enough to finish within a second.
    """
    size = max(length // _BLOCKS, _LEAST_VALUES // width, _ROWS_PER_COLUMN * width)
    size = min(size, _MOST_ROWS, max(_MOST_PRODUCTS // width**2, 2 * width))
    return _even_edges(length, max(size, least))


def _compact_edges(length: int, rows: Rows, least: int) -> list[int]:
    """Rows that are mostly zeros cost so little that it takes many to outweigh k by k steps."""
    steps = rows.width**2 * (_SQUARE_CYCLES + _CUBE_CYCLES * rows.width)
    size = max(length // _BLOCKS, _LEAST_COMPACT_ROWS, int(_WORK_PER_STEPS * steps / rows.cost))
    if length * rows.cost > steps / _WORK_PER_STEPS:  # two threads take those steps side by side
        size = min(size, max(length // 2 + 1, _LEAST_COMPACT_ROWS))
    return _even_edges(length, max(min(size, _MOST_ROWS), least))


def _even_edges(length: int, size: int) -> list[int]:
    """An even number of blocks of whole tiles, or just one block."""
    count = -(-length // size)
    if count <= 1:
        return [0, length]
    size = -(-length // ((count + count % 2) * TILE)) * TILE
    return [*range(0, length, size), length]


def add_each(first: Sequence[Any], second: Sequence[Any]) -> tuple[Any, ...]:
    """The merge of summaries that are tuples of sums."""
    return tuple(map(add, first, second, strict=True))


class Source(Protocol):
    """Rows that can be read any number of times, block by block."""

    @property
    def problems(self) -> int: ...

    def reduce[T](self, task: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Merge the summaries of the blocks, in their order."""

    def run[T](self, kernel: Callable[..., T], merge: Callable[[T, T], T], *args: Any) -> T:
        """Merge ``kernel(rows, low, high, *args)`` over ranges that cover all rows."""


@dataclass(slots=True)
class Block:
    """One problem or a batch, described in place. Rows documents the first nine fields."""

    terms: Sequence[Term]
    fields: dict[str, Any]
    length: int
    problems: int = 1
    drop: bool = False
    order: Array | None = None
    bounds: Array | None = None
    effects: Effects | None = None
    skip: int = 0
    clusters: Sequence[Grouping] = ()
    threads: int | None = None
    progress: bool | None = None
    rows: Rows = field(init=False)

    def __post_init__(self) -> None:
        self.rows = Rows(
            self.terms, self.fields, self.length, self.problems, self.drop, self.order,
            self.bounds, self.effects, self.skip,
        )  # fmt: skip

    def reduce[T](self, task: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return task(self)

    def run[T](self, kernel: Callable[..., T], merge: Callable[[T, T], T], *args: Any) -> T:
        if self.length <= TILE:
            return kernel(self.rows, 0, self.length, *args)
        return self.run_on(self.edges(self.skip * TILE * _TILES_READ), kernel, merge, *args)

    def is_constant(self, column: int) -> bool:
        """Whether a regressor of one problem is an array that has one value in every row."""
        for values, *factors in self.terms:
            if factors or not isinstance(values, np.ndarray) or values.ndim > 2:
                return False
            matrix = values.reshape(len(values), -1)
            if column < matrix.shape[1]:
                return self._has_one_value(matrix[:, column])
            column -= matrix.shape[1]
        return False

    def _has_one_value(self, values: Array) -> bool:
        def all_equal(_: Rows, low: int, high: int) -> bool:
            return bool((values[low:high] == values[0]).all())

        return self.run_on(block_edges(len(values), 1), all_equal, and_)

    def edges(self, least: int = 0) -> list[int]:
        """Those of the blocks of a pass, which have at least ``least`` rows."""
        if self.rows.compact:
            return _compact_edges(self.length, self.rows, least)
        return block_edges(self.length, self.rows.width, least)

    def run_on[T](
        self, edges: Sequence[int], kernel: Callable[..., T], merge: Callable[[T, T], T], *args: Any
    ) -> T:
        if len(edges) == 2:
            return kernel(self.rows, edges[0], edges[1], *args)
        with progress_bar(self.progress or False, self.length, "rows") as advance:

            def task(i: int) -> T:
                summary = kernel(self.rows, edges[i], edges[i + 1], *args)
                advance(edges[i + 1] - edges[i])
                return summary

            return map_merge(task, len(edges) - 1, merge, self.threads)

    def with_fields(self, **fields: Any) -> Block:
        return replace(self, fields=self.fields | fields)

    def without_rows(self, marks: Mapping[int, Flags]) -> Block:
        """The block with a frequency of zero, which deletes a row, where each problem is marked."""
        freq = joined(self.fields.get("freq", 1.0))
        if self.bounds is None:
            freq = np.broadcast_to(freq, (self.problems, self.length)).astype(float)
            for problem, marked in marks.items():
                freq[problem, marked] = 0
            return self.with_fields(freq=freq[0] if self.problems == 1 else freq)
        order = np.arange(self.bounds[-1]) if self.order is None else self.order
        freq = np.broadcast_to(freq, np.shape(freq) or order.max() + 1).astype(float)
        for problem, marked in marks.items():
            freq[order[self.bounds[problem] : self.bounds[problem + 1]][marked]] = 0
        return self.with_fields(freq=freq)

    def select(self, first: int, last: int) -> Block:
        """Problems ``first`` to ``last`` of a batch."""
        if self.bounds is not None:
            bounds = self.bounds[first : last + 1]
            return replace(self, bounds=bounds, length=np.diff(bounds).max(), problems=last - first)

        def part(values: Any, batch_ndim: int) -> Any:
            varies = isinstance(values, np.ndarray) and values.ndim == batch_ndim
            return values[first:last] if varies else values

        return replace(
            self,
            terms=[[part(operand, 3) for operand in term] for term in self.terms],
            fields={name: part(values, 2) for name, values in self.fields.items()},
            clusters=[each._replace(codes=part(each.codes, 2)) for each in self.clusters],
            problems=last - first,
        )

    def alone(self, problem: int) -> Block:
        """One problem of a batch, as the block of a single fit."""
        block = self.select(problem, problem + 1)
        if block.bounds is not None:
            order = np.arange(block.bounds[-1]) if block.order is None else block.order
            return replace(replace(block, order=order).gathered()[0], bounds=None)

        def own(values: Any, batch_ndim: int) -> Any:
            return values[0] if getattr(values, "ndim", 0) == batch_ndim else values

        return replace(
            block,
            terms=[[own(operand, 3) for operand in term] for term in block.terms],
            fields={name: own(values, 2) for name, values in block.fields.items()},
            clusters=[each._replace(codes=own(each.codes, 2)) for each in block.clusters],
        )

    def gathered(self) -> tuple[Block, Array]:
        """Grouped problems with their rows copied side by side, and those rows' own numbers."""
        assert self.order is not None and self.bounds is not None
        rows = self.order[self.bounds[0] : self.bounds[-1]]

        def take(values: Any) -> Any:
            if isinstance(values, tuple):
                return take(values[0]), values[1]
            if isinstance(values, list) or values.ndim == 1:
                return gather(values, rows)
            return values[rows] if values.ndim else values

        block = replace(
            self,
            terms=[[take(operand) for operand in term] for term in self.terms],
            fields={name: take(values) for name, values in self.fields.items()},
            clusters=[each._replace(codes=each.codes[rows]) for each in self.clusters],
            order=None,
            bounds=self.bounds - self.bounds[0],
        )
        return block, rows

    @property
    def is_single(self) -> bool:
        """Whether it is one problem, and no group of a larger block."""
        return self.problems == 1 and self.bounds is None

    @property
    def shares_regressors(self) -> bool:
        """Whether the problems differ in their outcomes alone."""
        weighing = (self.fields.get(name) for name in ("weights", "freq", "absent"))
        return (
            self.problems > 1
            and self.bounds is None
            and all(getattr(operand, "ndim", 0) < 3 for term in self.terms for operand in term)
            and all(getattr(values, "ndim", 0) < 2 for values in weighing)
        )


def column(block: Block, name: str, default: float | None = None) -> Any:
    """One field of a single problem as floats, or ``default`` if it is not there."""
    if name not in block.fields:
        return default
    return np.broadcast_to(np.asarray(joined(block.fields[name]), float), block.length)


def row_weights(block: Block) -> Floats:
    """Each row's weight times its frequency."""
    return np.broadcast_to(column(block, "weights", 1.0) * column(block, "freq", 1.0), block.length)


def offset_of(block: Block) -> Any:
    """What is added to each row's index: its offset and the log of its exposure."""
    offset = column(block, "offset", 0.0)
    if "exposure" not in block.fields:
        return offset
    with np.errstate(divide="ignore", invalid="ignore"):  # a dropped row may have any exposure
        return offset + np.log(column(block, "exposure"))


def complete_rows(block: Block) -> Flags:
    """Which rows of a single problem have every value and a weight."""
    width, out = block.rows.width, np.empty((1, block.length))
    zero, nothing = np.zeros((1, width - 1)), np.empty((0, width - 1, width - 1))
    block.run(project, merge_faults, plain_basis(width), zero, nothing, nothing, out)
    return ~np.isnan(out[0])
