"""A formula and the options that go with it, as equations of terms over a table of variables."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..data.frames import Frame, as_frame, require_column
from ..data.layout import Request
from ..data.roles import columns_named
from ..errors import InputError, suggestion
from .panels import Panel, read_panel
from .syntax import read_tree
from .terms import NAME_KEYWORDS, Algebra, Parsed, Source, is_name, parse, tokens_of
from .tree import SHIFTS, Call, Column, Node, call, calls, columns_of
from .vocabulary import hint

MAIN, INSTRUMENTS = "", "instruments"
# The keys of variables that are not regressors of the main equation start with their use.
RESPONSE, SELECTED = "~ response", "~ selected"


class Variable(NamedTuple):
    """One factor of a term. ``label`` starts the names of its columns."""

    text: str
    tree: Node
    label: str


class Term(NamedTuple):
    name: str
    variables: tuple[str, ...]  # their keys


class Equation(NamedTuple):
    """The terms of the main index, of the instruments, or of a further index such as inflate."""

    name: str
    terms: tuple[Term, ...]
    intercept: bool

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(key for term in self.terms for key in term.variables))


class Absorbed(NamedTuple):
    """Crossed factors whose effects are absorbed, and the variables whose slopes vary by them."""

    name: str
    factors: tuple[str, ...]
    slopes: tuple[str, ...] = ()


class Structure(NamedTuple):
    """``equations`` are in the order of their columns: the main one, instruments, the others."""

    variables: dict[str, Variable]
    equations: tuple[Equation, ...]
    absorbed: tuple[Absorbed, ...] = ()
    panel: Panel | None = None

    @property
    def columns(self) -> list[str]:
        return self.columns_of(self.variables)

    def columns_of(self, keys: Any) -> list[str]:
        """The frame's columns that these variables read."""
        trees = [self.variables[key].tree for key in keys]
        names = [name for tree in trees for name in columns_of(tree)]
        if self.panel and any(calls(tree, *SHIFTS) for tree in trees):
            names += filter(None, self.panel[:2])
        return list(dict.fromkeys(names))


