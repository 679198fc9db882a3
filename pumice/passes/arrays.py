"""Gives the extents of any array as launch formulas: fixed, an argument's, or dynamic shared."""

from xdsl.ir import BlockArgument, SSAValue

from pumice.dialects.function import FuncOp
from pumice.dialects.kernel import IndexedAccess
from pumice.dialects.types import array_type
from pumice.dialects.writer import Writer
from pumice.plan.formulas import Formula, leaf


def extent_formula(function: FuncOp, array: SSAValue, axis: int) -> Formula:
    type = array_type(array)
    if (fixed := type.shape[axis]) is not None:
        return leaf("number", fixed)
    if isinstance(array, BlockArgument):
        return leaf("shape", function.name_of(array), axis)
    return leaf("shared_bytes") // type.dtype.itemsize


def access_extent(function: FuncOp, op: IndexedAccess, axis: int) -> Formula:
    """Return the bound on one index of an access. It may index a field of the array's element."""
    fixed = op.shape[axis]
    return extent_formula(function, op.array, axis) if fixed is None else leaf("number", fixed)


def extent(w: Writer, function: FuncOp, array: SSAValue, axis: int) -> SSAValue:
    return w.launch_value(extent_formula(function, array, axis))
