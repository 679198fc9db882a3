"""Threads meet at collectives, which combine their values in the order that the language fixes."""

import operator

import numpy as np
import pytest

import pumice as pm

THREADS = 70


def each_thread(function, x, dtype=None):
    @pm.kernel
    def apply(out, x):
        out[pm.thread_idx.x] = function(x[pm.thread_idx.x])

    out = np.zeros(len(x), dtype or x.dtype)
    apply[1, len(x)](out, x)
    return out


def tree(x):
    half = 1 << (len(x) - 1).bit_length() >> 1
    return tree(x[:half]) + tree(x[half:]) if half else x[0]


def test_a_sum_is_a_tree_in_each_warp_and_then_runs_left_to_right(rng):
    x = rng.normal(size=THREADS).astype(np.float32)
    totals = [tree(x[start : start + 32]) for start in (0, 32, 64)]
    assert each_thread(pm.warp.sum, x).tolist() == np.repeat(totals, 32)[:THREADS].tolist()
    assert set(each_thread(pm.block.sum, x)) == {totals[0] + totals[1] + totals[2]}


@pytest.mark.parametrize(("dtype", "item"), [(bool, 1), (np.int8, 100), (pm.bfloat16, 129)])
def test_narrow_types_are_summed_in_32_bits(dtype, item):
    assert set(each_thread(pm.block.sum, np.full(THREADS, item, dtype), int)) == {item * THREADS}


def test_a_maximum_is_nan_if_any_thread_has_one():
    assert np.isnan(each_thread(pm.block.max, np.array([1, np.nan, 2]))).all()
    assert each_thread(pm.warp.min, np.array([3, 1, 2])).tolist() == [1, 1, 1]


def test_a_scan_keeps_the_order_of_an_operation_that_does_not_commute(rng):
    def then(f, g):
        return f[0] * g[0] % 101, (f[1] * g[0] + g[1]) % 101

    x, expected, so_far = rng.integers(1, 100, THREADS), [], (1, 5)
    for item in x:
        expected.append(so_far[1])
        so_far = then(so_far, (item, 1))
    scanned = each_thread(lambda v: pm.block.scan((v, 1), then, exclusive=True, init=(1, 5))[1], x)
    assert scanned.tolist() == expected
    assert set(each_thread(lambda v: then((1, 5), pm.block.reduce((v, 1), then))[1], x)) == {
        so_far[1]
    }


def test_a_sum_needs_no_init_to_be_exclusive(rng):
    x = rng.integers(0, 100, THREADS, np.uint8)
    before = each_thread(lambda v: pm.block.scan(v, operator.add, exclusive=True), x, int)
    assert before.tolist() == (x.cumsum() - x).tolist()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda v: pm.warp.shuffle(v, 33), [*[1] * 32, 33, 33, 33]),
        (lambda v: pm.warp.shuffle_xor(v, 1), [*(k ^ 1 for k in range(34)), 34]),
        (lambda v: pm.warp.shuffle_up(v, 1), [0, *range(31), 32, 32, 33]),
        (lambda v: pm.warp.shuffle_down(v, 2), [*range(2, 32), 30, 31, 34, 33, 34]),
        (lambda v: pm.warp.ballot(v % 2 == 0), [*[0x55555555] * 32, 5, 5, 5]),
        (lambda v: pm.warp.any(v == 33) + 2 * pm.warp.all(v < 33), [*[2] * 32, 1, 1, 1]),
        (lambda v: pm.warp.sum(1) if pm.thread_idx.x // 32 else -1, [*[-1] * 32, 3, 3, 3]),
    ],
)
def test_warp_operations_work_in_a_last_partial_warp(function, expected):
    assert each_thread(function, np.arange(35)).tolist() == expected


def test_an_atomic_casts_its_value_and_keeps_the_old_one_unless_it_is_beaten():
    @pm.kernel
    def update(whole, real):
        whole[1] = pm.atomic.add(whole, 0, 2.9)
        pm.atomic.min(real, 0, np.nan)
        pm.atomic.max(real, -1, 5)

    whole, real = np.int32([1, 0]), np.float32([1, np.nan])
    update.over(1)(whole, real)
    assert whole.tolist() == [3, 1]
    np.testing.assert_array_equal(real, [1, np.nan])


def test_the_blocks_of_a_cluster_reach_each_others_shared_memory():
    @pm.kernel
    def rotate(out, waits: pm.Const[bool]):
        own = pm.shared(2, pm.int32)
        own[pm.thread_idx.x] = pm.global_id()
        pm.cluster.barrier() if waits else pm.barrier()
        other = pm.cluster.shared(own, (pm.cluster.rank() + 1) % pm.cluster.size())
        out[pm.global_id()] = other[pm.thread_idx.x]
        pm.cluster.barrier()

    out, launch = np.zeros(8), rotate.configure(4, 2, cluster=2)
    launch(out, True)
    assert out.tolist() == [2, 3, 0, 1, 6, 7, 4, 5]
    with pytest.raises(pm.KernelError, match="data race"):
        launch(out, False)
