"""The queries of a bounding volume hierarchy, for any kind of primitive.

    hit = tree.closest_hit(origin, direction)
    for index in tree.overlapping(low, high): ...

They all share one walk of the tree, whose layout `building` describes. Since a node's number spells
its path from the root, the walk needs no stack, but only one bit for each level.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pumice.array import Array, empty
from pumice.language.host_only import host_only
from pumice.language.names import popcount
from pumice.language.records import vec
from pumice.spatial import building, inputs, shapes
from pumice.spatial.inputs import as_vector, is_finite
from pumice.spatial.shapes import Ray

_LARGEST = np.finfo(np.float32).max, np.finfo(np.float64).max


class Hit(NamedTuple):
    """Where a ray meets a primitive. For a miss, the distance is infinite and the primitive -1."""

    distance: Any
    """In lengths of the ray's direction."""
    primitive: Any
    barycentrics: Any
    """The weights of a triangle's second and third corners."""


class Nearest(NamedTuple):
    """The point of the primitives that is closest to another. If none is, it is as in a `Hit`."""

    distance: Any
    primitive: Any
    barycentrics: Any
    point: Any


@dataclass(init=False, repr=False, eq=False)
class BVH:
    """What `TriangleBVH` and `BoxBVH` share. Each is a kernel's argument."""

    _nodes: Any
    """For each node above the leaves, the boxes of its `left` and `right` children."""
    _primitives: Any
    """Records of a primitive's geometry and its `index`, leaf by leaf. Those in the spare
    leaves have a geometry that nothing meets."""

    @host_only
    def rebuild(self, coordinates: Any) -> None:
        """Build the tree anew in the same memory, for vertices or bounds of the same shape."""
        coordinates, used = self._accepted(coordinates), self._primitives[: self._count]
        self._fetch(self._primitives, coordinates, None)
        self._fetch(used, coordinates, building.leaf_order(used, self._bounds, self._corners))
        building.fit_boxes(self._nodes, self._primitives, self._bounds, self._check_size)

    @host_only
    def refit(self, coordinates: Any) -> None:
        """Move the primitives, but leave each in its leaf. Large moves make queries slower."""
        self._fetch(self._primitives, self._accepted(coordinates), self._primitives["index"])
        building.fit_boxes(self._nodes, self._primitives, self._bounds, self._check_size)

    def closest_hit(self, origin: Any, direction: Any, near: Any = 0, far: Any = math.inf) -> Hit:
        """In a kernel, return the first hit of `origin + t * direction`, for `near <= t <= far`."""
        ray, near, far = self._ray(origin, direction), self._real(near), self._finite(far)
        meet, (missed, index, best) = self._meeting(ray), self._nothing()

        def rank(box: Any) -> Any:
            return shapes.box_entry(box, ray, near, far)  # `far` shrinks with each hit

        for primitive in self._walk(rank, _is_sound(ray, near, far)):
            distance, weights = meet(primitive, near)
            if near <= distance <= far:
                far, index, best = distance, primitive.index, weights
        return Hit(far if index >= 0 else missed, index, best)

    def any_hit(self, origin: Any, direction: Any, near: Any = 0, far: Any = math.inf) -> bool:
        """In a kernel, return whether a ray meets anything. It stops at the first that it finds."""
        for _ in self.hits(origin, direction, near, far):
            return True
        return False

    def hits(
        self, origin: Any, direction: Any, near: Any = 0, far: Any = math.inf
    ) -> Iterator[Hit]:
        """In a kernel, yield a hit for each primitive that a ray meets, roughly nearest first."""
        ray, near, far = self._ray(origin, direction), self._real(near), self._finite(far)
        meet = self._meeting(ray)
        for primitive in self._walk(
            lambda box: shapes.box_entry(box, ray, near, far), _is_sound(ray, near, far)
        ):
            distance, weights = meet(primitive, near)
            if near <= distance <= far:
                yield Hit(distance, primitive.index, weights)

    def overlapping(self, low: Any, high: Any) -> Iterator[Any]:
        """In a kernel, yield the index of each primitive whose bounding box touches this box."""
        low, high = self._vector(low), self._vector(high)

        def rank(box: Any) -> Any:
            return self._real(0) if shapes.overlap(box, low, high) else math.inf

        for primitive in self._walk(rank, all(low <= high)):
            yield primitive.index

    def nearest(self, point: Any, radius: Any = math.inf) -> Nearest:
        """In a kernel, return the closest point of any primitive, within `radius` of `point`."""
        point, radius = self._vector(point), self._real(radius)
        limit, best = radius * radius, Nearest(*self._nothing(), point)

        def squared_distance(other: Any) -> Any:
            squared = (other - point).dot(other - point)
            return squared if squared <= limit else math.inf

        def rank(box: Any) -> Any:
            return squared_distance(shapes.closest_in_box(box, point))

        is_sound = is_finite(point) and radius >= 0
        for primitive in self._walk(rank, is_sound):
            closest, weights = self._closest(primitive, point)
            if (squared := squared_distance(closest)) < best.distance:
                best, limit = Nearest(squared, primitive.index, weights, closest), squared
        assert not is_sound or self._is_resolved(point, limit), (
            "the squares of these distances do not fit the tree's dtype: change the unit of length"
        )
        return Nearest(np.sqrt(best.distance), *best[1:])

    def _is_resolved(self, point: Any, squared: Any) -> bool:
        """Return whether a search that has ended with this squared radius can be trusted.

        An infinite one must mean an empty tree. A tiny one must be mere rounding in a larger tree.
        """
        least, _ = inputs.length_limits(point)
        if least * least <= squared < math.inf:
            return True
        root = self._nodes[1]
        reach = shapes.reach(shapes.union(root.left, root.right), point)
        return reach <= 0 or (reach >= least and squared < math.inf)

    def _walk(self, rank: Callable[[Any], Any], is_sound: bool) -> Iterator[Any]:
        """Yield the primitives under the boxes whose rank is finite, the lower of two ranks first.

        A query that is not sound, such as one with a NaN, yields nothing.
        """
        leaves, node = np.int32(len(self._nodes)), np.int32(is_sound)
        # Bit k is set if the node's k-th ancestor has a sibling still to be visited. The sibling of
        # the root is 0, which ends the walk.
        waiting = np.int32(1)
        while node:
            if node < leaves:
                children = self._nodes[node]
                left, right = rank(children.left), rank(children.right)
                if np.fmin(left, right) < math.inf:
                    node = 2 * node + (right < left)
                    waiting = 2 * waiting + (np.fmax(left, right) < math.inf)
                    continue
            else:
                yield self._primitives[node - leaves]
            levels = np.int32(popcount(waiting - 1 & ~waiting))
            node, waiting = node >> levels ^ 1, waiting >> levels ^ 1

    @property
    def _corners(self) -> Any:
        """Some points, which have the tree's dtype, dimensions and device."""
        return self._nodes["left"]["low"]

    def _real(self, x: Any) -> Any:
        return self._corners.dtype.type(x)

    def _finite(self, limit: Any) -> Any:
        """Infinity stands for a miss, so it must be beyond any limit."""
        return min(self._real(limit), _LARGEST[self._corners.dtype == np.float64])

    def _vector(self, given: Any) -> Any:
        inputs.refuse_host(self._nodes)
        return as_vector(given, self._real, len(self._nodes[0].left.low))

    def _ray(self, origin: Any, direction: Any) -> Ray:
        direction = self._vector(direction)
        return Ray(self._vector(origin), direction, 1 / direction)

    def _nothing(self) -> tuple[Any, Any, Any]:
        return self._real(math.inf), np.int32(-1), vec(self._real(0), self._real(0))

    # What a kind of primitive provides.

    @staticmethod
    def _bounds(primitive: Any, /) -> Any:
        """Return a primitive's box."""
        raise NotImplementedError

    @staticmethod
    def _check_size(box: Any, /) -> None:
        """Fault if primitives that fill this box are too large or too small for the queries."""

    @staticmethod
    def _meeting(ray: Ray) -> Callable[[Any, Any], tuple[Any, Any]]:
        """Return a function from a primitive and `near` to a hit's distance and weights."""
        raise NotImplementedError

    @staticmethod
    def _closest(primitive: Any, point: Any, /) -> tuple[Any, Any]:
        """Return a primitive's closest point, and its weights."""
        raise NotImplementedError

    def _fetch(self, primitives: Array[Any], coordinates: Array[Any], order: Any) -> None:
        """Fill `primitives` with those that `order` lists, or else with all of them in turn."""
        raise NotImplementedError

    def _allocate(self, count: int, corners: tuple[str, ...], coordinates: Array[Any]) -> None:
        point, device = (coordinates.dtype, coordinates.shape[-1]), coordinates.device
        box = np.dtype([("low", *point), ("high", *point)])
        primitive = np.dtype([*((x, *point) for x in corners), ("index", np.int32)], align=True)
        self._count, self._shape = count, coordinates.shape
        leaves = building.leaves_for(count)
        self._nodes = empty(leaves, np.dtype([("left", box), ("right", box)]), device=device)
        self._primitives = empty(leaves, primitive, device=device)

    def _accepted(self, coordinates: Any) -> Array[Any]:
        return inputs.replacement("coordinates", coordinates, self._corners, self._shape)


def _is_sound(ray: Ray, near: Any, far: Any) -> bool:
    return is_finite(ray.origin) and is_finite(ray.direction) and any(ray.direction) and near <= far
