from typing import Any

from ..._types import Floats
from ..tiles.rows import Rows

def margins(rows: Rows, low: int, high: int, point: Any, keep: int) -> tuple[Floats, ...]: ...
