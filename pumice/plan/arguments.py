"""The tree of a kernel's arguments, whose leaves are what the compiled kernel is passed.

    def step(grid, body: Body, turn: complex)     path                  name in the IR
      grid  - cells                               ("grid", "cells")     grid__cells
            - spacing                             ("grid", "spacing")   grid__spacing
      body  - mass                                ("body", "mass")      body__0
            - place[0]                            ("body", "place", 0)  body__1
            - place[1]                            ("body", "place", 1)  body__2
      turn  - real                                ("turn", "real")      turn__0
            - imag                                ("turn", "imag")      turn__1

A leaf's name is only a key into the IR and the plan: its path says what it belongs to.

To add a kind of argument, subclass `Branch` and give it a case in `argument_node`. Ordinary and
fast launches need nothing of a branch but its `split` and its `kind_of`.
"""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, pairwise
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pumice.language import dtypes, records, states
from pumice.language.dtypes import COMPLEX, DType
from pumice.language.errors import LaunchError
from pumice.language.python.classes import is_only_its_items, origin_of
from pumice.language.python.lazy import cached_property
from pumice.language.records import Path
from pumice.language.signature import (
    FLOAT,
    ArraySpec,
    Bundle,
    Fixed,
    Group,
    Scalar,
    Spec,
    steps_into,
)
from pumice.plan.conversions import converter


class Leaf(NamedTuple):
    """One array, number or compile-time value among a kernel's arguments."""

    name: str
    """The name that the IR and the plan use."""
    path: Path
    """The parameter's name, and then the fields and indices that lead to the leaf."""
    spec: Scalar | ArraySpec | Fixed
    """The type inside the kernel."""
    is_exact: bool = False
    """Whether its branch gives a Python number that needs no check and no conversion."""
    read_only: bool = False
    """Whether it is, or is inside, a field that is annotated `pm.In`."""

    @property
    def label(self) -> str:
        """The path as both Python and C write it, such as `body.place[0]`."""
        return records.spell_path(self.path).removeprefix(".")


class Branch:
    """A value that is passed as several leaves."""

    split: Callable[[Any], Iterable[Any]]
    """Return a value's children, in order. A fast launch calls this, so it should be quick."""
    kind_of: Callable[[Any], object] = type
    """Return a key that is equal for two values only if `split` treats them alike."""

    def __init__(self, children: Sequence["Node"]) -> None:
        self.children = children


Node: TypeAlias = Leaf | Branch


class GroupBranch(Branch):
    """A state. This class is for a tuple or a named tuple, whose children are its items."""

    def __init__(self, kind: Any, children: Sequence[Node]) -> None:
        super().__init__(children)
        self._kind = kind
        # A list may stand for a plain tuple, and a named tuple may iterate in a way of its own.
        self.split = iter if kind.__iter__ is tuple.__iter__ else tuple.__iter__
        if kind.__dictoffset__:  # A later instance may have been given attributes.
            self.kind_of = lambda value: is_only_its_items(value) and type(value)

    def join(self, items: Iterable[Any]) -> tuple[Any, ...]:
        """Return the state as a kernel holds it. No constructor of the user's runs."""
        return tuple.__new__(self._kind, items)


def _getter(make: Callable[..., Callable[[Any], Any]], names: Sequence[str]) -> Any:
    """Return an `attrgetter` or an `itemgetter` that gives a sequence, however few the names."""
    if len(names) > 1:
        return make(*names)
    getters = [make(name) for name in names]
    return lambda value: [get(value) for get in getters]


def _type_and_keys(entries: Any) -> object:
    return type(entries), *entries


class DictBranch(GroupBranch):
    """A dict, whose children are its values."""

    def __init__(self, kind: Any, children: Sequence[Node]) -> None:
        super().__init__(kind, children)
        self.split, self.kind_of = _getter(itemgetter, kind._fields), _type_and_keys


