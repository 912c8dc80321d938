"""The key codec: equal keys get equal bytes, and the bytes sort as the keys do.

No encoding is a prefix of another, so encodings can be joined, inverted or padded with zeros and
still compare rightly. Where the bytes lose the type, as for 1.0 or a named tuple, the original
travels beside them as a value.
"""

from libc.math cimport fabs, floor, isinf, isnan
from libc.string cimport memchr, memcpy

from pymr._bytes cimport (
    append, append_byte, append_number, bytes_of, contents, i64, leading_zeros, mix, release,
    span, take, take_number, to_bytes, to_str, utf8
)
from pymr._values cimport Desc, fits_word, python_number

from datetime import date, datetime, time, timedelta

from pymr.errors import DataError
from pymr.limits import MAX_DEPTH

cdef int DEEPEST = MAX_DEPTH
cdef u64 SIGN = (<u64> 1) << 63
cdef object MICROSECOND = timedelta(microseconds=1)

# A number is its floor, then one of these. A fraction is followed by the float's ordered bits.
cdef enum:
    WHOLE = 0
    FRACTION = 1


cdef int write_escaped(Buffer* out, u8 tag, Slice text) except -1:
    cdef u8* target = room(out, 2 * text.size + 2)
    cdef size_t index, size = 1
    target[0] = tag
    for index in range(text.size):
        if text.data[index] < 2:
            target[size] = 1
            size += 1
        target[size] = text.data[index] + (text.data[index] < 2)
        size += 1
    target[size] = 0
    out.size += size + 1
    return 0


cdef inline int write_floor(Buffer* out, i64 number) except -1:
    cdef size_t size = (71 - leading_zeros((~number if number < 0 else number) | 1)) // 8
    return append_number(out, ZERO - size if number < 0 else ZERO + size - 1, number, size)


cdef int write_whole(Buffer* out, object integer) except -1:
    cdef i64 number
    cdef size_t size
    if fits_word(integer, &number):
        write_floor(out, number)
    else:
        size = integer.bit_length() // 8 + 1
        if integer < 0:
            append_number(out, HUGE_NEGATIVE, ~size, 4)
        else:
            append_number(out, HUGE_POSITIVE, size, 4)
        digits = integer.to_bytes(size, "big", signed=True)
        append(out, <const char*> digits, size)
    return append_byte(out, WHOLE)


cdef bint write_float(Buffer* out, double number) except -1:
    cdef u64 bits
    if isnan(number) or isinf(number):
        append_byte(
            out, NOT_A_NUMBER if isnan(number) else INFINITY if number > 0 else MINUS_INFINITY
        )
        return False
    if number == floor(number):
        write_whole(out, <i64> number if fabs(number) < 1e18 else int(<object> number))
        return True
    memcpy(&bits, &number, 8)
    write_floor(out, <i64> floor(number))
    append_number(out, FRACTION, ~bits if number < 0 else bits | SIGN, 8)
    return False


