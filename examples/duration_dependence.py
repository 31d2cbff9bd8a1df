"""Unobserved differences between job seekers pass for a hazard that falls with time.

Every searcher here has a constant hazard, as the job-search model says. But offers reach some
faster than others, and those leave first. The ones who remain are ever slower, so the hazard of
the group falls though nobody's own does. A Weibull model reads that as duration dependence. With a
gamma frailty it finds the constant hazard again, and the true effect of a training programme.
"""

import numpy as np
from job_search import Market

import fastml as fm

VARIANCE = 0.8  # of the searchers' unobserved factors on the hazard, whose mean is 1
TRAINING, SCHOOLING = 0.5, 0.15  # the effects on the log hazard
FOLLOW_UP = 36


def survey(n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    trained, schooling = rng.integers(0, 2, n), rng.integers(-4, 5, n)
    unobserved = rng.gamma(1 / VARIANCE, VARIANCE, n)
    hazard = Market().hazard() * np.exp(TRAINING * trained + SCHOOLING * schooling) * unobserved
    spells = rng.exponential(1 / hazard)
    return {
        "months": np.minimum(spells, FOLLOW_UP),
        "hired": spells < FOLLOW_UP,
        "trained": trained,
        "schooling": schooling,
    }


def main(n: int = 20_000, seed: int = 1) -> tuple[fm.DurationFit, fm.DurationFit]:
    data, formula = survey(n, np.random.default_rng(seed)), "months ~ trained + schooling"
    plain = fm.duration(formula, data, event="hired")
    frail = fm.duration(formula, data, event="hired", frailty="gamma")
    print("The Weibull shape is 1 if a searcher's hazard is constant, and less if it falls.\n")
    print(f"{'':16}{'Shape':>16}{'Training ratio':>18}")
    print(f"{'Truth':16}{1:>16.3f}{np.exp(TRAINING):>18.3f}")
    for name, fit in ("Weibull", plain), ("With frailty", frail):
        shape = np.exp(-fit["log_scale"].estimate)
        error, ratio = shape * fit["log_scale"].se, fit.hazard_ratios()["trained"]
        print(f"{name:16}{shape:>8.3f} ({error:.3f}){ratio.estimate:>10.3f} ({ratio.se:.3f})")
    variance = np.exp(frail["log_frailty"].estimate)
    print(f"\nThe frailty's variance is estimated at {variance:.3f}, and it is {VARIANCE}.")
    print(f"\n{fm.lr_test(plain, frail)}")
    return plain, frail


if __name__ == "__main__":
    main()
