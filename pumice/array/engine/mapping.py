"""A function of the elements of some arrays, with broadcasting."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from pumice.array.core import copying, deferral, host_copies
from pumice.array.core import operands as shapes
from pumice.array.core.base import A, BaseArray, class_of, keeping_items
from pumice.array.core.operands import Shape
from pumice.array.core.plans import planned
from pumice.array.engine import reference
from pumice.array.programs import running
from pumice.array.programs.nodes import Node
from pumice.array.programs.requests import Request
from pumice.language.dtypes import DType
from pumice.runtime.device import Device
from pumice.runtime.views.view import Layout

Function = Callable[..., Any]

HERE = (__file__, 1)
"""The place of a single operation. With its caller's line, each call would be compiled apart."""


def place_of(operands: Sequence[Any]) -> tuple[Device, Shape]:
    """Return the operands' common device, and the shape that they broadcast to."""
    for x in operands:
        if isinstance(x, np.ndarray):
            raise TypeError("a NumPy array must first go to the device, with `pm.asarray`")
    return _place_of(*[x.layout for x in operands if isinstance(x, BaseArray)])


@lru_cache(maxsize=4096)
def _place_of(*layouts: Layout) -> tuple[Device, Shape]:
    shape = shapes.broadcast_shape([x.shape for x in layouts])
    return shapes.only_device([x.device for x in layouts]), shape


@planned(numbers=["operands"])
def apply(function: Function, dtype: DType, *operands: BaseArray[A] | object) -> A:
    """Return a new array of what `function` gives, cast to `dtype`. An operand may be a number.

    `function` is in the kernel language, and is compiled once for each set of types: so it should
    be the same object each time, and what varies should be an operand.
    """
    device, shape = place_of(operands)
    if (recorder := deferral.thread.recorder) and recorder.takes(device, shape, operands):
        return keeping_items(recorder.map(function, dtype, shape, operands), operands)
    node = Node(function, dtype, shape, operands, HERE)
    return keeping_items(computed("map", node, class_of(operands), device), operands)


def computed(name: str, node: Node, array_class: type[A], device: Device) -> A:
    """Return a new array of a node's values. Any other nodes under it are computed on the way."""
    result = array_class.allocate(device, node.dtype, node.shape, device.current_timeline.get())
    host_copy = None if node.shape else host_copies.new(array_class, device, node.dtype)
    _store(name, node, [result] if host_copy is None else [result, host_copy])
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

    _store("map", Node(function, out.dtype, shape, [*map(safe, operands)], HERE), [out])


def _store(name: str, node: Node, outputs: Sequence[BaseArray[Any]]) -> None:
    if not outputs[0].layout.span:
        for x in (*outputs, *node.operands):
            if isinstance(x, BaseArray):
                x.check_open()
    elif outputs[0].device.driver.properties.interprets:
        reference.apply(outputs[0], node.function, node.operands)
    else:
        request = Request(name, False, [(node, x) for x in outputs], ())
        plan = running.plan_for(request)
        assert isinstance(plan, running.Plan), "no node of one operation has a view"
        plan.run(request.arguments)
