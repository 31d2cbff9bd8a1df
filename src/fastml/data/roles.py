"""Options that refer to rows (weights, events, cluster ids), gathered under one row mask."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._types import Array
from ..errors import InputError
from .ids import Codes
from .values import labels, numbers, shape_of

# These may be one number for all rows.
SCALARS = ("censor_at", "observed_at", "left", "right", "entry", "offset", "weights", "freq")


class Gatherer:
    """Reads row options against the rows of ``frame``, if any, and collects their null masks."""

    __slots__ = ("batch", "drop", "fields", "frame", "length")

    def __init__(self, length: int, drop: bool, frame: Any = None, batch: int = 0) -> None:
        self.length, self.drop, self.frame, self.batch = length, drop, frame, batch
        self.fields: dict[str, Any] = {}

    def exclude(self, absent: Array | None, name: str) -> None:
        if absent is None or not absent.any():
            return
        if not self.drop and absent.ndim == 1:
            raise InputError(
                f"{name!r} is missing in row {absent.argmax()}. Pass missing='drop' to leave out "
                "incomplete rows."
            )
        before = self.fields.get("absent")
        self.fields["absent"] = absent if before is None else before | absent

    def _frame(self, given: str, name: str) -> Any:
        if self.frame is None:
            raise InputError(f"{name}={given!r} names a column, but there is no frame.")
        return self.frame

    def _fit(self, values: Any, name: str) -> Any:
        shape = shape_of(values)
        if shape == (self.length,) or (self.batch and shape == (self.batch, self.length)):
            return values
        if shape == (self.length, 1):
            return values[:, 0]
        wanted = f"({self.length},)" + (f" or {self.batch, self.length}" if self.batch else "")
        raise InputError(f"{name} has shape {shape}, and the rows need {wanted}.")

    def add(self, role: str, given: Any, name: str | None = None) -> None:
        name = name or role
        if isinstance(given, str):
            values, absent = self._frame(given, role).numbers(given)
            name = given
        else:
            values, absent = numbers(given, name)
        if absent is not None and role == "upper":  # a missing upper bound is a value
            flat = np.concatenate(values) if isinstance(values, list) else values
            values, absent = np.where(absent, np.nan, flat), None
        scalar = role in SCALARS and shape_of(values) == ()
        self.fields[role] = values if scalar else self._fit(values, name)
        if absent is not None:
            self.exclude(self._fit(absent, name), name)

    def add_all(self, roles: Mapping[str, Any]) -> None:
        for role, given in roles.items():
            self.add(role, given)

    def labels(self, given: Any, name: str) -> Codes:
        if isinstance(given, str):
            found, name = self._frame(given, name).labels(given), given
        else:
            found = labels(given, name)
        codes = np.ascontiguousarray(self._fit(found.codes, name))
        if codes.size and codes.min() < 0:
            self.exclude(codes < 0, name)
        return found._replace(codes=codes)

    def all_labels(self, ids: Sequence[Any], name: str) -> list[Codes]:
        return [self.labels(given, name) for given in ids]
