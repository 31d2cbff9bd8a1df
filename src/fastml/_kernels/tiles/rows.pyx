"""Where rows lie in the caller's memory, and how one stored column is read."""
import numpy as np

cimport numpy as cnp
from libc.string cimport memset

from .isa cimport FM_BOOL, FM_F16, FM_F32, FM_F64, FM_I8, FM_LONG_DOUBLE, FM_U8, TILE, simd, tiles
from .memory cimport clear, doubles, flags, ints, longs, scratch

FIELD_NAMES = tuple(field.name.lower() for field in Field)
cdef dict FIELD_NUMBERS = {name: number for number, name in enumerate(FIELD_NAMES)}

# An entry costs about as much as this many dense columns.
cdef int COLUMNS_PER_ENTRY = 4
# A compact tile must cost under this share of a dense one, to make up for its k by k steps.
cdef double WORTHWHILE = 0.6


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


cdef double precision_of(int type) noexcept:
    return 2.0**-24 if type == FM_F32 else 2.0**-11 if type == FM_F16 else 0


cdef double plain_cost(double columns, double entries) noexcept:
    """The cycles that a row of a Gram matrix takes with AVX2, roughly."""
    return 20 + columns * (4 + columns / 12) + entries * (12 + columns / 2 + 0.75 * entries)


cdef double extended_cost(double columns, double entries) noexcept:
    """The same in double-double arithmetic."""
    return 20 + columns * (8 + columns) + entries * (30 + 2 * columns + 4 * entries)


cdef tuple nonzeros_of(contrasts):
    """The starts, columns and values of each level's list. None is empty, so each can hold NaN."""
    kept = contrasts != 0
    kept[:, 0] |= ~kept.any(1)
    starts = np.append(0, kept.sum(1).cumsum()).astype(np.int64)
    return starts, kept.nonzero()[1].astype(np.int32), contrasts[kept]


cdef void plan_entries(Term* term) noexcept:
    """Decide whether a compact tile holds the term as entries."""
    cdef const Operand* operand
    cdef int spread = 1, o  # the nonzeros that the operands without lists give a row
    for o in range(term.count):
        operand = term.operands + o
        if operand.list_start and not term.listed:
            term.listed = operand
        elif not operand.slots:
            spread *= operand.width
    if term.listed and spread == 1:
        term.entries = term.listed.longest
        return
    spread *= term.listed.width if term.listed else 1
    term.listed = NULL
    term.entries = spread if term.width >= COLUMNS_PER_ENTRY * spread else 0


