"""Inside a fused function, each operation is offered to a recorder before it is launched."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from pumice.language.captures import Captures
from pumice.language.dtypes import DType
from pumice.language.signature import Fixed
from pumice.runtime.device import Device
from pumice.runtime.views.view import View

_Function = Callable[..., Any]
_Shape = tuple[int, ...]


class Recorder(Protocol):
    """What postpones a thread's operations. `map`, `copy` and `reduce` return lazy arrays."""

    fastmath: bool
    captured: dict[Fixed, Captures]
    """What each of the user's functions captured when it was last passed to an operation."""

    def takes(self, device: Device, shape: _Shape, arrays: Sequence[Any] = ()) -> bool:
        """Return whether to record an operation. If so, recording it must be the next step."""
        ...

    def map(
        self, function: _Function, dtype: DType, shape: _Shape, operands: Sequence[Any]
    ) -> Any: ...

    def copy(self, x: View) -> Any: ...

    def reduce(
        self,
        function: _Function,
        op: _Function,
        dtype: DType,
        shape: _Shape,
        operands: Sequence[Any],
        along: tuple[int, ...],
        lengths: _Shape,
    ) -> Any: ...

    def write(self, target: Any, function: _Function, operands: Sequence[Any]) -> bool:
        """Record a map into `target`, or return false if the caller must launch it."""
        ...

    def assign(self, target: View, source: View | np.ndarray) -> bool:
        """Record a copy into `target`, or return false if the caller must make it."""
        ...

    def flush(self) -> None:
        """Launch everything that has been recorded."""


class _Thread(threading.local):
    recorder: Recorder | None = None


thread = _Thread()
