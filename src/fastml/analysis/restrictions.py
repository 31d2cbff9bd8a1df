"""Linear restrictions on the parameters, read from text.

    restrictions = chain {("," | ";" | new line) chain}
    chain        = sum {"=" sum}                  a lone sum is equal to zero
    sum          = product {("+" | "-") product}
    product      = factor {("*" | "/") factor}
    factor       = ("+" | "-") factor | "(" sum ")" | number | name | "`" name "`"

Names hold brackets, commas and operators, so the reader looks for the fit's own names in the text.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._types import Floats
from ..errors import InputError, suggestion
from .names import compact, find_name

_MOST_DEPTH = 50  # of brackets and signs, well within Python's limit on recursion
_DIGITS = r"\d+(?:_\d+)*"
_NUMBER = re.compile(rf"(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?\d+)?(?![\w.])")
_OPERATOR = re.compile(r"==|\*\*|[-+*/()=,;\n]")
_WORD = re.compile(r"(?:[^\s=,;+*/()\[\]-]|\([^()]*\)|\[[^\[\]]*\])+")
_END_OF_NAME = re.compile(r"[\s\-+*/)=,;<>!^]|$")


class Token(NamedTuple):
    """An operator, or an operand with its value: the parameters' weights and then a constant."""

    text: str
    value: Floats | None = None


def parse_restrictions(text: str, names: Sequence[str]) -> tuple[Floats, Floats]:
    """R and q from text such as "a = b = 0, 2 * c = -1"."""
    if not isinstance(text, str):
        raise InputError(f"A restriction is text, such as 'a' or 'a = b', not {text!r}.")
    rows = np.array(_Parser(text, _tokens(text, names)).restrictions())
    if not np.isfinite(rows).all():
        raise InputError(f"The numbers in {text!r} must be finite.")
    if not rows[:, :-1].any(1).all():
        numeric = [name for name in names if _NUMBER.fullmatch(name)]
        advice = f" Quote a name that looks like a number: `{numeric[0]}`." if numeric else ""
        raise InputError(f"A restriction in {text!r} involves no parameter.{advice}")
    return rows[:, :-1], 0 - rows[:, -1]  # plain negation would give -0.0


def parse_list(items: Sequence[str], names: Sequence[str]) -> tuple[Floats, Floats]:
    """R and q from a list, each of whose items is a name to be zero or else restrictions."""
    matrices, values = [], []
    for item in items:
        if item in names:
            matrix, value = np.eye(1, len(names), names.index(item)), np.zeros(1)
        else:
            matrix, value = parse_restrictions(item, names)
        matrices.append(matrix)
        values.append(value)
    return np.concatenate(matrices), np.concatenate(values)


def _tokens(text: str, names: Sequence[str]) -> list[Token]:
    def operand(word: str, position: int, weight: float = 1.0) -> Token:
        value = np.zeros(len(names) + 1)
        value[position] = weight
        return Token(word, value)

    finder, tokens, at = _NameFinder(names), [], 0
    while at < len(text):
        if text[at] != "\n" and text[at].isspace():
            at += 1
            continue
        number, operator = _NUMBER.match(text, at), _OPERATOR.match(text, at)
        name, end = finder.longest(text, at)
        if name is not None and not (number and number.end() >= end):
            token = operand(text[at:end], names.index(name))
        elif number:
            token = operand(number[0], -1, float(number[0]))
        elif operator:
            token = Token(operator[0])
        else:
            raise _unreadable(text, at, names)
        tokens.append(token)
        at += len(token.text)
    return tokens


class _NameFinder:
    """Finds the parameter's name, bare or quoted, that starts at a place in the text."""

    def __init__(self, names: Sequence[str]) -> None:
        self.exact = set(names)
        self.names = names
        self.compacted = {compact(name) for name in names}
        self.reach = 2 * max(map(len, names), default=0) + 2  # with spaces added, and quotes

    def longest(self, text: str, start: int) -> tuple[str | None, int]:
        for end in range(min(len(text), start + self.reach), start, -1):
            if text[end - 1].isspace() or not _END_OF_NAME.match(text, end):
                continue
            word = text[start:end]
            quoted = len(word) > 2 and word[0] == word[-1] and word[0] in "`'\""
            for candidate in [word, word[1:-1]] if quoted else [word]:
                if candidate in self.exact or compact(candidate) in self.compacted:
                    if candidate is word:
                        self._check_one_reading(word)
                    return find_name(candidate, self.names), end
        return None, start

    def _check_one_reading(self, word: str) -> None:
        parts = [part.strip() for part in re.split(r"[-+*/=,;]", word)]
        readable = all(part in self.exact or not part or _NUMBER.fullmatch(part) for part in parts)
        if len(parts) > 1 and readable and self.exact.intersection(parts):
            raise InputError(
                f"{word!r} is both a parameter's name and an expression in others. "
                f"Quote each name, as in `{word}`."
            )


