"""Checks a kernel's arrays: how they are indexed, which are written, and how large they are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from xdsl.ir import Operation

from pumice.dialects import kernel
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp, array_name
from pumice.dialects.types import Space
from pumice.dialects.writer import constant_of
from pumice.language.errors import Diagnostic
from pumice.passes.finding import finding, note
from pumice.passes.rewriting import select

MAX_LOCAL_BYTES = 64 * 1024
"""The most local memory that one work item may have."""


def check(
    function: FuncOp, ops: Sequence[Operation], max_shared_bytes: int | None, is_source: bool
) -> Iterator[Diagnostic]:
    for op in select(ops, Access):
        if op.writes or op.atomic_kind:
            yield from _check_write(op)
        if isinstance(op, kernel.IndexedAccess):
            yield from _check_indices(op, is_source)
    if is_source:
        shared, local = select(ops, kernel.SharedOp), select(ops, kernel.LocalOp)
        yield from _check_total(shared, "shared", "a block on this device", max_shared_bytes)
        yield from _check_total(local, "local", "a work item", MAX_LOCAL_BYTES)


def _check_write(op: Access) -> Iterator[Diagnostic]:
    array, name = op.array_type, array_name(op.array)
    if op.writes and array.space == Space.CONSTANT:
        message = f"this writes to {name}, which is constant"
        yield finding(op, "constant-write", message, "pass the array as an argument instead")
    elif op.writes and array.read_only:
        help = "write to another array, or annotate the parameter with `pm.Array`"
        declared = note(op.array, "it is declared read-only here")
        yield finding(
            op, "read-only-write", f"this writes to {name}, which is read-only", help, declared
        )
    elif op.atomic_kind and array.space in (Space.LOCAL, Space.CONSTANT):
        message = f"{name} is {array.space.value}, so no other work item can change it"
        yield finding(op, "local-atomic", message, "use `+=`, or a global or shared array")


def _check_indices(op: kernel.IndexedAccess, is_source: bool) -> Iterator[Diagnostic]:
    shape, name = op.shape, array_name(op.array)
    if len(shape) != len(op.indices):
        message = f"{name} has {_count(len(shape), 'axis', 'axes')}, but gets "
        message += _count(len(op.indices), "index", "indices")
        found = finding(op, "rank", message, "give one index for each axis")
        yield replace(found, blames_argument=op.array_type.space == Space.GLOBAL)
    elif is_source:  # A later constant may come from an unrolled trip that never runs.
        for axis, (index, extent) in enumerate(zip(op.indices, shape, strict=True)):
            literal = constant_of(index)
            if literal is not None and extent is not None and literal not in range(extent):
                message = (
                    f"index {literal} is out of range for axis {axis} of {name}, of length {extent}"
                )
                yield finding(op, "index-out-of-range", message, f"use -{extent} to {extent - 1}")


def _check_total(
    arrays: Sequence[kernel.Allocation], space: str, owner: str, limit: int | None
) -> Iterator[Diagnostic]:
    total = sum(op.array_type.padded_bytes for op in arrays)
    if limit is not None and total > limit:
        largest = max(arrays, key=lambda op: op.array_type.nbytes)
        others = (
            note(op.result, f"{op.array_type.nbytes} bytes here")
            for op in arrays
            if op is not largest
        )
        message = f"the kernel needs {total} bytes of {space} memory, and {owner} has {limit}"
        yield finding(largest, f"{space}-memory-limit", message, "make the arrays smaller", *others)


def _count(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"
