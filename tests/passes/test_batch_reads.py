"""A loop whose trips are made in batches makes the same trips, in the same order."""

from itertools import product, starmap

import numpy as np
import pytest

import pumice as pm

MOST = 2**30 - 1
"""With bounds and a step of no more, the counter has 32 bits, and eight steps can overflow it."""


@pm.kernel
def digest(out, doubled, x):
    row, total, last = pm.global_id(), 0, -1
    for i in range(doubled[row, 0] >> 1, doubled[row, 1] >> 1, max(doubled[row, 2] >> 1, 1)):
        total, last = (3 * total + x[i & 7]) & 0xFFFFF, i
    out[row, 0], out[row, 1] = total, last


@pytest.mark.vulkan
def test_at_every_remainder_and_where_a_batch_of_steps_would_overflow(rng):
    ends = [-MOST, 8 - MOST, -9, -1, *range(18), MOST - 13, MOST]
    steps = [1, 2, 3, MOST // 8, MOST // 4, MOST // 4 + 1, MOST // 3, MOST // 2, MOST]
    ranges = [x for x in starmap(range, product(ends, ends, steps)) if len(x) < 40]
    doubled = 2 * np.array([(x.start, x.stop, x.step) for x in ranges], np.int32)
    x, expected = rng.integers(0, 1000, 8), []
    for trips in ranges:
        total = 0
        for i in trips:
            total = (3 * total + x[i & 7]) & 0xFFFFF
        expected.append((total, trips[-1] if trips else -1))

    out = np.zeros((len(ranges), 2), np.int64)
    digest.over(len(ranges), device="vulkan")(out, doubled, x)
    np.testing.assert_array_equal(out, expected)
    assert "DontUnroll" in digest.compile(out, doubled, x, target="vulkan").source
