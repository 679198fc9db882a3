"""Functions of numbers that are long and called often, and so stay out of line."""

import inspect
import math
import pickle
import runpy
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from xdsl.passes import ModulePass

import pumice as pm
import pumice.array as xp
from pumice import ir, tile
from pumice.passes.calls.inline_calls import InlineCalls
from tests.aot.tools import ONE_CPU, build, output, sanitized

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")

TABLE = pm.constant(np.arange(16, dtype=np.int32) ** 2)
X = np.arange(-32, 32, dtype=np.int32) * 37


def keeping(pipeline):
    """Keep every function that can be kept, however short."""
    return pipeline.replace("inline-calls", InlineCalls(0, -1, weighs_losses=False))


@dataclass(frozen=True)
class ExpectCalls(ModulePass):
    name = "expect-calls"
    takes_functions = True

    def apply(self, ctx, op):
        assert any(x.name == "low.pure_call" for x in op.walk())


def surely_keeping(pipeline):
    return keeping(pipeline).insert_after("inline-calls", ExpectCalls())


def agree(function, *arguments, blocks=None, rtol=0.0, **options):
    """Hold a kernel, which writes its first argument, to the debug device."""
    kernel = pm.kernel(function, pipeline=surely_keeping, **options)
    found, expected = arguments[0].copy(), arguments[0].copy()
    (kernel[blocks] if blocks else kernel.over(len(found)))(found, *arguments[1:])
    with pm.device("debug"):
        (kernel[blocks] if blocks else kernel.over(len(found)))(expected, *arguments[1:])
    if rtol:
        np.testing.assert_allclose(found, expected, rtol=rtol, atol=rtol)
    else:
        np.testing.assert_array_equal(found, expected)


def scramble(x):
    h = pm.uint32(x)
    for k in range(3):
        h = (h ^ (h >> 15)) * pm.uint32(0x2C1B3C6D) + pm.uint32(TABLE[(h + pm.uint32(k)) & 15])
    h = (h ^ (h >> 13)) * pm.uint32(0x297A2D39) + (h << 7) - (h >> 3)
    h = (h ^ (h >> 11)) * pm.uint32(0x1B873593) + (h << 5) - (h >> 9)
    if h & 1:
        return pm.int32(h >> 20)
    return pm.int32(h >> 24) - x


def twice_scrambled(x, y):
    return scramble(x) * 3 - scramble(y + 1) + (x ^ y)


def wave(x, scale):
    y = math.sin(x * scale) + math.exp(-abs(x))
    return math.sqrt(y * y + 1) if y > 0.5 else math.tanh(y) * scale


def assorted(flag, byte, half, big):
    wrapped = byte * pm.uint8(3) + pm.uint8(200)
    less = wrapped < byte or not flag
    return less, wrapped, half * half + pm.float16(0.1), big // pm.uint64(7), pm.int8(byte) >> 1


def checked(x, limit):
    y = x * x + 3 * x - 1
    assert x != limit, f"{x} is the limit"
    return y // (x - 5)


def test_a_helper_under_divergent_branches_and_in_loops(device):
    def kernel(out, x, n):
        i = pm.global_id()
        total = scramble(pm.int32(n))  # the same in every thread
        if x[i] % 3 == 0:
            total += scramble(x[i])
        for k in range(i % 4):
            total += twice_scrambled(total, pm.int32(k))
        while total % 5 > 1:
            total = abs(scramble(total)) // 2 * 5
        out[i] = total + twice_scrambled(x[i], x[i]) + twice_scrambled(x[i], total)

    agree(kernel, np.zeros(61, np.int32), X, 7)


@pytest.mark.parametrize("fastmath", [False, True])
def test_a_helper_with_maths(device, fastmath):
    def kernel(out, x, scale):
        i = pm.global_id()
        out[i] = wave(x[i], scale) + wave(x[i] + 1, scale) * wave(scale, x[i]) + wave(x[i], 2)

    x = np.linspace(-3, 3, 64, dtype=np.float32)
    agree(kernel, np.zeros_like(x), x, np.float32(0.7), rtol=1e-3, fastmath=fastmath)


