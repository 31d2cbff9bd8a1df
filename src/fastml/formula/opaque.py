"""The user's own functions: how they are called, and whether they look at other rows."""

import copy
import importlib
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._types import Array, Flags
from ..errors import InputError
from .tree import Constant, OnlyFor, Opaque
from .values import (
    Value,
    as_array,
    as_objects,
    as_series,
    from_array,
    if_any,
    taken,
    union,
)

# Vectorised code may round a row differently by its place in an array, and no more than this.
_SAME = 1e-9
_NEAR_ZERO = _SAME**1.5  # of the largest value: the same for a value that cancelled to about 0


class Module(NamedTuple):
    """Stands for a module, which cannot be pickled."""

    name: str


@dataclass(frozen=True)
class Snippet:
    """Python that is not a plain call, such as ``x.rank()``. Its arguments are _0, _1, ..."""

    source: str
    context: Mapping[str, Any]
    takes_series: bool

    def __call__(self, *arguments: Any) -> Any:
        names = {
            name: importlib.import_module(value.name) if isinstance(value, Module) else value
            for name, value in self.context.items()
        }
        return eval(self.source, names | {f"_{i}": each for i, each in enumerate(arguments)})


def snapshot(value: Any) -> Any:
    """A constant that later changes to the caller's object cannot reach."""
    if isinstance(value, ModuleType):
        return Module(value.__name__)
    if isinstance(value, pd.Series | pd.DataFrame):
        return value.copy()
    if hasattr(value, "to_numpy") and np.ndim(value):
        value = value.to_numpy()
    if isinstance(value, range | set | frozenset):
        return list(value)
    return copy.deepcopy(value) if isinstance(value, np.ndarray | list | dict | tuple) else value


def _run(node: Opaque, inputs: Sequence[Any]) -> tuple[Any, bool]:
    """The function's result, and whether NumPy met an invalid operation on the way."""
    if node.function is None:
        raise InputError(
            f"The formula calls {node.name}, which is not saved with a fit. Pass it when loading: "
            f"fastml.load(path, functions={{{node.name!r}: {node.name}}})."
        )
    convert = as_series if getattr(node.function, "takes_series", False) else as_array
    passed = [convert(each) if isinstance(each, Value) else each for each in inputs]
    count = len(node.arguments)
    keywords = dict(zip((name for name, _ in node.keywords), passed[count:], strict=True))
    if node.state is not None:
        keywords["_state"] = node.state
    invalid: list[str] = []
    with np.errstate(all="ignore", invalid="call", call=lambda kind, _: invalid.append(kind)):
        return node.function(*passed[:count], **keywords), bool(invalid)


def _unwrapped(result: Any) -> tuple[Any, Sequence[Any] | None]:
    """A result as an array or Series, with the names of its columns if it gives them."""
    names = getattr(getattr(result, "__formulaic_metadata__", None), "column_names", None)
    result = getattr(result, "__wrapped__", result)
    if isinstance(result, dict):
        names = [key for key in result if not str(key).startswith("__")]
        result = np.array([result[key] for key in names]).T
    return result, names


def _as_value(result: Any, invalid: bool, length: int) -> Value:
    result, names = _unwrapped(result)
    if np.shape(result)[:1] != (length,) or np.ndim(result) > 2:
        raise ValueError("it must give one value for each row.")
    value = from_array(result)
    if np.ndim(result) == 2:
        value = value._replace(suffixes=tuple(map(str, names or range(value.data.shape[1]))))
    return value._replace(missing=None, undefined=value.missing) if invalid else value


def _some_rows(inputs: Sequence[Any], rows: Array) -> list[Any]:
    return [taken(each, rows) if isinstance(each, Value) else each for each in inputs]


def _on_rows(node: Opaque, inputs: Sequence[Any], rows: Array) -> Value:
    return _as_value(*_run(node, _some_rows(inputs, rows)), len(rows))


def _checksum(inputs: Sequence[Any]) -> int:
    total = 0
    for each in inputs:
        if isinstance(each, Value) and each.kind in ("number", "boolean"):
            total = zlib.crc32(np.nan_to_num(each.data, nan=np.pi).tobytes(), total)
        elif isinstance(each, Value):
            total = zlib.crc32(repr(as_objects(each).tolist()).encode(), total)
    return total


