"""A column of text as dense codes, read in place through Arrow's C stream interface.

pandas, polars and pyarrow all export that interface, and no Python object is made for a row.
"""
import numpy as np

from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy

from .memory cimport ints, prefetch


# The three structures of the interface, whose layout Arrow's specification fixes.
cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    void* children
    void* dictionary
    void (*release)(ArrowSchema*) noexcept nogil
    void* private_data


cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const void** buffers
    void* children
    void* dictionary
    void (*release)(ArrowArray*) noexcept nogil
    void* private_data


cdef struct ArrowStream:
    int (*get_schema)(ArrowStream*, ArrowSchema*) noexcept nogil
    int (*get_next)(ArrowStream*, ArrowArray*) noexcept nogil
    void* get_last_error
    void* release
    void* private_data


cdef enum Storage:
    OFFSETS_32
    OFFSETS_64
    VIEWS


cdef enum:
    INLINE = 12  # a view holds text of up to this many bytes itself
    ENDS = 16  # the bytes that a key's head and tail cover
    AHEAD = 64  # rows that are hashed before any is looked up, so that their cache misses overlap
    CACHED_BITS = 14  # a table of this many stays in the cache with its keys


cdef struct Text:
    const char* start
    int64_t size


cdef struct Key:
    # With its size, the first and last eight bytes identify a text of up to ENDS bytes.
    uint64_t head
    uint64_t tail
    int64_t size
    int64_t place  # of its copy among the letters


cdef struct Table:
    int32_t* slots  # a key's code + 1, or 0; open addressing
    int bits
    Key* keys
    int32_t count
    char* letters
    int64_t used
    int64_t room


cdef uint64_t MIXER = 0x9E3779B97F4A7C15ULL  # 2^64 over the golden ratio: Knuth's hashing


cdef inline Text text_of(const ArrowArray* array, Storage storage, int64_t row) noexcept nogil:
    cdef const int32_t* short_at = <const int32_t*>array.buffers[1]
    cdef const int64_t* long_at = <const int64_t*>array.buffers[1]
    cdef const char* letters = <const char*>array.buffers[2]
    if storage == OFFSETS_32:
        return Text(letters + short_at[row], short_at[row + 1] - short_at[row])
    if storage == OFFSETS_64:
        return Text(letters + long_at[row], long_at[row + 1] - long_at[row])
    cdef const int32_t* view = short_at + 4 * row  # size, prefix, buffer, offset
    if view[0] <= INLINE:
        return Text(<const char*>(view + 1), view[0])
    return Text(<const char*>array.buffers[2 + view[2]] + view[3], view[0])


cdef inline Key key_of(Text text) noexcept nogil:
    """Reads no byte outside the text."""
    cdef Key key = Key(0, 0, text.size, 0)
    cdef uint32_t first, last
    cdef const uint8_t* byte = <const uint8_t*>text.start
    if text.size >= 8:
        memcpy(&key.head, byte, 8)
        memcpy(&key.tail, byte + text.size - 8, 8)
    elif text.size >= 4:
        memcpy(&first, byte, 4)
        memcpy(&last, byte + text.size - 4, 4)
        key.head, key.tail = first, last
    elif text.size:
        key.head = byte[0] | byte[text.size >> 1] << 8 | byte[text.size - 1] << 16
    return key


cdef inline uint64_t mix(uint64_t total, uint64_t word) noexcept nogil:
    return (total ^ total >> 32 ^ word) * MIXER


cdef inline uint64_t hash_of(Key key, const char* start) noexcept nogil:
    cdef uint64_t word, total = mix(mix(0, key.head) + key.size, key.tail)
    cdef int64_t at = 8
    while at < key.size - 8:
        memcpy(&word, start + at, 8)
        total = mix(total, word)
        at += 8
    return mix(total, 0)


cdef inline int32_t* find(const Table* table, Key key, const char* start,
                          uint64_t hashed) noexcept nogil:
    """The slot that holds the text's code + 1, or the empty one where it belongs."""
    cdef uint64_t slot = hashed >> (64 - table.bits)
    cdef const Key* known
    while table.slots[slot]:
        known = table.keys + table.slots[slot] - 1
        if known.head == key.head and known.tail == key.tail and known.size == key.size:
            if key.size <= ENDS or not memcmp(table.letters + known.place, start, key.size):
                break
        slot = (slot + 1) & ((1ULL << table.bits) - 1)
    return table.slots + slot


cdef inline int64_t capacity(const Table* table) noexcept nogil:
    """A table that is at most a quarter full seldom needs a second probe."""
    return 1LL << table.bits >> 2


