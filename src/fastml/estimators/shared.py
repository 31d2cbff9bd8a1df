"""Least squares for many responses on one matrix, by one product with its orthogonal columns.

With U'U = n I, a response y has theta = U'y / n and the residual mean square y'y / n - theta'theta.
That difference cancels as R squared nears one, so such responses are left to Householder's method.
"""

from typing import Any, NamedTuple

import numpy as np

from .._kernels.passes.batched import response_products
from .._kernels.passes.refine import needs_refinement
from .._kernels.tiles.scaling import Basis
from .._types import Array, Flags, Floats
from ..analysis.index import along
from ..analysis.record import Record, Spec
from ..covariance.kinds import CLASSICAL
from ..data.block import Block
from ..data.layout import Design
from ..families.family import LEAST_SQUARES
from ..results.parts import Stacked
from ..solvers.batched import map_arrays
from .plan import Plan

_FEWEST_PROBLEMS = 32  # to repay the making of U
_MOST_VALUES = 2**23  # in U, which is 64 MB
_PANEL = 8  # columns of U that the kernel takes at a time
_LEAST_LEFT = 1e-4  # the residuals' share of y'y, which leaves them about 12 digits
SAFE = 1e100  # responses within this factor of one can be squared as they are


def is_plain_least_squares(spec: Spec, block: Block) -> bool:
    """Whether there are many stacked problems with no weights, offsets or masks."""
    return (
        spec.family is LEAST_SQUARES
        and not spec.endog
        and block.problems >= _FEWEST_PROBLEMS
        and block.bounds is None
        and block.fields.keys() == {"response"}
        and np.ndim(block.fields["response"]) == 2
    )


def is_shared(spec: Spec, block: Block) -> bool:
    """Whether such problems differ in their responses alone, and have classical errors."""
    modest = block.length * block.rows.width <= _MOST_VALUES
    return modest and block.shares_regressors and spec.kind in (None, CLASSICAL)


def is_typical(record: Record) -> bool:
    """Whether one problem is complete, of full rank and well conditioned, to stand for the rest."""
    assert record.columns is not None
    doubtful = record.status[0] or record.columns.ill_conditioned[0] or record.tally["dropped"][0]
    return not doubtful and bool(record.kept.all())


def repeated(record: Record, problems: int) -> Record:
    """A single fit's record for so many problems, with no copy."""

    def view(one: Array) -> Array:  # np.broadcast_to, at a tenth of its cost
        one = np.ascontiguousarray(one)
        return np.ndarray((problems, *one.shape[1:]), one.dtype, one, 0, (0, *one.strides[1:]))

    return map_arrays(view, record)


class Shared(NamedTuple):
    """The fit to one response, its working columns U, and its Jacobian in the user's units."""

    template: Record
    spec: Spec
    result: Any
    columns: Floats
    jacobian: Floats

    @classmethod
    def of(cls, template: Record, design: Design, spec: Spec, plan: Plan[Any]) -> Shared:
        working, block = template.columns, design.source
        assert working is not None and isinstance(block, Block)
        columns = along(template, spec, block, list((working.whitener[0] * working.used[0]).T))
        jacobian = template.jacobian[0] * template.basis.response_scale[0]
        panels = np.pad(columns, [(0, -len(columns) % _PANEL), (0, 0)]).reshape(
            -1, _PANEL, block.length
        )
        return cls(template, spec, plan.model.result, np.ascontiguousarray(panels.mT), jacobian)

    def solve(self, block: Block) -> tuple[Stacked, Flags]:
        """The problems, and which of them this method can vouch for."""
        with np.errstate(all="ignore"):
            return self._solve(block.fields["response"])

    def _solve(self, responses: Any) -> tuple[Stacked, Flags]:
        template, (problems, n) = self.template, responses.shape
        record = repeated(template, problems)
        assert record.columns is not None and record.columns.main is not None
        responses = np.ascontiguousarray(responses, float)
        shift = responses[:, 0] * template.measures["has_constant"][0]
        products, squares, digest = response_products(responses, self.columns, shift)
        theta, mean_square = products[:, : template.theta.shape[1]] / n, squares / n
        residual = mean_square - np.vecdot(theta, theta)
        in_range = (mean_square > SAFE**-2) & (mean_square + shift**2 < SAFE**2)
        sound = in_range & (residual > _LEAST_LEFT * mean_square)

        measures, tally = record.measures.copy(), record.tally.copy()
        measures["residual"] = residual
        measures["total"] = measures["spread"] = mean_square - theta[:, 0] ** 2
        measures["size"] = np.sqrt(mean_square) + np.abs(shift)
        if template.measures["has_constant"][0]:
            tally["response"] = n * (theta[:, 0] + shift)
        else:
            tally["response"] = responses.sum(1)
            measures["spread"] = responses.var(1)
        scale, shifts = (each.copy() for each in record.basis)
        scale[:, -1], shifts[:, -1] = 1, shift
        origin = np.zeros_like(theta)
        origin[:, 0] = shift
        if (refined := needs_refinement(measures, tally, scale.shape[1], sound)) is not None:
            sound &= ~refined

        dispersion = residual / record.df_resid
        unit_errors = np.hypot.reduce(self.jacobian, 1)
        identity = np.diag(record.columns.used[0] * 1.0)
        columns = record.columns._replace(
            basis=Basis(scale, shifts),
            origin=origin,
            spans=(record.columns.main._replace(measures=measures),),
        )
        record = record._replace(
            params=np.einsum("bj,ij->bi", theta + origin, self.jacobian),
            se=np.sqrt(dispersion)[:, None] * unit_errors,
            theta=theta,
            jacobian=np.broadcast_to(self.jacobian, record.jacobian.shape),
            covariance=record.covariance._replace(
                matrix=np.broadcast_to(identity, record.covariance.matrix.shape)
            ),
            tally=tally,
            digest=digest,
            columns=columns,
        )
        return Stacked(record, self.spec, self.result, dispersion), sound
