"""Weighted sums of a prediction's changes over some rows, with their gradients.

For a mean f of the indices η, and a variable that moves them at the rates δ, a row's effect is
Σ_a f_a δ_a. Its gradient in the parameters is Σ_ab f_ab δ_a ∇η_b + Σ_a f_a ∇δ_a. Both η and δ are
linear in the columns, so all that a gradient needs is weighted sums of columns.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import add
from typing import Any, NamedTuple

import numpy as np

from .._kernels.passes.rowwise import column_sums, project
from .._kernels.tiles.records import merge_faults
from .._kernels.tiles.scaling import Basis, plain_basis
from .._types import Array, Floats
from ..data.block import Block, Term
from ..data.changes import Change, Placed, rows_of
from ..families.means import Mean, Smooth


class Sums(NamedTuple):
    """A sum for each outcome, and what its gradient needs, by index, outcome and tile column.

    ``of_rows`` weighs the rows' own columns, in the fit's basis, and ``of_changes`` the columns'
    changes, in their own units.
    """

    value: Floats
    of_rows: Floats
    of_changes: Floats

    def plus(self, other: Sums) -> Sums:
        return Sums(*map(add, self, other, strict=True))


class Predictor(NamedTuple):
    """``slopes`` has, per index, the coefficient of each of the tile's columns in its own units."""

    mean: Mean
    slopes: Floats
    basis: Basis


def _block(terms: Sequence[Term], rows: Array | slice, length: int) -> Block:
    own = [[rows_of(operand, rows) for operand in term] for term in terms]
    return Block(own, {}, length, drop=True, threads=1)


def _summed(block: Block, basis: Basis, weights: Floats) -> Floats:
    """Z'v for each vector v along the last axis."""
    flat = np.ascontiguousarray(weights).reshape(-1, block.length)
    sums = np.zeros((len(flat), block.rows.width - 1))
    wanted = flat.any(1)
    if wanted.any():
        sums[wanted] = block.run(column_sums, add, basis, flat if wanted.all() else flat[wanted])
    return sums.reshape(*weights.shape[:-1], -1)


def _tile(placed: Placed) -> slice:
    return slice(placed.columns.start + 1, placed.columns.stop + 1, placed.columns.step)


def _nonzero_part(placed: Placed) -> list[Placed]:
    """Where a term's first or last factor has one level in all rows, only its columns count."""
    columns, term = placed
    for place in 0, -1:
        operand = term[place]
        if not isinstance(operand, tuple) or operand[0].strides != (0,) or operand[1].ndim > 1:
            continue
        slot, width = int(operand[1][operand[0][0]]), int(operand[1].max()) + 1
        if slot < 0:
            return []
        rest, size = term[:-1] if place else term[1:], len(columns) // width
        own = columns[slot * size : (slot + 1) * size] if place else columns[slot::width]
        return [Placed(own, rest or [np.broadcast_to(1.0, len(operand[0]))])]
    return [placed]


class Remainder(NamedTuple):
    """The rows without some terms: their indices, their other columns, and those columns' places
    in the tile and their basis."""

    indices: Floats
    block: Block
    places: list[int]
    basis: Basis


