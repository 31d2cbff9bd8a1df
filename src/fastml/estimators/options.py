"""The keywords that estimators share, and their checks."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, TypedDict

from ..covariance.base import CovarianceType
from ..errors import InputError
from ..habits import check_choice
from ..solvers.newton import Limits

CovarianceName = Literal["classical", "opg", "HC0", "HC1", "HC2", "HC3"]


class Options(TypedDict, total=False):
    """The keywords that every estimator takes. docs/data.md describes them."""

    data: Any
    vcov: CovarianceName | CovarianceType | None
    weights: Any
    freq: Any
    offset: Any
    intercept: bool
    names: Sequence[str]
    missing: Literal["drop", "raise"]
    threads: int | None
    progress: bool | None
    panel: tuple[Any, Any]


class LikelihoodOptions(Options, total=False):
    """Those, and the keywords of the search."""

    start: Any
    tol: float
    max_iter: int
    separation: Literal["raise", "drop"]


LINEAR_KEYS = frozenset(Options.__annotations__)
LIKELIHOOD_KEYS = frozenset(LikelihoodOptions.__annotations__)
_DEFAULT_LIMITS = Limits()


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or value < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def limits_of(options: Mapping[str, Any]) -> Limits:
    limits, tol, max_iter = _DEFAULT_LIMITS, options.get("tol"), options.get("max_iter")
    if tol is not None:
        if not isinstance(tol, Real) or not 0 < float(tol) < 1:
            raise InputError(f"tol must lie between 0 and 1, not {tol!r}.")
        limits = limits._replace(tol=float(tol))
    if max_iter is not None:
        limits = limits._replace(max_iter=whole_number(max_iter, "max_iter", 0))
    return limits


def drops_separated(options: Mapping[str, Any]) -> bool:
    choice = options.get("separation")
    if choice is not None:
        check_choice("separation", choice, ("raise", "drop"))
    return choice == "drop"
