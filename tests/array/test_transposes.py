"""Copies between layouts of which one is the other's transpose."""

import numpy as np
import pytest

import pumice as pm


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        (np.float32, (2, 68, 132)),
        (np.uint8, (1, 72, 136)),
        (np.float16, (3, 32, 40)),
        (np.complex64, (1, 66, 34)),
    ],
)
def test_rows_of_whole_runs_are_turned_up_to_their_edges(device, rng, dtype, shape):
    host = rng.integers(1, 200, shape).astype(dtype)
    around = pm.zeros((shape[0], shape[2] + 8, shape[1] + 8), dtype)
    around[:, :-8, :-8] = pm.asarray(host).mT
    np.testing.assert_array_equal(around.numpy(), np.pad(host.mT, ((0, 0), (0, 8), (0, 8))))


@pytest.mark.parametrize("key", [np.s_[::-1, :, 2:4], np.s_[..., 1:3], np.s_[..., ::2]], ids=str)
def test_a_short_last_axis_is_copied_wherever_it_lies(device, key):
    host = np.arange(5 * 6 * 4, dtype=np.int16).reshape(5, 6, 4)
    np.testing.assert_array_equal(pm.asarray(host)[key].copy().numpy(), host[key])
