"""Responses that are labels: two levels for a binary model, or several for a choice."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._types import Flags, Floats
from ..errors import InputError, listing
from .ids import Codes, plain_keys, sorted_levels
from .values import is_series

MAX_OUTCOMES = 128  # as many indices as the kernels take


def is_labelled(given: Any) -> bool:
    """Whether an array or Series holds text or categories, and not numbers."""
    if is_series(given):
        from .series import as_series, kind_of

        return kind_of(as_series(given)) in ("text", "category")
    array = np.asarray(given, None if hasattr(given, "dtype") else object)
    kind = array.dtype.kind
    return kind in "UST" or (kind == "O" and any(isinstance(each, str) for each in array.flat))


def check_levels(levels: Sequence[Any], outcome: str, name: str, declared: bool) -> tuple[Any, ...]:
    """``declared`` tells whether the order of the levels was."""
    is_text = any(isinstance(level, str) for level in levels)
    if outcome == "ordered" and is_text and not declared and len(levels) > 2:
        raise InputError(
            f"The response {name!r} is text, whose order is not known. Make it an ordered "
            f"categorical, or write C({name}, levels=[...]) with its levels in order."
        )
    if outcome == "binary" and len(levels) != 2:
        raise InputError(
            f"{name!r} must have two levels, and has {listing(levels)}. Write the outcome as a "
            f"comparison, as in I({name} == {levels[-1]!r}), or use mlogit or ologit."
        )
    if not 2 <= len(levels) <= MAX_OUTCOMES:
        raise InputError(
            f"The response {name!r} must have 2 to {MAX_OUTCOMES} levels, and has {len(levels):,}."
        )
    return tuple(levels)


def levels_in(labels: Codes, keep: Flags, outcome: str, name: str) -> tuple[Any, ...]:
    """Those of the rows kept, in their declared order or else sorted."""
    present = np.zeros(len(labels.keys) + 1, bool)
    present[np.where(keep, labels.codes, -1)] = True
    levels = plain_keys(labels.keys[present[:-1]])
    if not levels:
        raise InputError(
            f"No complete rows show the levels of {name!r}. With Dask, use a frame and a formula."
        )
    try:
        levels = levels if labels.ordered else sorted_levels(levels)
    except TypeError:
        raise InputError(f"{name!r} mixes text with other values. Give it one type.") from None
    return check_levels(levels, outcome, name, labels.ordered)


def level_numbers(labels: Codes, levels: Sequence[Any]) -> Floats:
    """Each row's position among the levels, or NaN."""
    place = {level: float(i) for i, level in enumerate(levels)}
    return np.array([*(place.get(key, np.nan) for key in plain_keys(labels.keys)), np.nan])[
        labels.codes
    ]


def binary_numbers(labels: Codes, name: str, levels: Sequence[Any] = ()) -> Floats:
    """1 for the later of two levels and 0 for the other."""
    return level_numbers(labels, levels or levels_in(labels, labels.codes >= 0, "binary", name))
