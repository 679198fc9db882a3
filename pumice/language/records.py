"""Elements that are made of several numbers: complex numbers and records, and small vectors."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import count, pairwise
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Union
from weakref import WeakValueDictionary

import numpy as np

from pumice.language import dtypes
from pumice.language.dtypes import COMPLEX, KINDS, DType
from pumice.language.python.annotations import field_types, is_annotator

MAX_RECORD_NUMBERS = 256

Path = tuple[str | int, ...]
"""The fields and indices that lead to a part of a value, such as `("position", 0)`."""


def fields(dtype: DType) -> dict[str, tuple[DType, int]]:
    """Return each field's type and offset. A complex number's are `real` and `imag`."""
    if dtype in COMPLEX:
        return {"real": (COMPLEX[dtype], 0), "imag": (COMPLEX[dtype], dtype.itemsize // 2)}
    found: Any = dtype.fields
    return {name: found[name][:2] for name in dtype.names or ()}


def walk(dtype: DType, path: Path = (), offset: int = 0) -> Iterator[tuple[Path, DType, int]]:
    """Yield the path, the type and the offset of each number in an element, in order."""
    if dtype.shape:
        item = np.dtype((dtype.base, dtype.shape[1:]))
        for k in range(dtype.shape[0]):
            yield from walk(item, (*path, k), offset + k * item.itemsize)
    elif parts := fields(dtype):
        for name, (part, place) in parts.items():
            yield from walk(part, (*path, name), offset + place)
    else:
        yield path, dtype, offset


def spell_path(path: Path) -> str:
    """Return a path as Python writes it, such as ".position[0]"."""
    return "".join([f"[{step}]" if isinstance(step, int) else f".{step}" for step in path])


def leaves(dtype: DType) -> Iterator[tuple[str, DType, int]]:
    """Yield what `walk` does, with each path spelled out."""
    for path, part, offset in walk(dtype):
        yield spell_path(path) if path else "", part, offset


def spelling(dtype: DType) -> str:
    """Return a type as text without offsets, such as "{position: float32[4], id: int32}"."""
    if dtype.shape:
        return f"{spelling(dtype.base)}{list(dtype.shape)}"
    parts = ", ".join(f"{name}: {spelling(dtype[name])}" for name in dtype.names or ())
    return f"{{{parts}}}" if parts else dtype.name


def alignment(dtype: DType) -> int:
    return max(part.itemsize for _, part, _ in walk(dtype))


def as_element(dtype: Any) -> DType:
    """Return a dtype that an array can hold, or raise a `TypeError` that says why it cannot."""
    found = None if dtype is None else np.dtype(dtype)
    if found is not None and (found.names or found in COMPLEX):
        _check_layout(found)
        return found
    return dtypes.as_dtype(dtype)


@cache
def _check_layout(dtype: DType) -> None:
    packed = "make the dtype with `align=True` or `@pm.struct`, and convert with `astype`"
    count, places = 0, list[tuple[int, int, str]]()
    for count, (path, part, offset) in enumerate(leaves(dtype), 1):
        if count > MAX_RECORD_NUMBERS:
            raise TypeError(f"a record holds at most {MAX_RECORD_NUMBERS} numbers")
        if part not in KINDS:
            raise TypeError(f"the field `{path[1:]}` is of {part}, which Pumice does not have")
        if offset % part.itemsize or dtype.itemsize % part.itemsize:
            raise TypeError(
                f"the field `{path[1:]}` is packed, so that it is not aligned: {packed}"
            )
        places.append((offset, offset + part.itemsize, path[1:]))
    for (_, end, first), (start, _, second) in pairwise(sorted(places)):
        if start < end:
            raise TypeError(f"the fields `{first}` and `{second}` overlap: {packed}")
    if not count or any(not name.isidentifier() for name in _names(dtype)):
        raise TypeError("a record needs at least one number, and Python names for its fields")


def _names(dtype: DType) -> Iterator[str]:
    for name, (part, _) in fields(dtype.base).items():
        yield from (name, *_names(part))


def is_struct(x: object) -> bool:
    return isinstance(x, type) and hasattr(x, "__pumice_struct__")


def struct_of(dtype: DType) -> type | None:
    """Return the struct whose methods a record of this type has, or `None`."""
    found: Any = dtype.fields
    first = found[dtype.names[0]] if dtype.names else ()
    if len(first) < 3:
        return None
    return getattr(dtype.type, "__pumice_class__", None) or _WITH_METHODS.get(first[2])


def structs_in(dtype: DType) -> Iterator[type]:
    """Yield the structs with methods among a record and the records inside it."""
    yield from filter(None, [struct_of(dtype)])
    for name in dtype.names or ():
        yield from structs_in(dtype[name].base)


_WITH_METHODS: WeakValueDictionary[str, type] = WeakValueDictionary()
"""The structs that have methods, by their titles. A file of NumPy's keeps only the title."""


