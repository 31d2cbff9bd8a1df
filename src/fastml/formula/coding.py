"""Which levels a factor has, and which columns the terms of a formula expand to."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts
from formulaic.utils.sentinels import UNSET

from .._types import Array, Floats
from ..data.ids import Codes, plain_keys
from ..errors import InputError, listing

MAX_FACTORS = 10  # in one term, which is coded by way of all their subsets


def positions(labels: Codes, levels: Sequence[Any]) -> Array:
    """Each key's place among the levels, or -1."""
    place = {level: i for i, level in enumerate(levels)}
    return np.array([place.get(key, -1) for key in plain_keys(labels.keys)], np.int32)


def as_level(given: Any, levels: Sequence[Any]) -> Any:
    """A level as the user has named it: itself, a Timestamp for a date, or a date's text."""
    key = np.empty(1, object)
    key[0] = given
    [plain] = plain_keys(key)
    if isinstance(plain, str) and plain not in levels:
        dates = (level for level in levels if hasattr(level, "isoformat"))
        return next((date for date in dates if plain in (str(date), date.isoformat())), plain)
    return plain


def position_of(given: Any, levels: Sequence[Any], text: str) -> int:
    level = as_level(given, levels)
    if level not in levels:
        raise InputError(
            f"{text!r} has no level {given!r} in the fitted rows. Its levels are {listing(levels)}."
        )
    return levels.index(level)


def refuse_lookalikes(name: str, levels: Sequence[Any]) -> None:
    """Raise if two text levels may be one that was typed in two ways."""
    seen: dict[str, str] = {}
    for level in (level for level in levels if isinstance(level, str)):
        plain = " ".join(unicodedata.normalize("NFKC", level).split())
        if len(plain) > 3:  # short codes, such as genotypes, may well differ by case alone
            plain = plain.casefold().rstrip(".")
        if seen.setdefault(plain, level) != level:
            raise InputError(
                f"{name!r} has the levels {seen[plain]!a} and {level!a}, which differ only in "
                "spaces, case, a full stop or Unicode form. Give them one spelling, or write "
                f"C({name}) to keep both."
            )


class Factor(NamedTuple):
    """A categorical variable of a fitted formula.

    Its reduced coding, for where other terms span the constant, has the columns ``suffixes``: the
    dummies of all levels but those at ``base``, or else the columns of ``contrasts``. Otherwise it
    has a dummy for every level, in the order ``full``. That is None if it is always reduced.
    """

    levels: tuple[Any, ...]
    base: tuple[int, ...]
    suffixes: tuple[str, ...]
    full: tuple[int, ...] | None
    contrasts: Floats | None = None

    def dummies(self, reduced: bool) -> Sequence[int]:
        """The levels, by position, that have a column."""
        if reduced or self.full is None:
            return [i for i in range(len(self.levels)) if i not in self.base]
        return self.full

    def width(self, reduced: bool) -> int:
        return len(self.suffixes if reduced else self.levels)

    def names(self, label: str, reduced: bool) -> list[str]:
        suffixes = self.suffixes if reduced else [self.levels[i] for i in self.dummies(False)]
        return [f"{label}[{suffix}]" for suffix in suffixes]

    def coding(self, place: Array, reduced: bool) -> Array:
        """For keys at these places among the levels: the column that is one, or a row of values."""
        if reduced and self.contrasts is not None:
            return np.ascontiguousarray(self.contrasts[np.r_[place, 0]], float)
        dummies = list(self.dummies(reduced))
        slots = np.full(len(self.levels) + 1, -1, np.int32)
        slots[dummies] = range(len(dummies))
        # The kernels take the width from the largest slot, so a spare key has the last column.
        return slots[np.r_[place, dummies[-1]]]


def _dummies(levels: tuple[Any, ...], base: Sequence[int], prefix: str, full: Any) -> Factor:
    suffixes = tuple(f"{prefix}{level}" for i, level in enumerate(levels) if i not in base)
    return Factor(levels, tuple(base), suffixes, None if full is None else tuple(full))


def indicators(levels: tuple[Any, ...], ref: Any, times_column: bool, text: str) -> Factor:
    """The coding of i(): none but the reference levels are left out, whatever else is in the model.

    With no reference, i(f) is coded as any factor is, and i(f, x) has every level.
    """
    if ref is None and not times_column:
        return _dummies(levels, [0], "", range(len(levels)))
    refs = [] if ref is None else ref if isinstance(ref, list | tuple | np.ndarray) else [ref]
    return _dummies(levels, [position_of(each, levels, text) for each in refs], "", None)


