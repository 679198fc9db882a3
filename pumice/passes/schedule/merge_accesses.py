"""Merge accesses to neighbouring elements of global memory into one, where the launch aligns them.

    x = a[2*i];  y = a[2*i + 1]    ->    x, y = a[2*i : 2*i+2]

Reads move up to the first of them, and writes down to the last, but never past anything that may
touch the same memory.

Needs: lowered accesses. Leaves: accesses of up to `bytes` bytes, each aligned to its size.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.ir import Block

from pumice.dialects import low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space
from pumice.dialects.writer import NO_SIGNED_WRAP, Writer
from pumice.passes.analyses.alignment import alignment_condition
from pumice.passes.analyses.integers.expressions import Expressions
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.base import KernelPass, assume
from pumice.passes.effects import EVERYTHING, is_pure, written
from pumice.passes.rewriting import erase, replace

Run = list[tuple[int, low.FlatAccess]]
"""Accesses whose offsets differ by constants, in program order, each with its constant."""


@dataclass(frozen=True)
class MergeAccesses(KernelPass):
    name = "merge-accesses"

    bytes: int = 16

    def run(self, context: Context, function: FuncOp) -> None:
        expressions = Expressions(function)
        runs = [run for block in function.walk_blocks() for run in _runs(block, expressions)]
        for base, run in runs:
            example = run[0][1]
            width = self.bytes // example.dtype.itemsize
            while width > 1:
                for start in sorted({position for position, _ in run}):
                    group = [item for item in run if start <= item[0] < start + width]
                    if len({position for position, _ in group}) < width:
                        continue
                    condition = alignment_condition(
                        function, example, base + start, expressions, width
                    )
                    if condition and assume(context, function, condition):
                        _merge(group, start, width)
                        run = [item for item in run if item not in group]
                width //= 2


def _runs(block: Block, expressions: Expressions) -> Iterator[tuple[Polynomial, Run]]:
    """Yield each run of accesses in a block that may move together, with its common offset."""
    open_runs: dict[tuple[bool, object, Polynomial], Run] = defaultdict(list)
    for op in block.ops:
        if is_pure(op):
            continue
        key = position = None
        if isinstance(op, low.ReadOp | low.WriteOp) and op.width == 1:
            if op.array_type.space != Space.GLOBAL:
                continue
            offset = expressions.of(op.offset)
            key, position = (
                (op.writes, (op.array, op.dtype), offset - offset.constant),
                offset.constant,
            )
        ends_reads = open_runs and not written(op).isdisjoint((Space.GLOBAL, EVERYTHING))
        for other in [other for other in open_runs if other != key and (ends_reads or other[0])]:
            yield other[2], open_runs.pop(other)
        if key is not None and position is not None:
            open_runs[key].append((position, op))  # pyright: ignore[reportArgumentType]
    yield from ((base, run) for (_, _, base), run in open_runs.items())


def _merge(group: Run, start: int, width: int) -> None:
    position, anchor = group[-1] if group[0][1].writes else group[0]
    w, lowest = Writer.before(anchor), next(op for at, op in group if at == start)
    if anchor.writes:
        latest = {at: op.values[0] for at, op in group}
        values = (latest[start + n] for n in range(width))
        w.insert(low.WriteOp, [anchor.array, lowest.offset, *values], element=anchor.element)
        for _, op in group:
            erase(op)
    else:
        offset = w.apply(
            arith.AddiOp, anchor.offset, start - position, overflowFlags=NO_SIGNED_WRAP
        )
        types = [anchor.results[0].type] * width
        merged = w.insert(low.ReadOp, [anchor.array, offset], types, element=anchor.element)
        for at, op in group:
            replace(op, merged.results[at - start])
