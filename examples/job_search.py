"""The job-search model, from the reservation wage to its estimation.

Offers arrive at the rate lambda with log-normal wages, and a searcher takes the first above the
reservation wage w. Spells are then exponential with the hazard lambda (1 - F(w)).
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr

import fastml as fm


class Market(NamedTuple):
    offer_rate: float = 0.5
    mu: float = 2.5
    sigma: float = 0.4
    benefit: float = 2.0
    discount: float = 0.1

    def reservation_wage(self) -> float:
        """The root of w = benefit + (offer_rate / discount) E max(W - w, 0)."""

        def gap(w: float) -> float:
            z = (self.mu - np.log(w)) / self.sigma
            gain = np.exp(self.mu + self.sigma**2 / 2) * ndtr(z + self.sigma) - w * ndtr(z)
            return self.benefit + self.offer_rate / self.discount * gain - w

        return brentq(gap, 1e-9, 1e6, xtol=1e-13)

    def hazard(self) -> float:
        return self.offer_rate * ndtr((self.mu - np.log(self.reservation_wage())) / self.sigma)


def search(market: Market, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each searcher's spell and accepted wage, offer by offer."""
    spells, wages, reservation = np.zeros(n), np.zeros(n), market.reservation_wage()
    while (looking := wages < reservation).any():
        spells[looking] += rng.exponential(1 / market.offer_rate, looking.sum())
        wages[looking] = rng.lognormal(market.mu, market.sigma, looking.sum())
    return spells, wages


def hazards(spells: np.ndarray, rng: np.random.Generator, c: float = 6) -> dict[str, fm.Fit]:
    """The hazard under each of the four ways to observe the spells."""
    leaves = rng.uniform(0, 2 * c, len(spells))
    return {
        "a: exact times": fm.exponential(spells),
        "b: ended by c or not": fm.exponential(spells <= c, observed_at=c),
        "c: censored at c": fm.exponential(np.minimum(spells, c), censor_at=c),
        "d: own censoring times": fm.exponential(
            np.minimum(spells, leaves), event=spells <= leaves
        ),
    }


def structural(spells: np.ndarray, wages: np.ndarray) -> fm.CustomFit:
    """The offer rate and the wage distribution.

    The least accepted wage estimates the reservation wage at the rate n, so it counts as known.
    """
    log_wages = np.log(wages)

    def loglik(theta: np.ndarray) -> np.ndarray:
        offer_rate, mu, sigma = theta
        hazard = offer_rate * np.exp(log_ndtr((mu - log_wages.min()) / sigma))
        density = -(((log_wages - mu) / sigma) ** 2) / 2 - np.log(
            sigma * wages * np.sqrt(2 * np.pi)
        )
        return np.log(offer_rate) + density - hazard * spells

    start = {"offer_rate": 1 / spells.mean(), "mu": log_wages.mean(), "sigma": log_wages.std()}
    return fm.mle(loglik, start)


def main(n: int = 20_000, seed: int = 1) -> tuple[Market, dict[str, fm.Fit], fm.CustomFit]:
    market, rng = Market(), np.random.default_rng(seed)
    spells, wages = search(market, n, rng)
    print(f"{market}\nReservation wage {market.reservation_wage():.3f}")
    print(f"{'True hazard':24}{market.hazard():.4f}")
    fits = hazards(spells, rng)
    for scheme, fit in fits.items():
        print(f"{scheme:24}{fit.params[0]:.4f} (SE {fit.se[0]:.4f})")
    recovered = structural(spells, wages)
    print(f"\n{recovered}")
    return market, fits, recovered


if __name__ == "__main__":
    main()
