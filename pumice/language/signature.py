"""What a kernel is compiled for: the types of its arguments, and the form of its launch."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from types import MethodType
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np

from pumice.language.dtypes import (
    BOOL,
    FLOAT64,
    INT64,
    KINDS,
    DType,
    Number,
    as_dtype,
    as_numpy_operand,
    as_plain,
    is_subclass_number,
)
from pumice.language.items import as_item, item_type
from pumice.language.python.classes import VALUE_CLASSES, Bound, attributes_of, items_of
from pumice.language.records import as_element, fields, structs_in, vec
from pumice.language.stages import Stage

MAX_RANK = 16
"""The most axes that an array or a launch can have: a fault's record holds an index and a shape."""
MAX_ITEMS = 256
"""The most items that a state can hold, with those of the states inside it."""

Dim3: TypeAlias = tuple[int, int, int]

# CUDA's limits, which every device keeps so that a launch means the same everywhere.
MAX_GRID: Dim3 = (2**31 - 1, 65535, 65535)
MAX_BLOCK: Dim3 = (1024, 1024, 64)
MAX_BLOCK_SIZE = 1024
MAX_CLUSTER_SIZE = 8
TILE_WARPS, MAX_STAGES = (1, 2, 4, 8, 16), 16
WARP_SIZE = 32
WARP_SIZES = (4, 8, 16, 32, 64)
"""On Vulkan, a warp is the device's subgroup."""
LANES = (1, 2, 4, 8, 16, 32)
"""How many threads may share a vector on a CPU."""
CPU_SHARED_BYTES = 256 * 1024
"""More than any GPU has, so that what runs on one runs on the CPU."""

COMPILE_TIME = "pumice.Const"
READ_ONLY = "pumice.In"

T = TypeVar("T")
Const: TypeAlias = Annotated[T, COMPILE_TIME]
"""Marks a parameter whose value is compiled into the kernel: `size: pm.Const[int]`."""


@dataclass(frozen=True)
class Scalar:
    """The type of a number. A weak one is a Python number, which adopts the type that it meets."""

    dtype: DType
    weak: bool = False
    is_subclass: bool = False
    """Of a subclass of `int` or `float`, such as an `IntEnum`. It is weak among Python numbers, but
    keeps its dtype when it meets a typed one: see `dtypes.as_numpy_operand`."""

    @staticmethod
    def of(value: Number) -> Scalar:
        if isinstance(value, np.generic):
            return Scalar(value.dtype)
        if is_subclass_number(value):
            if (kind := type(as_numpy_operand(value))) in (np.int64, np.float64):
                return Scalar(np.dtype(kind), weak=True, is_subclass=True)
        return BOOLEAN if isinstance(value, bool) else INT if isinstance(value, int) else FLOAT

    @staticmethod
    def named(name: Any) -> Scalar:
        """Return the type that `int`, `float`, `bool` or a dtype stands for."""
        for python_type, weak in ((bool, BOOLEAN), (int, INT), (float, FLOAT)):
            if name is python_type:
                return weak
        return Scalar(as_dtype(name))

    def __str__(self) -> str:
        if self.weak:
            return {"bool": "bool", "signed": "int", "float": "float"}[KINDS[self.dtype]]
        return self.dtype.name


BOOLEAN, INT, FLOAT = (Scalar(dtype, weak=True) for dtype in (BOOL, INT64, FLOAT64))


@dataclass(frozen=True, init=False)
class ArraySpec:
    """Stands in for an array where only its type matters, as in `kernel.compile(...)`.

    `ArraySpec(pm.vec[pm.float32, 3], 1)` has the dtype float32, 2 axes and the item shape `(3,)`.
    """

    dtype: DType
    ndim: int
    item_shape: tuple[int, ...] = ()

    def __init__(self, dtype: Any, ndim: int = 1) -> None:
        item = as_item(dtype)
        if operator.index(ndim) not in range(MAX_RANK + 1 - item.ndim):
            raise ValueError(f"an array has 0 to {MAX_RANK} axes, not {ndim + item.ndim}")
        object.__setattr__(self, "dtype", item.base)
        object.__setattr__(self, "ndim", operator.index(ndim) + item.ndim)
        object.__setattr__(self, "item_shape", item.shape)

    @property
    def item_type(self) -> DType:
        """The dtype of `x[i]` in a kernel, which for vectors and matrices is a subarray dtype."""
        return item_type(self.dtype, self.item_shape)

    @property
    def leading_ndim(self) -> int:
        return self.ndim - len(self.item_shape)


@dataclass(frozen=True)
class Fixed:
    """A compile-time value. Two are equal only if they make the same code, unlike 1 and 1.0."""

    value: Any = field(compare=False)
    identity: object = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "identity", _identity(self.value))


def _identity(value: Any) -> object:
    kind = type(value)
    if kind is tuple:
        return kind, *map(_identity, value)
    if kind is int or kind is str:
        return kind, value
    if kind is float:
        return kind, np.asarray(value).tobytes()
    if isinstance(value, vec):
        return kind, _identity(value.items)
    if isinstance(value, VALUE_CLASSES):
        # An instance of a subclass may hold more than its value, and may compare in its own way.
        if attributes_of(value) or getattr(kind, "__slots__", None):
            return id(value)
        if isinstance(value, tuple):
            return kind, *map(_identity, items_of(value))
        if isinstance(value, float | complex | np.generic):
            return kind, np.asarray(as_plain(value)).tobytes()
        return kind, str.__str__(value) if isinstance(value, str) else as_plain(value)
    if isinstance(value, range):
        return kind, value.start, value.stop, value.step
    if isinstance(value, np.dtype):
        return kind, value
    if isinstance(value, MethodType | Bound):
        return id(value.__func__), id(value.__self__)
    return id(value)


