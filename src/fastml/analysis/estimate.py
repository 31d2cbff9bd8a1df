"""Derived quantities with their standard errors and intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats
from ..errors import InputError, suggestion
from .distributions import critical_value, ratio, two_sided_pvalue, unwrap
from .rendering import Table

_COLUMNS = ("estimate", "se", "tvalue", "pvalue", "lower", "upper")


class UnknownName(InputError, KeyError):
    """A name that a result does not have."""

    def __str__(self) -> str:
        return str(self.args[0])


def position_of(name: str, names: Sequence[str]) -> int:
    if name not in names:
        raise UnknownName(f"There is no {name!r} here. {suggestion(name, names)}")
    return names.index(name)


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """One quantity or an array of them, with standard errors and a ``level`` interval.

    Where a test of no effect makes sense, ``tvalue`` and ``pvalue`` give it. Where the quantities
    have ``names``, indexing by one gives its row.

    Examples
    --------
    >>> row = fm.ols("lwage ~ educ", wages)["educ"]
    >>> round(row.estimate, 3), round(row.lower, 3), round(row.upper, 3)
    (0.083, 0.068, 0.098)
    """

    estimate: Any
    se: Any
    lower: Any
    upper: Any
    level: float
    tvalue: Any = None
    pvalue: Any = None
    names: tuple[str, ...] | None = None

    def _columns(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _COLUMNS if getattr(self, key) is not None}

    def __getitem__(self, key: Any) -> "Estimate":
        at = position_of(key, self.names or ()) if isinstance(key, str) else key
        columns = {name: unwrap(np.asarray(values)[at]) for name, values in self._columns().items()}
        return Estimate(level=self.level, **columns)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.estimate, dtype)

    def __float__(self) -> float:
        return float(np.asarray(self.estimate).item())

    def conf_int(self) -> Floats:
        """The lower and upper limits along a last axis."""
        return np.stack([self.lower, self.upper], -1)

    def to_frame(self) -> Any:
        """A pandas frame with a row for each quantity."""
        import pandas as pd

        return pd.DataFrame({k: np.ravel(v) for k, v in self._columns().items()}, self.names)

    def table(self, statistic: str = "t") -> Table:
        share = f"{100 * self.level:g}%"
        titles = {"tvalue": statistic, "pvalue": "p", "lower": f"{share} lower", "upper": "upper"}
        return Table(
            self.names, {titles.get(k, k): np.ravel(v) for k, v in self._columns().items()}
        )

    def __repr__(self) -> str:
        return self.table().text()

    def _repr_html_(self) -> str:
        return self.table().html()


def tested(
    estimate: Any, se: Any, df: float, level: float, names: Sequence[str] | None = None
) -> Estimate:
    """With a symmetric interval and a test of zero."""
    margin, tvalue = critical_value(level, df) * se, ratio(estimate, se)
    return Estimate(
        unwrap(estimate),
        unwrap(se),
        unwrap(estimate - margin),
        unwrap(estimate + margin),
        level,
        unwrap(tvalue),
        unwrap(two_sided_pvalue(tvalue, df)),
        tuple(names) if names else None,
    )


def exponentiated(log: Estimate) -> Estimate:
    """exp of a quantity: its interval and test carry over, its error by the delta method."""
    with np.errstate(over="ignore", invalid="ignore"):
        value, lower, upper = (unwrap(np.exp(x)) for x in (log.estimate, log.lower, log.upper))
        return Estimate(
            value, value * log.se, lower, upper, log.level, log.tvalue, log.pvalue, log.names
        )
