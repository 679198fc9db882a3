"""C++ for elements in memory: their types, constant tables, and atomics."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import i8

from pumice.codegen.cuda.expressions import Binds, Expression, call, literal, type_name
from pumice.dialects import kernel, low
from pumice.dialects.types import VALUE_TYPES, Space
from pumice.language.dtypes import BOOL, KINDS, DType

_ENTRIES_PER_LINE = 8
_ATOMICS = {"exchange": "Exch", "compare_exchange": "CAS"}

SCOPE_SUFFIXES = {"block": "_block", "device": "", "system": "_system"}


def is_unsigned(dtype: DType) -> bool:
    return KINDS.get(dtype) not in ("signed", "float")


def element_name(dtype: DType) -> str:
    """A bool is stored as a byte, which need not be 0 or 1. So is an array of records."""
    return type_name(
        i8 if dtype == BOOL or dtype not in KINDS else VALUE_TYPES[dtype], is_unsigned(dtype)
    )


def entries(op: kernel.ConstantOp) -> tuple[str, str]:
    """A table's element type and its entries: numbers where C++ can spell them, or else bytes."""
    dtype = op.array_type.dtype
    numbers = np.frombuffer(op.contents, dtype)
    if dtype.isbuiltin == 1 and dtype.char in "bhilqBHILQfd" and np.isfinite(numbers).all():
        stored = element_name(dtype)
        texts = [literal(x, VALUE_TYPES[dtype], is_unsigned(dtype)).text for x in numbers.tolist()]
    else:
        stored, texts = "unsigned char", [f"{byte:#04x}" for byte in op.contents]
    rows = (texts[n : n + _ENTRIES_PER_LINE] for n in range(0, len(texts), _ENTRIES_PER_LINE))
    return stored, "".join(f"  {', '.join(row)},\n" for row in rows)


def atomic(op: low.UpdateOp, place: str, values: Sequence[Expression]) -> Expression:
    """A relaxed atomic access. In PTX's memory model, a volatile access is one."""
    kind, dtype, type = op.atomic_kind, op.dtype, VALUE_TYPES[op.dtype]
    unsigned = is_unsigned(dtype)
    if kind in ("load", "store"):
        element = f"*(volatile {element_name(dtype)}*)&{place}"
        return Expression(
            " = ".join((element, *(x.text for x in values))), type, Binds.PREFIX, unsigned
        )
    address = f"&{place}"
    if dtype == np.int64 and kind not in ("min", "max"):  # CUDA has these only as unsigned
        address, unsigned = f"(unsigned long long*){address}", True
    is_scoped = op.array_type.space == Space.GLOBAL and dtype.itemsize > 2
    function = f"::atomic{_ATOMICS.get(kind, kind.capitalize())}"
    function += SCOPE_SUFFIXES[op.word("scope", "device")] if is_scoped else ""
    return call(
        "pm::compare_exchange_byte" if dtype.itemsize == 1 else function,
        [Expression(address, type), *(x.read_as(unsigned) for x in values)],
        type,
        unsigned,
    )
