"""Several tests that print as one table."""

from collections.abc import Mapping

import numpy as np

from ..analysis.distributions import Test
from ..analysis.rendering import Table


class Tests(dict[str, Test]):
    """A dictionary of chi-squared tests, by name."""

    __test__ = False  # pytest would take it for tests of its own

    def __init__(self, title: str, tests: Mapping[str, Test]) -> None:
        super().__init__(tests)
        self.title = title

    def table(self) -> Table:
        """The table that ``print`` shows."""
        fields = {"chi2": "statistic", "d.f.": "df", "p": "pvalue"}
        columns = {
            heading: np.array([getattr(test, field) for test in self.values()])
            for heading, field in fields.items()
        }
        return Table(list(self), columns, title=self.title)

    def __repr__(self) -> str:
        return self.table().text()

    def _repr_html_(self) -> str:
        return self.table().html()
