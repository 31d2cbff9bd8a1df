from collections.abc import Iterable, Sequence
from typing import Any

from ..._types import Array
from .dummies import Effects

FIELD_NAMES: tuple[str, ...]

class Rows:
    finite: bool
    def __init__(
        self,
        terms: Sequence[Sequence[Any]],
        fields: dict[str, Any],
        length: int,
        problems: int = 1,
        drop: bool = False,
        order: Array | None = None,
        bounds: Array | None = None,
        effects: Effects | None = None,
        skip: int = 0,
    ) -> None: ...
    @property
    def width(self) -> int: ...
    @property
    def compact(self) -> bool: ...
    @property
    def extends(self) -> bool: ...
    @property
    def cost(self) -> float: ...
    @property
    def entries(self) -> float: ...

def field_name(number: int, names: Iterable[str]) -> str: ...
def gather(column: Array | list[Array], order: Array) -> Array: ...
