"""Copies and fills between views of any strides.

Only bits move, so the views are first described in the plainest way that there is: with the fewest
axes, in the order of the destination's memory, and with the widest elements.

    a.T[:, 2:10] = b.T    ->    a[2:10] = b    ->    400 uint64, if a row has 100 float32

That description chooses the kernel. It also keeps the number of compiled kernels small.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pumice.array.core.operands import Axis, axes_in, lengths, merged
from pumice.array.core.plans import convert
from pumice.array.kernels import copying as kernels
from pumice.language.dtypes import DType
from pumice.runtime.stream import Stream
from pumice.runtime.views.view import View

WIDEST_WORD = 8
MANY_ITEMS = 1 << 14
"""A copy of fewer items is over in microseconds, and is not worth a kernel of its own."""
_SHORT_AXIS = 16
"""One work item can take the whole of an axis that is no longer than this."""
_LONG_ROW = 128
"""From this length, the compiler gives each of a GPU's threads several items of a row."""
_SHORTEST_TILE = 32


def copy_strided(
    destination: View, source: View, stream: Stream | None = None, part: range | None = None
) -> None:
    """Copy elements of one dtype, or only the bytes `part` of each. The source broadcasts."""
    destination, source = _as_words([destination, source], part)
    shape = destination.layout.shape
    if len(shape) == 1 or (count := math.prod(shape)) < MANY_ITEMS:
        kernels.copy.over(*shape, stream=stream)(destination, source)
    elif (short := _axis_to_unroll(source)) is not None:
        _copy_runs(destination, source, short, stream)
    elif destination.layout.is_dense and _is_better_flat(source):
        kernels.gather.over(count, stream=stream)(destination.subview(0, [count], None), source)
    else:
        kernel = kernels.copy if _nearest_axis(source) == len(shape) - 1 else kernels.transpose
        kernel.over(*shape, stream=stream)(destination, source)


def _nearest_axis(source: View) -> int:
    """Return the axis along which a source is best read. The destination's is the last."""
    steps = source.layout.steps
    axes = range(len(steps))
    return min(axes, key=lambda n: abs(steps[n]) or math.inf) if steps[-1] else axes[-1]


def _axis_to_unroll(source: View) -> int | None:
    """Return a short axis that either view has its neighbours along, as a pixel's colours are."""
    shape, nearest = source.layout.shape, _nearest_axis(source)
    if shape[-1] > _SHORT_AXIS:
        return nearest if shape[nearest] <= _SHORT_AXIS else None
    # A GPU's threads would then store far apart, where a CPU shuffles its vectors.
    has_lanes = source.home_device.driver.properties.has_lanes
    return len(shape) - 1 if has_lanes and abs(source.layout.steps[-1]) != 1 else None


def _is_better_flat(source: View) -> bool:
    """Return whether a GPU would store in narrow pieces if it went row by row."""
    if source.home_device.driver.properties.has_lanes:
        return False  # A CPU would have to gather each element.
    layout = source.layout
    if _nearest_axis(source) != len(layout.shape) - 1:
        return layout.shape[-1] < _SHORTEST_TILE
    return layout.shape[-1] < _LONG_ROW or layout.spec.dtype.itemsize < 4


def fill_strided(destination: View, number: Any, stream: Stream | None = None) -> None:
    """Store a number in each element of a view of real numbers. It is cast as NumPy casts it."""
    (words,) = _as_words([destination])
    word = convert(partial(_word, destination.layout.spec.dtype, words.layout.spec.dtype), number)
    kernels.fill.over(*words.layout.shape, stream=stream)(words, word)


def _word(dtype: DType, word: DType, number: Any) -> Any:
    """Return the bits of a number, repeated to fill a word."""
    return np.frombuffer(np.asarray(number, dtype).tobytes() * WIDEST_WORD, word)[0]


def _as_words(views: Sequence[View], part: range | None = None) -> list[View]:
    """Return the views' plainest description, as unsigned integers in one shape."""
    itemsize = views[0].layout.spec.dtype.itemsize
    part = part or range(itemsize)
    addresses = [x.address + part.start for x in views]
    axes: list[Axis] = []  # with their steps in bytes
    for axis in axes_in(views[0].layout.shape, [x.layout for x in views]):
        strides = [step * itemsize for step in axis.steps]
        if strides[0] < 0:  # Walk the destination forwards.
            addresses = [x + (axis.length - 1) * y for x, y in zip(addresses, strides, strict=True)]
            strides = [-x for x in strides]
        axes.append(Axis(axis.length, tuple(strides)))
    axes.sort(key=lambda axis: -axis.steps[0])
    ones = (1,) * len(views)
    axes = merged([*axes, Axis(len(part), ones)])

    # The bytes that are neighbours in every view are cut into words.
    run = axes.pop().length if axes and axes[-1].steps == ones else 1
    size = math.gcd(WIDEST_WORD, run, *addresses, *(step for axis in axes for step in axis.steps))
    if run > size or not axes:
        axes.append(Axis(run // size, (size,) * len(views)))
    word = np.dtype(f"u{size}")
    return [
        view.alias(address, word, lengths(axes), [axis.steps[n] // size for axis in axes])
        for n, (view, address) in enumerate(zip(views, addresses, strict=True))
    ]


def _copy_runs(destination: View, source: View, short: int, stream: Stream | None) -> None:
    """Give each work item the whole of a short axis."""
    shape = destination.layout.shape
    order = [*(n for n in range(len(shape)) if n != short), short]
    launch = kernels.copy_runs.over(*(shape[n] for n in order[:-1]), stream=stream)
    launch(_permuted(destination, order), _permuted(source, order), shape[short])


def _permuted(x: View, order: Sequence[int]) -> View:
    return x.subview(0, [x.layout.shape[n] for n in order], [x.layout.steps[n] for n in order])
