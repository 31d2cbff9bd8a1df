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
from .operators import add, compare, elementwise, logical, settled_by, where, with_sign_changed, xor
from .values import (
    Value,
    as_labels,
    as_numbers,
    as_series,
    as_stored,
    as_time,
    derived,
    from_array,
    given,
    if_any,
    is_text,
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


def _has_gap(answer: bool, x: Value) -> Value:
    gaps = np.zeros(x.length, bool) if x.gaps is None else x.gaps
    return Value("boolean", (gaps == answer).astype(float))


def _fillna(x: Value, value: Any) -> Value:
    filled = where(_has_gap(True, x), value, x)
    if x.kind == "label" and filled.kind != "label":  # numeric categories stay categories
        return filled._replace(kind="label", data=as_labels(filled))
    return filled if isinstance(value, Value) else filled._replace(short_type=x.short_type)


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
        found = np.isin(as_stored(x, x), as_stored(values, x))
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
        return elementwise(np.not_equal, x, 0)
    return elementwise(np.trunc if dtype == "int" else np.positive, x)


def _round(x: Value, decimals: int = 0) -> Value:
    return elementwise(partial(np.round, decimals=int(decimals)), x)


def _digitize(x: Value, bins: Any, right: bool = False) -> Value:
    return elementwise(partial(np.digitize, bins=bins, right=right), x)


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
    **{name: partial(compare, relation) for name, relation in COMPARISONS.items()},
    "identity": lambda x: x,
    "add": add,
    "absolute": partial(with_sign_changed, np.absolute),
    "negative": partial(with_sign_changed, np.negative),
    "exp10": partial(elementwise, partial(np.power, 10.0)),
    "and": partial(logical, np.logical_and),
    "or": partial(logical, np.logical_or),
    "not": partial(logical, np.logical_not),
    "xor": xor,
    "and_despite_gaps": partial(settled_by, False),
    "or_despite_gaps": partial(settled_by, True),
    "where": where,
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
    return None if ufunc is None else partial(elementwise, ufunc)
