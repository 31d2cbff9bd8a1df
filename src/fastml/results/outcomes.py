"""The fits of a formula with several outcomes."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..analysis.names import position_of
from .fit import Fit


class Outcomes[F: Fit](Mapping[str, F]):
    """The result of a formula such as "y1 + y2 ~ x": a dictionary of fits by response.

    ``fits["y2"]`` and ``fits[1]`` are the same fit, and it equals that of "y2 ~ x".

    Examples
    --------
    >>> fits = fm.ols("lwage + tenure ~ educ | numdep", wages)
    >>> list(fits), round(fits["lwage"]["educ"].estimate, 3)
    (['lwage', 'tenure'], 0.083)
    """

    def __init__(self, fits: Mapping[str, F]) -> None:
        self._fits = dict(fits)

    def __getitem__(self, key: str | int) -> F:
        place = position_of(key, list(self._fits)) if isinstance(key, str) else key
        return list(self._fits.values())[place]

    def __contains__(self, key: object) -> bool:
        return key in self._fits

    def __iter__(self) -> Iterator[str]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def to_frame(self, *, level: float = 0.95) -> Any:
        """The fits' tables as one pandas frame, indexed by response and name."""
        import pandas as pd

        tables = {name: fit.to_frame(level=level) for name, fit in self._fits.items()}
        return pd.concat(tables, names=["response", "name"])

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self._fits.values()))

    def _repr_html_(self) -> str:
        return "".join(fit._repr_html_() for fit in self._fits.values())