class _Builder:
    def __init__(self, frame: Frame, request: Request) -> None:
        self.frame, self.request = frame, request
        self.names = frame.names
        self.keywords = tuple(word for word in NAME_KEYWORDS if word in self.names)
        self.variables: dict[str, Variable] = {}
        self.taken = set(columns_named(request, self.names))  # which '.' leaves out
        self.sources: dict[str, tuple[Source, dict[str, str]]] = {}

    def parse(self, text: str) -> Parsed:
        parsed = parse(text, self.keywords)
        for source in parsed.sources.values():
            self.sources[source.text] = source, parsed.quoted
        return parsed

    def rest(self) -> list[str]:
        return [name for name in self.frame.columns if name not in self.taken]

    def tree(self, text: str) -> Node:
        source, quoted = self.sources.get(text, (Source(text), {}))
        if text in self.names and (is_name(source) or text not in self.sources):
            return Column(text)
        advice = hint(text, False, self.names)
        if source.syntax is None or advice:
            advice = advice or suggestion(text, self.names)
            raise InputError(f"The data has no column {text!r}. {advice}")
        tree = read_tree(source.syntax, text, self.names, quoted)
        if not columns_of(tree):
            raise InputError(f"{text!r} uses no column of the data. Put its values in the frame.")
        return tree

    def add(self, key: str, text: str, tree: Node | None = None, label: str | None = None) -> str:
        if key not in self.variables:
            self.variables[key] = Variable(text, tree or self.tree(text), label or text)
        return key

    def claim(self, keys: Sequence[str]) -> None:
        self.taken.update(name for key in keys for name in columns_of(self.variables[key].tree))

    def written(self, syntax: ast.AST, text: str) -> str:
        """A part of the expression ``text``, as it appears in the names of columns."""
        quoted = self.sources[text][1]
        if isinstance(syntax, ast.Name):
            return quoted.get(syntax.id, syntax.id)
        code = ast.unparse(syntax)
        for stand_in, name in quoted.items():
            code = code.replace(stand_in, f"`{name}`")
        return code

    def factor(self, text: str, prefix: str) -> list[str]:
        """The variables of one factor of a term: two for i(f, x), and otherwise one."""
        key = prefix + text
        syntax = self.sources[text][0].syntax if text in self.sources else None
        tree = self.variables[key].tree if key in self.variables else self.tree(text)
        if not isinstance(tree, Call) or tree.function != "i" or not isinstance(syntax, ast.Call):
            return [self.add(key, text, tree)]
        named = {each.arg: each.value for each in syntax.keywords}
        given = dict(zip(("factor", "by"), syntax.args, strict=False)) | named
        keys = [self.add(key, text, tree, self.written(given["factor"], text))]
        if by := dict(tree.keywords).get("by"):
            name = self.written(given["by"], text)
            keys.append(self.add(prefix + name, name, by))
        return keys

    def terms(self, parsed: Parsed, node: Any, prefix: str = "") -> tuple[list[Term], bool]:
        found = Algebra(parsed.sources, self.rest).terms(node)
        terms = [
            Term(":".join(term), tuple(key for text in term for key in self.factor(text, prefix)))
            for term in found
            if term
        ]
        used = {text for term in found for text in term}
        for source in filter(None, (parsed.sources.get(each.token) for each in tokens_of(node))):
            if source.text not in used:  # a misspelt name after a minus would remove nothing
                self.tree(source.text)
        return terms, () in found

    def response(self, parsed: Parsed, key: str, choice: int | None) -> None:
        names = _outcomes(parsed)
        self.taken.update(name for text in names for name in columns_of(self.tree(text)))
        if len(names) > 1 and choice is None:
            raise InputError(
                f"This call takes one response, and the formula has {len(names)}. For their sum, "
                f"write I({' + '.join(names)})."
            )
        self.add(key, names[choice or 0])

    def pieces(self, given: Any, option: str) -> Iterator[Parsed]:
        """Terms given as an option: column names as they are, or pieces of a formula."""
        for text in given if isinstance(given, list | tuple) else [given]:
            if not isinstance(text, str):
                raise InputError(f"With a formula, {option} takes column names or terms.")
            is_column = text in self.names and "`" not in text
            parsed = self.parse(f"`{text}`" if is_column else text)
            if len(parsed.right) > 1 or (parsed.left is not None and option != "select"):
                raise InputError(f"{option} takes terms, as in 'a + b', with no '~' or '|'.")
            yield parsed

    def absorbed(self, parsed: Parsed, node: Any) -> Iterator[Absorbed]:
        for term in filter(None, Algebra(parsed.sources, self.rest, crosses=True).terms(node)):
            factors, slopes = [], []
            for text in term:
                syntax = self.sources[text][0].syntax if text in self.sources else None
                name = text
                if isinstance(syntax, ast.Subscript) and isinstance(syntax.value, ast.Name):
                    slopes += [self.slope(each, text) for each in _entries(syntax, text)]
                    name = self.written(syntax.value, text)
                    require_column(name, self.names)
                tree = Column(name) if name != text else self.tree(text)
                factors.append(self.add(f"| {name}", name, call("C", tree)))
            yield Absorbed("", tuple(factors), tuple(slopes))

    def slope(self, syntax: ast.AST, text: str) -> str:
        name = self.written(syntax, text)
        return self.add(
            f"[{name}]", name, read_tree(syntax, name, self.names, self.sources[text][1])
        )

    def merged(self, terms: Sequence[Absorbed]) -> tuple[Absorbed, ...]:
        """'state + state[year]' is one factor with one varying slope."""
        found: dict[frozenset[str], Absorbed] = {}
        for term in terms:
            first = found.get(frozenset(term.factors), term)
            slopes = tuple(dict.fromkeys(first.slopes + term.slopes))
            name = ":".join(self.variables[key].text for key in first.factors)
            name += f"[{', '.join(self.variables[key].text for key in slopes)}]" * bool(slopes)
            found[frozenset(term.factors)] = Absorbed(name, first.factors, slopes)
        return tuple(found.values())

    def option(self, name: str, given: Any, prefix: str) -> Equation:
        terms: dict[Term, None] = {}
        intercept = True
        for parsed in self.pieces(given, name):
            if parsed.left is not None:
                self.response(parsed, SELECTED, None)
            found, constant = self.terms(parsed, parsed.right[0], prefix)
            terms, intercept = terms | dict.fromkeys(found), intercept and constant
        return Equation(name, tuple(terms), intercept)


