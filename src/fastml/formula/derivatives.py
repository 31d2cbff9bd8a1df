"""The derivative of a tree in one of its columns, by the chain rule from the leaves up."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._types import Floats
from .evaluation import Scope
from .functions import ABOUT_MISSING, COMPARISONS
from .tree import Call, Column, Constant, Node, Opaque, children
from .values import Value, as_numbers, given, taken

_BASES = ("powers", "orthogonal", "b_spline", "cubic_spline")
_STEPS = {*COMPARISONS, "floor", "ceil", "trunc", "rint", "round", "sign", "heaviside", "digitize"}
_STEPS |= {"floor_divide", "remainder", "fmod", "bins", "map", "hash", "isin", "dt", "str"}

# A central difference is most accurate with a step near the cube root of the rounding error.
_STEP = 1e-5
_ROUNDING = 1e-15
# A function that still changes by this share of its range between neighbouring floats has a jump.
_JUMP = 1e-6
_INTERVALS, _HALVINGS = 512, 64


class NoDerivative(Exception):
    """The column enters through a step."""


def _larger(a: Any, b: Any, da: Any, db: Any) -> Any:
    """Of the larger of two. At a tie it is the derivative from the right."""
    return np.where(a == b, np.maximum(da, db), np.where((a > b) | np.isnan(b), da, db))


def _smaller(a: Any, b: Any, da: Any, db: Any) -> Any:
    return -_larger(-a, -b, -da, -db)


def _power(a: Any, b: Any, da: Any, db: Any) -> Any:
    by_base = np.where(b == 0, 0, b * a ** (b - 1)) * da if np.any(da) else 0
    return by_base + (a**b * np.log(a) * db if np.any(db) else 0)


# Of functions of one argument x, whose value is y.
_SLOPES: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(["identity", "positive"], lambda x, y: 1.0),
    "negative": lambda x, y: -1.0,
    "square": lambda x, y: 2 * x,
    "sqrt": lambda x, y: 0.5 / y,
    "cbrt": lambda x, y: 1 / (3 * y**2),
    "reciprocal": lambda x, y: -(y**2),
    "exp": lambda x, y: y,
    "expm1": lambda x, y: np.exp(x),
    "exp2": lambda x, y: y * np.log(2),
    "exp10": lambda x, y: y * np.log(10),
    "log": lambda x, y: 1 / x,
    "log1p": lambda x, y: 1 / (1 + x),
    "log2": lambda x, y: 1 / (x * np.log(2)),
    "log10": lambda x, y: 1 / (x * np.log(10)),
    "sin": lambda x, y: np.cos(x),
    "cos": lambda x, y: -np.sin(x),
    "tan": lambda x, y: 1 + y**2,
    "arcsin": lambda x, y: 1 / np.sqrt(1 - x**2),
    "arccos": lambda x, y: -1 / np.sqrt(1 - x**2),
    "arctan": lambda x, y: 1 / (1 + x**2),
    "sinh": lambda x, y: np.cosh(x),
    "cosh": lambda x, y: np.sinh(x),
    "tanh": lambda x, y: np.cosh(x) ** -2.0,
    "arcsinh": lambda x, y: 1 / np.hypot(1, x),
    "arccosh": lambda x, y: 1 / np.sqrt(x**2 - 1),
    "arctanh": lambda x, y: 1 / (1 - x**2),
    "expit": lambda x, y: 0.25 * np.cosh(x / 2) ** -2.0,
    "logit": lambda x, y: 1 / (x * (1 - x)),
}
# Of functions of two arguments, from their values and their derivatives.
_RULES: dict[str, Callable[[Any, Any, Any, Any], Any]] = {
    "add": lambda a, b, da, db: da + db,
    "subtract": lambda a, b, da, db: da - db,
    "multiply": lambda a, b, da, db: da * b + a * db,
    "divide": lambda a, b, da, db: (da - a / b * db) / b,
    "hypot": lambda a, b, da, db: (a * da + b * db) / np.hypot(a, b),
    **dict.fromkeys(["power", "float_power"], _power),
    **dict.fromkeys(["maximum", "fmax"], _larger),
    **dict.fromkeys(["minimum", "fmin"], _smaller),
}


def _beside(values: Any, result: Floats) -> Any:
    """A column, ready to broadcast against a result that may have several."""
    return values[:, None] if np.ndim(values) == 1 and result.ndim == 2 else values


def slope(node: Node, name: str, scope: Scope) -> Floats | None:
    """The node's derivative in each row, or None if it does not depend on the column."""
    if isinstance(node, Column | Constant):
        is_it = isinstance(node, Column) and node.name == name
        return np.broadcast_to(1.0, scope.frame.length) if is_it else None
    if isinstance(node, Call) and node.function in ABOUT_MISSING:
        return None
    slopes = [slope(child, name, scope) for child in children(node)]
    if all(each is None for each in slopes):
        return None
    inputs = [scope.value(child) for child in children(node)]
    result = scope.apply(node, inputs)
    if result.kind != "number" or (isinstance(node, Opaque) and not node.rowwise):
        raise NoDerivative
    found = None if isinstance(node, Opaque) else _exact(node, inputs, slopes, result.data, scope)
    if found is None:
        found = sum(
            _by_differences(partial(_with_input, node, scope, inputs, j), inputs[j], result.data)
            * _beside(each, result.data)
            for j, each in enumerate(slopes)
            if each is not None
        )
    return np.broadcast_to(found, result.data.shape)


