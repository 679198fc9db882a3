"""Memory by its device address. Small allocations share large chunks, each of them one buffer."""

from __future__ import annotations

import ctypes
from bisect import bisect, insort
from contextlib import ExitStack, suppress
from enum import Enum
from operator import attrgetter

from pumice.language.errors import DeviceError
from pumice.language.python.locks import Lock
from pumice.runtime.drivers.driver import OutOfMemory
from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan import loader
from pumice.runtime.drivers.vulkan.adapters import MemoryType
from pumice.runtime.drivers.vulkan.context import Context

ALIGNMENT = 256
CHUNK_BYTES = 16 << 20
_MOST_SHARED = CHUNK_BYTES // 4
"""A larger allocation has a chunk to itself."""

_LOCAL = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
_MAPPED = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_CACHED = vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
_USAGE = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
    | vk.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
    | vk.VK_BUFFER_USAGE_INDEX_BUFFER_BIT
)
_USAGE_FOR_RAYS = (
    vk.VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_BIT_KHR
    | vk.VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR
    | vk.VK_BUFFER_USAGE_SHADER_BINDING_TABLE_BIT_KHR
)
_UNMAPPED = 2**64 - 1
"""Where lavapipe cannot map memory, it reports success, and gives this for the address."""
_start = attrgetter("start")


class Place(Enum):
    """The properties that memory must have, from the best to those that will do."""

    DEVICE = (_LOCAL,)
    HOST = (_MAPPED | _CACHED, _MAPPED)
    SMALL = (_LOCAL | _MAPPED, _LOCAL)
    """A GPU may show the host only some of its memory, which is kept for this and the next."""
    ARGUMENTS = (_LOCAL | _MAPPED, _MAPPED)


class Chunk:
    def __init__(self, context: Context, flags: int, nbytes: int) -> None:
        api, device = context.api, context.device
        self.flags, self.nbytes = flags, nbytes
        with ExitStack() as undo:
            # A buffer's own address need not be as aligned as ours are.
            usage = _USAGE | _USAGE_FOR_RAYS * ("ray tracing" in context.extras)
            description = vk.VkBufferCreateInfo(size=nbytes + ALIGNMENT, usage=usage)
            self.buffer = api.create_with(undo, "vkCreateBuffer", description)
            api.vkGetBufferMemoryRequirements(
                device, self.buffer, needs := vk.VkMemoryRequirements()
            )
            kind = memory_type(context.adapter.memory_types, flags, needs)
            memory = api.create_with(
                undo,
                "vkAllocateMemory",
                vk.VkMemoryAllocateInfo(
                    pNext=vk.VkMemoryAllocateFlagsInfo(
                        flags=vk.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT
                    ),
                    allocationSize=needs.size,
                    memoryTypeIndex=kind.number,
                ),
            )
            api.vkBindBufferMemory(device, self.buffer, memory, 0)
            asked = vk.VkBufferDeviceAddressInfo(buffer=self.buffer)
            self.start: int = api.vkGetBufferDeviceAddress(device, asked)
            if self.start == _UNMAPPED:
                raise loader.failure("vkAllocateMemory", vk.VK_ERROR_OUT_OF_HOST_MEMORY)
            mapping = ctypes.c_void_p()
            if kind.flags & _MAPPED == _MAPPED:
                api.vkMapMemory(device, memory, 0, vk.VK_WHOLE_SIZE, 0, mapping)
            self.destroy = undo.pop_all().close
        self.host_start, self.is_cached = mapping.value, bool(kind.flags & _CACHED)
        self._free = [(self.start + -self.start % ALIGNMENT, nbytes)]
        """Addresses and sizes, in order. No two touch."""
        self.taken: dict[int, int] = {}

    def take(self, nbytes: int) -> int | None:
        for index, (address, size) in enumerate(self._free):
            if size >= nbytes:
                self._free[index : index + 1] = [(address + nbytes, size - nbytes)] * (
                    size > nbytes
                )
                self.taken[address] = nbytes
                return address
        return None

    def give_back(self, address: int) -> None:
        free, end = self._free, address + self.taken.pop(address)
        first = last = bisect(free, (address, 0))
        if last < len(free) and free[last][0] == end:
            end, last = sum(free[last]), last + 1
        if first and sum(free[first - 1]) == address:
            address, first = free[first - 1][0], first - 1
        free[first:last] = [(address, end - address)]


def memory_type(types: list[MemoryType], flags: int, needs: vk.VkMemoryRequirements) -> MemoryType:
    """Vulkan lists a type before those that only add properties to it, so the first is plainest."""
    for kind in types:
        is_allowed = needs.memoryTypeBits >> kind.number & 1 and kind.flags & flags == flags
        if is_allowed and needs.size <= kind.heap_bytes:
            return kind
    raise OutOfMemory("no heap of the device's is so large", None, "vkAllocateMemory")


class Heap:
    def __init__(self, context: Context) -> None:
        self._context, self._lock = context, Lock()
        self.chunks: list[Chunk] = []
        """In order of address. It is replaced and never changed, so reading it takes no lock."""
        says, types = context.adapter.says, context.adapter.memory_types
        self.device_bytes = max(x.heap_bytes for x in types if x.flags & _LOCAL)
        # The first is only what surely works. A GPU may well give more, and fails if it cannot.
        is_firm = context.adapter.is_software or not says["maxBufferSize"]
        self._limit = "maxMemoryAllocationSize" if is_firm else "maxBufferSize"
        self._choices = {
            place: [f for f in place.value if any(x.flags & f == f for x in types)]
            for place in Place
        }

    def allocate(self, nbytes: int, place: Place) -> int:
        nbytes = max(nbytes + -nbytes % ALIGNMENT, ALIGNMENT)
        if nbytes + ALIGNMENT > (largest := self._context.adapter.says[self._limit]):
            why = f"the device allocates less than {largest} at once ({self._limit})"
            why += f", of which Pumice needs up to {2 * ALIGNMENT} to align an array"
            raise DeviceError(why, vk.VK_ERROR_OUT_OF_DEVICE_MEMORY, "vkAllocateMemory")
        *better, last = self._choices[place]
        with self._lock:
            for flags in better:
                with suppress(OutOfMemory):
                    return self._take(nbytes, flags)
            return self._take(nbytes, last)

    def _take(self, nbytes: int, flags: int) -> int:
        is_shared = nbytes <= _MOST_SHARED
        for chunk in self.chunks if is_shared else ():
            if chunk.flags == flags and (address := chunk.take(nbytes)):
                return address
        chunk, chunks = (
            Chunk(self._context, flags, CHUNK_BYTES if is_shared else nbytes),
            [*self.chunks],
        )
        insort(chunks, chunk, key=_start)
        self.chunks = chunks
        return chunk.take(nbytes) or 0

    def free(self, address: int) -> None:
        with self._lock:
            (chunk := self.chunk_at(address)).give_back(address)
            if not chunk.taken:
                self.chunks = [x for x in self.chunks if x is not chunk]
                chunk.destroy()

    def chunk_at(self, address: int) -> Chunk:
        chunks = self.chunks
        return chunks[bisect(chunks, address, key=_start) - 1]

    def locate(self, address: int) -> tuple[int, int]:
        """The buffer, and the offset in it."""
        chunk = self.chunk_at(address)
        return chunk.buffer, address - chunk.start

    def host_address(self, address: int) -> int | None:
        chunk = self.chunk_at(address)
        return chunk.host_start and chunk.host_start + address - chunk.start
