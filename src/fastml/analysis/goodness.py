"""How well a generalised linear model fits: its residuals, and its gain over constants alone."""

from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

from .._kernels.linalg.status import Status
from .._types import Flags, Floats
from ..data.block import Block, column, offset_of, row_weights
from ..data.faults import other_rows
from ..errors import InputError
from ..families.deviance import Baseline, Glm, Summary
from ..families.layout import parameters_of
from ..families.means import RowOptions
from ..solvers.likelihood import find_maximum
from ..solvers.newton import Limits
from ..solvers.problem import set_up
from ..solvers.starts import default_start
from .distributions import Test, chi2_test, wald_test
from .record import Record, Spec, working_covariance

ResidualKind = Literal["response", "pearson", "deviance"]
_SAME = 1e-9  # the fitted rows give the fit's sums to within this share, in any order


@dataclass(frozen=True, repr=False)
class GoodnessOfFit:
    """The result of ``fit.goodness_of_fit``. A figure that the model does not have is None.

    ``dispersion`` is ``pearson_chi2`` over ``df_resid``. The others are as the fit's own
    attributes describe them.

    Examples
    --------
    >>> round(fm.poisson("numdep ~ educ", wages).goodness_of_fit(wages).dispersion, 1)
    1.4
    """

    deviance: float | None
    null_deviance: float | None
    null_loglik: float | None
    pseudo_r2: float | None
    pearson_chi2: float | None
    df_resid: int
    dispersion: float | None
    overall_test: Test | None

    def __repr__(self) -> str:
        given = [(each.name, getattr(self, each.name)) for each in fields(self)]
        return "\n".join(
            f"{name:<14}{value:,.6g}" if isinstance(value, int | float) else f"{name:<14}{value}"
            for name, value in given
            if value is not None
        )


def glm_of(spec: Spec) -> Glm:
    assert isinstance(spec.family, Glm)
    return spec.family


def summed_baseline(record: Record, spec: Spec) -> Baseline:
    """As much of it as follows from the first pass's sums."""
    assert record.search is not None
    baseline, roles = glm_of(spec).baseline, spec.layout.roles
    summary = Summary(
        sums=record.search.sums[0],
        loglik=float(record.search.loglik[0]),
        extra=float(record.params[0, -1]) if spec.names else np.nan,
        has_offset="offset" in roles or "exposure" in roles,
    )
    deviance, null_deviance, null_loglik = baseline(summary) if baseline else Baseline()
    # A perfect fit's deviance is a difference of sums, which rounding may leave below zero.
    return Baseline(
        deviance and max(deviance, 0.0), null_deviance and max(null_deviance, 0.0), null_loglik
    )


def pseudo_r2(family: Glm, loglik: float, baseline: Baseline) -> float | None:
    own, null = baseline.deviance, baseline.null_deviance
    if not family.continuous:
        own, null = loglik, baseline.null_loglik
    if own is None or null is None:
        return None
    return 1 - own / null if null else np.nan


def overall_test(record: Record, spec: Spec, null_loglik: float | None) -> Test | None:
    """That every index is constant. None if there are no slopes, or too few clusters for them."""
    assert record.columns is not None
    assert record.search is not None
    tested, constants = record.columns.used[0].copy(), not spec.layout.absorbed
    for placed, span in zip(spec.parameters.indices, record.columns.spans, strict=True):
        # Where an index has a constant, its other working columns are orthogonal to that.
        tested[placed.parameters.start] = False
        constants &= span is None or bool(span.measures["has_constant"][0])
    count = int(tested.sum())
    if not count:
        return None
    if constants and null_loglik is not None and not spec.kind_for(record.search.pseudo[0]).robust:
        gain = max(record.search.loglik[0] - null_loglik, 0)
        return chi2_test("Likelihood ratio", 2 * gain, count)
    gradients = np.eye(len(tested))[tested]
    statistic = working_covariance(record, spec).wald(record.theta[0, tested], gradients)
    return None if np.isnan(statistic) else wald_test("Wald test", statistic, count, np.inf)


def row_options(block: Block) -> RowOptions:
    return {role: column(block, role) for role in block.fields if role != "absent"}


