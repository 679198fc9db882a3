"""The debug device's entry point: infers a kernel's types for some arguments, and then runs it."""

import ctypes
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from pumice.debug.execution.hooks import Hooks
from pumice.debug.execution.machine import Execution
from pumice.debug.machine import Launch, Machine, Notes
from pumice.debug.operations import calls
from pumice.debug.operations.operators import to_unknown
from pumice.debug.type_inference.expressions import Closure
from pumice.debug.type_inference.machine import TypeInference
from pumice.debug.type_inference.statements import bind, infer_types
from pumice.debug.values.kinds import Refusal, Vector
from pumice.debug.values.lists import List
from pumice.debug.values.memory import Array, Memory, Space, smallest_part
from pumice.debug.values.numbers import WEAK, as_subclass, class_of
from pumice.language.callees import as_call
from pumice.language.captures import holds_array
from pumice.language.dtypes import DType
from pumice.language.errors import CompileError, Diagnostic, LaunchError
from pumice.language.python.classes import items_of
from pumice.language.python.source import Source
from pumice.language.signature import ArraySpec, Bundle, Fixed, Parameter, Scalar
from pumice.plan.arguments import (
    ArgumentTree,
    Branch,
    ComplexBranch,
    GroupBranch,
    Leaf,
    Node,
    RecordBranch,
)

_PYTHON_TYPES = {np.dtype(held): weak for weak, held in WEAK.items()}
_PYTHON_ERRORS = (TypeError, ValueError, AttributeError, IndexError, RecursionError)
"""The errors that Python itself raises when type inference tries an operation on samples."""


@dataclass(frozen=True)
class HostArray:
    """An array argument. Whoever launches keeps its memory alive."""

    address: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    is_writable: bool = True


@dataclass(frozen=True)
class Arguments:
    """A launch's arguments. Those past the `parameters` are arrays that the kernel captures."""

    parameters: Sequence[Parameter]
    tree: ArgumentTree
    values: Sequence[Any]
    """The value of each leaf of `tree`, with the numbers already converted."""
    given: Sequence[Any]
    """Each argument as Python has it."""