def _with_methods(cls: type, plain: Any) -> DType:
    """Return the dtype of a struct that has methods, which equals no other struct's.

    NumPy compares the titles of fields, so the first field gets the struct's name for a title.
    On the host, its records are of a class that has the struct's methods.
    """
    titles = (f"{cls.__name__}#{n}" for n in count(1))
    title = next(x for x in titles if x not in _TITLES)
    _TITLES.add(title)
    _WITH_METHODS[title] = cls
    members = _methods_of(cls) | {name: _field(name) for name in plain.names}
    if not members.keys().isdisjoint(_COMPARISONS):  # The rest must follow from these, as usual.
        derived = _COMPARISONS if "__eq__" in members else _COMPARISONS[2:]
        members = {name: vars(object)[name] for name in derived} | members
    members |= {"__pumice_class__": cls, "__array_ufunc__": None, "__module__": cls.__module__}
    members["__qualname__"] = f"{cls.__qualname__}.__pumice_record__"
    record = type(cls.__name__, (np.void, cls), members)
    setattr(cls, "__pumice_record__", record)  # noqa: B010 (where `pickle` finds it)
    first, *others = [(name, plain[name]) for name in plain.names]
    return np.dtype((record, np.dtype([((title, first[0]), first[1]), *others], align=True)))


_TITLES: set[str] = set()


_COMPARISONS = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")


def _field(name: str) -> property:
    """Return a field as an attribute, whatever the struct makes of indexing."""
    return property(
        lambda record: np.void.__getitem__(record, name),
        lambda record, value: np.void.__setitem__(record, name, value),
    )


def _methods_of(cls: type) -> dict[str, Any]:
    """Return the methods and properties that the author of a struct and its bases has written."""
    members = {name: x for base in cls.__mro__[-2::-1] for name, x in vars(base).items()}
    return {
        name: x
        for name, x in members.items()
        if isinstance(x, FunctionType | property | classmethod | staticmethod)
        and name != "__new__"
        and not is_annotator(name)
    }


def _field_type(name: str, annotation: Any) -> Any:
    """Return a field's annotation if it names a type of numbers, or else raise a `TypeError`."""
    with suppress(TypeError, ValueError):
        if not np.dtype(annotation).hasobject:
            return annotation
    raise TypeError(
        f"the field `{name}` must be a number's type, a struct, `pm.vec[dtype, n]` or "
        f"`pm.mat[dtype, rows, columns]`, not {inspect.formatannotation(annotation)}. A struct is "
        "one element of an array: to pass arrays together, put them in a dataclass"
    )


