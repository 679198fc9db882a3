"""What Vulkan has to do in a way of its own."""

import dataclasses
import importlib.util
import shutil

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from pumice.codegen.spirv import declarations
from pumice.passes.spirv.fold_grid import FoldGrid


def test_a_kernel_takes_200_arguments(device, tmp_path):
    names = [f"a{n}" for n in range(199)]
    terms = (f"{name}[i]" if n % 2 else name for n, name in enumerate(names))
    lines = [f"def total(out, {', '.join(names)}):", "    i = pm.global_id()"]
    lines += [f"    out[i] += {term}" for term in terms]
    (file := tmp_path / "many.py").write_text("import pumice as pm\n" + "\n".join(lines))
    spec = importlib.util.spec_from_file_location("many", file)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    arguments = [pm.asarray(np.full(3, n)) if n % 2 else np.int16(n) for n in range(199)]
    pm.kernel(module.total).over(3)(out := pm.zeros(3, pm.int64), *arguments)
    assert out.tolist() == [sum(range(199))] * 3


def test_the_host_sees_the_warp_size_of_the_chosen_device(device):
    on_host = pm.warp.size

    @pm.kernel
    def measure(out):
        out[0], out[1], out[2] = on_host, pm.warp.size, pm.warp.sum(1)

    measure[1, 64](out := pm.zeros(3, pm.int64))
    assert out.tolist() == [device.warp_size] * 3
    with pm.device("cpu"):
        assert pm.warp.size == 32


def test_a_grid_past_a_dispatch_s_limit_runs_each_block_once(device):
    @pm.kernel
    def visit(out):
        pm.atomic.add(out, (pm.block_idx.z, pm.block_idx.x), pm.grid_dim.x + pm.grid_dim.z)

    visit[(70_001, 1, 2), 1](out := pm.zeros((2, 70_001), pm.int32))
    assert set(out.numpy().flat) == {70_003}


@pytest.mark.vulkan
def test_a_folded_grid_keeps_its_barriers_and_its_last_items():
    folding = ir.pipeline(pm.device("vulkan").target).replace("fold-grid", FoldGrid(3))

    @pm.kernel(pipeline=folding)
    def total(out, x):
        out[pm.block_idx.x] = pm.block.sum(x[pm.global_id()])

    total.configure(7, 16, device="vulkan")(out := np.zeros(7, np.int32), x := np.arange(112))
    np.testing.assert_array_equal(out, x.reshape(7, 16).sum(1))


@pytest.mark.parametrize("start", [0, 1])
def test_atomics_on_16_bits_leave_their_neighbours_alone(device, start):
    @pm.kernel
    def count(halves):
        pm.atomic.add(halves, pm.global_id() % 3, 1.0)

    whole = pm.full(6, 7, pm.float16)
    count.over(300)(whole[start : start + 3])
    assert whole.tolist() == [7] * start + [107] * 3 + [7] * (3 - start)


def test_shared_records_mix_bytes_with_atomics(device):
    tally = np.dtype([("flags", "u1", 4), ("weight", "f4"), ("count", "i8")], align=True)

    @pm.kernel
    def gather(out):
        own, t = pm.shared(1, tally), pm.thread_idx.x
        if t == 0:
            own[0].weight, own[0].count = 0, 0
        pm.barrier()
        own["flags"][0, t % 4] = t % 4 + 1
        pm.atomic.add(own["weight"], 0, 0.5)
        pm.atomic.add(own["count"], 0, t)
        pm.barrier()
        out[0] = own[0]

    gather[1, 64](out := np.zeros(1, tally))
    assert (out["flags"].tolist(), out["weight"], out["count"]) == ([[1, 2, 3, 4]], 32, 2016)


def test_a_table_may_be_longer_than_an_instruction(device, rng):
    values = rng.integers(0, 256, 70_000, np.uint8)
    table = pm.constant(values)

    @pm.kernel
    def look_up(out):
        out[pm.global_id()] = table[pm.global_id() * 6999 + 9]

    look_up.over(10)(out := np.zeros(10, np.uint8))
    np.testing.assert_array_equal(out, values[9::6999][:10])


