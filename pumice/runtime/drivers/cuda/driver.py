"""CUDA's driver. Other libraries share its primary context, and its default stream."""

from __future__ import annotations

import ctypes
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pumice.language.errors import DeviceError
from pumice.language.python.addresses import address_of
from pumice.language.python.lazy import cached_property
from pumice.language.signature import Dim3
from pumice.plan.artifact import Artifact, Plan
from pumice.runtime.drivers.cuda.api import api, call, device_count, failure
from pumice.runtime.drivers.cuda.direct import DirectCalls, Function
from pumice.runtime.drivers.driver import Command, Properties

_SPIN_SECONDS = 0.005
_LOG_BYTES = 1 << 14


class _Module(NamedTuple):
    handle: Any
    function: int
    offsets: tuple[int, ...] = ()
    """Of each argument from the first, if they cannot be passed as one block of bytes. A tensor map
    is aligned by more than such a block, and a graph cannot capture a cooperative launch of one."""
    is_cooperative: bool = False


class _Attribute(ctypes.Structure):
    """`CUlaunchAttribute`, whose value is a union of 64 bytes."""

    _fields_ = (("id", ctypes.c_uint), ("value", ctypes.c_uint64 * 8))


class _Config(ctypes.Structure):
    """`CUlaunchConfig`."""

    _fields_ = (
        ("sizes", ctypes.c_uint * 7),  # the grid, the block, and the bytes of shared memory
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.c_void_p),
        ("attribute_count", ctypes.c_uint),
    )


class _Launch:
    """Calls the driver through ctypes with every argument already converted, which is cheapest."""

    here: Callable[[bytes], None] | None = None
    is_small = False

    def __init__(
        self, driver: CudaDriver, code: _Module, sizes: tuple[int, ...], arguments: bytes
    ) -> None:
        cuda, self._driver, self._config = driver.cuda, driver, _Config(sizes)
        if code.is_cooperative:
            kind = cuda.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE
            self._attribute = _Attribute(int(kind), (1,))
            self._config.attributes = ctypes.addressof(self._attribute)
            self._config.attribute_count = 1
        # The driver takes all the arguments as one block of bytes, laid out as a C struct.
        self.arguments = ctypes.create_string_buffer(arguments)
        self._size = ctypes.c_size_t(len(arguments))
        extra = (ctypes.c_void_p * 5)(
            cuda.CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT,
            ctypes.addressof(self.arguments),
            cuda.CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT,
            ctypes.addressof(self._size),
            cuda.CU_LAUNCH_PARAM_END_AS_INT,
        )
        start = ctypes.addressof(self.arguments)
        each = (ctypes.c_void_p * len(code.offsets))(*(start + n for n in code.offsets))
        self._fire = partial(
            driver.direct.launch_kernel,
            ctypes.byref(self._config),
            ctypes.c_void_p.from_param(code.function),
            ctypes.byref(each) if code.offsets else None,
            ctypes.byref(extra) if arguments and not code.offsets else None,
        )

    def on(self, stream: int) -> Callable[[], int]:
        self._config.stream = stream
        return self._fire if self._driver.enter_for_good() else self._fire_in_context

    def _fire_in_context(self) -> int:
        return self._driver.inside(self._fire)

    def recover(self, status: int) -> None:
        """The usual cause is that another context was current."""
        if status := self._fire_in_context():
            raise failure("cuLaunchKernelEx", status)


