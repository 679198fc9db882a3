"""Each of these fails with its cause, and leaves an earlier build whole."""

import os
import shutil

import pytest

from tests.aot.tools import ONE_CPU, contents

X = "x: pm.Array[pm.float32]"


def kernel(options="", parameters=X, body="x[pm.global_id()] = 1", name="f"):
    return f"@pm.export({options})\ndef {name}({parameters}):\n    {body}\n"


def record(name, field):
    return f"@pm.struct\nclass {name}:\n    {field}: pm.int32\n" + kernel("", f"{X}, r: {name}")


@pytest.fixture
def project(project, example):
    shutil.copytree(example("cpu"), project.out)
    return project


SOURCES = {
    "no kernel that is marked": "@pm.kernel\ndef f(x): pass",
    "SyntaxError": "def (:",
    "kernels.py:2:1: error: `f` cannot be exported: `x` needs an annotation": kernel("", "x"),
    "`y` needs an annotation": kernel("", f"{X}, y: pm.Array"),
    "`n` has no value": kernel("", f"{X}, n: pm.Const[int]"),
    "'größe' is no name in C": kernel(name="größe"),
    "'a-b' is no name in C": kernel("name='a-b'"),
    "the parameter `default` is a name that C or C++ keeps": kernel("", f"{X}, default: int"),
    "the parameter `auto` is a name": kernel("", f"{X}, auto: pm.vec[pm.float32, 2]"),
    "`pair` needs an annotation": kernel("", f"{X}, pair: tuple"),
    "the field `new` is a name that C or C++ keeps": record("R", "new"),
    "a record would be `kernels_context`": record("context", "a"),
    "has a `kernels_open` already": kernel(name="open"),
    "has a `kernels_f` already": kernel() + kernel(),
    "has a `kernels_f_resident` already": kernel() + kernel(name="f_resident"),
    "say how it is launched": kernel("ndim=2"),
    "cannot launch by `grid=`": kernel("grid=1"),
    "`over=` names `y`": kernel("over='y'"),
    "`over=` cannot be -3": kernel("over=-3"),
    "'n' is a name, which only `over=` takes": kernel("grid='n', block=32", f"{X}, n: int"),
    "`ndim=` takes an integer, or a dict": kernel("ndim=(2, 1)"),
    "`ndim=` names `y`": kernel("ndim={'y': 2}"),
    "`y` is not one of the kernel's": kernel("over=lambda y: 1"),
    "takes only + - * // and %": kernel("over=lambda x: min(x.size, 9)"),
    "divides and rounds up": kernel("grid=lambda x: x.size / 32, block=32"),
    "`block=` is compiled in": kernel("grid=1, block=lambda x: x.size"),
    "kernels.py:4:5: error: `x` has 1 axis": kernel(body="x[0, 0] = 1"),
    "cannot format a message with `,.2f`": kernel(body="print(f'{x[0]:,.2f}')"),
    "it is CUDA C++": 'import pumice.cuda as c\npm.export(c.kernel("__global__ void f() {}", "f"))',
}


@pytest.mark.parametrize("cause", SOURCES)
def test_a_bad_kernel(project, cause):
    project.write(SOURCES[cause])
    assert cause in project.refusal()


OPTIONS = {
    "there is no target 'metal'": "--target metal",
    "there is no target 'cpu:native'": "--target cpu:native",
    "there is no target 'cuda:sm_12'": "--target cuda:sm_90,sm_12",
    "there is no target 'vulkan:fast=1'": "--target vulkan:fast=1",
    "`threads` must be a multiple": "--target vulkan:threads=7",
    "not for cpu and cuda": "--target cpu --target cuda",
    "not for both": "--target cpu:aarch64,x86-64-v2",
    "say what to build for": "--name k",
    "'my-kernels' is no name in C": "--target cpu --name my-kernels",
    "`math` is one that the system": "--target cpu --name math",
    "`shm` is one that the system": "--target cuda --name shm",
    "`all` is one that CMake keeps": "--target cpu --name all",
}


@pytest.mark.parametrize("cause", OPTIONS)
def test_a_bad_option(project, cause):
    assert cause in project.refusal(*OPTIONS[cause].split())


PROFILES = {
    "there is no key 'fast-math'; there are target, fastmath,": "fast-math = true",
    "`checked` must be true or false, not 'no'": "checked = 'no'",
    "data type 'real'": "float = 'real'",
    "`lanes=` takes one of": "lanes = 3",
    "constant `N` is a `pm.Const` parameter of no": "constants.N = 3",
    "constants for `other`, which is not exported": "constants.other.N = 3",
    "the profile names `N`": "constants.fill.N = 3",
    "(at line 3, column 12)": "fastmath = True",
}


@pytest.mark.parametrize("cause", PROFILES)
def test_a_bad_profile(project, cause):
    project.write(project.KERNEL, f"target = 'cpu'\n{PROFILES[cause]}")
    assert cause in project.refusal("--profile", "p")


def test_a_constant_that_is_written_as_text(project):
    project.write(kernel("", f"{X}, N: pm.Const[int]"), "target = 'cpu'\nconstants.N = '8'")
    assert "`N` must be a compile-time int, not a str" in project.refusal("--profile", "p")


def test_an_unknown_profile(project):
    assert "there is no pyproject.toml in or above" in project.refusal("--profile", "p")
    project.write(project.KERNEL, "target = 'cpu'")
    assert "has no [tool.pumice.profiles.q]; it has p" in project.refusal("--profile", "q")


@pytest.mark.parametrize(
    "source",
    [kernel("", "x: pm.Array[pm.float64]"), kernel("", f"{X}, a: float", "x[0] = a * a")],
    ids=["an array", "a Python float"],
)
def test_float64_under_a_profile_that_forbids_it(project, any_kind, source):
    project.write(source, f"target = '{any_kind}'\nfloat64 = false")
    said = project.refusal("--profile", "p")
    assert "kernels.py:4:" in said and "this is a float64, which the profile forbids" in said


def test_vulkan_with_no_validator(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "spirv-val, which is not on PATH" in project.refusal("--target", "vulkan")


def test_code_that_the_validator_refuses(project, monkeypatch):
    (validator := project.folder / "spirv-val").write_text("#!/bin/sh\necho not so >&2; exit 1\n")
    validator.chmod(0o755)
    monkeypatch.setenv("PATH", str(project.folder), prepend=os.pathsep)
    assert "not so" in project.refusal("--target", "vulkan")


@pytest.mark.parametrize(
    ("compiler", "cause"),
    [
        ("false", "false failed with status 1"),
        ("nocc", "cannot run nocc"),
        ("cc '", "cannot read CC"),
    ],
)
def test_a_compiler_that_fails(project, monkeypatch, compiler, cause):
    monkeypatch.setenv("CC", compiler)
    assert cause in project.refusal()


def test_a_file_of_the_users_is_never_replaced_and_an_earlier_builds_are_removed(project):
    (project.out / "other.c").write_text("mine")
    assert "other.c is in the way" in project.refusal("--target", ONE_CPU, "--name", "other")
    files = contents(project.build())
    assert files["other.c"] == b"mine"
    assert not [x for x in files if "drift" in x or x.startswith("lib")]
