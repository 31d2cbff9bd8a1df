from .family import Family

MOST_LEVELS: int

class Ordered(Family):
    def __init__(self, law: str, levels: int) -> None: ...
