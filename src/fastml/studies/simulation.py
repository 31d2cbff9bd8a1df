"""Monte Carlo studies in bounded memory."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._types import Floats
from ..analysis.distributions import check_level
from ..data.progress import progress_bar
from ..data.threads import map_merge
from ..errors import InputError, listing
from ..estimators.options import whole_number
from ..results.batch import Batch
from ..results.simulation import Moments, Simulation, merge_moments, moments_of


def streams_of(seed: Any) -> Callable[[int], np.random.Generator]:
    """A generator for each chunk of draws, which depends on the seed and the chunk's number."""
    entropy = np.random.default_rng(seed).integers(2**63, size=4).tolist()
    return lambda chunk: np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(chunk,)))


def _values(given: Any, names: tuple[str, ...], what: str) -> Floats:
    """A value per parameter, NaN for one that is not to be reported."""
    if isinstance(given, Mapping):
        values = np.array([given.get(name, np.nan) for name in names], float)
    else:
        values = (
            np.full(len(names), given, float) if np.ndim(given) == 0 else np.asarray(given, float)
        )
    if values.shape != (len(names),) or np.isnan(values).all():
        raise InputError(f"{what} needs a value for each of {listing(names)}, or some by name.")
    return values


def simulate(
    draw: Callable[[np.random.Generator, int], Any],
    estimators: Mapping[str, Callable[..., Any]],
    truth: Any,
    *,
    replications: int = 10_000,
    seed: Any = None,
    level: float = 0.95,
    null: Any = 0.0,
    batch_size: int = 1000,
    threads: int | None = None,
    progress: bool | None = None,
) -> Simulation:
    """Measure the sampling behaviour of some estimators.

    Parameters
    ----------
    draw
        Takes a NumPy Generator and a number of data sets, and returns them with that leading
        axis: an array, a tuple of arguments or a dictionary of keywords for the estimators.
        Several threads may call it at once.
    estimators
        By name, functions of what ``draw`` returns. Inside one, a call of a fastml estimator
        fits the whole batch, as ``fit_many`` would.
    truth
        The true parameters: one for each, or some of them in a dictionary by name.
    replications, batch_size
        The data sets in all, and in one call of ``draw``. Memory depends on the second alone.
    seed
        With the batch size, it decides the answer at any number of threads.
    level
        Of the intervals; tests have the size 1 - level.
    null
        The values that the tests are of, given as ``truth`` is.

    Examples
    --------
    >>> def draw(rng, size):
    ...     return rng.normal(3, 1, (size, 20))
    >>> study = fm.simulate(draw, {"mean": fm.normal}, 3.0, seed=1)
    >>> round(study["mean", "mean"]["coverage"].estimate, 2)
    0.95
    """
    total, size = (
        whole_number(replications, "replications", 2),
        whole_number(batch_size, "batch_size"),
    )
    check_level(level)
    if not isinstance(estimators, Mapping) or not estimators:
        raise InputError("estimators must be a dictionary of functions by name.")
    stream = streams_of(seed)

    def summarize(name: str, estimator: Callable[..., Any], data: Any, count: int) -> Moments:
        batch = (
            estimator(**data)
            if isinstance(data, dict)
            else estimator(*data if isinstance(data, tuple) else (data,))
        )
        if not isinstance(batch, Batch) or len(batch) != count:
            raise InputError(
                f"{name!r} must return the fits of the {count} data sets asked of draw."
            )
        true, tested = _values(truth, batch.names, "truth"), _values(null, batch.names, "null")
        failures = Counter(batch.status[np.isnan(batch.params).any(1)].tolist())
        return moments_of(batch, true, tested, level, failures)

    with progress_bar(progress, total, "data sets") as advance:

        def run(chunk: int) -> list[Moments]:
            count = min(size, total - chunk * size)
            data = draw(stream(chunk), count)
            found = [
                summarize(name, estimator, data, count) for name, estimator in estimators.items()
            ]
            advance(count)
            return found

        threads = threads if threads is None else whole_number(threads, "threads")
        merged = map_merge(
            run, -(-total // size), lambda a, b: list(map(merge_moments, a, b)), threads
        )
    if isinstance(truth, Mapping):
        for name in truth.keys() - {name for each in merged for name in each.names}:
            raise InputError(f"No estimator has the parameter {name!r} that truth names.")
    return Simulation(dict(zip(estimators, merged, strict=True)), total, level)