def contrasted(
    levels: tuple[Any, ...], given: Any, declared: Sequence[Any], interacted: bool, text: str
) -> Factor:
    """The coding of a factor with formulaic's contrasts. None means treatment contrasts."""
    contrasts = given() if isinstance(given, type) else given
    every = range(len(levels))
    if contrasts is None:
        return _dummies(levels, [0], "T.", every)
    if isinstance(contrasts, TreatmentContrasts):
        if contrasts.base is UNSET:
            base = min(set(every) - set(contrasts.get_coding_column_names(list(every))))
        else:
            base = position_of(contrasts.base, levels, text)
        # If every level has a column and they turn out collinear, the last one is dropped.
        full = sorted(every, key=lambda i: i == base) if interacted else every
        return _dummies(levels, [base], "T.", full)
    if isinstance(contrasts, str) or np.isscalar(contrasts):
        raise InputError(
            f"In {text!r}, the second argument must be contrasts. To choose the base level, write "
            f"contr.treatment({contrasts!r})."
        )
    try:
        contrasts = contrasts if isinstance(contrasts, Contrasts) else CustomContrasts(contrasts)
        if isinstance(contrasts, CustomContrasts):
            return _custom(levels, contrasts, declared)
        if len(levels) == 1:
            return _dummies(levels, [0], "", every)
        fields = contrasts.get_coding_column_names(list(levels))
        matrix = np.asarray(contrasts.get_coding_matrix(list(every)), float)
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"Cannot code {text!r}: {error}") from None
    form = contrasts.get_factor_format(list(levels))
    suffixes = tuple(form.format(name="", field=field)[1:-1] for field in fields)
    return Factor(levels, (), suffixes, tuple(every), matrix)


def _custom(levels: tuple[Any, ...], contrasts: CustomContrasts, declared: Sequence[Any]) -> Factor:
    """The user's own matrix need not span the levels, so dummies never take its place."""
    matrix = np.array(contrasts.contrasts, float)
    if len(matrix) == len(declared):
        matrix = matrix[[declared.index(level) for level in levels]]
    if matrix.ndim != 2 or len(matrix) != len(levels):
        raise ValueError(
            f"the contrasts need a row for each level of the fitted rows, {listing(levels)}, or "
            "for each of those given in levels=."
        )
    suffixes = tuple(map(str, contrasts.get_coding_column_names(list(levels))))
    return Factor(levels, (), suffixes, None, matrix)


# Per variable of a term: its key, and whether it has the reduced coding.
Part = tuple[tuple[str, bool], ...]


def _subsets(names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return (subset for size in range(len(names) + 1) for subset in combinations(names, size))


def span_of(parts: Iterable[Part], factors: Collection[str], constant: bool) -> set[frozenset[str]]:
    """The products of reduced factors and numbers that lie in the span of these parts."""
    spanned: set[frozenset[str]] = {frozenset()} if constant else set()
    for part in parts:
        full = [key for key, reduced in part if key in factors and not reduced]
        spanned |= {frozenset(dict(part)) - set(subset) for subset in _subsets(full)}
    return spanned


def _joined(parts: list[dict[str, bool]]) -> list[dict[str, bool]]:
    """A part and another with just one more, reduced, factor make one with that factor in full."""
    joined: list[dict[str, bool]] = []
    for part in parts:
        while found := next(_shorter(part, joined), None):
            position, extra = found
            del joined[position]
            part = part | {extra: False}
        joined.append(part)
    return joined


def _shorter(long: dict[str, bool], parts: list[dict[str, bool]]) -> Iterator[tuple[int, str]]:
    for position, short in enumerate(parts):
        if len(short) + 1 == len(long) and short.items() <= long.items():
            [extra] = long.keys() - short.keys()
            if long[extra]:
                yield position, extra


def expand_term(
    term: Sequence[str], factors: Collection[str], spanned: Collection[frozenset[str]]
) -> list[Part]:
    """The parts that add to the span just what this term brings."""
    categorical = [key for key in term if key in factors]
    numeric = [key for key in term if key not in factors]
    if len(categorical) > MAX_FACTORS:
        raise InputError(
            f"A term crosses {len(categorical)} factors and the limit is {MAX_FACTORS}. Combine "
            "them into one column, or absorb them."
        )
    new = [each for each in _subsets(categorical) if frozenset([*numeric, *each]) not in spanned]
    return [
        tuple((key, part.get(key, False)) for key in term if key in part or key in numeric)
        for part in _joined([dict.fromkeys(subset, True) for subset in new])
    ]
