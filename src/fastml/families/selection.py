"""Heckman's selection model. Its indices are the mean m, the probit's g, log sigma, atanh rho."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from .._kernels.families.laws import log_curve
from .._kernels.families.selection import SelectedRows, Selection
from .._types import Flags, Floats
from ..errors import ConvergenceError, FastmlError, InputError, SeparationError, listing
from .deviance import Glm, Moments
from .family import MAIN, Index, Setup
from .glm import ROUGH
from .means import (
    RowOptions,
    Smooth,
    exp_mean,
    identity,
    of_one_index,
    probability,
    product,
    quantile,
    total,
)

# Values of atanh rho on each side of 0. They reach 0.9993, from where a search goes on.
# Peaks have been seen as little as 0.4 from the valley beside them, so the steps are half that.
_GRID = 0.2, 0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 1.8, 2.2, 2.8, 4.0
# Large data are profiled on about this many rows, which show the height a row to about 1e-3.
_PROFILE_ROWS = 20_000
# A sample's lead in log-likelihood that is beyond its noise: half the square of 5 standard errors.
_CLEAR_LEAD = 12.5
# Peaks are compared to this accuracy in the indices, which leaves 1e-10 a row in their heights.
_FINE = 1e-5

_selected = partial(probability, "normal", which=1)


def _conditional(index: Floats, rows: RowOptions, order: int) -> Smooth:
    """m + rho sigma lambda(g), with the inverse Mills ratio lambda = phi / Phi."""
    _, ratio, slope = log_curve("normal", "lower", index[1])
    bend = -slope * (index[1] + ratio) - ratio * (1 + slope)
    rho = np.tanh(index[3])
    mills = of_one_index(index, 1, order, ratio, slope, bend)
    correlation = of_one_index(index, 3, order, rho, 1 - rho**2, -2 * rho * (1 - rho**2))
    covariance = product(correlation, exp_mean(index, rows, order, which=2))
    return total(identity(index, rows, order), product(covariance, mills))


def _observed(index: Floats, rows: RowOptions, order: int) -> Smooth:
    return product(_selected(index, rows, order), _conditional(index, rows, order))


def _moments(index: Floats, rows: RowOptions) -> Moments:
    """Given that a row is selected, and NaN if it is not."""
    narrowing = log_curve("normal", "lower", index[1])[2]
    mean = np.where(rows["selected"] == 1, _conditional(index, rows, 0).value, np.nan)
    return Moments(mean, np.exp(2 * index[2]) * (1 + np.tanh(index[3]) ** 2 * narrowing))


def _profile(setup: Setup, whole: bool) -> tuple[Floats, Floats]:
    """At each rho of the grid, in order: the best other parameters, and the log-likelihood.

    At a fixed rho there is one maximum (Olsen 1982). Each climb starts from those beside it.
    """
    selected, rows = setup.sums.T
    share = np.divide(selected, rows, np.full_like(rows, 0.5), where=~_all_or_none(setup.sums))
    probit = quantile("normal", share)
    theta = setup.with_constants(probit, 0.5 * np.log(setup.variance), 0.0)
    free = np.arange(theta.shape[1]) < setup.slices[-1].start
    points = [setup.climb(theta, free, ROUGH, whole, _PROFILE_ROWS)]
    for side in -1, 1:
        points.reverse()  # so that the point at 0 comes last
        for value in _GRID:
            theta = _extended([each for each, _ in points[-2:]], side * value)
            points.append(setup.climb(theta, free, ROUGH, whole, _PROFILE_ROWS))
    thetas, heights = zip(*points, strict=True)
    return np.array(thetas), np.array(heights)


def _extended(thetas: list[Floats], atanh_rho: float) -> Floats:
    """Along the line through one or two points of the profile, which is about straight in rho."""
    earlier, last = thetas[0], thetas[-1]
    rho = np.tanh([earlier[0, -1], last[0, -1], atanh_rho])
    theta = last + (last - earlier) * (
        (rho[2] - rho[1]) / (rho[1] - rho[0]) if len(thetas) > 1 else 0
    )
    theta[:, -1] = atanh_rho
    return theta


def _is_too_level(heights: Floats) -> bool:
    """Whether a sample's profile is so flat away from its top that all rows may peak there."""
    distance = np.abs(np.arange(len(heights))[:, None] - heights.argmax(0))
    return bool(((distance > 2) & (heights > heights.max(0) - _CLEAR_LEAD)).any())


