"""Inner functions that assign the variables of the function around them."""

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG
from tests.frontend.test_generators import agrees, walk


def repeat(function, n):
    for k in range(n):
        if k != 1:
            function(k)


def counter(start):
    def step():
        nonlocal start
        start += 1
        return start

    return step


@WITH_DEBUG
def test_calls_in_branches_loops_and_other_functions(device):
    def body(out, x, n):
        total, calls = 0.0, 0

        def add(k):
            nonlocal total, calls
            calls += 1
            if x[k] < 1:
                return False
            total += x[k]
            return True

        add(0)
        if n > 2:
            add(n)
        out[0] = total
        for k in range(n):
            add(k)
        repeat(add, n)
        out[1], out[2] = total, calls
        out[3] = sum(add(k) for k in range(n)) + (n > 3 and add(4)) + (add(5) if n else 0)
        while add(calls % 12) and calls < 30:
            pass
        for k in walk(n):
            if n > 1 and add(k):
                continue
            calls += 10
        out[4], out[5] = total, calls
        out[6] = min(range(3), key=lambda k: add(k) + k) + calls

    agrees(device, body)


@WITH_DEBUG
def test_closures_that_outlive_their_calls_and_generators(device):
    def body(out, x, n):
        first, second = counter(0), counter(n)
        for _ in range(n):
            for _ in range(first()):
                second()
        out[0], out[1] = first(), second()
        budget = 9

        def affordable():
            nonlocal budget
            for k in range(n + 2):
                if k > budget:
                    return
                budget -= 1
                yield k

        for k in affordable():
            budget -= k
        out[2] = budget

        def outer():
            def inner():
                nonlocal found
                found = x[n]

            inner()

        found = None
        outer()
        out[3] = found

    agrees(device, body)


@WITH_DEBUG
def test_a_long_function_of_numbers_still_assigns_at_each_call(device):
    def body(out, x, n):
        seen = False

        def polynomial(v):
            nonlocal seen
            seen = True
            return ((((v + 1) * v + 2) * v + 3) * v + 4) * v

        out[0], out[1] = polynomial(x[n]), seen
        seen = False
        out[2], out[3] = polynomial(x[n + 1]), seen

    agrees(device, body)


@WITH_DEBUG
def test_a_vector_is_changed_in_place(device):
    @pm.kernel
    def kernel(out):
        force = pm.vec(0.0, 0.0)

        def push(k):
            nonlocal force
            force += pm.vec(k, 1.0)
            force.y *= 2

        repeat(push, len(out) + 1)
        out[0], out[1] = force.x, force.y

    out = np.zeros(2)
    kernel.over(1)(out)
    assert out.tolist() == [2, 6]


def test_a_variable_outside_the_kernel_is_refused():
    step = counter(0)

    @pm.kernel
    def kernel(out):
        out[0] = step()

    with pytest.raises(pm.CompileError, match="`start` is a variable outside the kernel"):
        kernel.over(1)(np.zeros(1))


def test_the_function_of_a_reduction_cannot_assign():
    @pm.kernel
    def kernel(out):
        calls = 0

        def add(a, b):
            nonlocal calls
            calls += 1
            return a + b

        out[0] = pm.block.reduce(out[0], add) + calls

    with pytest.raises(pm.CompileError, match=r"no fixed order.*`calls`"):
        kernel[1, 4](np.zeros(1))


def test_a_variable_that_only_some_calls_bind_is_refused():
    @pm.kernel
    def kernel(out):
        def bind():
            nonlocal late
            late = 1

        if out[0]:
            bind()
        out[0] = late  # noqa: F821
        late = 0

    with pytest.raises(pm.CompileError, match="`late` may be read before"):
        kernel.over(1)(np.zeros(1))
