"""A fault reaches the thread that launched it, and each that reads what it wrote, once."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice as pm


@pm.kernel
def gather(out, a, offset):
    i = pm.global_id()
    out[i] = a[i + offset[0]]


@pytest.fixture
def shift(fresh, ints):
    """`shift(out, by)` faults unless `by` is 0. A later launch takes the fast path."""
    source, offsets = ints(7), [ints(by) for by in range(3)]
    gather.over(64)(ints(0), source, offsets[0])
    fresh.synchronize()
    return lambda out, by, stream=None: gather.over(64, stream=stream)(out, source, offsets[by])


@pytest.fixture
def elsewhere():
    """`elsewhere(function, *args)` calls it on one other thread, which lasts for the whole test."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda *call: pool.submit(*call).result()


def finish(device):
    """Wait, and ask for no fault."""
    device.tracker.wait(device.tracker.everything())


def test_an_unrelated_thread_neither_gets_it_nor_takes_it_away(fresh, shift, plus, ints, elsewhere):
    out, other = ints(0), ints(1)
    shift(out, 1)
    finish(fresh)
    elsewhere(plus, other, other, 1)
    elsewhere(fresh.synchronize)
    assert elsewhere(other.tolist) == [2] * 64
    with pytest.raises(pm.KernelError, match="index 64"):
        out.numpy()


@pytest.mark.parametrize("reader_is_first", [False, True])
def test_the_launcher_and_a_reader_each_get_it_once(fresh, shift, ints, elsewhere, reader_is_first):
    shift(out := ints(0), 1)
    turns = [lambda: elsewhere(out.numpy), fresh.synchronize]
    for turn in turns if reader_is_first else reversed(turns):
        with pytest.raises(pm.KernelError, match="index 64"):
            turn()
    assert elsewhere(out.numpy)[0] == out.numpy()[0] == 7


@pytest.mark.parametrize("is_found_first", [False, True])
def test_it_follows_the_data_through_other_threads_launches(
    fresh, shift, plus, ints, hold, elsewhere, is_found_first
):
    out, derived, copied, stream = ints(0), ints(0), ints(0), fresh.stream()
    gate = hold(stream)
    shift(out, 1, stream)
    if is_found_first:
        gate.open()
        with pytest.raises(pm.KernelError):
            fresh.synchronize()
    elsewhere(plus, derived, out, 1)
    gate.open()
    with pytest.raises(pm.KernelError):
        elsewhere(lambda: (pm.copy(copied, derived), copied.numpy()))
    with ThreadPoolExecutor(1) as third:
        assert isinstance(third.submit(derived.numpy).exception(), pm.KernelError)
    if not is_found_first:
        with pytest.raises(pm.KernelError):
            fresh.synchronize()


@pytest.mark.parametrize("how", ["launch", "fill", "upload"])
def test_what_is_written_again_is_sound(fresh, shift, ints, elsewhere, how):
    both = ints(0, 128)
    shift(both[:64], 1)
    with pytest.raises(pm.KernelError):
        fresh.synchronize()
    assert elsewhere(both[64:].tolist) == [0] * 64
    if how == "launch":
        shift(both[:64], 0)
    else:
        both[:64] = 7 if how == "fill" else np.full(64, 7, np.int32)
    assert elsewhere(both[:64].tolist) == [7] * 64


def test_a_strided_write_leaves_the_rest_spoiled(fresh, shift, ints, elsewhere):
    shift(out := ints(0), 1)
    with pytest.raises(pm.KernelError):
        fresh.synchronize()
    out[::3] = 7
    with pytest.raises(pm.KernelError):
        elsewhere(out.numpy)


def test_the_next_array_in_the_same_memory_is_sound(fresh, shift, ints, elsewhere):
    shift(out := ints(0), 1)
    with pytest.raises(pm.KernelError):
        fresh.synchronize()
    address = out.address
    del out
    made = [pm.empty(64, pm.int32) for _ in range(8)]
    (again,) = [x for x in made if x.address == address]
    assert elsewhere(again.numpy).shape == (64,)


