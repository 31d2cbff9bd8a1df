"""Derived quantities with their standard errors and intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._types import Array, Floats
from ..errors import InputError, listing, suggestion
from ..habits import Explained
from .distributions import critical_value, ratio, two_sided_pvalue, unwrap
from .names import PositionError, UnknownName, position_of
from .plots import Intervals, draw_along, draw_intervals
from .rendering import Table, label_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_COLUMNS = ("estimate", "se", "tvalue", "pvalue", "lower", "upper")


@dataclass(frozen=True, eq=False, repr=False)
class Estimate[Values: float | Floats = float | Floats](Explained):
    """One quantity or an array of them, with standard errors and a ``level`` interval.

    Attributes
    ----------
    tvalue, pvalue
        The test of no effect, where one makes sense. ``df`` is its degrees of freedom, which are
        infinite for a z test.
    names
        A name for each entry along the first axis. Indexing by a name gives its row, or its rows
        if it has several.
    labels
        What else tells the quantities apart, such as a time or a group. Each is an array that
        broadcasts against ``estimate``. ``select`` picks by them.
    quantity
        What was estimated, for a plot's axis or a table's heading.
    reference
        The value that means no effect: 0, or 1 for a ratio.

    Examples
    --------
    >>> row = fm.ols("lwage ~ educ", wages)["educ"]
    >>> round(row.estimate, 3), round(row.lower, 3), round(row.upper, 3)
    (0.083, 0.068, 0.098)
    """

    estimate: Values
    se: Values
    lower: Values
    upper: Values
    level: float
    tvalue: Values | None = None
    pvalue: Values | None = None
    names: tuple[str, ...] | None = None
    labels: Mapping[str, Array] | None = None
    quantity: str = "Estimate"
    df: float | Floats = np.inf
    reference: float = 0.0

    def __getitem__(self, key: object) -> Estimate:
        if isinstance(key, str):
            rows = self._rows_named(key)
            return self._take(rows[0] if len(rows) == 1 else rows)
        if isinstance(key, list) and key and all(isinstance(name, str) for name in key):
            return self._take([row for name in key for row in self._rows_named(name)])
        try:
            return self._take(key)
        except IndexError as error:
            shape = np.shape(self.estimate)
            raise PositionError(
                f"{key!r} picks nothing from an estimate of shape {shape}."
            ) from error

    def select(self, **labels: object) -> Estimate:
        """The quantities that have these labels, as in ``select(city=1)``."""
        known = self._full_labels()
        chosen = np.ones(np.shape(self.estimate), bool)
        for title, value in labels.items():
            _require_label(title, known)
            chosen &= known[title] == value
            if not chosen.any():
                values = listing(dict.fromkeys(known[title].ravel().tolist()))
                raise UnknownName(f"Nothing here has {title} = {value!r}. It takes {values}.")
        return self._take(tuple(np.argwhere(chosen)[0]) if chosen.sum() == 1 else chosen)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.estimate, dtype)

    def __float__(self) -> float:
        if np.size(self.estimate) != 1:
            raise InputError(f"This holds {np.size(self.estimate):,} quantities. Pick one first.")
        return float(np.asarray(self.estimate).item())

    def __format__(self, spec: str) -> str:
        return format(float(self), spec) if spec else str(self)

    def conf_int(self) -> Floats:
        """The lower and upper limits along a last axis."""
        return np.stack([self.lower, self.upper], -1)

    def to_frame(self) -> DataFrame:
        """A pandas frame with a row for each quantity and a column for each label."""
        import pandas as pd

        columns = {title: np.ravel(values) for title, values in self._columns().items()}
        return pd.DataFrame(self._flat_labels() | columns, self._flat_names()).infer_objects()

    def plot(self, ax: Axes | None = None, *, x: str | None = None) -> Axes:
        """Draw the quantities with their intervals, and return the matplotlib Axes.

        ``x`` names the label that runs along the horizontal axis, with a line for each value of
        the other labels. By default it is the last label that holds fractions or more than two
        numbers. Without one, each quantity has a row.
        """
        labels = self._flat_labels()
        if x is None:
            x = next((title for title in reversed(labels) if _is_scale(labels[title])), None)
        else:
            _require_label(x, labels)
        intervals = Intervals(np.ravel(self.estimate), np.ravel(self.lower), np.ravel(self.upper))
        title = f"{self.quantity} and {100 * self.level:g}% interval"
        reference = None if self.pvalue is None else self.reference
        if x is None:
            return draw_intervals(ax, self.row_titles(), intervals, reference, title)
        return draw_along(ax, x, labels[x], self.row_titles(without=x), intervals, reference, title)

    def row_titles(self, without: str | None = None) -> list[str]:
        """For each quantity, its name and those of its labels that vary, as one line of text."""
        names = self._flat_names()
        parts = [names] if names else []
        for title, values in self._flat_labels().items():
            texts = [f"{title} = {label_text(value)}" for value in values]
            if title != without and len(set(texts)) > 1:
                parts.append(texts)
        if parts:
            return [", ".join(row) for row in zip(*parts, strict=True)]
        count = np.size(self.estimate)
        return [""] * count if without or count == 1 else [str(row) for row in range(count)]

    def table(self) -> Table:
        """The table that ``print`` shows."""
        statistic = "z" if np.isinf(self.df).all() else "t"
        share = f"{100 * self.level:g}%"
        titles = {"tvalue": statistic, "pvalue": "p", "lower": f"{share} lower"}
        columns = {titles.get(k, k): np.ravel(values) for k, values in self._columns().items()}
        if np.ndim(self.df) and len(np.unique(self.df)) > 1:  # as under CR2
            columns["df"] = np.broadcast_to(self.df, np.shape(self.estimate)).ravel()
        return Table(self._flat_names(), columns, labels=self._flat_labels())

    def __repr__(self) -> str:
        return self.table().text()

    def _repr_html_(self) -> str:
        return self.table().html()

    def _columns(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _COLUMNS if getattr(self, key) is not None}

    def _full_labels(self) -> dict[str, Array]:
        shape = np.shape(self.estimate)
        return {k: np.broadcast_to(values, shape) for k, values in (self.labels or {}).items()}

    def _flat_labels(self) -> dict[str, Array]:
        """One for each quantity. A user's column may be called "se" or "upper" too."""
        return {
            f"{title} (label)" if title in _COLUMNS else title: values.ravel()
            for title, values in self._full_labels().items()
        }

    def _full_names(self) -> Array:
        shape = np.shape(self.estimate)
        down_first_axis = np.array(self.names, object).reshape(-1, *[1] * (len(shape) - 1))
        return np.broadcast_to(down_first_axis, shape or (1,))

    def _flat_names(self) -> list[str] | None:
        return self._full_names().ravel().tolist() if self.names else None

    def _rows_named(self, name: str) -> list[int]:
        if not self.names:
            raise UnknownName(f"These quantities have no names, so there is no {name!r}.")
        name = self.names[position_of(name, self.names)]
        return [row for row, own in enumerate(self.names) if own == name]

    def _take(self, at: Any) -> Estimate:
        columns = {key: unwrap(np.asarray(values)[at]) for key, values in self._columns().items()}
        names = None
        if self.names and np.ndim(columns["estimate"]):
            taken = self._full_names()[at]
            names = tuple(taken[(slice(None), *[0] * (taken.ndim - 1))]) if taken.size else ()
        labels = {title: np.asarray(values[at]) for title, values in self._full_labels().items()}
        df = unwrap(np.broadcast_to(self.df, np.shape(self.estimate))[at])
        return replace(self, names=names, labels=labels or None, df=df, **columns)


