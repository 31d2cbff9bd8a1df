"""One factor of a formula: a column, or a Python expression of columns."""

import ast
import importlib
import re
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names
from formulaic.utils.stateful_transforms import stateful_eval

from .._types import Array, Flags
from ..data.frames import Frame, Numbers, refuse_numbers_as_text, require_column
from ..data.ids import encode_array
from ..errors import FastmlError, InputError, caller

_BUILTINS = {"abs": np.abs, "int": int, "float": float, "str": str, "bool": bool}
# Functions beside ufuncs whose value in a row depends on that row alone.
_ROWWISE = ("C", "I", "exp10", "np.where", "np.clip", "np.round", "np.nan_to_num", "np.select")
_CONTRASTS = ("contr", "Treatment", "Sum", "Helmert", "Poly", "Diff")


class Categorical(NamedTuple):
    """Labels, with the options that C() was given."""

    labels: Any
    contrasts: Any = None
    levels: Any = None


class Several(NamedTuple):
    """The columns of a spline or a polynomial."""

    values: Array
    suffixes: tuple[str, ...]


Value = Numbers | Several | Categorical


def _mark(data: Any, contrasts: Any = None, *, levels: Any = None) -> Categorical:
    return Categorical(data, contrasts, None if levels is None else list(levels))


_FUNCTIONS = {**_BUILTINS, **TRANSFORMS, "C": _mark}


class _Module(NamedTuple):
    """Stands for a module, which cannot be pickled."""

    name: str


def _column_value(frame: Frame, name: str) -> Value:
    kind = frame.kind(name)
    if kind not in ("text", "category"):
        return frame.numbers(name)
    labels = frame.labels(name)
    if kind == "text" and name not in frame.overrides:
        refuse_numbers_as_text(name, labels)
    return Categorical(labels)


def _as_input(frame: Frame, name: str) -> Array:
    """A column for Python code. Numbers come as float64, so that no integer wraps around."""
    if frame.kind(name) == "number":
        values = frame.numbers(name).dense().view()
        values.flags.writeable = False
        return values
    labels = frame.labels(name)
    return np.append(labels.keys.astype(object), np.array(None))[labels.codes]


def _gaps(values: Array) -> Flags:
    return np.equal(values, None) if values.dtype == object else np.isnan(values)  # type: ignore[call-overload]


def _flatten(result: Any) -> tuple[Array, tuple[str, ...]]:
    """A transform's result as an array, with the suffixes of its columns if it has several."""
    names = getattr(getattr(result, "__formulaic_metadata__", None), "column_names", None)
    result = getattr(result, "__wrapped__", result)
    if isinstance(result, dict):
        names = [key for key in result if not str(key).startswith("__")]
        result = np.array([result[key] for key in names]).T
    result = np.asarray(result)
    return result, tuple(map(str, names or range(result.shape[1]))) if result.ndim == 2 else ()


