"""`map`, `mapreduce` and `scan`: whole-array operations of plain Python functions."""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from pumice.array.core import deferral
from pumice.array.core.base import A, BaseArray
from pumice.array.core.operands import axis_number, common_device
from pumice.array.core.plans import planned, require
from pumice.array.core.promotion import promote, type_of
from pumice.array.engine import mapping, scanning
from pumice.array.engine.numbers import converted
from pumice.array.engine.reducing import Finish, reduce
from pumice.language.captures import Captures
from pumice.language.dtypes import (
    FLOAT32,
    INT64,
    KINDS,
    UINT64,
    DType,
    as_numpy_operand,
    integer_range,
)
from pumice.language.errors import Misuse
from pumice.language.python.forking import no_fork
from pumice.language.signature import Fixed

Function = Callable[..., Any]

_MAX_KNOWN = 1024
_known: dict[Hashable, tuple[DType, Captures]] = {}


def _type_of(x: Any) -> DType | type:
    if isinstance(x, BaseArray | np.generic):
        return x.dtype
    if type(x) not in (bool, int, float, complex):
        raise TypeError(f"an operand must be a `pm.Array` or a number, not a {type(x).__name__}")
    if type(x) is int and x not in integer_range(INT64):
        raise Misuse(f"the operand {x} does not fit int64: give it a type, as in `pm.uint64(...)`")
    return type(x)


def _result_of(function: Function, types: Sequence[DType | type]) -> DType:
    key = function, *((isinstance(x, type), x) for x in types)
    if (found := _known.get(key)) is None or not found[1].current():
        if len(_known) >= _MAX_KNOWN:
            _known.clear()
        with no_fork():
            from pumice.frontend.inference import result_dtype  # which imports xDSL

            captures = Captures()
            found = _known[key] = result_dtype(function, types, captures), captures
    if recorder := deferral.thread.recorder:  # It may compile the function after they change.
        recorder.captured[Fixed(function)] = found[1]
    require(found[1].current)
    return found[0]


def sum_types(dtype: DType) -> tuple[DType, DType]:
    """Return the dtype in which a sum or product is computed, and NumPy's for its result."""
    kind = KINDS.get(dtype)
    if kind in ("bool", "signed", "unsigned"):
        wide = UINT64 if kind == "unsigned" else INT64
        return wide, wide
    return FLOAT32 if kind == "float" and dtype.itemsize < 4 else dtype, dtype


def _combined(op: Function, dtype: DType) -> tuple[DType, DType]:
    if any(op is known for known in (operator.add, operator.mul, np.add, np.multiply)):
        if not dtype.names:
            return sum_types(dtype)
    for _ in range(len(KINDS)):
        if (following := _result_of(op, (dtype, dtype))) == dtype:
            return dtype, dtype
        if following.names or dtype.names:
            break
        if (wider := np.promote_types(dtype, following)) == dtype:
            return dtype, dtype
        dtype = wider
    raise TypeError(f"the function that combines values must return their type, which is {dtype}")


@planned(numbers=["arrays"])
def map(f: Function, /, *arrays: BaseArray[A] | object) -> A:
    """`f` of the elements of some arrays, which broadcast. An operand may also be a number."""
    common_device(arrays := tuple(as_numpy_operand(x) for x in arrays))
    return mapping.apply(f, _result_of(f, [_type_of(x) for x in arrays]), *arrays)


@planned(numbers=["arrays"])
def mapreduce(
    f: Function,
    op: Function,
    /,
    *arrays: BaseArray[A] | object,
    axis: int | tuple[int, ...] | None = None,
    init: Any = None,
    keepdims: bool = False,
) -> A:
    """What `f` gives for the elements, combined in row-major order by `op`, with no temporary.

    `op` must be associative. `init` comes first, and is the result where there are no elements.
    """
    common_device(arrays := tuple(as_numpy_operand(x) for x in arrays))
    working, result = _combined(op, _result_of(f, [_type_of(x) for x in arrays]))
    if init is None:
        empty = {operator.add: 0, np.add: 0, operator.mul: 1, np.multiply: 1}.get(op)
        return reduce(f, op, working, arrays, axis, keepdims, empty, finish=Finish(result))
    if not working.names:
        working, result = (promote([x, type_of(init)]) for x in (working, result))
    first = np.asarray(init, working)[()]
    has_items = all(x.size for x in arrays if isinstance(x, BaseArray))
    total = reduce(f, op, working, arrays, axis, keepdims, first)
    return mapping.apply(op, result, first, total) if has_items else converted(total, result)


@planned
def scan(op: Function, x: BaseArray[A], /, *, axis: int | None = None) -> A:
    """Each element combined with all before it along an axis by `op`, which must be associative."""
    common_device([x])
    if axis is None and x.ndim != 1:
        raise ValueError(f"an array of shape {x.shape} needs an `axis`")
    working, result = _combined(op, x.dtype)
    return converted(scanning.scan(op, working, x, axis_number(axis or 0, x.ndim)), result)