class CudaDriver:
    default_stream = 0

    def __init__(self, index: int) -> None:
        self.cuda = cuda = api()
        if index >= (count := device_count()):
            raise DeviceError(f"there is no cuda:{index}: the driver sees {count} GPUs")
        self._device = device = call(cuda.cuDeviceGet, index)
        self._total_bytes = call(cuda.cuDeviceTotalMem, device)
        self._context, self._is_alone = call(cuda.cuDevicePrimaryCtxRetain, device), count == 1
        self._relaxed = cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        self._not_ready = int(cuda.CUresult.CUDA_ERROR_NOT_READY)
        self._beside_a_capture = int(cuda.CUresult.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        self.direct = DirectCalls()
        self._relaxed_number = int(self._relaxed)
        self._context_argument = ctypes.c_void_p.from_param(int(self._context))
        self._unwanted = ctypes.byref(ctypes.c_void_p())
        """Where the driver puts a result that nobody reads."""
        self._own = self.create_stream()
        """For allocations and downloads. It is never made to wait."""
        self._ballast = self._call(cuda.cuMemAlloc, 1)
        """Keeps the page that `synchronize` allocates from, so that it is quick and cannot fail."""

        def attribute(name: str) -> int:
            kind = getattr(cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return call(cuda.cuDeviceGetAttribute, kind, device)

        self._has_pools = attribute("MEMORY_POOLS_SUPPORTED")  # which some virtual GPUs lack
        major, minor = (attribute(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
        self.properties = Properties(
            description=call(cuda.cuDeviceGetName, 256, device).partition(b"\0")[0].decode(),
            interface="CUDA",
            target=f"cuda:sm_{major}{minor}",
            multiprocessors=attribute("MULTIPROCESSOR_COUNT"),
            max_shared_bytes=attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
            sees_host_memory=False,
            idle_bytes=self._total_bytes // 8,
            queue_depth=512,  # with the submissions up to the next checkpoint, under CUDA's 1,024
            dlpack_device=(2, index),
            has_tensor_cores=major >= 8,
            chains_blocks=True,
            cache_bytes=attribute("L2_CACHE_SIZE"),
            cuda_index=index,
        )

    def inside(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call the driver, and leave the thread as other libraries had it.

        Its current context is their current device. While one of them captures a graph, most calls
        would spoil the capture unless the thread's mode is relaxed.
        """
        direct, mode = self.direct, ctypes.byref(ctypes.c_int(self._relaxed_number))
        direct.exchange_capture_mode(mode)
        try:  # Ctrl-C may be raised as any of these calls returns.
            direct.push_context(self._context_argument)
            return function(*args)
        finally:
            try:
                direct.pop_context(self._unwanted)
            finally:
                direct.exchange_capture_mode(mode)

    def enter_for_good(self) -> bool:
        """With one GPU there is no other current device to disturb, so its context can stay."""
        if self._is_alone and not int(self.cuda.cuCtxGetCurrent()[1]):
            self.cuda.cuCtxSetCurrent(self._context)
        return self._is_alone

    def _call(self, function: Callable[..., Any], *args: Any) -> Any:
        return self.inside(call, function, *args)

    def _usable(self, stream: int) -> int:
        """The stream, or a stand-in for the default one while any use of that spoils a capture.

        That is so while a blocking stream is captured. The stand-in is another blocking stream, so
        it waits for the default stream's earlier work, and the later work waits for it. Call this
        from `inside`.
        """
        if stream or self.direct.is_capturing(0, self._unwanted) != self._beside_a_capture:
            return stream
        return self._stand_in

    def _enqueue(self, function: Function, stream: int, *args: int) -> None:
        """From `inside`, make a direct call whose last parameter is the stream."""
        if status := function(*args, self._usable(stream)):
            raise failure(function.__name__, status)

    @cached_property
    def _stand_in(self) -> int:
        return int(self._call(self.cuda.cuStreamCreate, 0))

    def allocate(self, nbytes: int, on_host: bool) -> int:
        cuda = self.cuda
        if on_host:
            flags = cuda.CU_MEMHOSTALLOC_DEVICEMAP | cuda.CU_MEMHOSTALLOC_PORTABLE
            return self._call(cuda.cuMemHostAlloc, nbytes, flags)
        if nbytes > self._total_bytes:
            raise DeviceError(f"the GPU has {self._total_bytes}", 2, "cuMemAllocAsync")
        if not self._has_pools:
            return int(self._call(cuda.cuMemAlloc, nbytes))
        # `cuMemFree` would wait for the whole device, and its stream-ordered form does not.
        address = self._call(cuda.cuMemAllocAsync, nbytes, self._own)
        self._call(cuda.cuStreamSynchronize, self._own)
        return int(address)

    def free(self, address: int, on_host: bool) -> None:
        if on_host or not self._has_pools:
            self._call(self.cuda.cuMemFreeHost if on_host else self.cuda.cuMemFree, address)
            return
        self._call(self.cuda.cuMemFreeAsync, address, self._own)
        self._call(self.cuda.cuStreamSynchronize, self._own)

    def host_address(self, address: int, on_host: bool) -> int | None:
        return address if on_host else None

    def copy(self, destination: int, source: int, nbytes: int, stream: int) -> None:
        self.inside(self._enqueue, self.direct.copy, stream, destination, source, nbytes)

    def clear(self, address: int, nbytes: int, stream: int) -> None:
        self.inside(self._enqueue, self.direct.set_bytes, stream, address, 0, nbytes)

    def barrier(self, stream: int) -> None:
        """A stream runs one command at a time."""

    def download(self, destination: np.ndarray, source: int) -> None:
        self.inside(self._download, address_of(destination), source, destination.nbytes)

    def _download(self, destination: int, source: int, nbytes: int) -> None:
        self._enqueue(self.direct.copy, self._own, destination, source, nbytes)
        self._enqueue(self.direct.synchronize, self._own)

    def load(self, artifact: Artifact) -> _Module:
        cuda, log = self.cuda, bytearray(_LOG_BYTES)
        jit, attributes = cuda.CUjit_option, cuda.CUfunction_attribute
        options = [jit.CU_JIT_ERROR_LOG_BUFFER, jit.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        status, module = self.inside(
            cuda.cuModuleLoadDataEx, artifact.binary, 2, options, [log, len(log)]
        )
        if status:
            text = log.partition(b"\0")[0].decode(errors="replace")
            raise failure("cuModuleLoadDataEx", status, text)
        plan, is_cooperative = artifact.plan, artifact.plan.max_blocks is not None
        try:
            function = self._call(cuda.cuModuleGetFunction, module, artifact.symbol.encode())
            # Without this, a block gets no more than 48 KiB.
            declared = attributes.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
            room = self.properties.max_shared_bytes
            room -= self._call(cuda.cuFuncGetAttribute, declared, function)
            limit = attributes.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            self._call(cuda.cuFuncSetAttribute, function, limit, room)
            offsets = self._offsets(function, plan) if plan.tensor_maps or is_cooperative else ()
        except DeviceError:
            self.inside(cuda.cuModuleUnload, module)
            raise
        return _Module(module, int(function), offsets, is_cooperative)

    def _offsets(self, function: Any, plan: Plan) -> tuple[int, ...]:
        count = len(plan.tensor_maps) + len(plan.slots) + bool(plan.messages)
        found = [self.inside(self.cuda.cuFuncGetParamInfo, function, n) for n in range(count)]
        if status := next((x[0] for x in found if x[0]), 0):
            raise failure("cuFuncGetParamInfo", status)
        return tuple(offset - found[0][1] for _, offset, _ in found)

    def unload(self, code: _Module) -> None:
        self._call(self.cuda.cuModuleUnload, code.handle)

    def resident_blocks(self, code: _Module, threads: int, pool_bytes: int) -> int:
        ask = self.cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor
        return self._call(ask, code.function, threads, pool_bytes) * self.properties.multiprocessors

    def prepare(
        self,
        code: _Module,
        grid: Dim3,
        block: Dim3,
        pool_bytes: int,
        arguments: bytes,
        work: int | None = None,
    ) -> _Launch:
        return _Launch(self, code, (*grid, *block, pool_bytes), arguments)

    def create_stream(self) -> int:
        flags = self.cuda.CUstream_flags.CU_STREAM_NON_BLOCKING
        return int(self._call(self.cuda.cuStreamCreate, flags))

    def destroy_stream(self, stream: int) -> None:
        self._call(self.cuda.cuStreamDestroy, stream)

    def flush(self, stream: int) -> None:
        self.inside(lambda: self.cuda.cuStreamQuery(self._usable(stream)))

    def is_capturing(self, stream: int) -> bool:
        if not stream:  # The default stream cannot be captured.
            return False
        status, capture = self.cuda.cuStreamIsCapturing(stream)
        return bool(self._call(self.cuda.cuStreamIsCapturing, stream) if status else capture)

    def _capture_of(self, stream: int) -> tuple[int, Any]:
        status, _, number, graph, *_ = self.inside(self.cuda.cuStreamGetCaptureInfo, stream)
        if status:
            raise failure("cuStreamGetCaptureInfo", status)
        return int(number), graph

    def capture_number(self, stream: int) -> int:
        """Tells the capture that a stream is in from every other."""
        return self._capture_of(stream)[0]

    def watch_capture(self, stream: int) -> Callable[[], bool]:
        """A function that says whether the graph being captured has gone, with all its replays.

        CUDA tells a user object, on a thread that must not take the GIL. So the object is a word
        of memory, and its destructor is C's `time`, which writes a number that is not 0 there.
        """
        cuda, word = self.cuda, ctypes.c_int64()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(word))  # The graph may outlive the device.
        c_library = ctypes.CDLL("msvcrt" if sys.platform == "win32" else None)
        destructor = cuda.CUhostFn(ctypes.cast(c_library.time, ctypes.c_void_p).value)
        no_sync = cuda.CUuserObject_flags.CU_USER_OBJECT_NO_DESTRUCTOR_SYNC
        made = self._call(cuda.cuUserObjectCreate, ctypes.addressof(word), destructor, 1, no_sync)
        move = cuda.CUuserObjectRetain_flags.CU_GRAPH_USER_OBJECT_MOVE
        self._call(cuda.cuGraphRetainUserObject, self._capture_of(stream)[1], made, 1, move)
        return lambda: bool(word.value)

    def create_event(self, timed: bool) -> Any:
        flags = 0 if timed else self.cuda.CUevent_flags.CU_EVENT_DISABLE_TIMING
        return self._call(self.cuda.cuEventCreate, flags)

    def destroy_event(self, event: Any) -> None:
        self._call(self.cuda.cuEventDestroy, event)

    def record(self, event: Any, stream: int) -> None:
        self.inside(self._enqueue, self.direct.record_event, stream, int(event))

    def wait(self, event: Any, stream: int) -> None:
        self.inside(lambda: call(self.cuda.cuStreamWaitEvent, self._usable(stream), event, 0))

    def is_done(self, event: Any) -> bool:
        status = self.inside(self.direct.query_event, int(event))
        if status and status != self._not_ready:
            raise failure("cuEventQuery", status)
        return not status

    def block_on(self, event: Any) -> None:
        """`cuEventSynchronize` cannot be interrupted. Sleeping adds at most 1% to a long wait."""
        start = time.perf_counter()
        while not self.is_done(event):
            if (waited := time.perf_counter() - start) > _SPIN_SECONDS:
                time.sleep(min(waited / 200, 0.01))

    def wind_up(self, event: Any) -> None:
        """A GPU's kernel cannot be stopped."""

    def elapsed(self, earlier: Any, later: Any) -> float:
        return self._call(self.cuda.cuEventElapsedTime, earlier, later) / 1e3

    def create_graph(self, commands: Sequence[Command]) -> Any:
        cuda, stream = self.cuda, self.create_stream()
        try:
            self._call(cuda.cuStreamBeginCapture, stream, self._relaxed)
            try:
                for command in commands:
                    command(stream)
            finally:
                graph = self._call(cuda.cuStreamEndCapture, stream)
        finally:
            self.destroy_stream(stream)
        try:
            return self._call(cuda.cuGraphInstantiate, graph, 0)
        finally:
            self._call(cuda.cuGraphDestroy, graph)

    def launch_graph(self, graph: Any, stream: int) -> None:
        self.inside(lambda: call(self.cuda.cuGraphLaunch, graph, self._usable(stream)))

    def destroy_graph(self, graph: Any) -> None:
        self._call(self.cuda.cuGraphExecDestroy, graph)

    def synchronize(self) -> None:
        """`cuCtxSynchronize` spoils any graph that any thread is capturing, and there is no way to
        ask whether one is. `cuMemFree` waits for all the same streams, and spoils nothing."""
        self._call(self.cuda.cuMemFree, self._call(self.cuda.cuMemAlloc, 1))

    def close(self) -> None:
        """The context stays, for the memory that has been lent to other libraries."""
        self.destroy_stream(self._own)
        self._call(self.cuda.cuMemFree, self._ballast)
        if stand_in := vars(self).get("_stand_in"):
            self.destroy_stream(stand_in)