class ObjectBranch(GroupBranch):
    """A dataclass or a `self`, whose children are those of its attributes that are passed."""

    def __init__(self, kind: Any, children: Sequence[Node]) -> None:
        super().__init__(kind, children)
        self.names, self.cls = kind._fields, origin_of(kind)
        self.split = _getter(attrgetter, self.names)


class BundleBranch(Branch):
    """Several numbers that are passed by value. Their names are `name` and a number."""

    def __init__(self, name: str, spec: Bundle, children: Sequence[Node]) -> None:
        super().__init__(children)
        self.name, self.spec = name, spec


class VectorBranch(BundleBranch):
    """A `pm.vec`, whose children are its items, or a `pm.mat`, whose children are its rows."""

    split = attrgetter("items")


def _split_complex(value: Any) -> Sequence[Any]:
    if type(value) is not complex:
        value = dtypes.as_plain(value)
    return value.real, value.imag


class ComplexBranch(BundleBranch):
    """A complex number, or a real one that is passed for it."""

    split = staticmethod(_split_complex)


def _record_splitter(record_type: DType) -> Callable[[Any], Sequence[Any]]:
    """Return a function that reads all the numbers from the bytes of a record of this type."""
    layout, end = "@", 0
    narrow: list[tuple[int, DType]] = []
    parts = [(dtype, offset) for _, dtype, offset in records.walk(record_type)]
    if any(a[1] > b[1] for a, b in pairwise(parts)):  # NumPy gives such a record no buffer.
        return lambda record: [np.frombuffer(record.tobytes(), x, 1, at).item() for x, at in parts]
    for n, (dtype, offset) in enumerate(parts):
        code = dtype.char
        # `struct` knows no bfloat16 or float8, and loses the payload of a float16 NaN.
        if dtypes.is_float(dtype) and dtype.itemsize < 4:
            code = f"{dtype.itemsize}s"
            narrow.append((n, dtype))
        layout += f"{offset - end}x{code}"
        end = offset + dtype.itemsize
    unpack = struct.Struct(layout).unpack_from

    def unpack_and_decode(record: Any) -> list[Any]:
        numbers = list(unpack(record))
        for n, dtype in narrow:
            numbers[n] = np.frombuffer(numbers[n], dtype).item()
        return numbers

    return unpack_and_decode if narrow else unpack


class RecordBranch(BundleBranch):
    """A NumPy record. Its children are all of its numbers, however deep they lie."""

    def __init__(self, name: str, spec: Bundle, children: Sequence[Leaf]) -> None:
        super().__init__(name, spec, children)
        self.split = _record_splitter(spec.dtype)
        # Unlike `record.dtype`, this does not go through the Python code of `np.record`.
        self.kind_of = np.generic.dtype.__get__

    def join(self, numbers: Sequence[Any]) -> np.void:
        """Return the record that splits into these numbers."""
        record = np.zeros(1, self.spec.dtype)
        for number, (_, dtype, offset) in zip(numbers, records.walk(record.dtype), strict=True):
            np.ndarray((), dtype, record.view(np.uint8), offset)[()] = number
        return record[0]


_GROUPS: dict[object, type[GroupBranch]] = {
    states.DictTuple: DictBranch,
    states.ObjectTuple: ObjectBranch,
}


def argument_node(
    name: str,
    spec: Spec,
    float_type: DType | None = None,
    path: Path | None = None,
    read_only: bool = False,
) -> Node:
    """Return the tree of one argument. `float_type` is the kernel's `float=` option."""
    path = path or (name,)
    if isinstance(spec, Group):
        children = [
            argument_node(
                f"{name}__{x}",
                spec.items[n],
                float_type,
                (*path, x),
                read_only or n in spec.read_only,
            )
            for n, x in enumerate(steps_into(spec.kind, len(spec.items)))
        ]
        return _GROUPS.get(spec.kind.__base__, GroupBranch)(spec.kind, children)
    if isinstance(spec, Bundle):
        return _bundle_node(name, spec, path, count(), float_type)
    return _leaf(name, spec, path, float_type)._replace(read_only=read_only)


