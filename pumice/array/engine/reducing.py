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
from pumice.runtime.device import Device
from pumice.runtime.memory.view import Layout, dense_steps, layout_of

Function = Callable[..., Any]


class _Round(NamedTuple):
    launch: Callable[..., None]
    settings: tuple[Any, ...]
    operands: Sequence[Layout | None]
    lengths: Shape
    result: Layout
    """The kept axes, merged, and then the pieces if there are any."""
    is_last: bool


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
    mirror = None if lengths else host_copies.new(array_class, device, dtype)
    while True:
        functions, kinds = Fixed((function, op)), kinds_of(operands)
        plan = _plan(functions, dtype, device, shape, kinds, numbers, numbered, mirror is not None)
        out_shape = lengths if plan.is_last else plan.result.shape
        out = array_class.allocate(device, dtype, out_shape, timeline)
        outputs = [out, mirror] if plan.is_last and mirror is not None else [out]
        arrays = shapes.viewed(
            [*outputs, *operands], [*[plan.result] * len(outputs), *plan.operands]
        )
        plan.launch(plan.settings, *arrays, *plan.lengths)
        if plan.is_last:
            return host_copies.attach(out, mirror)
        function, operands, numbered = unchanged, arrays[:1], False
        shape, numbers = plan.result.shape, (len(plan.result.shape) - 1,)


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
    is_mirrored: bool,
) -> _Round:
    (function, op), axes = functions.value, shapes.axes_in(shape, kinds)
    along, in_order = [axes[n] for n in numbers], rows.needs_order(op)
    if not (in_order or numbered):
        along.sort(key=rows.closeness, reverse=True)
    kept = shapes.merged([axis for n, axis in enumerate(axes) if n not in numbers])
    along = shapes.at_least_one(shapes.merged(along), len(kinds))
    starts = [x and (x.spec.dtype, x.misalignment) for x in kinds]
    known, has_lanes = (
        rows.describe(kept, along, starts, in_order),
        device.driver.properties.has_lanes,
    )
    schedule = schedules.schedule(known, schedules.piece_of(known, has_lanes), has_lanes)

    outer, length = shapes.lengths(kept), shapes.size(along)
    layouts, operands = shapes.narrowed(kinds, [*kept, *along])
    own = (*range(len(kept)), *[len(kept) + len(along)] * bool(schedule.piece))
    outputs = ((own, _last),) * (2 if is_mirrored and not schedule.piece else 1)
    work = len(kept), outputs, operands, ((function, op, caster(dtype)),), numbered
    lengths = shapes.lengths([*kept, *along])
    launch = launcher_for_rows(schedule, len(outputs) + len(kinds) + len(lengths), outer, length)
    result = _result(device, dtype, outer, -(-length // (schedule.piece or length)), schedule)
    return _Round(launch, (work, *schedule.settings), layouts, lengths, result, not schedule.piece)


def _result(
    device: Device, dtype: DType, kept: Shape, pieces: int, schedule: schedules.Schedule
) -> Layout:
    """Neighbouring blocks, or work items, write neighbouring totals."""
    shape, steps = (*kept, pieces) if schedule.piece else kept, None
    if schedule.piece and not schedule.threads:
        slowest, *others = dense_steps((pieces, *kept))
        steps = (*others, slowest)
    return layout_of(device, dtype, shape, steps, 0, True)
