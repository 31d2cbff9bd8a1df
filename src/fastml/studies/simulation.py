"""Monte Carlo studies in bounded memory."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..analysis.distributions import check_level
from ..analysis.names import find_name
from ..data.progress import progress_bar
from ..data.values import is_record
from ..errors import InputError, listing
from ..estimators.options import whole_number
from ..habits import explained
from ..results.batch import Batch
from ..results.findings import UNNAMED, Finding, Findings, findings_of, stack
from ..results.moments import moments_of
from ..results.parts import Failure
from ..results.simulation import Kept, Row, Simulation, Tally, merge_tallies
from .executors import Streams, run_tasks, streams_of
from .functions import attempt, blame_the_call, counting_warnings, parameters_of, require_function
from .limits import MOST_IN_BATCH, MOST_REPLICATIONS, check_kept, within
from .scenarios import Cell, arguments_of, cells_of, draws_batches, one_by_one

_BATCH = 1000  # data sets: enough to hide the Python work on a batch
_SINGLY = 25  # data sets in a task if they are drawn one at a time, so that workers share a study
_ADVICE = "To call it on one data set at a time, pass vectorized=False."


def _for_cell(given: Any, cell: Cell) -> Any:
    """``truth`` or ``null``, which may be a function of some of the grid's variables."""
    if callable(given):
        parameters = parameters_of(given)
        takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        given = given(**{k: v for k, v in cell.values.items() if takes_all or k in parameters})
    return dict(given) if is_record(given) and hasattr(given, "keys") else given


def _by_name(given: Any, names: Sequence[str], what: str) -> dict[str, float]:
    """A value for each estimate, NaN for one that has none."""
    try:
        if isinstance(given, Mapping):
            known = {find_name(str(key), names): float(value) for key, value in given.items()}
            return {name: known.get(name, np.nan) for name in names}
        values = np.asarray(np.nan if given is None else given, float)
        if not values.ndim or not names:
            return dict.fromkeys(names, float(values.flat[0]))
        return dict(zip(names, map(float, values), strict=True))
    except TypeError, ValueError:
        raise InputError(
            f"{what} needs a number for each of {listing(names)}, or some of them by name."
        ) from None


def _read_singles(results: Sequence[Any], level: float) -> tuple[Findings, Counter[str]]:
    blame_the_call(results)
    each, causes = [], Counter[str]()
    for result in results:
        failed = type(result) is Failure
        each.append({} if failed else findings_of(result, level, stacked=False))
        if failed or (hasattr(result, "collinear") and result.collinear):
            causes[result.label if failed else "collinear"] += 1
    return stack(each), causes


def _read_batch(result: Any, count: int, level: float, name: str) -> tuple[Findings, Counter[str]]:
    if isinstance(result, list) and len(result) == count:
        return _read_singles(result, level)
    found = findings_of(result, level, stacked=True)
    for quantity, parts in found.items():
        if np.shape(parts.pvalue if parts.estimate is None else parts.estimate) != (count,):
            raise InputError(
                f"{name!r} was given {count} data sets, and must return a result for each. "
                + _ADVICE
            )
        spread = (None if part is None else np.broadcast_to(part, count) for part in parts)
        found[quantity] = Finding(*spread)
    if not isinstance(result, Batch):
        return found, Counter()
    return found, Counter(result.status[np.isnan(result.params).any(1)].tolist())


