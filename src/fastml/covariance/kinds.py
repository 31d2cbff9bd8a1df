"""The covariances that a fit can have."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

from ..errors import InputError, suggestion


@dataclass(frozen=True, init=False, eq=False)
class Cluster:
    """Errors that may be correlated within groups, along one grouping or several.

    Parameters
    ----------
    *ids
        For each grouping, a column name or an array with a label for each row.

    Examples
    --------
    >>> fit = fm.ols("lwage ~ educ", wages, vcov=fm.Cluster("tenure"))
    >>> fit.vcov_type
    'cluster (tenure)'
    """

    ids: tuple[Any, ...]

    def __init__(self, *ids: Any) -> None:
        if not 1 <= len(ids) <= 4:
            raise InputError(f"Cluster takes one to four groupings, not {len(ids)}.")
        object.__setattr__(self, "ids", ids)


@dataclass(frozen=True)
class HAC:
    """Newey-West errors, with Bartlett weights over ``lags`` lags of the rows as they are given.

    Examples
    --------
    >>> fm.ols("lwage ~ educ", wages, vcov=fm.HAC(lags=4)).vcov_type
    'HAC (4 lags)'
    """

    lags: int

    def __post_init__(self) -> None:
        if not isinstance(self.lags, Integral) or isinstance(self.lags, bool) or self.lags < 0:
            raise InputError(f"lags must be a whole number, 0 or more, not {self.lags!r}.")


class Kind(NamedTuple):
    """A covariance without its rows."""

    name: str
    label: str
    power: int = 0  # of 1 - leverage
    lags: int = 0


KINDS = {
    "classical": Kind("classical", "classical"),
    "opg": Kind("opg", "opg"),
    "HC0": Kind("HC0", "HC0"),
    "HC1": Kind("HC1", "HC1"),
    "HC2": Kind("HC2", "HC2", 1),
    "HC3": Kind("HC3", "HC3", 2),
}


def kind_of(vcov: Any) -> Kind:
    if isinstance(vcov, str) and vcov in KINDS:
        return KINDS[vcov]
    if isinstance(vcov, Cluster):
        names = [ids if isinstance(ids, str) else getattr(ids, "name", None) for ids in vcov.ids]
        named = all(isinstance(name, str) and name for name in names)
        ways = ", ".join(map(str, names)) if named else f"{len(names)}-way"
        return Kind("cluster", f"cluster ({ways})")
    if isinstance(vcov, HAC):
        return Kind("HAC", f"HAC ({vcov.lags} lags)", lags=int(vcov.lags))
    choices = [*KINDS, "fastml.Cluster(ids)", "fastml.HAC(lags)"]
    raise InputError(f"There is no covariance {vcov!r}. {suggestion(vcov, choices)}")
