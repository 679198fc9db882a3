"""The functions that concern other work items: indices, memory, atomics and collectives."""

import math
import operator
from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from pumice.debug.functions.atomics import ATOMICS
from pumice.debug.functions.numeric import element_type
from pumice.debug.machine import Combine, Group, Handler, Machine
from pumice.debug.operations import access
from pumice.debug.operations.operators import truth
from pumice.debug.operations.views import item_type
from pumice.debug.values.kinds import Record, Vector, map_parts
from pumice.debug.values.memory import Array, Space
from pumice.debug.values.numbers import as_index, summed
from pumice.language import names

Op = Callable[[Any, Any], Any]

_DISTANCES = (1, 2, 4, 8, 16, 32)
_ADDITIONS = (operator.add, np.add)


def _global_ids(m: Machine, ndim: Any = None) -> tuple[int, ...]:
    position = m.position
    if m.launch.size:
        return position.global_id
    parts = zip(position.block_idx, m.launch.block, position.thread_idx, strict=True)
    ids = names.Ids(*(block * size + thread for block, size, thread in parts))
    return ids if ndim is None else ids[:ndim]


def ids_to_unpack(value: Any, count: int | None) -> Any:
    """Return `value`, or the first `count` of it if it is the ids of a launch by blocks."""
    return value[:count] if type(value) is names.Ids else value


def _global_size(m: Machine, axis: Any = 0) -> int:
    return (m.launch.size or (m.launch.grid[0] * m.launch.block[0],))[axis]


def _shape(shape: Any) -> tuple[int, ...]:
    return tuple(map(int, shape if isinstance(shape, tuple) else (shape,)))


def _shared_of(m: Machine, array: Array, rank: Any) -> Array:
    if array.memory is None:
        return array
    size, rank = math.prod(m.launch.cluster), as_index(rank, "a rank")
    if rank not in range(size) and not m.is_inferring:
        m.fault("index", f"there is no rank {rank} in a cluster of {size}")
        return replace(array, memory=None)
    return replace(array, memory=m.shared_of(array.memory, rank))


# Collectives


def _each_number(change: Callable[[Any], Any], x: Any) -> Any:
    def part(x: Any) -> Any:
        return x if isinstance(x, Record) else x.map(change) if isinstance(x, Vector) else change(x)

    return map_parts(part, x)


def _numbers(x: Any) -> list[Any]:
    if isinstance(x, Record):
        x = tuple(x.record_fields.values())
    if isinstance(x, Vector | tuple):
        return [number for k in range(len(x)) for number in _numbers(x[k])]
    return [x.real, x.imag] if np.iscomplexobj(x) else [x]


def _to_all(result: Callable[[list[Any]], Any]) -> Combine:
    return lambda values: [result(values)] * len(values)


def _shuffle(source: Callable[[int, int], int]) -> Callable[[Machine, Any, Any], Any]:
    def combine(offers: list[Any]) -> list[Any]:
        sources = (source(lane, n) for lane, (_, n) in enumerate(offers))
        return [offers[k if 0 <= k < len(offers) else lane][0] for lane, k in enumerate(sources)]

    def handler(m: Machine, x: Any, n: Any) -> Any:
        x = _each_number(lambda number: m.numbers.cast(number, m.numbers.type_of(number)), x)
        return m.rendezvous("warp", (x, as_index(n, "a lane")), combine)

    return handler


def _vote(result: Callable[[list[bool]], Any]) -> Handler:
    return lambda m, condition: m.rendezvous("warp", truth(condition), _to_all(result))


def _agree(a: Any, b: Any) -> bool:
    """Return whether two values are equal in each number, or have a NaN there."""
    pairs = zip(_numbers(a), _numbers(b), strict=True)
    return all(x == y or (x != x and y != y) for x, y in pairs)


def _match_any(m: Machine, x: Any) -> Any:
    def masks(values: list[Any]) -> list[Any]:
        return [np.uint64(sum(_agree(x, y) << k for k, y in enumerate(values))) for x in values]

    return m.rendezvous("warp", x, masks)


def _uniform(m: Machine, x: Any) -> Any:
    def combine(values: list[Any]) -> list[Any]:
        if not all(_agree(values[0], other) for other in values[1:]):
            m.fault("uniform", "the threads of this block do not agree on this value")
        return [values[0]] * len(values)

    return m.rendezvous("block", x, combine)


def _warps(m: Machine, values: list[Any]) -> list[list[Any]]:
    size = m.launch.warp_size
    return [values[start : start + size] for start in range(0, len(values), size)]


def _reduce_all(m: Machine, op: Op, values: list[Any]) -> Any:
    """Reduce a group's values in the language's fixed order, which decides how floats round."""
    totals = []
    for lanes in _warps(m, values):
        for distance in _DISTANCES:
            for lane in range(0, len(lanes) - distance, 2 * distance):
                lanes[lane] = op(lanes[lane], lanes[lane + distance])
        totals.append(lanes[0])
    return list(accumulate(totals, op))[-1]


