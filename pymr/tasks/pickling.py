"""Carrying the user's code to workers, and instances of the user's classes between them."""

import enum
import functools
import io
import linecache
import marshal
import os
import pickle
import struct
import sys
import weakref
from collections.abc import Callable
from types import CodeType
from typing import Any

#: Classes that cannot be imported, by the token that their run gave them.
_carried: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
#: The token and definition of such classes that came in a value, rather than with a job.
_strays: weakref.WeakKeyDictionary[type, tuple[str, bytes]] = weakref.WeakKeyDictionary()
_CachedFunction = type(functools.cache(len))


def carried_class(token: str, definition: bytes = b"") -> type:
    """Defining a class again where it already lives would replace its methods with copies."""
    if (cls := _carried.get(token)) is None:
        cls = _carried[token] = pickle.loads(definition)
        _strays[cls] = token, definition
    return cls


def _cached_again(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def _code_from(marshalled: bytes, source: list[str] | None) -> CodeType:
    code: CodeType = marshal.loads(marshalled)
    if source:  # A notebook's cell, which is on no disk.
        linecache.cache[code.co_filename] = (len(source), None, source, code.co_filename)
    return code


def _is_importable(thing: Any) -> bool:
    module = None if thing.__module__ == "__main__" else sys.modules.get(thing.__module__)
    return getattr(module, thing.__qualname__, None) is thing


def _needs_its_slots(cls: type) -> bool:
    """`Enum` and `typing.NamedTuple` settle a class's slots themselves, and refuse to be told."""
    is_typed_tuple = {"_fields", "__orig_bases__"} <= vars(cls).keys() and issubclass(cls, tuple)
    return "__slots__" in vars(cls) and not is_typed_tuple and not issubclass(cls, enum.Enum)


@functools.cache
def pickler_class() -> Any:
    import cloudpickle  # Workers that run built-in jobs never need it.

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        tokens: dict[type, str]
        #: Whether classes are being gathered for a run, rather than referred to.
        gathers = False
        #: Gives the token and definition of a class that no job brought.
        name_stray: Callable[[type], tuple[str, bytes]] | None = None

        def reducer_override(self, thing: Any) -> Any:
            if isinstance(thing, _CachedFunction) and not _is_importable(thing):
                return _cached_again, (thing.__wrapped__, thing.cache_parameters())
            if type(thing) is functools.cached_property:  # Before Python 3.12 it holds a lock.
                return type(thing), (thing.func,), {"attrname": thing.attrname}
            if isinstance(thing, CodeType):  # cloudpickle drops the file's name from tracebacks.
                file = thing.co_filename
                source = None if os.path.exists(file) else linecache.getlines(file)
                return _code_from, (marshal.dumps(thing), source)
            if type(thing) is struct.Struct:  # As common a constant as a compiled pattern.
                return struct.Struct, (thing.format,)
            if not isinstance(thing, type):
                return super().reducer_override(thing)
            if not self.gathers and thing in self.tokens:
                return carried_class, (self.tokens[thing],)
            reduction = super().reducer_override(thing)
            if reduction is NotImplemented or len(reduction) == 2:
                return reduction
            if self.name_stray:
                return carried_class, self.name_stray(thing)
            maker, (*arguments, tracking_id, extra), *rest = reduction
            if _needs_its_slots(thing):
                # cloudpickle would give it a __dict__, and its instances another shape.
                arguments[-1] = {**arguments[-1], "__slots__": vars(thing)["__slots__"]}
            if self.gathers:
                # Without a tracking id, each run gets a class of its own in a shared worker.
                self.tokens[thing], tracking_id = os.urandom(6).hex(), None
            return maker, (*arguments, tracking_id, extra), *rest

    return Pickler


def pickle_code(thing: object) -> tuple[bytes, dict[type, str]]:
    """A pickle for `unpickle_code`, and the tokens of the classes that travel in it."""
    stream = io.BytesIO()
    pickler = pickler_class()(stream)
    pickler.tokens, pickler.gathers = {}, True
    pickler.dump(thing)
    pickler.dump(dict(pickler.tokens))
    _carried.update({token: cls for cls, token in pickler.tokens.items()})
    return stream.getvalue(), pickler.tokens


def unpickle_code(data: bytes) -> tuple[Any, dict[type, str]]:
    unpickler = pickle.Unpickler(io.BytesIO(data))
    thing, tokens = unpickler.load(), unpickler.load()
    _carried.update({token: cls for cls, token in tokens.items()})
    return thing, tokens


def value_pickler(tokens: dict[type, str]) -> Callable[[object], bytes]:
    """Pickles values, naming each carried class by its token instead of copying it."""
    needs_help: set[type] = set()
    named: dict[type, tuple[str, bytes]] = {}

    def dump(thing: object, name_stray: object) -> bytes:
        stream = io.BytesIO()
        pickler = pickler_class()(stream)
        pickler.tokens, pickler.name_stray = tokens, name_stray
        pickler.dump(thing)
        return stream.getvalue()

    def name_stray(cls: type) -> tuple[str, bytes]:
        if cls not in named:
            named[cls] = _strays.get(cls) or (os.urandom(6).hex(), dump(cls, None))
            _carried[named[cls][0]] = cls
        return named[cls]

    def dumps(value: object) -> bytes:
        # The standard pickler is several times faster, but wrongly trusts `__main__`.
        if type(value) not in needs_help:
            try:
                if b"__main__" not in (data := pickle.dumps(value, pickle.HIGHEST_PROTOCOL)):
                    return data
            except (pickle.PicklingError, AttributeError, TypeError):
                pass
            needs_help.add(type(value))
        return dump(value, name_stray)

    return dumps
