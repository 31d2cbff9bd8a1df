"""fastml's kernels for Cython callers. See docs/extending.md.

Matrices are row-major. `x` has n rows of k values, with `ld` doubles from one row to the next.
An optional pointer may be NULL. A negative return value is one of the errors below, and then no
output but `row_scores` has changed.
"""

cdef enum:
    FASTML_NO_MEMORY = -1
    FASTML_BAD_SIZE = -2
    FASTML_BAD_VALUE = -3  # not finite, a negative weight, or an outcome that the family rules out

cdef enum fastml_family:
    FASTML_LOGIT
    FASTML_PROBIT
    FASTML_CLOGLOG
    FASTML_POISSON
    FASTML_NEGBIN
    FASTML_GAMMA
    FASTML_GAUSSIAN
    FASTML_EXPONENTIAL
    FASTML_WEIBULL
    FASTML_LOGNORMAL
    FASTML_LOGLOGISTIC


# Update r, the (k + 1) by (k + 1) triangular factor of sqrt(weights) [x y]. Start it at zero.
cdef int qr_update(double* r, const double* x, Py_ssize_t ld, const double* y,
                   const double* weights, Py_ssize_t n, int k) noexcept nogil

# Update r with the rows behind another such factor.
cdef int qr_merge(double* r, const double* other, int k) noexcept nogil

# The k coefficients, the k by k inverse of x'Wx and the residual sum of squares. Returns the rank.
# A column that depends on earlier ones has a NaN coefficient and zeros in the inverse.
cdef int qr_solve(const double* r, int k, double* beta, double* bread, double* rss) noexcept nogil

# Add the rows' log-likelihood, score and Hessian to those given. There are p parameters: k, and
# then the family's extra one if it has one. `event` is for durations. The optional `row_scores`
# gets each row's weighted score, n by p. Returns p.
cdef int likelihood_update(fastml_family family, const double* params, const double* x,
                           Py_ssize_t ld, const double* y, const double* event,
                           const double* offset, const double* weights, Py_ssize_t n, int k,
                           double* loglik, double* score, double* hessian,
                           double* row_scores) noexcept nogil

# meat += the sum of factor_i^2 x_i x_i', k by k. For least squares, factor is the residual.
cdef int sandwich_update(double* meat, const double* x, Py_ssize_t ld, const double* factor,
                         Py_ssize_t n, int k) noexcept nogil
