"""How a variable's content passes a place where control flow meets: as a flat list of IR values.

A layout is the type of any value. `layout_of` finds it, `join` merges those of two paths, `flatten`
turns a value into IR values, and `rebuild` turns them back.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial, reduce
from typing import Any, TypeAlias

from xdsl.ir import Attribute, SSAValue

from pumice.dialects.types import VALUE_TYPES
from pumice.frontend.values.compound.aggregates import (
    Aggregate,
    Changes,
    Complex,
    Homes,
    Vector,
    changes_of,
    homes_of,
    numbers,
)
from pumice.frontend.values.compound.arrays import ArrayValue, as_array
from pumice.frontend.values.compound.lists import Items, List, Unreadable
from pumice.frontend.values.compound.members import OF_INT_ENUM, Member, code_of, enum_of, member_of
from pumice.frontend.values.compound.tiles import Tile, TileKind, as_kind
from pumice.frontend.values.mapped import choices
from pumice.frontend.values.objects import check_keeps_operators
from pumice.frontend.values.scalars.conversions import adopt, promote, type_of
from pumice.frontend.values.scalars.value import Value, describe, is_numeric
from pumice.frontend.values.text import Text
from pumice.frontend.values.trace import Trace
from pumice.language.names import Constant
from pumice.language.python.classes import is_only_its_items, items_of
from pumice.language.rewriting import intrinsics
from pumice.language.signature import INT, Fixed, Scalar


@dataclass(frozen=True)
class Composite:
    """The layout of a tuple, an aggregate, or a list, whose homes are the lists that it may be."""

    cls: Any
    kind: Hashable
    parts: tuple["Layout", ...]
    changes: Changes = None
    homes: Homes = field(default=frozenset(), compare=False)
    """Each pass over a loop makes new homes, so comparing them would never let it settle."""


@dataclass(frozen=True)
class View:
    """The layout of an array. Only those of its bounds that differ between paths are passed on."""

    array: ArrayValue = field(compare=False)
    form: Hashable
    parts: tuple[Scalar | Fixed, ...]


@dataclass(frozen=True)
class Enumerated:
    """The layout of a member of an enum, which is passed on as its code."""

    enum: type[Enum]


Layout: TypeAlias = Enumerated | Scalar | TileKind | Fixed | Composite | View

_ITSELF = "itself"
"""The kind of a list's layout if every path brings one list, from before they parted.

