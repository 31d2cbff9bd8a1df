"""The choice of instruction set, and the vector maths as Python functions for the tests."""
import os

import numpy as np

from .memory cimport doubles

cdef str chosen = ""


def available():
    """The instruction sets that this CPU runs, best first."""
    return [name for name in ("avx512", "avx2", "baseline") if fm_find_kernels(name.encode())]


def active():
    """The kernels in use: "avx512", "avx2" or "baseline"."""
    return chosen


def select(str name):
    """Use the kernels of one instruction set. No fit may be running."""
    global simd, chosen
    if name not in available():
        raise ValueError(f"FASTML_SIMD={name!r} cannot run here; choose from {available()}")
    simd = fm_find_kernels(name.encode())
    chosen = name


def vector_function(str name, values):
    """One of the vector functions of a 1-D array. ``stirling`` gives three rows."""
    cdef int n = len(values)
    cdef fm_function[5] functions = [simd.exp, simd.expm1, simd.log, simd.log1p, simd.erfcx]
    given, out = np.ones(padded(n)), np.empty((3, padded(n)))
    given[:n] = values
    if name == "stirling":
        simd.stirling(doubles(out[0]), doubles(out[1]), doubles(out[2]), doubles(given), n)
        return out[:, :n]
    cdef int which = ("exp", "expm1", "log", "log1p", "erfcx").index(name)
    functions[which](doubles(out), doubles(given), n)
    return out[0, :n]


select(os.environ.get("FASTML_SIMD") or available()[0])