def test_a_helper_with_several_results_of_narrow_and_unsigned_types(device):
    def kernel(out, x):
        i = pm.global_id()
        first = assorted(x[i] > 0, pm.uint8(x[i]), pm.float16(x[i] % 7) / 3, pm.uint64(x[i]))
        less, byte, half, big, signed = assorted(*first[:4])
        out[i, 0], out[i, 1], out[i, 2] = less, byte, half * 64
        out[i, 3], out[i, 4] = big, signed + first[4]

    agree(kernel, np.zeros((64, 5), np.int64), X)


@pytest.mark.parametrize("dtype", [pm.bfloat16, pm.float8_e4m3fn])
def test_a_helper_rounds_narrow_floats_at_every_step(device, dtype):
    def poly(x, y):
        return (x * y + x) * dtype(0.25) - y * y + x

    def kernel(out, x):
        i = pm.global_id()
        a = dtype(pm.float32(x[i] % 16) / 8)
        out[i] = poly(poly(a, dtype(i % 3)), a)

    agree(kernel, np.zeros(64, np.float32), X)


def test_a_helper_between_barriers(device):
    def kernel(out, x):
        t, s = pm.thread_idx.x, pm.shared(32, pm.int32)
        own, same = x[pm.global_id()], scramble(pm.int32(pm.block_idx.x))
        for _ in range(2):
            s[t] = mine = scramble(own)
            pm.barrier()
            own = scramble(s[(t + 1) % 32]) + mine + same
            pm.barrier()
        out[pm.global_id()] = own

    agree(kernel, np.zeros_like(X), X, blocks=(2, 32))


def test_a_barrier_under_a_condition_that_a_helper_computes(device):
    def kernel(out, x):
        t, s = pm.thread_idx.x, pm.shared(32, pm.int32)
        s[t] = x[pm.global_id()]
        if scramble(pm.int32(pm.block_idx.x)) % 2 != scramble(pm.int32(pm.block_idx.x + 1)) % 3:
            pm.barrier()
            out[pm.global_id()] = s[31 - t]

    agree(kernel, np.zeros(256, np.int32), np.tile(X, 4), blocks=(8, 32))


def test_a_warp_sum_under_a_condition_that_a_helper_computes_from_the_warp(device):
    def is_chosen(t, n):
        warp = t // pm.warp.size
        return (warp * 5 + n) % 3 != (warp + n * n) % 2

    @pm.kernel(pipeline=keeping)
    def kernel(out, n):
        t = pm.thread_idx.x
        if is_chosen(t, n):
            out[t] = pm.warp.sum(1)
        if is_chosen(t, n + 1):
            out[t] += pm.warp.sum(2)

    size = device.warp_size
    kernel[1, 128](out := np.zeros(128, np.int64), 1)
    w = np.arange(128) // size
    expected = sum(n * size * ((w * 5 + n) % 3 != (w + n * n) % 2) for n in (1, 2))
    np.testing.assert_array_equal(out, expected)


def test_a_barrier_under_a_condition_that_differs_between_threads_is_refused():
    @pm.kernel
    def kernel(out):
        if scramble(pm.int32(pm.thread_idx.x)) > 0:
            pm.barrier()

    with pytest.raises(pm.CompileError, match="barrier"):
        kernel.compile(X, block=32, target="cpu")


def test_a_helper_as_a_combining_function(device):
    def larger(a, b):
        low, high = a & 255, b & 255
        return a if low > high or (low == high and a > b) else b

    def kernel(out, x):
        own = x[pm.global_id()]
        out[pm.global_id()] = pm.block.reduce(own, larger) + pm.block.reduce(-own, larger)

    agree(kernel, np.zeros_like(X), X, blocks=(2, 32))


def test_a_helper_in_a_tile_map(device):
    def kernel(out, x):
        mapped = tile.map(scramble, tile.load(x, (0,), (64,)))
        tile.store(out, (0,), tile.map(twice_scrambled, mapped, mapped + 1))

    pm.kernel(kernel, pipeline=surely_keeping).tiles(1)(found := np.zeros_like(X), X)
    with pm.device("debug"):
        pm.kernel(kernel).tiles(1)(expected := np.zeros_like(X), X)
    np.testing.assert_array_equal(found, expected)


