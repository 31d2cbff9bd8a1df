"""A table's rows of estimates: which are shown, under what labels, and to what digits."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

from ..analysis.names import find_name
from ..errors import InputError, suggestion

_MOST_DECIMALS = 8  # beyond which, and from _LARGEST, a number is written with an exponent
_LARGEST = 1e12
MOST_DIGITS = 12  # that are shown, even where the error is tiny, as in an exact fit

# A level of a factor: C(g, ...)[T.a], g[T.a] or g[a]. poly(x, 2)[1] is none.
_CODED = re.compile(r"C\((?P<variable>[^,()]+)(?:,.*?)?\)\[(?:T\.)?(?P<value>.+)\]")
_PLAIN = re.compile(r"(?P<variable>[^()\[\]]+)\[(?:T\.)?(?P<value>.+)\]")


def _decimals(value: float, digits: int) -> int:
    """How many decimals show this many significant digits."""
    return digits - 1 - int(f"{value:.{digits - 1}e}".partition("e")[2])


def estimate_and_error(estimate: float, se: float, digits: int) -> tuple[str, str]:
    """Both to the same decimals: ``digits`` digits of the larger, and one fewer of the error."""
    if not math.isfinite(estimate):
        return str(estimate), "n/a"
    has_error = math.isfinite(se) and se > 0
    error_digits = max(digits - 1, 1)
    larger = max(abs(estimate), se if has_error else 0)
    decimals = _decimals(larger, digits)
    if has_error:
        decimals = max(decimals, _decimals(se, error_digits))
    no_error = "0" if se == 0 else "n/a"
    if decimals <= _MOST_DECIMALS and larger < _LARGEST:
        form = f",.{max(decimals, 0)}f"
        return format(estimate, "z" + form), format(se, form) if has_error else no_error
    shown = min(max(decimals - _decimals(estimate, 1) + 1, digits), MOST_DIGITS)
    return f"{estimate:.{shown - 1}e}", f"{se:.{error_digits - 1}e}" if has_error else no_error


def stars(pvalue: float, cutoffs: Sequence[float]) -> str:
    return "*" * sum(bool(pvalue < cutoff) for cutoff in cutoffs)


def matching(
    option: str,
    wanted: str | Iterable[str],
    names: Sequence[str],
    terms: Mapping[str, Sequence[str]],
    exact: bool | None,
) -> list[str]:
    """The rows that ``wanted`` picks, in its order.

    Each item is a row's name, or a term's, or failing those a regular expression.
    """
    picked: list[str] = []
    for item in (
        wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    ):
        if not isinstance(item, str):
            raise InputError(f"{option} takes names of rows or of terms, not {item!r}.")
        name, term = find_name(item, names), find_name(item, list(terms))
        rows = [] if name is None else [name]
        rows += [] if term is None else [row for row in terms[term] if row in names]
        known = name is not None or term is not None or item == "Intercept"
        if exact is False or (exact is None and not known):
            rows = _searched(item, names) or rows
        if not rows and not known:
            advice = suggestion(item, dict.fromkeys([*terms, *names]))
            raise InputError(f"{option} names {item!r}, which is no row or term. {advice}")
        picked += rows
    return list(dict.fromkeys(picked))


def _searched(pattern: str, names: Sequence[str]) -> list[str]:
    try:
        return [name for name in names if re.search(pattern, name)]
    except re.error:
        return []


def label_of(name: str, labels: Mapping[str, str], template: str) -> str:
    """The row's own label, or else one made of the labels of the variables in it."""
    own = find_name(name, list(labels))
    if own is not None:
        return str(labels[own])
    parts = _factors(name)
    if len(parts) > 1:
        return " × ".join(label_of(part, labels, template) for part in parts)
    level = _CODED.fullmatch(name) or _PLAIN.fullmatch(name)
    if level is None or not template:
        return name
    variable, value = level["variable"], level["value"]
    whole = value.removesuffix(".0")
    try:
        return template.format(
            variable=labels.get(variable, variable), value=value, value_int=whole
        )
    except LookupError, ValueError:
        raise InputError("cat_template may hold {variable} and {value}.") from None


def _factors(name: str) -> list[str]:
    """The parts of an interaction: what lies between colons that are outside all brackets."""
    parts, depth = [""], 0
    for character in name:
        depth += (character in "([") - (character in ")]")
        if character == ":" and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts if all(part and part == part.strip() for part in parts) else [name]
