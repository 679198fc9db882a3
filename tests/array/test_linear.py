"""Products of matrices, vectors and tensors, against NumPy's."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice as pm
import pumice.array as xp
from pumice.array.operations.functional import sum_types
from pumice.array.products import tilings
from pumice.array.products.complexes import by_real_tiles
from pumice.array.products.stacks import Product, stacked
from pumice.array.products.tiled import by_tiles


def sample(rng, shape, dtype=np.float32):
    """Whole numbers, so that the order of a sum does not matter."""
    values = rng.integers(-9, 10, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.integers(-9, 10, shape)
    return (values > 5 if dtype is np.bool_ else values).astype(dtype)


def agree(name, a, b, **options):
    found = getattr(xp, name)(pm.asarray(a), pm.asarray(b), **options)
    assert_array_equal(found.numpy(), np.asarray(getattr(np, name)(a, b, **options)), strict=True)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((33, 300), (300, 35)),
        ((2, 1, 5, 3), (3, 3, 6)),
        ((4, 100), (100, 5)),
        ((7,), (7,)),
        ((7,), (2, 7, 5)),
        ((2, 5, 7), (7,)),
        ((5, 0), (0, 6)),
        ((0, 5, 3), (3, 6)),
        ((3, 1, 4), (4, 6)),
        ((5, 4), (3, 4, 1)),
        ((9, 1), (1, 7)),
        ((2, 19, 20), (2, 20, 33)),
        ((2, 301, 3), (2, 3, 4)),
        ((3, 2), (2, 300)),
        ((300, 4), (4,)),
    ],
)
def test_matmul_takes_batches_and_vectors(device, rng, left, right):
    agree("matmul", sample(rng, left), sample(rng, right))


@pytest.mark.parametrize(
    ("first", "second"),
    [(np.bool_, np.bool_), (np.int8, np.int8), (np.uint8, np.float16), (np.float64, np.complex64)],
)
def test_matmul_promotes_and_wraps_as_numpy_does(device, rng, first, second):
    for height in (1, 6):
        agree("matmul", sample(rng, (height, 9), first), sample(rng, (9, 5), second))


def test_matmul_reads_views_and_adds_narrow_floats_in_float32(device):
    ones = pm.full((1024, 64), 1, pm.bfloat16)
    found = xp.matrix_transpose(ones) @ ones[::-1, ::2]
    assert_array_equal(found.numpy(), np.full((64, 32), 1024, pm.bfloat16), strict=True)


@pytest.mark.parametrize("axes", [0, 1, ((0, -1), (2, 0)), (1, 1)])
def test_tensordot_contracts_pairs_of_axes(device, rng, axes):
    agree("tensordot", sample(rng, (2, 3, 4)), sample(rng, (4, 3, 2)), axes=axes)


def test_vecdot_conjugates_its_first_operand_and_broadcasts(device, rng):
    agree(
        "vecdot", sample(rng, (2, 5, 1), np.complex64), sample(rng, (5, 3), np.complex64), axis=-2
    )


def test_shapes_and_devices_that_do_not_match_are_named(device):
    x = pm.zeros((2, 3))
    for text, call in [
        (r"\(2, 3\) and \(1, 3\)", lambda: x @ x[:1]),
        (r"\(2, 3\) and \(\)", lambda: xp.matmul(x, x[0, 0])),
        (r"\(2, 1, 1\) and \(3, 1, 1\)", lambda: pm.zeros((2, 1, 1)) @ pm.zeros((3, 1, 1))),
        (r"\(2, 3\) and \(3, 2\)", lambda: xp.tensordot(x, x.T)),
        (r"\(2, 3\) and \(2, 1\)", lambda: xp.vecdot(x, x[:, :1])),
        (r"\(3,\)", lambda: xp.matrix_transpose(x[0])),
        ("debug", lambda: x @ pm.zeros(3, device="debug")),
    ]:
        with pytest.raises(ValueError, match=text):
            call()


@pytest.mark.parametrize(
    ("dtypes", "left", "right"),
    [
        ((pm.float32, pm.float32), (2, 1, 70, 33), (3, 33, 130)),
        ((pm.bfloat16, pm.bfloat16), (3, 136, 72), (72, 64)),
        ((pm.float8_e4m3fn, pm.float8_e4m3fn), (64, 16), (16, 80)),
        ((pm.int8, pm.float16), (50, 9), (9, 50)),
    ],
)
def test_floats_of_every_width_multiply_either_way_round(device, rng, dtypes, left, right):
    a, b = (
        rng.integers(-1, 2, n).astype(dtype) for n, dtype in zip((left, right), dtypes, strict=True)
    )
    exact = a.astype(float) @ b.astype(float)
    for y in (pm.asarray(b), pm.asarray(b.swapaxes(-1, -2).copy()).mT):
        found = pm.asarray(a) @ y
        assert found.dtype == dtypes[1]
        np.testing.assert_array_equal(found.numpy().astype(float), exact)


def test_float32_keeps_all_its_bits_unless_tf32_is_asked_for(device, rng):
    a, unit = rng.normal(size=(72, 64)).astype(np.float32), np.eye(64, dtype=np.float32)
    x, y = pm.asarray(a), pm.asarray(unit)
    np.testing.assert_array_equal((x @ y).numpy(), a)
    np.testing.assert_allclose(pm.array.matmul(x, y, tf32=True).numpy(), a, rtol=2**-10)


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.complex64])
def test_a_long_depth_is_cut_into_pieces_and_a_rest(device, rng, dtype):
    agree("matmul", sample(rng, (2, 7, 1100), dtype), sample(rng, (2, 1100, 6), dtype))


def test_a_long_depth_is_added_up_accurately_and_repeats_its_bits(device):
    a = pm.full((1 << 17, 8), 0.1, pm.float32)
    first, *others = ((a.T @ a).numpy() for _ in range(3))
    np.testing.assert_allclose(first, float(np.float32(0.1)) ** 2 * len(a), rtol=1e-5)
    assert all(np.array_equal(first, x) for x in others)


def test_matmul_takes_reversed_strided_and_broadcast_operands(device, rng):
    a, b = sample(rng, (3, 40, 70), np.float64), sample(rng, (140, 1), np.float64)
    x, y = pm.asarray(a), xp.broadcast_to(pm.asarray(b), (140, 50))
    for key in (np.s_[0, ::-1], np.s_[:, :30]):  # The second batch cannot become rows.
        assert_array_equal((x[key] @ y[::2]).numpy(), a[key] @ np.tile(b[::2], 50))


def test_a_product_joins_graphs_and_fused_functions(device, rng):
    a = sample(rng, (150, 150))
    x, fused = pm.asarray(a), pm.fuse(lambda x: (x + 1) @ x.T - 2)
    for _ in range(3):
        assert_array_equal(fused(x).numpy(), (a + 1) @ a.T - 2)
    with device.stream().capture() as graph:
        squared = x @ x
    x[...] = 2 * a
    graph.replay()
    assert_array_equal(squared.numpy(), 4 * a @ a)


def test_the_debug_device_multiplies_with_kernels(rng):
    with pm.device("debug"):
        agree("matmul", sample(rng, (17, 16)), sample(rng, (16, 17)))


def product_of(rng, dtype, batch, height, width, depth, turned="", tf32=False):
    """A `Product` whose operands in `turned` lie by columns, and its exact result."""

    def operand(name, *shape):
        wide = np.complex128 if np.dtype(dtype).kind == "c" else np.float64
        host = (sample(rng, (*batch, *shape), wide) / 8).round()
        x = host.astype(dtype)
        return pm.asarray(x.mT.copy()).mT if name in turned else pm.asarray(x), host

    (a, x), (b, y), dtype = operand("a", height, depth), operand("b", depth, width), np.dtype(dtype)
    return Product(*stacked(a, b, batch), *sum_types(dtype), tf32), (x @ y).astype(dtype)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def with_tiles(request):
    """Only a GPU chooses these methods, but the CPU can run them too."""
    with pm.device(request.param):
        yield


@pytest.mark.parametrize(
    ("dtype", "shape", "turned"),
    [
        (pm.float32, ((2,), 37, 50, 33), "b"),
        (pm.float64, ((), 20, 9, 5001), "a"),
        (pm.bfloat16, ((), 523, 531, 67), "a"),
    ],
)
def test_tiles_take_batches_long_depths_and_unaligned_rows(with_tiles, rng, dtype, shape, turned):
    product, exact = product_of(rng, dtype, *shape, turned)
    assert_array_equal(by_tiles(product).numpy(), exact, strict=True)


def test_tiles_take_an_operand_of_another_dtype(with_tiles, rng):
    product, exact = product_of(rng, np.float32, (), 37, 50, 33, "b")
    mixed = replace(product, b=xp.astype(product.b.mT, pm.int8).mT)
    assert_array_equal(by_tiles(mixed).numpy(), exact, strict=True)


@pytest.mark.parametrize(
    ("shape", "turned"),
    [(((2,), 90, 7, 9), "ab"), (((), 5, 33, 70), ""), (((), 5, 33, 70), "b")],
    ids=["right", "result", "left"],
)
def test_a_complex_product_becomes_a_real_one(with_tiles, rng, shape, turned):
    product, exact = product_of(rng, np.complex64, *shape, turned)
    assert_array_equal(by_real_tiles(product).numpy(), exact, strict=True)


@pytest.mark.gpu
@pytest.mark.parametrize("number", range(11))
@pytest.mark.parametrize("kind", ["float8_e4m3fn", "float16", "tf32", "float32", "float64"])
def test_every_tiling_is_exact(rng, monkeypatch, kind, number):
    dtype, tf32 = np.dtype(pm.float32 if kind == "tf32" else getattr(pm, kind)), kind == "tf32"
    with pm.device("cuda") as device:
        usable = list(tilings.tilings_for(dtype.itemsize, tf32, device.max_shared_bytes))
        monkeypatch.setattr(tilings, "tilings_for", lambda *_: [usable[number % len(usable)]])
        monkeypatch.setattr(tilings, "quickest", tilings.quickest.__wrapped__)
        # The last gives each block many tiles, so that loads run beside the stores of others.
        for *shape, turned in (
            ((), 272, 304, 1200, "b"),
            ((3,), 133, 67, 45, "a"),
            ((), 2048, 2048, 160, "b"),
        ):
            product, exact = product_of(rng, dtype, *shape, turned, tf32)
            found = by_tiles(product).numpy()
            assert_array_equal(found.astype(float), exact.astype(float))
