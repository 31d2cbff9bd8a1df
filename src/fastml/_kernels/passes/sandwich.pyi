from typing import Any

from ..._types import Array, Flags, Floats
from ..tiles.rows import Rows

def independent(
    rows: Rows,
    low: int,
    high: int,
    point: Any,
    power: int,
    tally: Array | None,
    measures: Array | None,
) -> tuple[Any, ...]: ...
def residual_squares(
    rows: Rows, low: int, high: int, point: Any, thetas: Floats, shares: Floats
) -> Floats: ...
def cluster_sums(
    rows: Rows, low: int, high: int, point: Any, groups: int
) -> tuple[Floats, Flags]: ...
def narrow_sums(
    rows: Rows, low: int, high: int, point: Any, codes: Array, groups: int
) -> tuple[Floats, Flags]: ...
def meat_of_sums(table: Floats, m: int) -> Floats: ...
def cluster_runs(
    rows: Rows, low: int, high: int, point: Any, copies: Floats | None
) -> tuple[Floats, Floats]: ...
def serial(
    rows: Rows, low: int, high: int, point: Any, lags: int, ends: bool
) -> tuple[Floats, Floats]: ...
