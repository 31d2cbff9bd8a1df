"""A Monte Carlo study of the exponential hazard under the four ways to observe spells.

Every estimate is consistent and close to normal. What a scheme loses shows in its efficiency
against exact times, which has a closed form.
"""

import numpy as np

import fastml as fm

RATE, C = 0.5, 2.0
LEAVING = 0.25  # the rate of scheme d's own, exponential, censoring times

ESTIMATORS = {
    "a": lambda t, leaves: fm.exponential(t),
    "b": lambda t, leaves: fm.exponential(t <= C, observed_at=C),
    "c": lambda t, leaves: fm.exponential(t, censor_at=C),
    "d": lambda t, leaves: fm.exponential(np.minimum(t, leaves), event=t <= leaves),
}

# A spell's information, over that of an exact time.
EFFICIENCY = {
    "a": 1.0,
    "b": (RATE * C) ** 2 / np.expm1(RATE * C),
    "c": -np.expm1(-RATE * C),
    "d": RATE / (RATE + LEAVING),
}


def study(n: int, replications: int, seed: int = 1) -> fm.Simulation:
    """Its tests are of the true rate, so normality shows as 5% rejected."""

    def draw(rng: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
        return rng.exponential(1 / RATE, (size, n)), rng.exponential(1 / LEAVING, (size, n))

    return fm.simulate(draw, ESTIMATORS, RATE, null=RATE, replications=replications, seed=seed)


def efficiencies(result: fm.Simulation) -> dict[str, float]:
    spread = {scheme: result[scheme, "rate"]["sd"].estimate for scheme in ESTIMATORS}
    return {scheme: (spread["a"] / sd) ** 2 for scheme, sd in spread.items()}


if __name__ == "__main__":
    for n in 25, 100, 1600:
        result = study(n, 20_000)
        print(f"n = {n}\n{result}\n")
    for scheme, found in efficiencies(result).items():
        print(f"Scheme {scheme}: efficiency {found:.3f}, in theory {EFFICIENCY[scheme]:.3f}")
