"""Finds out whether a device ends long loops early. Nothing that it can be asked says so."""

import ctypes
import struct

from pumice.runtime.drivers.vulkan.batches import Stream
from pumice.runtime.drivers.vulkan.heap import Heap, Place
from pumice.runtime.drivers.vulkan.kernels import Code, Dispatch

TRIPS = 70_000

# `while atomic_add(counter, 1) < TRIPS - 1: pass`, where the argument is the counter's address.
# It is assembled already, since opening a device must not need the compiler.
_INSTRUCTIONS = (
    (17, 1),  # OpCapability Shader
    (17, 5345),  # OpCapability VulkanMemoryModel
    (17, 5347),  # OpCapability PhysicalStorageBufferAddresses
    (14, 5348, 3),  # OpMemoryModel PhysicalStorageBuffer64 Vulkan
    (15, 5, 1, ord("k"), 2),  # OpEntryPoint GLCompute %1 "k" %2
    (16, 1, 17, 1, 1, 1),  # OpExecutionMode %1 LocalSize 1 1 1
    (71, 3, 2),  # OpDecorate %3 Block
    (72, 3, 0, 35, 0),  # OpMemberDecorate %3 0 Offset 0
    (19, 4),  # %4 = OpTypeVoid
    (33, 5, 4),  # %5 = OpTypeFunction %4
    (20, 6),  # %6 = OpTypeBool
    (21, 7, 32, 0),  # %7 = OpTypeInt 32 0
    (32, 8, 5349, 7),  # %8 = OpTypePointer PhysicalStorageBuffer %7
    (32, 9, 5349, 8),  # %9 = OpTypePointer PhysicalStorageBuffer %8
    (30, 3, 9),  # %3 = OpTypeStruct %9
    (32, 10, 9, 3),  # %10 = OpTypePointer PushConstant %3
    (32, 11, 9, 9),  # %11 = OpTypePointer PushConstant %9
    (59, 10, 2, 9),  # %2 = OpVariable %10 PushConstant
    (43, 7, 12, 0),  # %12 = OpConstant %7 0
    (43, 7, 13, 1),  # %13 = OpConstant %7 1
    (43, 7, 14, 5),  # %14 = OpConstant %7 5, the scope QueueFamily
    (43, 7, 15, TRIPS - 1),  # %15 = OpConstant %7 ...
    (54, 4, 1, 0, 5),  # %1 = OpFunction %4 None %5
    (248, 16),  # %16 = OpLabel
    (65, 11, 17, 2, 12),  # %17 = OpAccessChain %11 %2 %12
    (61, 9, 18, 17),  # %18 = OpLoad %9 %17
    (61, 8, 19, 18, 2, 8),  # %19 = OpLoad %8 %18 Aligned 8
    (249, 20),  # OpBranch %20
    (248, 20),  # %20 = OpLabel
    (234, 7, 21, 19, 14, 12, 13),  # %21 = OpAtomicIAdd %7 %19 %14 %12 %13
    (176, 6, 22, 21, 15),  # %22 = OpULessThan %6 %21 %15
    (246, 23, 20, 0),  # OpLoopMerge %23 %20 None
    (250, 22, 20, 23),  # OpBranchConditional %22 %20 %23
    (248, 23),  # %23 = OpLabel
    (253,),  # OpReturn
    (56,),  # OpFunctionEnd
)


def binary() -> bytes:
    words = [0x07230203, 0x10500, 0, 24, 0]  # SPIR-V 1.5, with ids below 24
    for opcode, *operands in _INSTRUCTIONS:
        words += [len(operands) + 1 << 16 | opcode, *operands]
    return struct.pack(f"={len(words)}I", *words)


def trips_made(stream: Stream, heap: Heap) -> int:
    """By a loop that should make `TRIPS`."""
    address, code = heap.allocate(4, Place.HOST), Code(stream.context, binary(), "k", 1)
    counter = ctypes.c_uint32.from_address(heap.host_address(address) or 0)
    counter.value = 0
    Dispatch(code, (1, 1, 1), 0, struct.pack("=Q", address)).on(stream)()
    stream.counter.wait(stream.flush())
    trips = counter.value
    code.destroy()
    heap.free(address)
    return trips
