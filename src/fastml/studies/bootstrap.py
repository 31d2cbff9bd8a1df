"""The bootstrap over rows or clusters.

For one of fastml's estimators, the draws are a batch of fits that differ only in their
frequencies. Any other function is run whole on rows that are really resampled.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import add
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Flags, Floats
from ..analysis.identification import rebased_names, tied_to_dropped
from ..covariance.base import CovarianceType
from ..covariance.clusters import Cluster
from ..data.block import Block, column, complete_rows
from ..data.progress import progress_bar
from ..data.values import joined, numbers
from ..errors import (
    ConvergenceError,
    CovarianceWarning,
    FastmlError,
    FastmlWarning,
    InputError,
    listing,
    warn,
)
from ..estimators.batches import CHUNK_VALUES
from ..estimators.pipeline import finish
from ..estimators.plan import Plan, lay_out, plan_of, planner_of
from ..habits import explained
from ..results.bootstrap import Bootstrap
from ..results.fit import Fit, frozen
from ..results.parts import Singles, Stacked, failure_of
from .executors import run_tasks, streams_of
from .functions import attempt, counting_warnings, names_in, require_function
from .limits import MOST_DRAWS, MOST_KEPT, check_kept, within
from .resampling import Call, Clusters, count_rows, ids_of, resample, same_ids

_VALUES_PER_ROW = 4  # that a draw holds: its picks, their counts and the frequencies
_RUN_WHOLE = 10  # draws in a task for a user's function
_ONE_CLUSTER = "The bootstrap needs at least two clusters, and there is one."


class Draws(NamedTuple):
    """Some draws' estimates and errors, NaN where not identified, and why the others failed."""

    params: Floats
    se: Floats
    failures: Sequence[str] = ()


class Job(NamedTuple):
    """The result on the whole data, and ``run(rng, count)``, which makes up to ``size`` draws."""

    fit: Any
    whole: Singles
    run: Callable[[np.random.Generator, int], Draws]
    size: int
    threads: int | None
    n_clusters: int | None


def _multiplicities(generator: np.random.Generator, draws: int, counts: Floats) -> Array:
    """How often each unit comes up in each draw, where it stands for ``counts`` equal ones."""
    units = np.flatnonzero(counts > 0)
    if counts.max() > 1:
        result = np.zeros((draws, len(counts)))
        result[:, units] = generator.multinomial(
            int(counts.sum()), counts[units] / counts.sum(), draws
        )
        return result
    picks = generator.integers(len(units), size=(draws, len(units)))
    picks = picks if len(units) == len(counts) else units[picks]
    picks += len(counts) * np.arange(draws)[:, None]
    return np.bincount(picks.ravel(), minlength=draws * len(counts)).reshape(draws, -1)


def _draws_of(part: Stacked | Singles, unidentified: Flags) -> Draws:
    params, se = (np.where(unidentified, np.nan, each)[part.ok] for each in (part.params, part.se))
    return Draws(params, se, part.status[~part.ok].tolist())


def _by_frequencies(plan: Plan[Any], cluster: Any) -> Job:
    clusters = plan.request.clusters or [cluster] * (cluster is not None)
    plan = plan._replace(request=plan.request._replace(clusters=clusters, progress=False))
    design, spec = lay_out(plan)
    block = design.source
    if not isinstance(block, Block):
        raise InputError("The bootstrap needs data in memory, not a stream or Dask.")
    record = plan.model.solve(design, spec, plan)
    fit = finish(plan.model, record, spec)
    units = counts = np.where(complete_rows(block), column(block, "freq", 1.0), 0)
    if clusters:
        grouping = block.clusters[0]
        units = (np.bincount(grouping.codes[counts > 0], minlength=grouping.size) > 0).astype(float)
        if units.sum() < 2:
            raise InputError(_ONE_CLUSTER)
    if record.search:
        plan = plan._replace(options={**plan.options, "start": fit.params})

    def run(rng: np.random.Generator, count: int) -> Draws:
        freq = _multiplicities(rng, count, units)
        drawn = [grouping._replace(copies=freq.astype(float))] if clusters else []
        freq = freq[:, grouping.codes] * counts if clusters else freq
        fields = block.fields | {"freq": freq if count > 1 else freq[0]}
        source = replace(block, fields=fields, problems=count, clusters=drawn, threads=1)
        try:
            found = plan.model.solve(design._replace(source=source), spec, plan)
        except FastmlError as error:
            if count > 1:
                raise
            return _draws_of(Singles([failure_of(error)], spec.names), np.zeros(1, bool))
        part = Stacked(found, spec, plan.model.result)
        return _draws_of(part, tied_to_dropped(found, spec, ~record.kept[0]))

    size = CHUNK_VALUES // (block.length * _VALUES_PER_ROW + block.rows.width**2)
    size = 1 if design.absorbed else max(size, 1)
    n_clusters = int(units.sum()) if clusters else None
    return Job(fit, Singles([fit], spec.names), run, size, block.threads, n_clusters)


def _run_whole(estimator: Callable[..., Any], call: Call, cluster: Any) -> Job:
    length = count_rows(call, "The bootstrap")
    clusters, pool = None, None
    if cluster is not None:
        clusters = Clusters.of(cluster, ids_of(cluster, call, length, "cluster"))
        if len(clusters.keys) < 2:
            raise InputError(_ONE_CLUSTER)
    fit = call.run(estimator)
    names = names_in([fit])
    if clusters is None and call.options.get("freq") is not None:
        pool, call = (
            _repeated_rows(call, length),
            call._replace(options={**call.options, "freq": 1}),
        )

    def draw(rng: np.random.Generator) -> Call:
        if clusters is not None:
            return clusters.resample(call, length, rng)
        rows = rng.integers(length, size=length) if pool is None else rng.choice(pool, len(pool))
        return resample(call, length, rows)

    def run(rng: np.random.Generator, count: int) -> Draws:
        results = [attempt(draw(rng).run, estimator) for _ in range(count)]
        unidentified = [_unidentified(result, fit, names) for result in results]
        return _draws_of(Singles(results, names), np.array(unidentified))

    n_clusters = None if clusters is None else len(clusters.keys)
    return Job(fit, Singles([fit], names), run, _RUN_WHOLE, 1, n_clusters)


