"""The Dask example, on real clusters of worker processes."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pumice as pm
from tests import manual

distributed = pytest.importorskip("distributed")
ndimage = pytest.importorskip("scipy.ndimage")
da = pytest.importorskip("dask.array")

SCRIPT = Path(__file__).parents[2] / "examples" / "dask_blur.py"


def test_the_script_checks_its_result_and_says_where_it_ran(device):
    environment = os.environ | {"PUMICE_DEVICE": device.name}
    output = subprocess.check_output([sys.executable, SCRIPT], env=environment, text=True)
    assert f"12 chunks in 2 worker processes on {device}" in output


def test_nvrtc_compiles_the_kernel_without_float64(load_example):
    compiled = load_example("dask_blur")["blur"].compile(*[pm.ArraySpec(pm.float32, 2)] * 2)
    assert ".f32" in compiled.assembly
    assert ".f64" not in compiled.assembly


def test_workers_that_never_saw_the_script_run_its_kernel_and_report_its_faults(load_example, rng):
    """Unlike the script's own workers, these cannot import it."""
    example, host = load_example("dask_blur"), rng.random((70, 90), np.float32)
    blur, here = example["blur"], pm.cache.stats()
    with example["local_cluster"](2) as cluster, distributed.Client(cluster) as client:
        result = example["blurred"](da.from_array(host, chunks=(32, 32)), "cpu").compute()
        found = client.run(lambda: (os.getpid(), pm.cache.stats())).values()
        unpadded = client.submit(blur.over(4, 4, device="cpu"), np.zeros((4, 4)), np.zeros((4, 4)))
        fault = unpadded.exception()
    np.testing.assert_allclose(result, ndimage.uniform_filter(host, 5, mode="nearest"), rtol=1e-5)
    assert len({os.getpid(), *(pid for pid, _ in found)}) == 3
    assert sum(counts.memory_hits + counts.disk_hits for _, counts in found) > 0
    assert pm.cache.stats() == here
    assert isinstance(fault, pm.KernelError)
    assert fault.file == str(SCRIPT)
    assert "padded[y + dy, x + dx]" in SCRIPT.read_text().splitlines()[fault.line - 1]


def test_the_manual_s_commands_show_each_worker_one_gpu(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    commands = manual.blocks("sh")["distributed-0"].replace("8786", port) + "wait"
    commands = commands.replace("dask scheduler", f"dask scheduler --port {port}")
    options = {
        "cwd": tmp_path,
        "env": os.environ | {"PATH": manual.PATH},
        "start_new_session": True,
    }
    with subprocess.Popen(["sh", "-c", commands], **options) as shell:
        try:
            with distributed.Client(f"tcp://127.0.0.1:{port}", timeout=60) as client:
                client.wait_for_workers(4, timeout=120)
                names = "PUMICE_DEVICE", "CUDA_VISIBLE_DEVICES"
                seen = client.run(lambda: [os.environ[x] for x in names])
        finally:
            os.killpg(shell.pid, signal.SIGKILL)
    assert sorted(seen.values()) == [["cuda", x] for x in "0123"]
