"""Where each index of a model has its columns in the tile, and its parameters in theta."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._kernels.tiles.records import INDEX
from .._types import Array
from ..data.layout import FurtherIndex, Layout
from ..errors import InputError, listing
from .family import MAIN, Family, Index


class PlacedIndex(NamedTuple):
    """Its working parameters are one for the constant, then one for each of its tile columns."""

    index: Index  # type: ignore[assignment]
    columns: range
    intercept: bool  # whether a constant is added to the columns
    parameters: slice

    @property
    def tile_columns(self) -> list[int]:
        return [0, *self.columns]


class Parameters(NamedTuple):
    """``named`` picks out of theta the places of the ``coefficients``: all but the constants that
    an index does not have. ``names`` are those that users see, which a family may report instead.
    ``table`` is the indices as the kernels read them."""

    indices: tuple[PlacedIndex, ...]
    names: tuple[str, ...]
    coefficients: tuple[str, ...]
    named: slice | Array
    table: Array
    in_response_units: tuple[bool, ...]

    @property
    def size(self) -> int:
        return self.indices[-1].parameters.stop if self.indices else len(self.names)

    @property
    def extra(self) -> tuple[str, ...]:
        """The names of the extra parameters."""
        return tuple(each.index.name for each in self.indices[1:] if not each.columns)


def parameters_of(family: Family, layout: Layout) -> Parameters:
    return _place(
        family,
        tuple(layout.columns),
        layout.main_width,
        layout.intercept,
        bool(layout.absorbed),
        tuple(layout.further),
    )


@lru_cache(32)  # millions of small fits of one model share this
def _place(
    family: Family,
    columns: Sequence[str],
    main_width: int,
    intercept: bool,
    absorbed: bool,
    further: Sequence[FurtherIndex],
) -> Parameters:
    given = {each.name: each for each in further}
    given[MAIN] = FurtherIndex(MAIN, range(main_width), intercept)
    placed: list[PlacedIndex] = []
    named: list[int] = []
    names, offset = [], 0
    for index in family.indices:
        own = given.get(index.regressors or "")
        positions = own.columns if own else range(0)
        hidden = index.constant == "profiled" or (absorbed and not placed)
        constant = hidden or not own or own.intercept
        terms = ["Intercept"] * (constant and not hidden) + [columns[j] for j in positions]
        prefix = f"{index.name}:" if index.name else ""
        names += [prefix + term for term in terms] if own else [index.name]
        end = offset + 1 + len(positions)
        named += range(end - len(terms), end)
        in_tile = range(positions.start + 1, positions.stop + 1)
        placed.append(PlacedIndex(index, in_tile, constant, slice(offset, end)))
        offset = end
    shown = family.report.names(tuple(names)) if family.report else tuple(names)
    _require_distinct(shown)
    adjacent = named == list(range(offset - len(named), offset))
    return Parameters(
        indices=tuple(placed),
        names=shown,
        coefficients=tuple(names),
        named=slice(offset - len(named), offset) if adjacent else np.array(named),
        table=index_table([each.columns for each in placed]),
        in_response_units=tuple(index.units == "response" for index in family.indices),
    )


def _require_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        twice = sorted({name for name in names if names.count(name) > 1})
        raise InputError(f"Two parameters would be called {listing(twice)}. Rename the column.")


def index_table(columns: Sequence[range], constant: bool = True) -> Array:
    """Indices over these ranges of tile columns, one after another. Only the first may lack the
    tile's constant."""
    table = np.zeros(len(columns), INDEX)
    table["first"] = [each.start for each in columns]
    table["last"] = [each.stop for each in columns]
    table["constant"] = [constant, *[True] * (len(columns) - 1)]
    sizes = table["constant"] + table["last"] - table["first"]
    table["offset"] = np.cumsum(sizes) - sizes
    return table


def plain_parameters(names: Sequence[str]) -> Parameters:
    """Those of a likelihood that has no regressors to speak of, such as a user's own."""
    return Parameters((), tuple(names), tuple(names), slice(0, len(names)), np.zeros(0, INDEX), ())
