"""The functions and methods that a formula may name, as trees, and hints for foreign habits.

Each builder takes the call's arguments as nodes. It returns None to leave the call opaque.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from .functions import ABOUT_MISSING
from .transforms import REDUCTIONS, whole
from .tree import Call, Constant, Node, call, calls

Builder = Callable[..., Node | None]

_MAX_SHIFT = 10**9
_NONE, _ONE = Constant(None), Constant(1)


def _constant(node: Node, name: str) -> Any:
    if not isinstance(node, Constant):
        raise ValueError(f"{name} must be a constant.")
    return node.value


def logical(name: str, left: Node, right: Node) -> Node:
    """In ``np.isnan(x) | (x > 3)``, the rows where x is missing are plainly wanted."""
    lenient = calls(left, *ABOUT_MISSING) or calls(right, *ABOUT_MISSING)
    return call(f"{name}_despite_gaps" if lenient else name, left, right)


def _shift(name: str, x: Node, k: Node = _ONE, **named: Node) -> Node:
    for alias in named.keys() & {"offset", "periods"}:
        k = named.pop(alias)
    if named:
        raise ValueError(f"{name} takes a column and a number of periods, as in {name}(x, 2).")
    periods = whole(_constant(k, "the number of periods"), "the lag", -_MAX_SHIFT, _MAX_SHIFT)
    return call(name, x, periods)


def _factor(data: Node, contrasts: Node = _NONE, *, levels: Node = _NONE, **others: Node) -> Node:
    if others.keys() & {"base", "ref", "reference"}:
        raise ValueError("to choose the base, write C(g, contr.treatment('a')) or i(g, ref='a').")
    if others:
        raise ValueError(f"C has no option {min(others)!r}; it takes contrasts and levels.")
    return call("C", data, contrasts=contrasts, levels=levels)


def _indicators(factor: Node, by: Node | None = None, ref: Node = _NONE) -> Node:
    if isinstance(by, Constant):
        raise ValueError("its second argument is a column. Name the base, as in i(g, ref='a').")
    return call("i", factor, ref=ref) if by is None else call("i", factor, ref=ref, by=by)


def _hashed(data: Node, levels: Node, contrasts: Node = _NONE) -> Node:
    count = whole(_constant(levels, "levels"), "levels", 1, 2**31)
    return _factor(call("hash", data, count), contrasts)


def _clip(x: Node, lower: Node = _NONE, upper: Node = _NONE, **named: Node) -> Node | None:
    lower = named.pop("a_min", named.pop("min", lower))
    upper = named.pop("a_max", named.pop("max", upper))
    for name, bound in ("maximum", lower), ("minimum", upper):
        x = x if isinstance(bound, Constant) and bound.value is None else call(name, x, bound)
    return None if named else x


def _reduction(name: str, a: Node, *others: Node, **options: Node) -> Node | None:
    """Of a whole column. Along an axis, or of a list of columns, it may well go row by row."""
    has_axis = "axis" in options or len(others) > (name in ("quantile", "percentile"))
    if has_axis or "weights" in options or (isinstance(a, Call) and a.function == "list"):
        return None
    return call(name, a, *others, **options)


def _extreme(name: str, first: Node, *others: Node) -> Node | None:
    """Python's min and max: of one column, or row by row of several."""
    if not others:
        return _reduction(name, first)
    return reduce(partial(call, f"{name}imum"), others, first)


def _select(condlist: Node, choicelist: Node, default: Node | None = None) -> Node | None:
    def entries(node: Node) -> Any:
        return (
            node.arguments if isinstance(node, Call) else map(Constant, _constant(node, "a list"))
        )

    if not isinstance(condlist, Call) or condlist.function != "list":
        return None
    result = default or Constant(0)
    for condition, choice in reversed(
        list(zip(entries(condlist), entries(choicelist), strict=True))
    ):
        result = call("where", condition, choice, result)
    return result


def _between(x: Node, left: Node, right: Node, inclusive: Node | None = None) -> Node:
    ends = "both" if inclusive is None else _constant(inclusive, "inclusive")
    if ends not in ("both", "left", "right", "neither"):
        raise ValueError("inclusive must be 'both', 'left', 'right' or 'neither'.")
    above = call("greater_equal" if ends in ("both", "left") else "greater", x, left)
    return call("and", above, call("less_equal" if ends in ("both", "right") else "less", x, right))


