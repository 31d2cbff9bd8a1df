"""The variances that a sandwich cannot estimate.

If a combination of the columns varies in one unit alone (a cluster, or else a row), the fit makes
that unit's score zero along it. The sandwich then misses the very error that the combination's
coefficient carries, and is far too small. Such a direction also makes the meat singular, so most
fits are cleared by one Cholesky factorisation. Absorbed effects, instruments and risk sets spread
the scores over the other units, so there the columns themselves are examined.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np

from .._kernels.families.family import GivenScores
from .._kernels.passes.support import suspect_meats
from .._types import Flags, Floats
from ..data.block import Block
from .base import Equations, Meat
from .lone import lone_columns, lone_combinations, mark_moments, sums_beside_effects
from .sums import row_squares

# A variance is zero by construction below this share of the largest. Rounding leaves 1e-16, times
# the square of the columns' condition number.
_ROUNDING = 1e-12
# A meat this small beside the classical variance may be nothing but rounding.
_VANISHING = 1e-8

Moments = Callable[[bytes, int | None], Floats | None]  # for the problems marked, and a grouping


def _scoreless_directions(meat: Floats, used: Flags, units: float, scale: float) -> Floats:
    """Where the columns are not at hand: the directions in which every unit's score is zero,
    unless so few units would leave as many by chance. ``scale`` is the size of a usual meat."""
    values, vectors = np.linalg.eigh(meat[np.ix_(used, used)])
    zero = values <= _ROUNDING * max(values.max(initial=0), _VANISHING * scale)
    zero &= np.count_nonzero(~zero) < units - 1
    directions = np.zeros((np.count_nonzero(zero), len(used)))
    directions[:, used] = vectors[:, zero].T
    return directions


def _classical_size(model: Equations) -> Floats:
    """The largest diagonal entry of the meat that would give the classical covariance."""
    if model.information is not None:
        return np.einsum("bii->bi", model.information).max(1)
    assert model.dispersion is not None
    return model.dispersion / model.bread[:, 0, 0]


def _relative_size(model: Equations, meat: Floats) -> Floats:
    """The largest of the variances over its entry of the bread, were both matrices diagonal."""
    return (np.einsum("bii->bi", meat) * np.einsum("bii->bi", model.bread) * model.used).max(1)


def _rounding(model: Equations, meat: Floats, suspect: Flags, summed: bool) -> Floats:
    """The multiple of the bread below which a variance is zero. Sums of scores may cancel in every
    direction, and their rounding is then judged by the scores themselves."""
    size = _relative_size(model, meat)
    vanishes = suspect & (size < _VANISHING * (1 if model.dispersion is None else model.dispersion))
    if summed and vanishes.any():
        source, point = model.scores[:2]
        rows = row_squares(source, point._replace(active=vanishes))
        size = np.maximum(size, _relative_size(model, rows))
    return np.where(suspect, _ROUNDING * size, 0)


def _has_effects(model: Equations) -> bool:
    return model.absorbed is not None or getattr(model.scores.source, "effects", None) is not None


def _spreads_scores(model: Equations) -> bool:
    """Whether a column that varies in one unit may have scores in the others."""
    return _has_effects(model) or model.columns is not None or model.structural is not None


def _counted(model: Equations) -> Flags:
    """The parameters that have scores. Absorbed effects take the constant's place."""
    used = model.used
    return used & (np.arange(used.shape[1]) > 0) if _has_effects(model) else used


def _suspects(model: Equations, meat: Floats) -> Flags | None:
    point, used = model.scores.point, _counted(model)
    if model.structural is not None and type(model.scores.source) is not Block:
        return point.active  # the columns of a stream cannot be examined row by row
    common = used.shape[1] if len(point.indices) == 1 else int(point.indices[1]["offset"])
    return suspect_meats(meat, model.bread, model.dispersion, used, point.active, common)


def _directions(
    model: Equations, meat: Meat, way: int | None, suspect: Flags | None, moments: Moments
) -> Iterator[tuple[int, Floats]]:
    """Problems, each with rows that span some of what one grouping leaves undefined."""
    if _spreads_scores(model) and type(model.scores.source) is Block:
        yield from lone_columns(model, way)
        if model.absorbed is not None:
            yield from sums_beside_effects(model, way)
    if suspect is None:
        return
    used, matrices = _counted(model), meat.ways[way or 0] if meat.ways else meat.matrix
    problems, scales = np.flatnonzero(suspect).tolist(), _classical_size(model)
    if type(model.scores.point.family) is not GivenScores:
        found = moments(suspect.tobytes(), way)
        if found is not None:
            for p in problems:
                yield p, lone_combinations(model, used[p], found[p], matrices[p], scales[p])
    elif model.columns is None:
        for p in problems:
            units = np.inf if meat.n_clusters is None else meat.n_clusters[p, way or 0]
            yield p, _scoreless_directions(matrices[p], used[p], units, scales[p])


def _examined(
    model: Equations, meat: Meat, suspects: list[Flags | None], grouped: bool, moments: Moments
) -> Meat:
    undefined = meat.undefined
    for way, suspect in enumerate(suspects):
        for problem, directions in _directions(
            model, meat, way if grouped else None, suspect, moments
        ):
            if len(directions):
                undefined = np.zeros_like(meat.matrix) if undefined is None else undefined
                undefined[problem] += directions.T @ directions
    found, rounding = [each for each in suspects if each is not None], None
    if found:
        squares = np.sum(meat.ways or [meat.matrix], 0)
        rounding = _rounding(model, squares, np.logical_or.reduce(found), grouped)
    return meat._replace(undefined=undefined, rounding=rounding)


def with_undefined(models: Sequence[Equations], meats: Sequence[Meat], grouped: bool) -> list[Meat]:
    """The meats of equations on the same columns, with what they leave undefined. The units are
    the clusters of each of a meat's ways if ``grouped``, and else the rows."""
    checked, moments = [], None
    for model, meat in zip(models, meats, strict=True):
        suspects = [_suspects(model, each) for each in meat.ways or (meat.matrix,)]
        if len(suspects) > 1 or suspects[0] is not None or _spreads_scores(model):
            moments = moments or cache(partial(mark_moments, model))
            meat = _examined(model, meat, suspects, grouped, moments)
        checked.append(meat)
    return checked


def without_columns(model: Equations, meat: Meat) -> Meat:
    """One problem's meat with what it leaves undefined, as far as that shows without the rows."""
    units = np.inf if meat.n_clusters is None else meat.n_clusters[0, 0]
    scale = _classical_size(model)[0]
    directions = _scoreless_directions(meat.matrix[0], model.used[0], units, scale)
    return meat._replace(undefined=(directions.T @ directions)[None] if len(directions) else None)
