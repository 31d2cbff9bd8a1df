from .family import Family

class Binary(Family):
    def __init__(self, law: str, median: float, stretch: float) -> None: ...
