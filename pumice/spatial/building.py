"""Builds a balanced tree of boxes on the device.

The tree is implicit. Node 1 is the root, node `n` has the children `2n` and `2n + 1`, and each
leaf is one primitive. So building it means ordering the primitives: each node's are halved along
the axis on which their centres spread most. The depth then follows from their number alone,
whatever their positions. Nodes past the last primitive are empty.

The centres are sorted once along each axis. Each level then splits all those lists, stably, so
that they stay sorted within each node. That takes a scan, and no further sort.
"""

import math
import operator
from typing import Any

import numpy as np

from pumice.array import Array, argsort, astype, empty, empty_like
from pumice.array.engine.scanning import scan_into
from pumice.jit.kernel import kernel
from pumice.language.names import global_id
from pumice.spatial.shapes import union


def leaves_for(count: int) -> int:
    """Return the number of leaves, which is a power of two, and at least 2."""
    return 1 << (max(count, 2) - 1).bit_length()


def leaf_order(primitives: Array[Any], bounds: Any, like: Array[Any]) -> Array[Any]:
    """Return the primitives' indices, leaf by leaf. `like` is an array of points of their kind."""
    centres = empty((like.shape[1], len(primitives)), like.dtype, device=like.device)
    _find_centres.over(len(primitives))(centres, primitives, bounds)
    lists = astype(argsort(centres, axis=1), np.int32)
    ranks, goes_right, moved, spare = (empty_like(lists) for _ in range(4))
    axes, half = empty_like(lists[0]), leaves_for(len(primitives))
    _invert.over(lists.shape)(ranks, lists)
    while (half := half // 2) and len(primitives) > 1:
        _choose_axes.over(math.ceil(lists.shape[1] / (2 * half)))(axes, lists, centres, half)
        _choose_sides.over(lists.shape)(goes_right, lists, ranks, axes, half)
        scan_into(operator.add, moved, goes_right, 1)
        _split.over(lists.shape)(spare, lists, goes_right, moved, half)
        lists, spare = spare, lists
    return lists[0]


def fit_boxes(nodes: Array[Any], primitives: Array[Any], bounds: Any, check: Any) -> None:
    """Give each node the boxes around its children's primitives, from the leaves up.

    The last kernel calls `check` on the box around them all.
    """
    count = len(nodes) // 2
    _fit_leaves.over(count)(nodes, primitives, bounds, check)
    while count := count // 2:
        _fit_level.over(count)(nodes, count, check)


@kernel(checked=False)
def _find_centres(centres: Any, primitives: Any, bounds: Any) -> None:
    i = global_id()
    box = bounds(primitives[i])
    for axis, x in enumerate(box.low / 2 + box.high / 2):
        centres[axis, i] = x if math.isfinite(x) else 0


@kernel(checked=False)
def _invert(ranks: Any, lists: Any) -> None:
    axis, k = global_id(0), global_id(1)
    ranks[axis, lists[axis, k]] = k


@kernel(checked=False)
def _choose_axes(axes: Any, lists: Any, centres: Any, half: int) -> None:
    node, best, widest = global_id(), 0, centres.dtype.type(0)
    first, last = node * 2 * half, min((node + 1) * 2 * half, lists.shape[1]) - 1
    for axis in range(len(lists)):
        width = centres[axis, lists[axis, last]] - centres[axis, lists[axis, first]]
        if width > widest:
            best, widest = axis, width
    axes[node] = best


@kernel(checked=False)
def _choose_sides(goes_right: Any, lists: Any, ranks: Any, axes: Any, half: int) -> None:
    """Ranks stand for the centres, so equal centres are halved too."""
    row, k = global_id(0), global_id(1)
    node = k // (2 * half)
    axis, middle = axes[node], (2 * node + 1) * half
    goes_right[row, k] = (
        middle < lists.shape[1] and ranks[axis, lists[row, k]] >= ranks[axis, lists[axis, middle]]
    )


@kernel(checked=False)
def _split(split: Any, lists: Any, goes_right: Any, moved: Any, half: int) -> None:
    """`moved` is the running sum of `goes_right`, to which each earlier node added `half`."""
    row, k = global_id(0), global_id(1)
    node = k // (2 * half)
    own = moved[row, k] - node * half
    split[row, (2 * node + 1) * half + own - 1 if goes_right[row, k] else k - own] = lists[row, k]


@kernel(checked=False)
def _fit_leaves(nodes: Any, primitives: Any, bounds: Any, check: Any) -> None:
    pair = global_id()
    left, right = bounds(primitives[2 * pair]), bounds(primitives[2 * pair + 1])
    _set_children(nodes, len(nodes) // 2 + pair, left, right, check)


@kernel(checked=False)
def _fit_level(nodes: Any, first: int, check: Any) -> None:
    node = first + global_id()
    left, right = nodes[2 * node], nodes[2 * node + 1]
    _set_children(nodes, node, union(left.left, left.right), union(right.left, right.right), check)


def _set_children(nodes: Any, node: int, left: Any, right: Any, check: Any) -> None:
    nodes[node] = (left.low, left.high), (right.low, right.high)
    if node == 1:
        check(union(left, right))
