"""Writes instructions of PTX."""

from collections.abc import Sequence

from xdsl.dialects.builtin import (
    IntegerAttr,
    StringAttr,
    bf16,
    f8E4M3FN,
    f8E5M2,
    f16,
    f32,
    i32,
    i64,
)
from xdsl.ir import Attribute, SSAValue

from pumice.dialects import cuda
from pumice.dialects.types import bit_width
from pumice.dialects.writer import Writer

MATRIX_TYPES: dict[Attribute, str] = {
    f16: "f16",
    bf16: "bf16",
    f8E4M3FN: "e4m3",
    f8E5M2: "e5m2",
    f32: "tf32",
}


def ptx(
    w: Writer,
    text: str,
    *operands: SSAValue,
    gives: Sequence[Attribute] = (),
    updates: Sequence[SSAValue] = (),
) -> Sequence[SSAValue]:
    """Insert PTX, and return its results.

    The text numbers the values that it `updates`, then the others that it `gives`, and then the
    operands.
    """
    tied = IntegerAttr(len(updates), i64) if updates else None
    types = [*(x.type for x in updates), *gives]
    return w.insert(
        cuda.PtxOp, [*operands, *updates], types, text=StringAttr(text), tied=tied
    ).results


def fence_proxies(w: Writer) -> None:
    """Order a thread's own use of shared memory before that by the copy engine or by `wgmma`."""
    # Without its state space, this fence would wait for global memory too.
    ptx(w, "fence.proxy.async.shared::cta;")


def registers(first: int, count: int) -> str:
    return "{" + ", ".join(f"%{n}" for n in range(first, first + count)) + "}"


def load_matrices(w: Writer, address: SSAValue, is_turned: bool) -> Sequence[SSAValue]:
    """Load four matrices of 8 lines by 16 bytes from shared memory. Each lane names one line."""
    text = (
        f"ldmatrix.sync.aligned.m8n8.x4{'.trans' * is_turned}.shared.b16 {registers(0, 4)}, [%4];"
    )
    return ptx(w, text, address, gives=[i32] * 4)


def multiply_matrices(
    w: Writer, element: Attribute, fragments: Sequence[SSAValue], sums: Sequence[SSAValue]
) -> Sequence[SSAValue]:
    """Add a product to a warp's 16 by 8 sums. Four fragments are the left factor, two the right."""
    depth, kind = 256 // bit_width(element), MATRIX_TYPES[element]
    text = f"mma.sync.aligned.m16n8k{depth}.row.col.f32.{kind}.{kind}.f32 {registers(0, 4)}, "
    text += f"{registers(4, 4)}, {registers(8, 2)}, {registers(0, 4)};"
    return ptx(w, text, *fragments, updates=sums)


def multiply_float64(
    w: Writer, fragments: Sequence[SSAValue], sums: Sequence[SSAValue], is_tall: bool
) -> Sequence[SSAValue]:
    """As `multiply_matrices`. Unless the instruction `is_tall`, it takes four of 8 by 8 by 4."""
    head = "mma.sync.aligned.{}.row.col.f64.f64.f64.f64"
    if is_tall:
        text = f"{head.format('m16n8k8')} {registers(0, 4)}, "
        text += f"{registers(4, 4)}, {registers(8, 2)}, {registers(0, 4)};"
    else:
        text = "\n".join(
            f"{head.format('m8n8k4')} {registers(2 * half, 2)}, {registers(4 + 2 * k + half, 1)}, "
            f"{registers(8 + k, 1)}, {registers(2 * half, 2)};"
            for k in (0, 1)
            for half in (0, 1)
        )
    return ptx(w, text, *fragments, updates=sums)
