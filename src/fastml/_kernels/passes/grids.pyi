from ..._types import Floats
from ..tiles.rows import Rows
from ..tiles.scaling import Basis

def grid_sums(rows: Rows, basis: Basis, place: Floats, weights: Floats, cells: int) -> Floats: ...