def _scan_all(m: Machine, op: Op, values: list[Any]) -> list[Any]:
    results: list[Any] = []
    earlier = None
    for lanes in _warps(m, values):
        for distance in _DISTANCES:
            lanes = [*lanes[:distance], *map(op, lanes, lanes[distance:])]
        results += lanes if earlier is None else [op(earlier, x) for x in lanes]
        earlier = results[-1]
    return results


def _widened(m: Machine, x: Any) -> Any:
    return _each_number(lambda number: m.numbers.cast(number, summed(m.numbers.type_of(number))), x)


def _operation(m: Machine, op: Any) -> Op:
    def combine(a: Any, b: Any) -> Any:
        if op in (*_ADDITIONS, np.minimum, np.maximum) and isinstance(a, tuple):
            return tuple(map(combine, a, b))
        return m.invoke(op, a, b)

    return combine


def _reduce(m: Machine, group: Group, x: Any, op: Any) -> Any:
    combine = _operation(m, op)
    x = m.widen_for(combine, _widened(m, x) if op in _ADDITIONS else x)

    def closed(a: Any, b: Any) -> Any:
        return m.widen_for(combine, combine(a, b))

    return m.rendezvous(group, x, _to_all(lambda values: _reduce_all(m, closed, values)))


def _extreme(group: Group, ufunc: np.ufunc) -> Handler:
    """Make the handler of a collective `min` or `max`, which keeps even a weak type of `x`."""

    def better(m: Machine, a: Any, b: Any) -> Any:
        if isinstance(a, tuple | Vector):
            items = tuple(better(m, a[k], b[k]) for k in range(len(a)))
            return items if isinstance(a, tuple) else Vector(items)
        return m.numbers.cast(m.numbers.operate(ufunc, a, b, as_ufunc=True), m.numbers.type_of(a))

    def handler(m: Machine, x: Any) -> Any:
        combine = _to_all(lambda values: _reduce_all(m, lambda a, b: better(m, a, b), values))
        return m.rendezvous(group, better(m, x, x), combine)

    return handler


def _scan(m: Machine, x: Any, op: Any, exclusive: Any = False, init: Any = None) -> Any:
    combine, given = _operation(m, op), () if init is None else (init,)
    x = m.widen_for(combine, _widened(m, x) if op in _ADDITIONS else x, *given)
    first = access.zero_like(x) if init is None else m.widen_for(combine, init, x)

    def closed(a: Any, b: Any) -> Any:
        return m.widen_for(combine, combine(a, b), x)

    def scan(values: list[Any]) -> list[Any]:
        results = _scan_all(m, closed, values)
        return [None, *results[:-1]] if exclusive else results

    result = m.rendezvous("block", x, scan)
    return first if result is None else result if init is None else closed(first, result)


ANYWHERE: dict[Hashable, Handler] = {
    names.global_id: lambda m, axis=0: m.position.global_id[axis],
    names.global_ids: _global_ids,
    names.global_size: _global_size,
    names.local: lambda m, shape, dtype: m.new_array(
        Space.LOCAL, item_type(m, dtype), _shape(shape)
    ),
    names.fence: lambda m, scope="device": m.fence(scope),
    **ATOMICS,
}

IN_BLOCKS: dict[Hashable, Handler] = {
    names.shared: lambda m, shape, dtype: m.shared(item_type(m, dtype), _shape(shape)),
    names.dynamic_shared: lambda m, dtype: m.shared(element_type(m, dtype), None),
    names.barrier: lambda m: m.barrier("block"),
    names.uniform: _uniform,
    names.warp.lane: lambda m: m.position.thread_rank % m.launch.warp_size,
    names.warp.shuffle: lambda m, x, lane: _shuffle(lambda _, n: n % m.launch.warp_size)(
        m, x, lane
    ),
    names.warp.shuffle_xor: lambda m, x, mask: _shuffle(operator.xor)(m, x, mask),
    names.warp.shuffle_up: lambda m, x, delta: _shuffle(operator.sub)(m, x, delta),
    names.warp.shuffle_down: lambda m, x, delta: _shuffle(operator.add)(m, x, delta),
    names.warp.ballot: _vote(lambda votes: np.uint64(sum(x << k for k, x in enumerate(votes)))),
    names.warp.match_any: _match_any,
    names.warp.barrier: lambda m: m.barrier("warp"),
    names.warp.any: _vote(any),
    names.warp.all: _vote(all),
    names.warp.sum: lambda m, x: _reduce(m, "warp", x, operator.add),
    names.warp.min: _extreme("warp", np.minimum),
    names.warp.max: _extreme("warp", np.maximum),
    names.block.sum: lambda m, x: _reduce(m, "block", x, operator.add),
    names.block.min: _extreme("block", np.minimum),
    names.block.max: _extreme("block", np.maximum),
    names.block.reduce: lambda m, x, op: _reduce(m, "block", x, op),
    names.block.scan: _scan,
    names.grid.barrier: lambda m: m.barrier("grid"),
    names.cluster.size: lambda m: math.prod(m.launch.cluster),
    names.cluster.rank: lambda m: m.position.block_rank,
    names.cluster.barrier: lambda m: m.barrier("cluster"),
    names.cluster.shared: _shared_of,
}
"""These have no meaning in a launch by size."""
