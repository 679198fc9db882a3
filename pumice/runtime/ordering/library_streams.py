"""The current streams of torch and CuPy, if the program has imported them."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

LEGACY_STREAM = 1
"""A second handle for CUDA's default stream, and the only one that the sharing protocols allow."""


class CurrentStream(NamedTuple):
    """How to ask one library for the current stream of the GPU with some index."""

    module: str
    function: str
    attribute: str = ""
    """Of the function's result, if that is not the handle itself."""

    def asker(self) -> Callable[[int], Any] | None:
        """Return the function, if the library has been imported and was built for CUDA."""
        return getattr(sys.modules.get(self.module), self.function, None)

    def handle(self, index: int) -> int:
        found = ask(index) if (ask := self.asker()) else 0
        handle = getattr(found, self.attribute, found)
        return 0 if handle == LEGACY_STREAM else handle


# `torch.cuda.current_stream()` takes as long as a launch. torch's own compiler calls this.
TORCH = CurrentStream("torch._C", "_cuda_getCurrentRawStream")
CUPY = CurrentStream("cupy.cuda.stream", "get_current_stream", "ptr")
ALL = TORCH, CUPY


def handles(index: int) -> list[int]:
    """Return the libraries' current streams on a GPU, other than the default one."""
    found: list[int] = []
    for stream in ALL:
        if stream.module in sys.modules and (handle := stream.handle(index)):
            found.append(handle)
    return found
