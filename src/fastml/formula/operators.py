"""Arithmetic, comparisons, logic and choices, on values of any type and on constants."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.ids import plain_keys
from .values import (
    Kind,
    Value,
    as_numbers,
    as_objects,
    as_stored,
    as_time,
    by_code,
    derived,
    emptied,
    empty_rows,
    from_array,
    if_any,
    is_text,
    kind_of,
    union,
)


def _first_time(arguments: Any) -> Value | None:
    times = [a for a in arguments if isinstance(a, Value) and a.kind in ("date", "duration")]
    return min(times, key=lambda time: time.kind != "date", default=None)


def elementwise(function: Callable[..., Any], *arguments: Any) -> Value:
    time = _first_time(arguments)
    if time is None:
        result = np.asarray(function(*_aligned(map(as_numbers, arguments))))
        kind: Kind = "boolean" if result.dtype == bool else "number"
        return derived(Value(kind, result.astype(float, copy=False)), arguments)
    try:
        value = from_array(function(*(as_time(each, time) for each in arguments)))
    except TypeError:
        kinds = " and a ".join(map(kind_of, arguments))
        raise ValueError(f"that operation has no meaning for a {kinds}.") from None
    return derived(value._replace(zone=time.zone if value.kind == "date" else None), arguments)


def _aligned(arrays: Any) -> list[Any]:
    """Beside a matrix, a column applies to each of its columns."""
    arrays = list(arrays)
    has_matrix = any(np.ndim(each) == 2 for each in arrays)
    return [each[:, None] if has_matrix and np.ndim(each) == 1 else each for each in arrays]


def _on_objects(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Value:
    gaps = union(each.gaps for each in (left, right) if isinstance(each, Value))
    first, second = np.broadcast_arrays(as_objects(left), as_objects(right))
    present = slice(None) if gaps is None else ~gaps
    result = np.full(len(first), None, object)
    result[present] = function(first[present], second[present])
    return derived(from_array(result), [left, right])


def add(left: Any, right: Any) -> Value:
    if is_text(left) and is_text(right):
        return _on_objects(operator.add, left, right)
    return elementwise(np.add, left, right)


def compare(relation: Callable[[Any, Any], Any], left: Any, right: Any) -> Value:
    if not isinstance(left, Value):
        return compare(lambda a, b: relation(b, a), right, left)
    if left.kind == "label" and not isinstance(right, Value):
        keys = plain_keys(left.data.keys)
        if left.data.ordered and right in keys:
            ranks = relation(np.arange(len(keys)), keys.index(right))
            return derived(Value("boolean", by_code(left.data, ranks)), [left])
        if left.data.ordered and is_text(right) and relation(0, 1) != relation(1, 0):
            raise ValueError(f"{right!r} is not one of the ordered levels.")
        texts = [isinstance(key, str) for key in keys]
        has_text, has_numbers = any(texts), not all(texts)
        if (has_text and is_text(right)) or (has_numbers and kind_of(right) == "number"):
            answers = np.array([relation(key, right) for key in keys], float)
            return derived(Value("boolean", by_code(left.data, answers)), [left])
    if is_text(left) and is_text(right):
        if left.data.ordered and np.array_equal(left.data.keys, right.data.keys):
            ranks = relation(left.data.codes, right.data.codes)
            return derived(Value("boolean", ranks.astype(float)), [left, right])
        return _on_objects(relation, left, right)
    if _first_time([left, right]) is None and (is_text(left) or is_text(right)):
        raise ValueError("it compares text with numbers.")
    if left.short_type and not isinstance(right, Value):
        answers = relation(as_stored(left, left), as_stored(right, left))
        return derived(Value("boolean", answers.astype(float)), [left])
    return elementwise(relation, left, right)


def with_sign_changed(function: np.ufunc, x: Value) -> Value:
    """No digit changes, so the result has the precision of the column."""
    return elementwise(function, x)._replace(short_type=x.short_type)


def _truth(given: Any) -> Any:
    values = as_numbers(given)
    if kind_of(given) != "boolean" and np.any((values != 0) & (np.abs(values - 1) > 0)):
        raise ValueError(
            "&, | and ~ take True and False, or 1 and 0. Put each comparison in parentheses, as in "
            "I((x > 1) & (z < 2))."
        )
    return values


def logical(function: Callable[..., Any], *arguments: Any) -> Value:
    return derived(Value("boolean", function(*map(_truth, arguments)).astype(float)), arguments)


def xor(left: Any, right: Any) -> Value:
    if "number" in (kind_of(left), kind_of(right)):
        raise ValueError("^ is not a power in Python. Write ** in its place, as in I(x**2).")
    return logical(np.logical_xor, left, right)


def settled_by(answer: bool, left: Any, right: Any) -> Value:
    """``and`` or ``or`` beside a test for missingness: one operand may settle it alone."""
    strict = logical(np.logical_or if answer else np.logical_and, left, right)
    settled = (_truth(left) == answer) | (_truth(right) == answer)
    return where(Value("boolean", settled.astype(float)), answer, strict)


def where(condition: Any, chosen: Any, otherwise: Any = np.nan) -> Value:
    if not isinstance(condition, Value):
        raise ValueError("its condition must depend on a column.")
    branches, time = (chosen, otherwise), _first_time([chosen, otherwise])
    is_true = as_numbers(condition) != 0
    if time is not None:
        value = from_array(np.where(is_true, *(as_time(each, time) for each in branches)))
        value = value._replace(zone=time.zone)
    elif any(map(is_text, branches)):
        value = from_array(np.where(is_true, *map(as_objects, branches)))
    else:
        truth = all(kind_of(each) == "boolean" for each in branches)
        numbers = np.where(*_aligned([is_true, *map(as_numbers, branches)]))
        value = Value("boolean" if truth else "number", numbers)
    undefined = union(
        if_any(each.undefined & (is_true == side))
        for each, side in zip(branches, (True, False), strict=True)
        if isinstance(each, Value) and each.undefined is not None
    )
    undefined = union([undefined, condition.undefined])
    data = emptied(value.data, condition.gaps)
    missing = empty_rows(data)
    if missing is not None and undefined is not None:
        missing = union([if_any(missing & ~undefined), condition.missing])
    return value._replace(data=data, missing=missing, undefined=undefined)
