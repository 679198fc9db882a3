"""Arrays whose elements follow from their positions: ranges, grids and triangles."""

import math
import operator
from typing import Any, Literal

import numpy as np

from pumice.array import copying
from pumice.array.array import Array, checked
from pumice.array.creation import Place, empty, zeros
from pumice.array.elementwise import imag, real
from pumice.array.engine.mapping import apply
from pumice.array.engine.operands import common_device
from pumice.array.kernels import creation as kernels
from pumice.array.manipulation import broadcast_to, reshape
from pumice.array.promotion import kind_of, rank_of
from pumice.language.dtypes import COMPLEX, FLOAT64, INT64, cast
from pumice.language.records import as_element


def _number(x: Any) -> Any:
    """A Python number. One that is on a device is waited for."""
    number = x.item() if isinstance(x, Array | np.ndarray | np.generic) and not x.shape else x
    if not isinstance(number, int | float | complex):
        raise TypeError(f"a number is needed, not {type(x).__name__}")
    return number


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: Any = None,
    device: Place = None,
) -> Array[Any]:
    """From `start` up to `stop`, which is left out. Floats are computed in float64."""
    first, end, by = (
        _number(x) for x in ((0, start, step) if stop is None else (start, stop, step))
    )
    length = _length(first, end, by)
    if dtype is None:
        dtype = INT64 if all(isinstance(x, int) for x in (first, end, by)) else FLOAT64
        dtype.type(first + (length - 1) * by if length else 0)  # which raises if it does not fit
    dtype = as_element(dtype)
    if kind_of(dtype) == "record" or (kind_of(dtype) == "bool" and length > 2):
        raise TypeError(f"`arange` cannot count to {length} in {dtype}")
    result = empty(length, dtype, device=device)
    # As in NumPy, the step is the difference of the first two numbers.
    if length and rank_of(dtype) == 1:
        dtype.type(int(first))
        numbers = (cast(x, INT64) for x in (int(first), int(first + by) - int(first)))
        kernels.count.over(length)(result, *numbers)
    elif length:
        _ramp(result, first, float(first + by) - float(first))
    return result


def _length(start: Any, stop: Any, step: Any) -> int:
    if step == 0:
        raise ZeroDivisionError("the `step` of `arange` cannot be 0")
    if start >= stop if step > 0 else start <= stop:
        return 0
    if all(isinstance(x, int) for x in (start, stop, step)):
        return -((start - stop) // step)
    if not math.isfinite(steps := (stop - start) / step):
        raise ValueError(f"there is no counting from {start} to {stop} by {step}")
    return max(math.ceil(steps), 1)  # the quotient may have underflowed


def _ramp(out: Array[Any], start: float, step: float, stop: float = 0, stop_at: int = -1) -> None:
    numbers = np.float64(start), np.float64(step), np.float64(stop)
    kernels.ramp.over(out.size)(out, *numbers, stop_at, rank_of(out.dtype) == 1)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: Any = None,
    device: Place = None,
    endpoint: bool = True,
) -> Array[Any]:
    """`num` evenly spaced numbers, which are computed in float64."""
    start, stop = _number(start), _number(stop)
    if (num := operator.index(num)) < 0:
        raise ValueError(f"cannot make {num} numbers")
    is_complex = isinstance(start, complex) or isinstance(stop, complex)
    dtype = as_element((complex if is_complex else float) if dtype is None else dtype)
    if dtype.names or (is_complex and dtype not in COMPLEX):
        raise TypeError(f"{dtype} cannot hold the numbers from {start} to {stop}")
    result = empty(num, dtype, device=device)
    parts = [(real(result), start.real, stop.real)]
    if dtype in COMPLEX:
        parts.append((imag(result), start.imag, stop.imag))
    for part, first, last in parts if num else ():
        gaps = max(num - bool(endpoint), 1)
        _ramp(part, first, (float(last) - float(first)) / gaps, last, gaps)
    return result


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: Any = None,
    device: Place = None,
) -> Array[Any]:
    """Ones on the diagonal that is `k` above the main one."""
    result = zeros((n_rows, n_rows if n_cols is None else n_cols), dtype, device=device)
    corner = result[max(-operator.index(k), 0) :, max(operator.index(k), 0) :]
    step = result.shape[1] + 1
    corner.subview(0, (min(corner.shape),), (step,))[...] = 1
    return result


def meshgrid(*arrays: Array[Any], indexing: Literal["xy", "ij"] = "xy") -> tuple[Array[Any], ...]:
    """A copy of each array, spread along one axis. With "xy", the first two axes swap."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f'`indexing` is "xy" or "ij", not {indexing!r}')
    order = list(range(len(arrays)))
    if indexing == "xy":
        order[:2] = reversed(order[:2])
    shape = [checked(arrays[n]).size for n in order]
    if arrays:
        common_device(arrays)
    lines = (reshape(x, [x.size if k == n else 1 for k in order]) for n, x in enumerate(arrays))
    return tuple(copying.clone(broadcast_to(line, shape)) for line in lines)


def _if_ordered(low: Any, high: Any, x: Any, zero: Any) -> Any:
    return x if low <= high else zero


def _triangle(x: Array[Any], k: int, is_lower: bool) -> Array[Any]:
    if checked(x).ndim < 2:
        raise ValueError(f"an array of shape {x.shape} holds no matrix")
    height, width = x.shape[-2:]
    k = max(-height, min(operator.index(k), width))
    diagonal = arange(k, k + height, device=x.device)[:, None]
    columns = arange(width, device=x.device)
    low, high = (columns, diagonal) if is_lower else (diagonal, columns)
    return apply(_if_ordered, x.dtype, low, high, x, np.zeros((), x.dtype)[()])


def tril(x: Array[Any], /, *, k: int = 0) -> Array[Any]:
    """Each matrix, with zeros above its `k`th diagonal."""
    return _triangle(x, k, is_lower=True)


def triu(x: Array[Any], /, *, k: int = 0) -> Array[Any]:
    """Each matrix, with zeros below its `k`th diagonal."""
    return _triangle(x, k, is_lower=False)
