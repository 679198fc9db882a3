"""A call tree past the limit is refused without being written, and one within it is whole."""

import runpy

import numpy as np
import pytest

import pumice as pm
from pumice.frontend import growth
from pumice.frontend.values import trace
from pumice.frontend.values.trace import Trace

BODIES = {
    "like calls": "return {0}(x, k) + {0}(x + 1, k)",
    "under a branch": "return {0}(x, k) * {0}(-x, k) if x > 0 else x",
    "in a closure": "return (lambda y: {0}(y, k))(x) + (lambda y: {0}(y, k))(x + 1)",
    "different constants": "return {0}(x, 2 * k) + {0}(x, 2 * k + 1)",
}


@pytest.fixture
def tree(tmp_path):
    """Gives the globals of a module in which each function calls the one before it twice."""

    def tree(body, depth):
        levels = (f"def f{n + 1}(x, k):\n    {body.format(f'f{n}')}\n" for n in range(depth))
        (path := tmp_path / "tree.py").write_text(
            f"def f0(x, k):\n    return x * 0.5 + k\n{''.join(levels)}"
            f"def kernel(out):\n    out[0] = f{depth}(out[0], 1)\n"
        )
        return runpy.run_path(str(path))

    return tree


@pytest.fixture
def traces(monkeypatch):
    """A list that gets the trace of each operation that is really written."""
    seen, place = [], Trace.place
    monkeypatch.setattr(Trace, "place", lambda t, op: seen.append(t) or place(t, op))
    return seen


@pytest.mark.parametrize("name", BODIES)
def test_a_call_tree_past_the_limit_is_refused_early(tree, traces, name):
    kernel = pm.kernel(tree(BODIES[name], 20 if name == "different constants" else 15)["kernel"])
    with pytest.raises(pm.CompileError, match=r"grows past 200000(?s:.*)every call is inlined"):
        kernel.over(1)(np.ones(1))
    assert len(traces) < 10_000


@pytest.mark.parametrize("name", BODIES)
def test_the_shortcuts_change_neither_the_limit_nor_the_result(tree, traces, monkeypatch, name):
    module, out = tree(BODIES[name], 4), np.ones(1)
    arguments = pm.ArraySpec(pm.float64)
    pm.kernel(module["kernel"]).compile(arguments, target="cpu")
    monkeypatch.setattr(trace, "MAX_OPERATIONS", traces[0].operations)
    monkeypatch.setattr(growth, "LARGE", 5)
    monkeypatch.setattr(growth, "WORTH_SKIPPING", 2)
    pm.kernel(module["kernel"]).over(1)(out)
    assert out[0] == pytest.approx(module["f4"](1.0, 1))
    monkeypatch.setattr(trace, "MAX_OPERATIONS", trace.MAX_OPERATIONS - 1)
    with pytest.raises(pm.CompileError, match="grows past"):
        pm.kernel(module["kernel"]).compile(arguments, target="cpu")


def test_a_kernel_whose_calls_were_skipped_is_written_again(monkeypatch):
    monkeypatch.setattr(growth, "LARGE", 1)
    monkeypatch.setattr(growth, "WORTH_SKIPPING", 1)

    @pm.kernel
    def kernel(out):
        def bump(row, by):
            row[0] += by.x

        by = pm.vec(out[1], 1.0)
        bump(out, by)
        bump(out, by)
        bump(out[1:], by)

    kernel.over(1)(out := np.ones(2))
    assert out.tolist() == [3, 2]


def costly(x):
    for c in tuple(range(20)):
        x = x * 0.5 + c
    return x


def cheap(x):
    return x + 1


CHOICES = {
    "a branch": lambda x, n: costly(x) if n < 2 else x + n,
    "a table": lambda x, n: (costly, cheap)[min(n // 2, 1)](x),
    "a slice": lambda x, n: sum(costly(x) for _ in (0, 1)[n:]) + x,
}


@pytest.mark.parametrize("name", CHOICES)
def test_a_costly_call_is_not_counted_for_those_whose_constants_make_them_cheap(monkeypatch, name):
    monkeypatch.setattr(growth, "LARGE", 1)
    monkeypatch.setattr(growth, "WORTH_SKIPPING", 50)
    monkeypatch.setattr(trace, "MAX_OPERATIONS", 2_000)
    step = CHOICES[name]

    def kernel(out):
        for n in tuple(range(30)):
            out[0] = step(out[0], n)

    pm.kernel(kernel).over(1)(out := np.ones(1))
    kernel(expected := np.ones(1))
    assert out[0] == pytest.approx(expected[0])
