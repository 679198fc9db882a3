"""Another package's backend is found by its entry point, with no change to Pumice."""

import gc
import subprocess
import sys
from importlib.metadata import entry_points

import pytest

import pumice as pm
from pumice.plan import backends

# It stands on the CPU's parts, and is named by nothing in Pumice.
PLUGIN = """
from dataclasses import replace
from pumice.backends.cpu import Cpu

class Twin(Cpu):
    name, stage_name, is_numbered = "twin", None, True

    def device_count(self):
        return 2

    def open(self, index):
        driver = super().open(index)
        driver.properties = replace(driver.properties, target="twin")
        return driver

    def target_names(self):
        return ("twin",)

    def target(self, name, max_shared_bytes):
        return replace(Cpu().target("cpu", max_shared_bytes), name="twin")

    def remarks(self):
        return ["the twin has nothing to report"]

BACKEND = Twin()
"""
PROGRAM = """
import pumice as pm
from pumice.cli.main import main

@pm.kernel
def count(out):
    out[pm.global_id()] = pm.global_id()

out = pm.zeros(3, pm.int32, device="twin:1")
count.over(3)(out)
print(out.device.name, out.tolist(), "compiles:", pm.cache.stats().compiles)
print("for twin" in str(count.compile(out, target="twin").explain()))
main(["devices"])
"""


@pytest.fixture
def run_with(tmp_path, monkeypatch):
    metadata = tmp_path / "twin-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: twin\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[pumice.backends]\ntwin = twin:BACKEND\n")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def run(plugin, program=PROGRAM):
        (tmp_path / "program.py").write_text(program)
        (tmp_path / "twin.py").write_text(plugin)
        return subprocess.run(
            [sys.executable, tmp_path / "program.py"], capture_output=True, text=True
        )

    return run


def test_a_backend_of_another_package_is_listed_runs_and_is_part_of_the_caches_key(run_with):
    lines = run_with(PLUGIN).stdout.splitlines()
    assert lines[:2] == ["twin:1 [0, 1, 2] compiles: 1", "True"]
    assert [x.split()[0] for x in lines if x.startswith("twin:")][1:] == ["twin:0", "twin:1"]
    assert "the twin has nothing to report" in lines
    assert "compiles: 0" in run_with(PLUGIN).stdout
    assert "compiles: 1" in run_with(PLUGIN + "# edited").stdout


def test_a_backend_that_cannot_be_loaded_is_named_and_breaks_nothing_else(run_with):
    failure = "the backend twin:BACKEND fails with ZeroDivisionError"
    assert failure in run_with("1 / 0").stderr
    others = "import pumice.cli.main as cli, pumice.ir as ir; ir.Pipeline.parse('fold')"
    done = run_with("1 / 0", f"{others}; cli.main(['devices'])")
    assert not done.returncode
    assert failure in done.stdout


def test_the_built_in_backends_are_entry_points_too():
    ours = [x for x in entry_points(group=backends.ENTRY_POINTS) if x.dist.name == "pumice"]
    assert {x.name: x.load() for x in ours} == {x: backends.find(x) for x in backends.BUILT_IN}


@pytest.mark.parametrize("name", ["metal", "metal:0", "cpu:0", "cuda:", "cuda:01", ""])
def test_an_unknown_device_is_not_taken_for_another(name):
    with pytest.raises(pm.DeviceError, match="there is no device"):
        pm.device(name)


@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_compile_leaves_the_collector_as_it_was_even_if_it_fails(is_enabled):
    @pm.kernel
    def wrong(out):
        out[0] = "text"

    try:
        gc.enable() if is_enabled else gc.disable()
        with pytest.raises(pm.CompileError):
            wrong.over(1)(pm.zeros(1, device="cpu"))
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()
