"""What the compiler hands to the runtime. It is plain data, and needs no IR to be read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pumice.language.dtypes import KINDS, DType
from pumice.language.errors import Diagnostic, Location
from pumice.language.signature import MAX_RANK, Dim3
from pumice.plan.formulas import Formula
from pumice.plan.texts import CHOICE, chosen_text

# The record of the first fault is an array of int64: the token of the kernel, which is 0 while
# there is no fault, the number of the site, and the site's values.
FAULT_VALUES = 2 * MAX_RANK
FAULT_RECORD_LENGTH = 2 + FAULT_VALUES
DEVICE_WORDS = "record", "claim", "flag", "log", "token"
"""The 64-bit words that end the arguments of a kernel with messages: see `Plan.slots`."""
POLL_TRIPS = 1024
"""A GPU's loop asks if its kernel has faulted once in so many trips, and then at every trip."""

# The log of `print` is an array of int64: the number of words that kernels have asked for, then for
# each call a word of `token << 32 | site`, and the site's values. A call that does not fit is lost.
LOG_LENGTH = 1 << 20

# On a CPU, each block of a kernel with a barrier of the grid has two int32 before its pool: the
# state at which it resumes, which starts as 0, and whether any block finished in an earlier round.
STATE_BYTES = 128
FINISHED = -1


@dataclass(frozen=True)
class Slot:
    """One argument of the compiled function. Slots are laid out as the fields of a C struct."""

    formula: Formula
    dtype: DType


@dataclass(frozen=True)
class TensorMap:
    """How Hopper's copy engine is to read boxes of an array. The driver puts that in 128 bytes."""

    array: str
    axes: tuple[int, ...]
    """The contiguous one first."""
    box: tuple[int, ...]
    """A length for each of those. The bytes of the first are the width of the swizzle."""


@dataclass(frozen=True)
class Message:
    """Text that a kernel fills in and the host formats, such as that of a check that is left in."""

    template: str
    """For `str.format`, with a `{}` for each value."""
    types: tuple[str, ...]
    """Of each value, such as "int" or "numpy.float32". Its bits are the low ones of a word."""
    location: Location | None

    def format(self, words: Sequence[int]) -> str:
        values: list[Any] = []
        for before, type, word in zip(("", *self.types), self.types, words, strict=False):
            if type != IMAGINARY:
                values.append(_decode(type, word))
                continue
            number = complex(values.pop(), _decode(before, word))
            values.append(_COMPLEX_TYPES[before](number))
        return self.template.format(*values)


PYTHON_TYPES = {"int": "int64", "float": "float64", "bool": "bool"}


def _decode(type: str, word: int) -> Any:
    if type.startswith(CHOICE):
        return chosen_text(type, word)
    value = np.array([word], np.int64).view(PYTHON_TYPES.get(type) or _NUMPY_TYPES[type])[0]
    return value.item() if type in PYTHON_TYPES else value


_NUMPY_TYPES = {f"numpy.{dtype.name}": dtype for dtype in KINDS}
_COMPLEX_TYPES = {"float": complex, "numpy.float32": np.complex64, "numpy.float64": np.complex128}
IMAGINARY = "imag"
"""The type of a word that makes the float before it complex."""
MESSAGE_TYPES = (*PYTHON_TYPES, *_NUMPY_TYPES, IMAGINARY)


@dataclass(frozen=True)
class Plan:
    """How to launch one variant of a kernel."""

    requires: tuple[Formula, ...]
    """The code is right only for launches that meet these."""
    lacks: tuple[Formula, ...]
    """A launch that meets one of these has a faster variant."""
    slots: tuple[Slot, ...]
    """If there are `messages`, five more 64-bit words follow, which the device supplies: the
    addresses of its record, its claim on the record, the kernel's flag and its log, and a token."""
    grid: tuple[Formula, ...]
    block: Dim3
    shared_bytes: int
    """The size of the kernel's `pm.shared` arrays, which counts towards the device's limit."""
    pool_bytes: int
    """What the launch supplies to each block, ahead of the bytes that the user asks for."""
    reads: frozenset[str]
    writes: frozenset[str]
    messages: tuple[Message, ...]
    """Of the checks that are left in the code, and of each `print`."""
    prints: bool
    work: Formula | None = None
    """On a CPU, roughly the most instructions that a block runs, if the arrays' shapes say."""
    tables: bytes = b""
    """On Vulkan, constants that are too long for the code, which is given their address."""
    tensor_maps: tuple[TensorMap, ...] = ()
    """On CUDA, arguments that come before the slots."""
    gives: DType | None = None
    """The record that a stage of drawing or tracing hands on."""
    max_blocks: int | None = None
    """If the kernel has a barrier of the grid, the most blocks that its code allows. Its launch is
    then cooperative, and the driver may have a lower limit."""


@dataclass(frozen=True)
class Artifact:
    """A compiled kernel."""

    target: str
    symbol: str
    plan: Plan
    source: str
    """CUDA C++, LLVM IR, or SPIR-V's text."""
    lines: tuple[Location | None, ...]
    """For each line of `source`, the Python that it came from."""
    assembly: str
    """PTX or the CPU's assembly. Only `Kernel.compile` asks for it."""
    binary: bytes
    log: str
    options: tuple[str, ...]
    warnings: tuple[Diagnostic, ...]
    stages: tuple[tuple[str, str], ...]
    """Each pass's name and the IR after it. Only `Kernel.compile` asks for them."""
    remarks: tuple[Diagnostic, ...] = ()
    """What the passes said of their work. Only `Kernel.compile` asks for them."""
    registers: int | None = None
    """Of each thread. This and the next three come only from `Kernel.compile`, for a GPU."""
    spill_bytes: int | None = None
    """What a thread's code stores to memory for want of registers."""
    shared_bytes: int | None = None
    """Of each block, before any `shared_bytes=` of the launch."""
    occupancy: float | None = None
    """The fraction of a multiprocessor's warps that this kernel can fill."""

    def __repr__(self) -> str:
        return f"<{self.symbol} for {self.target}, {len(self.binary)} bytes>"
