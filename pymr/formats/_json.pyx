"""Writes a value as JSON with a quick encoder, unless that would change one of its numbers."""

cimport cython
from libc.math cimport isfinite

from pymr._bytes cimport Slice, bytes_of, memmem

from pymr.errors import DataError


cdef bint is_surely_finite(object value) except -1:
    """Only for a value that has been encoded, and so has an end."""
    if value is None or type(value) is str or type(value) is int or type(value) is bool:
        return True
    if type(value) is float:
        return isfinite(value)
    if type(value) is dict:
        value = (<dict> value).values()
    elif type(value) is not tuple and type(value) is not list:
        return False
    for item in value:
        if not is_surely_finite(item):
            return False
    return True


@cython.final
cdef class JsonWriter:
    """`load()` gives the quick encoder, which writes NaN and the infinities as null."""

    cdef object load, quick, exact

    def __init__(self, load, exact):
        self.load, self.exact = load, exact

    def encode(self, value):
        cdef Slice text
        if self.quick is None:
            self.quick = self.load()
        try:
            encoded = self.quick(value)
            text = bytes_of(encoded)
            if memmem(text.data, text.size, b"null", 4) == NULL or is_surely_finite(value):
                return encoded
            return self.exact(value)
        except (TypeError, ValueError, RecursionError) as error:
            raise DataError(f"cannot write this as JSON: {error}") from None
