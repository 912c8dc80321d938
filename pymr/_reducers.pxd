from libc.math cimport isfinite

from pymr._bytes cimport Slice, i64

# How the fold table can combine for a built-in.
cpdef enum Folding:
    BY_CALL
    BY_SUM
    BY_COUNT
    BY_MEAN

# A sum of floats, held exactly as `high + low`.
cdef struct ExactSum:
    double high
    double low


cdef class BuiltIn:
    cdef readonly str name
    cdef readonly int folding

    cdef object finish(self, object values, bint combined)
    cdef bint finish_integers(self, Slice values, bint combined, i64* answer) except -1


cdef int check_addable(object value) except -1


cdef inline double rounding_error(double a, double b, double total) noexcept nogil:
    """Knuth's two-sum: exactly what `total = a + b` lost."""
    cdef double part = total - a
    return (a - (total - part)) + (b - part)


cdef inline bint add_exactly(ExactSum* total, double number) noexcept nogil:
    """Returns False, and changes nothing, if two floats cannot hold the new sum."""
    cdef double high = total.high + number
    cdef double lost = rounding_error(total.high, number, high)
    cdef double low = total.low + lost
    if not isfinite(high) or rounding_error(total.low, lost, low) != 0:
        return False
    total[0] = ExactSum(high, low)
    return True
