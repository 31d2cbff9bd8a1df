"""From the triangle of Z = [1, X - s, y - s] to the user's model: its rank and its working basis.

The working columns U = Z W are orthogonal with mean square one, and U = X M for the user's
scaled columns X. Slot 0 of M stands for an added intercept. If the model spans a constant, U_0 is
that constant.
"""
cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, fabs, hypot, sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from ..tiles.memory cimport clear, copy, doubles, flags, scratch, zeros
from ..tiles.records cimport Measures, measures_in, new_measures
from .blocked cimport WIDE, solve_columns

# A pivot within this many roundings of the unshifted data counts as zero. Exact dependence
# leaves a few; the last pivot of NIST's Filip is about a million.
cdef double ROUNDINGS = 100 * DBL_EPSILON

# Beyond this condition number, tiles are whitened before any product of a tile with itself.
cdef double ILL_CONDITIONED = 300

# A column stored in less than double precision may have been rounded this often when it was made.
cdef double STORED_ROUNDINGS = 2

# A column whose part in making up the constant is below this share has none.
cdef double NO_PART = 1e-11

# A response whose spread is under this share of its rounding noise is constant.
cdef double CONSTANT_RESPONSE = 1.0 / 32


cdef struct Work:
    int m
    int panel  # how many columns are reduced together
    double* a  # the triangle being reduced
    double* columns  # its finished columns, contiguous
    double* regression  # row j: column j's coefficients on the earlier columns in use
    double* size  # of each unshifted column
    double* noise  # what each column's rounding may leave in a pivot
    double* coarse  # the same for storage in less than double precision, or 0
    double* norm  # of each tile column
    double* mix  # of the user's columns that makes the constant
    uint8_t* wanted


cdef Py_ssize_t work_size(int m) noexcept nogil:
    return 3 * m * m + 6 * m


cdef Work new_work(double* space, int m) noexcept nogil:
    cdef double* rows = space + 3 * m * m
    memset(rows + 5 * m, 1, m)
    clear(rows + 2 * m, m)
    return Work(m=m, panel=m, a=space, columns=space + m * m, regression=space + 2 * m * m,
                size=rows, noise=rows + m, coarse=rows + 2 * m, norm=rows + 3 * m, mix=rows + 4 * m,
                wanted=<uint8_t*>(rows + 5 * m))


cdef void gather_pivot(Work* w, const uint8_t* used, int j) noexcept nogil:
    """Rotate the rows of skipped slots into pivot j, and copy the rest of its column out."""
    cdef int m = w.m, i, c
    cdef double* a = w.a
    cdef double radius, cosine, sine, x
    for i in range(j):
        w.columns[j * m + i] = a[i * m + j] if used[i] else 0
        if used[i] or a[i * m + j] == 0:
            continue
        radius = hypot(a[j * m + j], a[i * m + j])
        cosine, sine = a[j * m + j] / radius, a[i * m + j] / radius
        for c in range(j, m):
            x = a[j * m + c]
            a[j * m + c] = cosine * x + sine * a[i * m + c]
            a[i * m + c] = cosine * a[i * m + c] - sine * x


cdef void regress(Work* w, const uint8_t* used, int j, int first) noexcept nogil:
    """Back substitution for column j, as far as its coefficient on column ``first``."""
    cdef double* b = w.regression + j * w.m
    cdef const double* column
    cdef double x
    cdef int i, c
    copy(b, w.columns + j * w.m, j)
    for i in reversed(range(first, j)):
        if used[i]:
            column = w.columns + i * w.m
            x = b[i] = b[i] / column[i]
            for c in range(i):
                b[c] -= x * column[c]


cdef bint decide(Work* w, uint8_t* used, int j, int first) noexcept nogil:
    """Use column j if its pivot exceeds its own rounding and that of the columns that explain it,
    from ``first`` on."""
    cdef const double* b = w.regression + j * w.m
    cdef double pivot = w.a[j * w.m + j], limit = w.noise[j] + w.coarse[j]
    # A double computed from a float32 column is exact, whatever that column lost before.
    cdef bint rounded = w.coarse[j] > 0
    cdef int i
    for i in range(first, j):
        if used[i]:
            limit += fabs(b[i]) * (w.noise[i] + rounded * w.coarse[i])
    used[j] = fabs(pivot) > limit
    w.columns[j * w.m + j] = pivot if used[j] else 1
    return used[j]


