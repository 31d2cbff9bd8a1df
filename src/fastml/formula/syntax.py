"""From the Python syntax of one factor of a formula to its tree."""

import ast
import builtins
import inspect
from collections.abc import Collection, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np

from ..data.frames import require_column
from ..errors import FastmlError, InputError, caller, suggestion
from .evaluation import transformed
from .functions import DATE_PARTS, ROWWISE, TEXT_METHODS, ufunc_named
from .opaque import Snippet, snapshot
from .transforms import LEARNERS, REDUCTIONS
from .tree import SHIFTS, Call, Column, Constant, Node, Opaque, call, children
from .vocabulary import CONSTANTS, LIBRARY, METHODS, OWN, YIELDING, Builder, hint, logical

# An array longer than this is taken for a column that was left out of the frame.
_LONGEST_CONSTANT = 1000
_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "power",
    ast.BitXor: "xor",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Invert: "not",
    ast.Not: "not",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.In: "isin",
}
_CONNECTIVES = {ast.BitAnd: "and", ast.And: "and", ast.BitOr: "or", ast.Or: "or"}
_NOT_FOUND = object()


class _NeedsRows(Exception):
    """A transform has asked for values, so it must wait for the fit."""


def _no_rows() -> Any:
    raise _NeedsRows


def dotted_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        owner = dotted_name(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _callers(name: str) -> Any:
    frame = caller()[0]
    return frame.f_locals.get(name, frame.f_globals.get(name, _NOT_FOUND))


def _check_arguments(function: Any, arguments: Any, keywords: Mapping[str, Any]) -> None:
    """Python's own message would name the function that implements it."""
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        raise ValueError(f"its arguments are wrong ({error}).") from None


def _is_per_row(node: Node) -> bool:
    return isinstance(node, Constant) and np.ndim(node.value) == 1


def _finished(node: Node) -> Node:
    """A checked call. A transform whose state is all given becomes row-wise at once."""
    if not isinstance(node, Call):
        return node
    name, keywords = node.function, dict(node.keywords)
    ufunc = None if name in (*LEARNERS, *SHIFTS, "list") else ufunc_named(name)
    if ufunc and (keywords or len(node.arguments) != ufunc.nin):
        raise ValueError(
            f"{name} takes {ufunc.nin} argument{'s' * (ufunc.nin > 1)} and no options."
        )
    if (ufunc or name == "where") and any(map(_is_per_row, node.arguments)):
        if any(hasattr(getattr(each, "value", None), "iloc") for each in node.arguments):
            raise ValueError(
                "a Series from outside the frame may not match its rows. Put it there."
            )
        return Opaque(name, ufunc or np.where, node.arguments)
    if name in ROWWISE or name in LEARNERS:
        _check_arguments(ROWWISE.get(name) or LEARNERS[name], node.arguments, keywords)
    if name in LEARNERS and all(isinstance(option, Constant) for option in children(node)[1:]):
        try:
            return transformed(node, _no_rows)
        except _NeedsRows:
            pass
    return node


class _Reader:
    """``quoted`` has the names that stood in backticks, by the identifiers that replace them."""

    def __init__(
        self, columns: Collection[str], quoted: Mapping[str, str], syntax: ast.AST
    ) -> None:
        self.columns, self.quoted = columns, quoted
        nodes = list(ast.walk(syntax))
        self.called = {node.func for node in nodes if isinstance(node, ast.Call)}
        self.bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
        self.bound |= {n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}

    def column_name(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Call) and dotted_name(node.func) == "Q" and len(node.args) == 1:
            name = str(ast.literal_eval(node.args[0]))
            require_column(name, self.columns)
            return name
        written = dotted_name(node)
        if written is None or node in self.called or written in self.bound:
            return None
        name = self.quoted.get(written, written)
        return name if name in self.columns else None

    def parts(self, node: ast.AST) -> list[ast.AST]:
        """Its children, without a module that a column happens to be named after."""
        if isinstance(node, ast.Attribute):
            module = CONSTANTS.get(dotted_name(node.value) or "")
            if module is not None and hasattr(module, node.attr):
                return []
        return list(ast.iter_child_nodes(node))

    def has_column(self, node: ast.AST) -> bool:
        return self.column_name(node) is not None or any(map(self.has_column, self.parts(node)))

    def look_up(self, node: ast.Name, written: str, called: bool) -> Any:
        """A function, module or constant from where the estimator was called."""
        name = self.quoted.get(node.id, node.id)
        value = CONSTANTS[name] if name in CONSTANTS.keys() - {"pd"} else _callers(name)
        if value is _NOT_FOUND and name in (*CONSTANTS, "log", "exp", "log2", "log10"):
            value = CONSTANTS.get(name) or getattr(np, name)
        if value is _NOT_FOUND:
            value = getattr(builtins, name, _NOT_FOUND)
        uncallable = called and written == node.id and not callable(value)
        is_long = hasattr(value, "shape") and not callable(value) and not inspect.ismodule(value)
        is_long = is_long and np.size(value) > _LONGEST_CONSTANT
        if value is not _NOT_FOUND and not uncallable and not is_long:
            return value
        if called and name in (*OWN, *YIELDING):
            raise ValueError(f"{name} needs a column of the data.")
        advice = hint(written, called, self.columns)
        if advice or (called and written == node.id):
            advice = advice or suggestion(name, [*OWN, *YIELDING])
            shown = name if written == node.id else written
            raise InputError(f"A formula has no {'function ' * called}{shown!r}. {advice}")
        raise InputError(f"The data has no column {name!r}. {suggestion(name, self.columns)}")

    def context(self, node: ast.AST, written: str = "", called: bool = False) -> dict[str, Any]:
        """The values of the names in some syntax, apart from those of a snippet's arguments."""
        written, called = written or dotted_name(node) or "", called or node in self.called
        if isinstance(node, ast.Name):
            return {} if node.id in self.bound else {node.id: self.look_up(node, written, called)}
        if isinstance(node, ast.Attribute) and written:
            return self.context(node.value, written, called)
        return {k: v for part in ast.iter_child_nodes(node) for k, v in self.context(part).items()}

    def constant(self, node: ast.AST) -> Any:
        return eval(ast.unparse(node), self.context(node))

    def read(self, node: ast.AST) -> Node:
        name = self.column_name(node)
        if name is not None:
            return Column(name)
        if not self.has_column(node):
            return Constant(snapshot(self.constant(node)))
        return _finished(self.known(node) or self.snippet(node))

    def known(self, node: ast.AST) -> Node | None:
        match node:
            case ast.BinOp(left, op, right) if type(op) in _CONNECTIVES:
                return logical(_CONNECTIVES[type(op)], self.read(left), self.read(right))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return call(_OPERATORS[type(op)], self.read(left), self.read(right))
            case ast.UnaryOp(op, operand):
                return call(_OPERATORS[type(op)], self.read(operand))
            case ast.BoolOp(op, values):
                return reduce(partial(logical, _CONNECTIVES[type(op)]), map(self.read, values))
            case ast.Compare():
                return self.comparison(node)
            case ast.IfExp(test, body, orelse):
                return call("where", self.read(test), self.read(body), self.read(orelse))
            case ast.List(entries) | ast.Tuple(entries):
                return call("list", *map(self.read, entries))
            case ast.Attribute(ast.Attribute(owner, "dt"), part) if part in DATE_PARTS:
                return call("dt", self.read(owner), part)
            case ast.Attribute(owner, "values"):
                return self.read(owner)
            case ast.Subscript(ast.Attribute(owner, "str"), ast.Slice() as cut):
                ends = (end and self.constant(end) for end in (cut.lower, cut.upper, cut.step))
                return call("str", self.read(owner), "slice", *ends)
            case ast.Subscript(ast.Attribute(owner, "str"), place):
                return call("str", self.read(owner), "get", self.constant(place))
            case ast.Subscript(owner, place) if self.column_name(owner) and self.column_name(place):
                raise ValueError("varying slopes go after the bar, as in 'y ~ x | state[year]'.")
            case ast.Call(ast.Attribute(ast.Subscript(owner, where), method)) if (
                method in REDUCTIONS and self.has_column(owner) and self.has_column(where)
            ):
                return self.among(owner, where, node)
            case ast.Call():
                return self.call(node)
        return None

    def among(self, column: ast.expr, where: ast.expr, node: ast.Call) -> Node | None:
        """x[year < 2005].mean() is the mean of a column that is missing in the other rows."""
        assert isinstance(node.func, ast.Attribute)
        chosen = ast.BinOp(where, ast.BitAnd(), ast.Constant(True))  # which refuses numbers
        masked = ast.IfExp(chosen, column, ast.Constant(np.nan))
        return self.call(ast.Call(ast.Attribute(masked, node.func.attr), node.args, node.keywords))

    def comparison(self, node: ast.Compare) -> Node:
        sides = [node.left, *node.comparators]
        if any(isinstance(s, ast.BinOp) and type(s.op) in _CONNECTIVES for s in sides[1:-1]):
            raise ValueError("put each comparison in parentheses, as in I((x > 1) & (z < 2)).")
        operands, tests = list(map(self.read, sides)), []
        for left, op, right in zip(operands, node.ops, operands[1:], strict=False):
            if isinstance(op, ast.Is | ast.IsNot):
                raise ValueError("'is' does not compare values. Write ==, or pd.isna(x).")
            test = call(_OPERATORS.get(type(op), "isin"), left, right)
            tests.append(call("not", test) if isinstance(op, ast.NotIn) else _finished(test))
        return reduce(partial(logical, "and"), tests)

    def call(self, node: ast.Call) -> Node | None:
        unpacks = any(isinstance(each, ast.Starred) for each in node.args)
        if unpacks or any(each.arg is None for each in node.keywords):
            return None
        owner: list[Any] = []
        match node.func:
            case ast.Attribute(ast.Attribute(column, "dt" | "str" as group), method) if (
                self.has_column(column)
            ):
                is_known = method in (DATE_PARTS if group == "dt" else TEXT_METHODS)
                builder = partial(call, group) if is_known else None
                owner = [column, ast.Constant(method)]
            case ast.Attribute(column, method) if self.has_column(node.func):
                builder, owner = METHODS.get(method), [column]  # type: ignore[assignment]
            case _:
                builder = self.builder(node.func)  # type: ignore[assignment]
        if owner and builder is None:
            return None
        arguments = tuple(map(self.read, [*owner, *node.args]))
        if owner and isinstance(getattr(arguments[0], "function", None), Snippet):
            return None  # it may be any object of pandas', as in x.rolling(3).mean()
        keywords = {str(each.arg): self.read(each.value) for each in node.keywords}
        if builder is not None:
            _check_arguments(builder, arguments, keywords)
            if built := builder(*arguments, **keywords):
                return built
        name = dotted_name(node.func)
        if (
            owner
            or name is None
            or any(_is_list(each) for each in (*arguments, *keywords.values()))
        ):
            return None
        function = self.constant(node.func)
        rowwise = isinstance(function, np.ufunc) and function.signature is None
        return Opaque(
            self.quoted.get(name, name), function, arguments, (*keywords.items(),), rowwise
        )

    def builder(self, node: ast.AST) -> Builder | None:
        name = dotted_name(node)
        if name in OWN:
            return OWN[name]
        if name in YIELDING:
            theirs = _callers(name)
            if not callable(theirs) or theirs is getattr(np, name, None):
                return YIELDING[name]
        function = self.constant(node)
        if isinstance(function, np.ufunc) and function not in LIBRARY:
            is_known = ufunc_named(function.__name__) is function
            return partial(call, function.__name__) if is_known else None
        if getattr(function, "__module__", None) == "math" and hasattr(np, function.__name__):
            raise ValueError(f"{name} takes one number. Write np.{function.__name__}.")
        return next((builder for key, builder in LIBRARY.items() if key is function), None)

    def snippet(self, node: ast.AST) -> Node:
        """Any other Python. Its inputs are its columns and the expression that it acts on."""
        subject = node
        while isinstance(subject, ast.Attribute | ast.Subscript | ast.Call):
            inner = subject.func if isinstance(subject, ast.Call) else subject.value
            if not self.has_column(inner) or self.column_name(subject):
                break
            subject = inner
        inputs: list[Node] = []

        def replaced(part: Any) -> Any:
            if not isinstance(part, ast.AST):
                return list(map(replaced, part)) if isinstance(part, list) else part
            if self.column_name(part) or (part is subject and part is not node):
                inputs.append(self.read(part))
                self.bound.add(f"_{len(inputs) - 1}")
                return ast.Name(f"_{len(inputs) - 1}", ast.Load())
            if not self.has_column(part):
                return part
            return type(part)(**{name: replaced(field) for name, field in ast.iter_fields(part)})

        syntax = replaced(node)
        context = {name: snapshot(value) for name, value in self.context(syntax).items()}
        is_indexed = isinstance(node, ast.Subscript) and node.value is subject
        takes_series = subject is not node and not is_indexed
        function = Snippet(ast.unparse(syntax), context, takes_series)
        return Opaque(function.source, function, tuple(inputs))


def _is_list(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "list"


def read_tree(
    syntax: ast.AST, text: str, columns: Collection[str], quoted: Mapping[str, str]
) -> Node:
    try:
        return _Reader(columns, quoted, syntax).read(syntax)
    except FastmlError:
        raise
    except Exception as error:
        raise InputError(f"Cannot evaluate {text!r}: {error}") from error
