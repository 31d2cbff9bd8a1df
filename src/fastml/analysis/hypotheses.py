"""The R and q of a linear hypothesis R params = q, from any of the ways in which one is given."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from .._types import Flags, Floats
from ..errors import InputError, listing
from .names import position_of
from .record import Spec
from .restrictions import parse_list, parse_restrictions
from .terms import names_before, term_names


def hypothesis(
    spec: Spec, estimated: Flags, restrictions: Any, values: Any, term: Any, before: Any
) -> tuple[Floats, Floats]:
    """A term is tested on those of its parameters that were ``estimated``."""
    names = spec.names
    if (restrictions is None) == (term is None):
        raise InputError("Give either restrictions, such as 'a = b' or ['a', 'b'], or term=.")
    if term is not None or before is not None:
        own = term_names(spec, term) if before is None else names_before(spec, term, before)
        restrictions = [name for name in own if estimated[names.index(name)]]
        if not restrictions:
            raise InputError(f"Every column of {term!r} was dropped, so there is nothing to test.")
    matrix, wanted = linear_restrictions(restrictions, values, names)
    dropped = np.array(names, object)[~estimated & matrix.any(0)].tolist()
    if dropped:
        raise InputError(f"The restrictions involve {listing(dropped)}, dropped from the fit.")
    return matrix, wanted


def linear_restrictions(given: Any, values: Any, names: Sequence[str]) -> tuple[Floats, Floats]:
    """From text, a list of names or of texts, a dictionary of values by name, or a matrix."""
    if isinstance(given, Mapping | Set) and values is not None:
        raise InputError("Values go with a list of names, which has an order.")
    if isinstance(given, Mapping):
        given, values = [names[position_of(name, names)] for name in given], list(given.values())
    if isinstance(given, str):
        matrix, own_values = parse_restrictions(given, names)
    elif (texts := _texts(given)) is not None:
        matrix, own_values = parse_list(texts, names)
    else:
        return _checked(given, 0 if values is None else values, len(names))
    if values is None:
        return matrix, own_values
    if isinstance(given, str) or not set(given).issubset(names):
        raise InputError("Text gives its own right-hand sides, as in 'a = 1'.")
    return _checked(matrix, values, len(names))


def _texts(given: Any) -> list[str] | None:
    items = list(given) if np.iterable(given) and getattr(given, "ndim", 1) == 1 else []
    return list(map(str, items)) if items and all(isinstance(i, str) for i in items) else None


def _checked(given: Any, values: Any, width: int) -> tuple[Floats, Floats]:
    try:
        matrix, wanted = np.atleast_2d(np.asarray(given, float)), np.asarray(values, float).ravel()
    except TypeError, ValueError:
        raise InputError(
            "Give restrictions as text such as 'a = b', as a list of names, or as the numbers "
            "R and q of R params = q."
        ) from None
    if matrix.shape[1:] != (width,) or not len(matrix) or len(wanted) not in (1, len(matrix)):
        raise InputError(f"R needs {width} columns, and q an entry for each row.")
    if not (np.isfinite(matrix).all() and np.isfinite(wanted).all()):
        raise InputError("R and q must be finite.")
    return matrix, np.broadcast_to(wanted, len(matrix))
