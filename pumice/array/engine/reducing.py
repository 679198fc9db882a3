"""Reductions over any axes. Long rows are cut into pieces, whose totals are reduced in turn.

No thread adds up many items in a row, so a sum is about as accurate as NumPy's pairwise one. The
order depends only on how the operands lie in memory, so a call repeats its bits.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pumice.array.core import deferral, host_copies
from pumice.array.core.base import A, BaseArray, class_of
from pumice.array.engine import operands as shapes
from pumice.array.engine import rows
from pumice.array.engine.mapping import apply, kinds_of, place_of
from pumice.array.engine.operands import Shape, caster, unchanged
from pumice.array.kernels.variadic import launcher_for_rows
from pumice.language.dtypes import DType
from pumice.language.signature import Fixed
from pumice.plan import schedules
from pumice.plan.schedules import Schedule
from pumice.runtime.device import Device
from pumice.runtime.views.view import Layout, layout_of

Function = Callable[..., Any]


class _Round(NamedTuple):
    """One launch of a reduction, which leaves its results or else the totals of pieces."""

    launch: Callable[..., None]
    settings: tuple[Any, ...]
    operands: Sequence[Layout | None]
    lengths: Shape
    result: Layout
    """The kept axes, merged, and an axis for the pieces if there are any."""
    pieces_axis: int
    is_last: bool
    schedule: Schedule


def reduce(
    function: Function,
    op: Function,
    dtype: DType,
    operands: Sequence[BaseArray[A] | object],
    axis: Any = None,
    keepdims: bool = False,
    empty: Any = None,
    numbered: bool = False,
) -> A:
    """Combine with `op`, which is associative, what `function` gives for the operands' elements.

    Every value is cast to `dtype`. `empty` is the result where there are no elements. If they are
    `numbered`, `function` also gets their place among those that are reduced, in row-major order.
    """
    (device, shape), array_class = place_of(operands), class_of(operands)
    timeline = device.current_timeline.get()
    numbers = tuple(sorted(shapes.axis_numbers(axis, len(shape))))
    lengths = tuple(
        1 if n in numbers else x for n, x in enumerate(shape) if keepdims or n not in numbers
    )
    if empty is None and not all(shape[n] for n in numbers):
        raise ValueError(f"there is no result for no elements, along axis {axis} of shape {shape}")
    if 0 in shape:
        result = array_class.allocate(device, dtype, lengths, timeline)
        return apply(_last, dtype, result, empty) if result.size else result
    recorder = None if numbered else deferral.thread.recorder
    if recorder and recorder.takes(device, shape, operands):
        return recorder.reduce(function, op, dtype, shape, operands, numbers, lengths)
    host_copy = None if lengths else host_copies.new(array_class, device, dtype)
    earlier = None
    while True:
        functions, kinds = Fixed((function, op)), kinds_of(operands)
        plan = _plan(
            functions,
            dtype,
            device,
            shape,
            kinds,
            numbers,
            numbered,
            host_copy is not None,
            earlier,
        )
        out_shape = lengths if plan.is_last else plan.result.shape
        out = array_class.allocate(device, dtype, out_shape, timeline)
        outputs = [out, host_copy] if plan.is_last and host_copy is not None else [out]
        arrays = shapes.viewed(
            [*outputs, *operands], [*[plan.result] * len(outputs), *plan.operands]
        )
        plan.launch(plan.settings, *arrays, *plan.lengths)
        if plan.is_last:
            return host_copies.attach(out, host_copy)
        function, operands, numbered = unchanged, arrays[:1], False
        earlier = plan.schedule
        shape, numbers = plan.result.shape, (plan.pieces_axis,)


def _last(*values: Any) -> Any:
    return values[-1]


@functools.lru_cache(maxsize=1024)
def _plan(
    functions: Fixed,
    dtype: DType,
    device: Device,
    shape: Shape,
    kinds: Sequence[Layout | None],
    numbers: tuple[int, ...],
    numbered: bool,
    has_host_copy: bool,
    earlier: Schedule | None,
) -> _Round:
    """Plan one round of a reduction. `earlier` is the schedule of the round before, if any."""
    (function, op), axes = functions.value, shapes.axes_in(shape, kinds)
    along, in_order = [axes[n] for n in numbers], rows.needs_order(op)
    if not (in_order or numbered):
        along.sort(key=rows.closeness, reverse=True)
    kept = shapes.merged([axis for n, axis in enumerate(axes) if n not in numbers])
    along = shapes.at_least_one(shapes.merged(along), len(kinds))
    starts = [x and (x.spec.dtype, x.misalignment) for x in kinds]
    known = rows.describe(kept, along, starts, in_order)
    has_lanes = device.driver.properties.has_lanes
    schedule = schedules.schedule(known, schedules.piece_of(known, has_lanes), has_lanes)

    outer, length = shapes.lengths(kept), shapes.size(along)
    is_last = not schedule.piece
    if earlier and is_last and not has_host_copy and length <= earlier.piece:
        if schedule._replace(piece=earlier.piece) == earlier:
            # A row of one piece gives the same bits, and all rounds of a sum then share a kernel.
            schedule = earlier
    layouts, operands = shapes.narrowed(kinds, [*kept, *along])
    # Neighbouring blocks, or work items, should write neighbouring totals.
    pieces_axis = len(kept) if schedule.threads else 0
    own, result_shape = [*range(len(kept))], [*outer]
    if schedule.piece:
        own.insert(pieces_axis, len(kept) + len(along))
        result_shape.insert(pieces_axis, -(-length // schedule.piece))
    outputs = ((tuple(own), _last),) * (2 if has_host_copy and not schedule.piece else 1)
    work = len(kept), outputs, operands, ((function, op, caster(dtype)),), numbered
    lengths = shapes.lengths([*kept, *along])
    launch = launcher_for_rows(schedule, len(outputs) + len(kinds) + len(lengths), outer, length)
    result = layout_of(device, dtype, tuple(result_shape), None, 0, True)
    settings = work, *schedule.settings
    return _Round(
        launch,
        settings,
        layouts,
        lengths,
        result,
        pieces_axis,
        is_last,
        schedule,
    )
