"""A fused function keeps its order on memory that NumPy, another library or a thread can see."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp


@pm.kernel
def double(x):
    x[pm.global_id()] *= 2


def test_a_launch_on_numpy_follows_an_update_of_the_same_memory():
    @pm.fuse
    def step(x, host):
        x += 1
        double.over(3)(host)
        return x * 10

    host = np.ones(3)
    x = pm.asarray(host, copy=False)
    for expected in (4, 10, 22):
        assert step(x, host).tolist() == [10 * expected] * 3
        assert host.tolist() == [expected] * 3


@pytest.mark.parametrize("is_mapped", [False, True])
def test_each_batch_of_a_buffer_is_seen(device, is_mapped):
    @pm.fuse
    def total_of(batches):
        staging = pm.empty(3, pm.int32, mapped=True) if is_mapped else pm.pinned(3, pm.int32)
        view, total = staging.numpy(), xp.zeros(3, pm.int32)
        for batch in batches:
            view[:] = batch
            total += staging
            if is_mapped:  # whose order with the host is the user's to keep, as it is unfused
                device.default_stream.record().synchronize()
        return total

    assert total_of([1, 2, 3]).tolist() == [6, 6, 6]


def test_memory_that_is_shared_midway_is_ordered_on_both_sides(device):
    def run(x):
        before = x + 1
        x *= 2
        view = x.numpy()
        seen = view.tolist()
        view[:] = 5
        after = x + 1
        x += before
        return before.tolist(), seen, after.tolist(), view.tolist()

    for function in (run, pm.fuse(run)):
        x = pm.pinned(1, pm.int32)
        x[...] = 1
        assert function(x) == ([2], [2], [6], [7])


@pytest.mark.needs("memory that DLPack can share")
@pytest.mark.parametrize("is_ours", [False, True])
def test_torch_s_operations_keep_their_place(device, is_ours):
    torch = pytest.importorskip("torch")

    @pm.fuse
    def run(x, tensor):
        first = x + 1
        tensor.mul_(10)
        x += 2
        return first, tensor.clone()

    if is_ours:
        tensor = torch.from_dlpack(x := xp.ones(2, pm.int32))
    else:
        x = pm.from_dlpack(tensor := torch.ones(2, dtype=torch.int32, device=device.name))
    first, seen = run(x, tensor)
    assert (first.tolist(), seen.tolist()) == ([2, 2], [12, 12])


def test_a_function_of_nothing_but_arrays_still_fuses_on_shared_memory(launches):
    @pm.fuse
    def step(x):
        x += 1
        x *= 2

    host = np.ones(3)
    x = pm.asarray(host, copy=False)
    for expected in (4, 10, 22):  # A replay, too, is complete when it returns.
        step(x)
        assert host.tolist() == [expected] * 3
    assert len(launches) == 3


def test_a_replay_is_right_for_two_names_of_one_memory():
    @pm.fuse
    def step(x, y):
        x += 1
        return y * 2

    hosts = np.ones(3), np.ones(3)
    x, y = (pm.asarray(host, copy=False) for host in hosts)
    assert [step(x, y).tolist() for _ in range(2)] == [[2, 2, 2]] * 2
    assert step(x, pm.asarray(hosts[0], copy=False)).tolist() == [8, 8, 8]


def test_another_thread_reads_and_writes_in_the_order_of_the_program(device):
    launch = double.over(3)

    @pm.fuse
    def run(x, pool):
        x += 1
        seen = pool.submit(x.tolist).result()
        old = x + 0
        x += 1
        pool.submit(launch, x).result()
        pool.submit(pm.fuse(lambda y: y.__iadd__(old)), x).result()
        return seen, old.tolist(), x.tolist()

    with ThreadPoolExecutor(1) as pool:
        for _ in range(3):  # The other thread has a fast path from the second time on.
            assert run(xp.ones(3, pm.int32), pool) == ([2] * 3, [2] * 3, [8] * 3)


def test_threads_that_take_turns_inside_fused_functions_lose_no_update(device):
    x, turn = xp.zeros(3, pm.int32), threading.Lock()

    @pm.fuse
    def count(x):
        for _ in range(2):
            with turn:
                x += 1

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, [x] * 60))
    assert x.tolist() == [120] * 3


def test_a_function_whose_result_is_unused_still_asserts(device):
    def positive(x):
        assert x > 0
        return x

    @pm.fuse
    def check(x):
        xp.map(positive, x)
        return x + 1

    assert check(xp.ones(3, pm.int32)).tolist() == [2, 2, 2]
    with pytest.raises(pm.KernelError):
        check(xp.zeros(3, pm.int32)).tolist()


def positive(x):
    assert x > 0
    return x


def test_a_fault_is_the_function_s_own_though_another_thread_set_the_work_off(device):
    def overwrite(x):
        x[...] = 1
        device.synchronize()

    @pm.fuse
    def step(x, pool):
        checked = pm.empty(3, pm.int32)
        checked[...] = xp.map(positive, x)
        return pool.submit(overwrite, x).exception()

    with ThreadPoolExecutor(1) as pool:
        assert step(pm.zeros(3, pm.int32), pool) is None
    with pytest.raises(pm.KernelError, match="x > 0"):
        device.default_stream.synchronize()
