"""What a build writes."""

import io
import os
import re
import runpy
import shutil
import sys

import numpy as np
import pytest

import pumice as pm
from pumice.aot import profiles
from tests import manual
from tests.aot.tools import (
    LIBRARIES,
    ONE_CPU,
    STRICT,
    call,
    contents,
    need,
    output,
    sanitized,
)

SCALE = """
@pm.export
def scale(x: pm.Array[pm.float32], a: float, N: pm.Const[int] = 1):
    x[pm.global_id() + 1] = a * a * N
"""


def functions(folder):
    return re.findall(r"kernels_(\w+)_resident\(", (folder / "kernels.h").read_text("utf-8"))


def result(folder, body, **variables):
    """What a C program prints that opens the context `k`, and then does this."""
    (source := folder.with_name("user.c")).write_text(f"""
        #include <stdio.h>
        #include "kernels.h"
        int main(void) {{
          kernels_context *k;
          if (kernels_open(&k, 0)) return puts(kernels_message()), 0;
          {body}
          return kernels_close(k);
        }}
    """)
    return output(sanitized(folder, source), **variables)


def test_the_same_input_gives_the_same_bytes_anywhere(project, any_kind):
    variables = os.environ | {"PYTHONHASHSEED": "7"}
    if not (links := any_kind == "cpu"):
        variables |= {"PATH": os.path.dirname(shutil.which("spirv-val") or ""), "CC": ""}
    target = ONE_CPU if any_kind == "cpu" else any_kind
    project.write(SCALE, f"target = '{target}'\nfloat = 'float32'")
    shutil.copytree(project.folder, elsewhere := project.folder / "another place")
    command = "import sys, pumice.cli.main as m; sys.exit(m.main())", "build", "kernels.py"
    call(sys.executable, "-c", *command, "--profile=p", "-oout", cwd=elsewhere, env=variables)
    here, there = (
        contents(project.build("--profile", "p", links=links)),
        contents(elsewhere / "out"),
    )
    assert [x for x in here | there if here.get(x) != there.get(x)] == []


def test_each_target_has_its_device_code(example, any_kind):
    files = contents(example(any_kind) / "device")
    starts = {
        "cpu": {".o": b"\x7fELF"},
        "cuda": {f"sm_{n}.0.cubin": b"\x7fELF" for n in (80, 90)} | {"sm_90.0.ptx": b"//"},
        "vulkan": {".spv": b"\x03\x02\x23\x07"},
    }
    for end, start in starts[any_kind].items():
        assert {data[: len(start)] for x, data in files.items() if x.endswith(end)} == {start}


def test_a_profile_picks_options_and_constants_and_leaves_the_header(project):
    more = "pm.export(name='other', constants={'N': 5})(scale)\n"
    profile = "float = 'float32'\nfloat64 = false\nconstants = { N = 2, other = { N = 3 } }"
    project.write(SCALE + more, f"target = 'cuda'\n{profile}")
    header = (project.build() / "kernels.h").read_bytes()
    out = project.build("--profile", "p", "--target", ONE_CPU)
    assert (out / "kernels.h").read_bytes() == header
    body = """
        float x[2], y[2];
        printf("%d", kernels_scale(k, x, 2, 3));
        printf(" %d", kernels_other(k, y, 2, 3));
        printf(" %g %g", x[1], y[1]);
    """
    assert result(out, body) == "5 5 18 27"


@pytest.mark.parametrize(
    ("space", "encoding", "cause"),
    [("\u00a0", "utf-8", "NO-BREAK SPACE"), (" ", "utf-16", "UTF-8"), (" ", "utf-16-be", "UTF-16")],
)
def test_a_profile_that_looks_right_and_is_not_has_the_cause_named(
    tmp_path, space, encoding, cause
):
    text = f'[tool.pumice.profiles.p]\ntarget ={space}"cpu"\n'
    (tmp_path / "pyproject.toml").write_text(text, encoding)
    with pytest.raises(pm.PumiceError, match=cause):
        profiles.read("p", tmp_path)


