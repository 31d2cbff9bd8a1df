"""What the fits of all duration models offer: curves, residuals and plots."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

from .._types import Floats
from ..analysis import survival_plots
from ..analysis.curves import Curves, labelled, survival_from
from ..analysis.estimate import Estimate
from ..analysis.points import Points, observed_spells, points_of, rows_at
from ..analysis.spells import ResidualKind, hazard_residuals
from ..errors import InputError
from ..habits import check_choice
from .likelihood import LikelihoodFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class SpellFit(LikelihoodFit):
    """A fit to durations.

    In its methods, ``at`` gives the regressors: a frame or X, one row of X, or a dictionary of one
    row's values. A model with none needs none. Results have an axis for several rows, then one for
    several times, and are labelled by both. Intervals are made on a scale on which the quantity is
    unbounded.
    """

    def survival(
        self,
        t: Any,
        at: Any = None,
        *,
        given: Any = None,
        paired: bool = False,
        level: float = 0.95,
        **rows: Any,
    ) -> Estimate:
        """The probability that a spell outlasts ``t``.

        Parameters
        ----------
        t
            The times, at each of which every row is wanted. Or the name of a column of ``at``, for
            each row at its own time.
        given
            A time that the spell is known to have outlasted, or the name of a column of them.
            ``t`` still counts from the spell's start.
        paired
            Whether arrays in ``t`` and ``given`` have one time for each row.

        Examples
        --------
        >>> fit = fm.duration("durat ~ priors", recid, event="returned")
        >>> fit.survival([12, 60], {"priors": 2}).estimate.round(2)
        array([0.88, 0.65])
        >>> round(fit.survival(60, {"priors": 2}, given=12).estimate, 2)
        0.74
        >>> fit.survival("durat", recid).estimate.shape
        (1445,)
        """
        points = self._points(t, at, rows, given, paired)
        return survival_from(self._curves.cumulative_hazard(points, level), points, level)

    def cumulative_hazard(
        self,
        t: Any,
        at: Any = None,
        *,
        given: Any = None,
        paired: bool = False,
        level: float = 0.95,
        **rows: Any,
    ) -> Estimate:
        """Minus the log of ``survival``, whose arguments it takes."""
        points = self._points(t, at, rows, given, paired)
        hazard = self._curves.cumulative_hazard(points, level)
        return labelled(hazard, points, level, "Cumulative hazard")

    def residuals(self, *data: Any, kind: ResidualKind = "martingale", **rows: Any) -> Floats:
        """Residuals on the scale of the cumulative hazard, with NaN for incomplete rows.

        Parameters
        ----------
        kind
            "cox_snell" is the cumulative hazard from the row's entry to its time. If the model is
            right, these are a censored sample of standard exponential variables. "martingale" is
            the event, 1 or 0, less that. "deviance" is the latter made more nearly symmetric.

        Examples
        --------
        >>> fit = fm.cox("durat ~ priors", recid, event="returned")
        >>> bool(abs(fit.residuals(recid).sum()) < 1e-8)
        True
        """
        check_choice("kind", kind, get_args(ResidualKind))
        spells = observed_spells(self._spec.layout, data, rows)
        return hazard_residuals(kind, *self._curves.at_bounds(spells))

    def plot_survival(
        self,
        *data: Any,
        at: Any = None,
        ax: Axes | None = None,
        level: float = 0.95,
        times: Any = None,
        **rows: Any,
    ) -> Axes:
        """Draw survival curves with bands, over the Kaplan-Meier curve of the data if it is given.

        There is a curve for each row of ``at``. Without it, the curve is the average of the
        data's rows, which is what the Kaplan-Meier curve estimates. Returns the matplotlib Axes.
        """
        request = survival_plots.Request(data, at, times, level, rows, ax)
        return survival_plots.plot_survival(self._curves, self.survival, request)

    def plot_residuals(  # type: ignore[override]
        self,
        *data: Any,
        kind: Literal["fitted", "cox_snell"] = "fitted",
        ax: Axes | None = None,
        **rows: Any,
    ) -> Axes:
        """Draw deviance residuals against the "fitted" index, or check the "cox_snell" ones.

        If the model is right, the cumulative hazard of those lies along the diagonal.
        """
        check_choice("kind", kind, ("fitted", "cox_snell"))
        spells = observed_spells(self._spec.layout, data, rows, ["weights", "freq"])
        draw = survival_plots.plot_deviance if kind == "fitted" else survival_plots.plot_cox_snell
        return draw(self._curves, spells, ax)

    @property
    def _curves(self) -> Curves:
        raise NotImplementedError

    def _points(
        self,
        t: Any,
        at: Any,
        rows: dict[str, Any],
        given: Any = None,
        paired: bool = False,
        title: str = "time",
    ) -> Points:
        return points_of(rows_at(self._spec.layout, at, rows), at, t, given, paired, title)

    def _shares(self, p: Any, at: Any, rows: dict[str, Any]) -> Points:
        points = self._points(p, at, rows, title="p")
        if not ((points.time > 0) & (points.time < 1)).all():
            raise InputError("p must lie strictly between 0 and 1.")
        return points

    def _slopes(self) -> tuple[list[str], list[int]]:
        """The names of the main index's regressors, and their places among the parameters."""
        layout = self._spec.layout
        names = [name for name in layout.columns[: layout.main_width] if name in self.names]
        if not names:
            raise InputError("The model has no regressors, so it has no ratios.")
        return names, [self.names.index(name) for name in names]
