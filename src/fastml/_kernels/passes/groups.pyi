from ..._types import Array, Flags, Floats
from ..tiles.dummies import Dummies

class Groups:
    def __init__(
        self,
        starts: Array,
        moving: Flags,
        main: Dummies,
        others: Dummies,
        weights: Floats | None,
        inverse: Floats,
    ) -> None: ...
    def couple(self, x: Floats, first: int, last: int) -> Floats: ...
    def spill(self, sums: Floats, first: int, last: int) -> Floats: ...
    def substitute(
        self, sums: Floats, x: Floats, effects: Floats, first: int, last: int
    ) -> None: ...
    def diagonal(self) -> Floats: ...