def test_a_profile_comes_from_above_the_file_and_not_from_where_one_stands(tmp_path):
    for folder, target in (tmp_path, "cpu"), (tmp_path / "kernels" / "here", "cuda"):
        folder.mkdir(parents=True, exist_ok=True)
        text = f'\ufeff[tool.pumice.profiles.p]\r\ntarget = "{target}"\r\n'
        (folder / "pyproject.toml").write_bytes(text.encode())
    assert profiles.read("p", folder / "..").targets == ("cpu",)


@pytest.mark.vulkan
def test_rows_of_three_get_the_code_that_a_launch_from_python_would(project):
    """They fail one assumption, that rows are aligned in pairs, and must keep the others."""
    project.write(
        "@pm.export(over=64, ndim=2)\n"
        "def fill(x: pm.Array[pm.float32]):\n"
        "    x[pm.global_id()] = pm.vec(1, 2, 3)\n"
    )
    target = "vulkan:subgroup=32"
    built = contents(project.build("--target", target))
    fill = runpy.run_path(project.folder / "kernels.py")["fill"]
    assert fill.compile(np.zeros((64, 3), np.float32), target=target).binary in built.values()


def test_architectures_may_each_name_their_kind(project, capsys):
    project.build("--target", "cuda:sm_80, cuda:sm_90")
    assert re.findall(r"for (\S+)\n", capsys.readouterr().out)[:2] == ["cuda:sm_90", "cuda:sm_80"]


def test_a_file_exports_what_it_marks_and_what_it_imports_by_name(project):
    (project.folder / "neighbour.py").write_text("""
import pumice as pm
def make(name, dtype):
    @pm.export(name=name, over="n")
    def fill(x: pm.Array[dtype], n: int):
        x[pm.global_id()] = 1
    return fill
wanted, unwanted = make("wanted", pm.int8), make("unwanted", pm.int8)
""")
    project.write("""
from neighbour import make, wanted
for dtype in (pm.int16, pm.float32):
    make(dtype.__name__, dtype)
""")
    assert functions(project.build()) == ["int16", "float32", "wanted"]
    del sys.modules["neighbour"]


def test_a_kernel_of_the_builder_has_its_comment_and_its_const(project):
    project.write("""
from pumice import ir
b = ir.KernelBuilder("copy")
to, origin = b.array("to", pm.int32), b.array("origin", pm.int32, read_only=True)
to[b.global_id()] = origin[b.global_id()]
pm.export(over="to")(b.build()).__doc__ = "Copies */ it."
""")
    header = (project.build() / "kernels.h").read_text()
    assert "/* Copies * / it. */\nkernels_status kernels_copy(" in header
    assert "const int32_t *origin" in header


def test_the_header_is_cpp_too_and_refuses_another_layout(library, tmp_path):
    need("c++")
    header = library("cpu") / "kernels.h"
    for standard in ("c++11", "c++20"):
        call("c++", "-xc++", f"-std={standard}", *STRICT, "-fsyntax-only", header)
    with pytest.raises(AssertionError, match="the kernels expect this layout"):
        call("cc", "-xc", "-fpack-struct", "-fsyntax-only", header)


def test_two_libraries_serve_one_program(project, example):
    need("cc")
    other = project.build("--target", ONE_CPU, "--name", "other")
    (source := project.folder / "both.c").write_text("""
        #include <stdio.h>
        #include "kernels.h"
        #include "other.h"
        int main(void) {
          kernels_context *a;
          other_context *b;
          kernels_Body body = {.mass = 1};
          int32_t n;
          if (kernels_open(&a, 0) || other_open(&b, 0)) return 1;
          if (kernels_double_masses(a, &body, 1) || other_fill(b, &n, 1)) return 1;
          return printf("%g %d", body.mass, n), kernels_close(a) || other_close(b);
        }
    """)
    inputs = other / "other.c", *other.glob("device/*.o"), example("cpu") / "libkernels.a"
    program = project.folder / "both"
    call("cc", f"-I{other}", f"-I{example('cpu')}", source, *inputs, *LIBRARIES, "-o", program)
    assert output(program) == "2 7"


