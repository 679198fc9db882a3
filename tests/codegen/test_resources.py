import math

import pytest

import pumice as pm
from pumice.backends.cuda import SHARED_KIB
from pumice.codegen.cuda import nvrtc
from pumice.codegen.cuda.resources import MULTIPROCESSORS

VECTOR = pm.ArraySpec(pm.float32, 1)


@pm.kernel
def double(x):
    x[pm.global_id()] *= 2


@pm.kernel
def reverse(x, length: pm.Const[int]):
    tile, t = pm.shared(length, pm.float32), pm.thread_idx.x
    tile[t] = x[t]
    pm.barrier()
    x[t] = tile[pm.block_dim.x - 1 - t]


@pm.kernel(checked=False)
def hoard(x):
    """Keeps 96 numbers alive across a loop."""
    kept, t = pm.local(96, pm.float32), pm.thread_idx.x
    for k in tuple(range(96)):
        kept[k] = x[t + 1024 * k]
    for step in range(x.size):
        factor = x[step]
        for k in tuple(range(96)):
            kept[k] = kept[k] * factor + kept[(k + 1) % 96]
    for k in tuple(range(96)):
        x[t + 1024 * k] = kept[k]


def report(artifact):
    return artifact.registers, artifact.spill_bytes, artifact.shared_bytes, artifact.occupancy


def test_a_small_kernel_fills_the_multiprocessor():
    registers, *rest = report(double.compile(VECTOR))
    assert 4 <= registers <= 32
    assert rest == [0, 0, 1.0]


def test_the_cpu_has_nothing_to_report():
    assert report(reverse.compile(VECTOR, 64, block=64, target="cpu")) == (None,) * 4


@pytest.mark.parametrize(("kib", "blocks"), [(40, 5), (100, 2)], ids=["declared", "pooled"])
def test_shared_memory_limits_occupancy(kib, blocks):
    artifact = reverse.compile(VECTOR, kib * 256, block=128)
    assert artifact.shared_bytes == kib * 1024
    assert artifact.occupancy == blocks * 4 / 64


def test_a_kernel_spills_when_its_block_leaves_it_too_few_registers():
    roomy, cramped = (hoard.compile(VECTOR, block=threads) for threads in (128, 1024))
    assert roomy.registers > 96
    assert roomy.spill_bytes == 0
    assert roomy.occupancy <= 0.25
    assert cramped.registers <= 64
    assert cramped.spill_bytes >= 4 * (96 - 64)


@pytest.mark.parametrize(
    ("capability", "threads", "registers", "shared_bytes", "warps"),
    [
        (90, 32, 16, 0, 32),  # by the number of blocks
        (90, 768, 16, 0, 48),  # by whole blocks
        (90, 33, 16, 0, 64),  # a partial warp takes a whole one
        (90, 64, 33, 0, 48),  # 40 registers each, and no warp straddles two files
        (90, 32, 16, 57 * 1024, 3),  # four would fit but for the driver's share
        (75, 32, 16, 16 * 1024, 4),
        (86, 1024, 16, 0, 32),
    ],
)
def test_occupancy_counts_whole_blocks(capability, threads, registers, shared_bytes, warps):
    unit = MULTIPROCESSORS[capability]
    assert unit.occupancy(threads, registers, shared_bytes) == warps / unit.warps


def test_the_largest_block_of_each_target_just_fits_its_multiprocessor():
    room = {n: x.shared_kib - x.reserved_bytes // 1024 for n, x in MULTIPROCESSORS.items()}
    assert room == SHARED_KIB


def test_a_launch_does_not_pay_for_the_report(monkeypatch):
    build, made = nvrtc.build, []

    def also_as_for_a_launch(architecture, listing, with_assembly):
        made.append(build(architecture, listing, False))
        return build(architecture, listing, with_assembly)

    monkeypatch.setattr(nvrtc, "build", also_as_for_a_launch)
    assert double.compile(VECTOR).registers
    assert made[0].log == ""
    assert "--no-cache" not in made[0].options


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("kernel", "constants", "block"),
    [
        (double, (), None),
        (reverse, (64,), 32),
        (reverse, (10_000,), 128),
        (reverse, (15_000,), 96),
        (hoard, (), 128),
        (hoard, (), 1024),
    ],
)
def test_the_report_agrees_with_the_driver(kernel, constants, block):
    from cuda.bindings import driver as cuda

    def call(function, *args):
        status, *results = function(*args)
        assert status == cuda.CUresult.CUDA_SUCCESS, function.__name__
        return results[0] if results else None

    def named(name):
        return getattr(cuda.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")

    name = pm.device("cuda:0").target
    artifact = kernel.compile(VECTOR, *constants, target=name, block=block)
    assert report(kernel.compile(VECTOR, *constants, target=name, block=block)) == report(artifact)
    threads, pooled = math.prod(artifact.plan.block), artifact.plan.pool_bytes
    gpu = call(cuda.cuDeviceGet, 0)
    most = cuda.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR
    most_threads = call(cuda.cuDeviceGetAttribute, most, gpu)
    call(cuda.cuCtxPushCurrent, call(cuda.cuDevicePrimaryCtxRetain, gpu))
    try:
        module = call(cuda.cuModuleLoadData, artifact.binary)
        function = call(cuda.cuModuleGetFunction, module, artifact.symbol.encode())
        call(cuda.cuFuncSetAttribute, function, named("MAX_DYNAMIC_SHARED_SIZE_BYTES"), pooled)
        registers, declared, local = (
            call(cuda.cuFuncGetAttribute, named(x), function)
            for x in ("NUM_REGS", "SHARED_SIZE_BYTES", "LOCAL_SIZE_BYTES")
        )
        blocks = call(cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor, function, threads, pooled)
        call(cuda.cuModuleUnload, module)
    finally:
        call(cuda.cuCtxPopCurrent)
        call(cuda.cuDevicePrimaryCtxRelease, gpu)
    occupancy = blocks * threads / most_threads
    ours = artifact.registers, artifact.spill_bytes > 0, artifact.shared_bytes, artifact.occupancy
    assert ours == (registers, local > 0, declared + pooled, pytest.approx(occupancy))
