"""A formula's response, terms, absorbed factors and instruments, as parsed by formulaic."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from formulaic import Formula
from formulaic.errors import FormulaicError

from ..errors import InputError
from .expressions import Expression, parse_expression

Terms = tuple[tuple[str, ...], ...]


class Structure(NamedTuple):
    response: str
    intercept: bool
    terms: Terms
    absorbed: Terms
    instruments: Terms
    expressions: dict[str, Expression]

    @property
    def columns(self) -> list[str]:
        return list({c: 0 for e in self.expressions.values() for c in e.columns.values()})


@lru_cache(128)
def _parse(text: str, columns: tuple[str, ...]) -> Any:
    try:
        return Formula.from_spec(text, context={"__formulaic_variables_available__": columns})
    except (FormulaicError, SyntaxError) as error:
        reason = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).partition("\n")[0]
        raise InputError(f"Cannot read the formula {text!r}: {reason}") from None


class _Reader:
    def __init__(self, columns: Collection[str]) -> None:
        self.columns = columns
        self.expressions: dict[str, Expression] = {}

    def terms(self, formula: Any) -> Terms:
        """All terms but the constant."""
        if not isinstance(formula, Sequence) or isinstance(formula, tuple):
            raise InputError("A formula is 'y ~ terms' or 'y ~ terms | absorbed factors'.")
        terms = [term for term in formula if str(term) != "1"]
        for factor in (factor for term in terms for factor in term.factors):
            method = factor.eval_method.value
            if method == "literal":
                raise InputError(f"Put the constant {factor.expr} inside I(), with its column.")
            self.add(factor.expr, method == "lookup")
        return tuple(tuple(factor.expr for factor in term.factors) for term in terms)

    def add(self, text: str, lookup: bool) -> None:
        if text not in self.expressions:
            self.expressions[text] = parse_expression(text, lookup, self.columns)

    def extra_terms(self, given: Any, option: str) -> Terms:
        """Terms given as an option: column names as they are, or pieces of a formula."""
        terms: Terms = ()
        for text in [given] if isinstance(given, str) else given:
            if not isinstance(text, str):
                raise InputError(f"With a formula, {option} takes column names or terms.")
            if text in self.columns:
                self.add(text, True)
            terms += ((text,),) if text in self.columns else self.terms(_parse(text, ()))
        return terms


def parse_formula(
    text: str, columns: Collection[str], absorb: Sequence[Any] = (), instruments: Any = None
) -> Structure:
    head, bar, tail = text.rpartition("|")
    if bar and "(" not in tail:  # fixest's notation for crossed factors
        text = head + bar + tail.replace("^", ":")
    # The columns matter to the parser only for the '.' that stands for all of them.
    parsed = _parse(text, tuple(columns) if re.search(r"(?<![\w)])\.(?!\d)", text) else ())
    if not hasattr(parsed, "lhs"):
        raise InputError(f"The formula {text!r} has no response. Write it as 'y ~ x'.")
    reader = _Reader(columns)
    left = reader.terms(parsed.lhs)
    if len(left) != 1 or len(left[0]) != 1:
        raise InputError("The response must be one column. Put arithmetic on it inside I().")
    main, *rest = parsed.rhs if isinstance(parsed.rhs, tuple) else (parsed.rhs,)
    if len(rest) > 1:
        raise InputError("A formula has at most one '|'. For instruments, see fastml.iv.")
    terms = reader.terms(main)
    if left[0] in terms:
        raise InputError(f"The response {left[0][0]!r} is also among the regressors.")
    absorbed = (reader.terms(rest[0]) if rest else ()) + reader.extra_terms(absorb, "absorb")
    excluded = () if instruments is None else reader.extra_terms(instruments, "instruments")
    for term in set(excluded) & {*terms, left[0]}:
        raise InputError(
            f"{':'.join(term)!r} is in the model, so it cannot be an excluded instrument."
        )
    intercept = len(terms) < len(main)
    return Structure(left[0][0], intercept, terms, absorbed, excluded, reader.expressions)