@dataclass(frozen=True)
class Study:
    """All that a worker needs. A task is one batch of one cell."""

    draw: Callable[..., Any]
    estimators: Mapping[str, Callable[..., Any]]
    requests: Mapping[str, Mapping[str, float]]  # each estimator's arguments that have no default
    cells: Sequence[Cell]
    truth: Any
    null: Any
    level: float
    replications: int
    batch_size: int
    in_batches: bool
    vectorized: bool
    keep_draws: bool
    streams: Streams

    @property
    def batches(self) -> int:
        return -(-self.replications // self.batch_size)

    def size_of(self, task: int) -> int:
        return min(self.batch_size, self.replications - task % self.batches * self.batch_size)

    def _data(self, rng: np.random.Generator, count: int, cell: Cell) -> Any:
        if not self.in_batches:
            return [self.draw(rng, **cell.values) for _ in range(count)]
        data = self.draw(rng, count, **cell.values)
        if self.vectorized:
            return data
        other = 2 if count == 1 else 1
        return one_by_one(data, count, lambda: self.draw(rng, other, **cell.values))

    def _apply(self, name: str, data: Any, extras: Mapping[str, Any]) -> Any:
        args, keywords = arguments_of(data)
        unfilled = (key for key, position in self.requests[name].items() if position >= len(args))
        wanted = {key: extras[key] for key in unfilled if key in extras}
        return self.estimators[name](*args, **wanted | keywords)

    def _find(
        self, name: str, data: Any, count: int, extras: Mapping[str, Any]
    ) -> tuple[Findings, Counter[str]]:
        if not self.vectorized:
            results = [attempt(self._apply, name, each, extras) for each in data]
            blame_the_call(results, self.replications)
            return _read_singles(results, self.level)
        try:
            result = self._apply(name, data, extras)
        except Exception as error:
            error.add_note(f"The estimator {name!r} was given {count} data sets at once. {_ADVICE}")
            raise
        return _read_batch(result, count, self.level, name)

    def run(self, task: int) -> Tally:
        place, batch = divmod(task, self.batches)
        cell, count, rng = self.cells[place], self.size_of(task), self.streams(batch)
        data = self._data(rng, count, cell)
        truth, null = _for_cell(self.truth, cell), _for_cell(self.null, cell)
        seed = rng.integers(2**63)  # every estimator gets the same stream, whatever the others use
        tally = Tally({}, Counter(), {})
        for name, requests in self.requests.items():
            own = {"rng": np.random.default_rng(seed)} if "rng" in requests else {}
            found, causes = self._find(name, data, count, cell.values | own)
            if list(found) == [UNNAMED] and isinstance(truth, Mapping) and len(truth) == 1:
                found = {str(*truth): found[UNNAMED]}
            estimates = [key for key, each in found.items() if each.estimate is not None]
            true, tested = _by_name(truth, estimates, "truth"), _by_name(null, estimates, "null")
            if truth is not None and found and all(np.isnan(true.get(key, 0)) for key in found):
                raise InputError(f"truth has none of {listing(found)}, which {name!r} estimates.")
            for key, each in found.items():
                if truth is None or not np.isnan(true.get(key, 0)):
                    row = Row(place, name, key)
                    values = true.get(key, np.nan), tested.get(key, np.nan)
                    tally.moments[row] = moments_of(each, *values, self.level)
                    if self.keep_draws:
                        copies = (
                            None if part is None else np.array(part)
                            for part in each._replace(df=None)
                        )
                        tally.kept[row] = [Kept(batch * self.batch_size, Finding(*copies))]
            tally.failures.update({(place, name, cause): n for cause, n in causes.items()})
        check_kept(self.replications * len(self.cells), len(tally.kept))
        return tally


def _requests(estimator: Callable[..., Any]) -> dict[str, float]:
    """The arguments that have no default, with their positions."""
    return {
        each.name: np.inf if each.kind is each.KEYWORD_ONLY else position
        for position, each in enumerate(parameters_of(estimator).values())
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }


def _check_reported(tally: Tally, named: Mapping[str, Any]) -> None:
    if not tally.moments:
        causes = dict.fromkeys(cause for _, _, cause in tally.failures)
        raise InputError(f"No data set gave a result: {listing(causes) or 'none was returned'}.")
    reported = list({row.parameter for row in tally.moments})
    for what, given in named.items():
        for name, value in given.items() if isinstance(given, Mapping) else ():
            if find_name(str(name), reported) is None and not np.isnan(value):
                raise InputError(f"The study reports no parameter {name!r}, which {what} names.")


@explained
def simulate(
    draw: Callable[..., Any],
    estimators: Mapping[str, Callable[..., Any]],
    truth: Any = None,
    *,
    replications: int = 10_000,
    seed: Any = None,
    level: float = 0.95,
    null: Any = 0.0,
    grid: Mapping[str, Any] | None = None,
    vectorized: bool = True,
    keep_draws: bool = False,
    batch_size: int | None = None,
    threads: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Simulation:
    """Measure the sampling behaviour of some estimators and tests.

    Parameters
    ----------
    draw
        ``draw(rng, size)`` takes a NumPy Generator and a number of data sets, and returns them
        with that leading axis: an array, a tuple of arguments or a dictionary of keywords for the
        estimators. With ``vectorized=False`` it may instead be ``draw(rng)``, for one data set.
    estimators
        By name, functions of what ``draw`` returns. Each returns a fit, a test, a bootstrap or
        ``{name: (estimate, se)}``. One with an argument ``rng`` gets a Generator, and one with an
        argument that the grid names gets that value.
    truth
        The true parameters: one for each, or those to be reported in a dictionary by name. It
        may be a function of the grid's variables. Tests need none.
    replications
        The data sets in each cell of the grid, up to a billion in all.
    seed
        With the batch size, it decides the answer on any threads or executor.
    level
        Of the intervals. Tests have the size 1 - level.
    null
        The values that the estimates are tested against, given as ``truth`` is.
    grid
        Lists of values by name, or dictionaries that label the values. ``draw`` gets each
        combination as keywords.
    vectorized
        Whether an estimator takes a whole batch, as fastml's do. If not, it is called on one data
        set at a time, and on one thread unless ``threads`` or ``executor`` says otherwise.
    keep_draws
        Whether to keep every estimate, for ``study.draws``.
    batch_size
        The data sets in one task, which sets the memory: 1,000, or 25 with ``draw(rng)``.
    executor
        A ``concurrent.futures`` executor or a Dask client to run the tasks.

    Examples
    --------
    >>> def draw(rng, size):
    ...     return rng.normal(3, 1, (size, 20))
    >>> study = fm.simulate(draw, {"mean": fm.normal}, 3.0, seed=1)
    >>> round(study["mean", "mean"]["coverage"].estimate, 2)
    0.95
    """
    cells = cells_of(grid)
    total = within(replications, "replications", 2, MOST_REPLICATIONS)
    within(total * len(cells), "replications times the grid's cells", 2, MOST_REPLICATIONS)
    check_level(level)
    if not isinstance(estimators, Mapping) or not estimators:
        raise InputError("estimators must be a dictionary of functions by name.")
    estimators = {str(name): function for name, function in estimators.items()}
    for name, function in [("draw", draw), *estimators.items()]:
        require_function(function, repr(name))
    check_kept(total * len(cells), len(estimators) * keep_draws)
    in_batches = draws_batches(draw, cells[0], vectorized)
    if vectorized and not in_batches:
        raise InputError("Write draw(rng, size) to draw a batch, or pass vectorized=False.")
    if batch_size is None:
        batch_size = _BATCH if in_batches else _SINGLY
    batch_size = min(whole_number(batch_size, "batch_size"), total)
    if threads is not None:
        threads = whole_number(threads, "threads")
    elif not vectorized and executor is None:
        threads = 1  # a user's function holds Python's lock, and may not be safe on threads
    study = Study(
        draw=draw,
        estimators=estimators,
        requests={name: _requests(function) for name, function in estimators.items()},
        cells=cells,
        truth=truth,
        null=null,
        level=level,
        replications=total,
        batch_size=within(batch_size, "batch_size", 1, MOST_IN_BATCH),
        in_batches=in_batches,
        vectorized=vectorized,
        keep_draws=keep_draws,
        streams=streams_of(seed),
    )
    with progress_bar(progress, total * len(cells), "data sets") as advance, counting_warnings():
        tally = run_tasks(
            study.run,
            study.batches * len(cells),
            merge_tallies,
            threads=threads,
            executor=executor,
            done=lambda task: advance(study.size_of(task)),
        )
    _check_reported(tally, {"truth": _for_cell(truth, cells[0]), "null": _for_cell(null, cells[0])})
    return Simulation(tally, {place: cell.labels for place, cell in enumerate(cells)}, total, level)
