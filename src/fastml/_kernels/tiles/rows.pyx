"""Where rows lie in the caller's memory, and how their columns are expanded into a tile."""
import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.string cimport memset

from .isa cimport (FM_BOOL, FM_F16, FM_F32, FM_F64, FM_I8, FM_LONG_DOUBLE, FM_U8, LD, TILE, simd,
                   tiles)
from .memory cimport clear, doubles, ints, longs, scratch

FIELD_NAMES = tuple(field.name.lower() for field in Field)
cdef dict FIELD_NUMBERS = {name: number for number, name in enumerate(FIELD_NAMES)}
cdef double[TILE] ZEROS


def field_name(int number, names):
    """The name of a field among those given to ``Rows``."""
    own = [name for name in names if name not in FIELD_NUMBERS]
    return own[number - OWN] if 0 <= number - OWN < len(own) else FIELD_NAMES[number]


cdef int type_of(cnp.ndarray array) except -1:
    cdef int number = cnp.PyArray_TYPE(array), size = cnp.PyArray_ITEMSIZE(array)
    if cnp.PyTypeNum_ISFLOAT(number):
        return (FM_F64 if size == 8 else FM_F32 if size == 4 else FM_F16 if size == 2
                else FM_LONG_DOUBLE)
    if cnp.PyTypeNum_ISINTEGER(number):
        return ((FM_I8 if cnp.PyTypeNum_ISSIGNED(number) else FM_U8)
                + (size > 1) + (size > 2) + (size > 4))
    if number == cnp.NPY_BOOL:
        return FM_BOOL
    raise TypeError(f"the kernel cannot read an array of {array.dtype}")


