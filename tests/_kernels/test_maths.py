from pathlib import Path

import coefficients
import mpmath as mp
import numpy as np
import pytest
from samples import close
from truth import LAWS

from fastml._kernels.families.laws import log_curve
from fastml._kernels.tiles.isa import select, vector_function

# The function, where it is tried, and its bound in units in the last place.
CASES = {
    "exp": (mp.exp, np.r_[np.linspace(-745, 709.7, 400), np.linspace(-2, 2, 400)], 1.5),
    "expm1": (mp.expm1, np.r_[np.linspace(-50, 709, 200), np.linspace(-2, 2, 600), 1e-300], 2),
    "log": (mp.log, np.r_[np.geomspace(5e-324, 1e308, 400), np.linspace(0.5, 2, 400)], 1),
    "log1p": (mp.log1p, np.r_[np.geomspace(1e-300, 1e300, 400), np.linspace(-0.999, 2, 400)], 1.5),
    "erfcx": (
        lambda x: mp.exp(x * x) * mp.erfc(x),
        np.r_[np.linspace(0, 12, 600), np.geomspace(12, 1e6, 200)],
        4,
    ),
}


@pytest.mark.parametrize("name", CASES)
@mp.workdps(50)
def test_error_in_ulp(name):
    function, points, bound = CASES[name]
    exact = [function(mp.mpf(x)) for x in points]
    pairs = zip(vector_function(name, points), exact, strict=True)
    assert max(abs(got - want) / np.spacing(abs(float(want))) for got, want in pairs) <= bound


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p"])
def test_special_values(name):
    points = np.array([0, np.inf, -np.inf, np.nan, -1, -2, 710, -800])
    with np.errstate(all="ignore"):
        close(vector_function(name, points), getattr(np, name)(points), 1e-15)


@mp.workdps(50)
def test_stirling_remainder_and_derivatives():
    points = np.r_[np.geomspace(1e-8, 1e9, 100), np.linspace(0.5, 12, 100)]
    for order, got in enumerate(vector_function("stirling", points)):
        want = [float(coefficients.stirling_remainder(mp.mpf(x), order)) for x in points]
        close(got, want, 1e-14, 4e-15)


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("part", ["density", "lower", "upper"])
@mp.workdps(400)
def test_log_curves_deep_in_the_tails(law, part):
    function = LAWS[law][["density", "lower", "upper"].index(part)]
    z = np.array(
        [-300, -70, -37, -8, -3.9, -1, 1e-3, 0.3, 2, 6, *[30, 51, 300] * (law != "extreme")]
    )
    h = mp.mpf(10) ** -30
    logs = [[mp.log(function(mp.mpf(x) + step)) for step in (-h, 0, h)] for x in z]
    want = np.array([[b, (c - a) / (2 * h), (a - 2 * b + c) / h**2] for a, b, c in logs], float)
    close(log_curve(law, part, z), want.T, 2e-12, 1e-300)


def test_log_phi_of_minus_forty():
    close(log_curve("normal", "lower", -40.0)[0], -804.6084420137538, 1e-15)


@pytest.mark.once
def test_coefficients_come_from_the_script():
    header = Path(__file__).parents[2] / "src/fastml/_kernels/simd/coefficients.h"
    assert header.read_text().strip() == coefficients.header()


@pytest.mark.once
def test_unknown_instruction_set():
    with pytest.raises(ValueError, match="FASTML_SIMD"):
        select("sse9")
