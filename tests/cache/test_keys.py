"""What makes a launch compile again, and what does not."""

import runpy
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import pumice as pm
from pumice.cache import environment
from pumice.codegen.cuda import nvrtc
from pumice.codegen.listing import Listing
from pumice.codegen.target import get_target
from pumice.jit import specialization
from pumice.jit.compiler import with_cached_toolchain
from pumice.language import processors

ONE = "@pm.kernel\ndef kernel(out):\n    out[0] = 1\n"
FIRST = "@pm.kernel\ndef kernel(out, x):\n    out[0] = x[pm.global_id()]\n"


@pytest.fixture
def no_front_end(monkeypatch):
    """From the call on, a launch that needs the front end fails."""
    return lambda: monkeypatch.setitem(sys.modules, "pumice.frontend.translate", None)


@pytest.fixture
def new_environment():
    def forget():
        environment.compiler.cache_clear()
        environment.toolchain.cache_clear()

    yield forget
    forget()


def test_the_layers_are_tried_in_order(define, launch):
    assert launch(define(ONE)) == (1, "compiler")
    assert launch(define(ONE), fresh=False) == (1, "memory")
    assert launch(define(ONE)) == (1, "disk")
    assert launch(define(ONE), fresh=False) == (1, "memory")


def test_a_kernel_in_another_file_is_the_same_kernel(define, launch, tmp_path):
    launch(define(ONE))
    other = (tmp_path / "user.py").rename(tmp_path / "other.py")
    assert launch(runpy.run_path(str(other))["kernel"]) == (1, "disk")


def test_the_source_is_in_the_key(define, launch):
    launch(define(ONE))
    assert launch(define(ONE.replace("= 1", "= 2"))) == (2, "compiler")


@pytest.mark.parametrize("option", [{"fastmath": True}, {"checked": False}, {"float": pm.float32}])
def test_each_option_is_in_the_key(define, launch, option):
    function = define(ONE).__wrapped__
    launch(pm.kernel(function))
    assert launch(pm.kernel(function, **option)) == (1, "compiler")
    assert launch(pm.kernel(function, **option)) == (1, "disk")


def test_an_annotation_is_in_the_key_by_its_meaning(define, launch):
    text = "T = pm.{}\n@pm.kernel\ndef kernel(out: T[pm.float64]):\n    out[0] = 1"
    launch(define(text.format("Array")))
    with pytest.raises(pm.CompileError, match="out"):
        launch(define(text.format("In")))


def test_the_form_of_the_launch_is_in_the_key(define, launch):
    kernel = define(ONE.replace("= 1", "= pm.global_size()"))
    for origin in ("compiler", "disk"):
        assert [launch(kernel, block=n) for n in (None, 2, 3)] == [(n, origin) for n in (1, 2, 3)]


def test_the_layout_of_the_arguments_is_in_the_key(define):
    kernel = define("""
        @pm.kernel
        def kernel(out, x):
            i = pm.global_id()
            out[i] = x[i]
    """)
    base = np.arange(128, dtype=np.float32)
    views = base[:64], base[::2], base[:63:-1], base[1:65], base.astype(np.int32)[:64]
    for x in views * 2:
        pm.cache.clear()
        kernel.over(64)(out := np.zeros(64, np.float32), x)
        assert out.tolist() == x.tolist()


def test_the_layout_of_a_record_is_in_the_key(define, launch):
    kernel = define(FIRST.replace("()]", "()].a"))
    for kinds in ([("a", "i2"), ("b", "i2")], [("b", "i2"), ("a", "i2")]):
        assert launch(kernel, np.array([(3, 4)], kinds)) == (3 + (kinds[0][0] == "b"), "compiler")
    for kind in (pm.float8_e5m2, pm.float8_e4m3fn):
        assert launch(kernel, np.array([(3,)], [("a", kind)])) == (3, "compiler")


def test_the_variant_that_assumes_nothing_is_kept_too(define, launch, monkeypatch, no_front_end):
    monkeypatch.setattr(specialization, "MAX_VARIANTS", 0)
    assert launch(define(FIRST), np.ones(4)) == (1, "compiler")
    no_front_end()
    assert launch(define(FIRST), np.arange(4.0)[::-1]) == (3, "disk")


