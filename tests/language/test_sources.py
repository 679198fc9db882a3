"""A kernel works wherever it is defined, and whatever it is called."""

import gc
import linecache
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice as pm
from pumice.language.python import source

SOURCE = """\
def {name}(out, {name}):
    first = {name} + 1
    {name} = first * out[0]
    out[0] = {name}
    assert out[0] < 100
"""


@pytest.fixture
def define(monkeypatch):
    """Define a kernel as a notebook does: its source is only in `linecache`."""

    def run_cell(name, file="<cell 1>"):
        text, namespace = SOURCE.format(name=name), {}
        monkeypatch.setitem(linecache.cache, file, (len(text), None, text.splitlines(True), file))
        exec(compile(text, file, "exec"), namespace)
        return pm.kernel(namespace[name])

    return run_cell


@pytest.mark.parametrize(
    "name",
    ["float", "new", "main", "threadIdx", "größe", "_", "__global__", "sin", "NULL", "out_size0"],
)
def test_any_python_name_compiles(device, define, name):
    out = np.array([3])
    define(name).over(1)(out, 4)
    assert out[0] == 15


def test_a_file_name_stays_text(device, define):
    file = 'a "b" %s */ \n#error größe\\'
    with pytest.raises(pm.KernelError) as caught:
        define("kernel", file).over(1)(np.array([50]), 4)
    assert (caught.value.file, caught.value.line) == (file, 5)


def test_a_kernel_can_be_defined_in_a_method_and_an_indented_block(device):
    class Filler:
        value = 6

        def kernel(self):
            if self.value:

                @pm.kernel
                def fill(out):
                    """A docstring,
with a line that is not indented."""  # fmt: skip
                    out[0] = self.value

                return fill

    out = np.zeros(1)
    Filler().kernel().over(1)(out)
    assert out[0] == 6


def test_a_kernel_with_no_source_is_told_the_way_out():
    namespace = {}
    exec(SOURCE.format(name="lost"), namespace)
    with pytest.raises(pm.CompileError, match="KernelBuilder") as caught:
        pm.kernel(namespace["lost"]).compile(pm.ArraySpec(pm.int64, 1), 1)
    assert caught.value.diagnostics[0].code == "no-source"


@pytest.mark.parametrize("use", [pm.global_id, pm.barrier, lambda: pm.thread_idx.x])
def test_in_kernel_names_explain_themselves_outside_one(use):
    with pytest.raises(pm.PumiceError, match="only inside"):
        use()


def test_a_kernel_can_be_a_closure(device):
    def filler(value):
        @pm.kernel
        def fill(out):
            out[0] += value

        return fill

    out = np.zeros(1)
    for value in (3, 40):
        filler(value).over(1)(out)
    assert out[0] == 43


def test_threads_may_read_sources_while_the_collector_runs_python():
    def count_functions(n):
        text = f"def f{n}():\n" + "    x = [[[1 + 2]]]\n" * 50
        return len(source._functions(text)) if n % 2 else nested(n % 7, text)

    def nested(depth, text):
        return nested(depth - 1, text) if depth else len(source._functions(text))

    def let_another_run(phase, info):
        time.sleep(0)

    thresholds = gc.get_threshold()
    gc.callbacks.append(let_another_run)
    gc.set_threshold(100)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(count_functions, range(40))) == [1] * 40
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(let_another_run)