def _exact(node: Call, inputs: list[Any], slopes: list[Any], y: Floats, scope: Scope) -> Any:
    """None if there is no rule for the function."""
    function = node.function
    if function in _STEPS or (function == "astype" and inputs[1] != "float"):
        raise NoDerivative
    d = [0.0 if each is None else _beside(each, y) for each in slopes]
    if function in _BASES:
        if function == "b_spline" and inputs[2] == 0:  # of degree zero
            raise NoDerivative
        return scope.apply(node, inputs, slope=True).data * d[0]
    if function == "where":
        if slopes[0] is not None:
            raise NoDerivative
        return np.where(_beside(as_numbers(inputs[0]), y) != 0, d[1], d[2])
    x = _beside(as_numbers(inputs[0]), y)
    if function in ("fillna", "nan_to_num", "astype"):
        return np.where(x == y, d[0], d[1] if function == "fillna" else 0.0)
    if function in ("absolute", "fabs"):
        return _larger(x, -x, d[0], -d[0])
    if function in _SLOPES:
        return np.where(d[0] == 0, 0.0, _SLOPES[function](x, y) * d[0])
    if function in _RULES:
        return _RULES[function](x, _beside(as_numbers(inputs[1]), y), d[0], d[1])
    return None


def _with_input(
    node: Call | Opaque, scope: Scope, inputs: list[Any], j: int, x: Floats, rows: Any = None
) -> Floats:
    """The node's value with x for its input j, and its other inputs from these rows."""
    if rows is not None:
        inputs = [taken(each, rows) if isinstance(each, Value) else each for each in inputs]
    return scope.apply(node, [*inputs[:j], given("number", x), *inputs[j + 1 :]]).data


def _by_differences(function: Callable[..., Floats], value: Value, y: Floats) -> Floats:
    """Central differences with Richardson's correction. Each row takes the best of three steps:
    in proportion to its value, to the column's spread, or to one."""
    x = as_numbers(value)
    if x.ndim != 1 or _jumps(function, x):
        raise NoDerivative
    best, least = np.full(y.shape, np.nan), np.full(y.shape, np.inf)
    for scale in np.abs(x), np.nanstd(x), 1.0:
        estimates = []
        for step in _STEP * scale, _STEP * scale / 2:
            up, down = x + step, x - step
            estimates.append((function(up) - function(down)) / _beside(up - down, y))
        coarse, fine = estimates
        error = np.abs(fine - coarse) + _ROUNDING * np.abs(y) / _beside(up - down, y)
        best = np.where(error < least, fine + (fine - coarse) / 3, best)
        least = np.fmin(error, least)
    if not np.nan_to_num(best).any() and not np.isnan(best).all():
        raise NoDerivative  # flat in every row, so it can only move by steps
    return best


def _jumps(function: Callable[..., Floats], x: Floats) -> bool:
    """Whether it has a jump within the data's range, found by halving intervals towards it."""
    order = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]
    rows = (
        order[np.linspace(0, len(order) - 1, _INTERVALS + 1).astype(int)] if len(order) else order
    )
    low, high, rows = x[rows[:-1]], x[rows[1:]], rows[:-1]

    def at(points: Floats) -> Floats:
        return function(points, rows).reshape(len(rows), -1).sum(1)

    if not len(rows):
        return False
    at_low, at_high = at(low), at(high)
    finite = np.r_[at_low, at_high][np.isfinite(np.r_[at_low, at_high])]
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        at_middle = at(middle)
        left = np.abs(at_middle - at_low) >= np.abs(at_high - at_middle)
        high, at_high = np.where(left, middle, high), np.where(left, at_middle, at_high)
        low, at_low = np.where(left, low, middle), np.where(left, at_low, at_middle)
    gaps = np.abs(at_high - at_low)
    return bool(len(finite) and (gaps[np.isfinite(gaps)] > _JUMP * np.ptp(finite)).any())