@pytest.mark.parametrize("changed", ["xdsl", "numpy", "own code", "LLVM", "features", "processor"])
def test_the_environment_is_in_the_key(
    define, launch, monkeypatch, new_environment, tmp_path, changed
):
    llvm = import_module("llvmlite.binding")
    features = llvm.get_host_cpu_features()
    features[next(name for name, has in features.items() if not has)] = True
    (own := tmp_path / "pass.py").write_text("1")
    monkeypatch.setattr(environment, "_own_files", lambda: [own])
    new_environment()
    launch(define(ONE))
    changes = {
        "xdsl": (environment, "version_of", lambda name: name == "xdsl" and "99"),
        "numpy": (np, "__version__", "99"),
        "LLVM": (llvm, "llvm_version_info", (99, 0, 0)),
        "features": (llvm, "get_host_cpu_features", lambda: features),
        "processor": (llvm, "get_host_cpu_name", lambda: "other"),
    }
    new_environment()
    assert launch(define(ONE)) == (1, "disk")
    new_environment()
    with monkeypatch.context() as patch:  # only for the key: the code must run here
        patch.setattr(*changes[changed]) if changed in changes else own.write_text("2")
        processors.host.cache_clear()
        environment.compiler(), environment.toolchain("cpu")
    processors.host.cache_clear()
    assert launch(define(ONE)) == (1, "compiler")


def test_pumices_own_code_includes_its_passes_and_its_toolchains_options():
    assert {"fold.py", "nvrtc.py", "random.py"} <= {Path(x).name for x in environment._own_files()}


def test_source_files_are_found_through_links_and_hashed_to_their_ends(tmp_path):
    (package := tmp_path / "package").mkdir()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (package / "passes").symlink_to(elsewhere)
    (package / ".#lock_of_an_editor.py").symlink_to("nowhere")

    def hash_with(last_line):
        (elsewhere / "long.py").write_text("\n" * 200_000 + last_line)
        return environment._hash_files(environment._python_files(package))

    assert hash_with("x = 1") == hash_with("x = 1") != hash_with("x = 2")


def test_the_target_and_nvrtcs_version_and_options_are_in_the_key(monkeypatch, new_environment):
    def compiles(target, fastmath=False):
        listing, before = Listing("k", fastmath), pm.cache.stats().compiles
        listing.add_text('extern "C" __global__ void k(float* x) { *x /= 3; }')
        pm.cache.clear()
        made = with_cached_toolchain(get_target(target)).toolchain(listing, False)
        assert made == nvrtc.build(target.removeprefix("cuda:"), listing, False)
        return pm.cache.stats().compiles > before

    assert [compiles(f"cuda:sm_{n}") for n in (90, 80, 90)] == [True, True, False]
    assert compiles("cuda:sm_90", fastmath=True)
    monkeypatch.setattr(environment, "version_of", lambda name: "99")
    environment.toolchain.cache_clear()
    assert compiles("cuda:sm_90")


PASSES = """
from xdsl.dialects import arith, builtin
from xdsl.passes import ModulePass

class Change(ModulePass):
    name = "change"

    def __init__(self, change):
        object.__setattr__(self, "change", change)

    def apply(self, ctx, op):
        for inner in op.walk():
            if isinstance(inner, arith.ConstantOp) and inner.result.type == builtin.f64:
                inner.value = builtin.FloatAttr(self.change(inner.value.value.data), builtin.f64)

add, double = Change(lambda x: x + {}), Change(lambda x: x * 2)

@pm.kernel(pipeline=lambda p: p.insert_after("validate", {}).insert_after("validate", {}))
def kernel(out):
    out[0] = 1.0
"""


def test_an_edit_to_a_users_pass_or_to_their_order_takes_effect(define, launch):
    assert launch(define(PASSES.format(1, "double", "add"))) == (4, "compiler")
    assert launch(define(PASSES.format(2, "double", "add"))) == (6, "compiler")
    assert launch(define(PASSES.format(1, "add", "double"))) == (3, "compiler")
    assert launch(define(PASSES.format(1, "double", "add"))) == (4, "disk")