cdef class Rows:
    """The rows of one problem or of many, described in place.

    A term is a sequence of operands, and its columns are the products of theirs, the first
    varying fastest. An operand is an array, a list of arrays that make up one column, or a pair
    of a factor's codes and its coding. Regressors of three dimensions and fields of two differ
    by problem. With ``bounds``, problem b has the rows ``order[bounds[b]:bounds[b + 1]]``.
    ``effects`` has one padded row per level of the ``factors``, to be subtracted from each row.
    Fields that ``Field`` does not name take the places from OWN on, in the order given.
    Passes jump ``skip`` tiles after each one that they read.
    """

    def __cinit__(self, terms, dict fields, Py_ssize_t length, Py_ssize_t problems=1,
                  bint drop=False, order=None, bounds=None, factors=(), effects=None,
                  int skip=0):
        cdef int count = len(factors), columns, position, own = 0
        cdef Operand* operand
        for term in terms:
            count += len(term)
        self.length, self.problems, self.drop, self.skip = length, problems, drop, skip
        self.owner = [order, bounds, effects]
        self.operands = operand = <Operand*>scratch(self.owner, count * sizeof(Operand) // 8)
        memset(operand, 0, count * sizeof(Operand))
        self.width = 2  # the constant and the response
        for term in terms:
            columns = 1
            for position, given in enumerate(term):
                self.describe(operand, given, 3)
                operand.multiplies = position > 0
                columns *= operand.width
                operand += 1
            self.width += columns
        self.operand_count = operand - self.operands
        self.factors, self.factor_count = operand, len(factors)
        for position, (codes, levels) in enumerate(factors):
            self.describe(operand + position, codes, 2)
            operand[position].levels = levels
        for name, given in fields.items():
            field = FIELD_NUMBERS.get(name)
            if field is None:
                if own == OWN_FIELDS:
                    raise TypeError(f"the kernel has no room for the field {name}")
                field, own = OWN + own, own + 1
            self.describe(self.field + <int>field, given, 2)
        if self.field[<int>EXPOSURE].width and not self.field[<int>OFFSET].width:
            self.describe(self.field + <int>OFFSET, np.zeros(()), 2)
        self.note_precision()
        self.order = NULL if order is None else longs(order)
        self.bounds = NULL if bounds is None else longs(bounds)
        self.effects = NULL if effects is None else doubles(effects)

    cdef int note_precision(self) except -1:
        """Set the relative rounding error of the float32 and float16 columns that stand alone."""
        cdef const Operand* operand = self.operands
        cdef const Operand* end = operand + self.operand_count
        cdef int first = 1, columns, j
        cdef bint alone
        while operand < end:
            columns, alone = operand.width, True
            while operand + 1 < end and operand[1].multiplies:
                operand += 1
                columns, alone = columns * operand.width, False
            if alone and operand.values.type in (FM_F32, FM_F16):
                if not self.precision:
                    self.precision = scratch(self.owner, self.width)
                    clear(self.precision, self.width)
                for j in range(first, first + columns):
                    self.precision[j] = 2.0 ** (-24 if operand.values.type == FM_F32 else -11)
            first += columns
            operand += 1
        return 0

    cdef int describe(self, Operand* operand, object given, int batch_ndim) except -1:
        self.owner.append(given)
        if type(given) is tuple:
            codes, coding = given
            self.describe(operand, codes, batch_ndim)
            operand.levels, operand.row_major = len(coding), False
            if coding.ndim == 1:
                operand.slots, operand.width = ints(coding), coding.max() + 1
            else:
                operand.contrasts, operand.width = doubles(coding), coding.shape[1]
            return 0
        if type(given) is list:
            starts = np.cumsum([0, *map(len, given)], dtype=np.int64)
            addresses = np.array([piece.ctypes.data for piece in given], np.int64)
            self.owner += starts, addresses
            operand.pieces = len(given)
            operand.piece_start, operand.piece_address = longs(starts), longs(addresses)
            given = given[0]
        cdef cnp.ndarray array = given
        cdef int ndim = cnp.PyArray_NDIM(array), axis = ndim == batch_ndim
        cdef cnp.npy_intp* strides = cnp.PyArray_STRIDES(array)
        operand.size, operand.width = cnp.PyArray_ITEMSIZE(array), 1
        operand.values.data = <const char*>cnp.PyArray_DATA(array)
        operand.values.type = type_of(array)
        operand.values.swapped = operand.size if cnp.PyArray_ISBYTESWAPPED(array) else 0
        operand.values.stride = operand.size if operand.pieces else strides[axis] if ndim else 0
        operand.problem_stride = strides[0] if axis else 0
        if ndim == axis + 2:
            operand.width = cnp.PyArray_DIM(array, axis + 1)
            operand.column_stride = strides[axis + 1]
            operand.row_major = (operand.width > 1 and operand.column_stride == operand.size
                                 and operand.values.type <= FM_F32 and not operand.values.swapped)
        return 0


cdef inline fm_values locate(const Operand* operand, int column, Window window) noexcept nogil:
    cdef fm_values values = operand.values
    values.data += window.problem * operand.problem_stride + column * operand.column_stride
    values.index = window.index
    if not window.index:
        values.data += window.first * values.stride
    return values


cdef int piece_of(const Operand* operand, int64_t row) noexcept nogil:
    cdef int low = 0, count = operand.pieces, half
    while count > 1:
        half = count // 2
        low += half * (operand.piece_start[low + half] <= row)
        count -= half
    return low


cdef inline int64_t address_in(const Operand* operand, int piece, int64_t row) noexcept nogil:
    return operand.piece_address[piece] + (row - operand.piece_start[piece]) * operand.values.stride


cdef void load_pieces(double* out, const Operand* operand, Window window, double scale,
                      double shift) noexcept nogil:
    cdef fm_values values = operand.values
    cdef int64_t[TILE] offsets
    cdef int done = 0, piece, count, i
    cdef int64_t row
    if window.index:  # as one load, so that the waits for memory overlap
        for i in range(window.n):
            row = window.index[i]
            offsets[i] = address_in(operand, piece_of(operand, row), row) - operand.piece_address[0]
        values.stride, values.index = 1, offsets
        simd.load(out, values, window.n, scale, shift)
        return
    while done < window.n:
        row = window.first + done
        piece = piece_of(operand, row)
        count = min(window.n - done, operand.piece_start[piece + 1] - row)
        values.data = <const char*>address_in(operand, piece, row)
        simd.load(out + done, values, count, scale, shift)
        done += count


cdef void load_operand(double* out, const Operand* operand, int column, Window window,
                       double scale, double shift) noexcept nogil:
    """One stored column, as x * scale - shift."""
    if operand.pieces:
        load_pieces(out, operand, window, scale, shift)
    else:
        simd.load(out, locate(operand, column, window), window.n, scale, shift)


cdef inline void rescale(double* out, const double* values, int n, double scale,
                         double shift) noexcept nogil:
    simd.load(out, fm_values(<const char*>values, 8, NULL, FM_F64, 0), n, scale, shift)


cdef void load_levels(double* out, const Operand* operand, Window window) noexcept nogil:
    """A factor's column that is one, or else its level, in each row. NaN where it is missing."""
    cdef int i
    load_operand(out, operand, 0, window, 1, 0)
    for i in range(window.n):
        if not 0 <= out[i] < operand.levels:
            out[i] = NAN
        elif operand.slots:
            out[i] = operand.slots[<int>out[i]]


cdef void load_dummies(double* out, const Operand* operand, Window window, const double* scale,
                       const double* shift) noexcept nogil:
    cdef double[TILE] slots
    cdef int i, c
    load_levels(slots, operand, window)
    for c in range(operand.width):
        rescale(out + c * LD, ZEROS, window.n, 0, shift[c])
    for i in range(window.n):
        if slots[i] >= 0:
            c = <int>slots[i]
            out[c * LD + i] = scale[c] - shift[c]
        elif slots[i] != slots[i]:
            out[i] = NAN


cdef void expand_column(double* out, double* levels, const Operand* operand, int column,
                        Window window) noexcept nogil:
    """Columns come last one first, and that one leaves a factor's ``levels`` for the others."""
    cdef int i
    if not operand.levels:
        load_operand(out, operand, column, window, 1, 0)
        return
    if column == operand.width - 1:
        load_levels(levels, operand, window)
    if operand.slots:
        for i in range(window.n):
            out[i] = (1.0 if levels[i] == column else 0.0) + 0 * levels[i]
        return
    for i in range(window.n):
        out[i] = (operand.contrasts[<Py_ssize_t>levels[i] * operand.width + column]
                  if levels[i] >= 0 else NAN)


cdef void multiply(double* out, const double* a, const double* b, int n,
                   bint careful) noexcept nogil:
    cdef int i
    cdef double product
    if not careful:
        for i in range(n):
            out[i] = a[i] * b[i]
        return
    # Infinity times zero must not pass for a missing value.
    for i in range(n):
        product = a[i] * b[i]
        out[i] = INFINITY if product != product and a[i] == a[i] and b[i] == b[i] else product


cdef void load_regressors(double* tile, Rows rows, Window window, const double* scale,
                          const double* shift, bint careful) noexcept nogil:
    """Every regressor, from the tile's column 1 on."""
    cdef double[TILE] values, levels
    cdef const Operand* operand = rows.operands
    cdef const Operand* end = operand + rows.operand_count
    cdef int first = 1, width, c, j
    cdef double* out
    while operand < end:
        out, width = tile + first * LD, operand.width
        if operand.contrasts or operand + 1 < end and operand[1].multiplies:
            for c in reversed(range(width)):
                expand_column(out + c * LD, levels, operand, c, window)
            while operand + 1 < end and operand[1].multiplies:
                operand += 1
                for c in reversed(range(operand.width)):
                    expand_column(values, levels, operand, c, window)
                    for j in range(width):
                        multiply(out + (c * width + j) * LD, out + j * LD, values, window.n,
                                 careful)
                width *= operand.width
            for c in range(width):
                rescale(out + c * LD, out + c * LD, window.n, scale[first + c], shift[first + c])
        elif operand.slots:
            load_dummies(out, operand, window, scale + first, shift + first)
        elif operand.row_major:
            simd.load_rows(out, locate(operand, 0, window), width, window.n, scale + first,
                           shift + first)
        else:
            for c in range(width):
                load_operand(out + c * LD, operand, c, window, scale[first + c], shift[first + c])
        first += width
        operand += 1


def gather(column, order):
    """Some rows of an array or of a column's pieces, as doubles."""
    cdef Py_ssize_t n = len(order), tile
    cdef Rows rows = Rows([[column]], {}, n, order=order)
    result = np.empty(n)
    cdef double* out = doubles(result)
    with nogil:
        for tile in range(tiles(n)):
            tile *= TILE
            load_operand(out + tile, rows.operands, 0,
                         Window(0, 0, rows.order + tile, min(TILE, n - tile)), 1, 0)
    return result
