"""Carrying the user's code to workers, and instances of the user's classes between them."""

import enum
import functools
import io
import marshal
import linecache
import os
import pickle
import struct
import sys
import weakref
from collections.abc import Callable
from types import CodeType
from types import CodeType
from typing import Any

#: Classes that cannot be imported, by the token that their run gave them.
_carried: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
_CachedFunction = type(functools.cache(len))


def carried_class(token: str) -> type:
    return _carried[token]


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


@functools.cache
def pickler_class() -> Any:
    import cloudpickle  # Workers that run built-in jobs never need it.

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        tokens: dict[type, str]
        #: Whether classes are being gathered for a run, rather than referred to.
        gathers = False

        def reducer_override(self, thing: Any) -> Any:
            if isinstance(thing, _CachedFunction) and not _is_importable(thing):
                return _cached_again, (thing.__wrapped__, thing.cache_parameters())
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
            maker, (*arguments, tracking_id, extra), *rest = reduction
            if "__slots__" in vars(thing) and not issubclass(thing, enum.Enum):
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

    def dumps(value: object) -> bytes:
        # The standard pickler is several times faster, but wrongly trusts `__main__`.
        if type(value) not in needs_help:
            try:
                if b"__main__" not in (data := pickle.dumps(value, pickle.HIGHEST_PROTOCOL)):
                    return data
            except (pickle.PicklingError, AttributeError, TypeError):
                pass
            needs_help.add(type(value))
        stream = io.BytesIO()
        pickler = pickler_class()(stream)
        pickler.tokens = tokens
        pickler.dump(value)
        return stream.getvalue()

    return dumps
