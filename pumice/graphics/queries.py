"""The closest hits of an array of rays, in one call."""

import math
from typing import Any

import numpy as np

from pumice.array import Array, empty
from pumice.graphics import placement
from pumice.graphics.scenes import Mesh, Scene
from pumice.graphics.tracing import RayPipeline
from pumice.language import dtypes, graphics
from pumice.language.names import global_id
from pumice.language.records import struct, vec
from pumice.language.signature import Const


@struct
class Hit:
    """Where a ray met a triangle. For a miss, the distance is infinite and the numbers are -1."""

    distance: np.float32
    instance: np.int32
    primitive: np.int32
    barycentrics: vec[np.float32, 2]  # pyright: ignore[reportInvalidTypeArguments]


def _cast(
    scene: Any, hits: Any, rays: Any, near: float, far: float, mask: int, has_fields: Const[bool]
) -> None:
    i = global_id()
    if has_fields:
        origin, direction = rays[i].origin, rays[i].direction
    else:
        origin, direction = vec(rays[i, k] for k in range(3)), vec(rays[i, 3 + k] for k in range(3))
    missed = Hit(math.inf, -1, -1, 0)  # pyright: ignore[reportArgumentType]
    hits[i] = graphics.trace(scene, origin, direction, missed, near, far, mask=mask)


def _found(_: Any) -> Any:
    where: Any = graphics.hit_distance(), graphics.instance_id(), graphics.primitive_id()
    return Hit(*where, graphics.barycentrics())  # pyright: ignore[reportCallIssue]


_QUERY = RayPipeline(_cast, _found)


def closest_hits(
    scene: Scene | Mesh, rays: Any, near: float = 0.0, far: float = math.inf, *, mask: int = 255
) -> Array[Any]:
    """An array with a `Hit` for each ray, among the triangles from `near` to `far` along it.

    A ray is a struct with an `origin` and a `direction`, or those six numbers along the last axis.
    """
    if not isinstance(scene, Scene | Mesh):
        raise TypeError(f"`closest_hits` takes a scene or a mesh, not {scene!r}")
    scene = Scene(scene) if isinstance(scene, Mesh) else scene
    given = placement.on_device("rays", rays, scene.device)
    has_fields = {"origin", "direction"} <= set(given.dtype.names or ())
    if not has_fields and (given.dtype not in dtypes.KINDS or given.shape[-1:] != (6,)):
        raise ValueError(
            "`rays` must be structs with an `origin` and a `direction`, or have a last axis of 6, "
            f"not {given.dtype.name} of {given.shape}"
        )
    shape = given.shape if has_fields else given.shape[:-1]
    hits = empty(count := math.prod(shape), Hit, device=scene.device)
    rows = given.reshape(count, *given.shape[len(shape) :])
    _QUERY.over(count)(scene, hits, rows, near, far, mask, has_fields)
    return hits.reshape(shape)