@dataclass
class Expression:
    """``code`` is None for a bare column. In it, ``columns`` go by their aliases."""

    text: str
    columns: dict[str, str]
    code: str | None = None
    context: dict[str, Any] = field(default_factory=dict)
    stateful: bool = False  # it learns something from the fitted rows, as center() does
    rowwise: bool = True  # it is known to need nothing but the row
    direct: bool = False  # it is C(column, ...)
    jumps: bool = False  # it compares, rounds or lags, and so has no derivative
    state: dict[str, Any] = field(default_factory=dict)
    checksum: int | None = None  # of the only data for which it is valid

    def _run(self, inputs: Mapping[str, Any]) -> Any:
        context = {
            name: importlib.import_module(value.name) if isinstance(value, _Module) else value
            for name, value in self.context.items()
        }
        try:
            scope = {**_FUNCTIONS, **context, **inputs}
            return stateful_eval(self.code, scope, {}, self.state, None)
        except FastmlError:
            raise
        except Exception as error:
            raise InputError(f"Cannot evaluate {self.text!r}: {error}") from error

    def inputs(self, frame: Frame) -> dict[str, Array]:
        if not re.search(r"""['"]|\bC\(|astype""", str(self.code)):  # it does not expect text
            for name in self.columns.values():
                if frame.kind(name) == "text":
                    _column_value(frame, name)
        return {alias: _as_input(frame, name) for alias, name in self.columns.items()}

    def gaps(self, inputs: Mapping[str, Array], length: int) -> Flags:
        absent = np.zeros(length, bool)
        for values in inputs.values():
            absent |= _gaps(values)
        return absent

    def learn(self, inputs: Mapping[str, Array], rows: Array) -> None:
        """Fit the transforms' state to some rows."""
        with np.errstate(all="ignore"):
            self._run({alias: values[rows] for alias, values in inputs.items()})

    def evaluate(self, frame: Frame, fitting: bool, keep: Flags | None = None) -> Value:
        """The value in every row. A stateful expression sees only the rows in ``keep``."""
        if self.code is None:
            return _column_value(frame, self.text)
        if self.direct:
            [(alias, name)] = self.columns.items()
            return self._run({alias: frame.labels(name)})
        return self.compute(self.inputs(frame), frame.length, fitting, keep)

    def compute(
        self, inputs: dict[str, Array], length: int, fitting: bool, keep: Flags | None = None
    ) -> Value:
        gaps = self.gaps(inputs, length)
        hidden = (gaps if keep is None else gaps | ~keep) if self.stateful else None
        seen = inputs
        if hidden is not None and hidden.any():
            seen = {alias: values[~hidden] for alias, values in inputs.items()}
        invalid: list[str] = []
        with np.errstate(all="ignore", invalid="call", call=lambda kind, _: invalid.append(kind)):
            result = self._run(seen)
        marked = result if isinstance(result, Categorical) else None
        values, suffixes = _flatten(marked.labels if marked else result)
        if values.shape[:1] != (length if seen is inputs else len(next(iter(seen.values()))),):
            raise InputError(f"{self.text!r} must give one value for each row.")
        if not self.rowwise and "lag(" not in self.text:
            self._guard(seen, values, fitting)
        if seen is not inputs and hidden is not None:
            spread = np.zeros((length, *values.shape[1:]), values.dtype, order="F")
            spread[~hidden] = values
            values, gaps = spread, hidden
        if marked or values.dtype.kind in "OUT":
            return (marked or Categorical(None))._replace(labels=encode_array(values, gaps))
        if values.dtype.kind not in "fiub":
            raise InputError(f"{self.text!r} must give real numbers, not {values.dtype}.")
        if invalid and fitting:
            undefined = np.isnan(values).reshape(length, -1).any(1) & ~gaps
            if undefined.any():
                raise InputError(
                    f"{self.text!r} is undefined in row {undefined.argmax()}, where its inputs "
                    "are not missing. Leave such rows out, or change the transform."
                )
        # A comparison with a missing value gives False, which must not pass for data.
        if gaps.any() and "lag(" not in self.text and not re.search("nan|isfinite", self.text):
            values = np.where(gaps if values.ndim == 1 else gaps[:, None], np.nan, values)
        return Several(values, suffixes) if values.ndim == 2 else Numbers(values)

    def _guard(self, inputs: Mapping[str, Array], values: Array, fitting: bool) -> None:
        """An expression such as x - x.mean() would mean something else on other rows."""
        if self.depends_on_others(inputs, values) if fitting else self.checksum is not None:
            checksum = 0
            for column in inputs.values():
                text = column.dtype == object
                checksum = zlib.crc32(
                    repr(list(column)).encode() if text else column.tobytes(), checksum
                )
            if not fitting and checksum != self.checksum:
                raise InputError(
                    f"{self.text!r} depends on the other rows, so it cannot be applied to new "
                    "ones. Use center() or scale(), or compute the column beforehand."
                )
            self.checksum = checksum

    def depends_on_others(self, inputs: Mapping[str, Array], values: Array) -> bool:
        for row in np.unique(np.linspace(0, len(values) - 1, 6).astype(int))[: len(values)]:
            try:
                with np.errstate(all="ignore"):
                    alone = self._run({alias: x[row : row + 1] for alias, x in inputs.items()})
            except InputError:
                return True
            alone = _flatten(alone.labels if isinstance(alone, Categorical) else alone)[0]
            if values.dtype.kind == "f":
                same = np.allclose(alone, values[row], 1e-9, 0, equal_nan=True)
            else:
                same = bool(np.all(alone == values[row]))
            if not same:
                return True
        return False


