"""The functions that are written in Pumice give what Python's and NumPy's own give."""

import itertools
import math
import re
from pathlib import Path

import numpy as np
import pytest

import pumice as pm
from pumice import ir, tile
from pumice.frontend.builtins.library import HANDLERS
from pumice.frontend.builtins.reducers import REDUCERS
from tests.frontend.test_library import Case, as_math_does, check_loaded, each, edge_values

TYPES = pytest.mark.parametrize(
    "dtype", [np.int8, np.uint64, np.float16, np.float32], ids=lambda x: x.__name__
)


def part(function, index):
    def compute(*operands):
        return function(*operands)[index]

    return compute


def of_integers(function):
    """Python's own result, which wraps."""
    return lambda *given: np.uint64(function(*given) % 2**64)


def of_sizes(function):
    """The logarithm of a sum near 1 has no small relative error, in NumPy either."""
    return lambda x, y: function(abs(x), y)


def root_of_a_size(x):
    return math.isqrt(max(x, 0))


def scaled(ldexp):
    """The exponents reach from past the least number to past the greatest."""

    def compute(x, y):
        return ldexp(
            x, (int(min(abs(float(y)), 9)) - 4) * 9 * x.dtype.itemsize if y == y else -(2**31)
        )

    return compute


def ulp(x):
    return np.abs(x) - np.nextafter(abs(x), 0) if abs(x) == np.finfo(x).max else np.spacing(abs(x))


def ieee_remainder(x, y):
    return np.float64(np.nan if np.isinf(x) or y == 0 else math.remainder(x, y))


def roughly(x, y):
    return math.isclose(x, y, rel_tol=0.3, abs_tol=0.6)


def distance(x, y):
    found = math.dist((x, 0), (0, y))
    return x.dtype.type(found) if x.dtype.kind == "f" else found


def product(x, y):
    return math.prod((x, y), start=3)


def as_float(x):
    return x if isinstance(x, np.floating) else np.float64(x)


CASES = [
    *each(np, "gcd lcm heaviside", 2),
    *(case._replace(signs_zero=False) for case in each(np, "nextafter", 2)),
    *(Case(f := of_sizes(x), 2, f, 6) for x in (np.logaddexp, np.logaddexp2)),
    *each(np, "float_power", 2, 6),
    *each(np, "bitwise_count", 1),
    *(Case(f := part(x, k), x.nin, f) for x in (np.frexp, np.modf, np.divmod) for k in (0, 1)),
    *(Case(f, 2, f) for f in (scaled(np.ldexp), product)),
    Case(np.reciprocal, 1, lambda x: x if x == 0 and x.dtype.kind != "f" else np.reciprocal(x)),
    *(Case(f, 2, of_integers(f)) for f in (math.gcd, math.lcm)),
    Case(root_of_a_size, 1, of_integers(root_of_a_size)),
    Case(part(math.frexp, 1), 1, lambda x: np.int64(math.frexp(x)[1])),
    Case(part(math.modf, 0), 1, as_math_does(part(np.modf, 0))),
    Case(math.ulp, 1, lambda x: abs(x) if np.isinf(x) else ulp(as_float(x))),
    Case(math.remainder, 2, as_math_does(ieee_remainder)),
    Case(math.nextafter, 2, lambda x, y: np.nextafter(as_float(x), as_float(y)), signs_zero=False),
    Case(roughly, 2, as_math_does(lambda x, y: np.bool_(roughly(x, y)))),
    Case(distance, 2, as_math_does(np.hypot), 6),
]


@TYPES
def test_on_the_edge_values(device, dtype):
    check_loaded(CASES, list(itertools.product(edge_values(np.dtype(dtype)), repeat=2)))


@TYPES
def test_on_the_debug_device(dtype, rng):
    with pm.device("debug"), np.errstate(over="ignore"):
        check_loaded(CASES, [tuple(x) for x in rng.choice(edge_values(np.dtype(dtype)), (30, 2))])


@pytest.mark.parametrize("name", ["cpu", "debug"])
def test_math_keeps_numbers_weak_and_constants_constant_and_a_ufunc_takes_a_vector(name):
    @pm.kernel
    def mixed(out, a, x: float, n: int):
        fraction, exponent = math.frexp(x)
        room = pm.local(math.gcd(math.prod(range(2, 5)), ord("B")), pm.int8)
        out[0] = (math.ldexp(fraction, n) * a[0]).dtype.itemsize
        out[1] = (exponent + room[0]).dtype.itemsize + len(room)
        out[2:4] = np.logaddexp2(pm.vec(a[0], a[1]), a[0])
        out[4] = math.prod(x for x in a) + math.lcm(n, 4, 10) + math.dist(a, a)

    out = np.zeros(5)
    mixed.over(1, device=name)(out, np.array([2, 3], np.float32), 12.0, 3)
    np.testing.assert_allclose(out, [4, 7, 3, math.log2(12), 66], rtol=1e-6)


@pytest.mark.parametrize("name", ["cpu", "debug"])
def test_the_root_of_a_negative_integer_faults_and_a_float_is_refused(name):
    @pm.kernel
    def root(a):
        a[0] = math.isqrt(a[0])

    with pytest.raises(pm.KernelError, match="takes no negative number") as caught:
        root.over(1, device=name)(np.array([-1]))
    assert caught.value.file == __file__
    with pytest.raises(pm.CompileError, match="takes an integer, not float32"):
        root.over(1, device=name)(np.ones(1, np.float32))


@pytest.mark.parametrize("name", ["cpu", "debug"])
def test_a_distance_is_summed_widely_and_integers_keep_their_types(name):
    @pm.kernel
    def widths(out, p, q, big, small):
        out[0] = math.dist(p, q)
        out[1] = np.reciprocal(np.int32(2)) + small[0] + 1
        out[2] = math.lcm(big[0], 3)

    out, p = np.zeros(3), np.ones(1024, pm.bfloat16)
    widths.over(1, device=name)(out, p, p - p, np.array([2**62]), np.array([127], np.int8))
    np.testing.assert_allclose(out, [32, 128, -(2**62)], rtol=1e-5)


def test_on_tiles_and_in_the_builder():
    @pm.kernel
    def divisors(a):
        tile.store(a, (0,), np.gcd(tile.load(a, (0,), (16,)), 12))

    b = ir.KernelBuilder("multiples")
    items = b.array("a", pm.int64)
    items[b.global_id()] = np.lcm(items[b.global_id()], 9)
    divisors.tiles(1, device="cpu")(a := np.arange(16))
    b.build().over(16, device="cpu")(a)
    np.testing.assert_array_equal(a, np.lcm(np.gcd(np.arange(16), 12), 9))


def test_the_manual_names_every_function_that_is_missing():
    ufuncs = {x for x in vars(np).values() if isinstance(x, np.ufunc) and not x.signature}
    functions = {x for name, x in vars(math).items() if callable(x) and name[0] != "_"}
    manual = (Path(__file__).parents[2] / "docs/language.md").read_text("utf-8")
    (row,) = (line for line in manual.splitlines() if line.startswith("| Maths |"))
    missing = {x.__name__ for x in (ufuncs | functions) - {*HANDLERS, *REDUCERS}}
    assert missing <= set(re.findall(r"\w+", row))
