from typing import Any

from ..._types import Array, Flags, Floats
from ..families.family import Family
from ..tiles.rows import Rows
from ..tiles.scaling import Basis

def row_signs(
    rows: Rows, low: int, high: int, family: Family, basis: Basis, live: Flags, signs: Array
) -> bool: ...
def expand_likelihood(
    rows: Rows, low: int, high: int, point: Any, saturated: bool, near: bool, row_terms: Floats
) -> tuple[Floats, Floats, Floats, float]: ...
def fill_scores(
    rows: Rows, low: int, high: int, point: Any, slopes: Floats, scores: Floats
) -> None: ...
def add_change(table: Floats, change: Floats, theta: Floats, last: int) -> None: ...
