"""The manual's code runs, and its table of diagnostic codes is complete."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = {
    f"{page.stem}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_of_python_runs(device, name, tmp_path):
    if "import graphics" in BLOCKS[name] and not device.name.startswith("vulkan"):
        pytest.skip("graphics need Vulkan")
    if "import dask" in BLOCKS[name]:
        pytest.importorskip("dask")
    (tmp_path / "block.py").write_text(BLOCKS[name], "utf-8")
    assert "pm" in runpy.run_path(str(tmp_path / "block.py"))


def test_every_diagnostic_code_is_listed():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "pumice").rglob("*.py"))
    codes = set(
        re.findall(r'(?:\.error|Diagnostic|_refuse|finding)\(\s*(?:\w+,\s*)?"([a-z0-9-]+)"', source)
    )
    table = (ROOT / "docs" / "language.md").read_text("utf-8").partition("## Diagnostic codes")[2]
    assert len(codes) > 30
    assert codes <= set(re.findall(r"`([a-z0-9-]+)`", table))
