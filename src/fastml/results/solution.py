"""What an estimator finds, for a batch of problems. A single fit is a batch of one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Flags, Floats
from ..covariance.kinds import KINDS, Kind
from ..data.layout import Layout
from ..families.records import Family
from ..solvers.space import Space


class Climb(NamedTuple):
    """A likelihood's part. ``pseudo`` marks the problems in which it is not a true likelihood."""

    loglik: Floats
    iterations: Floats
    trace: Floats
    pseudo: Flags
    information: Floats | None = None  # kept only to explain a failure
    escape: Floats | None = None


class Contrast(NamedTuple):
    """A test to be made on demand: that ``target`` has no part in the range of ``tested``."""

    target: Floats
    tested: Floats
    covariance: Floats
    df: Floats


class Effect(NamedTuple):
    """An absorbed factor: its labels, one array per variable crossed, and their effects."""

    keys: tuple[Array, ...]
    values: Floats
    components: tuple[Array, Array] | None  # of its levels, and of the main factor's


class Solution(NamedTuple):
    """Every array has a leading axis of problems.

    ``table`` holds each slot's estimate, standard error and unit. ``covariance`` is that of
    ``theta``. ``triangle`` is kept only where a column was dropped.
    """

    status: Array
    fault: Array
    tally: Floats
    digest: Array
    space: Space
    theta: Floats
    table: Floats
    covariance: Floats
    df: Floats
    triangle: Floats | None = None
    groups: Floats | None = None
    pinned: Floats | None = None
    pinned_rows: Array | None = None
    climb: Climb | None = None
    contrasts: tuple[Contrast, ...] = ()
    total: Floats | None = None  # the response's mean square, effects included
    effects: Sequence[Effect] = ()


def member(record: Any, problem: int) -> Any:
    """One problem of a solution, as a batch of one that shares no memory with the rest."""
    if isinstance(record, np.ndarray):
        return record[problem : problem + 1].copy()
    if not isinstance(record, tuple):
        return record
    parts = [member(part, problem) for part in record]
    return type(record)(*parts) if hasattr(record, "_fields") else tuple(parts)


class Spec(NamedTuple):
    """What was fitted. With no ``kind``, the covariance is the default one for each problem."""

    family: Family
    layout: Layout
    kind: Kind | None
    use_t: bool = False
    title: str | None = None
    renamed: tuple[str, ...] | None = None
    endog: tuple[str, ...] = ()

    @property
    def slots(self) -> slice:
        """Where the parameters lie among a solution's slots."""
        layout = self.layout
        last = 1 + len(layout.columns) - layout.instruments + (self.family.extra is not None)
        return slice(0 if layout.intercept and not layout.absorbed else 1, last)

    @property
    def names(self) -> tuple[str, ...]:
        return (
            self.renamed or ("Intercept", *self.layout.columns, self.family.extra or "")[self.slots]
        )

    def kind_for(self, pseudo: bool) -> Kind:
        return self.kind or KINDS["HC0" if pseudo else "classical"]


def t_degrees(spec: Spec, solution: Solution) -> Floats:
    """The degrees of freedom of t statistics; infinite for normal ones."""
    if not spec.use_t:
        return np.full(len(solution.df), np.inf)
    return solution.df if solution.groups is None else solution.groups.min(1) - 1
