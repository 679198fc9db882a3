"""Turn indices into offsets, and the checks that remain into branches.

    v = a[i, j]    ->    if j < a.shape[1]: v = a.flat[i * stride + j]      (i is safe)
                         else: v = 0; fault()

The launch is asked for constant strides (see `strides_of`), and whether offsets fit 32 bits.

Needs: removed checks, or they all become branches. Leaves: `low` accesses and local arrays.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import StringAttr, i1, i32, i64
from xdsl.ir import Attribute, SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.access import copy_update_mark
from pumice.dialects.function import FuncOp, array_name
from pumice.dialects.types import VALUE_TYPES, Space, array_type
from pumice.dialects.writer import NO_SIGNED_WRAP, Writer, verbatim
from pumice.language.dtypes import KINDS
from pumice.language.records import alignment
from pumice.passes.analyses.strides import strides_of
from pumice.passes.arrays import access_extent
from pumice.passes.base import KernelPass, assume
from pumice.passes.rewriting import find, replace
from pumice.plan.formulas import Formula, leaf

_FLAT = {kernel.LoadOp: low.ReadOp, kernel.StoreOp: low.WriteOp, kernel.AtomicOp: low.UpdateOp}
_MAX_UNROLLED_FILL = 32


class LowerAccesses(KernelPass):
    name = "lower-accesses"
    takes_functions = True

    def run(self, context: Context, function: FuncOp) -> None:
        layouts: dict[SSAValue, _Layout] = {}
        for op in find(function, kernel.IndexedAccess):
            if op.array not in layouts:
                layouts[op.array] = _layout(context, function, op.array)
            replace(op, *_lower(Writer.before(op), function, op, layouts[op.array]))
        for op in find(function, kernel.LocalOp):
            replace(op, _zeroed(Writer.before(op), op))


@dataclass(frozen=True)
class _Layout:
    strides: list[Formula]
    has_32_bit_offsets: bool

    def offset(self, w: Writer, op: kernel.IndexedAccess) -> SSAValue:
        """Emit the offset of an access, in elements of the accessed type.

        The indices are in range, so no partial sum leaves the array, and none can wrap.
        """
        size, rank = op.dtype.itemsize, len(self.strides)
        element = _strided_sum(
            w, i32 if self.has_32_bit_offsets else i64, op.indices[:rank], self.strides
        )
        if not op.field:
            return element
        # Scaled in 64 bits, a loop over records steps a pointer, and needs no multiply.
        type = i64 if op.array_type.space == Space.GLOBAL else i32
        strides = (op.array_type.dtype.itemsize, *(stride for _, stride in op.part.axes))
        steps = [leaf("number", stride // size) for stride in strides]
        return _strided_sum(w, type, [element, *op.indices[rank:]], steps, op.part.offset // size)


def _strided_sum(
    w: Writer,
    type: Attribute,
    indices: Sequence[SSAValue],
    strides: Sequence[Formula],
    start: int = 0,
) -> SSAValue:
    terms = [w.resize(index, type) for index in indices]
    for axis, stride in enumerate(strides):
        if stride != leaf("number", 1):
            step = w.launch_value(stride, type)
            terms[axis] = w.apply(arith.MuliOp, terms[axis], step, overflowFlags=NO_SIGNED_WRAP)
    terms += [w.constant(start, type)] if start or not terms else []
    return reduce(lambda a, b: w.apply(arith.AddiOp, a, b, overflowFlags=NO_SIGNED_WRAP), terms)


def _layout(context: Context, function: FuncOp, array: SSAValue) -> _Layout:
    strides = strides_of(context, function, array)
    if array_type(array).space != Space.GLOBAL or not strides:
        return _Layout(strides, True)
    span = leaf("span", function.name_of(array))
    return _Layout(strides, assume(context, function, span.at_most(2**31 - 1)))


def _lower(
    w: Writer, function: FuncOp, op: kernel.IndexedAccess, layout: _Layout
) -> Sequence[SSAValue]:
    def access(w: Writer) -> Sequence[SSAValue]:
        operands = [op.array, layout.offset(w, op), *op.values]
        kept = {key: op.properties.get(key) for key in ("kind", "order", "scope")}
        element = StringAttr(op.dtype.name) if op.field else None
        flat = w.insert(_FLAT[type(op)], operands, op.result_types, (), element=element, **kept)
        copy_update_mark(op, flat)
        return flat.results

    if not op.checked_axes:
        return access(w)
    shape = [w.launch_value(access_extent(function, op, axis)) for axis in range(len(op.indices))]

    def zeros(w: Writer) -> Sequence[SSAValue]:
        return [w.constant(0, type) for type in op.result_types]

    def fault(w: Writer) -> Sequence[SSAValue]:
        several = f"({', '.join(['{}'] * len(shape))})"
        index, extents = (several, several) if len(shape) > 1 else ("{}", "({},)")
        name = verbatim(array_name(op.array))
        message = f"index {index} is out of range for {name} with shape {extents}"
        styles = op.index_styles
        written = zip(op.indices, shape, styles, strict=True)
        indices = [w.subtract(i, n) if style == "from_end" else i for i, n, style in written]
        types = ["numpy.uint64" if style == "unsigned" else "int" for style in styles]
        w.assert_(
            w.constant(False, i1), message, *indices, *shape, types=types + ["int"] * len(shape)
        )
        return zeros(w)

    # Read as unsigned, a negative index is too large.
    inside = [w.compare("ult", op.indices[axis], shape[axis]) for axis in op.checked_axes]
    return w.branch(reduce(w.and_, inside), access, fault if op.may_fault else zeros).results


def _zeroed(w: Writer, op: kernel.LocalOp) -> SSAValue:
    type = op.array_type
    unit = type.dtype if type.dtype in KINDS else np.dtype(f"u{alignment(type.dtype)}")
    array, zero = w.insert(low.AllocaOp, (), [type]).result, w.constant(0, VALUE_TYPES[unit])
    element, count = (
        None if unit == type.dtype else StringAttr(unit.name),
        type.nbytes // unit.itemsize,
    )

    def clear(w: Writer, offset: SSAValue) -> None:
        w.insert(low.WriteOp, [array, offset, zero], element=element)

    if count > _MAX_UNROLLED_FILL:
        w.loop((w.constant(0, i32), count, 1), clear)
    else:
        for offset in range(count):
            clear(w, w.constant(offset, i32))
    return array
