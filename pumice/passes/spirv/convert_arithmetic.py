"""Turn `arith` and `math` into SPIR-V's instructions.

    a * b + c    ->    exact glsl Fma(a, b, c)
    a % b        ->    UMod(|a|, |b|), with the sign of a

Vulkan may reorder any float arithmetic that is not marked, so without `fastmath` all of it is, and
the products that may join a sum are joined here.

Needs: inlined maths, and all other conversions. Leaves: constants and `scf` beside `spirv`.
"""

from collections.abc import Callable
from math import copysign, inf
from typing import Any

from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import f32, f64, i1, i32
from xdsl.ir import Operation, SSAValue

from pumice.dialects import low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import INTEGERS, bit_width, is_narrow_float
from pumice.dialects.writer import Writer, constant_of, predicate_of
from pumice.passes import packing
from pumice.passes.base import KernelPass
from pumice.passes.effects import ARITHMETIC
from pumice.passes.rewriting import defining_op, erase, find, replace
from pumice.passes.spirv.instructions import instruction


def _table(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())  # pyright: ignore[reportReturnType]


_OPCODES = _table("""
    addf=FAdd subf=FSub mulf=FMul divf=FDiv negf=FNegate
    addi=IAdd subi=ISub muli=IMul divui=UDiv remui=UMod andi=BitwiseAnd ori=BitwiseOr
    xori=BitwiseXor shli=ShiftLeftLogical shrsi=ShiftRightArithmetic shrui=ShiftRightLogical
    minsi=glsl.SMin minui=glsl.UMin maxsi=glsl.SMax maxui=glsl.UMax minnumf=glsl.NMin
    maxnumf=glsl.NMax select=Select bitcast=Bitcast extsi=SConvert extui=UConvert trunci=UConvert
    extf=FConvert truncf=FConvert sitofp=ConvertSToF uitofp=ConvertUToF fptosi=ConvertFToS
    fptoui=ConvertFToU absf=glsl.FAbs floor=glsl.Floor ceil=glsl.Ceil trunc=glsl.Trunc
    roundeven=glsl.RoundEven sqrt=glsl.Sqrt rsqrt=glsl.InverseSqrt ctpop=BitCount fma=FmaKHR
    exp=glsl.Exp exp2=glsl.Exp2 log=glsl.Log log2=glsl.Log2 sin=glsl.Sin cos=glsl.Cos
""")
_MOVES = ("Select", "Bitcast", "CopyObject")
_LOGICAL = _table("andi=LogicalAnd ori=LogicalOr xori=LogicalNotEqual")
_RELATIONS = _table(
    "eq=Equal ne=NotEqual lt=LessThan le=LessThanEqual gt=GreaterThan ge=GreaterThanEqual"
)


class ConvertArithmetic(KernelPass):
    name = "convert-arithmetic"
    takes_functions = True

    def run(self, context: Context, function: FuncOp) -> None:
        for op in find(function, (arith.AddfOp, arith.SubfOp)):
            if not function.uncontracted and low.STRICT not in op.attributes:
                _contract(function, op)
        for op in find(function, tuple(_EXPANSIONS)):
            if (value := _EXPANSIONS[type(op)](Writer.before(op), op)) is not None:
                replace(op, value)
        for op in find(function, tuple(ARITHMETIC - {arith.ConstantOp})):
            if opcode := _opcode(op):
                has_floats = not {f32, f64}.isdisjoint((*op.operand_types, *op.result_types))
                is_exact = has_floats and opcode not in _MOVES and _is_strict(function, op)
                w, type_ = Writer.before(op), op.results[0].type
                replace(op, instruction(w, opcode, op.operands, type_, exact=is_exact))


def _name(op: Operation) -> str:
    return op.name.partition(".")[2]


def _is_strict(function: FuncOp, op: Operation) -> bool:
    return not function.fastmath or low.STRICT in op.attributes


def _contract(function: FuncOp, op: Operation) -> None:
    for position in (0, 1):
        product = defining_op(op.operands[position], arith.MulfOp)
        if product and product.parent is op.parent and product.result.has_one_use():
            w, operands = Writer.before(op), [*product.operands, op.operands[1 - position]]
            if isinstance(op, arith.SubfOp):
                negated = 0 if position else 2
                operands[negated] = w.apply(arith.NegfOp, operands[negated])
            type = product.result.type
            replace(op, instruction(w, "glsl.Fma", operands, type, exact=_is_strict(function, op)))
            erase(product)
            return


