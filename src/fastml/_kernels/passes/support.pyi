from typing import Any

from ..._types import Array, Flags, Floats
from ..tiles.rows import Rows
from ..tiles.scaling import Basis

def suspect_meats(
    meats: Floats,
    breads: Floats,
    dispersion: Floats | None,
    used: Flags,
    active: Flags,
    common: int,
) -> Flags | None: ...
def marked_squares(rows: Rows, low: int, high: int, point: Any, grouped: bool) -> Floats: ...
def lone_columns(rows: Rows, basis: Basis, active: Flags, used: Flags, grouped: bool) -> Floats: ...
def level_conflicts(
    rows: Rows,
    basis: Basis,
    levels: Array,
    size: int,
    units: Array,
    live: Flags,
    columns: Array,
    skipped: Array,
) -> Array: ...