def residuals_of(spec: Spec, kind: ResidualKind, index: Floats, rows: RowOptions) -> Floats:
    """With a leading axis of levels if the outcome is one of several, but for the deviance's."""
    family, y = glm_of(spec), rows["response"]
    assert family.moments is not None
    with np.errstate(all="ignore"):
        mean, variance = family.moments(index, rows)
        if mean.ndim == 2:
            y = np.where(y >= 0, y == np.arange(len(mean))[:, None], np.nan)
        if kind == "response":
            return y - mean
        weights = rows.get("weights", 1.0)
        if kind == "pearson":
            return np.where(y == mean, 0, (y - mean) * np.sqrt(weights / variance))
        if family.unit_deviance is None:
            raise InputError(f"This model ({family.title}) has no deviance. Use kind='pearson'.")
        size = np.sqrt(weights * np.maximum(family.unit_deviance(index, rows), 0))
        return size + 0 * y[0] if mean.ndim == 2 else np.sign(y - mean) * size


def _null_model(record: Record, spec: Spec, block: Block, live: Flags) -> tuple[float, Floats]:
    """The highest log-likelihood with constants alone, and those constants."""
    assert record.search is not None
    further = [each._replace(columns=range(0), intercept=True) for each in spec.layout.further]
    layout = replace(spec.layout, columns=(), intercept=True, absorbed=(), further=further)
    outcomes = Block([], {**block.fields, "absent": ~live}, block.length, drop=True)
    problem = set_up(outcomes, spec.family, parameters_of(spec.family, layout))
    sums = record.search.sums
    same = np.allclose(problem.first.sums, sums, _SAME, _SAME * abs(sums).max())
    if problem.status[0] or not same:
        raise other_rows()
    found = find_maximum(problem, default_start(problem, np.ones(1, bool)), Limits())
    # A parameter that runs off, as an inflation may, has left the log-likelihood at its bound.
    if found.status[0] not in (Status.OK, Status.BOUNDARY, Status.UNIDENTIFIED):
        return np.nan, np.full_like(found.maximum.theta[0], np.nan)
    scale = problem.first.basis.weight_scale[0] if "weights" in block.fields else 1
    return float(found.maximum.loglik[0] / scale), found.maximum.theta[0]


def goodness_on(record: Record, spec: Spec, block: Block, index: Floats) -> GoodnessOfFit:
    """From the fitted rows and their indices."""
    assert record.search is not None
    family, rows = glm_of(spec), row_options(block)
    weights = row_weights(block)
    live = (weights > 0) & np.isfinite(rows["response"] + index.sum(0))

    def total(values: Floats) -> float:
        return float(weights[live] @ values[live])

    null_loglik, constants = _null_model(record, spec, block, live)
    baseline = Baseline(null_loglik=null_loglik)
    if family.unit_deviance:
        # An extra parameter keeps its fitted value, so that the two deviances are comparable.
        null_index = index.copy()
        for number, placed in enumerate(spec.parameters.indices):
            if placed.index.regressors or spec.layout.levels:
                null_index[number] = constants[number]
        null_index[0] += offset_of(block)
        with np.errstate(all="ignore"):
            own, null = (total(family.unit_deviance(at, rows)) for at in (index, null_index))
        baseline = Baseline(own, null, null_loglik)
    pearson = residuals_of(spec, "pearson", index, {**rows, "weights": 1.0})
    chi2 = total(pearson**2) if pearson.ndim == 1 else None
    df = int(record.df_resid[0]) + sum(not each.regressors for each in family.indices)
    if "trials" in rows:  # a row without any has no residual to count
        df -= int((live & (rows["trials"] == 0)) @ (rows.get("freq", 1.0) + np.zeros(len(live))))
    return GoodnessOfFit(
        *baseline,
        pseudo_r2=pseudo_r2(family, float(record.search.loglik[0]), baseline),
        pearson_chi2=chi2,
        df_resid=df if pearson.ndim == 1 else int(record.df_resid[0]),
        dispersion=chi2 / df if chi2 is not None and df > 0 else None,
        overall_test=overall_test(record, spec, null_loglik),
    )
