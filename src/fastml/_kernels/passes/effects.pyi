from ..._types import Array, Floats
from ..tiles.rows import Rows
from ..tiles.scaling import Basis

def level_sums(rows: Rows, low: int, high: int, basis: Basis, weights: Floats) -> Floats: ...
def movers(
    main: Array, others: Array, weights: Floats, levels: int
) -> tuple[Array, Array, Floats, Array, Array]: ...
def couple(
    starts: Array,
    codes: Array,
    weights: Floats,
    x: Floats,
    sums: Floats | None,
    first: int,
    last: int,
) -> Floats: ...
def components(starts: Array, codes: Array, levels: int, factor: int) -> Array: ...