def _require_label(title: str, labels: Mapping[str, Array]) -> None:
    if title not in labels:
        advice = suggestion(title, labels) if labels else "These quantities have none."
        raise UnknownName(f"There is no label {title!r}. {advice}")


def _is_scale(values: Array) -> bool:
    """Whether a label is a number that can run along an axis, and not a code for two groups."""
    distinct = len(np.unique(values)) if values.dtype.kind in "iuf" else 0
    return distinct > 2 or (distinct == 2 and bool((values % 1).any()))


def tested(
    estimate: Any,
    se: Any,
    df: Any,
    level: float,
    names: Sequence[str] | None = None,
    *,
    labels: Mapping[str, Any] | None = None,
    quantity: str = "Estimate",
) -> Estimate[Any]:
    """With a symmetric interval and a test of zero."""
    margin, tvalue = critical_value(level, df) * se, ratio(estimate, se)
    return Estimate(
        estimate=unwrap(estimate),
        se=unwrap(se),
        lower=unwrap(estimate - margin),
        upper=unwrap(estimate + margin),
        level=level,
        tvalue=unwrap(tvalue),
        pvalue=unwrap(two_sided_pvalue(tvalue, df)),
        names=tuple(names) if names else None,
        labels=labels or None,
        quantity=quantity,
        df=df,
    )


def exponentiated(log: Estimate[Any]) -> Estimate[Any]:
    """exp of a quantity: its interval and test carry over, its error by the delta method."""
    with np.errstate(over="ignore", invalid="ignore"):
        value, lower, upper = (unwrap(np.exp(x)) for x in (log.estimate, log.lower, log.upper))
        se = value * log.se
    return replace(log, estimate=value, se=se, lower=lower, upper=upper, reference=1.0)
