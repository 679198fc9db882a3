"""What rays are traced against: shapes, and scenes that hold placed copies of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pumice.array import Array, empty
from pumice.graphics import checking, placement
from pumice.graphics.placement import Place
from pumice.graphics.trees import Tree
from pumice.language import dtypes
from pumice.runtime.device import Device
from pumice.runtime.drivers.vulkan import acceleration

_MAX_SHAPES = 1 << 24


def _checked_array(
    name: str, given: Any, device: Device, *shapes: tuple[int | None, ...], integers: bool = False
) -> Array[Any]:
    """Return `given` as a device array, if it has one of `shapes`, where `None` is any length."""
    array = placement.on_device(name, given, device)
    pairs = (zip(x, array.shape, strict=True) for x in shapes if len(x) == array.ndim)
    if not any(all(wanted in (None, n) for wanted, n in pair) for pair in pairs):
        wanted = " or ".join(map(str, shapes)).replace("None", "n")
        raise ValueError(f"`{name}` must have the shape {wanted}, not {array.shape}")
    if array.dtype not in dtypes.KINDS or (integers and not dtypes.is_integer(array.dtype)):
        wanted = "integers" if integers else "real numbers"
        raise TypeError(f"`{name}` must hold {wanted}, not {array.dtype.name}")
    return array


class _Traceable:
    """What shapes and scenes share: a device, and an acceleration structure on it."""

    device: Device
    tree: Tree

    def _use_device(self, device: Device) -> None:
        self.device, self._context = device, placement.ready(device, "ray tracing")
        placement.refuse_capture(device, "the making of a shape or a scene")

    def _check_count(self, what: str, count: int, limit: str) -> int:
        return placement.in_range(
            f"the number of {what}", count, 0, self._context.adapter.says[limit]
        )


class Shape(_Traceable):
    """A mesh or a set of boxes, which a scene can hold instances of."""


class Mesh(Shape):
    """`vertices` is (n, 3), and `triangles` (m, 3) indices. With none, each three make one."""

    def __init__(self, vertices: Any, triangles: Any = None, *, device: Place = None) -> None:
        device = placement.device_for(device, vertices=vertices, triangles=triangles)
        self._use_device(device)
        corners = _checked_array("vertices", vertices, device, (None, 3))
        count = placement.in_range("the number of vertices", len(corners), 0, 2**32 - 1)
        if triangles is None:
            if count % 3:
                raise ValueError(f"{count} vertices are no whole number of triangles")
            triangles = np.arange(count, dtype=np.uint32).reshape(-1, 3)
        given = _checked_array("triangles", triangles, device, (None, 3), integers=True)
        self._check_count("triangles", len(given), "maxPrimitiveCount")
        self._vertices = empty((max(count, 1), 3), np.float32, device=device)[:count]
        indices = empty(given.shape, np.uint32, device=device)
        checking.take_vertices.over(corners.shape)(self._vertices, corners)
        checking.take_triangles.over(given.shape)(indices, given, count)
        geometry = acceleration.triangles(self._vertices.address, count, indices.address)
        self.tree = Tree(device, geometry, len(given), [self._vertices, indices])

    def refit(self, vertices: Any) -> None:
        """Move its vertices, in every scene that holds it. After large moves, make a new mesh."""
        corners = _checked_array("vertices", vertices, self.device, self._vertices.shape)
        checking.take_vertices.over(corners.shape)(self._vertices, corners)
        self.tree.refit_with_parents()


class Boxes(Shape):
    """Boxes around what an intersection stage finds. `bounds` is (n, 2, 3): low and high."""

    def __init__(self, bounds: Any, *, device: Place = None) -> None:
        self._use_device(device := placement.device_for(device, bounds=bounds))
        given = _checked_array("bounds", bounds, device, (None, 2, 3))
        count = self._check_count("boxes", len(given), "maxPrimitiveCount")
        self._bounds = empty(given.shape, np.float32, device=device)
        checking.take_boxes.over(count, 3)(self._bounds, given)
        self.tree = Tree(device, acceleration.boxes(self._bounds.address), count, [self._bounds])

    def refit(self, bounds: Any) -> None:
        """Move the boxes, in every scene that holds them."""
        given = _checked_array("bounds", bounds, self.device, self._bounds.shape)
        checking.take_boxes.over(len(given), 3)(self._bounds, given)
        self.tree.refit_with_parents()


class Scene(_Traceable):
    """Instances of a shape, or of a list of them.

    transforms: (n, 3, 4) or (n, 4, 4), from each instance's own coordinates to the world's.
    instances: the number of each instance's shape. By default each shape has one, in order; if
        there is only one shape, it has one for each transform.
    masks: 8 bits for each instance. A ray sees it only if the ray's own mask shares one.
    """

    def __init__(
        self,
        shapes: Mesh | Boxes | Sequence[Mesh | Boxes],
        transforms: Any = None,
        instances: Any = None,
        masks: Any = None,
    ) -> None:
        self.shapes = tuple(shapes) if isinstance(shapes, Sequence) else (shapes,)
        if not self.shapes or not all(isinstance(x, Shape) for x in self.shapes):
            raise TypeError(
                "a scene takes a `graphics.Mesh` or `graphics.Boxes`, or a list of them"
            )
        placement.in_range("the number of shapes", len(self.shapes), 1, _MAX_SHAPES)
        self._use_device(device := self.shapes[0].device)
        for number, shape in enumerate(self.shapes):
            placement.check_device(f"shapes[{number}]", shape, device)
        if instances is None and len(self.shapes) == 1 and transforms is not None:
            instances = np.zeros(len(self._transforms(transforms, None)), np.int32)
        instances = np.arange(len(self.shapes)) if instances is None else instances
        numbers = _checked_array("instances", instances, device, (None,), integers=True)
        count = self._check_count("instances", len(numbers), "maxInstanceCount")
        masks = np.full(count, 255, np.uint8) if masks is None else masks
        if transforms is None:
            transforms = np.broadcast_to(np.eye(3, 4, dtype=np.float32), (count, 3, 4))
        seen, placed = (
            _checked_array("masks", masks, device, (count,), integers=True),
            self._transforms(transforms, count),
        )
        addresses = np.array([x.tree.structure.address for x in self.shapes], np.uint64)
        self._records = records = empty(count, checking.INSTANCE, device=device)
        checking.take_instances.over(count)(records, numbers, seen, addresses)
        checking.take_transforms.over(count)(records, placed)
        geometry = acceleration.instances(records.address)
        self.tree = Tree(device, geometry, count, [records], [x.tree for x in self.shapes])

    def _transforms(self, given: Any, count: int | None) -> Array[Any]:
        return _checked_array("transforms", given, self.device, (count, 3, 4), (count, 4, 4))

    def refit(self, transforms: Any) -> None:
        """Move its instances."""
        placed = self._transforms(transforms, len(self._records))
        checking.take_transforms.over(len(placed))(self._records, placed)
        self.tree.build(refits=True)
