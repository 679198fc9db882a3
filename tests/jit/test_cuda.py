"""`pumice.cuda`. What needs no GPU is checked against the real NVRTC."""

import pickle

import numpy as np
import pytest

import pumice as pm
from pumice import ir, tile

SOURCE = """
struct Pair { float a, b; };
namespace ours {
template <class T>
__global__ void scale(T* __restrict__ y, const T* x, short shift, double factor, unsigned n) {
    extern __shared__ float staged[];
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) staged[threadIdx.x] = factor * x[i];
    if (i < n) y[i] = staged[threadIdx.x] + shift;
}
}
extern "C" __global__ void first(float* y, const float4* x) { *y = x->x; }
__global__ void by_value(Pair p) {}
__global__ void nothing() {}
"""
scale, first = (pm.cuda.kernel(SOURCE, name) for name in ("ours::scale<float>", "first"))


@pm.kernel
def wide_product(high, low, lanes, x):
    i = pm.global_id()
    text = "mul.hi.u32 %0, %2, %3;\nmul.lo.u32 %1, %2, %3;"
    high[i], low[i] = pm.cuda.ptx(text, x[i], pm.uint32(77), returns=(pm.uint32, pm.uint32))
    lanes[i] = pm.cuda.ptx("mov.u32 %0, %%laneid;", returns=pm.uint32)
    pm.cuda.ptx("nanosleep.u32 %0;", pm.uint32(1))


WORDS = [pm.ArraySpec(pm.uint32, 1)] * 4


@pytest.mark.gpu
def test_ptx_runs(rng):
    x = rng.integers(0, 1 << 32, 64, np.uint32)
    high, low, lanes = np.zeros((3, 64), np.uint32)
    wide_product.configure(1, 64, device="cuda")(high, low, lanes, x)
    np.testing.assert_array_equal(high.astype(int) << 32 | low, x.astype(int) * 77)
    np.testing.assert_array_equal(lanes, np.arange(64) % 32)


def test_ptx_survives_as_text_and_with_no_use_of_its_results():
    loaded = ir.load(wide_product.compile(*WORDS).stages[0][1])
    assembly = loaded.compile(*WORDS).assembly
    assert all(x in assembly for x in ("mul.hi.u32", "%laneid", "nanosleep"))


@pytest.mark.parametrize("target", ["cpu", "vulkan"])
def test_other_targets_refuse_ptx_by_name(target):
    with pytest.raises(pm.CompileError, match=f"{target}.* cannot run CUDA's PTX"):
        wide_product.compile(*WORDS, target=target)


@pytest.mark.parametrize(
    ("text", "cast", "message"),
    [
        ("mov.b32 %0, %1;", int, "no register of PTX has the type int"),
        ("mov.b32 %0, %1;", pm.int8, "no register of PTX has the type int8"),
        ("mov.b32 %0, %2;", pm.int32, "has %2, but there are 2 values"),
        ("nanosleep.u32 %1;", pm.int32, "never gives the result %0 a value"),
        ('nonsense %0, "%1";', pm.int32, "NVRTC refused"),
    ],
)
def test_bad_ptx_is_a_compile_error(text, cast, message):
    @pm.kernel
    def bad(x):
        x[0] = pm.cuda.ptx(text, cast(x[1]), returns=pm.uint32)

    with pytest.raises(pm.CompileError, match=message):
        bad.compile(WORDS[0])


@pytest.mark.parametrize("lineinfo", [False, True])
def test_an_unknown_instruction_is_an_error_at_its_line(lineinfo):
    @pm.kernel(lineinfo=lineinfo)
    def kernel(x):
        x[1] = 3
        x[0] = pm.cuda.ptx("foo %0, %1;", x[2], returns=pm.float32)
        x[3] = 4

    with pytest.raises(pm.CompileError, match="known instruction: 'foo'") as caught:
        kernel.compile(pm.ArraySpec(pm.float32), target="cuda:sm_80")
    assert "pm.cuda.ptx" in caught.value.diagnostics[0].location.text


def test_ptx_with_no_values_names_special_registers_as_any_other_does():
    @pm.kernel
    def doze():
        pm.cuda.ptx("{ .reg .u32 lane; mov.u32 lane, %%laneid; nanosleep.u32 lane; }")

    assert "lane, %laneid;" in doze.compile().assembly


def test_ptx_says_that_it_gets_no_address():
    @pm.kernel
    def bad(x):
        pm.cuda.ptx("red.global.add.u32 [%0], 1;", x[3:])

    with pytest.raises(pm.CompileError, match="cannot be given an array's address"):
        bad.compile(WORDS[0])


