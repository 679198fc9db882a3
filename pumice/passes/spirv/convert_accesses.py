"""Turn accesses into loads, stores and atomics through pointers.

    x, y = a[i : i+2]    ->    x, y = *(vec2*)(address(a) + 4 * i)

A global array or a long table is reached by its address. Any other is a variable with one type of
element, so where its bytes are taken as several types, it holds words that each access splits or
joins. An atomic on less than a word is a loop of compare-and-swap on the whole of it.

Needs: lowered atomics, placed memory and bound arguments. Leaves: no access and no array but the
parameters, whose read and write sets it notes on the kernel.
"""

from collections import defaultdict
from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, VectorType, i32, i64
from xdsl.ir import Attribute, Operation, SSAValue

from pumice.dialects import kernel, low, spirv
from pumice.dialects.access import accessed_arrays
from pumice.dialects.function import FuncOp
from pumice.dialects.types import INTEGERS, VALUE_TYPES, Space, array_type, bit_width, is_integer
from pumice.dialects.writer import Writer
from pumice.passes import packing
from pumice.passes.base import KernelPass
from pumice.passes.lowering.lower_atomics import through_bits, updated
from pumice.passes.rewriting import erase, find, replace
from pumice.passes.spirv import words
from pumice.passes.spirv.instructions import Pointer, at_address, instruction

_STORAGE = {Space.SHARED: "Workgroup", Space.LOCAL: "Function", Space.CONSTANT: "Private"}
_LONGEST_INLINE_TABLE = 1 << 10
"""The most bytes in an inline table.

Drivers are very slow to compile a longer one, and may copy it for each thread.
"""
_LONGEST_NARROW_LOCAL = 1 << 10
"""The most bytes in a local array of narrow elements.

A longer array holds words, since lavapipe is slow for each element, and crashes at 2**16.
"""
_ATOMICS = {"add": "IAdd", "compare_exchange": "CompareExchange"}

Values = Sequence[SSAValue]


class ConvertAccesses(KernelPass):
    name = "convert-accesses"
    takes_functions = True

    def run(self, context: Context, function: FuncOp) -> None:
        for key, names in zip((spirv.READS, spirv.WRITES), accessed_arrays(function), strict=True):
            function.attributes[key] = ArrayAttr(map(StringAttr, names))
        marked = function.attributes.get(low.UNWRITTEN)
        unwritten = [x.data for x in marked] if isinstance(marked, ArrayAttr) else []
        for name, array in function.parameters.items():
            if accesses := _accesses([array]):
                top = Writer.at_start(function.body.block, function.location)
                address = top.insert(spirv.AddressOp, [array], [i64]).result
                address.name_hint = array.name_hint
                for op in accesses:
                    replace(op, *_in_global(Writer.before(op), op, address, name not in unwritten))
        for array in find(function, low.ArrayAtOp):
            for op in _accesses(array.results):
                replace(op, *_in_global(Writer.before(op), op, array.address, True))
            erase(array)
        for table in find(function, kernel.ConstantOp):
            if table.array_type.nbytes > _LONGEST_INLINE_TABLE:
                address = (
                    Writer.before(table).insert(spirv.TableOp, (), [i64], hex=table.hex).result
                )
                for op in _accesses(table.results):
                    replace(op, *_in_global(Writer.before(op), op, address, False))
        sharing: dict[object, list[Operation]] = defaultdict(list)
        for op in find(function, (kernel.Allocation, low.PooledOp)):
            sharing[low.PooledOp if isinstance(op, low.PooledOp) else op].append(op)
        for arrays in sharing.values():
            _Variable(function, arrays).convert()


def _accesses(arrays: Values) -> list[low.FlatAccess]:
    users = (use.operation for array in arrays for use in array.uses if use.index == 0)
    return [op for op in users if isinstance(op, low.FlatAccess)]


def _type_of(op: low.FlatAccess) -> Attribute:
    return VALUE_TYPES[op.dtype]


def _in_global(w: Writer, op: low.FlatAccess, base: SSAValue, is_shared: bool) -> Values:
    size, stored = op.dtype.itemsize, words.stored_type(_type_of(op))
    address = w.add(base, w.multiply(w.resize(op.offset, i64), size))
    if isinstance(op, low.UpdateOp):
        if size >= 4:
            return _atomic(w, op, at_address(w, address, stored, size))
        start = w.multiply(w.and_(w.resize(address, i32), 3), 8)
        return _in_word(w, op, at_address(w, w.and_(address, -4), i32, 4), start)

    # A vector has four parts at most, so small elements travel in words.
    total = size * op.width
    part = stored if size >= 4 else INTEGERS[8 * min(total, 4)]
    count = 8 * total // bit_width(part)
    whole = VectorType(part, [count]) if count > 1 else part
    pointer, each = at_address(w, address, whole, total, is_shared), op.width // count
    if op.writes:
        values = [words.to_stored(w, x, stored) for x in op.values]
        parts = (
            [packing.join(w, values[n : n + each]) for n in range(0, op.width, each)]
            if each > 1
            else values
        )
        pointer.store(
            w, instruction(w, "CompositeConstruct", parts, whole) if count > 1 else parts[0]
        )
        return []
    loaded = pointer.load(w)
    parts = (
        [instruction(w, "CompositeExtract", [loaded], part, str(n)) for n in range(count)]
        if count > 1
        else [loaded]
    )
    values = [x for word in parts for x in packing.split(w, word, 8 * size)] if each > 1 else parts
    return [words.from_stored(w, x, _type_of(op)) for x in values]


