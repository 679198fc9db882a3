"""Binary search, in the order that sorting gives."""

from typing import Any

from pumice.jit.kernel import kernel
from pumice.language.names import (
    barrier,
    block_dim,
    block_idx,
    global_id,
    grid_dim,
    shared,
    thread_idx,
)
from pumice.language.signature import Const

SAMPLE_BYTES = 12_000
"""The halves of a power of two would all start in one bank of shared memory."""


def precedes(a: Any, b: Any) -> Any:
    return a < b or (b != b and a == a)


def nan_parts(z: Any) -> Any:
    """Complex numbers sort by this first, as in NumPy."""
    return 2 * int(z.real != z.real) + int(z.imag != z.imag)


def complex_precedes(a: Any, b: Any) -> Any:
    if nan_parts(a) != nan_parts(b):
        return nan_parts(a) < nan_parts(b)
    return precedes(a.real, b.real) or (not precedes(b.real, a.real) and precedes(a.imag, b.imag))


def count_leading(ordered: Any, holds: Any, length: Any = None, steps: Any = None) -> int:
    """For how many elements a test `holds`, given that those come first. With a `length`, only so
    many are looked at.

    The number of steps depends only on the length, so neighbouring threads never part ways. It is
    the length's `bit_length()`. As a constant in `steps`, it lets a CPU see that a launch is small.
    """

    def halve(count: int, left: int) -> tuple[int, int]:
        half = left >> 1
        return count + (half if holds(ordered[count + half - 1]) else 0), left - half

    count, left = 0, (len(ordered) if length is None else length) + 1
    if steps is None:
        while left > 1:
            count, left = halve(count, left)
    else:
        for _ in range(steps):
            count, left = halve(count, left)
    return count


def _goes_before(value: Any, less: Any, after_equals: bool) -> Any:
    return lambda other: not less(value, other) if after_equals else less(other, value)


@kernel(checked=False)
def search(
    places: Any, ordered: Any, wanted: Any, less: Any, after_equals: Const[bool], steps: Const[Any]
) -> None:
    i = global_id()
    places[i] = count_leading(ordered, _goes_before(wanted[i], less, after_equals), steps=steps)


@kernel(checked=False)
def search_from_samples(
    places: Any, ordered: Any, wanted: Any, less: Any, after_equals: Const[bool]
) -> None:
    """For a GPU, where the lanes of a warp take turns to read different cache lines. The first
    steps go through evenly spaced samples in shared memory, which serves many lanes at once."""
    samples = shared(SAMPLE_BYTES // ordered.dtype.itemsize, ordered.dtype)
    step = len(ordered) // (len(samples) + 1) + 1
    for n in range(thread_idx.x, len(samples), block_dim.x):
        samples[n] = ordered[min((n + 1) * step, len(ordered)) - 1]
    barrier()
    for i in range(block_idx.x * block_dim.x + thread_idx.x, len(wanted), grid_dim.x * block_dim.x):
        holds = _goes_before(wanted[i], less, after_equals)
        start = min(count_leading(samples, holds) * step, len(ordered) - (step - 1))
        places[i] = start + count_leading(ordered[start:], holds, step - 1)
