"""Maps and reductions for the debug device, which runs a kernel's Python and takes no IR."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pumice.array.core import copying
from pumice.array.core.base import A, BaseArray
from pumice.array.core.operands import axes_of
from pumice.array.kernels.elements import work_item
from pumice.array.kernels.variadic import with_arguments
from pumice.array.programs.nodes import Places


def _each(arguments: Any, function: Any, are_arrays: Any) -> None:
    out, *operands = arguments
    index = work_item(out.ndim)
    out[index] = function(*tuple(x[index] if are_arrays[n] else x for n, x in enumerate(operands)))


def apply(out: BaseArray[Any], function: Callable[..., Any], operands: Sequence[Any]) -> None:
    shape = out.shape or (1,)

    def broadcast(x: Any) -> Any:
        if isinstance(x, Places):
            offsets = np.tensordot(np.array(x.steps, np.int64), np.indices(x.shape), 1)
            copying.assign(x := out.new(x.spec.dtype, x.shape), np.asarray(offsets))
        if not isinstance(x, BaseArray):
            return x
        return x.subview(0, shape, [axis.steps[0] for axis in axes_of(shape, [x])])

    given = [broadcast(x) for x in (out, *operands)]
    are_arrays = tuple(isinstance(x, BaseArray) for x in given[1:])
    with_arguments(_each, len(given)).over(shape)((function, are_arrays), *given)


def reduce(op: Callable[..., Any], items: BaseArray[A], along: Sequence[int]) -> A:
    """Combine each item with its neighbour, until one is left of each row."""
    order = [*(n for n in range(items.ndim) if n not in along), *along]
    rows = copying.clone(items.view_like(items.model().transpose(order)))
    length = int(np.prod([items.shape[n] for n in along]))
    rows = rows.dense_view((items.size // length, length))
    while (length := rows.shape[1]) > 1:
        earlier, rows = rows, rows.new(rows.dtype, (rows.shape[0], (length + 1) // 2))
        apply(rows[:, : length // 2], op, [earlier[:, 0 : length - 1 : 2], earlier[:, 1::2]])
        if length % 2:
            copying.assign(rows[:, -1], earlier[:, -1])
    return rows
