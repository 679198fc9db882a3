"""Refuse what a Vulkan device lacks, at the line that asks for it.

    out[i] = x[i] * math.sin(i / n)        (`i / n` is a float64)

Needs: folded constants, and Python floats rounded by the host. Leaves: the IR as it is.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import f64
from xdsl.ir import Operation

from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.language.errors import CompileError, Diagnostic
from pumice.language.signature import MAX_BLOCK_SIZE
from pumice.passes.base import KernelPass
from pumice.passes.finding import finding
from pumice.passes.rewriting import find


@dataclass(frozen=True)
class CheckFeatures(KernelPass):
    name = "check-features"
    takes_functions = True

    float64: bool = True
    atomic_int64: bool = True
    threads: int = MAX_BLOCK_SIZE

    def run(self, context: Context, function: FuncOp) -> None:
        if findings := list(self._findings(function)):
            raise CompileError(findings)

    def _findings(self, function: FuncOp) -> Iterator[Diagnostic]:
        if (count := math.prod(function.block_shape or ())) > self.threads:
            message = f"a block has {count} threads, and this device's have {self.threads} at most"
            yield finding(function, "missing-feature", message)
        ops = [] if self.float64 else find(function, Operation)
        doubles = (x for x in ops if f64 in (*x.operand_types, *x.result_types))
        if first := next((x for x in doubles if type(x) is not arith.ConstantOp), None):
            help = "use `@pm.kernel(float=pm.float32)`, and arrays of float32"
            yield finding(
                first, "missing-feature", "this is a float64, which the device lacks", help
            )
        for op in [] if self.atomic_int64 else find(function, Access):
            if op.atomic_kind and op.dtype.itemsize == 8:
                yield finding(op, "missing-feature", "this device has no atomics of 64 bits")