def _opcode(op: Operation) -> str | None:
    """Return an operation's SPIR-V opcode. One with none is left for validation to refuse."""
    if isinstance(op, arith.CmpiOp | arith.CmpfOp):
        kind, relation = (predicate := predicate_of(op))[:-2], _RELATIONS[predicate[-2:]]
        if isinstance(op, arith.CmpfOp):
            return f"F{'Ord' if kind == 'o' else 'Unord'}{relation}"
        return f"{kind.upper() or 'I'}{relation}"
    if low.CONTRACTED in op.attributes:
        return "glsl.Fma"
    types = *op.operand_types, *op.result_types
    if isinstance(op, arith.BitcastOp) and (
        types[0] == types[1] or any(map(is_narrow_float, types))
    ):
        return "CopyObject"
    return (_LOGICAL if types[0] == i1 and _name(op) in _LOGICAL else _OPCODES).get(_name(op))


def _from_bool(w: Writer, op: Operation) -> SSAValue | None:
    (value,), type = op.operands, op.results[0].type
    return w.select(value, w.constant(1, type), 0) if value.type == i1 else None


def _compare_bools(w: Writer, op: arith.CmpiOp) -> SSAValue | None:
    if op.lhs.type != i1:
        return None
    return w.compare(predicate_of(op), *(w.select(x, w.constant(1, i32), 0) for x in op.operands))


def _compare_nans(w: Writer, op: arith.CmpfOp) -> SSAValue | None:
    if (predicate := predicate_of(op)) in ("true", "false"):
        return w.constant(predicate == "true", i1)
    if predicate not in ("ord", "uno"):
        return None
    nans = [instruction(w, "IsNan", [x], i1) for x in dict.fromkeys(op.operands)]
    either = w.or_(*nans) if len(nans) > 1 else nans[0]
    return either if predicate == "uno" else w.not_(either)


def _copy_sign(w: Writer, op: Operation) -> SSAValue:
    type = op.results[0].type
    size, sign = (w.convert(arith.BitcastOp, x, INTEGERS[bit_width(type)]) for x in op.operands)
    top = 1 << bit_width(type) - 1
    return w.convert(arith.BitcastOp, w.or_(w.and_(size, top - 1), w.and_(sign, top)), type)


def _count_bits(w: Writer, op: Operation) -> SSAValue | None:
    """Expand a `ctpop` of another width into 32-bit ones, the only kind that Vulkan has."""
    if (value := op.operands[0]).type == i32:
        return None
    parts = (
        packing.split(w, value, 32) if bit_width(value.type) > 32 else [w.resize(value, i32, False)]
    )
    counts = [w.apply(math.CtPopOp, part) for part in parts]
    return w.resize(w.add(*counts) if len(counts) > 1 else counts[0], value.type, False)


def _divide_signed(w: Writer, op: Operation) -> SSAValue:
    """Emit a signed quotient or remainder by dividing the magnitudes.

    Vulkan leaves a negative remainder undefined, and NVIDIA's 580 driver gets one wrong even where
    it is spelled with a signed quotient.
    """
    narrow = bit_width(op.results[0].type) < 32
    a, b = (w.resize(x, i32) if narrow else x for x in op.operands)
    a_sign, b_sign = (w.apply(arith.ShRSIOp, x, bit_width(x.type) - 1) for x in (a, b))

    def signed(x: SSAValue, sign: SSAValue) -> SSAValue:
        return w.subtract(w.apply(arith.XOrIOp, x, sign), sign)

    sizes = signed(a, a_sign), signed(b, b_sign)
    if isinstance(op, arith.RemSIOp):
        result = signed(w.apply(arith.RemUIOp, *sizes), a_sign)
    else:
        result = signed(w.apply(arith.DivUIOp, *sizes), w.apply(arith.XOrIOp, a_sign, b_sign))
    return w.resize(result, op.results[0].type)


def _divide_with_zero(w: Writer, op: arith.DivfOp) -> SSAValue | None:
    """Rewrite a division with a constant 0 on either side as a product.

    With such a constant, lavapipe takes 0 / x to be 0, and x / 0 to be any number at all.
    """
    type = op.result.type
    if (divisor := constant_of(op.rhs)) == 0:
        inverse = w.constant(copysign(inf, divisor), type)
    elif constant_of(op.lhs) == 0 and type == f32:
        inverse = w.apply(arith.DivfOp, w.constant(1, type), op.rhs)
    else:
        return None
    return instruction(w, "FMul", [op.lhs, inverse], type, exact=True)


_EXPANSIONS: dict[type[Operation], Callable[[Writer, Any], SSAValue | None]] = {
    arith.DivfOp: _divide_with_zero,
    arith.ExtUIOp: _from_bool,
    arith.UIToFPOp: _from_bool,
    arith.CmpiOp: _compare_bools,
    arith.CmpfOp: _compare_nans,
    arith.DivSIOp: _divide_signed,
    arith.RemSIOp: _divide_signed,
    math.CopySignOp: _copy_sign,
    math.CtPopOp: _count_bits,
}
