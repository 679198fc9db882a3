"""The table of functions is complete, and one record in it is enough for a new function."""

import operator
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pumice as pm
from pumice.debug.functions import numeric
from pumice.frontend import stages
from pumice.frontend.builtins import constructors, cooperation, elementwise, library, tile_library
from pumice.frontend.values.scalars.instructions import INSTRUCTIONS
from pumice.language.functions import FUNCTIONS
from pumice.library import body_named

SPELLINGS = [spelling for function in FUNCTIONS.values() for spelling in function.spellings]


def test_a_spelling_has_one_record():
    assert len(SPELLINGS) == len(set(SPELLINGS))


def test_no_handler_hides_another():
    for module in elementwise, cooperation, constructors, tile_library, stages:
        assert not [x for x, own in module.HANDLERS.items() if library.HANDLERS[x] is not own]


def test_the_table_and_the_debug_device_know_the_same_functions():
    """The debug device takes any ufunc, even the two that the manual lists as missing."""
    assert set(SPELLINGS) == set(numeric.ELEMENTWISE) - {np.spacing, np.isnat}


def test_the_debug_device_does_not_read_the_table():
    sources = Path(pm.__file__).parent.glob("debug/**/*.py")
    imports = "from pumice.language.functions", "from pumice.library", "import functions"
    assert not [x for x in sources if any(text in x.read_text("utf-8") for text in imports)]


def test_the_front_end_has_no_code_for_a_function_without_a_record():
    assert set(elementwise.IRREGULAR) <= set(SPELLINGS)
    assert set(INSTRUCTIONS) <= set(FUNCTIONS)


def test_each_body_exists_and_takes_the_operands_of_its_function():
    bodies = operator.attrgetter("body", "portable", "rough", "on_complex")
    for function in FUNCTIONS.values():
        for path in filter(None, (*bodies(function), function.on_cpu(fastmath=False))):
            assert body_named(path).__code__.co_argcount == function.arity, path


def test_vulkan_has_a_body_for_each_function_of_cs_library():
    without = {x.operation for x in FUNCTIONS.values() if x.operation and not x.portable}
    instructions = {"math.absf", "math.copysign", "math.ctpop"}
    assert {name for name in without if not name.startswith("arith.")} == instructions


# Two new functions: `np.spacing` has a body, and `fdim` is an operation with a portable body.
RECORDS = """
    Function("spacing", 1, REAL, (np.spacing,), body="derived.spacing"),
    Function("fdim", 2, REAL, (names.fdim,), "libm.fdim", portable="derived.fdim"),
"""
APPENDED = {
    "language/names.py": "def fdim(x, y): _outside_a_kernel('fdim')",
    "library/derived.py": """
def spacing(x):
    return np.nextafter(x, -math.inf if x < 0 else math.inf) - x

def fdim(x, y):
    return x.dtype.type(0) if x <= y else x - y
""",
    "debug/functions/numeric.py": """
FUNCTIONS[names.fdim] = lambda m, x, y: _math(np.fmax)(m, _math(np.subtract)(m, x, y), 0)
""",
}
PROGRAM = """
import sys
import numpy as np
import pumice as pm
from pumice import ir, tile
from pumice.language.names import fdim

@pm.kernel
def on_numbers(out, x):
    i = pm.global_id()
    out[0, i] = np.spacing(x[i])
    out[1, i] = np.spacing(pm.vec(x[0], x[i]))[1]
    out[2, i] = fdim(x[i], y=1)

@pm.kernel
def on_tiles(out, x):
    items = tile.load(x, 0, 4)
    tile.store(out[0], 0, np.spacing(items))
    tile.store(out[1], 0, np.spacing(items))
    tile.store(out[2], 0, fdim(items, 1))

b = ir.KernelBuilder("built")
out, x, i = b.array("out", pm.float32, 2), b.array("x", pm.float32), b.global_id()
out[0, i] = out[1, i] = np.spacing(x[i])
out[2, i] = b.call(fdim, x[i], 1)
built = b.build()

host = np.float32([0.5, 1, -3, 1e10])
expected = [np.spacing(host), np.spacing(host), np.fmax(host - 1, 0)]
for device in sys.argv[1:]:
    x = pm.asarray(host, device=device)
    launches = [on_numbers.over(4), on_tiles.tiles(1)]
    if device != "debug":  # which runs only Python source
        launches.append(built.over(4))
    for launch in launches:
        launch(out := pm.zeros((3, 4), pm.float32, device=device), x)
        np.testing.assert_array_equal(out.numpy(), expected)
    np.testing.assert_array_equal(np.spacing(x).numpy(), expected[0])

specs = pm.ArraySpec(pm.float32, 2), pm.ArraySpec(pm.float32, 1)
assert "fdimf(" in on_numbers.compile(*specs, target="cuda:sm_90").source
"""


@pytest.mark.vulkan
def test_a_new_record_runs_everywhere(tmp_path):
    package = shutil.copytree(Path(pm.__file__).parent, tmp_path / "pumice")
    table = package / "language/functions.py"
    text = table.read_text("utf-8").replace("_RECORDS = (", f"_RECORDS = ({RECORDS}")
    table.write_text(text, "utf-8")
    for name, addition in APPENDED.items():
        (package / name).write_text((package / name).read_text("utf-8") + addition, "utf-8")
    (program := tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, program, "debug", "cpu", "vulkan"]
    subprocess.run(
        command,
        check=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])},
    )
