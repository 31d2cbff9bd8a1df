from typing import Any

from ..._types import Floats
from ..tiles.rows import Rows

def working_rows(
    rows: Rows, low: int, high: int, point: Any
) -> tuple[Floats, Floats, Floats, Floats]: ...
