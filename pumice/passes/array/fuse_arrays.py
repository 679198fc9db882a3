"""Gather the operations of a function of arrays into as few kernels as can do them.

    m = max(x) along [j];  e = exp(x - m)              kernel [i] along [j] {
    out = e / (sum(e) along [j])                 ->      all of it
                                                       }

Reductions along the same rows share a kernel, with the stores that have one value for each of those
rows, or for each of their items. Any other use of a total reads it from a temporary, in a later
kernel. A map is never stored for another kernel's sake: each computes it again. A store that would
spoil what is still to be read goes to a temporary, which a last kernel copies.

Needs: split reductions. Leaves: only temporaries and `array.kernel`s.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from pumice.dialects import array
from pumice.dialects.array_types import Along, Axes, elements
from pumice.dialects.writer import Writer
from pumice.passes.remarks import remark
from pumice.passes.rewriting import erase, ops_of, select


class FuseArrays(ModulePass):
    name = "fuse-arrays"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in array.functions(op):
            if not select(ops_of(function.body.block), (array.KernelOp, array.LaunchOp)):
                _Fusion(ctx, function).run()


@dataclass(eq=False)
class _Group:
    kept: Axes
    along: Along | None
    level: float
    """The group's place in the order of kernels. It reads totals only from lower levels."""
    roots: list[Operation] = field(default_factory=list)

    @property
    def gives_totals(self) -> bool:
        return self.along is not None and not self.along.into

    def can_store(self, axes: Axes) -> bool:
        if self.along and set(axes) == {*self.kept, *self.along.axes}:
            return True
        return set(axes) == set(self.kept) and (self.gives_totals or not self.along)


_STORE_LEVEL, _COPY_LEVEL = 1e8, 1e9


class _Fusion:
    def __init__(self, context: Context, function: array.FuncOp) -> None:
        self._context, self._block = context, function.body.block
        self._groups: list[_Group] = []
        self._home: dict[Operation, _Group] = {}
        self._sources = cache(self._find_sources)

    def _find_sources(self, value: SSAValue) -> tuple[SSAValue, ...]:
        """Return the totals and parameters from which a value is computed, looking through maps."""
        if not isinstance(value.owner, array.MapOp):
            return (value,)
        return tuple(dict.fromkeys(x for y in value.owner.operands for x in self._sources(y)))

    def _needs(self, root: Operation) -> list[_Group]:
        owners = (x.owner for x in self._sources(root.operands[0]))
        return [self._home[x] for x in owners if isinstance(x, array.ReduceOp)]

    def _join(self, root: Operation, kept: Axes, along: Along | None, level: float) -> None:
        same = (
            x for x in self._groups if (set(x.kept), x.along, x.level) == (set(kept), along, level)
        )
        if (group := next(same, None)) is None:
            self._groups.append(group := _Group(kept, along, level))
            self._groups.sort(key=lambda x: x.level)
        self._home[root] = group
        group.roots.append(root)

    def run(self) -> None:
        ops = ops_of(self._block)
        for op in select(ops, array.Computing):  # in order, so that no search goes deep
            self._sources(op.result)
        for op in select(ops, array.ReduceOp):
            self._place_reduction(op)
        stores = select(ops, array.StoreOp)
        for op in sorted(stores, key=lambda x: self._latest_for(x) is not None):
            self._place_store(op)
        for op in stores:
            if self._clobbers(op):
                self._store_through_temporary(op)
        temporaries = self._pass_totals()
        old = [op for op in ops_of(self._block) if not isinstance(op, array.EmptyOp)]
        for group in self._groups:
            self._write(group, old, temporaries)
        for op in reversed(old):
            erase(op)

    def _place_reduction(self, op: array.ReduceOp) -> None:
        def level_after(group: _Group) -> float:
            is_alike = (set(group.kept), group.along) == (set(op.kept), op.along.data)
            return group.level + (not (is_alike and group.gives_totals))

        self._join(op, op.kept, op.along.data, max(map(level_after, self._needs(op)), default=0))

    def _latest_for(self, op: array.StoreOp) -> _Group | None:
        def suits(group: _Group) -> bool:
            return group.can_store(elements(op.target).axes) and all(
                x.level < group.level or (x is group and x.gives_totals) for x in self._needs(op)
            )

        return next(filter(suits, reversed(self._groups)), None)

    def _place_store(self, op: array.StoreOp) -> None:
        """Put a store in the latest group that suits it, where it is least likely to clobber."""
        group = self._latest_for(op) or _Group(elements(op.target).axes, None, _STORE_LEVEL)
        self._join(op, group.kept, group.along, group.level)

    def _clobbers(self, op: array.StoreOp) -> bool:
        """Return whether a store may overwrite data that is still to be read.

        In the store's own kernel, an element of its target is read only by the thread writing it.
        """

        def reads(groups: Iterable[_Group]) -> set[SSAValue]:
            return {x for y in groups for root in y.roots for x in self._sources(root.operands[0])}

        at = self._groups.index(self._home[op])
        return op.target in reads(self._groups[at + 1 :]) or not reads(
            self._groups[at:]
        ).isdisjoint(op.overlaps)

    def _temporary(self, like: SSAValue, user: Operation) -> SSAValue:
        w = Writer.at_start(self._block, user.location)
        return w.insert(array.EmptyOp, (), [like.type]).result

    def _store_through_temporary(self, op: array.StoreOp) -> None:
        remark(
            self._context, op, "this is written twice, since it overlaps what is still to be read"
        )
        temporary = self._temporary(op.target, op)
        copy = Writer.after(op).insert(array.StoreOp, [temporary, op.target])
        op.operands = [op.value, temporary]
        self._join(copy, elements(temporary).axes, None, _COPY_LEVEL)

    def _pass_totals(self) -> dict[SSAValue, SSAValue]:
        """Store each total that another group needs."""
        temporaries: dict[SSAValue, SSAValue] = {}
        for root, group in list(self._home.items()):
            for value in self._sources(root.operands[0]):
                op = value.owner
                if not isinstance(op, array.ReduceOp) or self._home[op] is group:
                    continue
                if value not in temporaries:
                    temporaries[value] = self._temporary(value, op)
                    store = Writer.after(op).insert(array.StoreOp, [value, temporaries[value]])
                    self._home[op].roots.append(store)
                    if not op.along.data.into:
                        remark(
                            self._context, op, "this total goes through memory, to another kernel"
                        )
        return temporaries

    def _write(
        self, group: _Group, old: list[Operation], temporaries: dict[SSAValue, SSAValue]
    ) -> None:
        needed = set(group.roots)
        for op in reversed(old):
            if op in needed:
                owners = (x.owner for x in op.operands)
                needed.update(x for x in owners if isinstance(x, array.MapOp | array.PlaceOp))
        body, copies = Block(), dict(temporaries)
        body.add_ops(op.clone(copies) for op in old if op in needed)
        w = Writer(self._block, group.roots[0].location)
        w.insert(array.KernelOp, (), (), [body], **array.Spanning.span(group.kept, group.along))
