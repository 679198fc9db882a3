"""Keeps a defect of ptxas before 13.4 from giving wrong answers, on Hopper and later.

It makes one instruction of `t = max(min(a, b), 0)`, and takes that instruction's own test of
`a <= b` for `t == b`. The emitter hides the comparisons that it sees are of this kind. NVRTC may
make others out of branches, so each binary is searched for that instruction too.
"""

import struct
from collections.abc import Iterator

import numpy as np
from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from pumice.dialects.types import bit_width
from pumice.dialects.writer import predicate_of

_EXECUTABLE = 4
"""The flag of an ELF section that holds code."""
_OPCODE_MASK, _MIN_MAX = 0x1FF, 0x048
"""Of an instruction's low word. The bits above tell the kinds of its operands."""
_CLAMPS, _NO_PREDICATE = 1 << 12, 7 << 17
"""Of its high word: `.RELU`, and the predicate register that discards what is written to it."""


def compares_a_clamp(op: Operation) -> bool:
    """Return whether an operation is `==` or `!=` on a maximum that fits in one register."""
    if not isinstance(op, arith.CmpiOp) or predicate_of(op) not in ("eq", "ne"):
        return False
    return bit_width(op.lhs.type) <= 32 and any(map(_is_maximum, op.operands))


def _is_maximum(x: SSAValue) -> bool:
    while isinstance(x.owner, arith.TruncIOp | arith.ExtSIOp | arith.ExtUIOp):
        x = x.owner.operands[0]
    return isinstance(x.owner, arith.MaxSIOp)


def is_miscompiled(cubin: bytes) -> bool:
    """Return whether a binary has a `VIMNMX.RELU` that writes a predicate."""
    for low, high in instructions_of(cubin):
        clamps = high[(low & _OPCODE_MASK == _MIN_MAX) & (high & _CLAMPS != 0)]
        if np.any(clamps & _NO_PREDICATE != _NO_PREDICATE):
            return True
    return False


def instructions_of(cubin: bytes) -> Iterator[np.ndarray]:
    """Yield the low words and the high words of each function in a binary, which may be empty."""
    table, size, count = struct.unpack_from("<40xQ10xHH", cubin) if cubin else (0, 0, 0)
    for section in range(count):
        flags, start, nbytes = struct.unpack_from("<8xQ8xQQ", cubin, table + section * size)
        if flags & _EXECUTABLE:
            yield np.frombuffer(cubin, "<u8", nbytes // 8, start).reshape(-1, 2).T
