from .family import Family

class Multinomial(Family):
    def __init__(self, levels: int, base: int) -> None: ...
