"""What the complete rows show of each variable: its levels, or the names of its columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..data.block import check_width
from ..data.frames import Numbers, refuse_numbers_as_text
from ..data.ids import plain_keys, sorted_levels
from ..errors import InputError, listing
from .coding import Factor, as_level, contrasted, indicators, refuse_lookalikes
from .parsing import RESPONSE, SELECTED, Variable
from .tree import Call, Column, Constant
from .variables import NO_ROWS, Gathered, complete, fitted_rows, selected_keys

_HEAD = 16384  # rows in which every level usually turns up


class Found(NamedTuple):
    """``declared`` has the levels in their declared order, if there is one."""

    levels: tuple[Any, ...] | None = None
    declared: tuple[Any, ...] = ()
    suffixes: tuple[str, ...] = ()
    is_text: bool = False  # a column of text, which nothing marks as a factor


def _check_levels(count: int, text: str) -> None:
    check_width(
        count - 1, f"{text!r} has too many levels for dummies; absorb it: 'y ~ x | {text}'."
    )


def _present(gathered: Gathered, factors: Mapping[str, Any]) -> dict[str, Any]:
    """Per factor, which of its keys occur in complete rows."""
    structure, _, values, rows = gathered[:4]
    partial = selected_keys(structure)

    def occurring(keep: Any, own: Any) -> dict[str, Any]:
        found = {key: np.zeros(len(labels.keys), bool) for key, labels in factors.items()}
        for key, labels in factors.items():
            found[key][labels.codes[: len(keep)][own if key in partial else keep]] = True
        return found

    if not factors:
        return {}
    if rows.length > _HEAD and not partial:
        found = occurring(complete(values.values(), rows, _HEAD), None)
        if all(flags.all() for flags in found.values()):
            return found
    return occurring(*fitted_rows(structure, values, rows))


def survey(gathered: Gathered) -> dict[str, Found]:
    structure, frame = gathered.structure, gathered.scope.frame
    keys = [key for equation in structure.equations for key in equation.variables]
    keys += [key for key in (RESPONSE, SELECTED) if key in gathered.values]
    found = dict.fromkeys(keys, Found())
    factors = {}
    for key in keys:
        value = gathered.values[key]
        if isinstance(value, Numbers):
            continue
        if value.kind == "label":
            factors[key] = value.data
        elif value.data.ndim == 2:
            found[key] = Found(suffixes=value.suffixes or (*map(str, range(value.data.shape[1])),))
    for key, present in _present(gathered, factors).items():
        text, tree, _ = structure.variables[key]
        labels = factors[key]
        is_text = isinstance(tree, Column) and frame.kind(tree.name) == "text"
        if is_text and not frame.partial:
            refuse_numbers_as_text(text, labels)
        _check_levels(int(present.sum()), text)
        declared = tuple(plain_keys(labels.keys)) if labels.ordered else ()
        found[key] = Found(tuple(plain_keys(labels.keys[present])), declared, is_text=is_text)
    return found


def merge_found(first: dict[str, Found], second: dict[str, Found]) -> dict[str, Found]:
    merged = {}
    for key, a in first.items():
        b = second[key]
        if a.levels is None:
            a = b
        elif b.levels is not None:
            a = a._replace(
                levels=tuple(dict.fromkeys(a.levels + b.levels)),
                declared=tuple(dict.fromkeys(a.declared + b.declared)),
            )
            _check_levels(len(a.levels or ()), key)
        merged[key] = a
    return merged


def ordered_levels(found: Found, text: str) -> tuple[Any, ...]:
    """In their declared order, or else sorted. Text follows numbers in a column that has both."""
    levels = set(found.levels or ())
    if not levels:
        raise InputError(NO_ROWS)
    if found.declared:
        return tuple(level for level in found.declared if level in levels)
    try:
        return tuple(sorted_levels(levels))
    except TypeError:
        if found.is_text or len({str(level) for level in levels}) < len(levels):
            raise InputError(f"{text!r} mixes text with other values. Give it one type.") from None
    numbers = [level for level in levels if isinstance(level, int | float)]
    return (*sorted(numbers), *sorted(levels - {*numbers}, key=str))


def _options(variable: Variable) -> dict[str, Any]:
    """Those of C() or i(). The column that i() multiplies by appears as True."""
    text, tree, _ = variable
    if not isinstance(tree, Call) or tree.function not in ("C", "i"):
        return {}
    if not all(isinstance(node, Constant) or name == "by" for name, node in tree.keywords):
        raise InputError(f"The options of {text!r} must be constants, not columns.")
    return {
        name: node.value if isinstance(node, Constant) else True for name, node in tree.keywords
    }


def with_declared(variable: Variable, found: Found) -> Found:
    """With the order that C(levels=) gives, if it does."""
    given = _options(variable).get("levels")
    if given is None:
        return found
    if isinstance(given, str) or not np.iterable(given):
        raise InputError(f"In {variable.text!r}, levels= takes a list of the levels in order.")
    declared = tuple(dict.fromkeys(as_level(each, found.levels or ()) for each in given))
    if others := [level for level in found.levels or () if level not in declared]:
        raise InputError(f"{variable.text!r} has {listing(others)}, which levels= leaves out.")
    return found._replace(declared=declared)


def factor_of(variable: Variable, found: Found, interacted: bool) -> Factor:
    text, tree, _ = variable
    options, found = _options(variable), with_declared(variable, found)
    levels = ordered_levels(found, text)
    if found.is_text:
        refuse_numbers_as_text(text, levels)
    if isinstance(tree, Column) and not found.declared:
        refuse_lookalikes(text, levels)
    if "ref" in options:
        return indicators(levels, options["ref"], "by" in options, text)
    return contrasted(levels, options.get("contrasts"), found.declared, interacted, text)
