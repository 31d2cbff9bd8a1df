"""Standard errors of sums over rows, such as marginal effects, that depend on absorbed effects.

A fit does not keep the effects' covariance, but the fitted rows give what one sum needs of it. Let
q be the sum's derivatives in the rows' indices, and v = D (D'WD)^+ D'q under the likelihood's
weights W. With the parameters fixed, the effects' errors move the sum by v's, for the slopes s.
The parameters' errors move it by its gradient, less the part that the effects take back.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Floats
from ..covariance.base import absorbed_by, likelihood_equations
from ..covariance.independent import Heteroskedastic, OuterProduct
from ..covariance.kinds import HC0, recipe_of
from ..covariance.leverage import reweighted
from ..data.block import row_weights
from ..data.ids import cross, groupings
from ..data.layout import Bound
from ..errors import InputError
from ..solvers.effects.factors import factors_from, sample_of
from ..solvers.effects.graph import Graph
from ..solvers.effects.profile import Profile
from ..solvers.effects.projection import Projection
from ..solvers.objective import RowScores, given_scores
from .effects import with_effects
from .fitted import fitted_point
from .index import INDEX_ROLES, indices_of
from .record import Record, Spec, working_covariance

# The rows are the fitted ones if they have the fit's log-likelihood, to within this share of it.
_SAME = 1e-8
_SAME_COVARIANCE = 1e-4  # well above what the search's last, loose projection leaves
_AT_ONCE = 8  # sums in one projection


def anchored_profile(record: Record, spec: Spec, bound: Bound) -> Profile | None:
    """The likelihood with its effects at the fit's maximum, or None if these are other rows."""
    assert record.search is not None
    assert record.columns is not None
    index = indices_of(record, spec, bound.block, checked=False).value[0]
    index = with_effects(index, record, spec, bound, "nan")
    live = ~np.isnan(index)
    fields = {name: v for name, v in bound.block.fields.items() if name != "exposure"}
    clusters = groupings(bound.clusters)
    block = replace(bound.block, fields=fields | {"offset": index}, clusters=clusters)
    factors = factors_from([cross(each) for each in bound.absorbed], bound.slopes)
    if np.count_nonzero(live) != record.tally["live"][0]:
        return None
    scale = record.basis.weight_scale[0] if "weights" in fields else 1
    weights = np.where(live, row_weights(block), 0) * scale
    prior = Projection(Graph(factors, sample_of(factors, live)), weights)
    profile = Profile(block, prior, spec.family.kernel, record.columns)
    theta = np.append(record.theta[0], 0)
    theta[: profile.columns] = 0
    same = profile.settle(theta) and np.isclose(
        profile.anchor.evaluation.loglik[0], record.search.loglik[0] * scale, _SAME
    )
    return profile if same else None


class EffectErrors:
    """For a likelihood with absorbed effects. It raises InputError, with the reason as a clause, if
    ``data`` and the row options ``given`` are not the fitted rows with their outcomes."""

    def __init__(self, record: Record, spec: Spec, data: Any, given: Mapping[str, Any]) -> None:
        assert record.search is not None
        assert record.columns is not None
        self.record, self.spec, self.kind = record, spec, spec.kind_for(record.search.pseudo[0])
        if isinstance(self.kind, OuterProduct) or recipe_of(self.kind) is None:
            raise InputError(f"their {self.kind.label} covariance is not available")
        try:
            needs = [*INDEX_ROLES, "weights", "freq", "trials"]
            bound = spec.layout.rows([data], given, needs, True, self.kind.clusters, unseen="nan")
        except InputError:
            raise InputError("they take the fitted frame, with its outcome") from None
        profile = anchored_profile(record, spec, bound)
        if profile is None:
            raise InputError("they take the fitted frame")
        self.profile, self.live = profile, profile.anchor.projection.graph.live
        if self.kind.robust:
            used, self.scores = profile.coordinates.used, profile.row_scores()
            absorbed = record.tally["nobs"] - used.sum() - record.df_resid
            self.model = likelihood_equations(
                profile.given(self.scores), record.search.information, used, record.tally, absorbed
            )
        if (self.kind.clusters or self.kind.orders_rows) and not self._has_fitted_covariance():
            raise InputError("they take the fitted frame, with its ids and in its order")

    def _has_fitted_covariance(self) -> bool:
        """The likelihood alone does not show that ids, or the order of the rows, have changed."""
        fitted = self.record.covariance.matrix
        gaps = self.kind.estimate(self.model).matrix - fitted
        return bool(np.abs(gaps).max() <= _SAME_COVARIANCE * np.abs(fitted).max())

    def standard_errors(self, slopes: Floats, gradients: Floats) -> Floats:
        """Each sum has a row of ``slopes``, its derivatives in the rows' indices, and a row of
        ``gradients``, those in theta with the effects held fixed."""
        parts = [slice(first, first + _AT_ONCE) for first in range(0, len(slopes), _AT_ONCE)]
        return np.sqrt(np.concatenate([self._variances(slopes[p], gradients[p]) for p in parts]))

    def _variances(self, slopes: Floats, gradients: Floats) -> Floats:
        profile, anchor, count = self.profile, self.profile.anchor, len(slopes)
        slopes = np.ascontiguousarray(np.where(self.live, slopes, 0))
        sums, used = anchor.projection.sums(slopes), profile.coordinates.used
        moved = anchor.projection.fitted(anchor.projection.solve(sums), count)
        net = (gradients - sums[:, :count].T @ anchor.table[:, : profile.size]) * used
        own = working_covariance(self.record, self.spec)
        if not self.kind.robust:
            return own.standard_errors(net) ** 2 + np.einsum("ci,ci->c", moved, slopes)
        model, scores = self.model, self.scores
        influence = net @ model.bread[0] @ scores + moved * anchor.rows[1]
        kind, rows = self.kind, profile.block
        if isinstance(kind, Heteroskedastic) and kind.power:  # the leverages are the model's
            columns = RowScores(rows, fitted_point(self.record, self.spec))
            whole = model._replace(columns=columns, absorbed=absorbed_by(profile))
            kind, rows = HC0, reweighted(whole, kind.power)[0]
        sums_model = model._replace(
            scores=given_scores(rows, influence.T, self.record.basis.weight_scale[0]),
            bread=np.eye(count)[None],
            used=np.ones((1, count), bool),
        )
        variances = np.diagonal(kind.estimate(sums_model).matrix[0])
        return np.where(variances < 0, np.nan, variances) + own.nan_if_undefined(net)