def _astype(x: Node, dtype: Node) -> Node | None:
    given = _constant(dtype, "the type")
    if isinstance(given, str) and given == "category":
        return call("astype", x, "category")
    kind = pd.api.types.pandas_dtype(given).kind
    name = {"i": "int", "u": "int", "f": "float", "b": "bool", "U": "str", "O": "str"}.get(kind)
    return call("astype", x, name) if name else None


def _map(keep_others: bool, x: Node, mapping: Node, value: Node | None = None) -> Node | None:
    table = mapping.value if isinstance(mapping, Constant) else None
    table = table.to_dict() if isinstance(table, pd.Series) else table
    if isinstance(value, Constant) and isinstance(table, str | int | float):
        table = {table: value.value}
    if not isinstance(table, dict) or any(map(pd.isna, table)):
        return None
    return call("map", x, table, keep_others)


def _sample_spread(name: str, x: Node, ddof: Node = _ONE) -> Node:
    """As methods, std and var divide by n - 1, as they do in pandas and polars."""
    return call(name, x, ddof=ddof)


def _one_of(x: Node, values: Node) -> Node:
    is_series = isinstance(values, Constant) and isinstance(values.value, pd.Series)
    return call("isin", x, _constant(values, "").tolist() if is_series else values)


def _where(condition: Node, x: Node, y: Node) -> Node:
    return call("where", condition, x, y)


def _identity(x: Node) -> Node:
    return x


def _round(x: Node, decimals: Node | None = None) -> Node:
    return call("round", x, decimals or 0)


def _named(*names: str) -> dict[str, Builder]:
    return {name: partial(call, name) for name in names}


# Names that mean the same in every formula.
OWN: dict[str, Builder] = {
    **_named("log", "log2", "log10", "exp", "exp2", "exp10"),
    **_named("center", "scale", "standardize", "poly", "bs", "cr", "cs", "cc"),
    "I": lambda x: call("identity", x),
    "C": _factor,
    "hashed": _hashed,
    "abs": partial(call, "absolute"),
    "lag": partial(_shift, "lag"),
}
# Names that give way to a function of the caller's own.
YIELDING: dict[str, Builder] = {
    "i": _indicators,
    "lead": partial(_shift, "lead"),
    "diff": partial(_shift, "diff"),
    "min": partial(_extreme, "min"),
    "max": partial(_extreme, "max"),
    "sum": partial(_reduction, "sum"),
    "pow": partial(call, "power"),
    "round": _round,
}
CONSTANTS: dict[str, Any] = {
    "np": np,
    "pd": pd,
    **{name: TRANSFORMS[name] for name in ("contr", "Treatment", "Sum", "Helmert", "Poly", "Diff")},
}
LIBRARY: dict[Any, Builder] = {
    **{getattr(np, name): partial(_reduction, name) for name in REDUCTIONS},
    **{
        getattr(np, f"nan{name}"): partial(_reduction, name) for name in REDUCTIONS if name != "ptp"
    },
    np.amin: partial(_reduction, "min"),
    np.amax: partial(_reduction, "max"),
    np.where: _where,
    np.select: _select,
    np.clip: _clip,
    np.round: _round,
    np.around: _round,
    np.fix: partial(call, "trunc"),
    np.digitize: partial(call, "digitize"),
    np.nan_to_num: partial(call, "nan_to_num"),
    np.isin: _one_of,
    np.asarray: lambda x, dtype=None: None if dtype or calls(x, "list") else x,
    np.bitwise_and: partial(logical, "and"),
    np.bitwise_or: partial(logical, "or"),
    np.invert: partial(call, "not"),
    pd.isna: partial(call, "isna"),
    pd.notna: partial(call, "notna"),
    pd.cut: partial(call, "cut"),
    pd.qcut: partial(call, "qcut"),
}
METHODS: dict[str, Builder] = {
    **_named("mean", "median", "min", "max", "sum", "quantile", "isna", "notna", "fillna"),
    **dict.fromkeys(["isnull", "is_null", "is_nan"], partial(call, "isna")),
    **dict.fromkeys(["notnull", "is_not_null"], partial(call, "notna")),
    **dict.fromkeys(["isin", "is_in"], _one_of),
    **dict.fromkeys(["to_numpy", "copy"], _identity),
    "std": partial(_sample_spread, "std"),
    "var": partial(_sample_spread, "var"),
    "fill_null": partial(call, "fillna"),
    "abs": partial(call, "absolute"),
    "pow": partial(call, "power"),
    "eq": partial(call, "equal"),
    "ne": partial(call, "not_equal"),
    "lt": partial(call, "less"),
    "le": partial(call, "less_equal"),
    "gt": partial(call, "greater"),
    "ge": partial(call, "greater_equal"),
    "round": _round,
    "clip": _clip,
    "between": _between,
    "astype": _astype,
    "map": partial(_map, False),
    "replace": partial(_map, True),
    "where": lambda x, cond, other=np.nan: call("where", cond, x, other),
    "mask": lambda x, cond, other=np.nan: call("where", cond, other, x),
    "shift": partial(_shift, "lag"),
    "diff": partial(_shift, "diff"),
}

