"""The largest studies that are accepted, checked before anything is built."""

from typing import Any

from ..errors import InputError
from ..estimators.options import whole_number

MOST_DRAWS = 10**6  # of a bootstrap, whose p-values are then good to three decimals
MOST_REPLICATIONS = 10**9  # in all of a study's cells: some hours at the speed of a batch
MOST_IN_BATCH = 10**6  # data sets that are drawn at once
MOST_KEPT = 10**8  # estimates held in memory, which take 800 MB for each of their statistics


def within(value: Any, name: str, least: int, most: int) -> int:
    count = whole_number(value, name, least)
    if count > most:
        raise InputError(f"{name} is {count:,}, and the limit is {most:,}.")
    return count


def check_kept(draws: int, quantities: int) -> None:
    if draws * quantities > MOST_KEPT:
        raise InputError(
            f"{draws:,} draws of {quantities:,} estimates are too many to keep: the limit is "
            f"{MOST_KEPT:,} in all."
        )
