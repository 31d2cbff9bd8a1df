from typing import Any

from ..._types import Array, Flags, Floats

class Shares:
    loglik: float
    share: Floats
    slope: Floats
    curve: Floats
    ties: Array
    imprecise: Flags
    def __init__(
        self,
        sweep: Any,
        index: Floats,
        risk: Floats,
        emphasis: Floats | None = None,
        log_risk: Floats | None = None,
    ) -> None: ...

def find_cells(keys: Array, strata: Array | None) -> tuple[Array, Array, Array]: ...
def discounted_sums(factors: Floats, values: Floats) -> Floats: ...
def running_means(log_weights: Floats, values: Floats, firsts: Flags) -> tuple[Floats, Floats]: ...