@pm.kernel
def steered(c, a):
    acc = tile.zeros((64, 64), pm.float32)
    for k in range(2 + pm.cuda.ptx("mov.u32 %0, %%laneid;", returns=pm.int32)):
        acc += tile.load(a, (0, 64 * k), (64, 64)) @ tile.load(a, (64 * k, 0), (64, 64))
    tile.store(c, (0, 0), acc)


def test_a_block_on_tiles_agrees_on_a_number_from_ptx():
    compiled = steered.compile(pm.ArraySpec(pm.float32, 2), pm.ArraySpec(pm.bfloat16, 2))
    lowered = dict(compiled.stages)["lower-tiles"]
    assert lowered.count("%laneid") == lowered.count("kernel.broadcast") == 1


@pytest.mark.gpu
def test_cpp_is_ordered_on_streams_and_captured():
    with pm.device("cuda") as device:
        x, y = pm.full((10, 100), 2, pm.float32), pm.zeros(1000, pm.float32)
        launch, stream = scale.configure(4, 256, shared_bytes=1024), device.stream()
        for factor in (1, 2.5):  # The second is a fast launch.
            launch(y, x, -1, factor, 1000)
        with stream.capture() as graph:
            launch(x, y, 3, 2.0, 1000)
        graph.replay()
        assert (x.numpy() == 11).all()
        pm.cuda.kernel(SOURCE, "nothing")[1, 1]()
        host = np.zeros(1, np.float32)
        pickle.loads(pickle.dumps(first))[1, 1](host, x)
        assert host[0] == 11


F32, F64 = np.zeros(16, np.float32), np.zeros(16)


@pytest.mark.parametrize(
    ("kernel", "arguments", "message"),
    [
        (scale, (F32, F64, 0, 1.0, 1), "`argument_2` must be an array of float32"),
        (scale, (F32, F32, 1 << 15, 1.0, 1), "`argument_3` must be an integer from -32768"),
        (scale, (F32, F32, 0, 1.0, 1.0), "`argument_5` must be a number of type uint32"),
        (scale, (F32, F32), "cannot take 2 arguments"),
        (first, (F32[::2], F64), "`argument_1` must be contiguous"),
        (first, (F32.reshape(4, 4).T, F64), "`argument_1` must be contiguous"),
        (first, (F32, F32[1:]), "`argument_2` must begin at a multiple of 16 bytes"),
        (first, (F32.reshape(4, 1, 4), F64), "CUDA C\\+\\+, which cannot run on cpu"),
    ],
)
def test_arguments_are_checked_against_the_cpp(kernel, arguments, message):
    with pytest.raises(pm.LaunchError, match=message):
        kernel.configure(1, 1, device="cpu")(*arguments)


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        (SOURCE, "by_value", "`argument_1` of `by_value` is neither a number nor a pointer"),
        (SOURCE, "absent", '"absent" is undefined'),
        ("\n__global__ void f() { oops; }", "f", 'line 2: identifier "oops"'),
    ],
)
def test_bad_cpp_is_a_compile_error(source, name, message):
    with pytest.raises(pm.CompileError, match=message):
        pm.cuda.kernel(source, name)[1, 1](1)


def test_the_debug_device_refuses_cpp():
    with pytest.raises(pm.LaunchError, match="which cannot run on debug"):
        first.configure(1, 1, device="debug")(F32, F32)


def test_the_plan_reads_and_writes_as_the_pointers_say():
    from types import SimpleNamespace

    from pumice.language.signature import INT, Form

    matrix = pm.ArraySpec(pm.float32, 2)
    specialization = scale._specialize(Form(block=(1, 1, 1)), [matrix, matrix, INT, INT, INT], ())
    plan = specialization._build(SimpleNamespace(target="cuda:sm_80"), None, None).plan
    assert (plan.writes, plan.reads - plan.writes) == ({"argument_1"}, {"argument_2"})
    assert [x.dtype.name for x in plan.slots[2:]] == ["int16", "float64", "uint32"]


@pytest.mark.parametrize("kernel", [scale, first])
def test_cpp_compiles_with_no_gpu(kernel):
    compiled = kernel.compile(target="cuda:sm_80", block=64)
    assert (compiled.source, compiled.binary[:4], compiled.stages) == (SOURCE, b"\x7fELF", ())
    assert ".target sm_80" in compiled.assembly
    assert f".entry {compiled.symbol}(" in compiled.assembly
    assert "in blocks of 64" in str(compiled.explain())
    assert "cuda:sm_80" in compiled.explain().html()


def test_compiling_cpp_refuses_other_targets_and_counts_the_examples():
    assert first.compile(F32, F32).target == "cuda:sm_90"
    with pytest.raises(pm.LaunchError, match="cannot run on vulkan"):
        first.compile(target="vulkan")
    with pytest.raises(pm.LaunchError, match="cannot take 1 argument"):
        first.compile(F32)
