"""`pm.warp.match_any` and `pm.warp.barrier`."""

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from tests.devices import WITH_DEBUG

BLOCKS = pytest.mark.parametrize("block", [(64, 1), (45, 1), (5, 9)], ids=str)


def thread():
    return pm.thread_idx.y * pm.block_dim.x + pm.thread_idx.x


def matches(values, size):
    def same(a, b):
        return np.all((a == b) | ((a != a) & (b != b)))

    return [
        sum(1 << k for k, y in enumerate(values[t - t % size :][:size]) if same(x, y))
        for t, x in enumerate(values)
    ]


@WITH_DEBUG
@BLOCKS
def test_match_any_gives_the_lanes_with_an_equal_value(device, block, rng):
    @pm.kernel
    def match(out, wide, small, real, half):
        t = thread()
        out[0, t] = pm.warp.match_any(wide[t])
        out[1, t] = pm.warp.match_any(small[t])
        out[2, t] = pm.warp.match_any(small[t] < 0)
        out[3, t] = pm.warp.match_any(real[t])
        out[4, t] = pm.warp.match_any(half[t])
        out[5, t] = pm.warp.match_any((small[t], pm.complex64(real[t], 1)))
        out[6, t] = pm.warp.match_any(7)

    n = block[0] * block[1]
    wide, small = rng.integers(0, 3, n) << 40, rng.integers(-2, 2, n, np.int8)
    real = rng.choice(np.array([0.0, -0.0, np.nan, -np.nan, 1, np.inf], np.float32), n)
    match[1, block](out := np.zeros((7, n), np.uint64), wide, small, real, real.astype(np.float16))
    keys = wide, small, small < 0, real, real, np.stack([small, real], 1), np.zeros(n)
    assert out.tolist() == [matches(x, device.warp_size) for x in keys]


def test_cuda_matches_with_one_instruction():
    @pm.kernel
    def match(out, x):
        out[thread()] = pm.warp.match_any(x[thread()])

    code = match.compile(pm.ArraySpec(pm.uint64), pm.ArraySpec(pm.float64), block=32).assembly
    assert code.count("match.any.sync.b64") == 1
    assert "shfl" not in code


@WITH_DEBUG
@BLOCKS
def test_a_warp_barrier_shows_each_lane_what_the_others_wrote(device, block):
    @pm.kernel
    def rotate(out, x):
        t, n, s = thread(), pm.block_dim.x * pm.block_dim.y, pm.shared(64, pm.int32)
        first = t - pm.warp.lane()
        neighbour = first + (t - first + 1) % min(pm.warp.size, n - first)
        s[t] = t
        for _ in range(t // pm.warp.size + 1):  # Each warp has its own number of trips.
            pm.warp.barrier()
            seen = s[neighbour] + x[neighbour]
            pm.warp.barrier()
            s[t], x[t] = seen, x[t] + 1
        pm.barrier()
        out[t] = s[n - 1 - t]

    n, size = block[0] * block[1], device.warp_size
    rotate[1, block](out := np.zeros(n, np.int32), np.zeros(n, np.int32))
    warps = (np.arange(first, min(first + size, n)) for first in range(0, n, size))
    expected = [np.roll(x, -k - 1) + k * (k + 1) // 2 for k, x in enumerate(warps)]
    assert out[::-1].tolist() == np.concatenate(expected).tolist()


def test_a_warp_barrier_orders_nothing_between_warps():
    @pm.kernel
    def swap(out, distance):
        t, s = thread(), pm.shared(64, pm.int32)
        s[t] = t
        pm.warp.barrier()
        out[t] = s[t ^ distance]

    launch, out = swap.configure(1, 64, device="debug"), np.zeros(64, np.int32)
    launch(out, 31)
    with pytest.raises(pm.KernelError, match="data race"):
        launch(out, 32)


def test_the_whole_warp_must_reach_them():
    @pm.kernel
    def halves(out):
        if thread() < 16:
            pm.warp.barrier()
            out[thread()] = pm.warp.match_any(thread())

    with pytest.raises(pm.CompileError, match="every thread of the warp") as caught:
        halves[1, 32](np.zeros(32, np.uint64))
    first = halves.__wrapped__.__code__.co_firstlineno
    found = [(x.code, x.line - first) for x in caught.value.diagnostics]
    assert found == [("divergent-barrier", 3), ("divergent-collective", 4)]


def test_the_builder_and_its_text_have_them(device):
    b = ir.KernelBuilder("match")
    out, t = b.array("out", pm.uint64), b.thread_idx.x
    b.warp.barrier()
    out[t] = b.warp.match_any(t % 3)
    compiled = b.build().compile(pm.ArraySpec(pm.uint64), block=32, target=device.target)
    ir.load(compiled.stages[0][1])[1, 32](result := np.zeros(32, np.uint64))
    assert result.tolist() == matches(np.arange(32) % 3, device.warp_size)
