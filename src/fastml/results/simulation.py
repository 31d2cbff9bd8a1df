"""The result of a Monte Carlo study: one tidy table, and its plots."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from .._types import Array, Floats
from ..analysis.estimate import Estimate
from ..analysis.names import UnknownName, position_of
from ..analysis.plots import Intervals, draw_along, draw_intervals, literal
from ..analysis.rendering import Table, label_text, number
from ..errors import InputError, listing
from ..habits import check_choice, explained
from .findings import Finding
from .moments import ESTIMATE, MEASURES, Moments, measures, merge_moments

if TYPE_CHECKING:
    from pandas import DataFrame

Measure = Literal["bias", "sd", "mean_se", "rmse", "coverage", "rejection"]

_Z = 1.96  # for 95% Monte Carlo intervals
_MOST_PANELS = 36  # beyond which none can be read
_PANELS_ACROSS = 3
_PANEL_INCHES = 3.6, 3.0
_MOST_PLACES = 8  # of decimals, beyond which a number is shown with an exponent
# The columns of the tables, which a grid may not take.
RESERVED = (
    *("estimator", "parameter", "truth", "failed", "mean", "replication"),
    *MEASURES,
    *Finding._fields[:-1],
)


class Row(NamedTuple):
    """One quantity of one estimator, in the grid's cell of this number."""

    cell: int
    estimator: str
    parameter: str


class Kept(NamedTuple):
    """A batch's findings, from the replication of this number on."""

    first: int
    found: Finding


class Tally(NamedTuple):
    """What some batches of a study showed. ``failures`` counts by cell, estimator and cause."""

    moments: dict[Row, Moments]
    failures: Counter[tuple[int, str, str]]
    kept: dict[Row, list[Kept]]


def merge_tallies(first: Tally, second: Tally) -> Tally:
    moments = first.moments | second.moments
    for row in first.moments.keys() & second.moments.keys():
        moments[row] = merge_moments(first.moments[row], second.moments[row])
    rows = first.kept | second.kept
    kept = {row: first.kept.get(row, []) + second.kept.get(row, []) for row in rows}
    return Tally(moments, first.failures + second.failures, kept)


