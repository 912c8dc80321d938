"""The classes that a script defines for itself reach a worker, and their instances come back."""

import enum
import subprocess
import sys

import pytest

import pymr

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
    "typed dict": (
        "class B(typing.TypedDict):\n    x: int\nclass A(B, total=False):\n    y: int",
        "A(x=1), A.__required_keys__",
    ),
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
    "enum with aliases and attributes": (
        "class B(enum.Enum):\n    def __init__(self, mass, radius): self.mass = mass\n"
        "class A(B):\n    x = 1, 2\n    y = 3, 4\n    alias = 1, 2\nA.x.next = A.y",
        "A.x.mass, A.x.next, A['alias'], A((3, 4)), list(A), list(A.__members__)",
    ),
    "enum that makes its own members": (
        "class A(bytes, enum.Enum):\n    def __new__(cls, number, *others):\n"
        "        member = bytes.__new__(cls, [number])\n        member._value_ = number\n"
        "        cls._value2member_map_.update(dict.fromkeys(others, member))\n"
        "        return member\n    x = 3, 'three'",
        "A.x + b'!', A(3).name, A('three').name",
    ),
    "enums of other types": (
        "class A(set, enum.Enum):\n    x = {1}\nclass D(list, enum.Enum):\n    x = [1]\n"
        "import datetime\nclass E(datetime.date, enum.Enum):\n    x = 2020, 1, 2\n"
        "class B(tuple, enum.Enum):\n    x = 1, 2\n"
        "class C(enum.Flag):\n    x = 1\n    y = 2\n    both = 3",
        "1 in A.x, E.x.year, D.x[0], B.x[1], B.x, ~C.x, C['both'], list(C), list(C.both), f'{C.x}'",
    ),
    "registered subclasses": (
        "class B:\n    known = []\n    def __init_subclass__(cls, name): B.known.append(name)\n"
        "class A(B, name='a'):" + EQUAL,
        "A(), B.known",
    ),
    "flag that keeps other bits": (
        "class A(enum.Flag, boundary=enum.KEEP):\n    x = 1\n    y = 4\nNOT_X = ~A.x",
        "A.x, NOT_X, A(8)",
    ),
    "slots in a set": (
        "@dataclasses.dataclass\nclass A:\n    __slots__ = set('uvwxyz')\n"
        "    u: int; v: int; w: int; x: int; y: int; z: int",
        "A(*range(6))",
    ),
    "registering metaclass": (
        "known = []\nclass M(type):\n"
        "    def __new__(cls, name, bases, body, size):\n"
        "        return super().__new__(cls, name, bases, {**body, 'size': size})\n"
        "    def __init__(cls, name, *_, size): known.append(name)\n"
        "class A(metaclass=M, size=1):" + EQUAL,
        "A(), A.size, known[:1] == known, M('B', (), {}, size=2).size, known.pop()",
    ),
    "dispatch on type": (
        "@functools.singledispatch\ndef f(x): return 0\n@f.register\ndef _(x: int): return 1",
        "f(True), f('a')",
    ),
    "new type": (
        "N = typing.NewType('N', int)\n@dataclasses.dataclass\nclass A:\n    x: N",
        "A(N(1)), repr(N)",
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

if sys.version_info >= (3, 12):
    KINDS["type statement"] = (
        "type Many[V] = list[V]\n@dataclasses.dataclass\nclass A[V]:\n    x: Many[V]",
        "A([1]), Many[int].__args__, Many.__name__",
    )


def run_script(folder, definition, values):
    (script := folder / "script.py").write_text(SCRIPT.format(definition=definition, values=values))
    return subprocess.run([sys.executable, script], capture_output=True, text=True)


@pytest.mark.parametrize("kind", KINDS)
def test_a_class_of_the_script(tmp_path, kind):
    done = run_script(tmp_path, *KINDS[kind])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "definition",
    [
        "import msgspec\nclass A(msgspec.Struct):\n    x: int",
        "import json\nA = json.JSONDecoder().raw_decode",
    ],
)
def test_what_cannot_travel_works_from_a_module_as_the_error_says(tmp_path, definition):
    assert "into a module, and import that" in run_script(tmp_path, definition, "A('1')").stderr
    (tmp_path / "things.py").write_text(definition)
    assert run_script(tmp_path, "import things", "things.A('1')").stderr == ""


def test_an_enum_that_only_the_input_names(run):
    class Planet(enum.Enum):
        EARTH = 5, 6
        HOME = 5, 6  # noqa: PIE796

        def __init__(self, mass, radius):
            self.mass = mass

    job = pymr.Job(mapper=lambda position, planet: [(planet.mass, type(planet).HOME)])
    assert run(job, pymr.Items([Planet.EARTH])).pairs == [(5, Planet.EARTH)]