Nothing is passed on for it, since its cell is merged. Any other list passes its items to a new one.
"""

NOTHING: Any = object()
"""The content of a variable on a path that has not bound it. It passes as zeros."""


def layout_of(t: Trace, x: object) -> Layout:
    if is_numeric(x) or isinstance(x, Member):
        return Enumerated(enum) if (enum := enum_of(x)) else type_of(t, x)
    if isinstance(x, List):
        return reduce(partial(join, t), (_layout_of_list(t, source) for source in x.sources))
    if isinstance(x, Tile):
        return x.kind
    if isinstance(x, Aggregate):
        parts = tuple(layout_of(t, part) for part in x.parts)
        return Composite(type(x), x.kind, parts, changes_of(x), homes_of(x))
    if is_only_its_items(x) or isinstance(x, Items):
        return Composite(type(x), None, tuple(layout_of(t, part) for part in items_of(x)))
    if isinstance(x, ArrayValue):
        return View(x, x.form, x.bound_types())
    return Fixed(x)


def _layout_of_list(t: Trace, x: List) -> Layout:
    parts = tuple(layout_of(t, part) for part in x.items)
    kind = _ITSELF if x.block in t.open_blocks else None
    return Composite(List, kind, parts, homes=frozenset([(x,)]))


def is_static(x: object) -> bool:
    """Return whether no part of `x` is computed at run time."""
    if isinstance(x, tuple | Aggregate):
        return all(map(is_static, numbers(x)))
    if isinstance(x, ArrayValue):
        return INT not in x.bound_types()
    return not isinstance(x, Value | Tile | List | Member | Text)


def _rank(layout: Layout) -> int | None:
    """Return 0 for a real or complex number, 1 for a vector, 2 for a matrix, or else `None`."""
    if isinstance(layout, Composite) and layout.cls is Vector:
        return 1 + (_rank(layout.parts[0]) or 0)
    is_complex = isinstance(layout, Composite) and layout.cls is Complex
    return 0 if is_complex or isinstance(layout, Scalar) else None


def join(t: Trace, a: Layout, b: Layout) -> Layout:
    """Return the layout that holds values of both layouts, or raise if there is none."""
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        return promote(t, a, b)
    if (enum := _enum_in(a)) and enum is _enum_in(b) and a != b:
        return Enumerated(enum)
    for one, other in ((a, b), (b, a)):
        if isinstance(one, Enumerated) and issubclass(one.enum, int) and one != other:
            return join(t, OF_INT_ENUM, other)
        if isinstance(one, Fixed) and isinstance(one.value, Unreadable):
            return a if isinstance(a, Fixed) else b
        if isinstance(one, Fixed) and one.value is intrinsics.deleted:
            return one
        if isinstance(one, TileKind) and isinstance(other, Scalar):
            return TileKind(one.shape, promote(t, one.element, other))
        if isinstance(one, TileKind) and isinstance(other, TileKind) and one.shape == other.shape:
            return join(t, one, other.element)
        if isinstance(one, Scalar) and isinstance(other, Composite) and other.cls is Complex:
            return join(t, Composite(Complex, None, (one, one)), other)
        if _rank(one) == 0 and isinstance(other, Composite) and other.cls is Vector:
            return replace(other, parts=tuple(join(t, one, part) for part in other.parts))
    if a != b and (view := _as_view(t, a)) and (other_view := _as_view(t, b)):
        return _join_views(view, other_view)
    if isinstance(a, Composite) and isinstance(b, Composite):
        if a.cls is List and b.cls is List:
            if _is_itself(a) and _is_itself(b) and a.homes == b.homes:
                return a
            a, b = replace(a, kind=None), replace(b, kind=None)
        if (a.cls, a.kind, len(a.parts), _rank(a)) == (b.cls, b.kind, len(b.parts), _rank(b)):
            parts = tuple(join(t, *pair) for pair in zip(a.parts, b.parts, strict=True))
            if a.cls is List:
                List.relate(_lists_at(a.homes | b.homes))
            changes = b.changes if a.changes is None else a.changes.union(b.changes or ())
            return Composite(a.cls, a.kind, parts, changes, a.homes | b.homes)
        if a.cls is Items:
            return Fixed(Unreadable.UNEVEN)
    if a == b:
        return a
    first, second = _describe(a), _describe(b)
    second = "another" if first == second else second
    message = f"{first} meets {second} here, and only the run could tell which it is"
    help = "paths may differ in numbers, values of one structure, and arrays of one type"
    raise t.error("merge", message, help)


def _as_view(t: Trace, layout: Layout) -> View | None:
    if isinstance(layout, Fixed) and isinstance(layout.value, Constant):
        layout = layout_of(t, as_array(t, layout.value))
    return layout if isinstance(layout, View) else None


def _join_views(a: View, b: View) -> View:
    """Views of different forms, or of different arrays, become a choice between them."""
    if a.form != b.form:
        arrays = choices.widened((a.array, a.parts), (b.array, b.parts))
        a, b = (View(x, x.form, x.bound_types()) for x in arrays)
    pairs = zip(a.parts, b.parts, strict=True)
    return View(a.array, a.form, tuple(x if x == y else INT for x, y in pairs))


def _enum_in(layout: Layout) -> type[Enum] | None:
    if isinstance(layout, Enumerated):
        return layout.enum
    return enum_of(layout.value) if isinstance(layout, Fixed) else None


def _is_itself(layout: Layout) -> bool:
    return isinstance(layout, Composite) and layout.kind is _ITSELF


def _lists_at(homes: Homes) -> list[Any]:
    return [home[0] for home in homes]


def _describe(layout: Layout) -> str:
    if isinstance(layout, Enumerated):
        return f"a member of `{layout.enum.__name__}`"
    if isinstance(layout, Composite) and layout.cls is List:
        return f"a list of {len(layout.parts)}"
    if isinstance(layout, Composite) and hasattr(layout.cls, "_fields"):
        return f"a `{layout.cls.__name__}`"
    if isinstance(layout, Composite):
        return getattr(layout.cls, "DESCRIPTION", f"a tuple of {len(layout.parts)}")
    if isinstance(layout, TileKind):
        return str(layout)
    if isinstance(layout, View):
        return describe(layout.array)
    return describe(layout.value) if isinstance(layout, Fixed) else "a number"


def scalars_of(layout: Layout) -> list[Any]:
    """Return the type of each IR value that is passed on: a `Scalar` or a `TileKind`."""
    if isinstance(layout, Composite | View) and not _is_itself(layout):
        return [type for part in layout.parts for type in scalars_of(part)]
    if isinstance(layout, Enumerated):
        return [INT]
    return [layout] if isinstance(layout, Scalar | TileKind) else []


def types_of(layout: Layout) -> list[Attribute]:
    return [x.type if type(x) is TileKind else VALUE_TYPES[x.dtype] for x in scalars_of(layout)]


def leaves(x: Any, layout: Layout) -> Iterator[Any]:
    """Yield what `x` brings for each of the layout's scalars. One number fills a vector."""
    if isinstance(layout, Scalar | TileKind):
        yield x
    elif isinstance(layout, Enumerated):
        yield code_of(x)
    elif isinstance(layout, View):
        x = choices.in_form_of(as_array(layout.array.trace, x), layout.array)
        yield from (x.bound(n) for n, part in enumerate(layout.parts) if part == INT)
    elif isinstance(layout, Composite) and not _is_itself(layout):
        if layout.cls is Vector and not isinstance(x, Vector):
            parts = [x] * len(layout.parts)
        elif isinstance(x, Aggregate):
            parts = x.parts
        elif isinstance(x, List):
            parts = x.items
        else:
            parts = (x, 0) if layout.cls is Complex else items_of(x)
        for pair in zip(parts, layout.parts, strict=True):
            yield from leaves(*pair)


