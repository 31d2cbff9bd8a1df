"""Reproduces the t tests of Table 8.1.1 in Angrist and Pischke's Mostly Harmless Econometrics.

Three of 30 people are treated, to no effect. Their errors have a standard deviation of one, and
the others' have ``sigma``. Robust errors then reject far too often, and taking the larger of the
robust and the conventional error mends much of that.

The book's HC0 errors are 28/30 of its HC1 errors: their means are 0.417 and 0.447 in its first
panel. The usual HC0, which is fastml's, has the square root of that ratio and rejects about one
percentage point less often. This study follows the book.
"""

from functools import partial

import numpy as np
import pandas as pd

import fastml as fm

N, DF = 30, 28
TREATED = np.arange(N) < 3
SIGMAS = [0.5, 0.85, 1.0]
ROBUST = ["HC0", "HC1", "HC2", "HC3"]

# The book's rejection rates at 5% for each sigma, from 25,000 replications.
THEIR_REPLICATIONS = 25_000
PUBLISHED = {
    "classical": [0.257, 0.084, 0.050],
    "HC0": [0.231, 0.202, 0.193],
    "HC1": [0.208, 0.179, 0.171],
    "HC2": [0.164, 0.143, 0.136],
    "HC3": [0.120, 0.104, 0.100],
    "max HC0": [0.171, 0.070, 0.045],
    "max HC1": [0.157, 0.067, 0.044],
    "max HC2": [0.128, 0.057, 0.039],
    "max HC3": [0.097, 0.045, 0.031],
}


def draw(rng: np.random.Generator, size: int, sigma: float) -> np.ndarray:
    return np.where(TREATED, 1, sigma) * rng.standard_normal((size, N))


def t_test(y: np.ndarray, vcovs: list[str]) -> dict[str, tuple]:
    """The estimate, the largest of these errors, and the degrees of freedom."""
    errors = []
    for vcov in vcovs:
        batch = fm.ols(y, TREATED, intercept=True, vcov="HC1" if vcov == "HC0" else vcov)
        errors.append(batch.se[:, 1] * (DF / N if vcov == "HC0" else 1))
    return {"treated": (batch.params[:, 1], np.max(errors, 0), DF)}


def study(replications: int, seed: int = 1) -> fm.Simulation:
    estimators = {vcov: partial(t_test, vcovs=[vcov]) for vcov in ["classical", *ROBUST]}
    estimators |= {f"max {vcov}": partial(t_test, vcovs=["classical", vcov]) for vcov in ROBUST}
    grid = {"sigma": SIGMAS}
    return fm.simulate(
        draw, estimators, {"treated": 0}, grid=grid, replications=replications, seed=seed
    )


def compare(result: fm.Simulation) -> pd.DataFrame:
    """Both rates, and their gap in units of the two studies' joint Monte Carlo error."""
    ours = result.to_frame().droplevel("parameter")
    theirs = pd.DataFrame(PUBLISHED, SIGMAS).stack().to_numpy()
    error = np.sqrt(ours.rejection_mcse**2 + theirs * (1 - theirs) / THEIR_REPLICATIONS)
    gap = (ours.rejection - theirs) / error
    return pd.DataFrame({"fastml": ours.rejection, "published": theirs, "gap": gap})


if __name__ == "__main__":
    print(compare(study(200_000)).round(3))
