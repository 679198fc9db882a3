"""Kernels that copy a user's arrays into what a scene is built from.

Vulkan may crash on a bad index or an infinite corner, so each of those is a fault, and is replaced.
"""

import math
from typing import Any

import numpy as np

from pumice.jit.kernel import kernel
from pumice.language.names import cross, dot, global_id
from pumice.language.records import vec

INSTANCE = np.dtype(
    [("transform", np.float32, (3, 4)), ("seen", "u4"), ("group", "u4"), ("shape", "u8")]
)
"""Vulkan's own record. Below the top byte of `seen`, which is the mask, is the shape's number."""


@kernel
def take_vertices(own: Any, given: Any) -> None:
    vertex, axis = global_id(0), global_id(1)
    x = np.float32(given[vertex, axis])
    assert math.isfinite(x), f"vertex {vertex} has a coordinate of {x}"
    own[vertex, axis] = x if math.isfinite(x) else 0


@kernel
def take_triangles(own: Any, given: Any, vertices: int) -> None:
    triangle, corner = global_id(0), global_id(1)
    index = given[triangle, corner]
    is_inside = 0 <= index < vertices
    assert is_inside, f"triangle {triangle} names vertex {index}, and there are {vertices}"
    own[triangle, corner] = index if is_inside else 0


@kernel
def take_boxes(own: Any, given: Any) -> None:
    box, axis = global_id(0), global_id(1)
    low, high = np.float32(given[box, 0, axis]), np.float32(given[box, 1, axis])
    is_sound = -math.inf < low <= high < math.inf
    assert is_sound, f"box {box} runs from {low} to {high}"
    own[box, 0, axis], own[box, 1, axis] = (low, high) if is_sound else (0, 0)


@kernel
def take_instances(own: Any, numbers: Any, masks: Any, addresses: Any) -> None:
    instance = global_id()
    number, mask = numbers[instance], masks[instance]
    is_inside = 0 <= number < addresses.size
    assert is_inside, f"instance {instance} names shape {number}, and there are {addresses.size}"
    assert 0 <= mask < 256, f"instance {instance} has the mask {mask}, which is not of 8 bits"
    shape = np.uint32(number if is_inside else 0)
    own[instance].seen = shape | np.uint32(mask) << 24
    own[instance].group, own[instance].shape = shape, addresses[shape]


@kernel
def take_transforms(own: Any, given: Any) -> None:
    instance = global_id()

    def row(k: int) -> Any:
        return vec(np.float32(given[instance, k, n]) for n in range(3))

    rows = row(0), row(1), row(2)
    shift = vec(np.float32(given[instance, k, 3]) for k in range(3))
    size = abs(dot(rows[0], cross(rows[1], rows[2])))
    is_sound = 0 < size < math.inf and math.isfinite(shift.x + shift.y + shift.z)
    if given.shape[1] == 4:
        last = vec(given[instance, 3, n] for n in range(4))
        is_affine = last.x == last.y == last.z == 0 and last.w == 1
        assert is_affine, f"the last row of transform {instance} is not (0, 0, 0, 1)"
    assert is_sound, f"transform {instance} is not finite, or cannot be inverted"
    for k in range(3):
        for n in range(4):
            own[instance].transform[k, n] = (
                np.float32(given[instance, k, n]) if is_sound else k == n
            )
