"""The rank of the dummies D, and vectors of their null space that tell which rows are identified.

A row's sum of effects is identified if its dummies are orthogonal to the whole null space. One
random vector of that space shows it. For intercepts the algebra is exact, modulo a prime. Varying
slopes are real numbers, whose redundancies hold only to rounding, so they are found numerically,
as are those of intercepts where exact algebra would be slow.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._kernels.linalg.modular import PRIME, null_space, uneven_rows
from ..._kernels.tiles.codes import sort_by
from ..._kernels.tiles.dummies import new_table
from ..._types import Array, Flags, Floats
from ...errors import InputError
from .coupling import Coupling
from .graph import Graph
from .projection import Projection

# Elimination starts with this many rows for each level, in runs, which nearly always settles it.
_ROWS_PER_LEVEL, _RUN = 12, 32
# Elimination fills in where many factors have few rows to a level and are linked at random. Those
# are well connected, so past this many products it gives way to probes, which then cost less.
_PRODUCTS_A_ROW, _LEAST_PRODUCTS = 10, 1e7
MAX_PROBES = 1024
_FIRST_PROBES, _SPARE_PROBES = 4, 2
# A probe's entries are of size one. Its part in the null space is too, and the solver leaves
# errors of at most 1e-6 elsewhere.
_UNSEEN, _PROBE_TOLERANCE = 1e-3, 1e-11


# For each other factor: its free levels, and their values in a random vector of the null space.
Solution = tuple[list[Flags], list[Array]]


class NullSpace(NamedTuple):
    """``exact`` has, by factor, a whole number for each level: D times them is zero modulo PRIME.

    ``drift`` is a real vector with D drift = 0, if there are redundancies beyond those.
    ``pinned`` marks other factors' columns, one for each exact redundancy.
    """

    rank: int
    exact: list[Array]
    pinned: Flags
    drift: Floats | None = None
    inexact: Array | None = None  # other factors' columns, one for each of those redundancies


def _equations(graph: Graph, rows: Array, firsts: Sequence[int]) -> Array:
    """Each of these grouped rows has the same sum of other effects as the row before it."""
    count = len(graph.others)
    equations = np.empty((len(rows), 2 * count), np.int32)
    for j, codes in enumerate(graph.grouped_codes):
        now, before = codes[rows], codes[rows - 1]
        differ = now != before
        equations[:, j] = (now + firsts[j] + 1) * differ - 1
        equations[:, count + j] = (before + firsts[j] + 1) * differ - 1
    return equations


def _first_rows(graph: Graph, wanted: int, generator: np.random.Generator) -> Array:
    """Scattered runs of grouped rows, less those that start a group."""
    total = int(graph.starts[-1])
    runs = np.flatnonzero(generator.random(total // _RUN + 1) * total < wanted)
    rows, first = (runs[:, None] * _RUN + np.arange(_RUN)).ravel(), np.zeros(total + _RUN, bool)
    first[graph.starts], first[total:] = True, True
    return rows[~first[rows]]


def _eliminate(graph: Graph, generator: np.random.Generator) -> Solution | None:
    """For two or more other factors. None if that takes too long.

    A sample of rows comes first. The rows that its solution does not satisfy are then added.
    """
    firsts = np.cumsum([0, *(graph.factors[f].size for f in graph.others)]).tolist()
    used = np.concatenate([graph.counts[f] for f in graph.others]) > 0
    wanted = _ROWS_PER_LEVEL * (firsts[-1] + _RUN)
    rows = _first_rows(graph, wanted, generator)
    budget = max(_PRODUCTS_A_ROW * graph.starts[-1], _LEAST_PRODUCTS)
    while True:
        equations = _equations(graph, rows, firsts)
        entries, starts = sort_by(equations.ravel(), firsts[-1])
        random = generator.integers(PRIME, size=firsts[-1])
        found = null_space(equations, entries, starts, random, budget)
        if found is None:
            return None
        free, values = (np.split(each, firsts[1:-1]) for each in (found[0] & used, found[1]))
        if sum(map(np.count_nonzero, free)) == len(free):  # each factor's constant, and no more
            return free, values
        unmet = np.flatnonzero(uneven_rows(graph.starts, graph.grouped_codes, values))
        if not len(unmet):
            return free, values
        rows = np.concatenate([rows, unmet[:: -(-len(unmet) // len(rows)) if len(rows) else 1]])


def _by_components(graph: Graph, generator: np.random.Generator) -> Solution:
    """The redundancies of each other factor with the main one, which for two factors are all."""
    free, values = [], []
    for f in graph.others:
        roots = graph.links[f].own
        free.append((roots == np.arange(len(roots))) & (graph.counts[f] > 0))
        values.append(generator.integers(PRIME, size=len(roots))[roots])
    return free, values


def _of_intercepts(graph: Graph, solution: Solution, generator: np.random.Generator) -> NullSpace:
    exact = [np.zeros(each.size, np.int64) for each in graph.factors]
    pinned, (free, values) = np.zeros(graph.size, bool), solution
    for i, f in enumerate(graph.others):
        exact[f] += values[i]
        exact[graph.main] -= values[i][graph.first_in_groups(graph.grouped_codes[i])]
        pinned[graph.columns[f]][: len(free[i])] = free[i]
    for f in graph.links.keys() - graph.active:
        link = graph.links[f]
        exact[f] += generator.integers(PRIME, size=len(exact[f]))
        exact[link.partner] -= exact[f][link.partners]
    rank = sum(graph.levels[f] for f in graph.active) - int(np.count_nonzero(pinned))
    return NullSpace(rank, exact, pinned[graph.main_size :])


def _by_probes(graph: Graph, pinned: Flags, generator: np.random.Generator) -> tuple[Array, Floats]:
    """A column for each redundancy that the pinned ones leave, and a random such redundancy.

    For a random x, x - solve(S x) lies in the null space. Probes are added until they outnumber
    the dimensions that they span.
    """
    from scipy.linalg import qr

    whole = Projection(graph).coupling
    assert whole is not None
    masses = whole.masses * ~pinned
    coupling = Coupling(graph, None, whole.inverse, masses)
    probes, reach = _FIRST_PROBES, np.sqrt(masses.mean())
    while True:
        x = generator.standard_normal((len(masses), probes)) * (masses > 0)[:, None]
        squares = np.full(probes, reach**2 * len(masses))
        unseen = x - coupling.solve(coupling.times(x), np.zeros(probes), squares, _PROBE_TOLERANCE)
        count = int((np.linalg.svd(unseen, compute_uv=False) > _UNSEEN).sum())
        if count <= probes - _SPARE_PROBES:
            break
        if probes == MAX_PROBES:
            raise InputError(
                f"The absorbed effects have over {MAX_PROBES - _SPARE_PROBES:,} redundancies that "
                "only a numerical search finds, which is the limit. Absorb fewer factors or "
                "slopes, or keep only the levels that have several rows."
            )
        probes = min(4 * probes, MAX_PROBES)
    drift = new_table(graph.size, 1)
    drift[graph.main_size :, 0] = unseen[:, 0]
    coupling.substitute(np.zeros_like(drift), drift[graph.main_size :], drift[: graph.main_size])
    return qr(unseen.T, mode="r", pivoting=True)[1][:count], drift[:, 0]


def find_null_space(graph: Graph) -> NullSpace:
    generator = np.random.default_rng(0)
    solution = _eliminate(graph, generator) if len(graph.others) > 1 else None
    complete = solution is not None or len(graph.others) <= 1
    found = _of_intercepts(graph, solution or _by_components(graph, generator), generator)
    slopes = sum(int(basis.used.sum()) for basis in graph.bases if basis)
    if complete and not (slopes and graph.others):
        return found._replace(rank=found.rank + slopes)
    columns, drift = _by_probes(graph, found.pinned, generator)
    found = found._replace(rank=found.rank + slopes - len(columns))
    return found._replace(drift=drift, inexact=columns) if len(columns) else found
