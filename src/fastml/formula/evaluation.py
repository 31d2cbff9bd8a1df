"""The interpreter: a tree's value on a frame, and what the tree learns from the fitted rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._types import Array, Flags
from ..data.frames import Frame, refuse_numbers_as_text
from ..data.ids import Codes, plain_keys
from ..data.values import EXACT_INTEGERS
from ..errors import FastmlError, InputError
from .functions import rowwise_function, ufunc_named
from .opaque import apply_opaque, learn_opaque
from .panels import Panel, Timeline, as_periods
from .transforms import LEARNERS, Argument
from .tree import SHIFTS, Call, Column, Constant, Node, Opaque, children, walk, with_children
from .values import (
    Kind,
    Value,
    as_numbers,
    as_objects,
    from_array,
    given,
    if_any,
    taken,
    union,
)


class ColumnType(NamedTuple):
    """What a column was in the fitted rows. New rows, such as a record, may not say."""

    kind: Kind
    zone: str | None = None
    order: tuple[Any, ...] = ()  # the levels, if their order was declared
    short_type: str | None = None


class Unseen(NamedTuple):
    """Rows that lie outside what a fit knows, and the message, with a place for the row."""

    rows: Flags
    describe: Any


def needs_rows(node: Node) -> bool:
    """Whether it has yet to learn something."""
    return any(
        (isinstance(each, Call) and each.function in LEARNERS)
        or (isinstance(each, Opaque) and not each.rowwise and each.only_for is None)
        for each in walk(node)
    )


def _read(frame: Frame, name: str) -> Value:
    kind = frame.kind(name)
    if kind in ("text", "category"):
        return given("label", frame.labels(name))
    if kind == "time":
        return from_array(frame.times(name, utc=True))._replace(zone=frame.time_zone(name))
    if (periods := as_periods(frame, name)) is not None:
        return from_array(periods.to_timestamp())
    numbers = frame.numbers(name)
    stored = numbers.values[0] if isinstance(numbers.values, list) else numbers.values
    value = given("boolean" if frame.is_boolean(name) else "number", numbers.dense())
    is_long = stored.dtype.kind in "iu" and stored.dtype.itemsize == 8
    if (
        is_long and (np.abs(value.data) >= EXACT_INTEGERS).any()
    ):  # ids, which float64 would run together
        return given("label", frame.labels(name))
    is_short = stored.dtype.kind == "f" and stored.dtype.itemsize < 8
    return value._replace(short_type=stored.dtype.name) if is_short else value


def conformed(value: Value, fitted: ColumnType) -> Value:
    """A column of new rows, read as it was in the fit."""
    if fitted.kind == "date" and value.kind in ("label", "date") and value.zone is None:
        dates = value.data if value.kind == "date" else as_objects(value)
        value = from_array(pd.to_datetime(dates, format="ISO8601"))
        if value.zone is None and fitted.zone:
            value = from_array(pd.DatetimeIndex(value.data).tz_localize(fitted.zone))
    if fitted.kind == "date" and value.kind == "date":
        return value._replace(zone=fitted.zone or value.zone)
    if fitted.order and value.kind == "label":
        keys = plain_keys(value.data.keys)
        order = {level: i for i, level in enumerate(dict.fromkeys([*fitted.order, *keys]))}
        codes = np.array([*map(order.get, keys), -1], np.int32)[value.data.codes]
        return value._replace(data=Codes(codes, np.array(list(order), object), True))
    if fitted.kind == "boolean" and value.kind == "number":
        return value._replace(kind="boolean") if np.isin(value.data, (0, 1)).all() else value
    if fitted.short_type and value.kind == "number":
        return value._replace(short_type=fitted.short_type)
    return value


class Scope:
    """A frame as the trees see it. ``changed`` holds columns as they might have been."""

    def __init__(
        self,
        frame: Frame,
        panel: Panel | None = None,
        types: Mapping[str, ColumnType] | None = None,
        changed: Mapping[str, Value] | None = None,
    ) -> None:
        self.frame, self.panel, self.types = frame, panel, types or {}
        self.changed = changed or {}
        self.columns: dict[str, Value] = {}
        self.unseen: list[Unseen] = []
        self._text = ""

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.frame, self.panel)

    def column(self, name: str) -> Value:
        if name not in self.columns:
            value = self.changed[name] if name in self.changed else _read(self.frame, name)
            fitted = self.types.get(name)
            self.columns[name] = conformed(value, fitted) if fitted else value
        return self.columns[name]

    def column_types(self) -> dict[str, ColumnType]:
        """Of the columns that have been read, apart from plain numbers."""
        return {
            name: ColumnType(
                value.kind,
                value.zone and str(value.zone),
                tuple(plain_keys(value.data.keys))
                if value.kind == "label" and value.data.ordered
                else (),
                value.short_type,
            )
            for name, value in self.columns.items()
            if value.kind != "number" or value.short_type
        }

    @contextmanager
    def reading(self, text: str) -> Iterator[None]:
        """Whatever goes wrong inside is reported as a fault of this expression."""
        self._text = text
        try:
            with np.errstate(all="ignore"):
                yield
        except FastmlError:
            raise
        except Exception as error:
            raise InputError(f"Cannot evaluate {text!r}: {error}") from error

    def value(self, node: Node) -> Any:
        """A Value, or a constant as it is."""
        if isinstance(node, Constant):
            return node.value
        if isinstance(node, Column):
            return self.column(node.name)
        if isinstance(node, Call) and node.function in ("C", "i"):
            inner = node.arguments[0]
            if isinstance(inner, Column) and self._is_as_stored(inner.name):
                return given("label", self.frame.labels(inner.name))  # large ids stay exact
        inputs = [self.value(child) for child in children(node)]
        try:
            return self.apply(node, inputs)
        except ValueError, TypeError, IndexError:
            # A column with no value at all, as in a schema or an incomplete record, has no type.
            gaps = [each.missing for each in inputs if isinstance(each, Value)]
            if not self.frame.length or any(each is not None and each.all() for each in gaps):
                return given("number", np.full(self.frame.length, np.nan))
            self._refuse_numbers_as_text(node)
            raise

    def _refuse_numbers_as_text(self, node: Node) -> None:
        for child in children(node):
            if isinstance(child, Column) and self.frame.kind(child.name) == "text":
                refuse_numbers_as_text(child.name, self.frame.labels(child.name))

    def _is_as_stored(self, name: str) -> bool:
        fitted = self.types.get(name)
        is_time = (fitted and fitted.kind == "date") or self.frame.kind(name) == "time"
        return name not in self.changed and not is_time

    def apply(self, node: Call | Opaque, inputs: list[Any], **more: Any) -> Value:
        """The node's function of these inputs, which stand for its arguments and keywords."""
        if isinstance(node, Opaque):
            length = next(each.length for each in inputs if isinstance(each, Value))
            return apply_opaque(node, inputs, length)
        if node.function in SHIFTS:
            shifted = taken(inputs[0], self._source_rows(node))
            if node.function != "diff":
                return shifted
            return self.apply(Call("subtract", node.arguments), [inputs[0], shifted])
        if node.function == "list":
            raise ValueError("a list of columns has no meaning here.")
        function = rowwise_function(node.function)
        if function is None:
            raise InputError(f"The formula calls {node.function!r}, which this version lacks.")
        count = len(node.arguments)
        keywords = dict(zip((name for name, _ in node.keywords), inputs[count:], strict=True))
        if node.function in ("b_spline", "cubic_spline") and inputs[-1] == "raise":
            self._note_outside(as_numbers(inputs[0]), inputs[1])
        return function(*inputs[:count], **keywords, **more)

    def _source_rows(self, node: Call) -> Array:
        periods = self.value(node.arguments[1])
        return self.timeline.earlier(-periods if node.function == "lead" else periods)

    def _note_outside(self, values: Array, knots: Array) -> None:
        outside, text = if_any((values < knots[0]) | (values > knots[-1])), self._text

        def describe(row: int) -> str:
            return (
                f"{text!r} is given {values[row]:g} in row {row}, outside the spline's bounds, "
                f"{knots[0]:g} to {knots[-1]:g}. Give the spline wider bounds, or a rule such as "
                "extrapolation='clip'."
            )

        if outside is not None:
            self.unseen.append(Unseen(outside, describe))

    def learn(self, node: Node, rows: Array | None) -> Node:
        """The tree with all that it learns from these rows (None for all) put in as constants."""
        if not needs_rows(node):
            return node
        assert isinstance(node, Call | Opaque)
        if isinstance(node, Call) and node.function in ("lag", "lead"):
            sources = self._source_rows(node)[slice(None) if rows is None else rows]
            rows = sources[sources >= 0]
        learned = with_children(node, lambda child: self.learn(child, rows))
        if isinstance(learned, Opaque):
            inputs = [self.value(child) for child in children(learned)]
            usable = self._usable(rows, inputs)
            usable = np.arange(self.frame.length) if usable is None else usable
            return learn_opaque(learned, inputs, usable, self.frame.length)
        if learned.function in LEARNERS:
            return self._transform(learned, rows)
        if all(isinstance(child, Constant) for child in children(learned)):
            return Constant(self._folded(learned))
        return learned

    def _usable(self, rows: Array | None, inputs: list[Any]) -> Array | None:
        gaps = union(each.gaps for each in inputs if isinstance(each, Value))
        if gaps is not None:
            rows = np.flatnonzero(~gaps) if rows is None else rows[~gaps[rows]]
        if rows is not None and not len(rows):
            raise InputError(f"No complete rows are left for {self._text!r} to learn from.")
        return rows

    def _transform(self, node: Call, rows: Array | None) -> Node:
        @cache
        def sample() -> Value:
            value = self.value(node.arguments[0])
            if not isinstance(value, Value):
                raise ValueError(f"{node.function} needs a column, and is given a constant.")
            usable = self._usable(rows, [value])
            value = value if usable is None else taken(value, usable)
            if value.kind == "number" and np.isinf(value.data).any():
                row = np.argwhere(np.isinf(value.data))[0, 0]
                row = row if usable is None else usable[row]
                raise ValueError(f"what it learns from is infinite in row {row}.")
            return value

        try:
            return transformed(node, sample)
        except ValueError:
            self._refuse_numbers_as_text(node)
            raise

    def _folded(self, node: Call) -> Any:
        """A function of learned constants, such as 2 * x.std()."""
        inputs = [self.value(child) for child in children(node)]
        if node.function == "list":
            return inputs
        if node.function == "identity":
            return inputs[0]
        if ufunc := ufunc_named(node.function):
            return ufunc(*inputs)
        result = self.apply(node, [from_array(np.atleast_1d(inputs[0])), *inputs[1:]])
        values = as_objects(result) if result.kind == "label" else result.data
        return values if np.ndim(inputs[0]) else values[0]


def transformed(node: Call, sample: Any) -> Node:
    """What a learned transform becomes, given a function for its argument's fitted values."""
    options = children(node)[1:]
    if not all(isinstance(option, Constant) for option in options):
        raise ValueError(f"{node.function} takes one column, and constants for its options.")
    values = [option.value for option in options if isinstance(option, Constant)]
    count = len(node.arguments) - 1
    keywords = dict(zip((name for name, _ in node.keywords), values[count:], strict=True))
    argument = Argument(node.arguments[0], sample)
    return LEARNERS[node.function](argument, *values[:count], **keywords)
