"""The fixed table of row-wise functions that a tree may call.

Each takes values and constants. A row that is missing in an argument is missing in the result,
except in the functions that are about missingness, and in the branch of a choice that is not taken.
"""

import operator
from collections.abc import Callable, Mapping
from functools import partial
from hashlib import md5
from typing import Any

import numpy as np
import pandas as pd

from ..data.ids import Codes, plain_keys
from . import bases
from .values import (
    Kind,
    Value,
    as_labels,
    as_numbers,
    as_objects,
    as_series,
    as_time,
    by_code,
    derived,
    emptied,
    empty_rows,
    from_array,
    given,
    if_any,
    is_text,
    kind_of,
    taken,
    union,
)

COMPARISONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
ABOUT_MISSING = ("isna", "notna", "isnan", "isnat", "isfinite")
DATE_PARTS = frozenset(
    [
        "year",
        "quarter",
        "month",
        "day",
        "hour",
        "minute",
        "second",
        "dayofweek",
        "day_of_week",
        "weekday",
        "dayofyear",
        "day_of_year",
        "days_in_month",
        "is_month_start",
        "is_month_end",
        "is_quarter_start",
        "is_quarter_end",
        "is_year_start",
        "is_year_end",
        "is_leap_year",
        "day_name",
        "month_name",
        "strftime",
        "normalize",
        "floor",
        "date",
        "days",
        "seconds",
        "total_seconds",
    ]
)
TEXT_METHODS = frozenset(
    [
        "contains",
        "startswith",
        "endswith",
        "lower",
        "upper",
        "title",
        "casefold",
        "strip",
        "lstrip",
        "rstrip",
        "len",
        "slice",
        "get",
        "replace",
        "match",
        "fullmatch",
        "count",
        "zfill",
        "isdigit",
        "isalpha",
        "removeprefix",
        "removesuffix",
    ]
)


def ufunc_named(name: str) -> np.ufunc | None:
    """NumPy's or SciPy's element-wise function of this name, if it has one result."""
    found = vars(np).get(name)
    if found is None and name not in ROWWISE:
        import scipy.special

        found = vars(scipy.special).get(name)
    usable = isinstance(found, np.ufunc) and found.signature is None and found.nout == 1
    return found if usable else None


def _first_time(arguments: Any) -> Value | None:
    times = [a for a in arguments if isinstance(a, Value) and a.kind in ("date", "duration")]
    return min(times, key=lambda time: time.kind != "date", default=None)


def _elementwise(function: Callable[..., Any], *arguments: Any) -> Value:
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


def _add(left: Any, right: Any) -> Value:
    if is_text(left) and is_text(right):
        return _on_objects(operator.add, left, right)
    return _elementwise(np.add, left, right)


def _compare(relation: Callable[[Any, Any], Any], left: Any, right: Any) -> Value:
    if not isinstance(left, Value):
        return _compare(lambda a, b: relation(b, a), right, left)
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
    return _elementwise(relation, left, right)


def _truth(given: Any) -> Any:
    values = as_numbers(given)
    if kind_of(given) != "boolean" and np.any((values != 0) & (np.abs(values - 1) > 0)):
        raise ValueError(
            "&, | and ~ take True and False, or 1 and 0. Put each comparison in parentheses, as in "
            "I((x > 1) & (z < 2))."
        )
    return values


def _logical(function: Callable[..., Any], *arguments: Any) -> Value:
    return derived(Value("boolean", function(*map(_truth, arguments)).astype(float)), arguments)


def _xor(left: Any, right: Any) -> Value:
    if "number" in (kind_of(left), kind_of(right)):
        raise ValueError("^ is not a power in Python. Write ** in its place, as in I(x**2).")
    return _logical(np.logical_xor, left, right)


def _settled_by(answer: bool, left: Any, right: Any) -> Value:
    """``and`` or ``or`` beside a test for missingness: one operand may settle it alone."""
    strict = _logical(np.logical_or if answer else np.logical_and, left, right)
    settled = (_truth(left) == answer) | (_truth(right) == answer)
    return _where(Value("boolean", settled.astype(float)), answer, strict)


def _where(condition: Any, chosen: Any, otherwise: Any = np.nan) -> Value:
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


def _has_gap(answer: bool, x: Value) -> Value:
    gaps = np.zeros(x.length, bool) if x.gaps is None else x.gaps
    return Value("boolean", (gaps == answer).astype(float))


def _fillna(x: Value, value: Any) -> Value:
    filled = _where(_has_gap(True, x), value, x)
    if x.kind == "label" and filled.kind != "label":  # numeric categories stay categories
        return filled._replace(kind="label", data=as_labels(filled))
    return filled


