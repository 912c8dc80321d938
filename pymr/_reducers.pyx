"""The built-in reducers. Their answers do not depend on how the values were batched."""

cimport cython
from cpython.object cimport Py_LT, PyObject_RichCompareBool
from libc.math cimport INFINITY

from pymr._bytes cimport add_overflows
from pymr._values cimport (
    INTEGER, Desc, Header, check_depth, fits_word, python_number, read_header
)

from collections import Counter

from pymr.errors import DataError, UsageError

# Every finite float is a whole multiple of two to the minus this.
cdef object SCALE = 1074


cdef int check_addable(object value) except -1:
    """Joining strings would pass for a sum of cells that were never parsed."""
    if isinstance(value, (str, bytes)) or value is None:
        raise DataError(f"cannot add up {value!r:.60}: emit a number, as with int() or float()")
    return 0


cdef object widened(object value):
    """Adding arrays of bools or small integers wraps round, where `numpy.sum` widens them."""
    dtype = getattr(value, "dtype", None)
    if dtype is not None and type(dtype).__module__.startswith("numpy"):
        if dtype.kind in "biu" and dtype.itemsize < 8:
            return value.astype("uint64" if dtype.kind == "u" else "int64")
    return value


cdef object scaled(object number):
    numerator, denominator = number.as_integer_ratio()
    return (numerator << SCALE) // denominator


@cython.final
@cython.freelist(2)
@cython.no_gc
cdef class Total:
    """Adds integers and floats exactly, and anything else as Python does, in input order."""

    cdef i64 small
    cdef object large, overflow, others
    # The type of `others` while it is a copy that grows in place, a tuple's as a list.
    cdef object growing
    cdef ExactSum floats
    cdef double not_finite
    cdef bint has_numbers, has_floats, has_others

    cdef void reset(self) noexcept:
        self.small = 0
        self.large = self.overflow = 0
        self.others = self.growing = None
        self.floats = ExactSum(0, 0)
        self.not_finite = 0
        self.has_numbers = self.has_floats = self.has_others = False

    cdef int add(self, object value) except -1:
        cdef i64 number, total
        if isinstance(value, int):
            self.has_numbers = True
            if fits_word(value, &number) and not add_overflows(self.small, number, &total):
                self.small = total
            else:
                self.large += int(value)
        elif isinstance(value, float):
            self.has_numbers = self.has_floats = True
            if not isfinite(value):
                self.not_finite += <double> value
            elif not add_exactly(&self.floats, value):
                self.overflow += scaled(self.floats.high) + scaled(self.floats.low)
                self.floats = ExactSum(value, 0)
        elif (exact := python_number(value)) is not value:  # NumPy's own sums wrap round.
            self.add(exact)
        else:
            check_addable(value)
            self.add_other(value)
        return 0

    cdef int add_other(self, object value) except -1:
        """A `+` for each value would copy a collection again and again, in quadratic time."""
        cls = type(value)
        if cls is not self.growing:
            value = widened(value)
        if not self.has_others:
            self.others, self.has_others = value, True
        elif cls is not self.growing:
            self.others, self.growing = self.other_total() + value, None
            if type(self.others) is cls and cls in (list, tuple, Counter):
                self.others = Counter(self.others) if cls is Counter else list(self.others)
                self.growing = cls
        elif cls is Counter:
            for item, count in value.items():
                self.others[item] += count
                if not self.others[item] > 0:
                    del self.others[item]
        else:
            self.others += value
        return 0

    cdef object other_total(self):
        return tuple(self.others) if self.growing is tuple else self.others

    cdef object numbers(self):
        if not self.has_floats:
            return self.large + self.small if self.large else self.small
        if self.not_finite != 0:
            return self.not_finite
        if not (self.small or self.large or self.overflow):
            return self.floats.high + self.floats.low
        exact = self.overflow + scaled(self.floats.high) + scaled(self.floats.low)
        exact += (self.large + self.small) << SCALE
        try:
            return exact / (1 << SCALE)
        except OverflowError:
            return INFINITY if exact > 0 else -INFINITY

    cdef object result(self):
        if not self.has_others:
            return self.numbers()
        return self.numbers() + self.other_total() if self.has_numbers else self.other_total()


cdef inline Total new_total():
    cdef Total total = Total.__new__(Total)
    total.reset()
    return total