def _leaf(
    name: str, spec: Scalar | ArraySpec | Fixed, path: Path, float_type: DType | None
) -> Leaf:
    return Leaf(name, path, Scalar(float_type) if float_type and spec == FLOAT else spec)


def _bundle_node(
    name: str, spec: Bundle, path: Path, numbers: Iterator[int], float_type: DType | None
) -> BundleBranch:
    def child(step: str | int, part: DType) -> Node:
        if Bundle.named(part):
            return _bundle_node(name, Bundle(part, spec.weak), (*path, step), numbers, float_type)
        return _leaf(f"{name}__{next(numbers)}", Scalar(part, spec.weak), (*path, step), float_type)

    dtype = spec.dtype
    if dtype.shape:
        item = np.dtype((dtype.base, dtype.shape[1:]))
        return VectorBranch(name, spec, [child(n, item) for n in range(dtype.shape[0])])
    if dtype in COMPLEX:
        return ComplexBranch(name, spec, [child(x, COMPLEX[dtype]) for x in ("real", "imag")])
    fields = [
        Leaf(f"{name}__{next(numbers)}", (*path, *steps), Scalar(part), is_exact=True)
        for steps, part, _ in records.walk(dtype)
    ]
    return RecordBranch(name, spec, fields)


def leaves_of(node: Node) -> list[Leaf]:
    if isinstance(node, Leaf):
        return [node]
    return [leaf for child in node.children for leaf in leaves_of(child)]


def _split(nodes: Sequence[Node], values: Iterable[Any]) -> Iterator[Any]:
    for node, value in zip(nodes, values, strict=True):
        if isinstance(node, Leaf):
            yield value
        else:
            yield from _split(node.children, node.split(value))


class ArgumentTree:
    """All the arguments of a kernel. A leaf's *number* is its index in `leaves`."""

    def __init__(
        self, names: Sequence[str], specs: Sequence[Spec], float_type: DType | None = None
    ) -> None:
        self.roots = [argument_node(*x, float_type) for x in zip(names, specs, strict=True)]
        """A node for each parameter."""
        placed = [(n, leaf) for n, root in enumerate(self.roots) for leaf in leaves_of(root)]
        self.leaves = [leaf for _, leaf in placed]
        self.positions = [position for position, _ in placed]
        """For each leaf, the position of the argument that it belongs to."""
        self.numbers = {leaf.name: n for n, leaf in enumerate(self.leaves)}
        """The number of each leaf, by its name."""
        for leaf in self.leaves:
            if (other := self.leaves[self.numbers[leaf.name]]) is not leaf:
                raise LaunchError(
                    f"`{leaf.label}` and `{other.label}` would both be `{leaf.name}` in the "
                    "compiled kernel: rename one of them"
                )
        self._is_flat = all(isinstance(root, Leaf) for root in self.roots)

    @cached_property
    def converters(self) -> dict[int, Callable[[Any], Any]]:
        """The function that checks and rounds each leaf that needs it, by the leaf's number."""
        return {
            n: converter(leaf.label, leaf.spec)
            for n, leaf in enumerate(self.leaves)
            if isinstance(leaf.spec, Scalar) and not leaf.is_exact
        }

    def split(self, arguments: Sequence[Any]) -> list[Any]:
        """Return the value of each leaf, as the caller gave it."""
        return list(arguments if self._is_flat else _split(self.roots, arguments))

    def flatten(self, arguments: Sequence[Any]) -> list[Any]:
        """Return the value of each leaf, with each number as the kernel will see it.

        A number that its type cannot hold is a `LaunchError`.
        """
        values = self.split(arguments)
        for n, convert in self.converters.items():
            values[n] = convert(values[n])
        return values
