"""Products by every method, on shapes and arrays that take each way into shared memory."""

import numpy as np
import pytest

import pumice as pm
from examples.attention import attention, expected
from examples.tile_matmul import dense, gelu, matmul
from pumice import ir, tile

BF16, E4M3 = pm.bfloat16, pm.float8_e4m3fn


@pytest.fixture(
    params=[
        "cpu",
        pytest.param("vulkan", marks=pytest.mark.vulkan),
        pytest.param("cuda", marks=pytest.mark.gpu),
        pytest.param("cuda:sm_80", marks=pytest.mark.gpu),
    ]
)
def on(request):
    """Gives a kernel as it is, or with an earlier GPU's passes so that it runs `mma.sync`."""
    name, _, earlier = request.param.partition(":")

    def compiled(kernel):
        options = {"fastmath": kernel.definition.options.fastmath}
        return (
            pm.kernel(kernel.__wrapped__, pipeline=ir.pipeline(request.param), **options)
            if earlier
            else kernel
        )

    with pm.device(name):
        yield compiled


def fitting(*sizes):
    """Vulkan holds narrow operands as float32, in less memory."""
    return (
        (*(min(n, 64) for n in sizes[:2]), min(sizes[2], 32))
        if "vulkan" in pm.device().name
        else sizes
    )


@pm.kernel
def wide_matmul(c, a, b, BM: pm.Const[int], BN: pm.Const[int], BK: pm.Const[int]):
    m, n = pm.block_idx.x * BM, pm.block_idx.y * BN
    acc = tile.zeros((BM, BN), a.dtype)
    for k in range(0, a.shape[1], BK):
        acc += tile.dot(tile.load(a, (m, k), (BM, BK)), tile.load(b, (k, n), (BK, BN)))
    tile.store(c, (m, n), acc)


def small_integers(rng, shape, dtype, is_turned=False):
    """Whose products and sums are exact."""
    host = rng.integers(-3, 4, shape).astype(dtype)
    return pm.asarray(host.T.copy()).T if is_turned else pm.asarray(host), host.astype(float)


