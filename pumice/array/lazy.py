"""Arrays that get their memory only when something asks where it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pumice.array.array import Array
from pumice.language.dtypes import DType

_PLACE = frozenset(["layout", "owner", "address", "low_address", "high_address", "latest_use"])
"""The attributes of a view that say where its elements are."""


class LazyArray(Array[Any]):
    """An array that is pending until it is used, and from then on acts as an ordinary one.

    It is a class of its own because `__getattr__` on `Array` would slow each launch by a quarter.
    Its views, its copies and the results of operations on it are plain arrays.
    """

    is_pending = True
    allocate = Array.allocate  # pyright: ignore[reportAssignmentType]

    def materialize(self) -> None:
        """Get the values into memory and call `take_place_of`, unless that has been done."""
        raise NotImplementedError

    def take_place_of(self, stored: Array[Any], **changes: Any) -> None:
        """Become a view of the same elements as `stored`, in one step that no thread can split."""
        vars(self).update(vars(stored) | self.traits() | changes | {"is_pending": False})

    def __getattr__(self, name: str) -> Any:
        if name in _PLACE:
            self.materialize()
        return object.__getattribute__(self, name)

    @property
    def array_class(self) -> type[Array[Any]]:
        return Array

    @property
    def is_closed(self) -> bool:
        return self.home_device.is_closed if self.is_pending else super().is_closed

    def alias(  # pyright: ignore[reportIncompatibleMethodOverride]
        self,
        address: int,
        dtype: DType,
        shape: Sequence[int],
        steps: Sequence[int] | None,
        is_writable: bool = True,
    ) -> Array[Any]:
        return self.plain().alias(address, dtype, shape, steps, is_writable)

    def plain(self) -> Array[Any]:
        """Return a plain array of the same elements. If this one is pending, it is materialized."""
        array: Array[Any] = Array(self.owner, self.address, self.layout)
        if traits := self.traits():
            vars(array).update(traits)
        return array