@dataclass(frozen=True)
class Bundle:
    """The type of several numbers passed by value: a complex number, a record or a vector.

    `plan.arguments` says which parameters of the compiled kernel it becomes.
    """

    dtype: DType
    weak: bool = False

    @staticmethod
    def named(name: Any) -> Bundle | None:
        """Return the type that `complex`, a struct or a dtype names, or `None` for one number."""
        if isinstance(name, Bundle | Scalar):
            return name if isinstance(name, Bundle) else None
        try:
            dtype = np.dtype(name)
        except (TypeError, ValueError):
            return None
        return Bundle(dtype, name is complex) if dtype.shape or fields(dtype) else None

    @staticmethod
    def of(value: Any) -> Bundle | None:
        if isinstance(value, vec):
            items = [
                x for row in value.items for x in (row.items if isinstance(row, vec) else [row])
            ]
            weak = not any(isinstance(x, np.generic) or is_subclass_number(x) for x in items)
            # NumPy would choose the type of a lone Python integer by its value.
            dtype = np.result_type(*(0 if type(x) is int else x for x in items))
            if dtype.names:
                raise TypeError("a vector holds numbers, not records: pass an array of them")
            return Bundle(np.dtype((dtype, np.shape(value))), weak)
        if isinstance(value, np.void | np.complexfloating):
            return Bundle(as_element(value.dtype))
        is_weak = type(value) is complex
        return Bundle(np.dtype(complex), is_weak) if isinstance(value, complex) else None

    def __str__(self) -> str:
        return "complex" if self.weak and not self.dtype.shape else str(self.dtype)


@dataclass(frozen=True)
class Group:
    """The type of a state, whose items are arguments of any kind.

    `kind` is `tuple`, the class of a named tuple, or one that stands for a dict or an object: see
    `language.states`.
    """

    kind: type[tuple[Any, ...]]
    items: tuple[Spec, ...]
    read_only: tuple[int, ...] = ()
    """The items whose fields are annotated `pm.In`."""


def steps_into(kind: type[tuple[Any, ...]], length: int) -> Sequence[str | int]:
    """Return what leads to each item of a tuple: the name of its field, or else its index."""
    names = getattr(kind, "_fields", ())
    if len(names) != length:
        return range(length)
    return [name if name.isidentifier() else n for n, name in enumerate(names)]


Spec: TypeAlias = Scalar | Bundle | ArraySpec | Fixed | Group


def constants_in(specs: Iterable[Spec]) -> Iterator[Fixed]:
    """Yield the Python objects among some types, which the caches know by their fingerprints."""
    for spec in specs:
        if isinstance(spec, Group):
            yield Fixed(spec.kind)
            yield from constants_in(spec.items)
        elif isinstance(spec, Fixed):
            yield spec
        elif spec.dtype.names:
            yield from map(Fixed, structs_in(spec.dtype))


def without_constants(spec: Spec) -> object:
    """Return the rest of a type, which its `repr` describes completely."""
    if isinstance(spec, Group):
        return *map(without_constants, spec.items), *spec.read_only
    return None if isinstance(spec, Fixed) else spec


@dataclass(frozen=True)
class Parameter:
    """A kernel's parameter, and what its annotation asks of an argument. `None` asks nothing."""

    name: str
    kind: type[Spec] | None = None
    dtype: DType | None = None
    ndim: int | None = None
    weak: bool = False
    read_only: bool = False
    classes: tuple[type, ...] = (object,)
    """For a `pm.Const` or a tuple, the classes of its values."""
    items: tuple[Parameter, ...] | None = None
    """For a state of the builder's, what it asks of each item."""
    choices: tuple[Parameter, ...] = ()
    """For a union, what each member asks. The argument must suit one of them."""
    unreadable: str | None = None
    """Why the annotation has no value, if it may have been a number's type."""


@dataclass(frozen=True)
class Tiling:
    """The options of a launch by tiles. Where one is 0, the compiler chooses."""

    warps: int = 0
    stages: int = 0


@dataclass(frozen=True)
class Form:
    """A launch by size over `rank` axes, one by blocks of the shape `block`, or one by `tiles`."""

    rank: int | None = None
    block: Dim3 | None = None
    cluster: Dim3 | None = None
    tiles: Tiling | None = None

    def __str__(self) -> str:
        if self.tiles:
            return "a launch by tiles"
        clusters = f" in clusters of {self.cluster}" if self.cluster else ""
        return (
            f"blocks of {self.block}{clusters}" if self.block else f"a {self.rank}-D launch by size"
        )


@dataclass(frozen=True)
class Options:
    """The options of `@pm.kernel`, less the pipeline."""

    fastmath: bool = False
    checked: bool = True
    float: DType | None = None
    lanes: int | None = None
    lineinfo: bool = False
    stage: Stage | None = None

    @staticmethod
    def of(
        fastmath: bool, checked: bool, float_type: Any, lanes: int | None, lineinfo: bool
    ) -> Options:
        if lanes is not None and (isinstance(lanes, bool | float) or lanes not in LANES):
            raise ValueError(f"`lanes=` takes one of {LANES}, not {lanes!r}")
        dtype = None if float_type is None else as_dtype(float_type)
        if dtype is not None and KINDS[dtype] != "float":
            raise TypeError(f"`float=` takes a float type, not {dtype.name}")
        return Options(bool(fastmath), bool(checked), dtype, lanes and int(lanes), bool(lineinfo))
