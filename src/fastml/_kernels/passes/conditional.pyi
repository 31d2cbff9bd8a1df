from ..._types import Array, Flags, Floats
from ..tiles.rows import Rows
from ..tiles.scaling import Basis

def conditional_sums(
    rows: Rows,
    basis: Basis,
    whitener: Floats | None,
    index: Floats,
    risk: Floats,
    outcomes: Flags,
    sizes: Array,
    successes: Array,
    weights: Floats,
    scores: Floats | None,
) -> tuple[float, Floats, Floats]: ...
def conditional_probabilities(index: Floats, sizes: Array, successes: Array) -> Floats: ...
