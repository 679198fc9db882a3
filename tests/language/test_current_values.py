"""Whatever the compiler learns from a captured object, a later launch sees it as it is then."""

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp

HEAD = """\
import abc, builtins, collections, dataclasses, enum, functools, types, typing
import numpy as np
import pumice as pm
N = 1
"""
TUPLE = "class P(typing.NamedTuple):\n    x: float = 0\n    {}\np = P()"
NUMBER = "class F(float):\n    {}\np = F(0)"
OBJECT = "class A:\n    {}\np = A()"
PROPERTY = "y = property(lambda self: self.x + N)"
PARTIAL = "p = functools.partial(lambda x, y=1: y, 0{})"

# Each expression gives 1, and then 2 after the change, which is `N = 2` unless one is given.
CASES = {
    "tuple's property": (TUPLE.format(PROPERTY), "p.y"),
    "run-time tuple's property": (TUPLE.format(PROPERTY), "P(x).y"),
    "property's dict": (TUPLE.format("y = property(lambda _: globals()['N'])"), "p.y"),
    "class attribute": (TUPLE.format("y = 1"), "p.y", "P.y = 2"),
    "run-time class attribute": (TUPLE.format("y = 1"), "P(x).y", "P.y = 2"),
    "method": (TUPLE.format("f = lambda _: 1"), "P(x).f()", "P.f = other"),
    "__getattr__": (TUPLE.format("__getattr__ = lambda _, name: N"), "p.y * P(x).y // N"),
    "__getitem__": (TUPLE.format("__getitem__ = lambda _, k: N"), "p[0]"),
    "__len__": (TUPLE.format("__len__ = lambda _: N"), "len(p)"),
    "__bool__": (TUPLE.format("__bool__ = lambda _: N == 1"), "1 if p else 2"),
    "operator": (TUPLE.format("__add__ = lambda *_: N"), "p + p"),
    "added operator": (TUPLE.format("pass"), "len(p)", "P.__len__ = other"),
    "tuple's default": (TUPLE.format("y: int = 1"), "P(x).y", "P.__new__.__defaults__ = 0, 2"),
    "constructor": (
        "class P(collections.namedtuple('P', 'x')):\n"
        "    def __new__(cls):\n        return super().__new__(cls, N)",
        "P().x",
    ),
    "equal tuple": ("class T(tuple):\n    y = 1\np = T()", "p.y", "p = T(); p.y = 2"),
    "equal range": ("p = range(0, 1, 1)", "p.step", "p = range(0, 1, 2)"),
    "number's property": (NUMBER.format("y = property(lambda _: N)"), "p.y"),
    "number's operator": (NUMBER.format("__neg__ = lambda _: globals()['N']"), "-p"),
    "number's added operator": (NUMBER.format("pass"), "1 + -p", "F.__neg__ = lambda _: 1"),
    "enum's added operator": (
        "class E(enum.IntEnum):\n    A = 1\ntwo = lambda *_: 2",
        "E.A + x",
        "E.__add__ = two",
    ),
    "object's class": (
        OBJECT.format("pass") + "\nclass B:\n    pass",
        "1 + isinstance(p, B)",
        "p.__class__ = B",
    ),
    "number's text": (NUMBER.format("__format__ = lambda *_: 'a' * N"), "len(f'{p}')"),
    "enum's property": (
        "class E(enum.IntEnum):\n    A = 0\n    y = property(lambda _: N)",
        "E.A.y",
    ),
    "equality": (OBJECT.format("__eq__ = lambda *_: N == 2"), "1 + (p == 'a')"),
    "inequality": (OBJECT.format("__ne__ = lambda *_: N == 2"), "1 + (p != 'a')"),
    "namespaces": (
        "p, q = (types.SimpleNamespace(a=a) for a in (1, 2))",
        "1 + (p == q)",
        "p.a = 2",
    ),
    "callable's truth": (
        OBJECT.format("__call__, __bool__ = abs, lambda _: N == 1"),
        "1 if p else 2",
    ),
    "__call__": (OBJECT.format("__call__ = lambda _: 1"), "p()", "A.__call__ = other"),
    "dtype": (
        OBJECT.format("dtype = np.dtype('u1')"),
        "np.dtype(A).itemsize",
        "A.dtype = np.dtype('u2')",
    ),
    "register": ("class B(abc.ABC):\n    pass", "1 + isinstance(x, B)", "B.register(np.float64)"),
    "partial's keyword": (PARTIAL.format(", y=1"), "p()", "p.keywords['y'] = 2"),
    "partial's new keyword": (PARTIAL.format(""), "p()", "p.keywords['y'] = 2"),
    "wrapper of ours": ("@functools.wraps(pm.convert)\ndef f():\n    return N", "f()"),
    "key": ("def rank(k):\n    return abs(k - N)", "min((1, 2), key=rank)"),
}
USES = """
other = lambda _: 2
def compute(x):
    return {}
@pm.kernel
def kernel(out):
    out[0] = compute(out[0])
"""


