"""A fit's coefficients, as rows or as an event study."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._types import Floats
from ..errors import InputError
from .estimate import Estimate
from .plots import Intervals, draw_event_study, draw_intervals
from .record import Spec
from .terms import extra_names, level_parameters, term_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_coefficients(
    table: Estimate[Floats], spec: Spec, names: Any, term: Any, covariance: str, ax: Any
) -> Axes:
    title = f"Estimate and {100 * table.level:g}% interval, {covariance}"
    if term is not None and names is not None:
        raise InputError("Give names= or term=, not both.")
    if term is not None and (factor := level_parameters(spec, term)):
        levels = factor.levels.levels
        rows = [table[factor.names[level]] if level in factor.names else None for level in levels]
        limits = [
            (0, 0, 0) if row is None else (row.estimate, row.lower, row.upper) for row in rows
        ]
        base, intervals = np.array([row is None for row in rows]), Intervals(*np.array(limits).T)
        return draw_event_study(ax, factor.levels.variable, levels, base, intervals, title)
    if term is not None:
        names = term_names(spec, term)
    elif names is None:
        hidden = {*extra_names(spec), *(n for n in spec.names if n.endswith(":Intercept"))}
        names = [n for n in spec.names if n != "Intercept" and n not in hidden] or spec.names
    shown: Any = table[np.atleast_1d(names).tolist()]
    if not shown.names:
        raise InputError("names= must name at least one parameter.")
    intervals = Intervals(shown.estimate, shown.lower, shown.upper)
    return draw_intervals(ax, shown.names, intervals, 0, title)
