"""`pm.warp`: the in-kernel namespace, with a `size` that the host can read too."""

from pumice.language import names
from pumice.runtime import devices


class _SizeOfChosenDevice(type):
    @property
    def size(cls) -> int:
        """In a kernel it is that of the device that runs it, and outside that of the chosen one."""
        return devices.warp_size()


class warp(names.warp, metaclass=_SizeOfChosenDevice):
    __doc__ = names.warp.__doc__
