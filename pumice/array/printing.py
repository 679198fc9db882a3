"""An array as text. NumPy lays it out, and only the elements that it shows leave the device."""

import math
import sys

import numpy as np

from pumice.array.core import copying
from pumice.language.signature import MAX_RANK
from pumice.runtime.views.view import View

_PREFIX = "Array("
_IMPLIED = tuple(map(np.dtype, (bool, int, float, complex)))


def _is_summarized(view: View) -> bool:
    return math.prod(view.layout.shape) > np.get_printoptions()["threshold"]


def _shown(view: View) -> np.ndarray:
    """Each long axis keeps its two ends, and one element between them that stands for the rest."""
    layout, edge = view.layout, max(np.get_printoptions()["edgeitems"], 1)
    cut = [axis for axis, length in enumerate(layout.shape) if length > 2 * edge]
    if len(layout.shape) + len(cut) > MAX_RANK:
        return copying.read(view)
    shape: list[int] = []
    steps: list[int] = []
    for axis, (length, step) in enumerate(zip(layout.shape, layout.steps, strict=True)):
        shape += (2, edge) if axis in cut else (length,)
        steps += ((length - edge) * step, step) if axis in cut else (step,)
    ends = copying.read(view.alias(view.address, layout.spec.dtype, shape, tuple(steps)))
    ends = ends.reshape([min(length, 2 * edge) for length in layout.shape])
    for axis in cut:
        ends = ends.take([*range(edge + 1), *range(edge, 2 * edge)], axis)
    return ends


def _elements(view: View, separator: str, prefix: str = "", suffix: str = "") -> str:
    is_cut = _is_summarized(view)
    values, threshold = (_shown(view), 0) if is_cut else (copying.read(view), sys.maxsize)
    return np.array2string(
        values, separator=separator, prefix=prefix, suffix=suffix, threshold=threshold
    )


def to_str(view: View) -> str:
    return _elements(view, " ") if view.layout.shape else str(copying.read(view))


def to_repr(view: View) -> str:
    """NumPy's, and the device."""
    shape, dtype = view.layout.shape, view.layout.spec.dtype
    extras = [f"shape={shape}"] * (_is_summarized(view) or (0 in shape and shape != (0,)))
    extras += [f"dtype={dtype}"] * (dtype not in _IMPLIED or 0 in shape)
    tail = ", ".join([*extras, f"device='{view.home_device}'"]) + ")"
    head = f"{_PREFIX}{_elements(view, ', ', _PREFIX, ',')},"
    fits = len(head.rpartition("\n")[2]) + 1 + len(tail) <= np.get_printoptions()["linewidth"]
    return head + (" " if fits else "\n" + " " * len(_PREFIX)) + tail
