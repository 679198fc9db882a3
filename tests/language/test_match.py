"""`match`, compared with the same Python."""

import dataclasses
import enum
from typing import NamedTuple

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG
from tests.language.plain_python import agrees, launch, refuses


class Side(enum.Enum):
    left = "l"
    right = "r"
    top = "t"


class Point(NamedTuple):
    x: float
    y: float


@dataclasses.dataclass
class Circle:
    radius: float


class Limits:
    high = 5


def literals(x, n):
    match n:
        case 0:
            a = 1.5
        case 1 | 2 as small:
            a = small * x[0]
        case Limits.high:
            a = -1
        case other if x[other] > 0:
            a = 100 + other
        case "text" | None:
            a = x
        case _:
            a = other
    match n > 2:
        case True:
            b = 1
        case False:
            b = 2
    c = 0
    match x[n] > 0:  # a NumPy bool
        case True:
            c = 1
    for k in range(n + 3):
        match k % 4, k > 5:
            case _, True:
                break
            case 1, _:
                continue
            case (2 as m, _) | (3 as m, False) if m + n != 4:
                c += 10 * m
        c += 1000
    return a, b, c


def measure(thing):
    match thing:
        case Point(0, y) | Point(x=y, y=1):
            return y
        case Point(x, y) if x > y:
            return x - y
        case Circle(r):
            return 3 * r
        case [] | [None]:
            return -1
        case [first, [0, *inner]]:
            return first + len(inner)
        case (first, *middle, last):
            return first + sum([*middle, 0.5]) * last
        case {"size": size}:
            return size
        case bool(flag):
            return 7 + flag
        case int(k) | float(k):
            return 2 * k
        case np.float32():
            return thing / 2
        case "name":
            return 9
    return -2


def structures(x, n):
    things = Point(n, x[n]), Point(x[n], n), Circle(x[n]), (), [None], (1, [0, n, 3]), [n, 2, 3, 4]
    things += {"size": n}, {"other": n}, n > 1, n, n / 2, x[n], "name", "other", (n,)
    return [measure(thing) for thing in things]


def step(side):
    match side:
        case Side.left:
            return -1
        case Side.right | Side.top:
            return 1


def members(x, n):
    side = (Side.left, Side.right, Side.top)[n % 3]
    match side, n:
        case Side.top, 2:
            a = 1
        case Side.top, _:
            a = 2
        case Side() as own, 3 if own is Side.left:
            a = 3
        case _:
            a = 4
    return step(side), step(Side.left), a


@WITH_DEBUG
@pytest.mark.parametrize("function", [literals, structures, members])
def test_match_computes_what_python_does(device, function):
    agrees(function)


@WITH_DEBUG
def test_a_struct_matches_by_its_fields(device):
    @pm.struct
    class Cell:
        kind: pm.int32
        mass: pm.float32

    def function(x, n):
        match Cell(n % 3, n):
            case Point():
                return [-1]
            case Cell(0, mass):
                return [mass]
            case Cell(kind=1):
                return [100]
        return [200]

    assert launch(function).ravel().tolist() == [0, 100, 200, 3, 100, 200]


def of_an_array(x, n):
    match x[:2]:
        case (a, b):
            return a, b


def too_many(x, n):
    match Point(n, n):
        case Point(a, b, c):
            return a, b, c


def with_a_rest(x, n):
    match {"a": n}:
        case {**rest}:
            return rest


def not_every_case(x, n):
    match n:
        case 0:
            a = 1
    return [a]


@pytest.mark.parametrize(
    ("function", "code", "match"),
    [
        (of_an_array, "type", "takes a tuple or a list"),
        (too_many, "arguments", "accepts 2 positional"),
        (with_a_rest, "unsupported-syntax", "leave out"),
        (not_every_case, "unbound", "`a` may be read"),
    ],
)
def test_refusals(function, code, match):
    refuses(function, code, match)
