"""A gravity model of trade by Poisson pseudo-likelihood, with three sets of effects.

The flows are simulated, so the true effect of a trade agreement is known. Close pairs are likelier
to sign one, which the pair effects allow for. Small flows are noisier and often zero, which biases
least squares on logs but not Poisson (Santos Silva and Tenreyro 2006, "The log of gravity").
"""

import numpy as np
import pandas as pd

import fastml as fm

COUNTRIES, YEARS, EFFECT = 100, 12, 0.3
FACTORS = "exporter^year + importer^year + exporter^importer"


def flows(seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    exporter, importer, year = np.indices((COUNTRIES, COUNTRIES, YEARS)).reshape(3, -1)
    size = rng.normal(size=(COUNTRIES, 1)) + rng.normal(0, 0.1, (COUNTRIES, YEARS)).cumsum(1)
    closeness = rng.normal(size=(COUNTRIES, COUNTRIES))
    signed = rng.uniform(0, 3 * YEARS, closeness.shape) - 4 * closeness
    agreement = (year >= signed[exporter, importer]).astype(int)
    supply_and_demand = size[exporter, year] + size[importer, year]
    mean = np.exp(supply_and_demand + closeness[exporter, importer] + EFFECT * agreement)
    shipments = rng.poisson(mean)
    trade = rng.gamma(np.maximum(shipments, 1)) * (shipments > 0)
    ids = {"exporter": exporter, "importer": importer, "year": 2000 + year}
    return pd.DataFrame({**ids, "agreement": agreement, "trade": trade})[exporter != importer]


def main() -> tuple[fm.LikelihoodFit, fm.LinearFit]:
    data, by_pair = flows(), fm.Cluster("exporter^importer")
    poisson = fm.poisson(f"trade ~ agreement | {FACTORS}", data, vcov=by_pair)
    logs = fm.ols(f"log(trade) ~ agreement | {FACTORS}", data[data.trade > 0], vcov=by_pair)
    print(poisson, fm.table({"Poisson": poisson, "Logs": logs}, "text"), sep="\n\n")
    gain = poisson.delta(lambda b: 100 * np.expm1(b["agreement"]))
    print(f"\nAn agreement raises trade by {gain.estimate:.1f}% (SE {gain.se:.1f}).")
    print(f"The truth is {100 * np.expm1(EFFECT):.1f}%.")
    return poisson, logs


if __name__ == "__main__":
    main()
