"""Makes a handler for each spelling in the table of functions, `pumice.language.functions`.

Most spellings follow the convention of their module, so that `np.expm1` and `math.expm1` need no
code here. `IRREGULAR` has the others, such as `math.floor`, which returns an `int`.
"""

import cmath
import inspect
import math
from collections.abc import Callable, Hashable
from functools import partial, reduce
from typing import Any

import numpy as np
from xdsl.dialects import arith

from pumice.dialects.types import VALUE_TYPES
from pumice.frontend.builtins import derived, members
from pumice.frontend.builtins.constructors import call_complex, part
from pumice.frontend.builtins.matrices.operands import as_value
from pumice.frontend.values import text
from pumice.frontend.values.compound import shapes
from pumice.frontend.values.compound.aggregates import Complex, as_complex, lift, make_vector
from pumice.frontend.values.compound.arrays import as_dtype
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.operators import apply
from pumice.frontend.values.scalars.arithmetic import as_float, choose, converted, operate
from pumice.frontend.values.scalars.conversions import (
    adopt,
    as_number,
    cast,
    negate,
    truth,
    type_of,
)
from pumice.frontend.values.scalars.instructions import operation_of
from pumice.frontend.values.scalars.rules import RULES
from pumice.frontend.values.scalars.value import Numeric, Value
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes, names
from pumice.language.functions import FUNCTIONS, Function, Spelling, module_of
from pumice.language.signature import BOOLEAN, INT, Scalar
from pumice.library import body_named

Handler = Callable[..., Any]


def _as_numpy(name: str, t: Trace, *operands: Traced) -> Traced:
    if FUNCTIONS[name].body:
        return derived.as_numpy(name, t, *operands)
    return apply(t, name, *operands, as_ufunc=True)


def _as_operator(name: str, t: Trace, *operands: Traced) -> Traced:
    return apply(t, name, *operands)


def _as_math(name: str, t: Trace, *operands: Traced) -> Traced:
    if FUNCTIONS[name].body:
        return derived.as_math(name, t, *operands)
    result = operate(t, name, *(as_float(t, x) for x in operands))
    return converted(t, result, BOOLEAN) if RULES[name].gives_bool else result


def _as_cmath(name: str, t: Trace, *operands: Traced) -> Traced:
    return apply(t, name, *(call_complex(t, z) for z in operands))


_CONVENTIONS: dict[str, Handler] = {
    "numpy": _as_numpy,
    "_operator": _as_operator,
    "builtins": _as_operator,
    "math": _as_math,
    "pumice": _as_math,
    "cmath": _as_cmath,
}
"""How the functions of each module take their operands."""


def _regular(function: Function, spelling: Spelling) -> Handler:
    """Return the handler of a spelling that follows the convention of its module."""
    module = module_of(spelling)
    convention = partial(_CONVENTIONS[module], function.name)
    if module == "pumice":  # Ours may be called with keywords, under the names that they declare.
        bind = inspect.signature(spelling).bind

        def handler(t: Trace, /, *args: Traced, **keywords: Traced) -> Traced:
            return convention(t, *bind(*args, **keywords).args)

        return _with_parameters(handler, *inspect.signature(spelling).parameters.values())
    operands = "z" if module == "cmath" and function.arity == 1 else "xyz"[: function.arity]
    return _with_parameters(convention, *(_POSITIONAL[name] for name in operands))


_POSITIONAL = {x: inspect.Parameter(x, inspect.Parameter.POSITIONAL_ONLY) for x in "txyz"}


def _with_parameters(handler: Handler, *parameters: inspect.Parameter) -> Handler:
    """Give a handler of `*operands` the signature that calls are checked against."""
    handler.__signature__ = inspect.Signature([_POSITIONAL["t"], *parameters])  # pyright: ignore[reportFunctionMemberAccess]
    return handler


