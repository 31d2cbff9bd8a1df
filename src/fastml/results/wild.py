"""The result of the wild bootstrap."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats
from ..analysis.estimate import Estimate
from ..analysis.rendering import Table
from ..habits import Explained


@dataclass(frozen=True, repr=False)
class WildBootstrap(Explained):
    """The result of ``wild_bootstrap``, for the left side of the restriction, which is ``name``.

    ``se`` and the t ``statistic`` are the usual clustered ones, or HC1's where ``n_clusters`` is
    None. ``pvalue`` is for the value ``null``, and ``lower`` and ``upper`` bound the values that
    the test does not reject. ``enumerated`` says that the draws were all there are.

    Examples
    --------
    >>> wild = fm.wild_bootstrap("lwage ~ educ + female", wages, test="female", cluster="numdep")
    >>> wild.name, wild.n_clusters, round(wild.estimate, 2)
    ('female', 7, -0.36)
    """

    estimate: float
    se: float
    statistic: float
    pvalue: float
    lower: float
    upper: float
    level: float
    draws: int
    enumerated: bool
    n_clusters: int | None
    name: str
    null: float
    distribution: str

    def coefficients(self) -> Estimate[Floats]:
        """The result as a table of one row."""
        estimate, se, lower, upper, tvalue, pvalue = np.array(
            [self.estimate, self.se, self.lower, self.upper, self.statistic, self.pvalue]
        )[:, None]
        # The statistic is a t ratio, but the draws take the place of its degrees of freedom.
        return Estimate(
            estimate,
            se,
            lower,
            upper,
            level=self.level,
            tvalue=tvalue,
            pvalue=pvalue,
            names=(self.name,),
            df=np.nan,
        )

    def to_frame(self) -> Any:
        """The table as a pandas frame."""
        return self.coefficients().to_frame()

    def _table(self) -> Table:
        draws = f"{'all ' * self.enumerated}{self.draws:,}, of {self.distribution.title()} weights"
        facts = [("Null", f"{self.name} = {self.null:g}"), ("Draws", draws)]
        facts += [("Clusters", f"{self.n_clusters:,}")] if self.n_clusters else []
        notes = []
        if np.isinf(self.upper - self.lower):
            notes = ["The interval is open: however far off the null, too many draws match it."]
        title = "Wild cluster bootstrap" if self.n_clusters else "Wild bootstrap"
        return self.coefficients().table()._replace(title=title, facts=facts, notes=notes)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()
