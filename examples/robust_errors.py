"""Two Monte Carlo studies of least squares on 25 rows.

With normal errors of one variance, t and F tests have exactly their size. With a variance that
grows with a regressor, classical intervals fail, and HC0 to HC3 mend them in turn.
"""

from functools import partial

import numpy as np

import fastml as fm

N = 25
NAMES = ["skewed", "noise"]
TRUTH = {"skewed": 0.0}
X = np.column_stack([np.geomspace(0.2, 5, N), np.cos(np.arange(N))])


def exact_size(replications: int, seed: int = 1) -> dict[str, float]:
    """How often the tests reject a true null at 5%."""
    Y = np.random.default_rng(seed).normal(1, 2, (replications, N))
    batch = fm.fit_many(fm.ols, Y, X, intercept=True)
    return {"t": (batch.pvalues[:, 1] < 0.05).mean(), "F": (batch.f_test.pvalue < 0.05).mean()}


def coverage(replications: int, seed: int = 2) -> fm.Simulation:
    def draw(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
        return 1 + X[:, 0] * rng.standard_normal((size, N)), X

    estimators = {
        vcov: partial(fm.ols, intercept=True, names=NAMES, vcov=vcov)
        for vcov in ("classical", "HC0", "HC1", "HC2", "HC3")
    }
    return fm.simulate(draw, estimators, TRUTH, replications=replications, seed=seed)


if __name__ == "__main__":
    for test, share in exact_size(200_000).items():
        print(f"The {test} test rejects {share:.2%} of true nulls.")
    print(f"\n{coverage(200_000)}")
