"""Least squares for small, complete and well-conditioned problems, in one pass each.

At this size the general method's steps cost more in calls than in arithmetic.
"""

from typing import Any, NamedTuple

import numpy as np

from .._kernels.passes.small import fit_small
from .._types import Flags
from ..analysis.record import Columns, Record, Span, Spec
from ..covariance.base import Covariance
from ..covariance.independent import Heteroskedastic
from ..covariance.kinds import CLASSICAL
from ..data.block import TILE, Block
from ..data.layout import Design
from ..families.family import LEAST_SQUARES
from ..results.parts import Stacked
from .plan import Plan

_MOST_COLUMNS = 16  # beyond which the work on the rows dwarfs what this pass saves
_NO_SANDWICH = -1  # the kernel's power for the classical covariance


def is_small(spec: Spec, block: Block) -> bool:
    """Whether the problems are plain arrays of one tile, with no row options."""
    width, kind = block.rows.width, spec.kind
    if not width < block.length <= TILE or width > _MOST_COLUMNS or len(block.fields) > 1:
        return False
    if spec.family is not LEAST_SQUARES or spec.layout.absorbed:
        return False
    if block.order is not None or block.bounds is not None:
        return False
    for term in block.terms:
        if len(term) > 1 or type(term[0]) is not np.ndarray:
            return False
    return kind is None or kind is CLASSICAL or type(kind) is Heteroskedastic


def small_record(spec: Spec, block: Block) -> tuple[Record, Flags]:
    """The fits, and which of them this method can vouch for."""
    kind = spec.kind
    if isinstance(kind, Heteroskedastic):
        fits = fit_small(block.rows, spec.layout.intercept, kind.power, kind.scaled)
    else:
        fits = fit_small(block.rows, spec.layout.intercept, _NO_SANDWICH, True)
    columns = Columns(
        basis=fits.basis,
        whitener=fits.whitener,
        ill_conditioned=fits.ill_conditioned,
        used=fits.used,
        origin=fits.origin,
        spans=(Span(fits.measures, fits.relation, None),),
    )
    record = Record(
        status=fits.status,
        params=fits.params,
        se=fits.se,
        kept=fits.kept,
        theta=fits.theta,
        jacobian=fits.jacobian,
        covariance=Covariance(fits.covariance, fits.df),
        df_resid=fits.df,
        tally=fits.tally,
        digest=fits.digest,
        fault=fits.fault,
        columns=columns,
    )
    return record, fits.sound


class Small(NamedTuple):
    """The same method as a batch's shortcut."""

    spec: Spec
    result: Any

    @classmethod
    def of(cls, template: Record, design: Design, spec: Spec, plan: Plan[Any]) -> Small:
        return cls(spec, plan.model.result)

    def solve(self, block: Block) -> tuple[Stacked, Flags]:
        record, sound = small_record(self.spec, block)
        return Stacked(record, self.spec, self.result), sound
