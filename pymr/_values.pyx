"""The value codec: MessagePack that keeps Python's types. docs/records.md specifies it."""

cimport cython
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.string cimport memcpy

from pymr._bytes cimport (
    append, bytes_of, contents, release, span, swap, to_bytes, to_str, utf8
)

import pickle

from pymr import extensions, layouts
from pymr.errors import DataError
from pymr.limits import MAX_DEPTH, MAX_RECORD, record_too_large

cdef int DEEPEST = MAX_DEPTH
cdef size_t LARGEST = MAX_RECORD

# Extension codes that hold other values. `pymr.extensions` has the scalars.
cdef enum:
    LIST = 0
    SET = 1
    FROZENSET = 2
    # These never reach a user's file.
    PICKLE = 100
    NAMED_TUPLE = 101
    INSTANCE = 102
    DESC = 103
    BY_RECIPE = 104


class TooDeep(Exception):
    pass


@cython.final
cdef class Desc:
    """A key, or a field of one, that sorts in reverse."""

    def __init__(self, value):
        self.value = value

    def __repr__(self):
        return f"desc({self.value!r})"

    def __reduce__(self):
        return Desc, (self.value,)

    def __hash__(self):
        return hash(self.value)

    def __eq__(self, other):
        return isinstance(other, Desc) and self.value == (<Desc> other).value

    def __lt__(self, other):
        return (<Desc> other).value < self.value if isinstance(other, Desc) else NotImplemented


def desc(value):
    """Reverse the order of a key, a key's field or a sort key."""
    return (<Desc> value).value if isinstance(value, Desc) else Desc(value)


cdef object python_number(object value):
    """A NumPy scalar as the bool, int or float that it equals; anything else as it is."""
    if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
        if value.dtype.kind in "biuf" and value.itemsize <= 8:
            return value.item()
    return value


cdef int check_depth(int depth) except -1:
    if depth > DEEPEST:
        raise DataError(f"a value is nested deeper than the limit of {DEEPEST} levels")
    return 0


cdef object plain(object value, int depth):
    """A key without its `desc` marks."""
    if isinstance(value, Desc):
        return plain((<Desc> value).value, depth)
    if type(value) is tuple:
        check_depth(depth)
        return tuple([plain(field, depth + 1) for field in <tuple> value])
    return value


cdef int write_real(Buffer* out, double number) except -1:
    cdef u64 bits
    memcpy(&bits, &number, 8)
    return append_number(out, FLOAT64, bits, 8)


cdef int write_text(Buffer* out, Kind kind, Slice text) except -1:
    if text.size > LARGEST:
        raise record_too_large(LARGEST)
    cdef int code = width_code(text.size)
    if kind == STRING and text.size < 32:
        append_byte(out, FIXSTR | text.size)
    else:
        append_number(out, (STR8 if kind == STRING else BIN8) + code, text.size, 1 << code)
    return append(out, text.data, text.size)


cdef int write_length(Buffer* out, u8 short_tag, u8 long_tag, size_t length) except -1:
    if out.size > 2 * LARGEST:  # A value that shares its parts can unfold without end.
        raise record_too_large(LARGEST)
    if length < 16:
        return append_byte(out, short_tag | length)
    return append_number(out, long_tag + (length > 0xFFFF), length, 4 if length > 0xFFFF else 2)


cdef Py_ssize_t open_extension(Buffer* out, u8 code) except -1:
    append_number(out, EXT32, code, 5)
    return out.size


cdef void close_extension(Buffer* out, size_t start) noexcept:
    cdef u64 length = swap(out.size - start) >> 32
    memcpy(out.data + start - 5, &length, 4)


cdef int skip_value(Slice* source) except -1:
    cdef Header header
    cdef u64 pending = 1
    while pending:
        pending -= 1
        read_header(source, &header)
        if header.kind == ARRAY:
            pending += header.number
        elif header.kind == MAP:
            pending += 2 * header.number
        elif header.kind >= STRING:
            take(source, header.number)
    return 0


cdef object unpickle(bytes data):
    try:
        return pickle.loads(data)
    except (TypeError, AttributeError) as error:
        raise DataError(f"an emitted value cannot be rebuilt from its pickle: {error}") from None


