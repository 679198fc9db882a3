"""How many kernels a fused function launches, and that it gives what it gives unfused."""

import dataclasses
import math
import operator
import pickle
import threading

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp


def softmax(x, axis=-1):
    e = xp.exp(x - xp.max(x, axis=axis, keepdims=True))
    return e / xp.sum(e, axis=axis, keepdims=True)


def layer_norm(x, weight, bias):
    wide = xp.astype(x, pm.float32)
    centred = wide - xp.mean(wide, axis=-1, keepdims=True)
    spread = xp.sqrt(xp.mean(centred * centred, axis=-1, keepdims=True) + 1e-5)
    return xp.astype(centred / spread * weight + bias, x.dtype)


@pm.fuse
def halved(x):
    return x / 2


@pm.kernel
def count_up(x):
    x[pm.global_id()] += pm.global_id()


def both_ways(function, launches, *hosts):
    """The number of kernels, and each result and argument beside what it is unfused."""

    def outcome(called):
        arrays = [pm.asarray(x) if isinstance(x, np.ndarray) else x for x in hosts]
        launches.clear()
        results, count = called(*arrays), len(launches)
        results = results if isinstance(results, tuple) else (results,)
        return count, [x.numpy() for x in (*results, *arrays) if isinstance(x, pm.Array)]

    (count, fused), (_, plain) = outcome(pm.fuse(function)), outcome(function)
    assert [(x.dtype, x.shape) for x in fused] == [(x.dtype, x.shape) for x in plain]
    return count, list(zip(fused, plain, strict=True))


def assert_fuses(function, launches, kernels, *hosts, rtol=0.0):
    count, pairs = both_ways(function, launches, *hosts)
    for fused, plain in pairs:
        if rtol:
            np.testing.assert_allclose(fused.astype(float), plain.astype(float), rtol, rtol)
        else:
            assert fused.tobytes() == plain.tobytes()
    assert count == kernels


@pytest.mark.parametrize("dtype", [np.float32, pm.bfloat16])
def test_elementwise_operations_are_one_kernel_with_the_same_bits(device, launches, rng, dtype):
    def function(a, b, c):
        product = a * b
        return xp.where(product > 0, product + c, xp.exp(a) * b - 1.5), xp.astype(product, pm.int8)

    a, b, c = (rng.normal(size=x).astype(dtype) for x in ((70, 33), (33,), (70, 1)))
    assert_fuses(function, launches, 1, a, b, c)


def test_slices_transposes_and_reshapes_of_temporaries_fuse(device, launches, rng):
    def function(x):
        square = xp.reshape(x * x, (20, 30))
        return (square[2:, 1:-1] + square[:-2, 1:-1] - square[1:-1, ::-1][:, 2:]).T + 1

    assert_fuses(function, launches, 1, rng.random(600, np.float32))


def test_a_view_that_runs_on_from_row_to_row_takes_a_second_kernel(device, launches, rng):
    def function(a, b):
        return xp.reshape(a[:, None] * b, (-1,))[3:] + 1

    assert_fuses(function, launches, 2, rng.random(7), rng.random(9))


def test_so_does_such_a_view_of_totals(device, launches):
    def function(x):
        return xp.reshape(xp.sum(x.T, axis=2), (-1,))[1:] + 1

    assert_fuses(function, launches, 2, np.arange(24).reshape(2, 3, 4))


@pytest.mark.parametrize(("shape", "axis"), [((3, 1000), 1), ((50, 5), 1), ((30, 3, 20), 0)])
def test_softmax_is_one_kernel(device, launches, rng, shape, axis):
    x = rng.normal(size=shape).astype(np.float32)
    assert_fuses(lambda x: softmax(x, axis), launches, 1, x, rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [(pm.bfloat16, (3, 1200)), (np.float32, (3, 101)), (np.float32, (256, 16_388))],
)
def test_layer_norm_is_one_kernel_on_a_gpu(like_a_gpu, launches, rng, dtype, shape):
    x, weight, bias = (rng.normal(size=x).astype(dtype) for x in (shape, shape[1], shape[1]))
    assert_fuses(
        layer_norm, launches, 1, x, weight, bias, rtol=1e-5 if dtype is np.float32 else 2**-7
    )


