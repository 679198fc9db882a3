"""Writes instructions of PTX."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IntegerAttr, StringAttr, i64
from xdsl.ir import Attribute, SSAValue

from pumice.dialects import cuda
from pumice.dialects.writer import Writer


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


def registers(first: int, count: int) -> str:
    return "{" + ", ".join(f"%{n}" for n in range(first, first + count)) + "}"
