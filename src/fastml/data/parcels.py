"""Values that travel to other processes whole."""

import pickle
from importlib import import_module
from importlib.util import find_spec
from typing import Any


class Parcel:
    """Wraps a value so that Dask does not search it for tasks, and so that lambdas can be sent."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        pickler = import_module("cloudpickle") if find_spec("cloudpickle") else pickle
        # Under protocol 5, Dask would send arrays as slices of a message, unaligned and read-only.
        return _unwrap, (pickler.dumps(self.value, protocol=4),)


def _unwrap(payload: bytes) -> Parcel:
    return Parcel(pickle.loads(payload))
