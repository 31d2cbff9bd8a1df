"""Print src/fastml/_kernels/simd/coefficients.h, the constants of the vector maths."""

from collections.abc import Callable, Iterable

import mpmath as mp

ERFCX_CENTRE = 4
STIRLING_FROM = 8


def stirling_remainder(x: mp.mpf, order: int) -> mp.mpf:
    if order == 0:
        return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2
    if order == 1:
        return mp.psi(0, x) - mp.log(x) + 1 / (2 * x)
    return mp.psi(1, x) - 1 / x - 1 / (2 * x * x)


def smooth_erfcx(t: mp.mpf) -> mp.mpf:
    x = ERFCX_CENTRE * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


def interpolate(function: Callable, low: mp.mpf, high: mp.mpf, count: int) -> list[mp.mpf]:
    """The polynomial through the Chebyshev nodes, highest power first."""
    middle, radius = (low + high) / mp.mpf(2), (high - low) / mp.mpf(2)
    nodes = [middle + radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * count)) for i in range(count)]
    powers = mp.matrix([[x**p for p in reversed(range(count))] for x in nodes])
    return list(mp.lu_solve(powers, mp.matrix([function(x) for x in nodes])))


def array(name: str, values: Iterable[mp.mpf]) -> str:
    lines = "".join(f"    {float(value).hex()},\n" for value in values)
    return f"static const double {name}[] = {{\n{lines}}};"


def stirling_series(order: int) -> list[mp.mpf]:
    def scaled(square: mp.mpf) -> mp.mpf:
        x = 1 / mp.sqrt(square)
        return stirling_remainder(x, order) * x ** (order + 1)

    return interpolate(scaled, 0, mp.mpf(1) / STIRLING_FROM**2, 8)


@mp.workdps(80)
def header() -> str:
    # 32 bits, so that its product with any exponent is exact.
    ln2_high = mp.floor(mp.log(2) * 2**32) / 2**32
    constants = {
        "LN2_HIGH": ln2_high,
        "LN2_LOW": mp.log(2) - ln2_high,
        "LOG2_E": 1 / mp.log(2),
        "SQRT_HALF": mp.sqrt(0.5),
        "ERFCX_CENTRE": ERFCX_CENTRE,
    }
    reach = mp.log(2) / 2 + mp.mpf(2) ** -20
    exp_tail = interpolate(lambda r: (mp.expm1(r) - r) / r**2, -reach, reach, 12)
    log_tail = interpolate(
        lambda q: (2 * mp.atanh(mp.sqrt(q)) / mp.sqrt(q) - 2) / q, 0, (3 - mp.sqrt(8)) ** 2, 8
    )
    erfcx = interpolate(smooth_erfcx, -1, 1, 24)
    parts = [
        "/* Written by tools/coefficients.py. Polynomials have their highest power first. */",
        *(f"#define {name} {float(value).hex()}" for name, value in constants.items()),
        f"#define STIRLING_FROM {STIRLING_FROM}",
        array("EXP_TAIL", exp_tail),
        array("LOG_TAIL", log_tail),
        array("ERFCX_ODD", erfcx[0::2]),
        array("ERFCX_EVEN", erfcx[1::2]),
        array("STIRLING_VALUE", stirling_series(0)),
        array("STIRLING_SLOPE", stirling_series(1)),
        array("STIRLING_CURVE", stirling_series(2)),
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    print(header())
