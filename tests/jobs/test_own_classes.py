"""Every kind of class that a script can define for itself reaches a worker, and comes back."""

import subprocess
import sys

import pytest

SCRIPT = """
import abc, collections, dataclasses, enum, functools, typing
import attrs, numpy, pymr

T = typing.TypeVar("T")
{definition}

def values():
    return [{values}]

def mapper(position, item):
    for number, value in enumerate(values()):
        yield number, value

def reducer(number, found):
    yield number, [*found, values()[number]]

def facts(value):
    return type(value), value, repr(value), getattr(value, "__dict__", None)

job = pymr.Job(mapper=mapper, reducer=reducer)
pairs = pymr.run_sync(job, pymr.Items([0]), workers=1).pairs
assert [list(map(facts, found)) for _, found in pairs] == [[facts(v)] * 2 for v in values()], pairs
"""
EQUAL = "\n    def __eq__(self, other): return True\n    def __repr__(self): return 'A'"
KINDS = {
    "typed named tuple": (
        "class A(typing.NamedTuple):\n    x: int\n    y: str = 'y'\n"
        "    def twice(self): return A(2 * self.x)",
        "A(1).twice(), [A(y='z', x=2)]",
    ),
    "called named tuple": ("A = typing.NamedTuple('A', [('x', int)])", "A(1)._replace(x=2)"),
    "generic named tuple": ("class A(typing.NamedTuple, typing.Generic[T]):\n    x: T", "A(1)"),
    "named tuple's subclass": (
        "class A(collections.namedtuple('B', 'x')):\n    __slots__ = ()\n"
        "class C(typing.NamedTuple):\n    x: int\nclass D(C):\n    __slots__ = ()",
        "A(1), D(2)",
    ),
    "typed dict": ("class A(typing.TypedDict, total=False):\n    x: int", "A(x=1)"),
    "dataclass": (
        "@dataclasses.dataclass(frozen=True, order=True)\nclass A(typing.Generic[T]):\n    x: T\n"
        "    y: list = dataclasses.field(default_factory=list)",
        "A(1), dataclasses.replace(A(1), x=A(2)), dataclasses.asdict(A(3))",
    ),
    "dataclass with slots": (
        "@dataclasses.dataclass(slots=True)\nclass A:\n    x: int = 0\n"
        "    def __post_init__(self): self.x += 1\n"
        "@dataclasses.dataclass(slots=True)\nclass B(A):\n    y: object = None\n"
        "    unset: int = dataclasses.field(init=False, repr=False, compare=False)\n"
        "@dataclasses.dataclass(slots=True, frozen=True)\nclass C:\n    x: object\n    y: int",
        "A(1), B(1, A()), C([A()], 2)",
    ),
    "slots beside a dataclass's fields": (
        "@dataclasses.dataclass\nclass A:\n    __slots__ = 'x', '__hidden'\n    x: int\n"
        "    def __post_init__(self): self.__hidden = 7\n"
        "    def __repr__(self): return str(self.__hidden)",
        "A(1)",
    ),
    "its own state": (
        "@dataclasses.dataclass(slots=True)\nclass A:\n    x: object\n"
        "    def __getstate__(self): return [1]\n"
        "    def __setstate__(self, state): self.x = iter(state)" + EQUAL,
        "A(each for each in ())",
    ),
    "enums": (
        "class A(enum.Enum):\n    x = [1]\n    y = 2\n    alias = 2\n"
        "class B(enum.IntFlag):\n    x = 1\n    y = 2\n"
        "class C(enum.StrEnum):\n    x = enum.auto()",
        "A.y, A.alias, A.x.value, B.x, B.x | B.y, B(8), C.x",
    ),
    "abstract": (
        "class B(abc.ABC):\n    __slots__ = ()\n    @abc.abstractmethod\n    def f(self): ...\n"
        "class A(B):\n    @functools.cached_property\n    def f(self): return 1" + EQUAL,
        "A(), A().f",
    ),
    "protocol": (
        "class B(typing.Protocol[T]):\n    __slots__ = ()\n    def f(self) -> T: ...\n"
        "class A(B[int]):\n    __slots__ = ()" + EQUAL,
        "A()",
    ),
    "exception": ("class A(ValueError):" + EQUAL, "A('why')"),
    "containers": (
        "class A(collections.Counter): pass\nclass B(list): pass\nclass C(str): pass",
        "A('aab'), collections.Counter('abb'), collections.Counter(a=-0.5), B([1]), C('c')",
    ),
    "attrs": (
        "@attrs.define\nclass A:\n    x: int\n@attrs.frozen\nclass B:\n    x: object",
        "A(1), B(A(2))",
    ),
    "numpy": (
        "",
        "numpy.float32(0.1), numpy.float16(-0.0), numpy.uint64(2**64 - 1), numpy.int8(-1), "
        "numpy.True_, numpy.longdouble(1) / 3, numpy.timedelta64(1, 'D'), numpy.complex64(1j)",
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_class_of_the_script(tmp_path, kind):
    definition, values = KINDS[kind]
    (script := tmp_path / "script.py").write_text(
        SCRIPT.format(definition=definition, values=values)
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
