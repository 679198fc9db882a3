"""`x[i, j]` is a value, which no later write changes, and `x[i, j, ...]` is the view."""

import gc
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp

POINT = np.dtype([("x", "f4"), ("y", "f4")])


@pm.kernel
def bump(x):
    x[pm.global_id()] += 10


@pm.kernel
def put(out, value):
    out[0] = value[()]


@pm.fuse
def fused_bump(x):
    x += 10


def vector():
    return pm.asarray([1, 2, 3], pm.int32)


def swap(a):
    a[0], a[2] = a[2], a[0]


@pytest.mark.parametrize("function", [swap, pm.fuse(swap)], ids=["plain", "fused"])
def test_a_swap_keeps_both(device, function):
    a = vector()
    for expected in ([3, 2, 1], [1, 2, 3], [3, 2, 1]):
        function(a)
        assert a.tolist() == expected


def replayer(x):
    with x.device.stream().capture() as graph:
        bump.over(3)(x)
    return graph.replay


def in_another_thread(function, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result()


WRITERS = {
    "launch": lambda x: lambda: bump.over(3)(x),
    "update": lambda x: lambda: x.__iadd__(10),
    "upload": lambda x: lambda: pm.copy(x, np.int32([7, 8, 9])),
    "indexed": lambda x: lambda: x.__setitem__([1], 0),
    "fused": lambda x: lambda: fused_bump(x),
    "graph": replayer,
    "thread": lambda x: lambda: in_another_thread(bump.over(3), x),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_no_writer_changes_a_value(device, writer):
    x = vector()
    write = WRITERS[writer](x)
    for _ in range(2):  # so that the third takes the fast path
        write()
    x[...] = [1, 2, 3]
    unused, used, read, view = x[1], x[1], x[1], x[1, ...]
    assert (int(used + 1), int(read)) == (3, 2)
    write()
    assert [int(unused), int(used), int(read)] == [2, 2, 2]
    assert int(view) == x.tolist()[1] != 2


@pytest.mark.parametrize("is_shared_first", [False, True])
@pytest.mark.parametrize("is_mapped", [False, True])
def test_numpy_does_not_change_a_value(device, is_mapped, is_shared_first):
    x = pm.empty(3, pm.int32, mapped=True) if is_mapped else pm.pinned(3, pm.int32)
    x[...] = [1, 2, 3]
    shared = x.numpy() if is_shared_first else None
    value = x[1]
    (x.numpy() if shared is None else shared)[:] = 0
    assert (int(value), int(value * 2), x.tolist()) == (2, 4, [0, 0, 0])


@pytest.mark.needs("memory that DLPack can share")
@pytest.mark.parametrize("is_shared_first", [False, True])
def test_torch_does_not_change_a_value_or_write_through_one(device, is_shared_first):
    torch = pytest.importorskip("torch")
    x = vector()
    shared = torch.from_dlpack(x) if is_shared_first else None
    value = x[1]
    (torch.from_dlpack(x) if shared is None else shared).zero_()
    torch.from_dlpack(value).zero_()
    assert (int(value), x.tolist()) == (2, [0, 0, 0])


def test_iteration_gives_each_element_as_it_is_then(device):
    def walk(x):
        seen = []
        for n, value in enumerate(x):
            x[n] = 0
            x[n + 1 :] += value
            seen.append(value)
        return [int(value) for value in seen]

    assert walk(vector()) == pm.fuse(walk)(vector()) == walk(np.int32([1, 2, 3])) == [1, 3, 7]


def test_equal_values_are_one_key(device):
    a = pm.asarray([1, 1, 2, np.nan], pm.float32)
    assert len(set(a)) == 3
    assert {1: "one", 2: "two"}[a[2]] == "two"
    nan = a[3]
    assert nan in {nan}
    assert len({a[0, ...], a[1, ...], a}) == 3


def test_many_values_survive_one_write(device, rng):
    expected = rng.integers(100, size=(3, 700), dtype=np.int32)
    x = pm.asarray(expected)
    values = [*x.T[::-1, 1], x[2, -1]]
    x[...] = -1
    assert [int(value) for value in values] == [*expected[1, ::-1], expected[2, -1]]


def test_a_value_cannot_be_written_and_an_update_gives_another(device):
    x = vector()
    value = total = x[0]
    total += 5
    x[2] += 1
    np.asarray(x[1])[...] = 0
    pm.asarray(x[1])[...] = 0
    with pytest.raises(pm.LaunchError, match=r"`x\[i, \.\.\.\]` is the view"):
        value[...] = 0
    with pytest.raises(pm.LaunchError, match="read-only"):
        put.over(1)(value[None], x[1])
    assert (int(value), int(total), x.tolist()) == (1, 6, [1, 2, 4])
    put.over(1)(x, x[2])
    view = x[1, ...]
    view += 5
    assert (x.tolist(), pickle.loads(pickle.dumps(x[1])).item()) == ([4, 7, 4], 7)


def test_dropping_a_value_runs_no_python_in_which_ctrl_c_would_be_ignored(device):
    x, events = vector(), []
    value = x[0]
    sys.setprofile(lambda _, event, __: events.append(event))
    del value
    sys.setprofile(None)
    assert "call" not in events
    for _ in range(20):
        x = x * x[0]
    assert len(device.tracker.postponed.borrowers) <= 1


def test_each_step_of_a_running_total_is_a_value(device):
    def totals(x):
        total, seen = x[0], []
        for value in x:
            total += value
            seen.append(total)
        total += x
        total += x
        return [int(value) for value in seen], total.tolist()

    expected = totals(np.int32([1, 2, 3]))
    assert totals(vector()) == pm.fuse(totals)(vector()) == expected == ([2, 4, 7], [9, 11, 13])


def test_a_record_is_a_view_and_its_fields_are_values(device):
    def change(points):
        point = points[0]
        old = point["x"]
        point["x"], point["y"] = point["y"], point["x"]
        points["y"] += 10
        return float(old), float(point["y"]), points.tolist()

    points = np.array([(1, 2), (3, 4)], POINT)
    assert change(pm.asarray(points)) == change(points) == (1, 11, [(2, 11), (3, 14)])


def test_a_value_outlasts_its_array_and_does_not_keep_its_memory(device, held):
    x, y = pm.full(1 << 16, 3, pm.int32), pm.full(1 << 16, 4, pm.int32)
    first, second = x[5], y[5]
    x.close()
    del y
    other = pm.zeros((), pm.int32)
    device.synchronize()
    gc.collect()
    assert held() < 1024
    assert (int(first), int(second + other)) == (3, 4)


def test_a_graph_takes_a_value_anew_only_if_it_was_taken_in_the_capture(device):
    x, out, stream = vector(), xp.zeros(2, pm.int32), device.stream()
    before = x[0]
    with stream.capture() as graph:
        inside = x[0]
        bump.over(3)(x)
        out[0], out[1] = before, inside
    graph.replay()
    graph.replay()
    assert (out.tolist(), x.tolist()) == ([1, 11], [21, 22, 23])


def test_a_value_carries_a_fault_to_its_reader_and_to_no_other_thread(device):
    @pm.kernel
    def beyond(out, index):
        out[0] = out[index]

    x, mine = vector(), vector()
    beyond.over(1)(x, 3)
    value = x[0]
    assert in_another_thread(lambda: pm.zeros(1, device=device).tolist()) == [0]
    with pytest.raises(pm.KernelError):
        in_another_thread(int, value)
    with pytest.raises(pm.KernelError):
        mine.tolist()


def test_a_replay_follows_the_values_that_a_function_takes(device):
    @pm.fuse
    def clear_one(x, index):
        x[index[0]] = 0
        return x * 2

    @pm.fuse
    def branch(x):
        return x + 1 if x[0].copy().numpy() else x - 1

    for n in range(3):
        assert clear_one(vector(), pm.full(1, n, pm.int32)).tolist().index(0) == n
        assert branch(pm.full(1, n, pm.int32)).tolist() == [n + 1 if n else -1]
