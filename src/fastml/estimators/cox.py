"""Cox's proportional-hazards model, and the test of its assumption."""

from typing import Any, Literal, Unpack

import numpy as np

from .._types import Array, Floats
from ..analysis.baseline import Baseline
from ..analysis.record import Record, Spec
from ..data.layout import Design
from ..data.strata import Sample
from ..errors import SeparationError
from ..families.stratified import COX
from ..habits import check_choice
from ..results.cox import CoxFit
from ..solvers.partial_likelihood import PartialLikelihood
from ..solvers.runs import Columns
from ..solvers.stratified import columns_of
from ..solvers.sweep import Spells
from .options import LikelihoodOptions
from .pipeline import estimator
from .plan import Plan, make_plan
from .stratified import Comparison, Fitted, strata_of, stratified_model


def _time_type(sample: Sample) -> np.dtype[Any]:
    """The type of the times if that is a short float, and otherwise double."""
    values = sample.block.fields["response"]
    dtype = np.asarray(values[0] if isinstance(values, list) else values).dtype
    return np.dtype(f"f{dtype.itemsize}" if dtype.kind == "f" and dtype.itemsize < 8 else float)


def partial_likelihood(sample: Sample, spec: Spec) -> PartialLikelihood | SeparationError:
    weight, count = sample.weights_and_counts()
    if count is not None:
        weight = count if weight is None else weight * count
    time, event = sample.field("response"), sample.field("event", 1.0)
    if not event.any():
        return SeparationError(
            "No maximum exists: every row is censored, so there is no event to explain. event must "
            "be 1 where a spell ended.",
            list(spec.names),
        )
    spells = Spells(time, event != 0, sample.field("entry"), sample.strata, weight, count)
    return PartialLikelihood(sample.block, sample.live, spells, spec.family is COX["efron"])


def _scores(own: PartialLikelihood, sample: Sample, columns: Columns, theta: Floats) -> Floats:
    scores = own.score_residuals(columns, theta)
    if own.spells.weight is not None:
        scores /= own.spells.weight[:, None]
    if sample.live is None:
        return scores
    table = np.full((sample.block.length, len(theta)), np.nan)
    table[sample.live] = scores
    return table


def _baseline(own: PartialLikelihood, columns: Columns, theta: Floats, keys: Array) -> Baseline:
    spells, hazards = own.spells, own.hazards(columns, theta)
    stratum: Array
    if spells.stratum is None:
        stratum, follow_up = np.zeros(len(hazards.spell), np.int32), spells.time.max(keepdims=True)
    else:
        stratum, follow_up = spells.stratum[hazards.spell], np.full(len(keys), -np.inf)
        np.maximum.at(follow_up, spells.stratum, spells.time)
        # The levels of other problems' strata, and of rows that were dropped, are left out.
        seen = follow_up >= 0
        stratum, follow_up, keys = (np.cumsum(seen) - 1)[stratum], follow_up[seen], keys[seen]
    return Baseline(
        stratum=stratum,
        time=spells.time[hazards.spell],
        log_jump=hazards.log_jump,
        own_share=hazards.own_share,
        variance=hazards.variance,
        mean=hazards.mean,
        follow_up=follow_up,
        keys=keys,
    )


def _complete(record: Record, design: Design, fitted: Fitted) -> Record:
    keys = design.labels["strata"].keys if "strata" in design.labels else np.empty(0)
    baseline, shift = np.full(len(record.status), None, object), np.zeros(len(record.status))
    for number in fitted.succeeded():
        own, columns = fitted.likelihoods[number], columns_of(fitted.solution.space, number)
        found, sample = _baseline(own, columns, record.theta[number], keys), fitted.samples[number]
        assert sample is not None
        baseline[number] = found._replace(time=found.time.astype(_time_type(sample)))
        # The scale of the weights is inside the log of each risk set's sum, too.
        scale = columns.basis.weight_scale[0]
        shift[number] = own.events / scale * np.log(scale)
    assert record.search is not None
    trace = record.search.trace + shift[:, None, None] * [1, 0, 0]
    search = record.search._replace(loglik=record.search.loglik + shift, trace=trace)
    return record._replace(search=search, baseline=baseline)


RISK_SETS = Comparison(
    likelihood=partial_likelihood,
    scores=_scores,
    monotone="They order the events perfectly, as does a level in which no spell ends.",
    complete=_complete,
)
_MODELS = {ties: stratified_model("cox", own, CoxFit, RISK_SETS) for ties, own in COX.items()}


@estimator
def cox(
    y: Any,
    X: Any = None,
    *,
    event: Any = None,
    entry: Any = None,
    strata: Any = None,
    ties: Literal["efron", "breslow"] = "efron",
    **options: Unpack[LikelihoodOptions],
) -> Plan[CoxFit]:
    """Cox's model: the hazard is exp(index) times a baseline that may have any shape.

    A positive coefficient raises the hazard, and so shortens spells. There is no intercept, since
    the baseline takes its place. The data must be in memory.

    Parameters
    ----------
    y, X
        A formula and its data, or times and a matrix with no constant column.
    event
        1 where the spell ended at its time, 0 where it was censored then. By default all ended.
    entry
        The row is at risk only after this time. Regressors that change over a spell are given as
        several rows, each with its own entry and time.
    strata
        Labels, a column name or a list of names. Each stratum has a baseline of its own.
    ties
        The approximation for events at one time. Efron's is the more accurate.
    **options
        As for ``logit``.

    Examples
    --------
    >>> fit = fm.cox("durat ~ priors + age", recid, event="returned")
    >>> round(fit.hazard_ratios()["priors"].estimate, 2)
    1.11
    """
    check_choice("ties", ties, _MODELS)
    roles = {"event": event, "entry": entry}
    if X is None and not isinstance(y, str):  # the baseline alone
        options["intercept"] = True
    labels = {"strata": strata_of(strata, X, options)}
    return make_plan(_MODELS[ties], y, X, options, roles, labels=labels)
