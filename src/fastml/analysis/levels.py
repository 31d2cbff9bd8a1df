"""The average prediction at each level of a factor, at a cost that does not grow with their number.

If a factor only adds a constant t to one index, each level needs Σ w f(η + t) z over the rows. With
f interpolated between the nodes g of a fine grid, that is Σ_g f(g + t) m_g, where m_g sums w z over
the rows near g, each with its weight in the interpolation. One pass gives m for all the levels.
"""

from collections.abc import Sequence

from ..data.changes import Change
from .averages import Sample, Sums


def level_sums(sample: Sample, changes: Sequence[Change | None]) -> list[Sums | None]:
    return [change and sample.level(change) for change in changes]
