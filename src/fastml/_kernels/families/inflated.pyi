from .family import Family

class Inflated(Family):
    def __init__(self, counts: Family) -> None: ...
