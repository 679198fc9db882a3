"""Moving elements to and from places that are themselves data.

`memory` is all that an array spans, as one axis. An element's place in it is its entry of
`offsets`, which covers the axes that arrays index, plus its index times the `steps` of the rest.
"""

from typing import Any

from pumice.jit.kernel import kernel
from pumice.language.names import atomic, global_id
from pumice.library.templates.elements import work_item


def _distance(index: tuple[int, ...], steps: Any) -> int:
    return sum(i * step for i, step in zip(index, steps, strict=True))


def gather(arguments: Any) -> None:
    out, memory, offsets, *steps = arguments
    index = work_item(out.ndim)
    out[index] = memory[offsets[index] + _distance(index, steps)]


def scatter(arguments: Any) -> None:
    """A negative offset writes nothing."""
    memory, values, offsets, *steps = arguments
    index = work_item(values.ndim)
    if offsets[index] >= 0:
        memory[offsets[index] + _distance(index, steps)] = values[index]


@kernel
def flag_negative(flag: Any, offsets: Any) -> None:
    """Set `flag[0]` if any offset is negative. It compiles far sooner than a reduction would."""
    if offsets[global_id()] < 0:
        atomic.store(flag, 0, 1)


@kernel(checked=False)
def find_rises(places: Any, counts: Any) -> None:
    """Write each place where a running count goes up. `places` is as long as its last count."""
    i = global_id()
    before = counts[i - 1] if i > 0 else 0
    if counts[i] != before:
        places[before] = i
