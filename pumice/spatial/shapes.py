"""How a ray and a point relate to one box or one triangle. All of this runs in kernels."""

import math
from typing import Any, NamedTuple

import numpy as np

from pumice.language.records import vec

_MARGIN = 2**-21
"""A box's exit is moved out by more than its rounding, so that a ray that touches it is kept."""


class Box(NamedTuple):
    """An empty box runs from infinity to minus infinity. A record with these fields will do too."""

    low: Any
    high: Any


class Ray(NamedTuple):
    origin: Any
    direction: Any
    inverse: Any
    """`1 / direction`, which is infinite along an axis that the ray does not move on."""


def box_entry(box: Any, ray: Ray, near: Any, far: Any) -> Any:
    """Return where the part of a ray from `near` to `far` enters a box, or infinity.

    A ray that lies in a face gives `0 * inf` on that axis. That is NaN, which `fmin` and `fmax`
    ignore, so the ray counts as inside.
    """
    for low, high, start, inverse in zip(box.low, box.high, ray.origin, ray.inverse, strict=True):
        front, back = (high, low) if inverse < 0 else (low, high)
        near = np.fmax(near, (front - start) * inverse)
        far = np.fmin(far, (back - start) * inverse)
    return near if near <= far + abs(far) * _MARGIN else math.inf


def overlap(box: Any, low: Any, high: Any) -> bool:
    return all(np.fmax(box.low, low) <= np.fmin(box.high, high))


def closest_in_box(box: Any, point: Any) -> Any:
    """The closest point of an empty box is infinitely far."""
    return np.fmin(np.fmax(point, box.low), box.high)


def union(*boxes: Any) -> Box:
    """Return the box around some boxes. It leaves out NaNs."""
    low, high = math.inf, -math.inf
    for box in boxes:
        low, high = np.fmin(low, box.low), np.fmax(high, box.high)
    return Box(low, high)


def box_around(triangle: Any) -> Box:
    return union(*(Box(corner, corner) for corner in (triangle.a, triangle.b, triangle.c)))


class View(NamedTuple):
    """The dot products of a point with these give its place as a ray sees it."""

    right: Any
    up: Any


def view_along(ray: Ray) -> View:
    """Shear space so that the ray becomes the axis that it is closest to."""
    one = ray.direction.dtype.type(1)
    axis = _on_main_axis(ray, (vec(one, 0, 0), vec(0, one, 0), vec(0, 0, one)))
    depth = axis * _on_main_axis(ray, ray.inverse)
    right, up = vec(axis.z, axis.x, axis.y), vec(axis.y, axis.z, axis.x)
    return View(right - depth * right.dot(ray.direction), up - depth * up.dot(ray.direction))


def _on_main_axis(ray: Ray, choices: Any) -> Any:
    """Return the one of three choices that stands for the axis along which a ray moves most."""
    x, y, z = abs(ray.inverse)
    return choices[0] if (x <= y) & (x <= z) else choices[1] if y <= z else choices[2]


def triangle_hit(triangle: Any, ray: Ray, view: View) -> tuple[Any, Any]:
    """Return where a ray's line meets a triangle, or infinity, and the weights of `b` and `c`.

    This is the watertight test of Woop, Benthin and Wald: no ray slips between two triangles that
    share an edge. Each side of an edge comes from comparing two products, which both triangles
    round alike. Their difference would not do, since it may become a fused multiply-add.
    """
    a, b, c = triangle.a - ray.origin, triangle.b - ray.origin, triangle.c - ray.origin
    x = vec(a.dot(view.right), b.dot(view.right), c.dot(view.right))
    y = vec(a.dot(view.up), b.dot(view.up), c.dot(view.up))
    left = vec(x[1] * y[2], x[2] * y[0], x[0] * y[1])
    right = vec(y[1] * x[2], y[2] * x[0], y[0] * x[1])
    is_inside = (left[0] >= right[0]) & (left[1] >= right[1]) & (left[2] >= right[2])
    is_inside |= (left[0] <= right[0]) & (left[1] <= right[1]) & (left[2] <= right[2])
    if is_inside:
        areas = left - right
        total = areas.x + areas.y + areas.z
        weights = areas / total
        reached = (a * weights.x + b * weights.y + c * weights.z) * ray.inverse
        # Seen edge on, a triangle may pass the test by rounding, anywhere along its line.
        if _surrounds_zero(x) & _surrounds_zero(y) & (total != 0):
            return _on_main_axis(ray, reached), vec(weights.y, weights.z)
    return math.inf, vec(0, 0)


def _surrounds_zero(v: Any) -> bool:
    return (np.fmin(np.fmin(v.x, v.y), v.z) <= 0) & (np.fmax(np.fmax(v.x, v.y), v.z) >= 0)


def closest_in_triangle(triangle: Any, point: Any) -> tuple[Any, Any]:
    """Return the point of a triangle that is closest to `point`, and the weights of `b` and `c`.

    It is the best of a point on each edge and one inside, so a sliver or a point does no harm.
    """
    ab, ac, ap = triangle.b - triangle.a, triangle.c - triangle.a, point - triangle.a
    normal, across = ab.cross(ac), _along(ac - ab, ap - ab)
    inner = vec(ap.cross(ac).dot(normal), ab.cross(ap).dot(normal)) / normal.dot(normal)
    on_first = vec(_along(ab, ap), 0)
    is_inside = inner.x >= 0 and inner.y >= 0 and inner.x + inner.y <= 1

    def squared_distance(weights: Any) -> Any:
        offset = ab * weights.x + ac * weights.y - ap
        return offset.dot(offset)

    others = vec(0, _along(ac, ap)), vec(1 - across, across)
    weights = min(inner if is_inside else on_first, on_first, *others, key=squared_distance)
    return triangle.a + ab * weights.x + ac * weights.y, weights


def _along(edge: Any, offset: Any) -> Any:
    """Return the part of an edge at which it is closest to a point `offset` from its start."""
    return np.fmin(np.fmax(offset.dot(edge) / edge.dot(edge), 0), 1)
