"""What makes a stable sort of NumPy's fast one, which is not stable and gives no indices."""

from typing import Any

from pumice.array.kernels.sorts.keys import Order, key_of, put
from pumice.jit.kernel import kernel
from pumice.language.names import global_id
from pumice.language.signature import Const


@kernel(checked=False)
def pack(words: Any, x: Any, earlier: Any, shift: int, low_bits: int, order: Const[Order]) -> None:
    """Make words that sort stably: a key's bits from `shift` up, and an index in the `low_bits`.

    The elements are taken in the order of the indices `earlier`, if there are any.
    """
    row, i = global_id(0), global_id(1)
    key = key_of(x[row, i if earlier is None else earlier[row, i]], order)
    word = words.dtype.type
    words[row, i] = word(key >> shift) << low_bits | word(i)


@kernel(checked=False)
def unpack(values: Any, indices: Any, x: Any, earlier: Any, words: Any, low_bits: int) -> None:
    row, i = global_id(0), global_id(1)
    index = int(words[row, i]) & (1 << low_bits) - 1
    put(values, indices, x, row, i, index if earlier is None else earlier[row, index])
