from ..._types import Array, Flags

PRIME: int

def null_space(
    equations: Array, entries: Array, starts: Array, random: Array, most_work: float
) -> tuple[Flags, Array] | None: ...
def uneven_rows(starts: Array, codes: list[Array], values: list[Array]) -> Flags: ...
