"""The Vulkan image behind a texture, which draws, samplers and windows work with."""

from __future__ import annotations

from functools import partial
from typing import NoReturn

import numpy as np

from pumice.graphics import placement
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
from pumice.runtime.views.view import View, layout_of

FRACTIONS = {np.dtype(np.uint8): 255, np.dtype(np.uint16): 65535}
"""The dtypes that stages see as floats from 0 to 1, each with the integer that stands for 1."""


def channels_of(shape: tuple[int, ...]) -> int:
    if len(shape) not in (2, 3) or (*shape, 1)[2] not in (1, 2, 3, 4):
        raise ValueError(
            f"a picture is (height, width), with up to 4 channels or none, not {shape}"
        )
    return (*shape, 1)[2]


class TextureStorage:
    """An image on a device, whose contents are undefined until they are written or cleared."""

    def __init__(
        self,
        device: Device,
        shape: tuple[int, ...],
        dtype: DType,
        *,
        mipmaps: bool = False,
        is_depth: bool = False,
    ) -> None:
        context = placement.ready(device, "graphics")
        placement.refuse_capture(device, "the making of a texture")
        channels = channels_of(shape)
        self.stored_channels = 4 if channels == 3 else channels
        size = placement.picture_size(shape[:2], context.adapter.says["maxImageDimension2D"])
        if (dtype.name, self.stored_channels) not in images.FORMATS:
            names = ", ".join(dict.fromkeys(name for name, _ in images.FORMATS))
            raise TypeError(f"a texture holds one of {names}, not {dtype.name}")
        format = images.DEPTH if is_depth else images.FORMATS[dtype.name, self.stored_channels]
        self.device, self.shape, self.dtype = device, (*size, *shape[2:]), dtype
        self.is_depth = is_depth
        holds_integers = dtypes.is_integer(dtype) and dtype not in FRACTIONS
        self.texel = Texel(dtype if holds_integers else FLOAT32, shape[2:])
        """The type of one pixel, as a stage sees it."""
        if mipmaps and "filter" not in images.abilities(context, format):
            self._refuse_use("filter")
        device.resources.collect()
        levels = max(size).bit_length() if mipmaps else 1
        self.image = image = images.Image(context, format, *size, levels)
        memory = Memory(0, image.nbytes, False, lambda _: image.destroy())
        layout = layout_of(device, UINT8, (image.nbytes,), None, 0, True)
        self.view = View(Allocation(memory, device.resources.own(memory)), 0, layout)
        """What the tracker orders accesses by. To it, an image is memory at no address."""
        self.submit_write(image.begin)

    def require(self, ability: str) -> None:
        """Raise unless the device can "filter", "blend" or "draw into" an image of this format."""
        if ability not in self.image.abilities:
            self._refuse_use(ability)

    def _refuse_use(self, ability: str) -> NoReturn:
        if self.texel.dtype != FLOAT32:
            raise ValueError(f"nothing can {ability} a texture of {self.dtype.name}")
        raise DeviceError(f"{self.device.description} cannot {ability} {self.dtype.name}")

    def submit_write(self, command: Command, *reads: View) -> None:
        """Submit a command that writes the image, on the device's current stream."""
        device = self.device
        device.tracker.submit(device.timeline_for(None), command, reads, [self.view])

    def sampler(self, filter: str | None, wrap: str | tuple[str, str]) -> Lease[Resource]:
        """Check the options of a `Sampler`, and return the driver's sampler for them."""
        if filter is None:
            filter = "linear" if self.texel.dtype == FLOAT32 else "nearest"
        if placement.one_of("filter", filter, images.FILTERS) == "linear":
            self.require("filter")
        pair = wrap if isinstance(wrap, tuple) and len(wrap) == 2 else (wrap, wrap)
        u, v = (str(placement.one_of("wrap", x, images.WRAPS)) for x in pair)
        make = partial(images.Sampler, placement.driver_of(self.device).context, filter, (u, v))
        return placement.shared(self.device, ("sampler", filter, u, v), make)

    @cached_property
    def default_sampler(self) -> Lease[Resource]:
        """The sampler that reads a texture which is passed to a stage with no `Sampler`."""
        return self.sampler(None, "clamp")
