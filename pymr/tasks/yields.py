"""Running a generator function as a plain one, in which each `yield` emits directly.

Making, resuming and ending a generator for every record is a sixth of a typical job's time. The
record loop emits each pair before it resumes the generator, so the two forms do the same things in
the same order. A function for which that is not certain stays as it is.
"""

import ast
import functools
import inspect
import linecache
import warnings
from types import CodeType, FunctionType, MethodType
from typing import Any
from weakref import WeakKeyDictionary

from pymr._loop import Context, Emitter
from pymr.tasks.code_objects import with_nested

# Stands among the code's constants until a task puts its `Emitter` there.
_EMITTER = "\0pymr's emitter"
# Compiling a file again is repaid by about this many bytes of input for each of its own.
_BREAK_EVEN = 1000


def _call(method: str, argument: ast.expr) -> ast.Expr:
    function = ast.Attribute(ast.Constant(_EMITTER), method, ast.Load())
    return ast.Expr(ast.Call(function, [argument], []))


class _YieldsToEmits(ast.NodeTransformer):
    """It enters no `try` or `with`, which could catch what emitting raises, and no other scope."""

    def generic_visit(self, node: ast.AST) -> ast.AST:
        is_plain = isinstance(node, ast.If | ast.For | ast.While | ast.Match | ast.match_case)
        return super().generic_visit(node) if is_plain else node

    def visit_Expr(self, statement: ast.Expr) -> ast.stmt:
        emitting: ast.stmt
        match statement.value:
            case ast.Yield(ast.Tuple([key, value])) if ast.Starred not in (type(key), type(value)):
                # A store costs half of a call, and `emitter[value] = key` works out the key first.
                target = ast.Subscript(ast.Constant(_EMITTER), value, ast.Store())
                emitting = ast.Assign([target], key)
            case ast.Yield(ast.expr() as item):
                emitting = _call("write_pair", item)
            case ast.YieldFrom(items):
                emitting = _call("write_all", items)
            case _:
                return statement
        return ast.fix_missing_locations(ast.copy_location(emitting, statement))


def _compile_twin(tree: ast.Module, code: CodeType) -> CodeType | None:
    """What `tree` makes of the function that has the name and the first line of `code`."""
    module = compile(tree, code.co_filename, "exec", dont_inherit=True)
    place = code.co_name, code.co_firstlineno
    return next((c for c in with_nested(module) if (c.co_name, c.co_firstlineno) == place), None)


def _definition(tree: ast.Module, code: CodeType) -> ast.FunctionDef | None:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            first = node.decorator_list[0] if node.decorator_list else node
            if (node.name, first.lineno) == (code.co_name, code.co_firstlineno):
                return node
    return None


@functools.lru_cache(maxsize=64)
def _as_plain(code: CodeType, file: str) -> CodeType | None:
    """`file` is there for the cache, as codes from two files can be equal."""
    linecache.checkcache(file)
    with warnings.catch_warnings(action="ignore"):  # The user has seen them once.
        try:
            tree = ast.parse("".join(linecache.getlines(file)))
            # The file may have been edited, or its code changed on import.
            if _compile_twin(tree, code) != code or not (function := _definition(tree, code)):
                return None
            # What a generator returns is ignored, and what a plain function returns is emitted.
            if any(isinstance(node, ast.Return) and node.value for node in ast.walk(function)):
                return None
            function.body = list(map(_YieldsToEmits().visit, function.body))
            plain = _compile_twin(tree, code)
        except (SyntaxError, ValueError, RecursionError):
            return None
    return plain if plain and not plain.co_flags & inspect.CO_GENERATOR else None


class DirectYields:
    """Gives the form of each function that emits straight to one context."""

    def __init__(self, context: Context, input_bytes: int) -> None:
        self._emitter, self._input_bytes = Emitter(context), input_bytes
        self._made: WeakKeyDictionary[FunctionType, FunctionType | None] = WeakKeyDictionary()

    def __enter__(self) -> "DirectYields":
        return self

    def __exit__(self, *_: object) -> None:
        self._emitter.close()

    def __call__(self, function: Any) -> Any:
        if isinstance(function, MethodType):
            return MethodType(self(function.__func__), function.__self__)
        if not isinstance(function, FunctionType):
            return function
        if function not in self._made:
            self._made[function] = self._make(function)
        return self._made[function] or function

    def _make(self, function: FunctionType) -> FunctionType | None:
        code = function.__code__
        if not code.co_flags & inspect.CO_GENERATOR or not self._is_worth_it(code.co_filename):
            return None
        if not (plain := _as_plain(code, code.co_filename)):
            return None
        constants = tuple(
            self._emitter if type(each) is str and each == _EMITTER else each
            for each in plain.co_consts
        )
        made = FunctionType(
            plain.replace(co_consts=constants),
            function.__globals__,
            function.__name__,
            function.__defaults__,
            function.__closure__,
        )
        made.__kwdefaults__ = function.__kwdefaults__
        return made

    def _is_worth_it(self, file: str) -> bool:
        enough = self._input_bytes // _BREAK_EVEN
        return enough > 0 and enough > sum(map(len, linecache.getlines(file)))
