"""The functions of `pumice.library.maths` as IR, for a target that uses them in place of C's."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pumice.dialects.function import FuncOp, kernels
from pumice.frontend.translate import Translator
from pumice.language.captures import Captures
from pumice.language.dtypes import FLOAT64, DType
from pumice.language.python.source import Source
from pumice.language.signature import ArraySpec, Fixed, Options, Parameter, Scalar, Spec
from pumice.library.maths import FUNCTIONS, PORTABLE, ROUGH
from pumice.passes.lowering.lower_arithmetic import LowerArithmetic
from pumice.passes.lowering.lower_ranges import LowerRanges
from pumice.passes.optimize.fold import Fold
from pumice.passes.optimize.remove_checks import RemoveChecks
from pumice.passes.optimize.remove_dead_code import RemoveDeadCode
from pumice.passes.pipeline import Pipeline

_CATCHING_UP = Pipeline(
    [LowerRanges(), Fold(), RemoveChecks(), LowerArithmetic(), RemoveDeadCode()]
)
"""What the calling kernel has been through by the time that a function is inlined."""

_ROUGH = ["divide", "sqrt", "rsqrt", "exp", "exp2", "log", "log2", "sin", "cos"]
_ROUNDINGS = ["roundeven", "floor", "ceil", "trunc"]


def _unary(result: Any, function: Callable[..., Any], x: Any) -> None:
    result[()] = function(x)


def _binary(result: Any, function: Callable[..., Any], x: Any, y: Any) -> None:
    result[()] = function(x, y)


def _ternary(result: Any, function: Callable[..., Any], x: Any, y: Any, z: Any) -> None:
    result[()] = function(x, y, z)


def _name_of(operation: str) -> str:
    return operation.partition(".")[2].replace("powf", "pow").replace("divf", "divide")


def maths(operation: str, dtype: DType, fastmath: bool) -> FuncOp | None:
    """For a CPU."""
    function = (FUNCTIONS | ROUGH if fastmath else FUNCTIONS).get(_name_of(operation))
    return function and _translated(function, dtype)


def portable(has_fma: bool, operation: str, dtype: DType, fastmath: bool) -> FuncOp | None:
    """For Vulkan, whose own functions are rough where they exist."""
    own = ["fma"] * has_fma + (["sqrt"] if dtype == FLOAT64 else _ROUNDINGS + _ROUGH * fastmath)
    function = None if (name := _name_of(operation)) in own else PORTABLE.get(name)
    return function and _translated(function, dtype)


@cache
def _translated(function: Callable[..., Any], dtype: DType) -> FuncOp:
    name, operands = function.__name__, "xyz"[: function.__code__.co_argcount]
    caller: Any = (_unary, _binary, _ternary)[len(operands) - 1]
    specs: dict[str, Spec] = {"result": ArraySpec(dtype, 0), "function": Fixed(function)}
    specs |= dict.fromkeys(operands, Scalar(dtype))
    arguments = {Parameter(key): spec for key, spec in specs.items()}
    translator = Translator(name, Options(checked=False))
    module = translator.translate(caller, Source.of(caller), arguments, Captures())
    return kernels(_CATCHING_UP.run(module))[0]
