"""The numbers that enter and leave a stage, and records as the words that they travel in."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseArrayBase, StringAttr, UnitAttr, f32, f64, i32, i64
from xdsl.ir import Attribute, SSAValue

from pumice.dialects import graphics
from pumice.dialects.types import RecordType
from pumice.frontend.values.compound.aggregates import (
    Record,
    Vector,
    assemble,
    conform,
    lift,
    numbers,
)
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.conversions import cast
from pumice.frontend.values.scalars.value import Numeric, Value, describe, is_numeric, with_article
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes, records
from pumice.language.dtypes import FLOAT32, FLOAT64, INT32, INT64, DType
from pumice.language.signature import INT, Scalar
from pumice.language.stages import Kind, Stage


def require_stage(t: Trace, name: str, *kinds: Kind) -> Stage:
    """Return the stage that is being written, or raise unless it is of one of these kinds."""
    if t.stage is None or t.stage.kind not in kinds:
        here = with_article(f"{t.stage.kind} stage") if t.stage else "a kernel"
        those = " or ".join(filter(None, (", ".join(kinds[:-1]), kinds[-1])))
        help = f"use it in {with_article(those)} stage"
        raise t.error("wrong-stage", f"`graphics.{name}` has no meaning in {here}", help)
    return t.stage


def _port(port: str, at: Sequence[int]) -> dict[str, Any]:
    return {"port": StringAttr(port), "at": DenseArrayBase.from_list(i32, at) if at else None}


def read(t: Trace, port: str, *at: int, type: Attribute = f32) -> SSAValue:
    return t.insert(graphics.ReadOp, (), [type], **_port(port, at)).result


def write(t: Trace, port: str, value: SSAValue, *at: int) -> None:
    t.effects += 1
    t.insert(graphics.WriteOp, [value], (), **_port(port, at))


def write_all(t: Trace, port: str, values: Sequence[SSAValue], first: int = 0) -> None:
    for number, value in enumerate(values, first):
        write(t, port, value, number)


def as_float(t: Trace, value: SSAValue) -> Value:
    return Value(t, value, Scalar(FLOAT32))


def read_vector(t: Trace, port: str, length: int) -> Vector:
    return Vector(t, [as_float(t, read(t, port, n)) for n in range(length)])


def read_index(t: Trace, port: str) -> Value:
    return Value(t, t.resize(read(t, port, type=i32), i64, signed=False), INT)


def items(t: Trace, given: Traced, what: str, *lengths: int) -> list[Any]:
    """Return the numbers of a vector or a tuple, of one of these lengths.

    A number alone counts as 1.
    """
    given = lift(t, given)
    found = list(given) if isinstance(given, Vector | tuple) else [given]
    if len(found) not in lengths or not all(map(is_numeric, found)):
        wanted = " or ".join(map(str, lengths))
        seen = next((describe(x) for x in found if not is_numeric(x)), len(found))
        raise t.error("shape", f"{what} takes {wanted} real numbers, not {seen}")
    return found


def floats(t: Trace, given: Traced, what: str, length: int) -> list[SSAValue]:
    return [cast(t, x, FLOAT32) for x in items(t, given, what, length)]


def as_record(t: Trace, given: Traced, what: str) -> Record:
    if not isinstance(given, Record):
        help = "make a class with `@pm.struct`, and give one of those"
        raise t.error("interface", f"{what} must be a struct, not {describe(given)}", help)
    return given


def same_record(t: Trace, given: Traced, dtype: DType, what: str) -> Record:
    if records.spelling((record := as_record(t, given, what)).dtype) != records.spelling(dtype):
        found, wanted = records.spelling(record.dtype), records.spelling(dtype)
        raise t.error("interface", f"{what} is {found} here, and {wanted} elsewhere")
    return record


def declare_output(t: Trace, record: Record | None, what: str) -> None:
    """Note the kind of record that the stage hands on. It has one kind, or none."""
    kind = UnitAttr() if record is None else RecordType(record.dtype)
    earlier = t.function.attributes.setdefault(graphics.GIVES, kind)
    if isinstance(earlier, RecordType):
        same_record(t, record, earlier.data, what)
    elif record is not None:
        raise t.error("interface", f"{what} is a struct here, and is left out elsewhere")


def word_count(dtype: DType) -> int:
    return sum(-(-part.itemsize // 4) for _, part, _ in records.leaves(dtype))


def check_size(t: Trace, dtype: DType, limit: int, what: str) -> None:
    if (count := word_count(dtype)) > limit:
        message = f"{what} takes {count} words of 32 bits, and the limit is {limit}"
        raise t.error("too-large", message, "hand on an index, and read the rest from an array")


def _to_words(t: Trace, x: Numeric, dtype: DType) -> list[SSAValue]:
    is_float = dtypes.is_float(dtype)
    if dtype.itemsize <= 4:
        word = cast(t, x, FLOAT32 if is_float else INT32)
        return [t.convert(arith.BitcastOp, word, i32) if is_float else word]
    bits = t.convert(arith.BitcastOp, cast(t, x, dtype), i64) if is_float else cast(t, x, INT64)
    return [t.resize(bits, i32), t.resize(t.apply(arith.ShRUIOp, bits, 32), i32)]


def _from_words(t: Trace, words: Iterator[SSAValue], dtype: DType) -> Value:
    bits, is_float = next(words), dtypes.is_float(dtype)
    if is_wide := dtype.itemsize > 4:
        high = t.apply(arith.ShLIOp, t.resize(next(words), i64), 32)
        bits = t.or_(t.resize(bits, i64, signed=False), high)
    if is_float:
        bits = t.convert(arith.BitcastOp, bits, f64 if is_wide else f32)
    return Value(t, bits, Scalar(((INT32, INT64), (FLOAT32, FLOAT64))[is_float][is_wide]))


def smooth_parts(t: Trace, dtype: DType, flat: Collection[str]) -> list[bool]:
    """Return, for each number of a record, whether it is interpolated."""
    if unknown := set(flat) - set(dtype.names or ()):
        message = f"`flat=` names `{min(unknown)}`, which is no field of {records.spelling(dtype)}"
        raise t.error("interface", message)
    smooth: list[bool] = []
    for name, (field, _) in records.fields(dtype).items():
        for _, part, _ in records.leaves(field):
            smooth.append(dtypes.is_float(part) and name not in flat)
            if smooth[-1] and part == FLOAT64:
                help = "make it float32, or name it in the pipeline's `flat=`"
                raise t.error("interface", f"`{name}` is too wide to be interpolated", help)
    return smooth


def pack(
    t: Trace, record: Record, smooth: Sequence[bool] = ()
) -> tuple[list[SSAValue], list[SSAValue]]:
    """Split a record into the floats that are `smooth`, and the 32-bit words of all else."""
    interpolated: list[SSAValue] = []
    words: list[SSAValue] = []
    parts = zip(numbers(record), records.leaves(record.dtype), strict=True)
    for position, (x, (_, dtype, _)) in enumerate(parts):
        if smooth and smooth[position]:
            interpolated.append(cast(t, x, FLOAT32))
        else:
            words += _to_words(t, x, dtype)
    return interpolated, words


def unpack(
    t: Trace,
    dtype: DType,
    words: Sequence[SSAValue],
    interpolated: Sequence[SSAValue] = (),
    smooth: Sequence[bool] = (),
) -> Record:
    rest, blended = iter(words), iter(interpolated)
    parts = [
        as_float(t, next(blended)) if smooth and smooth[n] else _from_words(t, rest, part)
        for n, (_, part, _) in enumerate(records.leaves(dtype))
    ]
    return conform(t, assemble(t, dtype, iter(parts)), dtype)


def read_record(t: Trace, dtype: DType, port: str, *at: int, first: int = 0) -> Record:
    count = word_count(dtype)
    return unpack(t, dtype, [read(t, port, *at, first + n, type=i32) for n in range(count)])


POSITION_ALONE = np.dtype([("position", FLOAT32, (4,))])
"""What a stage gives if it returns a bare vector."""
