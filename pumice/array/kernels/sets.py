"""Membership in a set, and what `unique_*` needs beside a sort and a compaction."""

from typing import Any

import numpy as np

from pumice.array.kernels.hashing import GOLDEN, first_slot
from pumice.array.kernels.searching import count_leading
from pumice.jit.kernel import kernel
from pumice.language.names import atomic, bitcast, global_id
from pumice.language.signature import Const


@kernel
def compare_with_all(found: Any, x: Any, members: Any, invert: bool) -> None:
    i = global_id()
    value, is_member = x[i], False
    for member in members:
        is_member |= value == member
    found[i] = is_member != invert


def _bits_of_float(x: Any) -> Any:
    bits = bitcast(x, np.uint64) if x.dtype == np.float64 else bitcast(np.float32(x), np.uint32)
    return np.uint64(0 if x == 0 else bits)


def _slot_of(x: Any, kind: str, slot_bits: int) -> int:
    """Numbers that are equal get the same: zeros of either sign, and integers of any type."""
    if kind == "complex":
        bits = _bits_of_float(x.real) * GOLDEN ^ _bits_of_float(x.imag)
    else:
        bits = _bits_of_float(x) if kind == "float" else np.uint64(x)
    return first_slot(bits, slot_bits)


@kernel(checked=False, lanes=1)
def insert(table: Any, members: Any, slot_bits: int, kind: Const[str]) -> None:
    """Fill a hash table of `2 ** slot_bits` zeros. A slot holds a member's index plus 1.

    Which of two equal members gets in, and where, depends on timing. What is found there does not.
    """
    i = global_id()
    value = members[i]
    slot, is_placed = _slot_of(value, kind, slot_bits), value != value
    while not is_placed:
        # A load comes first, since many equal members would queue for one slot's updates.
        held = atomic.load(table, slot)
        if held == 0:
            held = atomic.compare_exchange(table, slot, 0, i + 1)
        is_placed = held == 0 or members[held - 1] == value
        slot = slot + 1 & len(table) - 1


@kernel(checked=False, lanes=1)
def look_up(
    found: Any, x: Any, members: Any, table: Any, slot_bits: int, invert: bool, kind: Const[str]
) -> None:
    i = global_id()
    slot = _slot_of(value := x[i], kind, slot_bits)
    held = table[slot]
    while held != 0 and members[held - 1] != value:
        slot = slot + 1 & len(table) - 1
        held = table[slot]
    found[i] = (held != 0) != invert


@kernel(checked=False)
def run_lengths(lengths: Any, starts: Any, end: int) -> None:
    i = global_id()
    lengths[i] = (starts[i + 1] if i + 1 < len(starts) else end) - starts[i]


@kernel(checked=False, lanes=1)
def number_runs(numbers: Any, starts: Any, order: Any, stretch: Const[int]) -> None:
    """Store the number of the run that each sorted element is in, at the index that it came from.

    A work item searches once, and then walks through a `stretch` of elements.
    """
    first = global_id() * stretch
    number = count_leading(starts, lambda start: start <= first) - 1
    numbers[order[first]] = number
    for i in range(first + 1, min(first + stretch, len(order))):
        number += starts[min(number + 1, len(starts) - 1)] == i
        numbers[order[i]] = number
