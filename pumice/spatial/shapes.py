"""How a ray and a point relate to one box or one triangle. All of this runs in kernels."""

import math
from typing import Any, NamedTuple

import numpy as np

from pumice.language.records import vec

_MARGIN = 2**-21
"""A box's exit is moved out by more than its rounding, so that a ray that touches it is kept."""
_THIN = 16
"""A triangle looks thin to a ray if its area is a difference of products this many times larger."""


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


def reach(box: Any, point: Any) -> Any:
    """Return how far a box extends from a point on any axis. An empty one gives minus infinity."""
    return max(np.fmax(point - box.low, box.high - point))


def box_around(triangle: Any) -> Box:
    return union(*(Box(corner, corner) for corner in (triangle.a, triangle.b, triangle.c)))


class View(NamedTuple):
    """Space as a ray sees it, with the ray as the z axis.

    The axis along which the ray moves most is swapped with z, and x and y are then sheared.
    """

    swaps_x: Any
    swaps_y: Any
    inverse: Any
    """The lengths of the ray's direction in a unit of z."""
    slopes: Any


def view_along(ray: Ray) -> View:
    x, y, z = abs(ray.inverse)
    swaps_x = (x <= y) & (x <= z)
    swaps_y = (y < x) & (y <= z)
    inverse = _swapped(ray.inverse, swaps_x, swaps_y).z
    direction = _swapped(ray.direction, swaps_x, swaps_y)
    return View(swaps_x, swaps_y, inverse, vec(direction.x, direction.y) * inverse)


def _swapped(v: Any, swaps_x: Any, swaps_y: Any) -> Any:
    depth = v.x if swaps_x else v.y if swaps_y else v.z
    return vec(v.z if swaps_x else v.x, v.z if swaps_y else v.y, depth)


def _seen(point: Any, ray: Ray, view: View) -> Any:
    """Return a point in a view. Even `fastmath` has no way to round it differently each time."""
    x, y, z = _swapped(point - ray.origin, view.swaps_x, view.swaps_y)
    return vec(x - view.slopes.x * z, y - view.slopes.y * z, z)


def triangle_hit(triangle: Any, ray: Ray, view: View) -> tuple[Any, Any]:
    """Return where a ray's line meets a triangle, or infinity, and the weights of `b` and `c`.

    This is the watertight test of Woop, Benthin and Wald: no ray slips between two triangles that
    share an edge. Each side of an edge comes from comparing two products, which both triangles
    round alike. Their difference would not do, since it may become a fused multiply-add.
    """
    a, b, c = (_seen(corner, ray, view) for corner in (triangle.a, triangle.b, triangle.c))
    x, y, z = (vec(a[axis], b[axis], c[axis]) for axis in (0, 1, 2))
    left = vec(x[1] * y[2], x[2] * y[0], x[0] * y[1])
    right = vec(y[1] * x[2], y[2] * x[0], y[0] * x[1])
    is_inside = (left[0] >= right[0]) & (left[1] >= right[1]) & (left[2] >= right[2])
    is_inside |= (left[0] <= right[0]) & (left[1] <= right[1]) & (left[2] <= right[2])
    if is_inside:
        areas = abs(left - right)
        total = areas.x + areas.y + areas.z
        weights = _clamped(areas * (1 / total))
        if not total * _THIN > abs(left.x) + abs(left.y) + abs(left.z):
            # Seen edge on, a triangle may pass the test by rounding, anywhere along its line.
            if not (_surrounds_zero(x) & (total > 0)):
                return math.inf, vec(0, 0)
            weights = _weights_if_thin(x, areas)
        return weights.dot(z) * view.inverse, vec(weights.y, weights.z)
    return math.inf, vec(0, 0)


def _weights_if_thin(x: Any, areas: Any) -> Any:
    """Return the corners' weights at the point (0, 0) of a triangle that the line x = 0 crosses.

    The `areas` of a thin triangle are mostly rounding, so as weights they may give any point along
    it. Here only two are used, which choose a point on the edge that the line does not cross. The
    result lies between that and the opposite corner, the apex, at the place where x is 0. An error
    in the two areas then moves y by no more than its own rounding.
    """
    x = x if _largest(x) > 0 else -x
    first, second, third = x > 0
    is_apex = vec(second == third, first == third, first == second)
    base = vec(*np.where(is_apex, 0, areas))
    base = base if base.x + base.y + base.z > 0 else vec(*np.where(is_apex, base, 1))
    base = base / (base.x + base.y + base.z)
    height = x.x if is_apex.x else x.y if is_apex.y else x.z
    part = height / (height - base.dot(x))
    return _clamped(np.where(is_apex, 1 - part, base * part))


def _largest(v: Any) -> Any:
    return np.fmax(np.fmax(v.x, v.y), v.z)


def _clamped(x: Any) -> Any:
    """Clip to the range from 0 to 1. NaN gives 0."""
    return np.fmin(np.fmax(x, 0), 1)


def _surrounds_zero(v: Any) -> bool:
    return (np.fmin(np.fmin(v.x, v.y), v.z) <= 0) & (_largest(v) >= 0)


def closest_in_triangle(triangle: Any, point: Any) -> tuple[Any, Any]:
    """Return the point of a triangle that is closest to `point`, and the weights of `b` and `c`.

    It is the best of a point on each edge and one inside, so a sliver or a point does no harm.
    """
    ab, ac, ap = triangle.b - triangle.a, triangle.c - triangle.a, point - triangle.a
    normal, across = ab.cross(ac), _along(ac - ab, ap - ab)
    up = normal * (1 / _largest(abs(normal)))  # so that no product is of over two lengths
    inner = vec(ap.cross(ac).dot(up), ab.cross(ap).dot(up)) * (1 / normal.dot(up))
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
    return _clamped(offset.dot(edge) / edge.dot(edge))
