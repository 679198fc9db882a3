"""Reductions over any axes, each with what comes before and after it in the same kernels.

No thread adds up many items in a row, so a sum is about as accurate as NumPy's pairwise one. The
order depends only on how the operands lie in memory, so a call repeats its bits.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pumice.array.core import deferral
from pumice.array.core.base import A, BaseArray, class_of
from pumice.array.core.operands import axis_numbers, unchanged
from pumice.array.engine import reference
from pumice.array.engine.mapping import HERE, apply, computed, place_of
from pumice.array.programs.nodes import Node, places_along
from pumice.language.dtypes import DType

Function = Callable[..., Any]


@dataclass(frozen=True)
class Finish:
    """What becomes of each total: `function(total, *numbers)`, cast to `dtype`."""

    dtype: DType
    function: Function = unchanged
    numbers: tuple[Any, ...] = ()


def reduce(
    function: Function,
    op: Function,
    dtype: DType,
    operands: Sequence[BaseArray[A] | object],
    axis: Any = None,
    keepdims: bool = False,
    empty: Any = None,
    numbered: bool = False,
    finish: Finish | None = None,
) -> A:
    """Combine with `op`, which is associative, what `function` gives for the operands' elements.

    Every value is cast to `dtype`. `empty` is the total where there are no elements. If they are
    `numbered`, `function` also gets their place among those that are reduced, in row-major order.
    """
    (device, shape), array_class = place_of(operands), class_of(operands)
    along = tuple(sorted(axis_numbers(axis, len(shape))))
    lengths = tuple(
        1 if n in along else x for n, x in enumerate(shape) if keepdims or n not in along
    )
    if empty is None and not all(shape[n] for n in along):
        raise ValueError(f"there is no result for no elements, along axis {axis} of shape {shape}")
    finish = None if finish == Finish(dtype) else finish
    if numbered:
        operands = [*operands, places_along(shape, along)]
    if 0 in shape:
        totals = array_class.allocate(device, dtype, lengths, device.current_timeline.get())
        totals = apply(_last, dtype, totals, np.array(empty, dtype)[()]) if totals.size else totals
    elif (recorder := deferral.thread.recorder) and recorder.takes(device, shape, operands):
        totals = recorder.reduce(function, op, dtype, shape, operands, along, lengths)
    elif device.driver.properties.interprets:
        items = array_class.allocate(device, dtype, shape, device.current_timeline.get())
        reference.apply(items, function, operands)
        totals = reference.reduce(op, items, along).dense_view(lengths)
    else:
        items = Node(function, dtype, shape, operands, HERE)
        node = Node(op, dtype, lengths, [items.whole(device)], HERE, along)
        if finish:
            given = [node.whole(device), *finish.numbers]
            node = Node(finish.function, finish.dtype, lengths, given, HERE)
        return computed("reduce", node, array_class, device)
    return apply(finish.function, finish.dtype, totals, *finish.numbers) if finish else totals


def _last(*values: Any) -> Any:
    return values[-1]
