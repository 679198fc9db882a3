"""Pictures in the layout that a GPU filters and draws into, and the ways to sample them."""

from __future__ import annotations

from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np

from pumice.array import Array, empty, full
from pumice.graphics import placement
from pumice.graphics.placement import Place, one_of
from pumice.language import dtypes
from pumice.language.dtypes import FLOAT32, UINT8, DType
from pumice.language.errors import DeviceError
from pumice.language.python.lazy import cached_property
from pumice.language.stages import Texel
from pumice.runtime.device import Device
from pumice.runtime.drivers.driver import Command
from pumice.runtime.drivers.vulkan import images
from pumice.runtime.memory.blocks import Allocation, Memory
from pumice.runtime.memory.resources import Lease, Resource
from pumice.runtime.memory.view import View, layout_of

FRACTIONS = {np.dtype(np.uint8): 255, np.dtype(np.uint16): 65535}
"""Stages see these as floats from 0 to 1. Each has the number that stands for 1."""


def channels_of(shape: tuple[int, ...]) -> int:
    if len(shape) not in (2, 3) or (*shape, 1)[2] not in (1, 2, 3, 4):
        raise ValueError(
            f"a picture is (height, width), with up to 4 channels or none, not {shape}"
        )
    return (*shape, 1)[2]


class Texture:
    """A copy of an array of (height, width) or (height, width, channels), for stages to sample.

    Its dtype is uint8 or uint16, which stand for 0 to 1, or float16, float32, int32 or uint32. With
    `mipmaps`, smaller copies are kept up to date, so that it looks smooth from afar.
    """

    device: Device
    shape: tuple[int, ...]
    dtype: DType

    def __init__(self, array: Any, *, mipmaps: bool = False, device: Place = None) -> None:
        device = placement.device_for(device, array=array)
        values = placement.on_device("array", array, device)
        self._allocate(device, values.shape, values.dtype, bool(mipmaps))
        self.write(values)

    @classmethod
    def _blank(cls, device: Device, shape: tuple[int, ...], dtype: DType, is_depth: bool) -> Self:
        made = cls.__new__(cls)
        made._allocate(device, shape, dtype, False, is_depth)
        return made

    def _allocate(
        self,
        device: Device,
        shape: tuple[int, ...],
        dtype: DType,
        mipmaps: bool,
        is_depth: bool = False,
    ) -> None:
        context = placement.ready(device, "graphics")
        placement.refuse_capture(device, "the making of a texture")
        self._stored = {3: 4}.get(channels := channels_of(shape), channels)
        size = placement.picture_size(shape[:2], context.adapter.says["maxImageDimension2D"])
        if (dtype.name, self._stored) not in images.FORMATS:
            names = ", ".join(dict.fromkeys(name for name, _ in images.FORMATS))
            raise TypeError(f"a texture holds one of {names}, not {dtype.name}")
        format = images.DEPTH if is_depth else images.FORMATS[dtype.name, self._stored]
        self.device, self.shape, self.dtype = device, (*size, *shape[2:]), dtype
        is_whole = dtypes.is_integer(dtype) and dtype not in FRACTIONS
        self._texel = Texel(dtype if is_whole else FLOAT32, shape[2:])
        if mipmaps:
            self._require("filter", images.abilities(context, format))
        device.resources.collect()
        levels = max(size).bit_length() if mipmaps else 1
        self._image = image = images.Image(context, format, *size, levels)
        # To the tracker, an image is memory of its own, at no address.
        memory = Memory(0, image.nbytes, False, lambda _: image.destroy())
        layout = layout_of(device, UINT8, (image.nbytes,), None, 0, True)
        self._view = View(Allocation(memory, device.resources.own(memory)), 0, layout)
        self._change(image.begin)

    def _require(self, ability: str, abilities: set[str]) -> None:
        if ability in abilities:
            return
        if self._texel.dtype != FLOAT32:
            raise ValueError(f"nothing can {ability} a texture of {self.dtype.name}")
        raise DeviceError(f"{self.device.description} cannot {ability} {self.dtype.name}")

    def _change(self, command: Command, *reads: View) -> None:
        device = self.device
        device.tracker.submit(device.timeline_for(None), command, reads, [self._view])

    def write(self, array: Any) -> None:
        """Replace its contents with an array of its own shape and dtype."""
        values = placement.on_device("array", array, self.device)
        if self._image.format == images.DEPTH:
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
        self._change(partial(self._image.fill, values.address), values)

    def clear(self, color: Any = 0) -> None:
        """Set each pixel, as a stage would. A number is for every channel. Alpha is optional."""
        given = np.asarray(color, object)
        if given.shape not in ((), (min(channels_of(self.shape), 3),), (4,)) or not all(
            isinstance(x, Real | np.bool_) for x in given.flat
        ):
            raise ValueError(f"{color!r} is no colour for a texture of {self.shape}")
        items = given.tolist() if given.shape else [given.item()] * 4
        if self._image.format == images.DEPTH and not 0 <= items[0] <= 1:
            raise ValueError(f"a depth is from 0 to 1, not {color!r}")
        channels = [*items, 0, 0][:3] + (items[3:] or [1])
        words = np.array([dtypes.cast(x, self._texel.dtype) for x in channels]).view(np.uint32)
        self._change(partial(self._image.clear, words.tolist()))

    def read(self) -> Array[Any]:
        """Its contents, as a new array on its device."""
        device = self.device
        values = empty((*self.shape[:2], self._stored), self.dtype, device=device)
        command = partial(self._image.read, values.address)
        device.tracker.submit(device.timeline_for(None), command, [self._view], [values])
        return values[..., : self.shape[2]] if self.shape[2:] else values[..., 0]

    def numpy(self) -> np.ndarray:
        return self.read().numpy()

    @cached_property
    def _usual_sampling(self) -> Lease[Resource]:
        return Sampler(self)._lease

    def __repr__(self) -> str:
        return f"<pumice texture of {self.dtype.name} {self.shape} on {self.device}>"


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
        if filter is None:
            filter = "linear" if texture._texel.dtype == FLOAT32 else "nearest"
        if one_of("filter", filter, images.FILTERS) == "linear":
            texture._require("filter", texture._image.abilities)
        pair = wrap if isinstance(wrap, tuple) and len(wrap) == 2 else (wrap, wrap)
        u, v = (str(one_of("wrap", x, images.WRAPS)) for x in pair)
        self.texture, self.device = texture, texture.device
        make = partial(images.Sampler, placement.driver_of(self.device).context, filter, (u, v))
        self._lease = placement.shared(self.device, ("sampler", filter, u, v), make)
