import numpy as np
import pytest

import pumice as pm
from pumice import ir
from pumice.dialects.text import print_module
from pumice.language.captures import Captures
from pumice.language.signature import INT, WARP_SIZE

MATRIX = pm.ArraySpec(pm.int64, 2)
BODY = np.dtype([("mass", "i8"), ("position", "i8", (3,))])


def halves(a, n):
    row = a[pm.global_id()]
    rest = row[2:n:3] if n > 2 else row[::-1]
    while len(rest) > 1:
        rest[0] += rest[-1]
        rest = rest[1:-1]


def run_halves(kernel):
    a = np.arange(12).reshape(1, 12)
    kernel.over(1)(a, 12)
    assert a.tolist() == [[0, 1, 13, 3, 4, 13, 6, 7, 8, 9, 10, 11]]


def before_any_pass(kernel, *specs):
    return print_module(kernel.definition.module(specs, None, WARP_SIZE, Captures()))


def test_the_front_end_writes_views_and_their_text_loads(device):
    text = before_any_pass(pm.kernel(halves), MATRIX, INT)
    assert "%row = kernel.view %a[" in text and "kernel.view %row[2:%n:3]" in text
    assert "kernel.assert" not in text
    run_halves(ir.load(text))


def test_the_builder_writes_views(device):
    b = ir.KernelBuilder("shift")
    a, i = b.array("a", pm.int64, ndim=2), b.global_id()
    with b.if_(i > 0):
        row = a[i]
    row[1:][0] += 1
    text = before_any_pass(b.build())
    assert "kernel.view" in text and "{update}" in text
    a = np.zeros((1, 2), np.int64)
    b.build().over(1)(a)
    assert a.tolist() == [[0, 1]]


class SeesParameters(ir.KernelPass):
    name = "sees-parameters"

    def run(self, context, function):
        accesses = ir.find(function, (ir.kernel.LoadOp, ir.kernel.StoreOp))
        assert {op.array for op in accesses} == {function.parameters["a"]}


@pytest.mark.parametrize(
    "pipeline",
    [
        lambda p: p.insert_after("validate", SeesParameters()),
        lambda p: ir.Pipeline([SeesParameters(), *p.passes]),
        lambda p: p.without("lower-views"),
        lambda p: p.without("lower-views", "inline-calls"),
    ],
)
def test_no_other_pass_meets_a_view(device, pipeline):
    run_halves(pm.kernel(halves, pipeline=pipeline))


def test_a_fault_gives_an_index_from_the_end_as_it_was_written(device):
    @pm.kernel
    def poke(a):
        a[1:][-3] = 1

    with pytest.raises(pm.KernelError, match="index -3 is out of range for a slice of length 2"):
        poke.over(1)(np.zeros(3))


def test_a_constant_index_past_a_constant_slice_is_refused():
    @pm.kernel
    def poke(a):
        a[0, 0] = pm.local(8, pm.int64)[1:3][2]

    with pytest.raises(pm.CompileError, match="index-out-of-range"):
        poke.compile(MATRIX)


def test_a_row_with_too_many_indices_is_refused():
    @pm.kernel
    def take(a):
        _row = a[1:, 0, 0]

    with pytest.raises(pm.CompileError, match="has 2 axes, but gets 3 indices"):
        take.compile(MATRIX)


def test_a_store_through_another_view_keeps_a_change(device):
    @pm.kernel
    def move(bodies, j):
        row = bodies[0]
        position = row[1:][j].position
        position += 1
        bodies[0, 1:][j].position = position * 2

    bodies = np.zeros((1, 3), BODY)
    move.over(1)(bodies, 1)
    assert bodies["position"][0, :, 0].tolist() == [0, 0, 2]


def test_a_function_of_numbers_may_slice_a_table(device):
    table = pm.constant(np.arange(12).reshape(3, 4))

    def look_up(k):
        row = table[k, ::-1]
        return row[k] * 10 + row[0] + len(row)

    @pm.kernel
    def twice(out):
        i = pm.global_id()
        out[i] = look_up(i) + look_up(2 - i)

    out = np.zeros(3, np.int64)
    twice.over(3)(out)
    assert out.tolist() == [142, 142, 142]
