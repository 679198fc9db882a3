"""`ir.KernelBuilder` writes the kernels that the decorator does."""

import inspect
import math
import operator

import numpy as np
import pytest

import pumice as pm
from pumice import ir


def test_a_branch_runs_only_where_its_condition_holds(device):
    b = ir.KernelBuilder("scale_positive")
    x, a = b.array("x", pm.float32, ndim=1), b.scalar("a", pm.float32)
    i = b.global_id()
    with b.if_(x[i] > 0):
        x[i] = x[i] * a
    data = np.float32([1, -2, 3])
    b.build().over(3)(data, a=2.0)
    assert data.tolist() == [2, -2, 6]


def test_variables_pass_through_nested_branches(device):
    b = ir.KernelBuilder("classify")
    out, i = b.array("out", pm.int32), b.global_id()
    kind, other = b.variable(0, name="kind"), b.variable(7)
    with b.if_(i < 2):
        kind.set(1)
        with b.if_(i == 0):
            kind.set(kind + 4)
    with b.else_():
        with b.if_(i == 3):
            kind.set(2)
        with b.else_():
            other.set(8)
    out[i] = kind * 10 + other
    result = np.zeros(4, np.int32)
    b.build().over(4)(result)
    assert result.tolist() == [57, 17, 8, 27]


def test_for_range_takes_the_arguments_of_range(device):
    b = ir.KernelBuilder("digits")
    out, step = b.array("out", pm.int64), b.scalar("step", int)
    for position, bounds in enumerate([(4,), (2, 5), (1, 8, 3), (9, 0, -4), (8, 1, step), (0,)]):
        digits = b.variable(1)
        with b.for_range(*bounds) as k:
            digits.set(digits * 10 + k)
        out[position] = digits
    result = np.zeros(6, np.int64)
    b.build().over(1)(result, -3)
    assert result.tolist() == [10123, 1234, 1147, 1951, 1852, 1]


def test_while_tests_again_before_each_trip_and_get_takes_a_snapshot(device):
    b = ir.KernelBuilder("gcd")
    out, i = b.array("out", pm.int64), b.global_id()
    x, y = b.variable(i), b.variable(12)
    with b.while_(lambda: y != 0):
        old = x.get()
        x.set(y)
        y.set(old % y)
    out[i] = x
    result = np.zeros(20, np.int64)
    b.build().over(20)(result)
    assert result.tolist() == [math.gcd(n, 12) for n in range(20)]


