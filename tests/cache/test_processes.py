"""The disk, as real processes share it."""

import os
import signal

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX's signals and limits")

EVERYTHING = """
import os
from helpers import offset

GAIN, TABLE = int(os.environ.get("GAIN", 1)), pm.constant(np.arange(32.0))

@pm.struct
class Body:
    mass: pm.float32

def make(shift):
    @pm.kernel
    def kernel(out, bodies):
        t = pm.thread_idx.x
        noise = pm.random.uniform(0, t) + math.sin(t)
        total = pm.block.sum(TABLE[t]) + pm.warp.sum(bodies[t].mass) + (noise > 9)
        pm.atomic.max(out, 0, (total - 496 - 32) + 100 * GAIN + 10 * shift + offset())
    return kernel

out, bodies = pm.full(4, -1.0), pm.asarray(np.ones(32, Body.dtype))
pm.copy(out[::2], out[1::2])
make(int(os.environ.get("SHIFT", 1)))[1, 32](out, bodies)
result = float(out.numpy()[0])
"""


def test_a_warm_start_imports_no_xdsl_and_sees_every_change(processes, tmp_path):
    def run(**variables):
        found = processes.run(PYTHONDONTWRITEBYTECODE="1", **variables)
        return found["result"], found["compiles"] > 0, found["xdsl"]

    processes.write(EVERYTHING)
    (tmp_path / "helpers.py").write_text("def offset():\n    return 1\n")
    assert run(PYTHONHASHSEED="1") == (111, True, True)
    processes.write("\n" * 9, EVERYTHING)
    assert run(PYTHONHASHSEED="2") == (111, False, False)
    assert run(GAIN="2") == (211, True, True)
    assert run(SHIFT="2") == (121, True, True)
    (tmp_path / "helpers.py").write_text("def offset():\n    return 2\n")
    assert run() == (112, True, True)


def test_an_assert_that_python_leaves_out_is_still_in_the_key(processes):
    kernel = "@pm.kernel\ndef kernel(out):\n    out[0] = 1\n"
    launch = """
        try:
            result = kernel.over(1)(np.zeros(1))
        except pm.KernelError:
            result = "fault"
    """
    processes.write(kernel + "    assert True", launch)
    assert processes.run(flags=["-OB"])["result"] is None
    processes.write(kernel + "    assert None", launch)
    assert processes.run(flags=["-OB"])["result"] == "fault"


SEVERAL = """
import os, pathlib, resource, signal, sys

def storing(value):
    @pm.kernel
    def kernel(out):
        out[0] = value
    return kernel

def die_half_way(path, contents):
    with path.open("wb") as file:
        file.write(contents[: len(contents) // 2])
    os.kill(os.getpid(), signal.SIGKILL)

if sys.argv[1:] == ["killed"]:
    pathlib.Path.write_bytes = die_half_way
if sys.argv[1:] == ["full"]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
result, out = [], np.zeros(1)
for value in range(-6, 0) if sys.argv[1:] == ["killed"] else range(6):
    storing(value).over(1)(out)
    result.append(out[0])
"""


def test_many_processes_fill_one_folder_while_one_is_killed(processes, entries, cache_folder):
    processes.write(SEVERAL)
    killed, others = processes.start("killed"), [processes.start() for _ in range(3)]
    assert [processes.finish(x)["result"] for x in others] == [[*range(6)]] * 3
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL
    assert (len(entries()), len(list(cache_folder.glob("*/*.partial")))) == (6, 1)
    last = processes.run()
    assert (last["result"], last["compiles"], last["disk_hits"]) == ([*range(6)], 0, 6)


def test_a_full_disk_still_compiles_and_keeps_no_fragment(processes, cache_folder):
    processes.write(SEVERAL)
    assert processes.run("full", flags=["-B"])["result"] == [*range(6)]
    assert cache_folder.is_dir()
    assert not list(cache_folder.glob("*/*"))


@pytest.mark.parametrize("module", ["xdsl", "llvmlite.binding"])
def test_a_child_forked_while_a_thread_compiles_can_compile_the_same_kernel(processes, module):
    """The thread holds the kernel's lock, and those of the modules that it is importing."""
    processes.write(f"""
        import os, signal, sys, threading, time

        @pm.kernel
        def kernel(out):
            out[0] = 7

        assert {module!r} not in sys.modules
        thread = threading.Thread(target=kernel.over(1), args=[np.zeros(1)])
        thread.start()
        while {module!r} not in sys.modules:
            time.sleep(0.001)
        if not (child := os.fork()):
            signal.alarm(60)
            kernel.over(1)(out := np.zeros(1))
            os._exit(int(out[0]))
        thread.join()
        result = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    """)
    assert processes.run()["result"] == 7
