"""Make a `kernel.func` of each `array.kernel`: a launch by size, for the scheduler to map.

    array.kernel [i] along [j] {...}    ->    kernel.func @f_0(...) over ["size(0)"] {...}
                                              array.launch @f_0(%out, %x) [i] along [j]

With `chains`, a kernel that reduces pieces takes in the kernel that reduces their totals. The last
of a row's pieces to finish then does that, and a whole reduction is one launch.

Needs: fused arrays. Leaves: only temporaries and launches, and kernels as a front end writes them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, SymbolRefAttr, UnitAttr, i1, i64
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from pumice.dialects import array, kernel, schedule
from pumice.dialects.array_types import Axes, OfType, elements
from pumice.dialects.function import FuncOp
from pumice.dialects.types import VALUE_TYPES, ArrayType, Space
from pumice.dialects.writer import Writer, name_value
from pumice.language.dtypes import INT32, KINDS
from pumice.language.signature import Bundle, Form, Scalar
from pumice.passes.array.loop_nests import LoopNest, Signature
from pumice.passes.effects import can_fault
from pumice.passes.remarks import remark
from pumice.passes.rewriting import erase, find, ops_of, select
from pumice.plan.arguments import argument_node, leaves_of

_MAX_CHAINED_ROWS = 1024
"""More rows than this take so long that a second launch costs nothing."""


@dataclass(frozen=True)
class LowerArrays(ModulePass):
    name = "lower-arrays"

    chains: bool = False
    """Whether a block sees what the blocks that finished before it have stored."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in array.functions(op):
            groups: list[list[array.KernelOp]] = []
            for each in find(function, array.KernelOp):
                if self.chains and groups and _can_finish(groups[-1][-1], each):
                    groups[-1].append(each)
                    remark(ctx, each, "the last piece of each row to finish reduces their totals")
                else:
                    groups.append([each])
            for number, group in enumerate(groups):
                made = _lower(f"{function.sym_name.data}_{number}", group)
                made.fastmath = function.fastmath
                made.uncontracted = None if function.fastmath else UnitAttr()
                op.body.block.insert_op_before(made, function)
                for each in group:
                    erase(each)


def _can_finish(first: array.KernelOp, second: array.KernelOp) -> bool:
    """Return whether a kernel only goes on from the totals of another's pieces."""
    cut, rest = first.rows, second.rows
    if not cut or not rest or rest.axes != (cut.into,) or rest.into:
        return False
    stores = [*find(first, array.StoreOp), *find(second, array.StoreOp)]
    return (
        cut.count <= _MAX_CHAINED_ROWS
        and set(first.kept_axes) == set(second.kept_axes)
        and not any(op.overlaps or op.target in _inputs([first]) for op in stores)
        and not any(can_fault(op) for x in (first, second) for op in find(x, Operation))
    )


def _inputs(group: Sequence[array.KernelOp]) -> list[SSAValue]:
    ops = [op for each in group for op in ops_of(each.body.block)]
    return [*dict.fromkeys(x for op in ops for x in array.inputs_of(op) if x.owner not in ops)]


def _lower(name: str, group: Sequence[array.KernelOp]) -> FuncOp:
    first, function = group[0], FuncOp.empty(name)
    function.location = first.location
    stores = (op for each in group for op in select(ops_of(each.body.block), array.StoreOp))
    arguments = [*dict.fromkeys((*(op.target for op in stores), *_inputs(group)))]
    parameters = {x: _declare(function, f"x{n}", x) for n, x in enumerate(arguments)}
    span = array.Spanning.span(first.kept_axes, first.rows)
    launch = Writer.before(first).insert(
        array.LaunchOp, arguments, callee=SymbolRefAttr(name), **span
    )
    lengths = {x: function.add_parameter(f"length_{x}", i64) for x in launch.loose_axes}
    signature, axes = Signature(parameters, lengths), launch.launch_axes
    function.set_form(Form(rank=max(len(axes), 1)))
    w = Writer(function.body.block, function.location)
    index = _ids(w, axes)
    LoopNest(first, signature, index).write(w)
    for second in group[1:]:
        launch.is_chained = UnitAttr()
        counters = function.add_parameter("counters", ArrayType.get([None], INT32, Space.GLOBAL))
        pieces = next(n for n, axis in enumerate(axes) if axis not in first.kept_axes)
        is_last = w.insert(
            schedule.ArriveOp, [counters], [i1], axis=IntegerAttr(pieces, i64)
        ).result
        w.branch(is_last, LoopNest(second, signature, index).write)
    for parameter, value in function.parameters.items():
        name_value(value, parameter)
    return function


def _ids(w: Writer, axes: Axes) -> dict[str, SSAValue]:
    ids = {axis: w.index(kernel.GlobalIdOp, n) for n, axis in enumerate(axes)}
    for axis, value in ids.items():
        name_value(value, axis)
    return ids


def _declare(function: FuncOp, name: str, value: SSAValue) -> list[SSAValue]:
    """Add the parameters that stand for an array, or for each part of a number."""
    dtype, axes = elements(value)
    if isinstance(value.type, OfType):
        return [
            function.add_parameter(name, ArrayType.get([None] * len(axes), dtype, Space.GLOBAL))
        ]
    leaves = leaves_of(argument_node(name, Bundle.named(dtype) or Scalar(dtype)))
    parts = [(x.name, x.spec.dtype) for x in leaves if isinstance(x.spec, Scalar)]
    return [
        function.add_parameter(x, VALUE_TYPES[part], KINDS[part] == "unsigned") for x, part in parts
    ]
