"""Textures, which are pictures in the layout that a GPU filters and draws into, and samplers."""

from __future__ import annotations

from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from pumice.array import Array, empty, full
from pumice.graphics import placement
from pumice.graphics.placement import Place
from pumice.graphics.storage import FRACTIONS, TextureStorage, channels_of
from pumice.language import dtypes
from pumice.language.dtypes import DType
from pumice.runtime.device import Device


class Texture:
    """A copy of an array of (height, width) or (height, width, channels), for stages to sample.

    Its dtype is uint8 or uint16, which stand for 0 to 1, or float16, float32, int32 or uint32. With
    `mipmaps`, smaller copies are kept up to date, so that it looks smooth from afar.
    """

    _latest_color: tuple[str | None, list[int]] = None, []

    def __init__(self, array: Any, *, mipmaps: bool = False, device: Place = None) -> None:
        device = placement.device_for(device, array=array)
        values = placement.on_device("array", array, device)
        self.storage = TextureStorage(device, values.shape, values.dtype, mipmaps=bool(mipmaps))
        self.write(values)

    @property
    def device(self) -> Device:
        return self.storage.device

    @property
    def shape(self) -> tuple[int, ...]:
        return self.storage.shape

    @property
    def dtype(self) -> DType:
        return self.storage.dtype

    def write(self, array: Any) -> None:
        """Replace its contents with an array of its own shape and dtype."""
        values = placement.on_device("array", array, self.device)
        if self.storage.is_depth:
            raise ValueError("depths are written only by `clear` and by draws")
        if values.shape != self.shape or values.dtype != self.dtype:
            given = f"{values.dtype.name} of {values.shape}"
            raise ValueError(f"the texture holds {self.dtype.name} of {self.shape}, not {given}")
        if self.shape[2:] == (3,):
            opaque = FRACTIONS.get(self.dtype, 1)
            padded = full((*self.shape[:2], 4), opaque, self.dtype, device=self.device)
            padded[..., :3] = values
            values = padded
        values = values if placement.is_tight(values) else values.copy()
        self.storage.submit_write(partial(self.storage.image.fill, values.address), values)

    def clear(self, color: Any = 0) -> None:
        """Set each pixel, as a stage would. A number is for every channel. Alpha is optional."""
        # Each frame clears to the same colour, and converting it takes as long as the clear.
        is_plain = {*map(type, color if type(color) is tuple else [color])} <= {int, float}
        text, (known, words) = repr(color) if is_plain else None, self._latest_color
        if text is None or text != known:
            words = self._words_of(color)
            self._latest_color = text, words
        self.storage.submit_write(partial(self.storage.image.clear, words))

    def _words_of(self, color: Any) -> list[int]:
        """Return the bits of a colour's four channels."""
        given = np.asarray(color, object)
        if given.shape not in ((), (min(channels_of(self.shape), 3),), (4,)) or not all(
            isinstance(x, Real | np.bool_) for x in given.flat
        ):
            raise ValueError(f"{color!r} is no colour for a texture of {self.shape}")
        items = given.tolist() if given.shape else [given.item()] * 4
        if self.storage.is_depth and not 0 <= items[0] <= 1:
            raise ValueError(f"a depth is from 0 to 1, not {color!r}")
        channels = [*items, 0, 0][:3] + (items[3:] or [1])
        numbers = np.array([dtypes.cast(x, self.storage.texel.dtype) for x in channels])
        return numbers.view(np.uint32).tolist()

    def read(self) -> Array[Any]:
        """Return its contents, as a new array on its device."""
        device = self.device
        values = empty((*self.shape[:2], self.storage.stored_channels), self.dtype, device=device)
        command = partial(self.storage.image.read, values.address)
        device.tracker.submit(device.timeline_for(None), command, [self.storage.view], [values])
        return values[..., : self.shape[2]] if self.shape[2:] else values[..., 0]

    def numpy(self) -> np.ndarray:
        return self.read().numpy()

    def __repr__(self) -> str:
        return f"<pumice texture of {self.dtype.name} {self.shape} on {self.device}>"


def blank_texture(
    device: Device, shape: tuple[int, ...], dtype: DType, is_depth: bool = False
) -> Texture:
    """Make a texture with undefined contents, without uploading an array for it."""
    texture = Texture.__new__(Texture)
    texture.storage = TextureStorage(device, shape, dtype, is_depth=is_depth)
    return texture


class Sampler:
    """A texture, and how `graphics.sample` reads it. A bare texture is read as by `Sampler(it)`.

    filter: "linear" or "nearest". The default is the first, but the second for integers.
    wrap: past an edge, "clamp", "repeat" or "mirror", or a pair of those for u and for v.
    """

    def __init__(
        self, texture: Texture, filter: str | None = None, wrap: str | tuple[str, str] = "clamp"
    ) -> None:
        if not isinstance(texture, Texture):
            raise TypeError(f"a sampler takes a `graphics.Texture`, not a {type(texture).__name__}")
        self.lease = texture.storage.sampler(filter, wrap)
        self.texture, self.device = texture, texture.device