cdef int reduce(Work* w, uint8_t* used) except -1 nogil:
    """Triangularise the wanted columns, skipping those that depend on earlier ones.

    Returns the number in use. A panel's columns are first judged against each other alone. If the
    earlier ones then rule one out, the next panel starts after it.
    """
    cdef int m = w.m, rank = 0, first = 0, last, j
    while first < m - 1:
        last = min(first + w.panel, m - 1)
        for j in range(first, last):
            if w.wanted[j]:
                gather_pivot(w, used, j)
                regress(w, used, j, first)
                decide(w, used, j, first)
            else:
                clear(w.columns + j * m, j)
                clear(w.regression + j * m, j)
                used[j], w.columns[j * m + j] = False, 1
        if first:
            solve_columns(w.columns, w.regression + first * m, m, first, last - first)
            for j in range(first, last):
                if used[j] and not decide(w, used, j, 0):
                    last = j + 1
                    break
        first = last
    for j in range(m - 1):
        rank += used[j]
    return rank


cdef inline double inverse_entry(const Work* w, int i, int j) noexcept nogil:
    """Entry (i, j) of the reduced triangle's inverse, for i <= j and j in use."""
    return (1 if i == j else -w.regression[j * w.m + i]) / w.a[j * w.m + j]


cdef int solve_plain(const double* triangle, int m, double* beta, double* bread, double* rss,
                     double* space) noexcept nogil:
    """Least squares from the triangle of [X y] as it is: beta, (X'X)^-1, the RSS and the rank."""
    cdef Work w = new_work(space, m)
    cdef uint8_t* used = <uint8_t*>w.mix
    cdef int k = m - 1, rank, i, j, c
    copy(w.a, triangle, m * m)
    clear(w.noise, m)
    for j in range(m):
        for i in range(j + 1):
            w.noise[j] = hypot(w.noise[j], ROUNDINGS * triangle[i * m + j])
    rank = reduce(&w, used)
    clear(beta, k)
    clear(bread, k * k)
    rss[0] = w.a[m * m - 1] ** 2
    for j in range(k):
        for i in range(j + 1 if used[j] else 0):
            w.size[i] = inverse_entry(&w, i, j)
            beta[i] += w.size[i] * w.a[j * m + k]
            for c in range(i + 1):
                bread[i * k + c] = bread[c * k + i] = bread[i * k + c] + w.size[i] * w.size[c]
    for j in range(k):
        if not used[j]:
            beta[j] = NAN
            rss[0] += w.a[j * m + k] ** 2
    return rank


cdef int reduce_from(Work* w, const double* triangle, const double* shift,
                     uint8_t* used) except -1 nogil:
    """``reduce`` the shifted columns with the constant, or, given the shifts, the user's own."""
    cdef int j
    cdef double unit = 1 / triangle[0]
    for j in range(w.m * w.m):
        w.a[j] = triangle[j] * unit
    w.a[0] = 1
    w.wanted[0] = not shift
    for j in range(1, w.m if shift else 0):
        w.a[j] += shift[j]
    return reduce(w, used)


cdef bint find_constant(Work* w, const double* shift, int slot, double* relation) noexcept nogil:
    """From a column that depends on the shifted ones, the mix of user's columns that is one."""
    cdef const double* b = w.regression + slot * w.m
    cdef double level = b[0] + shift[slot]
    cdef int j
    relation[0], relation[slot] = -b[0], 1
    for j in range(1, slot):
        # Rounding noise here would be multiplied by the intercept, which may be huge.
        if fabs(b[j]) * w.norm[j] > NO_PART * w.norm[slot]:
            relation[j] = -b[j]
            level -= b[j] * shift[j]
    if level == 0:
        clear(relation, w.m - 1)
        return False
    for j in range(1, slot + 1):
        w.mix[j] = relation[j] / level
    return True


cdef double condition(const double* inverse, const double* size, int k) noexcept nogil:
    """The root of the largest variance inflation factor."""
    cdef double worst = 1, total
    cdef int i, j
    for i in range(k):
        total = 0
        for j in range(k):
            total += inverse[i * k + j] * inverse[i * k + j]
        worst = max(worst, total * size[i] * size[i])
    return sqrt(worst)


cdef struct Out:
    double* shift
    double* whitener
    double* mapping
    double* theta
    double* relation
    Measures* measure
    uint8_t* used
    uint8_t* kept


cdef int choose_columns(Work* w, const double* triangle, bint intercept, const uint8_t* select,
                        Out out) except -1 nogil:
    """Decide which columns stay, leaving their reduced triangle. True if they span a constant."""
    cdef int m = w.m, first = 1, slot = 0, rank, j
    for j in range(1, m - 1):
        w.wanted[j] = select[j] if select else 1
    while first < m - 1 and not w.wanted[first]:
        first += 1
    if intercept or first < m - 1 and w.norm[first] == 0 and out.shift[first] != 0:
        reduce_from(w, triangle, NULL, out.used)
        memcpy(out.kept, out.used, m - 1)
        if intercept:
            w.mix[0] = 1
            return True
        out.kept[0], out.kept[first], slot = False, True, first
    else:
        rank = reduce_from(w, triangle, out.shift, out.kept)
        memcpy(w.wanted, out.kept, m - 1)
        if reduce_from(w, triangle, NULL, out.used) == rank:
            for j in range(1, m - 1):
                if out.kept[j] and not out.used[j]:
                    slot = j
    if slot and find_constant(w, out.shift, slot, out.relation):
        out.measure.replaced = slot
        return True
    reduce_from(w, triangle, out.shift, out.used)
    memcpy(out.kept, out.used, m - 1)
    return False