class Sample:
    """Some rows, with their indices and weights and the row options that the mean reads."""

    def __init__(
        self,
        predictor: Predictor,
        terms: Sequence[Term],
        rows: Array | slice,
        index: Floats,
        weights: Floats,
        options: Mapping[str, Any],
    ) -> None:
        self.predictor, self.rows = predictor, rows
        self.index, self.weights = index[:, rows], weights[rows]
        self.options = {name: rows_of(values, rows) for name, values in options.items()}
        self.block = _block(terms, rows, len(self.weights))
        self._removed: dict[tuple[range, ...], Remainder] = {}

    def weighted(self, index: Floats, order: int) -> Smooth:
        """The mean and its derivatives times the weights, always with an axis of outcomes."""
        found = self.predictor.mean(index, self.options, order)
        single = found.value.ndim == 1
        parts: Any = [
            None if part is None else (part[..., None, :] if single else part) * self.weights
            for part in found
        ]
        return Smooth(*parts)

    @cached_property
    def here(self) -> Smooth:
        return self.weighted(self.index, 2)

    @cached_property
    def totals(self) -> tuple[Floats, Floats]:
        """Σ f_a and Σ f_ab z, which serve every variable that is just one column."""
        bends = _summed(self.block, self.predictor.basis, self.here.second)
        return self.here.first.sum(-1), bends

    def movement(self, placed: Sequence[Placed]) -> tuple[Floats, list[Block]]:
        """What some terms add to each index, and their blocks."""
        total, blocks = np.zeros(self.index.shape), []
        for each in placed:
            block = _block([each.term], self.rows, len(self.weights))
            width, out = block.rows.width, np.empty(total.shape)
            slopes = np.zeros((len(total), width - 1))
            slopes[:, 1:] = self.predictor.slopes[:, _tile(each)]
            nothing = np.empty((0, width - 1, width - 1))
            block.run(project, merge_faults, plain_basis(width), slopes, nothing, nothing, out)
            total += out
            blocks.append(block)
        return total, blocks

    def changes(self, placed: Sequence[Placed], blocks: Sequence[Block], first: Floats) -> Floats:
        sums = np.zeros((*first.shape[:-1], self.predictor.slopes.shape[1]))
        for each, block in zip(placed, blocks, strict=True):
            sums[..., _tile(each)] += _summed(block, plain_basis(block.rows.width), first)[..., 1:]
        return sums

    def rates(self, change: Change) -> tuple[Floats, list[Block]]:
        """How fast each index moves in each row, and the blocks of the columns' derivatives."""
        rates, blocks = self.movement(change.added)
        rates += self.predictor.slopes[:, [1 + j for j in change.units]].sum(1)[:, None]
        if change.offset is not None:
            rates[0] += change.offset[self.rows]
        return rates, blocks

    def derivative(self, change: Change) -> Sums:
        units = [1 + column for column in change.units]
        if not change.added and change.offset is None:
            steady = self.predictor.slopes[:, units].sum(1)
            first, bends = self.totals
            of_changes = np.zeros(bends.shape[1:])
            of_changes[..., units] = first[..., None]
            return Sums(steady @ first, np.tensordot(steady, bends, 1), of_changes)
        rates, blocks = self.rates(change)
        _, first, second = self.here
        of_changes = self.changes(change.added, blocks, first)
        of_changes[..., units] += first.sum(-1)[..., None]
        bends = np.einsum("abcn,an->bcn", second, rates)
        of_rows = _summed(self.block, self.predictor.basis, bends)
        return Sums(np.einsum("acn,an->c", first, rates), of_rows, of_changes)

    def without(self, removed: Sequence[Placed]) -> Remainder:
        """What is the same for every level of a variable."""
        key = tuple(each.columns for each in removed)
        if key not in self._removed:
            terms, places, start, length = [], [0], 0, self.block.length
            for term in self.block.terms:
                own = range(start, start + Block([term], {}, length).rows.width - 2)
                if own not in key:
                    terms.append(term)
                    places += range(own.start + 1, own.stop + 1)
                start = own.stop
            self._removed[key] = Remainder(
                self.index - self.movement(removed)[0],
                Block(terms, {}, length, drop=True, threads=1),
                places,
                Basis(
                    *(np.ascontiguousarray(part[:, [*places, -1]]) for part in self.predictor.basis)
                ),
            )
        return self._removed[key]

    def in_tile(self, remainder: Remainder, sums: Floats) -> Floats:
        """Sums of the remaining columns, beside those of the others when they are zero."""
        spread = -sums[..., :1] * self.predictor.basis.shift[0, :-1]
        spread[..., remainder.places] = sums
        return spread

    def after(self, change: Change) -> tuple[Smooth, list[Placed], list[Block]]:
        """The weighted mean after a change, and the new terms with their blocks."""
        added = [part for each in change.added for part in _nonzero_part(each)]
        index, blocks = self.movement(added)
        index += self.without(change.removed).indices
        if change.offset is not None:
            index[0] += change.offset[self.rows]
        return self.weighted(index, 1), added, blocks

    def level(self, change: Change) -> Sums:
        """Of the mean itself, after a change."""
        (value, first, _), added, blocks = self.after(change)
        rest = self.without(change.removed)
        of_rows = self.in_tile(rest, _summed(rest.block, rest.basis, first))
        return Sums(value.sum(-1), of_rows, self.changes(added, blocks, first))
