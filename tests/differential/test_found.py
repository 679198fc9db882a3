"""Kernels on which the devices have differed, cut down. `a` starts as `[-1.0, 2.0]`."""

import numpy as np
import pytest
from cases import Case, View

STRUCTS = """\
@pm.struct
class Inner:
    n: pm.int32
@pm.struct
class Outer:
    pair: (Inner, 2)
    table: (Inner, (2, 2))
    cube: (pm.int64, (2, 2, 2))
@pm.struct
class Mask:
    bits: pm.int32
    def __bool__(self):
        return pm.popcount(self.bits) > 1
class Count(typing.NamedTuple):
    n: int
    def __bool__(self):
        return 1 // self.n == 0
"""

FOUND = {
    "an item of a vector is assigned from the end": (
        ["v = pm.vec(a[0], a[0])", "v[-1] = 7", "a[1] = v.y"],
        7,
    ),
    "the conjugate of a Python complex stays weak": (
        ["z = complex(pm.global_id() + 0.1, 1).conjugate()", "a[1] = (z + pm.float32(1)).real"],
        np.float32(0.1) + np.float32(1),
    ),
    "a record is assigned into an array in a copy": (
        ["r = Outer()", "r.pair[-1] = Inner(7)", "a[1] = r.pair[1].n"],
        7,
    ),
    "a record is assigned into a row in a copy": (
        ["r = Outer()", "r['table'][1][int(a[1]) - 1] = Inner(7)", "a[1] = r.table[1][1].n"],
        7,
    ),
    "a number fills one of the records in a copy": (
        ["r = Outer()", "r.pair[int(a[1]) - 1] = 7.5", "a[1] = r.pair[1].n"],
        7,
    ),
    "a plane of an array in a copy is cast, and leaves the other plane alone": (
        [
            "r = Outer(cube=2**60 + 1)",
            "r.cube[int(a[1]) - 1] = pm.mat((0.5, 1), (2.5, 3))",
            "a[1] = r.cube[0][0][0] % 10 + r.cube[1][1][0]",
        ],
        9,
    ),
    "a float32 part of a complex128 does not round a Python float": (
        ["a[1] = pm.complex128(pm.float32(a[0]), 0.1).imag"],
        0.1,
    ),
    "a float8 part of a complex128 does not round an integer": (
        ["a[1] = pm.complex128(pm.int64(a[1]) + 2**40, pm.float8_e4m3fn(a[0])).real"],
        2**40 + 2,
    ),
    "the remainder of NaNs is NaN, where the compiler knows that they are NaNs": (
        ["x = np.sqrt(a[0])", "a[1] = pm.bool(x if math.isfinite(x) or x >= x else x % x)"],
        1,
    ),
    "a narrow fma rounds to float32 first": (
        ["x = pm.bfloat16(a[1] * 3.5)", "a[1] = pm.fma(x, pm.bfloat16(37), pm.bfloat16(-2**-30))"],
        260,
    ),
    "bfloat16 meets float8 in float32": (
        ["a[1] = pm.bfloat16(a[1]) + pm.float8_e4m3fn(a[0] / 512)"],
        2 - 1 / 512,
    ),
    "a widened int32 is shifted by 31": (["a[1] = int(pm.int32(a[1])) << 31"], 2**32),
    "a negative number that a branch gives has a remainder": (
        ["n = int(a[1]) if a[0] > 0 else -2", "a[1] = (n | 8 - n) % 2147483647"],
        2147483645,
    ),
    "a float32 that has become an int is compared three ways": (
        ["x, y = int(a[0]), int(pm.float32(a[1]))", "a[1] = 1 if x > y else -1 if x < y else 0"],
        -1,
    ),
    "a record's truth follows a kernel's rules": (
        ["many, one = Mask(a[0]), Mask(a[1])", "a[1] = (one or many).bits if not one else 0"],
        -1,
    ),
    "so does a named tuple's": (["if Count(int(a[1]) - 2):", "    a[1] = 7"], 7),
    "any and all ask a record for its truth": (
        ["masks = Mask(a[1]), Mask(a[0])", "a[1] = any(masks) + 2 * all(masks)"],
        1,
    ),
    "a bfloat16 is rounded with a factor that it cannot hold": (
        ["a[1] = round(pm.bfloat16(a[1] * 15000), -4)"],
        29952,
    ),
    "a float8 is rounded with a factor that it cannot hold": (
        ["a[1] = round(pm.float8_e4m3fn(a[1] / 2), 2)"],
        0.9375,
    ),
    **{
        f"a closure reads an array that each trip over {items} makes": (
            [
                f"for k in {items}:",
                "    t = pm.local(4, pm.int32)",
                "    t[k + 2] = 1",
                "    a[1] += max(range(4), key=lambda j: t[j])",
            ],
            7,
        )
        for items in ("range(len(a))", "(n for n in range(len(a)))")
    },
    **{
        f"np.sign of -0.0 in {name} is {zero}": (
            [f"a[1] = math.copysign(1, np.sign(pm.{name}(a[0] * 0)))"],
            np.copysign(1, zero),
        )
        for name, zero in (("float16", 0.0), ("bfloat16", -0.0), ("float8_e4m3fn", -0.0))
    },
}


@pytest.mark.parametrize(("lines", "expected"), FOUND.values(), ids=FOUND)
def test_a_device_and_the_debug_device_give_the_right_answer(device, lines, expected):
    source = STRUCTS + "def kernel(a):\n" + "".join(f"    {line}\n" for line in lines)
    case = Case(source, {"a": View(np.array([-1.0, 2.0]), (slice(0, None, 1),))}, (1,))
    assert [case.run(where)["a"][1] for where in (device, "debug")] == [expected] * 2