cdef bint write_moment(Buffer* out, object moment) except -1:
    if isinstance(moment, timedelta):
        append_byte(out, TIMEDELTA)
        write_whole(out, moment // MICROSECOND)
        return False
    if not isinstance(moment, (datetime, time)):
        append_byte(out, DATE)
        write_whole(out, moment.toordinal())
        return False
    cdef bint has_date = isinstance(moment, datetime)
    cdef i64 hours = <i64> moment.hour + (24 * <i64> (moment.toordinal() - 1) if has_date else 0)
    cdef i64 seconds = (hours * 60 + <i64> moment.minute) * 60 + <i64> moment.second
    cdef i64 microseconds = seconds * 1000000 + <i64> moment.microsecond
    offset = moment.utcoffset()
    if offset is not None:
        microseconds -= offset // MICROSECOND
    append_byte(out, (DATETIME if has_date else TIME) + (offset is not None))
    write_whole(out, microseconds)
    return moment.tzinfo is not None or moment.fold


cdef object builtin_form(object key):
    """The built-in value that a subclass's instance equals, such as an enum's."""
    cls = type(key)
    if (number := python_number(key)) is not key:
        return number
    if isinstance(key, int):
        return int(key)
    if isinstance(key, float):
        return float(key)
    for base in (str, bytes, tuple):
        if isinstance(key, base) and (cls.__eq__ is base.__eq__ or cls.__module__ == "numpy"):
            return base.__getnewargs__(key)[0]
    hint = "use a tuple"
    if isinstance(key, (date, time, timedelta)):
        hint = "convert it to the datetime module's own type, as with .to_pydatetime()"
    elif not isinstance(key, (list, dict, set, frozenset)):
        hint = "keys are None, bool, int, float, str, bytes, dates, times and tuples of these"
    raise DataError(f"a {cls.__name__} cannot be a key: {hint}")


cdef bint write_key(Buffer* out, object key, int depth) except -1:
    """Returns whether decoding would lose the key's type."""
    cdef Slice text
    cdef bint lossy = False
    cdef size_t start, index
    if type(key) is str:
        _owner = utf8(key, &text, "surrogatepass")
        write_string_key(out, STR, text)
    elif type(key) is int:
        write_whole(out, key)
    elif type(key) is bytes:
        write_string_key(out, BYTES, bytes_of(key))
    elif type(key) is float:
        lossy = write_float(out, key)
    elif key is None:
        append_byte(out, NONE)
    elif key is True or key is False:
        write_whole(out, 1 if key is True else 0)
        lossy = True
    elif depth >= DEEPEST:
        raise DataError(f"a key is nested deeper than the limit of {DEEPEST} levels")
    elif type(key) is tuple:
        append_byte(out, TUPLE)
        for field in <tuple> key:
            lossy |= write_key(out, field, depth + 1)
        append_byte(out, TUPLE_END)
    elif type(key) is Desc:
        append_byte(out, DESCENDING)
        start = out.size
        lossy = write_key(out, (<Desc> key).value, depth + 1)
        for index in range(start, out.size):
            out.data[index] = ~out.data[index]
    elif type(key) in (datetime, date, time, timedelta):
        lossy = write_moment(out, key)
    else:
        write_key(out, builtin_form(key), depth)
        lossy = True
    return lossy


cdef object parse_string(Slice* source, u8 tag):
    cdef const u8* end = <const u8*> memchr(source.data, 0, source.size)
    if end == NULL:
        raise ValueError("a string has no end")
    cdef Slice text = span(source.data, end - source.data)
    take(source, text.size + 1)
    if memchr(text.data, 1, text.size) != NULL:
        unescaped = to_bytes(text).replace(b"\1\1", b"\0").replace(b"\1\2", b"\1")
        text = bytes_of(unescaped)
    return to_str(text, "surrogatepass") if tag == STR else to_bytes(text)


cdef object parse_number(Slice* source, u8 tag):
    cdef size_t size
    cdef u64 bits
    cdef double real
    if tag == HUGE_NEGATIVE or tag == HUGE_POSITIVE:
        size = <u32> (take_number(source, 4) ^ (-1 if tag == HUGE_NEGATIVE else 0))
        whole = int.from_bytes(to_bytes(span(take(source, size), size)), "big", signed=True)
    elif tag >= ZERO:
        whole = take_number(source, tag - ZERO + 1)
    else:
        size = ZERO - tag
        whole = <i64> (take_number(source, size) | (~low_bytes(size) if size < 8 else 0))
    if take(source, 1)[0] == WHOLE:
        return whole
    bits = take_number(source, 8)
    bits = bits ^ SIGN if bits & SIGN else ~bits
    memcpy(&real, &bits, 8)
    return real


cdef object parse_key(Slice* source, int depth):
    cdef u8 tag = take(source, 1)[0]
    cdef Slice rest
    if tag == STR or tag == BYTES:
        return parse_string(source, tag)
    if HUGE_NEGATIVE <= tag <= HUGE_POSITIVE:
        return parse_number(source, tag)
    if tag == NONE:
        return None
    if tag == MINUS_INFINITY or tag == INFINITY or tag == NOT_A_NUMBER:
        return float("nan" if tag == NOT_A_NUMBER else "inf" if tag == INFINITY else "-inf")
    if depth > DEEPEST:
        raise ValueError("a key is too deep")
    if tag == TUPLE:
        fields = []
        while source.size and source.data[0] != TUPLE_END:
            fields.append(parse_key(source, depth + 1))
        take(source, 1)
        return tuple(fields)
    if tag == DESCENDING:
        inverted = to_bytes(source[0]).translate(INVERSES)
        rest = bytes_of(inverted)
        key = parse_key(&rest, depth + 1)
        take(source, source.size - rest.size)
        return key
    if tag == DATE:
        return date.fromordinal(parse_key(source, depth + 1))
    if tag == DATETIME or tag == TIME or tag == TIMEDELTA:
        elapsed = MICROSECOND * parse_key(source, depth + 1)
        if tag == TIMEDELTA:
            return elapsed
        return datetime.min + elapsed if tag == DATETIME else (datetime.min + elapsed).time()
    raise ValueError(f"a key with tag {tag:#x} cannot be read from its bytes alone")


cdef bytes INVERSES = bytes(range(255, -1, -1))


cdef object read_key(Slice key, Slice original, Codec codec):
    return codec.read(&original) if original.size else parse_key(&key, 0)


cdef u32 hash_key(Slice key) noexcept nogil:
    """Hadoop's `hashCode` for a Text or a LongWritable, and a mix of the bytes for the rest."""
    cdef u8 tag = key.data[0]
    cdef u64 state = 1
    cdef size_t index = 1
    if tag == STR or tag == BYTES:
        while index < key.size - 1:
            if key.data[index] == 1:
                index += 1
                state = 31 * state + key.data[index] - 1
            else:
                state = 31 * state + <u64> <signed char> key.data[index]
            index += 1
    elif HUGE_NEGATIVE < tag < HUGE_POSITIVE and key.size <= 10 and key.data[key.size - 1] == 0:
        state = 0 if tag >= ZERO else ~(<u64> 0)
        for index in range(1, key.size - 1):
            state = state << 8 | key.data[index]
    else:
        for index in range(key.size):
            state = mix(state ^ key.data[index], 0x9E3779B97F4A7C15ULL) + 1
    return state & 0x7FFFFFFF


def encode_key(key):
    """The bytes by which a key groups and sorts."""
    cdef Buffer out = Buffer(NULL, 0, 0)
    try:
        write_key(&out, key, 0)
        return to_bytes(contents(&out))
    finally:
        release(&out)


def decode_key(bytes data not None):
    """A key equal to the one encoded, though perhaps of another type."""
    cdef Slice source = bytes_of(data)
    return parse_key(&source, 0)


def stable_hash(key):
    """A non-negative hash that is the same in every process. It picks a key's default part."""
    encoded = encode_key(key)
    return hash_key(bytes_of(encoded))
