from typing import Any

from ..._types import Array, Floats
from ..tiles.rows import Rows
from ..tiles.scaling import Basis
from .risk_sets import Shares

def fill_indices(
    rows: Rows, basis: Basis, coefficients: Floats, index: Floats, risk: Floats
) -> None: ...
def split_rows(rows: Rows, basis: Basis) -> tuple[Array, Floats, tuple[Floats, Array, Array]]: ...
def deviation_sums(
    rows: Rows,
    basis: Basis,
    whitener: Floats | None,
    share: Floats,
    slope: Floats,
    curve: Floats,
    marks: Array,
    means: Floats,
) -> tuple[Floats, Floats, Floats, Floats]: ...
def add_score_residuals(
    rows: Rows,
    basis: Basis,
    whitener: Floats | None,
    first: int,
    sweep: Any,
    shares: Shares,
    means: Floats,
    gaps: Floats,
    carried: Floats,
    scores: Floats,
) -> None: ...
def difference_triangle(
    rows: Rows, basis: Basis, starts: Array, previous: Rows | None
) -> Floats: ...
