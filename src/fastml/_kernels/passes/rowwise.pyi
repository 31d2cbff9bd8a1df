from typing import Any

from ..._types import Array, Floats
from ..tiles.rows import Rows
from ..tiles.scaling import Basis

def project(
    rows: Rows,
    low: int,
    high: int,
    basis: Basis,
    coefs: Floats,
    whitener: Floats,
    forms: Floats,
    out: Floats,
) -> Array: ...
def column_sums(rows: Rows, low: int, high: int, basis: Basis, values: Floats) -> Floats: ...
def expand(rows: Rows, low: int, high: int, basis: Basis) -> Floats: ...
def row_scores(rows: Rows, low: int, high: int, point: Any) -> Floats: ...
def checksum(rows: Rows, low: int, high: int, basis: Basis) -> int: ...
