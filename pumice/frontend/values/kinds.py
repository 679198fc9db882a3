"""What a value can be while a kernel is traced.

The front end's annotations use these names, from the narrowest to the widest:

    Index, Truth    an integer or a truth value, known at run time or constant (`scalars.value`)
    Numeric         any real number (`scalars.value`)
    Data            numbers in a structure, such as one element of an array (`compound.aggregates`)
    Operand         what arithmetic takes and gives
    Traced          the value of any expression in a kernel
    object          anything at all, such as what a user passes to the builder

A function that takes a `Traced` or an `object`, but needs less, refuses the rest with a
`CompileError`.
"""

from collections.abc import Callable
from types import EllipsisType
from typing import NewType, TypeAlias

from pumice.frontend.values.compound.aggregates import Aggregate, Complex, Vector
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.compound.iterators import (
    Counted,
    Generator,
    GeneratorCall,
    HeldIterator,
    Range,
)
from pumice.frontend.values.compound.lists import List
from pumice.frontend.values.compound.members import Member
from pumice.frontend.values.compound.tiles import Tile
from pumice.frontend.values.scalars.value import Numeric, Value
from pumice.frontend.values.text import Text
from pumice.language.dtypes import DType, Number
from pumice.language.names import Constant


class SourceFunction:
    """A function whose source is inlined. `syntax.frames.Function` has the details."""


class Resource:
    """A texture or a scene that is bound to a graphics stage. See `stages`."""


UserObject = NewType("UserObject", object)
"""A constant of any other class, such as a module or an instance that the kernel has captured."""

RunTime: TypeAlias = (
    Value
    | Aggregate
    | List
    | Member
    | Tile
    | ArrayValue
    | Range
    | Counted
    | Generator
    | GeneratorCall
    | Text
    | Resource
    | SourceFunction
)
"""The classes that exist only in the compiler, and may hold what is computed at run time."""

CompileTime: TypeAlias = (
    Number
    | str
    | range
    | frozenset[object]
    | slice
    | EllipsisType
    | DType
    | Constant
    | Callable[..., object]
    | UserObject
    | None
)
"""The Python objects that a kernel uses as they are."""

Operand: TypeAlias = Numeric | Complex | Vector | Tile
Traced: TypeAlias = RunTime | CompileTime | HeldIterator | tuple["Traced", ...]
