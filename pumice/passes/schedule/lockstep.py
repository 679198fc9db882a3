"""Copies code for several work items, or several trips, so that they run in step.

    v = a[i + 1];  s += v * w[k]    ->    u = w[k];  v0 = a[i + 1];  v1 = a[i + 2]
                                          s0 += v0 * u;  s1 += v1 * u

Each operation is written for every copy before the next begins, and just once if it is the same for
all. Sums are written as `base + constant`, so that two copies that read one element are seen to,
and share the load.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from pumice.dialects import kernel, schedule
from pumice.dialects.access import Access
from pumice.dialects.types import Space
from pumice.dialects.writer import Writer, constant_of, may_wrap
from pumice.passes.channels import channels_of, controls_of
from pumice.passes.effects import is_pure
from pumice.passes.rewriting import blocks_of, defining_op, find, guard, ops_of

Copies = dict[SSAValue, SSAValue]

_RING = (arith.AddiOp, arith.SubiOp, arith.MuliOp)
_MAX_OFFSET = 1 << 20


def is_for_each_item(op: Operation) -> bool:
    """Return whether an operation has an effect of which each work item must have its own."""
    is_write = isinstance(op, Access) and op.writes and op.array_type.space == Space.GLOBAL
    return is_write and schedule.FOR_BLOCK not in op.attributes


class Lockstep:
    def __init__(
        self, copies: Sequence[Copies], varying: Collection[SSAValue], written: Collection[SSAValue]
    ) -> None:
        """Each of `copies` maps the values of the original code to those of one copy.

        `varying` are the values that may differ between them, and `written` the arguments that the
        kernel writes.
        """
        self.copies, self._varying, self._written = copies, varying, written
        self._known: dict[Hashable, Sequence[SSAValue]] = {}
        self.masks: Sequence[SSAValue] = ()
        """If there are any, each copy makes its writes only where its mask is true."""
        self.special: dict[type[Operation], Callable[[Writer, Operation], bool]] = {}
        """For some kinds of operation, a function that is given them first, and says if it has
        written them."""

    def emit(self, w: Writer, ops: Iterable[Operation]) -> None:
        stores: list[Operation] = []
        for op in ops:
            at = Writer(w.block, op.location, w.anchor)
            is_store = type(op) is kernel.StoreOp and is_for_each_item(op)
            if stores and not is_pure(op):
                if not is_store or op.operands[0] is not stores[0].operands[0]:
                    self._store_together(w, stores)
            if is_store:
                stores.append(op)
                continue
            if type(op) in self.special and self.special[type(op)](at, op):
                continue
            if op.regions and not self._any_varies(controls_of(op)):
                self._control_flow(at, op)
            elif isinstance(op, schedule.ExitOp):
                flags = dict.fromkeys(x.get(op.done, op.done) for x in self.copies)
                at.insert(schedule.ExitOp, [reduce(at.and_, flags)])
            elif op.regions or is_for_each_item(op):
                for n in range(len(self.copies)):
                    self._copy_whole(at, op, n)
            elif self._any_varies(op.operands, op.results):
                for copies in self.copies:
                    copies.update(zip(op.results, self._copy(at, op, copies), strict=True))
            else:
                self.bind(op.results, self._copy(at, op, self.copies[0]))
        self._store_together(w, stores)

    def _store_together(self, w: Writer, stores: list[Operation]) -> None:
        """Write and clear a run of stores to one array, copy by copy, so that they can merge."""
        for n in range(len(self.copies)):
            for op in stores:
                self._copy_whole(Writer(w.block, op.location, w.anchor), op, n)
        stores.clear()

    def bind(self, values: Sequence[SSAValue], new: Sequence[SSAValue]) -> None:
        """Give some values the same form in every copy."""
        for copies in self.copies:
            copies.update(zip(values, new, strict=True))

    def offset(self, w: Writer, value: SSAValue, amount: int) -> SSAValue:
        """Emit `value + amount`, or find it."""
        base, constant = parts_of(value)
        return self._sum(w, base, constant + amount)

    def _any_varies(self, *groups: Iterable[SSAValue]) -> bool:
        return any(value in self._varying for group in groups for value in group)

    def _copy_whole(self, w: Writer, op: Operation, number: int) -> None:
        copy = w.copy(op, self.copies[number])
        for inner in filter(is_for_each_item, [copy, *find(copy, Access)] if self.masks else ()):
            guard(inner, self.masks[number])

    def _copy(self, w: Writer, op: Operation, copies: Copies) -> Sequence[SSAValue]:
        operands = [copies.get(x, x) for x in op.operands]
        if type(op) in _RING and op.results[0].type == i64 and may_wrap(op):
            if found := self._ring(w, type(op), *operands):
                found.name_hint = found.name_hint or op.results[0].name_hint
                return [found]
        is_global = isinstance(op, kernel.LoadOp) and op.array_type.space == Space.GLOBAL
        if not (is_pure(op) or (is_global and op.operands[0] not in self._written)):
            return w.copy(op, copies).results
        key = type(op), *operands, *op.result_types, *op.properties.items(), *op.attributes.items()
        if key not in self._known:
            self._known[key] = w.copy(op, copies).results
        return self._known[key]

    def _ring(self, w: Writer, kind: type[Operation], a: SSAValue, b: SSAValue) -> SSAValue | None:
        """Emit a sum, a difference or a product as `base + constant`, if it has that form."""
        (x, m), (y, n) = parts_of(a), parts_of(b)
        if kind is arith.MuliOp:
            if y is not None or x is None or abs(m * n) > _MAX_OFFSET:
                return None
            return self._sum(w, self._apply(w, kind, x, b), m * n)
        if x is None and kind is arith.SubiOp:
            return None
        base = self._apply(w, kind, x, y) if x and y else x or y
        return self._sum(w, base, m + n if kind is arith.AddiOp else m - n)

    def _sum(self, w: Writer, base: SSAValue | None, constant: int) -> SSAValue:
        if base and not constant:
            return base
        if (key := (base, constant)) not in self._known:
            self._known[key] = [w.add(base, constant) if base else w.constant(constant, i64)]
        return self._known[key][0]

    def _apply(self, w: Writer, kind: type[Operation], a: SSAValue, b: SSAValue) -> SSAValue:
        if (key := (kind, a, b)) not in self._known:
            self._known[key] = [w.apply(kind, a, b)]
        return self._known[key][0]

    @contextmanager
    def _scope(self) -> Iterator[None]:
        outer = len(self._known)
        yield
        while len(self._known) > outer:
            self._known.popitem()

    def _control_flow(self, w: Writer, op: Operation) -> None:
        """Write a branch or a loop once, with a variable for each copy where they may differ."""
        wide = {value for x in channels_of(op) if self._any_varies(x.values) for value in x.values}
        wide_uses = {use for x in channels_of(op) if x.values[0] in wide for use in x.inputs}

        def operands(user: Operation) -> list[SSAValue]:
            return [
                copies.get(value, value)
                for n, value in enumerate(user.operands)
                for copies in (self.copies if (user, n) in wide_uses else self.copies[:1])
            ]

        def types(values: Sequence[SSAValue]) -> list[Attribute]:
            return [x.type for x in values for _ in range(len(self.copies) if x in wide else 1)]

        def bind(values: Sequence[SSAValue], new: Sequence[SSAValue]) -> None:
            left = list(new)
            for value in values:
                for n, copies in enumerate(self.copies):
                    copies[value] = left[n if value in wide else 0]
                    copies[value].name_hint = value.name_hint
                del left[: len(self.copies) if value in wide else 1]

        initial, blocks = operands(op), list[Block | None]()
        for block in blocks_of(op):
            blocks.append(made := Block(arg_types=types(block.args)))
            bind(block.args, made.args)
            *body, end = ops_of(block)
            with self._scope():
                self.emit(inner := Writer(made, op.location), body)
            inner.insert(type(end), operands(end))
        blocks += [None] * (isinstance(op, scf.IfOp) and len(blocks) == 1)
        copy = w.insert(type(op), initial, types(op.results), blocks)
        copy.attributes |= op.attributes
        bind(op.results, copy.results)


def parts_of(value: SSAValue) -> tuple[SSAValue | None, int]:
    """Split an integer into a value, or `None` for 0, and a small constant that is added to it."""
    if (number := constant_of(value)) is not None and abs(number) <= _MAX_OFFSET:
        return None, number
    if total := defining_op(value, arith.AddiOp):
        if (number := constant_of(total.rhs)) is not None and abs(number) <= _MAX_OFFSET:
            return total.lhs, number
    return value, 0
