"""The two kinds of bounding volume hierarchy: over triangles, and over boxes."""

import math
from collections.abc import Callable
from typing import Any

from pumice.array import Array, asarray
from pumice.array.operations.importing import Place
from pumice.jit.kernel import kernel
from pumice.language import dtypes
from pumice.language.host_only import host_only
from pumice.language.names import global_id
from pumice.language.records import vec
from pumice.spatial import inputs, shapes
from pumice.spatial.shapes import Ray
from pumice.spatial.tree import BVH


class TriangleBVH(BVH):
    """A tree over a mesh: `vertices` is (n, 3), and `triangles` is (m, 3) indices.

    With no `triangles`, each three vertices make one.
    """

    @host_only
    def __init__(self, vertices: Any, triangles: Any = None, *, device: Place = None) -> None:
        vertices = inputs.coordinates("vertices", vertices, device, (None, 3))
        if triangles is not None:
            triangles = inputs.shaped("triangles", triangles, vertices.device, (None, 3))
            if not dtypes.is_integer(triangles.dtype):
                raise TypeError(f"`triangles` must hold integers, not {triangles.dtype.name}")
            triangles = asarray(triangles, copy=True)
        elif len(vertices) % 3:
            raise ValueError(f"{len(vertices)} vertices are no whole number of triangles")
        self._triangles = triangles
        count = len(vertices) // 3 if triangles is None else len(triangles)
        self._allocate(count, ("a", "b", "c"), vertices)
        self.rebuild(vertices)

    _bounds = staticmethod(shapes.box_around)
    _closest = staticmethod(shapes.closest_in_triangle)

    @staticmethod
    def _check_size(box: Any) -> None:
        (least, greatest), size = inputs.length_limits(box.low), shapes.reach(box, 0)
        if 0 < size < least or size > greatest:
            raise ValueError(
                f"the largest coordinate of the triangles is {size:g}, and must be from {least:g} "
                f"to {greatest:g}: change the unit of length"
            )

    @staticmethod
    def _meeting(ray: Ray) -> Callable[[Any, Any], tuple[Any, Any]]:
        view = shapes.view_along(ray)
        return lambda triangle, near: shapes.triangle_hit(triangle, ray, view)

    def _fetch(self, primitives: Array[Any], coordinates: Array[Any], order: Any) -> None:
        _fetch_triangles.over(len(primitives))(primitives, order, coordinates, self._triangles)


class BoxBVH(BVH):
    """A tree over solid boxes: `bounds` is (n, 2, 3) or (n, 2, 2), the low and the high corners."""

    @host_only
    def __init__(self, bounds: Any, *, device: Place = None) -> None:
        bounds = inputs.coordinates("bounds", bounds, device, (None, 2, 3), (None, 2, 2))
        self._allocate(len(bounds), ("low", "high"), bounds)
        self.rebuild(bounds)

    @staticmethod
    def _bounds(primitive: Any) -> Any:
        return primitive

    @staticmethod
    def _closest(primitive: Any, point: Any) -> tuple[Any, Any]:
        return shapes.closest_in_box(primitive, point), vec(0, 0)

    @staticmethod
    def _meeting(ray: Ray) -> Callable[[Any, Any], tuple[Any, Any]]:
        return lambda box, near: (shapes.box_entry(box, ray, near, math.inf), vec(0, 0))

    def _fetch(self, primitives: Array[Any], coordinates: Array[Any], order: Any) -> None:
        _fetch_boxes.over(len(primitives))(primitives, order, coordinates)


@kernel
def _fetch_triangles(primitives: Any, order: Any, vertices: Any, triangles: Any) -> None:
    k = global_id()
    i = k if order is None else order[k]
    primitives[k] = math.nan, math.nan, math.nan, i
    if i < (len(vertices) // 3 if triangles is None else len(triangles)):
        rows = tuple(3 * i + n if triangles is None else triangles[i, n] for n in (0, 1, 2))
        if triangles is not None and not all(0 <= row < len(vertices) for row in rows):
            raise IndexError(
                f"row {i} of `triangles` is ({rows[0]}, {rows[1]}, {rows[2]}), "
                f"but there are {len(vertices)} vertices"
            )
        corners = tuple(vec(vertices[row, :3]) for row in rows)
        if all(inputs.is_finite(corner) for corner in corners):
            primitives[k] = *corners, i


@kernel
def _fetch_boxes(primitives: Any, order: Any, bounds: Any) -> None:
    k = global_id()
    i, axes = k if order is None else order[k], len(primitives[k].low)
    primitives[k] = math.inf, -math.inf, i
    if i < len(bounds):
        low, high = (vec(bounds[i, side, axis] for axis in range(axes)) for side in (0, 1))
        if all(low <= high):
            primitives[k] = low, high, i
