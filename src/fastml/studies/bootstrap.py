"""The bootstrap over rows or clusters, as batches of fits that differ only in their frequencies."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from operator import add
from typing import Any

import numpy as np

from .._types import Array, Floats
from ..covariance.clusters import Cluster
from ..data.block import Block, column, complete_rows
from ..data.progress import progress_bar
from ..data.threads import map_merge
from ..errors import ConvergenceError, FastmlWarning, InputError, warn
from ..estimators.batches import CHUNK_VALUES
from ..estimators.options import whole_number
from ..estimators.pipeline import finish
from ..estimators.plan import lay_out, plan_of
from ..results.batch import Batch
from ..results.bootstrap import Bootstrap
from ..results.fit import frozen
from .simulation import streams_of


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


def bootstrap(
    estimator: Callable[..., Any],
    y: Any,
    X: Any = None,
    *,
    draws: int = 999,
    cluster: Any = None,
    seed: Any = None,
    **options: Any,
) -> Bootstrap:
    """Refit ``estimator(y, X, **options)`` to rows or clusters drawn with replacement.

    Parameters
    ----------
    draws
        How many resamples. One that fails, or that drops a column, is left out and counted.
    cluster
        A column name or labels: whole clusters are drawn, and one that comes up m times counts as
        m clusters. The covariance is then clustered too, unless ``vcov`` says otherwise.
        ``vcov=Cluster(ids)`` alone has the same effect.
    seed
        It decides the answer at any number of threads.

    Examples
    --------
    >>> boot = fm.bootstrap(fm.ols, "lwage ~ educ", wages, vcov="HC1", seed=1)
    >>> boot.conf_int(method="studentized")[1].round(2)
    array([0.07, 0.1 ])
    """
    draws, vcov = whole_number(draws, "draws", 2), options.get("vcov")
    if isinstance(vcov, Cluster) and (
        len(vcov.ids) > 1 or (cluster is not None and not np.array_equal(cluster, vcov.ids[0]))
    ):
        raise InputError("The bootstrap draws along one grouping, which the covariance must share.")
    if cluster is not None and vcov is None:
        options["vcov"] = Cluster(cluster)
    plan = plan_of(estimator, y, X, options)
    if plan.kind and plan.kind.orders_rows:
        raise InputError("The bootstrap draws rows independently, so it cannot take HAC.")
    clusters = plan.request.clusters or [cluster] * (cluster is not None)
    plan = plan._replace(request=plan.request._replace(clusters=clusters, progress=False))
    design, spec = lay_out(plan)
    block = design.source
    if not isinstance(block, Block):
        raise InputError("The bootstrap needs data in memory, not a stream or Dask.")
    fit = finish(plan.model, plan.model.solve(design, spec, plan), spec)
    counts = np.where(complete_rows(block), column(block, "freq", 1.0), 0)
    if clusters:
        grouping = block.clusters[0]
        units = (np.bincount(grouping.codes[counts > 0], minlength=grouping.size) > 0).astype(float)
        if units.sum() < 2:
            raise InputError("The bootstrap needs at least two clusters, and there is one.")
    size = (
        1 if design.absorbed else max(CHUNK_VALUES // (block.length * 4 + block.rows.width**2), 1)
    )
    stream = streams_of(seed)
    if fit._record.search:
        plan = plan._replace(options={**plan.options, "start": fit.params})

    with progress_bar(options.get("progress"), draws, "draws") as advance:

        def run(chunk: int) -> list[tuple[Floats, Floats, Array]]:
            count = min(size, draws - chunk * size)
            freq = _multiplicities(stream(chunk), count, units if clusters else counts)
            drawn = [grouping._replace(copies=freq.astype(float))] if clusters else []
            freq = freq[:, grouping.codes] * counts if clusters else freq
            source = replace(
                block,
                fields=block.fields | {"freq": freq},
                problems=count,
                clusters=drawn,
                threads=1,
            )
            batch = Batch(
                [plan.model.solve(design._replace(source=source), spec, plan)],
                spec,
                plan.model.result,
            )
            advance(count)
            return [(batch.params, batch.se, batch.status)]

        parts = map_merge(run, -(-draws // size), add, block.threads)
    params, se, status = map(np.concatenate, zip(*parts, strict=True))
    usable = (np.isnan(params) == np.isnan(fit.params)).all(1)
    failures = dict(Counter(status[~usable].tolist()))
    if usable.sum() < 2:
        raise ConvergenceError(f"Nearly every draw failed: {failures}.")
    if failures:
        warn(
            f"{draws - usable.sum():,} of {draws:,} draws were left out: {failures}.", FastmlWarning
        )
    return Bootstrap(fit, frozen(params[usable]), frozen(se[usable]), failures)
