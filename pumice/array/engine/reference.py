"""Maps and reductions for the debug device, which runs a kernel's Python and takes no IR."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pumice.array.core import copying
from pumice.array.core.base import A, BaseArray
from pumice.array.core.operands import axes_of
from pumice.array.kernels.elements import work_item
from pumice.array.programs.nodes import Places
from pumice.jit.kernel import kernel
from pumice.language.signature import Const


@kernel
def _each(
    out: Any, operands: tuple[Any, ...], function: Const[Any], are_arrays: Const[Any]
) -> None:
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

    given = tuple(map(broadcast, operands))
    are_arrays = tuple(isinstance(x, BaseArray) for x in given)
    _each.over(shape)(broadcast(out), given, function, are_arrays)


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
