"""A function of numbers becomes a `kernel.call`, and the kernel means what it would inlined."""

import re

import numpy as np
import pytest

import pumice as pm
from pumice.dialects.text import print_module
from pumice.frontend.outlining import outliner
from pumice.frontend.syntax import statements
from pumice.passes.base import Compilation
from pumice.passes.calls.inliner import inline_all

FLOATS, INTS = np.arange(8, dtype=np.float32), np.arange(8)
SQUARES = pm.constant(np.arange(8) ** 2)


def functions_of(function, *arguments):
    text = pm.kernel(function).compile(*arguments, target="cpu").stages[0][1]
    return re.findall(r"kernel\.func @(\w+)", text)[1:]


def run(function, a):
    pm.kernel(function).over(1, device="cpu")(a := a.copy())
    return a


def cubic(x, c=1):
    square = x * x
    return square * x + 2 * square - x * c


def test_a_function_is_translated_once_for_each_signature(monkeypatch):
    def kernel(a):
        total = 0.0  # which takes two passes
        for k in range(3):
            total = total + cubic(a[k]) + cubic(a[k + 1]) + cubic(a[k], 2) + cubic(a[k], 2.0)
        a[0] = total + cubic(a[1])

    names, make = [], statements.Statements
    monkeypatch.setattr(
        statements, "Statements", lambda frame: names.append(frame.function.name) or make(frame)
    )
    assert functions_of(kernel, FLOATS) == ["cubic", "cubic_1", "cubic_2"]
    assert names.count("cubic") == 3


def test_a_function_of_a_discarded_pass_is_left_out():
    def kernel(a):
        x = 0.5
        for k in range(3):
            x = cubic(x) + a[k]
        a[0] = x

    assert len(functions_of(kernel, FLOATS)) == 1


def test_what_needs_the_kernel_is_inlined():
    def with_id(x):
        return cubic(x) + pm.global_id()

    def with_local(x):
        own = pm.local(2, pm.float32)
        own[0] = cubic(x)
        return own[0]

    def with_print(x):
        print(x)
        return cubic(x)

    def kernel(a):
        y = a[1]
        a[0] = with_id(y) + with_local(y) + with_print(y) + (lambda x: cubic(x) + y)(a[2])

    assert functions_of(kernel, FLOATS) == ["cubic"]


@pytest.mark.parametrize("together", [pm.warp.sum, pm.block.max, lambda x: pm.barrier() or x])
def test_a_function_with_a_collective_is_inlined(together):
    def helper(x):
        return together(cubic(x))

    def kernel(a):
        a[pm.thread_idx.x] = helper(a[pm.thread_idx.x])

    text = pm.kernel(kernel).compile(FLOATS, block=32, target="cpu").stages[0][1]
    assert re.findall(r"kernel\.call @(\w+)", text) == ["cubic"]


def test_constant_results_stay_constants_and_weak_ones_weak():
    def both(x):
        return cubic(x), 3, x, cubic(float(x))

    def kernel(a):
        for k in (1, 2):
            _, n, same, weak = both(a[k])
            own = pm.local(n, pm.int8)
            a[k] = own.shape[0] + same + (pm.int8(127) + int(weak))

    assert "both" in functions_of(kernel, INTS)
    assert list(run(kernel, INTS)[1:3]) == [3 + 1 - 127, 3 + 2 - 115]


def test_a_closure_is_translated_again_when_its_constants_change():
    def kernel(a):
        def scaled(x):
            return cubic(x) * c

        c = 2
        a[0] = scaled(a[1])
        c = 3
        a[2] = scaled(a[1])

    assert list(run(kernel, INTS)[:3]) == [4, 1, 6]


def test_one_value_passed_twice_is_not_taken_for_two():
    def kernel(a):
        x = a[2]
        a[0], a[1] = cubic(x, x), cubic(x, a[3])

    assert list(run(kernel, INTS)[:2]) == [12, 10]


def test_a_slice_between_results_keeps_its_constant_length():
    def start(row):
        doubled = row + row
        return doubled + row + 1 - 1

    def kernel(a):
        k = a[1]
        x, y, z = a[start(k) : start(k + 1)]
        a[0] = x + y + z

    assert run(kernel, INTS)[0] == 12


def test_a_slice_between_arguments_has_the_length_of_each_call():
    def total(low, high):
        items = (*SQUARES[low:high],)
        return sum(items)

    def kernel(a):
        k = a[1]
        a[0] = total(k, k + 2) + total(k, k + 3)

    assert run(kernel, INTS)[0] == 5 + 14


def test_a_narrow_sum_through_a_function_is_refused_and_a_maximum_is_not():
    def plus(total, x):
        return total + x * x * x * x - x * x

    def larger(best, x):
        y = x * x * x - x
        return y if y > best else best

    def loop(step):
        def kernel(a):
            total = 0.0
            for k in range(4):
                total = step(total, a[k])
            a[0] = total

        return kernel

    halves = FLOATS.astype(np.float16)
    assert run(loop(larger), halves)[0] == 24
    with pytest.raises(pm.CompileError, match="narrow-accumulator"):
        run(loop(plus), halves)


def test_a_change_to_an_argument_is_judged_at_each_call():
    def pushed(v):
        v += cubic(v.x)
        return v * 2

    def kernel(a):
        v, w = pm.vec(a[0], a[1]), pm.vec(a[2], a[3])
        v = pushed(v)
        a[0] = v.x + pushed(w).x + w.x

    with pytest.raises(pm.CompileError, match="Python would have changed too"):
        run(kernel, FLOATS)


def test_recursion_through_a_function_that_has_been_translated_is_refused():
    def outer(x, again):
        return middle(x) if again else cubic(x)

    def middle(x):
        return outer(x, False) + 1

    def kernel(a):
        a[0] = middle(a[1]) + outer(a[1], True)

    with pytest.raises(pm.CompileError, match="calls itself"):
        run(kernel, FLOATS)


def test_inlining_gives_back_the_operations_names_and_traces(monkeypatch):
    def inner(x, n):
        root = cubic(x) if x > 0 else pm.float32(pm.random.uniform(n, n))
        return root + pm.float32(7 // n)

    def outer(x, n):
        return inner(x, n) + inner(x + 1, n)

    def kernel(a, n):
        a[0] = outer(a[1], n) * outer(a[2], n)

    def inlined():
        text = pm.kernel(kernel).compile(FLOATS, 3, target="cpu", locations=True).stages[0][1]
        inline_all(module := Compilation().parse(text, "<stage>"))
        return "kernel.call" in text, print_module(module, locations=True)

    has_calls, text = inlined()
    monkeypatch.setattr(outliner, "MIN_OPERATIONS", 10**6)
    assert has_calls and inlined() == (False, text)


def test_functions_defined_in_a_loop_can_be_called_there():
    def kernel(a):
        for k in range(a[3]):

            def plus(x):
                return x + k  # noqa: B023

            def twice(x):
                return plus(plus(x))

            thrice = lambda x: plus(twice(x))  # noqa: E731
            a[k] = (lambda x: thrice(x))(a[k])

    assert list(run(kernel, INTS)[:4]) == [0, 4, 8, 3]


def test_a_function_defined_again_in_a_loop_can_be_called_there():
    def kernel(a):
        def step(x):
            return x + 1

        a[0] = step(a[0])
        for k in range(1, a[3]):

            def step(x):
                return x * 5

            a[k] = step(a[k])

    assert list(run(kernel, INTS)[:3]) == [1, 5, 10]
