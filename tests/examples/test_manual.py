"""The manual's code runs, its links hold, and its table of diagnostic codes is complete."""

import json
import os
import re
import runpy
import shutil
import subprocess

import numpy as np
import pytest

from benchmarks.chart import chart
from pumice import ir
from tests.aot.tools import need
from tests.manual import PAGES, PATH, ROOT, blocks, languages

BLOCKS = blocks("python")
COMMANDS = {
    f"{name}-{number}": line
    for name, code in blocks("sh").items()
    for number, line in enumerate(code.splitlines())
    if name not in ("aot-0", "distributed-0") and not line.startswith("make test")
}
"""Those two blocks have tests of their own, and `make test` is what runs this."""

NVIDIA_TOOLS = "ncu", "compute-sanitizer"


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_of_python_runs(device, name, tmp_path):
    if "import graphics" in BLOCKS[name] and not device.name.startswith("vulkan"):
        pytest.skip("graphics need Vulkan")
    if "import dask" in BLOCKS[name]:
        pytest.importorskip("dask")
    (tmp_path / "block.py").write_text(BLOCKS[name], "utf-8")
    assert "pm" in runpy.run_path(str(tmp_path / "block.py"))


@pytest.fixture
def shell(tmp_path):
    """Runs a command in a folder that is like a clone, with the files that the pages name."""
    for name in ("examples", "benchmarks"):
        (tmp_path / name).symlink_to(ROOT / name)
    files = {"in.mlir": blocks("mlir")["compiler-0"], "program.py": BLOCKS["README-0"]}
    files |= {"mine.py": BLOCKS["passes-0"], "kernels.py": BLOCKS["aot-0"]}
    for name, text in (files | {"main.c": blocks("c")["aot-0"]}).items():
        (tmp_path / name).write_text(text, "utf-8")
    (tmp_path / "photograph.jpg").symlink_to(ROOT / "docs" / "images" / "terrain.jpg")

    def run(command):
        if not shutil.which(program := command.split()[0], path=PATH):
            pytest.skip(f"{program} is not on PATH")
        done = subprocess.run(
            ["sh", "-ec", command],
            cwd=ROOT if program == "make" else tmp_path,
            env=os.environ | {"PATH": PATH},
            capture_output=True,
            timeout=240,
        )
        said = (done.stdout + done.stderr).decode(errors="replace")
        if "ERR_NVGPUCTRPERM" in said:
            pytest.skip("this user may not read the GPU's counters")
        assert done.returncode == 0, said
        return said

    return run


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(x, id=name, marks=[pytest.mark.gpu] * x.startswith(NVIDIA_TOOLS))
        for name, x in COMMANDS.items()
    ],
)
def test_a_command_runs(shell, command):
    if command.startswith("make") and not (ROOT / ".venv" / "installed").exists():
        pytest.skip("this would install packages")
    assert shell(command)


def test_the_commands_that_build_a_library_make_a_program(shell):
    need("cc")
    assert shell(blocks("sh")["aot-0"] + "./a.out").endswith("12 24 36\n")


def test_the_ir_text_runs(device):
    x = np.arange(5, dtype=np.float32)
    ir.load(blocks("mlir")["compiler-0"]).over(5)(x, 3.0)
    assert x.tolist() == [0, 3, 6, 9, 12]


def test_no_block_is_of_a_kind_that_nothing_runs():
    """The tests of windows run the `py`, and those of builds the `c`, `toml` and `text`."""
    alone = {x: list(blocks(x)) for x in languages() - {"python", "sh", ""}}
    pages = {"mlir": "compiler", "py": "graphics", "toml": "aot", "text": "aot"}
    expected = {x: [f"{page}-0"] for x, page in pages.items()}
    assert alone == expected | {"c": ["aot-0", "aot-1"]}


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(((?!https?:|\.\.\.)[\w./#-]+)\)", page.read_text("utf-8")):
            path, _, anchor = target.partition("#")
            found = page.parent / path if path else page
            assert found.exists(), f"{page.name}: {target}"
            if anchor:
                heads = re.findall(r"^#+ (.*)", found.read_text("utf-8"), re.M)
                anchors = [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in heads]
                assert anchor in anchors, f"{page.name}: {target}"


def test_the_chart_is_that_of_the_figures():
    report = json.loads((ROOT / "docs" / "benchmarks.json").read_bytes())
    assert (ROOT / "docs" / "images" / "benchmarks.svg").read_text("utf-8") == chart(report)


def test_every_diagnostic_code_is_listed():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "pumice").rglob("*.py"))
    codes = set(
        re.findall(r'(?:\.error|Diagnostic|_refuse|finding)\(\s*(?:\w+,\s*)?"([a-z0-9-]+)"', source)
    )
    table = (ROOT / "docs" / "language.md").read_text("utf-8").partition("## Diagnostic codes")[2]
    assert len(codes) > 30
    assert codes <= set(re.findall(r"`([a-z0-9-]+)`", table))
