"""With `lineinfo=True`, CUDA's tools see the lines of the Python."""

import os
import re
import runpy
import shutil
import subprocess
import sys

import numpy as np
import pytest

import pumice as pm
from pumice.codegen.target import get_target
from pumice.jit.specialization import Specialization
from pumice.language.signature import Form, Scalar

SCRIPT = """\
import pumice as pm

def wave(v):
    return pm.fma(v, v, v)  # the call

@pm.kernel(checked=False, lineinfo=True)
def shift(x, offset):
    i = pm.global_id()
    v = wave(x[i])  # the load
    x[i + offset] = v  # the store
"""
UNWRITTEN = """\
import pumice as pm

@pm.kernel(lineinfo=True)
def copy(out, x):
    out[pm.global_id()] = x[pm.global_id()]  # the load

out = pm.zeros(64, pm.float32, device="cuda")
copy.over(64)(out, pm.empty(64, pm.float32, device="cuda"))
out.numpy()
"""
"""It reads what nothing has written. A sanitizer reports that, and it cannot harm a GPU."""
VECTOR = pm.ArraySpec(pm.float32, 1)


def line_of(comment, text=SCRIPT):
    return text[: text.index(f"# the {comment}")].count("\n") + 1


def kernel_in(path, text=SCRIPT):
    path.write_text(text, "utf-8")
    return runpy.run_path(str(path))["shift"]


def places(ptx, instruction):
    """The file and line that the PTX gives each instruction of a kind."""
    files, found, place = dict(re.findall(r'\.file\s+(\d+) "(.*)"', ptx)), set(), None
    for line in ptx.splitlines():
        if match := re.match(r"\s*\.loc\s+(\d+) (\d+)", line):
            place = files[match[1]], int(match[2])
        elif line.strip().startswith(instruction):
            found.add(place)
    return found


def test_instructions_stand_at_their_lines_in_called_functions_too(tmp_path):
    compiled = kernel_in(path := tmp_path / "script.py").compile(VECTOR, 1)
    for instruction, comment in {"ld.global": "load", "fma": "call", "st.global": "store"}.items():
        assert places(compiled.assembly, instruction) == {(str(path), line_of(comment))}
    assert b".debug_line" in compiled.binary
    assert b"script.py\0" in compiled.binary


def test_the_binary_s_line_table_has_the_load_the_call_and_the_store_in_order(tmp_path):
    """This table is what NVIDIA's tools read."""
    if not shutil.which("readelf"):
        pytest.skip("needs readelf")
    compiled = kernel_in(tmp_path / "script.py").compile(VECTOR, 1)
    (cubin := tmp_path / "kernel.cubin").write_bytes(compiled.binary)
    command = ["readelf", "--debug-dump=decodedline", cubin]
    table = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    rows = re.findall(r"^script\.py +(\d+) +(\w+)", table, re.MULTILINE)
    last = {int(line): int(address, 16) for line, address in rows}
    assert last[line_of("load")] < last[line_of("call")] < last[line_of("store")]


def test_by_default_there_are_no_lines(tmp_path):
    text = SCRIPT.replace(", lineinfo=True", "")
    compiled = kernel_in(tmp_path / "script.py", text).compile(VECTOR, 1)
    assert places(compiled.assembly, "st.global") == {None}
    assert b"script.py" not in compiled.binary


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX's file names")
@pytest.mark.parametrize("name", ['a "b', "a\\n", "a\n#error b", "größe 図", "a??/", "a*/ %s"])
def test_an_odd_file_name_stays_text(tmp_path, name):
    (folder := tmp_path / name).mkdir(parents=True)
    compiled = kernel_in(folder / "script.py").compile(VECTOR, 1)
    assert [line for _, line in places(compiled.assembly, "st.global")] == [line_of("store")]
    assert b"script.py\0" in compiled.binary


def test_moving_a_kernel_changes_its_code_despite_a_warm_cache(tmp_path, empty_cache):
    class Absent:
        target, max_shared_bytes = get_target("cuda").name, 48 * 1024

    def launch_would_load(kernel):
        given = [VECTOR, Scalar.named(int)]
        specialization = Specialization(kernel.definition, None, Form(rank=1), given)
        return specialization._build(Absent, specialization._lookup(Absent), lambda _: True).binary

    first = launch_would_load(kernel_in(tmp_path / "first.py"))
    compiles = pm.cache.stats().compiles
    assert launch_would_load(kernel_in(tmp_path / "first.py")) == first
    assert pm.cache.stats().compiles == compiles
    assert b"second.py\0" in launch_would_load(kernel_in(tmp_path / "second.py"))
    assert launch_would_load(kernel_in(tmp_path / "first.py", "\n" * 7 + SCRIPT)) != first


def test_the_kernel_computes_the_same(device, tmp_path):
    x = np.array([1, 2, 0, 0], np.float32)
    kernel_in(tmp_path / "script.py").over(2)(x, 2)
    assert x.tolist() == [1, 2, 2, 6]


@pytest.mark.gpu
def test_the_sanitizer_names_the_line_of_a_read_of_unwritten_memory(tmp_path):
    if not (sanitizer := shutil.which("compute-sanitizer")):
        pytest.skip("needs compute-sanitizer")
    injected = os.environ.get("CUDA_INJECTION64_PATH", "")
    if "sanitizer" in injected or any(name.startswith("NV_SANITIZER") for name in os.environ):
        pytest.skip("one sanitizer cannot run under another")
    (path := tmp_path / "script.py").write_text(UNWRITTEN, "utf-8")
    command = [sanitizer, "--tool", "initcheck", sys.executable, path]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=240)
    assert "Uninitialized __global__ memory read" in done.stdout, done.stdout + done.stderr
    assert re.search(rf"at copy\S+ in script\.py:{line_of('load', UNWRITTEN)}\b", done.stdout)
