"""What the engine and the operations know of an array.

They lie below `pm.Array`, whose operators call them, so they cannot name it. They ask an operand
which class to make instead:

    def doubled(x: BaseArray[A]) -> A:
        result = x.new(x.dtype, x.shape)
        ...

For a `pm.Array` of any dtype, `A` is `pm.Array[Any]`, which is what a user's type checker sees.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from pumice.array.core import slicing
from pumice.language.dtypes import DType
from pumice.language.items import ends_with
from pumice.runtime.device import Device
from pumice.runtime.views.view import View

A = TypeVar("A", bound="BaseArray[Any]")
R = TypeVar("R")

PLAIN_CLASSES: set[type] = set()
"""The classes of arrays that always have their memory: `pm.Array`, but not its lazy kinds."""


class BaseArray(View, Generic[A]):
    """A view with NumPy's attributes, whose operations give arrays of the class `A`."""

    is_pending = False
    """Whether the array is lazy and has no memory yet. Asking for its address gives it some."""
    is_uncopied = False
    """Whether the array is a pending value, which may still lie in the array that it came from."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if BaseArray in cls.__bases__:
            PLAIN_CLASSES.add(cls)

    @property
    def device(self) -> Device:
        return self.home_device

    @property
    def dtype(self) -> DType:
        return self.layout.spec.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def item_shape(self) -> tuple[int, ...]:
        """The shape of `x[i]` in a kernel if the array holds vectors or matrices, or else `()`."""
        return self.layout.spec.item_shape

    @property
    def is_value(self) -> bool:
        """Whether the array is an immutable number, as `x[i, j]` gives."""
        return self.is_element and not self.dtype.names

    @property
    def array_class(self) -> type[A]:
        """The class of this array's views, and of the results of operations on it."""
        return type(self)  # pyright: ignore[reportReturnType]

    def new(self, dtype: DType, shape: Sequence[int]) -> A:
        """Allocate a dense array on this array's device, for the current stream to fill."""
        device = self.home_device
        return self.array_class.allocate(device, dtype, shape, device.current_timeline.get())

    def model(self) -> np.ndarray:
        """Return a NumPy array with this layout, to slice or transpose for `view_like`."""
        self.check_open()
        return slicing.model_of(self.shape, self.steps)

    def view_like(self, model: np.ndarray) -> A:
        """Return the view that is to this array what `model` is to `self.model()`."""
        return self.subview(slicing.offset_of(model), model.shape, model.strides)  # pyright: ignore

    def dense_view(self, shape: Sequence[int]) -> A:
        """Return a view of this array, which must be dense, with another shape of the same size."""
        return self.subview(0, shape, None)  # pyright: ignore[reportReturnType]

    def as_value(self) -> A:
        """Return this array's only element as a value. Nothing else may write the array."""
        value = self.subview(0, (), None, is_writable=False)
        value.is_element = True
        return value  # pyright: ignore[reportReturnType]

    def use_in_place(self, use: Callable[..., R], operands: Sequence[Any]) -> R:
        """Call `use` on operands that include this array. An uncopied value avoids its copy."""
        return use(*operands)

    def __getitem__(self, key: Any) -> Any:
        """NumPy's indexing, which `pm.Array` provides."""
        raise NotImplementedError

    def __setitem__(self, key: Any, value: Any) -> None:
        raise NotImplementedError


Operand = BaseArray[A] | complex | np.generic
"""An array, or a number that broadcasts against the other operands."""


def checked(x: BaseArray[A]) -> A:
    """Return a user's argument, or raise unless it is an open array."""
    if not isinstance(x, BaseArray):
        raise TypeError(f"a `pm.Array` is needed, not {type(x).__name__}: use `pm.asarray`")
    x.check_open()
    return x  # pyright: ignore[reportReturnType]


def keeping_items(result: A, operands: Iterable[object]) -> A:
    """Let a result hold the operands' vectors or matrices, if it ends in their axes."""
    shapes = {x.item_shape for x in operands if isinstance(x, BaseArray) and x.item_shape}
    if len(shapes) == 1 and ends_with(result.shape, item_shape := shapes.pop()):
        return result.with_items(item_shape)
    return result


def class_of(operands: Iterable[BaseArray[A] | object]) -> type[A]:
    """Return the class of an operation's result, which its first array decides."""
    for x in operands:
        if isinstance(x, BaseArray):
            return x.array_class  # pyright: ignore[reportReturnType]
    raise TypeError("at least one operand must be a `pm.Array`")
