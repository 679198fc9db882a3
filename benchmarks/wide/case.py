"""What a case consists of: a line of array code, and descriptions of its operands.

    large("column sums", "a.sum(axis=0)", a=floats(4096, 4096))
    small("set a row", "a[3] = b", a=floats(32, 32), b=floats(32))
    large("row maxima", "a.max(axis=1)", torch="a.amax(1)", a=floats(4096, 4096))

In the code, `xp` is the library that is being timed, and `device` is its device. A peer has a line
of its own where its spelling differs, or where it has a faster way to the same result. CuPy takes
NumPy's line unless it has its own. The result of an assignment is the operand `a`.
"""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

SIZE_CLASSES = "small", "middling", "large", "lopsided"


@dataclass(frozen=True)
class Scale:
    """How many elements the cases have. Small ones are the same on every device."""

    middling: int
    large: int
    """Lopsided cases have about as many, with one axis far shorter than another."""
    product_side: int

    @property
    def square(self):
        """The shape of a large matrix."""
        return (math.isqrt(self.large),) * 2

    @property
    def middling_square(self):
        return (math.isqrt(self.middling),) * 2

    def rows_of(self, width):
        """The shape of a large matrix with this many columns."""
        return self.large // width, width

    def columns_of(self, height):
        return height, self.large // height

    def images(self, channels, side):
        """The shape of a large batch of square images, with the channels before the pixels."""
        return self.large // (channels * side * side), channels, side, side


GPU = Scale(middling=1 << 20, large=1 << 26, product_side=4096)
CPU = Scale(middling=1 << 16, large=1 << 22, product_side=1024)


@dataclass(frozen=True)
class Data:
    shape: tuple[int, ...]
    dtype: str
    from_uniform: Callable
    """Turns a NumPy or CuPy array of random numbers between 0 and 1 into the values."""

    def build(self, random):
        """NumPy and CuPy have no bfloat16, so that comes as float32, for the library to round."""
        values = self.from_uniform(random.random_sample(self.shape))
        return values.astype("float32" if self.dtype == "bfloat16" else self.dtype)


def floats(*shape, dtype="float32"):
    return Data(shape, dtype, lambda x: 2 * x - 1)


def positive(*shape, dtype="float32"):
    return Data(shape, dtype, lambda x: x + 0.5)


def near_one(*shape):
    """Factors whose product neither overflows nor vanishes."""
    return Data(shape, "float32", lambda x: 1 + (x - 0.5) / 100)


def complexes(*shape):
    return Data(shape, "complex64", lambda x: 2 * x - 1 + 1j * (1000 * x % 2 - 1))


def integers(*shape, below, dtype="int64"):
    return Data(shape, dtype, lambda x: x * below)


def pixels(*shape):
    return integers(*shape, below=256, dtype="uint8")


def mask(*shape, share=0.5):
    return Data(shape, "bool", lambda x: x < share)


def permutation(length):
    return Data((length,), "int64", lambda x: x.argsort())


def ascending(length):
    return Data((length,), "float32", lambda x: 2 * x[x.argsort()] - 1)


@dataclass(frozen=True)
class Case:
    name: str
    size: str
    code: dict[str, str]
    """By library: "Pumice", "torch", "NumPy" and "CuPy". One that cannot take part is left out."""
    operands: dict[str, Data]
    waits: bool
    """The host must wait for the device: for a value, a result's size or the check of an index."""
    tolerance: float
    """The error allowed in a float, as a part of its magnitude plus the mean magnitude."""

    def function(self, library, names):
        """Compile a library's line into a function of the operands. `names` are its globals."""
        code = self.code[library]
        is_expression = isinstance(ast.parse(code).body[-1], ast.Expr)
        body = f"return {code}" if is_expression else f"{code}; return a"
        exec(f"def run({', '.join(self.operands)}): {body}", names := dict(names))
        return names["run"]


def _case(
    size, name, code, *, torch=None, numpy=None, cupy=None, waits=False, tolerance=1e-3, **operands
):
    lines = {"Pumice": code, "torch": torch or code}
    if all(x.dtype != "bfloat16" for x in operands.values()):
        lines |= {"NumPy": numpy or code, "CuPy": cupy or numpy or code}
    return Case(name, size, lines, operands, waits, tolerance)


small, middling, large, lopsided = (partial(_case, size) for size in SIZE_CLASSES)
