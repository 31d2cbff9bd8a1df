"""Finding a parameter or a term by the name that a user types."""

import re
from collections.abc import Sequence

from ..errors import InputError, suggestion


class UnknownName(InputError, KeyError):
    """A name that a result does not have."""

    def __str__(self) -> str:
        return str(self.args[0])


class PositionError(InputError, IndexError):
    """A position that a result does not have."""


def compact(name: str) -> str:
    """A name without the spacing and the choice of quotes that a formula's parser imposes.

    ``I(x**2)`` is stored as ``I(x ** 2)``. Only what is inside round brackets is code.
    """

    def code(found: re.Match[str]) -> str:
        return re.sub(r"\s*([^\w\s])\s*", r"\1", found[0]).replace('"', "'")

    return re.sub(r"\(.*\)", code, name)


def find_name(name: str, names: Sequence[str]) -> str | None:
    """The one of ``names`` that is this, or that differs from it only in how code is spaced."""
    if name in names:
        return name
    wanted = compact(name)
    found = {own for own in names if compact(own) == wanted}
    return found.pop() if len(found) == 1 else None


def position_of(name: str, names: Sequence[str]) -> int:
    found = find_name(name, names) if isinstance(name, str) else None
    if found is None:
        raise UnknownName(f"There is no {name!r} here. {suggestion(name, dict.fromkeys(names))}")
    return names.index(found)
