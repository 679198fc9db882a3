"""`nonzero` and masks at the edges of words, tiles and blocks, and the mailbox for their counts."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice as pm
import pumice.array as xp
from pumice.array.core import mailboxes
from pumice.array.engine.indexing import compacting
from pumice.array.kernels.indexing import posting


@pytest.mark.parametrize("length", [1, 4096, 4097, 70_001])
def test_a_mask_keeps_its_elements_in_order(device, rng, length):
    x = pm.asarray(host := rng.integers(0, 100, length, np.int32))
    for share in (0, 0.02, 0.5, 1):
        mask = rng.random(length) < share
        assert_array_equal(x[pm.asarray(mask)].numpy(), host[mask], strict=True)


def test_a_block_may_take_several_tiles(device, rng, monkeypatch):
    for name in ("_ON_GPU", "_ON_CPU"):
        few = dataclasses.replace(getattr(compacting, name), most_blocks=3)
        monkeypatch.setattr(compacting, name, few)
    x = pm.asarray(host := rng.integers(0, 100, 200_003, np.int32))
    assert_array_equal(x[pm.asarray(host < 50)].numpy(), host[host < 50])


def test_nonzero_counts_in_row_major_order_whatever_the_layout(device, rng):
    host = rng.choice(np.float32([0, -0.0, 1, np.nan]), (21, 20, 23))
    found = xp.nonzero(pm.asarray(host).T[::-1])
    for own, expected in zip(found, np.nonzero(host.T[::-1]), strict=True):
        assert_array_equal(own.numpy(), expected, strict=True)


def test_a_graph_cannot_hold_a_count(device):
    x = pm.asarray([1, 0, 2])
    with pytest.raises(pm.LaunchError, match="during a capture"), device.stream().capture():
        xp.nonzero(x)


@pm.kernel
def post_sum(slot, tally, part: int):
    if (total := posting.add_up(tally, part)) >= 0:
        slot[0] = total


def test_blocks_add_up_past_32_bits_and_leave_the_tally_clear(device):
    for part in (2**32 - 1, 0, 5):
        assert mailboxes.ask(pm.empty(1), post_sum[7, 1], part)[0] == 7 * part


def test_a_question_that_was_cut_short_does_not_answer_the_next(device):
    def interrupted(slot, tally):
        post_sum[7, 1](slot, tally, 1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mailboxes.ask(pm.empty(1), interrupted)
    assert mailboxes.ask(pm.empty(1), post_sum[7, 1], 2)[0] == 14


def test_a_count_raises_the_fault_that_spoiled_its_mask(device):
    @pm.kernel
    def spoil(mask, at):
        mask[at[0]] = True

    mask = pm.zeros(5000, pm.bool)
    with pytest.raises(pm.KernelError):
        spoil.over(1)(mask, pm.asarray([5000]))
        xp.nonzero(mask)
    assert xp.nonzero(pm.asarray(np.arange(5000) == 9))[0].tolist() == [9]
