"""Python functions that run on the CPU's streams."""

import threading

import numpy as np
import pytest

import pumice as pm
from pumice.runtime.views import host_calls
from pumice.runtime.views.host_calls import HostCall
from tests.runtime.holding import held

either_size = pytest.mark.parametrize("is_small", [True, False])


@pytest.fixture(autouse=True)
def cpu():
    with pm.device("cpu") as device:
        device.synchronize()
        yield device


def invert(out, x):
    np.divide(1, x, out=out)


def test_the_debug_device_takes_none(cpu):
    assert host_calls.is_available(cpu)
    assert not host_calls.is_available(pm.device("debug"))


@either_size
def test_a_call_sees_strided_views_and_warns_of_nothing(is_small):
    out, x = pm.zeros((3, 2)), pm.asarray([[0.0, 1.0, 2.0], [4.0, 8.0, 16.0]])
    HostCall(invert, 1, is_small)(out.T, x[::-1])
    assert out.T.tolist() == [[0.25, 0.125, 0.0625], [np.inf, 1, 0.5]]


@either_size
def test_only_a_small_call_runs_on_the_calling_thread(cpu, is_small):
    threads, x = [], pm.empty(1)
    HostCall(lambda _: threads.append(threading.current_thread()), 1, is_small)(x)
    cpu.synchronize()
    assert (threads == [threading.current_thread()]) == is_small


@either_size
def test_a_call_waits_for_another_stream_that_writes_its_input(cpu, is_small):
    out, x, other = pm.zeros(2), pm.full(2, 1.0), cpu.stream()
    cpu.synchronize()
    release = held(other)
    with other:
        x[...] = 4
    HostCall(invert, 1, is_small)(out, x)
    release()
    assert out.tolist() == [0.25, 0.25]


@either_size
def test_a_graph_repeats_a_call(cpu, is_small):
    out, x = pm.zeros(2), pm.full(2, 1.0)
    with cpu.stream().capture() as graph:
        HostCall(invert, 1, is_small)(out, x)
    assert out.tolist() == [0, 0]
    x[...] = 2
    graph.replay()
    assert out.tolist() == [0.5, 0.5]


@either_size
def test_an_exception_is_raised_by_the_next_wait(cpu, is_small):
    out = pm.zeros(2)
    HostCall(invert, 1, is_small)(out, pm.full(3, 1.0))
    with pytest.raises(pm.DeviceError, match="broadcast"):
        out.numpy()
    cpu.synchronize()
