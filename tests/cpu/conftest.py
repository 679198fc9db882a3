import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import pumice as pm
from pumice.language import processors
from pumice.runtime.drivers.cpu.driver import CpuDriver

PRELUDE = """
import os, threading, time
import numpy as np
import pumice as pm

@pm.kernel
def fill(out, k):
    i = pm.global_id()
    out[i] = i * k

def fills(n=1 << 20, k=3):
    fill.over(n)(out := np.zeros(n, np.int32), k)
    assert (out == np.arange(n) * k).all()

def workers():
    return [x for x in threading.enumerate() if x.name == "pumice worker"]
"""


@pytest.fixture(autouse=True)
def cpu():
    with pm.device("cpu") as device:
        yield device


@pytest.fixture
def open_cpu(monkeypatch):
    """Sets some environment variables, and opens a device for this test alone."""
    opened = []

    def make(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        opened.append(pm.Device("cpu", CpuDriver()))
        return opened[-1]

    yield make
    for device in opened:
        device.close()


@pytest.fixture(params=["host", "haswell", "x86-64-v2"])
def processor(request, cpu, open_cpu):
    """Chooses a device for each kind of masked access: all sizes, 4 and 8 bytes, and none."""
    name = request.param
    if name != "host" and not processors.runs_here(processors.PROCESSORS[f"cpu:{name}"]):
        pytest.skip(f"this processor cannot run {name} code")
    with open_cpu(PUMICE_CPU="" if name == "host" else name) as device:
        yield device


@pytest.fixture
def outcome():
    """The arrays after a launch by blocks on copies of them."""

    def launch(function, grid, block, *arguments, device=None, **options):
        copies = [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]
        pm.kernel(function, **options).configure(grid, block, device=device)(*copies)
        return [x for x in copies if isinstance(x, np.ndarray)]

    return launch


@pytest.fixture
def script(tmp_path):
    """Runs some text in a process of its own, which must succeed."""

    def run(text, **variables):
        (path := tmp_path / "script.py").write_text(PRELUDE + textwrap.dedent(text))
        environment = {k: v for k, v in os.environ.items() if k != "PUMICE_NUM_THREADS"}
        environment |= {"PUMICE_DEVICE": "cpu", **variables}
        command = [sys.executable, "-Wignore", path]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment)
        assert done.returncode == 0, done.stderr
        return done

    return run