def _nan_to_num(x: Value, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Value:
    return given("number", np.nan_to_num(as_numbers(x), nan=nan, posinf=posinf, neginf=neginf))


def _skipping_gaps(function: np.ufunc, left: Any, right: Any) -> Value:
    return given("number", function(as_numbers(left), as_numbers(right)))


def _on_keys(x: Value, function: Callable[[pd.Series], Any]) -> Value:
    """A function of each distinct label. Where it gives nothing, the row is missing."""
    labels = as_labels(x)
    per_key = from_array(function(pd.Series(plain_keys(labels.keys), dtype=object)))
    if not len(labels.keys):
        return x
    result = taken(per_key, labels.codes)
    if x.undefined is None or result.missing is None:
        return result
    missing = union([if_any(result.missing & ~x.undefined), x.missing])
    return result._replace(missing=missing, undefined=x.undefined)


def _isin(x: Value, values: Any) -> Value:
    if isinstance(values, str | Value):
        raise ValueError("isin takes a list of values.")
    values = list(values)
    if x.kind in ("date", "duration"):
        found = np.isin(x.data, np.array([as_time(each, x) for each in values]))
    elif is_text(x):
        only_text = all(isinstance(key, str) for key in x.data.keys)
        if values and only_text and not any(map(is_text, values)):
            raise ValueError("it compares text with numbers.")
        return _on_keys(x, lambda keys: keys.isin(values))
    elif any(map(is_text, values)):
        raise ValueError("it compares text with numbers.")
    elif x.kind == "label":
        return _on_keys(x, lambda keys: keys.isin(values))
    else:
        found = np.isin(as_numbers(x), np.array(values, float))
    return derived(Value("boolean", found.astype(float)), [x])


def _map(x: Value, mapping: Mapping[Any, Any], keep_others: bool = False) -> Value:
    def look_up(keys: pd.Series) -> Any:
        return np.array([mapping.get(key, key if keep_others else None) for key in keys], object)

    return _on_keys(x, look_up)


def _astype(x: Value, dtype: str) -> Value:
    if dtype == "category":
        return _as_factor(x)
    if dtype == "str":
        return _on_keys(x, lambda keys: keys.map(str).astype(object))
    if is_text(x):
        x = _on_keys(x, lambda keys: keys.astype(float))
    if dtype == "bool":
        return _elementwise(np.not_equal, x, 0)
    return _elementwise(np.trunc if dtype == "int" else np.positive, x)


def _round(x: Value, decimals: int = 0) -> Value:
    return _elementwise(partial(np.round, decimals=int(decimals)), x)


def _digitize(x: Value, bins: Any, right: bool = False) -> Value:
    return _elementwise(partial(np.digitize, bins=bins, right=right), x)


def _cut(x: Value, edges: Any, labels: Any, right: bool, include_lowest: bool) -> Value:
    found = pd.cut(as_numbers(x), edges, right, False, include_lowest=include_lowest)
    bins = given("number", np.asarray(found, float))
    if labels is None:
        return bins
    codes = np.nan_to_num(bins.data, nan=-1).astype(np.int32)
    return given("label", Codes(codes, np.array(labels, object), True))


def _date_part(x: Value, part: str, *arguments: Any) -> Value:
    if x.kind not in ("date", "duration") or part not in DATE_PARTS:
        raise ValueError(f".dt.{part} needs dates or durations, and is given a {x.kind}.")
    found = getattr(as_series(x).dt, part)
    return derived(from_array(found(*arguments) if callable(found) else found), [x])


def _text_method(x: Value, method: str, *arguments: Any, **keywords: Any) -> Value:
    if x.kind != "label" or method not in TEXT_METHODS:
        raise ValueError(f".str.{method} needs text, and is given a {x.kind}.")
    return _on_keys(x, lambda keys: getattr(keys.str, method)(*arguments, **keywords))


def _hashed(x: Value, levels: int) -> Value:
    def bucket(key: Any) -> int:
        return int(md5(str(key).encode(), usedforsecurity=False).hexdigest(), 16) % levels

    return _on_keys(x, lambda keys: np.array([bucket(key) for key in keys], float))


def _as_factor(x: Value, **coding: Any) -> Value:
    """How the levels are coded is settled once they are known."""
    return Value("label", as_labels(x), x.missing, x.undefined)


ROWWISE: dict[str, Callable[..., Value]] = {
    **{name: partial(_compare, relation) for name, relation in COMPARISONS.items()},
    "identity": lambda x: x,
    "add": _add,
    "exp10": partial(_elementwise, partial(np.power, 10.0)),
    "and": partial(_logical, np.logical_and),
    "or": partial(_logical, np.logical_or),
    "not": partial(_logical, np.logical_not),
    "xor": _xor,
    "and_despite_gaps": partial(_settled_by, False),
    "or_despite_gaps": partial(_settled_by, True),
    "where": _where,
    "isna": partial(_has_gap, True),
    "isnan": partial(_has_gap, True),
    "isnat": partial(_has_gap, True),
    "notna": partial(_has_gap, False),
    "isfinite": lambda x: Value("boolean", np.isfinite(as_numbers(x)).astype(float)),
    "fillna": _fillna,
    "nan_to_num": _nan_to_num,
    "fmax": partial(_skipping_gaps, np.fmax),
    "fmin": partial(_skipping_gaps, np.fmin),
    "isin": _isin,
    "map": _map,
    "astype": _astype,
    "round": _round,
    "digitize": _digitize,
    "bins": _cut,
    "dt": _date_part,
    "str": _text_method,
    "hash": _hashed,
    "C": _as_factor,
    "i": _as_factor,
    "powers": bases.powers,
    "orthogonal": bases.orthogonal,
    "b_spline": bases.b_spline,
    "cubic_spline": bases.cubic_spline,
}


def rowwise_function(name: str) -> Callable[..., Value] | None:
    if name in ROWWISE:
        return ROWWISE[name]
    ufunc = ufunc_named(name)
    return None if ufunc is None else partial(_elementwise, ufunc)
