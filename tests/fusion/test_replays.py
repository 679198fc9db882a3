"""A call like an earlier one skips the function only where nobody could tell."""

import math
import threading

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp
from pumice.array.fusion.recorder import Recorder

SCALE, SEEN, SETTINGS = 2.0, [], {"scale": 2.0}


@pytest.fixture
def runs(monkeypatch):
    """A list that gets each fused function that really runs."""
    seen, call = [], Recorder.call
    monkeypatch.setattr(Recorder, "call", lambda *args: seen.append(args[1]) or call(*args))
    return seen


def floats(*values):
    return pm.asarray(np.float32(values))


def scaled(x):
    return x * SCALE


def test_a_repeated_call_computes_from_its_own_arrays(device, runs, rng):
    @pm.fuse
    def parts(x, y, *, shift=0.5):
        z = scaled(x[1:]) + y[:-1] / math.sqrt(len(y)) + shift
        return z, [z[::2], xp.sum(z)], x, y.T[1:], x.shape

    kept = []
    for _ in range(3):
        a, b = rng.random((2, 9), np.float32)
        x, y = pm.asarray(a), pm.asarray(b)
        kept.append((parts(x, y), x, b, a[1:] * 2 + b[:-1] / 3 + 0.5))
    assert len(runs) == 1
    for (z, [view, total], same, tail, shape), x, b, expected in kept:
        np.testing.assert_allclose(z.numpy(), expected, rtol=1e-6)
        assert float(total) == pytest.approx(expected.sum())
        assert (same is x, shape, tail.tolist()) == (True, (9,), b[1:].tolist())
        view[...] = 0
        assert z.tolist()[2] == 0


def test_updates_repeat_unless_the_arguments_share_memory(device, runs):
    @pm.fuse
    def step(x, y):
        x += y
        y *= 2

    x, y = floats(1, 2), floats(1, 1)
    for _ in range(3):
        step(x, y)
    assert (x.tolist(), y.tolist(), len(runs)) == ([8, 9], [8, 8], 1)
    step(x, x)
    assert (x.tolist(), len(runs)) == ([32, 36], 2)


def test_numbers_layouts_and_captured_values_are_followed(device, monkeypatch):
    offset = 0

    @pm.fuse
    def f(x, a=1):
        return 1 / (scaled(x) * a) + offset

    x = floats(1, 2)
    for _ in range(2):
        assert f(x).tolist() == [0.5, 0.25]
        assert f(x[::-1]).tolist() == [0.25, 0.5]
        assert [f(x, a).tolist()[0] for a in (0.0, -0.0, 2)] == [math.inf, -math.inf, 0.25]
    monkeypatch.setitem(globals(), "SCALE", 4.0)
    assert f(x).tolist() == [0.25, 0.125]
    offset = 1
    assert f(x).tolist() == [1.25, 1.125]
    f.__wrapped__.__defaults__ = (2,)
    assert f(x).tolist() == [1.125, 1.0625]
    monkeypatch.setitem(globals(), "scaled", xp.negative)
    assert f(x).tolist() == [0.5, 0.75]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: x + 1 if n else x - 1,
        lambda x, n: x * float(xp.sum(x) * n),
        lambda x, n: x[n:] * 2,
        lambda x, n: xp.cumulative_sum(x * n) + 1,
        lambda x, n: pm.fuse(scaled, fastmath=True)(x) + n,
    ],
)
def test_a_function_that_needs_values_runs_each_time(device, function):
    fused = pm.fuse(function)
    for count in (1, 0, 2, 0):
        x, n = floats(3, 4, count), xp.sum(pm.asarray([count]))
        assert fused(x, n).tolist() == function(x, n).tolist()


def test_a_function_with_other_effects_runs_each_time(device, monkeypatch, capsys):
    count = 0

    def counts(x):
        def bump():
            nonlocal count
            count += 1

        bump()
        return x + 1

    effects = counts, lambda x: SEEN.append(1) or x + 1, lambda x: print("!") or x + 1
    monkeypatch.setitem(globals(), "SEEN", [])
    for fused in map(pm.fuse, effects):
        for _ in range(3):
            fused(floats(1))
    assert (count, len(SEEN), capsys.readouterr().out) == (3, 3, "!\n" * 3)

    fused = pm.fuse(lambda x: x * SETTINGS["scale"])
    for scale in (2.0, 3.0):
        monkeypatch.setitem(SETTINGS, "scale", scale)
        assert fused(floats(1)).tolist() == [scale]


