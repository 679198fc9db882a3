"""The ways in which a kernel differs from the same Python on NumPy scalars."""

import cmath
import math
import sys
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

import pumice as pm

F32, I8 = np.float32, np.int8


def evaluate(function, x, **options):
    """The very object that a function gives in a kernel, where `x` is known only at run time."""

    def call(x):
        result = function(x)  # noqa: F841
        breakpoint()

    found = {}
    hook = mock.patch("sys.breakpointhook", lambda: found.update(sys._getframe(1).f_locals))
    with hook, np.errstate(over="ignore"):
        pm.kernel(call, **options).over(1)(x)
    return found["result"]


def branch(x):
    y = 1
    if x > 100:
        y = x
    return y


def constant_branch(x):
    y = 1
    if y > 100:
        y = x
    return y


def loop_that_never_runs(x):
    total = 0
    for _ in range(int(x) - 100):
        total += x
    return total


def type_that_takes_three_trips_to_arrive(x):
    a = b = c = 0
    while x > 100:
        a, b, c = b, c, x
    return a


def exit_of_a_loop(x):
    y = first = 1
    for _ in range(1):
        first = y
        if x > 100:
            y = x
            break
    return first


def name_that_is_not_read_again(x):
    y = 1000
    if x > 100:
        y = x
    y = 5
    return y


def two_returns(x):
    if x > 100:
        return x, 1
    return 1, 2


def unrolled(x):
    total = 0
    for item in (1, x):
        total = total + 1 / 2 if item > 100 else total + item
        last = item
    return last


def same_function_at_two_types(x):
    return branch(x), branch(F32(x))


def loop_variable_as_an_index(x):
    for i in range(-1, 0):
        x[i] = 1


def tuple_item_as_an_index(x):
    for i in (-1, -3):
        x[i] = 1
    return x[-1] + x[-2] + x[1 - 4]


CASES = [
    # Run-time integers wrap, and constants are exact.
    (lambda x: x * 2**62, 2, -(2**63)),
    (lambda x: x << 64, 1, 0),
    (lambda x: (1 << 64) >> 60, 0, 16),
    (lambda x: x * 0x9E3779B97F4A7C15, np.uint64(2), np.uint64(0x3C6EF372FE94F82A)),
    (lambda x: (x << 4) >> 4, I8(8), I8(-8)),
    (lambda x: x < 300, np.uint8(255), np.True_),
    # Casts never raise.
    (lambda x: (I8(x), np.uint8(-x), int(x * math.nan)), 510.0, (I8(127), np.uint8(0), 0)),
    (lambda x: np.uint8(x), 300, np.uint8(44)),
    # Nor do Python's numbers.
    (lambda x: (1 // x, 1 / x, 1 // 0), 0, (0, math.inf, 0)),
    (lambda x: (math.log(x + 1), x**0.5 > 0, x**-1), -1, (-math.inf, False, -1.0)),
    # `math` keeps a typed float's width.
    (lambda x: (math.sqrt(x), math.sqrt(I8(x))), F32(4), (F32(2), 2.0)),
    # Where control flow meets, types are promoted.
    (branch, F32(3), F32(1)),
    (constant_branch, F32(3), 1),
    (loop_that_never_runs, F32(3), F32(0)),
    (type_that_takes_three_trips_to_arrive, I8(3), I8(0)),
    (exit_of_a_loop, F32(3), F32(1)),
    (name_that_is_not_read_again, I8(3), 5),
    (two_returns, F32(3), (F32(1), 2)),
    (unrolled, I8(3), I8(3)),
    (same_function_at_two_types, I8(3), (I8(1), F32(1))),
    (lambda x: (x or 2.5, 1 if x < 9 else x, min(x, 300)), I8(3), (np.float64(3), I8(1), I8(3))),
    (lambda x: (1, 2.5)[x], 0, 1.0),
    (lambda x: sum(F32(k) for k in range(x)), 0, F32(0)),
    (lambda x: max(k for k in (1, x) if k < 2), F32(3), F32(1)),
    (
        lambda x: (any(x[k] > 0 for k in range(9)), all(v > 0 for v in x)),
        np.arange(2),
        (True, False),
    ),
    # Constants count from the end, and slices clamp.
    (tuple_item_as_an_index, np.zeros(3, I8), I8(2)),
    (lambda x: (x[1:][0], x[::-1][0], len(x[-2:99])), np.arange(3, dtype=I8), (I8(1), I8(2), 2)),
    # Complex numbers and vectors
    (lambda x: (x * 1j + 1).conjugate(), F32(2), np.complex64(1 - 2j)),
    (lambda x: (abs(complex(x, 4)), cmath.sqrt(-x - 1)), 3, (5.0, 2j)),
    (lambda x: pm.length(pm.vec(x, 4) * 2), F32(3), F32(10)),
    (lambda x: tuple(pm.cross(pm.vec(x, 0, 0), pm.vec(0, 1, 0))), 2, (0, 0, 2)),
    (lambda x: (pm.mat((1, x), (3, 4)).T @ pm.vec(1, 10)).y, I8(2), I8(42)),
]


@pytest.mark.parametrize(("function", "x", "expected"), CASES)
def test_a_result_has_the_value_and_the_type_of_the_language(function, x, expected):
    assert repr(evaluate(function, x)) == repr(expected)


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (lambda x: (x / 3, x * 0.1, math.sqrt(x)), 1, (F32(1) / F32(3), F32(0.1), F32(1))),
        (lambda x: x * 0.1, np.float64(1), np.float64(F32(0.1))),
        (lambda x: x + F32(1), np.int32(1), F32(2)),
        (lambda x: x + (1e-60 * 1e60), 0.0, F32(1)),
    ],
)
def test_the_float_option_types_python_floats_and_float_results_of_integers(function, x, expected):
    assert repr(evaluate(function, x, float=pm.float32)) == repr(expected)


