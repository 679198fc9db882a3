"""What Pumice knows of torch and CuPy beyond the common protocols. It imports neither.

Both have a current stream, free their arrays in that stream's order, and capture graphs from it.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from pumice.language.records import as_element
from pumice.runtime import devices
from pumice.runtime.interop import autograd
from pumice.runtime.interop.borrowing import Described, borrow, steps_of
from pumice.runtime.ordering.library_streams import CUPY, TORCH, CurrentStream
from pumice.runtime.views.view import View

_MAX_KNOWN, _MAX_ALIKE = 4096, 256

_known: dict[tuple[Any, ...], View] = {}
"""Views by where they are and how they are laid out. They hold no array, and so no memory."""


class Library(NamedTuple):
    view: Callable[[Any], View]
    """Quickly, for an array on a GPU. It raises for any other."""
    stream: CurrentStream


def _torch_view(x: Any) -> View:
    if x.is_neg() or x.is_conj() or x.requires_grad:
        autograd.admit(x)
    return _tensor_at(x.data_ptr(), x.shape, x.stride(), x.dtype, x.get_device())


def _tensor_at(*key: Any) -> View:
    if (view := _known.get(key)) is not None and not view.home_device.is_closed:
        return view
    address, shape, steps, dtype, index = key
    shape = tuple(map(operator.index, shape))  # which are tensors while torch is tracing
    dtype = as_element(str(dtype).removeprefix("torch."))
    return _remember(key, index, Described(None, address, dtype, shape, steps, True))


def comparison(*tensors: Any) -> Callable[..., bool]:
    """A function that says whether other tensors differ from these in nothing but their addresses.

    It is the guard of torch's own compiler, which has no public name, and it holds no tensor.
    """
    guards = sys.modules["torch"]._C._dynamo.guards.TensorGuards  # noqa: SLF001
    return guards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None).check


class ViewsLike(dict[int, View]):
    """By their addresses, the views of tensors that are otherwise like an example."""

    def __init__(self, x: Any) -> None:
        self._rest = x.shape, x.stride(), x.dtype, x.get_device()

    def __missing__(self, address: int) -> View:
        if len(self) >= _MAX_ALIKE:
            self.clear()
        self[address] = view = _tensor_at(address, *self._rest)
        return view


def _cupy_view(x: Any) -> View:
    data = x.data
    key = data.ptr, x.shape, x.strides, x.dtype, data.device_id
    if (view := _known.get(key)) is not None and not view.home_device.is_closed:
        return view
    dtype = as_element(x.dtype)
    steps = steps_of(x.shape, x.strides, dtype)
    return _remember(key, key[4], Described(None, key[0], dtype, x.shape, steps, True))


def _remember(key: tuple[Any, ...], index: int, array: Described) -> View:
    if len(_known) >= _MAX_KNOWN:
        _known.clear()
    _known[key] = view = borrow(View, devices.device(f"cuda:{index}"), array)
    return view


_TORCH, _CUPY = Library(_torch_view, TORCH), Library(_cupy_view, CUPY)


def library_of(x: Any) -> Library | None:
    if autograd.is_tensor(x):
        return _TORCH if x.is_cuda else None
    return _CUPY if isinstance(x, getattr(sys.modules.get("cupy"), "ndarray", ())) else None
