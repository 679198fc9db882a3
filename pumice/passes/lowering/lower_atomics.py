"""Reduce atomics to the relaxed ones that every target has.

    atomic.max(a, i, x)    ->    old = load(a, i)
    (on floats)                  while x > old and (seen := cas(a, i, old, x)) != old: old = seen

An order becomes fences around the access. Where one thread plays a whole block, an atomic access to
shared memory becomes a plain one.

Needs: lowered accesses. Leaves: no `sub` and no order; on floats only the target's `add`; on
8 and 16 bits only `load`, `store` and `compare_exchange`; and perhaps arithmetic on narrow floats.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import StringAttr, f32, i1
from xdsl.ir import SSAValue

from pumice.dialects import collectives, low
from pumice.dialects.access import UPDATE
from pumice.dialects.function import FuncOp
from pumice.dialects.types import INTEGERS, VALUE_TYPES, Space, bit_width, is_integer
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import erase, find, replace

_INTEGER_UPDATES = {
    "add": arith.AddiOp,
    "and": arith.AndIOp,
    "or": arith.OrIOp,
    "xor": arith.XOrIOp,
}
_ABSORBS_SUBNORMALS = 2.0**-101
"""A float32 of at least this size is unchanged by adding a subnormal, and no sum with it is one."""


@dataclass(frozen=True)
class LowerAtomics(KernelPass):
    name = "lower-atomics"

    one_thread: bool = False
    adds: tuple[str, ...] = ("f32", "f64")
    """The float types for which the target has an atomic add."""
    flushes: bool = True
    """Whether the target's atomic add of float32 in global memory may flush subnormals to 0."""

    def run(self, context: Context, function: FuncOp) -> None:
        for op in find(function, low.UpdateOp):
            order, scope = op.word("order", "relaxed"), StringAttr(op.word("scope", "device"))
            if order in ("release", "acq_rel", "seq_cst"):
                Writer.before(op).insert(collectives.FenceOp, scope=scope)
            if order in ("acquire", "acq_rel", "seq_cst"):
                Writer.after(op).insert(collectives.FenceOp, scope=scope)
            op.order = None
            make_additive(op)
            type = VALUE_TYPES[op.dtype]
            if self.one_thread and op.array_type.space != Space.GLOBAL:
                replace(op, *_as_plain_access(Writer.before(op), op))
            elif op.width > 1:
                self._lower_wide(op)
            elif not self._is_native(op):
                replace(op, *through_bits(Writer.before(op), op))
            elif self.flushes and type == f32 and UPDATE in op.attributes:
                if op.array_type.space == Space.GLOBAL:
                    replace(op, *_keeping_subnormals(Writer.before(op), op))

    def _lower_wide(self, op: low.UpdateOp) -> None:
        """Keep an add of several float32 where the target has it, and it loses no subnormal."""

        def one_by_one(w: Writer) -> None:
            for k, value in enumerate(op.values):
                operands = [op.array, w.add(op.offset, k), value]
                one = w.insert(low.UpdateOp, operands, [f32], (), kind=op.kind, element=op.element)
                if self.flushes and UPDATE in op.attributes:
                    replace(one, *_keeping_subnormals(Writer.before(one), one))

        w = Writer.before(op)
        if self.one_thread:
            one_by_one(w)
        elif UPDATE in op.attributes:
            w.branch(_is_any_tiny(w, op), one_by_one, lambda w: w.copy(op, {}).results)
        else:
            return
        erase(op)

    def _is_native(self, op: low.UpdateOp) -> bool:
        type = VALUE_TYPES[op.dtype]
        if is_integer(type):
            return bit_width(type) >= 32
        return op.atomic_kind == "add" and str(type) in self.adds


def _is_any_tiny(w: Writer, op: low.UpdateOp) -> SSAValue:
    sizes = [w.apply(math.AbsFOp, x) for x in op.values]
    return reduce(w.or_, [w.compare("olt", x, _ABSORBS_SUBNORMALS) for x in sizes])


def _keeping_subnormals(w: Writer, op: low.UpdateOp) -> Sequence[SSAValue]:
    return w.branch(
        _is_any_tiny(w, op), lambda w: through_bits(w, op), lambda w: w.copy(op, {}).results
    ).results


