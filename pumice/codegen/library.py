"""The functions of `pumice.library.maths` as IR, for a target that uses them in place of C's."""

from collections.abc import Callable
from functools import cache
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import UnitAttr, UnknownLoc, f32, f64
from xdsl.ir import Operation

from pumice.dialects import kernel, low
from pumice.dialects.calls import CallOp, add_function
from pumice.dialects.function import FuncOp, kernels
from pumice.dialects.writer import Writer
from pumice.frontend.translate import Translator
from pumice.language.captures import Captures
from pumice.language.dtypes import FLOAT64, DType
from pumice.language.functions import FUNCTIONS
from pumice.language.python.source import Source
from pumice.language.signature import ArraySpec, Fixed, Options, Parameter, Scalar, Spec
from pumice.library import body_named
from pumice.passes.base import Compilation
from pumice.passes.calls.inliner import inline_all
from pumice.passes.calls.outlining import outline
from pumice.passes.loops.contract import fuse_products
from pumice.passes.lowering.lower_arithmetic import LowerArithmetic
from pumice.passes.lowering.lower_ranges import LowerRanges
from pumice.passes.lowering.lower_views import lower_views
from pumice.passes.optimize.fold import Fold
from pumice.passes.optimize.remove_checks import RemoveChecks
from pumice.passes.optimize.remove_dead_code import RemoveDeadCode
from pumice.passes.rewriting import erase, find, ops_of, substitute

_CATCHING_UP = LowerRanges(), Fold(), RemoveChecks(), LowerArithmetic(), RemoveDeadCode()
"""What the calling kernel has been through by the time that a function is inlined."""

_BY_OPERATION = {
    f"math.{function.libm_name}" if function.libm_name else function.operation: function
    for function in FUNCTIONS.values()
    if function.portable or function.vectorized
}
"""The records that have a body, by the name under which `inline-maths` asks for one."""

_ROUGH_IN_VULKAN = ["divide", "sqrt", "rsqrt", "exp", "exp2", "log", "log2", "sin", "cos"]
_EXACT_IN_VULKAN = ["rint", "floor", "ceil", "trunc"]
"""The functions for which Vulkan has an instruction on float32, by their accuracy."""

_MIN_OUTLINED = 32
"""The length, in operations, from which a rare path becomes a function."""


def _unary(result: Any, function: Callable[..., Any], x: Any) -> None:
    result[()] = function(x)


def _binary(result: Any, function: Callable[..., Any], x: Any, y: Any) -> None:
    result[()] = function(x, y)


def _ternary(result: Any, function: Callable[..., Any], x: Any, y: Any, z: Any) -> None:
    result[()] = function(x, y, z)


def maths(operation: str, dtype: DType, fastmath: bool) -> FuncOp | None:
    """Return a CPU's code for an operation, if the library has any."""
    if (function := _BY_OPERATION.get(operation)) is None:
        return None
    body = function.on_cpu(fastmath)
    return _code(body_named(body), operation, dtype) if body else None


def portable(has_fma: bool, operation: str, dtype: DType, fastmath: bool) -> FuncOp | None:
    """Return Vulkan's code for an operation, unless Vulkan's own instruction is good enough."""
    function = _BY_OPERATION.get(operation)
    if function is None or function.portable is None:
        return None
    if _is_native_in_vulkan(function.name, dtype, has_fma, fastmath):
        return None
    return _code(body_named(function.portable), operation, dtype)


def _is_native_in_vulkan(name: str, dtype: DType, has_fma: bool, fastmath: bool) -> bool:
    if name == "fma":
        return has_fma
    if dtype == FLOAT64:
        return name == "sqrt"
    return name in _EXACT_IN_VULKAN or (fastmath and name in _ROUGH_IN_VULKAN)


@cache
def _code(function: Callable[..., Any], operation: str, dtype: DType) -> FuncOp:
    """Return a function of numbers, which stands in a module with its rare paths.

    It is exempt from `fastmath`, which would undo its care about rounding, and its products are
    fused here, so that it rounds alike in scalar code and in vectors. Where it uses the very
    operation that it stands for, it asks for the processor's estimate of that. It has no locations,
    so each copy of it takes that of its use.
    """
    code = _as_function(_translated(function, dtype), f"{function.__name__}_{dtype.name}")
    strict, unknown = UnitAttr(), UnknownLoc()
    for op in (code, *find(code, Operation)):
        op.location = unknown
        if any(x.type in (f32, f64) for x in op.results) and not op.regions:
            op.attributes[low.STRICT] = strict
        if op.name == operation:
            op.attributes[low.ESTIMATE] = UnitAttr()
    fuse_products(code, may_repeat=False)  # Its error terms count on a shared product's rounding.
    for branch in find(code, scf.IfOp):
        branch.attributes[low.RARE] = UnitAttr()
    for branch in [op for op in ops_of(code.body.block) if isinstance(op, scf.IfOp)]:
        arm = [x for x in branch.true_region.walk() if not isinstance(x, arith.ConstantOp | CallOp)]
        if len(arm) >= _MIN_OUTLINED:
            outline(branch, f"{code.sym_name.data}_rare").attributes[low.RARE] = UnitAttr()
    return code


def _translated(function: Callable[..., Any], dtype: DType) -> FuncOp:
    """Return a kernel that takes an array and the operands, and ends by storing the result."""
    name, operands = function.__name__, "xyz"[: function.__code__.co_argcount]
    caller: Any = (_unary, _binary, _ternary)[len(operands) - 1]
    specs: dict[str, Spec] = {"result": ArraySpec(dtype, 0), "function": Fixed(function)}
    specs |= dict.fromkeys(operands, Scalar(dtype))
    arguments = {Parameter(key): spec for key, spec in specs.items()}
    translator = Translator(name, Options(checked=False))
    module = translator.translate(caller, Source.of(caller), arguments, Captures())
    lower_views(module)
    inline_all(module)
    context = Compilation()
    for step in _CATCHING_UP:
        step.apply(context, module)
    return kernels(module)[0]


def _as_function(storing: FuncOp, name: str) -> FuncOp:
    *body, store = ops_of(storing.body.block)
    assert isinstance(store, kernel.StoreOp)
    _, *operands = storing.parameters.items()
    function = add_function(storing, name, {x: y.type for x, y in operands}, [store.values[0].type])
    w = Writer(function.body.block, function.location)
    for op in body:
        w.place(op)
    w.return_(store.values)
    for (_, old), new in zip(operands, function.body.block.args, strict=True):
        substitute(old, new)
    erase(storing)
    return function
