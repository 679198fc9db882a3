"""The machine of type inference: tries each operation on samples, and notes what it finds."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from pumice.debug.functions import containers, lookup, numeric, parallel, reshaping, tile
from pumice.debug.machine import Combine, Group, Launch, Machine, Notes, Position
from pumice.debug.operations import (
    access,
    calls,
    containment,
    enums,
    generators,
    lists,
    objects,
    sequences,
    stores,
)
from pumice.debug.operations.operators import convert, join, to_unknown, type_signature, update_view
from pumice.debug.operations.tiles import Tile
from pumice.debug.syntax import UFUNCS
from pumice.debug.type_inference.generators import collected
from pumice.debug.values.kinds import (
    LazySequence,
    Refusal,
    Unknown,
    Vector,
    is_constant,
    is_tuple_type,
    mark_negatives,
    parts,
    to_sample,
)
from pumice.debug.values.lists import List, typed
from pumice.debug.values.memory import Array, Memory, Space, arguments_under
from pumice.debug.values.numbers import (
    COMPARISONS,
    OPERATORS,
    class_of,
    is_inexact,
    is_number,
    range_of,
)
from pumice.language import names
from pumice.language.dtypes import DType
from pumice.language.python import classes

_PROBED = {"Add": operator.add, "Sub": operator.sub, "Mult": operator.mul, "USub": operator.neg}
_NOT_FOLDED: Any = object()


class TypeInference(Machine):
    is_inferring = True

    def __init__(self, launch: Launch, notes: Notes) -> None:
        super().__init__(launch, notes)
        self.written: set[Memory] = set()
        self._left_to_the_run = 0
        """Counts faults, and calls that were tried only on unknowns. Neither gives a constant."""
        self.cells: list[Any] = []
        """The keys of the variables that a call may change through `nonlocal`."""
        self.generate: Callable[[Any, Any], Any]
        """Takes a generator expression's function and its first iterable. `infer_types` has it."""
        self.run_function: Callable[[Any, Sequence[Any], dict[str, Any]], Any] | None = None
        """Infers the types in a call of a user's function. `infer_types` supplies it."""

    @property
    def position(self) -> Position:
        return Position((0,) * (len(self.launch.size) or 1), (0, 0, 0), (0, 0, 0))

    def fault(self, code: str, message: str) -> None:
        self._left_to_the_run += 1
        if code == "integer-range":  # every sample fits every type, so this is a constant
            raise Refusal(code, message, "cast the other side to a wider type, or this one to wrap")

    def begin_access(self, element: Array, writes: bool, is_atomic: bool = False) -> bool:
        if writes and element.memory:
            if element.memory.read_only:
                raise Refusal(
                    "read-only-write", f"this writes to {element.name}, which is read-only"
                )
            self.written |= arguments_under(element)
        return False

    def shared(self, dtype: DType, shape: tuple[int, ...] | None) -> Array:
        extents = shape or (self.launch.shared_bytes // dtype.itemsize,)
        return replace(self.new_array(Space.SHARED, dtype, extents), unknown_axes=int(not shape))

    def shared_of(self, memory: Memory, rank: int) -> Memory:
        return memory

    def rendezvous(self, group: Group, x: Any, combine: Combine) -> Any:
        return combine([x])[0]

    def invoke(self, function: Any, *args: Any) -> Any:
        self._left_to_the_run += 1
        return to_sample(self.call(function, to_unknown(self, args), {}))

    def widen_for(self, op: Any, x: Any, *others: Any) -> Any:
        held = reduce(lambda a, b: join(self, a, b), to_unknown(self, (x, *others)))
        while True:
            wider = join(self, held, to_unknown(self, op(to_sample(held), to_sample(held))))
            if type_signature(wider) == type_signature(held):
                self.note_type((self.site, "operand"), held)
                return convert(self, x, held)
            held = wider

    def note_type(self, key: Hashable, like: Any = None) -> None:
        """Replace any earlier note, since a loop is walked again until its types stop changing."""
        if is_constant(like):
            self.notes.types.pop(key, None)
        else:
            self.notes.types[key] = like

    def _note_negatives(self, operands: Any) -> Any:
        marks = [_is_negative_constant(part) for part in parts(operands)]
        self.notes.negatives.pop(self.site, None)
        if any(marks):
            self.notes.negatives[self.site] = marks
        return mark_negatives(operands, marks)

    def _note_constant(self, result: Any) -> Any:
        self.notes.constants[self.site] = result
        return result

    def operate(self, op: str, *operands: Any, in_place: bool = False) -> Any:
        self.notes.constants.pop(self.site, None)
        operands = containment.prepared(op, operands)
        if (own := containment.operate(self, op, operands, in_place)) is not NotImplemented:
            return own
        operation, args = calls.operation_of(op, operands)
        if objects.is_left_to_python(operation, args, in_place):
            result = (classes.in_place(operation) if in_place else operation)(*args)
            return self._note_constant(not result if op == "NotIn" else self.admit(result))
        if (own := calls.overloaded(self, op, operands, in_place)) is not NotImplemented:
            return own
        if calls.makes_tuple(op, operands):
            return calls.make_tuple(op, *operands)
        if in_place and isinstance(view := to_sample(operands[0]), Array):
            update_view(self, UFUNCS[op], view, to_sample(operands[1]), nullcontext())
            return operands[0]
        if is_constant(operands) and (python := OPERATORS.get(UFUNCS.get(op, np.matmul))):
            if (result := _fold_in_python(python, operands, {})) is not _NOT_FOLDED:
                return self._note_constant(result)
        marked = self._note_negatives(operands) if op == "Pow" else operands
        result = calls.operate(self, op, *to_sample(marked))
        is_known = _are_plain_constants(operands) or _is_decided_by_types(op, *operands)
        if is_known:
            return self._note_constant(result)
        return _with_probe(to_unknown(self, result), _PROBED.get(op), operands)

    def call(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        self.notes.constants.pop(self.site, None)
        function, args, keywords = calls.of_function(self, function, args, keywords)
        function, args = generators.prepared(self, function, tuple(map(self.admit, args)))
        if rearrange := objects.rearranging(function):
            return rearrange(*args, **keywords)
        if self.run_function and (calls.has_source(function) or hasattr(function, "node")):
            return self.run_function(function, args, keywords)
        unrolls = generators.unpacks(function)
        args = tuple(collected(self, x, unrolls) for x in args)
        if not keywords:
            if objects.is_left_to_python(function, args):
                return self._note_constant(self.admit(function(*args)))
            if (own := objects.overloaded(self, function, *args)) is not NotImplemented:
                return own
        if isinstance(function, Unknown):  # a method of a run-time number or vector
            function, args, keywords = calls.unwrap(function.sample, to_sample(args), keywords)
            return to_unknown(self, lookup.handler_of(self, function)(self, *args, **keywords))
        if calls.is_in(function, numeric.FOLDED_BY_PYTHON):
            if (result := _fold_in_python(function, args, keywords)) is not _NOT_FOLDED:
                return self._note_constant(result)
        handler = lookup.handler_of(self, function)
        if reshaping.makes_view(function, args):
            view = handler(self, *self._note_negatives(args), **keywords)
            self.note_type(self.site, Unknown(view))  # for the lengths that are constants
            return view
        if calls.is_in(function, tile.FUNCTIONS):
            result = to_unknown(self, handler(self, *args, **keywords))
            # These replace the notes of any function that it called on elements, from this site.
            self._note_negatives(args if function in tile.ACCESSES else ())
            self.note_type(self.site, result)
            return result
        given = (*args, *keywords.values())
        if is_tuple_type(function) and classes.first_defined(function, ["__new__"]):
            made = function(*to_sample(args), **{k: to_sample(x) for k, x in keywords.items()})
            return made if is_constant(given) else to_unknown(self, made)
        if calls.is_in(function, containers.STRUCTURAL) or is_tuple_type(function):
            return handler(self, *args, **keywords)
        if calls.is_in(function, lookup.SEE_NEGATIVE_CONSTANTS):
            args = self._note_negatives(args)
        varies = function in parallel.ANYWHERE or function in parallel.IN_BLOCKS
        before = self._left_to_the_run
        result = handler(self, *to_sample(args), **{k: to_sample(x) for k, x in keywords.items()})
        varies |= self._left_to_the_run > before
        if function is names.cluster.size or (_are_plain_constants(given) and not varies):
            return result if function is print else self._note_constant(result)
        is_cast = function in (int, np.int32, np.int64, np.uint32, np.uint64) and len(args) == 1
        result = _with_probe(to_unknown(self, result), int if is_cast else None, args)
        # A sequence may turn out to be empty, and its sum still has the type of its items.
        if any(isinstance(to_sample(x), LazySequence | Array | range) for x in given):
            self.note_type(self.site, result)
        return result

    def read(self, owner: Any, steps: tuple[Any, ...], copies: bool = True) -> Any:
        self.note_type(self.site)
        chooses, steps = False, self._note_negatives(steps)
        is_sliced = not is_constant(_slices(steps))
        while steps:
            step, taken = steps[0], 1
            if access.enters_memory(owner, step):
                owner, taken = self._descend(owner, steps, copies)
            elif isinstance(owner, List):
                owner, chooses = lists.step(self, owner, step), True
            elif (own := enums.attribute(self, owner, step)) is not classes.MISSING:
                owner, chooses = own, True
            elif (
                own := objects.overloaded_step(self, owner, step, len(steps))
            ) is not classes.MISSING:
                owner = self.admit(own)
            elif isinstance(owner, tuple) and isinstance(step, Unknown):
                owner, chooses = sequences.as_sequence(self, owner).item(step), True
            else:
                owner = self._step(owner, step)
            steps = steps[taken:]
        self.note_type(self.site, typed(owner) if chooses else None)
        if isinstance(owner, Array) and is_sliced:
            self.note_type(self.site, Unknown(owner))  # the execution cannot tell that by itself
        return owner

    def _descend(self, array: Array, steps: tuple[Any, ...], copies: bool) -> tuple[Any, int]:
        """Follow steps while they stay in memory, and return the result and their count."""
        view, is_value, rest = access.descend(self, array, _sample_key(steps))
        taken = len(steps) - len(rest)
        if is_value and (copies or rest or not view.shape):
            return to_unknown(self, access.load(self, view)), taken
        is_known = is_constant(_slices(steps[:taken]))
        return view if is_known else replace(view, unknown_axes=view.ndim), taken

    def _step(self, owner: Any, step: Any) -> Any:
        if isinstance(owner, tuple):
            return access.read(self, owner, [step])
        result = access.read(self, to_sample(owner), [to_sample(step)])
        if isinstance(owner, Array) and step == ".shape":
            return *to_unknown(self, result[: owner.unknown_axes]), *result[owner.unknown_axes :]
        if isinstance(owner, Array):
            is_known = step != ".size" or not owner.unknown_axes
        elif isinstance(owner, names.Axes):
            is_known = owner.name == "block_dim"
        else:
            is_shaped = isinstance(to_sample(owner), Vector | Tile)
            is_shape = is_shaped and isinstance(step, str) and step in (".shape", ".ndim", ".size")
            is_known = is_constant((owner, step)) or is_shape or isinstance(result, np.dtype)
        if is_known:
            return result
        return Unknown(result) if callable(result) else to_unknown(self, result)

    def write(self, owner: Any, steps: tuple[Any, ...], value: Any) -> Any:
        return stores.assign(self, owner, self._note_negatives(steps), value)


def _slices(steps: tuple[Any, ...]) -> tuple[slice, ...]:
    keys = (x for step in steps for x in (step if isinstance(step, tuple) else (step,)))
    return tuple(x for x in keys if isinstance(x, slice))


def _sample_key(key: Any) -> Any:
    """Like `to_sample`, but a slice such as `k : k + 3` keeps its length."""
    match key:
        case tuple():
            return tuple(map(_sample_key, key))
        case slice(start=Unknown(probe=start), stop=Unknown(probe=stop)):
            distance = stop - start if abs(stop - start) < 2**32 else 0
            return slice(max(0, -distance), max(0, distance), to_sample(key.step))
        case _:
            return to_sample(key)


def _with_probe(result: Any, operation: Any, operands: tuple[Any, ...]) -> Any:
    """Give an integer the probe that follows from those of its operands."""
    if operation is None or not all(map(_is_integer, to_sample((result, *operands)))):
        return result
    probes = (x.probe if isinstance(x, Unknown) else int(x) for x in operands)
    return Unknown(to_sample(result), operation(*probes) % 2**128)


def _is_negative_constant(x: Any) -> bool:
    return isinstance(x, int | np.integer) and bool(x < 0)


def _are_plain_constants(operands: Any) -> bool:
    """Return whether the operands are constants through which nothing can be loaded."""
    return not any(isinstance(x, Unknown | Array | LazySequence | List) for x in parts(operands))


def _is_decided_by_types(op: str, *operands: Any) -> bool:
    """Return whether types alone decide a comparison, as they do `x is None` and `byte < 300`."""
    if op in ("Is", "IsNot") or any(x is None for x in operands):
        return True
    if UFUNCS.get(op) not in COMPARISONS or not all(map(_is_integer, to_sample(operands))):
        return False
    unknown, known = sorted(operands, key=is_constant)
    return is_constant(known) and int(known) not in range_of(class_of(unknown.sample))


def _is_integer(x: Any) -> bool:
    return is_number(x) and not is_inexact(class_of(x))


def _fold_in_python(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Return Python's own result on constants, or `_NOT_FOLDED` if it raises or turns complex."""
    given = list(parts((*args, *keywords.values())))
    plain = (bool, int, float, complex, str, range)
    if all(type(x) in plain or isinstance(x, type | np.dtype) for x in given):
        with suppress(ArithmeticError, ValueError, TypeError):
            result = function(*args, **keywords)
            is_power = function in (pow, OPERATORS[np.power])
            if not (is_power and isinstance(result, complex) and complex not in map(type, given)):
                return result
    return _NOT_FOLDED
