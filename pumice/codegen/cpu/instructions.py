"""LLVM instructions for the pure operations, on scalars and on vectors."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import f16
from xdsl.ir import Attribute, Operation

from pumice.codegen.cpu.body import Body, suffix, type_name
from pumice.codegen.libm import libm_name
from pumice.dialects import lanes, low
from pumice.dialects.function import FuncOp
from pumice.dialects.lanes import element_of, length_of
from pumice.dialects.types import DTYPES, bit_width, is_integer, is_narrow_float
from pumice.dialects.writer import may_wrap, predicate_of
from pumice.language import dtypes

# Never `nnan` or `ninf`: they would make poison of a value that an index check may depend on.
_RELAXED = "reassoc contract afn arcp nsz "

_RSQRT_ESTIMATES = (
    ("avx512f", 16, "llvm.x86.avx512.rsqrt14.ps.512"),
    ("avx", 8, "llvm.x86.avx.rsqrt.ps.256"),
    ("sse3", 4, "llvm.x86.sse.rsqrt.ps"),
)

_BINARY = {
    arith.AddiOp: "add",
    arith.SubiOp: "sub",
    arith.MuliOp: "mul",
    arith.DivSIOp: "sdiv",
    arith.DivUIOp: "udiv",
    arith.RemSIOp: "srem",
    arith.RemUIOp: "urem",
    arith.AndIOp: "and",
    arith.OrIOp: "or",
    arith.XOrIOp: "xor",
    arith.ShLIOp: "shl",
    arith.ShRSIOp: "ashr",
    arith.ShRUIOp: "lshr",
    arith.AddfOp: "fadd",
    arith.SubfOp: "fsub",
    arith.MulfOp: "fmul",
    arith.DivfOp: "fdiv",
    arith.NegfOp: "fneg",
}
_CASTS = {
    arith.ExtSIOp: "sext",
    arith.ExtUIOp: "zext",
    arith.TruncIOp: "trunc",
    arith.ExtFOp: "fpext",
    arith.TruncFOp: "fptrunc",
    arith.SIToFPOp: "sitofp",
    arith.UIToFPOp: "uitofp",
    arith.FPToSIOp: "fptosi",
    arith.FPToUIOp: "fptoui",
    arith.BitcastOp: "bitcast",
}
_COMPARISONS = {arith.CmpiOp: "icmp", arith.CmpfOp: "fcmp"}
_INTRINSICS = {
    arith.MinSIOp: "smin",
    arith.MinUIOp: "umin",
    arith.MaxSIOp: "smax",
    arith.MaxUIOp: "umax",
    arith.MinnumfOp: "minnum",
    arith.MaxnumfOp: "maxnum",
    math.CtPopOp: "ctpop",
    math.AbsFOp: "fabs",
    math.CopySignOp: "copysign",
    math.FloorOp: "floor",
    math.CeilOp: "ceil",
    math.TruncOp: "trunc",
    math.RoundEvenOp: "rint",
    math.SqrtOp: "sqrt",
    math.RsqrtOp: "sqrt",
    math.FmaOp: "fma",
}


def literal(value: int | float, type: Attribute) -> str:
    if is_narrow_float(type):
        return str(np.asarray(dtypes.cast(value, DTYPES[type])).view(f"i{bit_width(type) // 8}"))
    return str(value) if is_integer(type) else f"0x{struct.pack('>d', value).hex()}"


def compute(body: Body, op: Operation, home: FuncOp) -> str:
    """Write a scalar operation, or the `lanes.map` of one, and give the name of its result."""
    kind, (value,) = type(op), op.results
    result, length, hint = type_name(value.type), length_of(value.type), value.name_hint
    operands = [(type_name(x.type), body.names[x]) for x in op.operands]
    if isinstance(op, lanes.MapOp) and length:
        kind = lanes.MAPPED[op.operation.data]
        operands = [
            (type, name)
            if type[0] == "<"
            else (f"<{length} x {type}>", body.splat(type, name, length))
            for type, name in operands
        ]
    listed = f"{operands[0][0]} {', '.join(name for _, name in operands)}"
    relaxed = ""
    if low.STRICT not in op.attributes:
        relaxed = _RELAXED if home.fastmath else "" if home.uncontracted else "contract "
    if kind in _BINARY:
        flags = relaxed if _BINARY[kind].startswith("f") else "" if may_wrap(op) else "nsw "
        return body.value(f"{_BINARY[kind]} {flags}{listed}", hint)
    if kind in (arith.ExtFOp, arith.TruncFOp):
        if f16 in (element_of(op.operands[0].type), element_of(value.type)):
            return _convert_half(body, *operands[0], result, hint)
    if kind in _CASTS:
        return body.value(f"{_CASTS[kind]} {listed} to {result}", hint)
    if kind in _COMPARISONS:
        predicate = (
            op.predicate.data if isinstance(op, lanes.MapOp) and op.predicate else predicate_of(op)
        )
        return body.value(f"{_COMPARISONS[kind]} {predicate} {listed}", hint)
    if kind is arith.SelectOp:
        return body.value(f"select {', '.join(map(' '.join, operands))}", hint)
    if low.ESTIMATE in op.attributes and length:
        if estimate := _estimate_rsqrt(body, operands[0][1], length):
            return estimate
    if low.CONTRACTED in op.attributes:  # which is two instructions on a processor with no FMA
        function = f"llvm.fmuladd.{suffix(result)}"
    elif kind in _INTRINSICS:
        function = f"llvm.{_INTRINSICS[kind]}.{suffix(result)}"
    else:
        function = f"{libm_name(op)}{'f' if result == 'float' else ''}"
    call = body.call(result, function, operands, is_pure=True)
    # LLVM rewrites the calls that it knows, and not always rightly: it has lost `fmod`'s NaNs.
    called = body.value(call if kind in _INTRINSICS else f"{call} nobuiltin", hint)
    if kind is not math.RsqrtOp:
        return called
    one = body.splat(type_name(element_of(value.type)), "1.0", length) if length else "1.0"
    return body.value(f"fdiv {relaxed}{result} {one}, {called}", hint)


def _convert_half(body: Body, type: str, name: str, result: str, hint: str | None) -> str:
    """Convert between float32 and a float16, which is held as an integer."""
    if "i16" in type:
        half = type.replace("i16", "half")
        narrow = body.value(f"bitcast {type} {name} to {half}")
        return body.value(f"fpext {half} {narrow} to {result}", hint)
    # Without the fence LLVM would compute in float16, and could fuse away a rounding.
    fence = body.call(type, f"llvm.arithmetic.fence.{suffix(type)}", [(type, name)])
    half = result.replace("i16", "half")
    rounded = body.value(f"fptrunc {type} {body.value(fence)} to {half}")
    return body.value(f"bitcast {half} {rounded} to {result}", hint)


def _spread(body: Body, op: lanes.SpreadOp) -> str:
    type, length, step = type_name(op.first.type), length_of(op.result.type), op.step.value.data
    assert length is not None
    firsts = body.splat(type, body.names[op.first], length)
    if not step:
        return firsts
    steps = ", ".join(f"{type} {step * lane}" for lane in range(length))
    return body.value(f"add {type_name(op.result.type)} {firsts}, <{steps}>")


def _bits(body: Body, op: lanes.BitsOp) -> str:
    length = length_of(op.mask.type)
    bits = body.value(f"bitcast {body.typed(op.mask)} to i{length}")
    return bits if length == 32 else body.value(f"zext i{length} {bits} to i32")


def _pick(body: Body, element: str, length: int, names: list[str], picks: Sequence[int]) -> str:
    """Shuffle lanes out of some vectors. LLVM's shuffle takes two, so more are joined in pairs."""
    if len(names) > 2:
        pairs = (names[at : at + 2] for at in range(0, len(names), 2))
        joined = [_pick(body, element, length, pair, range(2 * length)) for pair in pairs]
        return _pick(body, element, 2 * length, joined, picks)
    sources = ", ".join(f"<{length} x {element}> {name}" for name in [*names, "poison"][:2])
    listed = ", ".join(f"i32 {lane}" for lane in picks)
    return body.value(f"shufflevector {sources}, <{len(picks)} x i32> <{listed}>")


def _shuffle(body: Body, op: lanes.ShuffleOp) -> str:
    element, length = type_name(element_of(op.result.type)), length_of(op.vectors[0].type) or 0
    return _pick(body, element, length, [body.names[x] for x in op.vectors], op.picks.get_values())


def _estimate_rsqrt(body: Body, vector: str, length: int) -> str | None:
    """Emit the processor's float32 estimate of 1 / sqrt, or return `None` if it has none.

    The vector is taken a register at a time.
    """
    for feature, count, function in _RSQRT_ESTIMATES:
        if feature in body.processor.features and count <= length:
            type, parts = f"<{count} x float>", list[str]()
            unmasked = [(type, "zeroinitializer"), ("i16", "-1")] * (count == 16)
            for first in range(0, length, count):
                part = _pick(body, "float", length, [vector], range(first, first + count))
                parts.append(body.value(body.call(type, function, [(type, part), *unmasked])))
            return _pick(body, "float", count, parts, range(length))
    return None


MOVES: dict[type[Operation], Callable[[Body, Any], str]] = {
    lanes.SpreadOp: _spread,
    lanes.BitsOp: _bits,
    lanes.ShuffleOp: _shuffle,
}
