"""Carrying the user's code to workers, and instances of the user's classes between them."""

import functools
import io
import os
import pickle
import weakref
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

from pymr.tasks.class_reductions import reduce_class, untracked
from pymr.tasks.reductions import SharedObjects, reduce_object, submodules_named

IMPORT_IT = "Move a class or a constant that cannot travel into a module, and import that."

#: Classes that cannot be imported, by the token that their run gave them.
_carried: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
#: The token and definition of such classes that came in a value, rather than with a job.
_strays: weakref.WeakKeyDictionary[type, tuple[str, bytes]] = weakref.WeakKeyDictionary()


def carried_class(token: str, definition: bytes = b"") -> type:
    """Defining a class again where it already lives would replace its methods with copies."""
    if (cls := _carried.get(token)) is None:
        cls = _carried[token] = pickle.loads(definition)
        _strays[cls] = token, definition
    return cls


def _is_by_value(reduction: Any) -> bool:
    return reduction is not NotImplemented and len(reduction) > 2


@functools.cache
def pickler_class() -> Any:
    import cloudpickle  # Workers that run built-in jobs never need it.

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        tokens: dict[type, str]
        #: Whether classes are being gathered for a run, rather than referred to.
        gathers = False
        #: None for a value, which is too often pickled to look for them.
        shared: SharedObjects | None = None
        #: The code and the modules that were met while gathering.
        met: list[CodeType | ModuleType]
        #: Gives the token and definition of a class that no job brought.
        name_stray: Callable[[type], tuple[str, bytes]] | None = None

        def gather(self, thing: object) -> None:
            """Dump a run's code, and then its classes' tokens and the submodules that it needs."""
            self.tokens, self.gathers, self.met = {}, True, []
            self.shared = SharedObjects()
            self.dump(thing)
            self.dump((dict(self.tokens), submodules_named(self.met)))

        def reducer_override(self, thing: Any) -> Any:
            if self.gathers and isinstance(thing, CodeType | ModuleType):
                self.met.append(thing)
            if not isinstance(thing, type):
                shared = self.shared and self.shared.reduce(thing)
                return shared or reduce_object(thing) or super().reducer_override(thing)
            if not self.gathers and thing in self.tokens:
                return carried_class, (self.tokens[thing],)
            if not _is_by_value(reduction := super().reducer_override(thing)):
                return reduction
            if self.name_stray:
                return carried_class, self.name_stray(thing)
            if self.gathers:
                self.tokens[thing] = os.urandom(6).hex()
                reduction = untracked(reduction)
            return reduce_class(thing, reduction, self.carries)

        def carries(self, cls: type) -> bool:
            return _is_by_value(super().reducer_override(cls))

    return Pickler


def pickle_code(thing: object) -> tuple[bytes, dict[type, str]]:
    """A pickle for `unpickle_code`, and the tokens of the classes that travel in it."""
    stream = io.BytesIO()
    pickler = pickler_class()(stream)
    pickler.gather(thing)
    _carried.update({token: cls for cls, token in pickler.tokens.items()})
    return stream.getvalue(), pickler.tokens


def unpickle_code(data: bytes) -> tuple[Any, dict[type, str]]:
    unpickler = pickle.Unpickler(io.BytesIO(data))
    try:
        thing, (tokens, _submodules) = unpickler.load(), unpickler.load()
    except (TypeError, AttributeError) as error:
        error.add_note(f"(The job cannot be rebuilt in a worker. {IMPORT_IT})")
        raise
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
        pickler.shared = None if name_stray else SharedObjects()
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
