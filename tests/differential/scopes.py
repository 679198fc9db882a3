"""What a generated kernel has so far, and what one place in it may use."""

import itertools
import random
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from cases import View, draw
from passing import Passing

from pumice.frontend.values.scalars import rules
from pumice.language import dtypes
from pumice.language.signature import BOOLEAN, FLOAT, INT, Scalar

TYPED = [Scalar(dtype) for dtype in dtypes.KINDS]
WORDS = [Scalar(np.dtype(name)) for name in ("int32", "uint32", "int64", "uint64")]


@dataclass(frozen=True)
class Array:
    name: str
    type: Scalar
    own: tuple[str | None, ...]
    """For each axis, the index that belongs to this work item, if one does."""
    is_written: bool = False
    """Then a work item keeps to its own indices, which is what rules out races."""


@dataclass(frozen=True)
class Vec:
    type: Scalar
    length: int


@dataclass(frozen=True)
class Struct:
    name: str
    fields: tuple[tuple[str, Any], ...]
    """Each has a name, and is a `Scalar`, a complex dtype, a `Vec`, a `Struct` or `(Struct, n)`."""

    @property
    def dtype(self):
        def of(form):
            if isinstance(form, Vec):
                return form.type.dtype, form.length
            return (
                (of(form[0]), form[1]) if isinstance(form, tuple) else getattr(form, "dtype", form)
            )

        return np.dtype([(name, of(form)) for name, form in self.fields], align=True)


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Scalar, ...]
    results: tuple[Scalar, ...]


class Kernel:
    """The launch, and the parameters, which are added as the body comes to need them."""

    def __init__(self, seed: int):
        self.chance = chance = random.Random(seed)
        self.float_type = dtypes.FLOAT32 if chance.random() < 0.1 else None
        self.by_blocks = chance.random() < 0.25
        if self.by_blocks:
            self.sizes = chance.choice([(1, 1), (3, 4), (2, 7), (2, 16), (1, 32), (1, 37)])
            self.shape, self.ids = (self.sizes[0] * self.sizes[1],), ("i",)
        elif chance.random() < 0.25:
            self.sizes = self.shape = (chance.randint(1, 4), chance.randint(1, 9))
            self.ids = ("i", "j")
        else:
            self.sizes = self.shape = (chance.choice([1, 3, 8, 16, 17, 23, 32, 35] * 3 + [131]),)
            self.ids = ("i",)
        # With few types in a kernel, operands often share one, and long chains stay narrow.
        self.types = [*chance.sample(TYPED, 3), chance.choice(WORDS)]
        self.arguments: dict[str, Any] = {"lowest": -np.inf}
        self.arrays: list[Array] = []
        self.preamble: list[str] = []
        self.aggregate_kind = chance.randrange(3)
        self.struct: Struct | None = None
        self._numbers = itertools.count()
        self.passing = Passing(chance, self.name)
        self.topics: list[type] = []
        """The writers of `forms` that this kernel draws on."""
        self.definitions: dict[Any, Any] = {}
        """What the preamble has, and need not get again."""

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def python_type(self, type: Scalar) -> Scalar:
        return Scalar(self.float_type) if self.float_type and type == FLOAT else type

    def promote(self, a: Scalar, b: Scalar) -> Scalar | None:
        """The front end's rules only steer: were they wrong, the debug device would disagree."""
        return rules.promote(a, b, self.float_type)

    def any_type(self) -> Scalar:
        return self.python_type(self.chance.choice([*self.types * 3, INT, INT, FLOAT, BOOLEAN]))

    def scalar(self, type: Scalar) -> str:
        name, value = self.name("s"), draw(self.chance, type.dtype)
        self.arguments[name] = value.item() if type.weak else value
        return self.passing.place(name, is_array=False)

    def view(self, prefix: str, shape: tuple[int, ...], dtype: np.dtype, draw=draw) -> str:
        return self._passed(prefix, View.random(self.chance, shape, dtype, draw))

    def _passed(self, prefix: str, view: View) -> str:
        self.arguments[name := self.name(prefix)] = view
        return self.passing.place(name, is_array=True)

    def input(self) -> Array:
        """At least 4 long on each axis, so that no slice of it is empty."""
        type, rank = self.chance.choice(self.types), self.chance.choice([1, len(self.ids), 2])
        shape = [max(4, extent + self.chance.randint(0, 2)) for extent in (*self.shape, 0)[:rank]]
        array = Array(self.view("a", tuple(shape), type.dtype), type, (*self.ids, None)[:rank])
        self.arrays.append(array)
        return array

    def output(self, type: Scalar, has_rows: bool = False) -> Array:
        view = View.random(self.chance, self.shape + (4,) * has_rows, type.dtype)
        name = self._passed("out", view)
        array = Array(name, Scalar(type.dtype), self.ids + (None,) * has_rows, is_written=True)
        self.arrays.append(array)
        if self.chance.random() < 0.1:
            self.arrays.append(replace(array, name=self._passed("alias", view)))
        return array


@dataclass
class Scope:
    variables: dict[str, Scalar] = field(default_factory=dict)
    """A variable keeps one type, and never holds a constant, which would make `if` compile-time."""
    assignable: list[str] = field(default_factory=list)
    counters: list[str] = field(default_factory=list)
    """Ids and loop variables: small Python integers."""
    arrays: list[Array] = field(default_factory=list)
    aggregates: dict[str, Any] = field(default_factory=dict)
    """The variables that hold more than a number, with their forms, such as a `Vec`."""
    records: list[str] = field(default_factory=list)
    """This work item's own records in memory. In a local array, `{}` stands for the index."""
    functions: list[Function] = field(default_factory=list)
    in_kernel: bool = True
    """False in a function at module level, which cannot see the kernel's arguments."""
    results: tuple[Scalar, ...] | None = None
    """What a `return` here gives, or None if there must not be one."""
    yields: Scalar | None = None
    """What a `yield` here gives, in a generator."""
    is_plain: bool = False
    """Whether plain Python must give the same answer. Then numbers are small Python integers."""
    may_break: bool = False
    is_uniform: bool = False
    """Whether all the threads of a block get here together."""
    depth: int = 0

    def inner(self, **changes) -> "Scope":
        """The scope of a nested block. What is bound in that is not seen after it."""
        copies = {name: x.copy() for name, x in vars(self).items() if isinstance(x, list | dict)}
        return replace(self, **copies | {"is_uniform": False, "depth": self.depth + 1} | changes)