@pytest.mark.parametrize(
    ("dtype", "shape", "sizes", "turned", "options"),
    [
        (BF16, (256, 512, 640), (128, 256, 64), (0, 0), {}),
        (BF16, (200, 136, 328), (128, 128, 128), (0, 1), {"stages": 2}),
        (BF16, (200, 136, 328), (64, 32, 32), (1, 0), {}),
        (pm.float16, (72, 40, 88), (64, 16, 16), (1, 1), {"stages": 1}),
        (pm.float16, (264, 72, 96), (256, 64, 32), (0, 0), {}),
        (BF16, (131, 77, 203), (128, 64, 64), (0, 0), {}),
        (BF16, (40, 72, 104), (16, 32, 32), (0, 0), {}),
        (BF16, (40, 72, 104), (32, 64, 16), (0, 1), {"warps": 2}),
        (BF16, (9, 7, 5), (8, 8, 8), (0, 0), {}),
        (E4M3, (200, 136, 400), (128, 128, 128), (0, 1), {}),
        (pm.float8_e5m2, (80, 48, 112), (64, 32, 32), (0, 0), {}),
        (pm.float32, (131, 77, 203), (64, 128, 16), (0, 0), {}),
        (pm.float32, (136, 72, 200), (64, 32, 64), (1, 1), {}),
        (pm.float32, (20, 12, 24), (4, 8, 4), (0, 0), {"warps": 2}),
        (pm.float64, (72, 40, 88), (64, 32, 16), (0, 1), {}),
        (pm.float64, (40, 72, 50), (16, 32, 32), (1, 0), {"warps": 4}),
        (pm.int64, (20, 36, 70), (16, 32, 32), (0, 0), {}),
        (pm.int8, (33, 65, 70), (32, 32, 32), (1, 0), {}),
    ],
)
def test_a_product_is_exact(on, rng, dtype, shape, sizes, turned, options):
    (m, n, k), sizes = shape, fitting(*sizes)
    (a, x), (b, y) = map(small_integers, [rng] * 2, ((m, k), (k, n)), [dtype] * 2, turned)
    whole = pm.full((m + 1, n + 8), -1, pm.float32)
    kernel = wide_matmul if np.dtype(dtype).itemsize == 8 else matmul
    launch = on(kernel).tiles(-(-m // sizes[0]), -(-n // sizes[1]), **options)
    for _ in range(2):  # The second launch takes a route.
        launch(whole[:m, :n], a, b, *sizes)
    np.testing.assert_array_equal(
        whole.numpy(), np.pad(x @ y, ((0, 1), (0, 8)), constant_values=-1)
    )


@pytest.mark.parametrize(
    ("dtype", "shape", "sizes"),
    [
        (BF16, (200, 328), (128, 256, 32)),
        (pm.float16, (72, 40), (64, 32, 32)),
        (BF16, (40, 76), (32, 64, 32)),
    ],
)
def test_narrow_results_go_to_their_places(on, rng, dtype, shape, sizes):
    (m, n), sizes = shape, fitting(*sizes)
    (a, x), (b, y) = small_integers(rng, (m, 24), BF16), small_integers(rng, (24, n), BF16)
    whole = pm.full((m + 1, n + 8), -1, dtype)
    on(matmul).tiles(-(-m // sizes[0]), -(-n // sizes[1]))(whole[:m, :n], a, b, *sizes)
    np.testing.assert_array_equal(
        whole.numpy().astype(float), np.pad(x @ y, ((0, 1), (0, 8)), constant_values=-1)
    )


def test_one_launcher_follows_its_arrays_wherever_they_begin(on, rng):
    (a, x), (b, y) = (small_integers(rng, (80, 80), BF16) for _ in range(2))
    c, launch = pm.empty((64, 64), pm.float32), on(matmul).tiles(1, 1)
    for start in (0, 8, 16, 1):
        part = np.s_[start : start + 64, start : start + 64]
        launch(c, a[part], b[part], 64, 64, 32)
        np.testing.assert_array_equal(c.numpy(), x[part] @ y[part])
    launch(c, a[:64, :0], b[:0, :64], 64, 64, 32)
    assert not c.numpy().any()


def test_a_few_blocks_take_many_tiles_with_a_bias_and_an_activation(on, rng):
    a, b = (rng.normal(size=shape).astype(BF16) for shape in ((1160, 72), (72, 200)))
    bias, c = rng.normal(size=200).astype(np.float32), pm.empty((1160, 200), pm.float32)
    on(dense).tiles(3)(c, *map(pm.asarray, (a, b, bias)), gelu, *fitting(128, 64, 32))
    exact = np.vectorize(gelu)(a.astype(float) @ b.astype(float) + bias)
    np.testing.assert_allclose(c.numpy(), exact, atol=0.02)


@pytest.mark.parametrize(
    ("causal", "tokens", "features", "sizes"),
    [
        (False, 333, 128, (128, 128, 128)),
        (True, 333, 56, (64, 32, 64)),
        (True, 50, 21, (32, 16, 32)),
    ],
)
def test_attention_matches_float64(on, rng, causal, tokens, features, sizes):
    if "vulkan" in pm.device().name and sizes[2] > 64:
        sizes = 16, 16, sizes[2]
    hosts = rng.normal(size=(3, 2, tokens, features)).astype(BF16)
    out = pm.empty(hosts.shape[1:], pm.float32)
    launch = on(attention).tiles(-(-tokens // sizes[0]), 2)
    launch(out, *map(pm.asarray, hosts), causal, *sizes)
    np.testing.assert_allclose(out.numpy(), expected(*hosts.astype(float), causal), atol=0.01)


@pm.kernel
def square_twice(a, start):
    for _ in range(2):
        x = tile.load(a, (start, start), (64, 64))
        tile.store(a, (start, start), x @ tile.load(a, (start, start), (64, 64)) % 3)


@pm.kernel
def shifted(c, a, start):
    x = tile.load(a, (start, start), (64, 32))
    tile.store(c, (0, 0), x @ tile.load(a, (start, 0), (32, 64)))


def test_a_load_sees_the_store_before_it(on, rng):
    a, x = small_integers(rng, (64, 64), BF16)
    on(square_twice).tiles(1)(a, 0)
    np.testing.assert_array_equal(a.numpy().astype(float), np.linalg.matrix_power(x, 4) % 3)


def test_an_operand_may_begin_outside_its_array(on, rng):
    (a, x), c, launch = (
        small_integers(rng, (48, 40), BF16),
        pm.empty((64, 64), pm.float32),
        on(shifted).tiles(1),
    )
    padded = np.pad(x, 128)
    for start in (-8, -3, 16, 1 << 40):
        launch(c, a, start)
        at = 128 + min(start, 64)
        exact = padded[at : at + 64, at : at + 32] @ padded[at : at + 32, 128:192]
        np.testing.assert_array_equal(c.numpy(), exact)


@pytest.mark.parametrize(
    ("target", "present", "absent"),
    [
        ("cuda:sm_90", ["wgmma.mma_async", "cp.async.bulk.tensor.2d", "setmaxnreg"], "ldmatrix"),
        ("cuda:sm_80", ["mma.sync", "ldmatrix", "cp.async.cg", "mbarrier"], "wgmma"),
        ("cuda:sm_75", ["fma.rn.f32"], "mma."),
    ],
)
def test_each_gpu_gets_its_own_instructions_and_spills_nothing(target, present, absent):
    matrix = pm.ArraySpec(BF16, 2)
    compiled = matmul.compile(matrix, matrix, matrix, 128, 128, 32, target=target)
    assert all(x in compiled.assembly for x in present)
    assert absent not in compiled.assembly
    assert compiled.spill_bytes == 0


def test_deep_tiles_leave_mma_the_registers_for_its_sums():
    matrix, heads = pm.ArraySpec(BF16, 2), pm.ArraySpec(BF16, 3)
    product = matmul.compile(*[matrix] * 3, 128, 128, 64, target="cuda:sm_80")
    attended = attention.compile(*[heads] * 4, False, 128, 64, 128, target="cuda:sm_80")
    assert (product.spill_bytes, attended.spill_bytes) == (0, 0)


def test_a_product_too_wide_for_the_registers_of_many_warps_is_refused_with_its_numbers():
    matrices = [pm.ArraySpec(BF16, 2)] * 3
    assert "wgmma" in matmul.compile(*matrices, 256, 128, 16, warps=16).assembly
    with pytest.raises(pm.CompileError, match=r"\(256, 256\) .* of 512 threads"):
        matmul.compile(*matrices, 256, 256, 16, warps=16)


@pm.kernel
def rough(c, a, b):
    x, y = tile.load(a, (0, 0), (64, 32)), tile.load(b, (0, 0), (32, 32))
    tile.store(c, (0, 0), tile.dot(x, y, tf32=True))


@pytest.mark.parametrize("is_turned", [False, True])
def test_tf32_is_exact_on_small_integers(on, rng, is_turned):
    (a, x), c = small_integers(rng, (60, 32), pm.float32), pm.empty((60, 28), pm.float32)
    b, y = small_integers(rng, (32, 28), pm.float32, is_turned)
    on(rough).tiles(1)(c, a, b)
    np.testing.assert_array_equal(c.numpy(), x @ y)


@pm.kernel
def cubed(c, a):
    x = tile.load(a, (0, 0), (32, 32))
    tile.store(c, (0, 0), (x @ (x + 1)).T @ tile.load(a, (0, 0), (32, 32)).T)


@pytest.mark.parametrize("dtype", [pm.float32, pm.float64, pm.int32])
def test_wide_operands_may_be_computed(on, rng, dtype):
    (a, x), c = small_integers(rng, (32, 32), dtype), pm.empty((32, 32), dtype)
    on(cubed).tiles(1)(c, a)
    np.testing.assert_array_equal(c.numpy(), (x @ (x + 1)).T @ x.T)


@pytest.mark.parametrize(("target", "shape"), [("cuda:sm_80", "m8n8k4"), ("cuda:sm_90", "m16n8k8")])
def test_float64_goes_to_the_tensor_cores(target, shape):
    matrix = pm.ArraySpec(pm.float64, 2)
    assert f"{shape}.row.col.f64" in cubed.compile(matrix, matrix, target=target).assembly


def test_unaligned_float32_is_loaded_ahead_singly_unless_rings_do_not_fit():
    odd = np.zeros((99, 99), np.float32)
    arguments = odd.copy(), odd, odd, 64, 64, 32
    assert "cp.async.ca" in matmul.compile(*arguments).assembly
    assert "cp.async" not in matmul.compile(*arguments, stages=16).assembly


def test_float32_stays_off_the_tensor_cores():
    matrix = pm.ArraySpec(pm.float32, 2)
    assert "mma" not in matmul.compile(matrix, matrix, matrix, 64, 64, 16).assembly
    for target in ("cuda:sm_80", "cuda:sm_90"):
        assert ".tf32.tf32" in rough.compile(matrix, matrix, matrix, target=target).assembly
