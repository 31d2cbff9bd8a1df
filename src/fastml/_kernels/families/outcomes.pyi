from ..._types import Array, Floats
from ..tiles.rows import Rows
from ..tiles.scaling import Basis

def read_bounds(rows: Rows, low: int, high: int, basis: Basis, out: Floats) -> Array: ...
