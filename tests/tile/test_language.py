"""What a kernel on tiles can say besides products, and what it is refused."""

import numpy as np
import pytest

import pumice as pm
from examples.tile_matmul import matmul
from pumice import ir, tile

MATRIX = pm.ArraySpec(pm.float32, 2)
HOSTS = ["cpu", "debug"]


@pm.kernel
def normalise(out, sums, x, R: pm.Const[int], C: pm.Const[int]):
    first = pm.block_idx.x * R
    rows = tile.load(x, (first, 0), (R, C), fill=-np.inf)
    weights = np.exp(rows - tile.max(rows, 1, keepdims=True))
    tile.store(out, (0, first), (weights / tile.sum(weights, 1)[:, None]).T)
    inside = first + tile.arange(R)[:, None] < len(x)
    tile.store(sums, (pm.block_idx.x, 0), tile.sum(tile.where(inside, rows, 0), 0))


@pytest.mark.parametrize(("rows", "warps"), [(1, 1), (8, None), (32, 8)])
def test_rows_and_columns_reduce_and_broadcast_at_ragged_edges(device, rng, rows, warps):
    x, blocks = rng.normal(size=(37, 50)).astype(np.float32), -(-37 // rows)
    out, sums = pm.empty((50, 37), pm.float32), pm.empty((blocks, 50), pm.float32)
    normalise.tiles(blocks, warps=warps)(out, sums, pm.asarray(x), rows, 64)
    np.testing.assert_allclose(out.numpy().T, np.exp(x) / np.exp(x).sum(1)[:, None], rtol=1e-5)
    np.testing.assert_allclose(sums.numpy().sum(0), x.sum(0), atol=1e-5)


@pm.kernel
def rotate(x, total, rounds):
    a, b = tile.load(x, 0, 64), tile.load(x, 64, 64)
    for _ in range(rounds):
        a, b = b, a + b
    tile.store(x, 0, a)
    pm.atomic.add(total, 0, tile.sum(b))


def test_a_loop_swaps_tiles_and_a_single_number_is_added_once(device):
    host, total = np.arange(128, dtype=np.int32), pm.zeros(1, pm.int32)
    x, (a, b) = pm.asarray(host), host.reshape(2, 64)
    rotate.tiles(1, warps=2)(x, total, 3)
    np.testing.assert_array_equal(x.numpy()[:64], a + 2 * b)
    assert total.numpy()[0] == (2 * a + 3 * b).sum()


@pm.kernel
def square_if_large(out, x):
    own = tile.load(x, (0, 0), (32, 32))
    if tile.max(own) > 2 and tile.max(own != 0):
        tile.store(out, (0, 0), own @ own)


@pytest.mark.parametrize("value", [2, 3])
def test_a_number_from_a_tile_steers_the_whole_block(device, value):
    x, out = pm.full((32, 32), value, pm.bfloat16), pm.zeros((32, 32), pm.float32)
    square_if_large.tiles(1)(out, x)
    assert np.all(out.numpy() == (288 if value == 3 else 0))
    assert square_if_large.compile(out, x, target="cuda:sm_90").binary


def test_the_builder_has_tiles(device, rng):
    b = ir.KernelBuilder("gram")
    out, x = (b.array(name, pm.float32, ndim=2) for name in ("out", "x"))
    rows = b.call(tile.load, x, (0, 0), (16, 8))
    b.call(tile.store, out, (0, 0), rows @ rows.T + 1)
    host, found = rng.integers(-4, 5, (9, 5)).astype(np.float32), pm.empty((9, 9), pm.float32)
    b.build().tiles(1)(found, pm.asarray(host))
    np.testing.assert_array_equal(found.numpy(), host @ host.T + 1)


def test_the_text_of_a_kernel_on_tiles_runs(device, rng):
    text = matmul.compile(MATRIX, MATRIX, MATRIX, 16, 16, 8, target="cpu").stages[0][1]
    host, c = rng.integers(-4, 5, (20, 20)).astype(np.float32), pm.empty((20, 20), pm.float32)
    ir.load(text).tiles(2, 2)(c, pm.asarray(host), pm.asarray(host))
    np.testing.assert_array_equal(c.numpy(), host @ host)


def _of(x, shape):
    return tile.load(x, (0, 0), shape)


@pytest.mark.parametrize(
    ("body", "code", "message"),
    [
        (lambda x: _of(x, (48, 16)), "shape", r"power of two, unlike those of \(48, 16\)"),
        (lambda x: _of(x, (512, 256)), "shape", "at most 65536 elements.* makes 131072"),
        (lambda x: _of(x, (16, 8)) @ _of(x, (16, 8)), "shape", r"\(16, 8\) and \(16, 8\)"),
        (lambda x: _of(x, (16, 8)) + _of(x, (8, 8)), "shape", r"\(16, 8\) and \(8, 8\) do not"),
        (lambda x: np.matmul(_of(x, (4, 8)), _of(x, (4, 8))), "shape", r"\(4, 8\) and \(4, 8\)"),
        (lambda x: _of(x, (8, 8)) if _of(x, (8, 8)) > 0 else 0, "type", "use `tile.where`"),
        (lambda x: pm.atomic.add(x, (0, 0), _of(x, (8, 8))), "type", "numbers, not a tile"),
        (lambda x: tile.zeros((8, 8), pm.complex64), "type", r"needed, not complex64 \["),
        (lambda x: sum(_of(x, (8, 8))), "type", "use `tile.sum`"),
        (lambda x: tile.load(x, 0, 8), "rank", "2 axes gets 1 indices"),
        (lambda x: tile.sum(_of(x, (8, 8)), 2), "rank", "no axis 2"),
        (lambda x: _of(x, (8, 8)) + pm.thread_idx.x, "launch-form", "compiler picks threads"),
        (lambda x: _of(x, (128, 512)) @ _of(x, (512, 128)), "shared-memory-limit", "524288 bytes"),
    ],
)
def test_a_refusal_gives_the_numbers(body, code, message):
    @pm.kernel
    def bad(x):
        tile.store(x, (0, 0), body(x))

    with pytest.raises(pm.CompileError, match=message) as caught:
        bad.compile(MATRIX)
    assert caught.value.diagnostics[0].code == code


def test_a_tile_must_fit_the_registers_of_its_warps():
    with pytest.raises(pm.CompileError, match="each of 32 threads 512 elements"):
        matmul.compile(MATRIX, MATRIX, MATRIX, 128, 128, 8, warps=1)


def test_tiles_need_their_own_form_of_launch():
    x = np.zeros((8, 8), np.float32)
    with pytest.raises(pm.CompileError, match="a tile needs a block that runs as one"):
        matmul[1, 32](x, x, x, 8, 8, 8)
    with pytest.raises(pm.LaunchError, match="`warps` must be one of"):
        matmul.tiles(1, warps=3)


@pytest.mark.parametrize("device", HOSTS)
def test_a_function_of_elements_writes_only_local_arrays_of_its_own(device):
    def doubled(x, scratch):
        own = pm.local(1, pm.int64) if scratch is None else scratch
        own[0] += 2 * x
        return own[0]

    @pm.kernel
    def double(out, is_shared: pm.Const[bool]):
        scratch = pm.local(1, pm.int64) if is_shared else None
        tile.store(out, 0, tile.map(lambda x: doubled(x, scratch), tile.arange(64)))

    launch, out = double.tiles(1, device=device), np.zeros(64, np.int64)
    launch(out, False)
    np.testing.assert_array_equal(out, 2 * np.arange(64))
    with pytest.raises(pm.CompileError, match="elements cannot write"):
        launch(out, True)


@pm.kernel
def fold_rows(out, x, start, step):
    total = start()
    for row in range(len(x)):
        total = step(total, tile.load(x, (row, 0), (1, 8)))
    tile.store(out, (0, 0), total)


@pytest.mark.parametrize("start", [lambda: 0.0, lambda: tile.full((1, 8), 0.0)])
def test_only_a_sum_must_not_start_from_plain_numbers_and_go_on_in_a_narrow_type(rng, start):
    x, out = rng.integers(1, 99, (500, 8)).astype(pm.bfloat16), np.zeros((1, 8), np.float32)
    with pytest.raises(pm.CompileError, match="would accumulate in bfloat16"):
        fold_rows.tiles(1)(out, x, start, lambda total, row: ((total + row).T + 0).T)
    fold_rows.tiles(1)(out, x, start, np.maximum)
    np.testing.assert_array_equal(out[0], x.max(0).astype(np.float32))


def test_an_index_that_int64_cannot_hold_is_past_the_edge(device):
    @pm.kernel
    def far(out, x, start):
        tile.store(out, 0, tile.load(x, start, 8, fill=1) + tile.load(x, 1 << 64, 8, fill=2))

    x, out = pm.full(8, 50, pm.int32), pm.empty(8, pm.int32)
    for start, wanted in ((2**64 - 1, [3] * 8), (6, [52] * 2 + [3] * 6)):
        far.tiles(1)(out, x, pm.uint64(start))
        assert out.numpy().tolist() == wanted


def test_conversions_and_random_numbers_apply_to_each_element(device, rng):
    def noisy(x, counter):
        return pm.convert(x, pm.int8, "down", saturate=True) + pm.random.uniform(7, counter)

    @pm.kernel
    def by_tiles(out, x):
        tile.store(out, 0, noisy(tile.load(x, 0, 64), tile.arange(64)))

    @pm.kernel
    def by_items(out, x):
        i = pm.global_id()
        out[i] = noisy(x[i], i)

    x = pm.asarray(rng.normal(0, 100, 50).astype(np.float32))
    found, wanted = pm.zeros(50, pm.float32), pm.zeros(50, pm.float32)
    by_tiles.tiles(1)(found, x)
    by_items.over(50)(wanted, x)
    np.testing.assert_array_equal(found.numpy(), wanted.numpy())


@pytest.mark.parametrize("device", HOSTS)
@pytest.mark.parametrize("body", [lambda x: x.sum(0), lambda x: np.sum(x)])
def test_numpy_s_sum_of_a_tile_points_to_ours(device, body):
    @pm.kernel
    def bad(x):
        tile.store(x, (0, 0), body(_of(x, (8, 8))))

    with pytest.raises(pm.CompileError, match=r"help: use `tile\.sum"):
        bad.tiles(1, device=device)(np.zeros((8, 8), np.float32))


def test_the_length_of_a_tile_is_a_constant_as_its_shape_is(device):
    @pm.kernel
    def measure(out, x):
        block = _of(x, (4, 8))
        tile.store(out, 0, tile.full(len(block), len(block.T)))

    out = pm.zeros(5, pm.int32)
    measure.tiles(1)(out, pm.zeros((2, 2), pm.float32))
    assert out.tolist() == [8, 8, 8, 8, 0]
