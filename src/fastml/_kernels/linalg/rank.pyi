from typing import Any

from ..._types import Flags, Floats
from ..tiles.scaling import Basis

def column_space(
    triangle: Floats,
    basis: Basis,
    intercept: bool,
    select: Flags | None,
    rounding: Floats | None,
    absorbed: Floats | None,
    tolerance: float,
) -> tuple[Any, ...]: ...