@pytest.fixture
def define(tmp_path):
    """Gives the globals of a module with a case in it, and a function that makes the change."""

    def define(definitions, expression, change="N = 2"):
        (path := tmp_path / "user.py").write_text(HEAD + definitions + USES.format(expression))
        exec(compile(path.read_text(), str(path), "exec"), scope := {"__name__": "user"})
        return scope, lambda: exec(change, scope)

    return define


def result_of(kernel, *args):
    kernel.over(1)(out := np.zeros(1), *args)
    return out[0]


@pytest.mark.parametrize("device", ["cpu", "debug"], indirect=True)
@pytest.mark.parametrize("name", CASES)
def test_a_launch_sees_a_change(device, define, name):
    scope, change = define(*CASES[name])
    assert [result_of(scope["kernel"]) for _ in range(3)] == [1, 1, 1]
    change()
    assert result_of(scope["kernel"]) == 2


@pytest.mark.parametrize("name", ["added operator", "namespaces", "partial's new keyword"])
def test_code_from_a_cache_still_sees_a_change(define, name):
    assert result_of(define(*CASES[name])[0]["kernel"]) == 1
    scope, change = define(*CASES[name])
    compiles = pm.cache.stats().compiles
    assert (result_of(scope["kernel"]), pm.cache.stats().compiles) == (1, compiles)
    change()
    assert result_of(scope["kernel"]) == 2


@pytest.mark.parametrize("name", ["tuple's property", "key"])
def test_a_mapped_function_sees_a_change_when_fused(define, name):
    scope, change = define(*CASES[name])
    compute, x = scope["compute"], pm.zeros(1, pm.float64)
    fused = pm.fuse(lambda x: xp.map(compute, x) + 0)
    assert [fused(x).item() for _ in range(3)] == [1, 1, 1]
    change()
    assert fused(x).item() == 2


def test_a_compile_time_argument_sees_a_change(device, define):
    @pm.kernel
    def kernel(out, p: pm.Const):
        out[0] = p.y

    scope, change = define(*CASES["tuple's property"])
    assert [result_of(kernel, scope["P"]()) for _ in range(3)] == [1, 1, 1]
    change()
    assert result_of(kernel, scope["P"]()) == 2


def test_a_name_added_to_the_built_ins_is_current(define, monkeypatch):
    scope, _ = define("", "GAIN")
    for value in (1, 1, 2):
        monkeypatch.setattr("builtins.GAIN", value, raising=False)
        assert result_of(scope["kernel"]) == value


def test_a_vector_cannot_be_changed_where_no_kernel_would_see_it():
    with pytest.raises(AttributeError, match="make a new one"):
        pm.vec(0.0, -9.8).y = -1.6


def test_an_iterator_that_is_added_to_a_tuple_is_not_ignored(define):
    scope, change = define(TUPLE.format("y: int = 1"), "sum(p)", "P.__iter__ = other")
    assert result_of(scope["kernel"]) == 1
    change()
    with pytest.raises(pm.CompileError, match="has its own `__iter__`"):
        result_of(scope["kernel"])
