"""The cells of a study's grid, and the data sets that are drawn in one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import isfunction
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..data.values import is_frame
from ..errors import InputError
from ..results.simulation import RESERVED
from .functions import parameters_of

MOST_CELLS = 10_000


class Cell(NamedTuple):
    """One combination of the grid's ``values``, with the ``labels`` that tables show for them."""

    values: dict[str, Any]
    labels: dict[str, Any]


def _label(value: Any, name: str) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | int | float):
        return value
    if value is None or isinstance(value, tuple):
        return str(value)
    if hasattr(value, "__name__"):
        return value.__name__
    raise InputError(f"Name the values of {name!r} in the grid, as in {{'first': value, ...}}.")


def _choices(name: Any, given: Any) -> list[tuple[Any, Any]]:
    """One variable's labels and values."""
    if not isinstance(name, str) or name in (*RESERVED, "rng", "size"):
        raise InputError(f"A study has its own use for the name {name!r}. Rename it in the grid.")
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"In the grid, {name!r} needs a list of values, or a dictionary of them.")
    pairs = given.items() if isinstance(given, Mapping) else ((each, each) for each in given)
    choices = [(_label(label, name), value) for label, value in pairs]
    if not choices or len(dict(choices)) < len(choices):
        raise InputError(
            f"In the grid, {name!r} needs values that differ in name. A dictionary can name them."
        )
    return choices


def cells_of(grid: Any) -> list[Cell]:
    if grid is not None and not isinstance(grid, Mapping):
        raise InputError("grid must be a dictionary of lists, such as {'n': [25, 100]}.")
    choices = {name: _choices(name, given) for name, given in (grid or {}).items()}
    if (count := prod(map(len, choices.values()))) > MOST_CELLS:
        raise InputError(f"The grid has {count:,} cells, and the limit is {MOST_CELLS:,}.")
    return [
        Cell(
            values={name: value for name, (_, value) in zip(choices, chosen, strict=True)},
            labels={name: label for name, (label, _) in zip(choices, chosen, strict=True)},
        )
        for chosen in product(*choices.values())
    ]


def draws_batches(draw: Callable[..., Any], cell: Cell, vectorized: bool) -> bool:
    """Whether ``draw`` takes the number of data sets, as its second argument."""
    parameters = parameters_of(draw)
    if not parameters and isfunction(draw):
        raise InputError("draw must take a random generator: write draw(rng, size) or draw(rng).")
    own = [each for each in parameters.values() if each.kind is not each.VAR_KEYWORD]
    if parameters and len(own) == len(parameters):
        for name in cell.values.keys() - parameters.keys():
            raise InputError(f"The grid varies {name!r}, and draw has no argument of that name.")
    if len(own) < 2 or own[1].name in cell.values or own[1].kind is own[1].KEYWORD_ONLY:
        return not own or own[0].kind is own[0].VAR_POSITIONAL
    return vectorized or own[1].default is own[1].empty or own[1].name == "size"


def arguments_of(data: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A tuple is the estimator's arguments, and a dictionary its keywords."""
    if isinstance(data, dict):
        return (), data
    return data if isinstance(data, tuple) else (data,), {}


def _items(data: Any) -> list[Any]:
    args, keywords = arguments_of(data)
    return [*args, *keywords.values()]


def _leading(item: Any) -> tuple[int, ...]:
    if isinstance(item, list):
        return (len(item),)
    return () if is_frame(item) else getattr(item, "shape", ())


def one_by_one(data: Any, count: int, another: Callable[[], Any]) -> Sequence[Any]:
    """A batch's data sets. What has no leading axis of ``count`` is shared by them all.

    ``another`` draws a batch of a different size. It settles which is which if the data sets
    have as many rows as there are data sets.
    """
    if isinstance(data, list) and len(data) == count:
        return data
    items = _items(data)
    shapes = list(map(_leading, items))
    stacked = [shape[:1] == (count,) for shape in shapes]
    if sum(stacked) > 1 and any(shape[1:2] == (count,) for shape in shapes):
        others = map(_leading, _items(another()))
        stacked = [shape != other for shape, other in zip(shapes, others, strict=True)]
    if not any(stacked):
        raise InputError(
            f"draw was asked for {count} data sets. It must return a list of them, or arrays with "
            "that leading axis. To draw one at a time, write draw(rng)."
        )
    own = (
        [item[b] if varies else item for item, varies in zip(items, stacked, strict=True)]
        for b in range(count)
    )
    return [
        dict(zip(data, each, strict=True)) if isinstance(data, dict) else tuple(each)
        for each in own
    ]