def test_a_gpu_reads_and_writes_a_row_once_in_wide_accesses():
    spec = pm.ArraySpec(pm.bfloat16, 2), pm.ArraySpec(pm.bfloat16), pm.ArraySpec(pm.bfloat16)
    for function, examples in ((softmax, spec[:1]), (layer_norm, spec)):
        (kernel,) = pm.fuse(function).compile(*examples, target="cuda:sm_90").kernels
        accesses = [x for x in kernel.assembly.split() if x.startswith(("ld.global", "st.global"))]
        assert len(accesses) * 8 * kernel.plan.block[0] == 1024 * (len(examples) + 1)
        assert kernel.spill_bytes == 0


def test_a_long_sum_takes_what_comes_before_and_after_into_its_rounds(device, launches, rng):
    def function(x):
        y = xp.sin(x)
        return y, xp.sqrt(xp.sum(y * y) / xp.max(y))

    rounds = 1 if device.driver.properties.chains_blocks else 2
    assert_fuses(function, launches, rounds, rng.random(50_001, np.float32), rtol=1e-6)


def test_outputs_of_different_shapes_keep_their_own(device, launches, rng):
    def function(x):
        rows, columns = xp.sum(x, axis=1, keepdims=True), xp.max(x, axis=0)
        return x - rows, rows, columns + 1, xp.mean(columns, keepdims=True)

    assert_fuses(function, launches, 3, rng.integers(0, 99, (30, 50), np.int32))


def test_updates_in_place_share_a_kernel(device, launches, rng):
    def adam(p, g, m, v, rate):
        m *= 0.9
        m += 0.1 * g
        v[...] = 0.99 * v + 0.01 * g * g
        p -= rate * m / (xp.sqrt(v) + 1e-8)

    assert_fuses(adam, launches, 1, *rng.random((4, 999), np.float32), 0.01)


def test_a_temporary_is_made_and_updated_with_no_kernel_of_its_own(device, launches, rng):
    def function(x):
        total = xp.zeros_like(x)
        for power in (1, 2):
            total += x.copy() * power
        total[...] = xp.where(total < 1, xp.ones_like(x), total)
        return total

    assert_fuses(function, launches, 1, rng.random(99))


def test_an_update_that_overlaps_what_it_reads_acts_as_numpy_s(device, launches, rng):
    def step(u):
        u[1:-1] = u[2:] + u[:-2]

    host = rng.integers(0, 99, 5000)
    assert_fuses(step, launches, 2, host)
    pm.fuse(step)(u := pm.asarray(host))
    step(host)
    np.testing.assert_array_equal(u.numpy(), host)


def test_an_update_that_is_needed_through_many_views_is_still_made(device, launches):
    def function(x):
        x += 1
        y, z = x * 2, x * 3
        return sum(y[n : n + 5] + z[n + 5 : n + 10] for n in range(5))

    assert_fuses(function, launches, 3, np.arange(20))


def test_a_target_that_repeats_an_element_is_written_at_once():
    @pm.fuse
    def function(x, y):
        x[...] = y
        return x + 1

    x = pm.from_dlpack(np.lib.stride_tricks.as_strided(np.zeros(1), (2,), (0,)))
    assert function(x, xp.ones(2, device="cpu")).tolist() == [2, 2]


def test_a_view_of_a_temporary_is_not_taken_to_be_aligned(device, monkeypatch):
    def noted(self, owner, address, layout):
        errors.append(address % 16 - layout.misalignment)
        initialise(self, owner, address, layout)

    errors, initialise = [], pm.Array.__init__
    monkeypatch.setattr(pm.Array, "__init__", noted)
    function = pm.fuse(lambda x: xp.argmax(xp.reshape((x * 2)[1:], (2, 8))))
    assert int(function(xp.arange(17, dtype=pm.float32))) == 15
    assert set(errors) == {0}


def test_a_result_that_the_function_also_kept_is_the_same_working_array(device):
    @pm.fuse
    def function(x):
        kept.append(y := x * 2)
        return y, y, x + 1

    kept = []
    first, again, other = function(xp.arange(3))
    assert first is again is kept[0] and type(other) is pm.Array
    first[1:] += other[1:]
    assert type(first + first) is type(first[1:]) is type(first.copy()) is pm.Array
    assert first.tolist() == [0, 4, 7]


def test_one_array_passed_twice_sees_its_own_update(device):
    @pm.fuse
    def function(a, b):
        before = b * 1
        a += 1
        return before, b * 1

    x = xp.arange(4)
    assert [y.tolist() for y in function(x, x[::-1])] == [[3, 2, 1, 0], [4, 3, 2, 1]]


