"""Checked pointers into NumPy arrays, and scratch space. Cheaper per call than memoryviews."""
cimport numpy as cnp
from libc.stdint cimport uintptr_t


cdef void* data_of(cnp.ndarray array, int number) except NULL:
    if array is None or not cnp.PyArray_ISCARRAY_RO(array):
        raise TypeError("the kernel needs a C-contiguous array")
    if not cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), number):
        raise TypeError(f"the kernel cannot take an array of {array.dtype}")
    return cnp.PyArray_DATA(array)


cdef double* doubles(cnp.ndarray array) except NULL:
    return <double*>data_of(array, cnp.NPY_FLOAT64)


cdef int64_t* longs(cnp.ndarray array) except NULL:
    return <int64_t*>data_of(array, cnp.NPY_INT64)


cdef int32_t* ints(cnp.ndarray array) except NULL:
    return <int32_t*>data_of(array, cnp.NPY_INT32)


cdef uint8_t* flags(cnp.ndarray array) except NULL:
    return <uint8_t*>data_of(array, cnp.NPY_BOOL)


cdef cnp.ndarray zeros(tuple shape, int number=cnp.NPY_FLOAT64):
    cdef cnp.npy_intp[4] sizes
    cdef int axis
    for axis in range(len(shape)):
        sizes[axis] = shape[axis]
    return cnp.PyArray_ZEROS(len(shape), sizes, number, 0)


cdef double* scratch(list owner, Py_ssize_t count) except NULL:
    """Uninitialised doubles on a cache-line boundary, freed with ``owner``."""
    cdef cnp.npy_intp size = count + 8
    cdef cnp.ndarray array = cnp.PyArray_EMPTY(1, &size, cnp.NPY_FLOAT64, 0)
    owner.append(array)
    return <double*>((<uintptr_t>cnp.PyArray_DATA(array) + 63) // 64 * 64)