def _to_int(name: str, t: Trace, x: Traced, /) -> Traced:
    """Round a number with the function of this name, and return a Python `int`."""
    x = as_number(t, x)
    if dtypes.is_float(type_of(t, x).dtype):
        x = operate(t, name, x)
        _check_int_holds(t, x)  # The conversion makes the same comparisons, and shares them.
    elif type_of(t, x).dtype == dtypes.UINT64:
        _check_int_holds(t, x)
    return converted(t, x, INT)


def _check_int_holds(t: Trace, x: Numeric) -> None:
    """Fault where Python would raise, or would give an integer of more than 64 bits."""
    dtype = type_of(t, x).dtype
    exact = float if dtypes.is_float(dtype) else int
    if not isinstance(x, Value) and -(2**63) <= exact(x) < 2**63:
        return
    if dtypes.is_float(dtype):
        wide = cast(t, x, dtype if dtype == dtypes.FLOAT64 else dtypes.FLOAT32)
        fits = t.and_(t.compare("oge", wide, -(2.0**63)), t.compare("olt", wide, 2.0**63))
    else:
        fits = t.compare("sge", cast(t, x, dtypes.INT64), 0)
    kind = "" if dtypes.is_float(dtype) else "signed "
    said = text.plain(f"no {kind}64-bit integer holds ") + text.show(t, x, "s")
    t.assert_(fits, said.template, *said.words, types=said.types)


def _round(t: Trace, number: Traced, ndigits: Traced = None) -> Traced:
    return _to_int("rint", t, number) if ndigits is None else members.round_to(t, number, ndigits)


def _log(t: Trace, x: Traced, base: Traced = None, /) -> Traced:
    logarithm = _as_math("log", t, x)
    return logarithm if base is None else operate(t, "divide", logarithm, _as_math("log", t, base))


def _complex_log(t: Trace, z: Traced, base: Traced = None, /) -> Traced:
    logarithm = _as_cmath("log", t, z)
    return logarithm if base is None else apply(t, "divide", logarithm, _as_cmath("log", t, base))


def _complex_isclose(
    t: Trace, a: Traced, b: Traced, *, rel_tol: Traced = 1e-9, abs_tol: Traced = 0.0
) -> Traced:
    operands = call_complex(t, a), call_complex(t, b), rel_tol, abs_tol
    return t.dispatch.inline(t, body_named("numbers.isclose"), operands, {})


def _hypot(t: Trace, first: Traced, /, *others: Traced) -> Traced:
    return reduce(partial(_as_math, "hypot", t), others or (0.0,), first)


def _logical(name: str, t: Trace, a: Traced, b: Traced, /) -> Traced:
    def one(x: Traced, y: Traced) -> Traced:
        return operate(t, name, truth(t, x), truth(t, y), as_ufunc=True)

    return shapes.each(t, one, (a, b), name)


def _logical_not(t: Trace, x: Traced, /) -> Traced:
    return shapes.each(t, lambda number: _typed(t, negate(t, number)), [x], "logical_not")


def _where(t: Trace, condition: Traced, x: Traced, y: Traced, /) -> Traced:
    def one(test: Traced, a: Any, b: Any) -> Any:
        if not isinstance(a, Complex) and not isinstance(b, Complex):
            return _typed(t, choose(t, test, a, b))
        a, b = make_vector(t, [a, b]).parts
        return Complex(t, [one(test, *pair) for pair in zip(a.parts, b.parts, strict=True)])

    return shapes.each(t, one, (condition, as_value(t, x), as_value(t, y)), "where")


def _typed(t: Trace, x: Traced) -> Traced:
    """Convert a Python number to NumPy's type for it."""
    return converted(t, x, Scalar(type_of(t, x).dtype))


def _clip(
    t: Trace,
    a: Traced,
    a_min: Traced = None,
    a_max: Traced = None,
    *,
    min: Traced = None,
    max: Traced = None,
) -> Traced:
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise t.error("arguments", "`np.clip` gets one of its bounds twice")
    bounds = min if a_min is None else a_min, max if a_max is None else a_max
    operands = [x if x is None else as_value(t, x) for x in (a, *bounds)]
    return shapes.each(t, partial(_clip_number, t), operands, "clip")


