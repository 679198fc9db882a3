"""What a Vulkan device can do, as far as its code depends on that. A target's name spells it."""

from __future__ import annotations

import re
from dataclasses import dataclass, fields

from pumice.language.signature import MAX_BLOCK_SIZE, WARP_SIZES

_SPELLINGS: dict[type, str] = {bool: "[01]", int: "[1-9][0-9]*"}


@dataclass(frozen=True)
class Features:
    """The defaults are those of the target "vulkan", which most desktop GPUs have."""

    subgroup: int = 32
    threads: int = MAX_BLOCK_SIZE
    """The most that a block can have."""
    blocks: int = 65535
    """The most along the first axis of a dispatch."""
    shared: int = 32 << 10
    """A block's bytes of shared memory."""
    float64: bool = True
    atomic_int64: bool = True
    """In both global and shared memory."""
    atomic_add_float32: bool = False
    atomic_add_float64: bool = False
    """Each in both global and shared memory."""
    fma: bool = False
    """Whether it has a product and sum that is surely rounded once, for each of its floats."""
    denormal32: bool = False
    denormal64: bool = False
    """Whether it can be told to keep them."""
    nearest: bool = False
    """Whether it can be told to round to nearest, for each of its floats."""
    reconvergence: bool = False
    """Whether it can be told to bring a subgroup together again after each branch."""
    software: bool = False
    """Whether it is a CPU, whose driver may read for threads that are not running."""

    @property
    def name(self) -> str:
        """Such as "vulkan:subgroup=8,float64=0", which says only what is not the default."""
        values = ((x.name, getattr(self, x.name), x.default) for x in fields(self))
        said = ",".join(
            f"{name}={int(value)}" for name, value, default in values if value != default
        )
        return f"vulkan:{said}".removesuffix(":")

    @staticmethod
    def parse(name: str) -> Features:
        kinds = {x.name: type(x.default) for x in fields(Features)}
        pairs = [x.partition("=")[::2] for x in name.partition(":")[2].split(",") if x]
        if not all(key in kinds and re.fullmatch(_SPELLINGS[kinds[key]], x) for key, x in pairs):
            raise ValueError(
                f'there is no target {name!r}: write "vulkan", or "vulkan:subgroup=8,float64=0". '
                f"A flag is 0 or 1, a count is positive, and the features are {', '.join(kinds)}"
            )
        found = Features(**{key: kinds[key](int(value)) for key, value in pairs})  # pyright: ignore
        if found.subgroup not in WARP_SIZES:
            raise ValueError(f"a subgroup has one of {WARP_SIZES} threads, not {found.subgroup}")
        return found
