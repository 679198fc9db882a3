"""Compiles CUDA C++ with NVRTC, which needs neither a GPU nor a driver."""

import os
import re
import string
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import Any

from pumice.codegen.annotation import origins
from pumice.codegen.cuda.clamps import is_miscompiled
from pumice.codegen.listing import Binary, Listing
from pumice.language.errors import DeviceError, PerformanceWarning

_FILE = "kernel.cu"
_PLAIN = f"{string.ascii_letters}{string.digits}/._- "
# `--minimal` spares NVRTC from parsing its declarations of textures and of the runtime's API.
_OPTIONS = ("--std=c++17", "--minimal", "--diag-suppress=177,550")
# Where there is a driver NVRTC keeps a cache, and a hit in that skips ptxas and so its report.
_REPORTING = ("--ptxas-options=-v", "--no-cache")
_UNOPTIMIZED = "--ptxas-options=-O0"
_MISCOMPILED = (
    "this NVRTC miscompiles a kernel's `==` on a clamped integer, so the kernel is left "
    "unoptimized: compare with `>=` or `<=`, or install nvidia-cuda-nvrtc 13.4 or later"
)
_IN_PTX = re.compile(r"^ptxas .*, line (\d+); (?:error|fatal) *: (.*)", re.M)


def _library() -> Any:
    try:
        nvrtc: Any = import_module("cuda.bindings.nvrtc")
        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        raise DeviceError(
            f"NVRTC cannot be loaded ({error}). It comes with the packages cuda-bindings and "
            "nvidia-cuda-nvrtc, which exist for Linux and Windows."
        ) from None
    return nvrtc


def _spelled(file: str) -> str:
    """Escape a path for a C string.

    Quotes become `?`: NVRTC would copy them bare into the PTX, which ptxas refuses.
    """
    path = os.fsencode(os.path.abspath(file).replace('"', "?"))
    return "".join(chr(byte) if chr(byte) in _PLAIN else f"\\{byte:03o}" for byte in path)


def _at_python_lines(listing: Listing) -> Iterator[str]:
    for number, (text, location) in enumerate(listing.lines, 1):
        file, line = (_spelled(location.file), location.line) if location else (_FILE, number)
        yield f'#line {line} "{file}"\n{text}\n'


def assembly_with_lines(architecture: str, listing: Listing) -> str:
    return build(architecture, listing, True, "-lineinfo").assembly


def build(architecture: str, listing: Listing, with_assembly: bool, *extra: str) -> Binary:
    """Compile a listing to a CUBIN. A driver refuses PTX from an NVRTC newer than itself."""
    # The code for "sm_90a" runs on no later GPU, but nor is the code for "sm_90" used on one.
    if architecture == "sm_90" and any(x in listing.text for x in ("wgmma.", "setmaxnreg.")):
        architecture += "a"
    options = (f"--gpu-architecture={architecture}", *_OPTIONS, *extra)
    options += ("-lineinfo",) if listing.lineinfo else ()
    text = "".join(_at_python_lines(listing)) if listing.lineinfo else listing.text
    options += ("--use_fast_math",) if listing.fastmath else ()
    options += () if listing.contracts else ("--fmad=false",)
    options += _REPORTING if with_assembly else ()

    def failure(errors: list[tuple[int, str]], log: str) -> Exception:
        if not errors and _IN_PTX.search(log):
            errors = _errors_of_ptxas(listing, options)
        return listing.failure("NVRTC", errors, options, log)

    return run(text, options, failure, with_assembly)[0]


def _errors_of_ptxas(listing: Listing, options: tuple[str, ...]) -> list[tuple[int, str]]:
    """Return the errors of `ptxas`, each with its line in the listing.

    `ptxas` numbers the lines of PTX that NVRTC then withholds, so the PTX is made again, with
    `.loc` directives.
    """
    real, *rest = dict.fromkeys((*options, "-lineinfo"))
    virtual = real.replace("sm_", "compute_")
    text, ptx, said = listing.text, "", ""
    try:
        ptx = run(text, (virtual, *rest), lambda _, log: RuntimeError(log), True)[0].assembly
        run(text, (real, *rest), lambda _, log: RuntimeError(log))
    except RuntimeError as error:
        said = str(error)
    behind = dict(enumerate(origins(ptx, listing), 1))
    return [(behind.get(int(number), 0), message) for number, message in _IN_PTX.findall(said)]


def run(
    text: str,
    options: tuple[str, ...],
    failure: Callable[[list[tuple[int, str]], str], Exception],
    with_assembly: bool = False,
    names: Sequence[str] = (),
) -> tuple[Binary, list[str]]:
    """Run NVRTC, and return the binary and the symbol for each of `names`.

    `failure` makes the exception to raise, from the numbered errors and the log.
    """
    nvrtc = _library()
    _, program = nvrtc.nvrtcCreateProgram(text.encode(), _FILE.encode(), 0, [], [])

    def fetch(size: Callable[..., Any], read: Callable[..., Any]) -> bytes:
        buffer = bytearray(size(program)[1])
        read(program, buffer)
        return bytes(buffer)

    try:
        for name in names:
            nvrtc.nvrtcAddNameExpression(program, name.encode())
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [x.encode() for x in options])
        log = (
            fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
            .rstrip(b"\0")
            .decode(errors="replace")
        )
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            errors = re.findall(
                rf"^{re.escape(_FILE)}\((\d+)\): (?:catastrophic )?error: (.*)", log, re.M
            )
            raise failure([(int(n), text) for n, text in errors], log)
        assembly = fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX) if with_assembly else b""
        code = fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
        if _UNOPTIMIZED not in options and is_miscompiled(code):
            warnings.warn(_MISCOMPILED, PerformanceWarning, stacklevel=1)
            return run(text, (*options, _UNOPTIMIZED), failure, with_assembly, names)
        symbols = [nvrtc.nvrtcGetLoweredName(program, x.encode())[1].decode() for x in names]
        return Binary(code, assembly.rstrip(b"\0").decode(errors="replace"), log, options), symbols
    finally:
        nvrtc.nvrtcDestroyProgram(program)
