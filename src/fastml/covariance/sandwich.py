"""The one sandwich: a meat from the rows' scores, between two slices of any model's bread."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._kernels.linalg.cholesky import invert
from .._kernels.passes.factor import merge_faults
from .._kernels.passes.sandwich import independent
from .._types import Array, Flags, Floats
from ..data.block import Block, Source
from ..errors import InputError
from ..solvers.factor import MASS, NOBS, SEEN
from ..solvers.space import Point
from .clusters import cluster_squares, merge_sums, squares_of, sums_of
from .kinds import Kind
from .serial import merge_serial, serial_of


class Meat(NamedTuple):
    """Per problem. ``groups`` counts the clusters of each variable. ``pinned`` projects on the
    rows of leverage one, which ``rows`` names. ``plain`` lacks the clusters' G / (G - 1)."""

    matrix: Floats
    pinned: Floats | None = None
    rows: Array | None = None
    groups: Floats | None = None
    plain: Floats | None = None


def _merge_independent(
    first: Sequence[Any], second: Sequence[Any], offset: int = 0
) -> tuple[Any, ...]:
    pinned = [each[1] for each in (first, second) if each[1] is not None]
    rows = merge_faults(first[2], second[2], offset)
    return first[0] + second[0], sum(pinned) if pinned else None, rows


def _clustered(terms: Sequence[tuple[Floats, Floats]], ways: Sequence[int]) -> Meat:
    """Inclusion and exclusion over the terms, each of which crosses ``ways`` variables."""
    signed = [(-1) ** (count + 1) * meat for (meat, _), count in zip(terms, ways, strict=True)]
    factors = [(groups / np.maximum(groups - 1, 1))[:, None, None] for _, groups in terms]
    groups = np.stack([groups for _, groups in terms[: ways.count(1)]], 1)
    matrix = np.sum([meat * factor for meat, factor in zip(signed, factors, strict=True)], 0)
    return Meat(matrix, groups=groups, plain=np.sum(signed, 0))


def _block_meat(block: Block, point: Point, kind: Kind, tally: Floats, measures: Floats) -> Meat:
    if kind.name == "cluster":
        terms = [cluster_squares(block, point, each) for each in block.clusters]
        return _clustered(terms, [len(each.keys) for each in block.clusters])
    if kind.name == "HAC":
        return Meat(serial_of(block, point, kind.lags, True).meat)
    return Meat(*block.run(independent, _merge_independent, point, kind.power, tally, measures))


def _chunk_summaries(
    points: Sequence[Point], kind: Kind, tally: Floats, measures: Floats, block: Block
) -> tuple[int, list[Any]]:
    if kind.name == "cluster":
        return 0, [sums_of(block, point, each) for point in points for each in block.clusters]
    if kind.name == "HAC":
        return 0, [serial_of(block, point, kind.lags, False) for point in points]
    return block.length, [_block_meat(block, point, kind, tally, measures) for point in points]


def _merge_chunks(
    kind: Kind, first: tuple[int, list[Any]], second: tuple[int, list[Any]]
) -> tuple[int, list[Any]]:
    merges: dict[str, Any] = {"cluster": merge_sums, "HAC": partial(merge_serial, kind.lags)}
    merge = merges.get(kind.name, partial(_merge_independent, offset=first[0]))
    return first[0] + second[0], list(map(merge, first[1], second[1]))


def meats(
    source: Source, points: Sequence[Point], kind: Kind, tally: Floats, measures: Floats
) -> list[Meat]:
    """The meat at each point. A stream is read once for them all."""
    if kind.lags and kind.lags >= tally[:, SEEN].max():
        raise InputError(f"HAC has {kind.lags:,} lags and only {tally[:, SEEN].max():,.0f} rows.")
    if type(source) is Block:
        return [_block_meat(source, point, kind, tally, measures) for point in points]
    task = partial(_chunk_summaries, points, kind, tally, measures)
    summaries = source.reduce(task, partial(_merge_chunks, kind))[1]
    if kind.name == "HAC":
        return [Meat(each.meat) for each in summaries]
    if kind.name != "cluster":
        return [Meat(*each[:3]) for each in summaries]
    count = len(summaries) // len(points)
    return [
        _clustered([squares_of(each, point) for each in own], [len(each.keys) for each in own])
        for point, own in zip(points, zip(*[iter(summaries)] * count, strict=True), strict=True)
    ]


def linear_covariance(kind: Kind, meat: Meat, tally: Floats, df: Floats) -> Floats:
    """In the working basis the bread is the identity over the mass. ``df`` is N - K."""
    factor = (tally[:, MASS] + 1e-150) ** -2  # a failed problem may have no rows
    if kind.name == "HC1":
        factor *= tally[:, NOBS] / np.maximum(df, 1)
    elif kind.name == "cluster":
        factor *= (tally[:, NOBS] - 1) / np.maximum(df, 1)
    return meat.matrix * factor[:, None, None]


def likelihood_covariance(
    kind: Kind, meat: Meat | None, information: Floats, used: Flags, nobs: Floats
) -> Floats:
    if kind.name == "opg" and meat:
        inverse, firmness = invert(meat.matrix, used)
        inverse[firmness < 1e-14] = np.nan
        return inverse
    bread = invert(information, used)[0]
    if meat is None:
        return bread
    covariance = bread @ meat.matrix @ bread
    if kind.name == "HC1":
        df = nobs - used.sum(1)
        covariance *= (nobs / np.where(df > 0, df, np.nan))[:, None, None]
    return covariance