def _entries(syntax: ast.Subscript, text: str) -> Sequence[ast.AST]:
    if isinstance(syntax.slice, ast.List):
        raise InputError(
            f"{text!r} asks for slopes without intercepts, which cannot be absorbed. Write "
            "state[year] for both, or C(state):year among the regressors."
        )
    return syntax.slice.elts if isinstance(syntax.slice, ast.Tuple) else [syntax.slice]


def _no_dot() -> list[str]:
    raise InputError("'.' stands for the other columns, so it cannot be the response.")


def _outcomes(parsed: Parsed) -> tuple[str, ...]:
    terms = Algebra(parsed.sources, _no_dot).terms(parsed.left)
    is_sum = len(terms) == len(list(tokens_of(parsed.left)))
    if not terms or not is_sum or any(len(term) != 1 for term in terms):
        raise InputError("The response must be one column. Put arithmetic on it inside I().")
    return tuple(term[0] for term in terms)


def outcomes(text: str) -> tuple[str, ...]:
    """The responses of 'y1 + y2 ~ x'. Request.response chooses one by its position."""
    # Without the data, any keyword is taken for a name.
    parsed = parse(text, tuple(word for word in NAME_KEYWORDS if word in text and word != "lambda"))
    return () if parsed.left is None else _outcomes(parsed)


def intercept_only(text: str, data: Any) -> str:
    """The formula for a column's name, or a formula as it is."""
    try:
        is_column = text in as_frame(data).names
    except InputError:  # a stream, whose names are not known yet
        is_column = False
    if is_column and "`" in text:
        return f"Q({text!r}) ~ 1"
    return f"`{text}` ~ 1" if is_column or "~" not in text else text


def _check_shifts(structure: Structure, request: Request) -> None:
    in_units = structure.absorbed or request.clusters or request.by
    if structure.panel or not (in_units or request.labels.keys() & {"unit", "strata"}):
        return
    for variable in structure.variables.values():
        if calls(variable.tree, *SHIFTS):
            raise InputError(
                f"{variable.text!r} would take values from the row before, which may belong to "
                "another unit. Pass panel=('unit', 'time'), or panel=(None, 'time') for one series."
            )


def read_formula(text: str, frame: Frame, request: Request) -> Structure:
    if request.intercept is not None or request.names is not None:
        raise InputError(
            "A formula gives its own names and intercept ('y ~ 0 + x' has none), so names= and "
            "intercept= are for arrays."
        )
    builder = _Builder(frame, request)
    parsed = builder.parse(text)
    if parsed.left is None:
        raise InputError(f"The formula {text!r} has no response. Write it as 'y ~ x'.")
    if len(parsed.right) > 2:
        raise InputError("A formula has at most one '|'. For instruments, see fastml.iv.")
    builder.response(parsed, RESPONSE, request.response)
    bars = [(parsed, node) for node in parsed.right[1:]]
    bars += [(each, each.right[0]) for each in builder.pieces(list(request.absorb), "absorb")]
    absorbed = builder.merged([term for bar in bars for term in builder.absorbed(*bar)])
    builder.claim([key for term in absorbed for key in term.factors + term.slopes])
    others = []
    if request.instruments is not None:
        others.append(builder.option(INSTRUMENTS, request.instruments, ""))
    for name, given in request.further.items():
        # Under selection, the two equations learn their levels and transforms from different rows.
        others.append(builder.option(name, given, f"{name}: " * (name == "select")))
    builder.claim([key for equation in others for key in equation.variables])
    terms, intercept = builder.terms(parsed, parsed.right[0])
    main = Equation(MAIN, tuple(terms), intercept or bool(absorbed))
    response = builder.variables[RESPONSE].text
    if any(term.name == response for term in terms):
        raise InputError(f"The response {response!r} is also among the regressors.")
    in_model = {frozenset(term.variables) for term in terms} | {frozenset([response])}
    for term in others[0].terms if request.instruments is not None else ():
        if frozenset(term.variables) in in_model:
            raise InputError(
                f"{term.name!r} is in the model, so it cannot be an excluded instrument."
            )
    panel = read_panel(request.panel, frame.names)
    structure = Structure(builder.variables, (main, *others), absorbed, panel)
    _check_shifts(structure, request)
    return structure
