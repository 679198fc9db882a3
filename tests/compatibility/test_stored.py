"""Files as users have stored them. They are never written again."""

import re
from pathlib import Path

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from pumice.dialects.kernel import Kernel
from pumice.dialects.tile import Tile
from tests.aot import tools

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


def test_stored_functions_of_numbers_keep_their_meaning(device):
    kernel, counts = ir.load((HERE / "calls_v1.mlir").read_text()), np.arange(1, 40)
    found = np.zeros(39, np.int64)
    kernel.over(39)(found, counts)
    assert found.tolist() == [sum(divmod(100, n)) for n in range(1, 40)]
    with pytest.raises(pm.KernelError, match="cannot share 100 among 0"):
        kernel.over(39)(found, counts - 1)


def test_stored_views_keep_their_meaning(device):
    kernel, a = ir.load((HERE / "views_v1.mlir").read_text()), np.arange(24).reshape(3, 8)
    found = np.zeros(3, np.int64)
    kernel.over(3)(found, a, 1)
    assert found.tolist() == [a[i, -2:1:-2][i] for i in range(3)]
    with pytest.raises(pm.KernelError, match="index 2 is out of range for a slice of length 2"):
        kernel.over(3)(found, a, 2)


def test_stored_ids_and_barriers_keep_their_meaning(device):
    kernel, x = ir.load((HERE / "grid_v1.mlir").read_text()), np.arange(10, 14)
    out, spare = np.zeros((2, 4), np.int64)
    kernel[2, 2](out, spare, x)
    assert out.tolist() == [15, 14, 13, 12]
    with pytest.raises(pm.KernelError, match="`out` overlaps `x`"):
        kernel[2, 2](x, spare, x)


def test_stored_text_takes_the_numbers_of_a_struct_one_by_one(device):
    kernel, out = ir.load((HERE / "structs_v1.mlir").read_text()), np.zeros(2)
    kernel.over(1)(1.5, 2, 3, out, 5.0, 1.0)
    assert out.tolist() == [6, 4]
    kernel.over(1)(body__0=2.5, body__1=2, body__2=3, out=out, turn__0=5.0, turn__1=2.0)
    assert out.tolist() == [8, 3]


def test_stored_text_has_every_public_operation_and_all_of_it_opens():
    texts = [path.read_text() for path in HERE.glob("*.mlir")]
    for text in texts:
        ir.load(text)
    names = {x.name for dialect in (Kernel, Tile) for x in dialect.operations}
    assert names <= set(re.findall(r"\w+\.\w+", "".join(texts)))


def test_a_program_and_a_profile_of_version_1_fit_a_new_build(tmp_path, monkeypatch):
    def declarations(folder):
        code = re.sub(r"/\*.*?\*/|^#.*?$", "", (folder / "scales.h").read_text(), flags=re.S | re.M)
        return {"".join(x.split()) for x in code.split(";")}

    tools.need("cc")
    stored, program = HERE / "library_v1", tmp_path / "main"
    monkeypatch.syspath_prepend(stored)  # which a build does too, and this undoes
    other = [] if tools.ONE_CPU.startswith("cpu:x86") else ["--target", tools.ONE_CPU]
    out = tools.build(stored / "scales.py", tmp_path / "out", "--profile", "shop", *other)
    assert declarations(stored) <= declarations(out)
    tools.call("cc", stored / "main.c", out / "libscales.a", *tools.LIBRARIES, "-o", program)
    assert tools.output(program) == "22.5 303.25\n"
