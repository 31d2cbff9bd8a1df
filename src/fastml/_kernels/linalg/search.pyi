from ..._types import Array, Flags, Floats

class Search:
    theta: Floats
    trial: Floats
    step: Floats
    values: Floats
    state: Floats
    status: Array
    active: Flags
    running: bool
    patient: bool
    def __init__(
        self,
        start: Floats,
        used: Flags,
        active: Flags,
        mass: Floats,
        metric: Floats,
        damping: Floats,
        common: int,
        tol: float,
        max_iter: int,
    ) -> None: ...
    def resume(self, which: Flags) -> None: ...
    def line_search(self, trial_values: Floats) -> None: ...
    def newton_step(self) -> Floats: ...
