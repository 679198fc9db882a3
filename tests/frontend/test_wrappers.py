"""Wrappers with `*args` and `**kwargs`, and kernels that call kernels."""

import dataclasses
import functools
import re

import numpy as np
import pytest

import pumice as pm
from pumice.cache.fingerprint import Fingerprint
from pumice.language.python.source import Source
from tests.devices import WITH_DEBUG
from tests.frontend.test_generators import agrees


def scaled(factor):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return factor * function(*args, **kwargs)

        return wrapper

    return decorate


def forwarded(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@scaled(2)
@scaled(3)
def affine(x, slope=1, *, offset=0):
    return slope * x + offset


@forwarded
def upto(n, step=1):
    yield from range(0, n, step)


def weigh(**weights):
    total = weights["a"] + weights.get("b", 10) + weights.get("c", 100) + 1000 * len(weights)
    for name, weight in weights.items():
        total += weight if name == "b" else 0
    return total + ("a" in weights) + 2 * ("z" in weights) + (5 if weights else 0)


@WITH_DEBUG
def test_forwarding_and_reading_keywords(device):
    def body(out, x, n):
        out[0] = affine(x[n], 2, offset=n) + affine(x=1.5)
        out[1] = weigh(a=x[n], b=n)
        out[2] = sum(upto(n, step=2))

        @scaled(n)
        @forwarded
        def inner(v, power=2):
            return v**power + x[0]

        out[3] = inner(x[n], power=3)
        options = dict(slope=x[n])  # noqa: C408
        for k in range(n):
            options = dict(options, slope=options["slope"] + k)
        out[4] = affine(1, **options, offset=2)
        out[5] = (lambda *rest, **named: affine(*rest, **named) + len(named))(n, slope=3)
        out[6] = functools.partial(affine, 2, offset=1)(n, offset=5)

    agrees(device, body)


def guarded(function):
    @functools.wraps(function)
    def wrapper(out, *args, **kwargs):
        if pm.global_id() < len(out):
            function(out, *args, **kwargs)

    return wrapper


@pm.kernel
@forwarded
@guarded
def fill(out, value: pm.float32, *, times: pm.Const[int] = 1):
    out[pm.global_id()] += value * times


@WITH_DEBUG
def test_a_kernel_behind_decorators(device):
    out = np.zeros(2)
    fill.over(5)(out, 0.1, times=2)
    assert out.tolist() == [float(np.float32(0.1) * 2)] * 2


@pm.kernel(checked=False)
def shift(out, by: int = 1):
    if pm.global_id() == 0:
        return
    out[pm.global_id()] += by


tuned = pm.autotune(shift, {"by": [100, 100]}, lambda out: shift.over(len(out)))


@dataclasses.dataclass
class Simulation:
    state: np.ndarray
    gain: float

    @pm.kernel
    def amplify(self, times):
        self.state[pm.global_id()] *= self.gain * times

    @pm.kernel
    def step(self):
        self.amplify(2)
        shift(self.state)
        tuned(self.state)
        fill(self.state, 0.1)

    def __iter__(self):
        for k in range(len(self.state)):
            yield self.state[k] * self.gain


@WITH_DEBUG
def test_kernels_call_kernels(device):
    simulation, tenth = Simulation(np.ones(2), 3.0), float(np.float32(0.1))
    simulation.step.over(2)()
    assert simulation.state.tolist() == [6 + tenth, 107 + tenth]

    @pm.kernel
    def outer(out, simulation, other):
        simulation.amplify(times=1)
        other(out, 0.5)
        out[0] += sum(simulation)

    out = np.zeros(1)
    outer.over(1)(out, Simulation(np.ones(2), 2.0), fill)
    assert out.tolist() == [6.5]


def test_a_called_kernel_is_part_of_the_cache_key():
    def digest(kernel):
        return Fingerprint(forwarded, Source.of(forwarded), [kernel]).digest

    def make(default):
        return pm.kernel(lambda out, by=default: None)

    assert digest(make(1)) == digest(make(1)) != digest(make(2))


def popping(**kwargs):
    return kwargs.pop("a")


def setting(**kwargs):
    kwargs["a"] = 1


launcher = shift.over(4)
REFUSED = {
    "cannot launch a kernel": lambda out: shift.over(4)(out),
    "launch a kernel": lambda out: shift[1, 4](out),
    "a kernel cannot launch": lambda out: launcher(out),
    "`shift` takes `by: int`, and this is a run-time float64": lambda out: shift(out, out[0]),
    "call of `shift`: too many": lambda out: tuned(out, 1),
    "gives `a` twice": lambda out: weigh(a=1, **dict(a=2)),  # noqa: C408
    "takes a dict": lambda out: weigh(**out),
    "no key|'a'": lambda out: weigh(b=1),
    "`pop`": lambda out: popping(a=1),
    "assign an entry of a dict": lambda out: setting(a=1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    with pytest.raises(pm.CompileError) as caught:
        pm.kernel(REFUSED[message]).over(1)(np.zeros(2))
    assert re.search(message, caught.value.diagnostics[0].message)