_FACTOR = "Write C(g) for a factor."
_BASE = "Write C(g, contr.treatment('a')) or i(g, ref='a') to choose the base level."
_ABSORB = "Put effects to absorb after a bar, as in 'y ~ x | firm + year'."
_HINTS = {
    **dict.fromkeys(["factor", "as.factor", "as_factor", "ordered", "c", "as.character"], _FACTOR),
    **dict.fromkeys(["relevel", "ref"], _BASE),
    **dict.fromkeys(["fe", "absorb", "EntityEffects", "TimeEffects"], _ABSORB),
    **dict.fromkeys(["as.numeric", "as.integer"], "Write I(x.astype(float))."),
    **dict.fromkeys(["l", "L"], "Write lag(x, 1), and pass panel=('unit', 'time')."),
    **dict.fromkeys(["f", "F"], "Define it first, or write lead(x, 1) for a lead."),
    **dict.fromkeys(["d", "D"], "Write diff(x), and pass panel=('unit', 'time')."),
    **dict.fromkeys(["ns", "s", "rcs"], "Write cr(x, df=4, constraints='center') or bs(x, df=4)."),
    **dict.fromkeys(["ifelse", "if_else", "cond"], "Write np.where(condition, a, b)."),
    **dict.fromkeys(["is.na", "missing"], "Write pd.isna(x)."),
    **dict.fromkeys(["sw", "csw", "sw0", "csw0"], "Fit each model in a call of its own."),
    "offset": "Pass the column as an option, offset='x', or exposure='x' for its logarithm.",
    "weights": "Pass the column as an option, weights='w'.",
    "cluster": "Pass the ids as an option, vcov=fastml.Cluster('g').",
    "strata": "Pass the column as an option, strata='g'.",
    "Surv": "Make the time the response, and pass event='status' to duration or cox.",
    "cbind": "For successes and failures pass trials=. For several outcomes write 'y1 + y2 ~ x'.",
    "interaction": "Write a:b.",
    "cut": "Write pd.cut(x, bins).",
    "ln": "Write np.log(x).",
    "sd": "Write x.std().",
    "pmin": "Write np.minimum(a, b).",
    "pmax": "Write np.maximum(a, b).",
    "TRUE": "Write True.",
    "FALSE": "Write False.",
    "NA": "Write np.nan, or pd.isna(x) to test for it.",
}
_STATA_PREFIXES = {"i": "C({})", "c": "{}", "l": "lag({})", "f": "lead({})", "d": "diff({})"}


def hint(name: str, called: bool, columns: Any) -> str | None:
    """Our spelling of something from R or Stata."""
    prefix, _, rest = name.partition(".")
    if rest in columns and prefix.lower() in _STATA_PREFIXES:
        return f"Write {_STATA_PREFIXES[prefix.lower()].format(rest)}."
    if rest in columns and prefix.startswith("ib") and prefix[2:].isdigit():
        return f"Write i({rest}, ref={prefix[2:]})."
    is_plainly_foreign = len(name) > 1 and (name.isupper() or name.endswith("Effects"))
    if name in _HINTS and (called or is_plainly_foreign):
        return _HINTS[name]
    return f"Write np.{name}(...)." if called and callable(vars(np).get(name)) else None
