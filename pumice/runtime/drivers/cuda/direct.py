"""The driver's functions that ordinary work calls again and again, reached through ctypes.

cuda-bindings converts each handle, and returns a tuple with an enum in it. That costs several
times as much as most of these functions do. Each of these returns its status as an integer.
"""

from collections.abc import Callable
from ctypes import CFUNCTYPE, PYFUNCTYPE, c_int, c_size_t, c_ubyte, c_void_p
from typing import Any

from pumice.runtime.drivers.cuda.api import OLDEST_DRIVER, api, call

Function = Callable[..., int]


def _find(name: str, prototype: Any) -> Function:
    address = call(api().cuGetProcAddress, name.encode(), OLDEST_DRIVER, 0)
    function = prototype(int(address))
    function.__name__ = name  # for error messages
    return function


class DirectCalls:
    """Those that declare no parameters take arguments that are converted already."""

    def __init__(self) -> None:
        # These only change the thread's own state, and are over too soon to release the GIL for.
        self.exchange_capture_mode = _find("cuThreadExchangeStreamCaptureMode", PYFUNCTYPE(c_int))
        self.push_context = _find("cuCtxPushCurrent", PYFUNCTYPE(c_int))
        self.pop_context = _find("cuCtxPopCurrent", PYFUNCTYPE(c_int))

        self.launch_kernel = _find("cuLaunchKernelEx", CFUNCTYPE(c_int))
        self.is_capturing = _find("cuStreamIsCapturing", CFUNCTYPE(c_int, c_void_p, c_void_p))
        self.synchronize = _find("cuStreamSynchronize", CFUNCTYPE(c_int, c_void_p))
        self.record_event = _find("cuEventRecord", CFUNCTYPE(c_int, c_void_p, c_void_p))
        self.query_event = _find("cuEventQuery", CFUNCTYPE(c_int, c_void_p))
        self.copy = _find("cuMemcpyAsync", CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, c_void_p))
        self.set_bytes = _find(
            "cuMemsetD8Async", CFUNCTYPE(c_int, c_void_p, c_ubyte, c_size_t, c_void_p)
        )
