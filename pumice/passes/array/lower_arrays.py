"""Make a `kernel.func` of each `array.kernel`, from the loops that single operations use too.

    array.kernel [i] along [j] {...}    ->    kernel.func @f_0(...) block [128, 1, 1] {...}
                                              array.launch @f_0(%out, %x) [i] along [j]

A block that needs a row more than once keeps it in registers, if it fits. The loops are written in
Pumice, and come from the context.

Needs: fused arrays. Leaves: only temporaries and launches, and kernels as a front end writes them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from pumice.dialects import array
from pumice.dialects.array_types import OfType, elements
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Fragment, Writer
from pumice.language.errors import CompileError
from pumice.language.signature import INT, ArraySpec, Bundle, Scalar, Spec
from pumice.passes.base import Compilation
from pumice.passes.finding import finding
from pumice.passes.remarks import remark
from pumice.passes.rewriting import erase, find, inline, ops_of, select
from pumice.plan import schedules
from pumice.plan.schedules import Schedule

Parts = Sequence[SSAValue]


@dataclass(frozen=True)
class LowerArrays(ModulePass):
    name = "lower-arrays"

    lanes: bool = False
    """Whether a warp is one vector of a CPU."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in array.functions(op):
            for number, kernel in enumerate(find(function, array.KernelOp)):
                if not isinstance(ctx, Compilation) or ctx.loops is None:
                    message = "`lower-arrays` needs Pumice's loops, which `pumice-opt` has"
                    raise CompileError([finding(kernel, "illegal-op", message)])
                name, loop = f"{function.sym_name.data}_{number}", _Loop(kernel)
                schedule = loop.schedule(self.lanes)
                made = ctx.loops(schedule, loop.work(), loop.parameters())
                made.sym_name, made.location = StringAttr(name), kernel.location
                if function.fastmath:
                    made.fastmath, made.uncontracted = function.fastmath, None
                op.body.block.insert_op_before(made, function)
                remark(ctx, kernel, f"`{name}` {_describe(schedule) if kernel.rows else 'maps'}")
                span = array.Spanning.span(kernel.kept_axes, kernel.rows)
                w = Writer.before(kernel)
                w.insert(array.LaunchOp, loop.arguments, callee=SymbolRefAttr(name), **span)
                erase(kernel)


def parameter_names(launch: array.LaunchOp, kernel: FuncOp) -> list[str]:
    """Return a name for each argument of a launch, and for each length that follows them.

    The kernel itself has more parameters if an argument is a complex number or a record.
    """
    count, known = len(launch.arguments), kernel.parameters
    outputs = sum(name in known for name in _names(count, 0, 0))
    axes = len(launch.kept_axes) + (len(launch.rows.axes) if launch.rows else 0)
    return _names(outputs, count - outputs, axes)


def _names(outputs: int, operands: int, axes: int) -> list[str]:
    counts = {"out": outputs, "x": operands, "length": axes}
    return [f"{stem}{n}" for stem, count in counts.items() for n in range(count)]


def _same(x: Any) -> Any:
    return x


def _describe(schedule: Schedule) -> str:
    whom = f"{schedule.threads} threads" if schedule.threads else "a work item"
    what = "each piece of a row" if schedule.piece else "each row"
    return f"gives {what} to {whom}{', which hold it in registers' * schedule.holds}"


class _Loop:
    """A kernel's contents, in the terms of `templates.rows`."""

    def __init__(self, op: array.KernelOp) -> None:
        ops, self._op = ops_of(op.body.block), op
        self._stores, self._reductions = select(ops, array.StoreOp), select(ops, array.ReduceOp)
        read = (x for y in ops for x in (y.operands[:1] if y in self._stores else y.operands))
        self._operands = [x for x in dict.fromkeys(read) if x.owner not in ops]
        self._axes = (*op.kept_axes, *(op.rows.axes if op.rows else ()))
        self._known: dict[object, Parts] = {}
        self.arguments = [*(x.target for x in self._stores), *self._operands]

    def schedule(self, has_lanes: bool) -> Schedule:
        if (along := self._op.rows) is None:
            return Schedule(0, 1, 1, 0)
        limit = schedules.piece_of(along.rows, has_lanes)
        if limit and not 0 < along.piece <= limit:
            message = "these rows are too long for one kernel"
            raise CompileError([finding(self._op, "illegal-op", message, "run `split-reductions`")])
        writes_items = any(along.axes[0] in elements(x.target).axes for x in self._stores)
        passes = len(self._reductions) + writes_items
        return schedules.schedule(along.rows, along.piece, has_lanes, passes)

    def parameters(self) -> dict[str, Spec]:
        def spec(value: SSAValue) -> Spec:
            dtype, axes = elements(value)
            if isinstance(value.type, OfType):
                return ArraySpec(dtype, len(axes))
            return Bundle.named(dtype) or Scalar(dtype)

        names = _names(len(self._stores), len(self._operands), len(self._axes))
        specs = [*map(spec, self.arguments), *[INT] * len(self._axes)]
        return dict(zip(names, specs, strict=True))

    def work(self) -> tuple[object, ...]:
        along = self._op.rows
        numbered = (*self._axes, along and along.into)

        def axes(value: SSAValue) -> tuple[int, ...] | None:
            is_array = isinstance(value.type, OfType)
            return tuple(map(numbered.index, elements(value).axes)) if is_array else None

        def function(value: SSAValue) -> Fragment:
            return Fragment(elements(value).dtype, partial(self._compute, value))

        def combiner(op: array.ReduceOp) -> Fragment:
            return Fragment(elements(op.result).dtype, partial(self._inline, op))

        outputs = tuple((axes(x.target), function(x.value)) for x in self._stores)
        reductions = tuple((function(x.sources[0]), combiner(x), _same) for x in self._reductions)
        return len(self._op.kept), outputs, tuple(map(axes, self._operands)), reductions, False

    def _compute(self, wanted: SSAValue, w: Writer, arguments: Sequence[Parts]) -> Parts:
        """`arguments` are the operands' elements, and the totals so far."""
        given = (*self._operands, *(x.result for x in self._reductions))
        known = dict(zip(given, arguments, strict=False))
        maps, needed = select(ops_of(self._op.body.block), array.MapOp), {wanted}
        for op in reversed(maps):
            needed.update(op.operands if op.result in needed else ())
        for op in (op for op in maps if op.result in needed):
            known[op.result] = self._inline(op, w, [known[x] for x in op.operands])
        return known[wanted]

    def _inline(self, op: array.Computing, w: Writer, arguments: Sequence[Parts]) -> Parts:
        """Once in each block, so that later reductions find what earlier ones computed."""
        parts, body = [x for argument in arguments for x in argument], op.body.block
        if (key := (w.block, op, *parts)) not in self._known:
            self._known[key] = inline(w, body, parts)
        return self._known[key]
