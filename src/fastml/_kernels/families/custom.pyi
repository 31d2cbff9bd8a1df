from typing import Any

from .family import Family

class Custom(Family):
    def __init__(self, function: Any, outcome: Family) -> None: ...
