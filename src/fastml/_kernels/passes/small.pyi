from typing import Any

from ..tiles.rows import Rows

def fit_small(rows: Rows, intercept: bool, power: int, scaled: bool) -> Any: ...
