"""A replayed operation does what the operation does, whatever changes between the calls."""

import operator
import threading

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp
from pumice.array.core.plans import planned, step
from pumice.language.errors import Misuse

CALLS = 4
"""The first runs in full, the second is traced, and the others are replayed."""


def counted(function, **options):
    """A planned function, and a list that gets an entry whenever its body runs."""
    runs = []

    def body(x, y=None):
        runs.append(None)
        return function(x, y)

    return planned(**options)(body) if options else planned(body), runs


def test_a_replay_takes_other_arrays_and_leaves_earlier_results_alone(device, rng):
    function, runs = counted(lambda x, y: ((x[1:] * y[:-1]).sum(axis=0), y.T[::-1], x))
    hosts = rng.integers(0, 9, (CALLS, 2, 5, 3))
    found = [(function(x := pm.asarray(a), pm.asarray(b)), x) for a, b in hosts]
    assert len(runs) == 2
    for ((total, view, same), x), (a, b) in zip(found, hosts, strict=True):
        np.testing.assert_array_equal(total.numpy(), (a[1:] * b[:-1]).sum(axis=0))
        np.testing.assert_array_equal(view.numpy(), b.T[::-1])
        assert same is x


def test_numbers_vary_without_new_plans(device):
    x = pm.asarray(host := np.arange(6, dtype=np.int8))
    for n in (0, 1, 1, 2, 0, -3, 127):
        np.testing.assert_array_equal((x + n).numpy(), host + np.int8(n))
        np.testing.assert_array_equal(xp.where(x > n, n, 1).numpy(), np.where(host > n, n, 1))
    np.testing.assert_array_equal((x < 1000).numpy(), [True] * 6)
    with pytest.raises(OverflowError):
        x + 1000
    for n in (2, 3, 1):
        np.testing.assert_array_equal((x**n).numpy(), host**n)
    with pytest.raises(ValueError, match="negative power"):
        x**-1


def test_a_bool_is_not_taken_for_one_of_the_operation_s_own(device):
    def is_positive(x, is_lenient):
        return x > 0 or is_lenient

    x = pm.asarray([1, 2, 3])
    for flag in np.array([True, True, False, False, True]):
        assert xp.mapreduce(is_positive, operator.and_, x, flag, init=True)
        assert xp.where(x > 1, flag, True).tolist() == [True, flag, flag]


def test_arguments_that_are_only_equal_are_told_apart(device):
    function, _ = counted(lambda x, y: xp.full_like(x, y))
    x = xp.zeros(2)
    for fill in [0.0] * CALLS + [-0.0]:
        assert np.signbit(function(x, fill).numpy()[0]) == np.signbit(fill)
    for _ in range(CALLS):
        xp.sum(x, axis=0)
    with pytest.raises(TypeError):
        xp.sum(x, axis=0.0)


@pytest.mark.parametrize("starts", [(0, 8, 8, 8, 1, 0, 3), (1, 1, 1, 1, 8, 2, 0)])
def test_an_update_is_right_however_its_operands_overlap(device, starts):
    x = pm.asarray(host := np.arange(16))
    for start in starts:
        operator.iadd(x[2:6], x[start : start + 4])
        host[2:6] += host[start : start + 4]
        x[start : start + 4] = x[2:6]
        host[start : start + 4] = host[2:6].copy()
    np.testing.assert_array_equal(x.numpy(), host)


def test_one_array_twice_does_not_stand_for_two(device):
    x, y = pm.asarray([2.0, 3.0, 4.0, 5.0, 6.0]), pm.asarray([1.0, 0.0, 1.0, 0.0, 1.0])
    for _ in range(CALLS):
        assert (x * x).tolist() == [4, 9, 16, 25, 36]
    assert (x * y).tolist() == [2, 0, 4, 0, 6]


def test_a_function_that_reads_values_or_hides_an_array_runs_each_time(device):
    def hidden(x, _):
        result = xp.empty_like(x)
        step(lambda: pm.copy(result, x))
        return result + 0

    for body in (lambda x, _: x + int(x[0]), hidden):
        function, runs = counted(body)
        for n in range(CALLS):
            assert function(pm.asarray([n, 0])).tolist()[0] == (n if body is hidden else 2 * n)
        assert len(runs) == CALLS


def test_a_changed_capture_is_noticed(device):
    x, k = pm.asarray([1, 2]), 1

    def scaled(x):
        return x * k

    for k in (1, 2, 0.5):
        for _ in range(CALLS):
            assert xp.map(scaled, x).tolist() == [k, 2 * k]
            assert float(xp.mapreduce(scaled, operator.add, x)) == 3 * k


def test_closed_arrays_graphs_streams_and_threads_after_a_replay(device):
    x, results = xp.ones(70_000, pm.int32), []
    for _ in range(CALLS):
        xp.sum(x), x.T
    with device.stream():
        results.append(xp.sum(x))
    thread = threading.Thread(target=lambda: results.append(xp.sum(x)))
    thread.start()
    thread.join()
    with device.stream() as stream:
        with stream.capture() as graph:
            captured = xp.sum(x)
        x += 1
        graph.replay()
    assert [int(total) for total in (*results, captured)] == [70_000, 70_000, 140_000]
    x.close()
    for use in (xp.sum, lambda x: x.T, lambda x: x[1:]):
        with pytest.raises(Misuse, match="closed"):
            use(x)


def test_a_fault_before_a_reduction_spoils_no_other(device):
    x, sound = xp.ones(70_000, pm.int32), xp.ones(70_000, pm.int32)
    for _ in range(CALLS):
        xp.sum(sound)
    with pytest.raises(pm.KernelError):
        int(xp.sum(x**-x))
    assert int(xp.sum(sound)) == 70_000