def _summit(setup: Setup, theta: Floats) -> tuple[Floats, Floats]:
    """The maximum that theta leads to, on all the rows. If rho runs off, that at theta's rho."""
    free = np.ones(theta.shape[1], bool)
    top, height = setup.climb(theta, free, _FINE, whole=True)
    if np.isfinite(height).all():
        return top, height
    free[-1] = False
    held, held_height = setup.climb(theta, free, _FINE, whole=True)
    return np.where(np.isfinite(height)[:, None], top, held), np.maximum(height, held_height)


def _start(setup: Setup) -> Floats:
    """The highest of the maxima that the peaks of the profile lead to."""
    thetas, heights = _profile(setup, whole=False)
    doubtful = setup.tally["live"].max() > _PROFILE_ROWS and _is_too_level(heights)
    if doubtful:
        thetas, heights = _profile(setup, whole=True)
    beside = np.pad(heights, ((1, 1), (0, 0)), constant_values=-np.inf)
    peaks = np.where((heights >= beside[:-2]) & (heights > beside[2:]), heights, -np.inf)
    problems = np.arange(heights.shape[1])
    ranked = np.argsort(-peaks, axis=0)[: np.isfinite(peaks).sum(0).max(initial=1)]
    if len(ranked) == 1:
        top = thetas[ranked[0], problems]
        return top if doubtful else setup.climb(top, np.ones(top.shape[1], bool), ROUGH / 3)[0]
    # A sample may rank close peaks wrongly, so all the rows decide.
    found = [_summit(setup, thetas[rank, problems]) for rank in ranked]
    thetas, heights = (np.array(each) for each in zip(*found, strict=True))
    return thetas[heights.argmax(0), problems]


def _all_or_none(sums: Floats) -> Flags:
    return (sums[:, 0] == 0) | (sums[:, 0] == sums[:, 1])


def _no_selection(sums: Floats) -> FastmlError:
    if sums[0] == 0:
        return InputError("No row is selected, so there is no outcome to fit.")
    return InputError(
        "Every row is selected, so there is no selection to model. Pass the other rows too, with "
        "their outcomes missing, or use fastml.ols."
    )


def _explain(running: Mapping[str, int]) -> FastmlError | None:
    selecting = [name for name in running if name.startswith("select:")]
    if selecting:
        return SeparationError(
            f"No maximum exists: {listing(selecting)} can predict perfectly whether some rows are "
            "selected. Take such terms out of select=; separation='drop' does not reach them.",
            tuple(selecting),
        )
    if "atanh_rho" not in running:
        return None
    return ConvergenceError(
        f"No maximum exists at finite parameters: rho goes to {running['atanh_rho']:+.0f}, as it "
        "may with few rows or a skewed outcome. Transform the outcome, give select= a regressor of "
        "its own, or use fastml.tobit if the outcome itself decides the selection."
    )


HECKMAN = Glm(
    "Heckman selection",
    Selection(),
    {"mean": identity, "selected": _selected, "conditional": _conditional, "observed": _observed},
    indices=(
        Index("", MAIN, "response", kernel=SelectedRows()),
        Index("select", "select", saturates=True),
        Index("log_scale", units="log response"),
        Index("atanh_rho"),
    ),
    start=_start,
    refused=_all_or_none,
    refusal=_no_selection,
    explain=_explain,
    several_peaks=True,
    has_spread=True,
    origin=("heckman",),
    moments=_moments,
    continuous=True,
)