def _clip_number(t: Trace, a: Traced, a_min: Traced, a_max: Traced) -> Traced:
    dtype = type_of(t, a).dtype
    for ufunc, bound in ((np.maximum, a_min), (np.minimum, a_max)):
        if isinstance(bound, int) and dtypes.is_integer(dtype):  # one past the type clips nothing
            valid = dtypes.integer_range(dtype)
            bound = max(bound, valid[0]) if ufunc is np.maximum else min(bound, valid[-1])
        a = a if bound is None else t.dispatch.call_builtin(t, ufunc, a, bound)
    return _typed(t, a)


def _popcount(t: Trace, x: Traced) -> Traced:
    dtype = type_of(t, x).dtype
    if not dtypes.is_integer(dtype):
        raise t.error("type", f"`popcount` takes an integer, not {type_of(t, x)}")
    count = operation_of(FUNCTIONS["popcount"])(t, adopt(t, x, Scalar(dtype)))
    return converted(t, Value(t, count, Scalar(dtype)), INT)


def _bitcast(t: Trace, x: Traced, dtype: Traced) -> Value:
    source, target = type_of(t, x).dtype, as_dtype(t, dtype)
    if source.itemsize != target.itemsize or dtypes.BOOL in (source, target):
        message = f"the bits of {source.name} cannot be read as {target.name}"
        raise t.error("type", message, "both types must be numbers of one size")
    bits = cast(t, x, source)
    if bits.type != VALUE_TYPES[target]:
        bits = t.convert(arith.BitcastOp, bits, VALUE_TYPES[target])
    return Value(t, bits, Scalar(target))


def _rect(t: Trace, size: Traced, angle: Traced, /) -> Complex:
    parts = (apply(t, "multiply", size, apply(t, name, angle)) for name in ("cos", "sin"))
    return call_complex(t, *parts)


_QUOTIENT_AND_REMAINDER = "floor_divide", "remainder"

IRREGULAR: dict[Hashable, Handler] = {
    divmod: lambda t, a, b, /: tuple(operate(t, name, a, b) for name in _QUOTIENT_AND_REMAINDER),
    np.divmod: lambda t, x, y, /: tuple(
        _as_numpy(name, t, x, y) for name in _QUOTIENT_AND_REMAINDER
    ),
    round: _round,
    np.round: members.round_as_numpy,
    np.around: members.round_as_numpy,
    math.floor: partial(_to_int, "floor"),
    math.ceil: partial(_to_int, "ceil"),
    math.trunc: partial(_to_int, "trunc"),
    math.log: _log,
    math.hypot: _hypot,
    np.logical_and: partial(_logical, "bitwise_and"),
    np.logical_or: partial(_logical, "bitwise_or"),
    np.logical_xor: partial(_logical, "bitwise_xor"),
    np.logical_not: _logical_not,
    np.where: _where,
    np.clip: _clip,
    names.popcount: _popcount,
    names.bitcast: _bitcast,
    np.real: lambda t, val: part(t, val, "real"),
    np.imag: lambda t, val: part(t, val, "imag"),
    np.angle: lambda t, z: _as_numpy("angle", t, as_complex(t, lift(t, z))),
    cmath.polar: lambda t, z, /: (_as_cmath("absolute", t, z), _as_cmath("angle", t, z)),
    cmath.rect: _rect,
    cmath.log: _complex_log,
    cmath.isclose: _complex_isclose,
    **derived.IRREGULAR,
}
"""The handlers of the spellings whose parameters or types are their own."""

HANDLERS: dict[Hashable, Handler] = {
    spelling: IRREGULAR.get(spelling) or _regular(function, spelling)
    for function in FUNCTIONS.values()
    for spelling in function.spellings
}
