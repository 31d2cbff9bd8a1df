"""The algebra of terms: from a formula's text, through formulaic's parser, to lists of terms."""

import ast
import keyword
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import Token

from ..errors import InputError
from .syntax import dotted_name

MAX_TERMS = 5000
MAX_DEPTH = 150  # of an expression; Python's own limit on recursion lies well beyond
_MOST_SHOWN = 200  # characters of a formula in an error

# Keywords that have no part in an expression, and so can only be meant as names.
_SYNTAX = {"and", "or", "not", "in", "is", "if", "else", "for", "None", "True", "False"}
NAME_KEYWORDS = tuple(sorted(set(keyword.kwlist) - _SYNTAX))
_LEXEME = re.compile(
    r"""`(?P<name>[^`]*)` | (?P<text>(?:\b[rR])?(?:'(?:\\.|[^\\'])*' | "(?:\\.|[^\\"])*"))"""
    r"| (?P<word>[^\W\d]\w*)",
    re.VERBOSE,
)
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class Source(NamedTuple):
    """One factor of a term as it was written: a name, or else Python's syntax."""

    text: str
    syntax: ast.expr | None = None


Term = tuple[str, ...]  # the texts of its factors; the constant has none
Terms = dict[frozenset[str], Term]


class Parsed(NamedTuple):
    """formulaic's trees of the sides of a formula. ``right`` is split at its bars."""

    left: Any
    right: tuple[Any, ...]
    sources: dict[str, Source]  # by token
    quoted: dict[str, str]  # the names that stood in backticks, by their stand-ins


class _Masked:
    """A formula with stand-ins for its quoted names and strings, which may hold any character."""

    def __init__(self, text: str, keywords: Sequence[str]) -> None:
        self.keywords = keywords
        self.names: dict[str, str] = {}
        self.strings: dict[str, str] = {}
        self.written: dict[str, str] = {}
        self.text = _LEXEME.sub(self._stand_in, text)

    def _stand_in(self, match: re.Match[str]) -> str:
        word = match["word"]
        if word and word.isascii() and word not in self.keywords:
            return word
        name = f"_quoted{len(self.written)}_"
        if match["text"]:
            self.strings[name] = ast.literal_eval(match["text"])
        else:
            self.names[name] = word or match["name"]
        self.written[name] = repr(self.strings[name]) if match["text"] else match[0]
        return f" {name} " if match["name"] is not None else name

    def restored(self, code: str) -> str:
        return re.sub(r"_quoted\d+_", lambda match: self.written.get(match[0], match[0]), code)

    def source(self, token: Token) -> Source:
        if token.token in self.names:
            return Source(self.names[token.token])
        if token.token in self.strings:
            raise InputError(
                f"{self.written[token.token]} is text. Put a column's name in backticks, as in "
                "`net pay`."
            )
        try:
            syntax = ast.parse(token.token, mode="eval").body
        except SyntaxError:  # a name such as 2nd or as.factor
            return Source(self.restored(token.token))
        if _depth(syntax) > MAX_DEPTH:
            raise RecursionError
        text = self.restored(token.token)
        return Source(text, None if isinstance(syntax, ast.Name) else self._with_strings(syntax))

    def _with_strings(self, node: Any) -> Any:
        if isinstance(node, ast.Name) and node.id in self.strings:
            return ast.Constant(self.strings[node.id])
        if not isinstance(node, ast.AST):
            return list(map(self._with_strings, node)) if isinstance(node, list) else node
        return type(node)(**{k: self._with_strings(v) for k, v in ast.iter_fields(node)})


def _depth(node: ast.AST) -> int:
    level, depth = [node], 0
    while level:
        level, depth = [child for each in level for child in ast.iter_child_nodes(each)], depth + 1
    return depth


def _symbol(node: Any) -> str:
    return "" if isinstance(node, Token) else node.operator.symbol


def tokens_of(node: Any) -> Iterator[Token]:
    stack = [] if node is None else [node]
    while stack:
        node = stack.pop()
        if isinstance(node, Token):
            yield node
        else:
            stack.extend(reversed(node.args))


def _split_at_bars(node: Any) -> tuple[Any, ...]:
    if _symbol(node) != "|":
        return (node,)
    return tuple(part for side in node.args for part in _split_at_bars(side))


def _unreadable(text: str, reason: str) -> InputError:
    shown = text if len(text) <= _MOST_SHOWN else f"{text[:_MOST_SHOWN]}..."
    advice = ""
    if "%" in text:
        advice = " For R's %in%, write g.isin([...]); put a name with a % in backticks."
    elif re.search(r"\b(as|is)\.\w+\(", text):
        advice = " For R's as.factor, as.numeric and is.na, write C(g), I(x) and pd.isna(x)."
    elif ")." in text:
        advice = " Put a chain of methods inside I(), as in I(x.abs().clip(0, 1))."
    elif "#" in text:
        advice = " For Stata's a#b and a##b, write a:b and a*b."
    elif re.search(r"\([^()]*\|", text) and "`|`" in reason:
        advice = " There are no random effects. For fixed effects, write 'y ~ x | g'."
    elif text.count("~") > 1:
        advice = " For instruments, use fastml.iv with endog= and instruments=."
    elif re.search(r"[<>=!]", text):
        advice = " Put a comparison inside I(), as in I(x > 0)."
    return InputError(f"Cannot read the formula {shown!r}: {reason}{advice}")


