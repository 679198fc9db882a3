"""The bytes of a record that its dtype does not name.

In memory that Pumice allocated they are padding. Anywhere else they may be other fields, as in
NumPy's `records[["a", "c"]]`, whose dtype can equal that of a padded struct.
"""

from functools import cache

from pumice.language.dtypes import DType
from pumice.language.records import leaves
from pumice.runtime.memory.blocks import Borrowed
from pumice.runtime.views.view import View


@cache
def named_bytes(dtype: DType) -> tuple[range, ...]:
    """Return the ranges of bytes in an element that hold its numbers, in order."""
    found: list[range] = []
    for _, part, offset in sorted(leaves(dtype), key=lambda leaf: leaf[2]):
        start = found.pop().start if found and found[-1].stop == offset else offset
        found.append(range(start, offset + part.itemsize))
    return tuple(found)


def has_gaps(dtype: DType) -> bool:
    return named_bytes(dtype) != (range(dtype.itemsize),)


def must_keep_gaps(destination: View) -> bool:
    """Return whether a copy into this view must write each field by itself."""
    is_borrowed = isinstance(destination.owner.memory, Borrowed)
    return is_borrowed and has_gaps(destination.layout.spec.dtype)
