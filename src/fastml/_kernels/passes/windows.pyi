from typing import Any

from ..._types import Floats
from ..tiles.rows import Rows

def window_squares(rows: Rows, low: int, high: int, point: Any, window: int) -> Floats: ...