@lru_cache(128)
def parse(text: str, keywords: tuple[str, ...] = ()) -> Parsed:
    """``keywords`` are those of Python that the data has as the names of columns."""
    masked = None
    try:
        masked = _Masked(text, keywords)
        tree: Any = DefaultFormulaParser().get_ast(masked.text)
        names = [token for token in tokens_of(tree) if token.kind is not Token.Kind.VALUE]
        sources = {token.token: masked.source(token) for token in names}
    except (FormulaicError, SyntaxError) as error:
        reason = _COLOURS.sub("", getattr(error, "msg", str(error))).partition("\n")[0]
        reason = masked.restored(reason) if masked else reason
        raise _unreadable(text, reason.rstrip(".") + ".") from None
    except RecursionError, MemoryError:
        raise _unreadable(text, f"an expression may nest {MAX_DEPTH} operations at most.") from None
    left = None
    if _symbol(tree) == "~":
        left, tree = tree.args if len(tree.args) == 2 else (None, tree.args[0])
    return Parsed(left, _split_at_bars(tree), sources, masked.names)


def _collected(terms: Iterable[Term]) -> Terms:
    found: Terms = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
        _check_count(len(found))
    return found


def _check_count(count: int) -> None:
    if count > MAX_TERMS + 1:
        raise InputError(f"The formula expands to more terms than the limit, {MAX_TERMS:,}.")


def _crossed(left: Terms, right: Terms) -> Terms:
    # Pairs that repeat each other do not count as terms, but they take time.
    _check_count(len(left) * len(right) // 100)
    return _collected(tuple(dict.fromkeys(a + b)) for a in left.values() for b in right.values())


def _refuse_square(name: str, power: Any = 2) -> None:
    name = name if name.isidentifier() or "(" in name else f"`{name}`"
    raise InputError(
        f"In a formula, **, ^ and : cross terms, and {name} crossed with itself is only {name}. "
        f"For a power, write I({name}**{power})."
    )


class Algebra(NamedTuple):
    """``rest`` gives the columns that '.' stands for. After a bar, ^ ``crosses`` factors."""

    sources: dict[str, Source]
    rest: Callable[[], Sequence[str]]
    crosses: bool = False

    def terms(self, node: Any) -> list[Term]:
        """The constant, as (), then main effects, then interactions of two, and so on."""
        try:
            return sorted(self.expand(node).values(), key=len)
        except RecursionError:
            raise InputError(f"A formula may nest {MAX_DEPTH} operations at most.") from None

    def expand(self, node: Any) -> Terms:
        steps = []  # a long sum nests to the left, too deeply for recursion
        while _symbol(node) in ("+", "-") and len(node.args) == 2:
            steps.append((_symbol(node), node.args[1]))
            node = node.args[0]
        total = self.single(node)
        for sign, operand in reversed(steps):
            for key, term in self.expand(operand).items():
                if sign == "+":
                    total.setdefault(key, term)
                else:
                    total.pop(key, None)
            _check_count(len(total))
        return total

    def single(self, node: Any) -> Terms:
        symbol = _symbol(node)
        if not symbol and node.kind is not Token.Kind.VALUE:
            return _collected([(self.sources[node.token].text,)])
        if not symbol and node.token != "1":
            raise InputError(f"Put the constant {node.token} inside I(), with its column.")
        if symbol in ("", "."):
            return _collected([(name,) for name in self.rest()] if symbol else [()])
        if len(node.args) == 1:
            return self.expand(node.args[0]) if symbol == "+" else {}
        if symbol in ("**", "^") and not (self.crosses and symbol == "^"):
            return self.power(*node.args)
        left, right = map(self.expand, node.args[:: -1 if symbol == "in" else 1])
        if len(left) == len(right) == 1:
            for name in next(iter(left)) & next(iter(right)):
                _refuse_square(name)
        if symbol in ("/", "in"):
            parent = tuple(dict.fromkeys(name for term in left.values() for name in term))
            return _collected([*left.values(), *_crossed(_collected([parent]), right).values()])
        both = _crossed(left, right)
        return (
            _collected([*left.values(), *right.values(), *both.values()]) if symbol == "*" else both
        )

    def power(self, base: Any, exponent: Any) -> Terms:
        terms = result = self.expand(base)
        written = getattr(exponent, "token", "")
        if len(terms) == 1 and (only := next(iter(terms.values()))):
            _refuse_square(only[0], written if written[:1].isdigit() else 2)
        if not written.isdigit() or not int(written):
            raise InputError("In a formula, ** takes a whole number, as in (a + b + c)**2.")
        for _ in range(min(int(written), len(terms)) - 1):
            result = _crossed(result, terms)
        return result


def is_name(source: Source) -> bool:
    return source.syntax is None or dotted_name(source.syntax) is not None
