from ..._types import Array, Floats

MAX_SLOPES: int

def empty_table(rows: int, columns: int) -> Floats: ...
def new_table(rows: int, columns: int) -> Floats: ...

class Dummies:
    size: int
    def __init__(self, terms: list[tuple[Array, Floats | None, int]], size: int) -> None: ...

class Effects:
    dummies: Dummies
    table: Floats
    def __init__(self, dummies: Dummies, table: Floats) -> None: ...
