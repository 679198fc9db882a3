"""CUDA C++'s types, intrinsics and reserved words."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import bf16, f32, f64, i32, i64
from xdsl.ir import Attribute, Operation

from pumice.codegen.c.expressions import Binds, Expression, Infix, call, join
from pumice.codegen.c.syntax import Syntax
from pumice.codegen.cuda.clamps import compares_a_clamp
from pumice.codegen.libm import libm_name
from pumice.dialects import kernel, low
from pumice.dialects.types import DTYPES, bit_width, is_narrow_float

RESERVED = r"blockDim|blockIdx|gridDim|threadIdx|warpSize|pm|pool|device_words|cuda.*|CU.*"

_INDICES = {
    kernel.ThreadIdxOp: "threadIdx",
    kernel.BlockIdxOp: "blockIdx",
    kernel.GridDimOp: "gridDim",
}


class CudaSyntax(Syntax):
    INTEGERS: ClassVar[Mapping[int, tuple[str, str]]] = {
        8: ("signed char", "unsigned char"),
        16: ("short", "unsigned short"),
        32: ("int", "unsigned"),
        64: ("long long", "unsigned long long"),
    }
    SUFFIXES: ClassVar[Mapping[int, tuple[str, str]]] = {32: ("", "u"), 64: ("LL", "ULL")}
    BITCASTS: ClassVar[Mapping[Attribute, str]] = {
        i32: "__float_as_int",
        f32: "__int_as_float",
        i64: "__double_as_longlong",
        f64: "__longlong_as_double",
    }

    def narrow_float_name(self, type: Attribute) -> str:
        return f"pm::{DTYPES[type].name}"

    def library_function(self, name: str, type: Attribute) -> str:
        return f"::{name}f" if type == f32 else f"::{name}"

    def wide_result(self, result: Expression) -> Expression:
        return call("pm::in_32_bits", [result], result.type)

    def spell(self, op: Operation, operands: Sequence[Expression]) -> Expression:
        kind, type_ = type(op), op.results[0].type
        if kind in _INDICES:
            assert isinstance(op, kernel.LaunchIndex)
            return self.cast(Expression(f"{_INDICES[kind]}.{'xyz'[op.axis.data]}", type_), type_)
        if kind is low.DeviceWordOp:
            assert isinstance(op, low.DeviceWordOp)
            return Expression(f"device_words.{op.word.data}", type_)
        if kind in (math.Exp2Op, math.RsqrtOp) and type_ == f32 and low.ESTIMATE in op.attributes:
            return call(f"pm::estimate_{libm_name(op)}", operands, type_)
        if kind is kernel.ToIntOp:
            return call(f"pm::to_int{bit_width(type_)}", operands, type_)
        if kind is math.CtPopOp:
            function = "__popcll" if bit_width(type_) == 64 else "__popc"
            return self.cast(call(function, self.alike(operands, True), type_), type_)
        if kind is low.ShuffleOp:
            return self._shuffle(*operands)
        if kind is low.BallotOp:
            condition, members = operands
            return call("__ballot_sync", [self.read_as(members, True), condition], type_, True)
        if kind is arith.ExtFOp and is_narrow_float(source := operands[0].type):
            return call(f"pm::from_{DTYPES[source].name}", operands, type_)
        if kind is arith.TruncFOp and is_narrow_float(type_):
            users = (type(use.operation) for use in op.results[0].uses)
            if type_ == bf16 and all(user is arith.ExtFOp for user in users):
                return call("pm::round_to_bfloat16", operands, type_)
            return call(f"pm::to_{DTYPES[type_].name}", operands, type_)
        if compares_a_clamp(op):
            left, right = (self.cast(self.read_as(x, False), i32, True) for x in operands)
            differing = self.wide_result(join(left, Infix("^", Binds.BITS), right, i32))
            return super().spell(op, [differing, self.literal(0, i32)])
        return super().spell(op, operands)

    def _shuffle(self, value: Expression, lane: Expression, members: Expression) -> Expression:
        type_ = value.type
        carried = self.cast(value, i32) if bit_width(type_) < 32 else value
        operands = [self.read_as(members, True), carried, lane]
        moved = call("__shfl_sync", operands, type_, value.unsigned)
        return moved if carried is value else self.cast(moved, type_, value.unsigned)


SYNTAX = CudaSyntax()
