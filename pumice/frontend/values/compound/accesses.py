"""Writes an access to one number of an array: a load, a store or an atomic.

An ordinary view has an array of the IR under it, and the access is one operation. Under a *mapped*
array, such as `a.T` or `a if c else b`, is a `Mapping`, which passes the access on to other views.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.access import UPDATE
from pumice.dialects.types import INTEGERS, VALUE_TYPES, Space, array_type, bit_width, is_integer
from pumice.dialects.views import whole_array
from pumice.frontend.values.compound import views
from pumice.frontend.values.compound.aggregates import numbers
from pumice.frontend.values.compound.axes import Picked
from pumice.frontend.values.scalars.conversions import cast
from pumice.frontend.values.scalars.value import Index, Operators, Truth, Value
from pumice.frontend.values.trace import Trace
from pumice.frontend.values.write_backs import Located
from pumice.language.dtypes import BOOL, DType
from pumice.passes.analyses.updates import left_operands

if TYPE_CHECKING:
    from pumice.frontend.values.compound.arrays import ArrayValue


@dataclass(frozen=True)
class Access:
    """What to do to a number. With no arguments it is a load."""

    values: tuple[SSAValue, ...] = ()
    """What a store or an atomic takes."""
    is_update: bool = False
    """Whether a store ends a `+=`, or one of the other `UPDATES`."""
    atomic: str = ""
    """The kind of an atomic."""
    ordering: dict[str, Attribute | None] = field(default_factory=dict)
    """An atomic's `order` and `scope`."""
    change: Callable[[SSAValue], SSAValue] | None = None
    """Replaces the number with a function of it, in one step, and gives the old one."""

    @property
    def gives(self) -> bool:
        return self.atomic != "store" and bool(self.atomic or self.change or not self.values)


LOAD = Access()


class Outcome(NamedTuple):
    value: SSAValue | None
    """What the access has read."""
    located: Located


class Element(NamedTuple):
    """One number of a mapped array."""

    indices: Sequence[Index]
    field: str
    field_indices: Sequence[Index]
    """For the fixed-size arrays on the way to `field`."""
    exists: Truth


class Mapping(ABC):
    """Says where the elements of a mapped array lie in other arrays, which are its `sources`."""

    sources: tuple[ArrayValue, ...]
    numbers: tuple[Index, ...]
    """All else about it that may be known only at run time."""

    @property
    @abstractmethod
    def kind(self) -> Hashable:
        """What two mappings must share, besides the forms of their sources."""

    @property
    def dtype(self) -> DType:
        return self.sources[0].dtype

    @property
    @abstractmethod
    def fixed_shape(self) -> tuple[int | None, ...]:
        """The length of each axis, where that is a constant."""

    @abstractmethod
    def extent(self, axis: int) -> Index: ...

    @abstractmethod
    def forward(self, element: Element, access: Access) -> Outcome: ...

    def with_parts(self, sources: Sequence[ArrayValue], numbers: Sequence[Index]) -> Self:
        return replace(self, sources=tuple(sources), numbers=tuple(numbers))  # pyright: ignore


def perform(place: ArrayValue, access: Access) -> Outcome:
    """Write an access to the one number that a view is."""
    t = place.trace
    if place.mapping:
        return place.mapping.forward(_element(place), access)
    if place.exists is not True and not place.axes:  # It has no index to spoil.
        whole = replace(place, exists=True)
        return switch(
            t, [(place.exists, lambda: perform(whole, access))], None, place.dtype, access
        )
    if access.change:
        return _change(place, access.change, access.ordering)
    own = place if place.exists is True else place.detached()
    base = own.base
    picks, path = base.picks(t, own.axes), base.rest_of(place.field)
    indices = [index for index, _ in picks]
    if place.exists is not True and indices:
        indices[0] = t.select(cast(t, place.exists, BOOL), indices[0], -1)
    kind = kernel.AtomicOp if access.atomic else kernel.StoreOp if access.values else kernel.LoadOp
    op = t.insert(
        kind,
        [base.ssa, *indices, *access.values],
        [VALUE_TYPES[place.dtype]] * access.gives,
        (),
        field=StringAttr(path) if path else None,
        kind=StringAttr(access.atomic) if access.atomic else None,
        **access.ordering,
    )
    if access.is_update and (access.atomic or op.array_type.space == Space.GLOBAL):
        op.attributes[UPDATE] = UnitAttr()
    views.note_styles(op, [style for _, style in picks])
    terms = [axis.terms() for axis in place.axes if isinstance(axis, Picked)]
    located = Located.of(op, place.ssa, place.field, terms)
    t.write_backs.note_access(located, t.open_blocks)
    return Outcome(op.results[0] if access.gives else None, located)


