"""The sums of columns that a factor's effects explain once a single unit is left out.

That is a question of rank, so the rows' weights have no part in it. Such a sum is explained in
whichever half of the units lacks its own, and so a few rows of each half clear most fits.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._types import Array, Flags, Floats

# A direction is lost with a unit if the others hold less than this share of its squares.
_LOST = 1e-10
# A half of the units rules a direction out if it has this share of the usual squares there.
_PRESENT = 1e-8
# A sample has this many rows for each column and for each of its levels, and then grows.
_ROWS_PER_COLUMN, _ROWS_PER_LEVEL, _GROWTH = 40, 8, 8
_LEAST_ROWS = 512  # with fewer, a sample saves nothing
_MOST_VALUES = 2**24  # in the columns that are held at once, which is 128 MB
_GOLDEN = np.uint32(2654435769)  # 2^32 over the golden ratio, whose multiples have no period

Reader = Callable[[Array, Floats], Floats]  # gives some rows of the columns, times a matrix


def members(codes: Array, size: int) -> Any:
    """The dummies, as a sparse matrix with a row for each level."""
    from scipy import sparse

    n = len(codes)
    return sparse.csc_array((np.ones(n), codes, np.arange(n + 1)), shape=(size, n))


def _absent_from_halves(columns: Floats, levels: Array, units: Array) -> tuple[Flags, Floats]:
    """For each half of the units, the eigenvectors of the products of differences within levels,
    and which of them have no squares. The columns, whose mean squares are near one, have the shape
    (rows, problems, k)."""
    half, products = units.astype(np.uint32) * _GOLDEN >= 2**31, []
    order = np.argsort(levels, kind="stable")
    for rows in order[half[order]], order[~half[order]]:
        paired = np.flatnonzero(np.diff(levels[rows]) == 0)
        differences = (columns[rows[paired + 1]] - columns[rows[paired]]).transpose(1, 0, 2)
        products.append(differences.mT @ differences)
    values, vectors = np.linalg.eigh(np.array(products))
    return values <= _PRESENT * np.maximum(values[..., -1:], len(columns)), vectors


def _sample(levels: Array, size: int, wanted: int) -> Array:
    """About so many rows, of so few of the ``size`` levels that each has several."""
    n, drawn = len(levels), max(wanted, _ROWS_PER_LEVEL * size)
    every = 2 ** int(np.log2(max(min(drawn, n) / wanted, 1)))
    if 2 * drawn > n:
        return np.flatnonzero(levels & (every - 1) == 0)
    rows = np.random.default_rng(0).integers(n, size=drawn)
    return np.sort(rows[levels[rows] & (every - 1) == 0])


def _lost_with_a_unit(columns: Floats, levels: Array, units: Array) -> Floats:
    """Rows that span the directions. Negative units are never left out.

    Without a unit, the products within levels lose those of its rows, and ss'/m for each level,
    where s is the sum of its rows in that level and m counts the level's other rows.
    """
    size, counts = int(levels.max()) + 1, np.bincount(levels)
    means = members(levels, size) @ columns / np.maximum(counts, 1)[:, None]
    within, root = np.linalg.qr(columns - means[levels])
    cells, cell, own = np.unique(
        units.astype(np.int64) * size + levels, return_inverse=True, return_counts=True
    )
    others = np.maximum(counts[cells % size] - own, 1)
    lost = np.concatenate([within, members(cell, len(cells)) @ within / np.sqrt(others)[:, None]])
    owners = np.concatenate([units, cells // size])
    traces = np.bincount(np.maximum(owners + 1, 0), np.einsum("ij,ij->i", lost, lost))[1:]
    found = [np.empty((0, len(root)))]
    for unit in np.flatnonzero(traces > 1 - _LOST):
        # A unit may have far fewer rows than there are columns, so its k by k products are avoided.
        _, roots, vectors = np.linalg.svd(lost[owners == unit], full_matrices=False)
        found.append(vectors[roots**2 > 1 - _LOST])
    return np.linalg.solve(root, np.concatenate(found).T).T


def _growing_samples(live: Flags, levels: Array, size: int, k: int) -> Iterator[Array]:
    """The last is all the live rows."""
    wanted = max(_ROWS_PER_COLUMN * k, _LEAST_ROWS)
    while 2 * wanted < len(live):
        rows = _sample(levels, size, wanted)
        if live[rows].any():
            yield rows[live[rows]]
        wanted *= _GROWTH
    yield np.flatnonzero(live)


def lone_sums(read: Reader, k: int, live: Flags, levels: Array, size: int, units: Array) -> Floats:
    """Orthonormal rows that span the sums of k columns, or none if too many values would have to
    be held. Each sample is read only in the directions that the earlier ones left in doubt."""
    doubtful = np.eye(k)
    for rows in _growing_samples(live, levels, size, k):
        if len(rows) * doubtful.shape[1] > _MOST_VALUES:
            return np.empty((0, k))
        columns = read(rows, doubtful)
        absent, vectors = _absent_from_halves(columns[:, None], levels[rows], units[rows])
        if not absent.any():
            return np.empty((0, k))
        left = np.linalg.qr(vectors.mT[absent].T).Q
        doubtful = doubtful @ left
    found = _lost_with_a_unit(columns @ left, levels[rows], units[rows])
    return np.linalg.qr(doubtful @ found.T).Q.T


def have_lone_sums(columns: Floats, levels: Array, size: int, units: Array) -> Flags:
    """For independent columns of the shape (rows, problems, k), whose mean squares are near one
    within levels."""
    rows = _sample(levels, size, _ROWS_PER_COLUMN * columns.shape[2])
    found = _absent_from_halves(columns[rows], levels[rows], units[rows])[0].any((0, 2))
    for problem in np.flatnonzero(found):
        found[problem] = len(_lost_with_a_unit(columns[:, problem], levels, units)) > 0
    return found
