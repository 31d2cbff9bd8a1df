"""SciPy's LAPACK and BLAS for large row-major matrices, loaded at the first call.

To Fortran a row-major matrix is its own transpose, so an upper triangle here is a lower one there.
"""
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer

from .one_thread import ONE_THREAD

ctypedef void (*OfTriangle)(const char*, int*, double*, int*, int*) noexcept nogil
ctypedef void (*Inverse)(const char*, const char*, int*, double*, int*, int*) noexcept nogil
ctypedef void (*Solve)(const char*, const char*, const char*, const char*, int*, int*, double*,
                       const double*, int*, double*, int*) noexcept nogil
ctypedef void (*Product)(const char*, const char*, int*, int*, int*, double*, const double*, int*,
                         const double*, int*, double*, double*, int*) noexcept nogil


cdef void* routine(str name) except NULL:
    """Looked up when it is needed. A cimport would load SciPy's linear algebra with fastml."""
    from scipy.linalg import cython_blas, cython_lapack

    capsule = cython_blas.__pyx_capi__.get(name) or cython_lapack.__pyx_capi__[name]
    cdef const char* signature = PyCapsule_GetName(capsule)
    if b" int *" not in <bytes>signature:
        raise ImportError("Wide designs need a SciPy whose LAPACK takes 32-bit integers.")
    return PyCapsule_GetPointer(capsule, signature)


cdef int of_triangle(str name, double* a, int m) except -1:
    cdef OfTriangle function = <OfTriangle>routine(name)
    cdef int failed = 0
    with ONE_THREAD, nogil:
        function("L", &m, a, &m, &failed)
    return failed == 0


cdef int factor_upper(double* a, int m) except -1 nogil:
    """Replace A's upper triangle by R, with R'R = A. False if A is not positive definite."""
    with gil:
        return of_triangle("dpotrf", a, m)


cdef int times_transpose(double* r, int m) except -1 nogil:
    """Replace an upper triangle R by that of R R'."""
    with gil:
        return of_triangle("dlauum", r, m)


cdef int invert_upper(double* r, int m) except -1 nogil:
    """In place, for a triangle with no zero on its diagonal."""
    cdef Inverse dtrtri
    cdef int failed = 0
    with gil:
        dtrtri = <Inverse>routine("dtrtri")
        with ONE_THREAD, nogil:
            dtrtri("L", "N", &m, r, &m, &failed)
    return 0


cdef int solve_columns(const double* columns, double* b, int ld, int m, int count) except -1 nogil:
    """Replace each of ``count`` rows b by R^-1 b, for an upper triangle stored column by column."""
    cdef Solve dtrsm
    cdef double one = 1
    with gil:
        dtrsm = <Solve>routine("dtrsm")
        with ONE_THREAD, nogil:
            dtrsm("L", "U", "N", "N", &m, &count, &one, columns, &ld, b, &ld)
    return 0


cdef int product(double* out, const double* a, bint transposed, const double* b, int ld, int rows,
                 int inner, int columns) except -1 nogil:
    """out = a b, or a'b if ``transposed``. All three have ``ld`` between their rows."""
    cdef Product dgemm
    cdef const char* layout = "T" if transposed else "N"
    cdef double one = 1, zero = 0
    with gil:
        dgemm = <Product>routine("dgemm")
        with ONE_THREAD, nogil:
            dgemm("N", layout, &columns, &rows, &inner, &one, b, &ld, a, &ld, &zero, out, &ld)
    return 0
