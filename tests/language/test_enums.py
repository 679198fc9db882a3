"""Members of enums that are chosen at run time, compared with the same Python."""

import enum

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG
from tests.language.plain_python import agrees, faults, refuses


class Side(enum.Enum):
    left = 1
    right = 2
    top = 7

    @property
    def opposite(self):
        return {Side.left: Side.right, Side.right: Side.left}.get(self, self)

    def scaled(self, x):
        return -x if self is Side.left else x * self.value


class Planet(enum.Enum):
    mars = 0.5, 2
    earth = 1.0, 1

    def __init__(self, size, moons):
        self.moons = moons


class Mode(enum.StrEnum):
    fast = "fast"
    slow = "slow"


class Level(enum.IntEnum):
    off = 0
    low = 1
    high = 200

    def doubled(self):
        return 2 * self


class Access(enum.Flag):
    read = 1
    write = 2
    run = 8


class Bits(enum.IntFlag):
    a = 1
    b = 4


def side_of(value):
    if value < -1:
        return Side.left
    return Side.right if value < 1 else Side.top


def plain(x, n):
    side, turned = side_of(x[n]), Side.left
    for _ in range(n):
        turned = turned.opposite
    planet, mode = Planet.mars if n % 2 else Planet.earth, Mode.fast if n > 2 else Mode.slow
    tests = side == Side.left, side is not turned, side != 1, side in (Side.top, Side.right)
    tests += side in {Side.left}, side is None, side == planet, isinstance(side, Side), side in Side
    tests += mode == "fast", mode in ("slow", 1), bool(side), Side(n % 2 + 1) is turned
    tests += side.name == "left", side is Side["top"], len(Side)
    made = Side(2).value, [s for s in Side][n % 3].value, sum(s.value for s in Side)  # noqa: C416
    return side.value, turned.scaled(x[0]), *planet.value, planet.moons, *tests, *made


def numbers(x, n):
    level = Level.high if x[n] > 0 else Level(n % 2)
    mixed = level if n else 5
    tests = level is Level.low, level == 200, level > Level.off, isinstance(level, Level), not level
    return level + 1, np.uint8(100) * level, level.value, level.doubled(), mixed * 2, *tests


def flags(x, n):
    access, bits = Access(0), Bits.a if n % 2 else Bits.b
    for k in range(n):
        if x[k] > 0:
            access |= Access.read
        access ^= Access(2 * (k % 2)) | Access.run
    tests = Access.read in access, access in Access.run | Access.read, bool(access & Access.write)
    tests += access == Access.run, 1 if access else 2, Bits.a in bits
    return access.value, (~access).value, ~bits, (bits | Bits.a).value, bits | 2, *tests


def bools(x, n):
    flag, typed = n > 2, x[n] > 0
    return flag is True, flag is not False, False is flag, typed is True, flag is (n > 3), n is True


@WITH_DEBUG
@pytest.mark.parametrize("function", [plain, numbers, flags, bools])
def test_enums_compute_what_python_does(device, function):
    agrees(function)


@WITH_DEBUG
def test_printing(device, capsys):
    def show(n):
        side, level, mode = side_of(n), Level(n), Mode.fast if n else Mode.slow
        print(side, f"{side!r} {side.name:>6}", (level,), level, mode, Access(3 * n), Side.left)

    show(1)
    wanted = capsys.readouterr().out
    pm.kernel(show).over(1)(1)
    device.synchronize()
    assert capsys.readouterr().out == wanted


@WITH_DEBUG
def test_a_value_that_no_member_has_is_a_fault(device):
    faults(lambda x, n: [Side(n // 5 + 2).value], "3 is not a valid Side")
    faults(lambda x, n: [Access(n // 5 * 4).value], "4 is not a valid Access")


@pytest.mark.parametrize(
    ("function", "code", "match"),
    [
        (lambda x, n: [side_of(n) + 1], "type", "take its `.value`"),
        (lambda x, n: [side_of(n) < Side.top], "type", "take its `.value`"),
        (lambda x, n: [Side.left if n else Mode.fast], "merge", "`Side` meets a `Mode`"),
        (lambda x, n: [Side(5)], "arguments", "5 is not a valid Side"),
        (lambda x, n: [side_of(n).size], "attribute", "no attribute `size`"),
    ],
)
def test_refusals(function, code, match):
    refuses(function, code, match)