cdef int resize(Table* table, int bits) except -1 nogil:
    free(table.slots)
    table.bits, table.slots = bits, <int32_t*>calloc(1ULL << bits, sizeof(int32_t))
    cdef Key* keys = <Key*>realloc(table.keys, capacity(table) * sizeof(Key))
    if keys:
        table.keys = keys
    if not keys or not table.slots:
        raise MemoryError
    cdef int32_t code
    cdef const char* start
    for code in range(table.count):
        start = table.letters + keys[code].place
        find(table, keys[code], start, hash_of(keys[code], start))[0] = code + 1
    return 0


cdef int32_t add(Table* table, Key key, Text text, int32_t* slot) except -1 nogil:
    cdef char* letters
    if table.used + text.size >= table.room:
        table.room = 2 * (table.used + text.size + 1)
        letters = <char*>realloc(table.letters, table.room)
        if not letters:
            raise MemoryError
        table.letters = letters
    memcpy(table.letters + table.used, text.start, text.size)
    key.place = table.used
    table.keys[table.count] = key
    table.used += text.size
    table.count += 1
    slot[0] = table.count
    if table.count == capacity(table):
        resize(table, table.bits + 2)
    return table.count - 1


cdef int encode_chunk(Table* table, const ArrowArray* array, Storage storage,
                      int32_t* out) except -1 nogil:
    cdef const uint8_t* valid = <const uint8_t*>array.buffers[0] if array.null_count else NULL
    cdef int64_t first = 0, row
    cdef int i, count
    cdef int32_t* slot
    cdef Text[AHEAD] text
    cdef Key[AHEAD] key
    cdef uint64_t[AHEAD] hashed
    while first < array.length:
        count = min(AHEAD, array.length - first)
        for i in range(count):
            row = array.offset + first + i
            out[i] = -1 if valid and not valid[row >> 3] >> (row & 7) & 1 else 0
            text[i] = Text(NULL, 0) if out[i] else text_of(array, storage, row)
            key[i] = key_of(text[i])
            hashed[i] = hash_of(key[i], text[i].start)
            prefetch(table.slots + (hashed[i] >> (64 - table.bits)))
        if table.bits > CACHED_BITS:
            for i in range(count):
                prefetch(table.keys + table.slots[hashed[i] >> (64 - table.bits)] - 1)
        for i in range(count):
            if not out[i]:
                slot = find(table, key[i], text[i].start, hashed[i])
                out[i] = slot[0] - 1 if slot[0] else add(table, key[i], text[i], slot)
        first, out = first + count, out + count
    return 0


cdef object storage_of(ArrowStream* source):
    cdef ArrowSchema schema
    if source.get_schema(source, &schema):
        raise OSError("The column's type cannot be read.")
    cdef bytes code = schema.format
    schema.release(&schema)
    return {b"u": OFFSETS_32, b"U": OFFSETS_64, b"vu": VIEWS}[code]


def encode_strings(stream, Py_ssize_t length):
    """Codes for the rows of an ``__arrow_c_stream__`` capsule, -1 for null, and each code's str."""
    cdef ArrowStream* source = <ArrowStream*>PyCapsule_GetPointer(stream, "arrow_array_stream")
    cdef Storage storage = storage_of(source)
    cdef Table table = Table(NULL, 0, NULL, 0, NULL, 0, 0)
    cdef ArrowArray array
    cdef Py_ssize_t done = 0, code
    cdef Key key
    codes = np.empty(length, np.int32)
    cdef int32_t* out = ints(codes)
    try:
        resize(&table, 12)
        while done < length:
            if source.get_next(source, &array) or not array.release:
                raise OSError("The column ends before its last row.")
            try:
                array.length = min(array.length, length - done)
                with nogil:
                    encode_chunk(&table, &array, storage, out + done)
                done += array.length
            finally:
                array.release(&array)
        keys = []
        for code in range(table.count):
            key = table.keys[code]
            keys.append(PyUnicode_DecodeUTF8(table.letters + key.place, key.size, NULL))
        return codes, np.fromiter(keys, object, table.count)
    finally:
        free(table.slots)
        free(table.keys)
        free(table.letters)


def all_tidy(list keys):
    """Whether every key is ASCII text with no space or control character at either end."""
    cdef str text
    for key in keys:
        if type(key) is not str:
            return False
        text = key
        if text and (text[0] <= " " or text[len(text) - 1] <= " " or not text.isascii()):
            return False
    return True
