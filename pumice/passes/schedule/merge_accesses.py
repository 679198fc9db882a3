"""Merge accesses to neighbouring elements of global memory into one, where the launch aligns them.

    x = a[2*i];  y = a[2*i + 1]    ->    x, y = a[2*i : 2*i+2]

Reads move up to the first of them, and writes down to the last, but never past anything that may
touch the same memory. A record's integers and floats of one size move together, as integers.

Needs: lowered accesses. Leaves: accesses of up to `bytes` bytes, each aligned to its size.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.ir import Attribute, Block, Operation, SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space, is_integer
from pumice.dialects.writer import NO_SIGNED_WRAP, Writer
from pumice.language.dtypes import DType
from pumice.passes.analyses.alignment import alignment_condition
from pumice.passes.analyses.cell_lists import cell_loops
from pumice.passes.analyses.integers.expressions import Expressions
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.analyses.overlap import unwritten_arrays
from pumice.passes.base import KernelPass, assume
from pumice.passes.effects import EVERYTHING, alias_class, is_pure, written
from pumice.passes.rewriting import erase, replace
from pumice.plan.formulas import leaf

Run = list[tuple[int, low.FlatAccess]]
"""Accesses whose offsets differ by constants, in program order, each with its constant."""


@dataclass(frozen=True)
class MergeAccesses(KernelPass):
    name = "merge-accesses"

    bytes: int = 16
    in_shared: bool = False
    """Whether accesses to a kernel's own shared arrays, which are aligned, are merged too."""

    def run(self, context: Context, function: FuncOp) -> None:
        expressions = Expressions(function)
        steady = [function.parameters[name] for name in unwritten_arrays(context, function)]
        spaces = (Space.GLOBAL, Space.SHARED) if self.in_shared else (Space.GLOBAL,)
        runs = [
            x
            for block in function.walk_blocks()
            for x in runs_in(block, expressions, spaces, steady)
        ]
        in_common = cache(lambda: {loop.body.block for loop in cell_loops(function)})
        for base, run in runs:
            op = run[0][1]

            def is_aligned(
                start: int, width: int, op: low.FlatAccess = op, base: Polynomial = base
            ) -> bool:
                if op.array_type.space == Space.SHARED:
                    return all(factor % width == 0 for factor in (base + start).terms.values())
                condition = alignment_condition(function, op, base + start, expressions, width)
                return condition is not None and assume(context, function, condition)

            places = sorted({position for position, _ in run})
            if (
                op.reads
                and op.array_type.space == Space.GLOBAL
                and op.dtype.itemsize == 4
                and places == [*range(places[0], places[0] + 3)]
                and op.parent not in in_common()
            ):
                # Three numbers that are padded to four are read with their padding. But where
                # threads read the same cells, the time goes by the bytes that reach registers.
                is_padded = all(factor % 4 == 0 for factor in (base + places[0]).terms.values())
                span = leaf("span", function.name_of(op.array))
                if (
                    is_padded
                    and self.bytes >= 16
                    and is_aligned(places[0], 4)
                    and assume(context, function, span.multiple_of(4))
                ):
                    merge(run, places[0], 4)
                    continue
            widths = [n for n in (16, 8, 4, 2) if n * op.dtype.itemsize <= self.bytes]
            for group, start, width in groups_in(run, widths, is_aligned):
                merge(group, start, width)


def groups_in(
    run: Run, widths: Sequence[int], accepts: Callable[[int, int], bool]
) -> Iterator[tuple[Run, int, int]]:
    """Yield the groups of a run that cover a range of positions, with its start and its width."""
    for width in widths:
        for start in sorted({position for position, _ in run}) if len(run) >= width else ():
            group = [item for item in run if start <= item[0] < start + width]
            if len({position for position, _ in group}) == width and accepts(start, width):
                run = [item for item in run if item not in group]
                yield group, start, width


def runs_in(
    block: Block, expressions: Expressions, spaces: Sequence[Space], steady: Sequence[SSAValue] = ()
) -> Iterator[tuple[Polynomial, Run]]:
    """Yield each run of accesses in a block that may move together, with its common offset.

    `steady` are the arguments that nothing writes during the launch.
    """
    open_runs: dict[_Key, Run] = defaultdict(list)
    for op in block.ops:
        if is_pure(op):
            continue
        key = position = None
        if isinstance(op, low.ReadOp | low.WriteOp) and op.width == 1 and _can_merge(op, spaces):
            offset = expressions.of(op.offset)
            position = offset.constant
            key = _Key(op.writes, op.array, _moved_as(op.dtype), offset - position)
        for other in [x for x in open_runs if x != key and _ends(op, x, steady)]:
            yield other.base, open_runs.pop(other)
        if key is not None and position is not None:
            open_runs[key].append((position, op))  # pyright: ignore[reportArgumentType]
    yield from ((key.base, run) for key, run in open_runs.items())


class _Key(NamedTuple):
    writes: bool
    array: SSAValue
    moved_as: DType | int
    base: Polynomial


def _moved_as(dtype: DType) -> DType | int:
    """Return what accesses must have in common to merge: for 32 or 64 bits, just the size."""
    return dtype.itemsize if dtype.itemsize >= 4 else dtype


def _can_merge(op: low.FlatAccess, spaces: Sequence[Space]) -> bool:
    space = op.array_type.space
    return space in spaces and (space == Space.GLOBAL or type(op.array.owner) is kernel.SharedOp)


def _ends(op: Operation, run: _Key, steady: Sequence[SSAValue]) -> bool:
    """Return whether the accesses of a run may not move past an operation."""
    memory = alias_class(run.array)
    if not run.writes:
        changed = (EVERYTHING,) if run.array in steady else (memory, EVERYTHING)
        return not written(op).isdisjoint(changed)
    if not isinstance(op, low.ReadOp | low.WriteOp):
        return True
    return alias_class(op.array) == memory and op.array not in steady


def merge(group: Run, start: int, width: int) -> low.FlatAccess:
    position, anchor = group[-1] if group[0][1].writes else group[0]
    w, lowest = Writer.before(anchor), next(op for at, op in group if at == start)
    model = next((op for _, op in group if is_integer(_type_of(op))), anchor)
    if anchor.writes:
        latest = {at: op.values[0] for at, op in group}
        values = (_reinterpreted(w, latest[start + n], _type_of(model)) for n in range(width))
        operands = [anchor.array, lowest.offset, *values]
        merged = w.insert(low.WriteOp, operands, element=model.element)
        for _, op in group:
            erase(op)
    else:
        offset = w.apply(
            arith.AddiOp, anchor.offset, start - position, overflowFlags=NO_SIGNED_WRAP
        )
        types = [_type_of(model)] * width
        merged = w.insert(low.ReadOp, [anchor.array, offset], types, element=model.element)
        w = Writer.after(merged)
        values = [_reinterpreted(w, merged.results[at - start], _type_of(op)) for at, op in group]
        for (_, op), value in zip(group, values, strict=True):
            replace(op, value)
    return merged


def _type_of(op: low.FlatAccess) -> Attribute:
    return (*op.results, *op.values)[0].type


def _reinterpreted(w: Writer, value: SSAValue, type: Attribute) -> SSAValue:
    return value if value.type == type else w.convert(arith.BitcastOp, value, type)
