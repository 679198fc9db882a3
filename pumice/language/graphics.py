"""The signatures of the names that stages use. The front end gives them their meaning."""

import math
from typing import Any, NoReturn, TypeVar

from pumice.language.errors import PumiceError

T = TypeVar("T")


def _outside_a_stage(name: str) -> NoReturn:
    raise PumiceError(f"`graphics.{name}` has a meaning only inside a stage of a pipeline")


def vertex_id() -> int:
    """The number of this vertex in the draw or, in an indexed draw, its index."""
    _outside_a_stage("vertex_id")


def instance_id() -> int:
    """The number of the instance that is being drawn, or that the ray has met."""
    _outside_a_stage("instance_id")


def primitive_id() -> int:
    """The number of the point, line, triangle, patch or box, within its instance."""
    _outside_a_stage("primitive_id")


def tess_coord() -> Any:
    """Where in its patch this vertex is: three weights in a triangle, or else (u, v)."""
    _outside_a_stage("tess_coord")


def emit(vertex: Any) -> None:
    """Add a vertex to the strip."""
    _outside_a_stage("emit")


def end_primitive() -> None:
    """End the strip. The next vertex begins another."""
    _outside_a_stage("end_primitive")


def frag_coord() -> Any:
    """The column plus a half, the row plus a half, the depth, and 1 / w."""
    _outside_a_stage("frag_coord")


def point_coord() -> Any:
    """Where in its point this fragment is, from (0, 0) at the top left to (1, 1)."""
    _outside_a_stage("point_coord")


def front_facing() -> bool:
    """Whether the triangle's corners run anticlockwise, as seen on the screen or along the ray."""
    _outside_a_stage("front_facing")


def dx(value: T) -> T:
    """The change of a number or a vector from the left pixel of this pair to the right one."""
    _outside_a_stage("dx")


def dy(value: T) -> T:
    """The change of a number or a vector from the upper pixel of this pair to the lower one."""
    _outside_a_stage("dy")


def discard() -> None:
    """Leave the pixel as it is. Nothing that the stage does afterwards has any effect."""
    _outside_a_stage("discard")


def set_depth(depth: Any) -> None:
    """Replace the fragment's depth, before it is tested. It is clamped to 0 to 1."""
    _outside_a_stage("set_depth")


def sample(image: Any, uv: Any, level: Any = None) -> Any:
    """The colour of a texture, where u runs from 0 to 1 along its rows, and v down its columns."""
    _outside_a_stage("sample")


def trace(
    scene: Any,
    origin: Any,
    direction: Any,
    payload: T,
    near: Any = 0.0,
    far: Any = math.inf,
    *,
    mask: Any = 255,
    miss: int = 0,
    first: bool = False,
    closest_hit: bool = True,
) -> T:
    """Follow a ray, and give the payload as the stages that it meets have left it.

    near, far: the ends of the ray, in lengths of `direction`.
    mask: the ray sees only the instances whose masks share a bit with it.
    miss: which of the pipeline's miss stages runs if nothing is hit.
    first: stop at the first hit that is found, which need not be the closest.
    closest_hit: with `False`, that stage does not run.
    """
    _outside_a_stage("trace")


def ray_origin() -> Any:
    _outside_a_stage("ray_origin")


def ray_direction() -> Any:
    _outside_a_stage("ray_direction")


def object_origin() -> Any:
    """The ray's origin, in the coordinates of the shape that it has met."""
    _outside_a_stage("object_origin")


def object_direction() -> Any:
    """The ray's direction, in the coordinates of the shape that it has met."""
    _outside_a_stage("object_direction")


def object_to_world() -> Any:
    """The instance's transform, as a matrix of 3 by 4."""
    _outside_a_stage("object_to_world")


def world_to_object() -> Any:
    """The inverse of the instance's transform, as a matrix of 3 by 4."""
    _outside_a_stage("world_to_object")


def shape_id() -> int:
    """Which of the scene's shapes the ray has met."""
    _outside_a_stage("shape_id")


def hit_distance() -> Any:
    """How far along the ray the hit is, in lengths of its direction."""
    _outside_a_stage("hit_distance")


def barycentrics() -> Any:
    """The weights of the triangle's second and third corners at the hit."""
    _outside_a_stage("barycentrics")


def report_hit(distance: Any, attributes: Any = None) -> bool:
    """Offer a hit, with a struct for the hit stages to read. Say whether it was accepted."""
    _outside_a_stage("report_hit")


def attributes() -> Any:
    """The struct that the intersection stage reported with this hit."""
    _outside_a_stage("attributes")
