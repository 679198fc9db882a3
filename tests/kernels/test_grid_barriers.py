"""`pm.grid.barrier()`, and the launches that it makes cooperative."""

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from tests.devices import WITH_DEBUG


@pm.kernel
def rotate(x, steps):
    i, n = pm.global_id(), pm.global_size()
    for _ in range(steps):
        taken = x[(i + pm.block_dim.x + 1) % n]
        pm.grid.barrier()
        x[i] = taken
        pm.grid.barrier()


def rotated(blocks, threads, steps):
    return np.roll(np.arange(blocks * threads), -steps * (threads + 1))


@WITH_DEBUG
def test_each_block_sees_what_the_others_wrote(device):
    for blocks, steps in (1, 2), (5, 0), (19, 3):
        x = pm.asarray(np.arange(blocks * 8))
        rotate[blocks, 8](x, steps)
        rotate[blocks, 8](x, 1)  # on the fast path
        assert (x.numpy() == rotated(blocks, 8, steps + 1)).all()


def test_as_many_blocks_as_fit_can_run_and_no_more(device):
    most = rotate.max_blocks(pm.zeros(256, pm.int64), 3, block=256)
    x = pm.asarray(np.arange(most * 256))
    rotate[most, 256](x, 3)
    # The widest grid gets a variant with wider indices, of which fewer blocks may fit.
    for grid, fit in (most + 1, most), ((most, 1, 2), most), ((2**31 - 1, 65535), r"\d+"):
        with pytest.raises(pm.LaunchError, match=f"holds {fit} of its blocks of 256 threads"):
            rotate[grid, 256](x, 1)
    assert (x.numpy() == rotated(most, 256, 3)).all()


def test_a_kernel_from_the_disk_is_still_cooperative(device, empty_cache):
    x = np.arange(5 * 8)
    most = rotate.max_blocks(x, 1, block=8)
    rotate[5, 8](x, 1)
    pm.cache.clear(disk=False)
    assert rotate.max_blocks(x, 1, block=8) == most
    rotate[5, 8](x, 1)
    assert (x == rotated(5, 8, 2)).all()


def test_a_method_knows_how_many_blocks_fit(device):
    class Mirror:
        def __init__(self):
            self.x = pm.asarray(np.arange(24))

        @pm.kernel
        def step(self):
            taken = self.x[self.x.size - 1 - pm.global_id()]
            pm.grid.barrier()
            self.x[pm.global_id()] = taken

    mirror = Mirror()
    mirror.step[min(mirror.step.max_blocks(block=8), 3), 8]()
    assert mirror.x.numpy().tolist() == list(range(24))[::-1]


def test_the_debug_device_has_a_limit_too():
    x = np.arange(33 * 256)
    assert rotate.max_blocks(x, 1, block=256, device="debug") == 32
    with pytest.raises(pm.LaunchError, match="holds 32 of its blocks"):
        rotate.configure(33, 256, device="debug")(x, 1)


def test_a_graph_replays_a_cooperative_launch(device):
    x = pm.asarray(np.arange(5 * 8))
    with device.stream().capture() as graph:
        rotate[5, 8](x, 2)
    for _ in range(3):
        graph.replay()
    assert (x.numpy() == rotated(5, 8, 6)).all()


@WITH_DEBUG
def test_everything_that_a_block_holds_outlasts_a_barrier(device):
    table = pm.constant(np.array([3, 5, 7], np.int32))

    @pm.kernel
    def hold(out, counts, x, skips):
        i, j, k = pm.global_ids()
        t = pm.thread_idx.y * 5 + pm.thread_idx.x
        shared, own = pm.shared(10, pm.int32), pm.local(3, pm.int32)
        shared[t], own[i % 3] = x[i, j, k], x[i, j, k]
        a, b, small, is_odd = x[i, j, k], np.int32(k), pm.float16(x[i, j, k]), x[i, j, k] % 2 == 1
        total = pm.block.sum(a)
        for trip in range(3):
            if trip == skips:
                continue
            for _ in range(trip + 1):
                pm.grid.barrier()
                a, b = b, a + table[trip]
            if trip == 0:
                total += pm.block.sum(1)
                pm.grid.barrier()
            else:
                pm.atomic.add(counts, t, 1)
        pm.grid.barrier()
        out[i, j, k] = a, b, small, is_odd, total, shared[9 - t], own[0] + own[1] + own[2]

    x = np.arange(10 * 4 * 3, dtype=np.int32).reshape(10, 4, 3)
    out, counts = np.zeros((*x.shape, 7), np.int32), np.zeros(10, np.int32)
    hold[(2, 2, 3), (5, 2)](out, counts, x, 1)
    a, b = x, np.broadcast_to(np.arange(3), x.shape)
    for step in 3, 7, 7, 7:
        a, b = b, a + step
    blocks = x.reshape(2, 5, 2, 2, 3)
    total = np.broadcast_to(blocks.sum((1, 3), keepdims=True) + 10, blocks.shape).reshape(x.shape)
    mirrored = blocks[:, ::-1, :, ::-1].reshape(x.shape)
    assert (out == np.stack([a, b, x, x % 2, total, mirrored, x], -1)).all()
    assert counts.tolist() == [12] * 10


@WITH_DEBUG
def test_two_arrays_may_change_places_between_barriers(device):
    @pm.kernel
    def shift(old, new, steps):
        i = pm.global_id()
        for _ in range(steps):
            new[i] = old[(i + 9) % old.size] + 1
            pm.grid.barrier()
            old, new = new, old

    shift[3, 8](np.arange(24), result := np.zeros(24, np.int64), 3)
    assert (result == np.roll(np.arange(24), -27) + 3).all()


