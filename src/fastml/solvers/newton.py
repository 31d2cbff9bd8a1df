"""Newton-Raphson for a batch of problems; a single fit is a batch of one."""

from collections.abc import Callable

from .._kernels.linalg.search import Search
from .._types import Flags, Floats

# From parameters, for the active problems: a row of [log-likelihood, score, information].
Objective = Callable[[Floats, Flags], Floats]

DECREMENT, LENGTH, FIRMNESS, ITERATIONS, FRACTION = range(5)  # the first columns of Search.state


def maximize(
    objective: Objective, search: Search, steer: Callable[[Search], None] | None = None
) -> list[Floats]:
    """Run until every problem has a final status. Returns each round's row of the trace.

    ``steer`` may move a trial point, which the line search then judges as it would any other.
    """
    trace = []
    while search.running:
        search.line_search(objective(search.trial, search.active))
        trace.append(search.newton_step())
        if steer and search.running:
            steer(search)
    return trace


def information_of(values: Floats, width: int) -> Floats:
    return values[:, 1 + width :].reshape(-1, width, width).copy()
