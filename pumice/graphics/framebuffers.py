"""Framebuffers: the sets of textures that a pipeline draws into."""

from __future__ import annotations

from typing import Any

import numpy as np

from pumice.array import Array
from pumice.graphics import placement
from pumice.graphics.placement import Place
from pumice.graphics.textures import Texture, blank_texture
from pumice.language.dtypes import FLOAT32, as_dtype
from pumice.runtime.drivers.vulkan.rendering import Target


class Framebuffer:
    """Textures of one (height, width), whose first row is the top of the picture.

    color: a dtype for a new RGBA texture of zeros, a `Texture`, a tuple of those, or `None`.
    depth: whether it has depths, which start at 1. It may be another framebuffer's `depth`.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        color: Any = np.uint8,
        depth: bool | Texture = True,
        *,
        device: Place = None,
    ) -> None:
        colors = color if isinstance(color, tuple | list) else () if color is None else (color,)
        given = (x.device for x in (*colors, depth) if isinstance(x, Texture))
        self.device = placement.device_for(device or next(given, None))
        says = placement.ready(self.device, "graphics").adapter.says
        largest = min(says["maxFramebufferWidth"], says["maxFramebufferHeight"])
        self.shape = placement.picture_size(shape, largest)
        if len(colors) > (most := says["maxColorAttachments"]) or not (colors or depth):
            raise ValueError(f"a framebuffer has up to {most} colours, and needs one or a depth")
        self.colors = tuple(self._attach("color", x, (4,)) for x in colors)
        self.depth = (
            self._attach("depth", depth if depth is not True else FLOAT32, ()) if depth else None
        )
        if len(set(self.colors)) < len(self.colors):
            raise ValueError("one texture is given twice")
        color_images = [x.storage.image for x in self.colors]
        self.target = Target(color_images, self.depth and self.depth.storage.image)

    def _attach(self, name: str, given: Any, channels: tuple[int, ...]) -> Texture:
        is_depth = name == "depth"
        if not isinstance(given, Texture):
            if is_depth and given is not FLOAT32:
                raise TypeError(f"`depth` is a bool, or another framebuffer's depth, not {given!r}")
            if isinstance(given, Array | np.ndarray):
                raise TypeError("`color` is an array: draw into a `graphics.Texture` of it")
            given = blank_texture(self.device, (*self.shape, *channels), as_dtype(given), is_depth)
            given.clear(int(is_depth))
        placement.check_device(name, given, self.device)
        if given.shape[:2] != self.shape:
            raise ValueError(f"`{name}` is {given.shape[:2]}, and the framebuffer is {self.shape}")
        if is_depth != given.storage.is_depth:
            raise ValueError("only a framebuffer's depth can be a depth, and it cannot be a colour")
        given.storage.require("draw into")
        return given

    @property
    def color(self) -> Texture:
        """The first of its `colors`."""
        if not self.colors:
            raise AttributeError("this framebuffer has only depths")
        return self.colors[0]

    def clear(self, color: Any = 0, depth: float | None = 1.0) -> None:
        """Set every colour and every depth. `None` leaves those as they are."""
        if self.depth and depth is not None:
            self.depth.clear(depth)
        for texture in () if color is None else self.colors:
            texture.clear(color)

    def __repr__(self) -> str:
        return f"<pumice framebuffer {self.shape} on {self.device}>"
