"""LLVM instructions for accesses, of scalars and of vectors. A bool is stored as a byte."""

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from pumice.codegen.cpu.body import Body, suffix, type_name
from pumice.dialects import lanes, low
from pumice.dialects.lanes import length_of
from pumice.dialects.types import VALUE_TYPES
from pumice.language.dtypes import BOOL

_BITCAST = arith.BitcastOp.name
_ATOMICS = {("add", "f"): "fadd", ("min", "u"): "umin", ("max", "u"): "umax"}


def access(body: Body, op: low.FlatAccess) -> None:
    element = "i8" if op.dtype == BOOL else type_name(VALUE_TYPES[op.dtype])
    is_vector = isinstance(op, lanes.VectorAccess)
    # An inactive lane's place may be outside the array.
    inbounds = "" if is_vector and op.mask else "inbounds "
    place = body.value(
        f"getelementptr {inbounds}{element}, {body.typed(op.array)}, {body.typed(op.offset)}"
    )
    stored = [_to_memory(body, value) for value in op.values]
    if isinstance(op, low.UpdateOp):
        loaded = _atomic(body, op, f"ptr {place}", element, stored)
    elif is_vector:
        loaded = _vector(body, op, place, element, stored)
    else:
        loaded = _neighbours(body, op, place, element, stored)
    for result, name in zip(op.results, loaded, strict=True):
        if op.dtype == BOOL:
            bytes = type_name(result.type).replace("i1", "i8")
            name = body.value(f"icmp ne {bytes} {name}, zeroinitializer")
        body.names[result] = name


def _to_memory(body: Body, value: SSAValue) -> str:
    if type_name(lanes.element_of(value.type)) != "i1":
        return body.names[value]
    return body.value(f"zext {body.typed(value)} to {type_name(value.type).replace('i1', 'i8')}")


def _neighbours(
    body: Body, op: low.FlatAccess, place: str, element: str, stored: list[str]
) -> list[str]:
    whole = element if op.width == 1 else f"<{op.width} x {element}>"
    aligned = 1 if low.UNALIGNED in op.attributes else op.width
    where = f"ptr {place}, align {aligned * op.dtype.itemsize}"
    if op.reads:
        loaded = body.value(f"load {whole}, {where}", op.results[0].name_hint)
        if op.width == 1:
            return [loaded]
        return [body.value(f"extractelement {whole} {loaded}, i32 {k}") for k in range(op.width)]
    packed = stored[0] if op.width == 1 else "poison"
    for k, value in enumerate(stored if op.width > 1 else ()):
        packed = body.value(f"insertelement {whole} {packed}, {element} {value}, i32 {k}")
    body.line(f"store {whole} {packed}, {where}")
    return []


def _vector(
    body: Body, op: lanes.VectorAccess, place: str, element: str, stored: list[str]
) -> list[str]:
    length, size, is_run = (
        length_of(op.vector.type),
        op.dtype.itemsize,
        not length_of(op.offset.type),
    )
    whole, pointer = f"<{length} x {element}>", "ptr" if is_run else f"<{length} x ptr>"
    if is_run and not op.mask:
        verb = f"load {whole}" if op.reads else f"store {whole} {stored[0]}"
        instruction = f"{verb}, ptr {place}, align {size}"
    else:
        verb = (("scatter", "gather"), ("store", "load"))[is_run][op.reads]
        function = f"llvm.masked.{verb}.{suffix(whole)}.{suffix(pointer)}"
        mask = body.names[op.mask] if op.mask else "splat (i1 true)"
        may_fold = is_run and op.reads and "avx512f" in body.processor.features
        if may_fold and _is_shuffled(op.vector):
            mask = _disguised(body, mask, length or 1)
        where = [(pointer, place), ("i32", str(size)), (f"<{length} x i1>", mask)]
        if op.reads:
            instruction = body.call(whole, function, [*where, (whole, "zeroinitializer")])
        else:
            instruction = body.call("void", function, [(whole, stored[0]), *where])
    if op.reads:
        return [body.value(instruction, op.vector.name_hint)]
    body.line(instruction)
    return []


def _is_shuffled(vector: SSAValue) -> bool:
    users = [use.operation for use in vector.uses]
    bitcasts = (x for x in users if type(x) is lanes.MapOp and x.operation.data == _BITCAST)
    return lanes.ShuffleOp in map(type, users) or any(_is_shuffled(x.results[0]) for x in bitcasts)


def _disguised(body: Body, mask: str, length: int) -> str:
    """Return a mask that is equal to another, although LLVM cannot tell.

    LLVM 22 may fold a masked load into a shuffle under the same mask. That instruction reads the
    inactive lanes too, which can lie past the end of the memory.
    """
    grid = body.value("load volatile i64, ptr %.share")
    always = body.splat("i1", body.value(f"icmp ne i64 {grid}, 0"), length)
    return body.value(f"and <{length} x i1> {mask}, {always}")


def _atomic(body: Body, op: low.UpdateOp, place: str, type: str, stored: list[str]) -> list[str]:
    kind, values = op.atomic_kind, ", ".join(f"{type} {value}" for value in stored)
    relaxed = f"monotonic, align {op.dtype.itemsize}"
    if kind == "store":
        body.line(f"store atomic {values}, {place} {relaxed}")
        return []
    if kind == "load":
        return [body.value(f"load atomic {type}, {place} {relaxed}")]
    if kind == "compare_exchange":
        pair = body.value(f"cmpxchg {place}, {values} monotonic {relaxed}")
        return [body.value(f"extractvalue {{{type}, i1}} {pair}, 0")]
    name = _ATOMICS.get((kind, op.dtype.kind), kind.replace("exchange", "xchg"))
    return [body.value(f"atomicrmw {name} {place}, {values} {relaxed}")]