def test_helpers_of_complex_numbers_vectors_and_records(device):
    @pm.struct
    class Hit:
        place: pm.vec[pm.float32, 2]
        count: pm.int32

    def step(hit, z):
        w = z * z + 1j
        return Hit(hit.place * 2 + pm.vec(w.real, w.imag), hit.count + 1), w - z

    def kernel(out, x):
        i = pm.global_id()
        a = pm.float32(x[i] % 4)
        hit, z = Hit(pm.vec(a, a + 1), x[i]), pm.complex64(a, a - 2)
        hit, z = step(*step(*step(hit, z)))
        out[i] = hit.place.x - hit.place.y + z.imag + pm.float32(hit.count)

    agree(kernel, np.zeros(64, np.float32), X, rtol=1e-5)


@pytest.mark.parametrize(("values", "call"), [((9, 1), "first"), ((1, 9), "second")])
def test_a_fault_in_a_helper_names_the_call_that_led_to_it(device, line_of, values, call):
    def outer(x, limit):
        return checked(x, limit) * 2 + 1

    @pm.kernel(pipeline=keeping)
    def kernel(a, limit):
        first = outer(a[0], limit)
        second = outer(a[1], limit)
        a[0] = first + second

    with pytest.raises(pm.KernelError, match="9 is the limit") as caught:
        kernel.over(1)(np.array(values), 9)
    assert caught.value.line == line_of(checked, "assert")
    assert f":{line_of(outer, 'checked(')}" in str(caught.value)
    assert f":{line_of(kernel, call + ' =')}" in str(caught.value)


def sixteen_times(out, x):
    total = x[pm.global_id()]
    for k in tuple(range(16)):
        total = twice_scrambled(total + k, total)
    out[pm.global_id()] = total


@pytest.fixture(scope="module")
def sixteen():
    with pm.device("debug"):
        pm.kernel(sixteen_times).over(64)(out := np.zeros_like(X), X)
    return out


def test_a_long_helper_with_many_calls_gives_the_right_answer(device, sixteen):
    pm.kernel(sixteen_times).over(64)(out := np.zeros_like(X), X)
    np.testing.assert_array_equal(out, sixteen)


def test_a_long_helper_with_many_calls_is_compiled_once():
    stages = dict(pm.kernel(sixteen_times).compile(X, X, target="cpu").stages)
    assert stages["inline-calls"].count("low.pure_call @twice_scrambled") == 16


def test_the_first_stage_loads_and_pickles_with_its_functions(device, sixteen):
    text = pm.kernel(sixteen_times).compile(X, X, target="cpu").stages[0][1]
    assert text.count("kernel.call @twice_scrambled(") == 16
    pickle.loads(pickle.dumps(ir.load(text))).over(64)(out := np.zeros_like(X), X)
    np.testing.assert_array_equal(out, sixteen)


@pytest.mark.parametrize("after", ["validate", "inline-calls"])
def test_a_users_pass_sees_inlined_code(device, sixteen, after):
    seen = set()

    @dataclass(frozen=True)
    class Look(ModulePass):
        name = "look"

        def apply(self, ctx, op):
            seen.update(x.name for x in op.walk())

    kernel = pm.kernel(sixteen_times, pipeline=lambda p: p.insert_after(after, Look()))
    kernel.over(64)(out := np.zeros_like(X), X)
    np.testing.assert_array_equal(out, sixteen)
    assert "arith.xori" in seen and not any("call" in name for name in seen)


def long_step(x, other):
    rate = other
    for c in (*range(60),):
        x, rate = x * 0.5 + rate + c, rate * rate + 1
    return x


