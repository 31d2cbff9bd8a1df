"""A separate library that calls fastml's C interface without the GIL."""
import numpy as np

from fastml cimport capi


def least_squares(const double[:, ::1] x, const double[::1] y, const double[::1] w, int cut):
    """The rank, coefficients, RSS and HC0 covariance, from two blocks of rows."""
    cdef int n = len(y), k = x.shape[1], rank
    cdef double[:, ::1] r = np.zeros((k + 1, k + 1)), other = np.zeros((k + 1, k + 1))
    cdef double[:, ::1] bread = np.empty((k, k)), meat = np.zeros((k, k))
    cdef double[::1] beta = np.empty(k), factor
    cdef double rss
    with nogil:
        rank = (capi.qr_update(&r[0, 0], &x[0, 0], k, &y[0], &w[0], cut, k)
                or capi.qr_update(&other[0, 0], &x[cut, 0], k, &y[cut], &w[cut], n - cut, k)
                or capi.qr_merge(&r[0, 0], &other[0, 0], k)
                or capi.qr_solve(&r[0, 0], k, &beta[0], &bread[0, 0], &rss))
    if rank < 0:
        return rank
    factor = np.multiply(w, y - np.dot(x, np.nan_to_num(beta)))
    with nogil:
        capi.sandwich_update(&meat[0, 0], &x[0, 0], k, &factor[0], n, k)
    return rank, np.array(beta), rss, np.linalg.multi_dot([bread, meat, bread])


def likelihood(int family, const double[::1] params, const double[:, ::1] x, const double[::1] y,
               const double[::1] event, const double[::1] offset, const double[::1] w):
    """The log-likelihood, score, Hessian and row scores."""
    cdef int n = len(y), k = x.shape[1], p = len(params)
    cdef double[::1] score = np.zeros(p)
    cdef double[:, ::1] hessian = np.zeros((p, p)), rows = np.empty((n, p))
    cdef const double* flags = NULL if event is None else &event[0]
    cdef double loglik = 0
    with nogil:
        p = capi.likelihood_update(<capi.fastml_family>family, &params[0], &x[0, 0], k, &y[0],
                                   flags, &offset[0], &w[0], n, k, &loglik, &score[0],
                                   &hessian[0, 0], &rows[0, 0])
    return p if p < 0 else (loglik, np.array(score), np.array(hessian), np.array(rows))
