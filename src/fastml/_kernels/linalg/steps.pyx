"""The vector algebra of a Newton step, per problem. The search itself is solvers/newton.py."""
from libc.float cimport DBL_MIN
from libc.math cimport fabs, sqrt
from libc.stdint cimport uint8_t

from ..tiles.memory cimport doubles, flags, zeros

import numpy as np


def step_lengths(steps, metrics):
    """Each step's largest entry, as it is or times its upper triangular metric if there is one."""
    cdef Py_ssize_t problems = len(steps), q = steps.shape[1], b, i, j
    result = zeros((problems,))
    cdef double* length = doubles(result)
    cdef const double* step = doubles(steps)
    cdef const double* metric = NULL if metrics is None else doubles(metrics)
    cdef double total
    with nogil:
        for b in range(problems):
            for i in range(q):
                total = 0
                if metric:
                    for j in range(i, q):
                        total += metric[(b * q + i) * q + j] * step[b * q + j]
                length[b] = max(length[b], fabs(total), fabs(step[b * q + i]))
    return result


def step_errors(lengths, decrements, masses):
    """The larger of a step's length and the root of its decrement per row."""
    masses, result = np.ascontiguousarray(masses), zeros((len(lengths),))
    cdef const double* length = doubles(lengths)
    cdef const double* decrement = doubles(decrements)
    cdef const double* mass = doubles(masses)
    cdef double* error = doubles(result)
    cdef Py_ssize_t b
    for b in range(len(result)):
        error[b] = max(sqrt(fabs(decrement[b]) / mass[b]), length[b])
    return result


def fractions_within(lengths, double radius, moving):
    """The most of each step, up to all of it, that is no longer than the radius; or else 0."""
    result = zeros((len(lengths),))
    cdef const double* length = doubles(lengths)
    cdef const uint8_t* moves = flags(moving)
    cdef double* fraction = doubles(result)
    cdef Py_ssize_t b
    for b in range(len(result)):
        fraction[b] = moves[b] * (1 if length[b] <= radius else radius / length[b])
    return result


def along(points, fractions, directions):
    """point + fraction * direction"""
    cdef Py_ssize_t q = points.shape[1], b, j
    result = points.copy()
    cdef double* point = doubles(result)
    cdef const double* fraction = doubles(fractions)
    cdef const double* direction = doubles(directions)
    for b in range(len(result)):
        if fraction[b]:
            for j in range(b * q, (b + 1) * q):
                point[j] += fraction[b] * direction[j]
    return result


def shares_gained(before, after, fractions, decrements, masses, double noise):
    """(after - before) / (fraction * decrement), which is the gain over what the slope promised;
    and the same with a gain that is larger by noise * (|before| + mass)."""
    masses = np.ascontiguousarray(masses)
    result = zeros((len(before),)), zeros((len(before),))
    cdef const double* start = doubles(before)
    cdef const double* end = doubles(after)
    cdef const double* fraction = doubles(fractions)
    cdef const double* decrement = doubles(decrements)
    cdef const double* mass = doubles(masses)
    cdef double* share = doubles(result[0])
    cdef double* at_most = doubles(result[1])
    cdef double promised, gain
    cdef Py_ssize_t b
    for b in range(len(before)):
        promised, gain = max(fraction[b] * decrement[b], DBL_MIN), end[b] - start[b]
        share[b] = gain / promised
        at_most[b] = (gain + noise * (fabs(start[b]) + mass[b])) / promised
    return result