@pytest.mark.parametrize("other", ["fresh", "repeated", "uniform", "invariant"])
def test_a_call_stays_only_if_no_work_could_be_shared_or_hoisted(other):
    def kernel(out, a, s, n):
        i = pm.global_id()
        x = a[i]
        for _ in range(n):
            for k in (*range(8),):
                y = x + 1
                y = a[i] if other == "repeated" else s * k if other == "uniform" else y
                x = long_step(x, a[i] + k if other == "invariant" else y)
        out[i] = x

    floats = pm.ArraySpec(pm.float32)
    stages = dict(pm.kernel(kernel).compile(floats, floats, np.float32(1), 3, target="cpu").stages)
    assert ("low.pure_call" in stages["inline-calls"]) == (other == "fresh")


def test_a_race_is_refused_though_a_long_helper_computes_its_index():
    def advance(step, v):
        return step + 1, long_step(v, v + 1)

    @pm.kernel
    def totals(total, x, step):
        v = x[pm.global_id()]
        for _ in (*range(8),):
            step, v = advance(step, v)
        total[step] = total[step] + v

    with pytest.raises(pm.CompileError, match="racing-update"):
        totals.over(64)(np.zeros(9, np.float32), np.ones(64, np.float32), 0)


def test_a_large_table_is_not_repeated_for_each_call():
    table = pm.constant(np.arange(1024, dtype=np.int32))

    def look_up(k):
        return table[k & 1023] * k + table[(k + 1) & 1023]

    def kernel(out, x):
        out[0] = look_up(x[0]) + look_up(x[1])

    stages = dict(pm.kernel(kernel).compile(X, X, target="cpu").stages)
    assert stages["inline-calls"].count("kernel.constant") == 1


def test_a_built_library_holds_a_kept_helper(tmp_path, monkeypatch, sixteen):
    monkeypatch.syspath_prepend(tmp_path)  # which a build does too, and this undoes
    typed = inspect.getsource(sixteen_times).replace("out, x", "out: Ints, x: Ints")
    (tmp_path / "kernels.py").write_text(
        "import numpy as np\nimport pumice as pm\nInts = pm.Array[pm.int32]\n"
        "TABLE = pm.constant(np.arange(16, dtype=np.int32) ** 2)\n"
        f"{inspect.getsource(scramble)}{inspect.getsource(twice_scrambled)}"
        f"@pm.export(over='out')\n{typed}"
    )
    (source := tmp_path / "user.c").write_text(f"""
        #include <stdio.h>
        #include "kernels.h"
        int main(void) {{
          int32_t x[] = {{{X[0]}}}, out[1];
          kernels_context *k;
          if (kernels_open(&k, 0) || kernels_sixteen_times(k, out, 1, x, 1)) return 1;
          printf("%d", out[0]);
          return kernels_close(k);
        }}
    """)
    folder = build(tmp_path / "kernels.py", tmp_path / "out", "--target", ONE_CPU)
    assert output(sanitized(folder, source)) == str(sixteen[0])


def test_random_numbers_are_the_same_once_their_function_is_called(device):
    def kernel(out, seed):
        i = pm.global_id()
        for k in tuple(range(5)):
            out[i, k] = pm.random.uniform(seed, i + k)

    agree(kernel, np.zeros((8, 5), np.float32), 3)


def test_a_helper_in_a_fused_function(device):
    each = partial(xp.map, twice_scrambled)
    fused = pm.fuse(lambda x: xp.abs(each(x, x + 1)))
    with pm.device("debug"):
        expected = abs(each(pm.asarray(X), pm.asarray(X + 1)).numpy())
    np.testing.assert_array_equal(fused(pm.asarray(X)).numpy(), expected)


@pytest.mark.parametrize("name", ["exp", "main", "float", "größe", "x", "kernel"])
def test_a_helper_may_have_a_name_that_a_target_uses(device, tmp_path, name):
    source = tmp_path / "helpers.py"
    source.write_text(f"def {name}(int, ß):\n    return (int * 3 + ß) * ß - (int >> 2)\n", "utf-8")
    helper = runpy.run_path(str(source))[name]

    def kernel(out, x):
        i = pm.global_id()
        out[i] = helper(x[i], x[i] + 1) + helper(x[i] - 1, x[i])

    agree(kernel, np.zeros_like(X), X)
