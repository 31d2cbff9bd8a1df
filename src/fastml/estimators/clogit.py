"""The conditional logit, for matched sets, discrete choices and panels."""

from typing import Any, Unpack

import numpy as np

from .._types import Floats
from ..analysis.record import Record, Spec
from ..data.layout import Design
from ..data.strata import Sample
from ..errors import InputError
from ..families.stratified import CONDITIONAL_LOGIT
from ..results.conditional import STRATA, ConditionalFit
from ..solvers.conditional import ConditionalLikelihood, group_rows
from ..solvers.runs import Columns
from .options import LikelihoodOptions
from .pipeline import estimator
from .plan import Plan, make_plan
from .stratified import Comparison, Fitted, strata_of, stratified_model


def _check_whole_strata(sample: Sample) -> None:
    if sample.weights is not None and not sample.constant_in_strata(sample.weights):
        raise InputError(
            "weights differs within a stratum. The conditional likelihood has one term for each "
            "stratum, so its rows must share their weight. For counts of equal rows, use freq=."
        )
    for grouping in sample.block.clusters:
        if not sample.constant_in_strata(sample.take(grouping.codes)):
            raise InputError(
                "A stratum lies in several clusters. The conditional likelihood has one score for "
                "each stratum, so cluster by the strata or by something that holds whole strata."
            )


def conditional_likelihood(sample: Sample, spec: Spec) -> ConditionalLikelihood | InputError:
    _check_whole_strata(sample)
    assert sample.strata is not None
    weights, count = sample.weights_and_counts()
    outcomes = sample.field("response") != 0
    strata = group_rows(sample.strata, outcomes, count, informative=True)
    if not len(strata.sizes):
        return InputError(
            "No stratum has both a 0 and a 1, so there is nothing to compare. strata must label "
            "the matched sets, or the choices, or the units of a panel."
        )
    shared = np.ones(len(strata.sizes)) if weights is None else weights[strata.rows[strata.starts]]
    return ConditionalLikelihood(sample.block, sample.live, strata, outcomes, shared)


def _scores(own: ConditionalLikelihood, sample: Sample, columns: Columns, theta: Floats) -> Floats:
    """Each stratum's score stands in its first row."""
    firsts = own.strata.rows[own.starts]
    scores = own.scores(columns, theta) / own.weights[:, None]
    if (count := sample.weights_and_counts()[1]) is not None:
        # A covariance counts a row's square, or its part in a cluster's sum, once for each copy.
        scores /= count[firsts, None] ** (1 if sample.block.clusters else 0.5)
    table = np.full((sample.block.length, len(theta)), np.nan)
    table[own.block_rows[own.starts]] = scores
    return table


def _counted(own: ConditionalLikelihood, sample: Sample) -> float:
    drawn = sample.drawn
    return len(own.strata.rows) if drawn is None else drawn[own.strata.rows].sum()


def _complete(record: Record, design: Design, fitted: Fitted) -> Record:
    counts = np.zeros(len(record.status), STRATA)
    for number in fitted.succeeded():
        successes = fitted.likelihoods[number].strata.successes
        counts[number] = len(successes), successes.max()
    assert record.search is not None
    sums = counts.view(float).reshape(len(counts), -1)
    return record._replace(search=record.search._replace(sums=sums))


MATCHED_SETS = Comparison(
    likelihood=conditional_likelihood,
    scores=_scores,
    monotone="In no stratum do they rank a 0 above a 1.",
    complete=_complete,
    counted=_counted,
)
_MODEL = stratified_model("clogit", CONDITIONAL_LOGIT, ConditionalFit, MATCHED_SETS)


@estimator
def clogit(
    y: Any, X: Any = None, *, strata: Any = None, **options: Unpack[LikelihoodOptions]
) -> Plan[ConditionalFit]:
    """A logit with an effect for each stratum, by the exact likelihood given each one's total.

    The effects cancel, so the estimates are consistent however small the strata are. Strata whose
    outcomes are all alike say nothing and are dropped. The data must be in memory.

    Parameters
    ----------
    y, X
        A formula and its data, or outcomes of 0 and 1 and a matrix with no constant column.
    strata
        Labels, a column name or a list of names: the matched sets, the choices or the units of a
        panel.
    **options
        As for ``logit``. Weights and clusters must not differ within a stratum.

    Examples
    --------
    >>> chosen = [1, 0, 1, 0, 1, 0, 0, 1]
    >>> fit = fm.clogit(chosen, [1, 0] * 4, strata=[1, 1, 2, 2, 3, 3, 4, 4])
    >>> round(fit.odds_ratios()["x0"].estimate, 6)
    3.0
    """
    if strata is None:
        raise InputError(
            "clogit needs strata=: the matched sets, the choices or the units of a panel. Without "
            "any, use fastml.logit."
        )
    strata = strata_of(strata, X, options)
    labels, drawn_whole = {"strata": strata}, {"units": strata}
    plan = make_plan(_MODEL, y, X, options, settings=drawn_whole, labels=labels, outcome="binary")
    if plan.kind and plan.kind.orders_rows:
        raise InputError(
            "clogit has one score for each stratum, and none by time, so it has no "
            f"{plan.kind.label} covariance. Cluster by the strata."
        )
    return plan
