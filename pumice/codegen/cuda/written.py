"""Compiles CUDA C++ that a person wrote, and has the compiler tell the types of its parameters."""

import re
from collections.abc import Sequence
from string import Template
from typing import NamedTuple

import numpy as np

from pumice.codegen.cuda import nvrtc
from pumice.codegen.listing import Binary
from pumice.language.dtypes import KINDS, DType
from pumice.language.errors import CompileError, Diagnostic

_INTEGERS = {"signed char": "b", "short": "h", "int": "i", "long": "l", "long long": "q"}
_NARROW = {"__half": "float16", "__nv_bfloat16": "bfloat16"}
_NARROW |= {"__nv_fp8_e4m3": "float8_e4m3fn", "__nv_fp8_e5m2": "float8_e5m2"}
_TYPES = _INTEGERS | {
    f"unsigned {x.removeprefix('signed ')}": y.upper() for x, y in _INTEGERS.items()
}
_TYPES |= _NARROW | {"char": "b", "bool": "?", "float": "f", "double": "d"}
_DTYPES = [None, *(next(x for x in KINDS if x == np.dtype(name)) for name in _TYPES.values())]

# The mangled name of `show<...>` spells out three numbers for each parameter.
_PROBE = Template("""
$narrow
namespace pumice_probe {
template <class T> struct Type { static constexpr int code = 0, alignment = alignof(T); };
template <> struct Type<void> { static constexpr int code = 0, alignment = 1; };
$known
template <class T> struct Type<volatile T> : Type<T> {};
template <int...> struct List {};
template <int access, class T> using Row = List<access, Type<T>::code, Type<T>::alignment>;
template <class T> struct Of { using row = Row<0, T>; };
template <class T> struct Of<T*> { using row = Row<1, T>; };
template <class T> struct Of<const T*> { using row = Row<2, T>; };
template <class... T> struct Flat { using list = List<>; };
template <int... a> struct Flat<List<a...>> { using list = List<a...>; };
template <int... a, int... b, class... T>
struct Flat<List<a...>, List<b...>, T...> : Flat<List<a..., b...>, T...> {};
template <class... T>
__device__ typename Flat<typename Of<T>::row...>::list describe(void (*)(T...));
template <class T> __global__ void show() {}
}
""").substitute(
    narrow="\n".join(f"struct {name};" for name in _NARROW),
    known="\n".join(
        f"template <> struct Type<{name}> {{ static constexpr int code = {n}, alignment = 1; }};"
        for n, name in enumerate(_TYPES, 1)
    ),
)


class Declared(NamedTuple):
    dtype: DType | None
    """The type of the number, or of what is pointed to. It is `None` for any other type."""
    is_pointer: bool
    is_read_only: bool
    alignment: int


class Written(NamedTuple):
    symbol: str
    parameters: list[Declared]
    binary: Binary


def build(
    source: str, name: str, architecture: str, given: Sequence[str], with_assembly: bool = False
) -> Written:
    suffix = "a" * (architecture == "sm_90")  # which has every instruction of that GPU
    options = (f"--gpu-architecture={architecture}{suffix}", *given)
    shown = f"pumice_probe::show<decltype(pumice_probe::describe({name}))>"

    def failure(errors: list[tuple[int, str]], log: str) -> CompileError:
        # An error in the name has no line of the source, and those after it are the probe's.
        first = log.strip().partition("\n")[0].rpartition("error: ")[2]
        found = [f"line {n}: {text}" for n, text in errors] or [first]
        message = f"NVRTC refused the C++ of `{name}`"
        error = CompileError(Diagnostic("toolchain", f"{message}: {text}") for text in found)
        error.source, error.options, error.log = source, options, log
        return error

    binary, (symbol, mangled) = nvrtc.run(
        source + _PROBE, options, failure, with_assembly, (name, shown)
    )
    numbers = list(map(int, re.findall(r"Li(\d+)E", mangled)))
    rows = zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True)
    parameters = [Declared(_DTYPES[code], access > 0, access == 2, n) for access, code, n in rows]
    return Written(symbol, parameters, binary)
