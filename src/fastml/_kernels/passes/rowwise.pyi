from ..._types import Array, Floats
from ..tiles.rows import Rows

def project(
    rows: Rows,
    low: int,
    high: int,
    basis: Floats,
    coefs: Floats,
    whitener: Floats,
    forms: Floats,
    out: Floats,
) -> Array: ...
def column_sums(rows: Rows, low: int, high: int, basis: Floats, values: Floats) -> Floats: ...
def expand(rows: Rows, low: int, high: int, basis: Floats) -> Floats: ...
def checksum(rows: Rows, low: int, high: int, basis: Floats) -> int: ...
