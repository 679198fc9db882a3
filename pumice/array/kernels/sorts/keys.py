"""The keys by which numbers are sorted, and a sort that simply counts the smaller ones."""

from typing import Any, NamedTuple

import numpy as np

from pumice.jit.kernel import kernel
from pumice.language.names import bitcast, global_id
from pumice.language.signature import Const


class Order(NamedTuple):
    word: Any
    """The unsigned integer type that is as wide as the numbers."""
    kind: str
    is_descending: bool

    @property
    def bits(self) -> int:
        return 8 * np.dtype(self.word).itemsize

    @property
    def signed_word(self) -> Any:
        return np.dtype(f"i{self.bits // 8}").type

    @property
    def key_type(self) -> Any:
        """A narrower key would take a whole register all the same."""
        return np.uint64 if self.bits > 32 else np.uint32


def key_of(x: Any, order: Order) -> Any:
    """An unsigned integer that sorts as the number does: -0.0 with 0.0, and NaN last."""
    word = order.word
    if order.kind == "bool":
        key = word(x)
    else:
        key, top = bitcast(x, word), word(1 << order.bits - 1)
        if order.kind == "signed":
            key ^= top
        elif order.kind == "float":
            # The sign comes from the bits, since a device may take a denormal for 0. In this form,
            # NVRTC 13.0 finds registers for a third block of the radix sort.
            negated = word(-order.signed_word(key & ~top))
            key = ~word(0) if x != x else (negated if key >= top else key) ^ top
    return order.key_type(~key if order.is_descending else key)


def put(values: Any, indices: Any, x: Any, row: int, place: Any, origin: Any) -> None:
    """Record that `x[row, origin]` comes at `place`, in those results that are wanted."""
    if values is not None:
        values[row, place] = x[row, origin]
    if indices is not None:
        indices[row, place] = origin


@kernel(checked=False)
def by_counting(values: Any, indices: Any, x: Any, order: Const[Order]) -> None:
    """An element's place is the number of those that come before it."""
    row, i = global_id(0), global_id(1)
    own, place = key_of(x[row, i], order), np.int32(0)
    for j in range(x.shape[1]):
        other = key_of(x[row, j], order)
        place += (other < own) | (other == own) & (j < i)
    put(values, indices, x, row, place, i)
