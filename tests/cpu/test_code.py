"""What the machine code holds, and that the code for each processor is right."""

import math
import re
import runpy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import scipy.special

import pumice as pm
from pumice.cache import environment
from pumice.codegen.target import get_target
from pumice.jit.specialization import Specialization
from pumice.language import processors

ROOT = Path(__file__).parents[2]
VECTOR, MATRIX = pm.ArraySpec(pm.float32, 1), pm.ArraySpec(pm.float32, 2)
BODIES = pm.ArraySpec([("position", "f4", 3), ("mass", "f4")])

# Each example's kernel, its arguments and its block.
LAUNCHES = {
    "add": ("add", [VECTOR] * 3, None),
    "histogram": ("histogram", [pm.ArraySpec(pm.int32), VECTOR], None),
    "mandelbrot": ("mandelbrot", [pm.ArraySpec(pm.int32, 2), 0j, 1j, 9], None),
    "matmul": ("matmul", [MATRIX] * 3, (16, 16)),
    "nbody": ("gravity", [MATRIX, BODIES], None),
    "reduction": ("block_sum", [VECTOR] * 2, 256),
    "softmax": ("softmax", [MATRIX, MATRIX, 256], 32),
    "stencil": ("diffuse", [MATRIX] * 2, None),
}


@cache
def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def compiled(name, target):
    kernel, arguments, block = LAUNCHES[name]
    return example(name)[kernel].compile(*arguments, target=target, block=block)


@pytest.mark.parametrize("name", LAUNCHES)
def test_an_example_is_vector_code_with_no_gather(name):
    source = compiled(name, "cpu:x86-64-v4").source
    assert re.search(r"<(16|32) x (float|double)>", source)
    assert "masked.gather" not in source


def test_an_indirect_read_is_a_gather_only_where_there_is_one():
    @pm.kernel
    def take(out, a, places):
        i = pm.global_id()
        out[i] = a[places[i]]

    arguments = VECTOR, VECTOR, pm.ArraySpec(pm.int32)
    assert "masked.gather" in take.compile(*arguments, target="cpu:haswell").source
    assert "llvm.masked" not in take.compile(*arguments, target="cpu:x86-64-v2").source


@pytest.mark.parametrize("target", ["cpu", "cpu:haswell"])
def test_one_lane_is_scalar_code(target):
    scalar = pm.kernel(example("add")["add"].__wrapped__, lanes=1)
    assert "x i1>" not in scalar.compile(*[VECTOR] * 3, target=target).source


@pytest.mark.parametrize("name", LAUNCHES)
def test_an_example_compiles_for_aarch64(name):
    assert re.search(r"\.(4s|2d)\b", compiled(name, "cpu:aarch64").assembly)


@pytest.mark.parametrize("processor", ["haswell", "x86-64-v2"], indirect=True)
@pytest.mark.parametrize("name", [*LAUNCHES, "transpose"])
def test_an_example_runs_as_an_older_processors_code(processor, name, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", [name])
    monkeypatch.chdir(tmp_path)
    example(name)["main"]()


@pytest.fixture
def generated(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests" / "differential")
    from comparison import Kind, compare
    from programs import generate

    def agrees(seed, lanes, device):
        verdict = compare(case := replace(generate(seed), lanes=lanes), device)
        assert verdict.kind is Kind.AGREED, f"{case}{verdict.detail}"

    return agrees


@pytest.mark.parametrize("processor", ["haswell", "x86-64-v2"], indirect=True)
def test_generated_kernels_run_there_too_and_compile_for_aarch64(processor, generated, monkeypatch):
    compile_for, arm, made = Specialization.compile, get_target("cpu:aarch64"), []

    def compile_for_both(self, target, *args):
        if target.name == "cpu:haswell":
            made.append(compile_for(self, arm, *args))
        return compile_for(self, target, *args)

    monkeypatch.setattr(Specialization, "compile", compile_for_both)
    generated(1 + (processor.target != "cpu:haswell"), 32, processor)
    assert made or processor.target != "cpu:haswell"


def every_function(out, x):
    i = pm.global_id()
    value = x[i]
    out[0, i], out[1, i] = math.exp(value), math.log(value)
    out[2, i], out[3, i] = math.sin(value), math.cos(value)
    out[4, i], out[5, i], out[6, i] = math.tanh(value), math.erf(value), math.pow(value, value)


@pytest.mark.parametrize(
    ("processor", "real", "fastmath"),
    [
        ("host", np.float32, True),
        ("haswell", np.float64, True),
        ("x86-64-v2", np.float32, False),
    ],
    indirect=["processor"],
)
def test_maths_calls_no_library_and_is_exact_even_with_fastmath(processor, real, fastmath, rng):
    x = np.exp(rng.uniform(-12, 3, 20_000)).astype(real)
    out = np.zeros((7, len(x)), real)
    kernel = pm.kernel(every_function, fastmath=fastmath, lanes=8)
    assembly = kernel.compile(out, x, target=processor.target).assembly
    called = set(re.findall(r"\b(?:callq?|bl)\s+_?([a-z]\w*)", assembly))
    # With no instruction for it, a fused multiply-add is C's.
    assert called <= {"memcpy", *["fma", "fmaf"] * (processor.target == "cpu:x86-64-v2")}
    kernel.over(len(x))(out, x)
    wide = x.astype(np.longdouble)
    expected = [f(wide) for f in (np.exp, np.log, np.sin, np.cos, np.tanh)]
    expected = np.array([*expected, scipy.special.erf(x.astype(float)), wide**wide])
    errors = (abs(out - expected) / np.spacing(abs(expected).astype(real))).max(1)
    assert (errors <= [1.5, 1.5, 2, 2, 2, 4, 2]).all()  # the references have errors too


def test_the_hosts_features_are_in_the_cache_key(monkeypatch):
    key, host = environment.toolchain.__wrapped__, processors.host()
    keys = {key(target) for target in ("cpu", *processors.PROCESSORS)}
    for other in (host._replace(name="other"), host._replace(flags=f"{host.flags},-other")):
        monkeypatch.setattr(processors, "host", lambda other=other: other)
        keys.add(key("cpu"))
    assert len(keys) == 3 + len(processors.PROCESSORS)


@pytest.mark.parametrize("processor", ["x86-64-v2"], indirect=True)
def test_one_processors_code_is_not_served_to_another(cpu, processor, empty_cache):
    add, compiles = example("add")["add"], pm.cache.stats().compiles
    for device in (cpu, processor):
        add.over(8, device=device)(*np.ones((3, 8), np.float32))
    assert pm.cache.stats().compiles == compiles + 2


@pytest.mark.parametrize("name", ["pentium", "cpu:haswell", "HASWELL"])
def test_an_unknown_processor_is_refused(open_cpu, name):
    with pytest.raises(pm.DeviceError, match=f"PUMICE_CPU is '{name}'"):
        open_cpu(PUMICE_CPU=name)


def test_a_processor_that_the_host_is_not_is_refused(open_cpu, monkeypatch):
    host = processors.host()._replace(features=frozenset())
    monkeypatch.setattr(processors, "host", lambda: host)
    with pytest.raises(pm.DeviceError, match="PUMICE_CPU"):
        open_cpu(PUMICE_CPU="haswell")
