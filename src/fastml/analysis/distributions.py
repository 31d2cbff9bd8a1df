"""Tail areas and critical values. Infinite degrees of freedom mean the large-sample versions."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from .._types import Floats
from ..errors import InputError
from ..habits import Explained

_LEAST_PVALUE = 1e-300  # that is printed: soon after, doubles lose digits and then become 0
_WHOLE_FROM, _WHOLE_UNTIL = 1e4, 1e9  # statistics that read better whole than with an exponent


@dataclass(frozen=True)
class Test[Values: float | Floats = float](Explained):
    """A hypothesis test. ``df`` is a pair for an F test and one number for a chi-squared test.

    For a batch, the numbers are arrays.
    """

    __test__ = False  # for pytest, which would collect the class

    name: str
    statistic: Values
    df: Any
    pvalue: Values

    def __repr__(self) -> str:
        if np.ndim(self.statistic):
            return f"{self.name}: {np.size(self.statistic):,} tests"
        return f"{self.name}: {self.outcome()}"

    def __call__(self, *arguments: object) -> NoReturn:
        """In statsmodels, ``f_test`` is a method that takes restrictions."""
        raise InputError(f"This is a finished test. For others, use fit.wald('a = b'). {self}")

    def outcome(self) -> str:
        """The statistic and its p-value, as text."""
        if isinstance(self.df, tuple):
            law = f"F({_degrees_text(self.df[0])}, {_degrees_text(self.df[1])})"
        else:
            law = "statistic" if self.df is None else f"chi2({_degrees_text(self.df)})"
        if np.isnan(float(self.statistic)):
            return f"{law} is undefined"
        pvalue = f"< {_LEAST_PVALUE}" if self.pvalue < _LEAST_PVALUE else f"= {self.pvalue:.4g}"
        whole = _WHOLE_FROM <= self.statistic < _WHOLE_UNTIL
        statistic = f"{self.statistic:.0f}" if whole else f"{self.statistic:.4g}"
        return f"{law} = {statistic}, p {pvalue}"


def _degrees_text(df: float) -> str:
    return f"{df:.1f}".removesuffix(".0")


def _degrees(df: Any) -> Any:
    """Whole numbers as integers. Satterthwaite's degrees of freedom are fractions."""
    return unwrap(df, int if np.all(np.isfinite(df) & (np.round(df) == df)) else float)


def check_level(level: float) -> None:
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def critical_value(level: float, df: Any) -> Floats:
    from scipy import special

    check_level(level)
    distinct, position = np.unique(df, return_inverse=True)
    tail = (1 - level) / 2
    values = np.where(np.isinf(distinct), special.ndtri(tail), special.stdtrit(distinct, tail))
    return -values[position].reshape(np.shape(df))


def two_sided_pvalue(statistic: Any, df: Any) -> Floats:
    from scipy import special

    low = -np.abs(statistic)
    return 2 * (special.ndtr(low) if np.isinf(df).all() else special.stdtr(df, low))


def ratio(estimate: Any, se: Any) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.divide(estimate, se)


def unwrap(values: Any, kind: type = float) -> Any:
    """A Python number for one value, and an array for several."""
    return kind(values) if np.ndim(values) == 0 else np.asarray(values, kind)


def chi2_test(name: str, statistic: Any, df: Any) -> Test:
    from scipy import special

    return Test(name, unwrap(statistic), unwrap(df, int), unwrap(special.chdtrc(df, statistic)))


def wald_test(name: str, statistic: Any, restrictions: Any, df: Any) -> Test[Any]:
    """A Wald statistic as an F test on ``df`` degrees of freedom, or as a chi-squared one."""
    from scipy import special

    if np.isinf(df).all():
        return chi2_test(name, statistic, restrictions)
    value, pair = ratio(statistic, restrictions), (unwrap(restrictions, int), _degrees(df))
    return Test(name, unwrap(value), pair, unwrap(special.fdtrc(*pair, value)))
