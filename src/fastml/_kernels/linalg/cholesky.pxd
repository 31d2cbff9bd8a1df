from libc.stdint cimport uint8_t


cdef double ascent_step(double* step, double* work, const double* score, const double* information,
                        const uint8_t* used, int m, int common) noexcept nogil