def _fitted_rows(node: Opaque, inputs: Sequence[Any], length: int) -> Flags:
    """The rows that it saw in the fit, if these are the same data."""
    assert node.only_for is not None
    checksum, fitted_length, bits = node.only_for
    seen = np.ones(length, bool)
    if bits is not None and length == fitted_length:
        seen = np.unpackbits(bits, count=length).astype(bool)
    if _checksum(_some_rows(inputs, np.flatnonzero(seen))) != checksum:
        raise ValueError(
            "it depends on the other rows, so it cannot be applied to new ones. Write it with "
            "reductions such as x.mean(), which are remembered, or compute the column beforehand."
        )
    return seen


def apply_opaque(node: Opaque, inputs: Sequence[Any], length: int) -> Value:
    """The function's value in every row. Rows with a missing input are missing."""
    sources = [each for each in inputs if isinstance(each, Value)]
    gaps = union(each.gaps for each in sources)
    hidden = gaps if node.only_for is None else if_any(~_fitted_rows(node, inputs, length))
    if hidden is None:
        value = _as_value(*_run(node, inputs), length)
    else:
        value = _on_rows(node, inputs, np.flatnonzero(~hidden))
        value = taken(value, np.where(hidden, -1, np.cumsum(~hidden) - 1))
    if gaps is None:
        return value
    value = taken(value, np.where(gaps, -1, np.arange(length)))
    undefined = union(each.undefined for each in sources)
    if undefined is None or value.missing is None:
        return value
    missing = union([if_any(value.missing & ~undefined), *(each.missing for each in sources)])
    return value._replace(missing=missing, undefined=union([value.undefined, undefined]))


def _agrees(node: Opaque, inputs: Sequence[Any], whole: Value, rows: Array) -> bool:
    """Whether some rows, given alone and in this order, get the values that they have among all."""
    try:
        part, expected = _on_rows(node, inputs, rows), taken(whole, rows)
    except Exception:  # whatever stops it on a part would stop it on new rows
        return False
    if part.kind != "number" or expected.kind != "number":
        return np.array_equal(as_objects(part), as_objects(expected))
    same_shape = part.data.shape == expected.data.shape
    floor = _NEAR_ZERO * np.abs(np.nan_to_num(expected.data, posinf=0, neginf=0)).max()
    return same_shape and np.allclose(part.data, expected.data, _SAME, floor, equal_nan=True)


def _sorted_parts(inputs: Sequence[Any]) -> Iterator[Array]:
    """By each input, the lowest third of the rows and the rest, whose statistics must differ."""
    for each in (each for each in inputs if isinstance(each, Value)):
        keys = each.data.codes if each.kind == "label" else each.data.reshape(each.length, -1)[:, 0]
        order = np.argsort(keys)
        yield from filter(len, np.split(order, [len(order) // 3]))
        yield order[-1:]


def learn_opaque(node: Opaque, inputs: Sequence[Any], rows: Array, length: int) -> Any:
    """The node once it has seen the fitted ``rows``: a constant if it reduces them to one."""
    if not any(isinstance(each, Value) for each in inputs):
        return Constant(snapshot(_run(node, inputs)[0]))
    if hasattr(node.function, "__is_stateful_transform__"):
        node = node._replace(state={})
    sample = _some_rows(inputs, rows)
    try:
        result, invalid = _run(node, sample)
    except ValueError:  # perhaps it holds an array with an entry for every row of the frame
        if len(rows) == length:
            raise
        return node._replace(only_for=OnlyFor(_checksum(inputs), length, None))
    if np.shape(_unwrapped(result)[0])[:1] != (len(rows),):
        return Constant(snapshot(result))
    whole = _as_value(result, invalid, len(rows))
    if all(_agrees(node, sample, whole, part) for part in _sorted_parts(sample)):
        return node._replace(rowwise=True)
    # A function of the order, such as a moving average, must not jump over the dropped rows.
    shuffled = np.random.default_rng(0).permutation(len(rows))
    if not _agrees(node, sample, whole, shuffled):
        return node._replace(only_for=OnlyFor(_checksum(inputs), length, None))
    seen = np.zeros(length, bool)
    seen[rows] = True
    if seen.sum() < len(rows):
        raise ValueError("it depends on the other rows, and cannot allow for freq. Repeat them.")
    checksum = _checksum(_some_rows(inputs, np.flatnonzero(seen)))
    return node._replace(only_for=OnlyFor(checksum, length, np.packbits(seen)))