def test_dynamic_shared_memory_outlasts_a_barrier(device):
    @pm.kernel
    def mirror(x):
        s, t = pm.dynamic_shared(pm.int32), pm.thread_idx.x
        s[t] = x[pm.global_id()]
        pm.grid.barrier()
        x[pm.global_size() - 1 - pm.global_id()] = s[t ^ 1]

    x = np.arange(4 * 32, dtype=np.int32)
    blocks = min(mirror.max_blocks(x, block=32, shared_bytes=128), 4)
    mirror.configure(blocks, 32, shared_bytes=128)(x)
    assert (x[: blocks * 32] == np.arange(blocks * 32)[::-1] ^ 1).all()


@pm.kernel
def spread(labels, changed, reach):
    """Give every element the least label, a few places at a time, until nothing changes."""
    i, trip = pm.global_id(), 0
    while True:
        least = min(labels[i], labels[max(i - reach, 0)])
        pm.grid.barrier()
        if least < labels[i]:
            labels[i] = least
            pm.atomic.store(changed, 0, trip + 1)
        pm.grid.barrier()
        trip += 1
        if changed[0] < trip:
            break


@WITH_DEBUG
def test_a_loop_may_run_until_memory_says_that_it_has_converged(device):
    labels, changed = np.arange(3 * 8), np.zeros(1, np.int32)
    spread[3, 8](labels, changed, 5)
    assert (labels.max(), changed[0]) == (0, 5)


@WITH_DEBUG
def test_a_sum_that_each_block_works_out_alike_may_end_a_loop(device):
    @pm.kernel
    def halve(x, partial):
        i, t, total = pm.global_id(), pm.thread_idx.x, np.int32(1000)
        while total > 100:
            x[i] //= 2
            own = pm.block.sum(x[i])
            pm.grid.barrier()
            if t == 0:
                partial[pm.block_idx.x] = own
            pm.grid.barrier()
            total = pm.block.sum(partial[t] if t < pm.grid_dim.x else 0)

    x = np.full(3 * 8, 100, np.int32)
    halve[3, 8](x, np.zeros(3, np.int32))
    assert x.tolist() == [3] * 24


@WITH_DEBUG
def test_a_fault_ends_a_launch_that_would_never_converge(device):
    @pm.kernel
    def forever(flag, x):
        while flag[0] == 0:
            pm.grid.barrier()
            x[pm.global_id()] = 1

    with pytest.raises(pm.KernelError, match="index 23 is out of range"):
        forever[3, 8](np.zeros(1, np.int32), np.zeros(23, np.int32))
    rotate[5, 8](x := np.arange(5 * 8), 1)
    assert (x == rotated(5, 8, 1)).all()


def test_blocks_that_a_race_has_parted_fault_and_do_not_wait(device):
    """A race cannot be made to happen, so this parts them in a way that `validate` would refuse."""

    @pm.kernel(pipeline=lambda passes: passes.without("validate"))
    def parted(x):
        while x[pm.block_idx.x] == 0:
            pm.grid.barrier()

    with pytest.raises(pm.KernelError, match="a block has finished without reaching"):
        parted[3, 8](np.array([0, 1, 0]))
    rotate[5, 8](x := np.arange(5 * 8), 1)
    assert (x == rotated(5, 8, 1)).all()


def test_the_debug_device_finds_a_race_that_a_missing_barrier_leaves():
    @pm.kernel
    def hasty(x):
        i = pm.global_id()
        pm.grid.barrier()
        taken = x[(i + 4) % 8]
        pm.barrier()
        x[i] = taken

    with pytest.raises(pm.KernelError, match="data race"):
        hasty.configure(2, 4, device="debug")(np.arange(8))


def by_block(x):
    return pm.block_idx.x


def by_atomic(x):
    return pm.atomic.load(x, 0)


def by_own_sum(x):
    return pm.block.sum(x[pm.global_id()])


def by_thread(x):
    return pm.thread_idx.x


@pytest.mark.parametrize("trips", [by_block, by_atomic, by_own_sum, by_thread])
def test_the_whole_grid_must_reach_it(trips):
    @pm.kernel
    def uneven(x):
        for _ in range(trips(x)):
            pm.grid.barrier()

    with pytest.raises(pm.CompileError, match="every thread of the grid") as caught:
        uneven[2, 4](np.arange(8))
    assert caught.value.diagnostics[0].code == "divergent-barrier"


def test_other_forms_of_launch_are_refused():
    @pm.kernel
    def wait(x):
        pm.grid.barrier()

    x = np.arange(8)
    with pytest.raises(pm.CompileError, match=r"(?s)no meaning under `over`.*kernel\.max_blocks"):
        wait.over(8)(x)
    with pytest.raises(pm.CompileError, match="in a launch with clusters"):
        wait.compile(x, block=4, cluster=2)
    with pytest.raises(pm.LaunchError, match="any grid will do"):
        pm.kernel(lambda x: None).max_blocks(x, block=4)


def test_the_builder_and_its_text_have_it(device):
    b = ir.KernelBuilder("mirror")
    x, i = b.array("x", pm.int64), b.global_id()
    taken = x[b.global_size() - 1 - i]
    b.grid.barrier()
    x[i] = taken
    text = b.build().compile(pm.ArraySpec(pm.int64), block=8, target="cpu").stages[0][1]
    ir.load(text)[3, 8](result := np.arange(24))
    assert result.tolist() == list(range(24))[::-1]
