"""An information that costs nothing beyond the scores, for one problem."""

from collections.abc import Callable

import numpy as np

from .._kernels.linalg.estimates import apply
from .._types import Flags, Floats
from .line_search import Derivatives
from .objective import Evaluation

# A secant that curves less than this share of its lengths' product says nothing reliable.
_LEAST_SECANT = 1e-8


class SecantInformation:
    """Derivatives whose information is learned from the changes in the score (BFGS).

    ``first`` gives the derivatives at the first point, with any positive definite information.
    """

    def __init__(self, derivatives: Derivatives, first: Callable[[Floats], Evaluation]) -> None:
        self._derivatives, self._first = derivatives, first
        self._last: tuple[Floats, Evaluation] | None = None

    def __call__(self, theta: Floats, active: Flags, order: int) -> Evaluation:
        if self._last is None:
            self._last = theta, self._first(theta)
            return self._last[1]
        found = self._derivatives(theta, active, min(order, 1))
        if order < 2:
            return found
        origin, before = self._last
        information = before.information[0]
        if np.isnan(found.loglik[0]):
            return found._replace(information=before.information)
        step, fall = (theta - origin)[0], (before.score - found.score)[0]
        expected = apply(before.information, step[None])[0]
        if min(step @ fall, step @ expected) > _LEAST_SECANT * np.sqrt(step @ step * (fall @ fall)):
            information = information + np.outer(fall, fall) / (step @ fall)
            information -= np.outer(expected, expected) / (step @ expected)
        self._last = theta, found._replace(information=information[None])
        return self._last[1]