def _shown(value: float, error: float) -> str:
    """Down to the second digit of the Monte Carlo error."""
    if not 0 < error < np.inf:
        return "" if np.isnan(value) else number(value)
    places = max(1 - int(np.floor(np.log10(error))), 0)
    if places > _MOST_PLACES:
        return f"{value:.3e} ({error:.1e})"
    return f"{value:.{places}f} ({error:.{places}f})"


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """The result of ``simulate``.

    ``study[estimator, parameter]`` is an Estimate of bias, sd, mean_se, rmse, coverage and
    rejection, whose standard errors are the Monte Carlo errors. They are over the data sets that
    gave that parameter and its standard error, and NaN where they do not apply. With a grid, it
    has a column for each cell. ``study[estimator]`` will do if there is one parameter or test.

    Examples
    --------
    >>> def draw(rng, size, n):
    ...     return rng.normal(size=(size, n))
    >>> study = fm.simulate(draw, {"mean": fm.normal}, 0.0, grid={"n": [25, 100]}, seed=1)
    >>> round(study.select(n=100)["mean"]["sd"].estimate, 2)
    0.1
    """

    _tally: Tally
    _cells: Mapping[int, Mapping[str, Any]]
    replications: int
    level: float

    @property
    def failures(self) -> dict[str, dict[str, int]]:
        """By estimator, how many fits failed or dropped a column, and why, over all cells."""
        counts: dict[str, Counter[str]] = {row.estimator: Counter() for row in self._rows}
        for (cell, estimator, cause), count in self._tally.failures.items():
            if cell in self._cells:
                counts.setdefault(estimator, Counter())[cause] += count
        return {estimator: dict(causes) for estimator, causes in counts.items()}

    @property
    def draws(self) -> DataFrame:
        """With ``keep_draws=True``, a pandas frame with a row for each replication and quantity."""
        import pandas as pd

        if not self._tally.kept:
            raise InputError("The draws were not kept. Pass keep_draws=True to simulate.")
        frames = []
        for row in self._rows:
            for first, found in self._tally.kept[row]:
                given = {name: each for name, each in found._asdict().items() if each is not None}
                numbers = first + np.arange(len(next(iter(given.values()))))
                frames.append(pd.DataFrame(self._labels(row) | {"replication": numbers} | given))
        return pd.concat(frames, ignore_index=True)

    def select(self, **values: object) -> Simulation:
        """The cells of the grid that have these values, as in ``select(n=50)``."""
        cells = self._cells
        for name, value in values.items():
            self._variable(name)
            known = dict.fromkeys(cell[name] for cell in cells.values())
            cells = {place: cell for place, cell in cells.items() if cell[name] == value}
            if not cells:
                raise UnknownName(f"No cell has {name} = {value!r}. It takes {listing(known)}.")
        return replace(self, _cells=cells)

    def __getitem__(self, key: str | tuple[str, str]) -> Estimate[Floats]:
        estimator, *parameter = key if isinstance(key, tuple) else (key,)
        estimator = str(estimator)
        position_of(estimator, list(dict.fromkeys(row.estimator for row in self._rows)))
        rows = [row for row in self._rows if row.estimator == estimator]
        names = list(dict.fromkeys(row.parameter for row in rows))
        if len(parameter) != 1 and len(names) > 1:
            raise UnknownName(f"Write study[{estimator!r}, name], with one of {listing(names)}.")
        name = names[position_of(parameter[0], names) if parameter else 0]
        rows = [row for row in rows if row.parameter == name]
        value, se = self._measures(rows)
        labels = {title: self._values(rows, title) for title in self._grid}
        if len(self._cells) == 1:
            value, se, labels = value[:, 0], se[:, 0], {}
        lower, upper = value - _Z * se, value + _Z * se
        return Estimate(value, se, lower, upper, 0.95, names=MEASURES, labels=labels or None)

    def to_frame(self) -> DataFrame:
        """A pandas frame by cell, estimator and parameter. Monte Carlo errors end in _mcse."""
        import pandas as pd

        rows = self._rows
        moments = [self._tally.moments[row] for row in rows]
        value, se = self._measures(rows)
        columns = {
            "truth": [each.truth for each in moments],
            "failed": self._failed(rows),
            "mean": [each.mean[ESTIMATE] if each.sums[0, ESTIMATE] else np.nan for each in moments],
            **dict(zip(MEASURES, value, strict=True)),
            **{f"{name}_mcse": each for name, each in zip(MEASURES, se, strict=True)},
        }
        return pd.DataFrame(
            columns, pd.MultiIndex.from_frame(pd.DataFrame(map(self._labels, rows)))
        )

    @explained
    def plot(self, ax: Any = None, *, measure: Measure | None = None, x: str | None = None) -> Any:
        """Draw one measure with its 95% Monte Carlo intervals, and return the matplotlib Axes.

        The measure is by default the coverage, or the rejection rate if no row has a coverage.
        With a grid, ``x`` names what runs along the horizontal axis, by default the first. Each
        estimator has a line, and each parameter and value of the grid's other variables a panel.
        Several panels come as an array of Axes, and ``ax`` may be such an array too.
        """
        values = dict(zip(MEASURES, self._measures(self._rows)[0], strict=True))
        measure = measure or ("rejection" if np.isnan(values["coverage"]).all() else "coverage")
        check_choice("measure", measure, MEASURES)
        rows = [row for row, v in zip(self._rows, values[measure], strict=True) if not np.isnan(v)]
        if not rows:
            raise InputError(f"No estimator in this study has a {measure}.")
        mark = {"coverage": self.level, "rejection": 1 - self.level}.get(measure, 0)
        if x is None and len(self._cells) == 1:
            title = (
                f"{measure} in {self.replications:,} replications, with 95% Monte Carlo intervals"
            )
            names = [f"{row.estimator}: {row.parameter}" for row in rows]
            return draw_intervals(ax, names, self._intervals(rows, measure), mark, title)
        varying = [name for name in self._grid if len(set(self._values(rows, name))) > 1]
        along = self._variable(x or (varying or self._grid)[0])
        panels = self._panels(rows, [name for name in varying if name != along])
        axes = _panel_axes(ax, len(panels))
        for each, (title, own) in zip(axes, panels.items(), strict=True):
            lines, intervals = [row.estimator for row in own], self._intervals(own, measure)
            draw_along(each, along, self._values(own, along), lines, intervals, mark, measure)
            each.set_title(literal(title), fontsize="medium")
        if ax is None:
            _share_legend(axes)
        return axes[0] if len(axes) == 1 else axes

    def _panels(self, rows: Sequence[Row], facets: Sequence[str]) -> dict[str, list[Row]]:
        panels: dict[str, list[Row]] = {}
        for row in rows:
            values = (f"{name} = {label_text(self._cells[row.cell][name])}" for name in facets)
            panels.setdefault(", ".join([row.parameter, *values]), []).append(row)
        return panels

    @property
    def _grid(self) -> list[str]:
        return list(next(iter(self._cells.values())))

    def _variable(self, name: str) -> str:
        if not self._grid:
            raise UnknownName(f"The study has no grid, and so no variable {name!r}.")
        return self._grid[position_of(name, self._grid)]

    @property
    def _rows(self) -> list[Row]:
        return [row for row in self._tally.moments if row.cell in self._cells]

    def _labels(self, row: Row) -> dict[str, Any]:
        return {**self._cells[row.cell], "estimator": row.estimator, "parameter": row.parameter}

    def _values(self, rows: Sequence[Row], name: str) -> Array:
        values = [self._cells[row.cell][name] for row in rows]
        numeric = all(isinstance(value, int | float) for value in values)
        return np.array(values, None if numeric else object)

    def _measures(self, rows: Sequence[Row]) -> tuple[Floats, Floats]:
        """The measures and their errors, with a column for each row."""
        value, se = np.array([measures(self._tally.moments[row]) for row in rows]).transpose(
            1, 2, 0
        )
        return value, se

    def _intervals(self, rows: Sequence[Row], measure: str) -> Intervals:
        value, se = (part[MEASURES.index(measure)] for part in self._measures(rows))
        return Intervals(value, value - _Z * se, value + _Z * se)

    def _failed(self, rows: Sequence[Row]) -> list[int]:
        return [self.replications - self._tally.moments[row].usable for row in rows]

    def _table(self) -> Table:
        rows = self._rows
        columns: dict[str, Any] = {
            name: list(map(_shown, value, se, strict=True))
            for name, value, se in zip(MEASURES, *self._measures(rows), strict=True)
            if not np.isnan(value).all()
        }
        facts = [("Replications", f"{self.replications:,}"), ("Level", f"{self.level:g}")]
        notes = ["Monte Carlo errors are in brackets."] + [
            f"{name}: {count:,} {cause}"
            for name, causes in self.failures.items()
            for cause, count in causes.items()
        ]
        names = [f"{row.estimator}: {row.parameter}" for row in rows]
        labels = {title: self._values(rows, title) for title in self._grid}
        columns["failed"] = self._failed(rows)
        return Table(names, columns, "Simulation", facts, notes, labels)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def _panel_axes(ax: Any, count: int) -> Array:
    if count > _MOST_PANELS:
        raise InputError(f"{count} panels are too many to draw. Pick some cells with select.")
    if ax is not None:
        if np.size(ax) != count:
            raise InputError(f"This plot has {count} panels, so ax must hold as many Axes.")
        return np.ravel(ax)
    import matplotlib.pyplot as plt

    across = 2 if count == 4 else min(count, _PANELS_ACROSS)
    down = -(-count // across)
    size = None if count == 1 else (across * _PANEL_INCHES[0], down * _PANEL_INCHES[1])
    figure = plt.figure(figsize=size, layout="constrained")
    axes = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def _share_legend(axes: Array) -> None:
    """One legend beside the panels, if their lines are the same."""
    legends = [each.get_legend_handles_labels() for each in axes]
    if axes[0].get_legend() and all(labels == legends[0][1] for _, labels in legends):
        for each in axes:
            each.get_legend().remove()
        axes[0].figure.legend(*legends[0], loc="outside right center", frameon=False)
