"""Forking, exiting and Ctrl-C, each in a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDE = """
import os, signal, threading
import numpy as np
import pumice as pm
from tests.runtime.holding import held

@pm.kernel
def count(out):
    out[0] += 1

out = pm.zeros(1, pm.int32)
count.over(1)(out)  # CUDA may wait for the device to load a kernel
"""


@pytest.fixture
def run(device, tmp_path, monkeypatch):
    monkeypatch.setenv("PUMICE_DEVICE", device.name)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)

    def script(text, status=0):
        (path := tmp_path / "script.py").write_text(PRELUDE + textwrap.dedent(text))
        done = subprocess.run(
            [sys.executable, "-Wignore", path], capture_output=True, text=True, timeout=60
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return script


def test_a_forked_child_works_on_the_cpu_and_is_told_to_spawn_on_a_gpu(run, device):
    done = run("""
        launch = count.over(1)
        threading.Timer(0.1, held(out.device.default_stream)).start()
        launch(out)
        if os.fork() == 0:
            for use in (lambda: launch(out), out.numpy, lambda: pm.zeros(1).numpy()):
                try:
                    print(use(), flush=True)
                except pm.DeviceError as error:
                    print("spawn" in str(error), flush=True)
            del out
            os._exit(0)
        assert os.wait()[1] == 0
        print(out.numpy())
    """)
    child = ["None", "[3]", "[0.]"] if device.name == "cpu" else ["True"] * 3
    assert done.stdout.split() == [*child, "[2]"]


def test_a_fork_does_not_wait_for_another_thread_to_stop_launching(run, device):
    if device.name != "cpu":
        pytest.skip("a fork waits only for the CPU")
    done = run("""
        @pm.kernel
        def bump(x):
            x[pm.global_id()] += 1

        x, forked, busy = pm.zeros(1 << 20, pm.int32), threading.Event(), threading.Event()

        def work():
            while not forked.is_set():
                for _ in range(50):
                    bump.over(x.size)(x)
                busy.set()

        threading.Thread(target=work).start()
        busy.wait()
        if os.fork() == 0:
            print(len(set(x.tolist())), flush=True)
            os._exit(0)
        forked.set()
        assert os.wait()[1] == 0
    """)
    assert done.stdout == "1\n"


def test_ctrl_c_during_a_wait_loses_nothing(run):
    done = run("""
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        release = held(out.device.default_stream)
        count.over(1)(out)
        for wait in (out.numpy, out.device.synchronize, out.device.default_stream.synchronize):
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                wait()
            except KeyboardInterrupt:
                print("interrupted")
        release()
        count.over(1)(out)
        print(out.numpy())
    """)
    assert done.stdout.split() == ["interrupted"] * 3 + ["[3]"]


def test_work_in_flight_at_exit_ends_and_its_fault_is_told(run):
    done = run(
        """
        @pm.kernel
        def last_words(out):
            print("seen", out[0])
            out[5 * (out[0] - 1)] = 1

        last_words.over(1)(out)
        out.device.synchronize()
        stream, kept = out.device.stream(), [pm.pinned(4).numpy()]
        kept.append(pm.zeros(4, mapped="vulkan" in out.device.name).__dlpack__())
        release = held(stream)
        count.over(1, stream=stream)(out)
        last_words.over(1, stream=stream)(out)
        opener = threading.Timer(0.2, release)
        opener.daemon = True
        opener.start()
    """,
        status=1,
    )
    assert done.stdout == "seen 1\nseen 2\n"
    assert "at exit" in done.stderr
    assert "index 5" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("method", ["fork", "forkserver"])
def test_a_fault_in_a_forked_worker_fails_it(run, device, method):
    if device.name != "cpu":
        pytest.skip("a forked child has only the CPU")
    done = run(f"""
        import multiprocessing

        @pm.kernel
        def put(out, where):
            out[where[0]] = 1

        def work(where):
            put.over(1)(out, pm.asarray([where]))

        if __name__ == "__main__":
            for where in (0, 5):
                worker = multiprocessing.get_context({method!r}).Process(target=work, args=[where])
                worker.start(), worker.join()
                print(worker.exitcode, flush=True)
    """)
    assert done.stdout == "0\n1\n"
    assert done.stderr.count("index 5") == 1
