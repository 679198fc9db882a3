"""Files as users have stored them. They are never written again."""

from pathlib import Path

import numpy as np
import pytest

import pumice as pm
from pumice import ir

HERE = Path(__file__).parent


def test_ir_text_of_version_1_keeps_its_meaning(device, rng):
    items = np.zeros(24, [("weight", "f4"), ("place", "i2", 2)])
    items["weight"], items["place"] = rng.random(24), rng.integers(-20, 20, (24, 2))
    tally, totals = ir.load((HERE / "tally_v1.mlir").read_text()), np.zeros(2, np.float32)
    tally[3, 8](totals, items, 2.0, 3)

    squares = np.array([9, 1, 16, 1])[(np.arange(24)[:, None] + (0, 1)) % 4]
    first, second = (items["place"] // 3 + squares).T
    seen = np.sqrt(items["weight"]) * 2 + np.ceil((first - 3) / 2).clip(0, 5)
    blocks = (seen.reshape(3, 8)[:, ::-1] * second.reshape(3, 8)).sum(1)
    assert np.allclose(totals, [blocks[0] + blocks[2], blocks[1]], rtol=1e-5)
    items["weight"][5] = -1
    with pytest.raises(pm.KernelError, match=r"item 5 weighs -1\.0"):
        tally[3, 8](totals, items, 2.0, 3)
