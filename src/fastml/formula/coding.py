"""Which levels a factor has, and which columns the terms of a formula expand to."""

import unicodedata
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from formulaic.transforms.contrasts import Contrasts, CustomContrasts

from .._types import Array
from ..data.ids import Codes, plain_keys
from ..errors import InputError, listing


def positions(labels: Codes, levels: Sequence[Any], name: str, strict: bool) -> Array:
    """Each key's place among the levels, or -1. If ``strict``, no row may have an unknown one."""
    place = {level: i for i, level in enumerate(levels)}
    keys = plain_keys(labels.keys)
    found = np.array([place.get(key, -1) for key in keys], np.int32)
    if strict and (found < 0).any():
        rows = np.append(found < 0, False)[labels.codes]
        if rows.any():
            raise InputError(
                f"{name!r} has the level {keys[labels.codes[rows.argmax()]]!r} in row "
                f"{rows.argmax()}, and the fit knows only {listing(levels)}."
            )
    return found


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
    """A categorical variable of a fitted formula."""

    levels: tuple[Any, ...]
    contrasts: Any = None

    def _contrasts(self) -> Contrasts:
        given = self.contrasts() if isinstance(self.contrasts, type) else self.contrasts
        return given if isinstance(given, Contrasts) else CustomContrasts(given)

    def names(self, name: str, reduced: bool) -> list[str]:
        if self.contrasts is None or not reduced:
            return [f"{name}[{'T.' * reduced}{level}]" for level in self.levels[reduced:]]
        contrasts, levels = self._contrasts(), list(self.levels)
        try:
            fields = contrasts.get_coding_column_names(levels)
        except ValueError as error:
            raise InputError(f"Cannot code {name!r}: {error}") from None
        return [contrasts.get_factor_format(levels).format(name=name, field=f) for f in fields]

    def coding(self, place: Array, reduced: bool) -> Array:
        """For each key: the column that is one, or, with contrasts, its row of values."""
        if self.contrasts is None or not reduced:
            return np.maximum(np.append(place, [len(self.levels) - 1]) - reduced, -1).astype(
                np.int32
            )
        matrix = np.asarray(self._contrasts().get_coding_matrix(list(self.levels)), float)
        return np.ascontiguousarray(matrix[np.append(place, [0])])


# Per factor of a term: its expression, and whether it leaves out its base level.
Part = tuple[tuple[str, bool], ...]


def _absorb(parts: list[dict[str, bool]]) -> bool:
    """Join one part with another that has just one more, reduced, factor."""
    for short, long in combinations(parts, 2):
        extra = long.items() - short.items()
        if short.items() <= long.items() and len(extra) == 1 and min(extra)[1]:
            long[min(extra)[0]] = False
            parts.remove(short)
            return True
    return False


def expand_terms(
    terms: Sequence[Sequence[str]], categorical: Collection[str], constant: bool
) -> Iterator[Part]:
    """Code each term so that it adds just what the earlier ones do not span."""
    spanned: set[frozenset[str]] = {frozenset()} if constant else set()
    for term in terms:
        factors = [name for name in term if name in categorical]
        numeric = [name for name in term if name not in categorical]
        parts = []
        for size in range(len(factors) + 1):
            for subset in combinations(factors, size):
                if frozenset([*numeric, *subset]) not in spanned:
                    spanned.add(frozenset([*numeric, *subset]))
                    parts.append(dict.fromkeys(subset, True))
        while _absorb(parts):
            pass
        for part in parts:
            yield tuple((n, part.get(n, False)) for n in term if n in part or n in numeric)