def load(place: ArrayValue) -> SSAValue:
    value = perform(place, LOAD).value
    assert value is not None
    return value


def _element(place: ArrayValue) -> Element:
    assert place.mapping
    indices: list[Any] = [x.index for x in place.detached().axes if isinstance(x, Picked)]
    if place.ndim:
        message = f"this has {len(place.axes)} axes, but gets {len(indices)} indices"
        raise place.trace.error("rank", message, "give one index for each axis, or add `[:]`")
    rank = len(place.mapping.fixed_shape)
    return Element(indices[:rank], place.field, indices[rank:], place.exists)


Arm = Callable[[], Outcome]


def switch(
    t: Trace, cases: Sequence[tuple[Truth, Arm]], default: Arm | None, dtype: DType, access: Access
) -> Outcome:
    """Make the access of the first case that holds. With no `default`, a load may give 0."""
    types = [VALUE_TYPES[dtype]] * access.gives
    if not cases and default:
        return default()
    (holds, arm), *others = cases
    if holds is True:
        return arm()
    if holds is False and (others or default):
        return switch(t, others, default, dtype, access)
    test, blocks = cast(t, holds, BOOL), [Block(), Block()]
    with t.inside(blocks[0]):
        _yield(t, arm())
    with t.inside(blocks[1]):
        if others or default:
            _yield(t, switch(t, others, default, dtype, access))
        else:
            t.insert(scf.YieldOp, [t.constant(0, type) for type in types])
    return _as_outcome(t.insert(scf.IfOp, [test], types, blocks))


def _yield(t: Trace, outcome: Outcome) -> None:
    t.insert(scf.YieldOp, [] if outcome.value is None else [outcome.value])


def _as_outcome(op: Operation) -> Outcome:
    """Which element such an access touches is not known, so it is like no other."""
    return Outcome(op.results[0] if op.results else None, Located(op, object(), ()))


def _change(
    place: ArrayValue, change: Callable[[SSAValue], SSAValue], ordering: dict[str, Attribute | None]
) -> Outcome:
    """Write a loop of compare-and-swap, unless no other work item can reach the number."""
    t, type = place.trace, VALUE_TYPES[place.dtype]
    if array_type(place.ssa).space in (Space.LOCAL, Space.CONSTANT):
        old = load(place)
        return Outcome(old, perform(place, Access((change(old),))).located)
    first = perform(place, Access(is_update=True, atomic="load")).value
    attempt, again = Block(arg_types=[type]), Block(arg_types=[type])
    with t.inside(attempt):
        old = attempt.args[0]
        seen = perform(place, Access((old, change(old)), True, "compare_exchange", ordering)).value
        assert first is not None and seen is not None
        pair = [old, seen]
        if not is_integer(type):  # A NaN is not equal to itself, but its bits are.
            pair = [t.convert(arith.BitcastOp, x, INTEGERS[bit_width(type)]) for x in pair]
        t.insert(scf.ConditionOp, [t.compare("ne", *pair), seen])
    with t.inside(again):
        t.insert(scf.YieldOp, again.args)
    return _as_outcome(t.insert(scf.WhileOp, [first], [type], [attempt, again]))


def continues_update(place: ArrayValue, value: object) -> bool:
    """Return whether a store ends `a[i] += x`, which the builder sees in three separate steps."""
    old = next(numbers(value.updated_from), None) if isinstance(value, Operators) else None
    if not isinstance(old, Value):
        return False
    # A mapping may have computed the old value from its load, or loaded it in a branch.
    owners = (x.owner for x in (left_operands(old.ssa) if place.mapping else [old.ssa]))
    op = next((x for x in owners if isinstance(x, kernel.LoadOp | scf.IfOp)), None)
    arrays = set(place.wholes())

    def has(op: Operation, kind: type[kernel.IndexedAccess]) -> bool:
        return any(isinstance(x, kind) and whole_array(x.array) in arrays for x in op.walk())

    if op is None or op.parent is not place.trace.block or not has(op, kernel.LoadOp):
        return False
    if not place.mapping and not isinstance(op, kernel.LoadOp):
        return False
    while (op := op.next_op) is not None:
        if has(op, kernel.StoreOp):
            return False
    return True
