"""Finds the values that the host knows at launch, and the bounds that the kernel puts on them."""

from xdsl.ir import BlockArgument, SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import is_integer
from pumice.language import dtypes
from pumice.language.signature import MAX_GRID
from pumice.passes.analyses.integers.interval import Interval
from pumice.plan.formulas import LEAVES, Formula, leaf

_ANY = Interval.signed(64)


def formula_of(function: FuncOp, value: SSAValue) -> Formula | None:
    """Return the formula that a signed integer equals, if it comes straight from the launch."""
    if not is_integer(value.type):
        return None
    owner = value.owner
    if type(value) is BlockArgument and owner is function.body.block and function.is_kernel:
        signed = dtypes.KINDS[function.dtype_of(value)] == "signed"
        return leaf("scalar", function.name_of(value)) if signed else None
    if type(owner) is low.LaunchValueOp:
        return owner.formula
    if type(owner) is kernel.GridDimOp:
        return grid_of(function)[owner.axis.data]
    return None


def grid_of(function: FuncOp) -> tuple[Formula, ...]:
    return function.grid_formulas or tuple(leaf("grid", axis) for axis in range(3))


class LaunchBounds:
    """Computes the interval of a launch formula from the bounds that the kernel requires."""

    def __init__(self, function: FuncOp) -> None:
        self._function = function
        self._leaves: dict[Formula, Interval] = {}
        for condition in function.required:
            if condition.head != "<=" or any(side.head not in LEAVES for side in condition.args):
                continue
            left, right = condition.args
            if right.head == "number":
                self._leaves[left] = self._leaf(left).clip(_ANY.low, right.args[0])
            elif left.head == "number":
                self._leaves[right] = self._leaf(right).clip(left.args[0], _ANY.high)

    def of(self, formula: Formula) -> Interval:
        return formula.evaluate(self._leaf)

    def _leaf(self, part: Formula) -> Interval:
        if part in self._leaves:
            return self._leaves[part]
        match part.head, *part.args:
            case "number", number:
                return Interval.exactly(number)
            case "scalar", name:
                dtype = self._function.dtype_of(self._function.parameters[name])
                return Interval.signed(8 * dtype.itemsize)
            case "grid", axis:
                return Interval(1, MAX_GRID[axis])
            case "size", _:
                return Interval(1, _ANY.high)  # a launch of size 0 does not run
            case ("shape", _, _) | ("span", _):
                return Interval(0, _ANY.high)
            case ("shared_bytes",):
                return Interval(0, 1 << 24)
            case _:
                return _ANY
