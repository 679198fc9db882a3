"""The functions that make and measure a `pm.vec` or a `pm.mat`."""

from collections.abc import Generator
from typing import Any

import numpy as np

from pumice.debug.machine import Machine
from pumice.debug.operations import sequences
from pumice.debug.operations.operators import apply, matrix_product
from pumice.debug.values.kinds import LazySequence, Vector, to_sample
from pumice.debug.values.memory import Array
from pumice.debug.values.numbers import WEAK, is_inexact, kind_of


def make_vector(m: Machine, *items: Any) -> Vector:
    is_sequence = isinstance(items[0], tuple | Vector | Array | LazySequence | range | Generator)
    return m.unify(Vector(_all(m, items[0]) if is_sequence and len(items) == 1 else items))


def _all(m: Machine, sequence: Any) -> tuple[Any, ...]:
    return to_sample(sequences.unpack(m, sequence))


def make_matrix(m: Machine, *rows: Any) -> Vector:
    rows = tuple(_all(m, row) for row in rows)
    if len(rows) == 1 and isinstance(rows[0][0], tuple | Vector | Array):
        return make_matrix(m, *rows[0])
    return m.unify(Vector(tuple(map(Vector, rows))))


def cross(m: Machine, a: Vector, b: Vector) -> Vector:
    def minor(i: int, j: int) -> Any:
        products = apply(m, np.multiply, a[i], b[j]), apply(m, np.multiply, a[j], b[i])
        return apply(m, np.subtract, *products)

    return Vector((minor(1, 2), minor(2, 0), minor(0, 1)))


def length(m: Machine, a: Vector) -> Any:
    """Integers become floats before they are squared, and a complex number counts as its parts."""
    type = m.numbers.type_of(a[0])
    if kind_of(type) == "complex":
        a = Vector(tuple(part for z in a.items for part in (z.real, z.imag)))
    elif not is_inexact(type):
        real = m.numbers.resolve(float)
        a = a.map(lambda x: m.numbers.cast(x, real if type in WEAK else WEAK.get(real, real)))
    return apply(m, np.sqrt, matrix_product(m, a, a))
