import itertools
import math
import re
import runpy
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from pumice.dialects.function import kernels
from pumice.dialects.locations import location_of
from pumice.dialects.text import parse_module, print_module
from pumice.passes.base import Compilation

EXAMPLES = Path(__file__).parents[2] / "examples"
VECTOR, MATRIX = pm.ArraySpec(pm.float32, 1), pm.ArraySpec(pm.float32, 2)

# The examples' own tests know the arguments and the block of each kernel.
THEIRS = runpy.run_path(str(EXAMPLES.parent / "tests/examples/test_examples.py"))
LAUNCHES, launch_of, kernels_of = THEIRS["LAUNCHES"], THEIRS["launch_of"], THEIRS["kernels_of"]
LAUNCHES["blur"] = [MATRIX] * 2, None
LAUNCHES |= {"swish_forward": ([VECTOR] * 2, None), "swish_backward": ([VECTOR] * 3, None)}
LAUNCHES["softmax"] = [pm.ArraySpec(pm.bfloat16, 2)] * 2 + [256], 128  # whose rows are unrolled
# Locations make text much slower to parse, so only these examples have them.
LOCATED = "add", "matmul", "reduction", "stencil", "transpose"
LONG = 500
ENGINES = "torch", "dask", "dask.array", "distributed"
# The stages of array code are tested with `pm.fuse`.
EXAMPLE_NAMES = sorted({path.stem for path in EXAMPLES.glob("*.py")} - {"fused", "scipy_stats"})

SCALE = """\
builtin.module attributes {kernel.version = 1 : i32} {
  kernel.func @scale(%x: !kernel.array<?xf32, global>, %a: f32) {
    %i = kernel.global_id 0 : i64
    %old = kernel.load %x[%i] : f32
    %new = arith.mulf %old, %a : f32
    kernel.store %x[%i], %new
  }
}
"""


def stages_of(kernel, target, locations):
    arguments, block = launch_of(kernel)
    stages = kernel.compile(*arguments, target=target, block=block, locations=locations).stages
    assert tuple(name for name, _ in stages) == ir.pipeline(target).names
    return {text: f"{target}: {name}" for name, text in stages}


def worth_parsing(texts):
    """Every short text, and enough long ones to have each form of line.

    Lines have one form if they differ only in their names, numbers and strings.
    """
    lines = {x: re.sub(r'%\w+|\d+|(?m:^ +)|"[^"]*"', "", x).splitlines() for x in texts}
    chosen = [x for x in texts if len(lines[x]) <= LONG]
    unseen = set().union(*lines.values()).difference(*map(lines.get, chosen))
    while unseen:
        chosen.append(max(texts, key=lambda x: len(unseen.intersection(lines[x])) / len(lines[x])))
        unseen.difference_update(lines[chosen[-1]])
    return chosen


@pytest.mark.parametrize("example", EXAMPLE_NAMES)
def test_every_stage_parses_back_to_the_same_text(example, monkeypatch):
    file, locations = str(EXAMPLES / f"{example}.py"), example in LOCATED
    with monkeypatch.context() as patch:
        for engine in ENGINES:  # The kernels need none, and torch may be missing.
            patch.setitem(sys.modules, engine, MagicMock())
        loaded = runpy.run_path(file)
    found = kernels_of(loaded)
    assert found
    names = {}
    for kernel, target in itertools.product(found, ("cpu", "cuda", "vulkan")):
        names |= stages_of(kernel, target, locations)
    for text in worth_parsing(names):
        name, module = names[text], parse_module(Compilation(), text)
        assert print_module(module, locations).splitlines() == text.splitlines(), name
        # The parser places an operation that has no location in the text itself.
        for op in kernels(module)[0].walk() if locations else ():
            assert location_of(op).file == file, (name, op.name)


def test_loaded_text_runs_by_size_and_by_blocks(device, rng):
    scale, host = ir.load(SCALE), rng.random(96, np.float32)
    x = pm.asarray(host.copy())
    scale.over(96)(x, 2.0)
    scale[3, 32](x, 4.0)
    np.testing.assert_array_equal(x.numpy(), host * 8)


def test_the_first_stage_loads_as_the_same_kernel(device):
    table = pm.constant(np.array([-np.inf, -0.0, np.nan, 1e-45], np.float32))

    @pm.kernel
    def größe(ausgäbe, x_1):
        i = pm.global_id()
        ausgäbe[0, i] = table[i]
        ausgäbe[1, i] = -0.0 if x_1 > i else -math.inf

    text = größe.compile(MATRIX, 2, locations=True).stages[0][1]
    direct, loaded = np.ones((2, 2, 4), np.float32)
    größe.over(4)(direct, 2)
    ir.load(text).over(4)(ausgäbe=loaded, x_1=2)
    assert loaded.tobytes() == direct.tobytes()


def test_a_fault_in_loaded_text_points_into_the_text(device):
    with pytest.raises(pm.KernelError) as caught:
        ir.load(SCALE, file="scale.mlir").over(5)(np.zeros(4, np.float32), 2.0)
    assert (caught.value.file, caught.value.line) == ("scale.mlir", 4)


def test_printed_text_states_its_version():
    assert "kernel.version = 1" in ir.load(SCALE).compile(VECTOR, 2.0).stages[0][1]


def test_text_of_another_version_is_refused():
    with pytest.raises(pm.CompileError, match=r"version 2.*\[ir-version\]"):
        ir.load(SCALE.replace("version = 1", "version = 2"))


@pytest.mark.parametrize("text", ["", "kernel.func @a() {}\nkernel.func @b() {}"])
def test_load_wants_exactly_one_kernel(text):
    with pytest.raises(pm.CompileError, match="must hold one"):
        ir.load(text)
