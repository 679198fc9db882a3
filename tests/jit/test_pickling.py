"""Kernels, launchers and arrays go to another process, which cannot see how they were made."""

import copy
import json
import os
import pickle
import runpy
import subprocess
import sys

import numpy as np
import pytest

import pumice as pm

LIBRARY = """
import pumice as pm

GAIN = 2

def gain(x):
    return GAIN * x

@pm.kernel
def importable(out):
    out[0] = gain(1)
"""

CELL = """
OFFSET = 100

def shifted(x):
    return x + OFFSET

@pm.kernel
def notebook(out):
    out[0] = shifted(1)
"""

SENDER = """
from __future__ import annotations

import enum, functools, linecache, math, pickle, sys, typing

import cloudpickle
import numpy as np
from xdsl.passes import ModulePass

import library, private
import pumice as pm
from pumice import global_id, ir, thread_idx

SCALE, TABLE, Real = 3, pm.constant(np.arange(5) * 2), pm.float64
add, atomic, total = pm.atomic.add, pm.atomic, pm.warp.sum

@pm.struct
class Body:
    mass: pm.float32 = 4
    position: pm.vec[pm.float32, 3]

class Mode(enum.IntEnum):
    FAST = 5

class Pair(typing.NamedTuple):
    left: int
    right: int = 6

class Model:
    gain = 7

    def apply(self, x):
        return self.gain * x

    @pm.kernel
    def nested(out):
        out[0] = 11

MODEL, UP = Model(), pm.vec(0.0, 9.0)

def twice(x):
    return 2 * x

@pm.kernel
def script(out):
    out[0] = twice(SCALE) + library.gain(10) + math.floor(0.5)

def make(n):
    return pm.kernel(lambda out: store(out, n))

def store(out, value):
    out[0] = value

@pm.kernel
def annotated(out: pm.Array[Real], n: pm.Const[int] = 8, body: Body = Body()):
    out[global_id()] = n + body.mass

@pm.kernel
def atomics(out):
    add(out, 0, 1.0)
    atomic.sub(out, 0, 3.0)
    pm.atomic.max(out, 0, -1.0)

@pm.kernel
def threads(out):
    add(out, 0, total(thread_idx.x))

@pm.kernel
def objects(out):
    out[0] = Body().mass + TABLE[4] + Mode.FAST.value + Pair(0).right + MODEL.apply(1) + UP[1]

@pm.kernel(float=pm.float16)
def options(out):
    out[0] = 2049.0 + out.size / 4

@pm.kernel
def faulty(out):
    out[pm.global_id() + 5] = 1  # the line of the fault

class Announce(ModulePass):
    name = "announce"

    def apply(self, ctx, op):
        sys.announced = True

def built():
    b = ir.KernelBuilder("built")
    out, x = b.array("out", pm.float64), b.variable(0, pm.float64)
    with b.for_range(4) as k:
        x.set(x + k)
    out[0] = x
    return b.build()

def cell(text):
    linecache.cache["<cell-1>"] = len(text), None, text.splitlines(True), "<cell-1>"
    exec(compile(text, "<cell-1>", "exec"), globals())

cell(sys.argv[1])
cloudpickle.register_pickle_by_value(private)
script.over(1)(np.zeros(1))  # what has been compiled and loaded stays behind
piped = pm.kernel(script.__wrapped__, pipeline=lambda p: p.insert_after("validate", Announce()))
kernels = dict(
    importable=library.importable, registered=private.importable, closure=make(12), built=built(),
    nested=Model.nested, piped=piped,
    **{x.__name__: x for x in (script, notebook, annotated, atomics, objects, options, faulty)},
)
launchers = {name: kernel.over(1) for name, kernel in kernels.items()}
launchers["threads"] = threads[2, 4]
launchers["configured"] = threads.configure(1, (2, 2), device="cpu")
sent = {name: pickle.dumps(x) for name, x in launchers.items()}
sent["by cloudpickle"] = cloudpickle.dumps(lambda out: script.over(1)(out))
sent["beside its class"] = cloudpickle.dumps(
    functools.partial(lambda launch, _, out: launch(out), objects.over(1), Model)
)
grid = pm.asarray(np.arange(6).reshape(2, 3))
sent["arrays"] = pickle.dumps([grid.T[::-1], pm.full(2, 1.5, pm.bfloat16), pm.zeros(1, Body)])
sys.stdout.buffer.write(pickle.dumps(sent))
"""

