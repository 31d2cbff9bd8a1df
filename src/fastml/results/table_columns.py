"""What one column of a table shows, read from a fit, a bootstrap or any other estimate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..analysis.estimate import Estimate, tested
from ..errors import InputError, a_kind
from .bootstrap import Bootstrap
from .fit import Fit
from .wild import WildBootstrap

# Our keys are those of maketables, where it has one.
STATISTICS = {
    "model": "Model",
    "N": "Observations",
    "n_clusters": "Clusters",
    "events": "Events",
    "mean": "Mean of outcome",
    "r2": "R²",
    "adj_r2": "Adjusted R²",
    "r2_within": "Within R²",
    "pseudo_r2": "Pseudo-R²",
    "ll": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "deviance": "Deviance",
    "rmse": "RMSE",
    "df_resid": "Residual df",
    "fvalue": "F",
    "f_pvalue": "p-value of F",
    "fstat_1st": "First-stage F",
    "se_type": "Standard errors",
}
_USUAL = ("model", "N", "n_clusters", "events", "mean", "r2", "r2_within", "pseudo_r2", "fstat_1st")
_FORMATS = {"ll": ",.1f", "aic": ",.1f", "bic": ",.1f", "deviance": ",.1f", "fvalue": ",.1f"}
_FORMATS |= {"fstat_1st": ",.1f", "mean": "#.4g", "rmse": "#.4g"}


@dataclass(frozen=True)
class Column:
    """A column, which also speaks maketables' plug-in protocol.

    ``coefficients`` is a frame under maketables' keys. ``equations`` gives the equation of each
    row that is not in the main one, and ``extras`` names the rows that go below the line.
    ``stems`` gives the name with which a row's title starts, where labels follow it.
    """

    coefficients: Any
    response: str = ""
    statistics: Mapping[str, Any] = field(default_factory=dict)
    absorbed: Sequence[str] = ()
    terms: Mapping[str, Sequence[str]] = field(default_factory=dict)
    equations: Mapping[str, str] = field(default_factory=dict)
    extras: Sequence[str] = ()
    stems: Mapping[str, str] = field(default_factory=dict)

    @property
    def __maketables_coef_table__(self) -> Any:
        # maketables cannot format a column with no rows, as of a fit to absorbed effects alone.
        return self.coefficients if len(self.coefficients) else self.coefficients.reindex([""])

    @property
    def __maketables_depvar__(self) -> str:
        return self.response

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return "+".join(self.absorbed) or None

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        has_r2 = "r2" in self.statistics
        keys = [*_USUAL, "se_type"] if has_r2 else [*_USUAL, "ll", "se_type"]
        return [key for key in keys if self.__maketables_stat__(key)]

    def __maketables_stat__(self, key: str) -> str:
        return _statistic_text(key, self.statistics.get(key))


def _statistic_text(key: str, value: Any) -> str:
    if isinstance(value, tuple):  # one for each way of clustering, or each endogenous column
        return ", ".join(_statistic_text(key, each) for each in value)
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if np.isnan(value):
        return ""
    if key in ("mean", "rmse") and 1000 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return format(value, _FORMATS.get(key, ".3f"))


def _frame(found: Estimate[Any], extras: Sequence[str] = ()) -> Any:
    """Without the rows that have no estimate, and with no test of an extra parameter."""
    import pandas as pd

    values = {"b": found.estimate, "se": found.se, "t": found.tvalue, "p": found.pvalue}
    share = f"{100 * found.level:g}"
    values |= {f"ci{share}l": found.lower, f"ci{share}u": found.upper}
    columns = {key: np.nan if each is None else np.ravel(each) for key, each in values.items()}
    frame = pd.DataFrame(columns, [title or found.quantity for title in found.row_titles()])
    if not frame.index.is_unique:
        raise InputError("The rows of an estimate in a table need distinct names or labels.")
    frame.loc[frame.index.isin(extras), ["t", "p"]] = np.nan
    return frame[frame["b"].notna()]


def _of_fit(fit: Any, found: Estimate[Any], **statistics: Any) -> Column:
    if not isinstance(fit, Fit):  # a bootstrap of the user's own estimator
        return Column(_frame(found), statistics=statistics)
    first_stages = getattr(fit, "conditional_f", {}).values()
    statistics["fstat_1st"] = tuple(test.statistic for test in first_stages)
    return Column(
        coefficients=_frame(found, fit.extras),
        response=fit.response,
        statistics=fit.statistics() | statistics,
        absorbed=fit.absorbed,
        terms=fit.terms,
        equations={name: own for own, names in fit.equations.items() for name in names},
        extras=fit.extras,
    )


def _of_estimate(found: Estimate[Any]) -> Column:
    terms: dict[str, list[str]] = {}
    for name, title in zip(found.table().names or (), found.row_titles(), strict=False):
        terms.setdefault(name, []).append(title)
    heading = "" if found.quantity == "Estimate" else found.quantity
    stems = {title: name for name, titles in terms.items() for title in titles if title != name}
    return Column(_frame(found), heading, terms=terms, stems=stems)


def column_of(result: Any) -> Any:
    """A Column, or the result itself if it is another package's model that maketables reads."""
    from maketables import get_extractor

    if isinstance(result, Fit):
        return _of_fit(result, result.coefficients())
    if isinstance(result, Bootstrap):
        found = tested(result.params, result.se, np.inf, 0.95, result.names)
        return _of_fit(result.fit, found, se_type=f"bootstrap ({len(result.draws):,} draws)")
    if isinstance(result, WildBootstrap):
        statistics = {"n_clusters": result.n_clusters or None, "se_type": "wild bootstrap p-value"}
        found = result.coefficients()
        if result.null:  # stars would be read as a test of zero
            found = replace(found, pvalue=None)
        return Column(_frame(found), statistics=statistics)
    if isinstance(result, Estimate):
        return _of_estimate(result)
    try:
        get_extractor(result)
    except TypeError:
        raise InputError(
            "A table takes fits, bootstraps and estimates such as margins, alone or in a list or a "
            f"dictionary. It cannot take {a_kind(result)}."
        ) from None
    return result
