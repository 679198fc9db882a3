"""DLPack's capsules: reading another library's, and making our own.

NumPy makes ours and we then correct their device and dtype, so that the code that frees one is
NumPy's C, which is safe on any thread and while Python exits.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np

from pumice.language.dtypes import COMPLEX, KINDS
from pumice.runtime.interop.borrowing import Described
from pumice.runtime.views.view import dense_steps

CPU, CUDA, CUDA_HOST, VULKAN, CUDA_MANAGED = 1, 2, 3, 7, 13
VERSION = (1, 0)

_READ_ONLY, _IS_COPIED = 1, 2
_PLAIN, _VERSIONED = b"dltensor", b"dltensor_versioned"
_KIND_CODES = {"signed": 0, "unsigned": 1, "float": 2, "bool": 6}
_NAME_CODES = {"bfloat16": 4, "float8_e4m3fn": 10, "float8_e5m2": 12}
_CODES = {
    x: (_NAME_CODES.get(x.name, _KIND_CODES[kind]), 8 * x.itemsize) for x, kind in KINDS.items()
}
_CODES |= {x: (5, 8 * x.itemsize) for x in COMPLEX}
_DTYPES = {code: dtype for dtype, code in _CODES.items()}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_rename = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_SetName", ctypes.pythonapi)
)
_destructor_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(
    ("PyCapsule_GetDestructor", ctypes.pythonapi)
)
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


def _open(capsule: Any) -> tuple[_Tensor, _Versioned | None]:
    if (name := _name_of(capsule)) not in (_PLAIN, _VERSIONED):
        raise BufferError("its DLPack capsule has been used already")
    if name == _PLAIN:
        return _Tensor.from_address(_pointer_of(capsule, name)), None
    managed = _Versioned.from_address(_pointer_of(capsule, name))
    if managed.version[0] != VERSION[0]:
        raise BufferError(f"it uses DLPack {managed.version[0]}, and Pumice knows {VERSION[0]}")
    return managed.tensor, managed


def _take(capsule: Any) -> Any:
    """Use up a producer's capsule, and give a private one that frees the memory when dropped."""
    name = _name_of(capsule)
    pointer = _pointer_of(capsule, name)
    _rename(capsule, _name(b"used_" + name))
    return _new_capsule(pointer, _name(name), _destructor(name))


@cache
def _name(text: bytes) -> bytes:
    """A capsule keeps only a pointer to its name, and may outlive this module at exit."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(text))
    return text


@cache
def _destructor(name: bytes) -> int:
    """NumPy's, which calls the tensor's own deleter, whoever made the tensor."""
    version = VERSION if name == _VERSIONED else None
    return _destructor_of(np.zeros(1).__dlpack__(max_version=version))


def read(producer: Any, stream: int | None) -> Described:
    try:
        capsule = producer.__dlpack__(stream=stream, max_version=VERSION)
    except TypeError:  # from a library older than `max_version`
        capsule = producer.__dlpack__(stream=stream)
    tensor, managed = _open(capsule)
    is_writable = not (managed and managed.flags & _READ_ONLY)
    dtype = _DTYPES.get((tensor.code, tensor.bits))
    if dtype is None or tensor.lanes != 1:
        raise TypeError(
            f"Pumice has no dtype for DLPack's code {tensor.code} of {tensor.bits} bits"
        )
    shape = tuple(tensor.shape[axis] for axis in range(tensor.ndim))
    steps = tuple(tensor.strides[: tensor.ndim]) if tensor.strides else dense_steps(shape)
    address = tensor.data + tensor.byte_offset
    return Described(_take(capsule), address, dtype, shape, steps, is_writable)


def capsule(
    array: np.ndarray, device: tuple[int, int], max_version: tuple[int, int] | None, is_copy: bool
) -> Any:
    """A capsule that keeps `array` alive, and says that its memory is on `device`."""
    if array.dtype not in _CODES:
        raise BufferError("DLPack has no records: use `__cuda_array_interface__` or `np.asarray`")
    bits: Any = array if array.dtype in COMPLEX else array.view(f"u{array.itemsize}")
    made = bits.__dlpack__(max_version=max_version)
    tensor, managed = _open(made)
    if managed and is_copy:
        managed.flags |= _IS_COPIED
    tensor.device[:], tensor.code = device, _CODES[array.dtype][0]
    return made