def test_a_kernel_from_the_builder_is_cached_by_its_emitted_code(launch):
    def build(value):
        b = pm.ir.KernelBuilder("kernel")
        b.array("out", pm.float64)[0] = value
        return b.build()

    assert [launch(build(x)) for x in (1, 2, 1)] == [(1, "compiler"), (2, "compiler"), (1, "disk")]


def test_a_moved_kernel_is_not_compiled_and_its_errors_name_the_new_lines(
    define, launch, no_front_end, tmp_path
):
    callee = "def read(x):\n    return x[pm.global_id() + 5]\n"
    kernel = "@pm.kernel\ndef kernel(out, x):\n    out[0] = read(x)\n    assert out[0], 'zero'\n"
    for texts in ((callee, kernel), ("\n" * 7, kernel, "# a comment\n", callee)):
        moved = define(*texts)
        lines = (tmp_path / "user.py").read_text().splitlines()
        for x, word in ((np.ones(1), "return"), (np.zeros(9), "assert")):
            with pytest.raises(pm.KernelError) as caught:
                launch(moved, x)
            assert caught.value.file == str(tmp_path / "user.py")
            assert word in lines[caught.value.line - 1]
        no_front_end()


LIBRARY = {
    "random": "pm.random.normal(1, t) + pm.random.uniform(1, t, pm.float16) + pm.random.bits(1, t)",
    "convert": "pm.convert(t + 300.5, pm.uint8, 'up') + pm.convert(t, pm.bfloat16, saturate=True)",
    "atomic": "pm.atomic.max(out, 0, 0.0) * 0 + pm.atomic.load(out, 0) * 0 + 1",
    "struct": "Body(mass=2.0).mass + pm.length(Body().position)",
    "constant": "TABLE[t] + TABLE.size",
    "warp": "pm.warp.sum(t) + pm.warp.shuffle(t, 3) + pm.warp.size",
    "block": "pm.block.sum(t) + pm.block.scan(t, lambda a, b: a + b) + pm.block.reduce(t, max)",
    "maths": "np.sqrt(t + math.pi) + abs(cmath.exp(1j * t)) + np.finfo(out.dtype).eps",
    "imported names": "thread_idx.x + uniform(1, 2) + add(out, 0, 0.0) * 0",
}


@pytest.mark.parametrize("name", LIBRARY)
def test_a_kernel_that_uses_the_library_needs_no_front_end(define, launch, no_front_end, name):
    text = f"""
        import cmath
        from pumice import thread_idx
        from pumice.random import uniform

        TABLE, add = pm.constant(np.arange(32)), pm.atomic.add

        @pm.struct
        class Body:
            position: pm.vec[pm.float32, 3]
            mass: pm.float32

        @pm.kernel
        def kernel(out):
            t = pm.thread_idx.x
            value = {LIBRARY[name]}
            if t == 0:
                out[0] = value
    """
    first, _ = launch(define(text), block=32)
    no_front_end()
    assert launch(define(text), block=32) == (first, "disk")


def test_an_entry_gives_back_the_whole_artifact(define, launch, monkeypatch, capsys):
    seen = []
    monkeypatch.setattr(specialization, "warn", seen.append)
    kernel = define(FIRST + "    print('x is', x[0])")
    assert [launch(kernel, np.ones(1))[1] for _ in range(2)] == ["compiler", "disk"]
    assert seen[0] == seen[1]
    assert seen[1].source
    assert capsys.readouterr().out == "x is 1.0\n" * 2


@pytest.mark.gpu
def test_a_gpu_kernel_comes_back_from_the_disk_with_its_warning(define, no_front_end):
    kernel = define("@pm.kernel\ndef kernel(out):\n    out[0] = math.sqrt(pm.global_id() + 4.0)")
    for _ in range(2):
        pm.cache.clear()
        out = pm.asarray(np.zeros(1, np.float32), device="cuda")
        with pytest.warns(pm.PerformanceWarning):
            kernel.over(1)(out)
        assert out.numpy()[0] == 2
        no_front_end()
