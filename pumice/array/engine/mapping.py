"""A function of the elements of some arrays, with broadcasting."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pumice.array.core import copying, deferral, host_copies
from pumice.array.core.base import A, BaseArray, class_of
from pumice.array.core.plans import planned
from pumice.array.engine import operands as shapes
from pumice.array.engine.operands import Shape
from pumice.array.kernels.variadic import launcher, with_arguments
from pumice.language.dtypes import DType
from pumice.library.templates.elements import each
from pumice.runtime.device import Device
from pumice.runtime.views.view import Layout

Function = Callable[..., Any]
Kinds = tuple[Layout | None, ...]
"""The layout of each operand, or `None` for a number."""

_MAX_PLANS = 4096


class _Plan(NamedTuple):
    """The part of a map's launch that depends only on its function and its layouts."""

    launch: Callable[..., None]
    settings: tuple[Any, ...]
    layouts: Sequence[Layout | None] | None
    """The layouts in which the kernel takes its arguments, or `None` if they need no change."""


_plans: dict[Hashable, _Plan] = {}


def kinds_of(operands: Sequence[Any]) -> Kinds:
    return tuple([x.layout if isinstance(x, BaseArray) else _no_layout(x) for x in operands])


def _no_layout(x: Any) -> None:
    if isinstance(x, np.ndarray):
        raise TypeError("a NumPy array must first go to the device, with `pm.asarray`")


def place_of(operands: Sequence[Any]) -> tuple[Device, Shape]:
    """Return the operands' common device, and the shape that they broadcast to."""
    return _place_of(kinds_of(operands))


@lru_cache(maxsize=_MAX_PLANS)
def _place_of(kinds: Kinds) -> tuple[Device, Shape]:
    shape = shapes.broadcast_shape([x.shape for x in kinds if x])
    return shapes.only_device([x.device for x in kinds if x]), shape


@planned(numbers=["operands"])
def apply(function: Function, dtype: DType, *operands: BaseArray[A] | object) -> A:
    """Return a new array of what `function` gives, cast to `dtype`. An operand may be a number.

    `function` is in the kernel language, and is compiled once for each set of types: so it should
    be the same object each time, and what varies should be an operand.
    """
    device, shape = place_of(operands)
    if (recorder := deferral.thread.recorder) and recorder.takes(device, shape, operands):
        return recorder.map(function, dtype, shape, operands)
    array_class = class_of(operands)
    result = array_class.allocate(device, dtype, shape, device.current_timeline.get())
    host_copy = None if shape else host_copies.new(array_class, device, dtype)
    _launch(function, [result] if host_copy is None else [result, host_copy], operands)
    return host_copies.attach(result, host_copy)


@planned(numbers=["operands"])
def apply_into(out: BaseArray[A], function: Function, *operands: Any) -> None:
    """Do `apply` into `out`. As in NumPy, operands that overlap it are read as they were."""
    device, shape = place_of((out, *operands))
    if shape != out.shape:
        raise ValueError(f"a result of shape {shape} does not fit an array of shape {out.shape}")
    out.check_writable()
    if (recorder := deferral.thread.recorder) and recorder.takes(device, shape, (out, *operands)):
        if recorder.write(out, function, operands):
            return

    def safe(x: Any) -> Any:
        if not isinstance(x, BaseArray) or x.is_apart_from(out):
            return x
        is_same = x.address == out.address and x.shape == out.shape
        is_same &= x.layout.steps == out.layout.steps and x.dtype.itemsize == out.dtype.itemsize
        return x if is_same and 0 not in out.layout.steps else copying.clone(x)

    _launch(function, [out], [*map(safe, operands)])


def _launch(function: Function, outputs: Sequence[BaseArray[A]], operands: Sequence[Any]) -> None:
    arguments = (*outputs, *operands)
    if not outputs[0].layout.span:
        for x in arguments:
            if isinstance(x, BaseArray):
                x.check_open()
        return
    launch, settings, layouts = _plan(function, len(outputs), kinds_of(arguments))
    launch(settings, *(shapes.viewed(arguments, layouts) if layouts else arguments))


def _plan(function: Function, outputs: int, kinds: Kinds) -> _Plan:
    # By identity, since equal callables may hold 1 and 1.0. The plan keeps the function alive.
    if (plan := _plans.get(key := (id(function), outputs, kinds))) is None:
        if len(_plans) >= _MAX_PLANS:
            _plans.clear()
        plan = _plans[key] = _make_plan(function, outputs, kinds)
    return plan


def _make_plan(function: Function, outputs: int, kinds: Any) -> _Plan:
    axes = shapes.axes_in(kinds[0].shape, kinds)
    axes.sort(key=lambda axis: -abs(axis.steps[0]))  # so that neighbours write neighbours
    axes = shapes.at_least_one(shapes.merged(axes), len(kinds))
    layouts, numbers = shapes.narrowed(kinds, axes)
    layouts[:outputs] = [shapes.layout_along(kinds[n], axes, n) for n in range(outputs)]
    launch = launcher(with_arguments(each, len(kinds)), 0, 0, shapes.lengths(axes), 1)
    return _Plan(launch, (function, numbers[outputs:]), None if layouts == [*kinds] else layouts)
