"""Least squares for a batch of small, complete and well-conditioned problems, in one pass each.

The general method fits one problem of the batch, whose record gives what they all have in common.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._kernels.passes.refine import needs_refinement
from .._kernels.passes.small import fit_small
from .._kernels.tiles.scaling import Basis, plain_basis
from .._types import Array, Flags, Floats
from ..analysis.record import Record, Spec
from ..covariance.kinds import CLASSICAL, NAMED
from ..data.block import TILE, Block
from ..data.layout import Design
from ..results.parts import Stacked
from .plan import Plan
from .shared import SAFE, repeated

_FEWEST_PROBLEMS = 128  # to repay the fit of the first
_MOST_COLUMNS = 16  # beyond which the work on the rows dwarfs what this pass saves
_MOST_CONDITION = 20  # whose square leaves Cholesky's method 13 digits
_LEAST_MARGIN = 1e-4  # nearer to an undefined variance, the general method decides
_KINDS = [NAMED[label] for label in ("HC0", "HC1", "HC2", "HC3")]


class Model(NamedTuple):
    """As the kernel's struct of this name has it."""

    constant: int
    level: float
    power: int
    factor: float


class Out(NamedTuple):
    basis: Basis
    whitener: Floats
    theta: Floats
    jacobian: Floats
    covariance: Floats
    params: Floats
    se: Floats
    measures: Array
    tally: Array
    digest: Array
    margin: Floats


def is_small(spec: Spec, block: Block) -> bool:
    dense = all(isinstance(each, np.ndarray) for term in block.terms for each in term)
    known = spec.kind in (None, CLASSICAL, *_KINDS)
    small = block.length <= TILE and block.rows.width <= _MOST_COLUMNS
    return dense and known and small and block.problems >= _FEWEST_PROBLEMS


class Small(NamedTuple):
    template: Record
    spec: Spec
    result: Any
    model: Model

    @classmethod
    def of(cls, template: Record, design: Design, spec: Spec, plan: Plan[Any]) -> Small | None:
        """None unless the model has an intercept, or a constant as its first column."""
        measures, (scale, shift) = template.measures[0], template.basis
        column = int(measures["replaced"])
        found = template.covariance
        doubtful = found.undefined is not None or found.rounding is not None
        if not measures["has_constant"] or column > 1 or doubtful:
            return None
        kind: Any = spec.kind if spec.kind in _KINDS else None
        scaled = kind is None or kind.scaled
        model = Model(
            constant=column,
            level=shift[0, column] / scale[0, column] if column else 1.0,
            power=kind.power if kind else -1,
            factor=template.tally["nobs"][0] / template.df_resid[0] if scaled else 1.0,
        )
        return cls(template, spec, plan.model.result, model) if model.level else None

    def solve(self, block: Block) -> tuple[Stacked, Flags]:
        """The problems, and which of them this method can vouch for."""
        record, width = repeated(self.template, block.problems), block.rows.width
        assert record.columns is not None
        out = Out(
            basis=plain_basis(width, block.problems),
            whitener=np.zeros(record.columns.whitener.shape),
            theta=np.zeros(record.theta.shape),
            jacobian=np.zeros(record.jacobian.shape),
            covariance=np.zeros(record.covariance.matrix.shape),
            params=np.zeros(record.params.shape),
            se=np.zeros(record.params.shape),
            measures=record.measures.copy(),
            tally=record.tally.copy(),
            digest=record.digest.copy(),
            margin=np.zeros(block.problems),
        )
        rows = replace(block).rows
        rows.finite = True  # a value that is not makes its problem's measures NaN
        fit_small(rows, self.model, out)
        measures = out.measures
        sound = (out.margin > _LEAST_MARGIN) & (measures["condition"] < _MOST_CONDITION)
        sound &= (measures["residual"] > SAFE**-2) & (measures["size"] < SAFE)
        sound &= ((out.se > 1 / SAFE) & (out.se < SAFE)).all(1)
        if (refined := needs_refinement(measures, out.tally, width, sound)) is not None:
            sound &= ~refined
        return Stacked(self._record(record, out), self.spec, self.result), sound

    def _record(self, record: Record, out: Out) -> Record:
        assert record.columns is not None
        origin, relation = np.zeros_like(out.theta), np.zeros(out.theta.shape[1])
        origin[:, 0], relation[self.model.constant] = out.basis.response_shift, self.model.constant
        main = record.columns.main._replace(
            measures=out.measures, relation=np.broadcast_to(relation, origin.shape)
        )
        return record._replace(
            params=out.params,
            se=out.se,
            theta=out.theta,
            jacobian=out.jacobian,
            covariance=record.covariance._replace(matrix=out.covariance),
            tally=out.tally,
            digest=out.digest,
            columns=record.columns._replace(
                basis=out.basis, whitener=out.whitener, origin=origin, spans=(main,)
            ),
        )
