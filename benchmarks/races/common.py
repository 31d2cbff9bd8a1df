"""What a race is."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Race(NamedTuple):
    """Each runner returns the coefficients and, if it has them, their standard errors.

    The ratio is the fastest peer's time over ours. A peer's time is multiplied by ``scale`` where
    it does only a part of the job. With no ``tolerance``, the answers are not meant to agree.
    """

    name: str
    ours: Callable
    peers: dict[str, Callable]
    target: float | None = None
    tolerance: float | None = 1e-7
    scale: float = 1


def answer(fit):
    return fit.params, fit.se


def disagreement(ours, theirs):
    """The largest gap: between coefficients in standard errors, between those relatively."""
    params, se = (np.asarray(part)[: len(theirs[0])] for part in ours)
    gap = np.abs((params - np.asarray(theirs[0])) / se).max()
    return gap if len(theirs) == 1 else max(gap, np.abs(np.asarray(theirs[1]) / se - 1).max())