def run(
    function: FunctionType,
    source: Source,
    launch: Launch,
    passed: Arguments,
    is_trial: bool = False,
) -> None:
    """Run a kernel, and raise its first fault.

    A trial only looks for a fault: it stops at the first, and leaves the arrays as they were.
    """
    launch = replace(launch, on_overflow="ignore") if is_trial else launch
    code, tree, values = function.__code__, passed.tree, passed.values
    parameters, count = passed.parameters, len(passed.parameters)

    def call_with(roots: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return as_call(function, {x.name: roots[n] for n, x in enumerate(parameters)})

    notes = Notes(code.co_filename)
    inference = TypeInference(launch, notes)
    inference.site = code.co_firstlineno, 0, code.co_firstlineno, 0
    with np.errstate(all="ignore"):
        leaves = [
            _array(
                leaf, leaf.read_only or (position < count and parameters[position].read_only), value
            )
            if isinstance(value, HostArray)
            else value
            for leaf, position, value in zip(tree.leaves, tree.positions, values, strict=True)
        ]
        remaining = iter(leaves)
        arguments = [_assemble(inference, root, remaining) for root in tree.roots]
        unknown = list(map(partial(_unknown, inference), tree.roots, arguments))
        hidden = tree.roots[count:], passed.given[count:]
        inference.captured = dict(_by_identity(*hidden, unknown[count:]))
        try:
            node = calls.tree_of(function, source)
            closure = Closure.of(function, node)
            infer_types(inference, closure, [*bind(closure, *call_with(unknown)).values()])
            execution = Execution(launch, notes)
            execution.captured = dict(_by_identity(*hidden, arguments[count:]))
            execution.has_lists = any(isinstance(x.scope, List) for x in inference.cells)
            kernel = Hooks(execution).instrumented(function, node)
        except (Refusal, *_PYTHON_ERRORS) as error:
            raise _compile_error(inference, error) from None

    memories = {}
    for value, argument in zip(values, leaves, strict=True):
        if isinstance(value, HostArray):
            if argument.memory in inference.written and not value.is_writable:
                raise LaunchError(
                    f"{argument.name} is a read-only array, and the kernel writes to it"
                )
            memories[argument.memory] = value.dtype
    _track_races(memories, inference.written)

    args, keywords = call_with(arguments)

    def work() -> None:
        try:
            kernel(*args, **keywords)
        except (Refusal, RecursionError) as error:
            raise _compile_error(execution, error) from None

    saved = {x: x.data.copy() for x in memories if is_trial and x in inference.written}
    try:
        execution.run(work, stops_at_error=is_trial)
    finally:
        for memory, data in saved.items():
            memory.data[...] = data


def _compile_error(m: Machine, error: Exception) -> CompileError:
    """Describe an error in code that the compiler has not seen, such as an extension's function."""
    if isinstance(error, RecursionError):
        help = "give the parts of a long expression names of their own"
        error = Refusal("too-deep", "this nests more deeply than Python can follow", help)
    elif not isinstance(error, Refusal):
        error = Refusal("attribute" if isinstance(error, AttributeError) else "type", str(error))
    return CompileError([Diagnostic(error.code, error.message, m.place.locate(), error.help)])


def _assemble(m: Machine, node: Node, leaves: Iterator[Any]) -> Any:
    """Return an argument as the kernel sees it, from as many of `leaves` as it has."""
    if isinstance(node, GroupBranch):
        return node.join([_assemble(m, child, leaves) for child in node.children])
    if isinstance(node, RecordBranch):
        return m.admit(node.join([next(leaves) for _ in node.children]))
    if isinstance(node, ComplexBranch):
        return _number(m, node.spec, np.complex128(complex(next(leaves), next(leaves))))
    if isinstance(node, Branch):
        return Vector(tuple(_assemble(m, child, leaves) for child in node.children))
    value = next(leaves)
    if not isinstance(node.spec, Scalar):
        return m.admit(value)
    # A float that is declared wider than `float=` keeps its precision.
    number = _number(m, node.spec, np.float64(value) if isinstance(value, float) else value)
    return as_subclass(number) if node.spec.is_subclass else number


def _by_identity(
    nodes: Sequence[Node], given: Iterable[Any], inside: Iterable[Any]
) -> Iterator[tuple[int, Any]]:
    """Yield the `id` of each captured array, record or container, with what the kernel sees."""
    for node, theirs, ours in zip(nodes, given, inside, strict=True):
        if holds_array(theirs):
            yield id(theirs), ours
        if isinstance(node, GroupBranch):
            yield from _by_identity(node.children, node.split(theirs), items_of(ours))


def _unknown(m: Machine, node: Node, argument: Any) -> Any:
    """Return an argument as type inference sees it, which knows only the constants' values."""
    if isinstance(node, GroupBranch):
        return node.join(map(partial(_unknown, m), node.children, items_of(argument)))
    is_constant = isinstance(node, Leaf) and isinstance(node.spec, Fixed)
    return argument if is_constant else to_unknown(m, argument)


def _number(m: Machine, spec: Scalar | Bundle, value: Any) -> Any:
    kind = _PYTHON_TYPES[spec.dtype] if spec.weak else class_of(spec.dtype.type(0))
    return m.numbers.cast(value, m.numbers.resolve(kind))


def _array(leaf: Leaf, read_only: bool, given: HostArray) -> Array:
    spec = leaf.spec
    assert isinstance(spec, ArraySpec)
    reaches = [(n - 1) * stride for n, stride in zip(given.shape, given.strides, strict=True)]
    before = -sum(reach for reach in reaches if reach < 0)
    size = 0 if 0 in given.shape else sum(map(abs, reaches)) + given.dtype.itemsize
    start = given.address - before
    data = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(start))
    memory = Memory(f"`{leaf.label}`", Space.GLOBAL, data, read_only, address=start)
    array = Array(memory, given.dtype, given.shape, given.strides, before, spec.leading_ndim)
    return replace(array, item_ndim=len(spec.item_shape))


def _track_races(memories: dict[Memory, DType], written: set[Memory]) -> None:
    """Give an access history to each argument that overlaps a written one.

    They share one history, keyed by address, so that races between aliases are found.
    """
    history: dict[int, Any] = {}
    for memory in memories:
        overlapping = [x for x in memories if np.may_share_memory(x.data, memory.data)]
        if written.intersection(overlapping):
            memory.history = history
            memory.granule = min(smallest_part(memories[x]) for x in overlapping)