def test_kernels_and_unfusable_operations_run_in_their_place(device, launches):
    def function(x):
        early, unused = x * 2, x * 3  # noqa: F841
        count_up.over(x.size)(x)
        x += early
        late = x - 100
        count_up.over(x.size)(late)
        return early, xp.cumulative_sum(late + x) * int(x[1])

    for _ in range(2):
        for fused, plain in both_ways(function, launches, np.arange(9))[1]:
            np.testing.assert_array_equal(fused, plain)


def test_a_kernel_that_has_a_route_still_waits_for_what_is_held_back(device):
    @pm.fuse
    def function(x):
        x *= 10
        count_up.over(3)(x)

    count_up.over(3)(x := xp.ones(3, pm.int64))
    function(x)
    assert x.tolist() == [10, 21, 32]


def test_only_what_is_needed_early_is_stored(device, launches):
    @pm.fuse
    def function(x):
        big = x * 2
        total = float(xp.sum(big))
        held.append(device.memory().in_use)
        return (big + total)[0] * 1

    held, x = [], xp.ones(10_000)
    before = device.memory().in_use
    assert float(function(x)) == 20_002
    assert held[0] - before < 100


@pm.struct
class Span:
    low: pm.float32
    high: pm.float32


def test_your_own_functions_records_and_complex_numbers_fuse(device, launches, rng):
    def function(z):
        size = abs(z * (1 + 2j))
        span = xp.mapreduce(
            lambda v: Span(v, v), lambda a, b: Span(a.low, max(a.high, b.high)), size, axis=1
        )
        return xp.map(lambda v, s, k: (v - s.low) * s.high * k, size, span[:, None], 0.1)

    assert_fuses(function, launches, 1, rng.random((3, 200), np.float32).view(np.complex64))


def test_captured_values_are_the_current_ones(device):
    def shift(v):
        return v + inner

    @pm.fuse
    def function(x):
        return xp.map(shift, x) * outer

    inner, outer, x = 1, 2, xp.arange(2)
    assert function(x).tolist() == [2, 4]
    inner, outer = 5, 3
    assert function(x).tolist() == [15, 18]


def test_a_function_keeps_the_values_that_it_captured_when_it_was_passed(device, launches):
    def function(x):
        def shift(v):
            return v + step

        def combine(a, b):
            return a + b + step

        for step in (1, 10, 100):  # noqa: B007
            x = xp.map(shift, x)
        total, step = xp.mapreduce(shift, combine, x), 0
        return total

    for _ in range(2):
        assert_fuses(function, launches, 1, np.arange(3))


def test_new_sizes_and_numbers_soon_need_no_new_code(device):
    fused = pm.fuse(lambda x, k: xp.sum(x * k, axis=1) + 1)

    def compiles(lengths):
        before = pm.cache.stats().compiles
        for n in lengths:
            assert fused(xp.ones((2 + n % 7, n), pm.int64), n).tolist()[0] == n * n + 1
        return pm.cache.stats().compiles - before

    compiles(range(1025, 1033))
    assert compiles(range(1033, 1500, 13)) == 0


def test_a_long_loop_is_launched_in_parts(device, launches):
    @pm.fuse
    def function(x):
        for _ in range(1000):
            x = x + 1
        return x

    x = xp.zeros(3, pm.int32)
    launches.clear()
    assert function(x).tolist() == [1000] * 3
    assert len(launches) == math.ceil(1000 / 128)


def test_errors_are_raised_at_their_operation_and_earlier_updates_stand(device):
    @pm.fuse
    def function(x, y):
        x += 1
        return x + y

    x = xp.zeros(2, pm.int32)
    with pytest.raises(ValueError, match=r"\(2,\) \(3,\)"):
        function(x, xp.zeros(3))
    with pytest.raises(ValueError, match="debug"):
        function(x, xp.zeros(2, device="debug"))
    assert x.tolist() == [2, 2]


def test_a_fault_names_the_line_of_the_operation(device):
    @pm.fuse
    def function(x):
        exponent = x - 1
        return 2**exponent

    with pytest.raises(pm.KernelError) as caught:
        function(xp.arange(3)).numpy()
    line = function.__wrapped__.__code__.co_firstlineno + 3
    assert (caught.value.file, caught.value.line) == (__file__, line)


