"""Scatters. A bad index leaves the array as it was, and the last value of a repeated one stays."""

import math
from typing import Any

import numpy as np

from pumice.array.core import copying
from pumice.array.core.base import A, BaseArray
from pumice.array.core.operands import Shape
from pumice.array.core.plans import planned
from pumice.array.engine.indexing.selecting import SMALL, check, launch_one_block, with_check
from pumice.array.engine.indexing.selections import Indexing, Move, Selection, bits_of
from pumice.array.kernels.indexing import scattering as kernels
from pumice.language.dtypes import BOOL, INT32, INT64
from pumice.language.signature import WARP_SIZE

_ELECTION_COST, _SEARCH_COST = 16, 2
"""On a CPU, what a pick costs to elect, or its owner to find, in writes of an element."""
_OWNED_RUN = 1024
"""The targets that lie together and have one owner, so that no two write one cache line."""
_WORTH_OWNERS = 1 << 15
"""One thread of a CPU writes fewer elements sooner than several start."""
_SPARSE = 4
"""Past this many targets for each pick, an election's table is hashed."""
_MOST_ROUNDS = 12
"""Each round of an election reads all the indices, so more gain nothing over missing the cache."""


def scatter(x: BaseArray[A], how: Indexing, indices: tuple[BaseArray[A], ...], values: Any) -> None:
    """`values` is an array or a NumPy number, with the dtype of `x`."""
    if isinstance(values, np.generic):
        values = values.view(bits_of(values.dtype))
    with_check(_scatter, x, how, indices, values)


def _fitted(values: Any, shape: Shape) -> Any:
    spare = max(values.ndim - len(shape), 0)  # as in NumPy, leading axes of 1 may go
    pairs = zip(values.shape[::-1], (*shape[::-1], *[1] * spare), strict=False)
    if any(own not in (1, n) for own, n in pairs):
        raise ValueError(f"cannot copy the shape {values.shape} into the selected shape {shape}")
    return values[*[0] * spare, ...]


@planned(numbers=["values"])
def _scatter(
    slot: Any, tally: Any, x: Any, how: Indexing, indices: tuple[Any, ...], values: Any
) -> None:
    def apart(y: Any) -> Any:
        return y if y.is_apart_from(x) else copying.clone(y)

    selection = Selection(x, how, indices := tuple(map(apart, indices)))
    if isinstance(values, BaseArray):
        values = _fitted(apart(values), selection.shape)
    if selection.is_void:
        check(slot, tally, x, how, indices)
        return
    move = selection.move(values)
    if how.named is None:
        _write_by_picks(move)
        return
    if _suits_one_block(move):
        is_serial = x.device.driver.properties.sees_host_memory
        named, elects = how.named if slot is None else None, _has_rivals(move) and not is_serial
        launch_one_block(kernels.in_block, slot, move, named=named, elects=elects)
        return
    refused, picks, targets = x.new(BOOL, (1,)), math.prod(move.picks), math.prod(move.lengths)
    number_type = INT32 if picks < 2**31 else INT64
    if not _has_rivals(move):
        check(slot, tally, x, how, indices, refused)
        _write_by_picks(move, refused)
    elif _suits_owners(move):
        check(slot, tally, x, how, indices, refused)
        _write_by_owners(move, refused)
    elif targets > _SPARSE * picks:
        table, lost = x.new(number_type, (2 << (picks - 1).bit_length(),)), x.new(BOOL, (picks,))
        check(slot, tally, x, how, indices, refused, (table, lost))
        kernels.elect_in_hashed.over(picks)(table, lost, move.operands, move.walk)
        _write_by_picks(move, refused, lost.dense_view(move.picks))
    else:
        table = x.new(number_type, (targets,))
        check(slot, tally, x, how, indices, refused, (table,))
        _elect(table, move)
        first, last = move.walk.picks[0], move.walk.picks[-1]
        size = (*move.shape[:first], targets, *move.shape[last + 1 :])
        kernels.by_targets.over(size)(refused, table, move.operands, move.walk)


def _write_by_picks(move: Move, refused: Any = None, lost: Any = None) -> None:
    kernels.by_picks.over(move.shape)(refused, lost, move.operands, move.walk)


def _write_by_owners(move: Move, refused: Any) -> None:
    owners = 1 << move.properties.multiprocessors.bit_length() - 1
    run = min(math.prod(move.lengths) // owners, _OWNED_RUN) or 1
    kernels.by_owners[owners, WARP_SIZE](refused, move.operands, move.walk, run.bit_length() - 1)


def _suits_owners(move: Move) -> bool:
    is_narrow = math.prod(move.shape) < math.prod(move.picks) * _ELECTION_COST
    return is_narrow and move.properties.has_lanes


def _has_rivals(move: Move) -> bool:
    """Return whether picks have different values, so that it matters which of them writes last."""
    return not set(move.walk.picks).isdisjoint(move.walk.other or ())


def _suits_one_block(move: Move) -> bool:
    properties = move.properties
    size, picks = math.prod(move.shape), math.prod(move.picks)
    if not properties.sees_host_memory:
        return size <= SMALL and picks <= kernels.MOST_SHARED_PICKS
    if properties.interprets or size <= SMALL:  # It reports races of equal values too.
        return True
    gains_little = size * (properties.multiprocessors - 1) <= picks * _SEARCH_COST
    return _has_rivals(move) and (gains_little or size <= _WORTH_OWNERS)


def _elect(table: Any, move: Move) -> None:
    """Fill the table in rounds, each of a part that stays in the device's cache."""
    cache_bytes = table.device.driver.properties.cache_bytes
    # The indices pass through the cache too, and a large one holds each line in both its halves.
    rounds = (
        math.ceil(table.size * table.dtype.itemsize / (0.45 * cache_bytes)) if cache_bytes else 1
    )
    share = math.ceil(table.size / (rounds if rounds <= _MOST_ROUNDS else 1))
    launch = kernels.elect.over(math.prod(move.picks))
    for first in range(0, table.size, share):
        launch(table[first : first + share], first, move.operands, move.walk)
