"""The names through which threads work together: warps, blocks, clusters and the grid."""

import operator
from collections.abc import Callable, Hashable
from functools import partial, reduce
from typing import Any

import numpy as np
from xdsl.dialects import scf
from xdsl.dialects.builtin import UnitAttr, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from pumice.dialects import collectives, kernel
from pumice.dialects.types import Space, array_type
from pumice.frontend.builtins import atomics, ids
from pumice.frontend.values.compound import axes
from pumice.frontend.values.compound.aggregates import lift, numbers, with_numbers
from pumice.frontend.values.compound.arrays import as_array
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.layouts import flatten, join, layout_of, rebuild, types_of
from pumice.frontend.values.parts import pick
from pumice.frontend.values.scalars.arithmetic import choose, converted, operate
from pumice.frontend.values.scalars.conversions import as_index, cast, negate, truth, type_of
from pumice.frontend.values.scalars.value import Numeric, Value
from pumice.frontend.values.trace import Trace
from pumice.language import names
from pumice.language.dtypes import BOOL, INT64, KINDS, UINT64
from pumice.language.signature import INT, Scalar
from pumice.library import warps

_SUM_TYPES = {"bool": np.int32, "signed": np.int32, "unsigned": np.uint32, "float": np.float32}


def _statement(kind: type[Operation]) -> Callable[[Trace], None]:
    def handler(t: Trace) -> None:
        t.insert(kind)

    return handler


def _position(kind: type[collectives.Position]) -> Callable[[Trace], Value]:
    return lambda t: Value(t, t.insert(kind, (), [i64]).result, INT)


_lane = _position(collectives.LaneOp)


def _each_number(t: Trace, x: Traced, kind: type[Operation], *others: SSAValue) -> Traced:
    def moved(number: Numeric) -> Value:
        type = type_of(t, number)
        value = cast(t, number, type.dtype)
        return Value(t, t.insert(kind, [value, *others], [value.type]).results[0], type)

    return with_numbers(x := lift(t, x), map(moved, numbers(x)))


def _shuffle(t: Trace, x: Traced, name: str, amount: Traced) -> Traced:
    amount = as_index(t, amount, "a lane")
    lane = (
        operate(t, "bitwise_and", amount, t.warp_size - 1)
        if name == ""
        else operate(t, name, _lane(t), amount)
    )
    return _each_number(t, x, collectives.ShuffleOp, cast(t, lane, INT64))


def _ballot(t: Trace, condition: Traced) -> Value:
    bits = t.insert(collectives.BallotOp, [cast(t, truth(t, condition), BOOL)], [i64])
    return Value(t, bits.result, Scalar(UINT64))


def _match_any(t: Trace, x: Traced) -> Traced:
    def matches(number: Numeric) -> Traced:
        dtype = type_of(t, number).dtype
        key: Traced = Value(t, cast(t, number, dtype), Scalar(dtype))
        if KINDS[dtype] == "float":
            key = t.dispatch.inline(t, warps.key_of_float, [key], {})
        key = converted(t, key, Scalar(np.dtype(f"u{max(dtype.itemsize, 4)}")))
        mask = t.dispatch.inline(t, warps.match_any, [key], {})
        loop = next(op for op in reversed(t.block.ops) if isinstance(op, scf.ForOp))
        loop.attributes[collectives.MATCH_ANY] = UnitAttr()
        return mask

    masks = list(map(matches, numbers(lift(t, x))))
    return reduce(operator.and_, masks) if masks else _ballot(t, True)


def _uniform(t: Trace, x: Traced) -> Traced:
    first = _each_number(t, x, collectives.BroadcastOp)
    for own, agreed in zip(numbers(lift(t, x)), numbers(first), strict=True):
        same = (agreed == own) | ((agreed != agreed) & operate(t, "not_equal", own, own))
        axes.check(t, same, "the threads of this block do not agree on this value")
    return first


def _for_sum(t: Trace, x: Traced) -> Traced:
    def widened(number: Numeric) -> Numeric:
        dtype = type_of(t, number).dtype
        return (
            converted(t, number, Scalar(np.dtype(_SUM_TYPES[KINDS[dtype]])))
            if dtype.itemsize < 4
            else number
        )

    return with_numbers(x, map(widened, numbers(x)))