def test_a_function_that_cannot_be_compiled_leaves_no_array_with_wrong_values(device):
    def broken(a, b):
        return a + b + undefined  # noqa: F821

    @pm.fuse
    def function(x):
        kept.append(xp.engine.mapping.apply(broken, x.dtype, x, x))

    kept = []
    with pytest.raises(pm.CompileError, match="undefined"):
        function(xp.ones(3))
    with pytest.raises(pm.LaunchError, match="failed to compute"):
        kept[0].numpy()
    assert halved(xp.ones(1)).tolist() == [0.5]


def test_closing_an_input_inside_does_not_harm_what_was_made_from_it(device):
    @pm.fuse
    def function(x):
        y = x + 1
        x.close()
        return y * 2

    assert function(xp.arange(3)).tolist() == [2, 4, 6]


def test_closing_a_temporary_does_not_harm_what_was_made_from_it(device):
    @pm.fuse
    def function():
        y = (x := xp.ones(2)) + 1
        x.close()
        return y

    assert function().tolist() == [2, 2]


def test_an_integer_that_is_too_large_is_refused_at_its_operation(device):
    @pm.fuse
    def function(x):
        x += 1
        return xp.map(operator.add, x, 2**63)

    with pytest.raises(pm.LaunchError, match="int64"):
        function(x := xp.zeros(1))
    assert x.tolist() == [1]


def test_work_stays_on_the_stream_and_in_the_graph_that_it_was_given_to(device):
    @pm.fuse
    def function(x):
        x += 1
        with device.stream().capture() as graph:
            x *= 2
        x += 100
        return graph

    graph = function(x := xp.zeros(2, pm.int32))
    graph.replay()
    assert x.tolist() == [202, 202]


def test_another_thread_can_use_an_array_that_is_held_back(device):
    @pm.fuse
    def function(x):
        y, seen = x + 1, []
        (thread := threading.Thread(target=lambda: seen.append(halved(y).tolist()))).start()
        thread.join()
        return seen

    assert function(xp.arange(2)) == [[0.5, 1]]


def test_another_thread_sees_an_update_after_a_synchronize(device):
    @pm.fuse
    def function(x):
        x += 1
        device.synchronize()
        (thread := threading.Thread(target=lambda: seen.extend(x.tolist()))).start()
        thread.join()

    seen = []
    function(xp.arange(2))
    assert seen == [1, 2]


def test_empty_arrays_and_the_debug_device_run_unfused():
    fused = pm.fuse(lambda x: xp.sum(x + 1, axis=0) * 2)
    assert fused(xp.zeros((0, 2), device="cpu")).tolist() == [0, 0]
    assert fused(xp.zeros((3, 2), device="debug")).tolist() == [6, 6]


def test_fused_functions_nest_are_methods_and_pickle(device, launches):
    class Model:
        @pm.fuse
        def forward(self, x, *, by):
            return halved(x * by) + 1

    x = xp.arange(2.0)
    launches.clear()
    assert Model().forward(x, by=4).tolist() == [1, 3]
    assert len(launches) == 1
    assert pickle.loads(pickle.dumps(pm.fuse(operator.neg)))(x).tolist() == [0, -1]


def test_fastmath_is_passed_on_to_the_kernels():
    spec = pm.ArraySpec(pm.float32)
    for asked in (False, True):
        (kernel,) = pm.fuse(fastmath=asked)(xp.exp).compile(spec).kernels
        assert ("--use_fast_math" in kernel.options) == asked
        assert ("--fmad=false" in kernel.options) != asked


def test_a_complex_argument_between_others_reaches_a_fused_reduction(device):
    @pm.fuse
    def turned(x, z, y):
        return (x * z + y).sum(axis=1)

    x = np.arange(6, dtype=np.complex64).reshape(2, 3)
    for z in (2j, 1 - 1j):
        found = turned(pm.asarray(x), z, pm.asarray(x))
        np.testing.assert_array_equal(found.numpy(), (x * z + x).sum(axis=1))


@pytest.mark.parametrize("name", ["sum", "mean", "var", "max", "argmin", "any", "count_nonzero"])
def test_a_long_reduction_is_one_kernel_where_blocks_can_chain(like_a_gpu, launches, name):
    driver = like_a_gpu.driver
    driver.properties = dataclasses.replace(driver.properties, chains_blocks=True)
    for dtype in (np.float32, np.uint8):
        x = pm.asarray(host := (np.arange(50_000) % 7 + 1).astype(dtype))
        launches.clear()
        assert float(getattr(xp, name)(x)) == pytest.approx(float(getattr(np, name)(host)), 1e-5)
        assert len(launches) == 1
