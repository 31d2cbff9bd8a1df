from .family import Family

class Ordered(Family):
    def __init__(self, law: str, levels: int) -> None: ...
