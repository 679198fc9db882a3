"""What Pumice knows of torch and CuPy beyond the common protocols. It imports neither.

Both have a current stream, free their arrays in that stream's order, and capture graphs from it.
"""

import operator
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from pumice.language.records import as_element
from pumice.runtime import autograd, devices
from pumice.runtime.borrowing import Described, borrow, steps_of
from pumice.runtime.library_streams import CUPY, TORCH, CurrentStream
from pumice.runtime.view import View

_MAX_KNOWN = 4096

_known: dict[tuple[Any, ...], View] = {}
"""Views by where they are and how they are laid out. They hold no array, and so no memory."""
_real: set[Any] = set()
"""Those of torch's dtypes that have been met, less the complex ones."""


class Library(NamedTuple):
    view: Callable[[Any], View | None]
    """Quickly, for an array on a GPU."""
    stream: CurrentStream


def _torch_view(is_grad_enabled: Callable[[], bool], x: Any) -> View | None:
    # Each question adds to every launch, and only a complex tensor can be conjugated.
    is_conjugated = (kind := x.dtype) not in _real and x.is_conj()
    is_refused = is_conjugated or x.is_neg() or (x.requires_grad and is_grad_enabled())
    key = x.data_ptr(), x.shape, x.stride(), kind, x.get_device(), is_refused
    if (view := _known.get(key)) is not None and not view._device._is_closed:
        return view
    if not x.is_cuda:
        return None
    autograd.admit(x)
    dtype = as_element(str(x.dtype).removeprefix("torch."))
    _real.update(() if dtype.kind == "c" else [x.dtype])
    shape = tuple(map(operator.index, x.shape))  # which are tensors while torch is tracing
    return _remember(key, key[4], Described(None, key[0], dtype, shape, key[2], True))


def _cupy_view(x: Any) -> View:
    data = x.data
    key = data.ptr, x.shape, x.strides, x.dtype, data.device_id
    if (view := _known.get(key)) is not None and not view._device._is_closed:
        return view
    dtype = as_element(x.dtype)
    steps = steps_of(x.shape, x.strides, dtype)
    return _remember(key, key[4], Described(None, key[0], dtype, x.shape, steps, True))


def _remember(key: tuple[Any, ...], index: int, array: Described) -> View:
    if len(_known) >= _MAX_KNOWN:
        _known.clear()
    _known[key] = view = borrow(View, devices.device(f"cuda:{index}"), array)
    return view


@cache
def _torch() -> Library:
    return Library(partial(_torch_view, sys.modules["torch"].is_grad_enabled), TORCH)


_CUPY = Library(_cupy_view, CUPY)


def library_of(x: Any) -> Library | None:
    if autograd.is_tensor(x):
        return _torch() if x.is_cuda else None
    return _CUPY if isinstance(x, getattr(sys.modules.get("cupy"), "ndarray", ())) else None
