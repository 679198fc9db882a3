"""The thin seam between the runtime and each kind of hardware.

A driver tracks nothing. Its streams, events, code and graphs are handles that only it looks into,
and whoever destroys one has already waited for the work that uses it. Whoever puts work on a
stream, or flushes it, holds the tracker's lock.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pumice.language.errors import DeviceError
from pumice.language.signature import MAX_BLOCK_SIZE, WARP_SIZE, Dim3
from pumice.plan.artifact import Artifact

REPORT_WORDS = "5P"
"""How `struct` packs the words that end a kernel's arguments if it can fault: see `Plan.slots`."""
STOPPED_SITE = -1
"""The site that a driver puts in the fault record of a launch that it has stopped."""

Command = Callable[[Any], object]
"""Puts some work on the stream that it is given."""


class OutOfMemory(DeviceError):
    """An allocation failed that may succeed once memory has been given back."""


class Forked(DeviceError):
    @classmethod
    def after(cls, interface: str) -> "Forked":
        return cls(
            f"{interface} was started before this process was forked, and does not work in the "
            'child: start workers with `multiprocessing.get_context("spawn")`, or use '
            '`device="cpu"` in them'
        )


@dataclass(frozen=True)
class Properties:
    description: str
    interface: str
    """Such as "CUDA", for messages."""
    target: str
    multiprocessors: int
    max_shared_bytes: int
    sees_host_memory: bool
    """Whether the device's memory is the host's, so that kernels use NumPy arrays in place."""
    idle_bytes: int
    """The most memory that the pool keeps for reuse."""
    queue_depth: int
    """How far a stream may fall behind before a submission waits for room."""
    dlpack_device: tuple[int, int]
    warp_size: int = WARP_SIZE
    max_block_size: int = MAX_BLOCK_SIZE
    has_lanes: bool = False
    """Whether a warp is one vector of a CPU."""
    has_tensor_cores: bool = False
    """Whether a product of tiles uses tensor cores, and has its operands loaded ahead."""
    interprets: bool = False
    """Whether the kernel's own function runs in Python, in place of compiled code."""
    stops_kernels: bool = False
    """Whether Ctrl-C can stop a launch, unless that `is_small`. Its arguments must then end with
    the words of a fault record, even if its kernel has no messages."""
    chains_blocks: bool = False
    """Whether a block that has started is sure to go on while others wait for it, and a kernel
    that waits so runs at full speed. Scans and sorts then need fewer passes."""
    needs_barriers: bool = False
    """Whether the commands of one stream may overlap, unless a barrier comes between them."""
    batches: bool = False
    """Whether work may be held back until its stream is flushed."""
    cache_bytes: int | None = None
    """The size of the cache that all multiprocessors share, if it is known."""
    cuda_index: int | None = None
    """On CUDA, the number by which other libraries know the GPU."""


class Launch(Protocol):
    """A kernel with its grid, ready to be launched many times."""

    arguments: Any
    """A writable buffer, which is read during each launch."""
    here: Callable[[bytes], None] | None
    """On a CPU: run with these arguments now, on the calling thread and on no stream."""
    is_small: bool
    """On a CPU: whether it is sure to end within microseconds, so that nothing need stop it."""

    def on(self, stream: Any) -> Callable[[], Any]:
        """A function that launches on `stream` until `on` is called again. It gives a status."""
        ...

    def recover(self, status: Any) -> None:
        """After a status that is true: launch after all, or raise `DeviceError`."""
        ...


class Driver(Protocol):
    properties: Properties
    default_stream: Any

    def allocate(self, nbytes: int, on_host: bool) -> int:
        """The device's address of memory that any stream may use at once, aligned to 64 bytes."""
        ...

    def host_address(self, address: int, on_host: bool) -> int | None:
        """Where the host sees an allocation, if it does. Only one `on_host` is quick to read."""
        ...

    def free(self, address: int, on_host: bool) -> None: ...

    def copy(self, destination: int, source: int, nbytes: int, stream: Any) -> None: ...

    def clear(self, address: int, nbytes: int, stream: Any) -> None: ...

    def barrier(self, stream: Any) -> None:
        """Make the stream's later commands wait for its earlier ones."""
        ...

    def download(self, destination: np.ndarray, source: int) -> None:
        """Copy now, and wait for nothing else."""
        ...

    def load(self, artifact: Artifact) -> Any: ...

    def unload(self, code: Any) -> None: ...

    def resident_blocks(self, code: Any, threads: int, pool_bytes: int) -> int | None:
        """How many blocks of a cooperative launch fit at once, if the hardware sets a limit."""
        ...

    def prepare(
        self,
        code: Any,
        grid: Dim3,
        block: Dim3,
        pool_bytes: int,
        arguments: bytes,
        work: int | None = None,
    ) -> Launch:
        """`work` is roughly the most instructions that a block runs, if that is known."""
        ...

    def create_stream(self) -> Any:
        """A stream that is ordered with no other, the default one included."""
        ...

    def destroy_stream(self, stream: Any) -> None: ...

    def flush(self, stream: Any) -> None:
        """Start whatever the driver is holding back to batch it."""
        ...

    def is_capturing(self, stream: Any) -> bool:
        """Whether another library is recording a graph from its stream."""
        ...

    def create_event(self, timed: bool) -> Any: ...

    def destroy_event(self, event: Any) -> None: ...

    def record(self, event: Any, stream: Any) -> None: ...

    def wait(self, event: Any, stream: Any) -> None:
        """Make the stream's later work wait for the event as it was last recorded."""
        ...

    def is_done(self, event: Any) -> bool: ...

    def block_on(self, event: Any) -> None:
        """Wait on the host, in a way that Ctrl-C interrupts."""
        ...

    def wind_up(self, event: Any) -> None:
        """After Ctrl-C: wait a little for the event, then stop the kernels before it if it can."""
        ...

    def elapsed(self, earlier: Any, later: Any) -> float: ...

    def create_graph(self, commands: Sequence[Command]) -> Any: ...

    def launch_graph(self, graph: Any, stream: Any) -> None: ...

    def destroy_graph(self, graph: Any) -> None: ...

    def synchronize(self) -> None:
        """Wait for the work that other libraries have on the device."""
        ...

    def close(self) -> None: ...


class HostDriver(Driver, Protocol):
    """The driver of a device that `sees_host_memory`."""

    def call(self, task: Callable[[], object], is_small: bool, stream: Any) -> None:
        """Run Python in the stream's order. What it raises is a `DeviceError` at the next wait."""
        ...
