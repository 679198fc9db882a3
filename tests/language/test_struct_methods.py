"""Structs with methods, properties and operators mean the same in a kernel and outside."""

import math
import pickle

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from tests.devices import WITH_DEBUG


@pm.struct
class Dual:
    value: pm.float32
    slope: pm.float32 = 0.0

    ONE = 1

    def __add__(self, other):
        return Dual(self.value + other.value, self.slope + other.slope)

    def __mul__(self, other):
        if not isinstance(other, Dual):
            other = Dual.constant(other)
        return Dual(self.value * other.value, self.value * other.slope + self.slope * other.value)

    __rmul__ = __mul__

    def __neg__(self):
        return self * -self.ONE

    def __lt__(self, other):
        return self.value < other.value

    def __bool__(self):
        return bool(self.value != 0)

    def conjugate(self):
        return Dual(self.value, -self.slope)

    @property
    def ratio(self):
        return self.slope / self.value

    @classmethod
    def constant(cls, x):
        return cls(x)


@pm.struct
class Lookalike:
    value: pm.float32
    slope: pm.float32

    @property
    def ratio(self):
        return 42


@pm.struct
class Disc:
    radius: pm.float32

    def area(self):
        return 3 * self.radius**2

    @property
    def ratio(self):
        return self.radius


@pm.struct
class Ring(Disc):
    hole: Disc

    def area(self):
        return super().area() - self.hole.area()

    @property
    def ratio(self):
        return super().ratio / self.hole.radius


UNIT = Dual(1, 1)


def polynomial(out, x, scale):
    total = Dual(0)
    for k in range(len(x)):
        total += scale * x[k] * x[k] + -UNIT
    least = min(x[0], x[1])
    out[0], out[1], out[2] = total.value, total.conjugate().slope, x[1].ratio
    out[3] = least.value + (10 if total else 0) + (100 if Dual(x[0].value - 3, 1) else 0)


@WITH_DEBUG
def test_dual_numbers(device):
    x, scale = np.array([(3, 1), (2, 1)], Dual.dtype), np.float32(2)
    ours, pythons = np.zeros(4), np.zeros(4)
    pm.kernel(polynomial).over(1)(ours, x, scale)
    polynomial(pythons, x, scale)
    assert ours.tolist() == pythons.tolist() == [24, -18, 0.5, 12]


@WITH_DEBUG
def test_inheritance_and_every_home_of_a_record(device):
    table = pm.constant(np.array([Ring(4, Disc(2))]))

    @pm.kernel
    def measure(out, rings, ring):
        mine = pm.local(1, Ring)
        mine[0] = Ring(ring.radius + 1, ring.hole)
        out[0], out[1], out[2] = rings[0].area(), ring.area(), mine[0].area()
        out[3], out[4] = table[0].ratio, rings["hole"][0].area()

    out, ring = pm.zeros(5, pm.float32), Ring(2, Disc(1))
    measure.over(1)(out, pm.asarray(np.array([Ring(5, Disc(3))])), ring)
    assert out.tolist() == [48, ring.area(), 24, 2, 27]


def test_structs_of_one_layout_keep_their_own_methods():
    @pm.kernel
    def ratio(out, records):
        out[0] = records[0].ratio

    found = []
    for struct in (Dual, Lookalike, Dual):
        records = pm.asarray(pickle.loads(pickle.dumps(np.array([struct(2, 1)]))))
        ratio.over(1)(out := pm.zeros(1, pm.float32), records)
        found += out.tolist()
    assert found == [0.5, 42, 0.5]


@WITH_DEBUG
def test_an_update_with_an_operator_loses_nothing(device):
    @pm.kernel
    def add_up(total, x):
        total[0] += Dual(x[pm.global_id()], 1)

    total = pm.zeros(1, Dual)
    add_up.over(200)(total, pm.array.ones(200, dtype=pm.float32))
    assert total.numpy().tolist() == [(200, 200)]


def test_a_method_that_changes_its_copy_is_refused():
    @pm.struct
    class Ball:
        height: pm.float32

        def drop(self):
            self.height -= math.pi

    @pm.kernel
    def drop(balls):
        balls[0].drop()

    with pytest.raises(pm.CompileError, match="lost-change"):
        drop.over(1)(np.zeros(1, Ball.dtype))


@pytest.mark.parametrize("annotation", [pm.Array, pm.Array[pm.float32], np.ndarray, list])
def test_an_array_field_is_refused_with_a_remedy(annotation):
    with pytest.raises(TypeError, match=r"the field `cells` must be .* dataclass"):
        pm.struct(type("Grid", (), {"__annotations__": {"cells": annotation}}))


def test_the_builder_has_a_structs_methods(device):
    b = ir.KernelBuilder("cube")
    out, x = b.array("out", pm.float32), b.array("x", Dual)
    power = b.variable(x[0])
    with b.for_range(2):
        power.set(power * x[0])
    out[0], out[1] = (2 * -power.get()).conjugate().slope, power.ratio
    result = pm.zeros(2, pm.float32)
    b.build().over(1)(result, pm.asarray(np.array([Dual(2, 1)])))
    assert result.tolist() == [24, 1.5]


@pm.struct
class Ray:
    start: pm.float64
    along: pm.float64

    def __call__(self, t):
        return self.start + t * self.along

    def __getitem__(self, k):
        return self(k + 1)

    def __eq__(self, other):
        return self.start == other.start

    def __lt__(self, other):
        return self.start < other.start


def uses_of_rays(out, x):
    a, b, c = Ray(x[0], 2), Ray(x[0], 5), Ray(x[0] + 1, 7)
    out[0], out[1], out[2] = a(x[0]), b[1], max(a, c).along
    out[3], out[4], out[5] = a != b, a != c, c > a


@WITH_DEBUG
def test_operators_follow_from_each_other_as_in_python(device):
    inside, outside, x = np.zeros(6), np.zeros(6), np.array([3.0])
    pm.kernel(uses_of_rays).over(1)(inside, x)
    uses_of_rays(outside, x)
    assert inside.tolist() == outside.tolist() == [9, 13, 7, 0, 1, 1]
