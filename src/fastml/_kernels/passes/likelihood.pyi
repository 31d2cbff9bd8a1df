from typing import Any

from ..._types import Floats
from ..tiles.rows import Rows

def derivatives(
    rows: Rows, low: int, high: int, point: Any, order: int
) -> tuple[Floats, Floats, Floats]: ...
