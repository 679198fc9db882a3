"""Writes an `scf.for` or an `scf.while`, and carries variables around it.

A variable has one type for the whole loop: the promotion of what enters and what comes round. That
is known only once the body is written, so a caller writes it again while `widened` finds a change.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from xdsl.dialects import arith, math, scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import tile
from pumice.dialects.calls import CallOp
from pumice.frontend.values.compound.aggregates import numbers
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.compound.tiles import Tile, TileKind
from pumice.frontend.values.control.scope import (
    GENERATED,
    Conflict,
    Foreign,
    PartlyBound,
    Scope,
    State,
    content_of,
    is_bound,
)
from pumice.frontend.values.layouts import (
    NOTHING,
    Layout,
    flatten,
    join,
    layout_of,
    leaves,
    rebuild,
    scalars_of,
    types_of,
)
from pumice.frontend.values.scalars.conversions import cast, type_of
from pumice.frontend.values.scalars.value import Numeric, Value
from pumice.frontend.values.trace import Trace
from pumice.language.dtypes import BOOL
from pumice.language.errors import CompileError
from pumice.language.signature import INT, Scalar

Layouts = dict[Hashable, Layout]

_ACCUMULATING = (
    arith.AddiOp,
    arith.SubiOp,
    arith.MuliOp,
    arith.AddfOp,
    arith.SubfOp,
    arith.MulfOp,
    math.FmaOp,
    CallOp,  # It may be one. A kernel that is refused is translated again without calls.
)


def layouts_in(t: Trace, scope: Scope, keys: Iterable[Hashable]) -> Layouts:
    """Return the layouts that these variables have now, leaving out those that are unbound."""
    return _layouts_of(t, {key: scope[key] for key in keys})


def _layouts_of(t: Trace, bindings: Mapping[Hashable, State]) -> Layouts:
    contents = {key: content_of(binding) for key, binding in bindings.items()}
    for content in contents.values():
        if isinstance(content, Conflict):
            raise content.error
    return {key: layout_of(t, x) for key, x in contents.items() if x is not NOTHING}


class Loop:
    """One pass at writing a loop.

    Write `counted_body`, or `test` and `body_while`, and then `close`.
    """

    def __init__(
        self, t: Trace, scope: Scope, keys: Sequence[Hashable], layouts: Layouts | None = None
    ) -> None:
        """`keys` are the variables that the loop may bind, and that someone may then read."""
        self.t, self.scope, self._keys = t, scope, dict.fromkeys((*keys, *(layouts or ())))
        self._location = t.locate()
        self._entering, self._cells = scope.save(), len(scope.cells)
        self.head = layouts_in(self.t, self.scope, self._keys) if layouts is None else layouts
        """The layout of each carried variable at the start of a trip."""
        self._exit, self._exit_bindings = self.head, self._entering
        self._blocks: list[Block] = []
        self._found: Layouts = {}
        """The layouts, on entry, of the variables that calls have turned out to change."""

    def _bind(
        self, layouts: Layouts, values: Sequence[SSAValue], like: Mapping[Hashable, State]
    ) -> None:
        self.scope.restore(self._entering)
        flat = iter(values)
        for key, layout in layouts.items():
            content = rebuild(self.t, layout, flat)
            self.scope[key] = content if is_bound(like.get(key, NOTHING)) else PartlyBound(content)

    def _flatten(self, layouts: Layouts, bindings: Mapping[Hashable, State]) -> list[SSAValue]:
        contents = (
            (content_of(bindings.get(key, NOTHING)), layout) for key, layout in layouts.items()
        )
        return [value for content, layout in contents for value in flatten(self.t, content, layout)]

    def _open(
        self, layouts: Layouts, like: Mapping[Hashable, State], has_counter: bool = False
    ) -> Block:
        types = [type for layout in layouts.values() for type in types_of(layout)]
        self._blocks.append(block := Block(arg_types=[i64] * has_counter + types))
        with self.t.inside(block):  # where the lists that this makes belong
            self._bind(layouts, block.args[has_counter:], like)
        return block

    @contextmanager
    def counted_body(self) -> Iterator[Value]:
        block = self._open(self.head, self._entering, has_counter=True)
        with self.t.inside(block):
            yield Value(self.t, block.args[0], INT)

    @contextmanager
    def test(self) -> Iterator[None]:
        with self.t.inside(self._open(self.head, self._entering)):
            yield

    @contextmanager
    def body_while(self, condition: Numeric) -> Iterator[None]:
        self._carry_changed_cells()
        self._exit = layouts_in(self.t, self.scope, self._keys)
        self._exit_bindings = self.scope.save()
        with self.t.inside(self._blocks[0]):
            passed = self._flatten(self._exit, self._exit_bindings)
            self.t.insert(scf.ConditionOp, [cast(self.t, condition, BOOL), *passed])
        with self.t.inside(self._open(self._exit, self._exit_bindings)):
            yield

    def _carry_changed_cells(self) -> None:
        """Add the variables that calls have changed through `nonlocal`, which no syntax shows."""
        for key in map(self.scope.key_of, self.scope.cells):
            if key not in self._keys and (key in self._entering or not isinstance(key, Foreign)):
                if self.scope[key] is not (entering := self._entering.get(key, NOTHING)):
                    self._keys[key] = None
                    self._found |= _layouts_of(self.t, {key: entering})

    def widened(self) -> Layouts:
        """After the body, return the layouts at the head joined with those that come round."""
        self._carry_changed_cells()
        wider = self.head | self._found
        keys = (key for key in self._keys if key in wider or not self._ends_with_trip(key))
        for key, layout in layouts_in(self.t, self.scope, keys).items():
            wider[key] = join(self.t, wider.get(key, layout), layout)
        return wider

    def _ends_with_trip(self, key: Hashable) -> bool:
        """Return whether a variable holds an array that the body makes, which no later trip has.

        Such a variable seems live if a closure reads it. Each pass would add a new array to it.
        """
        arrays = (x for x in numbers(content_of(self.scope[key])) if isinstance(x, ArrayValue))
        is_made = not all(self.t.can_use(whole) for x in arrays for whole in x.wholes())
        return is_made and isinstance(key.key if isinstance(key, Foreign) else key, str)

    def discard(self) -> None:
        """Throw away what has been written, so that the loop can be written with other types."""
        self.t.discard(*self._blocks)
        del self.scope.cells[self._cells :]  # those of its lists, which no later pass may carry
        self.scope.restore(self._entering)

    def close(self, *bounds: SSAValue) -> None:
        """Insert the loop: a `for`, given a start, a stop and a step, or else a `while`."""
        t = self.t
        with t.inside(self._blocks[-1]):
            t.insert(scf.YieldOp, self._flatten(self.head, self.scope.save()))
        self.scope.restore(self._entering)  # for the items of its lists
        operands = [*bounds, *self._flatten(self.head, self._entering)]
        types = [type for layout in self._exit.values() for type in types_of(layout)]
        op = t.insert(scf.ForOp if bounds else scf.WhileOp, operands, types, self._blocks)
        op.location = self._location
        self._refuse_narrow_sums(self._blocks[0].args[bool(bounds) :])
        self._bind(self._exit, op.results, self._exit_bindings)

    def _refuse_narrow_sums(self, arguments: Sequence[SSAValue]) -> None:
        end, position = self._blocks[-1].last_op, 0
        assert end is not None
        for key, layout in self.head.items():
            entering = content_of(self._entering.get(key, NOTHING))
            starts = () if entering is NOTHING else leaves(entering, layout)
            for offset, (type, start) in enumerate(zip(scalars_of(layout), starts, strict=False)):
                at = position + offset
                type = type.element if isinstance(type, TileKind) else type
                if is_too_narrow(self.t, start, type) and _accumulates(arguments[at], (end, at)):
                    raise narrow_sum(
                        self.t,
                        f"`{key}`" if not str(key).endswith(GENERATED) else "this total",
                        type,
                    )
            position += len(types_of(layout))


def is_too_narrow(t: Trace, start: Numeric | Tile, type: Scalar) -> bool:
    """Return whether a total that starts from a Python number has taken a type of under 32 bits."""
    if isinstance(start, Tile):
        is_plain = start.kind.element.weak
    else:
        is_plain = isinstance(start, int | float) or type_of(t, start).weak
    return is_plain and type.dtype != BOOL and type.dtype.itemsize < 4


def narrow_sum(t: Trace, what: str, type: Scalar) -> CompileError:
    return t.error(
        "narrow-accumulator",
        f"{what} starts from a plain number, so it would accumulate in {type}",
        f"start it from `pm.float32(0)` or `pm.int32(0)`, or from `pm.{type}(0)` if that is meant",
    )


def _accumulates(argument: SSAValue, comes_round: tuple[Operation, int]) -> bool:
    """Return whether a carried value comes round through a sum or a product."""
    reached = [(argument, False)]
    for value, summed in reached:
        for use in value.uses:
            op, index = use.operation, use.index
            if (op, index) == comes_round and summed:
                return True
            following = ((x, summed or isinstance(op, _ACCUMULATING)) for x in _flows_to(op, index))
            reached += [step for step in following if step not in reached]
    return False


def _flows_to(op: Operation, index: int) -> Sequence[SSAValue]:
    """Return the values into which an operation passes its operand at `index`."""
    outer = op.parent_op()
    match op:
        case scf.ConditionOp() if outer and index:
            return outer.regions[1].block.args[index - 1], outer.results[index - 1]
        case scf.YieldOp() if isinstance(outer, scf.WhileOp):
            return [outer.regions[0].block.args[index]]
        case scf.YieldOp() if outer:
            return [outer.results[index]]
        case scf.ForOp() if index >= 3:
            return [op.body.block.args[index - 2]]
        case scf.WhileOp():
            return [op.regions[0].block.args[index]]
        case tile.MapOp():
            return [op.body.block.args[index]]
        case tile.ReduceOp():
            return op.body.block.args
        case tile.YieldOp() if outer:
            return outer.results
        case tile.TransposeOp() | tile.ItemOp():
            return op.results
        case _:
            return op.results if isinstance(op, (*_ACCUMULATING, arith.SelectOp)) else ()
