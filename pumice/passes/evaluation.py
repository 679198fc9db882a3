"""Evaluates an operation whose operands are all constants."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import arith, math
from xdsl.ir import Operation

from pumice.dialects import kernel
from pumice.dialects.types import DTYPES, bit_width, is_integer
from pumice.dialects.writer import predicate_of
from pumice.language import dtypes


def _floor_divide(a: int, b: int) -> int:
    return a // b if b else 0


def _modulo(a: int, b: int) -> int:
    return a % b if b else 0


def _same(a: Any) -> Any:
    return a


# Integers are exact here, and wrap when the result becomes a constant. `None` leaves the operation.
_SIGNED: dict[type[Operation], Callable[..., Any]] = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
    arith.AndIOp: operator.and_,
    arith.OrIOp: operator.or_,
    arith.XOrIOp: operator.xor,
    arith.MinSIOp: min,
    arith.MaxSIOp: max,
    arith.ShLIOp: lambda a, n: a << n if 0 <= n < 64 else None,
    arith.ShRSIOp: lambda a, n: a >> n if 0 <= n < 64 else None,
    arith.ExtSIOp: _same,
    arith.TruncIOp: _same,
    arith.SIToFPOp: _same,
    kernel.FloorDivOp: _floor_divide,
    kernel.ModOp: _modulo,
}
_UNSIGNED: dict[type[Operation], Callable[..., Any]] = {
    arith.MinUIOp: min,
    arith.MaxUIOp: max,
    arith.ShRUIOp: lambda a, n: a >> n if n < 64 else None,
    arith.DivUIOp: lambda a, b: a // b if b else None,
    arith.RemUIOp: lambda a, b: a % b if b else None,
    arith.ExtUIOp: _same,
    arith.UIToFPOp: _same,
    math.CtPopOp: int.bit_count,
    kernel.FloorDivOp: _floor_divide,
    kernel.ModOp: _modulo,
}
# Only what every target rounds alike. Operands are NumPy scalars of the operation's own type.
_FLOAT: dict[type[Operation], Callable[..., Any]] = {
    arith.AddfOp: operator.add,
    arith.SubfOp: operator.sub,
    arith.MulfOp: operator.mul,
    arith.DivfOp: operator.truediv,
    arith.NegfOp: operator.neg,
    arith.ExtFOp: _same,
    arith.TruncFOp: _same,
    math.AbsFOp: abs,
    math.SqrtOp: np.sqrt,
}
_ORDERS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def evaluate(op: Operation, operands: Sequence[Any]) -> int | float | None:
    source, target = op.operands[0].type, op.results[0].type
    if not is_integer(source):
        values = [dtypes.cast(x, DTYPES[source]) for x in operands]
        if isinstance(op, arith.CmpfOp):
            return _compare_floats(predicate_of(op), *operands)
        rule = _FLOAT.get(type(op))
    else:
        unsigned = [x % (1 << bit_width(source)) for x in operands]
        if isinstance(op, arith.CmpiOp):
            predicate = predicate_of(op)
            return _ORDERS[predicate[-2:]](*(unsigned if predicate[0] == "u" else operands))
        is_signed = type(op) in _SIGNED and "unsigned" not in op.properties
        rule, values = (
            (_SIGNED.get(type(op)), operands) if is_signed else (_UNSIGNED.get(type(op)), unsigned)
        )
    with np.errstate(all="ignore"):
        result = rule(*values) if rule else None
    if result is None or is_integer(target):
        return result
    return float(dtypes.cast(result, DTYPES[target]))


def _compare_floats(predicate: str, a: float, b: float) -> bool:
    if predicate in ("true", "false"):
        return predicate == "true"
    if a != a or b != b:
        return predicate[0] == "u"
    return predicate == "ord" if predicate in ("ord", "uno") else _ORDERS[predicate[1:]](a, b)
