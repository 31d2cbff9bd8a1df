"""What an estimator found, whatever it returned: named estimates and tests, by data set."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._types import Floats
from ..analysis.distributions import critical_value
from ..analysis.estimate import Estimate
from ..errors import InputError

UNNAMED = "estimate"  # the name of a quantity that came without one
TEST = "test"


class Finding(NamedTuple):
    """One quantity, with a number for one data set or an array for several.

    What the estimator does not give is None. A test has its statistic and a p-value.
    """

    estimate: Any = None
    se: Any = None
    lower: Any = None
    upper: Any = None
    statistic: Any = None
    pvalue: Any = None
    df: Any = None


Findings = dict[str, Finding]


def _unreadable(result: Any) -> InputError:
    return InputError(
        "An estimator must return a fit, a test, estimates, or a dictionary such as "
        f"{{'slope': (estimate, se)}}. This one gave a {type(result).__name__}."
    )


def _numbers(given: Any) -> Floats:
    try:
        if given is not None and not isinstance(given, str):
            return np.asarray(given, float)
    except TypeError, ValueError:
        pass
    raise _unreadable(given)


def _one_quantity(result: Any, level: float | None) -> Finding:
    """From an estimate, ``(estimate, se)``, ``(estimate, se, df)``, an interval or a test."""
    if hasattr(result, "lower") and hasattr(result, "estimate"):
        if level is not None and result.level != level:
            raise InputError(
                f"An interval has the level {result.level:g}, and the study has {level:g}. Pass "
                "the same level= to both."
            )
        # The wild bootstrap tests the restriction that it was given, and an Estimate tests zero.
        found = Finding(result.estimate, result.se, result.lower, result.upper)
        if isinstance(result, Estimate):
            return found._replace(df=np.broadcast_to(result.df, np.shape(result.estimate)))
        return found._replace(pvalue=result.pvalue)
    if hasattr(result, "pvalue"):
        return Finding(statistic=getattr(result, "statistic", None), pvalue=result.pvalue)
    if not isinstance(result, tuple):
        return Finding(_numbers(result))
    if len(result) not in (2, 3):
        raise _unreadable(result)
    estimate, se, df = map(_numbers, (*result, np.inf)[:3])
    if any(each.shape not in ((), estimate.shape) for each in (se, df)):
        raise InputError(f"An estimate has the shape {estimate.shape}, and its error {se.shape}.")
    margin = np.nan if level is None else critical_value(level, df) * se
    return Finding(estimate, se, estimate - margin, estimate + margin, df=df)


def _by_name(whole: Finding, names: Sequence[str]) -> Findings:
    shape = np.shape(whole.estimate)
    parts = [None if part is None else np.broadcast_to(part, shape).T for part in whole]
    return {
        name: Finding(*(None if part is None else part[j] for part in parts))
        for j, name in enumerate(names)
    }


def findings_of(result: Any, level: float | None, stacked: bool) -> Findings:
    """``stacked`` results have a leading axis of data sets. Without a level, no interval is due."""
    if isinstance(result, Mapping):
        return {str(name): _one_quantity(each, level) for name, each in result.items()}
    if hasattr(result, "params") and hasattr(result, "names"):  # a fit, a batch or a bootstrap
        whole = Finding(result.params, result.se)
        if level is not None:
            limits = result.conf_int(level=level)
            whole = whole._replace(lower=limits[..., 0], upper=limits[..., 1])
        elif hasattr(result, "_df"):
            df = result._own_df if hasattr(result, "_own_df") else result._df
            whole = whole._replace(df=np.broadcast_to(df, result.se.shape))
        return _by_name(whole, result.names)
    if type(result) is tuple and level is None:
        raise InputError(
            "A tuple may be several estimates, or an estimate and its error. Return an array of "
            "estimates, or a dictionary such as {'slope': (estimate, se)}."
        )
    whole = _one_quantity(result, level)
    if whole.estimate is None:
        return {TEST: whole}
    if np.ndim(whole.estimate) <= stacked:
        return {UNNAMED: whole}
    if np.ndim(whole.estimate) > stacked + 1:
        raise InputError("An estimator gave a table of estimates. Return a dictionary by name.")
    names = [str(j) for j in range(np.shape(whole.estimate)[-1])]
    if not stacked and isinstance(result, Estimate):
        names = result.row_titles()
    elif not stacked and hasattr(result, "iloc"):
        names = list(map(str, result.index))
    return _by_name(whole, names)


def stack(each: Sequence[Findings]) -> Findings:
    """Several data sets' findings as arrays, with NaN where one lacks a quantity."""
    stacked = {}
    for name in dict.fromkeys(name for findings in each for name in findings):
        fields = zip(*(findings.get(name, Finding()) for findings in each), strict=True)
        stacked[name] = Finding(*(_column(values, name) for values in fields))
    return stacked


def _column(values: Sequence[Any], name: str) -> Floats | None:
    if all(value is None for value in values):
        return None
    if any(np.ndim(value) for value in values if not isinstance(value, Real)):
        raise InputError(f"{name!r} must be one number for each data set.")
    return np.array(values, float)
