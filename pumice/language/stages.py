"""What a function is compiled for when it is one stage of drawing or of tracing rays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from pumice.language.dtypes import DType

Kind: TypeAlias = Literal[
    "vertex",
    "control",
    "evaluation",
    "geometry",
    "fragment",
    "generation",
    "intersection",
    "any-hit",
    "closest-hit",
    "miss",
]
DRAWING: tuple[Kind, ...] = ("vertex", "control", "evaluation", "geometry", "fragment")
TRACING: tuple[Kind, ...] = ("generation", "intersection", "any-hit", "closest-hit", "miss")
FIRST: tuple[Kind, ...] = ("vertex", "generation", "intersection")
"""Nothing is handed to these. The first parameter of any other is for what it is handed."""

# In words of 32 bits. Every Vulkan device allows so many.
MAX_VERTEX_WORDS, MAX_PATCH_WORDS, MAX_ATTRIBUTE_WORDS = 52, 112, 8
MAX_EMITTED_WORDS, MAX_EMITTED_VERTICES, MAX_PATCH_VERTICES = 1024, 256, 32


class Domain(NamedTuple):
    """How many numbers a patch has of each."""

    outer: int
    inner: int
    coordinates: int


DOMAINS = {"triangle": Domain(3, 1, 3), "quad": Domain(4, 2, 2), "isolines": Domain(2, 0, 2)}
SPACINGS = ("equal", "even", "odd")
STRIPS = ("points", "line_strip", "triangle_strip")


class Texel(NamedTuple):
    """What a stage reads from a texture, or writes to one."""

    dtype: DType
    """float32, int32 or uint32."""
    shape: tuple[int, ...]
    """Empty for a number, or else the length of a vector."""


class Binding(NamedTuple):
    """A parameter whose argument is a texture or, with no `texel`, a scene."""

    name: str
    slot: int
    texel: Texel | None = None
    has_mipmaps: bool = False


@dataclass(frozen=True)
class Stage:
    """A field that means nothing to some kind keeps its default there, so that code is shared."""

    kind: Kind
    takes: DType | None = None
    """The record that the stage before gives, or the payload of the rays."""
    bindings: tuple[Binding, ...] = ()

    is_indexed: bool = False
    vertices: int = 0
    """How many a control or a geometry stage is handed at once."""
    domain: str = ""
    spacing: str = ""
    emits: str = ""
    max_vertices: int = 0
    rasterizes: Literal["", "points", "lines or triangles"] = ""
    """What is made of its vertices, if it is the last before the fragment stage."""
    flat: tuple[str, ...] = ()
    colors: tuple[Texel, ...] = ()

    depth: int = 0
    """How deeply traces may nest."""
    misses: int = 0
    is_opaque: bool = False
    """Whether the pipeline has no any-hit stage."""
    on_boxes: bool = False
    attributes: DType | None = None
    """What the intersection stage of its group reports."""