def test_two_threads_each_get_their_own(fresh, shift, ints, hold, elsewhere):
    @pm.kernel
    def refuse(a):
        assert a[0] == 0, "not zero"

    refuse.over(1)(ints(0))
    mine, theirs, stream = ints(0), ints(1), fresh.stream()
    gate = hold(stream)
    shift(mine, 1, stream)
    elsewhere(refuse.over(1, stream=stream), theirs)
    gate.open()
    with pytest.raises(pm.KernelError, match="not zero"):
        elsewhere(stream.synchronize)
    with pytest.raises(pm.KernelError, match="index 64"):
        stream.synchronize()


def test_synchronize_raises_the_fault_of_a_thread_that_has_ended(fresh, shift, ints):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(shift, ints(0), 1).result()
    with pytest.raises(pm.KernelError):
        fresh.synchronize()
    fresh.synchronize()


@pytest.mark.parametrize("swallow", [np.array_equal, np.array_equiv])
def test_a_fault_that_numpy_swallows_is_raised_again(fresh, shift, ints, swallow):
    shift(out := ints(0), 1)
    assert not swallow(out, [7] * 64)
    with pytest.raises(pm.KernelError, match="index 64"):
        out.numpy()
    assert out.numpy()[0] == 7


def test_a_fault_that_c_code_swallows_is_raised_again(fresh, shift, ints):
    """NumPy clears the error of an index's `__index__`, and then tries it as an array."""
    shift(out := ints(0), 1)
    with pytest.raises(pm.KernelError, match="index 64"):
        np.arange(10)[out[0, ...]]


def test_work_that_spoils_what_numpy_shares_raises_at_once(fresh, shift, ints, elsewhere):
    shared = pm.pinned(64, pm.int32, device=fresh)
    view = shared.numpy()
    with pytest.raises(pm.KernelError, match="index 64"):
        shift(shared, 1)
    elsewhere(shift, out := ints(0), 1)
    with pytest.raises(pm.KernelError, match="index 64"):
        pm.copy(shared, out)
    fresh.synchronize()
    assert view[0] == 7
    with pytest.raises(pm.KernelError):
        elsewhere(fresh.synchronize)


def test_a_fault_that_the_program_catches_is_not_raised_again(fresh, shift, ints):
    shift(out := ints(0), 1)
    with pytest.raises(pm.KernelError):
        np.asarray(out)
    gc.collect()
    assert out.numpy()[0] == 7


def test_each_replay_of_a_graph_reports_to_its_own_thread(fresh, ints, elsewhere):
    out, source, offset = ints(0), ints(7), ints(1)
    with fresh.stream().capture() as graph:
        gather.over(64)(out, source, offset)
    for _ in range(2):
        elsewhere(graph.replay)
        fresh.synchronize()
        with pytest.raises(pm.KernelError):
            elsewhere(fresh.synchronize)
    offset[...] = 0
    graph.replay()
    assert out.tolist() == [7] * 64


def test_records_outlast_the_making_of_many_more(fresh, ints, calls):
    out, source, offset, graphs = ints(0), ints(7), ints(0), []
    fresh.trim()
    released = calls("free")
    for _ in range(1600):
        with fresh.default_stream.capture() as graph:
            gather.over(64)(out, source, offset)
        graphs.append(graph)
    fresh.trim()
    fresh.synchronize()
    assert released == []
    offset[...] = 1
    for graph in graphs[0], graphs[-1]:
        graph.replay()
        with pytest.raises(pm.KernelError, match="index 64"):
            fresh.synchronize()


def test_launches_that_could_fault_use_their_records_again(fresh, shift, ints):
    out, records = ints(0), fresh.faults.records
    for _ in range(3):
        for _ in range(200):
            shift(out, 0)
        shift(out, 1)
        with pytest.raises(pm.KernelError):
            fresh.synchronize()
    assert len(records.free) == records._used - 1 <= 256  # One is for other libraries' graphs.
    assert not fresh.tracker.journal.entries
