from typing import Any

from .family import Family

MOST_COLUMNS: int

class Custom(Family):
    def __init__(
        self, function: Any, outcome: Family, indices: int = 1, columns: int = 0
    ) -> None: ...