def _look_up(name: str, columns: Collection[str]) -> Any:
    """A function, module or constant from where the estimator was called."""
    frame = caller()[0]
    scope = frame.f_locals if name in frame.f_locals else frame.f_globals
    value: Any = scope.get(name)
    if name not in scope or np.size(value) > 1000:
        require_column(name, columns)
    return _Module(value.__name__) if isinstance(value, ModuleType) else value


def _calls(tree: ast.AST, context: Mapping[str, Any]) -> Iterator[tuple[ast.Call, str, Any]]:
    """Each call, with its function's name and, unless that is a column's method, the function."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            name = ast.unparse(node.func)
            root, *path = name.split(".")
            function = context.get(root, _FUNCTIONS.get(root))
            if isinstance(function, _Module):
                function = importlib.import_module(function.name)
            for attribute in path:
                function = getattr(function, attribute, None)
            yield node, name, function


def _is_rowwise(node: ast.Call, name: str, function: Any) -> bool:
    if name == "poly":
        return any(key.arg == "raw" and ast.unparse(key.value) == "True" for key in node.keywords)
    elementwise = isinstance(function, np.ufunc) and function.signature is None
    return elementwise or name in _ROWWISE or name.partition(".")[0] in _CONTRASTS


def parse_expression(text: str, lookup: bool, columns: Collection[str]) -> Expression:
    if lookup:
        require_column(text, columns)
        return Expression(text, {text: text})
    quoted: dict[str, str] = {}
    code = re.sub(r"\bQ\((['\"])(.*?)\1\)", r"`\2`", text)
    tree = ast.parse(sanitize_variable_names(code, {}, quoted, template="_quoted_{}"), mode="eval")
    called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    aliases: dict[str, str] = {}
    context = {}
    for node in ast.walk(tree):
        if not isinstance(node, ast.Name):
            continue
        name = quoted.get(node.id, node.id)
        if name in columns and id(node) not in called:
            node.id = aliases.setdefault(name, f"_column{len(aliases)}")
        elif name not in _FUNCTIONS:
            context[name] = _look_up(name, columns)
    if not aliases:
        raise InputError(f"{text!r} uses no column of the data. Put its values in the frame.")
    body = tree.body
    if isinstance(body, ast.Name) and text.startswith("Q("):
        body = ast.Call(ast.Name("I"), [body], [])
    calls = list(_calls(tree, context))
    others = [function for node, name, function in calls if not _is_rowwise(node, name, function)]
    indexed = any(
        isinstance(node, ast.Subscript | ast.MatMult | ast.Attribute)
        and (isinstance(node, ast.MatMult) or "_column" in ast.unparse(node))
        for node in ast.walk(tree)
    )
    return Expression(
        text,
        {alias: name for name, alias in aliases.items()},
        ast.unparse(body),
        context,
        stateful=any(hasattr(function, "__is_stateful_transform__") for function in others),
        rowwise=not others and not indexed,
        jumps=bool(
            re.search(r"[<>%]|[=!]=|//|\b(lag|floor|ceil|round|rint|sign|digitize)\(", code)
        ),
        direct=bool(re.fullmatch(r"C\(_column0(,(?!.*_column).*)?\)", ast.unparse(body))),
    )
