"""The rows' exact leverages on absorbed effects: the diagonal of W^(1/2) D (D'WD)^+ D' W^(1/2).

With the main factor's terms u eliminated, a row's leverage is w (u' inv(U'WU) u + r' S^+ r), where
r is what that factor leaves of the row's other dummies.
"""

from typing import Any

import numpy as np

from ..._types import Floats
from ...errors import InputError
from .coupling import Coupling
from .projection import Projection

MAX_OTHER_LEVELS = 10_000  # S^+ is dense: at this size it takes 800 MB and about half a minute
# A pivot of S, scaled to a unit diagonal, is zero below this. Rounding leaves about 1e-13, and a
# chain of as many levels as are allowed has pivots of 1e-4.
_ZERO_PIVOT = 1e-9
_CHUNK = 2**22  # numbers in a dense product


def coupling_inverse(coupling: Coupling) -> Floats:
    """A dense generalised inverse of S, by Cholesky's factorisation with pivoting."""
    from scipy.linalg.lapack import dpotri, dpstrf

    used = np.flatnonzero(coupling.masses > 0)
    if len(used) > MAX_OTHER_LEVELS:
        raise InputError(
            f"Exact leverages allow {MAX_OTHER_LEVELS:,} absorbed effects beside those of the "
            f"largest factor, and this model has {len(used):,}. Use HC1 or clusters."
        )
    scale = coupling.masses[used] ** -0.5
    matrix = coupling.matrix()[used][:, used].toarray()
    matrix *= scale
    matrix *= scale[:, None]
    inverse = np.zeros((len(coupling.masses),) * 2)
    if matrix.diagonal().max(initial=0) > _ZERO_PIVOT:
        factor, pivots, rank, _ = dpstrf(matrix.T, tol=_ZERO_PIVOT, overwrite_a=True)
        kept = pivots[:rank] - 1
        upper = np.triu(dpotri(factor[:rank, :rank], overwrite_c=True)[0])
        upper *= np.outer(scale[kept], scale[kept])
        inverse[np.ix_(used[kept], used[kept])] = upper + np.triu(upper, 1).T
    return inverse


def _entries(matrix: Any, terms: int) -> tuple[Any, Floats]:
    """The columns and values of a sparse matrix that has as many entries in every row."""
    return matrix.indices.reshape(-1, terms), matrix.data.reshape(-1, terms)


def _coupled_forms(coupling: Coupling) -> Floats:
    """r' S^+ r for the grouped rows, where r = d - B'u and B = inv(U'WU) U'WD."""
    graph, inverse = coupling.graph, coupling_inverse(coupling)
    groups, terms, _ = coupling.inverse.shape
    others, main, blocks = coupling.parts(np.ones(groups, bool))
    weighted = main.T if coupling.weights is None else main.T * coupling.weights
    means = blocks @ (weighted.tocsr() @ others)
    columns, d = _entries(others, len(graph.other_terms))
    slots, u = _entries(main, terms)
    forms = np.zeros(len(d))
    for a, b in np.ndindex(d.shape[1], d.shape[1]):
        forms += d[:, a] * d[:, b] * inverse[columns[:, a], columns[:, b]]
    step = max(_CHUNK // (len(inverse) * terms), 1)
    for first in range(0, groups, step):
        last = min(first + step, groups)
        rows = slice(graph.starts[first], graph.starts[last])
        part, slot = means[first * terms : last * terms], slots[rows] - first * terms
        image = part @ inverse
        for a in range(terms):
            across = (image[slot[:, [a]], columns[rows]] * d[rows]).sum(1)
            forms[rows] -= 2 * u[rows, a] * across
            for b in range(terms):
                among = np.ravel(part[a::terms].multiply(image[b::terms]).sum(1))
                forms[rows] += u[rows, a] * u[rows, b] * among[slot[:, 0] // terms]
    return forms


def leverages(projection: Projection) -> Floats:
    """Zero in rows that are not live. With frequencies, it is the sum over a row's copies."""
    graph = projection.graph
    terms = projection.inverse.shape[1]
    level = np.maximum(graph.factors[graph.main].codes, 0)
    u = [1.0 if by is None else by for _, by, _ in graph.terms[:terms]]
    forms = np.zeros(len(level))
    for a, b in np.ndindex(terms, terms):
        forms += u[a] * u[b] * projection.inverse[level, a, b]
    if projection.coupling is not None:
        forms[slice(None) if graph.order is None else graph.order] += _coupled_forms(
            projection.coupling
        )
    return forms * projection.row_weights()
