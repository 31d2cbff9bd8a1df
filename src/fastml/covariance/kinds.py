"""The covariances that go by a name, and all the built-in ones as plain values."""

from collections.abc import Sequence
from typing import Any

from ..habits import unknown_choice
from .base import CovarianceType, Method
from .clusters import Cluster
from .independent import Heteroskedastic, OuterProduct
from .serial import HAC
from .timed import DriscollKraay

_WITH_LEVERAGES: tuple[Method, ...] = ("least squares", "maximum likelihood")
CLASSICAL = CovarianceType()
HC0 = Heteroskedastic("HC0")
NAMED = {
    kind.label: kind
    for kind in (
        CLASSICAL,
        OuterProduct("opg", methods=("maximum likelihood",)),
        HC0,
        Heteroskedastic("HC1", scaled=True),
        Heteroskedastic("HC2", power=1, methods=_WITH_LEVERAGES),
        Heteroskedastic("HC3", power=2, methods=_WITH_LEVERAGES),
    )
}


def kind_of(vcov: Any) -> CovarianceType:
    if isinstance(vcov, CovarianceType):
        return vcov
    if isinstance(vcov, str) and vcov in NAMED:
        return NAMED[vcov]
    raise unknown_choice("covariance", vcov, [*NAMED, "fastml.Cluster(ids)", "fastml.HAC(lags)"])


def recipe_of(kind: Any) -> list[Any] | None:
    """For a covariance without its rows. None if it is not one of fastml's own."""
    if type(kind) is Cluster:
        return ["Cluster", kind.method, *kind.ids]
    if type(kind) not in (HAC, DriscollKraay):
        named = type(kind) is type(NAMED.get(kind.label))
        return [kind.label] if named else None
    lags = None if kind.lags is None else int(kind.lags)
    if type(kind) is HAC:
        return ["HAC", lags, kind.time, kind.unit]
    return ["DriscollKraay", kind.time, lags]


def kind_from(recipe: Sequence[Any]) -> CovarianceType:
    match recipe:
        case ["Cluster", method, *ids]:
            return Cluster(*ids, method=method)
        case ["HAC", lags, time, unit]:
            return HAC(lags, time=time, unit=unit)
        case ["DriscollKraay", time, lags]:
            return DriscollKraay(time, lags)
    return NAMED[recipe[0]]