def _unreadable(text: str, at: int, names: Sequence[str]) -> InputError:
    if re.match(r"[<>]|!=", text[at:]):
        return InputError("A Wald test is of equalities, such as 'a = 0'. It has no <, > or !=.")
    if text[at] == "^":
        return _not_linear(text)
    quoted, bare = re.match(r"([`'\"])(.*?)\1", text[at:]), _WORD.match(text, at)
    word = quoted[2] if quoted else bare[0] if bare else text[at:]
    if any(name.startswith(word + "[") for name in names):
        advice = f"To test all the columns of a term, write term={word!r}."
    elif (product := re.fullmatch(r"([\d.]+)(.+)", word)) and product[2] in names:
        advice = f"Write a product with a star: {product[1]} * {product[2]}."
    else:
        advice = suggestion(word, names)
    return InputError(f"The fit has no parameter {word!r}. {advice}")


def _not_linear(text: str) -> InputError:
    return InputError(f"{text!r} is not linear in the parameters. Use delta for such a function.")


class _Parser:
    """Recursive descent, with a method for each rule of the grammar."""

    def __init__(self, text: str, tokens: list[Token]) -> None:
        self.text = text
        self.ahead = tokens[::-1]

    def take(self, *operators: str) -> str | None:
        if self.ahead and self.ahead[-1].value is None and self.ahead[-1].text in operators:
            return self.ahead.pop().text
        return None

    def stuck(self) -> InputError:
        if self.take("**"):
            return _not_linear(self.text)
        place = f"at {self.ahead[-1].text!r}" if self.ahead else "at its end"
        return InputError(f"Cannot read {self.text!r} {place}. Write, say, 'a = b, 2 * c = 1'.")

    def restrictions(self) -> list[Floats]:
        rows = []
        while self.ahead:
            if not self.take(",", ";", "\n"):
                rows += self.chain()
                if self.ahead and not self.take(",", ";", "\n"):
                    raise self.stuck()
        if not rows:
            raise InputError("There is no restriction to test. Write one, such as 'a = b'.")
        return rows

    def chain(self) -> list[Floats]:
        with np.errstate(over="ignore", invalid="ignore"):
            sides = [self.sum(0)]
            while self.take("=", "=="):
                sides.append(self.sum(0))
            return [side - sides[-1] for side in sides[:-1]] or sides

    def sum(self, depth: int) -> Floats:
        total = self.product(depth)
        while sign := self.take("+", "-"):
            total = total + self.product(depth) * (1 if sign == "+" else -1)
        return total

    def product(self, depth: int) -> Floats:
        left = self.factor(depth)
        while operator := self.take("*", "/"):
            right = self.factor(depth)
            if operator == "*" and right[:-1].any():
                left, right = right, left
            if right[:-1].any():
                raise _not_linear(self.text)
            if operator == "/" and right[-1] == 0:
                raise InputError(f"{self.text!r} divides by zero.")
            left = left * right[-1] if operator == "*" else left / right[-1]
        return left

    def factor(self, depth: int) -> Floats:
        if depth > _MOST_DEPTH:
            raise InputError(f"Restrictions may be nested at most {_MOST_DEPTH} deep.")
        if sign := self.take("+", "-"):
            return self.factor(depth + 1) * (1 if sign == "+" else -1)
        if self.take("("):
            inside = self.sum(depth + 1)
            if not self.take(")"):
                raise self.stuck()
            return inside
        value = self.ahead[-1].value if self.ahead else None
        if value is None:
            raise self.stuck()
        self.ahead.pop()
        return value