def _unpacked(items: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return arguments with a tuple for each generator, which NumPy would take for one object."""
    return tuple(tuple(x) if isinstance(x, Iterator) else x for x in items)


def _builders_call(items: Iterable[Any]) -> Any:
    """If one of these is a value of an `ir.KernelBuilder`, the function that makes its calls."""
    for item in items:
        if hasattr(type(item), "__pumice_call__"):
            return item.__pumice_call__
        if isinstance(item, tuple) and (call := _builders_call(item)):
            return call
    return None


class Struct:
    """What a type checker takes any struct for. A field takes whatever casts to its own type."""

    dtype: ClassVar[np.dtype[np.void]]

    if TYPE_CHECKING:

        def __init__(self, *args: Any, **fields: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...
        def __getitem__(self, name: str) -> Any: ...
        def __setitem__(self, name: str, value: Any) -> None: ...


def struct(cls: type[Any]) -> type[Struct]:
    """Make a class of annotated fields a record type. Its `dtype` is NumPy's, aligned as in C.

    A field is a scalar or complex type, another struct, or a fixed-size array, which is written
    `pm.vec[pm.float32, 3]`, `pm.mat[pm.float32, 3, 3]` or `(dtype, shape)`. Calling the class gives
    a NumPy record, with zeros in the fields that are left out and have no default.

    As in a dataclass, the fields of the structs that it inherits from come first. Its methods,
    properties and operators work on its records, in a kernel and outside.
    """
    annotations: dict[str, Any] = {}
    defaults: dict[str, Any] = {}
    bases: list[Any] = [base for base in reversed(cls.__mro__[1:]) if is_struct(base)]
    for base in bases:
        annotations |= {name: base.dtype[name] for name in base.dtype.names}
        defaults |= {name: x.default for name, x in base.__pumice_struct__.parameters.items()}
    own = field_types(cls)
    annotations |= own
    defaults |= {name: vars(cls)[name] for name in own if name in vars(cls)}
    if special := [name for name in ("__new__", "__init__", "__post_init__") if name in vars(cls)]:
        raise TypeError(f"a struct is made from its fields: make `{special[0]}` a class method")
    dtype = as_element(
        np.dtype([(name, _field_type(name, x)) for name, x in annotations.items()], align=True)
    )
    has_methods = bool(_methods_of(cls))
    dtype = _with_methods(cls, dtype) if has_methods else dtype
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [inspect.Parameter(name, kind, default=defaults.get(name)) for name in annotations]
    )

    def make(_: type, /, *args: Any, **keywords: Any) -> Any:
        if call := _builders_call((*args, *keywords.values())):
            return call(cls, *args, **keywords)
        given = signature.bind(*args, **keywords)
        given.apply_defaults()
        record = np.zeros(1, dtype) if has_methods else np.zeros(1, dtype).view(np.recarray)
        for name, value in given.arguments.items():
            if value is not None:
                record[name][0] = value
        return record[0]

    made: Any = cls
    made.dtype, made.__new__, made.__pumice_struct__ = dtype, staticmethod(make), signature
    return cls


class vec:
    """A small vector of numbers: `pm.vec(x, y, z)`, or `pm.vec(row)` of a sequence of known length.

    In a kernel it has elementwise arithmetic, `@`, indexing, and `.x`, `.y`, `.z` and `.w`.
    Outside, it only holds its items, for kernels to capture or be passed.
    """

    def __new__(cls, *items: Any) -> Any:
        call = _builders_call(items)
        return call(cls, *items) if call else super().__new__(cls)

    def __init__(self, *items: Any) -> None:
        items = _unpacked(items)
        single = len(items) == 1 and np.ndim(items[0]) == self._AXES
        given = tuple(items[0]) if single else items
        vars(self)["items"] = given if self._AXES == 1 else tuple(map(vec, given))
        numbers = np.asarray(self)
        if numbers.ndim != self._AXES or not 0 < numbers.size <= MAX_RECORD_NUMBERS:
            raise ValueError(f"a `{type(self).__name__}` cannot have the shape {numbers.shape}")
        as_element(numbers.dtype)

    items: tuple[Any, ...]
    _AXES = 1

    def __setattr__(self, name: str, value: Any) -> None:
        """Kernels that have captured it would not see the change."""
        kind = type(self).__name__
        raise AttributeError(f"a `pm.{kind}` cannot be changed outside a kernel: make a new one")

    if TYPE_CHECKING:  # what it has in a kernel

        def __getattr__(self, name: str) -> Any: ...
        def __setitem__(self, index: Any, value: Any) -> None: ...
        def __iter__(self) -> Iterator[Any]: ...
        def __neg__(self) -> Any: ...
        def __add__(self, other: Any) -> Any: ...

        __pos__ = __abs__ = __invert__ = __neg__
        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __matmul__ = __rmatmul__ = __add__
        __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __add__
        __pow__ = __rpow__ = __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = __add__

    def __class_getitem__(cls, key: tuple[Any, ...]) -> VectorType:
        if not isinstance(key, tuple) or len(key) != 1 + cls._AXES:
            raise TypeError("write `pm.vec[dtype, length]` or `pm.mat[dtype, rows, columns]`")
        return _vector_type(np.dtype((key[0], key[1:])))

    def __getitem__(self, index: Any) -> Any:
        return self.items[index]

    def __len__(self) -> int:
        return len(self.items)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.items, dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self.items!r}"


class mat(vec):
    """A small matrix, from its rows: `pm.mat((a, b), (c, d))`. It has `m[i, j]` and `.T` too."""

    _AXES = 2


class VectorType:
    """`pm.vec[pm.int16, 2]` or `pm.mat[pm.float32, 3, 3]`, which stands wherever a dtype does.

    Calling it casts to the type: `pm.vec[pm.int16, 2](1, 4)`. It takes what `pm.vec` or `pm.mat`
    takes, or a matrix's numbers row after row, or one number for every place, or nothing for zeros.
    """

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype

    def __call__(self, *items: Any) -> Any:
        if call := _builders_call(items):
            return call(self, *items)
        base, shape = self.dtype.base, self.dtype.shape
        items = _unpacked(items)
        given = np.array(items[0] if len(items) == 1 else items or 0, object)
        if len(shape) > 2 or given.shape not in ((), shape, (math.prod(shape),)):
            raise ValueError(f"a `{self}` cannot be made of numbers in the shape {given.shape}")
        cast = base.type if base in COMPLEX else lambda x: dtypes.cast(x, base)
        numbers = np.resize(np.array([cast(x) for x in given.flat], base), shape)
        return (vec, mat)[len(shape) - 1](*numbers)

    def __getattr__(self, name: str) -> Any:
        """Give `shape`, `base`, `itemsize` and the dtype's other attributes."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.dtype, name)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, np.dtype) and self.dtype == other)

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __or__(self, other: Any) -> Any:
        """Allow the annotation `pm.vec[pm.float32, 3] | None`."""
        return Union[self, other]  # noqa: UP007

    def __ror__(self, other: Any) -> Any:
        return Union[other, self]  # noqa: UP007

    def __reduce__(self) -> tuple[Any, ...]:
        return _vector_type, (self.dtype,)

    def __repr__(self) -> str:
        kind, lengths = "vec" if self.dtype.ndim == 1 else "mat", map(str, self.dtype.shape)
        return f"pm.{kind}[{spelling(self.dtype.base)}, {', '.join(lengths)}]"


@cache
def _vector_type(dtype: DType) -> VectorType:
    """Return the one object for a dtype, since compile-time values are compared by identity."""
    return VectorType(dtype)


class Field(NamedTuple):
    """Where the numbers of a field lie in an element."""

    dtype: DType
    offset: int
    axes: tuple[tuple[int, int], ...]
    """For the fixed-size arrays on the way: each axis's length, and its stride in bytes."""


@cache
def find_field(dtype: DType, path: str) -> Field:
    """Return the field at a path such as "position.x". The empty path is the element itself."""
    offset, axes = 0, []
    for name in path.split(".") if path else ():
        part, place = fields(dtype)[name]
        offset, dtype = offset + place, part.base
        for axis, length in enumerate(part.shape):
            axes.append((length, dtype.itemsize * math.prod(part.shape[axis + 1 :])))
    return Field(dtype, offset, tuple(axes))
