"""The builder inlines the methods of states and structs, and loops over generators."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from pumice.spatial import HashGrid, TriangleBVH
from tests.spatial.test_trees import gaps_to_triangles, soup


class Span(NamedTuple):
    low: float
    high: float

    def clip(self, x):
        return self.low if x < self.low else self.high if x > self.high else x

    @property
    def ordered(self):
        return self if self.low < self.high else Span(self.high, self.low)

    def __rmul__(self, x):
        return x * self.high if x > 0 else x * self.low

    @staticmethod
    def sign(x):
        return 1 if x > 0 else -1


@dataclass
class Table:
    values: np.ndarray
    span: Span

    def __getitem__(self, i):
        return self.values[i] if i < len(self.values) else -1

    def walk(self, count):
        """Its total starts as a Python number, so the loop is written twice."""
        total = 0
        yield -1, pm.float32(100)
        for k in range(count):
            total = total * 2 + self[k]
            if k != 1:
                yield k, total


def test_methods_properties_and_operators_are_inlined(device):
    table = Table(np.float32([-3, 1, 7]), Span(2.0, -1.0))
    b = ir.KernelBuilder("methods")
    out, s, i = b.array("out", pm.float32, 2), b.state("s", {"table": table}), b.global_id()
    x, span = b.variable(s["table"][i]), s["table"].span.ordered
    results = span.clip(x), b.call(span.clip, x=x), b.call(Span.clip, span, x), x * span
    x.set(0)
    for k, result in enumerate((*results, span.sign(i), span[0])):
        out[i, k] = result
    b.build().over(4)(found := np.zeros((4, 6), np.float32), {"table": table})
    span = table.span.ordered
    wanted = [
        [*[span.clip(table[i])] * 3, float(table[i]) * span, span.sign(i), -1] for i in range(4)
    ]
    assert found.tolist() == wanted


def test_variables_are_carried_through_each_yield(device):
    table = Table(np.float32([3, 1, 7]), Span(0.0, 0.0))
    b = ir.KernelBuilder("walks")
    out, s, i = b.array("out", pm.float32, 2), b.state("s", table), b.global_id()
    sums, count = b.variable(pm.vec(0, 0), pm.float32), b.variable(0)
    with b.for_range(2):

        @b.for_each(s.walk, i)
        def _(item):
            k, total = item
            step = b.call(pm.vec, total, 0)
            step += 1
            twice = b.variable(k * 2)
            with b.if_(k != 2):
                sums.set(sums + step)
            with b.for_range(3):
                count.set(count + twice)

    out[i, 0], out[i, 1], out[i, 2] = sums.x, sums.y, count
    b.build().over(6)(found := np.zeros((6, 3), np.float32), table)
    for i, row in enumerate(found.tolist()):
        kept = [total + 1 for k, total in table.walk(i) if k != 2]
        assert row == [2 * sum(kept), 2 * len(kept), 12 * sum(k for k, _ in table.walk(i))]


@pm.struct
class Ladder:
    step: pm.float32

    def rungs(self, count):
        for k in range(count):
            yield self.step * k


def odd_numbers(stop):
    for k in range(stop):
        if k % 2:
            yield k


def test_a_structs_generator_and_a_plain_one(device):
    b = ir.KernelBuilder("climbs")
    out, ladders, i = b.array("out", pm.float32), b.array("ladders", Ladder), b.global_id()
    total = b.variable(0, pm.float32)
    b.for_each(ladders[0].rungs, i)(lambda x: total.set(total + x))
    b.for_each(odd_numbers, i)(lambda k: total.set(total + 100 * k))
    out[i] = total
    b.build().over(5)(found := np.zeros(5, np.float32), np.array([(2,)], Ladder.dtype))
    assert found.tolist() == [0, 0, 102, 106, 412]


def test_grids_and_trees_are_searched(device, rng):
    points, corners = rng.random((50, 3), np.float32), soup(rng, 9)
    grid, tree = HashGrid(points, 0.3), TriangleBVH(corners.reshape(-1, 3))
    b = ir.KernelBuilder("searches")
    out, x = b.array("out", pm.float32, 2), b.array("x", pm.float32, 2, read_only=True)
    g, t, i, total = b.state("g", grid), b.state("t", tree), b.global_id(), b.variable(0, pm.int32)

    @b.for_each(g.near, x[i], 0.3)
    def _(j):
        b.for_each(g.near(x[j], radius=0.3))(lambda k: total.set(total + k))

    out[i, 0], out[i, 1] = total, t.nearest(x[i]).distance
    b.build().over(50)(found := np.zeros((50, 2), np.float32), points, grid, tree)
    is_near = 1 * (np.linalg.norm(points[:, None] - points.astype(float), axis=2) <= 0.3)
    assert np.array_equal(found[:, 0], is_near @ is_near @ np.arange(50))
    assert np.allclose(found[:, 1], gaps_to_triangles(corners, points).min(1), atol=1e-5)


def _with(b, s):
    with b.for_each(s.walk, 3):
        pass


def _rebinding(b, s):
    total = b.global_id()

    @b.for_each(s.walk, 3)
    def _(item):
        nonlocal total
        total = total + item[0]


def _escaping(b, s):
    made = []
    b.for_each(s.walk, 3)(lambda item: made.append(b.variable(0)))
    made[0].get()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (_with, "above `def"),
        (lambda b, s: list(s.walk(3)), "above `def"),
        (_rebinding, "binds `total` again"),
        (_escaping, "inside a branch or a loop that has ended"),
        (lambda b, s: b.for_each(s.walk, 3)(lambda item: True), "returns a value"),
        (lambda b, s: b.for_each(s.span.clip, 3)(print), "loops over a generator"),
        (lambda b, s: b.call(Span(0, 1).clip, 3), "b.state"),
    ],
)
def test_misuse_is_named(write, message):
    b = ir.KernelBuilder("misuse")
    with pytest.raises(pm.CompileError, match=message):
        write(b, b.state("s", Table(np.float32([1]), Span(0.0, 0.0))))
