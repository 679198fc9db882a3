"""Wrappers for the long functions of CUDA's maths library, which NVRTC would copy at each use.

    sin(x)    ->    sin_rare(x) if abs(x) >= 105615 else sin(x)

Both arms call CUDA's own function, so the bits are its own. But NVRTC now sees that the second
never takes the long path for huge angles, and leaves that out. The branch costs about a tenth at
run time, so only a kernel with many uses gets wrappers, and one with very many calls them.
"""

from functools import cache

from xdsl.dialects import math
from xdsl.dialects.builtin import IntegerAttr, StringAttr, UnitAttr, i64
from xdsl.ir import SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.calls import add_function
from pumice.dialects.function import FuncOp
from pumice.dialects.text import new_module
from pumice.dialects.types import VALUE_TYPES
from pumice.dialects.writer import Writer
from pumice.language.dtypes import FLOAT32, DType

_LENGTHS = {"sin": 32, "cos": 32, "tan": 32, "powf": 64, "fmod": 64, "lgamma": 64}
"""Roughly, in instructions. The other functions are not much longer than a call."""
_OPERATIONS = {kind.name: kind for kind in math.Math.operations}
_ANGLES = "sin", "cos", "tan"
_HUGE_ANGLE = 105615.0
"""From here on, CUDA reduces a float32 angle with a table and a loop. For float64, that path is out
of line already."""


def wrappers(operation: str, dtype: DType, fastmath: bool) -> FuncOp | None:
    name = operation.removeprefix("math.")
    if name not in _LENGTHS or (fastmath and dtype == FLOAT32):  # which is then a few instructions
        return None
    return _wrapper(name, dtype)


@cache
def _wrapper(name: str, dtype: DType) -> FuncOp:
    type_ = VALUE_TYPES[dtype]
    parameters = dict.fromkeys("xy" if name in ("powf", "fmod") else "x", type_)
    function = FuncOp.of_numbers(f"{name}_{dtype.name}", parameters, [type_])
    new_module(function)

    def cudas_own(w: Writer, *operands: SSAValue) -> list[SSAValue]:
        if kind := _OPERATIONS.get(f"math.{name}"):
            op = w.insert(kind, operands, [type_])
        else:
            op = w.insert(kernel.LibmOp, operands, [type_], function=StringAttr(name))
        op.attributes |= {low.NATIVE: UnitAttr(), low.WORK: IntegerAttr(_LENGTHS[name], i64)}
        return list(op.results)

    w, operands = Writer(function.body.block, function.location), function.body.block.args
    if name not in _ANGLES or dtype != FLOAT32:
        w.return_(cudas_own(w, *operands))
        return function
    rare = add_function(function, f"{function.sym_name.data}_rare", parameters, [type_])
    rare.attributes[low.RARE] = UnitAttr()
    inside = Writer(rare.body.block, rare.location)
    inside.return_(cudas_own(inside, *rare.body.block.args))
    is_huge = w.compare("oge", w.apply(math.AbsFOp, *operands), _HUGE_ANGLE)
    branch = w.branch(is_huge, lambda w: w.call(rare, operands), lambda w: cudas_own(w, *operands))
    w.return_(branch.results)
    return function
