from .family import Family

class Tweedie(Family):
    def __init__(self, power: float) -> None: ...
