"""Pumice: write a kernel once, as a plain Python function, and run it on a GPU or the CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from numpy import (
    bool,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

from pumice import cache, cuda, random, tile
from pumice.aot.export import export
from pumice.array import Array, In, asarray, copy, empty, from_dlpack, full, pinned, zeros
from pumice.array.fusion.fused import fuse
from pumice.jit.kernel import Kernel, kernel
from pumice.jit.tuning import autotune
from pumice.jit.warp import warp
from pumice.language.dtypes import bfloat16, float8_e4m3fn, float8_e5m2
from pumice.language.errors import (
    CompileError,
    DeviceError,
    KernelError,
    LaunchError,
    PerformanceWarning,
    PumiceError,
)
from pumice.language.names import (
    atomic,
    barrier,
    bitcast,
    block,
    block_dim,
    block_idx,
    cluster,
    constant,
    cross,
    dot,
    dynamic_shared,
    fence,
    fma,
    global_id,
    global_ids,
    global_size,
    grid,
    grid_dim,
    length,
    local,
    popcount,
    rsqrt,
    shared,
    thread_idx,
    uniform,
)
from pumice.language.python.forking import no_fork
from pumice.language.records import mat, struct, vec
from pumice.language.signature import ArraySpec, Const
from pumice.library.conversion import convert
from pumice.runtime.device import Device
from pumice.runtime.devices import device, devices
from pumice.runtime.graph import Graph
from pumice.runtime.interop import dynamo
from pumice.runtime.stream import Event, Stream

if TYPE_CHECKING:
    from pumice import graphics as graphics
    from pumice import ir as ir
    from pumice import spatial as spatial

__all__ = [
    "Array",
    "ArraySpec",
    "CompileError",
    "Const",
    "Device",
    "DeviceError",
    "Event",
    "Graph",
    "In",
    "Kernel",
    "KernelError",
    "LaunchError",
    "PerformanceWarning",
    "PumiceError",
    "Stream",
    "asarray",
    "atomic",
    "autotune",
    "barrier",
    "bfloat16",
    "bitcast",
    "block",
    "block_dim",
    "block_idx",
    "bool",
    "cache",
    "cluster",
    "complex64",
    "complex128",
    "constant",
    "convert",
    "copy",
    "cross",
    "cuda",
    "device",
    "devices",
    "dot",
    "dynamic_shared",
    "empty",
    "export",
    "fence",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "fma",
    "from_dlpack",
    "full",
    "fuse",
    "global_id",
    "global_ids",
    "global_size",
    "grid",
    "grid_dim",
    "int8",
    "int16",
    "int32",
    "int64",
    "kernel",
    "length",
    "local",
    "mat",
    "pinned",
    "popcount",
    "random",
    "rsqrt",
    "shared",
    "struct",
    "thread_idx",
    "tile",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "uniform",
    "vec",
    "warp",
    "zeros",
]

dynamo.stay_out()

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("ir", "graphics", "spatial"):  # on demand, to keep `import pumice` quick
            with no_fork():
                return import_module(f"pumice.{name}")
        where = (
            f": use `pumice.array.{name}`" if name in import_module("pumice.array").__all__ else ""
        )
        raise AttributeError(f"module 'pumice' has no attribute {name!r}{where}")
