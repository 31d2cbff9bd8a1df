"""The measures of a Monte Carlo study, from moments that merge."""

from collections import Counter
from dataclasses import dataclass
from math import comb
from typing import Any, NamedTuple

import numpy as np

from .._types import Floats
from ..analysis.distributions import critical_value
from ..analysis.estimate import Estimate, position_of
from ..analysis.rendering import Table, number
from .batch import Batch

MEASURES = ("bias", "sd", "mean_se", "rmse", "coverage", "rejection")


class Moments(NamedTuple):
    """Per parameter, of the error, the standard error, coverage and rejection: the mean, and
    the sums of the deviations' powers 0 to 4."""

    names: tuple[str, ...]
    truth: Floats
    mean: Floats
    sums: Floats
    failures: Counter[str]


def moments_of(
    batch: Batch, truth: Floats, null: Floats, level: float, failures: Counter[str]
) -> Moments:
    margin = (critical_value(level, batch._df) * batch.se).T
    params = batch.params.T
    error = params - truth[:, None]
    rejected = np.where(np.isnan(null)[:, None], np.nan, np.abs(params - null[:, None]) > margin)
    usable = ~np.isnan(error + margin)
    values = np.where(usable, [error, batch.se.T, np.abs(error) <= margin, rejected], 0)
    count = usable.sum(1)
    mean = values.sum(2) / np.maximum(count, 1)
    gaps = (values - mean[..., None]) * usable
    squares = gaps * gaps
    higher = [
        np.einsum("ijk,ijk->ij", a, b)
        for a, b in ((gaps, gaps), (squares, gaps), (squares, squares))
    ]
    sums = np.array([np.broadcast_to(count, mean.shape), np.zeros_like(mean), *higher])
    return Moments(batch.names, truth, mean, sums, failures)


def _about(moments: Moments, centre: Any) -> Floats:
    gap = moments.mean - centre
    return np.array(
        [sum(comb(p, q) * moments.sums[q] * gap ** (p - q) for q in range(p + 1)) for p in range(5)]
    )


def merge_moments(first: Moments, second: Moments) -> Moments:
    share = second.sums[0] / np.maximum(first.sums[0] + second.sums[0], 1)
    mean = first.mean + share * (second.mean - first.mean)
    sums = _about(first, mean) + _about(second, mean)
    return first._replace(mean=mean, sums=sums, failures=first.failures + second.failures)


def _measures(moments: Moments) -> tuple[Floats, Floats]:
    """Each measure by parameter, and its Monte Carlo error."""
    n = np.where(moments.sums[0, 0] > 1, moments.sums[0, 0], np.nan)
    errors = np.sqrt(moments.sums[2] / (n - 1) / n)

    def root_mean_square(sums: Floats, divisor: Floats) -> tuple[Floats, Floats]:
        root = np.sqrt(sums[2, 0] / divisor)
        spread = np.sqrt(np.maximum(sums[4, 0] / n - (sums[2, 0] / n) ** 2, 0) / n)
        return root, spread / np.where(root > 0, 2 * root, 1)

    sd, rmse = root_mean_square(moments.sums, n - 1), root_mean_square(_about(moments, 0), n)
    bias, mean_se, coverage, rejection = zip(moments.mean + 0 * n, errors, strict=True)
    values, mc_errors = zip(bias, sd, mean_se, rmse, coverage, rejection, strict=True)
    return np.array(values), np.array(mc_errors)


def _cell(measure: Estimate) -> str:
    """Down to the second digit of the Monte Carlo error."""
    if not measure.se > 0:
        return number(measure.estimate)
    places = max(1 - int(np.floor(np.log10(measure.se))), 0)
    if places > 8:
        return f"{measure.estimate:.3e} ({measure.se:.1e})"
    return f"{measure.estimate:.{places}f} ({measure.se:.{places}f})"


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """The result of ``simulate``.

    ``study[estimator, parameter]`` is an Estimate of bias, sd, mean_se, rmse, coverage and
    rejection, whose standard errors are the Monte Carlo errors. They are over the fits that gave
    that parameter and its standard error.
    """

    _moments: dict[str, Moments]
    replications: int
    level: float

    @property
    def failures(self) -> dict[str, dict[str, int]]:
        """By estimator, how many fits failed or dropped a column, and why."""
        return {name: dict(moments.failures) for name, moments in self._moments.items()}

    def __getitem__(self, key: tuple[str, str]) -> Estimate:
        moments = list(self._moments.values())[position_of(key[0], list(self._moments))]
        value, se = (part[:, position_of(key[1], moments.names)] for part in _measures(moments))
        return Estimate(value, se, value - 1.96 * se, value + 1.96 * se, 0.95, names=MEASURES)

    def _rows(self) -> dict[tuple[str, str], tuple[float, int]]:
        """The true value and the number of usable fits."""
        return {
            (estimator, name): (true, int(count))
            for estimator, moments in self._moments.items()
            for name, true, count in zip(
                moments.names, moments.truth, moments.sums[0, 0], strict=True
            )
            if true == true
        }

    def to_frame(self) -> Any:
        """A pandas frame by estimator and parameter. Monte Carlo errors end in _mcse."""
        import pandas as pd

        rows = [
            {
                "estimator": key[0],
                "parameter": key[1],
                "truth": true,
                "failed": self.replications - count,
            }
            | dict(zip(MEASURES, self[key].estimate, strict=True))
            | {f"{name}_mcse": se for name, se in zip(MEASURES, self[key].se, strict=True)}
            for key, (true, count) in self._rows().items()
        ]
        return pd.DataFrame(rows).set_index(["estimator", "parameter"])

    def plot(self, ax: Any = None, *, measure: str = "coverage") -> Any:
        """Draw one measure with its 95% Monte Carlo intervals, and return the matplotlib Axes."""
        from ..analysis.plots import plot_intervals

        found = {": ".join(key): self[key][measure] for key in self._rows()}
        mark = {"coverage": self.level, "rejection": 1 - self.level}.get(measure, 0)
        ax = plot_intervals(ax, found, mark)
        ax.set_xlabel(
            f"{measure} in {self.replications:,} replications, with 95% Monte Carlo intervals"
        )
        return ax

    def _table(self) -> Table:
        rows = self._rows()
        columns = {name: [_cell(self[key][name]) for key in rows] for name in MEASURES}
        failed = {"failed": [self.replications - count for _, count in rows.values()]}
        facts = [("Replications", f"{self.replications:,}"), ("Level", f"{self.level:g}")]
        notes = ["Monte Carlo errors are in brackets."] + [
            f"{name}: {count:,} {reason}"
            for name, why in self.failures.items()
            for reason, count in why.items()
        ]
        return Table([": ".join(key) for key in rows], columns | failed, "Simulation", facts, notes)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()
