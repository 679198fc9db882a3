"""What the mappings share: reaching an element of a source, and redoing the sum of a `+=` there."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import zip_longest
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.access import QUIET
from pumice.dialects.function import array_name
from pumice.dialects.views import OF_SHAPE
from pumice.dialects.writer import verbatim
from pumice.frontend.values.compound import axes
from pumice.frontend.values.compound.accesses import Access, Element, Mapping, Outcome
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.compound.axes import Window
from pumice.frontend.values.scalars.arithmetic import operate
from pumice.frontend.values.scalars.conversions import cast
from pumice.frontend.values.scalars.value import Index, Truth, Value
from pumice.frontend.values.trace import Trace
from pumice.language.dtypes import INT64
from pumice.language.signature import INT, MAX_RANK
from pumice.passes.analyses.updates import left_operands, update_steps


def mapped(mapping: Mapping, item_ndim: int, asked: Sequence[int | None] = ()) -> ArrayValue:
    """Return all of the array that a mapping describes.

    `asked` has the lengths that slices of its sources have asked for, as in `a[:3, :3].T`.
    """
    first, rank = mapping.sources[0], len(mapping.fixed_shape)
    if rank > MAX_RANK:
        raise first.trace.error("rank", f"a view has at most {MAX_RANK} axes, not {rank}")
    pairs = zip_longest(asked, mapping.fixed_shape)
    windows = tuple(Window(asked=n if fixed is None else None) for n, fixed in pairs)
    return ArrayValue(first.trace, first.ssa, windows, item_ndim=item_ndim, mapping=mapping)


def place_in(source: ArrayValue, element: Element) -> ArrayValue:
    """Return the view of one number of a source."""
    t = source.trace

    def key(indices: Sequence[Index]) -> tuple[Index, ...]:
        """A negative index is out of range here, and must not count from the end."""
        return tuple(
            Value(t, cast(t, x, INT64), INT) if isinstance(x, int) and x < 0 else x for x in indices
        )

    place = replace(source, exists=both(t, source.exists, element.exists))
    place = place.select(key(element.indices))
    for name in filter(None, element.field.split(".")):
        place = place.select(name)
    return place.select(key(element.field_indices)) if element.field_indices else place


def both(t: Trace, a: Any, b: Any) -> Any:
    return b if a is True else a if b is True else operate(t, "bitwise_and", a, b)


def check_inside(
    source: ArrayValue, indices: Sequence[Index], shape: Sequence[Index], excess: Index = 0
) -> Truth:
    """Fault unless indices into a view of `source` are in range, and return whether they are.

    None is if the view has an `excess`, by which it misses the source's size. That is part of the
    one condition, so that `remove-checks` drops the guard on the access together with the check.
    """
    t = source.trace
    tests = [axes.is_inside(t, *pair) for pair in zip(indices, shape, strict=True)]
    lengths = blanks_for(shape)
    index = "{}" if len(shape) == 1 else lengths
    name = verbatim(array_name(source.ssa))
    message = f"index {index} is out of range for a view of {name} with shape {lengths}"
    if any(x is False for x in tests) and all(isinstance(x, int) for x in (*indices, *shape)):
        raise t.error("index-out-of-range", message.format(*indices, *shape))
    if t.function.unchecked is not None:
        return True
    inside = reduce(partial(both, t), tests, operate(t, "equal", excess, 0))
    axes.check(t, inside, message, *indices, *shape)
    return inside


def blanks_for(numbers: Sequence[Index]) -> str:
    """Return the template that shows some numbers as a tuple."""
    return f"({', '.join(['{}'] * len(numbers))}{',' * (len(numbers) == 1)})"


def product(t: Trace, lengths: Sequence[Index]) -> Any:
    return reduce(partial(operate, t, "multiply"), lengths or (1,))


def divide(t: Trace, a: Index, b: Index) -> tuple[Any, Any]:
    return operate(t, "floor_divide", a, b), operate(t, "remainder", a, b)


def of_shape(length: Any) -> Any:
    """Mark the operation that has just computed a part of a view's shape."""
    op = length.ssa.owner if isinstance(length, Value) else None
    if isinstance(op, kernel.FloorDivOp | kernel.ModOp | arith.MaxSIOp):
        op.attributes[OF_SHAPE] = UnitAttr()
    return length


class Loads:
    """What a mapping has loaded, so that it can find the old value of an update.

    A `+=` loses no update only if its store and its load are plain accesses to one element. Where
    a mapping writes more than that, it loads again next to the store, and repeats the arithmetic.
    """

    def __init__(self) -> None:
        self._ops: dict[SSAValue, Operation] = {}

    def note(self, access: Access, outcome: Outcome) -> Outcome:
        if outcome.value is not None and not (access.atomic or access.change):
            self._ops[outcome.value] = outcome.located.op
        return outcome

    def replay_of(self, t: Trace, access: Access) -> Callable[[SSAValue], SSAValue] | None:
        """If an access ends an update, return what writes its new value from another old one."""
        if not access.is_update or access.atomic:
            return None
        (new,) = access.values
        if (old := next((x for x in left_operands(new) if x in self._ops), None)) is None:
            return None
        steps = update_steps(old, new)
        for op in self._ops[old].walk():
            if isinstance(op, kernel.LoadOp):  # The second load checks, so this one may be dropped.
                op.attributes[QUIET] = UnitAttr()

        def replay(fresh: SSAValue) -> SSAValue:
            copies = {old: fresh}
            for op in steps:
                t.copy(op, copies)
            return copies[new]

        return replay
