"""Warns of integer overflow where the same Python on NumPy scalars would.

    np.int8(100) + np.int8(100)    ->    RuntimeWarning: overflow encountered in scalar add

Whether an operation warns depends on its operator and on the types of both operands, so NumPy is
asked: the operation is repeated on the same operands, as the user wrote it.
"""

import inspect
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from pumice.debug.operations.tiles import Tile
from pumice.debug.values.kinds import Vector

_DIVISIONS = {operator.floordiv, divmod, np.floor_divide, np.divmod}
"""Only these warn on arrays too, and as ufuncs."""
MAY_WARN = {operator.add, operator.sub, operator.mul, operator.neg, operator.abs, abs, *_DIVISIONS}


def message_for(operation: Callable[..., Any], *operands: Any) -> str | None:
    """Return NumPy's message for an overflow in this operation, or `None` if it has none."""
    if operation in _DIVISIONS:
        operands = tuple(map(_as_array, operands))
    typed = [x for x in operands if type(x) is not int and type(x) is not bool]
    if not typed or not all(map(_is_integral, typed)):
        return None
    try:
        with np.errstate(over="raise"):
            operation(*operands)
    except FloatingPointError as error:
        return str(error)
    except (OverflowError, TypeError, ValueError):
        pass  # The kernel's own operation gives these their meaning, which may be a fault.
    return None


def _is_integral(x: Any) -> bool:
    return x.dtype.kind in "biu" if isinstance(x, np.generic | np.ndarray) else isinstance(x, int)


def _as_array(x: Any) -> Any:
    """A vector or a tile of Python's integers is left as it is, since those never warn."""
    if isinstance(x, Vector) and isinstance(next(x.numbers()), np.integer):
        return np.reshape(list(x.numbers()), x.shape)
    return x.data if isinstance(x, Tile) and issubclass(x.element, np.integer) else x


def report(message: str, on_overflow: str) -> None:
    """Warn at the line that is running, unless it is Pumice's own, which means to wrap."""
    frame, level = inspect.currentframe(), 1
    while frame and _module_of(frame.f_globals).startswith("pumice.debug."):
        frame, level = frame.f_back, level + 1
    if frame and _module_of(frame.f_globals).startswith("pumice."):
        return
    if on_overflow == "raise":
        raise FloatingPointError(message)
    warnings.warn(message, RuntimeWarning, stacklevel=level)


def _module_of(namespace: dict[str, Any]) -> str:
    return str(namespace.get("__name__"))
