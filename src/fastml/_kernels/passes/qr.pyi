from typing import Any

from ..families.family import Family
from ..tiles.rows import Rows
from ..tiles.scaling import Basis

def factorize(rows: Rows, low: int, high: int, family: Family, basis: Basis) -> tuple[Any, ...]: ...
def gram_matrix(
    rows: Rows, low: int, high: int, family: Family, basis: Basis, extended: bool
) -> tuple[Any, ...]: ...
def factorize_shared(
    rows: Rows,
    low: int,
    high: int,
    family: Family,
    basis: Basis,
    outcomes: Rows,
    outcome_basis: Basis,
) -> tuple[Any, ...]: ...