@pytest.mark.vulkan
def test_an_invalid_module_reaches_neither_the_driver_nor_the_cache(monkeypatch, empty_cache):
    if not shutil.which("spirv-val"):
        pytest.skip("needs spirv-val, which `make test` installs")

    @pm.kernel
    def double(x):
        x[pm.global_id()] *= 2

    device = pm.device("vulkan")
    x = pm.asarray(np.ones(4, np.int16), device=device)
    with monkeypatch.context() as patch:
        patch.setitem(declarations._CAPABILITIES, "i64", ())
        patch.setattr(device.driver, "load", None)
        with pytest.raises(pm.CompileError, match=r"spirv-val refused.*Int64") as caught:
            double.over(4)(x)
    assert "OpTypeInt 64" in caught.value.diagnostics[0].notes[0].message
    assert not list(empty_cache.rglob("*.entry"))
    double.over(4)(x)
    assert x.tolist() == [2] * 4


@pytest.mark.vulkan
def test_a_device_without_float_atomics_swaps_instead():
    @pm.kernel
    def add(out):
        out[1] = pm.atomic.add(out, 0, 0.5) * 0

    device = pm.device("vulkan")
    swapping = dataclasses.replace(
        next(x for x in ir.pipeline(device.target).passes if x.name == "lower-atomics"), adds=()
    )
    kernel = pm.kernel(add.__wrapped__, pipeline=lambda p: p.replace("lower-atomics", swapping))
    assert "FAddEXT" not in kernel.compile(pm.ArraySpec(pm.float32), target=device.target).source
    kernel.over(1000, device=device)(out := np.zeros(2, np.float32))
    assert out[0] == 500


@pytest.mark.parametrize(("length", "dtype"), [(65_536, pm.uint8), (601, pm.float16)])
def test_a_long_local_array_of_narrow_numbers(device, length, dtype):
    @pm.kernel
    def mark(out, places):
        own = pm.local(length, dtype)
        for n, place in enumerate(places):
            own[place] += dtype(n + 1)
        pm.barrier()
        for n in range(len(out)):
            out[n] = own[length - 1 - n]

    try:
        mark[1, 1](out := np.zeros(6, dtype), length - 1 - np.array([0, 1, 3, 4, 1]))
    except pm.DeviceError as error:  # Vulkan has no way to ask for this limit.
        if length < 1 << 16 or "local arrays" not in str(error):
            raise
        pytest.skip("this Vulkan device lacks a capability: 64 KiB of local memory")
    assert out.tolist() == [1, 7, 0, 3, 4, 0]


def test_fastmath_divides_with_a_constant_zero(device):
    @pm.kernel(fastmath=True)
    def divide(out, x):
        i = pm.global_id()
        out[i] = x[i] / 0.0, x[i] / -0.0, 0.0 / x[i]

    divide.over(2)(out := np.ones((2, 3), np.float32), np.array([3, 0], np.float32))
    np.testing.assert_array_equal(out, [[np.inf, -np.inf, 0], [np.nan] * 3])


def test_a_read_that_no_thread_makes_touches_no_memory(device):
    @pm.kernel
    def guarded(out, a, far):
        if 0 <= far < a.size:
            out[0] = a[far]
        for i in range(0, a.size, far):
            out[1] += a[i]

    @pm.kernel
    def atomically(out, a, far):
        if 0 <= far < a.size:
            out[0] = pm.atomic.load(a, far)

    @pm.kernel
    def unguarded(out, a, far):
        out[0] = a[far]

    out, a = pm.zeros(2, pm.int64), pm.full(8, 1, pm.int64)
    for far in (10**8, 10**9, 2**31 - 1):
        guarded.over(1)(out, a, far)
        atomically.over(1)(out, a, far)
        with pytest.raises(pm.KernelError, match=f"index {far} is out of range"):
            unguarded[1, 1](out, a, far)
            device.synchronize()
    assert out.tolist() == [0, 3]
