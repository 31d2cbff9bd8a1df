"""Structured arrays with one record per problem, and how those of two blocks of rows merge."""
import numpy as np

cimport numpy as cnp

from .memory cimport data_of

cdef Fault a_fault
cdef Tally a_tally
cdef Digest a_digest
cdef Measures some_measures
cdef Index an_index

FAULT = np.asarray(<Fault[:1]>&a_fault).dtype
TALLY = np.asarray(<Tally[:1]>&a_tally).dtype
DIGEST = np.asarray(<Digest[:1]>&a_digest).dtype
MEASURES = np.asarray(<Measures[:1]>&some_measures).dtype
INDEX = np.asarray(<Index[:1]>&an_index).dtype


cdef object new_records(object dtype, Py_ssize_t problems):
    return np.zeros(problems, dtype)


cdef void* records_in(cnp.ndarray array, size_t size) except NULL:
    if array is None or <size_t>cnp.PyArray_ITEMSIZE(array) != size:
        raise TypeError("the kernel needs another kind of record")
    return data_of(array, cnp.NPY_VOID)


cdef object new_faults(Py_ssize_t problems):
    return new_records(FAULT, problems)


cdef object new_tallies(Py_ssize_t problems):
    return new_records(TALLY, problems)


cdef object new_digests(Py_ssize_t problems):
    """Those of no rows."""
    result = new_records(DIGEST, problems)
    cdef Digest* digest = digests_in(result)
    cdef Py_ssize_t b
    for b in range(problems):
        digest[b].power = 1
    return result


cdef object new_measures(Py_ssize_t problems):
    return new_records(MEASURES, problems)


cdef Fault* faults_in(object array) except NULL:
    return <Fault*>records_in(array, sizeof(Fault))


cdef Tally* tallies_in(object array) except NULL:
    return <Tally*>records_in(array, sizeof(Tally))


cdef Digest* digests_in(object array) except NULL:
    return <Digest*>records_in(array, sizeof(Digest))


cdef Measures* measures_in(object array) except NULL:
    return <Measures*>records_in(array, sizeof(Measures))


cdef const Index* indices_in(object array) except NULL:
    return <Index*>records_in(array, sizeof(Index))


def merge_tallies(first, second):
    return (first.view(float) + second.view(float)).view(TALLY)


def merge_digests(first, second):
    """The digest of the rows of ``first`` followed by those of ``second``."""
    result = new_digests(len(first))
    cdef Digest* merged = digests_in(result)
    cdef const Digest* earlier = digests_in(first)
    cdef const Digest* later = digests_in(second)
    cdef Py_ssize_t b
    for b in range(len(first)):
        merged[b].hash = earlier[b].hash + later[b].hash * earlier[b].power
        merged[b].power = earlier[b].power * later[b].power
    return result


def merge_faults(first, second, int64_t offset=0):
    """The first kind of fault in two blocks. ``offset`` is added to the second's row numbers."""
    result = first.copy()
    cdef Fault* merged = faults_in(result)
    cdef const Fault* later = faults_in(second)
    cdef int i
    for _ in range(len(first)):
        if not merged.reason:
            merged.reason, merged.column = later.reason, later.column
        if merged.reason == later.reason and merged.column == later.column:
            for i in range(min(NAMED_ROWS - merged.count, later.count)):
                merged.rows[merged.count + i] = later.rows[i] + offset
            merged.count += later.count
        merged, later = merged + 1, later + 1
    return result