def _repeated_rows(call: Call, length: int) -> Array:
    """Each row's number, as often as its frequency says."""
    given = call.options["freq"]
    if isinstance(given, str):
        from ..data.frames import as_frame

        given = as_frame(call.table)[given].to_native()
    values, absent = numbers(given, "freq")
    counts = np.broadcast_to(np.nan_to_num(joined(values)), length) * (
        1 if absent is None else ~absent
    )
    within(int(counts.sum()), "The sum of freq", 1, MOST_KEPT)
    return np.repeat(np.arange(length), counts.astype(np.int64))


def _unidentified(result: Any, whole: Any, names: Sequence[str]) -> Flags:
    """The names that mean something else in a draw's fit than in the fit to all the rows."""
    if not (isinstance(result, Fit) and isinstance(whole, Fit)):
        return np.zeros(len(names), bool)
    expected = np.isin(result.names, whole.collinear)
    tied = tied_to_dropped(result._record, result._spec, expected)[0]
    changed = {*np.array(result.names, object)[tied], *rebased_names(whole._spec, result._spec)}
    return np.array([name in changed for name in names])


def _one_grouping(cluster: Any, vcov: Any) -> Any:
    """The ids along which to draw, or None for rows."""
    if not isinstance(vcov, CovarianceType):
        return cluster
    if vcov.orders_rows:
        raise InputError(f"The bootstrap draws rows independently, so it cannot take {vcov.label}.")
    ids = vcov.clusters
    if len(ids) > 1 or (ids and cluster is not None and not same_ids(cluster, ids[0])):
        raise InputError("The bootstrap draws along one grouping, which the covariance must share.")
    return ids[0] if ids else cluster


@explained
def bootstrap[F](
    estimator: Callable[..., F],
    y: Any,
    X: Any = None,
    *,
    draws: int = 999,
    cluster: Any = None,
    seed: Any = None,
    **options: Any,
) -> Bootstrap[F]:
    """Refit ``estimator(y, X, **options)`` to rows or clusters drawn with replacement.

    Parameters
    ----------
    estimator
        One of fastml's, or a function of your own that returns a fit, some numbers or a
        dictionary of them. Yours is run whole on each resample, in which every argument that has
        a value for each row is resampled.
    draws
        How many resamples, up to a million. One that fails is left out and counted. A parameter
        that some draws do not identify has no error.
    cluster
        A column name or labels: whole clusters are drawn, and one that comes up m times counts as
        m clusters. The covariance of fastml's estimators is then clustered too, unless ``vcov``
        says otherwise. ``vcov=Cluster(ids)`` alone has the same effect.
    seed
        It decides the answer at any number of threads.

    Examples
    --------
    >>> boot = fm.bootstrap(fm.ols, "lwage ~ educ", wages, vcov="HC1", seed=1)
    >>> boot.conf_int(method="studentized")[1].round(2)
    array([0.07, 0.1 ])
    """
    draws, streams = within(draws, "draws", 2, MOST_DRAWS), streams_of(seed)
    require_function(estimator, "The estimator")
    if planner_of(estimator) is None:
        job = _run_whole(
            estimator, Call(y, X, options), _one_grouping(cluster, options.get("vcov"))
        )
    else:
        plan = plan_of(estimator, y, X, options)
        cluster = _one_grouping(cluster, plan.kind)
        if cluster is None:  # a likelihood whose terms are whole strata names them as its units
            cluster = plan.options.get("units")
        if cluster is not None and plan.kind is None:
            plan = plan_of(estimator, y, X, options | {"vcov": Cluster(cluster)})
        job = _by_frequencies(plan, cluster)
    check_kept(draws, len(job.whole.names))

    def count(task: int) -> int:
        return min(job.size, draws - task * job.size)

    with progress_bar(options.get("progress"), draws, "draws") as advance, counting_warnings():
        parts = run_tasks(
            lambda task: [job.run(streams(task), count(task))],
            -(-draws // job.size),
            add,
            threads=job.threads,
            executor=None,
            done=lambda task: advance(count(task)),
        )
    return _result(job, parts, draws)


def _result(job: Job, parts: Sequence[Draws], draws: int) -> Bootstrap[Any]:
    params, se = (np.concatenate([part[field] for part in parts]) for field in (0, 1))
    failures = dict(Counter(label for part in parts for label in part.failures))
    causes = ", ".join(f"{count:,} {label}" for label, count in failures.items())
    if len(params) < 2:
        raise ConvergenceError(f"Nearly every draw failed: {causes}.")
    if failures:
        warn(f"{draws - len(params):,} of {draws:,} draws were left out: {causes}.", FastmlWarning)
    names, [estimates], [errors] = job.whole.names, job.whole.params, job.whole.se
    lost = np.isnan(params).any(0) & ~np.isnan(estimates)
    if lost.any():
        warn(
            f"Some draws do not identify {listing(np.array(names, object)[lost])}, as when they "
            "lack a level of a factor, so the bootstrap errors there are NaN.",
            CovarianceWarning,
        )
    return Bootstrap(
        fit=job.fit,
        draws=frozen(params),
        draws_se=frozen(se),
        failures=failures,
        names=names,
        params=frozen(estimates),
        n_clusters=job.n_clusters,
        _fit_se=errors,
    )
