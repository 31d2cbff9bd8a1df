"""The variance of an average that depends on absorbed effects, as their dummies would give it.

Let D be the dummies, W the rows' information in the index and C that between the index and the
parameters θ. An average has the gradient g in θ, and the derivative r in each row's index. With
P = D (D'WD)⁻¹ D', its gradient with the effects profiled out is g - C'P r, and its variance is

    (g - C'P r)' V (g - C'P r) + r'P r

under the model. For a sandwich, a row's influence is s_θ'v + s [P (r - C v)], where s_θ and s are
its scores in θ and in the index, and v is the bread times the profiled gradient.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .._kernels.passes.rowwise import row_scores
from .._types import Flags, Floats
from ..covariance.base import likelihood_equations
from ..data.block import Block, column, row_weights
from ..data.ids import cross, groupings
from ..data.layout import Bound, Wanted
from ..data.matrices import Columns
from ..data.roles import id_columns
from ..families.layout import index_table
from ..solvers.coordinates import plain_point
from ..solvers.effects.factors import AbsorbedFactor, sample_of
from ..solvers.effects.graph import Graph
from ..solvers.effects.projection import Projection
from ..solvers.objective import given_scores
from .index import INDEX_ROLES, along, linear_maps, summed_gradient
from .record import Record, Spec, working_covariance

_STEP = 1e-5  # of a central difference of the scores, in the index
# At the maximum the effects' Newton step is zero. This is far above what the search leaves.
_CONVERGED = 1e-4


def _scores(spec: Spec, block: Block, index: Floats, live: Flags, shift: float) -> Floats:
    """Each row's unweighted scores in the indices, of which all but the first are constants."""
    left_out = (*INDEX_ROLES, "weights", "freq")
    fields = {role: values for role, values in block.fields.items() if role not in left_out}
    rows = Block([[index[0]]], fields | {"absent": ~live}, block.length, drop=True).rows
    table = index_table([range(1, 2), *[range(0)] * (len(index) - 1)])
    theta = np.array([[shift, 1.0, *index[1:, live.argmax()]]])
    point = plain_point(spec.family.kernel, table, rows.width, theta)
    return np.where(live, np.delete(row_scores(rows, 0, block.length, point).T, 1, 0), 0)


class EffectsVariance:
    """``bound`` has the fitted rows, with their response and clusters, and ``index`` theirs."""

    def __init__(self, record: Record, spec: Spec, bound: Bound, index: Floats) -> None:
        self.record, self.spec, self.block = record, spec, bound.block
        self.live = live = ~np.isnan(index[0])
        self.weights = np.where(live, row_weights(self.block), 0)
        self.scores, up, down = (
            _scores(spec, self.block, index, live, h) for h in (0, _STEP, -_STEP)
        )
        self.information = self.weights * (down - up) / (2 * _STEP)
        crossed = [cross(labels) for labels in bound.absorbed]
        slopes = bound.slopes or [()] * len(crossed)
        factors = [
            AbsorbedFactor(each.codes, each.size, tuple(own))
            for each, own in zip(crossed, slopes, strict=True)
        ]
        self.curvature = np.where(live, np.maximum(self.information[0], np.finfo(float).tiny), 0)
        self.projection = Projection(Graph(factors, sample_of(factors, live)), self.curvature)
        self.clusters = groupings(bound.clusters)
        self.maps = linear_maps(record, spec)

    def projected(self, values: Floats) -> Floats:
        """P times a value for each row."""
        ratio = np.divide(values, self.curvature, np.zeros(len(values)), where=self.live)
        return ratio - self.projection.residuals(ratio[None])[0]

    def has_fitted_rows(self) -> bool:
        """Whether they are as many as the fit's, and the effects maximise their likelihood."""
        count = np.broadcast_to(column(self.block, "freq", 1.0), len(self.live))[self.live].sum()
        step = self.projected(self.weights * self.scores[0])
        length = np.sqrt(self.curvature @ step**2 / self.curvature.sum())
        return bool(count == self.record.tally["nobs"][0] and length < _CONVERGED)

    def standard_error(self, gradient: Floats, rates: Floats) -> float:
        record, spec = self.record, self.spec
        assert record.search is not None and record.columns is not None
        moved = self.projected(rates)
        crossed = (self.information * moved)[:, None]
        profiled = gradient - summed_gradient(record, spec, self.block, crossed)[0]
        kind = spec.kind_for(bool(record.search.pseudo[0]))
        if not kind.robust:
            se = working_covariance(record, spec).standard_errors(profiled)
            return float(np.sqrt(se**2 + rates @ moved))
        scale = record.basis.weight_scale[0]
        rows: Any = None  # the scores come below
        fitted = likelihood_equations(
            rows, record.search.information, record.columns.used, record.tally
        )
        direction = scale * fitted.bread[0] @ profiled
        changes = along(record, spec, self.block, [each.matrix @ direction for each in self.maps])
        changes = np.where(self.live, changes, 0)
        moved = self.projected(rates - (self.information * changes).sum(0))
        influence = (self.scores * changes).sum(0) + self.scores[0] * moved
        rows = replace(self.block, clusters=self.clusters)
        equations = fitted._replace(
            scores=given_scores(rows, np.where(self.live, influence, np.nan)[:, None], scale),
            bread=np.full((1, 1, 1), 1 / scale),
            used=np.ones((1, 1), bool),
            df_resid=record.df_resid,
        )
        variance = kind.estimate(equations).matrix[0, 0, 0]
        undefined = working_covariance(record, spec).nan_if_undefined(profiled)
        return float(np.sqrt(variance) + undefined) if variance >= 0 else np.nan


def effects_variance(
    record: Record, spec: Spec, data: Any, wanted: Wanted, index: Floats
) -> EffectsVariance | None:
    """None unless ``data`` is the fitted frame, with all that the fit's covariance needs."""
    assert record.search is not None
    layout, kind = spec.layout, spec.kind_for(bool(record.search.pseudo[0]))
    recipe: Any = layout.recipe
    is_known = kind.label in ("classical", "HC0", "HC1")
    is_known |= bool(kind.clusters) and getattr(kind, "method", "CR1") == "CR1"
    if isinstance(recipe, Columns) or not is_known or kind.labels or kind.orders_rows:
        return None
    # A Series of ids may have the name of a column, and other values.
    if not all(ids and {*id_columns(ids, recipe.ids)} <= {*recipe.ids} for ids in kind.clusters):
        return None
    roles = {**layout.roles, **wanted.roles}
    frame = recipe.frame_of([data], wanted)
    names = [*recipe.structure.columns, *recipe.ids, *(v for v in roles.values() if type(v) is str)]
    if any(given is None for given in roles.values()) or not all(n in frame.names for n in names):
        return None
    whole = wanted._replace(roles=roles, ids=kind.clusters, response=True)
    found = EffectsVariance(record, spec, recipe.bind([frame], whole, layout), index)
    return found if found.has_fitted_rows() else None
