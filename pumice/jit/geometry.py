"""How many work items a launch has, and how they are grouped."""

import math
import operator
from dataclasses import dataclass
from typing import Any

from pumice.language.errors import LaunchError
from pumice.language.signature import (
    MAX_BLOCK,
    MAX_BLOCK_SIZE,
    MAX_CLUSTER_SIZE,
    MAX_GRID,
    MAX_RANK,
    MAX_STAGES,
    TILE_WARPS,
    Dim3,
    Form,
    Tiling,
)

MAX_ITEMS = 1 << 62


@dataclass(frozen=True)
class Geometry:
    form: Form
    size: tuple[int, ...] = ()
    grid: tuple[int, ...] = ()
    shared_bytes: int = 0

    @property
    def is_empty(self) -> bool:
        return 0 in self.size or 0 in self.grid


def by_size(sizes: tuple[Any, ...]) -> Geometry:
    if len(sizes) == 1 and isinstance(sizes[0], tuple):
        sizes = sizes[0]
    if not 0 < len(sizes) <= MAX_RANK:
        raise LaunchError(f"`over` takes 1 to {MAX_RANK} sizes, not {len(sizes)}")
    size = tuple(_count("a size for `over`", n, 0, MAX_ITEMS) for n in sizes)
    return Geometry(Form(rank=len(size)), size=size)


def by_blocks(grid: Any, block: Any, cluster: Any, shared_bytes: Any) -> Geometry:
    form, blocks = form_of(block, cluster), _triple("grid", grid, 0, MAX_GRID)
    if form.cluster and any(n % size for n, size in zip(blocks, form.cluster, strict=True)):
        raise LaunchError(f"the grid {blocks} is not a whole number of clusters of {form.cluster}")
    return Geometry(
        form, grid=blocks, shared_bytes=_count("`shared_bytes`", shared_bytes, 0, MAX_ITEMS)
    )


def by_tiles(grid: tuple[Any, ...], warps: Any, stages: Any) -> Geometry:
    blocks = _triple("grid", grid[0] if len(grid) == 1 else grid, 0, MAX_GRID)
    return Geometry(tiled_form(warps, stages), grid=blocks)


def tiled_form(warps: Any, stages: Any) -> Form:
    if warps is not None and _count("`warps`", warps, 1, max(TILE_WARPS)) not in TILE_WARPS:
        raise LaunchError(f"`warps` must be one of {TILE_WARPS}, not {warps}")
    stages = 0 if stages is None else _count("`stages`", stages, 1, MAX_STAGES)
    return Form(tiles=Tiling(int(warps or 0), stages))


def form_of(block: Any, cluster: Any) -> Form:
    blocks = _triple("cluster", 1 if cluster is None else cluster, 1, (MAX_CLUSTER_SIZE,) * 3)
    if math.prod(blocks) > MAX_CLUSTER_SIZE:
        raise LaunchError(f"the cluster {blocks} has more than {MAX_CLUSTER_SIZE} blocks")
    return Form(block=_block_shape(block), cluster=blocks if math.prod(blocks) > 1 else None)


def _block_shape(block: Any) -> Dim3:
    shape = _triple("block", block, 1, MAX_BLOCK)
    if math.prod(shape) > MAX_BLOCK_SIZE:
        raise LaunchError(
            f"the block {shape} has {math.prod(shape)} threads, and the limit is {MAX_BLOCK_SIZE}"
        )
    return shape


def _triple(name: str, given: Any, least: int, limits: tuple[int, ...]) -> Dim3:
    parts = tuple(given) if isinstance(given, tuple | list) else (given,)
    if not 0 < len(parts) <= 3:
        raise LaunchError(f"the {name} is a number, or a tuple of up to three, not {given!r}")
    padded = zip("xyz", (*parts, 1, 1), limits, strict=False)
    x, y, z = (_count(f"the {name}'s {axis}", n, least, limit) for axis, n, limit in padded)
    return x, y, z


def _count(what: str, given: Any, least: int, most: int) -> int:
    try:
        number = operator.index(given)
    except TypeError:
        raise LaunchError(f"{what} must be an integer, not {given!r}") from None
    if not least <= number <= most:
        raise LaunchError(f"{what} must be from {least} to {most}, not {number}")
    return number