def make_additive(op: low.UpdateOp) -> None:
    if op.atomic_kind == "sub":
        w, value = Writer.before(op), op.values[0]
        op.operands[2] = (
            w.subtract(0, value) if is_integer(value.type) else w.apply(arith.NegfOp, value)
        )
        op.kind = StringAttr("add")


def updated(w: Writer, op: low.UpdateOp, old: SSAValue, value: SSAValue) -> SSAValue:
    """Emit the value that an update by `value` leaves in place of `old`."""
    kind = op.atomic_kind
    if kind in ("min", "max"):
        reading = {"i": "s", "u": "u"}.get(op.dtype.kind, "o")
        return w.select(
            w.compare(reading + ("lt" if kind == "min" else "gt"), value, old), value, old
        )
    if kind in ("exchange", "store"):
        return value
    return w.apply(_INTEGER_UPDATES[kind] if is_integer(old.type) else arith.AddfOp, old, value)


def _stored_value(w: Writer, op: low.UpdateOp, old: SSAValue) -> SSAValue:
    """Emit the value that an atomic leaves in place of `old`, `compare_exchange` included."""
    if op.atomic_kind != "compare_exchange":
        return updated(w, op, old, op.values[0])
    pair = old, op.values[0]
    if not is_integer(old.type):
        pair = (w.convert(arith.BitcastOp, x, INTEGERS[bit_width(old.type)]) for x in pair)
    return w.select(w.compare("eq", *pair), op.values[1], old)


def _as_plain_access(w: Writer, op: low.UpdateOp) -> Sequence[SSAValue]:
    place, type = [op.array, op.offset], VALUE_TYPES[op.dtype]
    old = w.insert(low.ReadOp, place, [type] * op.width, element=op.element).results
    if op.width > 1:
        sums = [updated(w, op, *pair) for pair in zip(old, op.values, strict=True)]
        w.insert(low.WriteOp, [*place, *sums], element=op.element)
    elif op.writes:
        w.insert(low.WriteOp, [*place, _stored_value(w, op, old[0])], element=op.element)
    return old[: len(op.results)]


def through_bits(w: Writer, op: low.UpdateOp) -> Sequence[SSAValue]:
    """Emit an atomic as accesses to an unsigned integer, in a compare-and-swap loop if need be."""
    type, width = VALUE_TYPES[op.dtype], 8 * op.dtype.itemsize
    bits = INTEGERS[width]

    def to_bits(w: Writer, x: SSAValue) -> SSAValue:
        return w.resize(x, bits, False) if is_integer(type) else w.convert(arith.BitcastOp, x, bits)

    def from_bits(w: Writer, x: SSAValue) -> SSAValue:
        if type == i1:
            return w.compare("ne", x, 0)
        return x if is_integer(type) else w.convert(arith.BitcastOp, x, type)

    def atomic(w: Writer, kind: str, *words: SSAValue) -> Sequence[SSAValue]:
        operands, types = [op.array, op.offset, *words], [] if kind == "store" else [bits]
        properties = {"kind": StringAttr(kind), "element": StringAttr(f"uint{width}")}
        return w.insert(low.UpdateOp, operands, types, (), scope=op.scope, **properties).results

    # A true byte need not be 1, so a bool cannot be compared by its bits.
    direct = {"load": True, "store": True, "compare_exchange": type != i1, "exchange": width > 16}
    if direct.get(op.atomic_kind):
        words = [to_bits(w, x) for x in op.values]
        return [from_bits(w, x) for x in atomic(w, op.atomic_kind, *words)]

    def attempt(w: Writer, expected: SSAValue) -> list[SSAValue]:
        new = to_bits(w, _stored_value(w, op, from_bits(w, expected)))
        (seen,) = w.branch(
            w.compare("ne", new, expected),
            lambda w: atomic(w, "compare_exchange", expected, new),
            lambda _: [expected],
        ).results
        return [w.compare("ne", seen, expected), seen]

    loop = w.repeat(atomic(w, "load"), attempt, lambda _, seen: [seen])
    return [from_bits(w, loop.results[0])]