def test_with_no_compiler_there_are_the_sources(project, monkeypatch, capsys):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", "")
    files = contents(project.build(links=True))
    assert {x for x in files if x[0] != "." and "/" not in x} == {
        "CMakeLists.txt",
        "kernels.c",
        "kernels.h",
    }
    assert "no library is linked" in capsys.readouterr().out


WARP = """
@pm.export(grid=1, block=64)
def size(x: pm.Array[pm.int32]):
    x[0] = pm.warp.size
"""


@pytest.mark.vulkan
def test_vulkan_has_code_for_each_size_of_subgroup_unless_one_is_named(project):
    project.write(WARP)
    body, size = (
        'int32_t n; if (!kernels_size(k, &n, 1)) printf("%d", n);',
        pm.device("vulkan").warp_size,
    )
    assert result(project.build("--target", "vulkan"), body) == str(size)
    project.out = project.folder / "named"
    named = project.build("--target", f"vulkan:subgroup={16 if size == 4 else 4}")
    assert "as it differs in `subgroup`" in result(named, body)


GUARDED = """
@pm.export(over=1)
def guarded(out: pm.Array[pm.int64], a: pm.In[pm.int64], far: int):
    if 0 <= far < a.size:
        out[0] = a[far]
    for i in range(0, a.size, far):
        out[0] += a[i]
"""


@pytest.mark.vulkan
def test_a_plain_vulkan_library_makes_no_read_that_its_kernel_skips(project, capsys):
    project.write(GUARDED)
    body = """
        int64_t out = 0, a[] = {7, 1};
        for (int64_t far = 1000; far < 2e9; far *= 10) kernels_guarded(k, &out, 1, a, 2, far);
        printf("%d", (int)out);"""
    built = project.build("--target", "vulkan")
    assert "subgroup" not in capsys.readouterr().out  # The guards read a lane, of any warp.
    assert result(built, body) == "49"


@pytest.mark.vulkan
def test_the_guards_of_a_library_fold_away_for_a_gpu(project, tmp_path):
    need("spirv-opt")
    project.write(GUARDED)
    module = next(project.build("--target", "vulkan:subgroup=32").glob("device/*.spv"))

    def reads_its_lane(mask):
        setting = f"--set-spec-const-default-value=3:{mask}"
        call("spirv-opt", setting, "--freeze-spec-const", "-O", module, "-o", tmp_path / "a.spv")
        return "SubgroupLocalInvocationId" in call("spirv-dis", tmp_path / "a.spv")

    assert reads_its_lane(2**32 - 1) and not reads_its_lane(0)


def test_the_vulkan_binding_is_what_its_script_writes():
    pytest.importorskip("vulkan_object")
    from scripts.vulkan_header import HEADER, generate

    assert HEADER.read_text() == generate(), "run scripts/vulkan_header.py"


def test_the_manual_builds_and_says_what_the_library_does(project):
    blocks = {x: manual.blocks(x)["aot-0"] for x in ("python", "c", "text", "toml")}
    (project.folder / "kernels.py").write_text(blocks["python"])
    (source := project.folder / "main.c").write_text(blocks["c"])
    assert output(sanitized(project.build(), source)) == "12 24 36\n"
    body = "float x[3] = {0}; kernels_saxpy(k, x, 3, x, 2, 1); puts(kernels_message());"
    assert result(project.out, body) == blocks["text"]
    (project.folder / "pyproject.toml").write_text(blocks["toml"])
    constants = profiles.read("laptop", project.folder).constants
    assert profiles.for_kernel(constants, "blur") == ({"TILE": 16}, {"RADIUS": 3})


def test_a_folder_whose_name_stdout_cannot_encode(project, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(said := io.BytesIO(), "ascii"))
    project.out = project.folder / "öut"
    project.build()
    sys.stdout.flush()
    assert said.getvalue().endswith(b"\\xf6ut\n")


def test_a_file_in_a_package_that_imports_it_may_import_from_that_package(project):
    (package := project.folder / "a_package").mkdir()
    (package / "__init__.py").write_text("from .kernels import fill")
    (package / "common.py").write_text("N = 7")
    project.folder = package
    project.write(f"from .common import N\nimport a_package.common\n{project.KERNEL}")
    assert functions(project.build()) == ["fill"]