RECEIVER = """
import json, pickle, sys
import numpy as np
import pumice as pm
import library

sent, found = pickle.load(sys.stdin.buffer), {}
found["arrays"] = [[str(x.device), x.dtype.name, str(x.numpy().tolist())]
                   for x in pickle.loads(sent.pop("arrays"))]
for name, data in sent.items():
    try:
        launcher = pickle.loads(data)
        if name not in ("by cloudpickle", "beside its class"):  # and it can be sent on
            launcher = pickle.loads(pickle.dumps(launcher))
        launcher(out := np.zeros(1))
        found[name] = out[0]
    except pm.KernelError as error:
        found[name] = [error.file, error.line]
    except Exception as error:
        found[name] = repr(error)
    if name == "importable":
        found["same kernel"] = launcher.__self__.kernel is library.importable
found["announced"] = hasattr(sys, "announced")
sys.modules["pumice.frontend.translate"] = None
found["again"] = []
for name in ("script", "notebook", "atomics", "threads", "objects"):
    try:
        pickle.loads(sent[name])(np.zeros(1))
    except Exception:
        found["again"].append(name)
print(json.dumps(found))
"""

EXPECTED = {
    "importable": 2,
    "same kernel": True,
    "registered": 2,
    "script": 26,
    "by cloudpickle": 26,
    "notebook": 101,
    "closure": 12,
    "nested": 11,
    "built": 6,
    "annotated": 12,
    "atomics": -1,
    "threads": 48,
    "configured": 8,
    "objects": 39,
    "beside its class": 39,
    "options": 2048,
    "piped": 26,
    "announced": True,
}


@pytest.fixture(scope="module")
def received(tmp_path_factory):
    """What each launcher stored in a second process, where only `library.py` is left."""
    folder = tmp_path_factory.mktemp("pickling")
    environment = os.environ | {"PUMICE_DEVICE": "cpu", "PUMICE_CACHE_DIR": str(folder / "cache")}

    def run(*args, input=None):
        command = [sys.executable, "-B", *args]
        done = subprocess.run(
            command, cwd=folder, env=environment, input=input, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    for name, text in (("library", LIBRARY), ("private", LIBRARY), ("sender", SENDER)):
        (folder / f"{name}.py").write_text(text)
    data = run("sender.py", CELL)
    (folder / "private.py").unlink()
    (folder / "sender.py").write_text("'another file of the same name'\n" * 200)
    return json.loads(run("-c", RECEIVER, input=data))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_kernel_runs_in_another_process(received, name):
    assert received[name] == EXPECTED[name]


def test_a_kernel_that_arrives_again_needs_no_front_end(received):
    assert received["again"] == []


def test_a_fault_names_the_senders_line(received):
    file, line = received["faulty"]
    assert file.endswith("sender.py")
    assert "the line of the fault" in SENDER.splitlines()[line - 1]


def test_arrays_go_by_value(received):
    view, narrow, records = received["arrays"]
    assert view == ["cpu", "int64", "[[2, 5], [1, 4], [0, 3]]"]
    assert narrow == ["cpu", "bfloat16", "[1.5, 1.5]"]
    assert records[:2] == ["cpu", "void128"]


def test_an_array_is_pickled_after_the_work_on_it_and_comes_back_on_its_device(device):
    @pm.kernel
    def count(x):
        x[pm.global_id()] = pm.global_id()

    count.over(1000)(x := pm.zeros(1000, pm.int32))
    twin = pickle.loads(pickle.dumps(x))
    x[:] = 0
    assert twin.device is device
    assert twin.numpy().tolist() == [*range(1000)]


def test_a_kernel_takes_the_values_that_it_captures_when_it_is_pickled():
    value = 1

    @pm.kernel
    def kernel(out):
        out[0] = value

    data, value = pickle.dumps(kernel), 2
    for twin, expected in ((pickle.loads(data), 1), (copy.deepcopy(kernel), 2)):
        twin.over(1)(out := np.zeros(1))
        assert (twin.__name__, out[0]) == ("kernel", expected)


def test_a_callee_whose_file_was_edited_is_not_compiled_from_the_new_text(tmp_path):
    text = "import pumice as pm\nf = lambda: {}\n@pm.kernel\ndef kernel(out):\n    out[0] = f()\n"
    (path := tmp_path / "edited.py").write_text(text.format(1))
    kernel = runpy.run_path(str(path))["kernel"]
    path.write_text(text.format(2) + "\n")
    with pytest.raises(pm.CompileError, match="has changed"):
        pickle.loads(pickle.dumps(kernel)).over(1)(np.zeros(1))


def test_the_names_of_the_language_go_by_name():
    for name in (pm.atomic.add, pm.atomic.load, pm.warp.sum, pm.block, pm.thread_idx):
        assert pickle.loads(pickle.dumps(name)) is name


def test_a_constant_stays_frozen():
    twin = pickle.loads(pickle.dumps(pm.constant([1, 2])))
    assert twin.array.tolist() == [1, 2]
    assert not twin.array.flags.writeable


def test_a_launcher_on_a_stream_is_refused():
    @pm.kernel
    def kernel(out):
        out[0] = 1

    with pytest.raises(TypeError, match="pickle"):
        pickle.dumps(kernel.over(1, stream=pm.device("cpu").stream()))
