"""Tuples, dataclasses, dicts and arrays of vectors as the arguments of a library's functions."""

import re
from functools import cache

import pytest

import pumice as pm
from pumice.aot import linking
from tests import manual
from tests.aot.tools import (
    ONE_CPU,
    PROGRAMS,
    STRICT,
    build,
    call,
    need,
    output,
    sanitized,
    scenarios,
)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("states")

    def built(kind):
        target = {"cpu": ONE_CPU, "cuda": "cuda:sm_80"}.get(kind) or pm.device(kind).target
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(linking, "can_link", lambda is_foreign: False)
            return build(
                PROGRAMS / "states.py", folder / kind, "--target", target, "--name", "kernels"
            )

    return cache(built)


@pytest.fixture(scope="module")
def program(library):
    return cache(lambda kind: sanitized(library(kind), PROGRAMS / "states.c"))


@pytest.mark.parametrize("scenario", scenarios("states"))
def test_that(program, kind, scenario):
    assert output(program(kind), scenario) == "done\n"


def structs(folder):
    """The members of each struct in a header."""
    found = re.findall(r"struct kernels_(\w+) \{(.*?)\}", (folder / "kernels.h").read_text(), re.S)
    return {name: " ".join(members.split()) for name, members in found}


def test_what_is_compiled_in_is_left_out(library):
    found = structs(library("cpu"))
    assert found["World"] == (
        "float *positions; int64_t positions_length; "
        "kernels_advance_world_grids grids; kernels_Settings settings;"
    )
    assert found["Settings"] == (
        "float gravity[2]; double dt; kernels_complex64 turn; kernels_Well well; int64_t steps;"
    )
    assert found["Sparse"].startswith("const int32_t *starts; int64_t starts_length;")
    assert "Names" not in found and "Settings_resident" not in found


def test_the_header_suits_cpp(library):
    need("c++")
    call("c++", "-std=c++11", *STRICT, "-fsyntax-only", "-x", "c++", library("cpu") / "kernels.h")


def test_the_manuals_state(project):
    (project.folder / "kernels.py").write_text(manual.blocks("python")["aot-1"])
    (source := project.folder / "main.c").write_text(manual.blocks("c")["aot-1"])
    assert output(sanitized(project.build(), source)) == "-2 -16\n"


STATE = """
from dataclasses import dataclass

@dataclass
class State:
    {fields}

@pm.export({options})
def f(a: State, b: State):
    pass
"""


def state(options="over=1", fields="x: pm.Array; n: pm.Const[int]"):
    return STATE.format(options=options, fields=fields)


def test_a_profile_gives_types_and_constants(project):
    profile = """
        types = { "a.x" = "int8[:, :]", f = { b = "State(x=vec[float32, 3][:])" } }
        constants = { "a.n" = 1, f.b.n = 2 }
    """
    project.write(state("over='a.x'"), profile)
    found = structs(project.build("--target", ONE_CPU, "--profile", "p"))
    assert found["State"] == "int8_t *x; int64_t x_shape0; int64_t x_shape1;"
    assert found["f_b"] == "float *x; int64_t x_length;"


SIMULATION = """
import numpy as np

class Grid:
    def __init__(self):
        self.mass = np.zeros((4, 4), np.float32)

class Simulation:
    def __init__(self):
        self.x, self.grid = pm.zeros(9, pm.vec[pm.float32, 2]), Grid()
        self.dt, self.title, self.log = 0.5, "a name", []

    @property
    def half(self):
        return self.dt / 2

    @property
    def size(self):
        return len(self.x.tolist())

    @pm.kernel
    def step(self):
        self.x[pm.global_id()] += {}

"""


def test_an_instance_gives_the_types_of_its_attributes(project):
    project.write(SIMULATION.format("self.half") + "pm.export(Simulation().step, over='self.x')")
    found = structs(project.build())
    assert found["Simulation"] == "float *x; int64_t x_length; kernels_Grid grid; double dt;"
    assert found["Grid"] == "float *mass; int64_t mass_shape0; int64_t mass_shape1;"


PLAIN = "x: pm.Array[pm.int8]; dt: float"
REFUSALS = {
    "Python computes `self.size` at each launch": SIMULATION.format("self.size")
    + "pm.export(Simulation().step, over='self.x')",
    "`self.dt` needs an annotation": SIMULATION.format("self.dt")
    + "pm.export(Simulation.step, over=1, types={'self.x': 'float32[:]'})",
    "`a.pair[0]` cannot be `pm.Const`": state(fields="pair: tuple[pm.Const[int], int]"),
    "`a.x` needs an annotation": state(),
    "`a.n` has no value": state(fields="n: pm.Const[int]"),
    "`a.next` needs an annotation": state(fields="next: 'State | None'"),
    "in `State`, the field `default` is a name that C": state(fields="default: int"),
    "`types=` names `a.y`": state("over=1, types={'a.y': int}", PLAIN),
    "`ndim=` names `x`": state("over=1, ndim={'x': 2}", PLAIN),
    "`constants=` names `a.dt`": state("over=1, constants={'a.dt': 2.0}", PLAIN),
    "`a.x` must be an array of int8": state("over=1, types={'a.x': 'int16[:]'}", PLAIN),
    "cannot read 'int8[3]', the type of `a.x`": state("over=1, types={'a.x': 'int8[3]'}", PLAIN),
    "`State` has no other field `y`": state("over=1, types={'a': 'State(y=int)'}", PLAIN),
    "but not on `a.dt`": state("over=lambda a: int(a.dt)", PLAIN),
    "`over=` names `a`": state("over='a'", PLAIN),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_bad_state(project, cause):
    project.write(REFUSALS[cause])
    assert cause in project.refusal()
