from collections.abc import Sequence
from typing import Any

from ..._types import Array, Flags, Floats

def join_indices(
    indices: Array, spaces: Sequence[Any], in_response_units: Sequence[bool]
) -> tuple[Floats, Flags, Flags, Floats]: ...
def apply(matrices: Floats, vectors: Floats) -> Floats: ...
def estimates(
    values: Floats, jacobians: Floats, covariances: Floats, kept: Flags, status: Array
) -> tuple[Floats, Floats, bool]: ...