def test_a_replay_refuses_a_closed_array_and_holds_no_memory(device):
    fused, x = pm.fuse(scaled), floats(1, 2)
    before = device.memory().in_use
    fused(x), fused(x)
    assert device.memory().in_use <= before
    x.close()
    with pytest.raises(ValueError, match="closed"):
        fused(x)


def test_a_closures_variable_is_followed_through_inner_scopes(runs):
    rate = 1.0

    @pm.fuse
    def step(x):
        size: pm.Array = x.size
        return sum([(lambda y: y * rate)(x) for _ in range(size)])

    x = floats(1, 2)
    for rate in (1.0, 1.0, 0.5, 0.5):
        assert step(x).tolist() == [2 * rate, 4 * rate]
    assert len(runs) == 2


def test_a_functions_attribute_and_a_numbers_own_operator_are_current(monkeypatch):
    class Gain(np.float32):
        def __neg__(self):
            return SCALE

    def helper():
        pass

    x, gain = floats(1), Gain(1)
    functions = pm.fuse(lambda x: x * helper.eps), pm.fuse(lambda x: x * -gain)
    for value in (2.0, 2.0, 3.0):
        monkeypatch.setitem(globals(), "SCALE", value)
        helper.eps = value
        assert [function(x).item() for function in functions] == [value, value]


def test_a_function_that_rebinds_an_outer_name_runs_each_time():
    ran = False

    @pm.fuse
    def step(x):
        nonlocal ran
        ran = True
        return x + 1

    x = floats(1)
    for _ in range(3):
        ran = False
        step(x)
        assert ran


def test_a_function_with_no_source_sees_current_values():
    step, x = pm.fuse(eval("lambda x: x * rate", scope := {})), floats(1)
    for scope["rate"] in (1.0, 1.0, 2.0):
        assert step(x).item() == scope["rate"]


@pytest.mark.parametrize("use", [xp.matmul, lambda g, w: xp.sort(w), lambda g, w: w.copy()])
@pytest.mark.parametrize("side", [4, 100])
def test_a_replay_keeps_an_update_that_another_operation_set_off(device, runs, use, side):
    @pm.fuse
    def descend(w, g):
        w -= g
        return use(g, w)

    w, g = pm.zeros((side, side), pm.float32), pm.asarray(np.eye(side, dtype=np.float32))
    for n in range(1, 5):
        assert (float(descend(w, g).min()), float(w[1, 1])) == (-n, -n)
    assert len(runs) == 1


def test_an_update_that_another_thread_set_off_is_not_lost_to_later_calls(device, monkeypatch):
    @pm.fuse
    def bump(x):
        x += 1

    def read_first(self):
        reader = threading.Thread(target=x.numpy)
        reader.start()
        reader.join()
        finish(self)

    x, finish = floats(0, 0), Recorder._finish
    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "_finish", read_first)
        bump(x)
    bump(x)
    bump(x)
    assert x.tolist() == [3, 3]


def test_a_result_that_hides_arrays_or_has_state_is_made_anew(device):
    @pm.fuse
    def with_backward(x):
        return x * 2, lambda g: g * x

    pairs, summer = pm.fuse(lambda x: zip(x, x)), pm.fuse(lambda x: x.sum)  # noqa: B905
    for n in range(1, 4):
        x = floats(n, n)
        assert with_backward(x)[1](1).tolist() == [n, n]
        assert (len(list(pairs(x))), float(summer(x)())) == (2, 2 * n)


def test_a_function_that_gathers_and_scatters_is_replayed_with_its_checks(device, runs):
    @pm.fuse
    def moved(x, source, target):
        x[target] = x[source] * 2
        return x[source]

    for n in 0, 1, 2, 1:
        runs.clear()
        x = floats(1, 2, 3, 4)
        assert moved(x, pm.asarray([n]), pm.asarray([3])).tolist() == [n + 1]
        assert x.tolist() == [1, 2, 3, 2 * n + 2]
    assert not runs
    with pytest.raises(pm.KernelError, match="out of bounds"):
        moved(x, pm.asarray([4]), pm.asarray([3])).tolist()
