"""Stretching a picture over a texture."""

from typing import Any

import numpy as np

from pumice.graphics import placement
from pumice.graphics.drawing import Pipeline
from pumice.graphics.framebuffers import Framebuffer
from pumice.graphics.storage import FRACTIONS, channels_of
from pumice.graphics.textures import Sampler, Texture
from pumice.language import dtypes
from pumice.language.dtypes import FLOAT32
from pumice.language.graphics import frag_coord, sample, vertex_id
from pumice.language.records import vec
from pumice.language.signature import Const
from pumice.runtime.drivers.vulkan.images import FILTERS


def _corner() -> Any:
    """Return one corner of a triangle that covers the whole target."""
    return vec(4 * (vertex_id() & 1) - 1, 2 * (vertex_id() & 2) - 1, 0.0, 1.0)


def _rgba(x: Any, channels: int) -> Any:
    """Expand a pixel to four channels. A single channel becomes a grey."""
    if channels == 1:
        return vec(x[0], x[0], x[0], 1)
    return vec(x[0], x[1], x[2] if channels > 2 else 0, x[3] if channels > 3 else 1)


def _from_texture(_: Any, source: Any, height: int, width: int, channels: Const[int]) -> Any:
    at = frag_coord()
    color = sample(source, (at.x / width, at.y / height))
    return _rgba(color if len(source.shape) == 3 else (color,), channels)


def _from_array(
    _: Any,
    source: Any,
    down: float,
    across: float,
    channels: Const[int],
    one: Const[int],
    is_linear: Const[bool],
) -> Any:
    def pixel(row: Any, column: Any) -> Any:
        y, x = max(min(row, source.shape[0] - 1), 0), max(min(column, source.shape[1] - 1), 0)
        return _rgba(vec(np.float32(source[y, x, k]) / one for k in range(channels)), channels)

    y, x = frag_coord().y * down, frag_coord().x * across
    if not is_linear:
        return pixel(int(y), int(x))
    row, column = int(np.floor(y - 0.5)), int(np.floor(x - 0.5))
    v, u = y - 0.5 - row, x - 0.5 - column
    upper = pixel(row, column) * (1 - u) + pixel(row, column + 1) * u
    lower = pixel(row + 1, column) * (1 - u) + pixel(row + 1, column + 1) * u
    return upper * (1 - v) + lower * v


_TEXTURES, _ARRAYS = (Pipeline(_corner, fragment) for fragment in (_from_texture, _from_array))


def blit(target: Framebuffer | Texture, source: Any, filter: str = "linear") -> None:
    """Stretch an array, a texture or a framebuffer's colour over the whole of another.

    uint8 and uint16 stand for 0 to 1, as in a texture. One channel is a grey, and alpha is 1 unless
    there are four. `filter` is "linear" or "nearest".
    """
    target, source = (x.color if isinstance(x, Framebuffer) else x for x in (target, source))
    if not isinstance(target, Texture):
        raise TypeError(f"the target is a framebuffer or a texture, not {target!r}")
    placement.one_of("filter", filter, FILTERS)
    if not isinstance(source, Texture):
        source = placement.on_device("source", source, target.device)
    channels, (height, width) = channels_of(source.shape), target.shape[:2]
    is_float = source.dtype in dtypes.KINDS and not dtypes.is_integer(source.dtype)
    if not (is_float or source.dtype in FRACTIONS) or target.storage.texel.dtype != FLOAT32:
        types = f"{source.dtype.name} into {target.dtype.name}"
        raise TypeError(f"`blit` takes uint8, uint16 and floats, and cannot turn {types}")
    if 0 in source.shape:
        raise ValueError(f"the source of {source.shape} has no pixels")
    frame = Framebuffer((height, width), target, depth=False)
    filter = "nearest" if source.shape[:2] == frame.shape else filter
    if isinstance(source, Texture):
        _TEXTURES.draw(frame, 3)(Sampler(source, filter), height, width, channels)
        return
    scales = source.shape[0] / height, source.shape[1] / width
    pixels, one = source.reshape(*source.shape[:2], channels), FRACTIONS.get(source.dtype, 1)
    _ARRAYS.draw(frame, 3)(pixels, *scales, channels, one, filter == "linear")