def flatten(t: Trace, x: object, layout: Layout) -> list[SSAValue]:
    """Convert `x` to a layout, and return its IR values."""
    types = scalars_of(layout)
    parts = [False] * len(types) if x is NOTHING else list(leaves(x, layout))
    for part in parts:
        check_keeps_operators(t, part)
    return [
        as_kind(t, part, kind).ssa if type(kind) is TileKind else adopt(t, part, kind)
        for part, kind in zip(parts, types, strict=True)
    ]


def rebuild(t: Trace, layout: Layout, values: Iterator[SSAValue]) -> Any:
    """Build a value of a layout from the next of some IR values."""
    if isinstance(layout, View):
        if INT not in layout.parts:
            return layout.array
        return layout.array.with_bounds(rebuild(t, part, values) for part in layout.parts)
    if isinstance(layout, Enumerated):
        return member_of(t, layout.enum, next(values))
    if isinstance(layout, TileKind):
        return Tile(t, next(values), layout)
    if not isinstance(layout, Composite):
        return Value(t, next(values), layout) if isinstance(layout, Scalar) else layout.value
    if _is_itself(layout):
        return _lists_at(layout.homes)[0]
    parts = [rebuild(t, part, values) for part in layout.parts]
    if layout.cls is List:
        return List.merged(_lists_at(layout.homes), parts)
    if issubclass(layout.cls, Aggregate):
        return layout.cls(t, parts, layout.kind, layout.changes, layout.homes)
    return tuple.__new__(layout.cls, parts)  # A constructor of its own has run already.
