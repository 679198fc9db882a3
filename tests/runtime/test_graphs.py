"""Capture and replay."""

import gc

import numpy as np
import pytest

import pumice as pm


def test_a_graph_runs_only_when_replayed_and_may_be_refilled(fresh, plus, ints):
    stream, x, y = fresh.stream(), ints(1), ints(0)
    source, result = pm.pinned(64, pm.int32), pm.pinned(64, pm.int32)
    plus(y, x, -1, stream)
    with stream.capture() as graph:
        pm.copy(x, source)
        temporary = pm.zeros(64, pm.int32)
        plus(temporary, temporary, 10)
        plus(y, temporary, 0)
        plus(temporary, x, 100)
        pm.copy(result, temporary)
        temporary.close()
    assert not y.numpy().any()
    for value in (2, 3):
        source[...] = value
        graph.replay()
        assert (result.numpy()[0], y.numpy()[0]) == (100 + value, 10)


def test_a_graph_keeps_its_arrays_and_code_until_it_is_closed(fresh, ints, settle):
    def double(out, a):
        out[pm.global_id()] = 2 * a[pm.global_id()]

    out, a = ints(0), ints(4)
    before = fresh.memory().in_use
    with fresh.default_stream.capture() as graph:
        pm.kernel(double).over(64)(out, a)
        del a
        gc.collect()
    settle()
    ints(-1)
    assert fresh.memory().in_use == before
    graph.replay()
    graph.close()
    graph.close()
    assert out.numpy()[0] == 8
    assert fresh.memory().in_use == before - 256
    with pytest.raises(ValueError, match="closed"):
        graph.replay()


def test_a_replay_is_ordered_by_all_that_it_reads_and_writes(fresh, plus, hold, ints):
    own, writer, other, reader = (fresh.stream() for _ in range(4))
    x, y, z, out = ints(0), ints(0), ints(0), ints(0)
    with own.capture() as graph:
        plus(y, x, 1)
        plus(z, y, 1)
    graph.replay()
    fresh.synchronize()
    gate = hold(writer)
    plus(x, x, 10, writer)
    graph.replay(other)
    plus(out, z, 0, reader)
    gate.open(after=0.05)
    assert out.numpy()[0] == 12


@pytest.mark.parametrize(
    "misstep",
    [
        lambda s, a, plus: 1 / 0,
        lambda s, a, plus: a.numpy(),
        lambda s, a, plus: s.synchronize(),
        lambda s, a, plus: s.device.synchronize(),
        lambda s, a, plus: s.record(),
        lambda s, a, plus: s.capture().__enter__(),
        lambda s, a, plus: pm.asarray(np.zeros(4)),
        lambda s, a, plus: plus(a, np.zeros(64, np.int32), 1),
    ],
    ids=["raise", "read", "wait", "wait for all", "event", "nest", "upload", "NumPy argument"],
)
def test_an_exception_during_capture_leaves_the_stream_usable(fresh, plus, ints, misstep):
    stream, a = fresh.stream(), ints(0)
    with pytest.raises((ZeroDivisionError, pm.LaunchError)), stream.capture() as graph:
        plus(a, a, 100)
        misstep(stream, a, plus)
    with pytest.raises(ValueError, match="not finished"):
        graph.replay()
    plus(a, a, 1, stream)
    assert a.numpy()[0] == 1


def test_other_streams_run_during_a_capture(fresh, plus, ints):
    captured, other, a = fresh.stream(), fresh.stream(), ints(0)
    with captured.capture() as graph, other:
        plus(a, a, 1)
        assert a.numpy()[0] == 1
    graph.replay()
    assert a.numpy()[0] == 1


def test_a_replay_prints_and_faults_as_a_launch_does(fresh, ints, capsys):
    @pm.kernel
    def look(a, where):
        print(a[where[0]])

    where = ints(0)
    a = ints(7)
    with fresh.stream().capture() as graph:
        look.over(1)(a, where)
    graph.replay()
    graph.replay()
    fresh.synchronize()
    assert capsys.readouterr().out == "7\n7\n"
    where[...] = 64
    graph.replay()
    with pytest.raises(pm.KernelError, match="index 64"):
        fresh.synchronize()


def test_an_array_made_in_a_capture_has_no_values_until_a_replay(fresh, plus, ints):
    ints(9).numpy()  # which leaves its block in the pool
    out = ints(0)
    with fresh.stream().capture() as graph:
        made = pm.full(64, 2, pm.int32)
    uses = made.numpy, lambda: plus(out, made, 0), lambda: pm.copy(out, made), made[3:].tolist
    for use in uses:
        with pytest.raises(pm.LaunchError, match="no values yet"):
            use()
    graph.replay()
    for use in uses:
        use()
    assert out.tolist() == [2] * 64


@pytest.mark.parametrize("values", [5, np.full(64, 5, np.int32)], ids=["fill", "upload"])
def test_an_array_of_a_discarded_capture_can_only_be_written(fresh, values):
    with pytest.raises(RuntimeError, match="mine"), fresh.stream().capture():
        made = pm.full(64, 2, pm.int32)
        raise RuntimeError("mine")
    with pytest.raises(pm.LaunchError, match="no values yet"):
        made.numpy()
    made[...] = values
    assert made.tolist() == [5] * 64