def _combine(
    t: Trace,
    kind: type[collectives.Combining],
    x: Traced,
    op: Traced,
    **properties: Attribute | None,
) -> Traced:
    """Write a reduction or a scan across threads, which combines values with the function `op`.

    As in a loop, the values get the promoted type of what goes in and what comes round.
    """
    x = _for_sum(t, lift(t, x)) if op is operator.add or op is np.add else lift(t, x)
    for number in numbers(x):
        type_of(t, number)
    layout = layout_of(t, x)
    while True:
        body = Block(arg_types=types_of(layout) * 2)
        with t.inside(body):
            arguments = iter(body.args)
            result = lift(
                t, t.invoke(op, rebuild(t, layout, arguments), rebuild(t, layout, arguments))
            )
            if (wider := join(t, layout, layout_of(t, result))) == layout:
                t.insert(collectives.YieldOp, flatten(t, result, layout))
                break
        t.discard(body)
        layout = wider
    made = t.insert(kind, flatten(t, x, layout), types_of(layout), [body], **properties)
    return rebuild(t, layout, iter(made.results))


def _reducer(kind: type[collectives.Combining], op: Traced) -> Callable[[Trace, Any], Any]:
    def handler(t: Trace, x: Traced) -> Traced:
        typed = type_of(t, next(numbers(x := lift(t, x))))
        result = _combine(t, kind, x, op)
        # NumPy's ufunc has made a Python number a typed one.
        return (
            with_numbers(result, (converted(t, n, typed) for n in numbers(result)))
            if typed.weak and op is not operator.add
            else result
        )

    return handler


def _scan(
    t: Trace, x: Traced, op: Traced, exclusive: Traced = False, init: Traced = None
) -> Traced:
    if not isinstance(exclusive, bool):
        raise t.error("not-constant", "`exclusive` must be a constant")
    if exclusive and init is None and op is not operator.add and op is not np.add:
        raise t.error("arguments", "an exclusive scan needs `init=`, for the first thread")
    scanned = _combine(t, collectives.ScanOp, x, op, exclusive=UnitAttr() if exclusive else None)
    result = scanned if init is None else t.invoke(op, lift(t, init), scanned)
    if not exclusive:
        return result
    index = partial(t.index, kernel.ThreadIdxOp)
    is_first = Value(t, t.or_(t.or_(index(0), index(1)), index(2)), INT) == 0
    return pick(
        t,
        is_first,
        with_numbers(scanned, (0 for _ in numbers(scanned))) if init is None else lift(t, init),
        result,
    )


def _in_block(t: Trace, array: Traced, rank: Traced) -> Traced:
    array, rank = as_array(t, array), as_index(t, rank, "a rank")
    if array_type(array.ssa).space != Space.SHARED or isinstance(
        array.ssa.owner, collectives.ClusterArrayOp
    ):
        raise t.error("type", "`pm.cluster.shared` takes one of this block's own shared arrays")
    exists = axes.is_inside(t, rank, size := _position(collectives.ClusterSizeOp)(t))
    axes.check(t, exists, "there is no rank {} in a cluster of {}", rank, size)
    operands = [array.ssa, cast(t, choose(t, exists, rank, 0), INT64)]
    return array.in_block(
        t.insert(collectives.ClusterArrayOp, operands, [array.ssa.type]).result, exists
    )


_REDUCTIONS = {"sum": operator.add, "min": np.minimum, "max": np.maximum}

HANDLERS: dict[Hashable, Callable[..., Any]] = {
    **atomics.HANDLERS,
    **ids.HANDLERS,
    names.barrier: _statement(collectives.BarrierOp),
    names.uniform: _uniform,
    names.warp.lane: _lane,
    names.warp.shuffle: lambda t, x, lane: _shuffle(t, x, "", lane),
    names.warp.shuffle_xor: lambda t, x, mask: _shuffle(t, x, "bitwise_xor", mask),
    names.warp.shuffle_up: lambda t, x, delta: _shuffle(t, x, "subtract", delta),
    names.warp.shuffle_down: lambda t, x, delta: _shuffle(t, x, "add", delta),
    names.warp.ballot: _ballot,
    names.warp.match_any: _match_any,
    names.warp.barrier: _statement(collectives.WarpBarrierOp),
    names.warp.any: lambda t, condition: truth(t, _ballot(t, condition)),
    names.warp.all: lambda t, condition: negate(t, _ballot(t, negate(t, condition))),
    **{
        getattr(names.warp, name): _reducer(collectives.WarpReduceOp, op)
        for name, op in _REDUCTIONS.items()
    },
    **{
        getattr(names.block, name): _reducer(collectives.ReduceOp, op)
        for name, op in _REDUCTIONS.items()
    },
    names.block.reduce: lambda t, x, op: _combine(t, collectives.ReduceOp, x, op),
    names.block.scan: _scan,
    names.grid.barrier: _statement(collectives.GridBarrierOp),
    names.cluster.size: _position(collectives.ClusterSizeOp),
    names.cluster.rank: _position(collectives.ClusterRankOp),
    names.cluster.barrier: _statement(collectives.ClusterBarrierOp),
    names.cluster.shared: _in_block,
}
