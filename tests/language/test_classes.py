"""A class's own operators and properties mean what they do in Python, or are refused."""

import collections
import enum
import math
import operator
from typing import NamedTuple

import numpy as np
import pytest

import pumice as pm

pytestmark = pytest.mark.parametrize("device", ["cpu", "debug"], indirect=True)


class Dual(NamedTuple):
    value: float
    slope: float

    __array_ufunc__ = None

    def __add__(self, other):
        if not isinstance(other, Dual):
            return NotImplemented
        return Dual(self.value + other.value, self.slope + other.slope)

    def __radd__(self, number):
        return Dual(number + self.value, self.slope)

    def __mul__(self, k):
        return Dual(self.value * k, self.slope * k)

    __rmul__ = __mul__

    def __isub__(self, k):
        return Dual(self.value - k, 100.0)

    def __sub__(self, k):
        return Dual(self.value - k, self.slope)

    def __neg__(self):
        return Dual(-self.value, -self.slope)

    def __abs__(self):
        return -self if self.value < 0 else self

    def __lt__(self, other):
        return self.slope < other.slope

    def __eq__(self, other):
        return self.value == other.value

    def __bool__(self):
        return bool(self.value > 5)

    def __contains__(self, x):
        return self.slope < x

    def __floor__(self):
        return 7

    @property
    def norm(self):
        return math.sqrt(self.value**2 + self.slope**2)

    @property
    def flipped(self):
        return Dual(self.slope, self.value)


class Span(NamedTuple):
    start: float
    step: float

    def __len__(self):
        return 0

    def __getitem__(self, k):
        start, step = self
        return start + k * step

    def __getattr__(self, name):
        return self.step * len(name)


class Backwards(NamedTuple):
    first: float
    last: float

    def __iter__(self):
        return iter((self.last, self.first))


class Plain(NamedTuple):
    x: float
    y: float

    def __rmul__(self, k):
        return self.x * k


class Origin(collections.namedtuple("Origin", "x y")):
    def __new__(cls, x, y=4.0):
        return super().__new__(cls, 2 * x, y)


class Rounded(collections.namedtuple("Rounded", "x")):
    def __new__(cls, x):
        return super().__new__(cls, round(x))


class Wrapping(int):
    def __add__(self, other):
        return (self.real + other) % 10

    __radd__ = __add__

    def __lt__(self, other):
        return self.real > other.real


class Sixteenths(int):
    def __float__(self):
        return self.real / 16


class Access(enum.IntFlag):
    READ, WRITE, RUN = 1, 2, 4


SEVEN, TWO, HALF = Wrapping(7), Wrapping(2), Sixteenths(8)


def updated(x):
    d = Dual(x, 1.0)
    d -= 1
    d *= 2
    for _ in range(3):
        d += Dual(1.0, x)
    return d


def chosen(x):
    a, b = (Origin(x), Backwards(x, 1.0)) if x > 0 else (Origin(1.0, x), Backwards(2.0, x))
    return a.x, a.y, b.first


MEANINGS = {
    "arithmetic": lambda x: (*(Dual(x, 1.0) * 2 + Dual(1.0, x)), *(3 * -Dual(x, 1.0))),
    "in place": updated,
    "functions": lambda x: (
        *abs(Dual(-x, 1.0)),
        math.floor(Dual(x, x)),
        *operator.mul(Dual(x, x), 2),
    ),
    "sum": lambda x: (*sum((Dual(x, 1.0), Dual(2.0, x))), *sum(Dual(x, 1.0) * k for k in (1, 2))),
    "order": lambda x: (Dual(x, 5.0) < Dual(9.0, 1.0), Dual(9.0, 1.0) > Dual(x, 5.0)),
    "subclass first": lambda x: (operator.getitem(Span(x, 1.0), 2), Plain(x, 1.0) < (9.0, 0.0)),
    "equality": lambda x: (Dual(x, 1.0) == Dual(3.0, 2.0), Dual(x, 1.0) != Dual(3.0, 2.0)),
    "inside tuples": lambda x: (
        (Dual(x, 1.0),) == (Dual(3.0, 2.0),),
        (Dual(x, 5.0), 1) < (Dual(9.0, 1.0), 2),
        Dual(x, 1.0) in (Dual(3.0, 2.0),),
    ),
    "min": lambda x: min(Dual(x, 5.0), Dual(9.0, 1.0)),
    "truth": lambda x: (
        1 if Dual(x, 1.0) else 2,
        not Dual(x + 9, 1.0),
        bool(Span(x, x)),
        (Dual(x, 1.0) or Dual(8.0, 1.0)).value,
        any((Dual(x, 1.0), Dual(x, 2.0))),
    ),
    "contains": lambda x: (2 in Dual(2.0, x), 9 in Dual(2.0, x), 9 not in Dual(2.0, x)),
    "properties": lambda x: (Dual(x, 4.0).norm, Dual(x, 4.0).flipped.flipped.flipped.value),
    "sequence": lambda x: (len(Span(x, 2.0)), Span(x, 2.0)[5], Span(1.0, 2.0)[-1], Span(0, x).abc),
    "constructor and merge": chosen,
    "number": lambda x: (SEVEN + 5, int(x) + SEVEN, x + SEVEN, SEVEN < TWO, min(TWO, SEVEN)),
    "flags": lambda x: (~Access.READ, ~(Access.READ | Access.RUN), Access.READ in ~Access.RUN),
}


@pytest.mark.parametrize("name", MEANINGS)
def test_a_class_means_what_it_does_in_python(compute, name):
    assert compute(MEANINGS[name], 3.0) == [*map(float, MEANINGS[name](3.0))]


def test_a_numpy_number_defers_to_a_class_that_asks_it_to(compute):
    assert compute(lambda x: x * Dual(2.0, 1.0), np.float32(3)) == [6, 3]


REFUSED = {
    "`__iter__`": lambda x: sum(Backwards(x, 1.0)),
    "own `__len__`": lambda x: pm.vec(Span(x, 1.0))[0],
    "`NotImplemented`": lambda x: (Dual(x, 1.0) + (1.0, 2.0))[0],  # noqa: RUF005
    "`__float__` does not give its value": lambda x: math.sqrt(HALF),
    "for an array": lambda x: x * Plain(1.0, 2.0),
    "constructor of `Rounded`": lambda x: Rounded(x).x,
    "lose its `__add__`": lambda x: (SEVEN if x > 0 else TWO) + 5,
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_a_kernel_cannot_follow_is_refused(device, message):
    @pm.kernel
    def kernel(out, function):
        out[0] = function(out[0])

    with pytest.raises(pm.CompileError, match=message):
        kernel.over(1)(np.zeros(1), REFUSED[message])


def test_a_number_with_operators_is_an_argument_only_by_annotation(device):
    def launch(annotation):
        def kernel(out, n):
            out[0] = n + 5

        kernel.__annotations__ = {"n": annotation} if annotation else {}
        pm.kernel(kernel).over(1)(out := np.zeros(1), SEVEN)
        return out[0]

    assert (launch(pm.Const), launch(int)) == (2, 12)
    with pytest.raises(pm.LaunchError, match="`__add__`"):
        launch(None)


def test_a_named_tuple_prints_as_in_python(device, capsys):
    @pm.kernel
    def kernel(n):
        print(Plain(n, 2))

    kernel.over(1)(1)
    device.synchronize()
    assert capsys.readouterr().out == "Plain(x=1, y=2)\n"
