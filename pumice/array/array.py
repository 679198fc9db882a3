"""`pm.Array`: a view of device memory.

Its operators and methods call the functions in `operations/`, which know it only as a `BaseArray`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Annotated, Any, Generic, Self, TypeAlias, TypeVar

import numpy as np

import pumice.array as xp
from pumice.array import exporting, inspection, printing
from pumice.array.core import copying, slicing
from pumice.array.core.base import BaseArray
from pumice.array.core.plans import planned
from pumice.array.operations import (
    datatypes,
    dispatch,
    elementwise,
    importing,
    indexing,
    linear,
    manipulation,
    searching,
    statistics,
)
from pumice.array.operators import (
    OPERANDS,
    equality,
    forward,
    in_place,
    number_of,
    on_host,
    reflected,
)
from pumice.cache.layers import BoundedCache
from pumice.language import records
from pumice.language.signature import READ_ONLY
from pumice.runtime import devices
from pumice.runtime.device import Device
from pumice.runtime.interop import dlpack, exports
from pumice.runtime.stream import Stream
from pumice.runtime.views import host
from pumice.runtime.views.view import View

T = TypeVar("T")

_selections = BoundedCache(8192)
"""Where each view lies that a key has selected from a layout."""


def _reduction(function: Callable[..., Any]) -> Callable[..., Array[Any]]:
    def method(self: Array[Any], axis: Any = None, **options: Any) -> Array[Any]:
        if not options:
            return function(self, axis=axis)
        # `np.sum(x)` and its like call the method, with `None` for what they were not given.
        given = {key: value for key, value in options.items() if value is not None}
        return function(self, axis=axis, **given)

    return method


class Array(BaseArray["Array[Any]"], Generic[T]):
    """An N-dimensional array on a device. Slices are views of the same memory.

    As an annotation, `pm.Array[pm.float32]` asks for an array of that dtype.
    """

    @property
    def strides(self) -> tuple[int, ...]:
        """The distance between neighbours along each axis, in bytes as in NumPy."""
        return tuple(step * self.dtype.itemsize for step in self.steps)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    @planned
    def T(self) -> Array[T]:
        return self.view_like(self.model().T)

    @property
    @planned
    def mT(self) -> Array[T]:
        """A view with the last two axes swapped."""
        return linear.matrix_transpose(self)

    @planned
    def reshape(self, *shape: int | Sequence[int], copy: bool | None = None) -> Array[T]:
        """A view with another shape if the steps allow one, and otherwise a copy."""
        lengths: Any = shape[0] if len(shape) == 1 else shape
        return manipulation.reshape(self, lengths, copy=copy)

    @planned
    def astype(self, dtype: Any, *, copy: bool = True) -> Array[Any]:
        return datatypes.astype(self, dtype, copy=copy)

    @planned
    def copy(self) -> Self:
        self.check_open()
        return copying.clone(self)

    def to_device(self, device: str | Device, /, *, stream: Stream | None = None) -> Array[T]:
        """This array if it is there already. Otherwise a copy, made on that device's `stream`."""
        if stream is None:
            return importing.as_array(Array, self, device=device)
        if not isinstance(stream, Stream) or stream.device is not devices.device(device):
            raise ValueError(f"`stream` must be a `pm.Stream` of {device}, not {stream!r}")
        with stream:
            return importing.as_array(Array, self, device=device)

    sum, prod, mean = (
        _reduction(statistics.sum),
        _reduction(statistics.prod),
        _reduction(statistics.mean),
    )
    min, max = _reduction(statistics.min), _reduction(statistics.max)
    argmin, argmax = _reduction(searching.argmin), _reduction(searching.argmax)
    any, all = _reduction(statistics.any), _reduction(statistics.all)

    @planned
    def _field(self, name: str) -> Array[Any]:
        """A view of one field of each record. A vector or a matrix adds its axes at the end."""
        self.check_open()
        if name not in (self.dtype.names or ()):
            raise IndexError(f"the elements of this array have no field `{name}`")
        field, offset = records.fields(self.dtype)[name]
        size = field.base.itemsize
        strides = (*self.strides, *np.empty((), field).strides)
        if any(stride % size for stride in strides):
            raise ValueError(
                f"`{name}` has {size} bytes, which do not divide the record's "
                f"{self.dtype.itemsize}, so only a kernel can take a view of it"
            )
        shape, steps = (*self.shape, *field.shape), [stride // size for stride in strides]
        return self.alias(self.address + offset, field.base, shape, steps)

    def __getitem__(self, key: Any) -> Any:
        if (view := self._select(key)) is None:
            found = indexing.get(self, key)
            return self._with_items_at(key, found) if self.layout.spec.item_shape else found
        if view.layout.shape or not self._gives_element(key):
            return view
        if not view.dtype.names:
            return xp.scalars.value_of(view)
        view.is_element = True  # As in NumPy, a record is a view, and its fields are values.
        return view

    def _select(self, key: Any) -> Array[Any] | None:
        """Return the view that a key selects, or `None` if it gathers."""
        if type(key) is Array:
            return None
        if (name := slicing.name_of(key)) is None:
            if isinstance(key, str):
                return self._field(key)
            return None if (parts := slicing.basic(key)) is None else self._select(parts)
        if self.is_pending or self.owner.obstacles or self.home_device.is_closed:
            self.check_open()
            view = self.subview(*slicing.select(self.shape, self.steps, key))
            return self._with_items_at(key, view)
        if known := _selections.get(name := (self.layout, self.given_steps, name)):
            offset, layout, given_steps = known
            view = Array(self.owner, self.address + offset, layout)
            return view.with_steps(given_steps) if given_steps else view
        view = self.subview(*slicing.select(self.layout.shape, self.steps, key))
        if self.layout.spec.item_shape:
            view = self._with_items_at(key, view)
        _selections.keep(name, (view.address - self.address, view.layout, view.given_steps))
        return view

    def _with_items_at(self, key: Any, found: Array[Any]) -> Array[Any]:
        """Let what a key has found hold vectors or matrices, if it has taken them whole."""
        spec = self.layout.spec
        if spec.item_shape and slicing.spares_last(key, spec.ndim, len(spec.item_shape)):
            return found.with_items(spec.item_shape)
        return found

    def _gives_element(self, key: Any) -> bool:
        """Return whether NumPy would give a scalar for a key that leaves no axes."""
        if isinstance(key, str):
            return self.is_element
        return key is not ... and not (isinstance(key, tuple) and id(...) in map(id, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        if (view := self._select(key)) is None:
            indexing.set(self, key, value)
        elif isinstance(value, Array) and value.is_uncopied:
            value.use_in_place(indexing.assign, [view, value])
        else:
            indexing.assign(view, value)

    def __len__(self) -> int:
        self.check_open()
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    __add__, __radd__, __iadd__ = forward("add"), reflected("add"), in_place("add")
    __sub__, __rsub__, __isub__ = (
        forward("subtract"),
        reflected("subtract"),
        in_place("subtract"),
    )
    __mul__, __rmul__, __imul__ = (
        forward("multiply"),
        reflected("multiply"),
        in_place("multiply"),
    )
    __truediv__, __rtruediv__, __itruediv__ = (
        forward("divide"),
        reflected("divide"),
        in_place("divide"),
    )
    __mod__, __rmod__, __imod__ = (
        forward("remainder"),
        reflected("remainder"),
        in_place("remainder"),
    )
    __pow__, __rpow__, __ipow__ = forward("pow"), reflected("pow"), in_place("pow")
    __and__, __rand__, __iand__ = (
        forward("bitwise_and"),
        reflected("bitwise_and"),
        in_place("bitwise_and"),
    )
    __or__, __ror__, __ior__ = (
        forward("bitwise_or"),
        reflected("bitwise_or"),
        in_place("bitwise_or"),
    )
    __xor__, __rxor__, __ixor__ = (
        forward("bitwise_xor"),
        reflected("bitwise_xor"),
        in_place("bitwise_xor"),
    )
    __floordiv__, __rfloordiv__ = forward("floor_divide"), reflected("floor_divide")
    __ifloordiv__ = in_place("floor_divide")
    __lshift__, __rlshift__ = forward("bitwise_left_shift"), reflected("bitwise_left_shift")
    __ilshift__ = in_place("bitwise_left_shift")
    __rshift__, __rrshift__ = forward("bitwise_right_shift"), reflected("bitwise_right_shift")
    __irshift__ = in_place("bitwise_right_shift")
    __lt__, __le__ = forward("less"), forward("less_equal")
    __gt__, __ge__ = forward("greater"), forward("greater_equal")
    __eq__, __ne__ = equality("equal", "__eq__"), equality("not_equal", "__ne__")  # pyright: ignore

    def __hash__(self) -> int:
        """A value has its number's, so `set(x)` holds each number once. NaN equals nothing."""
        if self.is_value and (number := self.item()) == number:
            return hash(number)
        return View.__hash__(self)

    def __neg__(self) -> Array[T]:
        return elementwise.negative(self)

    def __pos__(self) -> Array[T]:
        return elementwise.positive(self)

    def __abs__(self) -> Array[Any]:
        return elementwise.abs(self)

    def __invert__(self) -> Array[T]:
        return elementwise.bitwise_invert(self)

    def __matmul__(self, other: Array[Any], /) -> Array[Any]:
        return linear.matmul(self, other) if isinstance(other, OPERANDS) else NotImplemented

    def __rmatmul__(self, other: Array[Any], /) -> Array[Any]:
        return linear.matmul(other, self) if isinstance(other, OPERANDS) else NotImplemented

    def __imatmul__(self, other: Array[Any], /) -> Self:
        product = linear.matmul(self, other)
        if product.shape != self.shape:
            raise ValueError(f"a product of shape {product.shape} does not fit {self.shape}")
        dispatch.check_update("matmul", product.dtype, self.dtype)
        self[...] = product
        return self

    def __contains__(self, value: Any) -> bool:
        return bool(statistics.any(self == value))

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in inspection.VERSIONS:
            known = ", ".join(inspection.VERSIONS)
            raise ValueError(f"the array API's versions are {known}, not {api_version!r}")
        return xp

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        """Run a plain call of an elementwise ufunc on the device."""
        function = elementwise.operation_of(ufunc)
        if function is None or method != "__call__" or options:
            raise TypeError(
                f"this use of `np.{ufunc.__name__}` would take the array to the host: "
                "call `.numpy()` first, or use `pumice.array`"
            )
        # NumPy's scalars come here from their comparisons as 0-d arrays.
        return function(*(x[()] if isinstance(x, np.ndarray) else x for x in operands))

    def _single(self, error: type[Exception]) -> np.ndarray:
        if self.shape and self.size != 1:
            raise error(f"an array of shape {self.shape} is not one value")
        return copying.read(self)

    def __bool__(self) -> bool:
        return bool(self._single(ValueError))

    def __int__(self) -> int:
        return int(self._single(TypeError))

    def __float__(self) -> float:
        return float(self._single(TypeError))

    def __complex__(self) -> complex:
        return complex(self._single(TypeError))

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError(f"an array of {self.dtype} of shape {self.shape} is not an index")
        return int(self)

    __trunc__, __floor__, __ceil__ = on_host(math.trunc), on_host(math.floor), on_host(math.ceil)

    def __round__(self, ndigits: int | None = None) -> Any:
        """Round an array with no axes on the host, as NumPy rounds its scalars."""
        return on_host(round)(self) if ndigits is None else np.round(number_of(self), ndigits)

    def __divmod__(self, other: Any) -> tuple[Array[Any], Array[Any]]:
        return (self // other, self % other) if isinstance(other, OPERANDS) else NotImplemented

    def __rdivmod__(self, other: Any) -> tuple[Array[Any], Array[Any]]:
        return (other // self, other % self) if isinstance(other, OPERANDS) else NotImplemented

    def item(self) -> Any:
        """The only element, as a Python number."""
        return self._single(ValueError).item()

    def tolist(self) -> Any:
        return copying.read(self).tolist()

    def numpy(self) -> np.ndarray:
        """The values on the host, once the work that writes them is done. A fault raises here.

        It is a copy, except of a pinned or mapped array, whose own memory it is.
        """
        self.check_open()
        is_the_hosts = not self.is_value and (self.owner.is_pinned or self.owner.is_mapped)
        return host.lend(self) if is_the_hosts else copying.read(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """Memory that the host can see is shared, unless a copy is asked for."""
        self.check_open()
        may_share = copy is False or (copy is None and not self.is_value)
        if may_share and self.owner.memory.on_host:
            return np.asarray(host.lend(self), dtype, copy=copy)
        if copy is False:
            raise ValueError(f"an array on {self.home_device} reaches NumPy only as a copy")
        return np.asarray(copying.read(self), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return exports.place_of(self)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy is None and self.is_value:  # Not every consumer heeds that it is read-only.
            copy = True
        return exporting.to_dlpack(self, stream, max_version, dl_device, copy)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not self.is_value or exports.place_of(self)[0] != dlpack.CUDA:
            return exports.to_interface(self)
        # A consumer may write what it is given, and keeps only this array alive.
        if "_exported" not in vars(self):
            self._exported = self.copy()
        return exports.to_interface(self._exported)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the array by value. It comes back on the device of the same name."""
        place = self.home_device, self.owner.is_pinned, self.owner.is_mapped
        return _restore, (copying.read(self), *place, self.item_shape)

    def close(self) -> None:
        """Give the memory back, for every view of it too. Work in flight is not harmed."""
        self.home_device.tracker.settle(writes=[self.whole_memory()])
        self.owner.close()

    def __repr__(self) -> str:
        is_readable = not self.is_closed and self.home_device.timeline_for(None).recording is None
        return printing.to_repr(self) if is_readable else self._label()

    def __str__(self) -> str:
        is_readable = not self.is_closed and self.home_device.timeline_for(None).recording is None
        return printing.to_str(self) if is_readable else self._label()

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec and not self.ndim else super().__format__(spec)

    def _label(self) -> str:
        state = ", closed" if self.is_closed else ""
        return f"<pumice.Array {self.shape} of {self.dtype.name} on {self.home_device}{state}>"


def _restore(
    values: np.ndarray, device: Device, pinned: bool, mapped: bool, item_shape: tuple[int, ...] = ()
) -> Array[Any]:
    array = importing.new_array(Array, values.shape, values.dtype, device, pinned, mapped)
    copying.assign(array, values)
    return array.with_items(item_shape)


In: TypeAlias = Annotated[Array[T], READ_ONLY]
"""Marks an array that a kernel must not write: `x: pm.In[pm.float32]`."""
