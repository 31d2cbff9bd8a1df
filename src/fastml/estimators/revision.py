"""A fit with another covariance, from its rows and with no new search."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..analysis.effect_errors import anchored_profile
from ..analysis.fitted import fitted_point, with_covariance
from ..analysis.index import indices_of
from ..analysis.record import Record, Spec
from ..covariance.base import CovarianceType, Equations, Method, absorbed_by, likelihood_equations
from ..covariance.kinds import kind_of
from ..data.block import Block
from ..data.faults import other_rows
from ..data.ids import cross, groupings
from ..data.layout import Bound, Design, Request
from ..errors import InputError
from ..results.conditional import ConditionalFit
from ..results.cox import CoxFit
from ..results.failures import NOT_A_LIKELIHOOD, failure, warn_of_undefined
from ..results.instrumental import FirstStageFit, IVFit
from ..results.likelihood import LikelihoodFit
from ..results.linear import LinearFit
from ..results.revision import revised
from ..solvers.first_pass import first_pass_in
from ..solvers.objective import RowScores, evaluate_at, given_scores
from .clogit import MATCHED_SETS
from .cox import RISK_SETS
from .instrumental import METHODS
from .linear import OLS
from .plan import Model, Plan
from .stratified_rows import refitted

# Rows are the fitted ones if they give the same fit to within this share. Another order of the
# rows, or of an iterative projection, changes it by 1e-10 at most.
_SAME = 1e-8

Data = Sequence[Any]
Options = Mapping[str, Any]


def _other_rows(kind: CovarianceType) -> InputError:
    ids = ", with an id in every row that was fitted" if kind.clusters else ""
    return other_rows(ids)


def _checked_kind(vcov: Any, spec: Spec, method: Method) -> CovarianceType:
    kind = kind_of(vcov)
    kind.check(spec.title or spec.family.title, method, spec.layout.roles)
    return kind


def _rows(spec: Spec, kind: CovarianceType, data: Data, rows: Options) -> Bound:
    layout = spec.layout
    bound = layout.rows(data, rows, [*layout.roles], True, kind.clusters, fitted=True, unseen="nan")
    if len(bound.absorbed) != len(layout.absorbed):
        raise InputError(f"The fit absorbed {len(layout.absorbed)} factors, so pass absorb= too.")
    return bound._replace(block=replace(bound.block, clusters=groupings(bound.clusters)))


def _finished(fit: Any, record: Record, kind: CovarianceType) -> Any:
    spec = fit._spec._replace(kind=kind.without_rows())
    if record.status[0]:
        raise failure(record, spec)
    warn_of_undefined(record, spec)
    return type(fit)(record, spec)


def _same_regression(new: Record, old: Record) -> bool:
    if new.tally["nobs"][0] != old.tally["nobs"][0] or (new.kept != old.kept).any():
        return False
    sizes = [
        np.sqrt([each.measures["residual"][0], each.measures["total"][0]])
        / each.basis.response_scale[0]
        for each in (new, old)
    ]
    # How far each coefficient moves if the fit moves by the response's own spread.
    reach = np.abs(old.jacobian[0]).max(1) * np.sqrt(old.measures["total"][0])
    gaps = np.abs(new.params - old.params)[0] > _SAME * (reach + np.abs(old.params[0]))
    return not gaps.any() and bool(np.allclose(sizes[0], sizes[1], 0, _SAME * sizes[1].max()))


@revised.register
def _of_least_squares(fit: LinearFit, vcov: Any, data: Data, rows: Options) -> LinearFit:
    """There is no search to spare, and the covariance needs the same projections as the fit."""
    old, spec = fit._record, fit._spec
    model: Model[Any] = OLS
    if isinstance(fit, FirstStageFit):
        raise InputError(
            "Give the covariance to the fit with instruments, and take its first stage."
        )
    if isinstance(fit, IVFit):
        model = next(each for each in METHODS.values() if each.title == spec.title)
    kind = _checked_kind(vcov, spec, model.method)
    bound = _rows(spec, kind, data, rows)
    absorbed = [cross(each) for each in bound.absorbed]
    dropped = old.left_out and old.left_out.get("singletons", [0])[0]
    plan = Plan(model, None, None, Request({}), kind, {"singletons": "drop" if dropped else "keep"})
    design = Design(bound.block, spec.layout, absorbed, slopes=bound.slopes)
    new = model.solve(design, spec._replace(kind=kind.without_rows()), plan)
    if not new.status[0] and not _same_regression(new, old):
        raise _other_rows(kind)
    new.tally[["dropped", "gaps"]] = old.tally[["dropped", "gaps"]]
    return _finished(
        fit, new._replace(params=old.params, digest=old.digest, left_out=old.left_out), kind
    )


def _equations(record: Record, scores: RowScores, **parts: Any) -> Equations:
    assert record.search is not None and record.columns is not None
    model = likelihood_equations(
        scores, record.search.information, record.columns.used, record.tally
    )
    return model._replace(df_resid=record.df_resid, df_clustered=record.df_resid, **parts)


def _sum_over_rows(record: Record, spec: Spec, kind: CovarianceType, block: Block) -> Equations:
    assert record.search is not None
    if record.separated is not None and record.separated.any():
        block = block.without_rows({0: np.isnan(indices_of(record, spec, block).value.sum(0))})
    point = fitted_point(record, spec)
    first = first_pass_in(record.basis, spec.family.kernel, block)
    if first.fault["reason"][0] or first.tally["nobs"][0] != record.tally["nobs"][0]:
        raise _other_rows(kind)
    scale = record.basis.weight_scale if "weights" in spec.layout.roles else 1
    if not np.isclose(evaluate_at(block, point, 0).loglik / scale, record.search.loglik, _SAME)[0]:
        raise _other_rows(kind)
    return _equations(record._replace(tally=first.tally), RowScores(block, point))


def _with_effects(record: Record, spec: Spec, kind: CovarianceType, bound: Bound) -> Equations:
    profile = anchored_profile(record, spec, bound)
    if profile is None:
        raise _other_rows(kind)
    return _equations(
        record,
        profile.given(profile.row_scores()),
        columns=RowScores(profile.block, fitted_point(record, spec)),
        absorbed=absorbed_by(profile),
    )


def _within_strata(fit: Any, kind: CovarianceType, data: Data, rows: Options) -> Equations:
    record, spec = fit._record, fit._spec
    model = RISK_SETS if isinstance(fit, CoxFit) else MATCHED_SETS
    if model is MATCHED_SETS and kind.orders_rows:
        raise InputError(f"clogit has no {kind.label} covariance. Cluster by the strata.")
    likelihood, sample, columns = refitted(model, record, spec, data, rows, kind.clusters)
    table = model.scores(likelihood, sample, columns, record.theta[0])
    scores = given_scores(sample.block, table, record.basis.weight_scale[0])
    return _equations(record, scores, columns=RowScores(sample.block, fitted_point(record, spec)))


@revised.register
def _of_likelihood(fit: LikelihoodFit, vcov: Any, data: Data, rows: Options) -> LikelihoodFit:
    record, spec = fit._record, fit._spec
    kind = _checked_kind(vcov, spec, "maximum likelihood")
    if fit._pseudo and not kind.robust:
        raise InputError(NOT_A_LIKELIHOOD)
    if isinstance(fit, CoxFit | ConditionalFit):
        model = _within_strata(fit, kind, data, rows)
    elif spec.layout.absorbed:
        model = _with_effects(record, spec, kind, _rows(spec, kind, data, rows))
    else:
        model = _sum_over_rows(record, spec, kind, _rows(spec, kind, data, rows).block)
    covariance = kind.without_rows().estimate(model)
    return _finished(fit, with_covariance(record, covariance), kind)
