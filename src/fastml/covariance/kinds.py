"""The covariances that go by a name."""

from typing import Any

from ..habits import unknown_choice
from .base import CovarianceType, Method
from .independent import Heteroskedastic, OuterProduct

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
