"""How the user's functions are called, and the likely mistakes in them."""

import builtins
import inspect
import itertools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from pymr._mappers import LineMapper
from pymr._reducers import BuiltIn
from pymr.errors import UsageError
from pymr.job.classes import Mapper, Reducer, Step
from pymr.job.filters import Filter

Function = Callable[..., Any]
_PYTHONS_OWN = {"sum": "sum", "min": "min", "max": "max", "len": "count"}


def _variadic(function: Function) -> int:
    """The flags of its own code for `*args` and `**kwargs`."""
    flags: int = getattr(getattr(function, "__code__", None), "co_flags", 0)
    return flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)


def _passes_arguments_on(function: Function) -> bool:
    """If so, a decorator has the parameters of the function that it wraps."""
    if not (code := getattr(function, "__code__", None)):
        return True
    named = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return bool(_variadic(function)) and "context" not in named


def _signature(function: Function) -> inspect.Signature | None:
    try:
        return inspect.signature(function, follow_wrapped=_passes_arguments_on(function))
    except ValueError:  # Some compiled functions have none.
        return None


def bind(function: Function | None) -> tuple[Function | None, bool]:
    """The function as the record loop calls it, and whether it takes a context third."""
    if function is None or isinstance(function, BuiltIn | LineMapper):
        return function, False
    code = getattr(getattr(function, "__func__", function), "__code__", None)
    if code and not hasattr(function, "__wrapped__"):
        # The usual shapes skip `inspect`, which would cost more than reading a small file.
        names = code.co_varnames[not isinstance(function, FunctionType) :]
        if "context" not in names:
            return function, False
        if code.co_argcount - (len(code.co_varnames) - len(names)) > 2 and names[2] == "context":
            return function, True
    signature = _signature(function)
    if signature is None or "context" not in signature.parameters:
        return function, False
    place = list(signature.parameters).index("context")
    if signature.parameters["context"].kind is not inspect.Parameter.KEYWORD_ONLY:
        if place == 0:
            return lambda key, value, context: function(context, key, value), True
        if place == 1:
            return lambda key, value, context: function(key, context, value), True
        if place == 2 and _variadic(function) == inspect.CO_VARARGS:  # It takes no keywords.
            return function, True
    return lambda key, value, context: function(key, value, context=context), True


def _name(function: object) -> str:
    return getattr(function, "__qualname__", None) or repr(function)


def check_plain(role: str, function: Any) -> None:
    if not callable(function):
        raise UsageError(f"{role}={function!r:.60} is not a function")
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise UsageError(
            f"the {role} {_name(function)} is async, but runs in a worker process: "
            "write it with a plain def"
        )


def check_arguments(role: str, function: Function, *names: str) -> None:
    """Refuse a function that cannot be called with the arguments of these names."""
    check_plain(role, function)
    if (signature := _signature(function)) is None:
        return
    others = [each for name, each in signature.parameters.items() if name != "context"]
    try:
        signature.replace(parameters=others).bind(*names)
    except TypeError:
        raise UsageError(
            f"the {role} {_name(function)} takes {signature}. Write: "
            f"def {getattr(function, '__name__', role).strip('<>').replace('lambda', role)}"
            f"({', '.join(names)})"
        ) from None


def _check_class(role: str, cls: type, base: type[Step], method: str, second: str) -> None:
    if not issubclass(cls, base):
        raise UsageError(f"the {role} {cls.__name__} must be a subclass of pymr.{base.__name__}")
    if getattr(cls, method) is getattr(base, method) and hasattr(cls, role):
        raise UsageError(f"{cls.__name__} defines {role}(). Write: def {method}(self, key, ...)")
    hooks = (method, "setup", "cleanup")
    for later, name in itertools.product(cls.__mro__[cls.__mro__.index(Step) + 1 :], hooks):
        if name in vars(later) and getattr(cls, name) is getattr(base, name):
            raise UsageError(
                f"{later.__name__}.{name} would never be called. "
                f"Write: class {cls.__name__}({later.__name__}, pymr.{base.__name__})"
            )
    if cls is not base and all(getattr(cls, hook) is getattr(base, hook) for hook in hooks):
        raise UsageError(f"{cls.__name__} does nothing. Write: def {method}(self, key, ...)")
    if isinstance(inspect.getattr_static(cls, method), FunctionType):
        check_arguments(role, getattr(cls, method), "self", "key", second)
    for hook in (cls.setup, cls.cleanup):
        check_plain(role, hook)
        if len(inspect.signature(hook).parameters) < 2:
            raise UsageError(f"{_name(hook)} must take (self, context)")
    check_arguments(f"{role} class", cls)


def check_step(role: str, step: Any) -> None:
    """Refuse what cannot be a mapper, a combiner or a reducer."""
    is_mapper = role == "mapper"
    second = "value" if is_mapper else "values"
    for theirs, ours in _PYTHONS_OWN.items():
        if step is getattr(builtins, theirs) and not is_mapper:
            raise UsageError(f"{role}={theirs} is Python's own. Write: {role}=pymr.{ours}")
    if isinstance(step, Step):
        raise UsageError(
            f"give the class, not an instance: {role}={type(step).__name__}. "
            "Settings reach it through params="
        )
    if isinstance(step, BuiltIn if is_mapper else LineMapper):
        raise UsageError(f"{step!r} cannot be a {role}")
    if isinstance(step, type) and issubclass(step, BuiltIn):
        raise UsageError(f"say how many values to keep: {role}=pymr.top(10)")
    if isinstance(step, type):
        base, method = (Mapper, "map") if is_mapper else (Reducer, "reduce")
        _check_class(role, step, base, method, second)
    elif step is not None and not isinstance(step, Filter):
        check_arguments(role, step, "key", second)