cdef int solve(Work* w, const double* triangle, bint intercept, const uint8_t* select,
               const double* rounding, const double* absorbed, double tolerance,
               Out out) except -1 nogil:
    cdef int m = w.m, k = m - 1, i, j
    cdef Measures* measure = out.measure
    cdef double total, level, x, unit = 1 / (triangle[0] * triangle[0]), spread = 0
    clear(w.norm, m)
    clear(w.mix, m)
    for i in range(m):
        for j in range(i, m):
            w.norm[j] += triangle[i * m + j] * triangle[i * m + j] * unit
        spread += triangle[i * m + k] * triangle[i * m + k] * unit if i else 0
    for j in range(m):
        total = sqrt(w.norm[j] + absorbed[j] if absorbed else w.norm[j])
        w.norm[j], w.size[j] = sqrt(w.norm[j]), total + fabs(out.shift[j])
        w.noise[j] = ROUNDINGS * w.size[j] + tolerance * total
        w.coarse[j] = STORED_ROUNDINGS * rounding[j] * w.size[j] if rounding else 0
    measure.spread = spread if sqrt(spread) > CONSTANT_RESPONSE * w.noise[k] else 0
    cdef bint constant = choose_columns(w, triangle, intercept, select, out)

    for j in range(k):
        x = w.a[j * m + k]
        if not out.used[j]:
            measure.residual += x * x
            continue
        out.theta[j] = x
        measure.total += x * x if j else 0
        measure.rank += 1
        level = 0
        for i in range(j + 1):
            x = out.whitener[i * k + j] = inverse_entry(w, i, j)
            if i:
                out.mapping[i * k + j] = x
                level += x * out.shift[i]
        if constant:
            level = out.whitener[j] - level
            for i in range(measure.replaced + 1):
                out.mapping[i * k + j] += w.mix[i] * level
        else:
            out.whitener[j] = level
    measure.residual += w.a[m * m - 1] * w.a[m * m - 1]
    measure.total += measure.residual
    measure.has_constant = constant
    measure.size = w.size[k]
    measure.condition = condition(out.whitener, w.norm, k)
    measure.raw_condition = condition(out.mapping, w.size, k)
    if not constant:
        out.shift[k] = 0
    return 0


def column_space(triangle, basis, bint intercept, select, rounding, absorbed, double tolerance):
    """The fields of a ``Space``, in their order.

    ``select`` marks the columns in the model, and ``rounding`` is each one's relative error of
    storage. ``absorbed`` is each column's mean square that the effects took out, to within
    ``tolerance``. Any of the three may be None.
    """
    cdef Py_ssize_t problems = triangle.shape[0], m = triangle.shape[1], k = m - 1, b
    cdef list owner = []
    cdef const double* given = doubles(triangle)
    cdef const uint8_t* selected = NULL if select is None else flags(select)
    cdef const double* stored = NULL if rounding is None else doubles(rounding)
    cdef const double* explained = NULL if absorbed is None else doubles(absorbed)
    cdef Work w = new_work(scratch(owner, work_size(m)), m)
    w.panel = WIDE
    shift = basis.shift.copy()
    whitener, mapping = zeros((problems, k, k)), zeros((problems, k, k))
    theta, relation = zeros((problems, k)), zeros((problems, k))
    measures, ill_conditioned = new_measures(problems), zeros((problems,), cnp.NPY_BOOL)
    used, kept = zeros((problems, k), cnp.NPY_BOOL), zeros((problems, k), cnp.NPY_BOOL)
    cdef uint8_t* whiten = flags(ill_conditioned)
    cdef Out out = Out(doubles(shift), doubles(whitener), doubles(mapping), doubles(theta),
                       doubles(relation), measures_in(measures), flags(used), flags(kept))
    with nogil:
        for b in range(problems):
            if given[b * m * m] > 0:
                solve(&w, given + b * m * m, intercept, selected,
                      stored + b * m if stored else NULL, explained, tolerance, out)
            whiten[b] = out.measure.condition > ILL_CONDITIONED
            out = Out(out.shift + m, out.whitener + k * k, out.mapping + k * k, out.theta + k,
                      out.relation + k, out.measure + 1, out.used + k, out.kept + k)
    return (type(basis)(basis.scale, shift), whitener, mapping, theta, relation, measures, used,
            kept, ill_conditioned)
