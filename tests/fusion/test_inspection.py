import os
import subprocess
import sys

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp
from pumice.cli.main import main
from pumice.dialects.text import print_module
from pumice.passes.base import Compilation

PROGRAM = """
import sys
import pumice as pm
import pumice.array as xp

@pm.fuse
def centre(x):
    x = x * 2 + 0.5
    return x - xp.mean(x, axis=1, keepdims=True)

if __name__ == "__main__":
    print(centre(pm.asarray([[1, 3]], device="cpu")).tolist(), "xdsl" in sys.modules)
"""


@pm.fuse
def normalise(x):
    x /= xp.sum(x)


def test_compile_shows_each_pass_and_leaves_the_examples_alone():
    x = pm.asarray(np.ones(100_000, np.float32), device="cpu")
    compiled = normalise.compile(x, target="cuda:sm_80")
    assert x.numpy().min() == 1
    assert [kernel.target for kernel in compiled.kernels] == ["cuda:sm_80"] * 2
    assert compiled.source.count("__global__") == 2
    stages = dict(compiled.stages[:4])
    assert list(stages) == ["validate", "split-reductions", "fuse-arrays", "lower-arrays"]
    assert stages["fuse-arrays"].count("array.kernel") == 3
    for text in stages.values():
        assert print_module(Compilation().parse(text, "<stage>")) == text
    report = str(compiled.explain())
    assert "normalise becomes 2 kernels" in report and "goes through memory" in report
    assert compiled.explain().html().count("<iframe") == 2


def test_compile_runs_what_the_function_needs_on_the_way():
    @pm.fuse
    def function(x):
        return x * 2 if xp.max(x + 1) > 5 else x

    counts = [len(function.compile(np.full(3, n), target="cpu").kernels) for n in (0, 9)]
    assert counts == [1, 2]


def test_compile_computes_what_the_function_keeps_or_updates_elsewhere():
    def keeps(x):
        kept.append(x * 7)

    def counts(x):
        calls[0] += 1
        return x + 1

    kept, calls = [], xp.zeros(1, device="cpu")
    for function in (keeps, counts):
        pm.fuse(function).compile(np.ones(2), target="cpu")
    assert (kept[0].tolist(), calls.tolist()) == ([7, 7], [1])


def test_compile_does_not_run_what_is_only_returned(launches):
    pm.fuse(lambda x: x + 1).compile(np.ones(2), target="cpu")
    assert launches == []


def test_compile_copies_the_examples_in_a_dict_and_each_only_once():
    @pm.fuse
    def function(state, same):
        state["x"] += 1
        seen.append(same.tolist())

    seen, x = [], xp.ones(2, device="cpu")
    function.compile({"x": x}, x, target="cpu")
    assert (seen, x.tolist()) == ([[2, 2]], [1, 1])


@pytest.mark.parametrize("options", [[], ["--types", "float32[:, :]"]])
def test_the_explain_command_takes_a_fused_function(tmp_path, capsys, options):
    (file := tmp_path / "program.py").write_text(PROGRAM)
    main(["explain", f"{file}:centre", "--target", "cuda:sm_90", *options])
    report = capsys.readouterr().out
    assert "centre becomes 1 kernel" in report and "fuse-arrays" in report and "registers" in report


def test_a_warm_start_needs_no_compiler(tmp_path):
    (file := tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"PUMICE_CACHE_DIR": str(tmp_path / "cache")}
    said = [
        subprocess.run(
            [sys.executable, file], env=environment, capture_output=True, text=True
        ).stdout
        for _ in range(2)
    ]
    assert said == ["[[-2.0, 2.0]] True\n", "[[-2.0, 2.0]] False\n"]
