"""Every error and warning that fastml raises."""

import difflib
import sys
import warnings
from collections.abc import Iterable, Sequence
from types import FrameType

# difflib's ratio for one wrong letter in four. "subset" and "offset" score 0.67.
_LEAST_LIKENESS = 0.75
_MOST_CHOICES = 20


class FastmlError(Exception):
    """The base of fastml's errors."""


class InputError(FastmlError, ValueError):
    """The data or the options cannot be used as given."""


class OptionError(InputError, TypeError):
    """A keyword that the function does not have."""


class IdentificationError(InputError):
    """The data cannot tell some parameter values apart."""


class SeparationError(FastmlError):
    """The likelihood has no maximum. ``columns`` names the regressors responsible."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = tuple(columns)


class ConvergenceError(FastmlError):
    """The search stopped short of a maximum."""


class FastmlWarning(UserWarning):
    """The base of fastml's warnings."""


class CollinearityWarning(FastmlWarning):
    """A column was dropped."""


class CovarianceWarning(FastmlWarning):
    """Some standard errors are undefined."""


def caller() -> tuple[FrameType, int]:
    """The nearest frame outside fastml, and its stack level as seen from the calling function."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "fastml":
        frame, level = frame.f_back, level + 1
    return frame, level


def warn(message: str, category: type[FastmlWarning]) -> None:
    warnings.warn(message, category, stacklevel=caller()[1])


def a_kind(value: object) -> str:
    """The value's type with its article, for a message."""
    name = "None" if value is None else type(value).__name__
    return name if value is None else f"{'an' if name[0] in 'aeiouAEIO' else 'a'} {name}"


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, quoted, for a message."""
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def nearest(name: object, known: Iterable[object]) -> object | None:
    """The known name of which this is a slip or an abbreviation, if there is one."""
    typed = str(name).casefold()
    names = {str(each).casefold(): each for each in known}
    close = difflib.get_close_matches(typed, names, 1, _LEAST_LIKENESS)
    if not close:
        close = [each for each in names if _abbreviates(each, typed) or _abbreviates(typed, each)]
    return names[close[0]] if len(close) == 1 else None


def _abbreviates(short: str, long: str) -> bool:
    return len(short) >= 3 and long.startswith(short)


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    known = list(known)
    found = nearest(name, known)
    if found is not None:
        return f"Did you mean {found!r}?"
    if len(known) > _MOST_CHOICES:
        known.sort(key=lambda each: -difflib.SequenceMatcher(None, str(name), str(each)).ratio())
    return f"Choose from {listing(known, _MOST_CHOICES)}." if known else "There are none."