cdef int check_length(Slice items, size_t count) except -1:
    """Arrays within arrays could each claim the same bytes, and reserve memory for them all."""
    for _ in range(count):
        skip_value(&items)
    return 0


@cython.final
cdef class Codec:
    """Encodes values. With `dumps`, what has no form of its own is pickled; without, refused."""

    def __init__(self, dumps=None, bint keeps_desc=False):
        self.dumps = dumps
        self.keeps_desc = keeps_desc
        self.layouts = {}
        self.makers = {}

    def encode(self, value):
        cdef Buffer out = Buffer(NULL, 0, 0)
        try:
            self.write(&out, value)
            return to_bytes(contents(&out))
        finally:
            release(&out)

    def decode(self, bytes data not None):
        cdef Slice source = bytes_of(data)
        return self.read(&source)

    cdef int write(self, Buffer* out, object value) except -1:
        cdef size_t start = out.size
        try:
            return self.write_nested(out, value, 0)
        except TooDeep:
            out.size = start
        if self.dumps is None:
            check_depth(DEEPEST + 1)
        return self.write_pickle(out, value)  # It may hold itself, which pickle can express.

    cdef int write_unordered(self, Buffer* out, object value) except -1:
        """Write a value that the shuffle will not sort, and whose `desc` would be lost."""
        self.dropped_desc = False
        self.write(out, value)
        if self.dropped_desc:
            raise DataError(
                "pymr.desc orders keys and sort keys, but this one is in a value. Use "
                "sort_values, or a key function such as pymr.top(n, key=pymr.desc)"
            )
        return 0

    cdef int write_nested(self, Buffer* out, object value, int depth) except -1:
        cdef Slice text
        cdef i64 number
        cdef size_t start
        if type(value) is str:
            _owner = utf8(value, &text, "surrogatepass")
            return write_text(out, STRING, text)
        if type(value) is int and fits_word(value, &number):
            return write_integer(out, number)
        if type(value) is float:
            return write_real(out, value)
        if value is None:
            return append_byte(out, NIL)
        if value is True or value is False:
            return append_byte(out, TRUE if value is True else FALSE)
        if type(value) is bytes:
            return write_text(out, BINARY, bytes_of(value))
        if depth >= DEEPEST:
            raise TooDeep
        if type(value) is tuple:
            write_length(out, FIXARRAY, ARRAY16, len(<tuple> value))
            for item in <tuple> value:
                self.write_nested(out, item, depth + 1)
        elif type(value) is dict:
            write_length(out, FIXMAP, MAP16, len(<dict> value))
            for name, item in (<dict> value).items():
                self.write_nested(out, name, depth + 1)
                self.write_nested(out, item, depth + 1)
        elif type(value) is list or type(value) is set or type(value) is frozenset:
            start = open_extension(
                out, LIST if type(value) is list else SET if type(value) is set else FROZENSET
            )
            self.write_nested(out, tuple(value), depth)
            close_extension(out, start)
        elif type(value) is Desc and not self.keeps_desc:
            self.dropped_desc = True
            self.write_nested(out, (<Desc> value).value, depth + 1)
        else:
            self.write_other(out, value, depth)
        return 0

    cdef int write_other(self, Buffer* out, object value, int depth) except -1:
        cdef size_t start
        if type(value) is Desc:
            start = open_extension(out, DESC)
            self.write_nested(out, (<Desc> value).value, depth + 1)
            close_extension(out, start)
            return 0
        layout = self.layouts.get(type(value))
        if layout is None:
            layout = self.layouts[type(value)] = self.layout_of(type(value))
        code, detail = <tuple> layout
        if code == PICKLE:
            return self.write_pickle(out, value)
        if code < PICKLE:
            body = detail(value)
            if body is None:
                return self.write_pickle(out, value)
            append_number(out, EXT8 + width_code(len(body)), len(body), 1 << width_code(len(body)))
            append_byte(out, code)
            return append(out, <const char*> body, len(body))
        name, take_apart = <tuple> detail
        if (parts := take_apart(value)) is None:
            return self.write_pickle(out, value)
        start = open_extension(out, code)
        write_text(out, BINARY, bytes_of(name))
        self.write_nested(out, parts, depth + 1)
        close_extension(out, start)
        return 0

    def layout_of(self, cls):
        """The extension code for a class, with its packer or its pickle and `take_apart`."""
        scalar = extensions.packer_for(cls)
        if scalar is not None:
            return scalar
        if self.dumps is None:
            return PICKLE, None
        if layouts.is_named_tuple(cls):
            return NAMED_TUPLE, (self.dumps(cls), tuple)
        if layouts.is_plain_class(cls):
            return INSTANCE, (self.dumps(cls), vars)
        if recipe := layouts.recipe_for(cls):
            return BY_RECIPE, (self.dumps(cls), recipe.take_apart)
        return PICKLE, None

    cdef int write_pickle(self, Buffer* out, object value) except -1:
        name = type(value).__name__
        if self.dumps is None:
            raise DataError(
                f"Records cannot hold this {name}: convert it to a tuple, a dict or another "
                "of the types that it lists"
            )
        try:
            body = self.dumps(value)
        except Exception as error:
            cause = str(error)
            if isinstance(error.__cause__ or error, RecursionError) or "recursion" in cause:
                cause = f"it is nested deeper than the limit of {DEEPEST} levels"
            raise DataError(f"cannot emit a {name}, which does not pickle: {cause}") from None
        if <size_t> len(body) > LARGEST:
            raise record_too_large(LARGEST)
        cdef size_t start = open_extension(out, PICKLE)
        append(out, <const char*> body, len(body))
        close_extension(out, start)
        return 0

    cdef object read(self, Slice* source):
        return self.read_nested(source, 0)

    cdef object read_nested(self, Slice* source, int depth):
        cdef Header header
        cdef double real
        cdef const u8* body
        cdef size_t index
        read_header(source, &header)
        if header.kind == INTEGER:
            return <i64> header.number
        if header.kind == STRING:
            return to_str(span(take(source, header.number), header.number), "surrogatepass")
        if header.kind == REAL:
            memcpy(&real, &header.number, 8)
            return real
        if header.kind == NOTHING:
            return None
        if header.kind == BOOLEAN:
            return header.number != 0
        if header.kind == LARGE_UNSIGNED:
            return header.number
        if header.kind == BINARY:
            return to_bytes(span(take(source, header.number), header.number))
        if depth > 2 * DEEPEST or header.number > source.size:
            raise ValueError("a container is too deep or too long")
        if header.kind == ARRAY:
            if depth > 3 and header.number > 1024:
                check_length(source[0], header.number)
            items = PyTuple_New(header.number)
            for index in range(header.number):
                item = self.read_nested(source, depth + 1)
                Py_INCREF(item)
                PyTuple_SET_ITEM(items, index, item)
            return items
        if header.kind == MAP:
            mapping = {}
            for _ in range(header.number):
                name = self.read_nested(source, depth + 1)
                mapping[name] = self.read_nested(source, depth + 1)
            return mapping
        body = take(source, header.number)
        return self.read_extension(body[0], span(body + 1, header.number - 1), depth + 1)

    cdef object read_extension(self, int code, Slice body, int depth):
        if code <= FROZENSET:
            items = self.read_nested(&body, depth)
            return list(items) if code == LIST else set(items) if code == SET else frozenset(items)
        if code < PICKLE:
            return extensions.unpack(code, to_bytes(body))
        if self.dumps is None:
            raise ValueError(f"unknown extension {code}")
        if code == PICKLE:
            return unpickle(to_bytes(body))
        first = self.read_nested(&body, depth)
        if code == DESC:
            return Desc(first)
        maker = self.makers.get(first)
        if maker is None:
            cls = pickle.loads(first)
            maker = layouts.recipe_for(cls).put_together if code == BY_RECIPE else cls
            self.makers[first] = maker
        if code == BY_RECIPE:
            return maker(self.read_nested(&body, depth))
        if code == NAMED_TUPLE:
            return new_tuple(maker, self.read_nested(&body, depth))
        instance = new_object(maker)
        set_attribute(instance, "__dict__", self.read_nested(&body, depth))
        return instance


cdef object new_tuple = tuple.__new__
cdef object new_object = object.__new__
cdef object set_attribute = object.__setattr__
