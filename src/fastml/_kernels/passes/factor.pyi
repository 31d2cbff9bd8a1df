from ..._types import Array, Floats
from ..families.family import Family
from ..tiles.rows import Rows

def factorize(
    rows: Rows, low: int, high: int, family: Family, basis: Floats
) -> tuple[Array, ...]: ...
def factorize_shared(
    rows: Rows,
    low: int,
    high: int,
    family: Family,
    basis: Floats,
    outcomes: Rows,
    outcome_basis: Floats,
) -> tuple[Array, ...]: ...
def merge_digests(first: Array, second: Array) -> Array: ...
def merge_faults(first: Array, second: Array, offset: int = 0) -> Array: ...