def _scope(op: low.FlatAccess) -> str:
    return op.word("scope", "device") if op.array_type.space == Space.GLOBAL else "block"


def _atomic(w: Writer, op: low.UpdateOp, pointer: Pointer) -> Values:
    kind, name = op.atomic_kind, _ATOMICS.get(op.atomic_kind, op.atomic_kind.capitalize())
    if not is_integer(pointer.type):
        name = "FAddEXT"
    elif kind in ("min", "max"):
        name = ("U" if op.dtype.kind == "u" else "S") + name
    return [pointer.atomic(w, name, _scope(op), *op.values[::-1])] * len(op.results)


def _in_word(w: Writer, op: low.FlatAccess, word: Pointer, start: SSAValue) -> Values:
    """Emit an access to some of the bits of a word that other threads may be updating."""
    bits = INTEGERS[8 * op.dtype.itemsize]
    values = [words.to_stored(w, x, bits) for x in op.values]

    def change(w: Writer, old: SSAValue) -> SSAValue:
        if op.atomic_kind == "compare_exchange":
            return w.select(w.compare("eq", old, values[0]), values[1], old)
        return updated(w, op, old, values[0]) if isinstance(op, low.UpdateOp) else values[0]

    if op.writes:
        old = words.update_field(w, word, _scope(op), start, bits, change)
    else:
        old = packing.field(w, word.atomic(w, "Load", _scope(op)), start, bits)
    return [words.from_stored(w, old, x.type) for x in op.results]


def _in_own_word(w: Writer, op: low.FlatAccess, word: Pointer, start: SSAValue) -> Values:
    bits, old = INTEGERS[8 * op.dtype.itemsize], word.load(w)
    if op.reads:
        return [words.from_stored(w, packing.field(w, old, start, bits), _type_of(op))]
    word.store(w, words.with_field(w, old, start, words.to_stored(w, op.values[0], bits)))
    return []


class _Variable:
    """The memory of a shared, local or constant array, or of all the views of the dynamic one."""

    def __init__(self, function: FuncOp, arrays: list[Operation]) -> None:
        self._function, self._arrays = function, arrays
        self._values = [op.results[0] for op in arrays]
        self._type = array_type(self._values[0])
        self._storage = _STORAGE[self._type.space]

    def _choose_unit(self) -> Attribute:
        accesses = _accesses(self._values)
        types = {words.stored_type(_type_of(op)) for op in accesses}
        atomic = [max(32, 8 * op.dtype.itemsize) for op in accesses if op.atomic_kind]
        bits = max([min(map(bit_width, types)), *atomic])
        if self._type.space == Space.LOCAL and self._type.nbytes > _LONGEST_NARROW_LOCAL:
            bits = max(bits, 32)
        # An atomic on a float's bits makes the types differ, and then no float is added natively.
        return types.pop() if len(types) == 1 and bits == bit_width(*types) else INTEGERS[bits]

    def convert(self) -> None:
        if _accesses(self._values):
            self._unit = self._choose_unit()
            for op in _accesses(self._values):
                if isinstance(op, low.UpdateOp) and is_integer(self._unit):
                    if not is_integer(_type_of(op)):
                        replace(op, *through_bits(Writer.before(op), op))
            self._variable = self._declare()
            for op in _accesses(self._values):
                replace(op, *self._access(Writer.before(op), op))
        for op in self._arrays:
            erase(op)

    def _declare(self) -> SSAValue:
        first, size = self._arrays[0], bit_width(self._unit) // 8
        count = IntegerAttr(-(-self._type.nbytes // size), i32)
        variable = (
            Writer.at_start(self._function.body.block, first.location)
            .insert(
                spirv.VariableOp,
                (),
                [spirv.pointer(self._unit, self._storage)],
                length=None if isinstance(first, low.PooledOp) else count,
                hex=first.hex if isinstance(first, kernel.ConstantOp) else None,
            )
            .result
        )
        variable.name_hint = self._values[0].name_hint
        return variable

    def _pointer(self, w: Writer, index: SSAValue) -> Pointer:
        value = instruction(w, "AccessChain", [self._variable, index], self._variable.type)
        is_shared = self._type.space == Space.SHARED
        return Pointer(value, self._unit, "NonPrivatePointer" if is_shared else "")

    def _access(self, w: Writer, op: low.FlatAccess) -> Values:
        bits, unit, offset = 8 * op.dtype.itemsize, bit_width(self._unit), w.resize(op.offset, i32)
        if bits < unit:
            word = self._pointer(w, w.apply(arith.DivUIOp, offset, unit // bits))
            start = w.multiply(w.and_(offset, unit // bits - 1), bits)
            access = _in_own_word if self._type.space == Space.LOCAL else _in_word
            return access(w, op, word, w.resize(start, self._unit))
        if (count := bits // unit) == 1:
            pointers = [self._pointer(w, offset)]
        else:
            pointers = [self._pointer(w, w.add(w.multiply(offset, count), n)) for n in range(count)]
        if isinstance(op, low.UpdateOp):
            return _atomic(w, op, pointers[0])
        if op.reads:
            parts = [pointer.load(w) for pointer in pointers]
            return [
                words.from_stored(
                    w, packing.join(w, parts) if count > 1 else parts[0], _type_of(op)
                )
            ]
        whole = words.to_stored(w, op.values[0], INTEGERS[bits] if count > 1 else self._unit)
        for pointer, part in zip(
            pointers, packing.split(w, whole, unit) if count > 1 else [whole], strict=True
        ):
            pointer.store(w, part)
        return []
