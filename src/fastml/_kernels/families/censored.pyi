from .family import Family

class Censored(Family):
    def __init__(self, law: str, timed: bool, free_scale: bool, frailty: bool = False) -> None: ...
