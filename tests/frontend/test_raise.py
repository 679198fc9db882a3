"""`raise` is a fault with a message, and leaves its path."""

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG


class Singular(ArithmeticError):
    pass


def inverse(x):
    if x == 0:
        raise Singular(f"cannot invert {x:.1f}")
    return 1 / x


def fail(text):
    raise NotImplementedError(text)


def upto(n):
    if n < 0:
        raise ValueError("negative", n)
    return range(n + 1)


def search(x, wanted):
    for k in range(len(x)):
        if x[k] == wanted:
            at = k
            break
    else:
        raise KeyError
    return at


@pm.kernel
def choose(out, x, case):
    if case == 0:
        y = inverse(x[0])
    elif case == 1:
        y = inverse(x[1]) + search(x, 4)
    elif case == 2:
        y = search(x, 5)
    elif case == 3:
        fail("no third case")
    elif case == 4:
        y = sum(upto(int(x[2]))) if x[2] else fail("zero")
    elif case == 5:
        y = sum(upto(-case))
    else:
        raise ValueError(f"no case {case}") from None
    out[0] = y


def launch(launcher, device, *args):
    out = pm.zeros(64, np.float32, device=device)
    launcher(out, *args)
    return out.numpy()


@WITH_DEBUG
def test_messages_and_the_paths_that_do_not_raise(device):
    x = pm.asarray(np.float32([0, 2, 4]))
    assert [launch(choose.over(1), device, x, case)[0] for case in (1, 4)] == [2.5, 10]
    for case, message in {
        0: "Singular: cannot invert 0.0",
        2: "KeyError",
        3: "NotImplementedError: no third case",
        5: r"ValueError: \('negative', -5\)",
        6: "ValueError: no case 6",
    }.items():
        with pytest.raises(pm.KernelError, match=message) as caught:
            launch(choose.over(1), device, x, case)
    assert caught.value.line == choose.__wrapped__.__code__.co_firstlineno + 15


@WITH_DEBUG
def test_nothing_after_a_raise_runs_in_its_function(device):
    @pm.kernel
    def kernel(out):
        for k in range(len(out)):
            if k == 2:
                raise IndexError(k)
            out[k] = 1
        out[3] = 1

    out = pm.zeros(4, np.int32)
    with pytest.raises(pm.KernelError, match="IndexError: 2"):
        kernel.over(1)(out)
        device.synchronize()
    assert out.tolist() == [1, 1, 0, 0]


@WITH_DEBUG
def test_barriers_after_a_raise_are_still_reached(device):
    @pm.kernel
    def kernel(out, bad):
        t, tile = pm.thread_idx.x, pm.shared(8, pm.float32)
        for trip in range(2):
            if t != bad:
                value = t + trip
            else:
                raise ValueError(f"thread {t}")
            tile[t] = value
            pm.barrier()
            out[t] += tile[7 - t]
            pm.barrier()

    assert launch(kernel[1, 8], device, -1)[:8].tolist() == list(range(15, 0, -2))
    with pytest.raises(pm.KernelError, match="ValueError: thread 3"):
        launch(kernel[1, 8], device, 3)


@WITH_DEBUG
def test_a_caller_that_would_spin_on_the_result_ends(device):
    @pm.kernel
    def kernel(out):
        while inverse(out[0]) == 0:
            out[1] = 1

    with pytest.raises(pm.KernelError, match="Singular"):
        launch(kernel.over(1), device)


def again(out):
    raise


def number(out):
    raise out[0]


def caught(out):
    try:
        out[0] = 1
    except IndexError:
        out[1] = 1


@pytest.mark.parametrize(
    ("function", "message"),
    [(again, "no exception to raise again"), (number, "needs a class"), (caught, "with `if`")],
)
def test_refusals(function, message):
    with pytest.raises(pm.CompileError, match=message):
        pm.kernel(function).over(1)(np.zeros(2))
