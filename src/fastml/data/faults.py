"""The kernels' fault records as messages."""

from .._kernels.tiles.cursor import Reason
from .._types import Array
from ..errors import InputError
from .layout import Layout

_MESSAGES = {
    Reason.MISSING: "is missing (NaN) in {}. Pass missing='drop' to leave out incomplete rows.",
    Reason.INFINITE: "is infinite (inf) in {}. Correct those values or leave the rows out.",
    Reason.NEGATIVE: "is negative in {}, and it must be 0 or more.",
    Reason.FRACTIONAL: "must hold whole numbers, and does not in {}.",
    Reason.NOT_BINARY: "must be 0 or 1, and is not in {}. If it is coded 1 and 2, subtract 1.",
    Reason.NOT_POSITIVE: "must be positive, and is not in {}.",
    Reason.EVENT_AT_ZERO: (
        "has an event at time 0 in {}. Give it a positive time, or an interval from 0 with upper=."
    ),
    Reason.REVERSED: "is below the lower bound in {}. Swap or correct the bounds.",
    Reason.LATE_ENTRY: "is at or after the exit in {}. A spell must start before it ends.",
    Reason.CONTRADICTS: "contradicts upper in {}. Pass only one of the two.",
    Reason.LIMITS_CROSSED: "is not on its own side of the other limit in {}.",
    Reason.NOT_SHARE: (
        "must be between 0 and 1, and is not in {}. If it is coded 1 and 2, subtract 1; for counts "
        "of successes pass trials=."
    ),
    Reason.ABOVE_TRIALS: "is more than trials in {}.",
}
_FRACTIONS = {
    "freq": " For other weights, use weights=.",
    "The response": " For other non-negative outcomes, use fastml.poisson or fastml.tweedie.",
}


def rows_named(fault: Array) -> str:
    count, rows = int(fault["count"]), fault["rows"].tolist()
    rest = f" and {count - len(rows):,} more" if count > len(rows) else ""
    return f"row{'s' * (count > 1)} {', '.join(map(str, rows[:count]))}{rest}"


def fault_error(fault: Array, layout: Layout) -> InputError:
    reason, column = Reason(int(fault["reason"])), int(fault["column"])
    subject = layout.describe(column)
    if subject == "own":  # the one field of a family's own that no option names
        subject = "The response of select="
    message = f"{subject} {_MESSAGES[reason].format(rows_named(fault))}"
    if reason == Reason.FRACTIONAL and "trials" in layout.roles and subject.startswith("The resp"):
        message += " With trials it counts successes, so multiply a share by the trials."
    elif reason == Reason.FRACTIONAL:
        message += "".join(advice for key, advice in _FRACTIONS.items() if subject.startswith(key))
    return InputError(message)


def require_no_fault(fault: Array, layout: Layout) -> None:
    """Raise the error for a single problem's rows, if any are at fault."""
    if fault["reason"][0]:
        raise fault_error(fault[0], layout)


def other_rows(advice: str = "") -> InputError:
    """The error for data that should have been a fit's own."""
    return InputError(f"These are not the rows that were fitted. Pass the fit's own data{advice}.")