cdef bint is_less(object a, object b, int depth=0) except -1:
    """Python's `<`, but with NaN as the greatest number, so that the order is total."""
    cdef Py_ssize_t index
    if compares_by_items(a) and compares_by_items(b):
        check_depth(depth)
        for index in range(min(len(a), len(b))):
            x, y = a[index], b[index]
            if x is not y and x != y:
                if is_less(x, y, depth + 1):
                    return True
                if is_less(y, x, depth + 1):
                    return False
        return len(a) < len(b)
    if type(a) is Desc and type(b) is Desc:
        return is_less((<Desc> b).value, (<Desc> a).value, depth + 1)
    if is_nan(a) or is_nan(b):
        return not is_nan(a)
    return PyObject_RichCompareBool(a, b, Py_LT)


cdef inline bint compares_by_items(object value) except -1:
    if type(value) is tuple or type(value) is list:
        return True
    return isinstance(value, tuple) and type(value).__lt__ is tuple.__lt__


cdef inline bint is_nan(object value) except -1:
    """NumPy's NaNs count too, and pandas' NaT."""
    if isinstance(value, float):
        return <double> value != <double> value
    return type(value) is not int and type(value) is not str and value != value


cdef class BuiltIn:
    """A reducer that combines by itself. It can also be called like any other."""

    cdef object finish(self, object values, bint combined):
        """The answer for a key. `combined` values are those that this built-in combined."""
        raise NotImplementedError

    cdef bint finish_integers(self, Slice values, bint combined, i64* answer) except -1:
        """As `finish`, on encoded values. Returns False if it takes Python objects."""
        return False

    def __call__(self, key, values):
        return [(key, self.finish(values, False))]

    def combine(self, key, values):
        """Fewer pairs that lead to the same answer."""
        return self(key, values)

    def __repr__(self):
        return f"pymr.{self.name}"

    def __reduce__(self):
        return self.name


cdef class Sum(BuiltIn):
    def __init__(self):
        self.name, self.folding = "sum", BY_SUM

    cdef object finish(self, object values, bint combined):
        cdef Total total = new_total()
        for value in values:
            total.add(value)
        return total.result()

    cdef bint finish_integers(self, Slice values, bint combined, i64* answer) except -1:
        cdef Header header
        answer[0] = 0
        while combined and values.size:
            read_header(&values, &header)
            if header.kind != INTEGER or add_overflows(answer[0], <i64> header.number, answer):
                return False
        return combined


cdef class Count(Sum):
    def __init__(self):
        self.name, self.folding = "count", BY_COUNT

    cdef object finish(self, object values, bint combined):
        return Sum.finish(self, values, True) if combined else len(values)


cdef class Mean(BuiltIn):
    """Its combined values are tuples of a count and the terms of a sum."""

    def __init__(self):
        self.name, self.folding = "mean", BY_MEAN

    cdef object finish(self, object values, bint combined):
        cdef Total total = new_total()
        number = 0
        for value in values:
            if combined:
                number += value[0]
                for term in value[1:]:
                    total.add(term)
            else:
                number += 1
                total.add(value)
        return total.result() / number


cdef class Extreme(BuiltIn):
    cdef bint greatest

    def __init__(self, bint greatest):
        self.name, self.greatest = "max" if greatest else "min", greatest

    cdef object finish(self, object values, bint combined):
        remaining = iter(values)
        best = next(remaining)
        for value in remaining:
            if is_less(best, value) if self.greatest else is_less(value, best):
                best = value
        return best


@cython.final
cdef class Ranked:
    cdef object rank, value

    def __lt__(self, other):
        return is_less(self.rank, (<Ranked?> other).rank)


cdef class Top(BuiltIn):
    """The `n` greatest values of each key, as one descending list. Ties keep their input order."""

    cdef Py_ssize_t n
    cdef object key

    def __init__(self, n, key=None):
        if type(n) is not int or n < 1 or not (key is None or callable(key)):
            raise UsageError("pymr.top takes a positive count and an optional key function")
        self.name, self.n, self.key = f"top({n})", n, key

    cdef object finish(self, object values, bint combined):
        cdef list best = []
        cdef Ranked ranked, weakest = None
        for value in values:
            rank = value if self.key is None else self.key(value)
            if weakest is not None and not is_less(weakest.rank, rank):
                continue
            ranked = Ranked.__new__(Ranked)
            ranked.rank, ranked.value = rank, value
            best.append(ranked)
            if len(best) == 2 * self.n:
                best.sort(reverse=True)
                del best[self.n:]
                weakest = best[self.n - 1]
        best.sort(reverse=True)
        return [ranked.value for ranked in best[:self.n]]

    def combine(self, key, values):
        return [(key, value) for value in self.finish(values, False)]

    def __reduce__(self):
        return Top, (self.n, self.key)


globals().update(sum=Sum(), count=Count(), mean=Mean(), min=Extreme(False), max=Extreme(True))
