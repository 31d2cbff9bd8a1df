"""The graph and its projections, against dense linear algebra on explicit dummies."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import close

from fastml._kernels.linalg.modular import PRIME
from fastml.solvers.effects import rank
from fastml.solvers.effects.factors import AbsorbedFactor, drop_singletons, sample_of
from fastml.solvers.effects.graph import Graph
from fastml.solvers.effects.leverage import leverages
from fastml.solvers.effects.projection import Projection
from fastml.solvers.effects.rank import find_null_space


def factor(codes, *slopes):
    return AbsorbedFactor(codes.astype(np.int32), int(codes.max()) + 1, slopes)


def graph_of(factors, live):
    return Graph(factors, sample_of(factors, live))


def dense(factors):
    return np.hstack(
        [np.eye(f.size)[f.codes] * np.c_[by] for f in factors for by in (1.0, *f.slopes)]
    )


def random_factors(rng, rows, sloped):
    """Crossed, nested, additive and disconnected factors, some with too few rows to a level."""
    island = rng.integers(rng.integers(1, 4), size=rows)
    codes = []
    for _ in range(rng.integers(1, 5)):
        size, kind = rng.integers(1, 40), rng.integers(5) if codes else 4
        fresh = rng.integers(size, size=rows) + size * island * rng.integers(2)
        codes.append(codes[-1] // 3 if kind == 0 else codes[0] + codes[-1] if kind == 1 else fresh)
    variables = [rng.normal(size=rows), 0.1 * codes[-1] - 0.3 * codes[0], 0.7 * codes[-1]]
    return [
        factor(each, *(x for x in variables if sloped and rng.random() < 0.3)) for each in codes
    ]


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), sloped=st.booleans(), weighted=st.booleans())
def test_rank_residuals_and_leverages(seed, sloped, weighted):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(20, 250))
    factors, live = random_factors(rng, rows, sloped), rng.random(rows) < rng.choice([0.8, 1])
    weights = live * (rng.exponential(size=rows) + 0.1 if weighted else 1.0)
    graph, root = graph_of(factors, live), np.sqrt(weights)
    left, values, _ = np.linalg.svd(dense(factors) * root[:, None], full_matrices=False)
    basis = left[:, values > 1e-9]
    assert find_null_space(graph).rank == basis.shape[1]
    projection, columns = (
        Projection(graph, weights if weighted else None),
        rng.normal(size=(5, rows)),
    )
    want = columns * root - (columns * root) @ basis @ basis.T
    close(projection.residuals(columns) * root, want, atol=1e-7)
    close(leverages(projection), (basis**2).sum(1), atol=1e-6)


@pytest.mark.once
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6))
def test_the_null_vector_tells_which_rows_are_identified(seed):
    rng = np.random.default_rng(seed)
    factors, live = random_factors(rng, 150, False), np.arange(150) < 100
    factors = [
        f._replace(codes=np.where(live, f.codes, rng.choice(f.codes[:100], 150))) for f in factors
    ]
    exact, D = find_null_space(graph_of(factors, live)).exact, dense(factors)
    identified = np.abs(D - D @ np.linalg.pinv(D[live], 1e-10) @ D[live]).max(1) < 1e-8
    sums = sum(values[f.codes] for values, f in zip(exact, factors, strict=True))
    assert ((sums % PRIME == 0) == identified).all()


@pytest.mark.once
def test_rank_with_thousands_of_redundancies(rng):
    a, b, t = rng.permutation(np.indices((40, 30, 20)).reshape(3, -1), axis=1)
    gravity = [factor(a * 20 + t), factor(b * 20 + t), factor(a * 30 + b)]
    assert find_null_space(graph_of(gravity, a >= 0)).rank == 800 + 600 + 1200 - 90 + 1
    # Age, period and cohort in each of 1,500 regions: 4 + 5 + 8 levels, less 3.
    region, born, year = np.indices((1500, 4, 5)).reshape(3, -1)
    cohorts = [factor(region * 9 + each) for each in (born, year, year - born + 3)]
    assert find_null_space(graph_of(cohorts, region >= 0)).rank == 1500 * 14


@pytest.mark.once
def test_singletons_are_dropped_along_a_chain():
    row = np.arange(1000)
    chain = [factor(np.r_[row // 2, 500, 500, 500]), factor(np.r_[(row + 1) // 2, 500, 500, 500])]
    sample = drop_singletons(chain, sample_of(chain, np.ones(1003, bool)), None)
    assert (sample.singletons, np.flatnonzero(sample.live).tolist()) == (1000, [1000, 1001, 1002])
    held = drop_singletons(chain, sample_of(chain, np.ones(1003, bool)), np.arange(1003) == 10)
    assert held.singletons == 10


@pytest.mark.once
def test_probes_take_over_from_a_slow_elimination(rng, monkeypatch):
    monkeypatch.setattr(rank, "_LEAST_PRODUCTS", 0)
    monkeypatch.setattr(rank, "_PRODUCTS_A_ROW", 0)
    for _ in range(10):
        factors = [factor(codes) for codes in rng.integers(60, size=(3, 130))]
        found = find_null_space(graph_of(factors, np.ones(130, bool)))
        assert found.rank == np.linalg.matrix_rank(dense(factors))