@pytest.mark.parametrize(
    ("function", "x", "message"),
    [
        (loop_variable_as_an_index, np.zeros(3), "index -1 is out of range"),
        (lambda x: x[len(x) - 4 :], np.zeros(3), "negative"),
        (lambda x: I8(1) + x, 200, "Python integer 200 is out of range for int8"),
        (lambda x: 2**x, -1, "negative power -1"),
        (lambda x: range(0, 4, x), 0, "must not be zero"),
        (lambda x: (1, 2)[x], -1, "index -1 is out of range for a tuple of 2"),
    ],
)
def test_what_is_wrong_only_at_run_time_is_a_fault(function, x, message):
    with pytest.raises(pm.KernelError, match=message):
        evaluate(function, x)


@pytest.mark.parametrize(
    ("function", "code"),
    [
        (lambda x: x + np.uint64(1), "mixed-signs"),
        (lambda x: x + 300, "integer-range"),
        (lambda x: {x}, "unsupported-syntax"),
        (lambda x: hash(x), "unsupported-call"),
        (lambda x: pm.thread_idx.x, "launch-form"),
        (lambda x: x if x > 0 else None, "merge"),
    ],
)
def test_what_has_no_meaning_is_refused_at_its_line(function, code):
    with pytest.raises(pm.CompileError) as caught:
        evaluate(function, I8(1))
    (diagnostic,) = caught.value.diagnostics
    assert (diagnostic.code, diagnostic.line) == (code, function.__code__.co_firstlineno)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_fma_rounds_once(rng, dtype):
    @pm.kernel
    def fused(out, a, b, c):
        i = pm.global_id()
        out[i] = pm.fma(a[i], b[i], c[i])

    a, b = rng.normal(size=(2, 100)).astype(dtype)
    c, out = np.where(np.arange(100) % 2, -a * b, a), np.zeros(100, dtype)
    fused.over(100)(out, a, b, c)
    for got, *operands in zip(out, a.tolist(), b.tolist(), c.tolist(), strict=True):
        x, y, z = map(Fraction, operands)
        near = got, *np.nextafter(got, dtype([-np.inf, np.inf]))
        assert got == min(near, key=lambda number: abs(Fraction(float(number)) - x * y - z))


@pm.struct
class Body:
    mass: pm.float32
    place: pm.vec[pm.float32, 3]
    kind: pm.uint8


def test_records_are_copied_when_read_and_written_in_place_through_an_array():
    @pm.kernel
    def change(bodies):
        first = bodies[0]
        second = first
        second.kind = 300
        second.place[1] = 7
        bodies[0].mass *= 2
        bodies[0].place.z = 5
        bodies[1], bodies[2] = first, second
        bodies[3] = Body(kind=1, place=second.place * 2)

    bodies = np.zeros(4, Body.dtype)
    bodies["mass"] = 1
    change.over(1)(bodies)
    assert bodies["mass"].tolist() == [2, 1, 1, 0]
    assert bodies["kind"].tolist() == [0, 0, 44, 1]
    assert bodies["place"].tolist() == [[0, 0, 5], [0, 0, 0], [0, 7, 0], [0, 14, 0]]


def test_rows_and_slices_are_views():
    @pm.kernel
    def fill(a):
        row = a[0]
        row[1:][0] = 1
        a[1, :] = 2
        v = pm.vec(3, 0, 5)
        w = v
        v[1] = 4
        a[2], a[3] = v, (*w,)

    a = np.zeros((4, 3))
    fill.over(1)(a[::-1])
    assert a[::-1].tolist() == [[0, 1, 0], [2, 2, 2], [3, 4, 5], [3, 0, 5]]


@pytest.mark.parametrize("name", ["record_dtype", "record_fields", "_dtype", "_fields"])
def test_a_field_may_have_the_name_of_a_member_of_the_debug_devices_records(name):
    @pm.kernel
    def increment(items):
        item = items[0]
        item[name] += 1
        items[0] = item

    items = np.array([(4,)], [(name, np.int32)])
    increment.over(1)(items)
    assert items[name] == 5


@pm.struct
class Frame:
    body: Body
    turn: pm.mat[pm.float32, 2, 2]
    phase: pm.complex64


def test_records_nest_and_can_be_passed_shared_and_reduced():
    heavy, axis = Body(mass=9), pm.vec(1.0, 2.0)

    def heavier(a, b):
        return a if a.mass >= b.mass else b

    @pm.kernel
    def update(frames, out, heavy):
        t, staged = pm.thread_idx.x, pm.shared(2, Frame.dtype)
        staged[t] = Frame(body=Body(mass=t), turn=pm.mat((0, 1), (t, 0)), phase=1j)
        pm.barrier()
        frame = staged[1 - t]
        frame.turn[0, 0] += heavy.mass
        frame.phase *= 1j
        frames[t] = frame
        frames[t].turn[1][1] = pm.block.reduce(frame.body, heavier).mass
        out[t] = frames[t].turn @ axis

    frames, out = np.zeros(2, Frame.dtype), np.zeros((2, 2))
    update[1, 2](frames, out, heavy)
    assert out.tolist() == [[11, 3], [11, 2]]
    assert frames["phase"].tolist() == [-1, -1]