cdef class Rows:
    """The rows of one problem or of many, described in place.

    A term is a sequence of operands, and its columns are the products of theirs, the first
    varying fastest. An operand is an array, a list of arrays that make up one column, a pair of a
    factor's codes and its coding, or a ``SparseMatrix``, which must be a term by itself.
    Regressors of three dimensions and fields of two differ by problem. With ``bounds``, problem b
    has the rows ``order[bounds[b]:bounds[b + 1]]``.
    Absorbed ``effects`` are subtracted from each row.
    Fields that ``Field`` does not name take the places from OWN on, in the order given.
    Passes jump ``skip`` tiles after each one that they read.
    """

    def __cinit__(self, terms, dict fields, Py_ssize_t length, Py_ssize_t problems=1,
                  bint drop=False, order=None, bounds=None, Effects effects=None,
                  int skip=0):
        cdef int count = 0, position, own = 0
        cdef Operand* operand
        cdef Term* term
        for operands in terms:
            count += len(operands)
        self.length, self.problems, self.drop, self.skip = length, problems, drop, skip
        self.owner = [order, bounds, effects]
        cdef Py_ssize_t size = count * sizeof(Operand) + len(terms) * sizeof(Term)
        self.operands = operand = <Operand*>memset(scratch(self.owner, size // 8), 0, size)
        self.terms, self.term_count = <Term*>(operand + count), len(terms)
        self.width = 2  # the constant and the response
        for position, operands in enumerate(terms):
            term = self.terms + position
            term[0] = Term(operand, len(operands), self.width - 1, 1, 0, NULL)
            for given in operands:
                self.describe(operand, given, 3)
                term.width *= operand.width
                operand += 1
            plan_entries(term)
            self.width += term.width
        self.operand_count = operand - self.operands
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
        self.absorbed = effects
        self.compare_costs()

    cdef int note_precision(self) except -1:
        """Set the relative rounding error of the float32 and float16 columns that stand alone or
        are crossed with factors. A product of numbers has none: beside its parts, as in a latitude
        times a longitude, it may rightly add less than their rounding."""
        cdef const Term* term
        cdef const Operand* operand
        cdef double precision
        cdef int t, j, o, numbers
        for t in range(self.term_count):
            term = self.terms + t
            precision = numbers = 0
            for o in range(term.count):
                operand = term.operands + o
                if not operand.levels and operand.values.type != FM_BOOL:
                    precision = 0 if numbers else operand.precision
                    numbers += 1
            if not precision:
                continue
            if not self.precision:
                self.precision = scratch(self.owner, self.width)
                clear(self.precision, self.width)
            for j in range(term.first, term.first + term.width):
                self.precision[j] = precision
        return 0

    cdef void compare_costs(self) noexcept:
        cdef const Term* term
        cdef double columns = self.width, entries = 0, dense = plain_cost(self.width, 0)
        cdef int t, j
        for t in range(self.term_count):
            term = self.terms + t
            if not term.entries:
                continue
            columns -= term.width
            entries += term.listed.mean_length if term.listed else term.entries
            if term.operands.frequent:
                for j in range(term.width):
                    columns += term.operands.frequent[j]
        # Subtracting absorbed effects fills every column.
        self.compact = self.absorbed is None and plain_cost(columns, entries) < WORTHWHILE * dense
        # A dense tile that is ill-conditioned costs double: it is whitened first.
        self.extends = self.compact and extended_cost(columns, entries) < 2 * WORTHWHILE * dense
        self.entries = entries
        self.cost = plain_cost(columns, entries) if self.compact else dense

    cdef int describe_lists(self, Operand* operand, starts, columns, values) except -1:
        self.owner += starts, columns, values
        operand.list_start = longs(starts)
        operand.list_column, operand.list_value = ints(columns), doubles(values)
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
                if COLUMNS_PER_ENTRY * np.count_nonzero(coding) <= coding.size:
                    starts, columns, values = nonzeros_of(coding)
                    self.describe_lists(operand, starts, columns, values)
                    operand.longest = np.diff(starts).max()
                    operand.mean_length = len(values) / <double>len(coding)
            return 0
        if type(given) is not list and not cnp.PyArray_Check(given):
            self.describe_lists(operand, given.starts, given.columns, given.values)
            operand.width, operand.frequent = len(given.frequent), flags(given.frequent)
            operand.longest, operand.mean_length = max(given.longest, 1), given.mean_length
            operand.precision = given.precision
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
        operand.precision = precision_of(operand.values.type)
        operand.values.swapped = operand.size if cnp.PyArray_ISBYTESWAPPED(array) else 0
        operand.values.stride = operand.size if operand.pieces else strides[axis] if ndim else 0
        operand.problem_stride = strides[0] if axis else 0
        if ndim == axis + 2:
            operand.width = cnp.PyArray_DIM(array, axis + 1)
            operand.column_stride = strides[axis + 1]
            operand.row_major = (operand.width > 1 and operand.column_stride == operand.size
                                 and operand.values.type <= FM_F32 and not operand.values.swapped)
        return 0


cdef fm_values locate(const Operand* operand, int column, Window window) noexcept nogil:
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


def gather(column, order):
    """Some rows of an array or of a column's pieces, as doubles. Booleans and narrow floats keep
    their type, from which the rule for the rank knows a column's rounding."""
    cdef Py_ssize_t n = len(order), tile
    cdef Rows rows = Rows([[column]], {}, n, order=order)
    result = np.empty(n)
    cdef double* out = doubles(result)
    with nogil:
        for tile in range(tiles(n)):
            tile *= TILE
            load_operand(out + tile, rows.operands, 0,
                         Window(0, 0, rows.order + tile, min(TILE, n - tile)), 1, 0)
    if rows.operands.precision or rows.operands.values.type == FM_BOOL:
        return result.astype((column[0] if type(column) is list else column).dtype)
    return result
