"""The functions that make and measure complex numbers, vectors, matrices and records."""

import operator
from abc import ABCMeta
from collections.abc import Callable, Hashable
from typing import Any, get_args

from pumice.frontend.values import objects, operators, sequences
from pumice.frontend.values.compound import copies
from pumice.frontend.values.compound.aggregates import (
    Complex,
    Record,
    Vector,
    conform,
    lift,
    make_complex,
    make_vector,
)
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.operators import apply
from pumice.frontend.values.scalars.arithmetic import converted
from pumice.frontend.values.scalars.conversions import python_type, type_of
from pumice.frontend.values.scalars.value import is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes, names, records
from pumice.language.dtypes import COMPLEX, DType
from pumice.language.python.classes import VALUE_CLASSES, StandIn, is_users
from pumice.language.signature import FLOAT


def call_complex(t: Trace, real: Traced = 0, imag: Traced = None) -> Complex:
    """Implement `complex(...)`. As `math` does, it leaves typed floats their width."""
    real = lift(t, real)
    if isinstance(real, Complex) and imag is None:
        return real
    parts = (real, 0 if imag is None else imag)
    weak = python_type(t, FLOAT)
    return make_complex(
        t, *(x if dtypes.is_float(type_of(t, x).dtype) else converted(t, x, weak) for x in parts)
    )


def _cast_to(dtype: DType) -> Callable[..., Any]:
    def handler(t: Trace, real: Traced = 0, imag: Traced = None, /) -> Any:
        if isinstance(real, Vector) and imag is None:
            return make_vector(t, [handler(t, item) for item in real.parts])
        if imag is None:
            return conform(t, real, dtype)
        # The parts never meet, so that the narrower one cannot round the other.
        return Complex(t, [conform(t, x, COMPLEX[dtype]) for x in (real, imag)])

    return handler


def part(t: Trace, x: Traced, name: str) -> Traced:
    """Return `x.real` or `x.imag`, which a real number has too."""
    if isinstance(x := lift(t, x), Vector):
        return make_vector(t, [part(t, item, name) for item in x.parts])
    if isinstance(x, Complex):
        return getattr(x, name)
    return x if name == "real" else converted(t, 0, type_of(t, x))


def _items(t: Trace, items: tuple[Traced, ...]) -> list[Any]:
    """Return the arguments or, if there is only one and it is a sequence, its items."""
    only = lift(t, items[0]) if len(items) == 1 else None
    if isinstance(only, tuple | range | Vector | ArrayValue | names.Constant):
        items = sequences.unpack(t, only)
    return [lift(t, x) for x in items]


def _vec(t: Trace, *items: Traced) -> Vector:
    made = make_vector(t, _items(t, items))
    if len(made.shape) != 1:
        raise t.error("shape", "`pm.vec` takes numbers", "use `pm.mat` for rows")
    return made


def _mat(t: Trace, *rows: Traced) -> Vector:
    items = _items(t, rows)
    rows = (
        rows if not items or is_numeric(items[0]) or isinstance(items[0], Complex) else tuple(items)
    )
    if any(map(is_numeric, rows)):
        raise t.error("shape", "`pm.mat` takes rows", "write `pm.mat((a, b), (c, d))`")
    return make_vector(t, [_vec(t, row) for row in rows])


def make_record(t: Trace, struct: Any, /, *args: Traced, **keywords: Traced) -> Record:
    try:
        given = struct.__pumice_struct__.bind(*args, **keywords)
    except TypeError as error:
        raise t.error("arguments", f"in this call of `{struct.__name__}`: {error}") from None
    given.apply_defaults()
    copies.note_stored(t, tuple(given.arguments.values()))
    return conform(t, tuple(0 if x is None else x for x in given.arguments.values()), struct.dtype)


def is_instance(t: Trace, x: Traced, classes: Any, /) -> bool:
    """Implement `isinstance`. A weak number is of Python's class, and a typed one of NumPy's."""
    x = objects.stand_in(t, x)
    if isinstance(x, StandIn | Record):
        return objects.is_of_class(t, x, classes)
    if isinstance(x, Vector):
        x = records.vec(0) if len(x.shape) == 1 else records.mat((0,))
    may_change_class = is_users(type(x)) and not isinstance(x, VALUE_CLASSES)
    if may_change_class or _may_answer_otherwise(x, classes):
        if not objects.is_python_object(x):  # Only its class can be asked about.
            return objects.evaluate(t, issubclass, type(x), classes)
        return objects.evaluate(t, isinstance, x, classes)
    try:
        return isinstance(x, classes)
    except TypeError as error:
        raise t.error("arguments", str(error)) from None


def _may_answer_otherwise(x: object, classes: object) -> bool:
    """Return whether `isinstance(x, classes)` could change between launches.

    An abstract class can gain members by `register`, and a metaclass may have its own test.
    """
    if members := classes if isinstance(classes, tuple) else get_args(classes):
        return any(_may_answer_otherwise(x, member) for member in members)
    if isinstance(classes, ABCMeta) and classes.__module__ in ("numbers", "collections.abc"):
        return is_users(type(x))  # What Python's own classes are has been settled.
    test = getattr(type(classes), "__instancecheck__", None)
    return isinstance(classes, type) and test is not vars(type)["__instancecheck__"]


HANDLERS: dict[Hashable, Callable[..., Any]] = {
    complex: call_complex,
    **{dtype.type: _cast_to(dtype) for dtype in COMPLEX},
    complex.conjugate: lambda t, z, /: apply(t, "conjugate", z, as_ufunc=isinstance(z, Vector)),
    records.vec: _vec,
    records.mat: _mat,
    operator.matmul: lambda t, a, b, /: apply(t, "matmul", a, b),
    names.dot: operators.dot,
    names.cross: operators.cross,
    names.length: operators.length,
    names.copy: lambda t, x, /: copies.copy(x),
    isinstance: is_instance,
}
