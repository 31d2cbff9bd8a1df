"""A fit as plain data: what was fitted, and what was found.

Every array of a record has a leading axis of problems. A single fit is a batch of one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.tiles.scaling import Basis
from .._types import Array, Flags, Floats
from ..covariance.base import Covariance, CovarianceType
from ..covariance.kinds import CLASSICAL, HC0
from ..data.layout import Layout
from ..families.family import Family
from ..families.layout import Parameters
from ..solvers.effects.record import FactorEffects
from .contrasts import WorkingCovariance

# A parameter is in a function if its part is above this share of the largest, and so of rounding.
_PART = 1e-8


class Spec(NamedTuple):
    """What was fitted. With no ``kind``, the covariance is the default one for each problem."""

    family: Family
    layout: Layout
    parameters: Parameters
    kind: CovarianceType | None = None
    use_t: bool = False
    title: str | None = None
    endog: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.parameters.names

    def kind_for(self, pseudo: bool) -> CovarianceType:
        return self.kind or (HC0 if pseudo else CLASSICAL)


class Span(NamedTuple):
    """What the fitted rows showed of one index's columns: see ``Space``.

    ``triangle`` is kept only if some problem dropped a column.
    """

    measures: Array
    relation: Floats
    triangle: Floats | None


class Columns(NamedTuple):
    """The working columns, in which new rows are predicted: see ``Coordinates``."""

    basis: Basis
    whitener: Floats
    ill_conditioned: Flags
    used: Flags
    origin: Floats
    spans: tuple[Span | None, ...]
    sampled: bool = False  # whether they are orthogonal only in a sample of the rows
    within_strata: bool = False  # whether dependences may hold only up to each stratum's constant

    @property
    def main(self) -> Span:
        assert self.spans[0] is not None
        return self.spans[0]


class Search(NamedTuple):
    """A likelihood's part. ``pseudo`` marks the problems in which it is not a true likelihood,
    and ``sums`` are the family's own. ``trace`` is as ``Maximum`` has it."""

    loglik: Floats
    iterations: Array
    trace: Floats
    information: Floats
    pseudo: Flags
    sums: Floats


class Contrast(NamedTuple):
    """A test to be made on demand: that ``target`` has no part in the range of ``tested``."""

    target: Floats
    tested: Floats
    covariance: Floats
    df: Floats


class ReducedForm(NamedTuple):
    """The excluded instruments' ``coefficients`` in the regressions of the scaled response and of
    each scaled endogenous column on all the instruments. ``used`` marks those that count.

    The first of those regressions has the residual e + V rho, for the others' residuals V.
    ``covariance[a, b]`` is the symmetric part of the coefficients' covariance that goes with the
    residuals a and b among [e, V], or NaN if it was not computed. A coefficient of a scaled column
    times its entry of ``units`` is the user's.
    """

    coefficients: Floats
    used: Flags
    rho: Floats
    covariance: Floats
    df: Floats
    units: Floats


class Instruments(NamedTuple):
    """An instrumental-variables fit's part. The tuples have an entry for each endogenous column,
    but ``conditional`` is empty if there is only one."""

    kappa: Floats
    overid: Contrast
    exogeneity: Contrast
    relevance: tuple[Contrast, ...]
    conditional: tuple[Contrast, ...]
    reduced_form: ReducedForm
    first_stages: tuple[Record, ...]


class Record(NamedTuple):
    """``params``, ``se``, ``kept`` and ``separated`` have an entry for each name.

    ``covariance`` is that of the working parameters ``theta``, in which ``jacobian`` has the
    derivatives of ``params``. ``kept`` is false for a column that was dropped, and ``separated``
    true for a parameter that has no finite estimate. ``left_out`` counts rows by the cause, other
    than missing values, for which they were dropped. For a problem that failed, ``blamed`` has the
    names responsible with their signs, or a ready error.
    """

    status: Array
    params: Floats
    se: Floats
    kept: Flags
    theta: Floats
    jacobian: Floats
    covariance: Covariance
    df_resid: Floats
    tally: Array
    digest: Array
    fault: Array
    columns: Columns | None
    search: Search | None = None
    separated: Flags | None = None
    left_out: dict[str, Array] | None = None
    blamed: Array | None = None
    instruments: Instruments | None = None
    total: Floats | None = None  # the response's mean square, effects included
    effects: Sequence[FactorEffects] = ()
    baseline: Array | None = None  # a Cox model's, as an object for each problem

    @property
    def measures(self) -> Array:
        """Those of the first index's space."""
        assert self.columns is not None
        return self.columns.main.measures

    @property
    def basis(self) -> Basis:
        assert self.columns is not None
        return self.columns.basis


def t_degrees(record: Record, spec: Spec) -> Floats:
    """The degrees of freedom of t statistics; infinite for normal ones."""
    return record.covariance.df if spec.use_t else np.full(len(record.status), np.inf)


def coefficient_degrees(record: Record, spec: Spec) -> Floats:
    """The same with a column for each parameter where they differ, and else with one column."""
    own, shared = record.covariance.coefficient_df, t_degrees(record, spec)[:, None]
    return shared if own is None or not spec.use_t else np.where(np.isnan(own), shared, own)


def degrees_along(record: Record, spec: Spec, gradients: Floats) -> float:
    """For functions with these gradients in theta: the least among the parameters in them."""
    own = coefficient_degrees(record, spec)[0]
    if len(own) == 1:
        return float(own[0])
    kept = np.flatnonzero(record.kept[0])
    axes = record.jacobian[0, kept] / np.hypot.reduce(record.jacobian[0, kept], 1, keepdims=True)
    parts = np.abs(np.linalg.lstsq(axes.T, gradients.T)[0]).max(1)
    return float(own[kept][parts >= _PART * parts.max()].min())


def working_covariance(record: Record, spec: Spec) -> WorkingCovariance:
    """That of the record's first problem."""
    found, indices = record.covariance, spec.parameters.indices
    return WorkingCovariance(
        matrix=found.matrix[0],
        common=indices[0].parameters.stop if indices else 0,
        undefined=None if found.undefined is None else found.undefined[0],
        rank=np.inf if found.n_clusters is None else found.n_clusters[0].min() - 1,
        rounding=None if found.rounding is None else found.rounding[0],
    )


def dropped_names(record: Record, spec: Spec) -> tuple[str, ...]:
    """The first problem's columns that were dropped as collinear."""
    dropped = ~record.kept[0]
    if record.separated is not None:
        dropped &= ~record.separated[0]
    return tuple(name for name, gone in zip(spec.names, dropped, strict=True) if gone)
