"""Prints a lowered kernel as CUDA C++. All that is plain C comes from `codegen.c`."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from xdsl.dialects.builtin import IntegerAttr, i1, i8, i32, i64
from xdsl.ir import Operation, SSAValue

from pumice.codegen.c.expressions import Binds, Expression, call
from pumice.codegen.c.identifiers import plain
from pumice.codegen.c.printer import Printer
from pumice.codegen.c.syntax import is_unsigned
from pumice.codegen.cuda.assembly import statement
from pumice.codegen.cuda.prelude import prelude
from pumice.codegen.cuda.syntax import RESERVED, SYNTAX
from pumice.codegen.interface import Interface
from pumice.codegen.listing import Listing
from pumice.dialects import collectives, cuda, kernel, low
from pumice.dialects.types import VALUE_TYPES, ArrayType, Space
from pumice.language import dtypes
from pumice.passes.rewriting import find

_BARRIERS = {
    collectives.BarrierOp: "__syncthreads();",
    collectives.ClusterBarrierOp: "pm::cluster_barrier();",
}
_SCOPE_SUFFIXES = {"block": "_block", "device": "", "system": "_system"}
_ATOMICS = {"exchange": "Exch", "compare_exchange": "CAS"}


def emit(interface: Interface) -> Listing:
    return _Emitter(interface).listing()


class _Emitter(Printer):
    FUNCTION_QUALIFIERS = "static __device__ __noinline__"

    def __init__(self, interface: Interface) -> None:
        super().__init__(interface, SYNTAX, RESERVED)
        self.tensor_maps = {x: self.names.fresh("tensor_map") for x in interface.tensor_maps}
        self.grid = ""

    def listing(self) -> Listing:
        function, maps = self.interface.function, self.tensor_maps.values()
        parameters = [f"const __grid_constant__ pm::TensorMap {x}" for x in maps]
        parameters += [self._parameter(value) for value in self.interface.arguments]
        if self.interface.messages:
            parameters.append("pm::DeviceWords device_words")
        if find(function, low.PooledOp):
            self.line("alignas(16) extern __shared__ unsigned char pool[];")

        if find(function, low.GridBarrierOp):
            self.grid = self.names.fresh("grid")
            self.line(f"pm::Grid {self.grid};")

        # The suffix keeps a kernel that is named `main` or `exp` from being that function.
        listing = Listing(f"{plain(function.sym_name.data)}_kernel", function.fastmath is not None)
        bounds = f"{math.prod(function.block_shape or ())}"
        if isinstance(resident := function.attributes.get(cuda.RESIDENT), IntegerAttr):
            bounds += f", {resident.value.data}"
        cluster = f"__cluster_dims__{function.form.cluster} " if function.cluster else ""
        head = f'extern "C" __global__ void {cluster}__launch_bounds__({bounds}) {listing.symbol}'
        lines = self.program(head, parameters)
        listing.add_text(prelude(" ".join(text for text, _ in lines)))
        listing.lines += lines
        return listing

    def _parameter(self, value: SSAValue) -> str:
        if not isinstance(value.type, ArrayType):
            return f"{SYNTAX.type_name(value.type)} {self.name(value)}"
        pointer = self.pointer_type(value.type)
        if value in self.interface.unwritten:
            pointer = f"const {pointer} __restrict__"
        return f"{pointer} {self.name(value)}"

    def operation(self, op: Operation) -> Expression | None:
        match op:
            case collectives.BarrierOp() | collectives.ClusterBarrierOp():
                self.line(_BARRIERS[type(op)])
            case low.WarpBarrierOp():
                self.line(f"__syncwarp({SYNTAX.read_as(self.values[op.members], True).text});")
            case low.GridBarrierOp():
                self.line(f"bool {self.name(op.result)} = {self.grid}.barrier();")
            case collectives.FenceOp():
                self.line(f"__threadfence{_SCOPE_SUFFIXES[op.scope.data]}();")
            case collectives.ClusterArrayOp():
                array, rank = (self.values[operand].text for operand in op.operands)
                self.line(f"auto {self.name(op.result)} = pm::in_block({array}, {rank});")
            case cuda.PtxOp():
                self._assembly(op)
            case cuda.AddressOp():
                pointer, type_ = self.values[op.array].text, op.result.type
                pointer = f"__cvta_generic_to_shared({pointer})" if type_ == i32 else pointer
                return SYNTAX.cast(Expression(pointer, type_), type_)
            case cuda.TensorMapOp():
                described = self.tensor_maps[self.interface.tensor_map_of(op)]
                return SYNTAX.cast(Expression(f"&{described}", i64, Binds.PREFIX), i64)
            case _:
                return super().operation(op)
        return None

    def _assembly(self, op: cuda.PtxOp) -> None:
        given = len(op.operands) - op.tied_count
        self.variables(op.results[: op.tied_count], op.operands[given:])
        self.variables(op.results[op.tied_count :])
        outputs, inputs = (
            [self.values[x] for x in own] for own in (op.results, op.operands[:given])
        )
        for line in statement(op.text.data, outputs, op.tied_count, inputs):
            self.line(line)

    def allocate(self, op: kernel.Allocation | low.PooledOp, name: str, array: ArrayType) -> None:
        element, is_plain = SYNTAX.element_name(array.dtype), array.dtype in dtypes.KINDS
        declaration = f"{element} {name}[{array.size if is_plain else array.nbytes}];"
        match op:
            case low.PooledOp():
                self.line(f"{element}* {name} = ({element}*)(pool + {op.offset.value.data});")
            case kernel.SharedOp():
                self.line(f"alignas(16) __shared__ {declaration}")
            case kernel.ConstantOp():
                space = "__constant__" if low.BROADCAST in op.attributes else "__device__ const"
                table = self.table(op, f"alignas(16) {space}")
                self.line(f"const {element}* {name} = (const {element}*){table};")
            case _:
                self.line(declaration if is_plain else f"alignas(8) {declaration}")

    def read_several(self, op: low.FlatAccess, place: str) -> list[str]:
        name = self.names.fresh(f"{self.values[op.array].text}_pack")
        self.line(f"auto {name} = *(const {_pack(op)}*)&{place};")
        return [f"{name}.at[{n}]" for n in range(op.width)]

    def write_several(self, op: low.FlatAccess, place: str, values: Sequence[Expression]) -> None:
        self.line(f"*({_pack(op)}*)&{place} = {{{{")
        for value in values:  # Braces allow no narrowing.
            if value.type == i1:
                value = SYNTAX.cast(value, i8, True)
            self.line(f"    {SYNTAX.read_as(value, is_unsigned(op.dtype)).text},")
        self.line("}};")

    def atomic(self, op: low.UpdateOp, place: str, values: Sequence[Expression]) -> Expression:
        """Return the expression for an atomic access.

        Loads and stores are volatile, which in PTX's memory model makes them relaxed atomics.
        """
        kind, dtype, type_ = op.atomic_kind, op.dtype, VALUE_TYPES[op.dtype]
        unsigned = is_unsigned(dtype)
        if kind in ("load", "store"):
            element = f"*(volatile {SYNTAX.element_name(dtype)}*)&{place}"
            text = " = ".join((element, *(x.text for x in values)))
            return Expression(text, type_, Binds.PREFIX, unsigned)
        address = f"&{place}"
        if op.width > 1:
            offset = SYNTAX.read_as(self.values[op.offset], False).text
            numbers = f"{_pack(op)}{{{{{', '.join(x.text for x in values)}}}}}"
            text = f"pm::add_together((float*){self.values[op.array].text}, {offset}, {numbers})"
            return Expression(text, type_)
        if dtype == np.int64 and kind not in ("min", "max"):  # CUDA has these only as unsigned
            address, unsigned = f"(unsigned long long*){address}", True
        function = f"::atomic{_ATOMICS.get(kind, kind.capitalize())}"
        if dtype.itemsize == 1:
            function = "pm::compare_exchange_byte"
        elif self._needs_no_reply(op):
            function = "pm::add_unread"
        elif op.array_type.space == Space.GLOBAL and dtype.itemsize > 2:
            function += _SCOPE_SUFFIXES[op.word("scope", "device")]
        operands = [Expression(address, type_), *SYNTAX.alike(values, unsigned)]
        return call(function, operands, type_, unsigned)

    def _needs_no_reply(self, op: low.UpdateOp) -> bool:
        """Return whether an add is slowed only by the fence with which a fault is recorded.

        A fence of the kernel's own may acquire what an atomic has read, so then it must read.
        """
        is_unread = op.atomic_kind == "add" and not any(x.uses for x in op.results)
        is_global = op.array_type.space == Space.GLOBAL and op.word("scope", "device") == "device"
        return is_unread and is_global and bool(self.interface.messages) and not self._has_fences

    @cached_property
    def _has_fences(self) -> bool:
        return bool(find(self.interface.function, collectives.FenceOp))


def _pack(op: low.FlatAccess) -> str:
    return f"pm::Pack<{SYNTAX.element_name(op.dtype)}, {op.width}>"