def test_operators_ufuncs_calls_and_casts_follow_numpy(device):
    def formulas(x, n):
        reflected = [2 - x, 1 / x, 7 // n, 7 % n, 2**n, 1 << n, 64 >> n, 6 & n, 8 | n, 1 ^ n]
        return [*reflected, -x, +x, abs(x), ~n, n * 100, np.float32(1) < x, np.maximum(x, n)]

    b = ir.KernelBuilder("formulas")
    out, x, n = b.array("out", pm.float64), b.scalar("x", pm.float32), b.scalar("n", pm.uint8)
    calls = [b.call(math.floor, x), b.call(min, x, n), b.cast(x, pm.uint8), b.cast(n, float) / 7]
    for position, value in enumerate(formulas(x, n) + calls):
        out[position] = value
    with np.errstate(over="ignore"):
        expected = [*formulas(np.float32(-2.5), np.uint8(3)), -3, -2.5, 0, 3 / 7]
    result = np.zeros(len(expected))
    b.build().over(1)(result, -2.5, 3)
    assert result.tolist() == [float(value) for value in expected]


def test_arrays_and_launches_know_their_shapes(device):
    b = ir.KernelBuilder("shapes")
    out = b.array("out", pm.int64, ndim=2)
    row, column = b.global_id(0), b.global_id(1)
    sizes = b.global_size(1) * 100 + out.shape[0] * 1000 + out.size * 10_000
    out[row, column] = row * 10 + column + sizes
    result = np.zeros((2, 3), np.int64)
    b.build().over(2, 3)(result)
    assert (result - 62_300).tolist() == [[0, 1, 2], [10, 11, 12]]


def test_threads_share_memory_across_a_barrier(device):
    b = ir.KernelBuilder("reverse_blocks")
    out, total = b.array("out", pm.int32), b.array("total", pm.int32)
    fixed, sized, own = b.shared(4, pm.int32), b.dynamic_shared(pm.int32), b.local(2, pm.int32)
    table, t = b.constant(np.int32([10, 20, 30, 40])), b.thread_idx.x
    fixed[t], sized[t] = table[t], t
    own[t % 2] += b.block_idx.x
    b.barrier()
    mirror = b.block_dim.x - 1 - t
    out[b.global_id()] = fixed[mirror] + sized[mirror] + 100 * (own[0] + own[1])
    b.atomic.add(total, 0, b.grid_dim.x)
    result, count = np.zeros(8, np.int32), np.zeros(1, np.int32)
    b.build().configure(2, 4, shared_bytes=16)(result, count)
    assert (result.tolist(), count[0]) == ([43, 32, 21, 10, 143, 132, 121, 110], 16)


def test_a_failed_assertion_names_the_line_that_wrote_it(device):
    b = ir.KernelBuilder("checked")
    x = b.array("x", pm.int32)
    line = inspect.currentframe().f_lineno + 1
    b.assert_(x[0] > 0, "not positive")
    launch = b.build().over(1)
    launch(np.int32([1]))
    with pytest.raises(pm.KernelError, match="not positive") as caught:
        launch(np.int32([0]))
    assert (caught.value.file, caught.value.line) == (__file__, line)


def test_a_built_kernel_ignores_later_calls(device):
    b = ir.KernelBuilder("grows")
    out = b.array("out", pm.int32)
    out[0] += 1
    first = b.build()
    out[0] += 10
    result = np.zeros(1, np.int32)
    first.over(1)(result)
    b.build().over(1)(result)
    assert result[0] == 12


def test_the_float_option_types_python_floats(device):
    b = ir.KernelBuilder("thirds", float=pm.float32)
    out, x = b.array("out", pm.float64), b.scalar("x", float)
    out[0], out[1] = x, (b.global_id() + 1) / 3
    result = np.zeros(2)
    b.build().over(1)(result, 0.1)
    assert result.tolist() == np.float32([0.1, 1 / 3]).tolist()


@pm.struct
class Particle:
    position: pm.vec[pm.float32, 2]
    mass: pm.float32


def test_variables_hold_vectors_complex_numbers_and_records(device):
    b = ir.KernelBuilder("orbit")
    out, z, particles = b.array("out", float, 2), b.array("z", complex), b.array("p", Particle)
    i = b.global_id()
    v, turn = b.variable(pm.vec(0, 0), pm.float32), b.variable(1, pm.complex64)
    weak, particle = b.variable(0j), b.variable(particles[i])
    with b.for_range(3) as k:
        step = pm.vec(i, k)
        step += 1
        v.set(v + step)
        v[k % 2] += 100
        turn.set(turn * 1j)
        with b.if_(k > 0):
            weak.set(weak + k)
            particle.mass += v.y
    out[i], z[i] = v, turn + weak
    particles[i] = Particle(pm.mat((0, i), (1, 0)) @ pm.vec(out[i, :2]), mass=particle.mass)

    found, numbers, records = np.zeros((2, 2)), np.zeros(2, complex), np.zeros(2, Particle.dtype)
    b.build().over(2)(found, numbers, records)
    assert found.tolist() == [[203, 106], [206, 106]]
    assert numbers.tolist() == [3 - 1j] * 2
    assert records["position"].tolist() == [[0, 203], [106, 206]]
    assert records["mass"].tolist() == [209, 209]


def vector_updated_in_a_loop(b, x):
    v = b.call(pm.vec, 0.0, 0.0)
    with b.for_range(3):
        v += 1.0
    x[0] = v.x


def vector_rebound_in_a_loop(b, x):
    v = b.call(pm.vec, 0.0, 0.0)
    with b.for_range(3):
        v = v + 1.0
    x[0] = v.x


def number_updated_in_a_loop(b, x):
    n = x[0]
    with b.while_(lambda: x[0] < 3):
        n += 1
        x[0] = n


def vector_updated_and_dropped(b, x):
    v = b.local(1, Particle)[0].position
    v += 1


def else_after_a_store(b, x):
    with b.if_(x[0] > 0):
        pass
    x[0] = 1
    with b.else_():
        pass


def variable_after_its_branch(b, x):
    with b.if_(x[0] > 0):
        inner = b.variable(1)
    x[0] = inner


def value_after_its_branch(b, x):
    with b.if_(x[0] > 0):
        inner = x[1]
    x[0] = inner


def augmented_variable(b, x):
    total = b.variable(0)
    total += 1


def build_inside_a_loop(b, x):
    with b.for_range(3):
        b.build()


def write_to_read_only(b, x):
    b.array("y", pm.int32, read_only=True)[0] = 1
    b.build().compile(*[pm.ArraySpec(pm.int32, 1)] * 2)


def foreign_array(b, x):
    x[0] = b.atomic.add(ir.KernelBuilder("other").array("y", pm.int32), 0, 1)


MISTAKES = [
    ("unsupported-syntax", vector_updated_in_a_loop),
    ("unsupported-syntax", number_updated_in_a_loop),
    ("dominance", vector_rebound_in_a_loop),
    ("lost-change", vector_updated_and_dropped),
    ("lost-change", lambda b, x: operator.setitem(pm.vec(x[0], 1), 0, 2)),
    ("lost-change", lambda b, x: setattr(b.local(1, Particle)[0], "mass", 2)),
    ("run-time-value", lambda b, x: b.call(print, f"x is {x[0]}")),
    ("run-time-value", lambda b, x: b.assert_(x[0] > 0, "x is " + str(x[0]))),
    ("run-time-value", lambda b, x: f"{pm.vec(x[0], 1)}"),
    ("type", lambda b, x: b.variable(pm.vec(0, 0)).set(0.5)),
    ("type", lambda b, x: b.variable(0.0).set(1j)),
    ("type", lambda b, x: b.variable("text")),
    ("merge", lambda b, x: b.variable(pm.vec(0, 0)).set(pm.vec(1, 2, 3))),
    ("misplaced-else", else_after_a_store),
    ("unbound", variable_after_its_branch),
    ("dominance", value_after_its_branch),
    ("unsupported-syntax", augmented_variable),
    ("unfinished", build_inside_a_loop),
    ("read-only-write", write_to_read_only),
    ("foreign-value", foreign_array),
    ("foreign-value", lambda b, x: x[0] + ir.KernelBuilder("other").global_id()),
    ("run-time-value", lambda b, x: bool(x[0] > 0)),
    ("run-time-value", lambda b, x: range(x[0])),
    ("run-time-value", lambda b, x: math.sqrt(x[0])),
    ("run-time-value", lambda b, x: list(x)),
    ("type", lambda b, x: b.variable(0).set(0.5)),
    ("type", lambda b, x: b.while_(x[0] > 0).__enter__()),
    ("type", lambda b, x: b.scalar("s", str)),
    ("parameter", lambda b, x: b.array("x", pm.int32)),
    ("parameter", lambda b, x: b.scalar("not a name", int)),
    ("unsupported-call", lambda b, x: b.call(open, x)),
]


@pytest.mark.parametrize(("code", "mistake"), MISTAKES)
def test_a_mistake_is_a_compile_error_in_the_callers_file(code, mistake):
    b = ir.KernelBuilder("mistaken")
    with pytest.raises(pm.CompileError) as caught:
        mistake(b, b.array("x", pm.int32))
        b.build().compile(pm.ArraySpec(pm.int32, 1))
    assert [(x.code, x.file) for x in caught.value.diagnostics] == [(code, __file__)]


@pytest.mark.parametrize("is_variable", [False, True])
def test_a_name_that_a_loop_would_have_to_carry_is_refused(is_variable):
    b = ir.KernelBuilder("sums")
    a = b.array("a", pm.float32)
    total, item = b.variable(a[0]) if is_variable else a[0], a[1]
    with b.for_range(2) as k:
        item = a[k]  # A name may be used again for something else.
        a[k] = item + total
    with pytest.raises(pm.CompileError, match="binds `total` again"), b.for_range(4) as k:
        total = total + a[k]
        a[k] = total
